// Package gitlab is the adapter for GitLab, Free and Premium.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"
	api "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"minh/config"
	"minh/forge"
	"minh/forge/transport"
)

type client struct {
	api     *api.Client
	broken  error // why api could not be made
	dialect forge.Dialect
	token   config.Secret
	self    atomic.Pointer[account]
	asking  singleflight.Group // for self
	merges  trialMerges
}

// New returns the client of one account. The base URL may have a path. Pacing and retries are left to hc.
func New(baseURL string, token config.Secret, hc *http.Client) forge.Client {
	baseURL = strings.TrimRight(baseURL, "/")
	c := &client{token: token, dialect: forge.Dialect{BaseURL: baseURL, MRSigil: "!", IssuePath: "/-/issues/", MRPath: "/-/merge_requests/"}}
	c.api, c.broken = api.NewClient(token.Reveal(),
		api.WithURLWarningLogger(slog.New(slog.DiscardHandler)), api.WithBaseURL(baseURL), api.WithHTTPClient(hc),
		api.WithoutRetries(), api.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)), api.WithUserAgent("minh"))
	return c
}

func (c *client) Dialect() forge.Dialect { return c.dialect }

func (c *client) Repo(path string) forge.Repo { return &repo{c, path} }

type account struct {
	ID       int64  `json:"id"`
	Username string `json:"username"`
	Admin    bool   `json:"is_admin"`
}

func (c *client) Me(ctx context.Context) (string, error) {
	me, err := c.me(ctx)
	return me.Username, err
}

func (c *client) me(ctx context.Context) (account, error) {
	if known := c.self.Load(); known != nil {
		return *known, nil
	}
	flight := c.asking.DoChan("", func() (any, error) {
		if c.self.Load() != nil {
			return nil, nil
		}
		var me account
		_, err := c.send(context.WithoutCancel(ctx), http.MethodGet, "user", nil, nil, &me) // one caller's leaving must not fail the rest
		if err == nil {
			c.self.Store(&me)
		}
		return nil, err
	})
	select {
	case result := <-flight:
		if result.Err != nil {
			return account{}, result.Err
		}
		return *c.self.Load(), nil
	case <-ctx.Done():
		return account{}, context.Cause(ctx)
	}
}

// send makes one request. Replies are decoded into the few fields that minh needs, since the
// library's own types fail on any field of an unexpected type, and decode an issue three times.
func (c *client) send(ctx context.Context, method, path string, query url.Values, body, reply any) (resp *api.Response, err error) {
	if err = c.broken; err == nil {
		var req *retryablehttp.Request
		if req, err = c.api.NewRequest(method, path, body, []api.RequestOptionFunc{api.WithContext(ctx)}); err == nil {
			req.URL.RawQuery = query.Encode()
			resp, err = c.api.Do(req, reply)
		}
	}
	if err != nil {
		plain, _ := url.PathUnescape(path) // it was escaped here
		return resp, fmt.Errorf("GitLab: %s %s: %w", method, plain, explain(err))
	}
	return resp, nil
}

// refusal is a reply that says no.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string {
	if kind := r.Unwrap(); kind != nil {
		return fmt.Sprintf("%v: %s", kind, r.reason)
	}
	return r.reason
}

func (r *refusal) Unwrap() error {
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return forge.ErrDenied
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusConflict, http.StatusUnprocessableEntity:
		return forge.ErrRefused
	}
	return nil
}

// explain turns the library's error, which can hold a whole page of HTML, into one line.
func explain(err error) error {
	if errors.Is(err, api.ErrNotFound) {
		return fmt.Errorf("%w: it does not exist, or the token cannot see it", forge.ErrNotFound)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	reply, ok := errors.AsType[*api.ErrorResponse](err)
	if !ok {
		if errors.Is(err, io.EOF) {
			return errors.New("the reply is empty")
		}
		return err
	}
	reason := strings.TrimSpace(fmt.Sprintf("%d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))
	said := gjson.GetManyBytes(reply.Body, "message", "error_description", "error")
	if words := cmp.Or(said[0].String(), said[1].String(), said[2].String()); words != "" && words != reason {
		words = strings.Join(strings.FieldsFunc(words, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
		reason += fmt.Sprintf(": %.300s", words)
	}
	return &refusal{reply.StatusCode, reason}
}

type repo struct {
	*client
	path string
}

func (r *repo) Remote() forge.Remote {
	return forge.Remote{URL: r.dialect.ProjectURL(r.path) + ".git", User: "oauth2", Token: r.token}
}

// at is an API path below the project.
func (r *repo) at(format string, args ...any) string {
	return "projects/" + api.PathEscape(r.path) + fmt.Sprintf(format, args...)
}

// of is the API path of an issue or MR.
func (r *repo) of(t forge.Target) string {
	if t.Kind == forge.KindMR {
		return r.at("/merge_requests/%d", t.Number)
	}
	return r.at("/issues/%d", t.Number)
}

func (r *repo) get(ctx context.Context, path string, query url.Values, reply any) (*api.Response, error) {
	return r.send(transport.WithLane(ctx, r.path), http.MethodGet, path, query, nil, reply)
}

func (r *repo) write(ctx context.Context, method, path string, body, reply any) error {
	_, err := r.send(transport.WithLane(ctx, r.path), method, path, nil, body, reply)
	return err
}

// failed is an error about an issue or MR that no one request caused.
func (r *repo) failed(t forge.Target, kind error, format string, args ...any) error {
	return fmt.Errorf("GitLab: %s%s: %w: %s", r.path, r.dialect.Short(t), kind, fmt.Sprintf(format, args...))
}

func each[T, U any](list []T, f func(T) U) []U {
	var out []U
	for _, v := range list {
		out = append(out, f(v))
	}
	return out
}
