package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"minh/cmd/minh/internal/discover"
	"minh/cmd/minh/internal/doctor"
	"minh/config"
	"minh/forge"
	"minh/forge/transport"
	"minh/handlers"
	"minh/handlers/ops"
	"minh/handlers/project"
)

// forgeTokenVariable holds the access token for a project that no configuration names.
const forgeTokenVariable = "MINH_TOKEN"

// unconfigured returns the arguments if they are URLs of projects that minh does not look after.
// One that it does look after is always swept on its own store, where its rails and the pause are.
func (c sweepCmd) unconfigured(ctx context.Context, a *app) ([]discover.Address, error) {
	var addresses []discover.Address
	for _, arg := range c.Projects {
		if strings.Contains(arg, "://") {
			address, err := discover.Parse(arg)
			if err != nil {
				return nil, usage(err)
			}
			addresses = append(addresses, address)
		}
	}
	if addresses == nil {
		return nil, nil
	}
	known, err := c.projectURLs(ctx, a)
	if err != nil {
		return nil, err
	}
	addresses = slices.DeleteFunc(addresses, func(address discover.Address) bool { return slices.ContainsFunc(known, address.Within) })
	switch {
	case len(addresses) == 0:
		return nil, nil
	case len(addresses) < len(c.Projects):
		return nil, usageError(addresses[0].String() + " is not a configured project: sweep it in a command of its own")
	}
	return addresses, nil
}

// projectURLs lists the projects of the running service, or else of the configuration.
func (c sweepCmd) projectURLs(ctx context.Context, a *app) (urls []string, _ error) {
	service, err := c.running(a)
	if err != nil {
		return nil, err
	}
	if service != nil {
		status, err := service.Status(ctx)
		for _, p := range status.Projects {
			urls = append(urls, p.URL)
		}
		return urls, err
	}
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	for _, f := range cfg.Forges {
		for path := range f.Projects {
			urls = append(urls, f.URL+"/"+path)
		}
	}
	return urls, nil
}

// sweepAddresses sweeps projects by URL. Janitor settings from a file or the environment still apply.
func sweepAddresses(ctx context.Context, a *app, addresses []discover.Address, request ops.SweepRequest) (report ops.SweepReport, _ error) {
	token := strings.TrimSpace(os.Getenv(forgeTokenVariable))
	if token == "" {
		return report, usageError(fmt.Sprintf("%s is not a configured project: set %s to an access token that can read it", addresses[0], forgeTokenVariable))
	}
	loaded, err := a.load()
	if err != nil {
		return report, err
	}
	f, err := forgeOf(ctx, addresses, request.Mode)
	if err != nil {
		return report, err
	}
	f.Token = config.Secret(token)

	cfg := *loaded
	cfg.Forges, cfg.SelfMaintenance.Enabled = []config.Forge{f}, false
	// An agent's token belongs to a configured forge, and is sent to no other.
	cfg.Agents = slices.Clone(cfg.Agents)
	for i := range cfg.Agents {
		cfg.Agents[i].Token = ""
	}
	var dir string
	if request.Mode == config.AutoHeal {
		dir = filepath.Join(cfg.DataDir, "sweeps", project.Digest(f.URL))
	}
	request.Projects = nil
	err = a.withOwnStore(ctx, cfg, dir, func(s *handlers.Service) (err error) {
		report, err = s.Sweep(ctx, request)
		return err
	})
	if len(report.Errors) > 0 && len(addresses) == 1 {
		if cause := noAccess(ctx, f); cause != "" {
			report.Errors = []string{a.redact(cause)}
		}
	}
	return report, err
}

// noAccess puts the two commonest first mistakes in plain words. It returns "" for any other.
func noAccess(ctx context.Context, f config.Forge) string {
	path := slices.Collect(maps.Keys(f.Projects))[0]
	switch _, err := connect(f, f.Token, transport.NewClient(transport.Options{})).Repo(path).Info(ctx); {
	case errors.Is(err, forge.ErrDenied):
		return fmt.Sprintf("%s refused %s (%s): make a token with %s at %s", f.URL, forgeTokenVariable, err, doctor.Scopes(f.Kind), doctor.TokenPage(f.Kind, f.URL))
	case errors.Is(err, forge.ErrNotFound):
		return fmt.Sprintf("%s was not found on %s: check the path, and that the account of %s can see it", path, f.URL, forgeTokenVariable)
	}
	return ""
}

// forgeOf finds the one forge that all the addresses are on.
func forgeOf(ctx context.Context, addresses []discover.Address, mode config.Mode) (config.Forge, error) {
	several := usageError("the URLs are on different forges, and " + forgeTokenVariable + " belongs to one: sweep each forge in a command of its own")
	f := config.Forge{Projects: map[string]config.Project{}}
	if slices.ContainsFunc(addresses, func(a discover.Address) bool { return !a.SameHost(addresses[0]) }) {
		return f, several
	}
	for _, address := range addresses {
		p, err := address.Probe(ctx)
		if err != nil {
			return f, err
		}
		if f.URL != "" && f.URL != p.Base {
			return f, several
		}
		f.Name, f.Kind, f.URL = string(p.Kind), p.Kind, p.Base
		if mode == config.AutoHeal {
			p.Path = strings.ToLower(p.Path) // so that another spelling meets the same rails
		}
		if _, listed := f.Project(p.Path); !listed {
			f.Projects[p.Path] = config.Project{}
		}
	}
	return f, nil
}
