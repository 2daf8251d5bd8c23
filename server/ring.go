package server

import (
	"context"
	"fmt"
	"sort"
	"strings"
	"sync"

	"minh/handlers/ops"
)

const (
	ringFrames = 4096
	ringBytes  = 4 << 20
)

// frame is an event as it goes on the wire.
type frame struct {
	id   uint64
	text []byte
}

func encodeFrame(e ops.Event) frame {
	// In JSON a line break can only be spacing, but here it would end the field.
	data := strings.ReplaceAll(strings.ReplaceAll(string(e.JSON), "\n", ""), "\r", "")
	return frame{e.ID, fmt.Appendf(nil, "id: %d\nevent: %s\ndata: %s\n\n", e.ID, e.Type, data)}
}

// ring holds the latest events of one store. Its readers each keep their own place, so adding an
// event waits for none of them.
type ring struct {
	// life ends when the server stops or the store is lost, and every stream with it.
	life context.Context
	end  context.CancelFunc

	mu     sync.RWMutex
	frames []frame // never changed in place, as readers hold parts of it
	size   int
	floor  uint64 // every event after this id is in frames
	last   uint64
	grown  chan struct{}
}

func newRing(ctx context.Context, last uint64) *ring {
	r := &ring{floor: last, last: last, grown: make(chan struct{})}
	r.life, r.end = context.WithCancel(ctx)
	return r
}

func (r *ring) add(f frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frames, r.size, r.last = append(r.frames, f), r.size+len(f.text), f.id
	for len(r.frames) > ringFrames || r.size > ringBytes {
		oldest := r.frames[0]
		r.frames, r.size, r.floor = r.frames[1:], r.size-len(oldest.text), oldest.id
	}
	close(r.grown)
	r.grown = make(chan struct{})
}

// after returns the frames that follow an id, and a channel that closes when there are more.
// It is not ok if some of them are older than the ring.
func (r *ring) after(id uint64) (frames []frame, more <-chan struct{}, ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if id < r.floor {
		return nil, nil, false
	}
	first := sort.Search(len(r.frames), func(i int) bool { return r.frames[i].id > id })
	return r.frames[first:], r.grown, true
}

func (r *ring) newest() uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.last
}
