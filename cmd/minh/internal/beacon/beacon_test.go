package beacon

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

const testURL = "http://127.0.0.1:2"

// TestMain plays a service when it is given a data directory, since a process cannot see its own lock.
func TestMain(m *testing.M) {
	dir := os.Getenv("BEACON_TEST_DIR")
	if dir == "" {
		m.Run()
		return
	}
	if err := serve(dir); err != nil {
		fmt.Println(err)
	}
}

// serve answers each step with a line. Its child has all its files, as one has between fork and exec.
func serve(dir string) error {
	out, err := Light(dir, testURL)
	if err != nil {
		return err
	}
	for fd := range uintptr(64) {
		_, _ = unix.FcntlInt(fd, unix.F_SETFD, 0) // most are not open
	}
	child := exec.Command("sh", "-c", "read line <&3")
	if err := child.Start(); err != nil {
		return err
	}
	fmt.Println("done")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println("done") {
		out()
	}
	return nil
}

func TestOnlyALiveAddressIsFound(t *testing.T) {
	dir := t.TempDir()
	want := func(when, url string) {
		t.Helper()
		if got, err := Find(dir); got != url || err != nil {
			t.Errorf("%s: got %q, %v; want %q", when, got, err, url)
		}
	}
	want("before any service", "")

	service, _ := start(t, dir)
	want("while it runs", testURL)
	want("a second time", testURL)
	if err := service.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = service.Wait()
	want("after a kill that a child has outlived", "")

	_, putOut := start(t, dir)
	want("after a restart", testURL)
	putOut()
	want("once it is stopping", "")
}

// start returns a service that has lit its beacon. It and its child end with the test.
func start(t *testing.T, dir string) (_ *exec.Cmd, putOut func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "BEACON_TEST_DIR="+dir)
	childWaits, childEnds, pipeErr := os.Pipe()
	cmd.ExtraFiles = []*os.File{childWaits}
	orders, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(pipeErr, inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = childEnds.Close(), childWaits.Close(), cmd.Wait() })
	answers := bufio.NewScanner(stdout)
	await := func() {
		if answers.Scan(); answers.Text() != "done" {
			t.Fatalf("the service said %q", answers.Text())
		}
	}
	await()
	return cmd, func() {
		fmt.Fprintln(orders, "out")
		await()
	}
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
