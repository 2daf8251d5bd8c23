package gitlab

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"minh/config"
	"minh/forge"
)

// signatureTolerance is how far a signed delivery's timestamp may be from this machine's clock.
const signatureTolerance = 5 * time.Minute

func (c *client) Decode(header http.Header, body []byte, secrets []config.Secret) (forge.Event, error) {
	if err := authenticate(header, body, secrets); err != nil {
		return forge.Event{}, err
	}
	if !wellFormed(body) {
		return forge.Event{}, fmt.Errorf("%w: the body is not JSON", forge.ErrMalformed)
	}
	return readEvent(body), nil
}

// wellFormed prefers gjson, which is quicker but recurses without a limit, for a body too small to nest deeply.
func wellFormed(body []byte) bool {
	if len(body) <= 64<<10 {
		return gjson.ValidBytes(body)
	}
	return json.Valid(body)
}

func authenticate(header http.Header, body []byte, secrets []config.Secret) error {
	// Digests are compared, so that not even a secret's length shows in the time taken.
	token := sha256.Sum256([]byte(header.Get("X-Gitlab-Token")))
	if slices.ContainsFunc(secrets, func(secret config.Secret) bool {
		want := sha256.Sum256([]byte(secret.Reveal()))
		return secret != "" && subtle.ConstantTimeCompare(token[:], want[:]) == 1
	}) {
		return nil
	}
	if !slices.ContainsFunc(secrets, func(secret config.Secret) bool { return signedWith(signingKey(secret), header, body) }) {
		return forge.ErrBadSignature
	}
	seconds, err := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > signatureTolerance {
		return fmt.Errorf("%w: it was signed more than %v from this machine's time", forge.ErrBadSignature, signatureTolerance)
	}
	return nil
}

// signingKey is nil unless the secret has the form of a signing token.
func signingKey(secret config.Secret) []byte {
	encoded, ok := strings.CutPrefix(secret.Reveal(), "whsec_")
	if key, err := base64.StdEncoding.DecodeString(encoded); ok && err == nil && len(key) == sha256.Size {
		return key
	}
	return nil
}

func signedWith(key []byte, header http.Header, body []byte) bool {
	signatures := header.Get("Webhook-Signature")
	if key == nil || signatures == "" {
		return false
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(header.Get("Webhook-Id") + "." + header.Get("Webhook-Timestamp") + "."))
	mac.Write(body)
	want := base64.StdEncoding.AppendEncode([]byte("v1,"), mac.Sum(nil))
	for signature := range strings.FieldsSeq(signatures) {
		if hmac.Equal([]byte(signature), want) {
			return true
		}
	}
	return false
}

// readEvent goes by the body alone, which is the same from project, group and system hooks.
func readEvent(body []byte) (event forge.Event) {
	text := func(path string) string { return gjson.GetBytes(body, path).Str }
	switch text("object_kind") {
	case "issue":
		event.Target = issueTarget(gjson.GetBytes(body, "object_attributes"))
	case "work_item":
		if item := gjson.GetBytes(body, "object_attributes"); item.Get("type").Str == "Issue" {
			event.Target = issueTarget(item)
		}
	case "merge_request":
		event.Target = target(forge.KindMR, gjson.GetBytes(body, "object_attributes.iid"))
	case "note":
		switch text("object_attributes.noteable_type") {
		case "Issue":
			event.Target = issueTarget(gjson.GetBytes(body, "issue"))
		case "MergeRequest":
			event.Target = target(forge.KindMR, gjson.GetBytes(body, "merge_request.iid"))
		}
	case "pipeline":
		// The MR of a fork's pipeline is numbered in another project.
		mr := gjson.GetBytes(body, "merge_request")
		if mr.Get("target_project_id").Raw == gjson.GetBytes(body, "project.id").Raw {
			event.Target = target(forge.KindMR, mr.Get("iid"))
		}
		if event.Target.Number == 0 && !gjson.GetBytes(body, "object_attributes.tag").Bool() {
			event.Commit, event.Branch = text("object_attributes.sha"), text("object_attributes.ref")
		}
	case "push":
		if branch, ok := strings.CutPrefix(text("ref"), "refs/heads/"); ok {
			event.Branch = branch
		}
	}
	if event == (forge.Event{}) {
		return event
	}
	if event.Path = text("project.path_with_namespace"); event.Path == "" {
		return forge.Event{}
	}
	return event
}

// issueTarget is zero for a task, an incident and the like. Bodies from before 17.2 have no type.
func issueTarget(issue gjson.Result) forge.Target {
	if kind := issue.Get("type").Str; kind != "" && kind != "Issue" {
		return forge.Target{}
	}
	return target(forge.KindIssue, issue.Get("iid"))
}

func target(kind forge.Kind, iid gjson.Result) forge.Target {
	if n, err := strconv.Atoi(iid.Raw); err == nil && n > 0 && n <= math.MaxInt32 {
		return forge.Target{Kind: kind, Number: n}
	}
	return forge.Target{}
}
