package bus_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"minh/bus"
	"minh/bus/bustest"
)

func heldBy(t *testing.T, asker, holder *bus.Bus, name string) {
	t.Helper()
	_, err := asker.Acquire(t.Context(), name)
	if held, ok := errors.AsType[*bus.Held](err); !ok || held.Host != holder.Host() {
		t.Fatalf("got %v, want it held by %s", err, holder.Host())
	}
}

func lost(t *testing.T, l *bus.Lease) {
	t.Helper()
	eventually(t, "the lease to end", func() bool { return l.Context().Err() != nil })
	if cause, err := context.Cause(l.Context()), l.Check(t.Context()); !errors.Is(cause, bus.ErrLeaseLost) || !errors.Is(err, bus.ErrLeaseLost) {
		t.Errorf("the cause is %v, and Check gives %v", cause, err)
	}
}

func TestEmbeddedLeases(t *testing.T) {
	dir := t.TempDir()
	b := openIn(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	l := must(b.Acquire(ctx, "acme/api#1"))
	cancel()
	if l.Context().Err() == nil {
		t.Error("the context outlived its parent")
	}
	check(t, l.Check(t.Context()))
	heldBy(t, b, b, "acme/api#1")
	l.Release()

	next := must(b.Acquire(t.Context(), "acme/api#1"))
	l.Release()
	heldBy(t, b, b, "acme/api#1")
	check(t, b.Close())
	lost(t, next)
	must(openIn(t, dir).Acquire(t.Context(), "acme/api#1")).Release()
}

func TestLeaseTakeover(t *testing.T) {
	t.Parallel()
	const ttl = 6 * time.Second
	c := bustest.NewCluster(t, 3)
	a, b := hasty(t, c.Config(), ttl), hasty(t, c.Config(), ttl)
	must(a.Acquire(t.Context(), "released")).Release()
	must(b.Acquire(t.Context(), "released")).Release()

	renewed, frozen := must(a.Acquire(t.Context(), "renewed")), must(a.Acquire(t.Context(), "frozen"))
	thaw := frozen.Freeze()
	heldBy(t, b, a, "frozen")
	var taken *bus.Lease
	eventually(t, "the takeover", func() bool {
		taken, _ = b.Acquire(t.Context(), "frozen")
		return taken != nil
	})
	thaw()
	if err := frozen.Check(t.Context()); !errors.Is(err, bus.ErrLeaseLost) {
		t.Errorf("on waking, Check gave %v", err)
	}
	lost(t, frozen)
	frozen.Release()
	check(t, taken.Check(t.Context()))
	heldBy(t, a, b, "frozen")
	check(t, renewed.Check(t.Context()))
	heldBy(t, b, a, "renewed")
}
