package main

import (
	"context"
	"fmt"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
	"minh/server/client"
)

const runPoll = time.Second

// watcher prints a run's progress.
type watcher struct {
	service       *client.Client
	out, progress *term.Printer
	told          map[string]ops.ItemStatus // by target
}

// follow returns the run once it has finished. The stored run is the truth; events only say when to read it early.
func (w watcher) follow(ctx context.Context, id string) (ops.Run, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer w.progress.Progress("")
	changed := make(chan struct{}, 1)
	go w.listen(ctx, changed)

	for {
		run, err := w.service.Run(ctx, id)
		if err != nil {
			return run, err // with no retry: once the service has gone, its port may be another program's
		}
		w.show(ctx, run)
		if !run.FinishedAt.IsZero() {
			return run, nil
		}
		select {
		case <-ctx.Done():
			return run, ctx.Err()
		case <-changed:
		case <-time.After(runPoll):
		}
	}
}

func (w watcher) listen(ctx context.Context, changed chan<- struct{}) {
	status, err := w.service.Status(ctx)
	if err != nil {
		return
	}
	// If the stream fails, polling goes on alone.
	_ = w.service.Follow(ctx, status.LastEvent, func(e ops.Event) error {
		if e.Type == ops.TypeRun || e.Type == ops.TypeTask {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		return nil
	})
}

func (w watcher) show(ctx context.Context, run ops.Run) {
	w.progress.Progress("")
	for i, item := range run.Items {
		if item.Status != ops.ItemPending && item.Status != w.told[item.Ref()] {
			w.told[item.Ref()] = item.Status
			w.tell(ctx, fmt.Sprintf("[%d/%d]", i+1, run.Total), item)
		}
	}
	w.progress.Progress(fmt.Sprintf("%d of %d done, $%.2f of $%.2f, %s", run.SuccessCount+run.FailureCount+run.SkippedCount, run.Total,
		run.CostUSD, run.BudgetUSD, span(time.Since(run.StartedAt))))
}

func (w watcher) tell(ctx context.Context, place string, item ops.RunItem) {
	word := map[ops.ItemStatus]term.Span{
		ops.ItemRunning: term.Cyan.Of("working"), ops.ItemSuccess: term.Green.Of("fixed  "),
		ops.ItemFailed: term.Red.Of("failed "), ops.ItemSkipped: term.Yellow.Of("skipped"),
	}[item.Status]
	w.out.Printf("%s %s %s  %s\n", term.Dim.Of(place), word, term.Bold.Of(item.Repo+item.Target), item.Title)
	if item.Status == ops.ItemRunning {
		return
	}
	indent := len(place) + 1
	if item.Reason != "" {
		w.out.Paragraph(indent, plain(item.Reason))
	}
	if item.MRURL != "" {
		w.out.Paragraph(indent, plain("MR: "+item.MRURL))
	}
	if item.Task == "" {
		return
	}
	if t, err := w.service.Task(ctx, item.Task); err == nil {
		w.out.Paragraph(indent, term.Dim.Of(fmt.Sprintf("Turns: %s | Time: %s | Cost: %s | minh logs %s", turns(t), elapsed(t), cost(t), t.ID)))
	}
}
