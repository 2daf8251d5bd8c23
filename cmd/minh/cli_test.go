package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgejo/giteatest"
	"minh/forge/forgetest"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
	"minh/handlers/agent/sandbox"
	"minh/handlers/agent/tools"
	"minh/handlers/ops"
	"minh/handlers/slack/slacktest"
	"minh/rules"
)

// asMinh makes the test binary the program itself.
const asMinh = "TEST_AS_MINH"

func TestMain(m *testing.M) {
	sandbox.Main()
	if os.Getenv(asMinh) != "" {
		main()
	}
	os.Exit(m.Run())
}

// shell is a user with an empty home, which is also the working and the temporary directory.
type shell struct {
	*testing.T
	dir   string
	env   []string
	stdin string
}

func newShell(t *testing.T) shell {
	dir := t.TempDir()
	return shell{T: t, dir: dir, env: []string{asMinh + "=1", "PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0"}}
}

func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s shell) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		s.Fatal(err)
	}
	cmd := exec.CommandContext(s.Context(), self, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// minh runs a command that must end with the given status.
func (s shell) minh(status int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(s.stdin), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		s.Fatalf("minh %s: %v, want status %d\n%s%s", strings.Join(args, " "), err, status, &out, &errs)
	}
	if strings.Contains(out.String()+errs.String(), "\x1b") {
		s.Errorf("minh %s printed an escape off a terminal: %q", args[0], &out)
	}
	return out.String(), errs.String()
}

// prints runs a command that succeeds quietly, and prints the wanted text.
func (s shell) prints(want string, args ...string) string {
	s.Helper()
	out, errs := s.minh(0, args...)
	if !strings.Contains(out, want) || errs != "" {
		s.Errorf("minh %s: want %q and no stderr, got:\n%s%s", strings.Join(args, " "), want, out, errs)
	}
	return out
}

// refuses runs a command that fails with one line, which names the cause.
func (s shell) refuses(status int, cause string, args ...string) (stdout string) {
	s.Helper()
	out, errs := s.minh(status, args...)
	if !strings.Contains(errs, cause) || strings.Count(errs, "\n") != 1 {
		s.Errorf("minh %s: want one line with %q, got:\n%s", strings.Join(args, " "), cause, errs)
	}
	return out
}

func jsonOf[T any](s shell, args ...string) (v T) {
	s.Helper()
	out, _ := s.minh(0, append(args, "--json")...)
	if err := json.Unmarshal([]byte(out), &v); err != nil {
		s.Fatalf("minh %s: %v\n%s", args[0], err, out)
	}
	return v
}

func (s shell) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s shell) read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		s.Fatal(err)
	}
	return string(text)
}

// configured has a project through the environment alone.
func (s shell) configured(h forgetest.Host, p forgetest.Project, account string) shell {
	prefix := "MINH_FORGEJO_"
	if h.Kind() == "gitlab" {
		prefix = "MINH_GITLAB_"
	}
	return s.with(prefix+"URL="+h.URL(), prefix+"TOKEN="+h.Token(account).Reveal(), prefix+"PROJECT="+p.Path(), "MINH_LISTEN=127.0.0.1:0", "MINH_JANITOR_GRACE=0s")
}

// serve starts the service, which logs to serve.log, and returns its URL.
func (s shell) serve() (*exec.Cmd, string) {
	s.Helper()
	cmd := s.command("serve")
	log, err := os.Create(filepath.Join(s.dir, "serve.log"))
	if err != nil {
		s.Fatal(err)
	}
	defer log.Close()
	cmd.Stderr = log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(out)
	lines.Scan()
	_, url, ok := strings.Cut(lines.Text(), "listening on ")
	if !ok || !lines.Scan() || strings.Contains(lines.Text(), "token=") {
		s.Fatalf("serve printed %q\n%s", lines.Text(), s.read("serve.log"))
	}
	return cmd, url
}

func (s shell) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited in vain for %s; the log:\n%s", what, s.read("serve.log"))
		}
	}
}

func (s shell) awaitLog(pattern string) {
	s.Helper()
	s.await(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(s.read("serve.log")) })
}

func startGitLab(t *testing.T) *gitlabtest.Server {
	h, err := gitlabtest.Start(sim.Free)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func startGitea(t *testing.T) *giteatest.Server {
	h, err := giteatest.Start(testenv.Tool(t, "gitea"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func onBothForges(t *testing.T, test func(shell, forgetest.Host)) {
	t.Parallel()
	t.Run("gitlab", func(t *testing.T) { test(newShell(t), startGitLab(t)) })
	t.Run("gitea", func(t *testing.T) { test(newShell(t), startGitea(t)) })
}

// stuckProject has one issue, whose routing label no agent has answered.
func stuckProject(t *testing.T, h forgetest.Host) forgetest.Project {
	p := h.NewProject(t)
	p.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Draw the \x1b[2Jlogin page", Labels: []string{"area:design"}})
	return p
}

func listener(t *testing.T, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestUsage(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.prints("minh sweep https://")
	s.prints("--mode", "help", "sweep")
	s.prints("minh ", "--version")
	s.refuses(2, `did you mean "status"`, "stauts")
	s.refuses(2, "minh sweep --help", "sweep", "--mode", "heal")
	s.refuses(2, "MINH_GITLAB_TOKEN", "serve")
	s.refuses(2, "MINH_TOKEN", "sweep")
	s.refuses(2, "MINH_TOKEN", "sweep", "https://forge.invalid/acme/api")
	s.with("MINH_TOKEN=not-to-be-sent").refuses(2, "different forges", "sweep", "https://one.invalid/acme/api", "https://two.invalid/acme/api")
	s.refuses(2, "--since", "history", "--since", "soon")
	s.refuses(2, "--limit", "tasks", "--limit", "0")
	s.refuses(2, "MINH_API_TOKEN", "status", "--server", "https://minh.invalid")
	s.refuses(1, "no service is running", "run")
	s.refuses(1, "no service is running", "pause")
	s.refuses(1, "no service is running", "status")
	s.refuses(2, "https://", "sweep", "forge.invalid/acme/api")
	if err := filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "nats" {
			t.Errorf("a command that was refused left a store in %s", path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	s.refuses(1, "nope", "logs", "nope")
	s.prints("[]", "history", "--json")
	s.prints("[]", "tasks", "--json")
	s.write("minh.yaml", "janitor:\n  mdoe: auto-heal\n")
	s.refuses(2, "minh.yaml:2", "serve")
}

func TestSweepOfAURL(t *testing.T) {
	onBothForges(t, func(s shell, h forgetest.Host) {
		p := stuckProject(s.T, h)
		proxy := forgetest.NewProxy(s.T, h.URL())
		url := proxy.URL() + "/" + p.Path()
		s = s.with("MINH_TOKEN="+h.Token(forgetest.Bot).Reveal(), "MINH_JANITOR_GRACE=0s")
		s.prints("would bounce", "sweep", url+".git")
		report := jsonOf[ops.SweepReport](s, "sweep", url+"/issues/1")
		if len(report.Findings) != 1 || report.Findings[0].Rule != rules.LabelDispatchMiss || report.ForgeReads == 0 || proxy.Writes() != 0 {
			s.Errorf("%d writes, and %+v", proxy.Writes(), report)
		}
		if left, _ := fs.Glob(os.DirFS(s.dir), "*"); left != nil {
			s.Errorf("a dry-run left %v", left)
		}
		s.with("MINH_JANITOR_ENABLED=false").refuses(1, "janitor.enabled", "sweep", url, "--mode", "auto-heal")

		for _, spelling := range []string{url, proxy.URL() + "/" + strings.ToUpper(p.Path())} {
			proxy.Reset()
			s.minh(0, "sweep", spelling, "--mode", "auto-heal")
			if healed := proxy.Writes() > 0; healed != (spelling == url) {
				s.Errorf("%s: %d writes; only the first sweep should heal", spelling, proxy.Writes())
			}
		}
		out := s.with("MINH_TOKEN=wrong-token").refuses(1, "401", "sweep", url) + s.refuses(1, "was not found", "sweep", url+"-gone")
		if out != "" {
			s.Errorf("a sweep that read nothing printed %q", out)
		}
	})
}

func TestServe(t *testing.T) {
	t.Parallel()
	h := startGitLab(t)
	p := stuckProject(t, h)
	s := newShell(t).configured(h, p, forgetest.Bot)
	s.write("minh.yaml", "janitor: {max_heals: 3}\n")
	s.refuses(1, "already in use", "serve", "--listen", listener(t, "127.0.0.1:0").Addr().String())
	service, url := s.serve()
	s.refuses(1, "another minh", "serve")
	s.awaitLog(`(?m)^\[janitor\] rule=label_dispatch_miss action=bounce target=#1 details=".*" repo=\S+ dry_run=true$`)

	// The commands need none of the service's secrets.
	bare := newShell(t).with("HOME=" + s.dir)
	bare.prints("would bounce", "status")
	bare.prints("label_dispatch_miss", "explain", p.Path()+"#1")
	bare.prints("would bounce", "sweep", h.URL()+"/"+p.Path())
	bare.with("MINH_TOKEN="+h.Token(forgetest.Bot).Reveal()).prints("Nothing found", "sweep", h.URL()+"/"+h.NewProject(t).Path())
	bare.refuses(1, "not a configured project", "sweep", "no/such")
	bare.refuses(2, "not a target", "explain", "what")
	bare.with("MINH_API_TOKEN=another-token").refuses(1, "refused", "token")
	token := strings.TrimSpace(bare.prints("minh_", "token"))
	bare.prints(url+"/?token="+token, "token", "--link")
	newShell(t).with("MINH_API_TOKEN="+token).prints("Paused", "pause", "--server", url)
	if strings.Contains(s.read("serve.log"), token) {
		t.Error("the token is in the log")
	}

	s.write("minh.yaml", "janitor: {max_heals: 4}\n")
	s.awaitLog("configuration reloaded")
	s.write("minh.yaml", "janitor: {max_heels: 4}\n")
	_ = service.Process.Signal(syscall.SIGHUP)
	s.awaitLog("max_heels")
	bare.prints("configuration not reloaded", "status")
	s.write("minh.yaml", "")
	_ = service.Process.Signal(syscall.SIGTERM)
	if err := service.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, s.read("serve.log"))
	}

	if status := jsonOf[statusReport](s, "status"); status.Serving || status.Paused == nil {
		t.Errorf("with no service: %+v", status)
	}
	s.prints("Resumed", "resume")
	for want, filters := range map[int][][]string{
		1: {{}, {"--dry-run", "--since", "1h", "--rule", rules.LabelDispatchMiss, "--action", "bounce", "--target", "#1", "--repo", p.Path()}},
		0: {{"--no-dry-run"}, {"--action", "close"}, {"--target", "2"}},
	} {
		for _, filter := range filters {
			if got := jsonOf[[]ops.Entry](s, append([]string{"history"}, filter...)...); len(got) != want {
				t.Errorf("history %v: %+v", filter, got)
			}
		}
	}
}

func TestNoTokenGoesToAStaleAddress(t *testing.T) {
	t.Parallel()
	h := startGitLab(t)
	s := newShell(t).configured(h, h.NewProject(t), forgetest.Bot)
	service, url := s.serve()
	_ = service.Process.Kill()
	_ = service.Wait()
	var asked atomic.Bool
	l := listener(t, strings.TrimPrefix(url, "http://"))
	go http.Serve(l, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the listener
		if r.Header.Get("Authorization") != "" {
			asked.Store(true)
		}
	}))
	s.prints("No tasks", "tasks")
	s.prints("minh_", "token")
	s.refuses(1, "no service is running", "retry", "1")
	if asked.Load() {
		t.Error("the port's new owner was sent the token")
	}
}

func TestRun(t *testing.T) {
	t.Parallel()
	h := startGitLab(t)
	p := h.NewProject(t)
	s := newShell(t).configured(h, p, forgetest.Bot)
	s.write("minh.yaml", `
self_maintenance: {enabled: true, auto_dispatch: false}
sandbox: {kind: none}
agents:
  - {name: fixer, cost_usd: 0.25, command: [sh, -c, 'echo thinking; echo oops >&2; ! grep -q hopeless && echo fixed >> README.md']}
`)
	s.serve()
	s.prints("No qualifying issues", "run", "--yes")
	for _, title := range []string{"Mend the \x1b[31mreadme", "A hopeless case"} {
		p.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: title, Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
	}
	s.refuses(2, "--yes", "run")
	s.stdin = "no\n"
	s.prints("Nothing was started", "run")
	if preview := jsonOf[ops.Preview](s, "run", "--preview"); len(preview.Issues) != 2 || len(jsonOf[[]rules.Task](s, "tasks")) != 0 {
		t.Fatalf("before any yes: %+v", preview)
	}
	s.stdin = "Yes\r\n"
	if run := jsonOf[ops.Run](s, "run", "1"); run.SuccessCount != 1 || run.Total != 1 || run.Items[0].MRURL == "" {
		t.Errorf("got %+v", run)
	}
	s.refuses(1, "none of those", "run", "--yes", "1")
	if out := s.refuses(1, "1 task failed", "run", "--yes"); !strings.Contains(out, "0 fixed, 1 failed") {
		t.Errorf("got %s", out)
	}
	failed := jsonOf[[]rules.Task](s, "tasks", "--status", "failed", "--role", "fix")
	if len(failed) != 1 {
		t.Fatalf("got %+v", failed)
	}
	s.prints("$0.2500", "tasks")
	s.prints("thinking\n--- stderr ---\noops", "logs", failed[0].ID)
	s.prints("#2", "cancel", "2")
	s.await("the issue is parked", func() bool { return strings.Contains(s.prints("", "status"), "parked") })
	s.prints("#2", "retry", "2")
}

func TestInitAndDoctor(t *testing.T) {
	onBothForges(t, func(s shell, h forgetest.Host) {
		p := h.NewProject(s.T)
		url := h.URL() + "/" + p.Path()
		s.refuses(2, "public_url", "init", url, "--public-url", "minh.example.com")
		s.prints("Wrote minh.yaml", "init", url+".git")
		written := s.read("minh.yaml")
		s.refuses(1, "already there", "init", url, "--public-url", "https://minh.example.com")
		if s.read("minh.yaml") != written {
			s.Error("init changed a file that was there")
		}
		s.refuses(2, "MINH_TOKEN", "doctor")
		fails := func(s shell, want string, args ...string) {
			s.Helper()
			if out := s.refuses(1, "failed", append([]string{"doctor"}, args...)...); !strings.Contains(out, want) {
				s.Errorf("want %q in:\n%s", want, out)
			}
		}
		fails(s.with("MINH_TOKEN=wrong-token"), "make a token")
		s = s.with("MINH_TOKEN=" + h.Token(forgetest.Owner).Reveal())
		s.with("MINH_JANITOR_MODE=auto-heal").prints("write to issues", "doctor")
		s.prints("no task reports", "doctor")
		fails(s.with("MINH_PUBLIC_URL=https://minh.invalid"), "no webhook_secret")
		fails(s.with("MINH_SELF_MAINTENANCE_ENABLED=true", "MINH_SANDBOX_KIND=none", "PATH=/nonexistent"), "npm install")

		address := fmt.Sprint("127.0.0.1:", testenv.Ports(s.T, 1)[0])
		s = s.with("MINH_LISTEN="+address, "MINH_WEBHOOK_SECRET=a-long-secret")
		s.minh(0, "init", url, "--public-url", "http://"+address, "--config", "hooked.yaml")
		s.write("minh.yaml", s.read("hooked.yaml"))
		fails(s, "none delivers")
		fails(s.with("MINH_TOKEN="+h.Token(forgetest.Stranger).Reveal()), "administrator", "--fix")
		if out := s.prints("test delivery arrived", "doctor", "--fix"); !strings.Contains(out, "fixed  webhook") || !strings.Contains(out, "created minh:parked") {
			s.Errorf("the first time:\n%s", out)
		}
		if h.Kind() == "gitlab" { // it reports a refused delivery at once, where Gitea would have doctor wait
			s = s.with("MINH_WEBHOOK_SECRET=a-rotated-secret")
			s.prints("fixed  webhook", "doctor", "--fix")
		}
		s.serve()
		if out := s.prints("test delivery arrived", "doctor", "--fix"); strings.Contains(out, "fixed") {
			s.Errorf("the second time:\n%s", out)
		}
	})
}

func TestDoctorNamesAMissingScope(t *testing.T) {
	t.Parallel()
	h := startGitea(t)
	s := newShell(t).configured(h, h.NewProject(t), forgetest.Bot).with("MINH_JANITOR_MODE=auto-heal")
	for missing, scopes := range map[string][]gitea.AccessTokenScope{
		"read:user":   {"write:repository", "write:issue"},
		"read:issue":  {"read:user", "write:repository"},
		"write:issue": {"read:user", "write:repository", "read:issue"},
	} {
		token, err := h.NewToken(forgetest.Bot, scopes...)
		if err != nil {
			t.Fatal(err)
		}
		out := s.with("MINH_FORGEJO_TOKEN="+token.Reveal()).refuses(1, "1 check failed", "doctor")
		if !regexp.MustCompile(`fail .*` + missing).MatchString(out) {
			t.Errorf("without %s:\n%s", missing, out)
		}
	}
}

func TestSlackIsWiredIn(t *testing.T) {
	t.Parallel()
	h, workspace := startGitLab(t), slacktest.New(t)
	s := newShell(t).configured(h, h.NewProject(t), forgetest.Bot).with("MINH_SLACK_API_URL="+workspace.Config().APIURL,
		"MINH_SLACK_BOT_TOKEN="+slacktest.BotToken, "MINH_SLACK_SIGNING_SECRET="+slacktest.SigningSecret, "MINH_SLACK_CHANNEL="+slacktest.Channel)
	s.prints("ok     slack", "doctor")
	if out := s.with("MINH_SLACK_BOT_TOKEN=xoxb-wrong").refuses(1, "failed", "doctor"); !strings.Contains(out, "fail   slack") {
		t.Errorf("with a wrong token:\n%s", out)
	}
	_, url := s.serve()
	workspace.DeliverTo(url)
	workspace.Say("U0SOMEONE", slacktest.Channel, slacktest.Mention+" status")
	s.await("an answer in Slack", func() bool { return len(workspace.Messages()) > 0 })
}

// mcp starts minh mcp, and returns a check of one tool's answer.
func (s shell) mcp() func(tool, arguments, want string) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(s.Context(), &mcp.CommandTransport{Command: s.command("mcp", "--log-level", "debug")}, nil)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = session.Close() })
	return func(tool, arguments, want string) {
		s.Helper()
		res, err := session.CallTool(s.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		if got, _ := json.Marshal(res); err != nil || !strings.Contains(string(got), want) {
			s.Errorf("%s: want %q, got %s, %v", tool, want, got, err)
		}
	}
}

func TestMCPBesideAService(t *testing.T) {
	t.Parallel()
	h := startGitLab(t)
	s := newShell(t).configured(h, stuckProject(t, h), forgetest.Bot)
	s.write("guide.md", "# Zebras\n\nZebras have stripes.\n")
	answers := s.mcp()
	answers("check_pod_health", `{}`, "no minh service")
	s.serve()
	answers("check_pod_health", `{}`, `"ready":true`)
	answers("search_docs", `{"query": "zebras"}`, "stripes")
	answers("get_issue_detail", `{"iid": 1}`, "login page")
}

func TestATitleGivesNothingAway(t *testing.T) {
	t.Parallel()
	h := startGitLab(t)
	p := h.NewProject(t)
	s := newShell(t).configured(h, p, forgetest.Bot)
	bot, writer := p.As(forgetest.Bot), p.As(forgetest.Writer)
	if _, err := h.Sim().Project(p.Path()).As(forgetest.Writer).OpenIssue(sim.Issue{Title: "Hush", Confidential: true}); err != nil {
		t.Fatal(err)
	}
	writer.OpenIssue(forgetest.Issue{Title: "Revoke " + h.Token(forgetest.Bot).Reveal()})
	head := bot.Push("minh-fix-1-x", map[string]string{"new.txt": "new"})
	mr, err := bot.Repo().CreateMR(t.Context(), forge.NewMR{Title: "Fix #1: Hush", Branch: "minh-fix-1-x", Base: "main"})
	if err != nil {
		t.Fatal(err)
	}
	writer.SetCheck(head, "test", forgetest.Success)
	writer.Approve(mr.Number)
	s.serve()
	s.awaitLog("rule=ready_to_merge")
	if out := s.prints("ready_to_merge", "status", "--json") + s.prints("(confidential)", "explain", mr.URL); strings.Contains(out, "Hush") {
		t.Errorf("the title of a confidential issue is shown:\n%s", out)
	}
	s.mcp()("get_issue_detail", `{"iid": 2}`, "Revoke [redacted]")
}

func TestMCPInsideATask(t *testing.T) {
	t.Parallel()
	task := httptest.NewServer(tools.Handler(tools.Backend{Health: func(context.Context) (tools.Health, error) { return tools.Health{Host: "the-task"}, nil }}, "test"))
	t.Cleanup(task.Close)
	s := newShell(t).with("MINH_MCP_URL="+task.URL, "MINH_MCP_TOKEN=task-token")
	s.write("minh.yaml", "a checkout's own file is not read: [")
	s.mcp()("check_pod_health", `{}`, "the-task")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	root := newParser(new(cli)).Model.Node
	for typed, want := range map[string]string{
		"sw": "sweep", "_": "", "-c sweep hi": "history", "sweep --m": "--mode", "sweep --mode ": "dry-run auto-heal", "sweep --mode = a": "auto-heal",
		"history --no": "--no-dry-run", "history --rule rea": "ready_to_merge", "completion ": "bash zsh fish", "serve --config ": "",
	} {
		if got := strings.Join(complete(root, strings.Split(typed, " ")), " "); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	s := newShell(t)
	bash := exec.CommandContext(t.Context(), "bash", "-c", fmt.Sprintf(`minh() { %q "$@"; }; eval "$(minh completion bash)"
		COMP_WORDS=(minh doctor --f); COMP_CWORD=2; _minh; echo "${COMPREPLY[@]}"`, s.command().Path))
	bash.Env = s.env
	if out, err := bash.CombinedOutput(); string(out) != "--fix\n" {
		t.Errorf("bash offered %q, %v", out, err)
	}
}

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	root := newParser(new(cli)).Model.Node
	for _, command := range root.Leaves(true) {
		names := []string{"minh " + command.Name}
		for _, flag := range slices.Concat(root.Flags, command.Flags) {
			names = append(names, "--"+flag.Name)
		}
		for _, name := range names {
			if !bytes.Contains(manual, []byte(name)) {
				t.Errorf("docs/commands.md lacks %s", name)
			}
		}
	}
}
