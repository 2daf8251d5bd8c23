package slack

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/slack/slacktest"
	"minh/handlers/store"
)

const (
	operatorID = "U0OPERATOR"
	visitorID  = "U0VISITOR"
	channel    = slacktest.Channel
	at         = slacktest.Mention + " "
)

// operator is an Operator in memory, which announces its runs as the service does.
type operator struct {
	ops.Operator
	store *store.Store

	mu       sync.Mutex
	preview  ops.Preview
	forge    chan struct{} // if not nil, a preview waits for it
	failures []error       // of the next calls of StartRun
	calls    []string
	runs     map[string]ops.Run
}

func (o *operator) called(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls = append(o.calls, fmt.Sprintf(format, args...))
}

func (o *operator) callsOf(prefixes ...string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.calls), func(c string) bool {
		return !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(c, p) })
	})
}

func (o *operator) set(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

func (o *operator) Preview(ctx context.Context, targets []string) (ops.Preview, error) {
	o.called("preview %v", targets)
	o.mu.Lock()
	p, forge := o.preview, o.forge
	o.mu.Unlock()
	if forge != nil {
		select {
		case <-forge:
		case <-ctx.Done():
		}
	}
	return p, ctx.Err()
}

func (o *operator) StartRun(ctx context.Context, r ops.RunRequest) (ops.Run, error) {
	o.called("start %v by %s", r.Targets, r.By)
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.failures) > 0 {
		err := o.failures[0]
		o.failures = o.failures[1:]
		return ops.Run{}, err
	}
	run := ops.Run{ID: fmt.Sprint("run", len(o.runs)+1), By: r.By, Thread: r.Thread, Total: len(r.Targets), BudgetUSD: 2}
	o.runs[run.ID] = run
	return run, o.store.TellRun(ctx, ops.RunStarted, run, nil)
}

func (o *operator) Run(_ context.Context, id string) (ops.Run, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if run, ok := o.runs[id]; ok {
		return run, nil
	}
	return ops.Run{}, ops.ErrNotFound
}

func (o *operator) Status(context.Context) (ops.Status, error) {
	return ops.Status{
		Ready: true, SelfMaintenance: true, Running: 1, Spend: ops.Spend{SpentUSD: 1.5, LimitUSD: 20}, AttentionTotal: 1,
		Attention: []ops.Attention{{Subject: subject(9), Title: "Slow start", Reason: "three attempts failed"}},
	}, nil
}

func (o *operator) Explain(_ context.Context, target string) (ops.Explanation, error) {
	if target != "acme/api#42" {
		return ops.Explanation{}, ops.Refuse(ops.ErrNotFound, "there is no "+target)
	}
	return ops.Explanation{Subject: subject(42), Opinions: []ops.Opinion{{By: "dispatch", Answer: "refused", Reason: "it is blocked"}}}, nil
}

func (o *operator) Pause(_ context.Context, by string) error {
	o.called("pause by %s", by)
	return nil
}

func (o *operator) Resume(_ context.Context, by string) error {
	o.called("resume by %s", by)
	return nil
}

func (o *operator) Cancel(_ context.Context, target, _ string) (string, error) {
	o.called("cancel %s", target)
	return "Parking " + target, nil
}

func (o *operator) Retry(_ context.Context, target, _ string) (string, error) {
	o.called("retry %s", target)
	return target + " starts afresh.", nil
}

func subject(n int) ops.Subject {
	return ops.Subject{Forge: "main", Repo: "acme/api", Target: fmt.Sprint("#", n), URL: fmt.Sprint("https://code.example.com/acme/api/issues/", n)}
}

func item(n int, title, label string) ops.RunItem {
	return ops.RunItem{Subject: subject(n), Issue: n, Title: title, Label: label}
}

// world is a workspace, a store and an operator, which outlast the bots that a test starts.
type world struct {
	*slacktest.Server
	t        testing.TB
	config   *config.Config
	bus      *bus.Bus
	store    *store.Store
	operator *operator
	ahead    atomic.Int64 // of the bots' clock
	bot      *Bot
	stop     func()
}

func socketMode(c *config.Slack) { c.AppToken, c.SigningSecret = slacktest.AppToken, "" }

func newWorld(t testing.TB, settings ...func(*config.Slack)) *world {
	return worldOn(t, bustest.Embedded(t), settings...)
}

func worldOn(t testing.TB, b *bus.Bus, settings ...func(*config.Slack)) *world {
	w := &world{Server: slacktest.New(t), t: t, config: config.Default(), bus: b}
	w.config.Slack = w.Config()
	w.config.Slack.Operators = []string{operatorID}
	for _, set := range settings {
		set(&w.config.Slack)
	}
	var err error
	w.store, err = store.Open(t.Context(), b)
	w.must(err)
	w.operator = &operator{store: w.store, runs: map[string]ops.Run{}, preview: ops.Preview{
		Issues: []ops.RunItem{item(42, "Crash on start", "bug"), item(58, "Add paging", "enhancement")}, BudgetUSD: 2, MaxTurns: 45,
	}}
	w.start(b)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// open returns a bot that takes requests, and does not yet work on them.
func (w *world) open(b *bus.Bus) *Bot {
	activity, err := bus.OpenLog(w.t.Context(), b, "activity", store.Retention)
	w.must(err)
	bot, err := Open(w.t.Context(), Options{
		Config: config.Fixed(w.config), Operator: w.operator, Bus: b, Activity: activity, Log: slog.New(slog.DiscardHandler),
	})
	w.must(err)
	bot.now = func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }
	if w.config.Slack.AppToken == "" {
		mux := http.NewServeMux()
		mux.Handle("POST /slack/events", bot.Events())
		mux.Handle("POST /slack/actions", bot.Actions())
		server := httptest.NewServer(mux)
		w.t.Cleanup(server.Close)
		w.DeliverTo(server.URL)
	}
	return bot
}

func (w *world) start(b *bus.Bus) {
	bot := w.open(b)
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error)
	go func() { done <- bot.Run(ctx) }()
	w.bot, w.stop = bot, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Errorf("Run: %v", err)
		}
	})
	w.t.Cleanup(w.stop)
}

func (w *world) restart() {
	w.stop()
	w.start(w.bus)
}

func idle[T any](q *queue[T]) bool {
	for _, s := range q.mirror.All() {
		if s.Item != nil {
			return false
		}
	}
	return true
}

// settle waits until every stored request is answered, and every stored message posted.
func (w *world) settle() {
	w.t.Helper()
	w.Until("the queues to empty", func() bool { return idle(w.bot.inbox) && idle(w.bot.outbox) })
}

func (w *world) askForPreview() slacktest.Message {
	w.t.Helper()
	return w.WaitAfter(w.Say(visitorID, channel, at+"run self-maintenance"), "Preview")
}

func (w *world) wantCalls(got []string, want ...string) {
	w.t.Helper()
	if !slices.Equal(got, want) {
		w.t.Errorf("the operator got %q, want %q", got, want)
	}
}

func (w *world) wantStarts(n int) {
	w.t.Helper()
	w.settle()
	w.wantCalls(w.operator.callsOf("start"), slices.Repeat([]string{"start [main:acme/api#42 main:acme/api#58] by Slack user " + operatorID}, n)...)
}

// transports runs a test over HTTP and over Socket Mode.
func transports(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("http", func(t *testing.T) { t.Parallel(); test(t, newWorld(t)) })
	t.Run("socket", func(t *testing.T) { t.Parallel(); test(t, newWorld(t, socketMode)) })
}
