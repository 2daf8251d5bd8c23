// Package logging writes minh's log: one line to a record, with no secret and no control character in it.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"minh/cmd/minh/internal/term"
)

// janitorMessage marks the records whose text form is public.
const janitorMessage = "[janitor]"

// Options say what is logged, and how.
type Options struct {
	JSON   bool
	Level  slog.Level
	Redact func(string) string
}

// New returns a logger that writes to w.
func New(w io.Writer, o Options) *slog.Logger {
	options := &slog.HandlerOptions{Level: o.Level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		// Before encoding, which could spell a secret in a way that the redactor does not know.
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			a.Value = slog.StringValue(o.Redact(a.Value.String()))
		}
		return a
	}}
	if o.JSON {
		return slog.New(slog.NewJSONHandler(jsonWriter{w}, options))
	}
	shared := &lockedWriter{w: w}
	return slog.New(textHandler{slog.NewTextHandler(shared, options), shared, o.Redact})
}

// textHandler is slog's own, but for the janitor's line.
type textHandler struct {
	slog.Handler
	w      io.Writer
	redact func(string) string
}

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h textHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

func (h textHandler) Handle(ctx context.Context, r slog.Record) error {
	if r.Message != janitorMessage {
		return h.Handler.Handle(ctx, r)
	}
	line := []byte(janitorMessage)
	r.Attrs(func(a slog.Attr) bool {
		value := h.redact(a.Value.Resolve().String())
		if quoted := strconv.Quote(value); a.Key == "details" || value == "" || quoted != `"`+value+`"` || strings.ContainsAny(value, " =") {
			value = quoted
		}
		line = fmt.Appendf(line, " %s=%s", a.Key, value)
		return true
	})
	_, err := h.w.Write(append(line, '\n'))
	return err
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(p []byte) (int, error) {
	if _, err := j.w.Write(term.EscapeJSON(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}
