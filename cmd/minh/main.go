// Command minh keeps issues and merge requests moving on GitLab, Forgejo and Gitea.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"minh/handlers/agent/sandbox"
	"minh/handlers/ops"
	"minh/rules"
	"minh/server/client"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const description = `minh keeps issues and merge requests moving on GitLab, Forgejo and Gitea.

To see what is stuck in a project, with no set-up and no change to it:

    MINH_TOKEN=... minh sweep https://code.example.com/acme/api`

type cli struct {
	globals

	Demo   demoCmd   `cmd:"" group:"Start" help:"Watch minh work on a simulated project. No account, network or cost."`
	Init   initCmd   `cmd:"" group:"Start" help:"Write a starting configuration for a project."`
	Doctor doctorCmd `cmd:"" group:"Start" help:"Check the set-up, and say how to mend it."`
	Serve  serveCmd  `cmd:"" group:"Start" help:"Run the service."`

	Status  statusCmd  `cmd:"" group:"Look" help:"Show what needs a person, health and spend."`
	Explain explainCmd `cmd:"" group:"Look" help:"Say what minh makes of an issue or merge request, and why."`
	History historyCmd `cmd:"" group:"Look" help:"List the janitor's actions."`
	Tasks   tasksCmd   `cmd:"" group:"Look" help:"List agents' tasks."`
	Logs    logsCmd    `cmd:"" group:"Look" help:"Print a task's transcript and stderr."`

	Sweep  sweepCmd  `cmd:"" group:"Act" help:"Run the janitor once; in dry-run unless told otherwise."`
	Start  runCmd    `cmd:"" group:"Act" name:"run" help:"Have agents work through issues under one budget."`
	Pause  pauseCmd  `cmd:"" group:"Act" help:"Stop every new task and forge write."`
	Resume resumeCmd `cmd:"" group:"Act" help:"End a pause, or a hold for a model outage."`
	Cancel cancelCmd `cmd:"" group:"Act" help:"Stop the work on an issue and park it, or end a run."`
	Retry  retryCmd  `cmd:"" group:"Act" help:"Give an issue a fresh start."`

	Token      tokenCmd      `cmd:"" group:"Connect" help:"Print the API token, or the dashboard's sign-in link."`
	MCP        mcpCmd        `cmd:"" group:"Connect" name:"mcp" help:"Serve the agent tools over stdio."`
	Completion completionCmd `cmd:"" group:"Connect" help:"Print a completion script for bash, zsh or fish."`
	Complete   completeCmd   `cmd:"" hidden:"" name:"__complete" passthrough:""`

	DemoAgent demoAgentCmd `cmd:"" hidden:"" name:"__demo-agent"`
}

func main() {
	sandbox.Main()
	os.Exit(execute(untilSignal(), os.Args[1:]))
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The second ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(exitFailure)
	}()
	return ctx
}

func newParser(c *cli) *kong.Kong {
	return kong.Must(c, kong.Name("minh"), kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.Vars{"version": "minh " + version(), "rules": strings.Join(rules.Names(), ",")})
}

func execute(ctx context.Context, args []string) int {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	}
	var c cli
	a := newApp(&c.globals)
	command, err := newParser(&c).Parse(args)
	if err != nil {
		help := "minh --help"
		if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context.Selected() != nil {
			help = "minh " + parse.Context.Selected().Name + " --help"
		}
		a.err.Printf("minh: %s (see %s)\n", err, help)
		return exitUsage
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err = errors.Join(command.Run(a), a.out.Err()); err == nil {
		return 0
	}
	text := a.redact(err.Error())
	switch {
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		text = "interrupted"
	case errors.Is(err, client.ErrUnauthorized):
		text += ": set MINH_API_TOKEN to the token that the service uses"
	}
	for line := range strings.SplitSeq(text, "\n") {
		a.err.Printf("minh: %s\n", line)
	}
	if errors.Is(err, ops.ErrInvalid) {
		return exitUsage
	}
	return exitFailure
}

// usage makes err the fault of what the user typed or configured.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError(err.Error())
}

func usageError(text string) error { return ops.Refuse(ops.ErrInvalid, text) }

// version is the tag or the commit that the binary was built from.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
