// Package review carries out what the gate decides about minh's own MRs.
package review

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Name is the consumer's.
const Name = "review"

// Gate is the review consumer's work.
type Gate struct {
	Checkouts *checkout.Store

	mu    sync.Mutex
	diffs map[diffKey]measured
}

var _ project.Examiner = (*Gate)(nil)

// Name implements project.Examiner.
func (*Gate) Name() string { return Name }

// Kind implements project.Examiner.
func (*Gate) Kind() forge.Kind { return forge.KindMR }

// On implements project.Examiner.
func (*Gate) On(cfg *config.Config) bool { return cfg.SelfMaintenance.Enabled }

// Candidates are minh's open MRs, and those whose end the gate has yet to see.
func (*Gate) Candidates(ctx context.Context, p *project.Project, look project.Look) ([]int, error) {
	numbers, notesErr := p.Store.Notes(Name, p.Project).Numbers(ctx)
	known, recordsErr := look.Records.Known(ctx)
	open, err := look.Reader.OpenMRs(ctx)
	for _, mr := range open {
		if _, own := rules.OwnIssue(look.Input, mr); own {
			numbers = append(numbers, mr.Number)
		}
	}
	for _, n := range known {
		if r, err := look.Records.Whole(ctx, n); err == nil && r.Watch.MR != 0 {
			numbers = append(numbers, r.Watch.MR)
		}
	}
	return numbers, cmp.Or(notesErr, recordsErr, err)
}

// Git measures a project's MRs afresh.
func (g *Gate) Git(p *project.Project) rules.Git {
	return g.Checkouts.Mirror(p.Project, p.Remote(config.Agent{}))
}

// Examine implements project.Examiner.
func (g *Gate) Examine(ctx context.Context, p *project.Project, look project.Look, n int) (time.Time, error) {
	mr, found, err := look.Reader.MR(ctx, n)
	if err != nil {
		return time.Time{}, err
	}
	issue, own := rules.OwnIssue(look.Input, mr)
	if !found || !own {
		return time.Time{}, p.Store.Notes(Name, p.Project).Clear(ctx, n)
	}
	m := &watched{Project: p, gate: g, mr: mr, issue: issue}
	if m.record, err = p.Store.Issue(ctx, p.Ref(issue)); err != nil {
		return time.Time{}, err
	}
	if mr.State != forge.MROpen {
		return time.Time{}, m.wrapUpLocked(ctx)
	}
	if m.record.Active != nil { // its end brings a hint
		return time.Time{}, nil
	}
	if err := m.track(ctx); err != nil {
		return time.Time{}, err
	}
	d, err := rules.Gate(ctx, look.With(issue, m.record.IssueState).Input, remembered{g, p, look.BaseMoved}, n)
	if err != nil {
		return time.Time{}, err
	}
	if m.needsWrite(d) {
		if d, err = m.write(ctx); err != nil {
			return time.Time{}, err
		}
	}
	return d.Again, cmp.Or(m.note(ctx, d), m.queue(ctx, look, d))
}

// watched is one of minh's MRs and its issue's record.
type watched struct {
	*project.Project
	gate   *Gate
	mr     forge.MR
	issue  int
	record store.Issue
}

func (m *watched) target() forge.Target { return forge.MRTarget(m.mr.Number) }

func (m *watched) save(ctx context.Context, change func(*store.Issue) error) (err error) {
	record, err := m.Store.UpdateIssue(ctx, m.Ref(m.issue), change)
	if err == nil {
		m.record = record
	}
	return err
}

// track notes when each head was first seen. The record follows the issue's latest MR.
func (m *watched) track(ctx context.Context) error {
	current := func(r store.Issue) bool {
		return r.Gate.MR > m.mr.Number || r.Gate.MR == m.mr.Number && r.Gate.Head == m.mr.Head && r.Watch.MR == m.mr.Number
	}
	if current(m.record) {
		return nil
	}
	return m.save(ctx, func(r *store.Issue) error {
		if current(*r) {
			return bus.Unchanged
		}
		if r.Gate.MR != m.mr.Number {
			r.Gate = rules.GateState{MR: m.mr.Number}
		}
		if r.Watch.MR != m.mr.Number {
			r.Watch = store.Watch{MR: m.mr.Number}
		}
		r.Gate.Head, r.Gate.HeadSeen, r.Touched = m.mr.Head, time.Now().UTC(), true
		return nil
	})
}

// queue starts the review or rework that the gate asks for. The worker decides again before it spends anything.
func (m *watched) queue(ctx context.Context, look project.Look, d rules.GateDecision) error {
	task := rules.Task{Role: rules.RoleReview, Agent: "reviewer", Runner: string(m.Settings().Reviewer.Kind)}
	switch d.Outcome {
	case rules.AskReview:
	case rules.Rework:
		agent, ok := m.reworker(look, d.Issue)
		if !ok {
			m.Warn("no agent can rework an MR", m.Ref(m.issue), errNoAgent)
			return nil
		}
		task = rules.Task{Role: rules.RoleRework, Agent: agent.Name, Runner: string(agent.Kind)}
	default:
		return nil
	}
	on := m.Subject(m.target())
	task.Target, task.URL, task.MRURL, task.IssueTitle, task.Run = on.Target, on.URL, on.URL, d.Issue.Title, m.run()
	_, err := m.Store.Queue(ctx, m.Ref(m.issue), task, store.Job{Age: d.Issue.Created, MR: m.mr.Number}, func(r *store.Issue) bool {
		_, reviewed := r.Gate.Reviews[d.MR.Head]
		return r.Gate.MR == m.mr.Number && (d.Outcome == rules.AskReview && !reviewed || d.Outcome == rules.Rework && !slices.Contains(r.Gate.Reworked, d.Cause))
	})
	return err
}

// reworker is the agent that made the MR or, failing that, one that could have.
func (m *watched) reworker(look project.Look, issue forge.Issue) (config.Agent, bool) {
	if last := m.record.Last; last != nil && !last.External {
		if agent, ok := look.Config.Agent(last.Agent); ok {
			return agent, true
		}
	}
	if agent, _, ok := rules.Route(look.Input, issue); ok {
		return agent, true
	}
	i := slices.IndexFunc(look.Config.Agents, func(a config.Agent) bool { return a.IsDefault() && a.Serves(m.Forge) })
	if i < 0 {
		return config.Agent{}, false
	}
	return look.Config.Agents[i], true
}

// run is the requested run that made the MR, if one did.
func (m *watched) run() string {
	if m.record.Last == nil {
		return ""
	}
	return m.record.Last.Run
}
