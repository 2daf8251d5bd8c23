package janitor

import (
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

// timeToFinish is how long minh keeps trying to complete an action.
const timeToFinish = 7 * 24 * time.Hour

// errUnfinished marks the failure of an action that stays stored, and so is completed later.
var errUnfinished = errors.New("it will be completed later")

// intent is a write that is stored before it is made, so that a crash loses neither what a bounce
// took off nor the record of a close. A close is stored as a bounce of nothing.
type intent struct {
	janitor *Janitor
	project *project.Project
	issue   int
	rules.Bounce
	store.Restart
}

// begin stores what a finding is about to do. From here on a pause does not stop it.
func (j *Janitor) begin(ctx context.Context, pen project.Pen, f *finding, marker string) (intent, error) {
	i := intent{j, f.Project, f.target.Number, f.Bounce, store.Restart{Entry: f.entry(), Comment: f.Comment, Window: f.window, Marker: marker}}
	if err := pen.Check(ctx); err != nil {
		return i, err
	}
	_, err := j.Store.UpdateIssue(ctx, f.Ref(i.issue), func(issue *store.Issue) error {
		if issue.Bounce != nil || issue.Active != nil && f.rule.Restarts {
			return &held{rail: railBusy}
		}
		issue.Bounce, issue.Restart, issue.Touched = &i.Bounce, i.Restart, true
		return nil
	})
	return i, err
}

func (i intent) update(ctx context.Context, change func(*store.Issue)) error {
	_, err := i.janitor.Store.UpdateIssue(ctx, i.project.Ref(i.issue), func(issue *store.Issue) error {
		if issue.Bounce == nil || !issue.Restart.Entry.TS.Equal(i.Entry.TS) {
			return bus.Unchanged
		}
		change(issue)
		return nil
	})
	return err
}

func forget(issue *store.Issue) { issue.Bounce, issue.Restart = nil, store.Restart{} }

// abandon ends an action that changed nothing.
func (i intent) abandon(ctx context.Context, cause error) error {
	return errors.Join(cause, i.update(ctx, forget))
}

// postpone leaves the action to FinishBounces.
func (i intent) postpone(ctx context.Context, cause error) error {
	if time.Since(i.Entry.TS) > timeToFinish {
		return i.abandon(ctx, cause)
	}
	return fmt.Errorf("%w; %w", cause, errUnfinished)
}

// conclude uses the window up and records the action, once however often it is called.
func (i intent) conclude(ctx context.Context) (ops.Entry, error) {
	j := i.janitor
	if err := j.windows.Mark(ctx, i.Window, time.Now().Add(j.Config.Get().Janitor.Window)); err != nil {
		return i.Entry, i.postpone(ctx, err)
	}
	entry, err := j.record(ctx, fmt.Sprint(i.project.Ref(i.issue), " ", i.Entry.TS.UnixMilli()), i.Entry)
	if err != nil {
		return entry, i.postpone(ctx, err)
	}
	return entry, i.update(ctx, func(issue *store.Issue) {
		if forget(issue); i.Entry.Action == rules.Close {
			return
		}
		issue.Heals++
		// Dispatch never sees the issue half bounced, so it has to be told.
		if issue.Eligible {
			issue.Due = time.Now().UTC()
		}
	})
}

// read returns the issue as the forge has it now, or false if it was deleted.
func (i intent) read(ctx context.Context) (forge.Issue, bool, error) {
	issue, err := i.project.Repo.Issue(ctx, i.issue)
	if errors.Is(err, forge.ErrNotFound) {
		// A forge says the same of a project that the token has lost for now.
		_, err = i.project.Repo.Info(ctx)
		return issue, false, err
	}
	return issue, err == nil, err
}

// FinishBounces completes the actions that a crash or an error left, and those that are left
// later, until ctx ends. It does so even with the janitor off: a label must not stay lost.
func (j *Janitor) FinishBounces(ctx, finish context.Context) {
	var attempts project.Attempts
	defer attempts.Wait()
	for ctx.Err() == nil {
		unfinished, _ := j.Store.Unfinished(ctx)
		for ref, record := range unfinished {
			if record.Bounce != nil {
				attempts.Go(ref, func() error { return j.finish(finish, ref) })
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// finishAll is one round of FinishBounces, for a sweep with no service behind it.
func (j *Janitor) finishAll(ctx context.Context, p *project.Project) error {
	unfinished, err := j.Store.Unfinished(ctx)
	for ref, record := range unfinished {
		if record.Bounce != nil && ref.Project == p.Project {
			err = errors.Join(err, j.finish(ctx, ref))
		}
	}
	return err
}

func (j *Janitor) finish(ctx context.Context, ref store.Ref) error {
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
	if i := (intent{j, p, ref.Number, *record.Bounce, record.Restart}); i.Entry.Action == rules.Close {
		_, err = i.confirmClose(leased, nil)
	} else {
		_, err = i.bounce(leased, pen.Finishing())
	}
	if err != nil {
		j.Warn("cannot complete a janitor action", ref, err)
	}
	if errors.Is(err, errUnfinished) {
		return err
	}
	pen.Release()
	return errors.Join(err, p.Hint(ctx, forge.IssueTarget(ref.Number)))
}
