package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// reject reports a key's first fault, at the line of that key or else of the nearest section round it.
func (l *loader) reject(path, format string, args ...any) {
	var at origin
	for p := path; ; p = p[:max(strings.LastIndexAny(p, ".["), 0)] {
		if l.faulty[p] {
			return
		}
		fill(&at, l.written[p])
		if p == "" {
			break
		}
	}
	l.faulty[path] = true
	text := fmt.Sprintf(format, args...)
	if path != "" {
		text = path + ": " + text
	}
	l.found.add(at, "%s", text)
}

// check finds the faults that lie between keys.
func (l *loader) check(c *Config) {
	l.checkForges(c.Forges)
	l.checkAgents(c)
	l.checkRunner(&c.SelfMaintenance.Reviewer.Runner, "self_maintenance.reviewer")
	if err := c.checkNATSAccess(); err != nil {
		l.reject("nats.url", "%s", err)
	}
	if c.NATS.URL == "" && c.NATS.Replicas > 1 && !l.faulty["nats.url"] {
		l.reject("nats.replicas", "the embedded server keeps one copy; set nats.url to use a cluster")
	}
	if w := c.Docs.Weaviate; w.URL != "" && w.Collection == "" {
		l.reject("docs.weaviate.collection", "missing; it is needed with docs.weaviate.url")
	}
}

// checkNATSAccess keeps agents, whose network is not confined, from writing to minh's store.
func (c *Config) checkNATSAccess() error {
	servers, _ := natsServers(c.NATS.URL.Reveal())
	anonymous := slices.ContainsFunc(servers, func(u *url.URL) bool { return u.User.Username() == "" })
	if anonymous && c.NATS.Credentials == "" && c.SelfMaintenance.Enabled {
		return errors.New("agents can reach an outside server, so self_maintenance needs it to ask for authentication: " +
			"put user:password@ in the URL, or set nats.credentials")
	}
	return nil
}

func (l *loader) checkForges(forges []Forge) {
	names := map[string]bool{}
	for i, f := range forges {
		path := element("forges", i)
		missing := func(key string) {
			hint := ""
			if kind := ForgeKind(f.Name); slices.Contains(variableForges(), kind) && slices.Contains(variableForgeKeys(), key) {
				hint = "; set it in the file or as " + forgeVariable(kind, key)
			}
			l.reject(join(path, key), "missing%s", hint)
		}
		if f.Name == "" {
			missing("name")
		}
		l.unique(names, f.Name, path)
		if f.Kind == "" {
			l.reject(path+".kind", "missing; it is forgejo, gitea or gitlab")
		}
		if f.URL == "" {
			missing("url")
		}
		if f.Token == "" && len(f.Projects) > 0 {
			missing("token")
		}
		for project := range f.Projects {
			if (f.Kind == Forgejo || f.Kind == Gitea) && strings.Count(project, "/") > 1 {
				l.reject(path+".projects."+project, "on %s a project's path is owner/name", f.Kind)
			}
		}
	}
}

func (l *loader) unique(seen map[string]bool, name, path string) {
	if name != "" && seen[strings.ToLower(name)] {
		l.reject(path+".name", "the name%s is used twice", quoted(name))
	}
	seen[strings.ToLower(name)] = true
}

func (l *loader) checkAgents(c *Config) {
	var forges []string
	for _, f := range c.Forges {
		forges = append(forges, f.Name)
	}
	names := map[string]bool{}
	defaults := map[string]bool{} // by forge; "" is every forge
	for i := range c.Agents {
		a, path := &c.Agents[i], element("agents", i)
		l.checkRunner(&a.Runner, path)
		if a.IsDefault() && !l.faulty[path+".user"] && !l.faulty[path+".labels"] {
			if defaults[""] || defaults[a.Forge] || a.Forge == "" && len(defaults) > 0 {
				l.reject(path, "a second default agent; give it a user or labels")
			}
			defaults[a.Forge] = true
		}
		if a.Name == "" {
			l.reject(path+".name", "missing")
		}
		l.unique(names, a.Name, path)
		if a.Forge != "" && !slices.Contains(forges, a.Forge) {
			l.reject(path+".forge", "unknown forge%s%s", quoted(a.Forge), suggest(a.Forge, forges))
		}
		if a.Token != "" && a.User == "" {
			l.reject(path+".user", "missing; it names the account that the token belongs to")
		}
		if a.Token != "" && a.Forge == "" && len(forges) > 1 {
			l.reject(path+".forge", "missing; with several forges it names the one that may be sent the token")
		}
	}
}

// checkRunner also anchors a relative program, which would otherwise be looked for in a checkout that an agent can change.
func (l *loader) checkRunner(r *Runner, path string) {
	path += ".command"
	if len(r.Command) == 0 && r.Kind == RunnerCommand {
		l.reject(path, "missing; the command runner needs it")
	}
	if len(r.Command) > 0 && strings.Contains(r.Command[0], "/") {
		var err error
		if r.Command[0], err = l.cleanPath(r.Command[0], l.written[path]); err != nil {
			l.reject(path, "%s", err)
		}
	}
}
