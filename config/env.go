package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// environment holds the variables that are set. An empty one counts as unset.
type environment map[string]string

func newEnvironment(environ []string) environment {
	env := environment{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	maps.DeleteFunc(env, func(_, value string) bool { return strings.TrimSpace(value) == "" })
	return env
}

// node returns a variable's value, which is null if it is unset.
func (e environment) node(name string) *node {
	if value, ok := e[name]; ok {
		return newScalar(value, origin{variable: name})
	}
	return &node{}
}

const variableName = `[A-Za-z_][A-Za-z0-9_]*`

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:(` + variableName + `)\})?`)

// expand returns a scalar's text with each ${NAME} replaced. What comes from the environment is taken as it is.
func (l *loader) expand(n *node) (string, error) {
	if n.at.variable != "" {
		return n.text, nil
	}
	var faults []string
	text := reference.ReplaceAllStringFunc(n.text, func(ref string) string {
		if ref == "$${" {
			return "${"
		}
		name := strings.Trim(ref, "${}")
		l.used[name] = true
		value, ok := l.env[name]
		if !ok && len(faults) < maxProblems {
			faults = append(faults, l.env.whyUnset(name))
		}
		return value
	})
	if faults != nil {
		return "", errors.New(strings.Join(slices.Compact(faults), "; "))
	}
	return text, nil
}

func (e environment) whyUnset(name string) string {
	if name == "" {
		return "${ must begin a ${NAME}; write $${ for the characters themselves"
	}
	why := "the environment variable " + name + " is unset or empty"
	if best, distance := nearest(name, slices.Sorted(maps.Keys(e))); best != "" && distance <= len(name)/3 {
		why += fmt.Sprintf("; did you mean %q?", best)
	}
	return why
}

func (l *loader) overlaySettings() {
	for _, f := range settings() {
		if name := f.variable(); name != "" && l.env[name] != "" {
			l.root.set(l.env.node(name), strings.Split(f.key, ".")...)
		}
	}
}

const (
	apiKeyVariable     = "ANTHROPIC_API_KEY"
	oauthTokenVariable = "CLAUDE_CODE_OAUTH_TOKEN"
	baseURLVariable    = "ANTHROPIC_BASE_URL"
	projectsVariable   = "MINH_SELF_MAINTENANCE_PROJECTS"
)

func (l *loader) model() Model {
	m := Model{
		APIKey:     Secret(strings.TrimSpace(l.env[apiKeyVariable])),
		OAuthToken: Secret(strings.TrimSpace(l.env[oauthTokenVariable])),
	}
	var err error
	if m.BaseURL, err = cleanURL(strings.TrimSpace(l.env[baseURLVariable])); err != nil {
		l.found.add(origin{variable: baseURLVariable}, "%s", err)
	}
	return m
}

// The forges that variables can define, each named for its kind, and the keys that have a variable.
func variableForges() []ForgeKind { return []ForgeKind{GitLab, Forgejo} }
func variableForgeKeys() []string { return []string{"url", "token", "webhook_secret", "project"} }

func forgeVariable(kind ForgeKind, key string) string {
	return strings.ToUpper("MINH_" + string(kind) + "_" + key)
}

// variables lists every MINH_ variable that the loader reads.
func variables() []string {
	names := []string{projectsVariable}
	for _, f := range settings() {
		if name := f.variable(); name != "" {
			names = append(names, name)
		}
	}
	for _, kind := range variableForges() {
		for _, key := range variableForgeKeys() {
			names = append(names, forgeVariable(kind, key))
		}
	}
	return names
}

// checkVariables refuses what looks like a mistyped setting: a kill switch must not fail silently.
// Other MINH_ variables are none of its business; Kubernetes, for one, sets MINH_NATS_PORT.
func (l *loader) checkVariables() {
	known := variables()
	for name := range l.env {
		if !strings.HasPrefix(name, "MINH_") || l.used[name] || slices.Contains(known, name) {
			continue
		}
		best, distance := nearest(name, known)
		if distance <= 2 || strings.HasPrefix(name, "MINH_JANITOR_") || strings.HasPrefix(name, "MINH_SELF_MAINTENANCE_") {
			l.found.add(origin{variable: name}, "unknown variable; did you mean %q?", best)
		}
	}
}

func (l *loader) overlayForges() {
	var defined []*node
	paths := map[*node]*node{} // each forge's _PROJECT
	for _, kind := range variableForges() {
		var forge *node
		for _, key := range variableForgeKeys() {
			value := l.env.node(forgeVariable(kind, key))
			if value.shape == null {
				continue
			}
			if forge == nil {
				forge = l.forgeFor(kind, value.at)
				defined = append(defined, forge)
			}
			if key == "project" {
				paths[forge] = value
			} else {
				forge.set(value, key)
			}
		}
	}
	if defined == nil {
		defined = l.root.get("forges").items
	}
	labelled := l.labelledProjects(defined)
	for _, forge := range l.root.get("forges").items {
		if projects, ok := labelled[forge]; ok {
			l.replaceProjects(forge, projects, origin{variable: projectsVariable})
		} else if value, ok := paths[forge]; ok {
			l.replaceProjects(forge, bareKeys(splitCommas(value.text), value.at), value.at)
		}
	}
}

// forgeNamed finds a forge in the tree.
func (l *loader) forgeNamed(name string) *node {
	for _, forge := range l.root.get("forges").items {
		if text, _ := l.expand(forge.get("name")); strings.EqualFold(text, name) {
			return forge
		}
	}
	return nil
}

// forgeFor returns the file's forge that is named for the kind, or adds one.
func (l *loader) forgeFor(kind ForgeKind, at origin) *node {
	if forge := l.forgeNamed(string(kind)); forge != nil {
		if forge.get("kind").shape == null {
			forge.set(newScalar(string(kind), at), "kind")
		}
		return forge
	}
	forge := &node{}
	forge.set(newScalar(string(kind), at), "name")
	forge.set(newScalar(string(kind), at), "kind")
	if kind == GitLab {
		forge.set(newScalar(defaultGitLabURL, at), "url")
	}
	if l.root.get("forges").shape == null {
		l.root.set(&node{shape: list, at: at}, "forges")
	}
	forges := l.root.get("forges")
	forges.items = append(forges.items, forge)
	return forge
}

// labelledProjects sorts MINH_SELF_MAINTENANCE_PROJECTS by forge. A path with no FORGE: belongs to the only candidate.
func (l *loader) labelledProjects(candidates []*node) map[*node][]entry {
	value := l.env.node(projectsVariable)
	if value.shape == null {
		return nil
	}
	object, err := parse([]byte(value.text), value.at, &l.found)
	if err != nil || !json.Valid([]byte(value.text)) || object.shape != mapping {
		l.found.add(value.at, `want a JSON object from project path to labels, such as {"acme/api": ["bug"]}`)
		return nil
	}
	byForge := map[*node][]entry{}
	for _, e := range object.entries {
		var forge *node
		if name, path, ok := strings.Cut(e.key.text, ":"); ok {
			forge, e.key.text = l.forgeNamed(name), path
		} else if len(candidates) == 1 {
			forge = candidates[0]
		}
		if forge == nil {
			l.found.add(value.at, "cannot tell which forge has the project%s: define one, as MINH_GITLAB_TOKEN does, "+
				"and with several put its name in front, as in gitlab:acme/api", quoted(e.key.text))
			continue
		}
		byForge[forge] = append(byForge[forge], e)
	}
	return byForge
}

// replaceProjects gives a forge these paths, each with labels or null. A project that the file
// has too keeps its other overrides, since they may be all that holds a merge back.
func (l *loader) replaceProjects(forge *node, projects []entry, at origin) {
	identity := func(key *node) string {
		text, _ := l.expand(key)
		path, _ := cleanProject(strings.TrimSpace(text))
		return strings.ToLower(path)
	}
	inFile := map[string]*node{}
	for _, e := range forge.get("projects").entries {
		inFile[identity(e.key)] = e.value
	}
	replaced := &node{shape: mapping, at: at}
	for _, e := range projects {
		overrides := inFile[identity(e.key)]
		fill(&overrides, &node{})
		if e.value.shape != null {
			overrides.set(e.value, "labels")
		}
		replaced.entries = append(replaced.entries, entry{e.key, overrides})
	}
	forge.set(replaced, "projects")
}

func bareKeys(keys []string, at origin) []entry {
	var entries []entry
	for _, key := range keys {
		entries = append(entries, entry{newScalar(key, at), &node{}})
	}
	return entries
}
