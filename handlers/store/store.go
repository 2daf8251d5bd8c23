// Package store keeps minh's lasting records on the bus: issues, tasks, runs, spend and history.
package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"minh/bus"
	"minh/rules"
)

// How long records are kept. An issue's lasts while the issue is open.
const (
	Retention     = 90 * 24 * time.Hour
	blobRetention = 30 * 24 * time.Hour
	blobBytes     = 1 << 30
)

// Store is every record. It is safe for concurrent use, also by several replicas.
type Store struct {
	Bus     *bus.Bus
	Windows *bus.Windows

	issues    mirrored[Issue]
	tasks     mirrored[rules.Task]
	attention mirrored[Note]
	sweeps    mirrored[Sweep]
	control   mirrored[Control]
	runs      *bus.Table[Run]
	days      *bus.Table[day]
	logs      *bus.Blobs
	bundles   *bus.Blobs
	activity  *bus.Log

	issueKeys, noteKeys keyIndex
	unfinished          unfinished
	history             history
	changed             signal

	stop func()
	wg   sync.WaitGroup
}

// mirrored is a table with a copy in memory. The copy serves lists and first looks; decisions read the table.
type mirrored[T any] struct {
	*bus.Table[T]
	copy *bus.Mirror[T]
}

func (m *mirrored[T]) open(ctx context.Context, b *bus.Bus, name string, maxAge time.Duration, changed func(key string)) (err error) {
	if m.Table, err = bus.OpenTable[T](ctx, b, name, bus.TableOptions{MaxAge: maxAge}); err == nil {
		m.copy, err = m.Mirror(ctx, changed)
	}
	return err
}

// Open creates whatever is missing. Copies and history load in the background.
func Open(ctx context.Context, b *bus.Bus) (*Store, error) {
	s := &Store{Bus: b}
	wake := func(string) { s.changed.raise() }
	for _, open := range []func() error{
		func() error { return s.issues.open(ctx, b, "issues", 0, s.issueChanged) },
		func() error { return s.tasks.open(ctx, b, "tasks", Retention, wake) },
		func() error { return s.attention.open(ctx, b, "attention", 0, s.noteKeys.add) },
		func() error { return s.sweeps.open(ctx, b, "sweeps", Retention, nil) },
		func() error { return s.control.open(ctx, b, "control", 0, wake) },
		func() (err error) {
			s.runs, err = bus.OpenTable[Run](ctx, b, "runs", bus.TableOptions{MaxAge: Retention})
			return
		},
		func() (err error) {
			s.days, err = bus.OpenTable[day](ctx, b, "spend", bus.TableOptions{MaxAge: Retention})
			return
		},
		func() (err error) { s.Windows, err = bus.OpenWindows(ctx, b, "windows"); return },
		func() (err error) {
			s.logs, err = bus.OpenBlobs(ctx, b, "transcripts", blobRetention, blobBytes)
			return
		},
		func() (err error) { s.bundles, err = bus.OpenBlobs(ctx, b, "bundles", Retention, blobBytes); return },
		func() (err error) { s.activity, err = bus.OpenLog(ctx, b, "activity", Retention); return },
	} {
		if err := open(); err != nil {
			return nil, fmt.Errorf("open the store: %w", err)
		}
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.wg.Go(func() { s.history.follow(ctx, s.activity) })
	return s, nil
}

// Close stops the background reads. The bus stays open.
func (s *Store) Close() {
	s.stop()
	s.wg.Wait()
}

// Changed is closed at the next change to an issue, a task or the controls, made by any replica.
func (s *Store) Changed() <-chan struct{} { return s.changed.next() }

// NewID returns a short id that sorts by time.
func NewID() string {
	return strconv.FormatInt(time.Now().UnixMilli(), 36) + strings.ToLower(rand.Text()[:4])
}

// signal wakes everyone who is waiting.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
