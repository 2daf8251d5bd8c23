package janitor

import (
	"fmt"
	"maps"
	"regexp"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/handlers/ops"
	"minh/rules"
)

const firstSweepReads, unchangedSweepReads = 125, 15

func TestASweepKeepsToItsBudget(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		loseDeliveries(w)
		backlog.Seed(t, w, 1)
		settings := func(maxTurns int) string {
			return fmt.Sprintf("%s\nself_maintenance: {enabled: true, auto_merge: true, max_turns: %d}", backlog.Settings, maxTurns)
		}
		within := func(budget int, what string, run func()) {
			t.Helper()
			w.Proxy.Reset()
			run()
			noWrites(w, "in "+what)
			t.Logf("%s: %d reads", what, w.Proxy.Reads())
			if w.Proxy.Reads() > budget {
				t.Errorf("%s took %d reads, want at most %d: %v", what, w.Proxy.Reads(), budget, byRoute(w))
			}
		}
		byHand := func() {
			r := sweep(w)
			if wantAll(t, r.Findings); r.ForgeReads != w.Proxy.Reads() {
				t.Errorf("minh sweep counted %d reads, and the proxy %d", r.ForgeReads, w.Proxy.Reads())
			}
		}
		w.Configure(settings(1))
		within(firstSweepReads, "minh sweep with no service", byHand)

		var s *rig.Service
		within(firstSweepReads, "the service's first sweep", func() {
			s = w.Start()
			s.Settle()
		})
		settingsRead := time.Now()
		within(unchangedSweepReads, "minh sweep of an unchanged project", byHand)
		within(unchangedSweepReads, "the service's sweep of an unchanged project", func() { reconfigure(w, s, settings(2)) })

		// At a real interval, what minh knows of the project's settings and writers has always run out.
		time.Sleep(time.Until(settingsRead.Add(time.Minute + time.Second)))
		within(unchangedSweepReads, "the service's sweep a minute later", func() { reconfigure(w, s, settings(3)) })
	})
}

// wantAll makes sure that the budget was not met by overlooking something.
func wantAll(t *testing.T, findings []ops.Entry) {
	t.Helper()
	got := map[string]int{}
	for _, f := range findings {
		got[f.Rule]++
	}
	if want := (map[string]int{
		rules.ClosesKeywordDrift: backlog.MergedMRs, rules.DesignApprovedNotClosed: backlog.Designed, rules.DependentUnblocked: backlog.Unblocked,
		rules.StaleIdleAssigned: backlog.Assigned - backlog.Blocked + backlog.Unblocked, rules.ReadyToMerge: backlog.Ready,
	}); !maps.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
}

func byRoute(w *rig.World) map[string]int {
	id, counts := regexp.MustCompile(`/[0-9a-f]+\b`), map[string]int{}
	for _, r := range w.Proxy.Requests() {
		counts[id.ReplaceAllString(r.Path, "/N")]++
	}
	return counts
}
