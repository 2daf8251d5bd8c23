// Package runs works through a list of issues, one at a time, on one budget.
package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/rules"
)

// Runs previews, starts and drives requested runs.
type Runs struct{ *project.Registry }

// candidate is an issue that a run might take.
type candidate struct {
	ops.RunItem
	created time.Time
}

// Preview lists what a run of these targets, or of every project, would do.
func (r Runs) Preview(ctx context.Context, targets []string) (ops.Preview, error) {
	s := r.Config.Get().SelfMaintenance
	found, err := r.candidates(ctx, targets)
	taken, skipped := choose(found, s.MaxIssues)
	return ops.Preview{Issues: taken, Skipped: skipped, BudgetUSD: s.MaxBudgetUSD, MaxTurns: s.MaxTurns}, err
}

// choose takes as many of the eligible issues as a run may. Neither list is nil.
func choose(found []ops.RunItem, maxIssues int) (taken, skipped []ops.RunItem) {
	taken, skipped = []ops.RunItem{}, []ops.RunItem{}
	for _, item := range found {
		if item.Reason = cmp.Or(item.Reason, full(len(taken), maxIssues)); item.Reason == "" {
			item.Status = ops.ItemPending
			taken = append(taken, item)
		} else {
			item.Status = ops.ItemSkipped
			skipped = append(skipped, item)
		}
	}
	return taken, skipped
}

// full says why a run that has taken some issues takes no more, or is empty.
func full(taken, maxIssues int) string {
	switch {
	case maxIssues > 0 && taken >= maxIssues:
		return fmt.Sprintf("the run is full: self_maintenance.max_issues is %d", maxIssues)
	case taken >= maxItems:
		return fmt.Sprintf("the run is full: none takes more than %d issues", maxItems)
	}
	return ""
}

// candidates judges the named issues, or all that are routed or labelled, oldest first. One that cannot be taken has a reason.
func (r Runs) candidates(ctx context.Context, targets []string) ([]ops.RunItem, error) {
	if !r.Config.Get().SelfMaintenance.Enabled {
		return nil, ops.Refuse(ops.ErrConflict, "self_maintenance.enabled is false, so minh runs no agent")
	}
	named := map[*project.Project][]int{}
	for _, text := range targets {
		p, t, err := r.Parse(text)
		if err != nil {
			return nil, err
		}
		if t.Kind != forge.KindIssue {
			return nil, ops.Refuse(ops.ErrInvalid, text+" is a merge request, and a run takes issues")
		}
		named[p] = append(named[p], t.Number)
	}

	var mu sync.Mutex
	var all []candidate
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(8)
	for _, p := range r.All() {
		if len(targets) > 0 && named[p] == nil {
			continue
		}
		g.Go(func() error {
			found, err := candidatesOf(ctx, p, named[p])
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found...)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Issue, b.Issue))
	})
	items := make([]ops.RunItem, len(all))
	for i, c := range all {
		items[i] = c.RunItem
	}
	return items, nil
}

func candidatesOf(ctx context.Context, p *project.Project, numbers []int) ([]candidate, error) {
	look, err := p.Look(ctx, p.View.Now())
	if err != nil {
		return nil, err
	}
	if numbers == nil {
		open, err := look.Reader.OpenIssues(ctx)
		if err != nil {
			return nil, err
		}
		labels := p.Settings().Labels
		for _, issue := range open {
			if _, _, routed := rules.Route(look.Input, issue); !issue.Confidential && (routed || issue.Labels.Has(labels...)) {
				numbers = append(numbers, issue.Number)
			}
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)

	found := make([]candidate, len(numbers))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(4)
	for i, n := range numbers {
		g.Go(func() error {
			e, why, err := judge(ctx, look, n)
			if err == nil && e.Issue.Number == 0 { // a closed issue still has a title, and a place in the order
				if e.Issue, err = look.Reader.Issue(ctx, n); errors.Is(err, forge.ErrNotFound) {
					err = nil
				}
			}
			found[i] = candidate{created: e.Issue.Created, RunItem: ops.RunItem{
				Subject: p.Subject(forge.IssueTarget(n)), Issue: n, Title: project.Title(e.Issue), Label: e.Route, Reason: why,
			}}
			return err
		})
	}
	return found, g.Wait()
}

// judge says why a run cannot take an issue, or nothing. A fix that is only queued can join a run.
func judge(ctx context.Context, look project.Look, n int) (_ rules.Eligibility, why string, _ error) {
	record, err := look.Records.Whole(ctx, n)
	if err != nil {
		return rules.Eligibility{}, "", err
	}
	e, err := rules.Dispatch(ctx, look.With(n, record.IssueState).Input, n)
	switch a := record.Active; {
	case !e.Eligible:
		why = e.Reason
	case record.ToPark != "":
		why = "it is being parked: " + record.ToPark
	case a != nil && (a.Role != rules.RoleFix || a.Status != rules.Queued):
		why = fmt.Sprintf("its %s task %s is already %s", a.Role, a.ID, a.Status)
	}
	return e, why, err
}
