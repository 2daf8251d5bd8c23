package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"minh/forge"
)

// issueIndex is replaced piece by piece, never changed in place, so readers may keep its slice.
type issueIndex struct {
	open   []forge.Issue     // by number
	closed map[int]time.Time // those seen to close since the last full read
	next   time.Time
	full   time.Time
}

func issueNumber(i forge.Issue) int { return i.Number }

func isOpen(i forge.Issue) bool { return i.Open }

func (v *View) syncIssues(ctx context.Context, need stamp) error {
	_, err := v.issueSync.get(ctx, v, need, func(ctx context.Context) (none struct{}, _ error) {
		v.mu.Lock()
		since := v.issues.next
		if need.deep && time.Since(v.issues.full) > fullEvery {
			since = time.Time{}
		}
		v.mu.Unlock()

		list, err := v.repo(v.path).Issues(ctx, since)
		if err != nil {
			return none, err
		}

		v.mu.Lock()
		defer v.mu.Unlock()
		if since.IsZero() {
			v.issues = issueIndex{closed: map[int]time.Time{}, full: time.Now()}
			v.dropAll(forge.KindIssue)
			v.misses = 1 // with no comments cached, the first issue to want them will not be the last
		}
		for _, issue := range list.Items {
			old, known := find(v.issues.open, issue.Number, issueNumber)
			if need.deep && !since.IsZero() && (known || issue.Open) && !old.Updated.Equal(issue.Updated) {
				v.note(issue.Updated, list.Next)
			}
			// Even one that looks the same: a timestamp can hide a second change soon after the first.
			delete(v.details, forge.IssueTarget(issue.Number))
			if !issue.Open {
				v.issues.closed[issue.Number] = issue.Closed
			}
		}
		v.issues.open = merge(v.issues.open, list.Items, issueNumber, isOpen)
		v.issues.next = list.Next
		return none, nil
	})
	return err
}

// OpenIssues lists the open issues by number.
func (r *Reader) OpenIssues(ctx context.Context) ([]forge.Issue, error) {
	if err := r.view.syncIssues(ctx, r.need); err != nil {
		return nil, err
	}
	return r.view.LastOpenIssues(), nil
}

// LastOpenIssues lists the issues that were open when last read. It asks the forge nothing.
func (v *View) LastOpenIssues() []forge.Issue {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.issues.open
}

// OpenIssue reports false for an issue that is closed or gone.
func (r *Reader) OpenIssue(ctx context.Context, n int) (forge.Issue, bool, error) {
	if r.own == nil {
		open, err := r.OpenIssues(ctx)
		issue, ok := find(open, n, issueNumber)
		if !ok && err == nil && r.named[forge.IssueTarget(n)] {
			return r.unlisted(ctx, n)
		}
		return issue, ok, err
	}
	issue, err := r.Issue(ctx, n)
	if gone(err) {
		return forge.Issue{}, false, r.view.forget(ctx, n)
	}
	if err != nil || !issue.Open {
		return forge.Issue{}, false, err
	}
	return issue, true, nil
}

// unlisted reads an issue that an event named and no list showed, as when an import dates it in the past.
func (r *Reader) unlisted(ctx context.Context, n int) (forge.Issue, bool, error) {
	v := r.view
	closed := func() bool { _, ok := v.issues.closed[n]; return ok }
	v.mu.Lock()
	known := closed()
	v.mu.Unlock()
	if known {
		return forge.Issue{}, false, nil
	}
	issue, err := r.Issue(ctx, n)
	if gone(err) {
		return forge.Issue{}, false, nil
	}
	if err != nil || !issue.Open {
		return forge.Issue{}, false, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, open := find(v.issues.open, n, issueNumber); !open && !closed() { // a list's word may be the later one
		v.issues.open = merge(v.issues.open, []forge.Issue{issue}, issueNumber, isOpen)
	}
	return issue, true, nil
}

// visible is asked before "not found" is believed: a forge says that of everything in a project that the token has lost for now.
func (v *View) visible(ctx context.Context) error {
	_, err := v.repo(v.path).Info(ctx)
	return err
}

// forget takes an issue that the forge cannot find out of the index.
func (v *View) forget(ctx context.Context, n int) error {
	if err := v.visible(ctx); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.issues.open = merge(v.issues.open, []forge.Issue{{Number: n}}, issueNumber, isOpen)
	return nil
}

// detail reads something about an issue. No list shows a deletion, so this is often where one comes
// to light. The read still fails, and the next look finds the issue gone.
func detail[T any](r *Reader, issue int, read func(context.Context, int) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		value, err := read(ctx, issue)
		if gone(err) {
			if _, missing := r.repo().Issue(ctx, issue); gone(missing) {
				err = cmp.Or(r.view.forget(ctx, issue), err)
			}
		}
		return value, err
	}
}

// Issue reads an issue in any state from the forge.
func (r *Reader) Issue(ctx context.Context, n int) (forge.Issue, error) {
	return r.detailsOf(forge.IssueTarget(n)).issue.get(ctx, r.view, r.need, func(ctx context.Context) (forge.Issue, error) {
		return r.repo().Issue(ctx, n)
	})
}

func find[T any](sorted []T, n int, number func(T) int) (item T, ok bool) {
	i, ok := slices.BinarySearchFunc(sorted, n, func(t T, n int) int { return cmp.Compare(number(t), n) })
	if ok {
		item = sorted[i]
	}
	return item, ok
}

// merge returns a new sorted list in which each of changed that is kept replaces its namesake. A
// later entry of changed wins over an earlier one.
func merge[T any](sorted, changed []T, number func(T) int, keep func(T) bool) []T {
	if len(changed) == 0 {
		return sorted
	}
	changed = slices.Clone(changed)
	slices.SortStableFunc(changed, func(a, b T) int { return cmp.Compare(number(a), number(b)) })
	out := make([]T, 0, len(sorted)+len(changed))
	for i, item := range changed {
		n := number(item)
		if i+1 < len(changed) && number(changed[i+1]) == n {
			continue
		}
		at, replaces := slices.BinarySearchFunc(sorted, n, func(t T, n int) int { return cmp.Compare(number(t), n) })
		out = append(out, sorted[:at]...)
		if sorted = sorted[at:]; replaces {
			sorted = sorted[1:]
		}
		if keep(item) {
			out = append(out, item)
		}
	}
	return append(out, sorted...)
}
