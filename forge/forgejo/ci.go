package forgejo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/bmatcuk/doublestar/v4"

	"minh/forge"
)

// statuses lists the latest report of each check. The SDK sees one page only, as does the forge's own summary.
func (r *repo) statuses(ctx context.Context, mr forge.MR) ([]*gitea.Status, error) {
	return (&list[gitea.Status]{
		what: fmt.Sprintf("list the checks of #%d", mr.Number),
		page: func(a api, o gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
			var combined struct{ Statuses []*gitea.Status }
			resp, err := a.plain(http.MethodGet, fmt.Sprintf("/commits/%s/status?page=%d&limit=%d", url.PathEscape(mr.Head), o.Page, o.PageSize), nil, &combined)
			return combined.Statuses, resp, err
		},
	}).read(ctx, r)
}

func stateOf(status *gitea.Status) forge.CIState {
	switch status.State {
	case gitea.StatusSuccess:
		return forge.CIGreen
	case gitea.StatusFailure, gitea.StatusError:
		return forge.CIRed
	case gitea.StatusWarning, "skipped":
		return forge.CINone
	}
	return forge.CIPending
}

func (r *repo) CI(ctx context.Context, mr forge.MR) (forge.CIState, error) {
	statuses, err := r.statuses(ctx, mr)
	if err != nil {
		return "", err
	}
	names := map[forge.CIState][]string{}
	for _, status := range statuses {
		names[stateOf(status)] = append(names[stateOf(status)], status.Context)
	}
	switch {
	case names[forge.CIRed] != nil:
		return forge.CIRed, nil
	case names[forge.CIPending] != nil:
		return forge.CIPending, nil
	case names[forge.CIGreen] == nil:
		return forge.CINone, nil
	}
	required, err := r.requiredChecks(ctx, mr.Base)
	if err != nil {
		return "", err
	}
	for _, pattern := range required {
		if !slices.ContainsFunc(names[forge.CIGreen], func(name string) bool { return matches(pattern, name) }) {
			return forge.CIPending, nil
		}
	}
	return forge.CIGreen, nil
}

func (r *repo) requiredChecks(ctx context.Context, branch string) ([]string, error) {
	return r.required.get(ctx, r.path+":"+branch, settingsLife, func(ctx context.Context) ([]string, error) {
		found, err := call(ctx, r, fmt.Sprintf("read the branch %q", branch), func(a api) (*gitea.Branch, *gitea.Response, error) {
			return a.GetRepoBranch(r.owner, r.name, branch)
		})
		if err != nil || !found.EnableStatusCheck {
			return nil, err
		}
		return found.StatusCheckContexts, nil
	})
}

// matches reads a required check as the forge does: a glob in which a slash is nothing special.
func matches(pattern, name string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return pattern == name || doublestar.MatchUnvalidated(flat(pattern), flat(name))
}

// Failures have no log: a status only links to one, at an address that is not ours to fetch.
func (r *repo) Failures(ctx context.Context, mr forge.MR) (failures []forge.Failure, err error) {
	statuses, err := r.statuses(ctx, mr)
	for _, status := range statuses {
		if stateOf(status) == forge.CIRed {
			failures = append(failures, forge.Failure{Name: status.Context, Detail: status.Description})
		}
	}
	return failures, err
}
