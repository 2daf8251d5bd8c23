package discover

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"minh/config"
	"minh/config/testenv"
	"minh/forge/forgejo/giteatest"
	"minh/forge/gitlab/sim"
)

func probe(t *testing.T, text string) (Project, error) {
	t.Helper()
	a, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return a.Probe(t.Context())
}

func wantProjects(t *testing.T, kind config.ForgeKind, base string, paths map[string]string) {
	t.Helper()
	for rest, path := range paths {
		if got, err := probe(t, base+rest); err != nil || got != (Project{kind, base, path}) {
			t.Errorf("%s: got %+v, %v", base+rest, got, err)
		}
	}
}

func TestGitLab(t *testing.T) {
	for _, sub := range []string{"", "/tools/gitlab"} {
		s, err := sim.Start(sim.Options{Dir: t.TempDir(), SubPath: sub})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		wantProjects(t, config.GitLab, s.URL(), map[string]string{
			"/acme/api": "acme/api", "/acme/api/": "acme/api", "/acme/api.git": "acme/api", "/acme/api.git/": "acme/api",
			"/acme/team/api/-/issues/4#note_1": "acme/team/api", "/acme/api/-/merge_requests/7/diffs?w=1": "acme/api",
			"/acme/api/issues/4": "acme/api", "/acme/team/issues": "acme/team/issues",
		})
	}
}

func TestGitea(t *testing.T) {
	s, err := giteatest.Start(testenv.Tool(t, "gitea"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	target, _ := url.Parse(s.URL())
	front := httptest.NewServer(http.StripPrefix("/code", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(front.Close)
	for _, base := range []string{s.URL(), front.URL + "/code"} {
		wantProjects(t, config.Gitea, base, map[string]string{
			"/acme/api": "acme/api", "/acme/api/": "acme/api", "/acme/api.git": "acme/api", "/acme/api/issues": "acme/api",
			"/acme/api/issues/4#issuecomment-1": "acme/api", "/acme/api/pulls/7/files": "acme/api", "/acme/api/src/branch/main/a/b/c/d.go": "acme/api",
		})
	}
}

func TestOtherServers(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for want, answer := range map[string]http.HandlerFunc{
		"found no GitLab": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Error("the URL's password was sent")
			}
			_, _ = w.Write([]byte("<html>Sign in</html>"))
		},
		"redirects to " + elsewhere.URL: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusMovedPermanently)
		},
	} {
		s := httptest.NewServer(answer)
		if _, err := probe(t, strings.Replace(s.URL, "://", "://me:hunter2@", 1)+"/a/b/c"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		s.Close()
	}
}

func TestNotAProject(t *testing.T) {
	for _, text := range []string{"", "acme/api", "git@host:acme/api.git", "ssh://me:hunter2@host/a/b", "https://host", "https://me:hunter2@host/acme/", "https://host/a/../b", "https://host/groups/-/x"} {
		if _, err := Parse(text); !errors.Is(err, ErrNotProject) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestWithin(t *testing.T) {
	for text, want := range map[string]bool{
		"https://host/acme/api": true, "http://HOST/Acme/API.git": true, "https://host/acme/api/issues/4": true,
		"https://host/acme/api2": false, "https://host:81/acme/api": false,
	} {
		if a, err := Parse(text); err != nil || a.Within("https://host/acme/api") != want {
			t.Errorf("%s: want %v (%v)", text, want, err)
		}
	}
}

// Whatever is typed, probes stay on the host that it names.
func FuzzParse(f *testing.F) {
	f.Add("https://u:p@Host:3000/a%2Fb/%3F@c.git/-/issues/1?x#y")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := Parse(text)
		if err != nil {
			return
		}
		typed, _ := url.Parse(strings.TrimSpace(text))
		if u, err := url.Parse(a.String()); err == nil && (u.Host != strings.ToLower(typed.Host) || u.User != nil || u.RawQuery != "") {
			t.Errorf("%q became %q", text, a)
		}
	})
}
