package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"minh/handlers/ops"
	"minh/server/wire"
)

// sweep answers with the report, or for a caller that accepts NDJSON with progress and then the report.
func (a api) sweep(w http.ResponseWriter, r *http.Request) {
	request, ok := decode[ops.SweepRequest](w, r)
	if !ok {
		return
	}
	streamed := strings.Contains(r.Header.Get("Accept"), wire.NDJSON)
	lines := sweepLines{w: w}
	if streamed {
		request.Progress = func(p ops.SweepProgress) { lines.send(wire.SweepLine{Progress: &p}) }
	}
	report, err := a.Sweep(r.Context(), request)
	err = a.masked(err)
	report.Findings = list(report.Findings)
	report.Rules = each(report.Rules, func(t ops.RuleTally) ops.RuleTally {
		if t.PassedOver == nil {
			t.PassedOver = map[string]int{}
		}
		return t
	})
	switch {
	case streamed && err == nil:
		lines.send(wire.SweepLine{Report: &report})
	case lines.out != nil:
		lines.send(wire.SweepLine{Problem: new(wire.ProblemOf(err))})
	default:
		reply(w, http.StatusOK, report, err)
	}
}

// sweepLines begins the response with its first line, so that an early refusal keeps its status.
type sweepLines struct {
	mu  sync.Mutex // projects are swept side by side
	w   http.ResponseWriter
	out *stream
}

func (s *sweepLines) send(line wire.SweepLine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		s.out = newStream(s.w, wire.NDJSON, stallTimeout)
	}
	// A failed write ends the request's context, and with it the sweep.
	if json.NewEncoder(s.out).Encode(line) == nil {
		_ = s.out.flush()
	}
}
