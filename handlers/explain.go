package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Explain asks the code that decides, on a fresh read, about a target and about its issue or its open MRs.
func (s *Service) Explain(ctx context.Context, target string) (x ops.Explanation, _ error) {
	p, t, err := s.projects.Resolve(ctx, target)
	if err != nil {
		return x, err
	}
	look, err := p.Fresh(ctx)
	if err != nil {
		return x, err
	}
	x.Subject = p.Subject(t)
	var related []forge.Target
	if x.Title, related, err = relatives(ctx, look, t); err != nil {
		return x, err
	}
	for _, about := range append([]forge.Target{t}, related...) {
		opinions, err := s.opinions(ctx, p, look, about)
		if err != nil {
			return x, err
		}
		x.Opinions = append(x.Opinions, opinions...)
	}
	if len(related) == 0 {
		x.Opinions = append(x.Opinions, nothingToJudge(t.Kind, x.Target)...)
	}
	order := append([]string{"dispatch", "gate"}, rules.Names()...)
	slices.SortStableFunc(x.Opinions, func(a, b ops.Opinion) int { return slices.Index(order, a.By) - slices.Index(order, b.By) })
	return x, nil
}

// relatives returns a target's title, and an issue's open MRs or an MR's issues.
func relatives(ctx context.Context, look project.Look, t forge.Target) (title string, related []forge.Target, _ error) {
	const most = 5
	if t.Kind == forge.KindMR {
		mr, _, err := look.Reader.MR(ctx, t.Number)
		for _, n := range rules.IssuesOf(look.Input, mr) {
			related = append(related, forge.IssueTarget(n))
		}
		if err == nil {
			title, err = look.MRTitle(ctx, mr)
		}
		return title, related[:min(len(related), most)], err
	}
	issue, err := look.Reader.Issue(ctx, t.Number)
	if err != nil {
		return "", nil, err
	}
	mrs, err := look.Reader.MRsMentioning(ctx, issue)
	for _, mr := range mrs {
		if mr.State == forge.MROpen && slices.Contains(rules.IssuesOf(look.Input, mr), t.Number) {
			related = append(related, forge.MRTarget(mr.Number))
		}
	}
	return project.Title(issue), related[:min(len(related), most)], err
}

// nothingToJudge speaks for the parts that judge the other kind of target, when there is none.
func nothingToJudge(asked forge.Kind, target string) []ops.Opinion {
	first, reason := "gate", "the issue has no open MR"
	if asked == forge.KindMR {
		first, reason = "dispatch", "the MR names no issue"
	}
	opinions := []ops.Opinion{{By: first, Target: target, Answer: "pass", Reason: reason}}
	for _, rule := range rules.Janitor() {
		if rule.Kind != asked {
			opinions = append(opinions, ops.Opinion{By: rule.Name, Target: target, Answer: "pass", Reason: reason})
		}
	}
	return opinions
}

func (s *Service) opinions(ctx context.Context, p *project.Project, look project.Look, t forge.Target) ([]ops.Opinion, error) {
	judge := s.gateOpinion
	if t.Kind == forge.KindIssue {
		judge = s.dispatchOpinion
	}
	first, err := judge(ctx, p, look, t.Number)
	if err != nil {
		return nil, err
	}
	opinions := []ops.Opinion{first}
	for _, rule := range rules.Janitor() {
		if rule.Kind == t.Kind {
			o, err := s.janitor.Explain(ctx, p, look, rule, t.Number)
			if err != nil {
				return nil, err
			}
			opinions = append(opinions, o)
		}
	}
	for i := range opinions {
		opinions[i].Target = p.Dialect.Short(t)
	}
	return opinions, nil
}

func (s *Service) gateOpinion(ctx context.Context, p *project.Project, look project.Look, n int) (ops.Opinion, error) {
	d, err := rules.Gate(ctx, look.Input, s.gate.Git(p), n)
	o := ops.Opinion{By: "gate", Reason: d.Reason, Again: d.Again, Answer: map[rules.Outcome]string{
		rules.Ignore: "pass", rules.Wait: "wait", rules.Leave: "left for a person", rules.Reject: "reject",
		rules.Rework: "rework", rules.Park: "park", rules.AskReview: "review", rules.Merge: "merge",
	}[d.Outcome]}
	switch starts := d.Outcome == rules.AskReview || d.Outcome == rules.Rework; {
	case starts && look.Hold != "":
		o.Reason += "; but " + look.Hold
	case d.Outcome != rules.Ignore && errors.Is(p.Store.MayWrite(ctx), store.ErrPaused): // an outage holds only tasks
		o.Reason += "; but minh is paused"
	}
	return o, err
}

func (s *Service) dispatchOpinion(ctx context.Context, p *project.Project, look project.Look, n int) (ops.Opinion, error) {
	record, err := look.Records.Whole(ctx, n)
	if err != nil {
		return ops.Opinion{}, err
	}
	e, err := rules.Dispatch(ctx, look.Input, n)
	o := ops.Opinion{By: "dispatch", Answer: "not eligible", Reason: e.Reason}
	if a := record.Active; a != nil && a.Role == rules.RoleFix {
		o.Answer, o.Reason = string(a.Status), fmt.Sprintf("task %s of the agent %s is %s", a.ID, a.Agent, a.Status)
		if a.Status == rules.Queued {
			o.Reason += "; " + cmp.Or(look.Hold, strings.Join(s.worker.Warnings(), "; "), "it starts when one of max_concurrent slots is free")
		}
	} else if e.Eligible {
		o.Answer, o.Reason = "eligible", e.Reason+"; "+whyNotStarted(record, p.Settings(), look.Hold)
	}
	return o, err
}

func whyNotStarted(r store.Issue, s config.SelfMaintenance, hold string) string {
	switch {
	case !s.Enabled:
		return "nothing starts until self_maintenance.enabled is true"
	case !s.AutoDispatch && !r.Asked:
		return "auto_dispatch is off, so only minh run or minh retry starts it"
	case r.Eligible && r.Due.IsZero() && r.Last != nil:
		return fmt.Sprintf("it is not due, since its task %s ended as %s: minh run, minh retry or the janitor starts another", r.Last.ID, r.Last.Status)
	case hold != "":
		return "it is due, but " + hold
	}
	return "it is due"
}
