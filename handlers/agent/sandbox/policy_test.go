package sandbox

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"minh/config"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

// tree makes files, and for "name -> target" links, in a new directory.
func tree(t *testing.T, names ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range names {
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, nil, 0o700))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func (v view) shows(path string) bool {
	return slices.ContainsFunc(v.grants, func(g grant) bool { return within(path, g.Path) })
}

func TestTheNearestRuleDecides(t *testing.T) {
	files := []string{"a/a/f", "a/a/g", "a/b/f", "a/f", "ab/f", "b/a/f"}
	root := tree(t, append(files, "link -> a/a", "b/up -> ../a", "loop -> loop")...)
	names := append([]string{".", "a", "a/a", "a/b", "ab", "b", "link", "link/f", "b/up", "b/up/b", "loop", "missing"}, files...)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() (paths []string) {
		for range random.IntN(4) {
			paths = append(paths, filepath.Join(root, names[random.IntN(len(names))]))
		}
		return paths
	}
	nearest := func(rules []string, file string) (length int) {
		for _, rule := range rules {
			if actual, err := filepath.EvalSymlinks(rule); err == nil && within(file, actual) {
				length = max(length, len(actual))
			}
		}
		return length
	}
	for range 300 {
		p := Policy{Read: pick(), Hide: pick()}
		v, err := p.resolve()
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range files {
			file := filepath.Join(root, name)
			if want := nearest(p.Read, file) > nearest(p.Hide, file); v.shows(file) != want {
				t.Fatalf("%+v shows %s: %t", p, name, !want)
			}
		}
	}
}

func TestSystemSecretsAreNotGiven(t *testing.T) {
	v, err := Policy{Read: HostToolchain().Read}.resolve()
	if err != nil || !v.shows("/usr/bin/env") {
		t.Fatalf("%v: %+v", err, v)
	}
	for _, path := range []string{
		"/etc/shadow", "/etc/ssh/ssh_host_rsa_key", "/etc/ssl/private/key", "/etc/pki/tls/private/key", "/etc/default/minh",
		"/etc/systemd/system/minh.service", "/usr/local/etc/minh.env", "/run/secrets/token", "/var/lib/minh", "/root/.ssh/id_rsa",
	} {
		if v.shows(path) {
			t.Errorf("%s is shown", path)
		}
	}
}

func TestToolchainGivesInstallsAndNoMore(t *testing.T) {
	shown := []string{
		".pyenv/shims/python", ".pyenv/versions/3/lib/os.py", ".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/npm",
		".cargo/bin/rustup", ".rustup/toolchains/stable", "sdk/go/bin/go", "sdk/go/pkg/tool/compile", "sdk/go/src/runtime/proc.go",
		".local/lib/site.py", ".local/share/uv/tools/ruff/bin/ruff", ".local/share/uv/tools/ruff/lib/ruff.py", "bin/script",
	}
	private := []string{".ssh/id", ".cargo/credentials.toml", ".local/share/keyrings/login", ".local/state/minh/token", "lib/notes", "go/src/secret"}
	home := tree(t, slices.Concat(shown, private, []string{".local/bin/ruff -> ../share/uv/tools/ruff/bin/ruff", "go/bin/tool", "all -> ."})...)
	t.Setenv("HOME", home)
	t.Setenv("RUSTUP_HOME", "")
	t.Setenv("PATH", ".:/:"+strings.Join(inside(home, ".pyenv/shims .nvm/versions/node/v22/bin .cargo/bin sdk/go/bin .local/bin bin go/bin . all"), ":"))
	tools := HostToolchain()
	v, err := Policy{Read: tools.Read}.resolve()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Concat(shown, private) {
		if got := v.shows(filepath.Join(home, name)); got != slices.Contains(shown, name) {
			t.Errorf("%s is shown: %t", name, got)
		}
	}
	if tools.Env["RUSTUP_HOME"] != filepath.Join(home, ".rustup") || strings.HasPrefix(tools.Env["PATH"], ".") {
		t.Errorf("environment %v", tools.Env)
	}
}

func TestDetectWithBrokenBubblewrap(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "bwrap"), []byte("#!/bin/sh\necho no namespaces >&2; exit 1"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	_, err := Detect(t.Context(), config.SandboxBubblewrap)
	if err == nil || !strings.Contains(err.Error(), "no namespaces") || !strings.Contains(err.Error(), "sandbox.kind") {
		t.Errorf("got %v", err)
	}
	want, _ := Detect(t.Context(), config.SandboxLandlock)
	if got, err := Detect(t.Context(), config.SandboxAuto); got != want || got == config.SandboxNone {
		t.Errorf("auto is %q (%v), want %q", got, err, want)
	}
}
