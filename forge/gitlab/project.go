package gitlab

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
)

const labelColour = "#6699cc"

type member struct {
	Username string               `json:"username"`
	State    string               `json:"state"`
	Level    api.AccessLevelValue `json:"access_level"`
}

func (r *repo) Info(ctx context.Context) (forge.Info, error) {
	var project struct {
		ID            int64  `json:"id"`
		DefaultBranch string `json:"default_branch"`
		Permissions   struct {
			Project member `json:"project_access"`
			Group   member `json:"group_access"`
		} `json:"permissions"`
	}
	_, err := r.get(ctx, r.at(""), nil, &project)
	level := max(project.Permissions.Project.Level, project.Permissions.Group.Level)
	if err == nil && level < api.DeveloperPermissions {
		level, err = r.indirectLevel(ctx)
	}
	if err != nil {
		return forge.Info{}, err
	}
	return forge.Info{
		ID: project.ID, DefaultBranch: project.DefaultBranch,
		Admin: level >= api.MaintainerPermissions, Write: level >= api.DeveloperPermissions,
	}, nil
}

// indirectLevel finds the rights that a project's permissions leave out: an administrator's, and an invited group's.
func (r *repo) indirectLevel(ctx context.Context) (api.AccessLevelValue, error) {
	me, err := r.me(ctx)
	if err != nil || me.Admin {
		return api.OwnerPermissions, err
	}
	var m member
	if _, err = r.get(ctx, r.at("/members/all/%d", me.ID), nil, &m); errors.Is(err, forge.ErrNotFound) {
		return api.NoPermissions, nil
	}
	return m.Level, err
}

func (r *repo) Writers(ctx context.Context) (forge.Names, error) {
	members, err := all[member](ctx, r, r.at("/members/all"), nil)
	var writers forge.Names
	for _, m := range members {
		if m.Level >= api.DeveloperPermissions && m.State == "active" {
			writers = append(writers, m.Username)
		}
	}
	return writers, err
}

type label struct {
	Name string `json:"name"`
}

func (r *repo) Labels(ctx context.Context) (forge.Names, error) { return r.labels(ctx, nil) }

func (r *repo) labels(ctx context.Context, query url.Values) (forge.Names, error) {
	labels, err := all[label](ctx, r, r.at("/labels"), query)
	return each(labels, func(l label) string { return l.Name }), err
}

// spelling returns a label as the project has it, since GitLab would make `Bug` beside `bug`.
func (r *repo) spelling(ctx context.Context, name string) (spelt string, exists bool, err error) {
	similar, err := r.labels(ctx, url.Values{"search": {name}})
	if spelt, exists = similar.Find(name); !exists {
		spelt = name
	}
	return spelt, exists, err
}

func (r *repo) CreateLabel(ctx context.Context, name string) error {
	if _, exists, err := r.spelling(ctx, name); err != nil || exists {
		return err
	}
	return r.write(ctx, http.MethodPost, r.at("/labels"), api.CreateLabelOptions{Name: &name, Color: new(labelColour)}, nil)
}
