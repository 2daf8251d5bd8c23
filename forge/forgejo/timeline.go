package forgejo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// entry is one of an issue's timeline. The SDK's type cannot hold a label or a reference.
type entry struct {
	Type    string       `json:"type"`
	Body    string       `json:"body"`
	User    *gitea.User  `json:"user"`
	Label   *gitea.Label `json:"label"`
	From    gitea.Issue  `json:"ref_issue"`
	Created time.Time    `json:"created_at"`
}

func (e entry) change(kind forge.ChangeKind) forge.Change {
	return forge.Change{Kind: kind, Label: value(e.Label).Name, Actor: login(e.User), At: e.Created}
}

// timeline is oldest first. Asked for no page, the forge sends it whole.
func (r *repo) timeline(ctx context.Context, n int) ([]entry, error) {
	entries, err := call(ctx, r, fmt.Sprintf("read the history of #%d", n), func(a api) (entries []entry, resp *gitea.Response, err error) {
		resp, err = a.plain(http.MethodGet, fmt.Sprintf("/issues/%d/timeline", n), nil, &entries)
		return entries, resp, err
	})
	return entries, r.orMissing(ctx, n, err)
}

func (r *repo) Reopenings(ctx context.Context, n int) (changes []forge.Change, err error) {
	entries, err := r.timeline(ctx, n)
	for _, e := range entries {
		if e.Type == "reopen" {
			changes = append(changes, e.change(forge.Reopened))
		}
	}
	return changes, err
}

func (r *repo) LabelChanges(ctx context.Context, n int) (changes []forge.Change, err error) {
	entries, err := r.timeline(ctx, n)
	for _, e := range entries {
		switch {
		case e.Type != "label" || e.Label == nil: // a deleted label has no name
		case e.Body == "1":
			changes = append(changes, e.change(forge.Labelled))
		default:
			changes = append(changes, e.change(forge.Unlabelled))
		}
	}
	return changes, err
}

func (r *repo) LinkedMRs(ctx context.Context, n int) (numbers []int, err error) {
	entries, err := r.timeline(ctx, n)
	for _, e := range entries {
		if e.From.PullRequest != nil && strings.EqualFold(value(e.From.Repository).FullName, r.path) {
			numbers = append(numbers, int(e.From.Index))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}
