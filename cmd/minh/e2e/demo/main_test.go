// Package demo tests what a newcomer and an operator meet first: the demo, the dashboard and the files in deploy.
package demo

import (
	"io"
	"log"
	"net"
	"net/http"
	"testing"

	"minh/cmd/minh/internal/rig"
)

var shared rig.Rig

func TestMain(m *testing.M) {
	if err := shared.Run(m); err != nil {
		log.Fatal(err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get returns a status of 0 if nothing answers.
func get(t testing.TB, url, token string) (status int, body string) {
	req := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(rig.Must(io.ReadAll(resp.Body))(t))
}

// occupy holds a loopback port until the test ends.
func occupy(t testing.TB) net.Listener {
	l := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { l.Close() })
	return l
}
