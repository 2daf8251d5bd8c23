package gitlab_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"minh/config"
	"minh/config/testenv"
	"minh/forge"
	"minh/forge/gitlab"
	"minh/forge/gitlab/sim"
)

const signingKey = "0123456789abcdef0123456789abcdef"

var (
	signingToken = "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey))
	secrets      = []config.Secret{"former", "secret", config.Secret(signingToken)}
	withToken    = http.Header{"X-Gitlab-Token": {"secret"}}
	decoder      = gitlab.New("https://gitlab.example.com", "", &http.Client{})
)

// shapes are bodies, less their project, and what they name.
var shapes = map[string]forge.Event{
	`"object_kind":"issue","object_attributes":{"id":9,"iid":4,"type":"Issue"}`:                          {Target: forge.IssueTarget(4)},
	`"object_kind":"work_item","object_attributes":{"iid":4,"type":"Issue"}`:                             {Target: forge.IssueTarget(4)},
	`"object_kind":"merge_request","object_attributes":{"iid":4},"changes":{"reviewers":[[],[]]}`:        {Target: forge.MRTarget(4)},
	`"object_kind":"pipeline","object_attributes":{"sha":"c","ref":"b"},"merge_request":null`:            {Commit: "c", Branch: "b"},
	`"object_kind":"pipeline","merge_request":{"iid":4,"target_project_id":1}`:                           {Target: forge.MRTarget(4)},
	`"object_kind":"push","ref":"refs/heads/a/b"`:                                                        {Branch: "a/b"},
	`"object_kind":"pipeline","merge_request":{"iid":4,"target_project_id":2}`:                           {},
	`"object_kind":"pipeline","object_attributes":{"sha":"c","ref":"v1","tag":true}`:                     {},
	`"object_kind":"push","ref":"refs/tags/v1"`:                                                          {},
	`"object_kind":"work_item","object_attributes":{"iid":4,"type":"Task"}`:                              {},
	`"object_kind":"issue","object_attributes":{"iid":4,"type":"Incident"}`:                              {},
	`"object_kind":"note","object_attributes":{"noteable_type":"Issue"},"issue":{"iid":4,"type":"Task"}`: {},
	`"object_kind":"issue","object_attributes":{"iid":-4}`:                                               {},
	`"object_kind":"issue","object_attributes":{"iid":1e99}`:                                             {},
	`"object_kind":"issue","object_attributes":[4]`:                                                      {},
	`"object_kind":7`: {},
}

func inProject(fields string) []byte {
	return []byte(`{` + fields + `,"project":{"id":1,"path_with_namespace":"a/b/c"}}`)
}

func TestDecodeShapes(t *testing.T) {
	for fields, want := range shapes {
		if want != (forge.Event{}) {
			want.Path = "a/b/c"
		}
		if got, err := decoder.Decode(withToken, inProject(fields), secrets); err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", fields, got, err, want)
		}
	}
	for body, want := range map[string]error{
		`[]`: nil, `null`: nil, `{"object_kind":"issue","object_attributes":{"iid":4}}`: nil,
		``: forge.ErrMalformed, `{"object_kind":"issue"`: forge.ErrMalformed, strings.Repeat("[", 25<<20): forge.ErrMalformed,
	} {
		if event, err := decoder.Decode(withToken, []byte(body), secrets); !errors.Is(err, want) || event != (forge.Event{}) {
			t.Errorf("%.40s: got %+v and %v, want %v", body, event, err, want)
		}
	}
}

func signed(body []byte, age time.Duration) http.Header {
	timestamp := fmt.Sprint(time.Now().Add(-age).Unix())
	mac := hmac.New(sha256.New, []byte(signingKey))
	fmt.Fprintf(mac, "id.%s.%s", timestamp, body)
	return http.Header{
		"Webhook-Id": {"id"}, "Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1,b3RoZXI= v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
}

func TestDecodeAuthenticates(t *testing.T) {
	body := []byte(`{}`)
	for name, c := range map[string]struct {
		header  http.Header
		secrets []config.Secret
		want    error
	}{
		"token":            {withToken, secrets, nil},
		"signature":        {signed(body, time.Minute), secrets, nil},
		"nothing":          {http.Header{}, secrets, forge.ErrBadSignature},
		"part of a token":  {http.Header{"X-Gitlab-Token": {"secre"}}, secrets, forge.ErrBadSignature},
		"no secrets":       {withToken, nil, forge.ErrBadSignature},
		"an empty secret":  {http.Header{}, []config.Secret{""}, forge.ErrBadSignature},
		"another body":     {signed([]byte(`[]`), 0), secrets, forge.ErrBadSignature},
		"another key":      {signed(body, 0), secrets[:2], forge.ErrBadSignature},
		"an old timestamp": {signed(body, time.Hour), secrets, forge.ErrBadSignature},
		"a future one":     {signed(body, -time.Hour), secrets, forge.ErrBadSignature},
	} {
		if _, err := decoder.Decode(c.header, body, c.secrets); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestDecodeSamples(t *testing.T) {
	for _, file := range testenv.Samples(t, "webhooks/gitlab/*.json") {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		number := func(path string) int { return int(gjson.GetBytes(body, path).Int()) }
		name, want := filepath.Base(file), forge.Event{Path: gjson.GetBytes(body, "project.path_with_namespace").Str}
		switch is := func(prefix string) bool { return strings.HasPrefix(name, prefix) }; {
		case is("ignore-push"):
			want.Branch = "master"
		case is("ignore"):
			want.Path = ""
		case is("issue"):
			want.Target = forge.IssueTarget(number("object_attributes.iid"))
		case is("note-issue"):
			want.Target = forge.IssueTarget(number("issue.iid"))
		case is("note-mr"), is("pipeline"):
			want.Target = forge.MRTarget(number("merge_request.iid"))
		default:
			want.Target = forge.MRTarget(number("object_attributes.iid"))
		}
		if got, err := decoder.Decode(withToken, body, secrets); err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, want)
		}
	}
}

// receiver decodes deliveries. Its function waits for one of that X-Gitlab-Event that names what is given.
func (w *world) receiver() (address string, await func(kind string, want forge.Event) http.Header) {
	type delivery struct {
		header http.Header
		event  forge.Event
	}
	deliveries := make(chan delivery, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if event, err := w.client.Decode(r.Header, body, secrets); err == nil {
			deliveries <- delivery{r.Header, event}
		}
	}))
	w.Cleanup(server.Close)
	return server.URL, func(kind string, want forge.Event) http.Header {
		w.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case d := <-deliveries:
				if d.header.Get("X-Gitlab-Event") == kind && d.event == want {
					return d.header
				}
			case <-timeout:
				w.Fatalf("no %s named %+v", kind, want)
			}
		}
	}
}

func TestSignedDeliveriesOfEveryKind(t *testing.T) {
	w := newWorld(t, sim.Options{Tier: sim.Premium})
	address, await := w.receiver()
	w.ok(w.repo.SetHook(w.ctx, address, config.Secret(signingToken)))
	about := func(target forge.Target) forge.Event { return forge.Event{Path: projectPath, Target: target} }

	issue := w.issue(sim.Issue{Confidential: true})
	equal(t, "the token beside a signature", await("Confidential Issue Hook", about(issue)).Get("X-Gitlab-Token"), "")
	w.ok(w.dev.Comment(issue, sim.Note{Body: "Hush"}))
	await("Confidential Note Hook", about(issue))
	w.issue(sim.Issue{Type: "task"})
	await("Issue Hook", forge.Event{})
	mr := w.openMR("topic")
	w.ok(w.dev.Report(sim.Job{Commit: mr.Head, Name: "test", Status: "running"}))
	await("Pipeline Hook", forge.Event{Path: projectPath, Commit: mr.Head, Branch: "topic"})
	w.ok(w.dev.Report(sim.Job{Commit: try(w.dev.StartMergedResults(mr.Number)).must(w), Name: "test", Status: "running"}))
	await("Pipeline Hook", about(forge.MRTarget(mr.Number)))
	w.push("topic", "more")
	await("Push Hook", forge.Event{Path: projectPath, Branch: "topic"})
}

func TestGroupAndSystemHooks(t *testing.T) {
	w := newWorld(t, sim.Options{Tier: sim.Premium})
	address, await := w.receiver()
	w.sim.AddGroupHook("acme", sim.Hook{URL: address, Token: "secret"})
	w.sim.AddSystemHook(sim.Hook{URL: address, Token: "secret"})
	await("Issue Hook", forge.Event{Path: projectPath, Target: w.issue(sim.Issue{})})
	await("System Hook", forge.Event{Path: projectPath, Target: forge.MRTarget(w.openMR("topic").Number)})
}

func TestSetHookRevivesADisabledHook(t *testing.T) {
	w := newWorld(t, sim.Options{DisableFailingHooks: true})
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	w.ok(w.repo.SetHook(w.ctx, broken.URL, "secret"))
	for range 4 {
		w.fails(w.repo.TestHook(w.ctx, broken.URL), forge.ErrRefused, "404")
	}
	equal(t, "after four failures", try(w.repo.Hook(w.ctx, broken.URL)).must(w), forge.Hook{})
	w.ok(w.repo.SetHook(w.ctx, broken.URL, "secret"))
	equal(t, "after SetHook", try(w.repo.Hook(w.ctx, broken.URL)).must(w), forge.Hook{Active: true})
}

func FuzzDecode(f *testing.F) {
	for fields := range shapes {
		f.Add(inProject(fields))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		event, err := decoder.Decode(withToken, body, secrets)
		if json.Valid(body) && err != nil || err != nil && !errors.Is(err, forge.ErrMalformed) {
			t.Fatal(err)
		}
		namesSomething := event.Target.Number > 0 || event.Commit != "" || event.Branch != ""
		if event != (forge.Event{}) && (err != nil || event.Path == "" || !namesSomething) {
			t.Fatalf("got %+v and %v", event, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	body, err := os.ReadFile(testenv.Samples(b, "webhooks/gitlab/mr-update-push.json")[0])
	if err != nil {
		b.Fatal(err)
	}
	for name, header := range map[string]http.Header{"token": withToken, "signature": signed(body, 0)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := decoder.Decode(header, body, secrets); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
