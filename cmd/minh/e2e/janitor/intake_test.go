package janitor

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

// signed is the headers of an issue's delivery, for either forge.
func signed(secret, body string) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return http.Header{
		"Content-Type": {"application/json"}, "X-Gitlab-Event": {"Issue Hook"}, "X-Gitlab-Token": {secret},
		"X-Gitea-Event": {"issues"}, "X-Gitea-Signature": {hex.EncodeToString(mac.Sum(nil))},
	}
}

func TestBadDeliveriesStoreNothing(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		loseDeliveries(w)
		w.Configure(janitor(""))
		s := w.Start()
		s.Settle()
		n := story(w, approved)
		w.Proxy.Reset()

		body := fmt.Sprintf(`{"object_kind": "issue", "project": {"path_with_namespace": %[1]q}, "object_attributes": {"iid": %[2]d},
			"action": "opened", "repository": {"full_name": %[1]q}, "issue": {"number": %[2]d}}`, w.Path(), n)
		unsigned := signed("", body)
		unsigned.Set("X-Gitea-Signature", "")
		cut, huge := body[:len(body)-1], body+strings.Repeat(" ", 25<<20)
		for name, c := range map[string]struct {
			header http.Header
			body   string
			status int
		}{
			"a wrong secret":     {signed("wrong", body), body, http.StatusUnauthorized},
			"an empty secret":    {signed("", body), body, http.StatusUnauthorized},
			"an empty signature": {unsigned, body, http.StatusUnauthorized},
			"no signature":       {http.Header{}, body, http.StatusUnauthorized},
			"cut JSON":           {signed(rig.HookSecret, cut), cut, http.StatusBadRequest},
			"an oversized body":  {signed(rig.HookSecret, huge), huge, http.StatusRequestEntityTooLarge},
		} {
			if status, reply := post(t, s.URL+"/webhooks/main", c.header, c.body); status != c.status {
				t.Errorf("%s got %d %s, want %d", name, status, reply, c.status)
			}
		}
		s.Settle()
		if requests := w.Proxy.Requests(); len(requests) > 0 {
			t.Errorf("refused deliveries led to %v", requests)
		}
		contains(t, "/metrics", s.Get("/metrics"), `outcome="stored"} 0`, `outcome="bad_signature"} 4`, `outcome="malformed"} 1`, `outcome="too_large"} 1`)

		if status, reply := post(t, s.URL+"/webhooks/main", signed(rig.HookSecret, body), body); status != http.StatusAccepted {
			t.Fatalf("the good delivery got %d %s", status, reply)
		}
		await(t, s, did(rules.DesignApprovedNotClosed, rules.Close, n))
	})
}

func TestEveryCapturedDeliveryIsTaken(t *testing.T) {
	t.Parallel()
	type capture struct {
		Headers map[string]string
		Body    string
	}
	read := func(path string) string { return string(rig.Must(os.ReadFile(path))(t)) }
	sources := read(testenv.Samples(t, "webhooks/gitlab/SOURCES.md")[0])
	captures, forges := map[string]capture{}, "forges:\n"
	w := shared.World(t, shared.GitLab(t, sim.Free))
	for _, kind := range []string{"gitea", "forgejo", "gitlab"} {
		projects := map[string]struct{}{}
		for _, path := range testenv.Samples(t, "webhooks/"+kind+"/*.json") {
			c := capture{Body: read(path)}
			if kind == "gitlab" {
				event := regexp.MustCompile("`" + regexp.QuoteMeta(filepath.Base(path)) + "` \\| ([^|]+) \\|").FindStringSubmatch(sources)
				c.Headers = map[string]string{"Content-Type": "application/json", "X-Gitlab-Event": event[1], "X-Gitlab-Token": "test-secret"}
			} else {
				check(t, json.Unmarshal([]byte(c.Body), &c))
			}
			captures[kind+"/"+filepath.Base(path)] = c
			payload := c.Body
			if form, ok := strings.CutPrefix(payload, "payload="); ok {
				payload = rig.Must(url.QueryUnescape(form))(t)
			}
			for _, name := range gjson.GetMany(payload, "repository.full_name", "project.path_with_namespace") {
				if strings.Contains(name.String(), "/") {
					projects[strings.ToLower(name.String())] = struct{}{}
				}
			}
		}
		// The captures' projects are configured, so that they are stored, on a forge that has none of them.
		forges += fmt.Sprintf("  - {name: %s, kind: %[1]s, url: %q, token: no-such-token, webhook_secret: test-secret, projects: %s}\n",
			kind, w.Proxy.URL(), rig.Must(json.Marshal(projects))(t))
	}
	writeConfig(w, forges)
	s := w.Start()
	for name, c := range captures {
		header := http.Header{}
		for key, value := range c.Headers {
			header.Set(key, value)
		}
		status, reply := post(t, s.URL+"/webhooks/"+filepath.Dir(name), header, c.Body)
		if needed := strings.Contains(name, "/issue") || strings.Contains(name, "/pull") || strings.Contains(name, "/mr-"); status/100 != 2 || needed && status != http.StatusAccepted {
			t.Errorf("%s got %d %s", name, status, reply)
		}
	}
	s.Stop()
}

func writeConfig(w *rig.World, settings string) {
	text := fmt.Sprintf("listen: 127.0.0.1:0\ndata_dir: data\napi_token: %s\n%s\n", rig.APIToken, settings)
	check(w.T, os.WriteFile(filepath.Join(w.Dir, "minh.yaml"), []byte(text), 0o600))
}

func TestAFailingForgeCausesNoActionAndMinhRecovers(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		loseDeliveries(w)
		// Whichever page of the list comes first has something to act on.
		first := story(w, approved)
		for range 100 {
			labelled(w)
		}
		last := story(w, approved)
		w.Configure(janitor("mode: auto-heal, interval_ms: 60000"))
		w.Proxy.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
		s := w.Start()
		rig.Eventually(t, "the status tells of the failure", func() bool { return s.State().Projects[0].Error != "" })
		s.Get("/readyz")

		var cuts atomic.Int32
		w.Proxy.Intercept(breaking(http.StatusInternalServerError, func(r *http.Request) bool {
			query := r.URL.Query()
			return strings.HasSuffix(r.URL.Path, "/issues") && (query.Get("page") == "2" || query.Has("created_after")) && cuts.Add(1) > 0
		}))
		if out := w.Minh("sweep", "--mode", "auto-heal"); out.Code != 1 || cuts.Load() == 0 {
			t.Errorf("with a list cut %d times, minh sweep gave %+v", cuts.Load(), out)
		}
		rig.Eventually(t, "the service's own sweep meets the cut list", func() bool { return strings.Contains(s.State().Projects[0].Error, "500") })
		same(t, "the history", brief(s.Actions()))
		noWrites(w, "on half a list")

		w.Proxy.Intercept(nil)
		await(t, s, did(rules.DesignApprovedNotClosed, rules.Close, first), did(rules.DesignApprovedNotClosed, rules.Close, last))
		rig.Eventually(t, "the status is clean", func() bool { return s.State().Projects[0].Error == "" })
		s.Stop()
	})
}

func TestAMistypedKeyNamesItsLine(t *testing.T) {
	t.Parallel()
	w := shared.World(t, shared.GitLab(t, sim.Free))
	writeConfig(w, "janitor:\n  max_heal: 2")
	out := w.Minh("serve")
	if contains(t, "the error", out.Stderr, "minh.yaml:5", "max_heals"); out.Code == 0 {
		t.Error("minh serve exited with 0")
	}
}

func TestOneServiceServesBothForgesFromTheEnvironmentAlone(t *testing.T) {
	t.Parallel()
	home := shared.World(t, shared.GitLab(t, sim.Free))
	home.Env = append(home.Env, "MINH_LISTEN=127.0.0.1:0", "MINH_API_TOKEN="+rig.APIToken, "MINH_DATA_DIR="+filepath.Join(home.Dir, "data"),
		"MINH_JANITOR_MODE=auto-heal", "MINH_JANITOR_GRACE=0")
	worlds, projects := map[*rig.World]string{}, map[string][]string{}
	for name, host := range map[string]forgetest.Host{"forgejo": shared.Gitea(t), "gitlab": shared.GitLab(t, sim.Free)} {
		prefix := "MINH_" + strings.ToUpper(name)
		home.Env = append(home.Env, prefix+"_URL="+host.URL(), prefix+"_TOKEN="+host.Token(forgetest.Bot).Reveal(), prefix+"_WEBHOOK_SECRET="+rig.HookSecret)
		for range 2 {
			w := shared.World(t, host)
			worlds[w], projects[name+":"+w.Path()] = name, []string{"bug"}
			story(w, approved) // for the sweep to find
		}
	}
	home.Env = append(home.Env, "MINH_SELF_MAINTENANCE_PROJECTS="+string(rig.Must(json.Marshal(projects))(t)))
	s := home.Start()
	s.Settle()

	var got, want []string
	for w, name := range worlds {
		check(t, w.Forge().SetHook(t.Context(), s.URL+"/webhooks/"+name, rig.HookSecret))
		want = append(want, name+":"+w.Path()+"#1", fmt.Sprint(name, ":", w.Path(), "#", story(w, approved)))
	}
	rig.Eventually(t, "every story is closed", func() bool { return len(s.Actions()) >= len(want) })
	for _, e := range live(s) {
		got = append(got, e.Ref())
	}
	same(t, "the closed stories", got, want...)
	for w := range worlds {
		if w.Issue(1).Open || w.Issue(2).Open {
			t.Errorf("%s has a story that is still open", w.Path())
		}
	}
}
