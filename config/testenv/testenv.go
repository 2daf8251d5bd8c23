// Package testenv finds what tests need outside the code: installed programs and sample files.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root is the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool returns the path of a program that .ci/tools installs. Without it the test is skipped, or
// under CI fails.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(filepath.Join(Root(), ".cache", "bin", name))
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is not installed: run .ci/tools %[1]s", name)
		}
		t.Skipf("%s is not installed: run .ci/tools %[1]s", name)
	}
	return path
}

// Samples returns the files that match a glob in the optional folder of third-party samples
// beside the checkout. Without any, the test is skipped.
func Samples(t testing.TB, glob string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(Root(), "..", "shared", glob))
	if len(files) == 0 {
		t.Skipf("no samples match %s", glob)
	}
	return files
}
