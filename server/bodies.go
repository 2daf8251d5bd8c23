package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

const (
	// pooledSize holds nearly every real delivery.
	pooledSize = 32 << 10
	// Bodies that outgrow a pooled buffer share less than all the memory, so they cannot crowd out the usual ones.
	bodyMemory      = 128 << 20
	largeBodyMemory = 96 << 20
)

var errBusy = errors.New("too many request bodies are being read at once")

// bodies reads request bodies that nothing has vouched for yet, within a bound on their memory.
// Memory is charged as bytes arrive, so a Content-Length alone claims next to nothing.
type bodies struct {
	held atomic.Int64
	pool sync.Pool
}

func newBodies() *bodies {
	return &bodies{pool: sync.Pool{New: func() any { return new([pooledSize]byte) }}}
}

// body is valid until it is released.
type body struct {
	bytes  []byte
	pooled *[pooledSize]byte
	owner  *bodies
}

func (b body) release() {
	b.owner.held.Add(-int64(cap(b.bytes)))
	if b.pooled != nil {
		b.owner.pool.Put(b.pooled)
	}
}

func (b *bodies) reserve(size int, ceiling int64) bool {
	if b.held.Add(int64(size)) > ceiling {
		b.held.Add(-int64(size))
		return false
	}
	return true
}

// read returns all of r's body. Past limit it stops with an *http.MaxBytesError.
func (b *bodies) read(r *http.Request, limit int) (body, error) {
	if r.ContentLength > int64(limit) {
		return body{}, &http.MaxBytesError{Limit: int64(limit)}
	}
	if !b.reserve(pooledSize, bodyMemory) {
		return body{}, errBusy
	}
	pooled := b.pool.Get().(*[pooledSize]byte)
	out := body{pooled[:0], pooled, b}
	if err := out.fill(r.Body, limit); err != nil {
		out.release()
		return body{}, err
	}
	return out, nil
}

func (b *body) fill(from io.Reader, limit int) error {
	for {
		if len(b.bytes) == cap(b.bytes) {
			size := min(2*cap(b.bytes), limit+1)
			if !b.owner.reserve(size, largeBodyMemory) {
				return errBusy
			}
			grown := append(make([]byte, 0, size), b.bytes...)
			b.release()
			b.bytes, b.pooled = grown, nil
		}
		n, err := from.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		switch {
		case len(b.bytes) > limit:
			return &http.MaxBytesError{Limit: int64(limit)}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// refuseBody answers a request whose body could not be read.
func refuseBody(w http.ResponseWriter, err error) outcome {
	w.Header().Set("Connection", "close") // or net/http reads on, to reuse the connection
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		fail(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB", large.Limit>>20))
		return outcomeTooLarge
	}
	if errors.Is(err, errBusy) {
		fail(w, http.StatusServiceUnavailable, err.Error())
		return outcomeUnavailable
	}
	fail(w, http.StatusBadRequest, "the body did not arrive whole")
	return outcomeMalformed
}
