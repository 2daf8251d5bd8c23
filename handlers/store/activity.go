package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"minh/bus"
	"minh/handlers/ops"
	"minh/rules"
)

// Each Tell appends to the activity stream. A step that is repeated after a crash gives the same
// once, so the stream drops the second.

type envelope interface {
	ops.Entry | ops.TaskEvent | ops.ReviewEvent | ops.RunEvent | ops.Notice
}

func tell[T envelope](ctx context.Context, s *Store, kind ops.EventType, once string, event T) (uint64, error) {
	data, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	return s.activity.Append(ctx, string(kind), once, data)
}

// TellJanitor adds an entry to the history, and returns it with its id.
func (s *Store) TellJanitor(ctx context.Context, once string, e ops.Entry) (_ ops.Entry, err error) {
	e.Type = ops.TypeJanitor
	e.ID, err = tell(ctx, s, e.Type, once, e)
	return e, err
}

// TellTask announces a task's status.
func (s *Store) TellTask(ctx context.Context, task rules.Task) error {
	once := task.ID + " " + string(task.Status)
	if task.External {
		once = ""
	}
	_, err := tell(ctx, s, ops.TypeTask, once, ops.TaskEvent{Type: ops.TypeTask, Task: task, TS: time.Now().UTC()})
	return err
}

// TellReview announces an outcome of the gate.
func (s *Store) TellReview(ctx context.Context, once string, e ops.ReviewEvent) error {
	e.Type, e.TS = ops.TypeReview, time.Now().UTC()
	_, err := tell(ctx, s, e.Type, once, e)
	return err
}

// TellRun announces a step of a requested run. item may be nil.
func (s *Store) TellRun(ctx context.Context, change ops.RunChange, run ops.Run, item *ops.RunItem) error {
	once := run.ID + " " + string(change)
	if item != nil {
		once += " " + item.Ref()
	}
	run.Items = nil
	_, err := tell(ctx, s, ops.TypeRun, once, ops.RunEvent{Type: ops.TypeRun, Change: change, Run: run, Item: item, TS: time.Now().UTC()})
	return err
}

// TellNotice announces something to operators. subject may be nil.
func (s *Store) TellNotice(ctx context.Context, once string, kind ops.NoticeKind, subject *ops.Subject, details string) error {
	_, err := tell(ctx, s, ops.TypeNotice, once, ops.Notice{Type: ops.TypeNotice, Kind: kind, Subject: subject, Details: details, TS: time.Now().UTC()})
	return err
}

// Activity is the stream itself, for a durable consumer. See Event.
func (s *Store) Activity() *bus.Log { return s.activity }

// Event is a record's public form. Its id is known only once it is stored, so it is added here.
func Event(r bus.Record) ops.Event {
	return ops.Event{ID: r.Seq, Type: ops.EventType(r.Kind), JSON: fmt.Appendf(nil, `{"id":%d,%s`, r.Seq, r.Data[1:])}
}

// LastEvent is the id of the latest event.
func (s *Store) LastEvent(ctx context.Context) (uint64, error) { return s.activity.Last(ctx) }

// Follow calls fn with each event after an id, until ctx ends or fn fails.
func (s *Store) Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error {
	return s.activity.Follow(ctx, after, nil, func(r bus.Record) error { return fn(Event(r)) })
}
