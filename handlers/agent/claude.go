package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"minh/rules"
)

// roleProbe has no tools, and succeeds if the model answers at all.
const roleProbe rules.Role = "probe"

// runClaude drives the Claude Code CLI, which reaches the model through a proxy that holds the key.
func (a attempt) runClaude(ctx context.Context) (outcome, error) {
	access, err := modelAccessOf(a.cfg)
	if err != nil {
		res := Result{Error: err.Error(), Outage: err.Error(), CostUSD: new(0.0)}
		return outcome{Result: res}, nil //nolint:nilerr // a missing key is an outage, which holds tasks instead of failing them
	}
	args, err := a.claudeArgs()
	if err != nil {
		return outcome{}, err
	}
	proxy := newProxy(access, a.job.BudgetUSD, a.stop)
	server, err := serveLoopback(a.token, proxy)
	if err != nil {
		return outcome{}, err
	}
	prompt := a.job.Prompt
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		prompt = "Your task:\n\n" + prompt // or the CLI takes it for a command
	}
	s := newStream(a.text)
	end, err := a.execute(ctx, process{args: args, env: a.claudeEnv(server.url, access), stdin: prompt, stdout: s})
	server.close()
	s.flush()
	use := proxy.finish()
	if err != nil {
		return outcome{}, err
	}

	res := judge(a.job, s.final, end, use)
	res.Transcript, res.Stderr = s.transcript.text(a.text), end.stderr
	res.Turns, res.CostUSD = spending(s.final, use, a.job.BudgetUSD)
	return outcome{Result: res, crashed: end.stopped == "" && s.final == nil && use.requests == 0}, nil
}

func (a attempt) claudeArgs() ([]string, error) {
	job := a.job
	if job.BudgetUSD <= 0 {
		return nil, errors.New("the task has no budget")
	}
	// Without these, the repository's own settings could run hooks and redirect the API.
	args := []string{
		"-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence", "--restricted",
		"--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode", "dontAsk",
		"--max-budget-usd", strconv.FormatFloat(job.BudgetUSD, 'f', -1, 64),
	}
	if job.Runner.Model != "" {
		args = append(args, "--model="+job.Runner.Model)
	}
	if job.MaxTurns > 0 {
		args = append(args, "--max-turns", strconv.Itoa(job.MaxTurns))
	}
	systemFlag, allowed := "--system-prompt-file", "mcp__minh"
	switch job.Role {
	case roleProbe:
		args = append(args, "--tools", "")
	case rules.RoleReview:
		args = append(args, "--tools", "Read,Glob,Grep", "--json-schema", reviewSchema)
	default:
		args = append(args, "--tools", "Read,Edit,Write,Glob,Grep,Bash", "--json-schema", fixSchema)
		systemFlag, allowed = "--append-system-prompt-file", "Edit(./**),Bash,"+allowed
	}
	args = append(args, "--allowedTools", allowed)
	if job.System != "" {
		path, err := a.writeFile("system.txt", job.System)
		if err != nil {
			return nil, err
		}
		args = append(args, systemFlag, path)
	}
	if a.toolsURL != "" {
		// In a file, because anyone on the host can read a command line.
		path, err := a.writeFile("mcp.json", fmt.Sprintf(
			`{"mcpServers":{"minh":{"type":"http","url":%q,"headers":{"Authorization":%q}}}}`, a.toolsURL, "Bearer "+a.token))
		if err != nil {
			return nil, err
		}
		args = append(args, "--mcp-config", path)
	}
	return args, nil
}

func (a attempt) claudeEnv(proxyURL string, access modelAccess) map[string]string {
	env := map[string]string{
		"ANTHROPIC_BASE_URL": proxyURL, "ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "", "CLAUDE_CODE_OAUTH_TOKEN": "",
		"CLAUDE_CONFIG_DIR":  filepath.Join(a.scratch, "home", ".claude"),
		"CLAUDE_CODE_TMPDIR": filepath.Join(a.scratch, "tmp"),

		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"DISABLE_TELEMETRY":                        "1",
		"DISABLE_ERROR_REPORTING":                  "1",
		"DISABLE_AUTOUPDATER":                      "1",
		// A background command would keep the CLI alive after its answer.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		// A first-level bash on a socket would read /etc/bash.bashrc, which is out of reach.
		"SHLVL": "1",
		// Otherwise "@path" in an issue sends that file to the model.
		"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
	}
	env[access.variable] = a.token
	for name, value := range map[string]string{
		"CLAUDE_CODE_MAX_RETRIES": "2",      // ten take three minutes, even for a wrong key
		"API_TIMEOUT_MS":          "300000", // so that a silent API shows as an outage within the task's time
		"BASH_DEFAULT_TIMEOUT_MS": "600000", // a cold build and its tests outlast the usual two minutes
	} {
		env[name] = cmp.Or(a.cfg.Sandbox.Env[name], value)
	}
	return env
}

// judge goes by the result line. The CLI's exit status and subtype both say "success" for failures.
func judge(job Job, final *finalLine, end ending, use usage) Result {
	switch {
	case end.stopped != "":
		return Result{Error: end.describe()}
	case final == nil:
		return Result{Error: "there is no result, because " + end.describe()}
	case job.Role == roleProbe && use.answers > 0 && use.outage == "":
		return Result{Success: true}
	case final.TerminalReason == "api_error":
		// An outage holds every task, so it takes the proxy's word as well as the CLI's.
		return Result{Error: cmp.Or(use.outage, "the model API refused the request: "+final.Result), Outage: use.outage}
	case final.Subtype == "error_max_turns":
		return Result{Error: fmt.Sprintf("the agent reached the limit of %d turns", job.MaxTurns)}
	case final.Subtype == "error_max_budget_usd":
		return Result{Error: fmt.Sprintf("the agent spent its budget of $%.4g", job.BudgetUSD)}
	case final.IsError:
		return Result{Error: "the agent failed: " + cmp.Or(strings.Join(final.Errors, "; "), final.Result, final.Subtype)}
	case len(final.StructuredOutput) == 0:
		return Result{Error: "the agent ended without giving its structured result", Summary: final.Result}
	}
	rep, err := parseReport(final.StructuredOutput)
	if err != nil {
		return Result{Error: "the agent's structured result " + err.Error()}
	}
	return rep.result(job.Role)
}

// spending reconciles what the CLI says with what the proxy saw.
func spending(final *finalLine, use usage, budgetUSD float64) (turns *int, costUSD *float64) {
	turns = new(use.answers)
	if final != nil {
		turns, costUSD = cmp.Or(plausibleTurns(final.Turns), turns), plausibleCost(final.CostUSD)
	}
	const rounding = 1e-9
	switch metered := use.spentUSD + use.abandonedUSD; {
	case costUSD != nil && *costUSD+rounding >= metered:
		return turns, costUSD
	case costUSD != nil, metered > budgetUSD, use.requests == 0:
		return turns, &metered
	}
	// The meter is only a floor. An unknown cost is charged at the whole budget.
	return turns, nil
}
