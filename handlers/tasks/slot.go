package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/project"
)

// unreachablePause is how long a project that timed out takes no slot.
const unreachablePause = time.Minute

// slot is one of max_concurrent leases, shared by all replicas, with its project's turn to prepare.
type slot struct {
	worker  *Worker
	lease   *bus.Lease
	project forge.Project
	once    sync.Once
}

func (w *Worker) mayPrepare(p *project.Project) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Now().After(w.notBefore[p.Project])
}

// takeSlot returns nil if all are taken.
func (w *Worker) takeSlot(ctx context.Context, p *project.Project, slots int) (*slot, error) {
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
		w.notBefore[p.Project] = time.Now().Add(24 * time.Hour)
		return &slot{worker: w, lease: lease, project: p.Project}, nil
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
		if delete(w.notBefore, s.project); project.Unreachable(err) {
			w.notBefore[s.project] = time.Now().Add(unreachablePause)
		}
	})
}

func (s *slot) release() {
	if s != nil {
		s.lease.Release()
		s.worker.poke()
	}
}
