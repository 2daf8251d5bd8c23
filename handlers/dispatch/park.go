package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Park gives an issue to a person, for the reason that its record holds. It can be repeated from any step.
func Park(ctx context.Context, p *project.Project, n int) error {
	pen, ctx, err := p.PenSoon(ctx, n)
	if err != nil {
		return err
	}
	defer pen.Release()
	record, err := p.Store.Issue(ctx, p.Ref(n))
	if err != nil || record.ToPark == "" || record.Active != nil {
		return err
	}
	why := record.ToPark
	issue, open, err := p.View.Fresh().OpenIssue(ctx, n)
	if err != nil {
		return err
	}
	if open {
		if err := pen.SetStatus(ctx, n, fmt.Sprintf("🅿️ minh has parked this issue.\n\n%s\n\nRemove the label `%s`, or run `minh retry`, to start afresh.",
			project.Quote(why), rules.LabelParked)); err != nil {
			return err
		}
		if err := pen.Write(ctx, func(w forge.Writer) error { return w.AddLabel(ctx, n, rules.LabelParked) }); err != nil {
			return err
		}
		if issue.Confidential { // the reason may quote the agent, and notices go to Slack
			why = "the issue is confidential, so only its status comment says why"
		}
		a := parked(p, issue, why)
		if _, err := p.Store.Notes(Name, p.Project).Raise(ctx, n, a, ""); err != nil {
			return err
		}
		if err := p.Store.TellNotice(ctx, project.Digest(p.Ref(n).String(), why, record.Afresh.String()), ops.NoticeParked, &a.Subject, why); err != nil {
			return err
		}
		p.Log.Info("parked an issue", "repo", p.Path, "target", a.Target, "reason", why)
	}
	_, err = p.Store.UpdateIssue(ctx, p.Ref(n), func(r *store.Issue) error {
		r.ToPark, r.Parked, r.Touched = "", open, true
		r.Eligible, r.Due, r.Asked = false, time.Time{}, false
		return nil
	})
	return err
}

// Cancel stops an issue's task, if it has one, and parks the issue.
func Cancel(ctx context.Context, p *project.Project, n int, by string) (string, error) {
	name := p.Path + p.Dialect.Short(forge.IssueTarget(n))
	issue, open, err := p.View.Fresh().OpenIssue(ctx, n)
	if err != nil {
		return "", err
	}
	why := "cancelled by " + by
	record, err := p.Store.UpdateIssue(ctx, p.Ref(n), func(r *store.Issue) error {
		switch {
		case r.Active != nil:
			r.Job.Cancel = why
		case !open:
			return ops.Refuse(ops.ErrConflict, name+" is closed and has no task")
		case issue.Labels.Has(rules.LabelParked):
			return ops.Refuse(ops.ErrConflict, name+" is parked already")
		}
		r.ToPark, r.Touched = why, true
		return nil
	})
	if err != nil {
		return "", err
	}
	said := "Parking " + name + ". It had no task."
	if record.Active != nil {
		said = fmt.Sprintf("Cancelling the %s task on %s, and parking the issue.", record.Active.Role, name)
	}
	return said, p.Hint(ctx, forge.IssueTarget(n))
}

// Retry starts an issue afresh: unparked, with its attempts, heals and reworks forgotten, and due if it is eligible.
func Retry(ctx context.Context, p *project.Project, n int) (string, error) {
	t := forge.IssueTarget(n)
	name := p.Path + p.Dialect.Short(t)
	busy := ops.Refuse(ops.ErrConflict, name+" has a task or a write under way: wait for it, or cancel it")
	pen, leased, err := p.PenSoon(ctx, n)
	// A task is shown as ended a moment before it lets go of its issue, and a write never takes long.
	for deadline := time.Now().Add(5 * time.Second); errors.Is(err, project.ErrBusy) && time.Now().Before(deadline); {
		if r, err := p.Store.Issue(ctx, p.Ref(n)); err != nil || r.Active != nil && r.Job.Outcome == nil {
			break
		}
		pen, leased, err = p.PenSoon(ctx, n)
	}
	if errors.Is(err, project.ErrBusy) {
		err = busy
	}
	if err != nil {
		return "", err
	}
	defer pen.Release()

	issue, open, err := p.View.Fresh().OpenIssue(leased, n)
	if err != nil {
		return "", err
	}
	if !open {
		return "", ops.Refuse(ops.ErrConflict, name+" is closed: reopen it first")
	}
	if issue.Labels.Has(rules.LabelParked) {
		err := pen.Write(leased, func(w forge.Writer) error { return w.RemoveLabel(leased, n, rules.LabelParked) })
		if errors.Is(err, store.ErrPaused) {
			err = ops.Refuse(ops.ErrConflict, "minh is paused, so it cannot unpark "+name+": run minh resume first")
		}
		if err != nil {
			return "", err
		}
	}
	look, err := p.Fresh(leased)
	if err != nil {
		return "", err
	}
	var e rules.Eligibility
	record, err := p.Store.UpdateIssue(leased, p.Ref(n), func(r *store.Issue) (err error) {
		if r.Active != nil || r.Bounce != nil {
			return busy
		}
		r.StartAfresh(time.Now().UTC())
		if e, err = rules.Dispatch(leased, look.With(n, r.IssueState).Input, n); err == nil && e.Eligible {
			r.Eligible, r.Due, r.Asked, r.Text = true, r.Afresh, true, e.Text
		}
		return err
	})
	if err != nil {
		return "", err
	}
	pen.Release()

	said := name + " starts afresh."
	switch {
	case !e.Routed && record.Watch.MR == 0:
		said += " The janitor may restart another system's agent. No task of minh's will start: " + e.Reason
	case !look.Config.SelfMaintenance.Enabled:
		said += " No task of minh's will start: self_maintenance.enabled is false."
	case !e.Eligible && record.Watch.MR != 0:
		said += " Its MR " + p.Dialect.Short(forge.MRTarget(record.Watch.MR)) + " is judged again."
	case !e.Eligible:
		said += " No new fix will start: " + e.Reason
	case look.Hold != "":
		said += " Its task waits, because " + look.Hold + "."
	}
	return said, p.Hint(ctx, t)
}
