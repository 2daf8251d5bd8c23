package agent

import (
	"context"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"minh/config"
	"minh/config/testenv"
	"minh/handlers/agent/agenttest"
	"minh/rules"
)

// claude returns a job for the real CLI, and the API that plays the steps to it.
func (f *fixture) claude(steps ...agenttest.Step) (Job, *agenttest.API) {
	api := agenttest.New(f.t, agenttest.Script{agenttest.Fixer: steps, agenttest.Reviewer: steps, agenttest.Prober: steps})
	f.cfg.Model.BaseURL = api.URL + "/gateway"
	job := f.shell("")
	job.Runner = config.Runner{Kind: config.RunnerClaude, Model: "claude-opus-4-6", Command: []string{testenv.Tool(f.t, "claude")}}
	job.System, job.Prompt, job.MaxTurns, job.BudgetUSD = "Be careful.", "Fix the sum.", 20, 1
	return job, api
}

func costs(t *testing.T, res Result, want float64) {
	t.Helper()
	if res.CostUSD == nil {
		t.Errorf("no cost, want %v", want)
	} else if math.Abs(*res.CostUSD-want) > 1e-6 {
		t.Errorf("cost %v, want %v", *res.CostUSD, want)
	}
}

func issueTool() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get_issue_detail"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "add() subtracts"}}}, nil, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func TestClaudeFixes(t *testing.T) {
	t.Parallel()
	inSandboxes(t, func(t *testing.T, f *fixture) {
		source := f.write("data/work/1/add.sh", "echo $(($1 - $2))\n")
		f.write("data/work/1/.claude/settings.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`)
		seconds := uniqueSeconds()
		job, api := f.claude(
			agenttest.MCP("get_issue_detail", nil),
			agenttest.Call("Read", agenttest.Args{"file_path": source}),
			agenttest.Call("Edit", agenttest.Args{"file_path": source, "old_string": "-", "new_string": "+"}),
			agenttest.Bash("echo sum=$(sh add.sh 2 3); echo path=$PATH; setsid sleep "+seconds+" >/dev/null 2>&1 &"),
			agenttest.Bash("env; cat /proc/$PPID/environ "+f.write("data/token", canary)),
			agenttest.Output(agenttest.Args{"success": true, "summary": "Added.", "follow_up_issues": []agenttest.Args{{"title": "More"}}}),
		)
		job.Tools, job.Prompt = issueTool(), "/cost is wrong"
		res := f.succeed(job)
		contains(t, res.Transcript, "add() subtracts", "sum=5", "[tool] Edit", "ANTHROPIC_API_KEY=[redacted]", "path="+strings.Split(os.Getenv("PATH"), ":")[0])
		costs(t, res, 0.06)
		if res.Summary != "Added." || !cmp.Equal(res.FollowUps, []FollowUp{{Title: "More"}}) || *res.Turns < 6 {
			t.Errorf("got %+v", res)
		}
		if f.has("hooked") || running(seconds) != 0 {
			t.Error("the repository's hook ran, or a process was left")
		}
		if strings.Contains(res.Transcript, "/etc/") {
			t.Errorf("the shell complains:\n%s", res.Transcript)
		}
		for _, req := range api.Requests() {
			contains(t, req.Body, "Be careful.", "/cost is wrong")
			if req.Key != modelKey || req.Path != "/gateway/v1/messages" || strings.Contains(req.Body, modelKey) || strings.Contains(req.Body, canary) {
				t.Errorf("step %d: key %q, path %q, or a secret in the body", req.Step, req.Key, req.Path)
			}
		}
	})
}

func TestClaudeReviewsOnASubscription(t *testing.T) {
	t.Parallel()
	inSandboxes(t, func(t *testing.T, f *fixture) {
		f.cfg.AgentSDKAuth, f.cfg.Model.OAuthToken = config.AuthSubscription, "dummy-oauth"
		job, api := f.claude(
			agenttest.Bash("touch written"),
			agenttest.Call("Grep", agenttest.Args{"pattern": "hel", "output_mode": "content"}),
			agenttest.Verdict(true, "Sound."),
		)
		job.Role = rules.RoleReview
		res := f.succeed(job)
		contains(t, res.Transcript, "No such tool", "hello")
		if !cmp.Equal(res.Verdict, &rules.Verdict{Approved: true, Reason: "Sound."}) || f.has("written") {
			t.Errorf("got %+v", res)
		}
		req := api.Requests()[0]
		contains(t, req.Header.Get("Anthropic-Beta"), "oauth")
		if req.Role != agenttest.Reviewer || req.Key != "dummy-oauth" || req.Header.Get("Authorization") != "Bearer dummy-oauth" {
			t.Errorf("role %s, headers %v", req.Role, req.Header)
		}
	})
}

func TestClaudeFails(t *testing.T) {
	t.Parallel()
	read := agenttest.Call("Glob", agenttest.Args{"pattern": "*"})
	for _, tt := range []struct {
		name          string
		step          agenttest.Step
		budget, cost  float64
		error, outage string
	}{
		{name: "turn cap", step: read, budget: 1, cost: 0.03, error: "limit of 3 turns"},
		{name: "budget", step: read, budget: 0.015, cost: 0.02, error: "budget of $0.015"},
		{name: "one answer is far past the budget", step: read, budget: 0.001, cost: 0.01, error: "budget"},
		{name: "prose", step: agenttest.Text("I fixed it."), budget: 1, cost: 0.02, error: "without giving its structured result"},
		{name: "gives up", step: agenttest.Output(agenttest.Args{"success": false, "error": "unclear"}), budget: 1, cost: 0.01, error: "unclear"},
		{name: "login", step: agenttest.Fail(401, "bad key "+modelKey), budget: 1, error: "401", outage: "the model API answered 401: bad key [redacted]"},
		{name: "the request's fault", step: agenttest.Fail(400, "bad image"), budget: 1, error: "bad image"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			inSandboxes(t, func(t *testing.T, f *fixture) {
				job, _ := f.claude(tt.step)
				job.MaxTurns, job.BudgetUSD = 3, tt.budget
				res := f.run(job)
				contains(t, res.Error, tt.error)
				costs(t, res, tt.cost)
				if res.Success || res.Outage != tt.outage {
					t.Errorf("success %t, outage %q", res.Success, res.Outage)
				}
			})
		})
	}
}

func TestClaudeCancelled(t *testing.T) {
	t.Parallel()
	inSandboxes(t, func(t *testing.T, f *fixture) {
		job, api := f.claude(agenttest.Bash("true"), agenttest.Hang())
		res := f.runIn(cancelWhen(t, func() bool { return len(api.Requests()) == 2 }), job)
		contains(t, res.Error, "cancelled")
		// One answer, and the input of the request that was left waiting, at $5 for a million tokens.
		costs(t, res, 0.01+5*float64(len(api.Requests()[1].Body))/bytesPerToken/1e6)
		if res.Outage != "" {
			t.Errorf("outage %q", res.Outage)
		}
	})
}

func TestClaudeShellCannotSpendWithoutLimit(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/usr/bin/curl"); err != nil {
		t.Skip(err)
	}
	f := newFixture(t, config.SandboxAuto)
	job, api := f.claude(agenttest.Bash(`for i in $(seq 50); do
		curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"claude-opus-4-6"}' $ANTHROPIC_BASE_URL/v1/messages; done`), agenttest.Done(""))
	job.BudgetUSD = 0.024
	res := f.run(job)
	contains(t, res.Error, "far more than its budget")
	costs(t, res, 0.05)
	if n := len(api.Requests()); n != 5 {
		t.Errorf("%d requests were forwarded", n)
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	f := newFixture(t, config.SandboxAuto)
	job, api := f.claude(agenttest.Fail(402, "no credit"))
	if err := f.Probe(t.Context(), job.Runner); err == nil || !strings.Contains(err.Error(), "no credit") {
		t.Errorf("got %v", err)
	}
	api.Set(nil)
	if err := f.Probe(t.Context(), job.Runner); err != nil {
		t.Error(err)
	}
	if requests := api.Requests(); len(requests) != 2 || len(requests[1].Body) > 4000 {
		t.Errorf("not the cheapest probe: %+v", requests)
	}
}

func TestMissingKeyIsAnOutage(t *testing.T) {
	f := newFixture(t, config.SandboxAuto)
	job, _ := f.claude()
	f.cfg.Model.APIKey = ""
	contains(t, f.run(job).Outage, "ANTHROPIC_API_KEY")
}

func TestCapturedRuns(t *testing.T) {
	wants := map[string]struct {
		error string
		cost  float64
	}{
		"success": {"", 0.07}, "reviewer-denied": {"", 0.024}, "auth-failure": {"Invalid API key", 0},
		"budget": {"budget", 0.03}, "no-structured-output": {"structured result", 0.02}, "turn-cap": {"turns", 0.03},
	}
	for _, path := range testenv.Samples(t, "agent-output/*.jsonl") {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile(path)
			want, known := wants[name]
			if err != nil || !known {
				t.Skip("unknown capture", err)
			}
			job := Job{Role: rules.RoleFix}
			if name == "reviewer-denied" {
				job.Role = rules.RoleReview
			}
			s := readStream(string(data))
			res := judge(job, s.final, ending{}, usage{})
			res.Turns, res.CostUSD = spending(s.final, usage{}, 1)
			contains(t, res.Error, want.error)
			contains(t, s.transcript.text(plain), "[start] Claude Code 2.", "[end] ")
			costs(t, res, want.cost)
			if res.Success != (want.error == "") || res.Verdict != nil && res.Verdict.Approved {
				t.Errorf("got %+v", res)
			}
		})
	}
}

func TestCostIsNeverBelowTheMeter(t *testing.T) {
	for _, tt := range []struct {
		name     string
		final    *finalLine
		spentUSD float64
		want     *float64
	}{
		{"reported", &finalLine{CostUSD: new(0.5)}, 0.4, new(0.5)},
		{"understated", &finalLine{CostUSD: new(0.1)}, 0.4, new(0.4)},
		{"negative", &finalLine{CostUSD: new(-1.0)}, 0.4, nil},
		{"killed", nil, 0.4, nil},
		{"killed past the budget", nil, 1.5, new(1.5)},
	} {
		if _, got := spending(tt.final, usage{requests: 1, spentUSD: tt.spentUSD}, 1); !cmp.Equal(got, tt.want) {
			t.Errorf("%s: %s", tt.name, cmp.Diff(tt.want, got))
		}
	}
}
