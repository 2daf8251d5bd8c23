package forgejo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"code.gitea.io/sdk/gitea"
	"github.com/tidwall/gjson"

	"minh/config"
	"minh/forge"
	"minh/forge/transport"
)

// api serves one call, since the SDK keeps its context in its client.
type api struct {
	*gitea.Client
	ctx  context.Context
	repo *repo
}

// call makes one request, and words its failure. what completes "cannot ...".
func call[T any](ctx context.Context, r *repo, what string, request func(api) (T, *gitea.Response, error)) (T, error) {
	var none T
	ctx = transport.WithLane(ctx, r.path)
	sdk, err := gitea.NewClient(r.dialect.BaseURL, gitea.SetGiteaVersion(""), gitea.SetContext(ctx),
		gitea.SetHTTPClient(r.http), gitea.SetToken(r.token.Reveal()), gitea.SetUserAgent(userAgent))
	if err != nil {
		return none, r.failed(what, err)
	}
	result, resp, err := request(api{sdk, ctx, r})
	if err != nil {
		return none, r.failed(what, r.explain(resp, err))
	}
	return result, nil
}

// send is call for a request whose reply says nothing more than its status.
func send(ctx context.Context, r *repo, what string, request func(api) (*gitea.Response, error)) error {
	_, err := call(ctx, r, what, func(a api) (struct{}, *gitea.Response, error) {
		resp, err := request(a)
		return struct{}{}, resp, err
	})
	return err
}

const userAgent = "minh"

// plain makes a request below the project's address, where the SDK lacks or garbles it. in and out may be nil.
func (a api) plain(method, path string, in, out any) (*gitea.Response, error) {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	r := a.repo
	address := r.dialect.BaseURL + "/api/v1/repos/" + url.PathEscape(r.owner) + "/" + url.PathEscape(r.name) + path
	req, err := http.NewRequestWithContext(a.ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"token " + r.token.Reveal()}, "Content-Type": {"application/json"}, "User-Agent": {userAgent}}
	reply, err := r.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return nil, err
	}
	resp := &gitea.Response{Response: reply}
	switch {
	case reply.StatusCode >= http.StatusMultipleChoices:
		return resp, errors.New(gjson.GetBytes(body, "message").Str)
	case out != nil || len(body) > 0:
		return resp, json.Unmarshal(body, &out) // a sign-in page is no success, even when no reply is wanted
	}
	return resp, nil
}

// refusal is a reply with a failing status.
type refusal struct {
	status  int
	message string
}

func (e *refusal) Unwrap() error {
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return forge.ErrDenied
	case http.StatusNotFound:
		return forge.ErrNotFound
	case http.StatusMethodNotAllowed, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity, http.StatusLocked:
		return forge.ErrRefused
	}
	return nil
}

func (e *refusal) Error() string {
	cause := "the forge failed"
	if kind := e.Unwrap(); kind != nil {
		cause = kind.Error()
	}
	message := e.message
	switch {
	case e.status == http.StatusUnauthorized:
		message = "the token is wrong or has been revoked"
	case e.status == http.StatusNotFound:
		message = "it does not exist, or the token cannot see it"
	case message == "":
		message = http.StatusText(e.status)
	}
	return fmt.Sprintf("%s: %s (HTTP %d)", cause, message, e.status)
}

func (c *client) explain(resp *gitea.Response, err error) error {
	if resp == nil || resp.Response == nil {
		if network, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("%s: %w", c.dialect.BaseURL, network.Err)
		}
		return err
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return fmt.Errorf("%s does not answer as Forgejo or Gitea does: %w", c.dialect.BaseURL, err)
	}
	if !strings.Contains(resp.Header.Get("Content-Type"), "json") {
		return &refusal{status: resp.StatusCode} // a proxy's page
	}
	message := err.Error()
	if c.token != "" {
		message = strings.ReplaceAll(message, c.token.Reveal(), config.Mask)
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.IsPrint(r) })
	return &refusal{resp.StatusCode, fmt.Sprintf("%.300s", strings.Join(words, " "))}
}

func (r *repo) failed(what string, err error) error {
	if r.path == "" {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	return fmt.Errorf("%s: cannot %s: %w", r.path, what, err)
}

// ignored is the error for a write that the forge accepted and did not carry out.
func (r *repo) ignored(what string) error {
	return r.failed(what, fmt.Errorf("%w: the forge ignored it, as it does without write access", forge.ErrDenied))
}
