package sandbox

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"minh/config"
)

// executable still names the running binary after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func onMainThread() bool { return unix.Gettid() == unix.Getpid() }

// confine restricts the calling thread, and so the program that it goes on to start.
func confine(p plan) error {
	// Whatever descriptors minh itself inherited are not the program's. Linux 5.11 has this call.
	_ = unix.CloseRange(ordersFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	if p.Kind == config.SandboxNone {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid tracing: %w", err)
	}
	// This also keeps root from regaining its capabilities on exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	restrict := landlockScopes
	if p.Kind != config.SandboxBubblewrap {
		restrict = func() error { return landlockFiles(p.Grants) }
	}
	if err := restrict(); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

// killDescendants kills the launcher's children until it has none. Each one's orphans become its
// children in turn.
func killDescendants() {
	if unix.Getpid() == 1 {
		return // the kernel empties a PID namespace when its first process ends
	}
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if err == unix.ECHILD {
			return
		}
		if pid > 0 {
			continue
		}
		killChildren()
		time.Sleep(time.Millisecond)
	}
}

func killChildren() {
	self := strconv.Itoa(unix.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// After the name, which may hold anything, come the state, the parent and the group.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 3 || string(fields[1]) != self {
			continue
		}
		// The group catches a process that forks faster than this scan. It holds no outsider,
		// since the program began a session of its own.
		if group, _ := strconv.Atoi(string(fields[2])); group > 1 {
			_ = unix.Kill(-group, unix.SIGKILL)
		}
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}
