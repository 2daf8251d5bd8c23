package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/agent/prompt"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// plan is all that an agent is started with.
type plan struct {
	issue    forge.Issue
	agent    config.Agent
	maxTurns int
	job      store.Job
	tree     *checkout.Tree
	text     prompt.Text
	// projectID is the forge's own number for the project.
	projectID int64
}

// needless is the error of a queued task that a fresh read shows to be unwanted.
type needless string

func (n needless) Error() string { return string(n) }

// prepare decides again that the task is wanted, and makes its checkout and prompt. The caller removes any tree.
func (t *task) prepare(ctx context.Context) (p plan, err error) {
	look, err := t.look(ctx)
	if err != nil {
		return p, err
	}
	info, err := look.Reader.Info(ctx)
	if err != nil {
		return p, err
	}
	p = plan{job: t.record.Job, projectID: info.ID, maxTurns: t.Settings().MaxTurns}
	if t.record.Active.Role == rules.RoleFix {
		p.job.Base = info.DefaultBranch
		err = t.prepareFix(ctx, look, &p)
	} else {
		err = t.prepareOnMR(ctx, look, &p)
	}
	return p, err
}

func (t *task) prepareFix(ctx context.Context, look project.Look, p *plan) error {
	// The checkout takes longest, so it is made while the forge is asked.
	var g errgroup.Group
	var tree *checkout.Tree
	base := p.job.Base
	gitCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	g.Go(func() error {
		mirror := t.mirror(config.Agent{})
		commit, err := mirror.Fetch(gitCtx, base)
		if err == nil {
			tree, err = mirror.Checkout(gitCtx, commit)
		}
		return err
	})
	data, err := t.judgeFix(ctx, look, p)
	if err != nil {
		cancel()
	}
	gitErr := g.Wait()
	if p.tree = tree; err != nil || gitErr != nil {
		return cmp.Or(err, gitErr)
	}
	data.Dir = p.tree.Dir
	p.text, err = prompt.Fix(data)
	return err
}

func (t *task) judgeFix(ctx context.Context, look project.Look, p *plan) (prompt.Data, error) {
	e, err := rules.Dispatch(ctx, look.Input, t.issue)
	if err != nil {
		return prompt.Data{}, err
	}
	if !e.Eligible {
		return prompt.Data{}, needless(e.Reason)
	}
	p.issue, p.agent, p.job.EarlierMRs = e.Issue, e.Agent, e.OwnMRs
	data, err := t.promptData(ctx, look, *p)
	data.Setbacks, data.CommentOnly = t.record.Setbacks, e.Agent.Output == config.OutputComment
	return data, err
}

func (t *task) prepareOnMR(ctx context.Context, look project.Look, p *plan) error {
	mirror := t.mirror(config.Agent{})
	d, err := rules.Gate(ctx, look.Input, mirror, p.job.MR)
	if err != nil {
		return err
	}
	review := t.record.Active.Role == rules.RoleReview
	if review && d.Outcome != rules.AskReview || !review && d.Outcome != rules.Rework {
		return needless("no longer needed: " + d.Reason)
	}
	p.issue, p.agent = d.Issue, t.agent()
	p.job.Head, p.job.Branch, p.job.Base, p.job.Cause = d.MR.Head, d.MR.Branch, d.MR.Base, d.Cause
	if review {
		reviewer := t.Settings().Reviewer
		p.agent, p.maxTurns = config.Agent{Name: t.record.Active.Agent, Runner: reviewer.Runner}, reviewer.MaxTurns
	} else if p.agent.Name == "" {
		return needless(fmt.Sprintf("the agent %s is no longer configured", t.record.Active.Agent))
	}

	if d.Rework == rules.ReworkConflict {
		var base string
		if base, err = mirror.Fetch(ctx, d.MR.Base); err == nil {
			p.tree, err = mirror.CheckoutMerge(ctx, d.MR.Head, base)
		}
	} else {
		p.tree, err = mirror.Checkout(ctx, d.MR.Head)
	}
	if err != nil {
		return err
	}
	data, err := t.promptData(ctx, look, *p)
	if err != nil {
		return err
	}
	data.Dir = p.tree.Dir
	if review {
		patch, err := mirror.Patch(ctx, d.MR)
		if err == nil {
			p.text, err = prompt.Review(data, patch)
		}
		return err
	}

	trouble := prompt.Trouble{Kind: d.Rework, Reviewer: d.Request.Author, Conflicts: p.tree.Conflicts}
	switch d.Rework {
	case rules.ReworkCI:
		trouble.Failures, err = t.Repo.Failures(ctx, d.MR)
	case rules.ReworkChanges:
		trouble.Remarks, err = t.Repo.Remarks(ctx, d.MR, d.Request)
	}
	if err == nil {
		p.text, err = prompt.Rework(data, trouble)
	}
	return err
}

func (t *task) promptData(ctx context.Context, look project.Look, p plan) (prompt.Data, error) {
	comments, err := writersComments(ctx, look, p.issue)
	s := t.Settings()
	data := prompt.Data{
		Repo: t.Path, Issue: p.issue, Comments: comments, Docs: rules.IsDocs(look.Input, p.issue),
		Protected: s.ProtectedPaths, Runner: p.agent.Kind, Template: p.agent.Prompt,
	}
	if s.AutoMerge {
		data.MaxDiffLines = s.MaxDiffLines
	}
	return data, err
}

// writersComments leaves out strangers, and minh's own bookkeeping.
func writersComments(ctx context.Context, look project.Look, issue forge.Issue) (kept []prompt.Comment, _ error) {
	if issue.Comments == 0 {
		return nil, nil
	}
	comments, err := look.Reader.Comments(ctx, forge.IssueTarget(issue.Number))
	if err != nil {
		return nil, err
	}
	for _, c := range slices.DeleteFunc(slices.Clone(comments), isBookkeeping) {
		writer, err := look.Reader.IsWriter(ctx, c.Author)
		if err != nil {
			return nil, err
		}
		if writer {
			kept = append(kept, prompt.Comment{Author: c.Author, Body: c.Body})
		}
	}
	return kept, nil
}

// isBookkeeping is true of all that minh writes, apart from an agent's own answer.
func isBookkeeping(c forge.Comment) bool { return forge.HasMarker(c.Body) && !isAnswer(c.Body) }

// hopeless reports whether preparing the task again could only fail again.
func hopeless(err error) bool {
	return errors.Is(err, prompt.ErrTooLarge) || errors.Is(err, checkout.ErrTooLarge) || errors.Is(err, checkout.ErrUnsafe)
}
