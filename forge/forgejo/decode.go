package forgejo

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"minh/config"
	"minh/forge"
)

// Decode reads the X-Gitea headers, which Forgejo sends too.
func (*client) Decode(header http.Header, body []byte, secrets []config.Secret) (forge.Event, error) {
	if form, ok := bytes.CutPrefix(body, []byte("payload=")); ok { // what is signed is the JSON inside
		payload, err := url.QueryUnescape(string(form))
		if err != nil {
			return forge.Event{}, forge.ErrBadSignature
		}
		body = []byte(payload)
	}
	if !signed(body, header.Get("X-Gitea-Signature"), secrets) {
		return forge.Event{}, forge.ErrBadSignature
	}
	if !validJSON(body) {
		return forge.Event{}, fmt.Errorf("%w: the body is not JSON", forge.ErrMalformed)
	}
	return eventOf(header.Get("X-Gitea-Event"), body)
}

func signed(body []byte, signature string, secrets []config.Secret) bool {
	claimed, err := hex.DecodeString(signature)
	if err != nil || len(claimed) != sha256.Size {
		return false
	}
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, []byte(secret.Reveal()))
		mac.Write(body)
		if secret != "" && hmac.Equal(mac.Sum(nil), claimed) {
			return true
		}
	}
	return false
}

// validJSON uses gjson, which is several times quicker, only where a body is too short to nest its
// way through the stack. The standard library limits the depth.
func validJSON(body []byte) bool {
	if len(body) > 64<<10 {
		return json.Valid(body)
	}
	return gjson.ValidBytes(body)
}

func eventOf(kind string, body []byte) (forge.Event, error) {
	text := func(path string) string { return gjson.GetBytes(body, path).Str }
	var event forge.Event
	project := "repository.full_name"
	switch {
	case kind == "":
		return event, fmt.Errorf("%w: it has no X-Gitea-Event header", forge.ErrMalformed)
	case kind == "issues", kind == "issue_comment":
		issue := gjson.GetBytes(body, "issue")
		if event.Target = target(forge.KindIssue, issue.Get("number")); event.Target.Number > 0 && issue.Get("pull_request").IsObject() {
			event.Target.Kind = forge.KindMR
		}
	case strings.HasPrefix(kind, "pull_request"):
		event.Target = target(forge.KindMR, gjson.GetBytes(body, "pull_request.number"))
	case kind == "status":
		event.Commit = text("sha")
	case strings.HasPrefix(kind, "action_run_"):
		project, event.Commit = "run.repository.full_name", text("run.commit_sha")
	case kind == "push":
		ref := text("ref")
		if strings.HasPrefix(ref, "refs/") && !strings.HasPrefix(ref, "refs/heads/") {
			return event, nil
		}
		event.Branch = strings.TrimPrefix(ref, "refs/heads/")
	default:
		return event, nil
	}
	if event == (forge.Event{}) {
		return event, fmt.Errorf("%w: it does not say what changed", forge.ErrMalformed)
	}
	if event.Path = text(project); event.Path == "" {
		return forge.Event{}, fmt.Errorf("%w: it names no project", forge.ErrMalformed)
	}
	return event, nil
}

// target is zero unless number is one that a forge could give.
func target(kind forge.Kind, number gjson.Result) forge.Target {
	n, err := strconv.Atoi(number.Raw)
	if err != nil || n < 1 {
		return forge.Target{}
	}
	return forge.Target{Kind: kind, Number: n}
}
