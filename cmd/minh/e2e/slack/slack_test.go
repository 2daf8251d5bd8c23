package slack

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/slack/slacktest"
	"minh/rules"
)

const operator, bystander = "U0OPERATOR", "U0BYSTANDER"

// world is a project, a service and the workspace in which it listens.
type world struct {
	*rig.World
	slack  *slacktest.Server
	s      *rig.Service
	socket bool
}

// eachTransport pairs each way of reaching minh with one of the forges, of which the bot knows nothing.
func eachTransport(t *testing.T, maintenance string, test func(*testing.T, *world)) {
	t.Parallel()
	for _, transport := range []string{"events", "socket"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w := &world{slack: slacktest.New(t), socket: transport == "socket"}
			credential := "app_token: " + slacktest.AppToken
			if w.socket {
				w.World = shared.World(t, shared.GitLab(t, sim.Free))
			} else {
				w.World, credential = shared.World(t, shared.Gitea(t)), "signing_secret: "+slacktest.SigningSecret
			}
			w.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, reviewer: {command: [%q]}, %s}
agents: [{command: [%q]}]
slack: {bot_token: %s, %s, channel: %s, operators: [%s], api_url: %q}`,
				w.Script("reviewer", `echo '{"approved": true, "reason": "Small and right."}' >"$MINH_RESULT"`), maintenance,
				w.Script("fixer", `while [ -e "$SHARED/hold" ]; do sleep 0.1; done
					echo x >"${MINH_TARGET##*#}.txt"; echo '{"turns": 23, "cost_usd": 0.4812}' >"$MINH_RESULT"`),
				slacktest.BotToken, credential, slacktest.Channel, operator, w.slack.Config().APIURL))
			w.start()
			test(t, w)
			if pings := w.slack.Pings(); len(pings) > 0 {
				t.Errorf("minh pinged %v", pings)
			}
		})
	}
}

func (w *world) start() {
	if w.s = w.Start(); w.socket {
		w.slack.Until("minh connects", func() bool { return w.slack.Sockets() > 0 })
	} else {
		w.slack.DeliverTo(w.s.URL)
	}
}

func (w *world) open(title string, labels ...string) int {
	return w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: title, Labels: append(labels, "bug"), Assignees: []string{forgetest.Bot}})
}

// ask says something to minh in a new thread, and waits for the answer.
func (w *world) ask(user, text, answer string) slacktest.Message {
	return w.slack.WaitAfter(w.slack.Say(user, slacktest.Channel, slacktest.Mention+" "+text), answer)
}

// hold keeps agents at work until the function that it returns is called.
func (w *world) hold() (release func()) {
	path := filepath.Join(w.Shared, "hold")
	rig.Must(0, os.WriteFile(path, nil, 0o600))(w.T)
	return func() { rig.Must(0, os.Remove(path))(w.T) }
}

// said is the text of the bot's messages in a thread, or with none in the channel.
func (w *world) said(thread string) (text string) {
	for _, m := range w.slack.Messages() {
		if m.Thread == thread {
			text += m.Text + "\n"
		}
	}
	return text
}

// inOrder checks that text holds each of wants once, and in that order.
func inOrder(t *testing.T, text string, wants ...string) {
	t.Helper()
	rest := text
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || strings.Count(text, want) != 1 {
			t.Fatalf("%q is missing, repeated or out of place in:\n%s", want, text)
		}
	}
}

func TestARunIsConfirmedAndFollowedInItsThread(t *testing.T) {
	eachTransport(t, "auto_dispatch: false, auto_merge: true, max_budget_usd: 0.96", func(t *testing.T, w *world) {
		first, closed, second := w.open("Rows for <!channel> @here"), w.open("Closed meanwhile"), w.open("Columns")
		w.open("Past the budget")
		w.open("Too hard", "complex")
		preview := w.ask(bystander, "please work on your backlog!", "Preview")
		inOrder(t, preview.Text, "4 qualifying issue(s)", fmt.Sprintf("• #%d Rows", first), "Columns  (bug)", "Too hard — ", "Budget: $0.96 | Max turns: 50")
		w.slack.WaitAfter(w.slack.Reply(bystander, preview, "yes"), "Only operators")

		w.s.Stop()
		w.open("Not in the preview")
		rig.Must(0, w.Forge().Close(t.Context(), forge.IssueTarget(closed)))(t)
		w.start()
		yes := w.slack.Reply(operator, preview, "Yes")
		w.slack.Deliver(yes)
		w.s.Ended(rules.RoleFix, 1)
		w.s.Ended(rules.RoleFix, 2)
		w.slack.WaitAfter(yes, "finished")
		mrs := w.MRs()
		slices.SortFunc(mrs, func(a, b forge.MR) int { return a.Number - b.Number })
		if tasks := w.s.AllTasks(""); len(tasks) != 2 || len(mrs) != 2 {
			t.Fatalf("%d tasks and %d MRs, want 2 of each", len(tasks), len(mrs))
		}
		w.As(forgetest.Owner).SetCheck(mrs[0].Head, "test", forgetest.Success)
		w.s.Ended(rules.RoleReview, 1)
		w.slack.WaitAfter(yes, "Auto-merged")
		inOrder(t, w.said(preview.Thread), "started on 4 issue(s)",
			fmt.Sprintf("✅ Self-maintenance fixed issue #%d: Rows", first), "Closed meanwhile — the issue is closed",
			fmt.Sprintf("✅ Self-maintenance fixed issue #%d: Columns\nMR: %s\nTurns: 23 | Time: ", second, strings.Replace(mrs[1].URL, w.Host.URL(), w.Proxy.URL(), 1)),
			"The budget is spent", "2 succeeded, 0 failed, 2 skipped\nSuccess rate: 100% | Cost: $0.9624", "🚀 Auto-merged — Reviewer: Small and right.")
		if text := w.said(""); text != "" {
			t.Errorf("a requested run reached the channel: %s", text)
		}
	})
}

func TestOrders(t *testing.T) {
	eachTransport(t, "", func(t *testing.T, w *world) {
		release := w.hold()
		n := w.open("Slow")
		ref := w.Ref(forge.IssueTarget(n))
		rig.Eventually(t, "the task runs", func() bool { return w.s.State().Running == 1 })
		w.ask(bystander, "status", "Tasks: 1 running")
		w.ask(bystander, "cancel "+ref, "Only operators")
		w.ask(operator, "cancel "+ref, "Cancelling the fix task")
		w.slack.WaitFor("🅿️ Parked")
		w.ask(bystander, "why "+ref, "the issue is parked")
		release()

		w.ask(operator, "pause", "Paused.")
		if paused := w.s.State().Paused; paused == nil || !strings.Contains(paused.Reason, operator) {
			t.Fatalf("the pause is %+v", paused)
		}
		w.ask(operator, "retry "+ref, "minh is paused")
		w.ask(operator, "resume", "Resumed.")
		w.ask(operator, "retry "+ref, "starts afresh")
		w.s.Ended(rules.RoleFix, 2)
		w.slack.WaitFor("✅ Self-maintenance fixed")
		inOrder(t, w.said(""), "was cancelled on", "🅿️ Parked", "minh is paused", "minh has resumed", "fixed issue")
		if tasks := w.s.AllTasks(""); len(tasks) != 2 || w.Issue(n).Labels.Has(rules.LabelParked) {
			t.Errorf("the issue is %+v after %d tasks", w.Issue(n), len(tasks))
		}
	})
}

func TestARunOutlastsSlack(t *testing.T) {
	eachTransport(t, "auto_dispatch: false", func(t *testing.T, w *world) {
		w.open("One")
		w.open("Two")
		declined := w.ask(operator, "fix your bugs", "Preview")
		w.slack.WaitAfter(w.slack.Reply(operator, declined, "no"), "Nothing was started")

		release := w.hold()
		preview := w.ask(operator, "run self-maintenance", "Preview")
		w.slack.Click(operator, preview, preview.Buttons[0].Label)
		w.slack.Click(operator, preview, preview.Buttons[0].Label)
		w.slack.WaitAfter(preview, "started on 2")
		w.slack.SetDown(true)
		release()
		w.s.Ended(rules.RoleFix, 1)
		w.s.Ended(rules.RoleFix, 2)
		rig.Eventually(t, "the run finishes", func() bool { return w.s.State().Run == nil })
		if mrs, told := w.MRs(), w.slack.Containing("fixed issue"); len(mrs) != 2 || len(told) != 0 {
			t.Fatalf("%d MRs and %d results while Slack is down", len(mrs), len(told))
		}

		w.s.Stop()
		w.slack.SetDown(false)
		w.start()
		w.slack.WaitAfter(preview, "finished")
		inOrder(t, w.said(preview.Thread), "started on 2", ": One\n", ": Two\n", "2 succeeded")
		if runs := w.s.State().Spend.Runs; runs != 1 {
			t.Errorf("%d runs, want 1", runs)
		}
	})
}
