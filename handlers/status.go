package handlers

import (
	"context"
	"fmt"
	"time"

	"minh/config"
	"minh/handlers/agent/tools"
	"minh/handlers/janitor"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Status implements ops.Operator. It contacts no forge.
func (s *Service) Status(ctx context.Context) (ops.Status, error) {
	cfg := s.config.Get()
	status := ops.Status{
		Version: s.version, Host: s.store.Bus.Host(), Ready: s.Ready(ctx) == nil,
		JanitorEnabled: cfg.Janitor.Enabled, JanitorMode: cfg.Janitor.Mode, SelfMaintenance: cfg.SelfMaintenance.Enabled,
		Projects: []ops.ProjectHealth{}, Warnings: append(append([]string{}, s.config.Warnings()...), s.worker.Warnings()...),
	}
	var err error
	// First, so that following the events from here misses nothing that the rest leaves out.
	if status.LastEvent, err = s.LastEvent(ctx); err != nil {
		return status, err
	}
	for _, add := range []func(context.Context, *ops.Status) error{s.addWork, s.addAttention, s.addRules, s.addProjects, s.addConsumers} {
		if err := add(ctx, &status); err != nil {
			return status, err
		}
	}
	for i, w := range status.Warnings {
		status.Warnings[i] = s.config.Redact(w)
	}
	return status, nil
}

func (s *Service) addWork(ctx context.Context, status *ops.Status) error {
	control, err := s.store.Control(ctx)
	if err != nil {
		return err
	}
	status.Paused, status.Outage = control.Paused, control.Outage
	if control.Run != "" {
		if run, found, err := s.store.Run(ctx, control.Run); err != nil {
			return err
		} else if found {
			status.Run = &run.Run
		}
	}
	unfinished, err := s.store.Unfinished(ctx)
	if err != nil {
		return err
	}
	for ref, r := range unfinished {
		switch {
		case r.Bounce != nil && time.Since(r.Restart.Entry.TS) > time.Minute:
			status.Warnings = append(status.Warnings, fmt.Sprintf("the janitor cannot complete its bounce of %s, and keeps trying: the log says why", ref))
		case r.Active == nil:
		case r.Active.Status == rules.Running:
			status.Running++
		default:
			status.Queued++
		}
	}
	status.Spend, err = s.store.Spend(ctx, store.Today(), s.config.Get().SelfMaintenance)
	return err
}

// addAttention leaves out what nothing keeps current: projects and parts that have been switched off.
func (s *Service) addAttention(ctx context.Context, status *ops.Status) error {
	all, err := s.store.Attention(ctx, s.projects.Shows)
	status.Attention, status.AttentionTotal = all[:min(len(all), ops.MaxAttention)], len(all)
	return err
}

func (s *Service) addRules(ctx context.Context, status *ops.Status) error {
	cfg := s.config.Get().Janitor
	counts, err := s.store.Fired(ctx, time.Now().AddDate(0, 0, -ops.ChartDays))
	for _, name := range rules.Names() {
		count := counts[name]
		if count.Rule, count.Mode = name, "off"; cfg.Enabled && cfg.Runs(name) {
			count.Mode = string(janitor.Mode(cfg, name, cfg.Mode))
		}
		status.Rules = append(status.Rules, count)
	}
	return err
}

func (s *Service) addProjects(ctx context.Context, status *ops.Status) error {
	for _, p := range s.projects.All() {
		sweep, err := s.store.Sweep(ctx, p.Project)
		if err != nil {
			return err
		}
		health := ops.ProjectHealth{
			Forge: p.Forge, Repo: p.Path, URL: p.Dialect.ProjectURL(p.Path), LastDelivery: p.LastDelivery(sweep),
			LastSweep: sweep.LastGood, Error: sweep.Error, HasReports: !sweep.Reported.IsZero(),
		}
		if sweep.UnannouncedAt.After(health.LastDelivery) {
			health.Unannounced = sweep.Unannounced
		}
		status.Projects = append(status.Projects, health)
		status.Warnings = append(status.Warnings, projectWarnings(p, s.config.Get(), health, sweep)...)
	}
	return nil
}

func projectWarnings(p *project.Project, cfg *config.Config, health ops.ProjectHealth, sweep store.Sweep) (warnings []string) {
	if f, _ := cfg.Forge(p.Forge); health.Unannounced > 0 && len(f.WebhookSecret) > 0 {
		warnings = append(warnings, fmt.Sprintf("a sweep of %s found changes that no delivery had announced: check its webhook with minh doctor", p.Path))
	}
	if sweep.Capped {
		warnings = append(warnings, fmt.Sprintf("the janitor has reached max_actions_per_sweep in %s, and further writes wait for the next sweep", p.Path))
	}
	return warnings
}

func (s *Service) addConsumers(ctx context.Context, status *ops.Status) error {
	stats, err := s.store.Bus.Consumers(ctx)
	for _, c := range stats {
		status.Consumers = append(status.Consumers, ops.ConsumerHealth{Name: c.Name, Lag: c.Lag, Dropped: c.Dropped})
		if c.Dropped > 0 {
			status.Warnings = append(status.Warnings, fmt.Sprintf("the consumer %s has dropped %d messages that kept failing: sweeps make up for them, and the log says why", c.Name, c.Dropped))
		}
	}
	return err
}

// health is what an agent may know of minh. It names no other project.
func (s *Service) health(ctx context.Context) (tools.Health, error) {
	var status ops.Status
	err := s.addWork(ctx, &status)
	h := tools.Health{
		Ready: s.Ready(ctx) == nil, Host: s.store.Bus.Host(), Version: s.version, UptimeSeconds: int64(time.Since(s.opened).Seconds()),
		Paused: status.Paused != nil, Running: status.Running, Queued: status.Queued,
	}
	if status.Outage != nil {
		h.Hold = "the model API is failing"
	}
	return h, err
}
