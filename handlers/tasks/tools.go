package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"minh/forge"
	"minh/handlers/agent/docs"
	"minh/handlers/agent/tools"
	"minh/handlers/project"
	"minh/rules"
)

// Tools answers the agent tools for a project. dir is the checkout to search, if Weaviate is not configured.
func (w *Worker) Tools(p *project.Project, dir string) tools.Backend {
	b := tools.Backend{
		Health: w.Health,
		Issue:  func(ctx context.Context, n int) (tools.IssueDetail, error) { return issueDetail(ctx, p, n) },
	}
	if weaviate := w.Config.Get().Docs.Weaviate; weaviate.URL != "" {
		b.Docs = docs.NewWeaviate(weaviate, nil)
	} else if dir != "" {
		b.Docs = docs.NewIndex(dir)
	}
	return b
}

func issueDetail(ctx context.Context, p *project.Project, n int) (d tools.IssueDetail, _ error) {
	look, err := p.Fresh(ctx)
	var issue forge.Issue
	if err == nil {
		issue, err = look.Reader.Issue(ctx, n)
	}
	// A confidential issue must not even be seen to exist.
	if errors.Is(err, forge.ErrNotFound) || issue.Confidential {
		return d, fmt.Errorf("%s has no issue %d", p.Path, n)
	}
	if err == nil {
		d.Comments, err = writersComments(ctx, look, issue)
	}
	if err != nil {
		return d, errors.New(p.Config.Redact(err.Error()))
	}
	d.Number, d.Title, d.Body, d.URL, d.Labels, d.State = n, p.Config.Redact(issue.Title), p.Config.Redact(issue.Body), issue.URL, issue.Labels, "closed"
	if issue.Open {
		d.State = "open"
	}
	for i, c := range d.Comments {
		d.Comments[i].Body = p.Config.Redact(c.Body)
	}
	return d, nil
}

// tools is the task's share of the agent tools. Only a fixer may ask to close its issue.
func (t *task) tools(p plan, closeWith *atomic.Pointer[string]) tools.Backend {
	b := t.worker.Tools(t.Project, p.tree.Dir)
	b.Own = t.issue
	if t.record.Active.Role == rules.RoleFix {
		b.Close = func(_ context.Context, comment string) error {
			closeWith.Store(new(t.Config.Redact(comment)))
			return nil
		}
	}
	return b
}
