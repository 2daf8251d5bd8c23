// Package sandbox runs a program so that it reaches only the files it is given, and leaves no
// process behind.
//
// Every program runs under the launcher, which is this same binary executed again. The launcher
// holds one end of a pipe from minh. When that closes, because minh says so or because minh died,
// it kills everything beneath it.
package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"minh/config"
)

// Spec is a program and all that it gets.
type Spec struct {
	Kind           config.SandboxKind // not auto
	Argv           []string           // Argv[0] is a path
	Env            []string
	Dir            string
	Policy         Policy
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grace is how long the program has between SIGINT and SIGKILL.
	Grace time.Duration
	// Started, if set, is called once the program is running.
	Started func()
}

// Exit is how a program ended.
type Exit struct {
	Code   int
	Signal syscall.Signal // zero unless one killed it
}

// OK reports whether the program ended by itself with status 0.
func (e Exit) OK() bool { return e == Exit{} }

func (e Exit) String() string {
	if e.Signal != 0 {
		return fmt.Sprintf("was killed by signal %d (%s)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("exited with status %d", e.Code)
}

// patience is how long a launcher that was told to kill may take, before it is killed itself.
const patience = 10 * time.Second

// Run returns once the program and every process that it started are gone. When ctx ends, the
// program is interrupted and then killed. An error means that it never started.
func Run(ctx context.Context, s Spec) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	l, err := startLauncher(s)
	if err != nil {
		return Exit{}, err
	}
	defer l.close()
	done := make(chan struct{})
	defer close(done)
	go l.stopWhen(ctx, s.Grace, done)

	var start started
	if err := l.reports.Decode(&start); err != nil {
		return Exit{}, fmt.Errorf("the sandbox did not start: %w", errors.Join(l.cmd.Wait(), ctx.Err()))
	}
	if start.Error != "" {
		_ = l.cmd.Wait()
		return Exit{}, errors.New(start.Error)
	}
	if s.Started != nil {
		s.Started()
	}
	var exit Exit
	if err := l.reports.Decode(&exit); err != nil {
		// The launcher was killed. Under bubblewrap its namespace went with it.
		exit = Exit{Signal: syscall.SIGKILL}
		if s.Kind != config.SandboxBubblewrap && start.PID > 1 {
			_ = syscall.Kill(-start.PID, syscall.SIGKILL)
		}
	}
	_ = l.cmd.Wait()
	return exit, nil
}

// launcher is minh's end of a running launcher.
type launcher struct {
	cmd        *exec.Cmd
	orders     *os.File
	reportPipe *os.File
	reports    *json.Decoder
}

func startLauncher(s Spec) (*launcher, error) {
	p := plan{Kind: s.Kind, Argv: s.Argv, Env: s.Env, Dir: s.Dir}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, launcherFlag)
	var binary []*os.File
	if s.Kind != config.SandboxNone {
		v, err := s.Policy.resolve()
		if err != nil {
			return nil, err
		}
		p.Grants = v.grants
		if s.Kind == config.SandboxBubblewrap {
			// Passed open, the binary need not be visible in the sandbox.
			f, err := os.Open(self)
			if err != nil {
				return nil, err
			}
			defer f.Close()
			binary = append(binary, f)
			cmd = exec.Command("bwrap", append(bubblewrapArgs(v), fmt.Sprintf("/proc/self/fd/%d", binaryFD), launcherFlag)...)
		}
	}

	ordersR, ordersW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ordersR.Close()
	reportsR, reportsW, err := os.Pipe()
	if err != nil {
		ordersW.Close()
		return nil, err
	}
	defer reportsW.Close()
	l := &launcher{cmd: cmd, orders: ordersW, reportPipe: reportsR, reports: json.NewDecoder(reportsR)}

	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Stdin, s.Stdout, s.Stderr
	cmd.ExtraFiles = append([]*os.File{ordersR, reportsW}, binary...)
	// Its own session has no terminal to type into, and does not get minh's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = patience
	if err := cmd.Start(); err != nil {
		l.close()
		return nil, err
	}
	// If this write fails the launcher is dead, which the missing report shows.
	ordersR.Close()
	_ = json.NewEncoder(ordersW).Encode(p)
	return l, nil
}

func (l *launcher) stopWhen(ctx context.Context, grace time.Duration, done <-chan struct{}) {
	stillRuns := func(after time.Duration) bool {
		select {
		case <-done:
			return false
		case <-time.After(after):
			return true
		}
	}
	select {
	case <-done:
		return
	case <-ctx.Done():
	}
	_ = json.NewEncoder(l.orders).Encode(interrupt{})
	if !stillRuns(grace) {
		return
	}
	l.orders.Close()
	// An unconfined program may have stopped its launcher.
	_ = l.cmd.Process.Signal(syscall.SIGCONT)
	if stillRuns(patience) {
		_ = l.cmd.Process.Kill()
		l.reportPipe.Close()
	}
}

func (l *launcher) close() {
	l.orders.Close()
	l.reportPipe.Close()
}

// Detect returns the sandbox that the setting stands for, having seen it work on this host.
func Detect(ctx context.Context, want config.SandboxKind) (config.SandboxKind, error) {
	kinds := []config.SandboxKind{want}
	if want == config.SandboxAuto || want == "" {
		kinds = []config.SandboxKind{config.SandboxBubblewrap, config.SandboxLandlock}
	}
	var reasons []string
	for _, kind := range kinds {
		var stderr bytes.Buffer
		_, err := Run(ctx, Spec{Kind: kind, Stderr: &stderr})
		if err == nil {
			return kind, nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		reason, _, _ := strings.Cut(stderr.String(), "\n")
		if reason == "" {
			reason = err.Error()
		}
		reasons = append(reasons, fmt.Sprintf("%s: %s", kind, reason))
	}
	return "", fmt.Errorf("no sandbox works here (%s); install bubblewrap and allow user namespaces, "+
		"use Linux 5.19 or later with Landlock, or set sandbox.kind to none to run agents uncontained",
		strings.Join(reasons, "; "))
}
