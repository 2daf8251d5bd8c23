package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func ruleNames() []string {
	return []string{
		"closes_keyword_drift", "design_approved_not_closed", "label_dispatch_miss", "dependent_unblocked",
		"zero_output_success", "stale_idle_assigned", "ready_to_merge",
	}
}

const oneForge = "forges:\n- {name: main, kind: gitea, url: 'https://code.example.com', token: forge-token, projects: {acme/api: }}\n"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func source(t testing.TB, text string, env ...string) Source {
	t.Helper()
	file := filepath.Join(t.TempDir(), "minh.yaml")
	write(t, file, text)
	return Source{File: file, Environ: append([]string{"HOME=/home/op"}, env...), Rules: ruleNames()}
}

func load(t testing.TB, text string, env ...string) *Config {
	t.Helper()
	c, err := Load(source(t, text, env...))
	must(t, err)
	return c
}

// loadBytes is Load without the disk, for tests that load thousands of times.
func loadBytes(data []byte, env ...string) (*Config, error) {
	l := newLoader(Source{Environ: append([]string{"HOME=/home/op"}, env...), Rules: ruleNames()})
	var err error
	if l.root, err = parse(data, origin{file: "minh.yaml"}, &l.found); err != nil {
		return nil, err
	}
	return l.load()
}

func TestNothingSetGivesTheDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := Load(Source{Environ: []string{"HOME=/home/op", "XDG_STATE_HOME=relative", "MINH_LISTEN="}})
	must(t, err)
	want := Default()
	want.DataDir = "/home/op/.local/state/minh"
	equal(t, c, want)
	equal(t, c.Agents, []Agent{{Name: "fixer", Runner: Runner{Kind: RunnerClaude, Model: "claude-opus-4-6"}, Output: OutputMR}})
	if err := c.RequireProjects(); err == nil || !strings.Contains(err.Error(), "MINH_GITLAB_PROJECT") {
		t.Errorf("RequireProjects() = %v", err)
	}

	write(t, "minh.yaml", `{"janitor": {"enabled": false}}`)
	c, err = Load(Source{Environ: []string{"XDG_STATE_HOME=/state"}})
	must(t, err)
	equal(t, c.Janitor.Enabled, false)
	equal(t, c.DataDir, "/state/minh")
	if _, err := Load(Source{}); err == nil || !strings.Contains(err.Error(), "MINH_DATA_DIR") {
		t.Errorf("with no home: %v", err)
	}
	if _, err := Load(Source{File: "other.yaml"}); err == nil || !strings.Contains(err.Error(), "other.yaml") {
		t.Errorf("with a missing file: %v", err)
	}
}

func TestFullFileHoweverItIsSaved(t *testing.T) {
	want := Default()
	want.Listen, want.PublicURL, want.DataDir = "0.0.0.0:9000", "https://minh.example.com", "/var/lib/minh"
	want.NATS = NATS{URL: "nats://minh:hunter-2222@nats.example.com:4222", Replicas: 3}
	want.AgentSDKAuth = AuthSubscription
	want.Forges = []Forge{{
		Name: "main", Kind: Forgejo, URL: "https://code.example.com/git", Token: "forge-token",
		WebhookSecret: []Secret{"old-hook-secret", "new-hook-secret"},
		Projects: map[string]Project{
			"acme/api":  {},
			"acme/docs": {Labels: []string{"bug", "défaut 🐛"}, AutoMerge: new(false), MaxDiffLines: new(50)},
		},
	}}
	j, s := &want.Janitor, &want.SelfMaintenance
	j.Enabled, j.Mode, j.IntervalMS, j.Window = false, AutoHeal, 120000, 90*time.Minute
	j.DryRunRules, j.Fleet = []string{"stale_idle_assigned"}, []string{"*"}
	s.Enabled, s.AutoMerge, s.MaxBudgetUSD, s.MaxDailyUSD, s.CIPollTimeout = true, true, 2.5, 25, 15*time.Minute
	s.Reviewer.Runner = Runner{Kind: RunnerCommand, Command: []string{"review", "--strict"}}
	want.Agents = append(want.Agents, Agent{
		Name: "designer", User: "design-bot", Token: "designer-token", Output: OutputComment,
		Runner: Runner{Kind: RunnerCommand, Command: []string{"design", "--depth", "3"}, CostUSD: new(0.25)},
	})
	want.Sandbox.ReadPaths = []string{"/opt/toolchain"}
	want.Sandbox.Env = map[string]string{"CI": "true", "NPM_TOKEN": "registry-token"}
	want.Slack = Slack{BotToken: "slack-bot-token", Channel: "C0123", Operators: []string{"U0123"}}

	yamlText, jsonText := read(t, "testdata/full.yaml"), read(t, "testdata/full.json")
	forms := map[string]string{
		"yaml":           yamlText,
		"yaml, markers":  "---\n" + yamlText + "---\n",
		"json":           jsonText,
		"json, tabs":     "\t" + strings.ReplaceAll(jsonText, "\n  ", "\n\t"),
		"json, escaped/": strings.ReplaceAll(jsonText, "/", `\/`),
	}
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			must(t, err)
			for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
				got, err := loadBytes([]byte(saved), "FORGE_TOKEN=forge-token\n")
				must(t, err)
				equal(t, got, want)
			}
		})
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	for _, tc := range [][2]string{
		{"janitor: {interval_ms: 5}", "janitor: {interval_ms: 60_000}"},
		{"janitor: {interval_ms: 99999999999}", "janitor: {interval_ms: 3.6e6}"},
		{"janitor: {enabled: OFF, mode: Auto-Heal}", "janitor: {enabled: false, mode: auto-heal}"},
		{"janitor: {lookback: 1d12h, grace: 1.5}", "janitor: {lookback: 36h, grace: 1500ms}"},
		{"janitor: {fleet: '@a, b,', rules: ready_to_merge}", "janitor: {fleet: [a, b], rules: [ready_to_merge]}"},
		{"janitor:\nagents:\nlisten:", "# nothing"},
		{"janitor: {enabled: '${OFF}', max_heals: '${SEVEN}', window: '${SEVEN}m'}", "janitor: {enabled: no, max_heals: 7, window: 420}"},
		{"agent_sdk_auth: subscription", "agent_sdk_auth: subscription\nself_maintenance: {max_budget_usd: 15, max_daily_usd: 150}"},
		{"self_maintenance: {test_paths: '/qa/, ./*.{a,b}'}", "self_maintenance: {test_paths: ['qa/**', '*.{a,b}']}"},
		{"agents: [{command: fix --all}]", "agents: [{name: fixer, runner: command, command: [fix, --all], output: mr}]"},
		{"agents: [&a {name: a, user: a, model: m}, {<<: *a, name: b}]", "agents: [{name: a, user: a, model: m}, {name: b, user: a, model: m}]"},
		{strings.Replace(oneForge, "acme/api: ", "/acme/api.git/: {}", 1), oneForge},
	} {
		t.Run(tc[0], func(t *testing.T) {
			got, err := loadBytes([]byte(tc[0]), "OFF=false", "SEVEN=7")
			must(t, err)
			want, err := loadBytes([]byte(tc[1]))
			must(t, err)
			equal(t, got, want)
		})
	}
}

func TestPathsAreRelativeToWhereTheyWereWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	cwd, err := os.Getwd()
	must(t, err)
	c := load(t, "data_dir: state\nagents: [{prompt: p.txt, command: [./fix.sh, ./arg, '$${X}', '']}]\nsandbox: {read_paths: ~/go}",
		"MINH_SANDBOX_WRITE_PATHS=cache")
	dir := filepath.Dir(c.File)
	equal(t, c.DataDir, dir+"/state")
	equal(t, c.Agents[0].Prompt, dir+"/p.txt")
	equal(t, c.Agents[0].Command, []string{dir + "/fix.sh", "./arg", "${X}", ""})
	equal(t, c.Sandbox.ReadPaths, []string{"/home/op/go"})
	equal(t, c.Sandbox.WritePaths, []string{cwd + "/cache"})
}

func TestFaults(t *testing.T) {
	forge := func(old, now string) string { return strings.Replace(oneForge, old, now, 1) }
	twoForges := oneForge + "- {name: lab, kind: gitlab, url: 'https://lab.example.com'}\n"
	bomb := []string{"a0: &a0 [x, x, x, x, x, x, x, x]"}
	for i := 1; i < 12; i++ {
		bomb = append(bomb, fmt.Sprintf("a%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8)))
	}
	for _, tc := range []struct{ text, env, want string }{
		{"\njanitor:\n  mdoe: x", "", `minh.yaml:3: unknown key "mdoe" in janitor; did you mean "mode"?`},
		{"{\n\"janitr\": {}\n}", "", `minh.yaml:2: unknown key "janitr"; did you mean "janitor"?`},
		{"janitor:\nmode: auto-heal", "", "check the indentation: there is janitor.mode"},
		{"janitor:\n  rules:\n  - ready_to_merge\n  - ready_to_marge", "", `:4: janitor.rules[1]: unknown rule "ready_to_marge"; did you mean "ready_to_merge"?`},
		{"janitor: {mode: autoheal}", "", `did you mean "auto-heal"?`},
		{"api_token: ${API_TOKN}", "API_TOKEN=x", `:1: api_token: the environment variable API_TOKN is unset or empty; did you mean "API_TOKEN"?`},
		{"api_token: ${EMPTY}", "EMPTY=", "EMPTY is unset or empty"},
		{"api_token: ${A:-b}", "", "write $${"},
		{"slack: {channel: ${A}}", "", "put quotes round ${NAME}"},
		{"listen: :1\nlisten: :2", "", `:2: duplicate key "listen", first set at minh.yaml:1`},
		{"listen: :1\n---\nlisten: :2", "", "second YAML document"},
		{"```yaml\nlisten: :1", "", "minh.yaml:1: not valid YAML"},
		{"slack: {channel: caf\xe9s}", "", "save the file as UTF-8"},
		{"listen: 8080", "", "want host:port"},
		{"[a]", "", "minh.yaml:1: want keys and values"},
		{"janitor: true", "", "janitor: want keys and values"},
		{"janitor: {enabled: maybe}", "", "want true or false"},
		{"janitor: {story_label: [a]}", "", "want a single value"},
		{"janitor: {fleet: [a, '']}", "", "empty value"},
		{"janitor: {max_heals: -1}", "", "cannot be negative"},
		{"janitor: {max_heals: 1.5}", "", "whole number"},
		{"janitor: {max_heals: inf}", "", "at most"},
		{"janitor: {grace: -1s}", "", "cannot be negative"},
		{"janitor: {grace: NaN}", "", "want a duration"},
		{"janitor: {grace: 1e30}", "", "want a duration"},
		{"self_maintenance: {max_turns: 0}", "", "more than 0"},
		{"self_maintenance: {max_daily_usd: 0}", "", "more than 0"},
		{"self_maintenance: {max_budget_usd: .nan}", "", "plain number"},
		{"self_maintenance: {max_budget_usd: NaN}", "", "plain number"},
		{"self_maintenance: {protected_paths: ['a/[']}", "", "not a valid glob"},
		{"self_maintenance: {protected_paths: ['!a']}", "", "negated"},
		{"self_maintenance: {reviewer: {runner: command}}", "", "reviewer.command: missing"},
		{"self_maintenance: {enabled: true}\nnats: {url: 'nats://u:p@a, b:4222'}", "", ":2: nats.url: agents can reach"},
		{"nats: {url: 'http://a'}", "", "want URLs"},
		{"nats: {replicas: 3}", "", "embedded server"},
		{"docs: {weaviate: {url: 'http://w'}}", "", "collection: missing"},
		{"forges: {name: a}", "", "want a list"},
		{forge("main", "a/b"), "", "part of the webhook's URL"},
		{forge("https://", ""), "", "starts with https://"},
		{forge("https://", "https://u:p@"), "", "user name or password"},
		{forge("token: forge-token,", ""), "", ":2: forges[0].token: missing"},
		{forge("token:", "tokn:"), "", `did you mean "token"?`},
		{forge("acme/api: ", "acme/api: , ACME/api.git: "), "", "listed twice"},
		{forge("acme/api", "acme/../x"), "", "not a path"},
		{forge("acme/api", "a/b/c"), "", "owner/name"},
		{strings.Replace(twoForges, "name: lab", "name: MAIN", 1), "", `:3: forges[1].name: the name "MAIN" is used twice`},
		{"agents: [{name: a}, {name: b}]", "", "second default agent"},
		{"agents: [{name: a}, {name: a, user: u}]", "", "used twice"},
		{"agents: [{name: a, token: t}]", "", "agents[0].user: missing"},
		{"agents: [{command: 'a | b'}]", "", "no shell reads this"},
		{twoForges + "agents: [{name: a, user: u, token: t}]", "", "agents[0].forge: missing"},
		{twoForges + "agents: [{name: a, forge: mian}]", "", `did you mean "main"?`},
		{"", "MINH_JANITOR_MAX_HEALS=many", "MINH_JANITOR_MAX_HEALS: janitor.max_heals: want a whole number"},
		{"", "MINH_JANITOR_ENABLE=false", `MINH_JANITOR_ENABLE: unknown variable; did you mean "MINH_JANITOR_ENABLED"?`},
		{"", "MINH_JANITOR_FLEET=[a, b]", "JSON array"},
		{"", "MINH_GITLAB_PROJECT=a/b", "as MINH_GITLAB_TOKEN"},
		{"", "MINH_FORGEJO_TOKEN=t", "as MINH_FORGEJO_URL"},
		{oneForge, "MINH_SELF_MAINTENANCE_PROJECTS={a/b: [bug]}", "want a JSON object"},
		{twoForges, `MINH_SELF_MAINTENANCE_PROJECTS={"a/b": []}`, "cannot tell which forge"},
		{"", "ANTHROPIC_BASE_URL=nowhere", "ANTHROPIC_BASE_URL: want a URL"},
		{strings.Repeat("#", maxFileBytes+1), "", "limit of 1 MiB"},
		{strings.Repeat("[", 99) + strings.Repeat("]", 99), "", "nested deeper"},
		{"a: &a [*a]", "", "nested deeper"},
		{strings.Join(bomb, "\n"), "", "too many values"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := loadBytes([]byte(tc.text), tc.env)
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v\nwant one line with %s", err, tc.want)
			}
		})
	}
}

func TestBrokenJSONIsExplainedAsJSON(t *testing.T) {
	_, err := parse([]byte("{\n\"a\": \"\\/\",\n\"b\": 1,\n}"), origin{file: "minh.json"}, &problems{})
	equal(t, fmt.Sprint(err), "minh.json:4: not valid JSON: invalid character '}' looking for beginning of object key string")
}

func TestAllFaultsAtOnceInOrder(t *testing.T) {
	_, err := loadBytes([]byte("agents: [{token: t}]\nlistn: x\njanitor: {max_heals: x}"), "MINH_DRAIN_TIMEOUT=x")
	var places []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		place, _, _ := strings.Cut(line, ": ")
		places = append(places, place)
	}
	equal(t, places, []string{"minh.yaml:1", "minh.yaml:2", "minh.yaml:3", "MINH_DRAIN_TIMEOUT"})
}

func TestFaultsNeverShowASecret(t *testing.T) {
	const secret = "glpat-Zq81xv"
	for _, text := range []string{
		"api_token: *@", "api_token: !@ x", "api_token: [@]", "api_token: '@${'", "api_token: \"@\\nx\"", "api_token: '@",
		"slack: {bot_token:@}", "slack: {@}", "@", "janitor: {mode: @, rules: @, grace: @, max_heals: '${S}'}",
		"nats: {url: 'nats://u:@%@h'}", "public_url: https://u:@%@h", "sandbox: {env: {A=@}}",
		"forges: [{projects: {'https://u:@/a/b': }}]",
	} {
		_, err := loadBytes([]byte(strings.Replace(text, "@", secret, 3)), "S="+secret)
		if err == nil || strings.Contains(err.Error(), "Zq81") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestEnvironmentAlone(t *testing.T) {
	c, err := loadBytes(nil, "MINH_GITLAB_TOKEN=lab", "MINH_GITLAB_PROJECT=old/one", "MINH_GITLAB_WEBHOOK_SECRET=a,b",
		`MINH_SELF_MAINTENANCE_PROJECTS={"g/sub/p": ["bug"], "g/q": null}`, "MINH_SELF_MAINTENANCE_MAX_TURNS=7",
		"MINH_SELF_MAINTENANCE_LABELS=a, b", "MINH_SLACK_BOT_TOKEN=${NOT_EXPANDED}", "MINH_AGENT_SDK_AUTH=subscription",
		`MINH_SELF_MAINTENANCE_REVIEWER_COMMAND=["sh", "-c", "a, b"]`, "ANTHROPIC_API_KEY=key", "CLAUDE_CODE_OAUTH_TOKEN=oauth",
		"ANTHROPIC_BASE_URL=http://proxy/", "MINH_TOKEN=x", "MINH_NATS_PORT=tcp://10.0.0.1:4222", "MINH_ROLE=fix")
	must(t, err)
	must(t, c.RequireProjects())
	equal(t, c.Forges, []Forge{{
		Name: "gitlab", Kind: GitLab, URL: "https://gitlab.com", Token: "lab", WebhookSecret: []Secret{"a,b"},
		Projects: map[string]Project{"g/sub/p": {Labels: []string{"bug"}}, "g/q": {}},
	}})
	s := c.For("gitlab", "g/q")
	equal(t, s.Labels, []string{"a", "b"})
	equal(t, []float64{float64(s.MaxTurns), s.MaxBudgetUSD}, []float64{7, 15})
	equal(t, s.Reviewer.Runner, Runner{Kind: RunnerCommand, Command: []string{"sh", "-c", "a, b"}})
	equal(t, c.Slack.BotToken, "${NOT_EXPANDED}")
	equal(t, c.Model, Model{APIKey: "key", OAuthToken: "oauth", BaseURL: "http://proxy"})
}

func TestEnvironmentWinsOverTheFile(t *testing.T) {
	c := load(t, `
janitor: {enabled: true, max_heals: 9}
forges:
- name: gitlab
  url: https://lab.example.com
  token: ${UNSET}
  projects: {a/kept: {auto_merge: false}, a/dropped: }
`, "MINH_JANITOR_ENABLED=false", "MINH_JANITOR_MAX_HEALS=", "MINH_GITLAB_TOKEN=lab", "MINH_GITLAB_PROJECT=a/other",
		"MINH_FORGEJO_URL=https://code.example.com", "MINH_FORGEJO_TOKEN=jo", "MINH_FORGEJO_PROJECT=x/y, x/z",
		`MINH_FORGEJO_WEBHOOK_SECRET=["a", "b"]`, `MINH_SELF_MAINTENANCE_PROJECTS={"gitlab:a/kept": "bug"}`)
	equal(t, c.Janitor.Enabled, false)
	equal(t, c.Janitor.MaxHeals, 9)
	equal(t, c.Forges, []Forge{{
		Name: "gitlab", Kind: GitLab, URL: "https://lab.example.com", Token: "lab",
		Projects: map[string]Project{"a/kept": {Labels: []string{"bug"}, AutoMerge: new(false)}},
	}, {
		Name: "forgejo", Kind: Forgejo, URL: "https://code.example.com", Token: "jo", WebhookSecret: []Secret{"a", "b"},
		Projects: map[string]Project{"x/y": {}, "x/z": {}},
	}})
}

func TestLocate(t *testing.T) {
	src := source(t, "data_dir: state\napi_token: ${API}\nlistn: x\nslack: {bot_token: '${UNSET}'}", "MINH_DRAIN_TIMEOUT=x")
	if _, _, err := Locate(src); err == nil || !strings.Contains(err.Error(), "API is unset") {
		t.Errorf("with its own variable unset: %v", err)
	}
	src.Environ = append(src.Environ, "MINH_API_TOKEN=token")
	dir, token, err := Locate(src)
	must(t, err)
	equal(t, dir, filepath.Join(filepath.Dir(src.File), "state"))
	equal(t, token, "token")
}

func TestDefaultGlobs(t *testing.T) {
	s := Default().SelfMaintenance
	for _, tc := range []struct {
		globs   []string
		in, out string
	}{
		{s.SourcePaths, "main.go a/b.py src/x.css web/a.tsx lib/a.rb x/src/main/A.java crates/a/lib.rs", "README.md go.mod docs/a.png"},
		{
			s.TestPaths, "a_test.go x/test_a.py tests/a.rs a/b.spec.ts a/__tests__/b.js x/src/test/java/A.java spec/a_spec.rb src/tests.rs",
			"latest.go contest/a.py src/Latest.java attest.rb",
		},
		{
			s.ProtectedPaths, ".gitlab-ci.yml ci/a.gitlab-ci.yml .github/workflows/a.yml .gitea/workflows/a.yaml .forgejo/workflows/a.yml " +
				".woodpecker.yml .woodpecker/a.yml .drone.yml CODEOWNERS docs/CODEOWNERS .claude .claude/settings.json " +
				".mcp.json CLAUDE.md x/AGENTS.md minh.yaml .gitmodules",
			"main.go README.md .github/ISSUE_TEMPLATE/bug.md docs/agents.md",
		},
	} {
		for path := range strings.FieldsSeq(tc.in + " " + tc.out) {
			got := slices.ContainsFunc(tc.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
			if want := slices.Contains(strings.Fields(tc.in), path); got != want {
				t.Errorf("%s matches = %v", path, got)
			}
		}
	}
}

func TestAnyTextSurvivesJSONAndVariables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := "x" + strings.ReplaceAll(rapid.String().Draw(t, "value"), "\x00", "")
		literal, _ := json.Marshal(strings.ReplaceAll(value, "${", "$${"))
		c, err := loadBytes([]byte(`{"sandbox": {"env": {"A": "${V}", "B": `+string(literal)+`}}}`), "V="+value)
		if err != nil || c.Sandbox.Env["A"] != value || c.Sandbox.Env["B"] != value {
			t.Fatalf("got %+v, %v", c, err)
		}
	})
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(read(f, "testdata/full.yaml")), "")
	f.Add([]byte(read(f, "testdata/full.json")), `MINH_SELF_MAINTENANCE_PROJECTS={"main:a/b": ["bug"]}`)
	f.Add([]byte("agents: [&a {name: a}, {<<: [*a]}]\nforges: [~, 1]"), "MINH_GITLAB_PROJECT=a/b")
	f.Fuzz(func(t *testing.T, data []byte, variable string) {
		c, err := loadBytes(data, "FORGE_TOKEN=forge-token", variable)
		if err != nil {
			return
		}
		s := c.SelfMaintenance
		if !filepath.IsAbs(c.DataDir) || c.Janitor.Interval() < time.Minute || !(s.MaxDailyUSD > 0) || s.MaxTurns < 1 || s.Timeout <= 0 {
			t.Errorf("accepted %+v", c)
		}
		for _, forge := range c.Forges {
			if !validName.MatchString(forge.Name) || !strings.HasPrefix(forge.URL, "http") || forge.Kind == "" {
				t.Errorf("accepted %+v", forge)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	src := source(b, read(b, "testdata/full.yaml"), "FORGE_TOKEN=forge-token")
	for b.Loop() {
		_, err := Load(src)
		must(b, err)
	}
}
