package rules

import (
	"slices"
	"strings"

	"minh/config"
	"minh/forge"
)

// anyone is the entry of janitor.fleet that makes every account an agent's.
const anyone = "*"

// findAgent returns the first agent on this forge that matches.
func (in Input) findAgent(match func(config.Agent) bool) (config.Agent, bool) {
	for _, a := range in.Config.Agents {
		if a.Serves(in.Project.Forge) && match(a) {
			return a, true
		}
	}
	return config.Agent{}, false
}

func sameAccount(a, b string) bool { return a != "" && strings.EqualFold(a, b) }

// isOwn reports whether minh writes as this account.
func (in Input) isOwn(account string) bool {
	_, ok := in.findAgent(func(a config.Agent) bool { return a.Token != "" && sameAccount(a.User, account) })
	return ok || sameAccount(in.Me, account)
}

// isNamedAgent is isAgent without the wildcard, for where an account is trusted.
func (in Input) isNamedAgent(account string) bool {
	_, ok := in.findAgent(func(a config.Agent) bool { return sameAccount(a.User, account) })
	return ok || sameAccount(in.Me, account) || forge.Names(in.Config.Janitor.Fleet).Has(account)
}

func (in Input) isAgent(account string) bool {
	return slices.Contains(in.Config.Janitor.Fleet, anyone) || in.isNamedAgent(account)
}

// knowsAgents reports whether the configuration tells agents from people at all.
func (in Input) knowsAgents() bool {
	_, ok := in.findAgent(func(a config.Agent) bool { return a.User != "" })
	return ok || len(in.Config.Janitor.Fleet) > 0
}

// mayBeAgents reports whether the assignee rules look at an issue.
func (in Input) mayBeAgents(issue forge.Issue) bool {
	return slices.ContainsFunc(issue.Assignees, in.isAgent) || len(issue.Assignees) > 0 && !in.knowsAgents()
}
