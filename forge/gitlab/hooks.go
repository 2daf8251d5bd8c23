package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"minh/config"
	"minh/forge"
)

// triggers are the events that minh needs.
type triggers struct {
	Issues             bool `json:"issues_events"`
	ConfidentialIssues bool `json:"confidential_issues_events"`
	Notes              bool `json:"note_events"`
	ConfidentialNotes  bool `json:"confidential_note_events"`
	MRs                bool `json:"merge_requests_events"`
	Pipelines          bool `json:"pipeline_events"`
	Pushes             bool `json:"push_events"`
}

// missing uses the names on GitLab's settings page.
func (t triggers) missing() (names []string) {
	for name, on := range map[string]bool{
		"Issues events": t.Issues, "Confidential issues events": t.ConfidentialIssues,
		"Comments": t.Notes, "Confidential comments": t.ConfidentialNotes,
		"Merge request events": t.MRs, "Pipeline events": t.Pipelines, "Push events": t.Pushes,
	} {
		if !on {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

type hook struct {
	triggers
	ID     int64  `json:"id"`
	URL    string `json:"url"`
	Alert  string `json:"alert_status"`
	Signed bool   `json:"signing_token_present"`
}

type hookOptions struct {
	triggers
	URL          string `json:"url"`
	Token        string `json:"token,omitempty"`
	SigningToken string `json:"signing_token,omitempty"`
}

func (r *repo) hooks(ctx context.Context, url string) ([]hook, error) {
	hooks, err := all[hook](ctx, r, r.at("/hooks"), nil)
	return slices.DeleteFunc(hooks, func(h hook) bool { return h.URL != url }), err
}

func (r *repo) hook(ctx context.Context, url string) (hook, error) {
	hooks, err := r.hooks(ctx, url)
	switch {
	case err != nil:
		return hook{}, err
	case len(hooks) == 0:
		return hook{}, fmt.Errorf("GitLab: %s: a webhook for %s: %w", r.path, url, forge.ErrNotFound)
	}
	return hooks[0], nil
}

func (r *repo) Hook(ctx context.Context, url string) (forge.Hook, error) {
	h, err := r.hook(ctx, url)
	if err != nil {
		return forge.Hook{}, err
	}
	return forge.Hook{Active: h.Alert == "" || h.Alert == "executable", Missing: h.missing()}, nil
}

// SetHook replaces the hook, since no edit revives one that GitLab has disabled. The new one comes
// first, so that no event falls between the two.
func (r *repo) SetHook(ctx context.Context, url string, secret config.Secret) error {
	old, err := r.hooks(ctx, url)
	if err != nil {
		return err
	}
	options := hookOptions{triggers: triggers{true, true, true, true, true, true, true}, URL: url, Token: secret.Reveal()}
	if signingKey(secret) != nil {
		options.Token, options.SigningToken = "", secret.Reveal()
	}
	var made hook
	if err := r.write(ctx, http.MethodPost, r.at("/hooks"), options, &made); err != nil {
		return err
	}
	if options.SigningToken != "" && !made.Signed { // before 19.0, GitLab ignores it
		options.Token = secret.Reveal()
		if err := r.write(ctx, http.MethodPut, r.at("/hooks/%d", made.ID), options, nil); err != nil {
			return err
		}
	}
	for _, h := range old {
		if err := r.write(ctx, http.MethodDelete, r.at("/hooks/%d", h.ID), nil, nil); err != nil {
			return err
		}
	}
	return nil
}

func (r *repo) TestHook(ctx context.Context, url string) error {
	h, err := r.hook(ctx, url)
	if err != nil {
		return err
	}
	return r.write(ctx, http.MethodPost, r.at("/hooks/%d/test/push_events", h.ID), nil, nil)
}
