package server

import (
	"net/http"
	"time"
)

// stallTimeout is how long the reader of a stream may take nothing before it is dropped.
const stallTimeout = 10 * time.Second

// stream is a response with no set end. Each write has a deadline in place of the whole.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
}

func newStream(w http.ResponseWriter, mediaType string, stall time.Duration) *stream {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the stream back
	return &stream{w, http.NewResponseController(w), stall}
}

func (s *stream) Write(p []byte) (int, error) {
	s.renew()
	return s.w.Write(p)
}

// renew fails only on a closed connection, which the next write reports.
func (s *stream) renew() { _ = s.control.SetWriteDeadline(time.Now().Add(s.stall)) }

func (s *stream) flush() error { return s.control.Flush() }

// send writes p and flushes it.
func (s *stream) send(p []byte) error {
	if _, err := s.Write(p); err != nil {
		return err
	}
	return s.flush()
}
