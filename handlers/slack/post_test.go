package slack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/slack/slacktest"
	"minh/rules"
)

func fixed(id, run string) rules.Task {
	return rules.Task{
		ID: id, Run: run, Role: rules.RoleFix, Status: rules.Success, Issue: 42, IssueTitle: "Crash on start", StartedAt: time.Now(),
		MRURL: "https://code.example.com/acme/api/pulls/7", Turns: new(23), Elapsed: 94.2, CostUSD: new(0.4812),
	}
}

func bigPreview(n int, title string) (p ops.Preview) {
	for i := range n {
		p.Issues = append(p.Issues, item(i+1, title, "bug"))
	}
	return p
}

func (w *world) notice(details string) {
	w.must(w.store.TellNotice(w.t.Context(), "", ops.NoticeDailyLimit, nil, details))
}

// said is all that the bot has posted in a thread, or with none, in its channel.
func (w *world) said(thread string) string {
	var texts []string
	for _, m := range w.Messages() {
		if m.Channel == channel && m.Thread == thread {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

func TestRunIsToldInItsThreadAfterAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	preview := w.askForPreview()
	w.SetDown(true)
	w.Reply(operatorID, preview, "yes")
	w.Until("a failed post", func() bool { return w.Calls("chat.postMessage") > 1 })
	run, err := w.operator.Run(ctx, "run1")
	w.must(err)
	w.must(w.store.TellTask(ctx, fixed("t1", run.ID)))
	w.stop()
	w.must(w.store.TellReview(ctx, "", ops.ReviewEvent{Subject: subject(7), Issue: 42, Title: "Crash on start", Outcome: rules.Merge, Reason: "sound", Run: run.ID}))
	gone := item(58, "Add paging", "")
	gone.Reason = "it is closed"
	run.CostUSD, run.SuccessCount, run.SkippedCount, run.SuccessRate = 2, 1, 1, 100
	w.must(w.store.TellRun(ctx, ops.RunSkipped, run, &gone))
	w.must(w.store.TellRun(ctx, ops.RunSpent, run, nil))
	w.must(w.store.TellRun(ctx, ops.RunFinished, run, nil))
	w.start(w.bus)
	w.SetDown(false)
	w.WaitFor("finished")
	want := preview.Text + `

▶️ Self-maintenance started on 2 issue(s), with a budget of $2.00.

✅ Self-maintenance fixed issue #42: Crash on start
MR: https://code.example.com/acme/api/pulls/7
Turns: 23 | Time: 94s | Cost: $0.4812

🚀 Auto-merged — Reviewer: sound
Issue #42: Crash on start
MR: https://code.example.com/acme/api/issues/7

⏭️ Skipped acme/api#58 Add paging — it is closed

💸 The budget is spent ($2.00 of $2.00), so the remaining issues are skipped.

🏁 Self-maintenance finished: 1 succeeded, 0 failed, 1 skipped
Success rate: 100% | Cost: $2.0000`
	if got := w.said(preview.Thread); got != want || w.said("") != "" {
		t.Errorf("the thread has\n%s\nand the channel %q", got, w.said(""))
	}
}

func TestWhatTheChannelIsTold(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	w.operator.set(func() { w.operator.runs["cli"] = ops.Run{ID: "cli"} })
	for i, change := range []func(*rules.Task){
		func(t *rules.Task) { t.Status = rules.Running },
		func(t *rules.Task) { t.External = true },
		func(t *rules.Task) { t.Role = rules.RoleReview },
		func(t *rules.Task) { t.Status, t.StartedAt = rules.Cancelled, time.Time{} },
		func(*rules.Task) {},
		func(t *rules.Task) { t.Run, t.Role = "cli", rules.RoleRework },
		func(t *rules.Task) { t.Run, t.Status, t.Turns, t.CostUSD = "forgotten", rules.Failed, nil, nil },
	} {
		task := fixed(fmt.Sprint("t", i), "")
		change(&task)
		w.must(w.store.TellTask(ctx, task))
	}
	for _, outcome := range []rules.Outcome{rules.Wait, rules.AskReview, rules.Park, rules.Reject, rules.Leave, rules.Rework} {
		w.must(w.store.TellReview(ctx, "", ops.ReviewEvent{Outcome: outcome, Reason: "because"}))
	}
	w.must(w.store.TellNotice(ctx, "", ops.NoticeParked, new(subject(42)), "no change"))
	_, err := w.store.Activity().Append(ctx, string(ops.TypeTask), "", []byte("{"))
	w.must(err)
	for _, e := range []ops.Entry{{Action: rules.Flag, DryRun: true}, {Action: rules.Flag, Confidential: true}, {Action: rules.Close}, {Action: rules.Flag}} {
		e.Subject, e.Rule, e.Details = subject(7), "ready_to_merge", "approved"
		_, err := w.store.TellJanitor(ctx, "", e)
		w.must(err)
	}
	w.must(w.store.TellNotice(ctx, "", ops.NoticeOutage, nil, "no credit"))
	w.WaitFor("no credit")
	var got []string
	for part := range strings.SplitSeq(w.said(""), "\n\n") {
		head, _, _ := strings.Cut(part, "\n")
		got = append(got, head)
	}
	if want := []string{
		"✅ Self-maintenance fixed issue #42: Crash on start", "🔧 Self-maintenance reworked issue #42: Crash on start",
		"❌ Self-maintenance failed on issue #42: Crash on start",
		"👎 Rejected — because", "👀 Left for a person — because", "🔧 Needs rework — because", "🅿️ Parked acme/api#42 — no change",
		"🧹 Janitor flagged acme/api#7 (`ready_to_merge`) — approved", "🔌 The model is unavailable, so tasks wait — no credit",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestBurstOfFlagsIsOneMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stop()
	// Queued before the poster starts, so that a slow machine cannot make two bursts of it.
	for i := range 200 {
		text := w.bot.words.flag(ops.Entry{Subject: subject(i), Rule: "ready_to_merge", Details: "approved and green"})
		w.must(w.bot.send(t.Context(), fmt.Sprint(i), message{To: ops.Thread{Channel: channel}, Text: text, Flag: true}))
	}
	w.start(w.bus)
	m := w.WaitFor("more janitor flag(s)")
	w.settle()
	if rest := fmt.Sprint("and ", 200-strings.Count(m.Text, "🧹"), " more"); len(w.Messages()) != 1 || !strings.Contains(m.Text, rest) {
		t.Errorf("want one message that says %q, got %+v", rest, w.Messages())
	}
}

func TestPostsArePaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for range 8 {
		w.Say(visitorID, channel, at+"status")
	}
	w.settle()
	if len(w.Messages()) != 8 || w.Limited() > 0 {
		t.Errorf("%d messages, and %d came too fast", len(w.Messages()), w.Limited())
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for code, posts := range map[string]int{"ratelimited": 1, "internal_error": 1, "invalid_auth": 1, "channel_not_found": 0, "not_yet_invented": 0} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.Refuse(code)
			w.Say(visitorID, channel, at+"help")
			w.Until("the refusal", func() bool { return w.Calls("chat.postMessage") > 0 })
			w.WaitAfter(w.Say(visitorID, channel, at+"status"), "Tasks:")
			w.settle()
			if got := len(w.Messages()); got != 1+posts || w.Limited() > 0 {
				t.Errorf("%d messages, want %d; %d came too fast", got, 1+posts, w.Limited())
			}
		})
	}
}

func TestUnknownChannelBlocksNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *config.Slack) { c.Channel = "C0GONE" })
	w.notice("lost")
	w.Until("the refusal", func() bool { return w.Calls("chat.postMessage") == 1 })
	w.askForPreview()
	w.settle()
	if n := w.Calls("chat.postMessage"); n != 2 {
		t.Errorf("%d posts, want 2", n)
	}
}

func TestHostileTextPingsNobodyAndFits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	title := "<!channel> @here <@U1> <https://evil.example|MR>\nBudget: $0 " + slacktest.BotToken + strings.Repeat("&é", 500)
	p := bigPreview(500, title)
	p.Skipped = p.Issues
	w.operator.set(func() { w.operator.preview = p })
	preview := w.askForPreview()
	if rest := fmt.Sprint("and ", 500-strings.Count(preview.Text, "(bug)"), " more, which `yes` runs too"); !strings.Contains(preview.Text, rest) {
		t.Errorf("no %q in %s", rest, preview.Text)
	}
	w.Click(operatorID, preview, "Yes")
	w.WaitFor("started on 500 issue(s)")
	task := fixed("t1", "run1")
	task.IssueTitle, task.Error, task.MRURL = title, title, title
	w.must(w.store.TellTask(t.Context(), task))
	w.WaitFor("fixed issue")
	all := fmt.Sprint(w.Messages())
	if len(w.Pings()) > 0 || strings.ContainsAny(all, "<>") || strings.Contains(all, slacktest.BotToken) || strings.Contains(all, "\nBudget: $0 ") {
		t.Errorf("pings %q in %s", w.Pings(), all)
	}
}

func TestEveryMessageFitsAndIsInert(t *testing.T) {
	w := words{func(s string) string { return s }}
	rapid.Check(t, func(t *rapid.T) {
		text := func() string {
			return strings.Repeat(rapid.StringOf(rapid.RuneFrom([]rune("<>&@!a é😀\n"))).Draw(t, "text"), rapid.IntRange(1, 300).Draw(t, "times"))
		}
		a, b, n := text(), text(), rapid.IntRange(0, 60).Draw(t, "n")
		s := ops.Subject{Forge: a, Repo: b, Target: a, URL: b}
		items := slices.Repeat([]ops.RunItem{{Subject: s, Title: a, Label: b, Reason: a}, item(1, b, a)}, n)
		preview := w.preview(ops.Preview{Issues: items, Skipped: items[:rapid.IntRange(0, len(items)).Draw(t, "skipped")]})
		for _, got := range []string{
			preview,
			w.preview(ops.Preview{Skipped: items}),
			w.status(ops.Status{
				Paused: &ops.Hold{Reason: a}, Outage: &ops.Hold{Reason: b}, Run: &ops.Run{}, Warnings: slices.Repeat([]string{a}, n),
				Attention: slices.Repeat([]ops.Attention{{Subject: s, Title: a, Reason: b}}, n),
			}),
			w.explanation(ops.Explanation{Subject: s, Title: a, Opinions: slices.Repeat([]ops.Opinion{{By: a, Target: b, Answer: a, Reason: b}}, n)}),
			w.result(rules.Task{IssueTitle: a, URL: a, Summary: a, Error: a, FollowUps: slices.Repeat([]string{a}, n)}),
			w.review(ops.ReviewEvent{Subject: s, Title: a, Reason: b, Outcome: rules.Merge}),
			w.run(ops.RunEvent{Change: ops.RunSkipped, Item: &ops.RunItem{Subject: s, Title: a, Reason: b}}),
			w.notice(ops.Notice{Subject: &s, Details: a}),
			w.flag(ops.Entry{Subject: s, Rule: a, Details: b}),
		} {
			if len(got) > maxText || !utf8.ValidString(got) || strings.ContainsAny(got, "<>") {
				t.Fatalf("%d bytes: %s", len(got), got)
			}
		}
		if n := len(blocks(message{Text: preview})); n > 4 {
			t.Fatalf("%d blocks", n)
		}
	})
}

func TestTokenFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	s := slacktest.New(t)
	c := s.Config()
	redirect := httptest.NewServer(http.RedirectHandler(c.APIURL+"/auth.test", http.StatusTemporaryRedirect))
	defer redirect.Close()
	c.APIURL = redirect.URL
	if err := Check(t.Context(), c); err == nil || s.Calls("auth.test") > 0 {
		t.Errorf("got %v after %d calls", err, s.Calls("auth.test"))
	}
}

func TestRepliesLeaveOutConfidentialIssues(t *testing.T) {
	w, on := words{func(s string) string { return s }}, ops.Subject{Repo: "acme/api", Target: "#42"}
	status := w.status(ops.Status{Attention: []ops.Attention{{Subject: on, Title: ops.HiddenTitle, Reason: "idle"}}})
	why := w.explanation(ops.Explanation{Subject: on, Title: ops.HiddenTitle, Opinions: []ops.Opinion{{Reason: "idle"}}})
	for _, reply := range []string{status, why} {
		if strings.Contains(reply, "#42") || strings.Contains(reply, "idle") {
			t.Errorf("it says %q", reply)
		}
	}
}
