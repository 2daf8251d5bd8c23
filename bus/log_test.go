package bus_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus"
	"minh/bus/bustest"
)

func activity(t testing.TB, b *bus.Bus) *bus.Log {
	return must(bus.OpenLog(t.Context(), b, "activity", time.Hour))
}

// reader collects the data of records.
type reader struct {
	mu   sync.Mutex
	data []string
}

func (r *reader) add(rec bus.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, string(rec.Data))
	return nil
}

func (r *reader) await(t testing.TB, want ...string) {
	t.Helper()
	var got []string
	eventually(t, "records", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got = slices.Clone(r.data)
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func follow(t testing.TB, l *bus.Log, after uint64, kinds ...string) *reader {
	r := &reader{}
	background(t, func(ctx context.Context) error { return l.Follow(ctx, after, kinds, r.add) })
	return r
}

func TestLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := bustest.Embedded(t), t.Context()
		l := activity(t, b)
		if last := must(l.Last(ctx)); last != 0 {
			t.Errorf("an empty log ends at %d", last)
		}
		for i, kind := range []string{"task", "task.done", "*"} {
			for range 2 {
				if seq := must(l.Append(ctx, kind, "id\r\n"+kind, []byte(kind))); seq != uint64(i+1) {
					t.Errorf("%s is record %d", kind, seq)
				}
			}
		}
		if got := []uint64{must(l.Last(ctx)), must(l.LastOf(ctx, "task")), must(l.LastOf(ctx, "none"))}; !slices.Equal(got, []uint64{3, 1, 0}) {
			t.Errorf("the ends are %v", got)
		}
		all, some, beyond := follow(t, l, 1), follow(t, l, 0, "task", "*", "task"), follow(t, l, 99)
		synctest.Wait()
		must(l.Append(ctx, "task", "", []byte("live")))
		all.await(t, "task.done", "*", "live")
		some.await(t, "task", "*", "live")
		beyond.await(t, "live")

		enough := errors.New("enough")
		err := l.Follow(ctx, 1, nil, func(r bus.Record) error {
			if r.Seq != 2 || r.Kind != "task.done" {
				t.Errorf("got %+v", r)
			}
			return enough
		})
		if !errors.Is(err, enough) {
			t.Errorf("Follow returned %v", err)
		}

		check(t, b.JetStream().DeleteStream(ctx, "MINH_LOG_activity"))
		if seq := must(l.Append(ctx, "task", "", []byte("anew"))); seq != 5 {
			t.Errorf("the new log starts at %d", seq)
		}
		all.await(t, "task.done", "*", "live", "anew")
	})
}

func TestLogConsumerRetriesInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := bustest.Embedded(t), t.Context()
		l := activity(t, b)
		add := func(data string) { must(l.Append(ctx, "k", "", []byte(data))) }
		add("before")
		check(t, l.Declare(ctx, "slack"))
		add("a")
		add("b")
		var got reader
		recovers := time.Now().Add(5 * time.Minute)
		for range 2 {
			background(t, func(ctx context.Context) error {
				return l.Consume(ctx, "slack", func(_ context.Context, r bus.Record) error {
					if string(r.Data) == "a" && time.Now().Before(recovers) {
						return errors.New("down")
					}
					return got.add(r)
				})
			})
		}
		time.Sleep(7 * time.Minute)
		got.await(t, "a", "b")
		check(t, b.JetStream().DeleteStream(ctx, "MINH_LOG_activity"))
		add("c")
		got.await(t, "a", "b", "c")
	})
}

func TestBlobs(t *testing.T) {
	b, ctx := bustest.Embedded(t), t.Context()
	blobs := must(bus.OpenBlobs(ctx, b, "transcripts", time.Hour, 4<<20))
	has := func(name string, want []byte) {
		t.Helper()
		if got, err := blobs.Get(ctx, name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%.20q has %d bytes, want %d: %v", name, len(got), len(want), err)
		}
	}
	lacks := func(name string) {
		t.Helper()
		if _, err := blobs.Get(ctx, name); !errors.Is(err, bus.ErrNoBlob) {
			t.Errorf("%.20q gave %v", name, err)
		}
	}
	for _, name := range awkward {
		lacks(name)
		check(t, blobs.Put(ctx, name, []byte("old")))
		check(t, blobs.Put(ctx, name, []byte(name)))
		has(name, []byte(name))
		check(t, blobs.Delete(ctx, name))
		lacks(name)
	}
	if n := messagesIn(t, b, "MINH_BLOBS_transcripts"); n != 0 {
		t.Errorf("%d messages are left", n)
	}
	large := bytes.Repeat([]byte("0123456"), 220_000)
	for i := range 3 {
		check(t, blobs.Put(ctx, strconv.Itoa(i), large[i:]))
	}
	if blobs.Put(ctx, "too large", make([]byte, 4<<20)) == nil {
		t.Error("stored a blob as large as the store")
	}
	lacks("0")
	has("1", large[1:])
	has("2", large[2:])
}

func BenchmarkFollow100k(b *testing.B) {
	const total = 100_000
	l, data, end := activity(b, bustest.Embedded(b)), make([]byte, 300), errors.New("end")
	flood(b, total, func(int) error { _, err := l.Append(b.Context(), "k", "", data); return err })
	for b.Loop() {
		err := l.Follow(b.Context(), 0, nil, func(r bus.Record) error {
			if r.Seq == total {
				return end
			}
			return nil
		})
		if !errors.Is(err, end) {
			b.Fatal(err)
		}
	}
}
