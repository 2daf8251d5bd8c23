package janitor

import (
	"errors"
	"testing"
	"time"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
	"minh/rules"
)

func TestARuleHealsOnlyIfEverySwitchAgrees(t *testing.T) {
	on := config.Janitor{Enabled: true, DryRunRules: []string{rules.StaleIdleAssigned}}
	for _, c := range []struct {
		cfg         config.Janitor
		rule        string
		asked, want config.Mode
	}{
		{on, rules.ClosesKeywordDrift, config.AutoHeal, config.AutoHeal},
		{on, rules.ClosesKeywordDrift, config.DryRun, config.DryRun},
		{on, rules.ClosesKeywordDrift, "", config.DryRun},
		{on, rules.StaleIdleAssigned, config.AutoHeal, config.DryRun},
		{config.Janitor{}, rules.ClosesKeywordDrift, config.AutoHeal, config.DryRun},
	} {
		if got := Mode(c.cfg, c.rule, c.asked); got != c.want {
			t.Errorf("%s, asked for %q with %+v, runs in %s", c.rule, c.asked, c.cfg, got)
		}
	}
}

func TestOnlyAnActionThatSucceedsUsesItsWindow(t *testing.T) {
	ctx := t.Context()
	stored, err := bus.OpenWindows(ctx, bustest.Embedded(t), "test")
	if err != nil {
		t.Fatal(err)
	}
	one, other := &windows{Windows: stored}, &windows{Windows: stored} // two replicas
	refused := errors.New("refused")
	if err := one.use(ctx, "key", time.Hour, func() error { return refused }); !errors.Is(err, refused) {
		t.Fatalf("a failed action gives %v", err)
	}
	heldFor := func(err error, least, most time.Duration) {
		t.Helper()
		if h, ok := errors.AsType[*held](err); !ok || h.rail != railWindow || time.Until(h.until) < least || time.Until(h.until) > most {
			t.Errorf("got %#v, want a window that lasts from %s to %s", err, least, most)
		}
	}
	if err := one.use(ctx, "key", time.Hour, func() error {
		heldFor(other.check(ctx, "key"), 0, actionTime)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	for _, w := range []*windows{one, other} {
		heldFor(w.use(ctx, "key", time.Hour, func() error { return refused }), 50*time.Minute, time.Hour)
	}
}
