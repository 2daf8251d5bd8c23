package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"minh/config"
	"minh/handlers/agent/sandbox"
	"minh/rules"
)

const (
	retryAfter = 2 * time.Second
	// stopGrace is the time between SIGINT, on which an agent can report its cost, and SIGKILL.
	stopGrace = 3 * time.Second
)

// stopReason is why minh itself ended a process.
type stopReason string

func (r stopReason) Error() string { return string(r) }

// Run runs the job, and once more if it crashed before doing any work. It returns an error only if
// nothing was started and nothing spent. When ctx ends, the agent is stopped and its Result returned.
func (h *Host) Run(ctx context.Context, job Job) (Result, error) {
	kind, err := h.Sandbox(ctx)
	if err != nil {
		return Result{}, err
	}
	argv, err := findProgram(job.Runner)
	if err != nil {
		return Result{}, err
	}
	if job.Started != nil {
		job.Started = sync.OnceFunc(job.Started)
	}
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, job.Timeout, stopReason("it reached the time limit of "+job.Timeout.String()))
		defer cancel()
	}
	a := attempt{job: job, cfg: h.cfg(), kind: kind, argv: argv}
	first, err := h.try(ctx, a)
	if err == nil && !first.crashed {
		return first.Result, nil
	}
	select {
	case <-ctx.Done():
		return first.Result, err
	case <-time.After(retryAfter):
	}
	h.log.Warn("the agent crashed before doing any work; trying once more", "target", job.Target, "role", job.Role)
	second, secondErr := h.try(ctx, a)
	if secondErr != nil {
		return first.Result, err
	}
	return second.Result, nil
}

// attempt is one start of a job's process.
type attempt struct {
	job  Job
	cfg  *config.Config
	kind config.SandboxKind
	argv []string

	scratch string // writable by the agent, and removed afterwards
	// token is all that the agent holds. It opens the tools and the model proxy until the attempt ends.
	token    string
	toolsURL string
	text     cleaner
	stop     context.CancelCauseFunc
}

// outcome is a Result, and whether trying again is free.
type outcome struct {
	Result
	crashed bool
}

func (h *Host) try(ctx context.Context, a attempt) (outcome, error) {
	var err error
	if a.scratch, err = makeScratch(a.cfg.DataDir); err != nil {
		return outcome{}, err
	}
	defer h.removeScratch(a.scratch)
	a.token = "minh-task-" + rand.Text()
	a.text = func(s string) string { return h.redact(strings.ReplaceAll(plain(s), a.token, config.Mask)) }
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	if a.job.Tools != nil {
		tools, err := serveLoopback(a.token, a.job.Tools)
		if err != nil {
			return outcome{}, err
		}
		defer tools.close()
		a.toolsURL = tools.url + "/mcp"
	}
	run := a.runClaude
	if a.job.Runner.Kind == config.RunnerCommand {
		run = a.runCommand
	}
	out, err := run(ctx)
	out.Result = a.text.result(out.Result)
	return out, err
}

// process is what a runner adds to an attempt.
type process struct {
	args   []string
	env    map[string]string
	stdin  string
	stdout io.Writer
}

// ending is how a process ended.
type ending struct {
	exit    sandbox.Exit
	stopped string // why minh ended it, if it did
	stderr  string
	took    time.Duration
}

// describe says how the process ended, with its last words.
func (e ending) describe() string {
	if e.stopped != "" {
		return "the agent was stopped: " + e.stopped
	}
	text := "the agent " + e.exit.String()
	stderr := strings.TrimSpace(e.stderr)
	if stderr == "" {
		return text
	}
	return text + ": " + clip(stderr[strings.LastIndexByte(stderr, '\n')+1:], maxTitle)
}

func (a attempt) execute(ctx context.Context, p process) (ending, error) {
	tools := sandbox.HostToolchain()
	tools.AddCommand(a.argv)
	policy := sandbox.Policy{
		Read:  slices.Concat(tools.Read, a.cfg.Sandbox.ReadPaths, a.job.ReadPaths),
		Write: append([]string{a.scratch}, a.cfg.Sandbox.WritePaths...),
		Hide:  secretPaths(a.cfg),
	}
	dir, err := filepath.Abs(cmp.Or(a.job.Dir, a.scratch))
	if err != nil {
		return ending{}, err
	}
	if a.job.Role == rules.RoleReview {
		policy.Read = append(policy.Read, dir)
	} else {
		policy.Write = append(policy.Write, dir)
	}

	var stderr excerpt
	flood := &floodGuard{stop: a.stop}
	var began time.Time
	started := func() {
		if began = time.Now(); a.job.Started != nil {
			a.job.Started()
		}
	}
	exit, err := sandbox.Run(ctx, sandbox.Spec{
		Kind: a.kind, Argv: slices.Concat(a.argv, p.args), Env: a.environment(tools.Env, p.env), Dir: dir, Policy: policy,
		Stdin: strings.NewReader(p.stdin), Stdout: io.MultiWriter(flood, p.stdout), Stderr: io.MultiWriter(flood, &stderr),
		Grace: stopGrace, Started: started,
	})
	end := ending{exit: exit, stderr: stderr.text(a.text), took: time.Since(began)}
	if err != nil {
		if said := strings.TrimSpace(end.stderr); said != "" {
			err = fmt.Errorf("%w: %s", err, clip(said, maxError))
		}
		return ending{}, err
	}
	if ctx.Err() != nil {
		end.stopped = "the task was cancelled"
		if reason, ok := errors.AsType[stopReason](context.Cause(ctx)); ok {
			end.stopped = string(reason)
		}
	}
	return end, nil
}

// environment inherits nothing from minh's. The operator's variables win over the defaults, and the
// runner's over both; one that the runner leaves empty is unset.
func (a attempt) environment(toolchain, runner map[string]string) []string {
	env := map[string]string{
		"HOME": filepath.Join(a.scratch, "home"), "TMPDIR": filepath.Join(a.scratch, "tmp"),
		"LANG": "C.UTF-8", "TERM": "dumb", "NO_COLOR": "1",
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0",
		"GIT_AUTHOR_NAME": "agent", "GIT_AUTHOR_EMAIL": "agent@localhost",
		"GIT_COMMITTER_NAME": "agent", "GIT_COMMITTER_EMAIL": "agent@localhost",
	}
	maps.Copy(env, toolchain)
	maps.Copy(env, a.cfg.Sandbox.Env)
	// The tools and the model are on loopback, whatever proxy the operator has set.
	direct := strings.TrimPrefix(cmp.Or(env["no_proxy"], env["NO_PROXY"])+",127.0.0.1", ",")
	env["no_proxy"], env["NO_PROXY"] = direct, direct
	for name, value := range runner {
		if env[name] = value; value == "" {
			delete(env, name)
		}
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// writeFile puts a file where the agent can read it, and returns its path.
func (a attempt) writeFile(name, content string) (string, error) {
	path := filepath.Join(a.scratch, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return "", fmt.Errorf("prepare the agent's files: %w", err)
	}
	return path, nil
}
