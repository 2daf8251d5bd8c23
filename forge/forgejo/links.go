package forgejo

import (
	"context"
	"errors"
	"fmt"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

func (r *repo) Blockers(ctx context.Context, n int) ([]forge.Link, error) {
	return r.links(ctx, list[gitea.Issue]{
		what: fmt.Sprintf("list the blockers of #%d", n),
		page: func(a api, o gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
			return a.ListIssueDependencies(r.owner, r.name, int64(n), gitea.ListIssueDependenciesOptions{ListOptions: o})
		},
	})
}

func (r *repo) Dependents(ctx context.Context, n int) ([]forge.Link, error) {
	return r.links(ctx, list[gitea.Issue]{
		what: fmt.Sprintf("list what #%d blocks", n),
		page: func(a api, o gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
			return a.ListIssueBlocks(r.owner, r.name, int64(n), gitea.ListIssueBlocksOptions{ListOptions: o})
		},
	})
}

func (r *repo) links(ctx context.Context, l list[gitea.Issue]) ([]forge.Link, error) {
	issues, err := l.read(ctx, r)
	if !errors.Is(err, forge.ErrNotFound) {
		return each(issues, toLink), err
	}
	// That is also the answer when the project has dependencies switched off.
	on, unknown := r.dependencies.get(ctx, r.path, settingsLife, func(ctx context.Context) (bool, error) {
		project, err := r.settings(ctx)
		return value(value(project).InternalTracker).EnableIssueDependencies, err
	})
	if unknown != nil || !on {
		return nil, unknown
	}
	return nil, err
}
