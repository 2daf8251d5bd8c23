package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"minh/handlers/ops"
)

const (
	maxEvent = 16 << 20
	// silence is three missed heartbeats.
	silence = 45 * time.Second
	// A lost stream is resumed after a pause, and given up after that many failures in a row.
	resumePause = 500 * time.Millisecond
	resumeTries = 20
)

// Follow hands fn each event after an id, in order, until ctx ends or fn fails. It resumes a stream
// that breaks, and returns an error if it cannot connect at first, or for ten seconds later on.
func (c *Client) Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error {
	f := follower{client: c, place: after, fn: fn}
	for tries := 0; ; tries-- {
		connected, err := f.follow(ctx)
		if connected {
			tries = resumeTries
		}
		if ctx.Err() != nil || f.failed != nil || tries == 0 || errors.Is(err, ErrUnauthorized) {
			return cmp.Or(f.failed, ctx.Err(), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(resumePause):
		}
	}
}

type follower struct {
	client *Client
	place  uint64
	fn     func(ops.Event) error
	failed error // what no new connection would mend
}

// follow reads one connection to its end.
func (f *follower) follow(ctx context.Context) (connected bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	resp, err := f.client.send(ctx, http.MethodGet, "/events?after="+strconv.FormatUint(f.place, 10), "text/event-stream", nil)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if kind := resp.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		return false, fmt.Errorf("%s answered with %q, not with events", origin(resp.Request.URL), kind)
	}
	f.failed = f.read(resp.Body, func() { watchdog.Reset(silence) })
	return true, nil
}

// read parses the frames that minh sends. A frame that the end cuts short is dropped, to be sent again.
func (f *follower) read(stream io.Reader, heard func()) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEvent)
	event := ops.Event{ID: f.place}
	for lines.Scan() {
		heard()
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(": "))
		switch string(field) {
		case "id":
			event.ID, _ = strconv.ParseUint(string(value), 10, 64) // only a cut line fails, and no blank one follows it
		case "event":
			event.Type = ops.EventType(value)
		case "data":
			event.JSON = bytes.Clone(value)
		}
		if len(lines.Bytes()) > 0 {
			continue
		}
		if event.JSON != nil {
			if err := f.fn(event); err != nil {
				return err
			}
		}
		f.place, event = event.ID, ops.Event{ID: event.ID}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("an event is larger than %d MiB", maxEvent>>20)
	}
	return nil
}
