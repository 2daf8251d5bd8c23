// Package config loads, validates and reloads minh's settings, and redacts their secrets.
package config

import "time"

// Config is every setting, with defaults applied. It is never changed once loaded.
type Config struct {
	Listen          string          `yaml:"listen"`
	PublicURL       string          `yaml:"public_url"`
	DataDir         string          `yaml:"data_dir"`
	APIToken        Secret          `yaml:"api_token"`
	DrainTimeout    time.Duration   `yaml:"drain_timeout"`
	NATS            NATS            `yaml:"nats"`
	AgentSDKAuth    Auth            `yaml:"agent_sdk_auth"`
	Forges          []Forge         `yaml:"forges"`
	Janitor         Janitor         `yaml:"janitor"`
	SelfMaintenance SelfMaintenance `yaml:"self_maintenance"`
	Agents          []Agent         `yaml:"agents"`
	Sandbox         Sandbox         `yaml:"sandbox"`
	Docs            Docs            `yaml:"docs"`
	Slack           Slack           `yaml:"slack"`

	// Model comes from the environment alone.
	Model Model `yaml:"-"`
	// File is the absolute path that was loaded, or empty.
	File string `yaml:"-"`
}

// NATS names an outside server. With no URL, minh embeds one.
type NATS struct {
	URL         Secret `yaml:"url"` // may hold a password
	Credentials string `yaml:"credentials"`
	Replicas    int    `yaml:"replicas"`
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
	Name          string             `yaml:"name"`
	Kind          ForgeKind          `yaml:"kind"`
	URL           string             `yaml:"url"` // no trailing slash once loaded
	Token         Secret             `yaml:"token"`
	WebhookSecret []Secret           `yaml:"webhook_secret"`
	Projects      map[string]Project `yaml:"projects"`
}

// Project overrides self_maintenance for one project. A nil field inherits.
type Project struct {
	Labels         []string `yaml:"labels"`
	AutoMerge      *bool    `yaml:"auto_merge"`
	MaxDiffLines   *int     `yaml:"max_diff_lines"`
	SourcePaths    []string `yaml:"source_paths"`
	TestPaths      []string `yaml:"test_paths"`
	ProtectedPaths []string `yaml:"protected_paths"`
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
	Enabled            bool          `yaml:"enabled"`
	Mode               Mode          `yaml:"mode"`
	IntervalMS         int           `yaml:"interval_ms"`
	Rules              []string      `yaml:"rules"`
	DryRunRules        []string      `yaml:"dry_run_rules"`
	Window             time.Duration `yaml:"window"`
	Grace              time.Duration `yaml:"grace"`
	IdleAfter          time.Duration `yaml:"idle_after"`
	DispatchLookback   time.Duration `yaml:"dispatch_lookback"`
	Lookback           time.Duration `yaml:"lookback"`
	MaxHeals           int           `yaml:"max_heals"`
	MaxActionsPerSweep int           `yaml:"max_actions_per_sweep"`
	Fleet              []string      `yaml:"fleet"`
	RoutingLabels      []string      `yaml:"routing_labels"`
	StoryLabel         string        `yaml:"story_label"`
	DesignReviewer     string        `yaml:"design_reviewer"`
}

// SelfMaintenance configures dispatch, money and the review gate.
type SelfMaintenance struct {
	Enabled           bool          `yaml:"enabled"`
	AutoDispatch      bool          `yaml:"auto_dispatch"`
	RequireAssignment bool          `yaml:"require_assignment"`
	Labels            []string      `yaml:"labels"`
	DocsLabels        []string      `yaml:"docs_labels"`
	ExcludedLabels    []string      `yaml:"excluded_labels"`
	MaxDescription    int           `yaml:"max_description"`
	MaxTurns          int           `yaml:"max_turns"`
	MaxIssues         int           `yaml:"max_issues"`
	MaxDailyRuns      int           `yaml:"max_daily_runs"`
	MaxBudgetUSD      float64       `yaml:"max_budget_usd"`
	MaxDailyUSD       float64       `yaml:"max_daily_usd"`
	MaxAttempts       int           `yaml:"max_attempts"`
	MaxConcurrent     int           `yaml:"max_concurrent"`
	MaxRework         int           `yaml:"max_rework"`
	Timeout           time.Duration `yaml:"timeout"`
	AutoMerge         bool          `yaml:"auto_merge"`
	MaxDiffLines      int           `yaml:"max_diff_lines"`
	CIPollInterval    time.Duration `yaml:"ci_poll_interval"`
	CIPollTimeout     time.Duration `yaml:"ci_poll_timeout"`
	Reviewer          Reviewer      `yaml:"reviewer"`
	SourcePaths       []string      `yaml:"source_paths"`
	TestPaths         []string      `yaml:"test_paths"`
	ProtectedPaths    []string      `yaml:"protected_paths"`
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
	Kind  RunnerKind `yaml:"runner"`
	Model string     `yaml:"model"`
	// Command is the argv of a command runner. For claude it replaces the program's name.
	Command []string `yaml:"command"`
	// CostUSD is charged when a command reports no cost.
	CostUSD *float64 `yaml:"cost_usd"`
}

// Reviewer is the read-only agent of the gate.
type Reviewer struct {
	Runner   `yaml:",inline"`
	MaxTurns int `yaml:"max_turns"`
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
	Name   string `yaml:"name"`
	Runner `yaml:",inline"`
	User   string   `yaml:"user"`
	Labels []string `yaml:"labels"`
	// Forge limits the agent to one forge, so that its token is sent to no other.
	Forge  string `yaml:"forge"`
	Token  Secret `yaml:"token"`
	Prompt string `yaml:"prompt"` // a template file; absolute once loaded
	Output Output `yaml:"output"`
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
	Kind       SandboxKind       `yaml:"kind"`
	ReadPaths  []string          `yaml:"read_paths"`
	WritePaths []string          `yaml:"write_paths"`
	Env        map[string]string `yaml:"env"`
}

// Docs selects the index behind the search_docs tool.
type Docs struct {
	Weaviate Weaviate `yaml:"weaviate"`
}

// Weaviate names a collection. With no URL, minh indexes the checkout.
type Weaviate struct {
	URL        string `yaml:"url"`
	APIKey     Secret `yaml:"api_key"`
	Collection string `yaml:"collection"`
}

// Slack configures the bot. With no bot token it is off.
type Slack struct {
	BotToken      Secret   `yaml:"bot_token"`
	SigningSecret Secret   `yaml:"signing_secret"`
	AppToken      Secret   `yaml:"app_token"`
	Channel       string   `yaml:"channel"`
	Operators     []string `yaml:"operators"`
	APIURL        string   `yaml:"api_url"`
}
