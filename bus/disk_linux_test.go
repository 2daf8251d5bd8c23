package bus_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// smallDisk returns a file system of 16 MiB. To mount one it runs the test again in namespaces of
// its own, and returns "" to the outer run.
func smallDisk(t *testing.T) string {
	const variable = "MINH_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
			t.Skipf("cannot mount a small disk: %v", err)
		}
		return dir
	}
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if cmd.Process == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("needs user namespaces: %v", err)
	}
	check(t, err)
	return ""
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t)
	if dir == "" {
		return
	}
	b, ctx := openIn(t, dir), t.Context()
	var got tally
	check(t, b.Declare(ctx, "idle"))
	consume(t, b, "c", new(tally).handle)
	table, lease := counters(t, b), must(b.Acquire(ctx, "task"))
	check(t, table.Put(ctx, "kept", 1))

	ballast := filepath.Join(dir, "ballast")
	if os.WriteFile(ballast, make([]byte, 16<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	stored := 0
	for b.Publish(ctx, "g", strconv.Itoa(stored)) == nil {
		stored++
	}
	if b.Ready(ctx) == nil || table.Put(ctx, strings.Repeat("k", 8192), 1) == nil {
		t.Error("ready, or writing, on a full disk")
	}

	check(t, os.Remove(ballast))
	eventually(t, "ready", func() bool { return b.Ready(ctx) == nil })
	check(t, b.Publish(ctx, "g", "after"))
	if n := must(table.Update(ctx, "kept", increment)); n != 2 {
		t.Errorf("the counter is %d", n)
	}
	check(t, lease.Check(ctx))
	consume(t, b, "idle", got.handle)
	got.await(t, "g", "after")
	for i := range stored {
		got.await(t, "g", strconv.Itoa(i))
	}
	caughtUp(t, b)
}
