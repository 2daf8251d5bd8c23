package janitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"minh/config"
	"minh/forge"
	"minh/forge/transport"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/rules"
)

// Sweep runs one whole pass, with no timer and no consumer, and returns its report.
func (j *Janitor) Sweep(ctx context.Context, req ops.SweepRequest) (ops.SweepReport, error) {
	s := &sweep{Janitor: j, progress: req.Progress, report: ops.SweepReport{Mode: cmp.Or(req.Mode, config.DryRun), Findings: []ops.Entry{}}}
	cfg := j.Config.Get().Janitor
	switch {
	case s.report.Mode != config.DryRun && s.report.Mode != config.AutoHeal:
		return s.report, ops.Refuse(ops.ErrInvalid, fmt.Sprintf("the mode is dry-run or auto-heal, not %q", req.Mode))
	case s.report.Mode == config.AutoHeal && !cfg.Enabled:
		return s.report, ops.Refuse(ops.ErrConflict, "janitor.enabled is false, which stops every janitor write: sweep in dry-run, or switch it on")
	}
	projects, err := j.named(req.Projects)
	if err != nil {
		return s.report, err
	}
	for _, rule := range rules.Janitor() {
		if cfg.Runs(rule.Name) {
			s.rules = append(s.rules, examiner{j, rule})
			s.report.Rules = append(s.report.Rules, ops.RuleTally{Rule: rule.Name, PassedOver: map[string]int{}})
		}
	}
	s.total = len(projects) * len(s.rules)

	var requests transport.Counter
	ctx = transport.WithCounter(ctx, &requests)
	for _, p := range projects {
		if err := s.project(ctx, p); err != nil {
			s.fail(p.Path, err)
		}
	}
	s.report.ForgeReads, s.report.ForgeWrites = int(requests.Reads.Load()), int(requests.Writes.Load())
	return s.report, ctx.Err()
}

func (j *Janitor) named(names []string) ([]*project.Project, error) {
	if len(names) == 0 {
		return j.All(), nil
	}
	var projects []*project.Project
	for _, name := range names {
		p, err := j.Find(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(projects, p) {
			projects = append(projects, p)
		}
	}
	return projects, nil
}

type sweep struct {
	*Janitor
	rules       []examiner
	report      ops.SweepReport
	progress    func(ops.SweepProgress)
	done, total int
}

func (s *sweep) project(ctx context.Context, p *project.Project) error {
	s.announce(p, "")
	if s.report.Mode == config.AutoHeal {
		if err := s.finishAll(ctx, p); err != nil {
			s.fail(p.Path, err)
		}
	}
	look, _, err := p.Sweeping(ctx, p.View.Now())
	if err != nil {
		return err
	}
	if record, err := s.Store.Sweep(ctx, p.Project); err == nil && record.Reported.IsZero() {
		s.report.Notes = append(s.report.Notes, Blind(p.Path))
	}
	var limit ownCap
	for i, e := range s.rules {
		s.announce(p, e.Name())
		s.done++
		if err := s.rule(ctx, p, look, e, &s.report.Rules[i], &limit); err != nil {
			return fmt.Errorf("%s: %w", e.Name(), err)
		}
	}
	return nil
}

func (s *sweep) rule(ctx context.Context, p *project.Project, look project.Look, e examiner, tally *ops.RuleTally, limit writeCap) error {
	numbers, err := e.Candidates(ctx, p, look)
	if err != nil {
		return err
	}
	for _, n := range numbers {
		// What ends a sweep must not cut a write in half.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		look.Config, look.Now = s.Config.Get(), time.Now()
		r, err := e.examine(context.WithoutCancel(ctx), p, look, n, func(*config.Config) config.Mode { return s.report.Mode }, limit)
		tally.Examined++
		switch {
		case project.Unreachable(err):
			return err
		case err != nil:
			s.fail(p.Path+p.Dialect.Short(forge.Target{Kind: e.Kind(), Number: n})+": "+e.Name(), err)
		case r.entry == nil:
			tally.PassedOver[r.why]++
		default:
			tally.Fired++
			s.report.Findings = append(s.report.Findings, *r.entry)
		}
	}
	return nil
}

func (s *sweep) announce(p *project.Project, rule string) {
	if s.progress != nil {
		s.progress(ops.SweepProgress{Repo: p.Path, Rule: rule, Done: s.done, Total: s.total})
	}
}

func (s *sweep) fail(where string, err error) {
	text := strings.ReplaceAll(s.Config.Redact(err.Error()), "\n", "; ")
	if !strings.Contains(text, where) { // an adapter names the project itself
		text = where + ": " + text
	}
	s.report.Errors = append(s.report.Errors, text)
}

// Blind says what the janitor cannot see in a project for which no other system has reported a task.
func Blind(path string) string {
	return fmt.Sprintf("%s has no task reports (POST /api/tasks). For agents that minh does not run, %s is blind, and %s, %s and %s go by comments and MRs alone.",
		path, rules.ZeroOutputSuccess, rules.LabelDispatchMiss, rules.DependentUnblocked, rules.StaleIdleAssigned)
}
