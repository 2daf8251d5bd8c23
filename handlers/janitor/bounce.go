package janitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

const (
	// A bounce that has taken nothing off is given up after this many failures...
	triesToBegin = 3
	// ...and one that cannot put it back, after this long.
	timeToFinish = 7 * 24 * time.Hour
)

// restart stores a bounce before its first write, so that it is completed whatever happens.
func (j *Janitor) restart(ctx context.Context, pen project.Pen, f finding, marker string) (ops.Entry, error) {
	if err := pen.Check(ctx); err != nil {
		return ops.Entry{}, err
	}
	record, err := j.Store.UpdateIssue(ctx, f.Ref(f.target.Number), func(issue *store.Issue) error {
		if issue.Active != nil || issue.Bounce != nil {
			return &held{rail: railBusy}
		}
		issue.Bounce, issue.Touched = &f.Bounce, true
		issue.Restart = store.Restart{
			Entry: f.entry(), Comment: f.Comment, Window: f.window,
			Marker: fmt.Sprint(marker, "-", time.Now().Unix()),
		}
		return nil
	})
	if err != nil {
		return ops.Entry{}, err
	}
	return j.bounce(ctx, pen.Finishing(), f.Project, f.target.Number, record)
}

// bounce takes a stored bounce from whichever step it has reached to its end. Each step can be repeated.
func (j *Janitor) bounce(ctx context.Context, pen project.Pen, p *project.Project, n int, record store.Issue) (ops.Entry, error) {
	b, r := *record.Bounce, record.Restart
	update := func(change func(*store.Issue)) error {
		_, err := j.Store.UpdateIssue(ctx, p.Ref(n), func(issue *store.Issue) error {
			if issue.Bounce == nil || issue.Restart.Marker != r.Marker {
				return bus.Unchanged
			}
			change(issue)
			return nil
		})
		return err
	}
	end := func(issue *store.Issue) { issue.Bounce, issue.Restart = nil, store.Restart{} }

	if !r.Removed {
		if err := takeOff(ctx, pen, n, b, r); err != nil {
			if r.Tries+1 >= triesToBegin && settled(putBack(ctx, pen, p, n, b)) {
				return r.Entry, errors.Join(err, update(end))
			}
			return r.Entry, errors.Join(err, update(func(issue *store.Issue) { issue.Restart.Tries++ }))
		}
		if err := update(func(issue *store.Issue) { issue.Restart.Removed = true }); err != nil {
			// Nothing may stay off while the store is away.
			return r.Entry, errors.Join(err, putBack(ctx, pen, p, n, b))
		}
	}
	if err := putBack(ctx, pen, p, n, b); !settled(err) {
		if time.Since(r.Entry.TS) > timeToFinish {
			return r.Entry, errors.Join(err, update(end))
		}
		return r.Entry, err
	}

	if err := j.windows.Mark(ctx, r.Window, time.Now().Add(j.Config.Get().Janitor.Window)); err != nil {
		return r.Entry, err
	}
	entry, err := j.record(ctx, p.Ref(n).String()+r.Marker, r.Entry)
	if err != nil {
		return entry, err
	}
	return entry, update(func(issue *store.Issue) {
		end(issue)
		issue.Heals++
		// Dispatch never sees the issue half bounced, so it has to be told.
		if issue.Eligible {
			issue.Due = time.Now().UTC()
		}
	})
}

// settled reports whether there is nothing left to put back, or no issue to put it on.
func settled(err error) bool { return err == nil || errors.Is(err, errIssueGone) }

var errIssueGone = errors.New("the issue is gone")

func takeOff(ctx context.Context, pen project.Pen, n int, b rules.Bounce, r store.Restart) error {
	if r.Comment != "" {
		if err := pen.Say(ctx, forge.IssueTarget(n), r.Marker, r.Comment); err != nil {
			return err
		}
	}
	return pen.Write(ctx, func(w forge.Writer) (err error) {
		if b.Label != "" {
			err = w.RemoveLabel(ctx, n, b.Label)
		}
		for _, account := range b.Assignees {
			err = cmp.Or(err, w.Unassign(ctx, n, account))
		}
		return err
	})
}

// putBack adds whatever the issue lacks.
func putBack(ctx context.Context, pen project.Pen, p *project.Project, n int, b rules.Bounce) error {
	issue, err := p.Repo.Issue(ctx, n)
	if errors.Is(err, forge.ErrNotFound) {
		// A forge says the same of a project that the token has lost for now.
		if _, err = p.Repo.Info(ctx); err == nil {
			return errIssueGone
		}
	}
	if err != nil {
		return err
	}
	return pen.Write(ctx, func(w forge.Writer) (err error) {
		if b.Label != "" && !issue.Labels.Has(b.Label) {
			err = w.AddLabel(ctx, n, b.Label)
		}
		for _, account := range b.Assignees {
			if !issue.Assignees.Has(account) {
				err = errors.Join(err, w.Assign(ctx, n, account))
			}
		}
		return err
	})
}

// FinishBounces completes the bounces that a crash or an error left, and those that are left
// later, until ctx ends. It does so even with the janitor off: a label must not stay lost.
func (j *Janitor) FinishBounces(ctx, finish context.Context) {
	var attempts project.Attempts
	defer attempts.Wait()
	for ctx.Err() == nil {
		unfinished, _ := j.Store.Unfinished(ctx)
		for ref, record := range unfinished {
			if record.Bounce != nil {
				attempts.Go(ref, func() error { return j.finishBounce(finish, ref) })
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// finishBouncesOf is one round of FinishBounces, for a sweep with no service behind it.
func (j *Janitor) finishBouncesOf(ctx context.Context, p *project.Project) error {
	unfinished, err := j.Store.Unfinished(ctx)
	for ref, record := range unfinished {
		if record.Bounce != nil && ref.Project == p.Project {
			err = errors.Join(err, j.finishBounce(ctx, ref))
		}
	}
	return err
}

func (j *Janitor) finishBounce(ctx context.Context, ref store.Ref) error {
	p, ok := j.Get(ref.Project)
	if !ok {
		return nil
	}
	pen, leased, err := p.Pen(ctx, ref.Number)
	if errors.Is(err, project.ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	defer pen.Release()
	record, err := j.Store.Issue(ctx, ref)
	if err != nil || record.Bounce == nil {
		return err
	}
	if _, err := j.bounce(leased, pen.Finishing(), p, ref.Number, record); err != nil {
		j.Warn("cannot complete a bounce yet", ref, err)
		return err
	}
	pen.Release()
	return p.Hint(ctx, forge.IssueTarget(ref.Number))
}
