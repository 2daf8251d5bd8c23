package janitor

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

func TestTheSevenStuckStatesAreFoundAndHealedOnce(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		k := getStuck(w)
		w.Configure(janitor("enabled: false"))
		s := w.Start()
		k.report(w, s)
		s.Settle()
		same(t, "with the janitor off, the history", brief(s.Actions()))

		reconfigure(w, s, janitor("idle_after: 1s"))
		s.Settle()
		all := slices.Concat(k.writes(), k.flags(w))
		same(t, "in dry-run, the history", k.acted(s.Actions()), all...)
		same(t, "in dry-run, the live actions", brief(live(s)))
		findings := append(slices.Clone(all), did(rules.StaleIdleAssigned, rules.Redispatch, k.unblocked))
		same(t, "in dry-run, what needs a person", listed(s), findings...)
		same(t, "with a service, minh sweep", brief(sweep(w).Findings), findings...)
		noWrites(w, "in dry-run")

		reconfigure(w, s, janitor("idle_after: 1s, mode: auto-heal"))
		s.Settle()
		same(t, "the live actions", k.acted(live(s)), all...)
		same(t, "what needs a person", listed(s), k.flags(w)...)
		checkHealed(t, w, k)
		t.Run("history", func(t *testing.T) { checkHistory(t, w, s) })
		t.Run("events", func(t *testing.T) { checkEvents(t, s) })
		t.Run("log and metrics", func(t *testing.T) { checkLogAndMetrics(t, s) })

		before := s.Actions()
		s.Stop()
		w.Proxy.Reset()
		r := sweep(w, "--mode", "auto-heal")
		same(t, "with no service, what minh sweep did", heldBy(r, ""))
		same(t, "the flags that it held back", heldBy(r, "already flagged"), k.flags(w)...)
		restarted := time.Now()
		s = w.Start()
		rig.Eventually(t, "the sweep at start ends", func() bool { return s.State().Projects[0].LastSweep.After(restarted) })
		if after := s.Actions(); !slices.Equal(before, after) {
			t.Errorf("after a restart the history is %v, want %v", brief(after), brief(before))
		}
		noWrites(w, "after a restart")

		same(t, "after a restart, what needs a person", listed(s), k.flags(w)...)
		check(t, w.Forge().Close(t.Context(), forge.MRTarget(k.ready.Number)))
		report(w, s, "again", k.bailed, rules.Running)
		rig.Eventually(t, "two flags go with their causes", func() bool { return len(listed(s)) == len(k.flagged) })
		same(t, "what still needs a person", listed(s), k.flagged...)
	})
}

func checkHealed(t *testing.T, w *rig.World, k stuck) {
	comments := func(n int) (bodies []string) {
		for _, c := range w.Comments(forge.IssueTarget(n)) {
			if c.Author == forgetest.Bot {
				bodies = append(bodies, c.Body)
			}
		}
		return bodies
	}
	for n, want := range map[int]string{
		k.drifted:  `^🧹 janitor: [#!]\d+ was merged`,
		k.designed: `^🧹 janitor: design-reviewer approved`,
		k.idle:     `^🧹 janitor: this ticket has been idle-assigned since \d{4}-\S+Z\. Re-dispatching\.\n`,
	} {
		if got := comments(n); len(got) != 1 || !regexp.MustCompile(want).MatchString(got[0]) {
			t.Errorf("minh's comments on #%d are %q, want one like %s", n, got, want)
		}
		if open := w.Issue(n).Open; open != (n == k.idle) {
			t.Errorf("#%d is open: %t", n, open)
		}
	}
	same(t, "the bounced issue's labels", w.Issue(k.unrouted).Labels, routingLabel, "keep")
	same(t, "the bounced issue's assignees", w.Issue(k.unrouted).Assignees, forgetest.Writer)
	same(t, "the bounced issue's label changes", labelChanges(w, k.unrouted),
		"labelled keep", "labelled "+routingLabel, "unlabelled "+routingLabel, "labelled "+routingLabel)
	same(t, "the idle issue's labels", w.Issue(k.idle).Labels, "keep")
	same(t, "the idle issue's assignees", w.Issue(k.idle).Assignees, forgetest.Agent, forgetest.Writer)
	same(t, "the unblocked issue's assignees", w.Issue(k.unblocked).Assignees, forgetest.Agent)
	if state := w.MR(k.ready.Number).State; state != forge.MROpen {
		t.Errorf("the ready MR is %s", state)
	}
	// Three comments, two closes and three pairs of writes, and the idle comment if that rule won the unblocked issue.
	if want := 11 + len(comments(k.unblocked)); w.Proxy.Writes() != want {
		t.Errorf("minh made %d writes, want %d", w.Proxy.Writes(), want)
	}
}

func labelChanges(w *rig.World, n int) (lines []string) {
	for _, c := range rig.Must(w.Forge().LabelChanges(w.T.Context(), n))(w.T) {
		lines = append(lines, fmt.Sprint(c.Kind, " ", c.Label))
	}
	return lines
}

// No sweep follows the first, so whatever happens here is an event's doing or a deadline's.
func TestRulesReactToEventsAndComeBackAtDeadlines(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		const grace, idleAfter = 3 * time.Second, 6 * time.Second
		w.Configure(fmt.Sprintf("janitor: {mode: auto-heal, fleet: [agent], grace: %s, idle_after: %s}", grace, idleAfter))
		s := w.Start("--log-format", "json")
		s.Settle()
		swept := s.State().Projects[0].LastSweep

		ready := backlog.Propose(w, "")
		w.As(forgetest.Writer).SetCheck(ready.Head, "test", forgetest.Pending)
		w.As(forgetest.Owner).Approve(ready.Number)
		drifted, bailed := labelled(w), labelled(w)
		merged := backlog.Propose(w, fmt.Sprintf("**Closes** #%d", drifted))
		backlog.Merge(w, merged)
		designed, unrouted, idle := story(w, approved), labelled(w, routingLabel), assigned(w)
		report(w, s, "bailed", bailed, rules.Success)
		want := []string{
			did(rules.ClosesKeywordDrift, rules.Close, drifted), did(rules.DesignApprovedNotClosed, rules.Close, designed),
			did(rules.LabelDispatchMiss, rules.Rebounce, unrouted), did(rules.StaleIdleAssigned, rules.Redispatch, idle),
			did(rules.ZeroOutputSuccess, rules.Flag, bailed),
		}
		await(t, s, want...)
		for rule, earliest := range map[string]time.Time{
			rules.ClosesKeywordDrift:      w.MR(merged.Number).Ended.Add(grace),
			rules.DesignApprovedNotClosed: w.Issue(designed).Created.Add(grace),
			rules.LabelDispatchMiss:       w.Issue(unrouted).Created.Add(grace),
			rules.StaleIdleAssigned:       w.Issue(idle).Created.Add(idleAfter),
		} {
			if e := where(s.Actions(), func(e ops.Entry) bool { return e.Rule == rule })[0]; e.TS.Before(earliest) {
				t.Errorf("%s acted at %s, before %s", rule, e.TS, earliest)
			}
		}

		// Forgejo sends no event for CI.
		loseDeliveries(w)
		w.As(forgetest.Writer).SetCheck(ready.Head, "test", forgetest.Success)
		want = append(want, rules.ReadyToMerge+" flag "+w.Short(forge.MRTarget(ready.Number)))
		await(t, s, want...)
		s.Settle()
		same(t, "the history", brief(s.Actions()), want...)
		if last := s.State().Projects[0].LastSweep; !last.Equal(swept) {
			t.Errorf("there was another sweep, at %s", last)
		}
		checkJSONLog(t, s)
	})
}

func TestClosingABlockerWakesItsDependents(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		other := w.Host.NewProject(t)
		w.Hook(other)
		writer, agents := w.As(forgetest.Writer), []string{forgetest.Agent}
		near, last, far := labelled(w), labelled(w), other.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Upgrade the parser"})
		native := backlog.OpenBlocked(w, forgetest.Issue{Title: "Linked", Assignees: agents}, near)
		written := writer.OpenIssue(forgetest.Issue{Title: "Written", Body: fmt.Sprintf("Depends on #%d", near), Assignees: agents})
		twice := writer.OpenIssue(forgetest.Issue{Title: "Twice", Body: fmt.Sprintf("Blocked by #%d and #%d", near, last), Assignees: agents})
		across := assigned(w)
		writer.Block(across, other.Path(), far)
		backlog.Age(w)
		w.Configure(janitor("mode: auto-heal"), other.Path())
		s := w.Start()
		s.Settle()
		same(t, "with every blocker open, the history", brief(s.Actions()))

		restart := func(n int) string { return did(rules.DependentUnblocked, rules.Redispatch, n) }
		closeIssue(w, near)
		check(t, other.As(forgetest.Owner).Repo().Close(t.Context(), forge.IssueTarget(far)))
		await(t, s, restart(native), restart(written), restart(across))
		s.Settle()
		same(t, "the history", brief(s.Actions()), restart(native), restart(written), restart(across))
		closeIssue(w, last)
		await(t, s, restart(twice))
	})
}
