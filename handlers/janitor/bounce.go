package janitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
)

// lateWrite is how long a forge may take to carry out a write that it did not answer.
const lateWrite = time.Minute

var errUnanswered = errors.New("the forge did not confirm the removal")

// bounce goes from whichever step has been reached to the end. Each step can be repeated.
func (i intent) bounce(ctx context.Context, pen project.Pen) (ops.Entry, error) {
	var failure, unstored error
	switch {
	case i.Removed:
	case i.Unanswered.IsZero():
		failure = i.takeOff(ctx, pen)
	default:
		failure = errUnanswered
	}
	if i.Unanswered.IsZero() && errors.Is(failure, errUnanswered) {
		i.Unanswered = time.Now().UTC()
		unstored = i.update(ctx, func(issue *store.Issue) { issue.Restart.Unanswered = i.Unanswered })
	}
	// After any error too: a write whose reply was lost may have been made.
	issue, exists, err := i.read(ctx)
	lacking := exists && i.lacks(issue)
	// Stored before anything is put back, or a lost reply to that would have it taken off again.
	if !i.Removed && (failure == nil || lacking) {
		unstored = i.update(ctx, func(issue *store.Issue) { issue.Restart.Removed = true })
	}
	if lacking {
		err = i.putBack(ctx, pen, issue)
	}
	switch err = errors.Join(unstored, err); {
	case err != nil:
		return i.Entry, i.postpone(ctx, errors.Join(failure, err))
	case failure != nil && !lacking && time.Since(i.Unanswered) < lateWrite:
		return i.Entry, i.postpone(ctx, failure)
	case failure != nil && !lacking:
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
		if err == nil || forge.SaidNo(err) {
			return err
		}
		return fmt.Errorf("%w: %w", errUnanswered, err)
	})
}

func (i intent) lacks(issue forge.Issue) bool {
	return i.Label != "" && !issue.Labels.Has(i.Label) ||
		slices.ContainsFunc(i.Assignees, func(account string) bool { return !issue.Assignees.Has(account) })
}

// putBack adds whatever the issue lacks.
func (i intent) putBack(ctx context.Context, pen project.Pen, issue forge.Issue) error {
	return pen.Write(ctx, func(w forge.Writer) (err error) {
		if i.Label != "" && !issue.Labels.Has(i.Label) {
			err = w.AddLabel(ctx, i.issue, i.Label)
		}
		for _, account := range i.Assignees {
			if !issue.Assignees.Has(account) {
				err = errors.Join(err, w.Assign(ctx, i.issue, account))
			}
		}
		return err
	})
}
