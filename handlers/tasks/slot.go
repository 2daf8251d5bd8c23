package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"minh/bus"
	"minh/handlers/project"
	"minh/handlers/store"
)

// unreachablePause is how long a project that timed out takes no slot.
const unreachablePause = time.Minute

// slot is one of max_concurrent leases, shared by all replicas, with its project's turn to prepare.
type slot struct {
	worker *Worker
	lease  *bus.Lease
	issue  store.Ref
	once   sync.Once
}

func (w *Worker) mayPrepare(p *project.Project) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Now().After(w.notBefore[p.Project])
}

// takeSlot returns nil if all are taken.
func (w *Worker) takeSlot(ctx context.Context, issue store.Ref, slots int) (*slot, error) {
	for i := range slots {
		lease, err := w.Store.Bus.Acquire(ctx, fmt.Sprint("slot ", i))
		if _, held := errors.AsType[*bus.Held](err); held {
			continue
		}
		if err != nil {
			return nil, err
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notBefore[issue.Project] = time.Now().Add(24 * time.Hour)
		return &slot{worker: w, lease: lease, issue: issue}, nil
	}
	return nil, nil
}

// prepared ends the project's turn. Only the first call counts.
func (s *slot) prepared(err error) {
	if s == nil {
		return
	}
	s.once.Do(func() {
		w := s.worker
		defer w.poke()
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.notBefore, s.issue.Project); project.Unreachable(err) {
			w.notBefore[s.issue.Project], w.timedOut[s.issue] = time.Now().Add(unreachablePause), time.Now()
		}
	})
}

func (s *slot) release() {
	if s != nil {
		s.lease.Release()
		s.worker.poke()
	}
}
