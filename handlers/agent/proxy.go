package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"minh/config"
)

const (
	messagesPath = "/v1/messages"
	maxRequest   = 32 << 20 // the API's own limit
	maxRefusal   = 64 << 10
	// maxInFlight bounds how far parallel requests can overshoot.
	maxInFlight = 2
	// overspend is the multiple of its budget at which a task is cut off. The CLI stops itself
	// sooner; this is for an agent that calls the proxy from its shell.
	overspend = 2
)

// modelAccess is where the model is, and the secret that pays for it.
type modelAccess struct {
	base           *url.URL
	key            config.Secret
	variable       string // from which the CLI takes such a key
	header, scheme string
}

func modelAccessOf(cfg *config.Config) (modelAccess, error) {
	m := modelAccess{key: cfg.Model.APIKey, variable: "ANTHROPIC_API_KEY", header: "X-Api-Key"}
	if cfg.AgentSDKAuth == config.AuthSubscription {
		m = modelAccess{key: cfg.Model.OAuthToken, variable: "CLAUDE_CODE_OAUTH_TOKEN", header: "Authorization", scheme: "Bearer "}
	}
	if m.key == "" {
		return m, fmt.Errorf("there is no model key: set %s in minh's environment, or change agent_sdk_auth", m.variable)
	}
	base, err := url.Parse(cmp.Or(cfg.Model.BaseURL, "https://api.anthropic.com"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return m, errors.New("ANTHROPIC_BASE_URL is not an http or https URL: correct or unset it")
	}
	m.base = base
	return m, nil
}

// usage is what passed through a proxy.
type usage struct {
	requests, answers int
	spentUSD          float64 // at least
	// abandonedUSD is a guess at requests that the agent hung up on, which may be billed all the same.
	abandonedUSD float64
	// outage is why the latest request failed, if that was not the request's fault.
	outage string
}

// proxy forwards one task's Messages requests with the real key, and meters them.
type proxy struct {
	access    modelAccess
	limitUSD  float64
	stop      context.CancelCauseFunc
	transport *http.Transport
	slots     chan struct{}

	mu  sync.Mutex
	use usage
}

func newProxy(access modelAccess, budgetUSD float64, stop context.CancelCauseFunc) *proxy {
	return &proxy{
		access: access, limitUSD: overspend * budgetUSD, stop: stop,
		transport: http.DefaultTransport.(*http.Transport).Clone(), slots: make(chan struct{}, maxInFlight),
	}
}

// finish is called once nothing is being served.
func (p *proxy) finish() usage {
	p.transport.CloseIdleConnections()
	return p.record(func(*usage) {})
}

func (p *proxy) record(change func(*usage)) usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.use)
	return p.use
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || r.URL.Path != messagesPath && r.URL.Path != messagesPath+"/count_tokens" {
		refuse(w, http.StatusNotFound, "minh forwards only the Messages API")
		return
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-r.Context().Done():
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "the request is too large")
		return
	}
	if use := p.record(func(u *usage) { u.requests++ }); use.spentUSD+use.abandonedUSD >= p.limitUSD {
		p.stop(stopReason("it spent far more than its budget"))
		refuse(w, http.StatusPaymentRequired, "the task's budget is spent")
		return
	}
	m := newMeter(body)
	outage := p.forward(w, r, body, m)
	if r.URL.Path != messagesPath {
		return // counting tokens is free, and not every gateway offers it
	}
	p.record(func(u *usage) {
		u.outage = outage
		u.spentUSD += m.costUSD()
		if m.complete {
			u.answers++
		} else if r.Context().Err() != nil {
			u.abandonedUSD += m.unseenUSD()
		}
	})
}

// forward returns the outage that the exchange showed, if any.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request, body []byte, m *meter) string {
	resp, err := p.send(r, body)
	if err != nil {
		refuse(w, http.StatusBadGateway, "the model API did not answer")
		return "the model API did not answer: " + err.Error()
	}
	defer resp.Body.Close()
	copyHeaders(w.Header(), resp.Header, "content-type", "retry-after", "x-should-retry", "request-id", "anthropic-ratelimit-")
	if resp.StatusCode != http.StatusOK {
		return p.relayRefusal(w, resp)
	}
	_, err = io.Copy(io.MultiWriter(m.reader(resp.Header.Get("Content-Type")), flusher{w}), resp.Body)
	if m.flush(); m.complete {
		return ""
	}
	if err != nil {
		return "the model API's answer broke off: " + err.Error()
	}
	return "the model API gave no complete answer: " + cmp.Or(m.failure, "check ANTHROPIC_BASE_URL")
}

// send uses a bare transport, which follows no redirect.
func (p *proxy) send(r *http.Request, body []byte) (*http.Response, error) {
	target := p.access.base.JoinPath(r.URL.Path)
	if r.URL.Query().Get("beta") == "true" {
		target.RawQuery = "beta=true"
	}
	req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	copyHeaders(req.Header, r.Header, "content-type", "user-agent", "anthropic-", "x-app", "x-stainless-", "x-claude-")
	req.Header.Set("Accept", "application/json")
	req.Header.Set(p.access.header, p.access.scheme+p.access.key.Reveal())
	return p.transport.RoundTrip(req)
}

// aboutTheAccount picks out the refusals that come as 400 although the request was sound.
var aboutTheAccount = regexp.MustCompile(`(?i)credit balance|billing|usage limit|spend(ing)? limit|quota|organi[sz]ation has been disabled|invalid model`)

func (p *proxy) relayRefusal(w http.ResponseWriter, resp *http.Response) (outage string) {
	raw, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	// Some gateways quote the key that they refuse.
	body := strings.ReplaceAll(string(raw), p.access.key.Reveal(), config.Mask)
	message := cmp.Or(gjson.Get(body, "error.message").Str, http.StatusText(resp.StatusCode))
	if resp.StatusCode < http.StatusBadRequest {
		refuse(w, http.StatusBadGateway, "minh follows no redirect")
		return fmt.Sprintf("the model API answered %d, and minh follows no redirect: check ANTHROPIC_BASE_URL", resp.StatusCode)
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = io.WriteString(w, body)
	switch resp.StatusCode {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		if !aboutTheAccount.MatchString(message) {
			return ""
		}
	}
	return fmt.Sprintf("the model API answered %d: %s", resp.StatusCode, message)
}

func copyHeaders(to, from http.Header, prefixes ...string) {
	for name, values := range from {
		for _, prefix := range prefixes {
			if strings.HasPrefix(strings.ToLower(name), prefix) {
				to[name] = values
			}
		}
	}
}

// refuse answers in the API's own form. The message is always one of ours.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%q}}`, message)
}

// flusher passes each event on as it comes.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}
