// Package discover finds the forge and the project behind a URL that a person pasted.
package discover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"minh/config"
)

const (
	// maxSubPath is the most segments between a host and the forge installed on it.
	maxSubPath   = 4
	maxReply     = 64 << 10
	probeTimeout = 15 * time.Second
)

// ErrNotProject means that a URL cannot name a project on any forge.
var ErrNotProject = errors.New("not a project's URL, such as https://code.example.com/acme/api")

// Project is a project and the forge that it is on.
type Project struct {
	Kind config.ForgeKind
	Base string // the forge's URL, with no trailing slash
	Path string
}

// Address is a URL without what a browser or git adds to a project's.
type Address struct {
	origin   string
	segments []string
}

// Parse reads the URL of a project or of any page in it.
func Parse(text string) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The text is not repeated, as it may hold a password.
		return Address{}, fmt.Errorf("the address is %w", ErrNotProject)
	}
	a := Address{origin: u.Scheme + "://" + strings.ToLower(u.Host)}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if segment == "-" { // GitLab's pages
			break
		}
		if segment != "" {
			a.segments = append(a.segments, segment)
		}
	}
	if len(a.segments) < 2 || slices.ContainsFunc(a.segments, func(s string) bool { return s == "." || s == ".." }) {
		return Address{}, fmt.Errorf("%s is %w", a, ErrNotProject)
	}
	last := &a.segments[len(a.segments)-1]
	*last = strings.TrimSuffix(*last, ".git")
	return a, nil
}

func (a Address) String() string { return a.prefix(len(a.segments)) }

// SameHost reports whether both are on one server.
func (a Address) SameHost(b Address) bool { return a.origin == b.origin }

// Within reports whether the address is that of a project, or of a page in it. Like the
// service, it does not mind the scheme.
func (a Address) Within(projectURL string) bool {
	bare := func(s string) string {
		_, rest, _ := strings.Cut(strings.ToLower(s), "://")
		return rest + "/"
	}
	return strings.HasPrefix(bare(a.String()), bare(projectURL))
}

func (a Address) prefix(n int) string {
	parts := []string{a.origin}
	for _, segment := range a.segments[:n] {
		parts = append(parts, url.PathEscape(segment))
	}
	return strings.Join(parts, "/")
}

// Probe asks the address's own host, with no token, what it runs and under which path.
func (a Address) Probe(ctx context.Context) (Project, error) {
	for n := range min(len(a.segments)-2, maxSubPath) + 1 {
		kind, err := kindAt(ctx, a.prefix(n))
		if err != nil {
			return Project{}, err
		}
		if kind != "" {
			return Project{Kind: kind, Base: a.prefix(n), Path: projectPath(kind, a.segments[n:])}, nil
		}
	}
	return Project{}, fmt.Errorf("found no GitLab, Forgejo or Gitea API at %s: check the address, and that no sign-in page stands before the API", a.origin)
}

func projectPath(kind config.ForgeKind, segments []string) string {
	if kind != config.GitLab {
		return strings.Join(segments[:2], "/")
	}
	// Old links have no /-/ before the page.
	for i := 2; i+1 < len(segments); i++ {
		if (segments[i] == "issues" || segments[i] == "merge_requests") && strings.Trim(segments[i+1], "0123456789") == "" {
			return strings.Join(segments[:i], "/")
		}
	}
	return strings.Join(segments, "/")
}

// kindAt knows each forge by what its API tells a stranger. It returns "" for anything else.
func kindAt(ctx context.Context, base string) (config.ForgeKind, error) {
	status, body, err := ask(ctx, base+"/api/v1/version")
	switch version := body.Get("version").Str; {
	case err != nil:
		return "", err
	case status == http.StatusOK && strings.Contains(version, "+gitea"):
		return config.Forgejo, nil
	case status == http.StatusOK && version != "":
		return config.Gitea, nil
	case status == http.StatusForbidden && strings.Contains(body.Get("message").Str, "signed in user"):
		return config.Forgejo, nil // or Gitea, which has the same adapter
	}
	status, body, err = ask(ctx, base+"/api/v4/version")
	if status == http.StatusUnauthorized && body.Get("message").Str == "401 Unauthorized" {
		return config.GitLab, nil
	}
	return "", err
}

func ask(ctx context.Context, address string) (status int, body gjson.Result, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, body, err
	}
	req.Header.Set("Accept", "application/json")
	client := http.Client{Timeout: probeTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	origin := req.URL.Scheme + "://" + req.URL.Host
	resp, err := client.Do(req)
	if err != nil {
		return 0, body, fmt.Errorf("cannot reach %s: %w", origin, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if to, err := resp.Location(); err == nil && to.Path == req.URL.Path && to.Scheme+"://"+to.Host != origin {
		return 0, body, fmt.Errorf("%s redirects to %s://%s: give that address, if it is your forge", origin, to.Scheme, to.Host)
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return 0, body, fmt.Errorf("read the answer of %s: %w", origin, err)
	}
	return resp.StatusCode, gjson.ParseBytes(text), nil
}
