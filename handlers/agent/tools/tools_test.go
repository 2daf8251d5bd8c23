package tools

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"minh/forge"
	"minh/handlers/agent/docs"
	"minh/handlers/agent/prompt"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, b Backend) string {
	handler := Handler(b, "1.2.3")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer task-token" {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// connect reaches a backend through Relay and Handler.
func connect(t *testing.T, b Backend) *mcp.ClientSession {
	url := serve(t, b)
	near, far := mcp.NewInMemoryTransports()
	done := make(chan error, 1)
	go func() { done <- Relay(context.Background(), url, "task-token", far) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	check(t, err)
	t.Cleanup(func() {
		check(t, session.Close())
		check(t, <-done)
	})
	return session
}

type exchange struct {
	tool string
	args map[string]any
	want string
}

func converse(t *testing.T, session *mcp.ClientSession, exchanges []exchange) {
	t.Helper()
	for _, e := range exchanges {
		params := &mcp.CallToolParams{Name: e.tool}
		if e.args != nil {
			params.Arguments = e.args
		}
		result, err := session.CallTool(t.Context(), params)
		check(t, err)
		got := result.Content[0].(*mcp.TextContent).Text
		want, wantError := strings.CutPrefix(e.want, "error: ")
		if result.IsError != wantError || !strings.Contains(got, want) {
			t.Errorf("%s: got %.200s (error: %v), want %s", e.tool, got, result.IsError, e.want)
		}
	}
}

func TestTools(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/a.md", []byte("---\ncategory: c\nproduct: p\ncontent_type: t\n---\n# Tokens\n"), 0o600))
	closed := make(chan string, 10)
	session := connect(t, Backend{
		Docs: docs.NewIndex(dir), Own: 42,
		Health: func(context.Context) (Health, error) { return Health{Ready: true, Running: 2}, nil },
		Issue: func(_ context.Context, n int) (IssueDetail, error) {
			switch n {
			case 7:
				return IssueDetail{Number: n, Comments: []prompt.Comment{{Author: "lead", Body: "Yes."}}}, nil
			case 42:
				return IssueDetail{Number: n}, nil
			}
			return IssueDetail{}, forge.ErrNotFound
		},
		Close: func(_ context.Context, comment string) error { closed <- comment; return nil },
	})
	list, err := session.ListTools(t.Context(), nil)
	check(t, err)
	if len(list.Tools) != 4 || session.InitializeResult().ServerInfo.Version != "1.2.3" {
		t.Errorf("got %v from %v", list.Tools, session.InitializeResult().ServerInfo)
	}
	type args = map[string]any
	converse(t, session, []exchange{
		{"search_docs", args{"query": "token", "category": "c", "product": "p", "content_type": "t", "limit": 1}, `"path":"a.md"`},
		{"search_docs", args{"query": "token", "product": "other"}, `{"results":[]}`},
		{"search_docs", args{"query": " "}, "error: empty"},
		{"search_docs", args{"query": strings.Repeat("x", 1001)}, "error: longer"},
		{"search_docs", nil, "error: query"},
		{"check_pod_health", nil, `"running_tasks":2`},
		{"get_issue_detail", nil, `"number":42`},
		{"get_issue_detail", args{"iid": 7}, `[{"author":"lead","body":"Yes."}]`},
		{"get_issue_detail", args{"iid": 8}, "error: no issue #8"},
		{"get_issue_detail", args{"iid": -1}, "error: iid"},
		{"close_issue", args{"iid": 7}, "error: only its own issue, #42"},
		{"close_issue", args{"comment": strings.Repeat("x", 10001)}, "error: longer"},
		{"close_issue", args{"iid": 42, "comment": "Done."}, "will be closed"},
	})
	if len(closed) != 1 || <-closed != "Done." {
		t.Error("want one wish to close, with its comment")
	}
}

func TestToolsWithNothingBehindThem(t *testing.T) {
	converse(t, connect(t, Backend{}), []exchange{
		{"search_docs", map[string]any{"query": "x"}, "error: no documentation"},
		{"check_pod_health", nil, "error: no running minh"},
		{"get_issue_detail", nil, "error: no project"},
		{"close_issue", nil, "error: not allowed"},
	})
}

func TestRelayReportsABadToken(t *testing.T) {
	_, far := mcp.NewInMemoryTransports()
	if err := Relay(t.Context(), serve(t, Backend{}), "expired", far); !strings.Contains(fmt.Sprint(err), "Unauthorized") {
		t.Errorf("got %v", err)
	}
}
