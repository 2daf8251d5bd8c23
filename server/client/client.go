// Package client is the Operator of a running minh, reached over HTTP.
package client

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

	"minh/config"
	"minh/handlers/ops"
	"minh/server/wire"
)

// maxProblem bounds what is read of an error, which may be any proxy's page.
const maxProblem = 64 << 10

// Errors of the connection, as against those of the Operator.
var (
	ErrUnauthorized = errors.New("the API token was refused")
	ErrUnreachable  = errors.New("cannot reach minh")
)

// Client calls one server. Its calls last as long as their contexts allow.
type Client struct {
	base  string
	token config.Secret
	http  *http.Client
}

var _ ops.Operator = (*Client)(nil)

// New returns a client for the server at baseURL, which may have a path. It sends no request.
func New(baseURL string, token config.Secret) *Client {
	return &Client{strings.TrimRight(baseURL, "/"), token, &http.Client{
		// The token goes only to the address that was given.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Ping reports whether minh answers at the address. It does not send the token.
func (c *Client) Ping(ctx context.Context) error {
	anonymous := Client{base: c.base, http: c.http}
	resp, err := anonymous.send(ctx, http.MethodGet, "/healthz", "text/plain", nil)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// send returns a successful response, or else the error that the response stands for.
func (c *Client) send(ctx context.Context, method, path, accept string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("bad server address: %w", err)
	}
	req.Header.Set("Accept", accept)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, origin(req.URL), errors.Unwrap(err))
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, refusal(resp)
}

func refusal(resp *http.Response) error {
	server := origin(resp.Request.URL)
	if resp.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%w by %s", ErrUnauthorized, server)
	}
	if to, err := resp.Location(); err == nil {
		return fmt.Errorf("%s redirects to %s, and the token follows no redirect: give minh's own address", server, origin(to))
	}
	var problem wire.Problem
	if json.NewDecoder(io.LimitReader(resp.Body, maxProblem)).Decode(&problem) != nil || problem.Error == "" || problem.Status != resp.StatusCode {
		return fmt.Errorf("%s answered %d %s", server, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return problem.Err()
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

func call[Out any](ctx context.Context, c *Client, method, path string, body []byte) (out Out, err error) {
	resp, err := c.send(ctx, method, path, "application/json", body)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("read the answer of %s: %w", origin(resp.Request.URL), err)
	}
	return out, nil
}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, nil)
}

func post[Out, In any](ctx context.Context, c *Client, path string, in In) (none Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return none, err
	}
	return call[Out](ctx, c, http.MethodPost, path, body)
}
