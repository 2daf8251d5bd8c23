// Package doctor checks a set-up, says how to mend what is wrong, and on request creates what a project lacks.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"

	"minh/config"
	"minh/handlers/agent"
	"minh/handlers/agent/prompt"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/slack"
)

// Outcome is how a check went. Only Fail keeps minh from doing what it is set to do.
type Outcome string

// The outcomes.
const (
	OK    Outcome = "ok"
	Fixed Outcome = "fixed"
	Skip  Outcome = "skip"
	Warn  Outcome = "warn"
	Fail  Outcome = "fail"
)

// Check is one finding.
type Check struct {
	About   string  `json:"about"` // "minh", a forge, or a project on one
	Name    string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Mend    string  `json:"mend,omitempty"` // empty where Detail says it
}

// Options is what to examine.
type Options struct {
	Config  *config.Live
	Connect project.Connect
	Fix     bool
	// Serving means that a service is running, and that Status is its own.
	Serving bool
	Status  func(context.Context) (ops.Status, error)
	// Waiting is told of a slow step, and Report of each finding.
	Waiting func(what string)
	Report  func(Check)
}

// exam is the checks about one thing.
type exam struct {
	Options
	cfg    *config.Config
	status ops.Status
	about  string
}

// Examine runs every check.
func Examine(ctx context.Context, o Options) {
	e := exam{Options: o, cfg: o.Config.Get(), about: "minh"}
	e.say("config", OK, cmp.Or(e.cfg.File, "from the environment"), "")
	e.status = e.store(ctx)
	e.agents(ctx)
	e.slack(ctx)
	for _, f := range e.cfg.Forges {
		if len(f.Projects) > 0 {
			e.forge(ctx, f)
		}
	}
}

func (e exam) say(name string, outcome Outcome, detail, mend string) {
	e.Report(Check{About: e.about, Name: name, Outcome: outcome, Detail: e.Config.Redact(detail), Mend: mend})
}

// judge reports err as a failure, or else the good news, and returns whether all is well.
func (e exam) judge(name string, err error, good, mend string) bool {
	if err != nil {
		e.say(name, Fail, err.Error(), mend)
	} else {
		e.say(name, OK, good, "")
	}
	return err == nil
}

func (e exam) store(ctx context.Context) ops.Status {
	where, mend := "embedded, in "+e.cfg.DataDir, "make data_dir a directory that this user can write, on a disk with room"
	if e.cfg.NATS.URL != "" {
		where, mend = "the server at nats.url", "check nats.url and its credentials, and that the server is 2.12 or later with JetStream on"
	}
	status, err := e.Status(ctx)
	switch {
	case e.Serving && !e.judge("service", err, "running on "+status.Host, "check that MINH_API_TOKEN, or api_token, is what the service was started with"):
		return status
	case !e.Serving:
		e.say("service", Skip, "not running", "")
	}
	if err == nil && !status.Ready {
		err = fmt.Errorf("%s: deliveries cannot be stored", where)
	}
	e.judge("nats", err, where, mend)
	if status.Paused != nil {
		e.say("pause", Warn, status.Paused.Reason, "run minh resume")
	}
	if status.Outage != nil {
		e.say("model", Fail, status.Outage.Reason, "mend the model's key or credit, then run minh resume")
	}
	for _, warning := range status.Warnings {
		e.say("service", Warn, warning, "")
	}
	return status
}

func (e exam) agents(ctx context.Context) {
	if !e.cfg.SelfMaintenance.Enabled {
		e.say("agent", Skip, "self_maintenance is off, so no agent or sandbox is needed", "")
		return
	}
	git, err := exec.LookPath("git")
	e.judge("git", err, git, "install git")
	host := agent.NewHost(e.Config.Get, e.Config.Redact, slog.New(slog.DiscardHandler))
	if kind, err := host.Sandbox(ctx); !e.sandbox(kind, err, os.Geteuid() == 0) {
		e.say("agent", Skip, "not checked without a sandbox", "")
		return
	}
	for _, a := range e.cfg.Agents {
		err := host.Check(ctx, a.Runner)
		if err == nil && a.Prompt != "" {
			err = prompt.CheckTemplate(a.Prompt)
		}
		e.runner(a.Name, a.Runner, err)
	}
	if e.merges() {
		r := e.cfg.SelfMaintenance.Reviewer.Runner
		e.runner("the reviewer", r, host.Check(ctx, r))
	}
}

// sandbox judges the sandbox that agents would get, and reports whether they can start.
func (e exam) sandbox(kind config.SandboxKind, err error, root bool) bool {
	switch {
	case kind == config.SandboxNone:
		e.say("sandbox", Warn, "none: agents can read minh's secrets", "install bubblewrap, and set sandbox.kind to auto")
	case kind == config.SandboxLandlock && root && err == nil:
		e.say("sandbox", Warn, "landlock, as root: agents can change the mode of any file that root owns", "run minh as a user of its own, or install bubblewrap")
	default:
		return e.judge("sandbox", err, string(kind), "install bubblewrap and allow user namespaces, or use a Linux kernel with Landlock")
	}
	return true
}

func (e exam) runner(name string, r config.Runner, err error) {
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	e.judge("agent", err, fmt.Sprintf("%s can start, with the %s runner", name, r.Kind), "")
}

// merges reports whether the gate runs in any project.
func (e exam) merges() bool {
	for _, f := range e.cfg.Forges {
		for path := range f.Projects {
			if e.cfg.For(f.Name, path).AutoMerge {
				return true
			}
		}
	}
	return false
}

func (e exam) slack(ctx context.Context) {
	if !slack.Enabled(e.cfg.Slack) {
		e.say("slack", Skip, "not configured", "")
		return
	}
	e.Waiting("Asking Slack")
	err := slack.Check(ctx, e.cfg.Slack)
	if err == nil {
		e.say("slack", OK, "the tokens, scopes and channel are in order", "")
		return
	}
	for fault := range strings.SplitSeq(err.Error(), "\n") {
		e.say("slack", Fail, fault, "")
	}
}
