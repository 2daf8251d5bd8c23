package janitor

import (
	"cmp"
	"context"
	"errors"

	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
)

func (i intent) close(ctx context.Context, pen project.Pen) (ops.Entry, error) {
	issue := forge.IssueTarget(i.issue)
	if err := pen.Say(ctx, issue, i.Marker, i.Comment); err != nil {
		return i.Entry, i.abandon(ctx, err)
	}
	switch err := pen.Close(ctx, issue); {
	case errors.Is(err, forge.ErrRefused):
		return i.Entry, i.abandon(ctx, err)
	case err != nil:
		return i.confirmClose(ctx, err)
	}
	return i.conclude(ctx)
}

// confirmClose asks, after a failure or a crash, whether the forge closed the issue all the same:
// no later look would record that. It writes nothing, since an open issue is the rule's to judge again.
func (i intent) confirmClose(ctx context.Context, failure error) (ops.Entry, error) {
	switch issue, exists, err := i.read(ctx); {
	case err != nil:
		return i.Entry, i.postpone(ctx, cmp.Or(failure, err))
	case !exists || issue.Open:
		return i.Entry, i.abandon(ctx, failure)
	}
	return i.conclude(ctx)
}
