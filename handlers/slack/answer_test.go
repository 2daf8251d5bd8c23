package slack

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"minh/bus/bustest"
	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/slack/slacktest"
)

func TestYesRunsExactlyThePreview(t *testing.T) {
	transports(t, func(t *testing.T, w *world) {
		ask := w.Say(visitorID, channel, at+"Could you work on your backlog, please?")
		preview := w.WaitAfter(ask, "Preview")
		want := "🔍 Self-Maintenance Preview — 2 qualifying issue(s):\n  • #42 Crash on start  (bug)\n  • #58 Add paging  (enhancement)\n" +
			"Budget: $2.00 | Max turns: 45\nReply `yes` to proceed or `no` to cancel."
		if preview.Text != want || strings.Join(preview.Sections, "") != want {
			t.Errorf("got %+v, want %q", preview, want)
		}
		w.operator.set(func() { w.operator.preview.Issues = []ops.RunItem{item(99, "Newer", "bug")} })
		w.restart()
		w.Deliver(ask)
		answer := w.Reply(operatorID, ask, "Yes!")
		w.WaitAfter(answer, "started on 2 issue(s)")
		w.Deliver(answer)
		w.Reply(operatorID, ask, "yes")
		w.Click(operatorID, preview, "Yes")
		w.wantStarts(1)
		w.wantCalls(w.operator.callsOf("preview"), "preview []")
		if got := w.Messages(); len(got) != 2 {
			t.Errorf("repeats were answered: %+v", got)
		}
		w.WaitAfter(w.Reply(operatorID, ask, "stop"), "already started")
	})
}

func TestButtons(t *testing.T) {
	transports(t, func(_ *testing.T, w *world) {
		dropped := w.askForPreview()
		w.Click(operatorID, dropped, "No")
		w.WaitAfter(dropped, "Nothing was started")
		w.Click(operatorID, dropped, "Yes")
		w.WaitAfter(dropped, "no longer open")

		newer := w.WaitAfter(w.Reply(operatorID, dropped, "run self-maintenance"), "Preview")
		w.ahead.Add(int64(time.Minute))
		w.Click(operatorID, dropped, "Yes")
		w.WaitAfter(newer, "has replaced that one")
		w.wantStarts(0)
		w.Click(operatorID, newer, "Yes")
		w.Click(operatorID, newer, "Yes")
		w.wantStarts(1)
	})
}

func TestPreviewLastsTenMinutes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first, second := w.askForPreview(), w.askForPreview()
	w.ahead.Store(int64(8 * time.Minute))
	w.WaitAfter(w.Reply(operatorID, first, "yes"), "started on")
	w.ahead.Store(int64(10*time.Minute + time.Second))
	w.WaitAfter(w.Reply(operatorID, second, "yes"), "expired")
	w.wantStarts(1)
}

func TestEmptyPreviewStartsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.askForPreview()
	skipped := item(7, "Rewrite", "bug")
	skipped.Reason = "it has the label complex"
	w.operator.set(func() { w.operator.preview = ops.Preview{Skipped: []ops.RunItem{skipped}} })
	empty := w.WaitAfter(w.Reply(operatorID, old, "fix acme/api#7"), "#7 Rewrite — it has the label complex")
	if len(empty.Buttons) > 0 {
		t.Error("an empty preview has buttons")
	}
	w.WaitAfter(w.Reply(operatorID, old, "yes"), "no longer open")
	w.wantStarts(0)
	w.wantCalls(w.operator.callsOf("preview"), "preview []", "preview [acme/api#7]")
}

func TestSlowPreviewHoldsUpNothingAndCannotBeConfirmedUnseen(t *testing.T) {
	transports(t, func(_ *testing.T, w *world) {
		forge := make(chan struct{})
		w.operator.set(func() { w.operator.forge = forge })
		ask := w.Say(operatorID, channel, at+"check your issues")
		w.Reply(operatorID, ask, "yes")
		w.WaitAfter(w.Reply(operatorID, ask, at+"pause"), "Paused")
		w.restart()
		close(forge)
		w.WaitAfter(ask, "came before the preview")
		w.wantStarts(0)
		w.Reply(operatorID, ask, "yes")
		w.wantStarts(1)
	})
}

func TestPreviewThatSlackRefusedCannotBeConfirmed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Refuse("invalid_blocks")
	ask := w.Say(operatorID, channel, at+"run self-maintenance")
	w.settle()
	w.WaitAfter(w.Reply(operatorID, ask, "yes"), "nothing was started")
	w.wantStarts(0)
}

func TestOnlyARefusedStartCanBeConfirmedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operator.set(func() {
		w.operator.failures = []error{ops.Refuse(ops.ErrConflict, "a run is under way on host-b"), errors.New("timed out")}
	})
	preview := w.askForPreview()
	for _, want := range []string{"🚫 a run is under way on host-b", "That failed: timed out", "`status` shows whether"} {
		w.WaitAfter(w.Reply(operatorID, preview, "yes"), want)
	}
	w.wantStarts(2)
}

func TestCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for text, want := range map[string]string{
		"status":                     "Spent today: $1.50 of $20.00\nNeeds a person — 1:\n  • acme/api#9 Slow start — three attempts failed",
		"why acme/api#42?":           "`dispatch`: refused — it is blocked",
		"why acme/web#1":             "🚫 there is no acme/web#1",
		"cancel acme/api#42":         "Parking acme/api#42",
		"retry acme/api!7":           "acme/api!7 starts afresh.",
		"Don't run self-maintenance": "I did nothing",
		"yes":                        "No preview is waiting",
	} {
		w.WaitAfter(w.Say(operatorID, slacktest.Direct, text), want)
	}
	w.wantCalls(w.operator.callsOf("preview", "start"))
}

func TestStoredRequestsAreAnsweredInOrderAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stop()
	var want []string
	for i := range 9 {
		v := []string{"pause", "resume"}[i%2]
		w.Say(operatorID, channel, at+v)
		want = append(want, v+" by Slack user "+operatorID)
	}
	w.SetDown(true)
	w.start(w.bus)
	w.Until("every order", func() bool { return len(w.operator.callsOf("")) == len(want) })
	w.wantCalls(w.operator.callsOf(""), want...)
}

func TestWhoMayChangeThings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		operators      []string
		channel, where string
		want           string
	}{
		"an operator anywhere": {[]string{"u0visitor"}, channel, slacktest.Direct, "Paused"},
		"not an operator":      {[]string{operatorID}, channel, channel, "does not list you (U0VISITOR)"},
		"anyone in channel":    {nil, channel, channel, "Paused"},
		"in a named channel":   {nil, "#Minh", channel, "Paused"},
		"another channel":      {nil, channel, slacktest.OtherChannel, "only in minh's channel"},
		"not the named one":    {nil, "minh", slacktest.Direct, "only in minh's channel"},
		"nothing is set":       {nil, "", channel, "Nobody may"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, func(s *config.Slack) { s.Operators, s.Channel = c.operators, c.channel })
			w.WaitAfter(w.Say(visitorID, c.where, at+"pause"), c.want)
			if paused := len(w.operator.callsOf("pause")) == 1; paused != (c.want == "Paused") {
				t.Errorf("paused: %v", paused)
			}
		})
	}
}

func TestVisitorChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	preview := w.askForPreview()
	for _, text := range []string{"yes", "no", "resume", "cancel #42", "retry #42"} {
		w.Reply(visitorID, preview, text)
	}
	w.Click(visitorID, preview, "Yes")
	w.Click(visitorID, preview, "Yes")
	w.wantStarts(0)
	w.wantCalls(w.operator.callsOf("resume", "cancel", "retry"))
	if n := strings.Count(fmt.Sprint(w.Messages()), "Only operators"); n != 6 {
		t.Errorf("%d refusals, want 6", n)
	}
	w.Click(operatorID, preview, "Yes")
	w.wantStarts(1)
}

func TestWhatIsNotForMinhCausesNothing(t *testing.T) {
	transports(t, func(t *testing.T, w *world) {
		preview := w.askForPreview()
		w.Until("the bot to know itself", func() bool { return w.bot.self.Load() != nil })
		chat := w.Say(operatorID, channel, "pause")
		w.Reply(operatorID, chat, "pause")
		w.Reply(operatorID, preview, "that looks long")
		w.Reply(operatorID, preview, "<@U0VISITOR> yes")
		for i, fields := range []string{
			`"type":"message","user":"U0OPERATOR","bot_id":"B1"`,
			`"type":"message","user":"U0MINH"`,
			`"type":"message","user":"U0OPERATOR","subtype":"message_changed"`,
			`"type":"app_mention","user":"U0OPERATOR","edited":{"ts":"1"}`,
			`"type":"not_yet_invented","user":{"id":"U0OPERATOR"}`,
		} {
			w.SendEvent(fmt.Appendf(nil, `{"type":"event_callback","event":{%s,"text":"yes","channel":%q,"thread_ts":%q,"ts":"1900000000.00000%d"}}`,
				fields, channel, preview.Thread, i))
		}
		w.wantStarts(0)
		if got := w.Messages(); len(got) != 1 || len(w.operator.callsOf("pause")) > 0 {
			t.Errorf("the bot joined in: %+v", got)
		}
	})
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	w, unset := newWorld(t), newWorld(t, socketMode)
	pause := slacktest.Event("app_mention", slacktest.Message{User: operatorID, Channel: channel, TS: "1.000001", Text: at + "pause"})
	now, secret := time.Now(), slacktest.SigningSecret
	send := func(h http.Handler, header http.Header, body []byte) *httptest.ResponseRecorder {
		r, answer := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		r.Header = header
		h.ServeHTTP(answer, r)
		return answer
	}
	for _, h := range []http.Handler{w.bot.Events(), w.bot.Actions()} {
		for name, header := range map[string]http.Header{
			"none":         {},
			"wrong secret": slacktest.Sign("other", now, pause),
			"other body":   slacktest.Sign(secret, now, []byte("{}")),
			"old":          slacktest.Sign(secret, now.Add(-6*time.Minute), pause),
			"future":       slacktest.Sign(secret, now.Add(time.Hour), pause),
		} {
			if got := send(h, header, pause).Code; got != http.StatusUnauthorized {
				t.Errorf("signature %s: %d", name, got)
			}
		}
		for want, body := range map[int][]byte{400: []byte("payload={"), 413: make([]byte, maxBody+1)} {
			if got := send(h, slacktest.Sign(secret, now, body), body).Code; got != want {
				t.Errorf("got %d, want %d", got, want)
			}
		}
	}
	if got := send(unset.bot.Events(), slacktest.Sign("", now, pause), pause).Code; got != http.StatusUnauthorized {
		t.Errorf("with no signing secret: %d", got)
	}
	handshake := []byte(`{"type":"url_verification","challenge":"abc"}`)
	if got := send(w.bot.Events(), slacktest.Sign(secret, now, handshake), handshake); got.Code != 200 || got.Body.String() != "abc" {
		t.Errorf("handshake: %d %q", got.Code, got.Body)
	}
	w.settle()
	w.wantCalls(w.operator.callsOf(""))

	w.stop()
	w.must(w.bus.Close())
	if got := send(w.bot.Events(), slacktest.Sign(secret, now, pause), pause).Code; got != http.StatusServiceUnavailable {
		t.Errorf("with no store: %d", got)
	}
}

func TestSocketComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, socketMode)
	preview := w.askForPreview()
	w.Disconnect()
	w.WaitAfter(w.Say(visitorID, channel, at+"status"), "Tasks:")
	w.SetDown(true)
	tried := w.Calls("apps.connections.open")
	w.Until("a failed reconnection", func() bool { return w.Calls("apps.connections.open") > tried })
	w.SetDown(false)
	w.Click(operatorID, preview, "Yes")
	w.wantStarts(1)
}

func TestReplicasActOnce(t *testing.T) {
	cluster := bustest.NewCluster(t, 1)
	w := worldOn(t, cluster.Open(), socketMode)
	w.start(cluster.Open())
	w.Until("both replicas", func() bool { return w.Sockets() == 2 })
	preview := w.askForPreview()
	w.Reply(operatorID, preview, at+"yes")
	w.Click(operatorID, preview, "Yes")
	w.WaitAfter(preview, "started on")
	w.WaitAfter(w.Reply(operatorID, preview, "no"), "already started")
	w.wantStarts(1)
	if got := w.Messages(); len(got) != 3 {
		t.Errorf("want three messages, got %+v", got)
	}
}

// BenchmarkAcknowledge times an event from its POST to its 200, while the forge does not answer.
func BenchmarkAcknowledge(b *testing.B) {
	w := newWorld(b)
	w.operator.set(func() { w.operator.forge = make(chan struct{}) })
	for b.Loop() {
		w.Say(operatorID, slacktest.Direct, "run self-maintenance")
	}
}

// BenchmarkPreview times a preview of 300 issues from the mention to the post, with the pacing left out.
func BenchmarkPreview(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		w := newWorld(b)
		w.operator.set(func() { w.operator.preview = bigPreview(300, "An ordinary title of an ordinary length") })
		b.StartTimer()
		w.askForPreview()
	}
}
