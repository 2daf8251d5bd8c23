package bus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
)

func TestEveryConsumerGetsEveryKey(t *testing.T) {
	b, ctx := bustest.Embedded(t), t.Context()
	tallies := []*tally{{}, {}}
	for i, got := range tallies {
		consume(t, b, "c"+strconv.Itoa(i), func(ctx context.Context, batch bus.Batch) error {
			if b.Seen() < batch.Seq {
				t.Errorf("%d reached a handler when only %d was seen", batch.Seq, b.Seen())
			}
			return got.handle(ctx, batch)
		})
	}
	for _, group := range awkward {
		check(t, b.Publish(ctx, group, slices.Concat(awkward, awkward)...))
	}
	caughtUp(t, b)
	for _, got := range tallies {
		for _, group := range awkward {
			for _, key := range awkward {
				if n := len(got.of(group, key)); n != 1 {
					t.Errorf("%.20q of %.20q came %d times", key, group, n)
				}
			}
		}
	}
}

func TestLargePublishesAreSplit(t *testing.T) {
	b := bustest.Embedded(t)
	var got tally
	consume(t, b, "c", got.handle)
	keys := make([]string, 30_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("%0100d", i)
	}
	check(t, b.Publish(t.Context(), "g", keys...))
	eventually(t, "all keys", func() bool { return got.size() == len(keys) })
	if err := b.Publish(t.Context(), "g", strings.Repeat("k", 1<<20)); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a huge key gave %v", err)
	}
}

// flood makes n calls from 64 goroutines.
func flood(t testing.TB, n int, call func(i int) error) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := call(i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestHangingGroupsHoldUpNobody(t *testing.T) {
	const total, groups, hanging = 100_000, 200, 4
	b := bustest.Embedded(t)
	var got tally
	var running [groups]atomic.Bool
	wake := make(chan struct{})
	consume(t, b, "c", func(ctx context.Context, batch bus.Batch) error {
		group := must(strconv.Atoi(batch.Group))
		if running[group].Swap(true) {
			t.Errorf("two calls at once for group %d", group)
		}
		defer running[group].Store(false)
		if group < hanging {
			select {
			case <-wake:
			case <-ctx.Done():
			}
		}
		return got.handle(ctx, batch)
	})
	flood(t, total, func(i int) error { return b.Publish(t.Context(), strconv.Itoa(i%groups), strconv.Itoa(i)) })
	eventually(t, "the other groups", func() bool { return got.size() == total/groups*(groups-hanging) })
	if n := messagesIn(t, b, "MINH_WORK"); n > total/2 {
		t.Errorf("%d calls made %d messages", total, n)
	}
	close(wake)
	eventually(t, "every group", func() bool { return got.size() == total })
	caughtUp(t, b)
}

func TestWaitingWorkIsFoldedMergedAndNotRedelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 3000
		b := bustest.Embedded(t)
		var batches []bus.Batch
		wake := make(chan struct{})
		stop := consume(t, b, "c", func(_ context.Context, batch bus.Batch) error {
			<-wake
			batches = append(batches, batch)
			return nil
		})
		for i := range total {
			check(t, b.Publish(t.Context(), "g", strconv.Itoa(i)))
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		if lag := must(b.Consumers(t.Context()))[0].Lag; lag == 0 || lag > 600 {
			t.Errorf("%d messages are held", lag)
		}
		close(wake)
		caughtUp(t, b)
		stop()
		if len(batches) != 2 || len(batches[1].Keys) != total-1 || batches[1].Seq != b.Seen() {
			t.Errorf("%d batches, the last with %d keys", len(batches), len(batches[len(batches)-1].Keys))
		}
		if n := must(b.JetStream().Consumer(t.Context(), "MINH_WORK", "c")).CachedInfo().Delivered.Consumer; n != messagesIn(t, b, "MINH_WORK") {
			t.Errorf("%d deliveries", n)
		}
	})
}

func TestFailuresBackOffAndAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		b := openIn(t, dir)
		var got, other tally
		consume(t, b, "other", other.handle)()
		stop := consume(t, b, "c", func(ctx context.Context, batch bus.Batch) error {
			_ = got.handle(ctx, batch)
			switch batch.Group {
			case "panics":
				panic("boom")
			case "some":
				return fmt.Errorf("wrapped: %w", &bus.Retry{Keys: []string{"bad"}, Err: errors.New("no")})
			}
			return errors.New("no")
		})
		for _, group := range []string{"fails", "panics", "some"} {
			check(t, b.Publish(t.Context(), group, "good", "bad"))
		}
		time.Sleep(2 * time.Minute)
		for _, group := range []string{"fails", "panics", "some"} {
			times := got.of(group, "bad")
			if len(times) != 6 {
				t.Fatalf("%s was tried %d times", group, len(times))
			}
			for i := range 5 {
				if gap, want := times[i+1].Sub(times[i]), time.Second<<i; gap < want || gap > want+time.Second {
					t.Errorf("%s waited %v before retry %d", group, gap, i+1)
				}
			}
		}
		if n := len(got.of("some", "good")); n != 1 {
			t.Errorf("a key that succeeded came %d times", n)
		}
		stop()
		check(t, b.Close())
		want := []bus.ConsumerStat{{Name: "c", Dropped: 5}, {Name: "other", Lag: 3}}
		if stats := must(openIn(t, dir).Consumers(t.Context())); !slices.Equal(stats, want) {
			t.Errorf("after a restart: %v", stats)
		}
	})
}

func TestWorkOutlivesShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, start := t.TempDir(), time.Now()
		b := openIn(t, dir)
		stop := consume(t, b, "c", func(ctx context.Context, _ bus.Batch) error { <-ctx.Done(); return nil })
		for _, key := range []string{"running", "waiting"} {
			check(t, b.Publish(t.Context(), "g", key))
			synctest.Wait()
		}
		check(t, b.Schedule(t.Context(), "c", "g", start.Add(500*time.Millisecond), "soon"))
		check(t, b.Schedule(t.Context(), "c", "g", start.Add(30*time.Second), "later"))
		stop()
		check(t, b.Close())

		var got tally
		consume(t, openIn(t, dir), "c", got.handle)
		for _, key := range []string{"running", "waiting", "soon"} {
			if wait := got.await(t, "g", key).Sub(start); wait > 2*time.Second {
				t.Errorf("%s came after %v", key, wait)
			}
		}
		got.await(t, "g", "later")
	})
}

func TestSchedules(t *testing.T) {
	waits := []time.Duration{-time.Hour, 0, 30 * time.Millisecond, 900 * time.Millisecond, 1800 * time.Millisecond, 20300 * time.Millisecond}
	for name, open := range map[string]func(testing.TB) *bus.Bus{
		"in one message":  bustest.Embedded,
		"in several hops": func(t testing.TB) *bus.Bus { return hasty(t, config.NATS{}, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, start := open(t), time.Now()
				var got, other tally
				consume(t, b, "c", got.handle)
				consume(t, b, "other", other.handle)
				for _, wait := range waits {
					check(t, b.Schedule(t.Context(), "c", "g", start.Add(wait), "same", wait.String()))
					if before := b.Seen(); wait > 0 {
						synctest.Wait()
						check(t, b.Schedule(t.Context(), "c", "g", start.Add(wait), wait.String()))
						if b.Seen() != before {
							t.Errorf("the schedule for %v was stored twice", wait)
						}
					}
				}
				time.Sleep(time.Minute)
				for _, wait := range waits {
					times, allowed := got.of("g", wait.String()), time.Second
					if wait < time.Second {
						allowed = time.Millisecond
					}
					if len(times) != 1 || times[0].Sub(start) < wait || times[0].Sub(start) > max(wait, 0)+allowed {
						t.Errorf("a wait of %v from %v fired at %v", wait, start, times)
					}
				}
				if other.size() != 0 {
					t.Error("another consumer got a schedule")
				}
			})
		})
	}
}

func TestUnreadableMessagesBlockNothing(t *testing.T) {
	b := bustest.Embedded(t)
	var got tally
	consume(t, b, "c", got.handle)
	must(b.JetStream().Publish(t.Context(), "minh.work.all", []byte("\x01\x00\x09cut")))
	check(t, b.Publish(t.Context(), "g", "k"))
	got.await(t, "g", "k")
	caughtUp(t, b)
}

func TestWorkStreamIsDeleted(t *testing.T) {
	b := bustest.Embedded(t)
	var got tally
	var seq atomic.Uint64
	consume(t, b, "c", func(ctx context.Context, batch bus.Batch) error {
		seq.Store(batch.Seq)
		return got.handle(ctx, batch)
	})
	check(t, b.Publish(t.Context(), "g", "before"))
	got.await(t, "g", "before")
	at := time.Now().Add(1500 * time.Millisecond)
	check(t, b.Schedule(t.Context(), "c", "g", at, "scheduled"))
	seen := b.Seen()

	check(t, b.JetStream().DeleteStream(t.Context(), "MINH_WORK"))
	check(t, b.Publish(t.Context(), "g", "after"))
	got.await(t, "g", "after")
	if seq.Load() <= seen || b.Seen() < seq.Load() {
		t.Errorf("saw %d, then a batch at %d, then %d", seen, seq.Load(), b.Seen())
	}
	check(t, b.Schedule(t.Context(), "c", "g", at, "scheduled"))
	got.await(t, "g", "scheduled")
}

func BenchmarkPublish(b *testing.B) {
	start := func(b *testing.B) *bus.Bus {
		e := bustest.Embedded(b)
		for i := range 9 {
			consume(b, e, "c"+strconv.Itoa(i), func(context.Context, bus.Batch) error { return nil })
		}
		return e
	}
	for _, groups := range []int{1, 100} {
		b.Run(fmt.Sprintf("groups=%d", groups), func(b *testing.B) {
			e := start(b)
			b.ResetTimer()
			flood(b, b.N, func(i int) error {
				return e.Publish(b.Context(), "acme/api"+strconv.Itoa(i%groups), "#"+strconv.Itoa(i%997))
			})
			caughtUp(b, e)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
			b.ReportMetric(float64(b.N)/float64(messagesIn(b, e, "MINH_WORK")), "calls/message")
		})
	}
	b.Run("lone", func(b *testing.B) {
		e := start(b)
		for b.Loop() {
			check(b, e.Publish(b.Context(), "acme/api", "#1"))
		}
	})
}
