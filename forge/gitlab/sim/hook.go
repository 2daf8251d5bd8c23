package sim

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Hook is a webhook with every trigger on.
type Hook struct {
	URL          string
	Token        string // sent as it is
	SigningToken string // "whsec_" and a key in base64
}

type hook struct {
	Hook
	id       int64
	triggers []string
	scope    string // the start of the paths that it covers
	system   bool
	failures int
}

// trigger is a hook's switch, and the X-Gitlab-Event of what it lets through.
type trigger struct{ name, event string }

var (
	onIssue             = trigger{"issues_events", "Issue Hook"}
	onConfidentialIssue = trigger{"confidential_issues_events", "Confidential Issue Hook"}
	onNote              = trigger{"note_events", "Note Hook"}
	onConfidentialNote  = trigger{"confidential_note_events", "Confidential Note Hook"}
	onMR                = trigger{"merge_requests_events", "Merge Request Hook"}
	onPipeline          = trigger{"pipeline_events", "Pipeline Hook"}
	onPush              = trigger{"push_events", "Push Hook"}

	triggerNames = []string{onIssue.name, onConfidentialIssue.name, onNote.name, onConfidentialNote.name, onMR.name, onPipeline.name, onPush.name}
)

// AddHook adds a webhook to the project.
func (p *Project) AddHook(h Hook) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	p.hooks = append(p.hooks, &hook{Hook: h, id: p.s.nextID(), triggers: triggerNames})
}

// AddGroupHook adds a webhook for every project below a group.
func (s *Server) AddGroupHook(group string, h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = append(s.hooks, &hook{Hook: h, triggers: triggerNames, scope: group + "/"})
}

// AddSystemHook adds a webhook for the MRs and pushes of every project.
func (s *Server) AddSystemHook(h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = append(s.hooks, &hook{Hook: h, triggers: []string{onMR.name, onPush.name}, system: true})
}

func (s *Server) disabled(h *hook) bool { return s.opts.DisableFailingHooks && h.failures >= 4 }

// fire sends an event to each hook that wants it: once, and in no assured order.
func (p *Project) fire(t trigger, payload func() object) {
	var body []byte
	for _, h := range slices.Concat(p.hooks, p.s.hooks) {
		if !slices.Contains(h.triggers, t.name) || !strings.HasPrefix(p.path, h.scope) || p.s.disabled(h) {
			continue
		}
		if body == nil {
			body = p.encodeEvent(payload())
		}
		p.s.background(0, func() { _ = p.s.deliver(h, t.event, body) }) // a failure is only counted
	}
}

func (p *Project) encodeEvent(payload object) []byte {
	payload["project"] = p.hookProject()
	payload["repository"] = object{"name": p.name(), "url": p.webURL() + ".git", "homepage": p.webURL()}
	body, _ := json.Marshal(payload) // it holds only plain values
	return body
}

// deliver is called without the lock.
func (s *Server) deliver(h *hook, event string, body []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	req, err := http.NewRequestWithContext(s.ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if h.system {
		event = "System Hook"
	}
	id, timestamp := rand.Text(), formatID(s.now().Unix())
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "GitLab/" + release, "X-Gitlab-Event": event, "X-Gitlab-Instance": s.url,
		"X-Gitlab-Event-UUID": rand.Text(), "X-Gitlab-Webhook-UUID": rand.Text(), "X-Gitlab-Token": h.Token,
		"Idempotency-Key": id, "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": h.sign(id, timestamp, body),
	} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	s.unlocked(func() { err = s.post(req) })
	if h.failures++; err == nil {
		h.failures = 0
	}
	return err
}

func (s *Server) post(req *http.Request) error {
	resp, err := s.courier.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("the hook returned HTTP %d", resp.StatusCode)
	}
	return nil
}

func (h Hook) signingKey() []byte {
	encoded, ok := strings.CutPrefix(h.SigningToken, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) != sha256.Size {
		return nil
	}
	return key
}

func (h Hook) sign(id, timestamp string, body []byte) string {
	key := h.signingKey()
	if key == nil {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
