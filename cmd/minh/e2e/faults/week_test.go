package faults

import (
	"slices"
	"testing"
	"time"

	"minh/config"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

// An hour passes in a quarter of a second, and each of the janitor's periods is its default at that
// scale. The UTC day cannot be scaled, so one day's limit lasts until the test raises it.
func TestAWeekOfFailureStopsAtTheCaps(t *testing.T) {
	t.Parallel()
	const (
		hour, day          = 250 * time.Millisecond, 24 * 250 * time.Millisecond
		attempts, maxHeals = 3, 3
	)
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, config.NATS{})
	x.Env = append(x.Env, "MINH_SELF_MAINTENANCE_MAX_ATTEMPTS=3", "MINH_JANITOR_WINDOW="+(6*hour).String(), "MINH_JANITOR_GRACE=0",
		"MINH_JANITOR_IDLE_AFTER="+(hour/2).String(), "MINH_JANITOR_DISPATCH_LOOKBACK="+(2*hour).String())
	x.limit.Store(2)
	x.configure()
	x.revive()
	x.sendCanary()
	s := x.service()
	x.every(2*hour, func() { _, _ = s.Sweep(x.ctx, ops.SweepRequest{Mode: config.AutoHeal}) }) // what it does is judged

	for range 4 {
		hopeless := x.tell("hopeless", false)
		hopeless.tasks, hopeless.actions = slices.Repeat([]string{"fix failed"}, attempts), slices.Repeat(hopeless.actions, attempts-1)
		hopeless.comments = append(hopeless.comments, "janitor")
	}
	stuck := []*story{x.tell("idle", false), x.tell("unheard", false)}
	for _, s := range stuck {
		s.comments, s.actions, s.bounces = slices.Repeat(s.comments, maxHeals), slices.Repeat(s.actions, maxHeals), s.bounces*maxHeals
	}
	x.tell("drifted", false)
	x.tell("approved", false)

	// Each task reserves $1 and costs $0.25, so $2 admits five.
	s.Ended(rules.RoleFix, 5)
	today := s.State().Spend.Day
	time.Sleep(2 * day)
	if agents, spend := len(x.lines("ledger")), s.State().Spend; spend.Day == today && (agents != 5 || spend.SpentUSD != 1.25) {
		t.Errorf("%d agents ran, and the spend is %+v", agents, spend)
	}
	x.limit.Store(100)
	x.configure()
	x.await()
	x.settle()
	writes, events := x.counts.of("writes"), s.State().LastEvent
	time.Sleep(4 * day)
	if now := s.State(); x.counts.of("writes") != writes || now.LastEvent != events || len(now.Attention) != 4+len(stuck) {
		t.Errorf("after the caps: %d writes and %d events; these need a person: %+v", x.counts.of("writes")-writes, now.LastEvent-events, now.Attention)
	}
	x.pass()
}
