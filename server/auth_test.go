package server

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"minh/config"
)

func TestBearer(t *testing.T) {
	r := start(t)
	for header, want := range map[string]int{
		"Bearer " + token: 200, "bearer  " + token: 200,
		"": 401, "Bearer": 401, "Bearer " + token + "x": 401, "Bearer " + token[1:]: 401, "Basic " + token: 401, token: 401,
	} {
		if got := r.anon("GET /api/status", "", "Authorization", header).status; got != want {
			t.Errorf("Authorization: %s gives %d, want %d", header, got, want)
		}
	}
	r.anon("GET /api/status?token="+url.QueryEscape(token), "").want(t, http.StatusUnauthorized, "minh token")
}

func TestEmptyTokenAdmitsNobody(t *testing.T) {
	r := start(t, func(o *Options) { o.Token = "" })
	r.anon("GET /api/status", "", "Authorization", "Bearer ").want(t, http.StatusUnauthorized, "")
	r.anon("GET /?token=", "").want(t, http.StatusUnauthorized, "")
	r.anon("GET /api/status", "", "Cookie", r.auth.cookie+"="+r.auth.session(1<<40)).want(t, http.StatusUnauthorized, "")
}

func (r *rig) signIn(headers ...string) *http.Cookie {
	got := r.anon("GET "+DashboardLink("/", token), "", headers...)
	if got.status != http.StatusSeeOther || got.header.Get("Location") != "./" || len(got.cookies) != 1 {
		r.t.Fatalf("the link gives %+v", got)
	}
	return got.cookies[0]
}

func TestSession(t *testing.T) {
	r := start(t)
	c := r.signIn()
	if !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure || c.Path != "" || strings.Contains(c.Raw, token) {
		t.Errorf("the cookie is %s", c.Raw)
	}
	if !r.signIn("X-Forwarded-Proto", "https").Secure {
		t.Error("the cookie is not Secure behind a TLS proxy")
	}
	cookie := c.Name + "=" + c.Value
	page := r.anon("GET /", "", "Cookie", cookie)
	page.want(t, http.StatusOK, "assets/main.js")
	if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	start(t).anon("GET /api/status", "", "Cookie", cookie).want(t, http.StatusOK, "") // another replica

	_, signature, _ := strings.Cut(c.Value, ".")
	for name, value := range map[string]string{
		"the token": token, "expired": r.auth.session(time.Now().Unix() - 1), "extended": "99999999999." + signature,
		"another token's": newAuth(Options{Token: "other"}).session(1 << 40),
	} {
		if got := r.anon("GET /api/status", "", "Cookie", c.Name+"="+value).status; got != http.StatusUnauthorized {
			t.Errorf("a cookie that is %s gives %d", name, got)
		}
	}
	r.anon("GET /api/status", "", "Authorization", "Bearer "+c.Value).want(t, http.StatusUnauthorized, "")
}

func TestSignInPage(t *testing.T) {
	r := start(t)
	form := []string{"Content-Type", "application/x-www-form-urlencoded"}
	r.anon("GET /", "").want(t, http.StatusUnauthorized, "minh token")
	r.anon("GET /?token=wrong", "").want(t, http.StatusUnauthorized, "not this service’s token")
	r.anon("POST /login", "token=wrong", form...).want(t, http.StatusUnauthorized, "not this service’s token")
	r.anon("POST /login", "token="+url.QueryEscape(" "+token+"\r\n"), form...).want(t, http.StatusSeeOther, "")
}

func TestCookieIsNoUseFromAnotherSite(t *testing.T) {
	r := start(t)
	c := r.signIn()
	for _, test := range []struct {
		header, value string
		want          int
	}{
		{"Sec-Fetch-Site", "same-origin", 200},
		{"Sec-Fetch-Site", "same-site", 403}, // another port of this host
		{"Sec-Fetch-Site", "cross-site", 403},
		{"Origin", r.url, 200},
		{"Origin", "http://minh.example.com", 200}, // public_url
		{"Origin", "http://minh.example.com:81", 403},
		{"Origin", "null", 403},
	} {
		if got := r.anon("POST /api/pause", "", "Cookie", c.Name+"="+c.Value, test.header, test.value).status; got != test.want {
			t.Errorf("%s: %s gives %d, want %d", test.header, test.value, got, test.want)
		}
	}
}

func TestLoadToken(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	if got, err := LoadToken(dir, "mine"); got != "mine" || err != nil {
		t.Errorf("a configured token: %q, %v", got.Reveal(), err)
	}

	tokens := make([]config.Secret, 16)
	var racers sync.WaitGroup
	for i := range tokens {
		racers.Go(func() { tokens[i], _ = LoadToken(dir, "") })
	}
	racers.Wait()
	for _, got := range tokens {
		if got != tokens[0] || len(got) < 26 {
			t.Fatalf("got %q and %q", tokens[0].Reveal(), got.Reveal())
		}
	}
	path := filepath.Join(dir, TokenFile)
	info, err := os.Stat(path)
	must(t, err)
	if files, _ := os.ReadDir(dir); info.Mode().Perm() != 0o600 || len(files) != 1 {
		t.Errorf("mode %v, files %v", info.Mode(), files)
	}

	must(t, os.WriteFile(path, []byte("\ufeffedited\r\n"), 0o600))
	if got, err := LoadToken(dir, ""); got != "edited" || err != nil {
		t.Errorf("an edited file: %q, %v", got.Reveal(), err)
	}
	must(t, os.WriteFile(path, nil, 0o600))
	if _, err := LoadToken(dir, ""); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("an empty file: %v", err)
	}
}
