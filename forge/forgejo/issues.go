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

func (r *repo) Issues(ctx context.Context, since time.Time) (forge.Listing[forge.Issue], error) {
	state := gitea.StateAll
	if since.IsZero() {
		state = gitea.StateOpen
	}
	l := list[gitea.Issue]{
		what: "list issues",
		id:   func(issue *gitea.Issue) int64 { return issue.Index },
		page: func(a api, o gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
			return a.ListRepoIssues(r.owner, r.name, gitea.ListIssueOption{ListOptions: o, State: state, Type: gitea.IssueTypeIssue, Since: since.UTC()})
		},
	}
	issues, err := l.read(ctx, r)
	if err != nil {
		return forge.Listing[forge.Issue]{}, err
	}
	// With the issue tracker switched off, a forge may list pull requests whatever it was asked for.
	issues = slices.DeleteFunc(issues, func(issue *gitea.Issue) bool { return issue.PullRequest != nil })
	return forge.Listing[forge.Issue]{Items: each(issues, r.toIssue), Next: l.next}, nil
}

func (r *repo) issueOrPull(ctx context.Context, n int) (*gitea.Issue, error) {
	return call(ctx, r, fmt.Sprintf("read #%d", n), func(a api) (*gitea.Issue, *gitea.Response, error) {
		return a.GetIssue(r.owner, r.name, int64(n))
	})
}

func (r *repo) issue(ctx context.Context, n int) (*gitea.Issue, error) {
	issue, err := r.issueOrPull(ctx, n)
	if err == nil && issue.PullRequest != nil {
		return nil, r.failed(fmt.Sprintf("read issue #%d", n), fmt.Errorf("%w: it is a pull request", forge.ErrNotFound))
	}
	return issue, err
}

func (r *repo) Issue(ctx context.Context, n int) (forge.Issue, error) {
	issue, err := r.issue(ctx, n)
	if err != nil {
		return forge.Issue{}, err
	}
	return r.toIssue(issue), nil
}

// orMissing looks behind a 500, which is how Gitea says that there is no such issue to comment on or trace.
func (r *repo) orMissing(ctx context.Context, n int, err error) error {
	if refused, ok := errors.AsType[*refusal](err); !ok || refused.status != http.StatusInternalServerError {
		return err
	}
	if _, missing := r.issueOrPull(ctx, n); errors.Is(missing, forge.ErrNotFound) {
		return missing
	}
	return err
}

// CreateIssue returns the issue along with ErrDenied if it was filed without its labels.
func (r *repo) CreateIssue(ctx context.Context, filed forge.NewIssue) (forge.Issue, error) {
	labels, err := r.labelIDs(ctx, filed.Labels...)
	if err != nil {
		return forge.Issue{}, err
	}
	created, err := call(ctx, r, "file an issue", func(a api) (*gitea.Issue, *gitea.Response, error) {
		return a.CreateIssue(r.owner, r.name, gitea.CreateIssueOption{Title: filed.Title, Body: filed.Body, Labels: labels})
	})
	if err != nil {
		return forge.Issue{}, err
	}
	issue := r.toIssue(created)
	if len(labels) > 0 && len(issue.Labels) == 0 {
		return issue, r.ignored(fmt.Sprintf("label the new issue #%d", issue.Number))
	}
	return issue, nil
}

// edit changes an issue or pull request, and holds the forge to it.
func (r *repo) edit(ctx context.Context, what string, n int, change gitea.EditIssueOption, done func(forge.Issue) bool) error {
	issue, err := call(ctx, r, what, func(a api) (*gitea.Issue, *gitea.Response, error) {
		return a.EditIssue(r.owner, r.name, int64(n), change)
	})
	if err == nil && !done(r.toIssue(issue)) {
		return r.ignored(what)
	}
	return err
}

func (r *repo) Close(ctx context.Context, t forge.Target) error {
	return r.edit(ctx, "close "+r.dialect.Short(t), t.Number, gitea.EditIssueOption{State: new(gitea.StateClosed)},
		func(issue forge.Issue) bool { return !issue.Open })
}

func (r *repo) Assign(ctx context.Context, n int, account string) error {
	issue, err := r.Issue(ctx, n)
	if err != nil || issue.Assignees.Has(account) {
		return err
	}
	return r.edit(ctx, fmt.Sprintf("assign #%d to %q", n, account), n, gitea.EditIssueOption{Assignees: append(issue.Assignees, account)},
		func(issue forge.Issue) bool { return issue.Assignees.Has(account) })
}

func (r *repo) Unassign(ctx context.Context, n int, account string) error {
	issue, err := r.Issue(ctx, n)
	if err != nil || !issue.Assignees.Has(account) {
		return err
	}
	// What is left is never nil, which would mean no change.
	rest := slices.DeleteFunc(issue.Assignees, func(name string) bool { return strings.EqualFold(name, account) })
	return r.edit(ctx, fmt.Sprintf("unassign %q from #%d", account, n), n, gitea.EditIssueOption{Assignees: rest},
		func(issue forge.Issue) bool { return !issue.Assignees.Has(account) })
}
