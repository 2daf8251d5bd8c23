package agent

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"
)

// Limits, in bytes.
const (
	maxOutput  = 256 << 20 // all that an agent prints, after which it is stopped
	maxLine    = 32 << 20  // a longer line of a stream is skipped
	excerptEnd = 512 << 10 // kept from each end of an output
	// cutMargin is dropped beside a cut, where half a secret would escape redaction.
	cutMargin = 16 << 10

	maxSummary   = 32 << 10
	maxError     = 4 << 10
	maxTitle     = 250
	maxFollowUps = 20
)

// floodGuard stops an agent that prints without end.
type floodGuard struct {
	stop  context.CancelCauseFunc
	total atomic.Int64
}

func (g *floodGuard) Write(p []byte) (int, error) {
	if g.total.Add(int64(len(p))) > maxOutput {
		g.stop(stopReason(fmt.Sprintf("it printed more than %d MiB", maxOutput>>20)))
	}
	return len(p), nil
}

// excerpt keeps the head and the tail of what is written to it.
type excerpt struct {
	head, tail []byte
	total      int64
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	n := min(len(p), excerptEnd-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[n:]...)
	if len(e.tail) > 2*excerptEnd {
		e.tail = e.tail[:copy(e.tail, e.tail[len(e.tail)-excerptEnd:])]
	}
	return len(p), nil
}

func (e *excerpt) text(clean cleaner) string {
	var head, tail string
	if e.total > 2*excerptEnd {
		head, tail = clean(string(e.head)), clean(string(e.tail[len(e.tail)-excerptEnd:]))
	} else {
		whole := clean(string(e.head) + string(e.tail))
		if len(whole) <= 2*excerptEnd {
			return whole
		}
		head, tail = whole, whole // redaction made it longer
	}
	head = head[:max(0, min(len(head), excerptEnd)-cutMargin)]
	tail = tail[min(len(tail), max(0, len(tail)-excerptEnd)+cutMargin):]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… the middle of %d bytes is left out …]\n%s", head, e.total, tail), "")
}

// lines hands each line that is written to it to a function, without keeping it.
type lines struct {
	each    func(line []byte)
	partial []byte
	tooLong bool
}

func (l *lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if l.tooLong = l.tooLong || len(l.partial)+len(piece) > maxLine; !l.tooLong {
			l.partial = append(l.partial, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			l.flush()
		}
	}
	return len(p), nil
}

// flush ends the current line.
func (l *lines) flush() {
	if line := bytes.TrimSpace(l.partial); len(line) > 0 && !l.tooLong {
		l.each(line)
	}
	l.partial, l.tooLong = l.partial[:0], false
}

// cleaner makes an agent's text safe to keep: plain, and free of secrets. Text is cleaned before it
// is clipped, since a clipped secret is no longer recognised.
type cleaner func(string) string

func (clean cleaner) result(r Result) Result {
	field := func(s string, limit int) string { return clip(strings.TrimSpace(clean(s)), limit) }
	r.Error, r.Outage, r.Summary = field(r.Error, maxError), field(r.Outage, maxError), field(r.Summary, maxSummary)
	if r.Verdict != nil {
		r.Verdict.Reason = field(r.Verdict.Reason, maxSummary)
	}
	var kept []FollowUp
	for _, f := range r.FollowUps {
		title := clip(strings.Join(strings.Fields(clean(f.Title)), " "), maxTitle)
		if title != "" && len(kept) < maxFollowUps {
			kept = append(kept, FollowUp{Title: title, Body: field(f.Body, maxSummary)})
		}
	}
	r.FollowUps = kept
	return r
}

var colourCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// plain leaves nothing that a terminal would obey.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, colourCodes.ReplaceAllString(s, ""))
}

func clip(s string, limit int) string {
	const ellipsis = "…"
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}
