package view

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"minh/forge"
)

// Comments lists a target's comments, oldest first.
func (r *Reader) Comments(ctx context.Context, on forge.Target) ([]forge.Comment, error) {
	c := &r.detailsOf(on).comments
	if r.sweeping && on.Kind == forge.KindIssue && c.empty() {
		if err := r.view.readCommentsInBulk(ctx, c); err != nil {
			return nil, err
		}
	}
	return c.get(ctx, r.view, stamp{}, func(ctx context.Context) ([]forge.Comment, error) {
		read := func(ctx context.Context, _ int) ([]forge.Comment, error) { return r.repo().Comments(ctx, on) }
		if on.Kind == forge.KindIssue {
			return detail(r, on.Number, read)(ctx)
		}
		return read(ctx, on.Number)
	})
}

// readCommentsInBulk tries the project-wide list once a sweep has read several issues' comments one
// by one. How many more it will want is unknown, so each try may cost a few times what those did.
func (v *View) readCommentsInBulk(ctx context.Context, missed *cell[[]forge.Comment]) error {
	// A try that another consumer has under way is likely to bring these comments too.
	if err := v.bulk.Acquire(ctx, 1); err != nil {
		return err
	}
	defer v.bulk.Release(1)
	if !missed.empty() {
		return nil
	}
	v.mu.Lock()
	v.misses++
	misses := v.misses
	if misses < 2 || bits.OnesCount(uint(misses)) != 1 {
		v.mu.Unlock()
		return nil
	}
	type wanted struct {
		details *details
		count   int
		found   []forge.Comment
	}
	want := map[forge.Target]*wanted{}
	since := time.Now()
	for _, issue := range v.issues.open {
		if t := forge.IssueTarget(issue.Number); issue.Comments > 0 && v.detailsOf(t).comments.empty() {
			want[t] = &wanted{details: v.detailsOf(t), count: issue.Comments}
			if issue.Created.Before(since) {
				since = issue.Created
			}
		}
	}
	v.mu.Unlock()
	maxReads := min(4*misses, len(want)/2)
	if maxReads == 0 {
		return nil
	}

	started := v.stamp(false)
	list, err := v.repo(v.path).IssueComments(ctx, since, maxReads)
	if errors.Is(err, forge.ErrTooMany) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, c := range list.Items {
		if w := want[c.On]; w != nil {
			w.found = append(w.found, c)
		}
	}
	for _, w := range want {
		// The list is trusted only where it agrees with the issue's own count.
		if len(w.found) == w.count {
			slices.SortFunc(w.found, func(a, b forge.Comment) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
			w.details.comments.offer(started, w.found)
		}
	}
	return nil
}

// dropEditedComments forgets the issues whose comments changed. An edit does not move the issue's timestamp.
func (v *View) dropEditedComments(ctx context.Context, since time.Time) error {
	const maxReads = 10
	if since.IsZero() {
		return nil
	}
	list, err := v.repo(v.path).IssueComments(ctx, since, maxReads)
	v.mu.Lock()
	defer v.mu.Unlock()
	if errors.Is(err, forge.ErrTooMany) {
		v.dropAll(forge.KindIssue)
		return nil
	}
	if err != nil {
		return err
	}
	for _, c := range list.Items {
		delete(v.details, c.On)
	}
	return nil
}
