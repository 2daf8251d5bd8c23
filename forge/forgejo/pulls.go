package forgejo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// glance is the size of the page that usually holds every change. Forgejo takes 10 ms for each
// pull request that it lists, and cannot filter them by time.
const glance = 5

func (r *repo) pulls(state gitea.StateType, order string) *list[gitea.PullRequest] {
	return &list[gitea.PullRequest]{
		what: "list pull requests",
		id:   func(pull *gitea.PullRequest) int64 { return pull.Index },
		page: func(a api, o gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
			return a.ListRepoPullRequests(r.owner, r.name, gitea.ListPullRequestsOptions{ListOptions: o, State: state, Sort: order})
		},
	}
}

// latest reads pull requests, the most recently changed first, until it has enough.
func (r *repo) latest(size int, enough func([]*gitea.PullRequest) bool) *list[gitea.PullRequest] {
	l := r.pulls(gitea.StateAll, "recentupdate")
	l.size, l.enough = size, enough
	return l
}

func (r *repo) MRs(ctx context.Context, since time.Time) (forge.Listing[forge.MR], error) {
	older := func(pull *gitea.PullRequest) bool { return value(pull.Updated).Before(since.Truncate(time.Second)) }
	reached := func(pulls []*gitea.PullRequest) bool { return slices.ContainsFunc(pulls, older) }
	l := r.pulls(gitea.StateOpen, "")
	if !since.IsZero() {
		l = r.latest(glance, func(pulls []*gitea.PullRequest) bool { return len(pulls) >= glance || reached(pulls) })
	}
	pulls, err := l.read(ctx, r)
	if err == nil && !since.IsZero() && len(pulls) >= glance && !reached(pulls) {
		l = r.latest(pageSize, reached)
		pulls, err = l.read(ctx, r)
	}
	if err != nil {
		return forge.Listing[forge.MR]{}, err
	}
	return forge.Listing[forge.MR]{Items: each(slices.DeleteFunc(pulls, older), r.toMR), Next: l.next}, nil
}

func (r *repo) LatestMRs(ctx context.Context, n int) ([]forge.MR, error) {
	if n < 1 {
		return nil, nil
	}
	pulls, err := r.latest(min(n, pageSize), func(pulls []*gitea.PullRequest) bool { return len(pulls) >= n }).read(ctx, r)
	return each(pulls[:min(n, len(pulls))], r.toMR), err
}

func (r *repo) onePull(ctx context.Context, what string, request func(api) (*gitea.PullRequest, *gitea.Response, error)) (forge.MR, error) {
	pull, err := call(ctx, r, what, request)
	if err != nil {
		return forge.MR{}, err
	}
	return r.toMR(pull), nil
}

func (r *repo) MR(ctx context.Context, n int) (forge.MR, error) {
	return r.onePull(ctx, fmt.Sprintf("read pull request #%d", n), func(a api) (*gitea.PullRequest, *gitea.Response, error) {
		return a.GetPullRequest(r.owner, r.name, int64(n))
	})
}

func (r *repo) CreateMR(ctx context.Context, mr forge.NewMR) (forge.MR, error) {
	return r.onePull(ctx, fmt.Sprintf("open a pull request from %q", mr.Branch), func(a api) (*gitea.PullRequest, *gitea.Response, error) {
		return a.CreatePullRequest(r.owner, r.name, gitea.CreatePullRequestOption{Title: mr.Title, Body: mr.Body, Head: mr.Branch, Base: mr.Base})
	})
}

func (r *repo) Merge(ctx context.Context, n int, commit string) error {
	what := fmt.Sprintf("merge #%d", n)
	if commit == "" { // the forge would merge whatever the head is
		return r.failed(what, fmt.Errorf("%w: no commit was named", forge.ErrRefused))
	}
	// The SDK drops the reason for a refusal.
	failure := send(ctx, r, what, func(a api) (*gitea.Response, error) {
		return a.plain(http.MethodPost, fmt.Sprintf("/pulls/%d/merge", n),
			gitea.MergePullRequestOption{Style: gitea.MergeStyleSquash, HeadCommitId: commit, DeleteBranchAfterMerge: new(true)}, nil)
	})
	if failure == nil {
		return nil
	}
	mr, err := r.MR(ctx, n)
	switch {
	case err != nil:
		return err
	case mr.Head != commit:
		return r.failed(what, forge.ErrHeadMoved)
	case mr.State == forge.MRMerged:
		return nil
	case mr.State == forge.MRClosed:
		return r.failed(what, fmt.Errorf("%w: it is closed", forge.ErrRefused))
	}
	if reason := r.whyNotMerged(ctx, n, failure); reason != nil {
		return r.failed(what, reason)
	}
	return failure
}

// whyNotMerged reads the replies to a merge whose status misleads.
func (r *repo) whyNotMerged(ctx context.Context, n int, failure error) error {
	refused, ok := errors.AsType[*refusal](failure)
	switch {
	case !ok:
	case strings.Contains(refused.message, "try again later"):
		return fmt.Errorf("%w, or there is a conflict", forge.ErrNotReady)
	case strings.Contains(refused.message, "head out of date"):
		return forge.ErrHeadMoved
	case strings.Contains(refused.message, "push out of date"), strings.Contains(refused.message, "cannot lock ref"):
		return fmt.Errorf("%w: the base branch moved meanwhile", forge.ErrNotReady)
	case refused.status == http.StatusInternalServerError:
		if blockers, _ := r.Blockers(ctx, n); slices.ContainsFunc(blockers, func(l forge.Link) bool { return l.Open }) {
			return fmt.Errorf("%w: it has an open blocker", forge.ErrRefused)
		}
	}
	return nil
}
