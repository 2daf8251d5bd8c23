// Package dispatch keeps each issue's record in step with the forge, and queues a fix task when it is due.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Name is the consumer's.
const Name = "dispatch"

// Examiner is the dispatch consumer's work.
type Examiner struct{}

var _ project.Examiner = Examiner{}

// Name implements project.Examiner.
func (Examiner) Name() string { return Name }

// Kind implements project.Examiner.
func (Examiner) Kind() forge.Kind { return forge.KindIssue }

// On is always true: with self_maintenance off, running tasks are still cancelled and old records removed.
func (Examiner) On(*config.Config) bool { return true }

// Candidates are the issues that are routed, parked or on record.
func (Examiner) Candidates(ctx context.Context, _ *project.Project, look project.Look) ([]int, error) {
	numbers, err := look.Records.Known(ctx)
	if err != nil || !look.Config.SelfMaintenance.Enabled {
		return numbers, err
	}
	open, err := look.Reader.OpenIssues(ctx)
	for _, issue := range open {
		if _, _, routed := rules.Route(look.Input, issue); routed || issue.Labels.Has(rules.LabelParked) {
			numbers = append(numbers, issue.Number)
		}
	}
	return numbers, err
}

// errStale means that the record changed between reading it and the forge, and writing it.
var errStale = errors.New("the record has changed")

// Examine implements project.Examiner.
func (Examiner) Examine(ctx context.Context, p *project.Project, look project.Look, n int) (time.Time, error) {
	record, err := look.Records.Whole(ctx, n)
	if err != nil || record.Bounce != nil { // its end brings a hint
		return time.Time{}, err
	}
	if !look.Config.SelfMaintenance.Enabled && record.Active == nil && record.ToPark == "" {
		return time.Time{}, forgetIfOld(ctx, p, look, n, record)
	}
	e, err := rules.Dispatch(ctx, look.With(n, record.IssueState).Input, n)
	if err != nil {
		return time.Time{}, err
	}
	if !reflect.DeepEqual(advance(record, e, look.Now), record) {
		if record, e, err = change(ctx, p, n, record, e); errors.Is(err, errStale) {
			return time.Now(), nil
		} else if err != nil {
			return time.Time{}, err
		}
	}

	var again time.Time
	switch settings := p.Settings(); {
	case record.Active != nil:
	case record.ToPark != "":
		return time.Time{}, Park(ctx, p, n)
	case e.Eligible && !record.Due.IsZero() && settings.Enabled && (settings.AutoDispatch || record.Asked):
		again, err = queueDue(ctx, p, e, record)
	}
	return again, errors.Join(err, noteParked(ctx, p, n, e), forgetIfOld(ctx, p, look, n, record))
}

// queueDue starts an automatic run. A requested run has first call on an issue whose task it lost.
func queueDue(ctx context.Context, p *project.Project, e rules.Eligibility, record store.Issue) (again time.Time, _ error) {
	if last := record.Last; last != nil && last.Status == rules.Interrupted && last.Run != "" {
		if c, err := p.Store.Control(ctx); err != nil || c.Run == last.Run {
			return time.Now().Add(5 * time.Second), err
		}
	}
	_, err := Queue(ctx, p, e, rules.Task{}, 0, func(now *store.Issue) bool { return now.Due.Equal(record.Due) })
	return time.Time{}, err
}

// Confidential asks the forge whether an issue, open or closed, is confidential now. One that is gone is not.
func Confidential(ctx context.Context, p *project.Project, n int) (bool, error) {
	issue, err := p.Repo.Issue(ctx, n)
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	return issue.Confidential, err
}

// change stores what the forge now says of an issue. The cache may not have minh's own latest
// write, so once minh has touched an issue this is decided again on a fresh read.
func change(ctx context.Context, p *project.Project, n int, record store.Issue, e rules.Eligibility) (store.Issue, rules.Eligibility, error) {
	if record.Touched || record.Parked || e.Park != "" {
		look, err := p.Fresh(ctx)
		if err != nil {
			return record, e, err
		}
		if e, err = rules.Dispatch(ctx, look.With(n, record.IssueState).Input, n); err != nil {
			return record, e, err
		}
	}
	afresh := unparked(record, e)
	record, err := p.Store.UpdateIssue(ctx, p.Ref(n), func(now *store.Issue) error {
		if !reflect.DeepEqual(*now, record) {
			return errStale
		}
		*now = advance(*now, e, time.Now())
		return nil
	})
	if err == nil && afresh {
		// The rules have yet to see the fresh start, and so has the gate.
		e.Eligible, err = false, p.Hint(ctx, forge.IssueTarget(n))
	}
	return record, e, err
}

// unparked reports whether a person has removed the label. A reason to park that has come since, such
// as a cancel, is the later word.
func unparked(r store.Issue, e rules.Eligibility) bool {
	return r.Active == nil && r.Parked && r.ToPark == "" && e.Issue.Number != 0 && !e.Parked
}

// advance returns the record as it should be, given what the forge says.
func advance(r store.Issue, e rules.Eligibility, now time.Time) store.Issue {
	switch {
	case r.Active != nil:
		// An MR outlives its issue's routing, so only a fix stops for that.
		if stop := e.Withdrawn && (r.Active.Role == rules.RoleFix || e.Routed || e.Issue.Number == 0); stop {
			r.Job.Cancel = cmp.Or(r.Job.Cancel, e.Reason)
		} else if e.Park != "" && r.Active.Role == rules.RoleFix {
			r.Job.Cancel = cmp.Or(r.Job.Cancel, e.Park)
		}
		return r
	case unparked(r, e):
		r.StartAfresh(now.UTC())
		return r
	case e.Issue.Number == 0:
		r.ToPark = ""
	case e.Park != "":
		r.ToPark = cmp.Or(r.ToPark, e.Park)
	}
	if e.Issue.Number != 0 && r.ToPark == "" {
		r.Parked = e.Parked
	}
	if e.Eligible && !r.Eligible {
		r.Due = now.UTC()
	}
	if r.Eligible = (e.Eligible || e.Unsure && r.Eligible) && r.ToPark == ""; !r.Eligible {
		r.Due, r.Asked = time.Time{}, false
	}
	// Its author can close and reopen an issue, so only unrouting forgets the text.
	if r.Text == "" || e.Text == "" && e.Issue.Number != 0 {
		r.Text = e.Text
	}
	r.SettledMR = max(r.SettledMR, e.SettledMR)
	return r
}

// Queue makes a fix task the issue's active one, if due agrees. budget is what a requested run has left.
func Queue(ctx context.Context, p *project.Project, e rules.Eligibility, task rules.Task, budget float64, due func(*store.Issue) bool) (bool, error) {
	on := p.Subject(forge.IssueTarget(e.Issue.Number))
	task.Role, task.Target, task.URL, task.IssueTitle = rules.RoleFix, on.Target, on.URL, e.Issue.Title
	task.Agent, task.Runner = e.Agent.Name, string(e.Agent.Kind)
	return p.Store.Queue(ctx, p.Ref(e.Issue.Number), task, store.Job{Age: e.Issue.Created, Budget: budget}, due)
}

// noteParked lists the issue as needing a person for as long as it is open and has the label.
func noteParked(ctx context.Context, p *project.Project, n int, e rules.Eligibility) error {
	notes := p.Store.Notes(Name, p.Project)
	if !e.Parked {
		return notes.Clear(ctx, n)
	}
	if _, listed, err := notes.Get(ctx, n); listed || err != nil {
		return err
	}
	_, err := notes.Raise(ctx, n, parked(p, e.Issue, "it has the label "+rules.LabelParked), "")
	return err
}

func parked(p *project.Project, issue forge.Issue, why string) ops.Attention {
	return ops.Attention{Kind: ops.AttentionParked, Subject: p.Subject(forge.IssueTarget(issue.Number)), Title: project.Title(issue), Reason: why}
}

// obsolete reports whether nothing could ask about a record if its issue is closed. A non-writer can
// reopen theirs at any time, so the text with which it was routed has to stay.
func obsolete(r store.Issue, since time.Time) bool {
	const keep = 30 * 24 * time.Hour
	return r.Active == nil && r.Bounce == nil && r.Watch.MR == 0 && !r.Eligible && r.Text == "" &&
		since.Sub(r.LastStart) > keep && (r.Last == nil || since.Sub(r.Last.QueuedAt) > keep)
}

// forgetIfOld removes the obsolete record of a closed issue.
func forgetIfOld(ctx context.Context, p *project.Project, look project.Look, n int, record store.Issue) error {
	if !look.Records.FromCopy || !obsolete(record, look.Since) {
		return nil
	}
	if _, open, err := look.Reader.OpenIssue(ctx, n); open || err != nil {
		return err
	}
	_, err := p.Store.UpdateIssue(ctx, p.Ref(n), func(now *store.Issue) error {
		if obsolete(*now, look.Since) {
			return bus.Remove
		}
		return bus.Unchanged
	})
	return err
}
