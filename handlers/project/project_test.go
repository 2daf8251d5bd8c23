package project_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus/bustest"
	"minh/config"
	"minh/forge"
	"minh/forge/forgejo"
	"minh/forge/gitlab"
	"minh/handlers/metrics"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
)

const (
	oneProject = `forges: [{name: lab, kind: gitlab, url: "https://lab.example.com", token: lab-token, projects: {acme/api: {}}}]`
	twoForges  = `
forges:
  - {name: lab, kind: gitlab, url: "https://lab.example.com/git", token: lab-token, projects: {acme/api: {}, acme/sub/App.v2: {}}}
  - {name: tea, kind: forgejo, url: "http://tea.example.com:3000", token: tea-token, projects: {acme/api: {}, acme/api-docs: {}}}`
)

// registry has the real adapters, and nothing here makes them send a request.
func registry(t testing.TB, settings string) *project.Registry {
	t.Helper()
	file := filepath.Join(t.TempDir(), "minh.yaml")
	check(t, os.WriteFile(file, []byte("data_dir: data\n"+settings), 0o600))
	cfg, err := config.Load(config.Source{File: file})
	check(t, err)
	s, err := store.Open(t.Context(), bustest.Embedded(t))
	check(t, err)
	t.Cleanup(s.Close)
	return project.NewRegistry(config.Fixed(cfg), s, metrics.New(), slog.New(slog.DiscardHandler), func(f config.Forge, token config.Secret, hc *http.Client) forge.Client {
		if f.Kind == config.GitLab {
			return gitlab.New(f.URL, token, hc)
		}
		return forgejo.New(f.URL, token, hc)
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(r *project.Registry, text string) string {
	p, target, err := r.Parse(text)
	if err != nil {
		return err.Error()
	}
	return p.String() + " " + target.Key()
}

func TestParse(t *testing.T) {
	one, two := registry(t, oneProject), registry(t, twoForges)
	for text, want := range map[string]string{
		"42": "lab:acme/api issue-42", "#42": "lab:acme/api issue-42", " !7\n": "lab:acme/api mr-7", "ACME/api#042": "lab:acme/api issue-42", //nolint:gocritic // the spaces are the point
	} {
		if got := parse(one, text); got != want {
			t.Errorf("with one project %q is %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"acme/api-docs#3":   "tea:acme/api-docs issue-3",
		"acme/sub/app.v2!7": "lab:acme/sub/App.v2 mr-7",
		"TEA:acme/api#42":   "tea:acme/api issue-42",
		"lab:acme/api!7":    "lab:acme/api mr-7",

		"https://lab.example.com/git/acme/api/-/issues/42#note_9":                  "lab:acme/api issue-42",
		"https://LAB.example.com:443/git/acme/api/-/work_items/42?show=1":          "lab:acme/api issue-42",
		"https://lab.example.com/git/acme/sub/app.v2/-/merge_requests/7/diffs?w=1": "lab:acme/sub/App.v2 mr-7",
		"http://tea.example.com:3000/acme/api/pulls/7/files":                       "tea:acme/api mr-7",
		"http://tea.example.com:3000/acme/api-docs/issues/3/":                      "tea:acme/api-docs issue-3",

		"#42":             "there are several projects",
		"acme/api#42":     "is on several forges: write lab:acme/api or tea:acme/api",
		"hub:acme/api#42": "is not a configured project",
		"api#42":          "is not a configured project",
		"":                "is not a target",
		"lab:acme/api":    "is not a target",
		"lab:acme/api#0":  "is not a target",
		"lab:acme/api#-1": "is not a target",

		"lab:acme/api#99999999999999999999":                           "is not a target",
		"https://lab.example.com/git/acme/api":                        "is not a target",
		"https://lab.example.com/git/acme/api/-/issues/new":           "is not a target",
		"https://lab.example.com/git/acme/api/-/issues/+4":            "is not a target",
		"https://lab.example.com/acme/api/-/issues/42":                "is not a configured project",
		"http://tea.example.com/acme/api/issues/42":                   "is not a configured project",
		"http://tea.example.com:3000/acme/apis/issues/42":             "is not a configured project",
		"https://lab.example.com.example.org/git/acme/api/-/issues/1": "is not a configured project",
	} {
		if got := parse(two, text); !strings.Contains(got, want) {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestFind(t *testing.T) {
	r := registry(t, twoForges)
	for _, name := range []string{"acme/api-docs", " /Acme/API-docs/ ", "tea:acme/api-docs", "http://tea.example.com:3000/acme/api-docs.git", "http://tea.example.com:3000/acme/api-docs/src/branch/main"} {
		if p, err := r.Find(name); err != nil || p.String() != "tea:acme/api-docs" {
			t.Errorf("%q is %v, %v", name, p, err)
		}
	}
}

func TestARefusalRepeatsNoToken(t *testing.T) {
	r := registry(t, oneProject)
	for _, text := range []string{"https://me:hidden@lab.example.com/acme/api", "https://lab.example.com/acme/other/-/issues/1?private_token=hidden"} {
		if got := parse(r, text); strings.Contains(got, "hidden") || !strings.Contains(got, "lab.example.com/acme") {
			t.Errorf("%q is refused with %q", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	r := registry(f, twoForges)
	for _, text := range []string{"#1", "lab:acme/api!7", "acme/api-docs#3", "https://lab.example.com/git/acme/api/-/issues/42", "http://tea.example.com:3000/acme/api/pulls/7/files"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, target, err := r.Parse(text)
		if err != nil {
			if !errors.Is(err, ops.ErrInvalid) && !errors.Is(err, ops.ErrNotFound) {
				t.Fatalf("%q fails with %v, which is no refusal", text, err)
			}
			return
		}
		if url := p.Subject(target).URL; target.Number < 1 || parse(r, url) != parse(r, text) {
			t.Fatalf("%q is %q, and its URL %s is %q", text, parse(r, text), url, parse(r, url))
		}
	})
}

func TestAPenWritesAloneAndNotWhilePaused(t *testing.T) {
	r, ctx := registry(t, oneProject), t.Context()
	p := r.All()[0]
	pen, _, err := p.Pen(ctx, 1)
	check(t, err)
	if _, _, err := p.Pen(ctx, 1); !errors.Is(err, project.ErrBusy) {
		t.Errorf("a second pen: %v", err)
	}
	writes := 0
	write := func(forge.Writer) error { writes++; return nil }
	check(t, pen.Write(ctx, write))

	_, err = r.Store.UpdateControl(ctx, func(c *store.Control) error { c.Paused = &ops.Hold{}; return nil })
	check(t, err)
	if err := pen.Write(ctx, write); !errors.Is(err, store.ErrPaused) {
		t.Errorf("while paused: %v", err)
	}
	check(t, pen.Finishing().Write(ctx, write))
	pen.Release()
	if err := pen.Finishing().Write(ctx, write); err == nil || writes != 2 {
		t.Errorf("after its release: %v, and %d writes in all", err, writes)
	}
}

func TestAMissedEventBringsOneSweep(t *testing.T) {
	p, ctx := registry(t, oneProject).All()[0], t.Context()
	sweep := func() string {
		check(t, p.StartSweep(ctx, []string{"dispatch"}, time.Hour))
		s, err := p.Store.Sweep(ctx, p.Project)
		check(t, err)
		return s.ID
	}
	first := sweep()
	if sweep() != first {
		t.Error("a second sweep within the interval")
	}
	cut, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := p.Deliver(cut, forge.Event{Target: forge.IssueTarget(1)}); err == nil || p.StartSweep(cut, nil, time.Hour) == nil {
		t.Fatal("stored with a context that has ended")
	}
	if owed := sweep(); owed == first || sweep() != owed {
		t.Error("the missed event did not bring exactly one sweep")
	}
}

func TestASweepPrunesProjectsThatAreLongGone(t *testing.T) {
	p, ctx := registry(t, oneProject).All()[0], t.Context()
	gone := forge.Project{Forge: "lab", Path: "acme/old"}
	for _, id := range []forge.Project{p.Project, gone} {
		_, err := p.Store.UpdateIssue(ctx, store.Ref{Project: id, Number: 1}, func(i *store.Issue) error { i.Attempts = 1; return nil })
		check(t, err)
	}
	check(t, p.StartSweep(ctx, nil, 0))
	for id, want := range map[forge.Project]int{p.Project: 1, gone: 0} {
		if known, err := p.Store.Records(id).Known(ctx); err != nil || len(known) != want {
			t.Errorf("%s has the records %v, %v", id, known, err)
		}
	}
}

func TestAttemptsBackOffUntilOneWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a project.Attempts
		var ref store.Ref
		var pauses []string
		last, failure := time.Now(), errors.New("no")
		for ; len(pauses) < 8; time.Sleep(time.Second) {
			a.Go(ref, func() error {
				pauses, last = append(pauses, time.Since(last).String()), time.Now()
				return failure
			})
			a.Wait()
		}
		if got := strings.Join(pauses, " "); got != "0s 1s 2s 4s 8s 16s 30s 30s" || !errors.Is(a.Failures()[ref], failure) {
			t.Errorf("the pauses were %s, and the failures are %v", got, a.Failures())
		}
		time.Sleep(30 * time.Second)
		a.Go(ref, func() error { return nil })
		if a.Wait(); !a.Ready(ref) || len(a.Failures()) > 0 {
			t.Errorf("after a success the failures are %v", a.Failures())
		}
	})
}
