// Package agenttest is a scripted Messages API on loopback, against which the real agent CLI runs
// at no cost.
package agenttest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// The usage of every response: $0.010 on claude-opus-4-6, and $0.006 on claude-sonnet-4-6.
const (
	InputTokens  = 1000
	OutputTokens = 200
)

// API is a running server.
type API struct {
	URL string // for ANTHROPIC_BASE_URL

	closing  chan struct{}
	mu       sync.Mutex
	script   Script
	requests []Request
}

// Request is one that the API received.
type Request struct {
	Role   Role
	Step   int // the number of responses before it in its conversation
	Path   string
	Key    string // the API key or bearer token
	Header http.Header
	Model  string
	Body   string // JSON, with the prompts and the tools' results
}

// New starts an API that stops with the test.
func New(t testing.TB, script Script) *API {
	api := &API{script: script, closing: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(api.serve))
	t.Cleanup(func() {
		close(api.closing)
		server.Close()
	})
	api.URL = server.URL
	return api
}

// Set replaces the script.
func (api *API) Set(script Script) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.script = script
}

// Requests returns those received so far, oldest first.
func (api *API) Requests() []Request {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.Clone(api.requests)
}

func (api *API) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := Request{
		Role: roleOf(body), Path: r.URL.Path, Header: r.Header, Body: string(body),
		Key:   r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
		Model: gjson.GetBytes(body, "model").Str,
		// Counting responses, not requests, survives retries.
		Step: len(gjson.GetBytes(body, `messages.#(role=="assistant")#`).Array()),
	}
	step, id := api.record(req)
	if r.Method != http.MethodPost || !strings.HasSuffix(req.Path, "/v1/messages") {
		step = Fail(http.StatusNotFound, "no such route")
	}
	switch {
	case step.hang:
		select {
		case <-r.Context().Done():
		case <-api.closing:
		}
	case step.status != 0:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Should-Retry", "false")
		w.WriteHeader(step.status)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%s}}`, quote(step.text))
	default:
		answer(w, step, id, req.Model, gjson.GetBytes(body, "stream").Bool())
	}
}

func (api *API) record(req Request) (step Step, id string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.requests = append(api.requests, req)
	step = Text("ok")
	if steps := api.script[req.Role]; len(steps) > 0 {
		step = steps[min(req.Step, len(steps)-1)]
	}
	return step, strconv.Itoa(len(api.requests))
}

func roleOf(body []byte) Role {
	fields := gjson.GetBytes(body, `tools.#(name=="StructuredOutput").input_schema.properties`)
	switch {
	case fields.Get("approved").Exists():
		return Reviewer
	case fields.Exists():
		return Fixer
	}
	return Prober
}

func answer(w http.ResponseWriter, step Step, id, model string, streamed bool) {
	stop := "end_turn"
	block := func(content string) string { return `{"type":"text","text":` + content + `}` }
	content, empty, delta := quote(step.text), `""`, `{"type":"text_delta","text":`+quote(step.text)+`}`
	if step.tool != "" {
		stop = "tool_use"
		block = func(content string) string {
			return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%s,"input":%s}`, id, quote(step.tool), content)
		}
		content, empty, delta = string(step.input), "{}", `{"type":"input_json_delta","partial_json":`+quote(string(step.input))+`}`
	}
	message := func(blocks, stop string, outputTokens int) string {
		return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"output_tokens":%d}}`, id, quote(model), blocks, stop, InputTokens, outputTokens)
	}
	if !streamed {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, message(block(content), quote(stop), OutputTokens))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(name, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, fields) }
	event("message_start", `,"message":`+message("", "null", 1))
	event("content_block_start", `,"index":0,"content_block":`+block(empty))
	event("content_block_delta", `,"index":0,"delta":`+delta)
	event("content_block_stop", `,"index":0`)
	event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens))
	event("message_stop", "")
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }
