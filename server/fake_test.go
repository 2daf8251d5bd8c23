package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"minh/handlers/ops"
	"minh/rules"
)

// answers is what the fake Operator says. The zero value is a service that has done nothing.
type answers struct {
	status      ops.Status
	history     []ops.Entry
	tasks       []rules.Task
	logs        ops.Logs
	explanation ops.Explanation
	preview     ops.Preview
	run         ops.Run
	progress    []ops.SweepProgress
	report      ops.SweepReport
	err         error
}

type call struct {
	Method string
	Args   []any
}

// operator gives its answers, and keeps the last call that was not the dashboard's polling.
type operator struct {
	activity *activity
	mu       sync.Mutex
	answers  answers
	last     call
	// midSweep runs between a sweep's progress and its report.
	midSweep func()
}

func (o *operator) change(f func(*answers)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f(&o.answers)
}

func (o *operator) now() (a answers) {
	o.change(func(current *answers) { a = *current })
	return a
}

func (o *operator) called(method string, args ...any) answers {
	o.change(func(*answers) { o.last = call{method, args} })
	return o.now()
}

func (o *operator) lastCall() (c call) {
	o.change(func(*answers) { c = o.last })
	return c
}

func (o *operator) Status(ctx context.Context) (ops.Status, error) {
	a := o.now()
	a.status.LastEvent, _ = o.activity.LastEvent(ctx)
	return a.status, a.err
}

func (o *operator) History(_ context.Context, q ops.HistoryQuery) ([]ops.Entry, error) {
	a := o.called("History", q)
	return a.history, a.err
}

func (o *operator) Tasks(_ context.Context, q ops.TaskQuery) ([]rules.Task, error) {
	if q.Repo != "" {
		o.called("Tasks", q)
	}
	a := o.now()
	return a.tasks, a.err
}

func (o *operator) Task(_ context.Context, id string) (rules.Task, error) {
	return o.called("Task", id).task(id)
}

func (a answers) task(id string) (rules.Task, error) {
	if i := slices.IndexFunc(a.tasks, func(t rules.Task) bool { return t.ID == id }); i >= 0 {
		return a.tasks[i], a.err
	}
	return rules.Task{}, a.err
}

func (o *operator) Logs(_ context.Context, id string) (ops.Logs, error) {
	a := o.called("Logs", id)
	return a.logs, a.err
}

func (o *operator) ReportTask(_ context.Context, r ops.TaskReport) (rules.Task, error) {
	return o.called("ReportTask", r).task(r.ID)
}

func (o *operator) Explain(_ context.Context, target string) (ops.Explanation, error) {
	a := o.called("Explain", target)
	return a.explanation, a.err
}

func (o *operator) Sweep(_ context.Context, r ops.SweepRequest) (ops.SweepReport, error) {
	a := o.called("Sweep", r.Projects, r.Mode)
	var projects sync.WaitGroup
	for _, p := range a.progress {
		if r.Progress != nil {
			projects.Go(func() { r.Progress(p) })
		}
	}
	projects.Wait()
	if o.midSweep != nil {
		o.midSweep()
	}
	return a.report, a.err
}

func (o *operator) Preview(_ context.Context, targets []string) (ops.Preview, error) {
	a := o.called("Preview", targets)
	return a.preview, a.err
}

func (o *operator) StartRun(_ context.Context, r ops.RunRequest) (ops.Run, error) {
	a := o.called("StartRun", r)
	return a.run, a.err
}

func (o *operator) Run(_ context.Context, id string) (ops.Run, error) {
	a := o.called("Run", id)
	return a.run, a.err
}

func (o *operator) Pause(_ context.Context, by string) error {
	o.change(func(a *answers) { a.status.Paused = &ops.Hold{Since: minutesAgo(0), Reason: "paused by " + by} })
	return o.called("Pause", by).err
}

func (o *operator) Resume(_ context.Context, by string) error {
	o.change(func(a *answers) { a.status.Paused = nil })
	return o.called("Resume", by).err
}

func (o *operator) Cancel(_ context.Context, target, by string) (string, error) {
	return "Cancelled " + target, o.called("Cancel", target, by).err
}

func (o *operator) Retry(_ context.Context, target, by string) (string, error) {
	return "Retrying " + target, o.called("Retry", target, by).err
}

// activity is a stream in memory.
type activity struct {
	mu      sync.Mutex
	events  []ops.Event
	last    uint64
	breaks  int
	away    bool
	changed chan struct{}
	follows atomic.Int64 // ever begun
	open    atomic.Int64
}

var errAway = errors.New("nats://user:password@store is away")

func (a *activity) change(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *activity) publish(kind ops.EventType, envelope any) {
	text, _ := json.Marshal(envelope)
	a.change(func() {
		a.last++
		a.events = append(a.events, ops.Event{ID: a.last, Type: kind, JSON: text})
	})
}

func (a *activity) publishMany(n int) {
	for i := range n {
		a.publish(ops.TypeNotice, ops.Notice{Details: fmt.Sprint(i)})
	}
}

func (a *activity) LastEvent(context.Context) (uint64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.away {
		return 0, errAway
	}
	return a.last, nil
}

func (a *activity) Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error {
	a.mu.Lock()
	breaks := a.breaks
	a.mu.Unlock()
	a.follows.Add(1)
	a.open.Add(1)
	defer a.open.Add(-1)
	for {
		a.mu.Lock()
		events, changed, broken := a.events, a.changed, a.breaks != breaks
		a.mu.Unlock()
		if broken {
			return errAway
		}
		for _, e := range events {
			if e.ID > after {
				if err := fn(e); err != nil {
					return err
				}
				after = e.ID
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

type intake struct {
	deliver func(ctx context.Context, header http.Header, body []byte) (bool, error)
	ready   error
}

func (i intake) Deliver(ctx context.Context, _ string, header http.Header, body []byte) (bool, error) {
	if i.deliver == nil {
		return true, nil
	}
	return i.deliver(ctx, header, body)
}

func (i intake) Ready(context.Context) error { return i.ready }
