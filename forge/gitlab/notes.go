package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
)

type note struct {
	ID           int64     `json:"id"`
	Body         string    `json:"body"`
	Author       account   `json:"author"`
	Created      time.Time `json:"created_at"`
	Updated      time.Time `json:"updated_at"`
	System       bool      `json:"system"`
	Internal     bool      `json:"internal"`
	Confidential bool      `json:"confidential"` // the older name of internal
	Resolved     bool      `json:"resolved"`
	OnType       string    `json:"noteable_type"`
	OnIID        int       `json:"noteable_iid"`
	Position     struct {
		NewPath string `json:"new_path"`
		OldPath string `json:"old_path"`
		NewLine int    `json:"new_line"`
		OldLine int    `json:"old_line"`
	} `json:"position"`
}

func (n note) isComment() bool { return !n.System && !n.Internal && !n.Confidential }

func (n note) comment(on forge.Target) forge.Comment {
	return forge.Comment{ID: n.ID, On: on, Author: n.Author.Username, Body: n.Body, Created: n.Created, Updated: n.Updated}
}

// notes are oldest first. A GitLab that does not know the filter ignores it.
func (r *repo) notes(ctx context.Context, on forge.Target, filter string) ([]note, error) {
	return all[note](ctx, r, r.of(on)+"/notes", url.Values{"order_by": {"created_at"}, "sort": {"asc"}, "activity_filter": {filter}})
}

func (r *repo) Comments(ctx context.Context, on forge.Target) ([]forge.Comment, error) {
	notes, err := r.notes(ctx, on, "only_comments")
	notes = slices.DeleteFunc(notes, func(n note) bool { return !n.isComment() })
	return each(notes, func(n note) forge.Comment { return n.comment(on) }), err
}

// IssueComments reads the project's events, latest first. They show no edits, and no comment in a thread.
func (r *repo) IssueComments(ctx context.Context, since time.Time, maxReads int) (forge.Listing[forge.Comment], error) {
	type event struct {
		Created time.Time `json:"created_at"`
		Note    note      `json:"note"`
	}
	query := url.Values{"action": {"commented"}, "target_type": {"note"}, "sort": {"desc"}}
	if !since.IsZero() {
		// The filter is a day in the server's time zone, and leaves that day out.
		query.Set("after", since.UTC().AddDate(0, 0, -2).Format(time.DateOnly))
	}
	found := map[int64]forge.Comment{} // a new event pushes an old one on to the next page
	p := newPager[event](r, r.at("/events"), query)
	for done := false; p.page > 0 && !done; {
		// The total counts more than is wanted, unless everything is.
		if p.reads >= maxReads || since.IsZero() && p.total > int64(maxReads)*pageSize {
			return forge.Listing[forge.Comment]{}, fmt.Errorf("GitLab: %s: %w: the comments need more than %d requests", r.path, forge.ErrTooMany, maxReads)
		}
		events, _, err := p.read(ctx)
		if err != nil {
			return forge.Listing[forge.Comment]{}, err
		}
		for _, e := range events {
			done = e.Created.Before(since.Truncate(time.Millisecond))
			if n := e.Note; !done && n.OnType == "Issue" && n.isComment() {
				found[n.ID] = n.comment(forge.IssueTarget(n.OnIID))
			}
		}
	}
	return forge.Listing[forge.Comment]{Next: p.next, Items: slices.SortedFunc(maps.Values(found), func(a, b forge.Comment) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})}, nil
}

func (r *repo) Comment(ctx context.Context, on forge.Target, body string) (forge.Comment, error) {
	n, err := r.writeNote(ctx, http.MethodPost, on, "/notes", body)
	if err != nil {
		return forge.Comment{}, err
	}
	return n.comment(on), nil
}

func (r *repo) EditComment(ctx context.Context, on forge.Target, id int64, body string) error {
	_, err := r.writeNote(ctx, http.MethodPut, on, fmt.Sprintf("/notes/%d", id), body)
	return err
}

func (r *repo) writeNote(ctx context.Context, method string, on forge.Target, path, body string) (n note, err error) {
	err = r.write(ctx, method, r.of(on)+path, api.CreateIssueNoteOptions{Body: new(forge.NoQuickActions(body))}, &n)
	if err == nil && n.ID == 0 {
		err = r.failed(on, forge.ErrDenied, "GitLab took the comment and kept none")
	}
	return n, err
}
