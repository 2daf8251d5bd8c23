package janitor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Explain is a rule's decision about a target, with whatever would keep it from being carried out.
func (j *Janitor) Explain(ctx context.Context, p *project.Project, look project.Look, rule rules.Rule, n int) (ops.Opinion, error) {
	d, err := rule.Decide(ctx, look.Input, n)
	o := ops.Opinion{By: rule.Name, Answer: cmp.Or(string(d.Action), "pass"), Reason: d.Reason, Again: d.Again}
	if err != nil || d.Action == rules.Pass {
		return o, err
	}
	cfg := look.Config.Janitor
	f := finding{Project: p, rule: rule, target: forge.Target{Kind: rule.Kind, Number: n}, mode: Mode(cfg, rule.Name, cfg.Mode)}
	switch {
	case !cfg.Enabled:
		o.Reason += "; but janitor.enabled is false"
	case !cfg.Runs(rule.Name):
		o.Reason += "; but the rule is not in janitor.rules"
	case !d.Action.Writes():
	case f.mode == config.DryRun:
		o.Reason += "; the rule is in dry-run, so it only reports this"
	case errors.Is(j.Store.MayWrite(ctx), store.ErrPaused):
		o.Reason += "; but minh is paused"
	default:
		key, err := windowKey(ctx, f, look)
		if err == nil {
			err = j.windows.check(ctx, key)
		}
		h, ok := errors.AsType[*held](err)
		if !ok {
			return o, err
		}
		o.Reason, o.Again = o.Reason+"; but it has acted already, and its window lasts until "+h.until.UTC().Format(time.RFC3339), h.until
	}
	return o, nil
}
