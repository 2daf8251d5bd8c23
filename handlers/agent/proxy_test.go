package agent

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"minh/config"
)

const taskToken = "task-token"

// post returns status 0 if nothing answers.
func post(url, token, body string) (status int, answer string) {
	req, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

// startProxy gives a task a budget of $1. finish ends it.
func startProxy(t *testing.T, upstream http.HandlerFunc) (url string, finish func() usage) {
	api := httptest.NewServer(upstream)
	t.Cleanup(api.Close)
	access, err := modelAccessOf(&config.Config{Model: config.Model{APIKey: modelKey, BaseURL: api.URL}})
	if err != nil {
		t.Fatal(err)
	}
	p := newProxy(access, 1, func(error) {})
	server, err := serveLoopback(taskToken, p)
	if err != nil {
		t.Fatal(err)
	}
	return server.url, func() usage { server.close(); return p.finish() }
}

func TestProxyForwardsOnlyMessages(t *testing.T) {
	var seen atomic.Int32
	url, finish := startProxy(t, func(w http.ResponseWriter, r *http.Request) {
		seen.Add(1)
		if r.URL.String() != "/v1/messages?beta=true" || r.Header.Get("X-Api-Key") != modelKey || r.Header.Get("Authorization") != "" {
			t.Errorf("forwarded %s with %v", r.URL, r.Header)
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	for _, path := range []string{"/v1/files", "/v1/messages/batches", "/v1/messages/../organizations", "/v1/messages/", "/"} {
		if status, _ := post(url+path, taskToken, "{}"); status != http.StatusNotFound {
			t.Errorf("%s: status %d", path, status)
		}
	}
	if status, _ := post(url+messagesPath, "wrong", "{}"); status != http.StatusUnauthorized {
		t.Errorf("wrong token: status %d", status)
	}
	if status, _ := post(url+messagesPath+"?beta=true&other=1", taskToken, "{}"); status != http.StatusBadGateway || seen.Load() != 1 {
		t.Errorf("redirect: status %d after %d requests", status, seen.Load())
	}
	contains(t, finish().outage, "redirect")
}

func TestProxyTellsOutagesApart(t *testing.T) {
	for _, tt := range []struct {
		status int
		body   string
		outage bool
	}{
		{401, `{"error":{"message":"bad key ` + modelKey + `"}}`, true},
		{403, "", true}, {404, "", true}, {429, "", true}, {500, "<html>", true}, {529, "", true},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, true},
		{400, `{"error":{"message":"prompt is too long"}}`, false},
		{413, "", false},
		{200, "<html>a login page", true},
		{200, "{\n\"type\": \"message\"\n}", false},
	} {
		url, finish := startProxy(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(tt.status)
			_, _ = io.WriteString(w, tt.body)
		})
		status, answer := post(url+messagesPath, taskToken, "{}")
		if outage := finish().outage; status != tt.status || (outage != "") != tt.outage || strings.Contains(answer+outage, modelKey) {
			t.Errorf("%d %s: status %d, answer %q, outage %q", tt.status, tt.body, status, answer, outage)
		}
	}
}

func TestProxyCutsOffParallelSpending(t *testing.T) {
	url, finish := startProxy(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"type":"message","model":"claude-opus-4-6","usage":{"input_tokens":100000}}`)
	})
	var wg sync.WaitGroup
	for range 40 {
		wg.Go(func() { post(url+messagesPath, taskToken, `{"model":"claude-haiku-4-5"}`) })
	}
	wg.Wait()
	if spent := finish().spentUSD; spent < overspend || spent > overspend+0.5*(maxInFlight-1) {
		t.Errorf("spent $%v", spent)
	}
}

func TestMeterReadsAStream(t *testing.T) {
	m := newMeter([]byte(`{"model":"claude-sonnet-4-6"}`))
	w := m.reader("text/event-stream; charset=utf-8")
	_, _ = io.WriteString(w, "event: message_start\r\ndata: "+`{"type":"message_start","message":{"usage":{"input_tokens":1000,`)
	_, _ = io.WriteString(w, `"cache_creation_input_tokens":4000,"cache_read_input_tokens":10000,"output_tokens":1}}}`+"\r\n\r\n")
	if m.complete {
		t.Error("complete too soon")
	}
	_, _ = io.WriteString(w, `data: {"type":"message_delta","usage":{"output_tokens":200}}`)
	if m.flush(); !m.complete || math.Abs(m.costUSD()-0.024) > 1e-9 {
		t.Errorf("complete %t, cost %v", m.complete, m.costUSD())
	}
}
