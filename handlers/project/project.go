package project

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"minh/config"
	"minh/forge"
	"minh/forge/view"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

// Project is one configured project.
type Project struct {
	forge.Project
	*Registry
	Dialect forge.Dialect
	View    *view.View
	// Repo is for reads that no rule makes. Writes go through a Pen.
	Repo forge.Reader

	host      *host
	delivered atomic.Int64
	// missed means that something could not be stored, so a sweep is owed.
	missed atomic.Bool
}

// Settings is self_maintenance as it applies to this project now.
func (p *Project) Settings() config.SelfMaintenance { return p.Config.Get().For(p.Forge, p.Path) }

// Ref names one of the project's issues in the store.
func (p *Project) Ref(issue int) store.Ref { return store.Ref{Project: p.Project, Number: issue} }

// Subject is a target as operators see it.
func (p *Project) Subject(t forge.Target) ops.Subject {
	return ops.Subject{Forge: p.Forge, Repo: p.Path, Target: p.Dialect.Short(t), URL: p.Dialect.URL(p.Path, t)}
}

// Remote is how git reaches the project as an agent's account. The zero Agent is minh.
func (p *Project) Remote(agent config.Agent) forge.Remote {
	return p.client(agent).Repo(p.Path).Remote()
}

func (p *Project) client(agent config.Agent) forge.Client {
	if agent.Token == "" || !agent.Serves(p.Forge) {
		return p.host.client
	}
	client, ok := p.host.agents.Load(agent.Token)
	if !ok {
		client, _ = p.host.agents.LoadOrStore(agent.Token, p.connect(p.host.Forge, agent.Token, p.host.http))
	}
	return client.(forge.Client)
}

// Hint stores that targets need a look, as a delivery would.
func (p *Project) Hint(ctx context.Context, targets ...forge.Target) error {
	return p.publish(ctx, p.String(), keysOf(targets)...)
}

// publish makes up for a failure with a sweep, since forges seldom send a delivery again.
func (p *Project) publish(ctx context.Context, group string, keys ...string) error {
	err := p.Store.Bus.Publish(ctx, group, keys...)
	if err != nil {
		p.missed.Store(true)
	}
	return err
}

// Deliver stores what a delivery says to look at, and reports false if that is nothing.
func (p *Project) Deliver(ctx context.Context, e forge.Event) (bool, error) {
	p.delivered.Store(time.Now().UnixNano())
	keys := eventKeys(e)
	if len(keys) == 0 {
		return false, nil
	}
	return true, p.publish(ctx, p.String(), keys...)
}

// LastDelivery is the later of the stored time and this process's own.
func (p *Project) LastDelivery(s store.Sweep) time.Time {
	if own := p.delivered.Load(); own != 0 && time.Unix(0, own).After(s.LastDelivery) {
		return time.Unix(0, own).UTC()
	}
	return s.LastDelivery
}

// Look is one look at a project: the rules' input, and the fuller forms of its two readers.
type Look struct {
	rules.Input
	Reader  *view.Reader
	Records store.Records
}

// Look reads through r, and the store's leader.
func (p *Project) Look(ctx context.Context, r *view.Reader) (Look, error) {
	me, err := p.host.client.Me(ctx)
	if err != nil {
		return Look{}, err
	}
	sweep, sweepErr := p.Store.Sweep(ctx, p.Project)
	control, err := p.Store.ControlCopy(ctx)
	cfg, now, records := p.Config.Get(), time.Now(), p.Store.Records(p.Project)
	return Look{
		Input: rules.Input{
			Now: now, Config: cfg, Project: p.Project, Dialect: p.Dialect, Me: me,
			Forge: r, Records: records, Since: sweep.Since(now, cfg.Janitor.Lookback), Hold: control.Hold(),
		},
		Reader: r, Records: records,
	}, cmp.Or(sweepErr, err)
}

// Fresh is the last look before a write. It bypasses the cache.
func (p *Project) Fresh(ctx context.Context) (Look, error) { return p.Look(ctx, p.View.Fresh()) }

// Sweeping brings all of r's view up to date, and returns a look that is cheap for many targets.
func (p *Project) Sweeping(ctx context.Context, r *view.Reader) (Look, view.Changes, error) {
	changes, err := r.Sweep(ctx)
	if err != nil {
		return Look{}, changes, err
	}
	look, err := p.Look(ctx, r)
	look.Records.FromCopy = true
	look.Input.Records = look.Records
	return look, changes, err
}

// With returns a look in which one issue's record is the given one.
func (l Look) With(issue int, state rules.IssueState) Look {
	l.Input.Records = pinned{l.Input.Records, issue, state}
	return l
}

type pinned struct {
	rules.Records
	issue int
	state rules.IssueState
}

func (p pinned) Issue(ctx context.Context, n int) (rules.IssueState, error) {
	if n == p.issue {
		return p.state, nil
	}
	return p.Records.Issue(ctx, n)
}

// Title is an issue's title as it may be shown outside the forge.
func Title(issue forge.Issue) string {
	if issue.Confidential {
		return ops.HiddenTitle
	}
	return issue.Title
}

// MRTitle is an MR's title as it may be shown outside the forge. One of minh's own repeats its issue's.
func (l Look) MRTitle(ctx context.Context, mr forge.MR) (string, error) {
	n, own := rules.OwnIssue(l.Input, mr)
	if !own {
		return mr.Title, nil
	}
	switch issue, err := l.Reader.Issue(ctx, n); {
	case err != nil && !errors.Is(err, forge.ErrNotFound):
		return "", err
	case issue.Confidential:
		return Title(issue), nil
	}
	return mr.Title, nil
}
