package checkout

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"minh/forge"
	"minh/rules"
)

func TestFetchAndTip(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	for _, get := range []func(context.Context, string) (string, error){w.Fetch, w.Tip} {
		want := w.person("echo 1 >>a.txt")
		equal(t, must(get(ctx, "main")), want)
		for _, branch := range []string{"ain", "--help"} {
			_, err := get(ctx, branch)
			wantErr(t, err, ErrNoBranch)
		}
		for _, branch := range []string{"", "*", "main:refs/x", "a..b"} {
			_, err := get(ctx, branch)
			equal(t, err != nil, true)
		}
	}
	sh(t, w.bare, "git branch a main")
	must(w.Fetch(ctx, "a"))
	sh(t, w.bare, "git branch -D a; git branch a/b main")
	must(w.Fetch(ctx, "a/b"))
}

func TestSHA256Project(t *testing.T) {
	w := newWorld(t, "--object-format=sha256")
	equal(t, len(must(w.Inspect(t.Context(), w.mr("git status; touch new"))).Files), 1)
}

func TestHostSettingsAreIgnored(t *testing.T) {
	w, home := newWorld(t), t.TempDir()
	sh(t, home, "echo broken[ >.gitconfig")
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	t.Setenv("GIT_OBJECT_DIRECTORY", home)
	equal(t, paths(w.change("touch new")), "new")
	equal(t, len(must(os.ReadDir(home))), 1)
}

func TestRemoteGuards(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	fetch := func(url string) error {
		_, err := w.store.Mirror(project, forge.Remote{URL: url, Token: "wrong-token"}).Fetch(ctx, "main")
		return err
	}
	wantErr(t, fetch(w.remote.URL), forge.ErrDenied)
	for _, url := range []string{w.bare, "file://" + w.bare, "ext::true"} {
		equal(t, strings.Contains(fmt.Sprint(fetch(url)), "http or https"), true)
	}

	var followed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); strings.Split(r.URL.Path, "/")[1] {
		case "moved":
			http.Redirect(rw, r, "/new/info/refs?"+r.URL.RawQuery, http.StatusFound)
		case "new":
			followed.Store(true)
		default:
			http.Error(rw, "bad "+password+" "+r.Header.Get("Authorization"), http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	equal(t, strings.Contains(fmt.Sprint(fetch(server.URL+"/moved")), "302"), true)
	equal(t, followed.Load(), false)
	equal(t, strings.Contains(fmt.Sprint(fetch(server.URL+"/echo")), "bad [redacted] Basic [redacted]"), true)
}

func TestHostCAIsUsed(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	m := must(Open(t.TempDir())).Mirror(project, forge.Remote{URL: server.URL})
	file := t.TempDir() + "/ca.pem"
	wantErr(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600), nil)
	t.Setenv("GIT_SSL_CAINFO", "")
	_, err := m.Tip(t.Context(), "main")
	equal(t, said(err, "certificate"), true)
	t.Setenv("SSL_CERT_FILE", file)
	_, err = m.Tip(t.Context(), "main")
	equal(t, said(err, "not found"), true)
}

// The connection is held by a helper of git's, so its end shows that the whole family died.
func TestGitEndsWithItsCaller(t *testing.T) {
	if url := os.Getenv("CHECKOUT_TEST_URL"); url != "" {
		must(must(Open(os.Getenv("CHECKOUT_TEST_DIR"))).Mirror(project, forge.Remote{URL: url}).Fetch(t.Context(), "main"))
	}
	events := make(chan struct{}, 4)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		events <- struct{}{}
		<-r.Context().Done()
		events <- struct{}{}
	}))
	defer server.Close()
	defer server.CloseClientConnections()
	await := func() {
		t.Helper()
		select {
		case <-events:
		case <-time.After(time.Minute):
			t.Fatal("git neither came nor left")
		}
	}

	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CHECKOUT_TEST_URL="+server.URL, "CHECKOUT_TEST_DIR="+dir)
	wantErr(t, child.Start(), nil)
	await()
	wantErr(t, child.Process.Kill(), nil)
	_ = child.Wait()
	await()

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := must(Open(dir)).Mirror(project, forge.Remote{URL: server.URL}).Fetch(ctx, "main")
		done <- err
	}()
	await()
	cancel()
	wantErr(t, <-done, context.Canceled)
	await()
}

func TestMirrorMendsItself(t *testing.T) {
	w := newWorld(t)
	for _, damage := range []string{
		"touch " + localRef("main") + ".lock",
		": >" + localRef("main"),
		"rm -r HEAD " + projectFile,
		"rm -rf objects/pack",
		"rm -r refs",
		": >HEAD",
		"rm -rf $PWD",
	} {
		must(w.Fetch(t.Context(), "main"))
		sh(t, w.Mirror.dir, damage)
		w.person("echo 1 >>a.txt")
		t.Log(damage)
		wantErr(t, w.agent("git fsck").Remove(), nil)
	}
}

func TestLostFileFailsOneCheckoutOnly(t *testing.T) {
	w := newWorld(t)
	commit := must(w.Fetch(t.Context(), "main"))
	sh(t, w.Mirror.dir, `mv objects/pack/*.pack all; rm -f objects/pack/*; git unpack-objects -q <all
		rm -f objects/$(git rev-parse `+commit+`:a.txt | sed 's|..|&/|')`)
	_, err := w.Checkout(t.Context(), commit)
	equal(t, damaged(err), true)
	w.agent("git fsck")
}

func TestConcurrentUse(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() {
			m, name := w.store.Mirror(project, w.remote), fmt.Sprint("fix-", i)
			tree := must(m.Checkout(ctx, must(m.Fetch(ctx, "main"))))
			t.Cleanup(func() { wantErr(t, tree.Remove(), nil) })
			err := errors.Join(os.WriteFile(tree.Dir+"/"+name, nil, 0o600), w.store.Prune(ctx, func(forge.Project) bool { return true }))
			c := must(tree.Commit(ctx, "", "m"))
			if err := errors.Join(err, m.Push(ctx, c.Commit, name, "")); err != nil || paths(c) != name {
				t.Error(paths(c), err)
			}
		})
	}
	wg.Wait()
}

func TestOpenRemovesOnlyLeftTrees(t *testing.T) {
	w := newWorld(t)
	tree := w.agent("chmod 500 src")
	must(Open(w.dir))
	equal(t, exists(tree.Dir), true)
	wantErr(t, tree.lock.Close(), nil) // as the end of a process does
	must(Open(w.dir))
	equal(t, exists(tree.home), false)
}

func TestPrune(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	prune := func(keep bool) {
		wantErr(t, w.store.Prune(ctx, func(p forge.Project) bool { return keep && p == project }), nil)
	}
	age := func(days int) {
		sh(t, w.Mirror.dir, fmt.Sprintf("find . -exec touch -t %s {} +", time.Now().UTC().AddDate(0, 0, -days).Format("200601021504")))
	}
	tree := w.agent("touch old")
	old := must(tree.Commit(ctx, "", "m"))
	age(40)
	prune(false)
	sh(t, tree.Dir, "git fsck; touch new")

	recent := must(tree.Commit(ctx, "", "m"))
	must(w.Fetch(ctx, "main"))
	wantErr(t, tree.Remove(), nil)
	prune(true)
	sh(t, w.Mirror.dir, "git fsck; git cat-file -e "+recent.Commit+"; if git cat-file -e "+old.Commit+"; then false; fi")
	equal(t, must(w.fetched("main")), recent.Parent)

	age(40)
	prune(true)
	equal(t, exists(w.Mirror.dir), false)
	must(w.Fetch(ctx, "main"))
	prune(false)
	equal(t, exists(w.Mirror.dir), false)
}

func TestPush(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	a, b := w.change("touch a").Commit, w.change("touch b").Commit
	wantErr(t, w.Push(ctx, a, "fix", b), ErrMoved)
	wantErr(t, w.Push(ctx, a, "fix", ""), nil)
	wantErr(t, w.Push(ctx, a, "fix", ""), nil)
	wantErr(t, w.Push(ctx, b, "fix", ""), ErrMoved)
	wantErr(t, w.Push(ctx, b, "fix", a), nil)
	theirs := w.person("git checkout -qb fix; touch c")
	wantErr(t, w.Push(ctx, a, "fix", b), ErrMoved)
	equal(t, w.Push(ctx, "", "fix", theirs) != nil, true) // which git would take for a deletion
	equal(t, must(w.Tip(ctx, "fix")), theirs)

	sh(t, w.bare, `mkdir -p hooks; printf '#!/bin/sh\necho commits must be signed; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive`)
	err := w.Push(ctx, a, "other", "")
	wantErr(t, err, ErrRejected)
	equal(t, strings.Contains(err.Error(), "commits must be signed"), true)
}

func TestHistoryCrossesTheNetworkOnce(t *testing.T) {
	w := newWorld(t)
	w.person("head -c 2000000 /dev/urandom >big")
	c := w.change("touch new")
	w.traffic.Store(0)
	w.person("touch moved-on")
	wantErr(t, w.Push(t.Context(), c.Commit, "fix", ""), nil)
	must(w.Inspect(t.Context(), forge.MR{Head: c.Commit, Branch: "fix", Base: "main"}))
	if n := w.traffic.Load(); n > 50000 {
		t.Fatalf("%d bytes", n)
	}
}

func TestBundle(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	c := w.change("touch new")
	data, other := must(w.Bundle(ctx, c)), w.replica()
	equal(t, said(other.Unbundle(ctx, data), "prerequisite"), true)
	w.person("touch moved-on")
	must(other.Fetch(ctx, "main"))
	for _, bad := range [][]byte{nil, []byte("nonsense"), data[:len(data)-30]} {
		equal(t, other.Unbundle(ctx, bad) != nil, true)
	}
	wantErr(t, other.Unbundle(ctx, make([]byte, MaxBundle+1)), ErrTooLarge)
	wantErr(t, other.Unbundle(ctx, data), nil)
	wantErr(t, other.Push(ctx, c.Commit, "fix", ""), nil)
	equal(t, sh(t, w.bare, "git rev-parse fix"), c.Commit)
}

func TestInspect(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	w.person(`printf '*.txt -diff\n*.bin diff\n' >.gitattributes`)
	mr := w.mr(`sed -i 1,2d a.txt; echo end >>a.txt; printf '\0' >x.bin; mv src/b.go src/c.go; rm .gitignore`)
	base := w.person("touch elsewhere")
	want := rules.Diff{Base: base, Files: []rules.FileChange{
		{Path: ".gitignore", Removed: 1, Deleted: true}, {Path: "a.txt", Added: 1, Removed: 2},
		{Path: "src/c.go", OldPath: "src/b.go"}, {Path: "x.bin", Binary: true},
	}}
	for range 2 {
		got := must(w.Inspect(ctx, mr))
		equal(t, cmp.Diff(want, got), "")
		got.Files[0].Path = "must not reach the cache"
	}
	patch := must(w.Patch(ctx, mr))
	equal(t, strings.Contains(patch, "\n+end\n") && !strings.Contains(patch, "elsewhere"), true)
	equal(t, must(w.replica().Patch(ctx, mr)), patch)

	head := w.person("git fetch -q; git checkout -q fix; seq 1 300000 >long.txt")
	_, err := w.Inspect(ctx, mr)
	wantErr(t, err, forge.ErrHeadMoved)
	mr.Head = head
	equal(t, must(w.Inspect(ctx, mr)).Foreign, true)
	_, err = w.Patch(ctx, mr)
	wantErr(t, err, ErrTooLarge)

	mr.Head = w.person("git checkout -q --orphan alone")
	mr.Branch = "alone"
	equal(t, cmp.Diff(rules.Diff{Base: base, Foreign: true, Conflict: true}, must(w.Inspect(ctx, mr))), "")
	_, err = w.Inspect(ctx, forge.MR{Head: head, Branch: "gone", Base: "main"})
	wantErr(t, err, forge.ErrHeadMoved)
	_, err = w.Inspect(ctx, forge.MR{Head: head, Branch: "fix", Base: "fix-gone"})
	wantErr(t, err, ErrNoBranch)
	equal(t, errors.Is(err, forge.ErrHeadMoved), false)
}

func TestMeasureFetchesOnlyAHeadThatItLacks(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	mr := w.mr("echo end >>a.txt")
	mirror, want := w.replica(), []rules.FileChange{{Path: "a.txt", Added: 1}}
	base := must(mirror.Fetch(ctx, "main"))
	equal(t, cmp.Diff(want, must(mirror.Measure(ctx, mr, base)).Files), "")
	w.traffic.Store(0)
	equal(t, cmp.Diff(want, must(mirror.Measure(ctx, mr, base)).Files), "")
	equal(t, cmp.Diff(want, must(mirror.Changes(ctx, base, mr.Head))), "")
	equal(t, w.traffic.Load(), 0)
}

func BenchmarkFetchAndCheckout(b *testing.B) {
	for _, size := range []struct{ name, script string }{
		{"small", "touch new"},
		{"100MB", "head -c 100000000 /dev/urandom | split -b 1000000"},
	} {
		b.Run(size.name, func(b *testing.B) {
			w := newWorld(b)
			w.person(size.script)
			must(w.Fetch(b.Context(), "main"))
			w.traffic.Store(0)
			for b.Loop() {
				tree := must(w.Checkout(b.Context(), must(w.Fetch(b.Context(), "main"))))
				wantErr(b, tree.Remove(), nil)
			}
			b.ReportMetric(float64(w.traffic.Load())/float64(b.N), "wire-B/op")
		})
	}
}

func BenchmarkInspect(b *testing.B) {
	w := newWorld(b)
	mr := w.mr("echo 21 >>a.txt")
	w.person("touch moved-on")
	for _, name := range []string{"first", "again"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "first" {
					w.store.diffs.diffs = nil
				}
				must(w.Inspect(b.Context(), mr))
			}
		})
	}
}
