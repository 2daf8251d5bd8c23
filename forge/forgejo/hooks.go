package forgejo

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"code.gitea.io/sdk/gitea"

	"minh/config"
	"minh/forge"
)

func neededEvents() []string {
	return []string{
		"push", "issues", "issue_assign", "issue_label", "issue_comment",
		"pull_request", "pull_request_label", "pull_request_comment", "pull_request_sync",
		"pull_request_review", "pull_request_review_request",
	}
}

// hooks lists those that deliver to url.
func (r *repo) hooks(ctx context.Context, url string) ([]*gitea.Hook, error) {
	hooks, err := (&list[gitea.Hook]{what: "list webhooks", page: func(a api, o gitea.ListOptions) ([]*gitea.Hook, *gitea.Response, error) {
		return a.ListRepoHooks(r.owner, r.name, gitea.ListHooksOptions{ListOptions: o})
	}}).read(ctx, r)
	return slices.DeleteFunc(hooks, func(hook *gitea.Hook) bool { return hook.Config["url"] != url }), err
}

func (r *repo) hook(ctx context.Context, url string) (*gitea.Hook, error) {
	hooks, err := r.hooks(ctx, url)
	if err != nil {
		return nil, err
	}
	if len(hooks) == 0 {
		return nil, r.failed("find a webhook for "+url, forge.ErrNotFound)
	}
	return hooks[max(0, slices.IndexFunc(hooks, func(hook *gitea.Hook) bool { return hook.Active }))], nil
}

func (r *repo) Hook(ctx context.Context, url string) (forge.Hook, error) {
	hook, err := r.hook(ctx, url)
	if err != nil {
		return forge.Hook{}, err
	}
	sent := hook.Events
	if slices.Contains(sent, "pull_request_review_approved") { // how Forgejo and older Gitea list it
		sent = append(sent, "pull_request_review")
	}
	missing := slices.DeleteFunc(neededEvents(), func(event string) bool { return slices.Contains(sent, event) })
	return forge.Hook{Active: hook.Active, Missing: missing}, nil
}

// SetHook replaces, because an edit ignores a new secret. The old hook goes last, so that no event is lost.
func (r *repo) SetHook(ctx context.Context, url string, secret config.Secret) error {
	old, err := r.hooks(ctx, url)
	if err != nil {
		return err
	}
	if _, err := call(ctx, r, "create a webhook", func(a api) (*gitea.Hook, *gitea.Response, error) {
		return a.CreateRepoHook(r.owner, r.name, gitea.CreateHookOption{
			Type:   gitea.HookTypeGitea,
			Active: true,
			Config: map[string]string{"url": url, "content_type": "json", "secret": secret.Reveal()},
			// Each forge has its own names for CI, and drops the other's.
			Events: append(neededEvents(), "status", "action_run_success", "action_run_failure", "action_run_recover"),
		})
	}); err != nil {
		return err
	}
	for _, hook := range old {
		if err := send(ctx, r, "remove the old webhook", func(a api) (*gitea.Response, error) {
			return a.DeleteRepoHook(r.owner, r.name, hook.ID)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *repo) TestHook(ctx context.Context, url string) error {
	hook, err := r.hook(ctx, url)
	if err != nil {
		return err
	}
	return send(ctx, r, "test the webhook", func(a api) (*gitea.Response, error) {
		return a.plain(http.MethodPost, fmt.Sprintf("/hooks/%d/tests", hook.ID), nil, nil)
	})
}
