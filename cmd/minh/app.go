package main

import (
	"cmp"
	"log/slog"
	"os"
	"os/user"

	"github.com/alecthomas/kong"

	"minh/cmd/minh/internal/logging"
	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/rules"
)

// globals are the flags of every command.
type globals struct {
	Config    string           `short:"c" placeholder:"FILE" help:"The configuration; minh.yaml if there is one."`
	LogFormat string           `enum:"text,json" default:"text" placeholder:"FORMAT" help:"The log's format: text or json."`
	LogLevel  *string          `enum:"debug,info,warn,error" placeholder:"LEVEL" help:"debug, info, warn or error. The service logs at info, other commands not at all."`
	Version   kong.VersionFlag `help:"Print the version."`
}

// output is the flag of the commands that print data.
type output struct {
	JSON bool `help:"Print JSON."`
}

// app is what every command runs with.
type app struct {
	*globals
	out, err *term.Printer
	// live is nil until a command has settings. The log and errors are redacted by it.
	live *config.Live
}

func newApp(g *globals) *app {
	return &app{globals: g, out: term.New(os.Stdout, os.Getenv), err: term.New(os.Stderr, os.Getenv)}
}

// source is the file and the environment, with any further variables on top.
func (a *app) source(variables ...string) config.Source {
	return config.Source{File: a.Config, Environ: append(os.Environ(), variables...), Rules: rules.Names()}
}

// load reads settings that do not reload.
func (a *app) load(variables ...string) (*config.Config, error) {
	cfg, err := config.Load(a.source(variables...))
	if err != nil {
		return nil, usage(err)
	}
	a.live = config.Fixed(cfg)
	return cfg, nil
}

func (a *app) redact(s string) string {
	if a.live == nil {
		return s
	}
	return a.live.Redact(s)
}

// log is the service's log.
func (a *app) log() *slog.Logger {
	var level slog.Level
	if a.LogLevel != nil {
		_ = level.UnmarshalText([]byte(*a.LogLevel)) // the flag takes only names of levels
	}
	return logging.New(os.Stderr, logging.Options{JSON: a.LogFormat == "json", Level: level, Redact: a.redact})
}

// quietLog is for commands whose output is the point: it is silent unless --log-level is given.
func (a *app) quietLog() *slog.Logger {
	if a.LogLevel == nil {
		return slog.New(slog.DiscardHandler)
	}
	return a.log()
}

// operatorName says who gave an order.
func operatorName() string {
	name := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return cmp.Or(name, "an operator") + " (command line)"
}
