package beacon

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyALiveAddressIsFound(t *testing.T) {
	dir := t.TempDir()
	want := func(when, url string) {
		t.Helper()
		if got, err := Find(dir); got != url || err != nil {
			t.Errorf("%s: got %q, %v; want %q", when, got, err, url)
		}
	}
	want("before any service", "")
	if err := os.WriteFile(filepath.Join(dir, File), []byte("http://127.0.0.1:1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want("after a crash", "")
	out, err := Light(dir, "http://127.0.0.1:2")
	if err != nil {
		t.Fatal(err)
	}
	want("while it runs", "http://127.0.0.1:2")
	want("a second time", "http://127.0.0.1:2")
	out()
	want("once it has stopped", "")
}

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		":80": "http://127.0.0.1:80", "0.0.0.0:80": "http://127.0.0.1:80", "[::]:80": "http://127.0.0.1:80",
		"[::1]:80": "http://[::1]:80", "localhost:80": "http://localhost:80",
	} {
		if got := URL(address); got != want {
			t.Errorf("URL(%q) = %q, want %q", address, got, want)
		}
	}
}
