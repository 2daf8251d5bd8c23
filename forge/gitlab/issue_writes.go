package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
)

// update edits an issue and checks the result, since GitLab drops with a 200 what the token may not set.
func (r *repo) update(ctx context.Context, n int, edit api.UpdateIssueOptions, what string, done func(issue) bool) error {
	t := forge.IssueTarget(n)
	var after issue
	if err := r.write(ctx, http.MethodPut, r.of(t), edit, &after); err != nil {
		return err
	}
	if !done(after) {
		return r.failed(t, forge.ErrDenied, "GitLab ignored the request to %s", what)
	}
	return nil
}

func (r *repo) Close(ctx context.Context, t forge.Target) error {
	var after item
	if err := r.write(ctx, http.MethodPut, r.of(t), api.UpdateIssueOptions{StateEvent: new("close")}, &after); err != nil {
		return err
	}
	if after.State != "closed" && after.State != "merged" {
		return r.failed(t, forge.ErrDenied, "GitLab ignored the request to close it")
	}
	return nil
}

// spellings prepares labels for a write, in which a comma would part one label into two.
func (r *repo) spellings(ctx context.Context, names ...string) (api.LabelOptions, error) {
	spelt := make(api.LabelOptions, len(names))
	for i, name := range names {
		if strings.Contains(name, ",") {
			return nil, fmt.Errorf("GitLab: %w: the label %q has a comma", forge.ErrRefused, name)
		}
		var err error
		if spelt[i], _, err = r.spelling(ctx, name); err != nil {
			return nil, err
		}
	}
	return spelt, nil
}

func (r *repo) AddLabel(ctx context.Context, n int, name string) error {
	has := func(i issue) bool { return forge.Names(i.Labels).Has(name) }
	if before, err := r.issue(ctx, n); err != nil || has(before) {
		return err
	}
	labels, err := r.spellings(ctx, name)
	if err != nil {
		return err
	}
	return r.update(ctx, n, api.UpdateIssueOptions{AddLabels: &labels}, fmt.Sprintf("add the label %q", name), has)
}

func (r *repo) RemoveLabel(ctx context.Context, n int, name string) error {
	before, err := r.issue(ctx, n)
	labels := api.LabelOptions(slices.DeleteFunc(before.Labels, func(l string) bool { return !strings.EqualFold(l, name) }))
	if err != nil || len(labels) == 0 {
		return err
	}
	return r.update(ctx, n, api.UpdateIssueOptions{RemoveLabels: &labels}, fmt.Sprintf("remove the label %q", name),
		func(i issue) bool { return !forge.Names(i.Labels).Has(name) })
}

// assigneeIDs is never nil, since an empty list is how the last assignee is removed.
func assigneeIDs(accounts []account) *[]int64 {
	return new(append([]int64{}, each(accounts, func(a account) int64 { return a.ID })...))
}

func (r *repo) Assign(ctx context.Context, n int, name string) error {
	has := func(i issue) bool { return i.assignees().Has(name) }
	before, err := r.issue(ctx, n)
	if err != nil || has(before) {
		return err
	}
	var found []account
	if _, err := r.get(ctx, "users", url.Values{"username": {name}}, &found); err != nil {
		return err
	}
	if len(found) != 1 || !strings.EqualFold(found[0].Username, name) {
		return r.failed(forge.IssueTarget(n), forge.ErrNotFound, "there is no account %q", name)
	}
	what := "assign " + name
	if len(before.Assignees) > 0 {
		what += " beside " + before.Assignees[0].Username + " (GitLab Free allows one assignee)"
	}
	// Free keeps only the first id, so the newcomer goes last and evicts nobody.
	return r.update(ctx, n, api.UpdateIssueOptions{AssigneeIDs: assigneeIDs(append(before.Assignees, found[0]))}, what, has)
}

func (r *repo) Unassign(ctx context.Context, n int, name string) error {
	gone := func(i issue) bool { return !i.assignees().Has(name) }
	before, err := r.issue(ctx, n)
	if err != nil || gone(before) {
		return err
	}
	others := slices.DeleteFunc(before.Assignees, func(a account) bool { return strings.EqualFold(a.Username, name) })
	return r.update(ctx, n, api.UpdateIssueOptions{AssigneeIDs: assigneeIDs(others)}, "unassign "+name, gone)
}

func (r *repo) CreateIssue(ctx context.Context, n forge.NewIssue) (forge.Issue, error) {
	labels, err := r.spellings(ctx, n.Labels...)
	if err != nil {
		return forge.Issue{}, err
	}
	var made issue
	options := api.CreateIssueOptions{Title: &n.Title, Description: new(forge.NoQuickActions(n.Body)), Labels: &labels}
	if err := r.write(ctx, http.MethodPost, r.at("/issues"), options, &made); err != nil {
		return forge.Issue{}, err
	}
	for _, name := range labels {
		if !forge.Names(made.Labels).Has(name) {
			return r.toIssue(made), r.failed(forge.IssueTarget(made.IID), forge.ErrDenied, "GitLab filed it without the label %q", name)
		}
	}
	return r.toIssue(made), nil
}
