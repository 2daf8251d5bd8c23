package main

import (
	"context"
	"errors"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"minh/handlers"
	"minh/handlers/agent/docs"
	"minh/handlers/agent/tools"
)

type mcpCmd struct {
	Project string `placeholder:"PATH" help:"The project whose issues are read, if several are configured."`
	remote
}

func (mcpCmd) Help() string {
	return `Inside a task this relays to the task's own tools. Outside, search_docs searches the working directory or Weaviate, get_issue_detail reads the configured project, and close_issue is refused.

    claude mcp add minh -- minh mcp --config /etc/minh/minh.yaml`
}

func (c mcpCmd) Run(ctx context.Context, a *app) error {
	if url, token := os.Getenv("MINH_MCP_URL"), os.Getenv("MINH_MCP_TOKEN"); url != "" && token != "" {
		return unlessStopped(ctx, tools.Relay(ctx, url, token, &mcp.StdioTransport{}))
	}
	cfg, err := a.load()
	if err != nil {
		return err
	}
	run := func(b tools.Backend) error {
		if b.Docs == nil {
			b.Docs = docs.NewIndex(".")
		}
		b.Health = func(ctx context.Context) (tools.Health, error) { return c.health(ctx, a) }
		return unlessStopped(ctx, tools.NewServer(b, version()).Run(ctx, &mcp.StdioTransport{}))
	}
	if c.Project == "" && cfg.RequireProjects() != nil {
		var b tools.Backend
		if cfg.Docs.Weaviate.URL != "" {
			b.Docs = docs.NewWeaviate(cfg.Docs.Weaviate, nil)
		}
		return run(b)
	}
	// A session can last all day, and must not keep the service from its store.
	return a.withOwnStore(ctx, *cfg, "", func(s *handlers.Service) error {
		b, err := s.Tools(c.Project)
		if err != nil {
			return err
		}
		return run(b)
	})
}

// health is the running service's, which is looked for afresh each time.
func (c mcpCmd) health(ctx context.Context, a *app) (tools.Health, error) {
	service, err := c.service(a)
	if errors.Is(err, errNoService) {
		return tools.Health{Version: version(), Problems: []string{"no minh service is running"}}, nil
	}
	if err != nil {
		return tools.Health{}, err
	}
	s, err := service.Status(ctx)
	h := tools.Health{Ready: s.Ready, Host: s.Host, Version: s.Version, Paused: s.Paused != nil, Running: s.Running, Queued: s.Queued, Problems: s.Warnings}
	if s.Outage != nil {
		h.Hold = s.Outage.Reason
	}
	return h, err
}
