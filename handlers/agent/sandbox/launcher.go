package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"minh/config"
)

// launcherFlag looks like a flag so that a binary that forgot to call Main refuses it.
const launcherFlag = "--sandbox-launcher"

// The launcher's descriptors beyond the standard three, which the program inherits.
const (
	ordersFD = 3 + iota
	reportsFD
	binaryFD
)

// plan is minh's first order. With no Argv, the launcher only shows that it could confine one.
type plan struct {
	Kind      config.SandboxKind
	Argv, Env []string
	Dir       string
	Grants    []grant
}

// interrupt is the only other order.
type interrupt struct{}

// started is the launcher's first report. An Exit follows if it holds no error.
type started struct {
	PID   int
	Error string
}

// Main returns at once unless this process is the launcher. Call it first in main and TestMain.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != launcherFlag {
		return
	}
	for fd := ordersFD; fd <= binaryFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	// Caught rather than ignored, because the program would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	launch(json.NewDecoder(os.NewFile(ordersFD, "orders")), json.NewEncoder(os.NewFile(reportsFD, "reports")))
	syscall.Exit(0)
}

// launch ignores failed reports: they mean that minh is gone, and the orders then end too.
func launch(orders *json.Decoder, reports *json.Encoder) {
	var p plan
	if orders.Decode(&p) != nil {
		return
	}
	first := make(chan started)
	go spawn(p, first)
	start := <-first
	_ = reports.Encode(start)
	if start.Error != "" {
		return
	}
	var exit Exit
	if start.PID != 0 {
		go obey(orders, start.PID)
		exit = waitFor(start.PID)
		_ = syscall.Kill(-start.PID, syscall.SIGKILL)
		killDescendants()
	}
	_ = reports.Encode(exit)
}

// spawn confines one thread and starts the program from it. The thread ends with this goroutine,
// which leaves the launcher outside the confinement, where the program cannot signal it.
func spawn(p plan, result chan<- started) {
	runtime.LockOSThread()
	if onMainThread() {
		// That thread never ends. Hold it, so that the next try gets another.
		go spawn(p, result)
		select {}
	}
	if err := confine(p); err != nil {
		result <- started{Error: err.Error()}
		return
	}
	if len(p.Argv) == 0 {
		result <- started{}
		return
	}
	pid, err := syscall.ForkExec(p.Argv[0], p.Argv, &syscall.ProcAttr{
		Dir: p.Dir, Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		result <- started{Error: fmt.Sprintf("start %s in %s: %v", p.Argv[0], p.Dir, err)}
		return
	}
	result <- started{PID: pid}
}

func obey(orders *json.Decoder, pid int) {
	for orders.Decode(&interrupt{}) == nil {
		_ = syscall.Kill(-pid, syscall.SIGINT)
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
}

// waitFor also reaps the orphans that end meanwhile.
func waitFor(pid int) Exit {
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err == syscall.ECHILD:
			return Exit{Signal: syscall.SIGKILL}
		case ended != pid:
		case status.Signaled():
			return Exit{Signal: status.Signal()}
		default:
			return Exit{Code: status.ExitStatus()}
		}
	}
}
