package project

import (
	"errors"
	"maps"
	"sync"
	"time"

	"minh/handlers/store"
)

// Attempts runs background work on issues: one goroutine for each, and after a failure a pause
// that grows. Its zero value is ready.
type Attempts struct {
	// Ended, if set, is called after each attempt.
	Ended func()

	mu    sync.Mutex
	wg    sync.WaitGroup
	state map[store.Ref]attempt
}

type attempt struct {
	running bool
	pause   time.Duration
	next    time.Time
	err     error
}

const shortestPause, longestPause = time.Second, 30 * time.Second

// Ready reports whether Go would start work on an issue.
func (a *Attempts) Ready(ref store.Ref) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state[ref].ready()
}

func (s attempt) ready() bool { return !s.running && !time.Now().Before(s.next) }

// Go starts work unless the issue has some under way or is pausing.
func (a *Attempts) Go(ref store.Ref, work func() error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.state[ref]
	if !s.ready() {
		return
	}
	if a.state == nil {
		a.state = map[store.Ref]attempt{}
	}
	s.running = true
	a.state[ref] = s
	a.wg.Go(func() {
		err := work()
		a.mu.Lock()
		if delete(a.state, ref); errors.Is(err, ErrBusy) || errors.Is(err, store.ErrPaused) {
			a.state[ref] = attempt{next: time.Now().Add(shortestPause)}
		} else if err != nil {
			pause := min(max(2*s.pause, shortestPause), longestPause)
			a.state[ref] = attempt{pause: pause, next: time.Now().Add(pause), err: err}
		}
		a.mu.Unlock()
		if a.Ended != nil {
			a.Ended()
		}
	})
}

// Failures returns the latest error of each issue whose work is still being tried.
func (a *Attempts) Failures() map[store.Ref]error {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.state, func(_ store.Ref, s attempt) bool { return !s.running && time.Since(s.next) > longestPause })
	failures := map[store.Ref]error{}
	for ref, s := range a.state {
		if s.err != nil {
			failures[ref] = s.err
		}
	}
	return failures
}

// Wait returns when no work is under way.
func (a *Attempts) Wait() { a.wg.Wait() }
