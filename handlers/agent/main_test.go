package agent

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"minh/config"
	"minh/config/testenv"
	"minh/handlers/agent/agenttest"
	"minh/handlers/agent/sandbox"
	"minh/rules"
)

const (
	modelKey = "sk-dummy-model-key"
	// canary is in every file that an agent must not read. Nothing redacts it.
	canary = "canary-4f1d"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

// fixture is a host, with a data directory that holds one checkout.
type fixture struct {
	*Host
	t         *testing.T
	cfg       *config.Config
	root, dir string
}

func newFixture(t *testing.T, kind config.SandboxKind) *fixture {
	t.Helper()
	root := t.TempDir()
	f := &fixture{t: t, root: root, dir: filepath.Join(root, "data", "work", "1"), cfg: &config.Config{
		DataDir: filepath.Join(root, "data"), Sandbox: config.Sandbox{Kind: kind},
		Model: config.Model{APIKey: modelKey, BaseURL: agenttest.New(t, nil).URL},
	}}
	redact := func(s string) string { return strings.ReplaceAll(s, modelKey, config.Mask) }
	f.Host = NewHost(func() *config.Config { return f.cfg }, redact, slog.New(slog.DiscardHandler))
	f.write("data/work/1/README", "hello\n")
	if kind == config.SandboxBubblewrap {
		testenv.Tool(t, "bwrap")
	}
	if _, err := f.Sandbox(t.Context()); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return f
}

var sandboxes = []config.SandboxKind{config.SandboxBubblewrap, config.SandboxLandlock}

// inSandboxes runs a test in both sandboxes, and in any further kinds.
func inSandboxes(t *testing.T, test func(*testing.T, *fixture), more ...config.SandboxKind) {
	for _, kind := range append(more, sandboxes...) {
		t.Run(string(kind), func(t *testing.T) { test(t, newFixture(t, kind)) })
	}
}

func (f *fixture) write(name, content string) string {
	f.t.Helper()
	path := filepath.Join(f.root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func (f *fixture) shell(script string) Job {
	return Job{
		Role: rules.RoleFix, Target: "acme/api#42", Dir: f.dir, Timeout: 3 * time.Minute,
		Runner: config.Runner{Kind: config.RunnerCommand, Command: []string{"sh", "-c", script}},
	}
}

func (f *fixture) run(job Job) Result { f.t.Helper(); return f.runIn(f.t.Context(), job) }

// runIn also checks that the job left no home behind.
func (f *fixture) runIn(ctx context.Context, job Job) Result {
	f.t.Helper()
	res, err := f.Run(ctx, job)
	if err != nil {
		f.t.Fatal(err)
	}
	if left, _ := os.ReadDir(filepath.Join(f.cfg.DataDir, "tmp")); len(left) > 0 {
		f.t.Errorf("left behind: %v", left)
	}
	return res
}

func (f *fixture) succeed(job Job) Result {
	f.t.Helper()
	res := f.run(job)
	if !res.Success {
		f.t.Fatalf("%s\ntranscript:\n%s\nstderr:\n%s", res.Error, res.Transcript, res.Stderr)
	}
	return res
}

func (f *fixture) has(name string) bool {
	_, err := os.Lstat(filepath.Join(f.dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// cancelWhen returns a context that ends once the condition holds.
func cancelWhen(t *testing.T, condition func() bool) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && !condition() {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return ctx
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	select {
	case <-cancelWhen(t, condition).Done():
	case <-time.After(time.Minute):
		t.Fatalf("still waiting until %s", what)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, clip(text, 4000))
		}
	}
}

// running counts the processes whose command line holds the text.
func running(text string) int {
	n := 0
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if cmdline, _ := os.ReadFile(file); strings.Contains(string(cmdline), text) {
			n++
		}
	}
	return n
}

// uniqueSeconds is an argument for sleep by which a test finds its own processes.
func uniqueSeconds() string { return "300." + strconv.FormatInt(time.Now().UnixNano(), 10) }

// TestAsOrdinaryUser repeats the containment tests without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "minh-user")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	binary, err := os.ReadFile("/proc/self/exe")
	copied := filepath.Join(dir, "agent.test")
	if err := errors.Join(err, os.WriteFile(copied, binary, 0o755), os.Chown(dir, nobody, nobody)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(copied, "-test.v", "-test.run=^(TestContained|TestClaudeFixes)")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	contains(t, string(out), "--- PASS: TestContainedAgentReadsNoSecret")
	t.Logf("%s", out)
}
