package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/config"
	"minh/server/dashboard"
)

const (
	sessionLife  = 30 * 24 * time.Hour
	maxLoginBody = 8 << 10
)

// auth admits the holders of the token, and the browsers that have shown it.
//
// A browser sends a host's cookies to all of its ports, so the cookie is not the token: it is an
// expiry signed with it. Every replica can check that, and a new token ends every session.
type auth struct {
	token config.Secret
	// cookie is named after the token, so that two services on one host keep their sessions apart.
	cookie    string
	digest    [sha256.Size]byte
	crossSite *http.CrossOriginProtection
	config    func() *config.Config
}

func newAuth(o Options) *auth {
	a := &auth{
		token: o.Token, digest: sha256.Sum256([]byte(o.Token)),
		crossSite: http.NewCrossOriginProtection(), config: o.Config,
	}
	a.cookie = "minh_" + a.sign("cookie name")[:8]
	return a
}

func (a *auth) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(a.token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// isToken compares digests, so that the time it takes does not tell even the token's length.
func (a *auth) isToken(text string) bool {
	digest := sha256.Sum256([]byte(strings.TrimSpace(text)))
	return a.token != "" && hmac.Equal(digest[:], a.digest[:])
}

func (a *auth) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && a.isToken(token)
}

func (a *auth) session(expiry int64) string {
	until := strconv.FormatInt(expiry, 10)
	return until + "." + a.sign("session until "+until)
}

func (a *auth) hasSession(r *http.Request) bool {
	return a.token != "" && slices.ContainsFunc(r.CookiesNamed(a.cookie), func(c *http.Cookie) bool {
		until, _, _ := strings.Cut(c.Value, ".")
		expiry, err := strconv.ParseInt(until, 10, 64)
		return err == nil && time.Now().Unix() < expiry && hmac.Equal([]byte(c.Value), []byte(a.session(expiry)))
	})
}

// fromOwnPage also trusts public_url's origin, for a proxy that rewrites the Host header.
func (a *auth) fromOwnPage(r *http.Request) bool {
	if a.crossSite.Check(r) == nil {
		return true
	}
	public, err := url.Parse(a.config().PublicURL)
	return err == nil && public.Host != "" && r.Header.Get("Origin") == public.Scheme+"://"+public.Host
}

func (a *auth) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.hasBearer(r):
			next.ServeHTTP(w, r)
		case !a.hasSession(r):
			challenge(w)
			fail(w, http.StatusUnauthorized, "the API token is missing or wrong: send what `minh token` prints as Authorization: Bearer")
		case !a.fromOwnPage(r):
			fail(w, http.StatusForbidden, "a request from another site cannot use the dashboard's cookie")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func challenge(w http.ResponseWriter) { w.Header().Set("WWW-Authenticate", `Bearer realm="minh"`) }

// home is the dashboard, the link that signs in to it, or the page that asks for the token.
func (a *auth) home(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case query.Has("token"):
		a.signIn(w, r, query.Get("token"))
	case a.hasBearer(r) || a.hasSession(r):
		dashboard.Page(w)
	default:
		challenge(w)
		dashboard.SignIn(w, false)
	}
}

func (a *auth) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginBody)
	a.signIn(w, r, r.PostFormValue("token"))
}

func (a *auth) signIn(w http.ResponseWriter, r *http.Request, token string) {
	if !a.isToken(token) {
		challenge(w)
		dashboard.SignIn(w, true)
		return
	}
	// With no Path, the browser keeps the cookie to the prefix that a proxy serves minh under.
	// Strict would withhold it from the redirect when the link was followed from another site.
	http.SetCookie(w, &http.Cookie{
		Name:     a.cookie,
		Value:    a.session(time.Now().Add(sessionLife).Unix()),
		MaxAge:   int(sessionLife.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
	w.Header().Set("Location", "./") // http.Redirect would make it absolute, and lose that prefix
	w.WriteHeader(http.StatusSeeOther)
}
