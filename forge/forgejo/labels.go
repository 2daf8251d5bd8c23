package forgejo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

const newLabelColour = "#6e7781"

// labels lists the project's own labels, and then its organisation's.
func (r *repo) labels(ctx context.Context) ([]*gitea.Label, error) {
	own, err := r.ownLabels(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := r.sharedLabels(ctx)
	return append(own, shared...), err
}

func (r *repo) ownLabels(ctx context.Context) ([]*gitea.Label, error) {
	return (&list[gitea.Label]{what: "list labels", page: func(a api, o gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return a.ListRepoLabels(r.owner, r.name, gitea.ListLabelsOptions{ListOptions: o})
	}}).read(ctx, r)
}

func (r *repo) sharedLabels(ctx context.Context) ([]*gitea.Label, error) {
	labels, err := (&list[gitea.Label]{what: "list the organisation's labels", page: func(a api, o gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return a.ListOrgLabels(r.owner, gitea.ListOrgLabelsOptions{ListOptions: o})
	}}).read(ctx, r)
	if errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrDenied) {
		return nil, nil // the owner is a person, or the token lacks read:organization
	}
	return labels, err
}

func (r *repo) Labels(ctx context.Context) (forge.Names, error) {
	labels, err := r.labels(ctx)
	if err != nil {
		return nil, err
	}
	return each(labels, labelName), nil
}

// labelIDs finds labels by name, and creates those that are missing.
func (r *repo) labelIDs(ctx context.Context, names ...string) ([]int64, error) {
	if len(names) == 0 {
		return nil, nil
	}
	labels, err := r.labels(ctx)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, name := range names {
		i := slices.IndexFunc(labels, func(l *gitea.Label) bool { return l.Name == name })
		if i < 0 {
			i = slices.IndexFunc(labels, func(l *gitea.Label) bool { return strings.EqualFold(l.Name, name) })
		}
		if i < 0 {
			label, err := call(ctx, r, fmt.Sprintf("create the label %q", name), func(a api) (*gitea.Label, *gitea.Response, error) {
				return a.CreateLabel(r.owner, r.name, gitea.CreateLabelOption{Name: name, Color: newLabelColour})
			})
			if err != nil {
				return nil, err
			}
			i, labels = len(labels), append(labels, label)
		}
		ids = append(ids, labels[i].ID)
	}
	return ids, nil
}

// CreateLabel looks first, because the forge would make a second label of the same name.
func (r *repo) CreateLabel(ctx context.Context, name string) error {
	_, err := r.labelIDs(ctx, name)
	return err
}

func (r *repo) AddLabel(ctx context.Context, n int, label string) error {
	ids, err := r.labelIDs(ctx, label)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("add the label %q to #%d", label, n)
	labels, err := call(ctx, r, what, func(a api) ([]*gitea.Label, *gitea.Response, error) {
		return a.AddIssueLabels(r.owner, r.name, int64(n), gitea.IssueLabelsOption{Labels: ids})
	})
	if err == nil && !forge.Names(each(labels, labelName)).Has(label) {
		return r.ignored(what)
	}
	return err
}

func (r *repo) RemoveLabel(ctx context.Context, n int, label string) error {
	issue, err := r.issue(ctx, n)
	if err != nil {
		return err
	}
	for _, l := range issue.Labels { // several may share the name
		if !strings.EqualFold(value(l).Name, label) {
			continue
		}
		if err := send(ctx, r, fmt.Sprintf("remove the label %q from #%d", label, n), func(a api) (*gitea.Response, error) {
			return a.DeleteIssueLabel(r.owner, r.name, int64(n), value(l).ID)
		}); err != nil {
			return err
		}
	}
	return nil
}
