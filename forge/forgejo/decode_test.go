package forgejo_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"minh/config"
	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgejo"
)

const secret = "test-secret"

func decode(header http.Header, body string) (forge.Event, error) {
	return forgejo.New("", "", nil).Decode(header, []byte(body), []config.Secret{"old", secret})
}

func signed(event, body, key string) http.Header {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return http.Header{"X-Gitea-Event": {event}, "X-Gitea-Signature": {hex.EncodeToString(mac.Sum(nil))}}
}

func capture(t testing.TB, file string) (http.Header, string) {
	var saved struct {
		Headers map[string]string
		Body    string
	}
	data, err := os.ReadFile(file)
	if err = errors.Join(err, json.Unmarshal(data, &saved)); err != nil {
		t.Fatal(err)
	}
	header := http.Header{}
	for name, value := range saved.Headers {
		header.Set(name, value)
	}
	return header, saved.Body
}

func TestDecodeCaptures(t *testing.T) {
	for _, file := range append(testenv.Samples(t, "webhooks/gitea/*.json"), testenv.Samples(t, "webhooks/forgejo/*.json")...) {
		header, body := capture(t, file)
		payload := body
		if form, _ := url.ParseQuery(body); strings.HasPrefix(body, "payload=") {
			payload = form.Get("payload")
		}
		var whole struct {
			Number     int
			Issue      struct{ Number int }
			Ref, SHA   string
			Repository struct {
				Path string `json:"full_name"`
			}
		}
		if err := json.Unmarshal([]byte(payload), &whole); err != nil {
			t.Fatal(err)
		}
		want := forge.Event{Path: whole.Repository.Path}
		switch name := filepath.Base(file); {
		case strings.Contains(name, "on_pull"):
			want.Target = forge.MRTarget(whole.Issue.Number)
		case strings.HasPrefix(name, "issue"):
			want.Target = forge.IssueTarget(whole.Issue.Number)
		case strings.HasPrefix(name, "pull_request"):
			want.Target = forge.MRTarget(whole.Number)
		case strings.HasPrefix(name, "push"):
			want.Branch = strings.TrimPrefix(whole.Ref, "refs/heads/")
		case strings.HasPrefix(name, "status"):
			want.Commit = whole.SHA
		default:
			want = forge.Event{}
		}
		if got, err := decode(header, body); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", file, got, err, want)
		}
		if _, err := decode(header, body+"x"); !errors.Is(err, forge.ErrBadSignature) {
			t.Errorf("%s, altered: got %v", file, err)
		}
	}
}

const project = `"repository":{"full_name":"a/b"}`

type decodeCase struct {
	event, body string
	want        forge.Event
	err         error
}

func decodeCases() []decodeCase {
	return []decodeCase{
		{"issues", `{"issue":{"number":4,"pull_request":null},` + project + `}`, forge.Event{Path: "a/b", Target: forge.IssueTarget(4)}, nil},
		{"issue_comment", `{"issue":{"number":4,"pull_request":{}},` + project + `}`, forge.Event{Path: "a/b", Target: forge.MRTarget(4)}, nil},
		{"action_run_failure", `{"run":{"commit_sha":"abc",` + project + `}}`, forge.Event{Path: "a/b", Commit: "abc"}, nil},
		{"push", `{"ref":"refs/heads/x/y",` + project + `}`, forge.Event{Path: "a/b", Branch: "x/y"}, nil},
		{"push", `{"ref":"refs/tags/v1",` + project + `}`, forge.Event{}, nil},
		{"wiki", `{}`, forge.Event{}, nil},
		{"", `{}`, forge.Event{}, forge.ErrMalformed},
		{"issues", ``, forge.Event{}, forge.ErrMalformed},
		{"issues", `{"issue":{"number":4},` + project, forge.Event{}, forge.ErrMalformed},
		{"issues", `{"issue":{"number":4}}`, forge.Event{}, forge.ErrMalformed},
		{"issues", `{"issue":{"number":-4},` + project + `}`, forge.Event{}, forge.ErrMalformed},
		{"pull_request", `{"pull_request":{"number":4.5},` + project + `}`, forge.Event{}, forge.ErrMalformed},
		{"status", `{` + project + `}`, forge.Event{}, forge.ErrMalformed},
	}
}

func TestDecode(t *testing.T) {
	for _, c := range decodeCases() {
		for _, body := range []string{c.body, "payload=" + url.QueryEscape(c.body)} {
			if got, err := decode(signed(c.event, c.body, secret), body); got != c.want || !errors.Is(err, c.err) {
				t.Errorf("%s %s: got %+v, %v", c.event, body, got, err)
			}
		}
	}
}

func TestDecodeRefusesDeepNesting(t *testing.T) {
	body := strings.Repeat("[", 25<<20)
	if _, err := decode(signed("issues", body, secret), body); !errors.Is(err, forge.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestDecodeNeedsARealSecret(t *testing.T) {
	for _, header := range []http.Header{{}, {"X-Gitea-Signature": {""}}, {"X-Gitea-Signature": {"zz"}}, signed("wiki", "{}", "")} {
		for _, secrets := range [][]config.Secret{nil, {""}, {secret}} {
			if _, err := forgejo.New("", "", nil).Decode(header, []byte("{}"), secrets); !errors.Is(err, forge.ErrBadSignature) {
				t.Errorf("%v: got %v", header, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range decodeCases() {
		f.Add(c.event, c.body)
	}
	f.Fuzz(func(t *testing.T, event, body string) {
		if _, err := decode(signed(event, body, "wrong"), body); !errors.Is(err, forge.ErrBadSignature) {
			t.Fatalf("a wrong signature gave %v", err)
		}
		got, err := decode(signed(event, body, secret), body)
		if err == nil && !json.Valid([]byte(body)) {
			t.Fatal("accepted what is not JSON")
		}
		if got != (forge.Event{}) && (err != nil || got.Path == "" || got.Target.Number < 0 || (got.Target.Number == 0) != (got.Target.Kind == "")) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	header, text := capture(b, testenv.Samples(b, "webhooks/gitea/issues.opened.json")[0])
	client, body, secrets := forgejo.New("", "", nil), []byte(text), []config.Secret{secret}
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := client.Decode(header, body, secrets); err != nil {
			b.Fatal(err)
		}
	}
}
