package forgejo

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// Comments keep their author's name even when another writer has edited them.
func (r *repo) Comments(ctx context.Context, on forge.Target) ([]forge.Comment, error) {
	comments, err := call(ctx, r, "list the comments on "+r.dialect.Short(on), func(a api) ([]*gitea.Comment, *gitea.Response, error) {
		unpaged := gitea.ListOptions{Page: -1}
		return a.ListIssueComments(r.owner, r.name, int64(on.Number), gitea.ListIssueCommentOptions{ListOptions: unpaged})
	})
	return each(comments, func(c *gitea.Comment) forge.Comment { return toComment(c, on) }), r.orMissing(ctx, on.Number, err)
}

func (r *repo) IssueComments(ctx context.Context, since time.Time, maxReads int) (forge.Listing[forge.Comment], error) {
	l := list[gitea.Comment]{
		what:     "list comments",
		maxReads: maxReads,
		id:       func(c *gitea.Comment) int64 { return c.ID },
		page: func(a api, o gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
			return a.ListRepoIssueComments(r.owner, r.name, gitea.ListIssueCommentOptions{ListOptions: o, Since: since.UTC()})
		},
	}
	if maxReads < 1 {
		return forge.Listing[forge.Comment]{}, r.failed(l.what, forge.ErrTooMany)
	}
	comments, err := l.read(ctx, r)
	if err != nil {
		return forge.Listing[forge.Comment]{}, err
	}
	listing := forge.Listing[forge.Comment]{Next: l.next}
	for _, c := range comments {
		if c.PRURL != "" {
			continue
		}
		n, err := strconv.Atoi(path.Base(c.IssueURL)) // nothing else names the issue
		if err != nil {
			return forge.Listing[forge.Comment]{}, r.failed(l.what, fmt.Errorf("comment %d names no issue", c.ID))
		}
		listing.Items = append(listing.Items, toComment(c, forge.IssueTarget(n)))
	}
	return listing, nil
}

func (r *repo) Comment(ctx context.Context, on forge.Target, body string) (forge.Comment, error) {
	comment, err := call(ctx, r, "comment on "+r.dialect.Short(on), func(a api) (*gitea.Comment, *gitea.Response, error) {
		return a.CreateIssueComment(r.owner, r.name, int64(on.Number), gitea.CreateIssueCommentOption{Body: body})
	})
	if err != nil {
		return forge.Comment{}, r.orMissing(ctx, on.Number, err)
	}
	return toComment(comment, on), nil
}

func (r *repo) EditComment(ctx context.Context, on forge.Target, id int64, body string) error {
	_, err := call(ctx, r, "edit a comment on "+r.dialect.Short(on), func(a api) (*gitea.Comment, *gitea.Response, error) {
		return a.EditIssueComment(r.owner, r.name, id, gitea.EditIssueCommentOption{Body: body})
	})
	return err
}
