package dispatch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/rules"
)

func bug(title, body string, labels ...string) forgetest.Issue {
	return forgetest.Issue{Title: title, Body: body, Labels: append(labels, "Bug"), Assignees: []string{forgetest.Bot}}
}

func TestEachRefusalHasAReasonAndEndsWithItsCause(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, rw *rig.World) {
		w := newWorld(t, rw)
		w.configure("max_description: 40, max_daily_usd: 100", "")
		blocker := w.draft(forgetest.Issue{Title: "Blocker"}, "")
		unassigned := w.draft(forgetest.Issue{Title: "Unassigned", Labels: []string{"bug"}}, "")
		unlabelled := w.draft(forgetest.Issue{Title: "Unlabelled", Assignees: []string{forgetest.Bot}}, "")
		excluded := w.draft(bug("Excluded", "", "WontFix"), "")
		parked := w.draft(bug("Parked", "", rules.LabelParked), "")
		long := w.draft(bug("Long", strings.Repeat("é", 41)), "")
		inProse := w.draft(bug("Blocked in prose", fmt.Sprintf("Blocked by #%d", blocker.n)), "")
		native := w.draft(bug("Blocked natively", ""), "")
		w.writer.Block(native.n, w.Path(), blocker.n)
		taken := w.draft(bug("Taken", ""), "")
		w.writer.Push("mine", map[string]string{"mine.txt": "x"})
		mr := rig.Must(w.writer.Repo().CreateMR(t.Context(), forge.NewMR{Title: "Mine", Body: fmt.Sprintf("Fixes #%d", taken.n), Branch: "mine", Base: "main"}))(t)
		w.start()
		w.s.Settle()

		refused := map[issue]string{
			unassigned: "not assigned", unlabelled: "no qualifying label", excluded: "WontFix", parked: "parked", long: "41 characters",
			inProse: fmt.Sprint("#", blocker.n), native: fmt.Sprint("#", blocker.n), taken: "is open",
		}
		for i, why := range refused {
			contains(t, i.refusal(), why)
			i.hasTasks(0)
		}
		equal(t, "writes", w.Proxy.Writes(), 0)

		unassigned.route()
		unlabelled.label("enhancement")
		excluded.unlabel("wontfix")
		parked.unlabel(rules.LabelParked)
		w.writer.EditIssue(long.n, "Long", strings.Repeat("é", 40))
		blocker.close()
		w.ok(w.Forge().Close(t.Context(), forge.MRTarget(mr.Number)))
		for i := range refused {
			i.ends(1, rules.Success)
		}
		w.s.Settle()
		for i := range refused {
			i.hasTasks(1)
			contains(t, i.refusal(), w.Short(forge.MRTarget(i.mr().Number))+" is open")
		}

		// After a merge, only reopening the issue asks for more.
		merged := long.mr()
		rig.Eventually(t, "the MR merges and its issue closes", func() bool {
			_ = w.Forge().Merge(t.Context(), merged.Number, merged.Head) // the forge may still be checking
			return !w.Issue(long.n).Open
		})
		w.s.Settle()
		long.plan("echo more >more.txt")
		w.writer.Reopen(long.target())
		long.ends(2, rules.Success)
		equal(t, "the second branch", long.mrs()[1].Branch, merged.Branch+"-2")
	})
}

func TestIssuesReachTheirAgents(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world) {
		template := filepath.Join(w.Dir, "advice.tmpl")
		w.ok(os.WriteFile(template, []byte("Advise on number {{.Number}}."), 0o600))
		w.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, require_assignment: false}
agents:
  - {name: fixer, command: [%[1]q, default]}
  - {name: backend, command: [%[1]q, backend], user: %[2]s, token: %[3]q, cost_usd: 0.25}
  - {name: adviser, command: [%[1]q, adviser], labels: ["area:advice"], output: comment, prompt: %[4]q}`,
			w.agent, strings.ToUpper(forgetest.Agent), w.Host.Token(forgetest.Agent).Reveal(), template))
		plain := w.draft(forgetest.Issue{Title: "A label is enough", Labels: []string{"stale-docs"}}, "")
		owned := w.draft(forgetest.Issue{Title: "For an account", Labels: []string{"bug", "area:advice"}, Assignees: []string{forgetest.Agent}}, "")
		asked := w.draft(forgetest.Issue{Title: "A question", Labels: []string{"bug", "Area:Advice"}}, `change; report '{"summary": "Use a queue."}'`)
		w.start()

		equal(t, "the default agent", plain.ends(1, rules.Success).Agent, "fixer")
		equal(t, "its MR's author", plain.mr().Author, forgetest.Bot)
		contains(t, plain.read("prompt"), "No tests are needed")

		task := owned.ends(1, rules.Success)
		equal(t, "the account's agent", task.Agent+" "+owned.read("starts"), "backend backend\n")
		equal(t, "its MR's author", owned.mr().Author, forgetest.Agent)
		equal(t, "its charge", task.ChargedUSD, 0.25)

		equal(t, "the label's agent", asked.ends(1, rules.Success).Agent, "adviser")
		contains(t, asked.read("prompt"), fmt.Sprintf("Advise on number %d.", asked.n), "A question")
		asked.comment(forgetest.Writer, "Thanks.")
		w.s.Settle()
		if comments := w.Comments(asked.target()); len(comments) != 3 || !strings.Contains(fmt.Sprint(comments), "Use a queue.") || len(asked.mrs()) != 0 {
			t.Errorf("want no MR, and a status, an answer and thanks: %+v", comments)
		}

		// A change of agent under a running task makes no second one.
		moved := w.draft(forgetest.Issue{Title: "Handed over"}, "hold; change")
		moved.label("bug")
		moved.started(1)
		w.ok(w.Forge().Assign(t.Context(), moved.n, forgetest.Agent))
		w.s.Settle()
		moved.release()
		moved.ends(1, rules.Success)
		w.s.Settle()
		equal(t, "tasks", len(w.s.AllTasks("")), 4)
	})
}

func TestOldestFirstWithinMaxConcurrentEvenWithNoWebhook(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world) {
		w.configure("max_concurrent: 2", "")
		w.start()
		w.s.Settle()
		w.loseDeliveries()
		var issues []issue
		for range 4 {
			issues = append(issues, w.open("Work", "hold; change"))
		}
		equal(t, "tasks before a sweep", len(w.s.AllTasks("")), 0)
		w.configure("max_concurrent: 2, max_turns: 49", "") // a change starts a sweep
		w.ok(w.s.Cmd.Process.Signal(syscall.SIGHUP))
		issues[0].started(1)
		issues[1].started(1)
		w.s.Settle()
		state := w.s.State()
		equal(t, "running and queued", [2]int{state.Running, state.Queued}, [2]int{2, 2})
		equal(t, "reserved", state.Spend.ReservedUSD, 4)
		contains(t, issues[0].status(), "is working on this", "attempt 1 of 3")

		issues[1].release()
		issues[2].started(1)
		equal(t, "starts of the newest", issues[3].starts(), 0)

		// The last look before the push notices what no delivery told.
		issues[0].close()
		for _, i := range issues {
			i.release()
		}
		issues[0].ends(1, rules.Cancelled, "closed")
		for _, i := range issues[1:] {
			i.ends(1, rules.Success)
		}
		equal(t, "MRs", len(w.MRs()), 3)
	})
}
