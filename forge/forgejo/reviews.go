package forgejo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// Reviews includes strangers', since on a public project anyone may give one.
func (r *repo) Reviews(ctx context.Context, mr forge.MR) ([]forge.Review, error) {
	history, err := (&list[gitea.PullReview]{
		what: fmt.Sprintf("list the reviews of #%d", mr.Number),
		page: func(a api, o gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
			return a.ListPullReviews(r.owner, r.name, int64(mr.Number), gitea.ListPullReviewsOptions{ListOptions: o})
		},
	}).read(ctx, r)
	slices.SortFunc(history, func(a, b *gitea.PullReview) int { return cmp.Compare(a.ID, b.ID) })
	var standing []forge.Review
	for _, row := range history {
		author := login(row.Reviewer)
		byAuthor := func(review forge.Review) bool { return review.Author == author }
		switch row.State {
		case gitea.ReviewStateApproved, gitea.ReviewStateRequestChanges:
			if standing = slices.DeleteFunc(standing, byAuthor); row.Dismissed {
				continue
			}
			standing = append(standing, forge.Review{
				ID:       strconv.FormatInt(row.ID, 10),
				Author:   author,
				Approved: row.State == gitea.ReviewStateApproved,
				OfHead:   row.CommitID == mr.Head, // the forge's own stale flag is set late
				At:       row.Submitted,
			})
		case gitea.ReviewStateRequestReview:
			if i := slices.IndexFunc(standing, byAuthor); i >= 0 {
				standing[i].Rerequested = true
			}
		}
	}
	return standing, err
}

func (r *repo) Remarks(ctx context.Context, mr forge.MR, review forge.Review) ([]forge.Remark, error) {
	what := fmt.Sprintf("read a review of #%d", mr.Number)
	id, err := strconv.ParseInt(review.ID, 10, 64)
	if err != nil {
		return nil, r.failed(what, forge.ErrNotFound)
	}
	summary, err := call(ctx, r, what, func(a api) (*gitea.PullReview, *gitea.Response, error) {
		return a.GetPullReview(r.owner, r.name, int64(mr.Number), id)
	})
	if err != nil {
		return nil, err
	}
	comments, err := call(ctx, r, what, func(a api) ([]*gitea.PullReviewComment, *gitea.Response, error) {
		return a.ListPullReviewComments(r.owner, r.name, int64(mr.Number), id)
	})
	if err != nil {
		return nil, err
	}
	// Replies, which anyone may write, belong to the review too.
	comments = slices.DeleteFunc(comments, func(c *gitea.PullReviewComment) bool { return c == nil || login(c.Reviewer) != review.Author })
	slices.SortFunc(comments, func(a, b *gitea.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	var remarks []forge.Remark
	if summary.Body != "" {
		remarks = append(remarks, forge.Remark{Body: summary.Body})
	}
	for _, c := range comments {
		remarks = append(remarks, forge.Remark{Path: c.Path, Line: int(cmp.Or(c.LineNum, c.OldLineNum)), Body: c.Body})
	}
	return remarks, nil
}
