// Package config loads, validates and reloads minh's settings, and redacts their secrets.
package config

import "time"

// Config is every setting, with defaults applied. It is never changed once loaded.
//
// The tags, which field.go explains, drive the loader, the schema and the manual's tables alike.
type Config struct {
	Listen          string          `yaml:"listen" is:"address" restart:"yes" help:"The address of the HTTP server."`
	PublicURL       string          `yaml:"public_url" is:"url" help:"Where forges and Slack reach minh."`
	DataDir         string          `yaml:"data_dir" is:"path" restart:"yes" help:"Where minh keeps its state. Empty is the user's state directory."`
	APIToken        Secret          `yaml:"api_token" restart:"yes" help:"Guards the API and the dashboard. Empty is generated once and kept in the data directory."`
	DrainTimeout    time.Duration   `yaml:"drain_timeout" help:"How long a stopping service waits for work under way."`
	NATS            NATS            `yaml:"nats" help:"An outside NATS server, in place of the embedded one."`
	AgentSDKAuth    Auth            `yaml:"agent_sdk_auth" oneof:"api subscription" help:"How agents pay for the model."`
	Forges          []Forge         `yaml:"forges" help:"The servers and projects to look after."`
	Janitor         Janitor         `yaml:"janitor" help:"The seven rules and their rails."`
	SelfMaintenance SelfMaintenance `yaml:"self_maintenance" help:"Dispatch, money and the review gate."`
	Agents          []Agent         `yaml:"agents" help:"The fixers. One with no user and no labels is the default agent."`
	Sandbox         Sandbox         `yaml:"sandbox" help:"What a contained agent may reach."`
	Docs            Docs            `yaml:"docs" help:"The index behind the search_docs tool."`
	Slack           Slack           `yaml:"slack" help:"The Slack bot."`

	// Model comes from the environment alone.
	Model Model `yaml:"-"`
	// File is the absolute path that was loaded, or empty.
	File string `yaml:"-"`
}

// NATS names an outside server. With no URL, minh embeds one.
type NATS struct {
	URL         Secret `yaml:"url" is:"nats" restart:"yes" help:"Server URLs, separated by commas; they may hold a password. Empty is the embedded server."`
	Credentials string `yaml:"credentials" is:"path" restart:"yes" help:"A NATS credentials file."`
	Replicas    int    `yaml:"replicas" is:"positive" max:"5" restart:"yes" help:"Copies of each stream on a cluster."`
}

// Auth is how agents pay for the model.
type Auth string

// The ways to pay.
const (
	AuthAPI          Auth = "api"
	AuthSubscription Auth = "subscription"
)

// Model is the access to the Messages API.
type Model struct {
	APIKey     Secret
	OAuthToken Secret
	BaseURL    string
}

// ForgeKind selects an adapter.
type ForgeKind string

// The supported forges.
const (
	Forgejo ForgeKind = "forgejo"
	Gitea   ForgeKind = "gitea"
	GitLab  ForgeKind = "gitlab"
)

// Forge is one server and the projects that minh looks after on it.
type Forge struct {
	Name          string             `yaml:"name" is:"name" help:"Names the forge in targets and in its webhook address."`
	Kind          ForgeKind          `yaml:"kind" oneof:"forgejo gitea gitlab" help:"What the server runs."`
	URL           string             `yaml:"url" is:"url" help:"The server's web address."` // no trailing slash once loaded
	Token         Secret             `yaml:"token" help:"The access token of minh's account."`
	WebhookSecret []Secret           `yaml:"webhook_secret" help:"Several during a rotation. With none, deliveries are refused and sweeps do the work."`
	Projects      map[string]Project `yaml:"projects" keys:"project" help:"Project paths, each with its overrides of self_maintenance."`
}

// Project overrides self_maintenance for one project. A nil field inherits.
type Project struct {
	Labels         []string `yaml:"labels" help:"This project's qualifying labels."`
	AutoMerge      *bool    `yaml:"auto_merge" help:"Whether the gate runs in this project."`
	MaxDiffLines   *int     `yaml:"max_diff_lines" help:"This project's largest change that the gate merges."`
	SourcePaths    []string `yaml:"source_paths" is:"glob" help:"This project's source files."`
	TestPaths      []string `yaml:"test_paths" is:"glob" help:"This project's tests."`
	ProtectedPaths []string `yaml:"protected_paths" is:"glob" help:"This project's protected files."`
}

// Mode says whether the janitor acts or only reports.
type Mode string

// The janitor's modes.
const (
	DryRun   Mode = "dry-run"
	AutoHeal Mode = "auto-heal"
)

// Janitor configures the seven rules and their rails.
type Janitor struct {
	Enabled            bool          `yaml:"enabled" help:"The kill switch. False stops every janitor write, manual sweeps included."`
	Mode               Mode          `yaml:"mode" oneof:"dry-run auto-heal" help:"Whether rules only report, or act."`
	IntervalMS         int           `yaml:"interval_ms" help:"Milliseconds between sweeps, clamped to 60000..3600000."`
	Rules              []string      `yaml:"rules" is:"rule" help:"The rules that run. Empty is all of them."`
	DryRunRules        []string      `yaml:"dry_run_rules" is:"rule" help:"Rules that stay in dry-run while the rest heal."`
	Window             time.Duration `yaml:"window" is:"positive" help:"A rule acts on a target once in this time."`
	Grace              time.Duration `yaml:"grace" help:"A rule that writes waits this long after its cause."`
	IdleAfter          time.Duration `yaml:"idle_after" help:"An assigned issue is idle after this long without a change."`
	DispatchLookback   time.Duration `yaml:"dispatch_lookback" help:"How recently a task must have started to count as a dispatch."`
	Lookback           time.Duration `yaml:"lookback" help:"How far back merged MRs and finished tasks are examined."`
	MaxHeals           int           `yaml:"max_heals" help:"Restarts of one issue before it is flagged instead."`
	MaxActionsPerSweep int           `yaml:"max_actions_per_sweep" help:"Writes past this number are reported and wait."`
	Fleet              []string      `yaml:"fleet" is:"account" help:"Accounts of agents that another system runs. A lone * is anyone."`
	RoutingLabels      []string      `yaml:"routing_labels" help:"Labels that hand an issue to an agent, besides those under agents."`
	StoryLabel         string        `yaml:"story_label" help:"Marks the issues that an approved design closes."`
	DesignReviewer     string        `yaml:"design_reviewer" is:"account" help:"The account whose verdict approves a design."`
}

// SelfMaintenance configures dispatch, money and the review gate.
type SelfMaintenance struct {
	Enabled           bool          `yaml:"enabled" help:"False stops every fix, review, rework and merge."`
	AutoDispatch      bool          `yaml:"auto_dispatch" help:"If false, tasks start only from a requested run or a retry."`
	RequireAssignment bool          `yaml:"require_assignment" help:"If false, a qualifying label is enough to route an issue."`
	Labels            []string      `yaml:"labels" help:"The qualifying labels."`
	DocsLabels        []string      `yaml:"docs_labels" help:"Issues with one of these get the documentation workflow and need no tests."`
	ExcludedLabels    []string      `yaml:"excluded_labels" help:"Issues and MRs with one of these are left alone."`
	MaxDescription    int           `yaml:"max_description" is:"positive" help:"The longest description that is dispatched, in characters."`
	MaxTurns          int           `yaml:"max_turns" is:"positive" help:"Model turns per task."`
	MaxIssues         int           `yaml:"max_issues" help:"Issues per run. 0 is no limit."`
	MaxDailyRuns      int           `yaml:"max_daily_runs" help:"Runs per UTC day. 0 is no limit."`
	MaxBudgetUSD      float64       `yaml:"max_budget_usd" is:"positive" help:"Dollars per run. 15 under subscription auth unless set."`
	MaxDailyUSD       float64       `yaml:"max_daily_usd" is:"positive" help:"Dollars per UTC day. Ten times max_budget_usd unless set."`
	MaxAttempts       int           `yaml:"max_attempts" is:"positive" help:"Attempts at an issue before it is parked."`
	MaxConcurrent     int           `yaml:"max_concurrent" is:"positive" help:"Tasks that run at once."`
	MaxRework         int           `yaml:"max_rework" help:"Rework tasks per MR."`
	Timeout           time.Duration `yaml:"timeout" is:"positive" help:"The longest that a task may run."`
	AutoMerge         bool          `yaml:"auto_merge" help:"Whether the gate reviews and merges minh's own MRs."`
	MaxDiffLines      int           `yaml:"max_diff_lines" help:"A change with more lines added and removed is left for a person."`
	CIPollInterval    time.Duration `yaml:"ci_poll_interval" is:"positive" help:"How often the gate asks about CI."`
	CIPollTimeout     time.Duration `yaml:"ci_poll_timeout" is:"positive" help:"How long the gate waits for CI."`
	Reviewer          Reviewer      `yaml:"reviewer" help:"The read-only agent of the gate."`
	SourcePaths       []string      `yaml:"source_paths" is:"glob" help:"Files whose change needs a test."`
	TestPaths         []string      `yaml:"test_paths" is:"glob" help:"Files that count as tests."`
	ProtectedPaths    []string      `yaml:"protected_paths" is:"glob" help:"Files whose change is never pushed."`
}

// RunnerKind is how an agent's process is driven.
type RunnerKind string

// The runners.
const (
	RunnerClaude  RunnerKind = "claude"
	RunnerCommand RunnerKind = "command"
)

// Runner is the program behind an agent or the reviewer.
type Runner struct {
	Kind    RunnerKind `yaml:"runner" oneof:"claude command" help:"How the program is driven. Unless set, it is command if there is a command, else claude."`
	Model   string     `yaml:"model" help:"The model that the claude runner asks for."`
	Command []string   `yaml:"command" is:"argv" help:"The program and its arguments. With the claude runner it replaces the program's name."`
	CostUSD *float64   `yaml:"cost_usd" help:"Charged when a command reports no cost."`
}

// Reviewer is the read-only agent of the gate.
type Reviewer struct {
	Runner   `yaml:",inline"`
	MaxTurns int `yaml:"max_turns" is:"positive" help:"Model turns per review."`
}

// Output is what an agent's work becomes.
type Output string

// The outputs.
const (
	OutputMR      Output = "mr"
	OutputComment Output = "comment"
)

// Agent is a fixer that minh runs. One with no user and no labels is the default.
type Agent struct {
	Name   string `yaml:"name" help:"Names the agent in task records."`
	Runner `yaml:",inline"`
	User   string   `yaml:"user" is:"account" help:"Issues assigned to this account go to the agent."`
	Labels []string `yaml:"labels" help:"Issues with one of these go to the agent."`
	Forge  string   `yaml:"forge" help:"Limits the agent to one forge, so that its token is sent to no other."`
	Token  Secret   `yaml:"token" help:"The access token of user. The agent's writes go out as that account."`
	Prompt string   `yaml:"prompt" is:"path" help:"A template file for the prompt."` // a template file; absolute once loaded
	Output Output   `yaml:"output" oneof:"mr comment" help:"What the work becomes."`
}

// SandboxKind selects how agents are contained.
type SandboxKind string

// The sandboxes.
const (
	SandboxAuto       SandboxKind = "auto"
	SandboxBubblewrap SandboxKind = "bubblewrap"
	SandboxLandlock   SandboxKind = "landlock"
	SandboxNone       SandboxKind = "none"
)

// Sandbox widens what a contained agent may reach.
type Sandbox struct {
	Kind       SandboxKind       `yaml:"kind" oneof:"auto bubblewrap landlock none" help:"How agents are contained."`
	ReadPaths  []string          `yaml:"read_paths" is:"path" help:"More paths that agents may read."`
	WritePaths []string          `yaml:"write_paths" is:"path" help:"More paths that agents may write."`
	Env        map[string]string `yaml:"env" is:"verbatim" keys:"variable" help:"Environment variables that agents are given."`
}

// Docs selects the index behind the search_docs tool.
type Docs struct {
	Weaviate Weaviate `yaml:"weaviate" help:"A Weaviate collection to search."`
}

// Weaviate names a collection. With no URL, minh indexes the checkout.
type Weaviate struct {
	URL        string `yaml:"url" is:"url" help:"The server's address. Empty is an embedded index of the checkout."`
	APIKey     Secret `yaml:"api_key" help:"The server's key."`
	Collection string `yaml:"collection" help:"The collection to search."`
}

// Slack configures the bot. With no bot token it is off.
type Slack struct {
	BotToken      Secret   `yaml:"bot_token" restart:"yes" help:"The bot's token. With none, Slack is off."`
	SigningSecret Secret   `yaml:"signing_secret" restart:"yes" help:"Verifies the requests that Slack sends over HTTP."`
	AppToken      Secret   `yaml:"app_token" restart:"yes" help:"An app-level token, for Socket Mode."`
	Channel       string   `yaml:"channel" help:"Where automatic runs and live janitor flags are posted."`
	Operators     []string `yaml:"operators" help:"Ids of the users who may confirm or change anything. If empty, anyone may, in channel only."`
	APIURL        string   `yaml:"api_url" is:"url" restart:"yes" help:"Replaces the address of Slack's API."`
}
