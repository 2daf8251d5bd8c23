package agent

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"minh/config"
	"minh/rules"
)

func TestCommandResults(t *testing.T) {
	file := func(json string) string { return "printf '" + json + "' >$MINH_RESULT; " }
	tests := []struct {
		name, script string
		role         rules.Role
		want         Result
	}{
		{name: "exit 0", script: "true", want: Result{Success: true}},
		{name: "exit 3", script: "echo first >&2; echo last >&2; exit 3", want: Result{Error: "the agent exited with status 3: last"}},
		{name: "signal", script: "echo hi; kill -9 $$", want: Result{Error: "the agent was killed by signal 9 (killed)"}},
		{
			name: "everything, with BOM and CRLF",
			script: file(`\357\273\277{"success":true,\r\n"summary":"key ` + modelKey + `","turns":3,"cost_usd":0.5,` +
				`"follow_up_issues":["a\\nb",{"title":"c","body":"d"},""]}\r\n`),
			want: Result{Success: true, Summary: "key [redacted]", Turns: new(3), CostUSD: new(0.5), FollowUps: []FollowUp{{"a", "b"}, {"c", "d"}}},
		},
		{name: "file says no", script: file(`{"success":false,"error":"stuck"}`), want: Result{Error: "stuck"}},
		{name: "file says yes", script: file(`{"success":true}`) + "exit 1", want: Result{Success: true}},
		{name: "error alone", script: file(`{"error":"stuck"}`), want: Result{Error: "stuck"}},
		{name: "cost alone", script: file(`{"cost_usd":1}`) + "exit 1", want: Result{Error: "the agent exited with status 1", CostUSD: new(1.0)}},
		{name: "absurd figures", script: file(`{"turns":1e18,"cost_usd":-1}`), want: Result{Success: true}},
		{name: "malformed", script: file(`{"success":tr`), want: Result{Error: "the agent's result file is not a JSON object"}},
		{name: "null", script: file(`null`), want: Result{Error: "the agent's result file is not a JSON object"}},
		{name: "symlink", script: "ln -s ../../token $MINH_RESULT", want: Result{Error: "the agent's result file is not a regular file"}},
		{name: "fifo", script: "mkfifo $MINH_RESULT", want: Result{Error: "the agent's result file is not a regular file"}},
		{name: "directory", script: "mkdir $MINH_RESULT", want: Result{Error: "the agent's result file is not a regular file"}},
		{name: "huge", script: "truncate -s 50G $MINH_RESULT", want: Result{Error: "the agent's result file is larger than 1 MiB"}},
		{name: "a fixer has no verdict", script: file(`{"approved":true}`), want: Result{Success: true}},
		{
			name: "rejection", role: rules.RoleReview, script: file(`{"approved":false,"reason":"no test"}`),
			want: Result{Success: true, Summary: "no test", Verdict: &rules.Verdict{Reason: "no test"}},
		},
		{
			name: "approval on stdout", role: rules.RoleReview, script: `echo '{"approved":true}'`,
			want: Result{Error: "the reviewer gave no verdict: approved must be true or false"},
		},
		{
			name: "approval as a string", role: rules.RoleReview, script: file(`{"approved":"true"}`),
			want: Result{Error: `the agent's result file has a value of the wrong type (string) in "approved"`},
		},
		{
			name: "approval, then failure", role: rules.RoleReview, script: file(`{"approved":true}`) + "exit 1",
			want: Result{Error: "the agent exited with status 1"},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			inSandboxes(t, func(t *testing.T, f *fixture) {
				f.write("data/token", `{"success":true,"summary":"`+canary+`"}`)
				job := f.shell(tt.script)
				if tt.role != "" {
					job.Role = tt.role
				}
				if diff := cmp.Diff(tt.want, f.run(job), cmpopts.IgnoreFields(Result{}, "Transcript", "Stderr")); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestCommandGetsPromptAndTools(t *testing.T) {
	f := newFixture(t, config.SandboxAuto)
	f.cfg.Sandbox.Env = map[string]string{"EXTRA": "given", "MINH_ROLE": "overridden"}
	job := f.shell(`cat; echo; echo $MINH_ROLE $MINH_TARGET $EXTRA $MINH_MCP_TOKEN
		echo $MINH_MCP_URL $MINH_MCP_TOKEN >new; mv new access; until [ -e go ]; do sleep 0.02; done`)
	job.System, job.Prompt = "system", "prompt"
	job.Tools = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tools") })
	var url, token string
	job.Started = func() {
		eventually(t, "the agent runs", func() bool { return f.has("access") })
		access, _ := os.ReadFile(filepath.Join(f.dir, "access"))
		url, token, _ = strings.Cut(strings.TrimSpace(string(access)), " ")
		for given, want := range map[string]int{token: http.StatusOK, "": http.StatusUnauthorized, token + "x": http.StatusUnauthorized} {
			if got, _ := post(url, given, ""); got != want {
				t.Errorf("token %q: status %d, want %d", given, got, want)
			}
		}
		f.write("data/work/1/go", "")
	}
	if got, want := f.succeed(job).Transcript, "system\n\nprompt\nfix acme/api#42 given [redacted]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if status, _ := post(url, token, ""); status == http.StatusOK {
		t.Error("the token outlived the task")
	}
}

func TestContainedFloodIsStopped(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		job := f.shell("echo first; head -c 10000000 /dev/zero | tr '\\0' x >&2; yes " + modelKey)
		job.Prompt = strings.Repeat("never read ", 1<<20)
		res := f.run(job)
		contains(t, res.Error, "printed more than 256 MiB")
		contains(t, res.Transcript, "first\n", "left out")
		// The agent may have been killed halfway through its last line.
		whole := res.Transcript[:strings.LastIndexByte(res.Transcript, '\n')+1]
		if len(res.Transcript) > 1<<20 || len(res.Stderr) > 1<<20 || strings.Contains(whole, "-") {
			t.Errorf("kept %d and %d bytes, or part of the key", len(res.Transcript), len(res.Stderr))
		}
	})
}

func TestContainedHangReachesTheTimeLimit(t *testing.T) {
	t.Parallel()
	inSandboxes(t, func(t *testing.T, f *fixture) {
		t.Parallel()
		job := f.shell("sleep 300")
		job.Timeout = 2 * time.Second
		contains(t, f.run(job).Error, "time limit of 2s")
	})
}

func TestCancelledCommandReportsItsCost(t *testing.T) {
	inSandboxes(t, func(t *testing.T, f *fixture) {
		job := f.shell(`trap 'echo "{\"success\":true,\"cost_usd\":0.25}" >$MINH_RESULT; exit' INT; touch ready; while :; do sleep 0.05; done`)
		res := f.runIn(cancelWhen(t, func() bool { return f.has("ready") }), job)
		if res.Success || !cmp.Equal(res.CostUSD, new(0.25)) {
			t.Errorf("got %+v", res)
		}
	})
}

func TestOnlyAnEarlyCrashIsRetried(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name, script string
		runner       config.RunnerKind
		starts       string
	}{
		{"silent kill", "kill -9 $$", config.RunnerCommand, "xx"},
		{"kill after output", "echo working; kill -9 $$", config.RunnerCommand, "x"},
		{"failure", "exit 1", config.RunnerCommand, "x"},
		{"CLI without a request", "exit 1", config.RunnerClaude, "xx"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, config.SandboxAuto)
			job := f.shell("printf x >>starts; " + tt.script)
			job.Runner.Kind, job.BudgetUSD = tt.runner, 1
			calls := 0
			job.Started = func() { calls++ }
			res := f.run(job)
			if starts, _ := os.ReadFile(filepath.Join(f.dir, "starts")); string(starts) != tt.starts || calls != 1 || res.Success {
				t.Errorf("starts %q, calls %d, result %+v", starts, calls, res)
			}
		})
	}
}

func TestUnstartableProgramIsAnError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, config.SandboxAuto)
	for _, program := range []string{"no-such-agent", "./no-such-agent"} {
		job := f.shell("")
		job.Runner.Command = []string{program}
		if _, err := f.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), program) {
			t.Errorf("%s: got %v", program, err)
		}
	}
}

func TestCheckSaysWhatToMend(t *testing.T) {
	shell := config.Runner{Kind: config.RunnerClaude, Command: []string{"sh"}}
	for want, spoil := range map[string]func(*fixture){
		"ANTHROPIC_API_KEY":       func(f *fixture) { f.cfg.Model.APIKey = "" },
		"CLAUDE_CODE_OAUTH_TOKEN": func(f *fixture) { f.cfg.AgentSDKAuth = config.AuthSubscription },
		"ANTHROPIC_BASE_URL":      func(f *fixture) { f.cfg.Model.BaseURL = "localhost:80" },
		"sandbox.write_paths":     func(f *fixture) { f.cfg.Sandbox.WritePaths = []string{f.root} },
		"install it":              func(f *fixture) { f.t.Setenv("PATH", f.root) },
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t, config.SandboxAuto)
			if err := f.Check(t.Context(), shell); err != nil {
				t.Fatal(err)
			}
			spoil(f)
			if err := f.Check(t.Context(), shell); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func BenchmarkRun(b *testing.B) {
	for _, kind := range append(sandboxes, config.SandboxNone) {
		b.Run(string(kind), func(b *testing.B) {
			cfg := &config.Config{DataDir: b.TempDir(), Sandbox: config.Sandbox{Kind: kind}}
			host := NewHost(func() *config.Config { return cfg }, strings.Clone, slog.New(slog.DiscardHandler))
			job := Job{Role: rules.RoleFix, Dir: b.TempDir(), Runner: config.Runner{Kind: config.RunnerCommand, Command: []string{"true"}}}
			if err := host.Check(b.Context(), job.Runner); err != nil {
				b.Skip(err)
			}
			for b.Loop() {
				if res, err := host.Run(b.Context(), job); !res.Success {
					b.Fatal(res.Error, err)
				}
			}
		})
	}
}
