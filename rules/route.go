package rules

import (
	"fmt"
	"strings"

	"minh/config"
	"minh/forge"
)

// Route returns the agent of minh's that an issue is for, and the account or label that makes it so.
// An agent's user comes before its labels, and both before the default agent.
func Route(in Input, issue forge.Issue) (agent config.Agent, route string, ok bool) {
	if agent, ok = in.findAgent(func(a config.Agent) bool { return a.User != "" && issue.Assignees.Has(a.User) }); ok {
		route, _ = issue.Assignees.Find(agent.User)
		return agent, route, true
	}
	if agent, ok = in.findAgent(func(a config.Agent) bool { return issue.Labels.Has(a.Labels...) }); ok {
		route, _ = issue.Labels.Find(agent.Labels...)
		return agent, route, true
	}
	s := in.settings()
	if route, ok = issue.Labels.Find(s.Labels...); ok && (!s.RequireAssignment || issue.Assignees.Has(in.Me)) {
		if agent, ok = in.findAgent(config.Agent.IsDefault); ok {
			return agent, route, true
		}
	}
	return config.Agent{}, "", false
}

// whyNotRouted says what an issue lacks.
func (in Input) whyNotRouted(issue forge.Issue) string {
	if _, ok := in.findAgent(config.Agent.IsDefault); !ok {
		return "it has no agent's user or label, and there is no default agent (an entry under agents with neither)"
	}
	s := in.settings()
	labels := strings.Join(s.Labels, ", ")
	label, qualifies := issue.Labels.Find(s.Labels...)
	switch {
	case qualifies:
		return fmt.Sprintf("it has the label %q but is not assigned to %s; assign it, or turn self_maintenance.require_assignment off", label, in.Me)
	case s.RequireAssignment && !issue.Assignees.Has(in.Me):
		return fmt.Sprintf("it is routed to no agent; assign it to %s and add a qualifying label (%s)", in.Me, labels)
	default:
		return fmt.Sprintf("it has no qualifying label; add one (%s)", labels)
	}
}

// IsDocs reports whether an issue asks for documentation, which needs no tests.
func IsDocs(in Input, issue forge.Issue) bool { return issue.Labels.Has(in.settings().DocsLabels...) }
