package gitlab

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"minh/forge"
)

const opened = "opened"

// item is what issues and MRs share.
type item struct {
	IID         int       `json:"iid"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	State       string    `json:"state"`
	Author      account   `json:"author"`
	Labels      []string  `json:"labels"`
	Created     time.Time `json:"created_at"`
	Updated     time.Time `json:"updated_at"`
	Closed      time.Time `json:"closed_at"`
	References  struct {
		Full string `json:"full"`
	} `json:"references"`
}

func (i item) common() item { return i }

// project is the path of the item's project.
func (i item) project() string {
	return i.References.Full[:max(strings.LastIndexAny(i.References.Full, "#!"), 0)]
}

// closedAt is zero while the item is open. Imported items can lack the time.
func (i item) closedAt() time.Time {
	switch {
	case i.State == opened || i.State == "locked":
		return time.Time{}
	case i.Closed.IsZero():
		return i.Updated
	}
	return i.Closed
}

type issue struct {
	item
	Type         string    `json:"issue_type"`
	Confidential bool      `json:"confidential"`
	Assignees    []account `json:"assignees"`
	Notes        int       `json:"user_notes_count"`
	LinkType     string    `json:"link_type"`
}

func (i issue) assignees() forge.Names {
	return each(i.Assignees, func(a account) string { return a.Username })
}

func (r *repo) toIssue(i issue) forge.Issue {
	return forge.Issue{
		Number: i.IID, URL: r.dialect.URL(r.path, forge.IssueTarget(i.IID)), Title: i.Title, Body: i.Description,
		Author: i.Author.Username, Open: i.State == opened, Confidential: i.Confidential, Labels: i.Labels,
		Assignees: i.assignees(), Comments: i.Notes, Created: i.Created, Updated: i.Updated, Closed: i.closedAt(),
	}
}

func (r *repo) Issues(ctx context.Context, since time.Time) (forge.Listing[forge.Issue], error) {
	issues, next, err := changedSince[issue](ctx, r, r.at("/issues"), url.Values{"issue_type": {"issue"}}, since)
	return forge.Listing[forge.Issue]{Items: each(issues, r.toIssue), Next: next}, err
}

func (r *repo) issue(ctx context.Context, n int) (i issue, err error) {
	t := forge.IssueTarget(n)
	if _, err = r.get(ctx, r.of(t), nil, &i); err == nil && i.Type != "" && i.Type != "issue" {
		err = r.failed(t, forge.ErrNotFound, "its type is %q", i.Type)
	}
	return i, err
}

func (r *repo) Issue(ctx context.Context, n int) (forge.Issue, error) {
	i, err := r.issue(ctx, n)
	if err != nil {
		return forge.Issue{}, err
	}
	return r.toIssue(i), nil
}

func (r *repo) Blockers(ctx context.Context, n int) ([]forge.Link, error) {
	return r.links(ctx, n, "is_blocked_by")
}

func (r *repo) Dependents(ctx context.Context, n int) ([]forge.Link, error) {
	return r.links(ctx, n, "blocks")
}

func (r *repo) links(ctx context.Context, n int, kind string) ([]forge.Link, error) {
	linked, err := all[issue](ctx, r, r.of(forge.IssueTarget(n))+"/links", nil)
	return each(slices.DeleteFunc(linked, func(i issue) bool { return i.LinkType != kind }), func(i issue) forge.Link {
		link := forge.Link{Path: i.project(), Number: i.IID, Open: i.State == opened, Closed: i.closedAt()}
		if strings.EqualFold(link.Path, r.path) {
			link.Path = r.path
		}
		return link
	}), err
}

func (r *repo) LinkedMRs(ctx context.Context, n int) ([]int, error) {
	mrs, err := all[item](ctx, r, r.of(forge.IssueTarget(n))+"/related_merge_requests", nil)
	mrs = slices.DeleteFunc(mrs, func(mr item) bool { return !strings.EqualFold(mr.project(), r.path) })
	return each(mrs, func(mr item) int { return mr.IID }), err
}

// resourceEvent is a change of state or of a label.
type resourceEvent struct {
	User    account   `json:"user"`
	Created time.Time `json:"created_at"`
	State   string    `json:"state"`
	Action  string    `json:"action"`
	Label   label     `json:"label"` // null once the label is deleted
}

func (r *repo) Reopenings(ctx context.Context, n int) ([]forge.Change, error) {
	return r.history(ctx, n, "/resource_state_events")
}

func (r *repo) LabelChanges(ctx context.Context, n int) ([]forge.Change, error) {
	return r.history(ctx, n, "/resource_label_events")
}

func (r *repo) history(ctx context.Context, n int, list string) ([]forge.Change, error) {
	events, err := all[resourceEvent](ctx, r, r.of(forge.IssueTarget(n))+list, nil)
	var changes []forge.Change
	for _, e := range events {
		change := forge.Change{Label: e.Label.Name, Actor: e.User.Username, At: e.Created}
		switch {
		case e.State == "reopened":
			change.Kind = forge.Reopened
		case change.Label == "":
			continue
		case e.Action == "add":
			change.Kind = forge.Labelled
		default:
			change.Kind = forge.Unlabelled
		}
		changes = append(changes, change)
	}
	slices.SortStableFunc(changes, func(a, b forge.Change) int { return a.At.Compare(b.At) })
	return changes, err
}
