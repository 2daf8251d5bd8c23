package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sort"
	"sync"
	"time"
	"unique"

	"minh/bus"
	"minh/handlers/ops"
	"minh/rules"
)

// history is the janitor's part of the activity stream, in memory, so that any filter is quick.
type history struct {
	mu    sync.Mutex
	rows  []row // oldest first, only ever appended to or cut at the front
	last  uint64
	err   error
	grown signal
}

// row is an ops.Entry that shares what entries repeat.
type row struct {
	id      uint64
	ts      int64
	kind    unique.Handle[rowKind]
	subject unique.Handle[ops.Subject]
	details string
}

type rowKind struct {
	rule         string
	action       rules.Action
	dryRun       bool
	confidential bool
}

func (r row) entry() ops.Entry {
	k := r.kind.Value()
	return ops.Entry{
		ID: r.id, Type: ops.TypeJanitor, Rule: k.rule, Action: k.action, Subject: r.subject.Value(),
		Details: r.details, DryRun: k.dryRun, Confidential: k.confidential, TS: time.Unix(0, r.ts).UTC(),
	}
}

func (h *history) follow(ctx context.Context, log *bus.Log) {
	for ctx.Err() == nil {
		err := log.Follow(ctx, h.last, []string{string(ops.TypeJanitor)}, h.add)
		h.mu.Lock()
		h.err = err
		h.mu.Unlock()
		h.grown.raise()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (h *history) add(r bus.Record) error {
	var e ops.Entry
	if err := json.Unmarshal(r.Data, &e); err != nil {
		return err
	}
	defer h.grown.raise()
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Seq <= h.last {
		h.rows = nil // the store was replaced
	}
	h.rows = append(since(h.rows, time.Now().Add(-Retention)), row{
		r.Seq, e.TS.UnixNano(), unique.Make(rowKind{e.Rule, e.Action, e.DryRun, e.Confidential}), unique.Make(e.Subject), e.Details,
	})
	h.last, h.err = r.Seq, nil
	return nil
}

func since(rows []row, t time.Time) []row {
	for len(rows) > 0 && rows[0].ts < t.UnixNano() {
		rows = rows[1:]
	}
	return rows
}

// rows returns the history, with everything that any replica has added so far.
func (s *Store) rows(ctx context.Context) ([]row, error) {
	want, err := s.activity.LastOf(ctx, string(ops.TypeJanitor))
	for h := &s.history; err == nil; {
		grown := h.grown.next()
		h.mu.Lock()
		rows, last := h.rows, h.last
		err = h.err
		h.mu.Unlock()
		if last >= want {
			return since(rows, time.Now().Add(-Retention)), nil
		}
		if err == nil {
			select {
			case <-ctx.Done():
				err = context.Cause(ctx)
			case <-grown:
			}
		}
	}
	return nil, err
}

// History lists the janitor's actions, newest first.
func (s *Store) History(ctx context.Context, q ops.HistoryQuery) ([]ops.Entry, error) {
	rows, err := s.rows(ctx)
	if q.Before > 0 {
		rows = rows[:sort.Search(len(rows), func(i int) bool { return rows[i].id >= q.Before })]
	}
	want, limit := parseFilter(q.Repo, q.Target), cmp.Or(q.Limit, ops.DefaultLimit)
	found := []ops.Entry{}
	for _, r := range slices.Backward(rows) {
		if len(found) == limit {
			break
		}
		k, on := r.kind.Value(), r.subject.Value()
		if (q.Rule == "" || k.rule == q.Rule) && (q.Action == "" || k.action == q.Action) && (q.DryRun == nil || k.dryRun == *q.DryRun) &&
			want.matches(on.Forge, on.Repo, on.Target) && !time.Unix(0, r.ts).Before(q.Since) {
			found = append(found, r.entry())
		}
	}
	return found, err
}

// Fired counts by rule how often each fired, or would have, since a time.
func (s *Store) Fired(ctx context.Context, from time.Time) (map[string]ops.RuleCount, error) {
	rows, err := s.rows(ctx)
	byKind := map[unique.Handle[rowKind]]int{}
	for _, r := range since(rows, from) {
		byKind[r.kind]++
	}
	counts := map[string]ops.RuleCount{}
	for handle, n := range byKind {
		k := handle.Value()
		count := counts[k.rule]
		switch {
		case k.action == rules.Noop:
		case k.dryRun:
			count.WouldHave += n
		default:
			count.Fired += n
		}
		counts[k.rule] = count
	}
	return counts, err
}
