package forgejo

import (
	"strings"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
)

// value reads a field that the forge may leave null.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// each converts a list, leaving out nulls.
func each[T, U any](items []*T, convert func(*T) U) []U {
	var out []U
	for _, item := range items {
		if item != nil {
			out = append(out, convert(item))
		}
	}
	return out
}

func login(user *gitea.User) string       { return value(user).UserName }
func labelName(label *gitea.Label) string { return label.Name }

func (r *repo) toIssue(issue *gitea.Issue) forge.Issue {
	n := int(issue.Index)
	return forge.Issue{
		Number:    n,
		URL:       r.dialect.URL(r.path, forge.IssueTarget(n)),
		Title:     issue.Title,
		Body:      issue.Body,
		Author:    login(issue.Poster),
		Open:      issue.State == gitea.StateOpen,
		Labels:    each(issue.Labels, labelName),
		Assignees: each(issue.Assignees, login),
		Comments:  issue.Comments,
		Created:   issue.Created,
		Updated:   issue.Updated,
		Closed:    value(issue.Closed),
	}
}

func (r *repo) toMR(pull *gitea.PullRequest) forge.MR {
	n, head, base := int(pull.Index), value(pull.Head), value(pull.Base)
	title := strings.ToUpper(pull.Title)
	mr := forge.MR{
		Number: n,
		URL:    r.dialect.URL(r.path, forge.MRTarget(n)),
		Title:  pull.Title,
		Body:   pull.Body,
		Author: login(pull.Poster),
		State:  forge.MROpen,
		// Older servers have no such field, and go by these prefixes.
		Draft:  pull.Draft || strings.HasPrefix(title, "WIP:") || strings.HasPrefix(title, "[WIP]"),
		Labels: each(pull.Labels, labelName),
		Head:   head.Sha,
		Branch: head.Name, // Ref changes when the branch is deleted
		Base:   base.Ref,
		// Any reader can open a pull request with no branch, by pushing to refs/for/.
		Fork:         head.RepoID != base.RepoID || head.Name == "",
		Mergeability: forge.Unchecked,
		Created:      value(pull.Created),
		Updated:      value(pull.Updated),
	}
	if pull.Mergeable {
		mr.Mergeability = forge.Mergeable
	}
	switch {
	case pull.HasMerged:
		mr.State, mr.Ended = forge.MRMerged, value(pull.Merged)
	case pull.State != gitea.StateOpen:
		mr.State, mr.Ended = forge.MRClosed, value(pull.Closed)
	}
	return mr
}

func toComment(c *gitea.Comment, on forge.Target) forge.Comment {
	return forge.Comment{ID: c.ID, On: on, Author: login(c.Poster), Body: c.Body, Created: c.Created, Updated: c.Updated}
}

func toLink(issue *gitea.Issue) forge.Link {
	if issue.Index == 0 { // hidden from the token
		return forge.Link{Open: true}
	}
	return forge.Link{
		Path:   value(issue.Repository).FullName,
		Number: int(issue.Index),
		Open:   issue.State != gitea.StateClosed,
		Closed: value(issue.Closed),
	}
}
