package janitor

import (
	"cmp"
	"context"
	"errors"

	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
)

// bounce goes from whichever step has been reached to the end. Each step can be repeated.
func (i intent) bounce(ctx context.Context, pen project.Pen) (ops.Entry, error) {
	var failure, unstored error
	if !i.Removed {
		if failure = i.takeOff(ctx, pen); failure == nil {
			unstored = i.update(ctx, func(issue *store.Issue) { issue.Restart.Removed = true })
		}
	}
	// After any error too: a write whose reply was lost may have been made.
	wasOff, err := i.putBack(ctx, pen)
	switch err = errors.Join(unstored, err); {
	case err != nil:
		return i.Entry, i.postpone(ctx, errors.Join(failure, err))
	case failure != nil && !wasOff:
		return i.Entry, i.abandon(ctx, failure)
	}
	return i.conclude(ctx)
}

func (i intent) takeOff(ctx context.Context, pen project.Pen) error {
	if i.Comment != "" {
		if err := pen.Say(ctx, forge.IssueTarget(i.issue), i.Marker, i.Comment); err != nil {
			return err
		}
	}
	return pen.Write(ctx, func(w forge.Writer) (err error) {
		if i.Label != "" {
			err = w.RemoveLabel(ctx, i.issue, i.Label)
		}
		for _, account := range i.Assignees {
			err = cmp.Or(err, w.Unassign(ctx, i.issue, account))
		}
		return err
	})
}

// putBack adds whatever the issue lacks, and reports whether it lacked anything.
func (i intent) putBack(ctx context.Context, pen project.Pen) (wasOff bool, _ error) {
	issue, exists, err := i.read(ctx)
	if !exists {
		return false, err
	}
	err = pen.Write(ctx, func(w forge.Writer) (err error) {
		if i.Label != "" && !issue.Labels.Has(i.Label) {
			wasOff, err = true, w.AddLabel(ctx, i.issue, i.Label)
		}
		for _, account := range i.Assignees {
			if !issue.Assignees.Has(account) {
				wasOff, err = true, errors.Join(err, w.Assign(ctx, i.issue, account))
			}
		}
		return err
	})
	return wasOff, err
}
