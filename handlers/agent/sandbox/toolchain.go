package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installDirs is the parts of an install root that programs need. Its etc, var and src are where
// secrets live.
const installDirs = "bin sbin lib lib32 lib64 libx32 libexec include share"

// etcFiles is named one by one, because root may read all of /etc without any capability.
const etcFiles = `passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols
	localtime timezone os-release debian_version alpine-release mime.types alternatives fonts
	ld.so.cache ld.so.conf ld.so.conf.d ld-musl-*.path python3* java java-* perl
	ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies
	pki/ca-trust pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf`

// systemPaths is what every program may read.
func systemPaths() []string {
	paths := []string{"/sys/devices/system/cpu", "/sys/fs/cgroup", "/nix/store"}
	for _, root := range []string{"/", "/usr", "/usr/local"} {
		paths = append(paths, inside(root, installDirs)...)
	}
	for _, pattern := range inside("/etc", etcFiles) {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

func inside(dir, names string) []string {
	var paths []string
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// Toolchain is what a program needs in order to use the tools on minh's own PATH.
type Toolchain struct {
	Read []string
	// Env holds PATH, and where to find tools that would otherwise look in the home directory.
	Env map[string]string

	home string
	seen map[string]bool
}

// HostToolchain looks at the host as it is now.
func HostToolchain() *Toolchain {
	home, _ := os.UserHomeDir()
	t := &Toolchain{Env: map[string]string{}, seen: map[string]bool{}}
	t.home, _ = follow(cmp.Or(home, "/root"), map[string]string{})
	var path []string
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
		// A relative entry would name a directory of the checkout.
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) {
			path = append(path, dir)
			t.addBin(dir)
		}
	}
	t.Env["PATH"] = strings.Join(path, string(filepath.ListSeparator))
	return t
}

// AddCommand makes a program reachable, with the files that its arguments name by absolute path.
func (t *Toolchain) AddCommand(argv []string) {
	for _, arg := range argv {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if filepath.IsAbs(arg) {
			t.addProgram(arg)
		}
	}
}

// addProgram adds a file, and the installation that it is part of.
func (t *Toolchain) addProgram(path string) {
	actual, _ := follow(path, map[string]string{})
	if info, err := os.Stat(actual); err != nil || !info.Mode().IsRegular() {
		return
	}
	t.Read = append(t.Read, path)
	if before, _, ok := strings.Cut(actual, "/node_modules/"); ok {
		t.add(before + "/node_modules")
		return
	}
	// Both count: a virtual environment's python is a link into another installation.
	for _, dir := range []string{filepath.Dir(path), filepath.Dir(actual)} {
		if filepath.Base(dir) == "bin" {
			t.addBin(dir)
		}
	}
}

// addBin adds a directory of programs, and what they need beside it.
func (t *Toolchain) addBin(named string) {
	dir, ok := follow(named, map[string]string{})
	if !ok || !t.add(named) || t.seen[dir] {
		return
	}
	t.seen[dir] = true
	if slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir) {
		return
	}
	t.addRoot(dir)
	if exists(dir, "rustup") {
		rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(t.home, ".rustup"))
		t.Env["RUSTUP_HOME"] = rustup
		t.add(rustup)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			t.addProgram(filepath.Join(dir, entry.Name()))
		}
	}
}

func (t *Toolchain) addRoot(bin string) {
	root := filepath.Dir(bin)
	switch {
	case within(t.home, root):
	case filepath.Base(bin) == "shims", exists(root, "pkg/tool") && exists(root, "src/runtime"):
		t.add(root) // a version manager such as pyenv, or Go
	case filepath.Base(root) == ".local":
		t.add(filepath.Join(root, "lib")) // its share holds keyrings and other private data
	case filepath.Base(bin) == "bin":
		t.Read = append(t.Read, inside(root, installDirs+" pyvenv.cfg ssl/cacert.pem ssl/cert.pem conf/security")...)
	}
}

// add refuses a directory that would give away the whole home.
func (t *Toolchain) add(dir string) bool {
	if actual, _ := follow(dir, map[string]string{}); within(t.home, actual) {
		return false
	}
	t.Read = append(t.Read, dir)
	return true
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
