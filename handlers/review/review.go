// Package review carries out what the gate decides about minh's own MRs.
package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Name is the consumer's.
const Name = "review"

// parkWait is how soon to come back to an MR whose issue dispatch is parking.
const parkWait = 2 * time.Second

// Gate is the review consumer's work.
type Gate struct {
	Checkouts *checkout.Store

	diffs sync.Map // forge.Project to *diffs
}

var (
	_ project.Examiner    = (*Gate)(nil)
	_ project.BaseWatcher = (*Gate)(nil)
)

// Name implements project.Examiner.
func (*Gate) Name() string { return Name }

// Kind implements project.Examiner.
func (*Gate) Kind() forge.Kind { return forge.KindMR }

// On implements project.Examiner.
func (*Gate) On(cfg *config.Config) bool { return cfg.SelfMaintenance.Enabled }

// Candidates are minh's open MRs, and those whose end the gate has yet to see.
func (g *Gate) Candidates(ctx context.Context, p *project.Project, look project.Look) ([]int, error) {
	numbers, notesErr := p.Store.Notes(Name, p.Project).Numbers(ctx)
	watches, recordsErr := watchedMRs(ctx, look)
	open, err := ownMRs(ctx, look)
	if err := cmp.Or(notesErr, recordsErr, err); err != nil {
		return nil, err
	}
	for n := range watches {
		numbers = append(numbers, n)
	}
	for _, mr := range open {
		numbers = append(numbers, mr.Number)
	}
	g.diffsOf(p).keep(open)
	_, err = g.follow(ctx, p, open)
	return numbers, err
}

func ownMRs(ctx context.Context, look project.Look) ([]forge.MR, error) {
	open, err := look.Reader.OpenMRs(ctx)
	return slices.DeleteFunc(slices.Clone(open), func(mr forge.MR) bool {
		_, own := rules.OwnIssue(look.Input, mr)
		return !own
	}), err
}

// watchedMRs maps each MR that a record follows to its issue.
func watchedMRs(ctx context.Context, look project.Look) (map[int]int, error) {
	records, issues := look.Records, map[int]int{}
	records.FromCopy = true
	known, err := records.Known(ctx)
	for _, n := range known {
		r, err := records.Whole(ctx, n)
		if err != nil {
			return nil, err
		}
		if r.Watch.MR != 0 {
			issues[r.Watch.MR] = n
		}
	}
	return issues, err
}

// errListedHead means that the head which the forge's list gave for an MR is in doubt. After a push that was
// cut off, Gitea lists the old head for good, and gives the new one only when asked for that MR alone.
var errListedHead = errors.New("the listed head is in doubt")

// Examine implements project.Examiner.
func (g *Gate) Examine(ctx context.Context, p *project.Project, look project.Look, n int) (time.Time, error) {
	again, err := g.examine(ctx, p, look, n, true)
	if !errors.Is(err, errListedHead) {
		return again, err
	}
	if look, err = p.Fresh(ctx); err != nil {
		return again, err
	}
	return g.examine(ctx, p, look, n, false)
}

func (g *Gate) examine(ctx context.Context, p *project.Project, look project.Look, n int, listed bool) (time.Time, error) {
	mr, found, err := look.Reader.MR(ctx, n)
	if err != nil {
		return time.Time{}, err
	}
	issue, own := rules.OwnIssue(look.Input, mr)
	if !found {
		watches, err := watchedMRs(ctx, look)
		if err != nil {
			return time.Time{}, err
		}
		mr.Number = n
		issue, own = watches[n]
	}
	if !own {
		return time.Time{}, p.Store.Notes(Name, p.Project).Clear(ctx, n)
	}
	m := &watched{Project: p, diffs: g.diffsOf(p), mirror: g.Git(p), mr: mr, listed: listed, issue: issue}
	if m.record, err = p.Store.Issue(ctx, p.Ref(issue)); err != nil {
		return time.Time{}, err
	}
	if mr.State != forge.MROpen {
		return time.Time{}, m.ended(ctx)
	}
	return m.examine(ctx, look)
}

// watched is one of minh's MRs and its issue's record.
type watched struct {
	*project.Project
	diffs  *diffs
	mirror *checkout.Mirror
	mr     forge.MR
	listed bool // mr is from a list
	issue  int
	record store.Issue
}

func (m *watched) examine(ctx context.Context, look project.Look) (_ time.Time, err error) {
	if known := m.record.Gate; m.listed && known.MR == m.mr.Number && known.Head != m.mr.Head {
		return time.Time{}, errListedHead
	}
	if err := m.track(ctx); err != nil {
		return time.Time{}, err
	}
	if m.record.ToPark != "" && m.record.Active == nil && look.Hold == "" { // the label will be the reason to give
		return time.Now().Add(parkWait), nil
	}
	// A verdict that has just come needs a write whatever a first look would say.
	d := rules.GateDecision{Outcome: rules.Merge}
	if !m.justApproved() || look.Hold != "" {
		if d, err = rules.Gate(ctx, look.With(m.issue, m.record.IssueState).Input, inspector(m.recall), m.mr.Number); err != nil {
			return time.Time{}, err
		}
		if err := m.noteAstray(ctx, d.Astray); err != nil {
			return time.Time{}, err
		}
	}
	if needsWrite(m.record, m.mr.Number, d) {
		switch fresh, err := m.write(ctx); {
		case errors.Is(err, store.ErrPaused):
			return time.Time{}, cmp.Or(m.note(ctx, d), err)
		case err != nil:
			return time.Time{}, err
		default:
			d = fresh
		}
	}
	return d.Again, cmp.Or(m.note(ctx, d), m.queue(ctx, look, d))
}

func (m *watched) justApproved() bool {
	r := m.record
	review := r.Gate.Reviews[m.mr.Head]
	return review.Approved && review.Refusal == "" && m.Settings().AutoMerge && (r.Watch.Told == "" || stated(r.Watch) == rules.Wait)
}

func (m *watched) target() forge.Target { return forge.MRTarget(m.mr.Number) }

// queue starts the review or rework that the gate asks for. The worker decides again before it spends anything.
func (m *watched) queue(ctx context.Context, look project.Look, d rules.GateDecision) error {
	task := rules.Task{Role: rules.RoleReview, Agent: "reviewer", Runner: string(m.Settings().Reviewer.Kind)}
	switch d.Outcome {
	case rules.AskReview:
	case rules.Rework:
		agent, _ := rules.Reworker(look.Input, d.Issue, m.record.IssueState)
		task = rules.Task{Role: rules.RoleRework, Agent: agent.Name, Runner: string(agent.Kind)}
	default:
		return nil
	}
	// If the worker's git disagrees, the next look must not ask for the same task again.
	m.diffs.forget(m.mr.Number)
	on := m.Subject(m.target())
	task.Target, task.URL, task.MRURL, task.IssueTitle, task.Run = on.Target, on.URL, on.URL, d.Issue.Title, m.run()
	_, err := m.Store.Queue(ctx, m.Ref(m.issue), task, store.Job{Age: d.Issue.Created, MR: m.mr.Number}, func(r *store.Issue) bool {
		_, done := r.Gate.Reviews[d.MR.Head]
		if d.Outcome == rules.Rework {
			done = slices.Contains(r.Gate.Reworked, d.Cause)
		}
		return r.Gate.MR == m.mr.Number && !done
	})
	return err
}

// run is the requested run that made the MR, if one did.
func (m *watched) run() string {
	if m.record.Last == nil {
		return ""
	}
	return m.record.Last.Run
}

// note lists an MR as needing a person for as long as it is left for one. A parked issue is listed already.
func (m *watched) note(ctx context.Context, d rules.GateDecision) error {
	notes := m.Store.Notes(Name, m.Project.Project)
	if d.Outcome != rules.Leave || d.Issue.Labels.Has(rules.LabelParked) {
		return notes.Clear(ctx, m.mr.Number)
	}
	_, err := notes.Raise(ctx, m.mr.Number, ops.Attention{Kind: ops.AttentionLeft, Subject: m.Subject(m.target()), Title: Title(d.MR, d.Issue), Reason: d.Reason}, d.MR.Head)
	return err
}

// Title is the title of one of minh's MRs as it may be shown outside the forge. It repeats its issue's.
func Title(mr forge.MR, issue forge.Issue) string {
	if issue.Confidential {
		return project.Title(issue)
	}
	return mr.Title
}
