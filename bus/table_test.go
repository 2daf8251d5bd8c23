package bus_test

import (
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus"
	"minh/bus/bustest"
)

func counters(t testing.TB, b *bus.Bus) *bus.Table[int] {
	return must(bus.OpenTable[int](t.Context(), b, "counters", bus.TableOptions{}))
}

func increment(n *int) error { *n++; return nil }

func TestTableTakesAnyKeyAndOutlivesARestart(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	b := openIn(t, dir)
	want := map[string]int{}
	for i, key := range awkward {
		want[key] = i
		check(t, counters(t, b).Put(ctx, key, i))
	}
	check(t, b.Close())
	table := counters(t, openIn(t, dir))
	for key, n := range want {
		if got, ok, err := table.Get(ctx, key); got != n || !ok || err != nil {
			t.Errorf("%.20q is %d, %v, %v", key, got, ok, err)
		}
	}
	m := must(table.Mirror(ctx, nil))
	check(t, m.Loaded(ctx))
	if got := maps.Collect(m.All()); !maps.Equal(got, want) {
		t.Errorf("the mirror has %d keys, or wrong ones", len(got))
	}
}

func TestUpdate(t *testing.T) {
	b, ctx := bustest.Embedded(t), t.Context()
	table, failure := counters(t, b), errors.New("no")
	lastSeq := func() uint64 { return must(b.JetStream().Stream(ctx, "KV_minh-counters")).CachedInfo().State.LastSeq }
	for i, step := range []struct {
		add            int
		outcome        error
		want           int
		stored, writes bool
	}{
		{add: 1, outcome: bus.Unchanged},
		{add: 1, outcome: bus.Remove},
		{stored: true, writes: true},
		{add: 2, want: 2, stored: true, writes: true},
		{want: 2, stored: true},
		{add: 1, outcome: bus.Unchanged, want: 2, stored: true},
		{add: 1, outcome: failure, want: 2, stored: true},
		{outcome: bus.Remove, writes: true},
		{add: 1, want: 1, stored: true, writes: true},
	} {
		before := lastSeq()
		got, err := table.Update(ctx, "k", func(n *int) error { *n += step.add; return step.outcome })
		if fails := errors.Is(step.outcome, failure); errors.Is(err, failure) != fails || !fails && (err != nil || got != step.want) {
			t.Errorf("step %d returned %d, %v", i, got, err)
		}
		if n, ok, err := table.Get(ctx, "k"); err != nil || n != step.want || ok != step.stored || (lastSeq() != before) != step.writes {
			t.Errorf("step %d left %d, %v, %v after %d writes", i, n, ok, err, lastSeq()-before)
		}
	}
	flood(t, 300, func(int) error { _, err := table.Update(ctx, "raced", increment); return err })
	if n, _, _ := table.Get(ctx, "raced"); n != 300 {
		t.Errorf("300 increments made %d", n)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	b, ctx := bustest.Embedded(t), t.Context()
	table := counters(t, b)
	must(b.JetStream().Publish(ctx, "$KV.minh-counters.kYQ", []byte(`{"v":1,"key":"YQ==","value":7}`)))
	if n, _, err := table.Get(ctx, "a"); n != 7 || err != nil {
		t.Errorf("format 1 gave %d, %v", n, err)
	}
	must(b.JetStream().Publish(ctx, "$KV.minh-counters.kYQ", []byte(`{"v":2,"key":"YQ==","value":7}`)))
	_, _, getErr := table.Get(ctx, "a")
	_, updateErr := table.Update(ctx, "a", increment)
	m := must(table.Mirror(ctx, nil))
	for _, err := range []error{getErr, updateErr, m.Loaded(ctx)} {
		if err == nil || !strings.Contains(err.Error(), "newer minh") {
			t.Errorf("got %v", err)
		}
	}
	check(t, table.Delete(ctx, "a"))
	check(t, m.Loaded(ctx))
}

func TestMirrorHasOwnWritesAtOnce(t *testing.T) {
	b, ctx := bustest.Embedded(t), t.Context()
	var changes atomic.Int64
	m := must(counters(t, b).Mirror(ctx, func(string) { changes.Add(1) }))
	table := counters(t, b)
	flood(t, 500, func(i int) error {
		key := strconv.Itoa(i)
		err := table.Put(ctx, key, 1)
		put, _ := m.Get(key)
		_, err2 := table.Update(ctx, key, increment)
		updated, _ := m.Get(key)
		err3 := table.Delete(ctx, key)
		if _, there := m.Get(key); put != 1 || updated != 2 || there {
			t.Errorf("saw %d, %d, %v", put, updated, there)
		}
		return errors.Join(err, err2, err3)
	})
	eventually(t, "a call for each change", func() bool { return changes.Load() == 1500 })
	check(t, table.Put(ctx, "last", 1))
	for key := range m.All() {
		check(t, table.Delete(ctx, key))
	}
	if left := maps.Collect(m.All()); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestOldKeysAndMarkersGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := bustest.Embedded(t), t.Context()
		kept, aging := counters(t, b), must(bus.OpenTable[int](ctx, b, "aging", bus.TableOptions{MaxAge: time.Minute}))
		m := must(aging.Mirror(ctx, nil))
		check(t, errors.Join(kept.Put(ctx, "kept", 1), kept.Put(ctx, "gone", 1), kept.Delete(ctx, "gone")))
		check(t, errors.Join(aging.Put(ctx, "old", 1), aging.Put(ctx, "rewritten", 1)))
		time.Sleep(40 * time.Second)
		must(aging.Update(ctx, "rewritten", increment))
		time.Sleep(40 * time.Second)
		if _, there, _ := aging.Get(ctx, "old"); there || !maps.Equal(maps.Collect(m.All()), map[string]int{"rewritten": 2}) {
			t.Errorf("the old key is there: %v; the mirror has %v", there, maps.Collect(m.All()))
		}
		if n := messagesIn(t, b, "KV_minh-counters"); n != 1 {
			t.Errorf("%d messages for one key", n)
		}
	})
}

func TestWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx, now := bustest.Embedded(t), t.Context(), time.Now()
		w := must(bus.OpenWindows(ctx, b, "w"))
		expect := func(at, until time.Duration, done bool) {
			t.Helper()
			_, took := w.Take(ctx, "k", now.Add(at), time.Second)
			for _, err := range []error{took, w.Peek(ctx, "k", now.Add(at))} {
				if taken, ok := errors.AsType[*bus.Taken](err); !ok || !taken.Until.Equal(now.Add(until)) || taken.Done != done {
					t.Errorf("got %v", err)
				}
			}
		}
		check(t, w.Peek(ctx, "k", now))
		check(t, must(w.Take(ctx, "k", now, time.Minute)).Release(ctx))
		slow := must(w.Take(ctx, "k", now, time.Minute))
		expect(59*time.Second, time.Minute, false)

		next := must(w.Take(ctx, "k", now.Add(time.Minute), time.Minute))
		if err := slow.Done(ctx, now.Add(time.Hour)); !errors.Is(err, bus.ErrClaimLost) {
			t.Errorf("an overtaken claim gave %v", err)
		}
		check(t, slow.Release(ctx))
		expect(time.Minute, 2*time.Minute, false)
		check(t, next.Done(ctx, now.Add(10*time.Minute)))
		check(t, next.Release(ctx))

		check(t, must(w.Take(ctx, "for ever", now, 0)).Done(ctx, now.AddDate(500, 0, 0)))
		late := must(w.Take(ctx, "late", now, time.Second))
		time.Sleep(9 * time.Minute)
		expect(9*time.Minute, 10*time.Minute, true)
		check(t, late.Done(ctx, now.Add(10*time.Minute)))
		if w.Peek(ctx, "late", time.Now()) == nil {
			t.Error("a late Done was not recorded")
		}
		time.Sleep(15 * time.Minute)
		if n := messagesIn(t, b, "KV_minh-windows-w"); n != 1 || w.Peek(ctx, "for ever", time.Now()) == nil {
			t.Errorf("%d windows are left, and it should be the long one", n)
		}
	})
}
