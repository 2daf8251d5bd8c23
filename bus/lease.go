package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrLeaseLost is the cause with which a lease's context ends when the lease can no longer be relied on.
var ErrLeaseLost = errors.New("the lease was lost")

// Held is the error for a lease that has another holder.
type Held struct{ Host string }

func (h *Held) Error() string { return "the lease is held by " + h.Host }

// leases are first taken within the process. With the embedded server that is all, since its file
// lock rules out any other. Replicas also share a bucket, where the server's clock expires them.
type leases struct {
	local  sync.Map // names
	shared *bucket
}

type holder struct {
	Host string `json:"host"`
	ID   string `json:"id"`
}

// Lease is the sole right to something, for as long as its context lasts.
type Lease struct {
	bus    *Bus
	name   string
	holder holder

	work    context.Context // the holder's
	endWork context.CancelCauseFunc
	held    context.Context // outlasts the caller's context, so that the holder can tidy up
	endHeld context.CancelCauseFunc
	release func()

	turn   chan struct{} // guards the fields below, with a wait that can be given up
	rev    uint64
	expiry *time.Timer
}

func (b *Bus) openLeases(ctx context.Context) (err error) {
	if !b.Embedded() {
		b.leases.shared, err = b.openBucket(ctx, "bus-leases", b.timing.lease)
	}
	return err
}

// Acquire takes the named lease, or fails with a *Held. The lease is renewed until Release, which
// the caller must call even if ctx ends or the lease is lost.
func (b *Bus) Acquire(ctx context.Context, name string) (*Lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if _, held := b.leases.local.LoadOrStore(name, nil); held {
		return nil, &Held{Host: b.host}
	}
	l := &Lease{bus: b, name: name, holder: holder{Host: b.host, ID: rand.Text()}, turn: make(chan struct{}, 1)}
	l.work, l.endWork = context.WithCancelCause(ctx)
	l.held, l.endHeld = context.WithCancelCause(b.life)
	l.release = sync.OnceFunc(l.giveUp)
	err := l.take(ctx)
	if err == nil && !b.spawn(l.maintain) {
		err = ErrClosed
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (l *Lease) take(ctx context.Context) error {
	shared := l.bus.leases.shared
	if shared == nil {
		return nil
	}
	return shared.swap(ctx, l.name, func(ctx context.Context, e entry) error {
		h, err := decodeValue[holder](shared, e)
		if err != nil {
			return err
		}
		// An entry of this process's is left from a release that failed: the local name was free.
		if e.value != nil && h.Host != l.holder.Host {
			return &Held{Host: h.Host}
		}
		return l.write(ctx, e.rev)
	})
}

// write stores the lease in place of a revision. The holder's time runs from before the write and
// is shorter than the server's, so the holder stops before anybody else can start.
func (l *Lease) write(ctx context.Context, replace uint64) error {
	deadline := time.Now().Add(l.bus.timing.lease * 9 / 10)
	rev, err := putValue(ctx, l.bus.leases.shared, write{key: l.name, expect: &replace}, l.holder)
	if err != nil {
		return err
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.rev, l.expiry = rev, time.AfterFunc(time.Until(deadline), l.lose)
	if time.Now().After(deadline) {
		return ErrLeaseLost // the process was frozen while the reply waited
	}
	return nil
}

// replace calls change with the lease's revision, or returns ErrLeaseLost if it is no longer ours.
func (l *Lease) replace(ctx context.Context, change func(context.Context, uint64) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := change(ctx, l.rev); !errors.Is(err, errConflict) {
		return err
	}
	// A renewal may have been stored although its reply never came.
	shared := l.bus.leases.shared
	return shared.swap(ctx, l.name, func(ctx context.Context, e entry) error {
		if h, err := decodeValue[holder](shared, e); err != nil || h != l.holder {
			return ErrLeaseLost
		}
		return change(ctx, e.rev)
	})
}

func (l *Lease) maintain() {
	defer l.lose()
	if l.bus.leases.shared == nil {
		<-l.held.Done()
		return
	}
	for pause := l.bus.timing.lease / 6; sleep(l.held, pause); {
		pause = l.bus.timing.lease / 6
		if err := l.Check(l.held); err != nil && l.held.Err() == nil {
			l.bus.warn("a lease could not be renewed", err)
			pause /= 10
		}
	}
}

func (l *Lease) lose() {
	l.endWork(ErrLeaseLost)
	l.endHeld(ErrLeaseLost)
}

// Context ends with the one given to Acquire, at Release, or with the cause ErrLeaseLost.
func (l *Lease) Context() context.Context { return l.work }

// Check proves that the lease is still ours, by renewing it: a read could come from a leader that
// has been deposed. After any error, do not act.
func (l *Lease) Check(ctx context.Context) error {
	var err error
	if l.held.Err() == nil && l.bus.leases.shared != nil {
		ctx, cancel := until(ctx, l.held)
		defer cancel()
		err = l.replace(ctx, l.write)
	}
	if errors.Is(err, ErrLeaseLost) {
		l.lose()
	}
	if l.held.Err() != nil {
		err = ErrLeaseLost
	}
	if err != nil {
		return fmt.Errorf("check the lease %q: %w", l.name, err)
	}
	return nil
}

// Release frees the lease, unless another holder has it by now. It may be called twice.
func (l *Lease) Release() { l.release() }

func (l *Lease) giveUp() {
	l.endWork(nil)
	l.endHeld(nil)
	defer l.bus.leases.local.Delete(l.name)

	l.turn <- struct{}{} // a renewal under way has just been cancelled
	stored := l.expiry != nil
	if stored {
		l.expiry.Stop()
	}
	<-l.turn
	if !stored {
		return
	}
	ctx, cancel := context.WithTimeout(l.bus.life, 2*attemptTimeout)
	defer cancel()
	err := l.replace(ctx, func(ctx context.Context, rev uint64) error {
		_, err := l.bus.leases.shared.put(ctx, write{key: l.name, expect: &rev})
		return err
	})
	if err != nil && !errors.Is(err, ErrLeaseLost) {
		l.bus.warn("a lease could not be released, and is left to expire", err)
	}
}
