package tools

import (
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxRequest = 1 << 20

// Handler serves the tools over streamable HTTP. It keeps no session, so there is nothing to shut
// down. Authentication is the caller's.
func Handler(b Backend, version string) http.Handler {
	server := NewServer(b, version)
	return mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxRequest},
	)
}

// Relay serves the tools at url over t, until its client leaves or ctx ends.
func Relay(ctx context.Context, url, token string, t mcp.Transport) error {
	transport := &http.Transport{} // no proxy: the token is for this host alone
	defer transport.CloseIdleConnections()
	client := mcp.NewClient(&mcp.Implementation{Name: "minh"}, nil)
	upstream, err := client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:             url,
		DisableStandaloneSSE: true,
		HTTPClient: &http.Client{
			Transport:     bearer{token, transport},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil)
	if err != nil {
		return fmt.Errorf("reach the task's tools at %s: %w", url, err)
	}
	defer upstream.Close()

	forward := func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		params := &mcp.CallToolParams{Name: req.Params.Name}
		if len(req.Params.Arguments) > 0 {
			params.Arguments = req.Params.Arguments
		}
		return upstream.CallTool(ctx, params)
	}
	server := mcp.NewServer(upstream.InitializeResult().ServerInfo, nil)
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return fmt.Errorf("list the task's tools: %w", err)
		}
		server.AddTool(tool, forward)
	}
	return server.Run(ctx, t)
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}
