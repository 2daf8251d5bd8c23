package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"minh/config"
	"minh/handlers/agent/sandbox"
)

// Host runs agents on this machine. It is safe for concurrent use.
type Host struct {
	cfg    func() *config.Config
	redact func(string) string
	log    *slog.Logger

	mu       sync.Mutex
	detected map[config.SandboxKind]detection
}

// detection is what a sandbox setting came to. A success stands; a failure is tried again.
type detection struct {
	kind config.SandboxKind
	err  error
	at   time.Time
}

const redetectAfter = 10 * time.Second

// NewHost returns a host that reads the configuration afresh for each job.
func NewHost(cfg func() *config.Config, redact func(string) string, log *slog.Logger) *Host {
	return &Host{cfg: cfg, redact: redact, log: log, detected: map[config.SandboxKind]detection{}}
}

// Sandbox returns the sandbox that agents get, which is never auto.
func (h *Host) Sandbox(ctx context.Context) (config.SandboxKind, error) {
	want := h.cfg().Sandbox.Kind
	h.mu.Lock()
	defer h.mu.Unlock()
	d, known := h.detected[want]
	if known && (d.err == nil || time.Since(d.at) < redetectAfter) {
		return d.kind, d.err
	}
	kind, err := sandbox.Detect(ctx, want)
	if ctx.Err() == nil {
		h.detected[want] = detection{kind: kind, err: err, at: time.Now()}
	}
	if kind == config.SandboxNone {
		h.log.Warn("agents run uncontained and can read minh's secrets, because sandbox.kind is none")
	}
	return kind, err
}

// Check reports whether the runner could start now, and if not, how to mend that. It spends nothing.
func (h *Host) Check(ctx context.Context, r config.Runner) error {
	cfg := h.cfg()
	kind, err := h.Sandbox(ctx)
	if err != nil {
		return err
	}
	if kind != config.SandboxNone {
		if err := (sandbox.Policy{Write: cfg.Sandbox.WritePaths, Hide: secretPaths(cfg)}).Validate(); err != nil {
			return fmt.Errorf("%w: narrow sandbox.write_paths", err)
		}
	}
	if _, err := findProgram(r); err != nil || r.Kind == config.RunnerCommand {
		return err
	}
	_, err = modelAccessOf(cfg)
	return err
}

// Probe asks the model for one word, by the same route as a task. A command runner has no model
// that minh knows of, so it is only checked.
func (h *Host) Probe(ctx context.Context, r config.Runner) error {
	if err := h.Check(ctx, r); err != nil || r.Kind == config.RunnerCommand {
		return err
	}
	res, err := h.Run(ctx, Job{
		Role: roleProbe, Runner: r, System: "Answer in one word.", Prompt: "Say ok.",
		MaxTurns: 1, BudgetUSD: 0.25, Timeout: 2 * time.Minute,
	})
	if err != nil || res.Success {
		return err
	}
	return errors.New(cmp.Or(res.Outage, res.Error))
}

// findProgram returns the runner's argv with the program's path in front. A relative path names a
// program in the checkout, and stays as it is.
func findProgram(r config.Runner) ([]string, error) {
	argv := slices.Clone(r.Command)
	advice := "install it, or correct the agent's command"
	if len(argv) == 0 {
		if r.Kind == config.RunnerCommand {
			return nil, errors.New("the command runner has nothing to run: set command")
		}
		argv, advice = []string{"claude"}, "install it with `npm install -g @anthropic-ai/claude-code`, or set command to its path"
	}
	if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) {
		return argv, nil
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return nil, fmt.Errorf("the agent's program cannot be run (%w): %s", err, advice)
	}
	argv[0] = path
	return argv, nil
}

// secretPaths are kept from agents wherever they lie.
func secretPaths(cfg *config.Config) []string {
	return []string{cfg.DataDir, cfg.File, cfg.NATS.Credentials}
}
