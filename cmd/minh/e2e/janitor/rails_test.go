package janitor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

// breaking answers the requests that match with a status, and keeps them from the forge.
func breaking(status int, match func(*http.Request) bool) rig.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if match(r) {
			w.WriteHeader(status)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// changesIssue is any write but a comment.
func changesIssue(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/comments") && !strings.Contains(r.URL.Path, "/notes")
}

func TestRestartsKeepToTheWindowAndMaxHeals(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		const window = 3 * time.Second
		n := assigned(w, routingLabel) // two rules fire on it
		w.Configure(janitor(fmt.Sprintf("mode: auto-heal, idle_after: 1s, dispatch_lookback: 1s, max_heals: 2, window: %s", window)))
		s := w.Start()
		restarts := func() []ops.Entry { return where(s.Actions(), func(e ops.Entry) bool { return e.Action.Writes() }) }
		flags := func() []ops.Entry {
			return where(s.Actions(), func(e ops.Entry) bool { return e.Action == rules.Flag })
		}
		rig.Eventually(t, "the issue is flagged", func() bool { return len(flags()) > 0 })
		got := append(restarts(), flags()[0])
		if len(got) != 3 || got[1].TS.Sub(got[0].TS) < window || got[2].TS.Sub(got[1].TS) < window || !strings.Contains(got[2].Details, "max_heals") {
			t.Fatalf("the history is %+v, want two restarts and a flag, a window apart", got)
		}

		time.Sleep(window)
		reconfigure(w, s, janitor("mode: auto-heal, idle_after: 1s, dispatch_lookback: 1s, max_heals: 2"))
		if got := flags(); len(got) != 1 {
			t.Errorf("a window later the flags are %v, want one", brief(got))
		}
		for want := 3; want <= 4; want++ { // the second time, within a window of six hours
			report(w, s, fmt.Sprint("good", want), n, rules.Success, func(r *ops.TaskReport) { r.MRURL = w.Host.URL() + "/elsewhere/pulls/1" })
			rig.Eventually(t, "the flag goes", func() bool { return len(listed(s)) == 0 })
			report(w, s, fmt.Sprint("bad", want), n, rules.Failed)
			rig.Eventually(t, "a success has reset the rails", func() bool { return len(restarts()) == want })
		}
		s.Settle()
		if got := restarts(); len(got) != 4 {
			t.Errorf("the restarts are %v, want four", brief(got))
		}
	})
}

func TestARestartTellsDispatchDirectly(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		loseDeliveries(w)
		n := open(w, []string{"bug"}, forgetest.Bot)
		w.Configure(fmt.Sprintf("%s\nself_maintenance: {enabled: true}\nagents: [{name: fixer, command: [%q]}]",
			janitor("mode: auto-heal, idle_after: 1s"), w.Script("fixer", "exit 1")))
		s := w.Start()
		s.Ended(rules.RoleFix, 2)
		s.Settle()
		same(t, "the history", brief(s.Actions()), did(rules.StaleIdleAssigned, rules.Redispatch, n))
		if tasks := s.AllTasks(rules.RoleFix); len(tasks) != 2 {
			t.Errorf("there were %d tasks, want the first and one for the restart", len(tasks))
		}
	})
}

func TestSwitchesHoldTheJanitorBack(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		closes := func(n int) string { return did(rules.DesignApprovedNotClosed, rules.Close, n) }
		first, unrouted := story(w, approved), labelled(w, routingLabel)
		exempt := labelled(w, routingLabel, rules.LabelIgnore)
		w.Configure(janitor("mode: auto-heal, rules: [design_approved_not_closed]"))
		s := w.Start()
		s.Settle()
		same(t, "with an allowlist, the history", brief(s.Actions()), closes(first))

		w.Proxy.Reset()
		reconfigure(w, s, janitor("mode: auto-heal, dry_run_rules: [label_dispatch_miss]"))
		bounce := did(rules.LabelDispatchMiss, rules.Rebounce, unrouted)
		same(t, "with dry_run_rules, the history", brief(s.Actions()), closes(first), bounce)
		sweep(w, "--mode", "auto-heal")
		noWrites(w, "for a rule in dry_run_rules")

		reconfigure(w, s, janitor("mode: auto-heal, enabled: false"))
		second := story(w, approved)
		if out := w.Minh("sweep", "--mode", "auto-heal"); out.Code != 1 || !strings.Contains(out.Stderr, "janitor.enabled") {
			t.Errorf("with the janitor off, minh sweep gave %+v", out)
		}
		s.Settle()
		noWrites(w, "with the janitor off")

		check(t, s.Pause(t.Context(), "a test"))
		reconfigure(w, s, janitor("mode: auto-heal"))
		same(t, "what the pause holds back", heldBy(sweep(w, "--mode", "auto-heal"), "paused"), closes(second), bounce)
		noWrites(w, "while paused")
		check(t, s.Resume(t.Context(), "a test"))
		await(t, s, closes(second), bounce, bounce)

		check(t, w.Forge().RemoveLabel(t.Context(), exempt, rules.LabelIgnore))
		await(t, s, did(rules.LabelDispatchMiss, rules.Rebounce, exempt))
		same(t, "the live actions", brief(live(s)), closes(first), closes(second), bounce, did(rules.LabelDispatchMiss, rules.Rebounce, exempt))
	})
}

func TestRulesAndEventsShareTheCapOnWrites(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		story(w, approved)
		story(w, approved)
		labelled(w, routingLabel)
		labelled(w, routingLabel)
		w.Configure(janitor("mode: auto-heal, max_actions_per_sweep: 3"))
		s := w.Start()
		s.Settle()
		story(w, approved)
		s.Settle()
		if got := brief(s.Actions()); len(got) != 3 {
			t.Fatalf("the history is %v, want three actions", got)
		}
		contains(t, "the warnings", fmt.Sprint(s.State().Warnings), "max_actions_per_sweep")
		reconfigure(w, s, janitor("mode: auto-heal, max_actions_per_sweep: 2"))
		rig.Eventually(t, "the next sweep does the rest", func() bool { return len(s.Actions()) == 5 })
	})
}

func TestAPersonIsNeverUnassigned(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		alone, both := open(w, nil, forgetest.Writer), open(w, nil, forgetest.Writer, forgetest.Agent)
		w.Configure("janitor: {mode: auto-heal, grace: 0s, idle_after: 1s}")
		s := w.Start()
		await(t, s, did(rules.StaleIdleAssigned, rules.Flag, alone), did(rules.StaleIdleAssigned, rules.Flag, both))
		contains(t, "the flag", s.Actions()[0].Details, "janitor.fleet")
		noWrites(w, "with no agent named")

		var lost atomic.Bool
		repo := w.Forge()
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if next.ServeHTTP(rw, r); changesIssue(r) {
				if issue, err := repo.Issue(t.Context(), both); err != nil || !issue.Assignees.Has(forgetest.Writer) {
					lost.Store(true)
				}
			}
		})
		reconfigure(w, s, janitor("mode: auto-heal, idle_after: 1s"))
		s.Settle()
		same(t, "the writes", brief(where(s.Actions(), func(e ops.Entry) bool { return e.Action.Writes() })), did(rules.StaleIdleAssigned, rules.Redispatch, both))
		same(t, "what needs a person", listed(s))
		if lost.Load() {
			t.Error("the person was unassigned for a moment")
		}
	})
}

func TestAFreshReadMakesAnActionANoop(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		loseDeliveries(w) // a late one would bring a second look, and a second noop
		n := story(w, approved)
		w.Configure(janitor("mode: auto-heal"))
		// A person gets there between the sweep's list and the last look.
		var once sync.Once
		repo := w.Forge()
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, fmt.Sprint("/issues/", n)) {
				once.Do(func() {
					if err := repo.RemoveLabel(t.Context(), n, storyLabel); err != nil {
						t.Error(err)
					}
				})
			}
			next.ServeHTTP(rw, r)
		})
		s := w.Start()
		s.Settle()
		same(t, "the history", brief(s.Actions()), did(rules.DesignApprovedNotClosed, rules.Noop, n))
		noWrites(w, "after a fresh read")
		w.InterceptDeliveries(nil)
		check(t, repo.AddLabel(t.Context(), n, storyLabel))
		await(t, s, did(rules.DesignApprovedNotClosed, rules.Close, n))
	})
}

func TestAFailedActionLeavesTheWindowFree(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		designed, idle := story(w, approved), assigned(w)
		w.Configure(janitor("idle_after: 1s"))
		w.Proxy.Intercept(breaking(http.StatusForbidden, changesIssue))
		for range 2 {
			time.Sleep(2 * time.Second) // past idle_after
			if out := w.Minh("sweep", "--mode", "auto-heal"); out.Code != 1 || strings.Count(out.Stderr, "access denied") != 2 {
				t.Fatalf("with writes refused, minh sweep gave %+v", out)
			}
		}
		// A write whose reply is lost was made all the same.
		var writes atomic.Int32
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if changesIssue(r) && writes.Add(1) <= 2 {
				next.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(rw, r)
		})
		time.Sleep(2 * time.Second)
		same(t, "what was healed", heldBy(sweep(w, "--mode", "auto-heal"), ""),
			did(rules.DesignApprovedNotClosed, rules.Close, designed), did(rules.StaleIdleAssigned, rules.Redispatch, idle))
		same(t, "the assignees", w.Issue(idle).Assignees, forgetest.Agent)
		for _, n := range []int{designed, idle} {
			if comments := slices.DeleteFunc(w.Comments(forge.IssueTarget(n)), func(c forge.Comment) bool { return c.Author != forgetest.Bot }); len(comments) != 1 {
				t.Errorf("three tries left %d comments on #%d, want one", len(comments), n)
			}
		}
	})
}

func TestALabelThatIsRemovedAfterATimeoutIsPutBack(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		n := labelled(w, routingLabel)
		w.Configure(janitor(""))
		w.Proxy.Intercept(breaking(http.StatusGatewayTimeout, changesIssue))
		if out := w.Minh("sweep", "--mode", "auto-heal"); out.Code != 1 {
			t.Fatalf("with no answer to its write, minh sweep gave %+v", out)
		}
		w.Proxy.Intercept(nil)
		check(t, w.Forge().RemoveLabel(t.Context(), n, routingLabel))
		sweep(w, "--mode", "auto-heal")
		same(t, "the labels", w.Issue(n).Labels, routingLabel)
	})
}

func TestTheCapHoldsWhenNothingCanBePutBack(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		first, second := labelled(w, routingLabel), labelled(w, routingLabel)
		w.Configure(janitor("max_actions_per_sweep: 1"))
		var writes atomic.Int32
		w.Proxy.Intercept(breaking(http.StatusForbidden, func(r *http.Request) bool { return changesIssue(r) && writes.Add(1) > 1 }))
		if out := w.Minh("sweep", "--mode", "auto-heal"); out.Code != 1 || writes.Load() != 2 {
			t.Fatalf("after %d writes, want 2, minh sweep gave %+v", writes.Load(), out)
		}
		same(t, "the second issue's labels", w.Issue(second).Labels, routingLabel)
		w.Proxy.Intercept(nil)
		sweep(w, "--mode", "auto-heal")
		same(t, "the first issue's labels", w.Issue(first).Labels, routingLabel)
	})
}

func TestActionsAreCompletedAfterSIGKILL(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		unrouted := open(w, []string{routingLabel, "keep"}, forgetest.Writer)
		idle, designed := open(w, []string{"keep"}, forgetest.Agent, forgetest.Writer), story(w, approved)
		// The forge carries out the first write to each issue, and minh never hears of it.
		var made atomic.Int32
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if !changesIssue(r) {
				next.ServeHTTP(rw, r)
				return
			}
			next.ServeHTTP(httptest.NewRecorder(), r)
			made.Add(1)
			<-r.Context().Done()
		})
		w.Configure(janitor("mode: auto-heal, idle_after: 1s"))
		s := w.Start()
		rig.Eventually(t, "three actions are half done", func() bool { return made.Load() == 3 })
		s.Kill()
		same(t, "after the kill, the labels", w.Issue(unrouted).Labels, "keep")
		same(t, "after the kill, the assignees", w.Issue(idle).Assignees, forgetest.Writer)

		w.Proxy.Intercept(nil)
		w.Configure(janitor("enabled: false"))
		s = w.Start()
		want := []string{
			did(rules.LabelDispatchMiss, rules.Rebounce, unrouted), did(rules.StaleIdleAssigned, rules.Redispatch, idle),
			did(rules.DesignApprovedNotClosed, rules.Close, designed),
		}
		await(t, s, want...)
		same(t, "the labels", w.Issue(unrouted).Labels, routingLabel, "keep")
		same(t, "the assignees", w.Issue(idle).Assignees, forgetest.Agent, forgetest.Writer)
		reconfigure(w, s, janitor("mode: auto-heal, idle_after: 1s"))
		s.Settle()
		same(t, "the history", brief(s.Actions()), want...)
	})
}

func TestADeletedIssueDoesNotFailEverySweep(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		n := assigned(w)
		backlog.Age(w)
		w.Configure(janitor("rules: [ready_to_merge]"))
		s := w.Start()
		s.Settle()
		w.As(forgetest.Owner).DeleteIssue(n)
		reconfigure(w, s, janitor("idle_after: 1s"))
		same(t, "the history", brief(s.Actions()))
	})
}
