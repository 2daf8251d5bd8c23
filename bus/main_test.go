package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// awkward are strings that would break a subject or a KV key.
var awkward = []string{"", ".", "a..b", "acme/api#42", "* >", "a b\r\n", "\xff\x00", "é", strings.Repeat("long", 2000)}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func logTo(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

func openIn(t testing.TB, dir string) *bus.Bus {
	b := must(bus.Open(t.Context(), config.NATS{}, dir, logTo(t)))
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func hasty(t testing.TB, cfg config.NATS, lease time.Duration) *bus.Bus {
	b := must(bus.OpenHasty(t.Context(), cfg, t.TempDir(), logTo(t), lease))
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

// background runs a blocking call until stop is called or the test ends.
func background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func consume(t testing.TB, b *bus.Bus, name string, h bus.Handler) (stop func()) {
	check(t, b.Declare(t.Context(), name))
	return background(t, func(ctx context.Context) error { return b.Consume(ctx, name, h) })
}

func caughtUp(t testing.TB, b *bus.Bus) {
	t.Helper()
	eventually(t, "the consumers to catch up", func() bool {
		stats, err := b.Consumers(t.Context())
		var lag uint64
		for _, s := range stats {
			lag += s.Lag
		}
		return err == nil && lag == 0
	})
}

// tally is a handler that notes when it is given each key.
type tally struct {
	mu    sync.Mutex
	times map[[2]string][]time.Time
}

func (c *tally) handle(_ context.Context, b bus.Batch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.times == nil {
		c.times = map[[2]string][]time.Time{}
	}
	for _, key := range b.Keys {
		id := [2]string{b.Group, key}
		c.times[id] = append(c.times[id], time.Now())
	}
	return nil
}

func (c *tally) of(group, key string) []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.times[[2]string{group, key}]
}

func (c *tally) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.times)
}

func (c *tally) await(t testing.TB, group, key string) time.Time {
	t.Helper()
	eventually(t, "the key "+key, func() bool { return len(c.of(group, key)) > 0 })
	return c.of(group, key)[0]
}

func messagesIn(t testing.TB, b *bus.Bus, stream string) uint64 {
	return must(b.JetStream().Stream(t.Context(), stream)).CachedInfo().State.Msgs
}

func TestOneProcessToADirectory(t *testing.T) {
	dir := t.TempDir()
	first := openIn(t, dir)
	if _, err := bus.Open(t.Context(), config.NATS{}, dir, logTo(t)); !errors.Is(err, bus.ErrLocked) {
		t.Fatalf("a second Open gave %v", err)
	}
	check(t, first.Ready(t.Context()))
	check(t, first.Close())
	for _, err := range []error{first.Ready(t.Context()), first.Publish(t.Context(), "g", "k"), first.Declare(t.Context(), "c")} {
		if !errors.Is(err, bus.ErrClosed) {
			t.Errorf("a call after Close gave %v", err)
		}
	}
	if second := openIn(t, dir); !second.Embedded() || second.Host() == first.Host() {
		t.Errorf("embedded %v, host %s", second.Embedded(), second.Host())
	}
	if mode := must(os.Stat(filepath.Join(dir, "nats"))).Mode().Perm(); mode != 0o700 {
		t.Errorf("the store has mode %v", mode)
	}
}

// A copy of a running server's files is what a kill leaves behind.
func TestAcknowledgedWritesOutliveACrash(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	b := openIn(t, dir)
	check(t, b.Declare(ctx, "c"))
	check(t, b.Publish(ctx, "g", "published"))
	check(t, b.Schedule(ctx, "c", "g", time.Now().Add(1500*time.Millisecond), "scheduled"))
	check(t, counters(t, b).Put(ctx, "k", 7))
	must(must(bus.OpenWindows(ctx, b, "w")).Take(ctx, "k", time.Now(), time.Hour))
	must(activity(t, b).Append(ctx, "k", "id", nil))
	seen := b.Seen()
	var image string
	eventually(t, "a copy", func() bool { image = t.TempDir(); return os.CopyFS(image, os.DirFS(dir)) == nil })

	b = openIn(t, image)
	var got tally
	consume(t, b, "c", got.handle)
	got.await(t, "g", "published")
	got.await(t, "g", "scheduled")
	n, seq := must(counters(t, b).Update(ctx, "k", increment)), must(activity(t, b).Append(ctx, "k", "id", nil))
	if taken := must(bus.OpenWindows(ctx, b, "w")).Peek(ctx, "k", time.Now()); n != 8 || seq != 1 || taken == nil || b.Seen() < seen {
		t.Errorf("counter %d, record %d, window %v, seen %d after %d", n, seq, taken, b.Seen(), seen)
	}
}

func TestConnectErrorsHideThePassword(t *testing.T) {
	_, address, _ := strings.Cut(bustest.NewCluster(t, 1).URL(), "@")
	for url, want := range map[string]string{
		"nats://minh:hunter2@" + address:    "Authorization",
		"nats://minh:hunter2%zz@" + address: "not a valid URL",
	} {
		_, err := bus.Open(t.Context(), config.NATS{URL: config.Secret(url)}, "", logTo(t))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
