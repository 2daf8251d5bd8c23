package config

import (
	"slices"
	"strings"
	"time"
)

// Interval is the time between sweeps.
func (j Janitor) Interval() time.Duration { return time.Duration(j.IntervalMS) * time.Millisecond }

// Runs reports whether the allowlist admits a rule.
func (j Janitor) Runs(rule string) bool { return len(j.Rules) == 0 || slices.Contains(j.Rules, rule) }

// Forge returns the forge with that name.
func (c *Config) Forge(name string) (Forge, bool) {
	i := slices.IndexFunc(c.Forges, func(f Forge) bool { return f.Name == name })
	if i < 0 {
		return Forge{}, false
	}
	return c.Forges[i], true
}

// Project returns the configured spelling of a path, which forges match in any case.
func (f Forge) Project(path string) (string, bool) {
	if _, ok := f.Projects[path]; ok {
		return path, true
	}
	for p := range f.Projects {
		if strings.EqualFold(p, path) {
			return p, true
		}
	}
	return "", false
}

// For returns self_maintenance with one project's overrides applied.
func (c *Config) For(forge, path string) SelfMaintenance {
	s := c.SelfMaintenance
	f, _ := c.Forge(forge)
	p := f.Projects[path]
	if p.AutoMerge != nil {
		s.AutoMerge = *p.AutoMerge
	}
	if p.MaxDiffLines != nil {
		s.MaxDiffLines = *p.MaxDiffLines
	}
	s.Labels = inherit(p.Labels, s.Labels)
	s.SourcePaths = inherit(p.SourcePaths, s.SourcePaths)
	s.TestPaths = inherit(p.TestPaths, s.TestPaths)
	s.ProtectedPaths = inherit(p.ProtectedPaths, s.ProtectedPaths)
	return s
}

func inherit(own, parent []string) []string {
	if own == nil {
		return parent
	}
	return own
}

// Serves reports whether the agent works on that forge.
func (a Agent) Serves(forge string) bool { return a.Forge == "" || a.Forge == forge }

// IsDefault reports whether the agent takes the issues that are assigned to minh itself.
func (a Agent) IsDefault() bool { return a.User == "" && len(a.Labels) == 0 }

// Agent returns the agent with that name.
func (c *Config) Agent(name string) (Agent, bool) {
	i := slices.IndexFunc(c.Agents, func(a Agent) bool { return a.Name == name })
	if i < 0 {
		return Agent{}, false
	}
	return c.Agents[i], true
}
