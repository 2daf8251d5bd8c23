package gitlab

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
)

type mergeRequest struct {
	item
	Draft         bool      `json:"draft"`
	SHA           string    `json:"sha"`
	SourceBranch  string    `json:"source_branch"`
	TargetBranch  string    `json:"target_branch"`
	SourceProject int64     `json:"source_project_id"` // null once a fork is deleted
	TargetProject int64     `json:"target_project_id"`
	Status        string    `json:"detailed_merge_status"`
	Merged        time.Time `json:"merged_at"`
}

func (m mergeRequest) mergeability() forge.Mergeability {
	if m.State == "locked" {
		return forge.Unchecked
	}
	switch m.Status {
	case "mergeable":
		return forge.Mergeable
	case "preparing", "unchecked", "checking", "approvals_syncing", "ci_still_running":
		return forge.Unchecked
	}
	return forge.Unmergeable
}

func (r *repo) toMR(m mergeRequest) forge.MR {
	mr := forge.MR{
		Number: m.IID, URL: r.dialect.URL(r.path, forge.MRTarget(m.IID)), Title: m.Title, Body: m.Description,
		Author: m.Author.Username, State: forge.MROpen, Draft: m.Draft, Labels: m.Labels,
		Head: m.SHA, Branch: m.SourceBranch, Base: m.TargetBranch, Fork: m.SourceProject != m.TargetProject,
		Mergeability: m.mergeability(), Created: m.Created, Updated: m.Updated,
	}
	switch m.State {
	case "closed":
		mr.State, mr.Ended = forge.MRClosed, m.closedAt()
	case "merged":
		mr.State, mr.Ended = forge.MRMerged, cmp.Or(m.Merged, m.Updated)
	}
	return mr
}

func (r *repo) MRs(ctx context.Context, since time.Time) (forge.Listing[forge.MR], error) {
	mrs, next, err := changedSince[mergeRequest](ctx, r, r.at("/merge_requests"), url.Values{}, since)
	return forge.Listing[forge.MR]{Items: each(mrs, r.toMR), Next: next}, err
}

func (r *repo) LatestMRs(ctx context.Context, n int) ([]forge.MR, error) {
	p := newPager[mergeRequest](r, r.at("/merge_requests"), url.Values{"state": {"all"}, "order_by": {"updated_at"}, "sort": {"desc"}})
	p.query.Set("per_page", strconv.Itoa(min(n, pageSize)))
	var latest []forge.MR
	for p.page > 0 && len(latest) < n {
		mrs, _, err := p.read(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range mrs {
			if len(latest) < n && !slices.ContainsFunc(latest, func(seen forge.MR) bool { return seen.Number == m.IID }) {
				latest = append(latest, r.toMR(m))
			}
		}
	}
	return latest, nil
}

func (r *repo) MR(ctx context.Context, n int) (forge.MR, error) {
	var m mergeRequest
	if _, err := r.get(ctx, r.of(forge.MRTarget(n)), nil, &m); err != nil {
		return forge.MR{}, err
	}
	return r.toMR(m), nil
}

func (r *repo) CreateMR(ctx context.Context, mr forge.NewMR) (forge.MR, error) {
	var m mergeRequest
	if err := r.write(ctx, http.MethodPost, r.at("/merge_requests"), api.CreateMergeRequestOptions{
		Title: &mr.Title, Description: new(forge.NoQuickActions(mr.Body)), SourceBranch: &mr.Branch, TargetBranch: &mr.Base,
	}, &m); err != nil {
		return forge.MR{}, err
	}
	return r.toMR(m), nil
}

func (r *repo) Merge(ctx context.Context, n int, commit string) error {
	t := forge.MRTarget(n)
	if commit == "" {
		return r.failed(t, forge.ErrRefused, "no commit was named, and GitLab would merge whatever is there")
	}
	var m mergeRequest
	failure := r.write(ctx, http.MethodPut, r.of(t)+"/merge", api.AcceptMergeRequestOptions{
		SHA: &commit, Squash: new(true), ShouldRemoveSourceBranch: new(true),
	}, &m)
	if failure == nil && m.State == "merged" {
		return nil
	}
	// One status stands for a draft, a conflict and a merge that has happened, and a reply can be lost.
	m = mergeRequest{}
	if _, err := r.get(ctx, r.of(t), nil, &m); err != nil {
		return err
	}
	status := 0
	refused, ok := errors.AsType[*refusal](failure)
	if ok {
		status = refused.status
	}
	switch {
	case m.State == "merged" && m.SHA == commit:
		return nil
	case m.SHA != commit || status == http.StatusConflict:
		return r.failed(t, forge.ErrHeadMoved, "it is no longer %.12s", commit)
	case status == http.StatusUnauthorized: // the token is good, as it has just read the MR
		return r.failed(t, forge.ErrRefused, "this account may not merge into %q", m.TargetBranch)
	case m.State == "locked" || failure == nil:
		return r.failed(t, forge.ErrNotReady, "the merge is under way")
	case status != http.StatusMethodNotAllowed:
		return failure
	case m.mergeability() == forge.Unmergeable:
		return r.failed(t, forge.ErrRefused, "its merge status is %q", m.Status)
	}
	return r.failed(t, forge.ErrNotReady, "its merge status is now %q", m.Status)
}
