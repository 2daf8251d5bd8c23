// Package janitor carries out what the seven rules decide, within the rails.
package janitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Janitor runs the rules on the configured projects.
type Janitor struct {
	*project.Registry
	windows windows
}

// New returns a janitor.
func New(r *project.Registry) *Janitor {
	return &Janitor{Registry: r, windows: windows{Windows: r.Store.Windows}}
}

// Examiners returns a consumer's work for each rule.
func (j *Janitor) Examiners() []project.Examiner {
	var all []project.Examiner
	for _, rule := range rules.Janitor() {
		all = append(all, examiner{j, rule})
	}
	return all
}

// Mode is the mode in which a rule runs when asked to run in another.
func Mode(cfg config.Janitor, rule string, asked config.Mode) config.Mode {
	if asked != config.AutoHeal || !cfg.Enabled || slices.Contains(cfg.DryRunRules, rule) {
		return config.DryRun
	}
	return config.AutoHeal
}

type examiner struct {
	janitor *Janitor
	rule    rules.Rule
}

func (e examiner) Name() string     { return e.rule.Name }
func (e examiner) Kind() forge.Kind { return e.rule.Kind }

func (e examiner) On(cfg *config.Config) bool {
	return cfg.Janitor.Enabled && cfg.Janitor.Runs(e.rule.Name)
}

// Candidates includes the targets that are listed as needing a person, so that each goes when its cause does.
func (e examiner) Candidates(ctx context.Context, p *project.Project, look project.Look) ([]int, error) {
	numbers, err := e.rule.Candidates(ctx, look.Input)
	if err != nil {
		return nil, err
	}
	noted, err := p.Store.Notes(e.rule.Name, p.Project).Numbers(ctx)
	numbers = slices.Concat(numbers, noted)
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

func (e examiner) Examine(ctx context.Context, p *project.Project, look project.Look, n int) (time.Time, error) {
	r, err := e.examine(ctx, p, look, n, func(cfg *config.Config) config.Mode { return cfg.Janitor.Mode }, sharedCap{p})
	return r.again, err
}

// result is what came of one rule on one target.
type result struct {
	why   string     // it was passed over
	entry *ops.Entry // or it fired
	again time.Time
}

// finding is a rule that has fired on a target.
type finding struct {
	*project.Project
	rules.Decision
	rule   rules.Rule
	target forge.Target
	mode   config.Mode
	window string
}

// effect acts on a finding, and returns its history entry or a *held. If it decides again, it updates the finding.
type effect func(ctx context.Context, f *finding) (ops.Entry, error)

// held is a rail that keeps an action back, if known until when.
type held struct {
	rail  string
	until time.Time
}

func (h *held) Error() string { return "held back by " + h.rail }

// The rails.
const (
	railWindow = "window"
	railFlag   = "already flagged"
	railCap    = "max_actions_per_sweep"
	railPaused = "paused"
	railBusy   = "busy"
	railOff    = "switched off"
)

// examine is the one path from a rule to an action, for events, sweeps and both modes.
func (e examiner) examine(ctx context.Context, p *project.Project, look project.Look, n int, asked func(*config.Config) config.Mode, limit writeCap) (result, error) {
	d, err := e.rule.Decide(ctx, look.Input, n)
	if err != nil {
		return result{}, err
	}
	if d.Action == rules.Pass {
		return result{why: d.Why, again: d.Again}, p.Store.Notes(e.rule.Name, p.Project).Clear(ctx, n)
	}
	mode := func(cfg *config.Config) config.Mode { return Mode(cfg.Janitor, e.rule.Name, asked(cfg)) }
	f := finding{Project: p, Decision: d, rule: e.rule, target: forge.Target{Kind: e.rule.Kind, Number: n}, mode: mode(look.Config)}
	if f.window, err = windowKey(ctx, f, look); err != nil {
		return result{}, err
	}

	// Only a healer can reach a pen, so nothing else can write.
	var act effect
	switch {
	case d.Action == rules.Flag:
		act = reporter{e.janitor, look}.flag
	case f.mode == config.DryRun:
		act = reporter{e.janitor, look}.rehearse
	default:
		act = healer{e.janitor, limit, func(cfg *config.Config) bool { return e.On(cfg) && mode(cfg) == config.AutoHeal }}.heal
	}
	entry, err := act(ctx, &f)
	if errors.Is(err, store.ErrPaused) {
		err = &held{rail: railPaused}
	}
	if h, ok := errors.AsType[*held](err); ok {
		p.Metrics.Suppressed.WithLabelValues(e.rule.Name, h.rail).Inc()
		entry = f.entry()
		entry.Suppressed, entry.Rail = true, h.rail
		return result{entry: &entry, again: earliest(f.Again, h.until)}, nil
	}
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", d.Action, err)
	}
	return result{entry: &entry, again: f.Again}, nil
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (f *finding) notes() store.Notes { return f.Store.Notes(f.rule.Name, f.Project.Project) }

func (f *finding) entry() ops.Entry {
	return ops.Entry{
		Type: ops.TypeJanitor, Rule: f.rule.Name, Action: f.Action, Subject: f.Subject(f.target),
		Details: f.Reason, DryRun: f.mode == config.DryRun, TS: time.Now().UTC().Truncate(time.Millisecond),
	}
}

// record puts an action in the history, the log and the metrics. once, if set, keeps a repeat out of the history.
func (j *Janitor) record(ctx context.Context, once string, e ops.Entry) (ops.Entry, error) {
	e, err := j.Store.TellJanitor(ctx, once, e)
	if err != nil {
		return e, err
	}
	mode := config.AutoHeal
	if e.DryRun {
		mode = config.DryRun
	}
	j.Metrics.Actions.WithLabelValues(e.Rule, string(e.Action), string(mode)).Inc()
	j.Log.Info("[janitor]", "rule", e.Rule, "action", string(e.Action), "target", e.Target, "details", e.Details, "repo", e.Repo, "dry_run", e.DryRun)
	return e, nil
}
