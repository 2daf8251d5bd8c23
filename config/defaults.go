package config

import "time"

const (
	defaultFile      = "minh.yaml"
	defaultGitLabURL = "https://gitlab.com"

	fixerName     = "fixer"
	fixerModel    = "claude-opus-4-6"
	reviewerModel = "claude-sonnet-4-6"

	apiBudgetUSD          = 2
	subscriptionBudgetUSD = 15
	budgetsPerDay         = 10

	minIntervalMS = 60_000
	maxIntervalMS = 3_600_000
)

// Default returns the settings of an empty file. DataDir stays empty: it depends on the environment.
func Default() *Config {
	c := base()
	c.derive()
	return c
}

// base holds the defaults that depend on no other key.
func base() *Config {
	return &Config{
		Listen:       "127.0.0.1:8080",
		DrainTimeout: 30 * time.Second,
		NATS:         NATS{Replicas: 1},
		AgentSDKAuth: AuthAPI,
		Janitor: Janitor{
			Enabled:            true,
			Mode:               DryRun,
			IntervalMS:         600_000,
			Window:             6 * time.Hour,
			Grace:              30 * time.Second,
			IdleAfter:          30 * time.Minute,
			DispatchLookback:   2 * time.Hour,
			Lookback:           24 * time.Hour,
			MaxHeals:           3,
			MaxActionsPerSweep: 50,
			RoutingLabels:      []string{"area:design", "area:design-review", "area:dashboard"},
			StoryLabel:         "type:user-story",
			DesignReviewer:     "design-reviewer",
		},
		SelfMaintenance: SelfMaintenance{
			AutoDispatch:      true,
			RequireAssignment: true,
			Labels:            []string{"bug", "enhancement", "mcp-extension", "stale-docs", "broken-links"},
			DocsLabels:        []string{"stale-docs", "broken-links", "documentation"},
			ExcludedLabels:    []string{"self-maintenance-generated", "wontfix", "blocked", "complex"},
			MaxDescription:    3000,
			MaxTurns:          50,
			MaxAttempts:       3,
			MaxConcurrent:     2,
			MaxRework:         2,
			Timeout:           30 * time.Minute,
			MaxDiffLines:      500,
			CIPollInterval:    30 * time.Second,
			CIPollTimeout:     10 * time.Minute,
			Reviewer:          Reviewer{MaxTurns: 10},
			SourcePaths:       sourcePaths(),
			TestPaths:         testPaths(),
			ProtectedPaths:    protectedPaths(),
		},
		Agents:  []Agent{{}},
		Sandbox: Sandbox{Kind: SandboxAuto},
	}
}

// derive fills in the defaults that follow from other keys. Zero is no valid value of any of them.
func (c *Config) derive() {
	c.Janitor.IntervalMS = min(max(c.Janitor.IntervalMS, minIntervalMS), maxIntervalMS)

	s := &c.SelfMaintenance
	if c.AgentSDKAuth == AuthSubscription {
		fill(&s.MaxBudgetUSD, subscriptionBudgetUSD)
	}
	fill(&s.MaxBudgetUSD, apiBudgetUSD)
	fill(&s.MaxDailyUSD, budgetsPerDay*s.MaxBudgetUSD)
	s.Reviewer.derive(reviewerModel)

	for i := range c.Agents {
		a := &c.Agents[i]
		a.derive(fixerModel)
		fill(&a.Output, OutputMR)
		if a.IsDefault() {
			fill(&a.Name, fixerName)
		}
	}
}

func (r *Runner) derive(model string) {
	if len(r.Command) > 0 {
		fill(&r.Kind, RunnerCommand)
	}
	fill(&r.Kind, RunnerClaude)
	if r.Kind == RunnerClaude {
		fill(&r.Model, model)
	}
}

func fill[T comparable](p *T, value T) {
	var zero T
	if *p == zero {
		*p = value
	}
}

func sourcePaths() []string {
	return []string{
		"src/**",
		"**/*.{go,py,rs,rb,java,kt,scala}",
		"**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}",
		"**/*.{c,h,cc,cpp,hpp,cs,swift,php,ex,sh}",
	}
}

func testPaths() []string {
	return []string{
		"**/{test,tests,__tests__,testdata}/**",
		"spec/**",
		"**/*_test.{go,py,rs,rb,c,cc,cpp,exs,sh}",
		"**/{test_*,tests,conftest}.py",
		"**/*.{test,spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}",
		"**/tests.rs",
		"**/*{Test,Tests}.{java,kt,scala,cs,swift,php}",
		"**/*_spec.rb",
	}
}

func protectedPaths() []string {
	return []string{
		// CI runs these with the project's secrets.
		"**/*.gitlab-ci.{yml,yaml}",
		".gitlab/{ci,agents}/**",
		".{github,gitea,forgejo}/{workflows,actions}/**",
		".{woodpecker,circleci,buildkite,tekton}/**",
		".{woodpecker,drone,travis}.{yml,yaml}",
		".drone.{star,jsonnet}",
		"{azure,bitbucket}-pipelines.yml",
		"**/Jenkinsfile",
		// These decide who reviews, and what a checkout fetches.
		"**/CODEOWNERS",
		".gitmodules",
		// These steer the next agent.
		"**/.{claude,codex,cursor,gemini}/**",
		"**/{.mcp.json,.cursorrules}",
		"**/{CLAUDE,CLAUDE.local,AGENTS,GEMINI}.md",
		".github/copilot-instructions.md",
		"**/minh.{yaml,yml,json}",
	}
}
