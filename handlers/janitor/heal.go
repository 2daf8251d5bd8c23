package janitor

import (
	"context"
	"errors"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/rules"
)

// healer is the effect that writes to the forge.
type healer struct {
	*Janitor
	limit writeCap
	// allowed is asked again just before the write, since the kill switch may have been thrown.
	allowed func(*config.Config) bool
}

// errNeedless ends an action without using up its window.
var errNeedless = errors.New("a fresh read made the action unnecessary")

func (h healer) heal(ctx context.Context, f finding) (entry ops.Entry, err error) {
	n, cfg := f.target.Number, h.Config.Get().Janitor
	if err := errors.Join(h.Store.Notes(f.rule.Name, f.Project.Project).Clear(ctx, n), h.Store.MayWrite(ctx)); err != nil {
		return entry, err
	}
	if err := h.windows.check(ctx, f.window); err != nil {
		return entry, err
	}
	pen, leased, err := f.PenSoon(ctx, n)
	if errors.Is(err, project.ErrBusy) {
		err = &held{railBusy, time.Now().Add(5 * time.Second)}
	}
	if err != nil {
		return entry, err
	}
	defer pen.Release()

	if err := h.limit.spend(ctx, 1, cfg.MaxActionsPerSweep); err != nil {
		return entry, err
	}
	err = h.windows.use(ctx, f.window, cfg.Window, func() error {
		entry, err = h.act(leased, pen, f)
		return err
	})
	pen.Release()
	if err == nil {
		if f.rule.Restarts {
			err = f.Hint(ctx, f.target)
		}
		return entry, err
	}
	if refundErr := h.limit.spend(ctx, -1, 0); !errors.Is(err, errNeedless) {
		return entry, errors.Join(err, refundErr)
	}
	return h.record(ctx, "", entry)
}

// act decides again on a fresh read, and then writes.
func (h healer) act(ctx context.Context, pen project.Pen, f finding) (ops.Entry, error) {
	look, err := f.Fresh(ctx)
	if err != nil {
		return ops.Entry{}, err
	}
	state, err := look.Records.Issue(ctx, f.target.Number)
	if err != nil {
		return ops.Entry{}, err
	}
	if state.Bounce != nil {
		return ops.Entry{}, &held{railBusy, time.Now().Add(actionTime)}
	}
	wanted := f.Action
	if f.Decision, err = f.rule.Decide(ctx, look.Input, f.target.Number); err != nil {
		return ops.Entry{}, err
	}
	if !h.allowed(h.Config.Get()) {
		return ops.Entry{}, &held{rail: "janitor.enabled"}
	}
	if f.Action != wanted {
		f.Action, f.Reason = rules.Noop, "no "+string(wanted)+" needed after all: "+f.Reason
		return f.entry(), errNeedless
	}
	marker := "janitor-" + project.Digest(f.rule.Name, f.Cause)
	if f.Action != rules.Close {
		return h.restart(ctx, pen, f, marker)
	}
	if err := pen.Say(ctx, f.target, marker, f.Comment); err != nil {
		return ops.Entry{}, err
	}
	if err := closeIssue(ctx, pen, f); err != nil {
		return ops.Entry{}, err
	}
	return h.record(ctx, "", f.entry())
}

// closeIssue asks after an error whether the forge did it all the same: no later look would record it.
func closeIssue(ctx context.Context, pen project.Pen, f finding) error {
	err := pen.Close(ctx, f.target)
	if err != nil && !errors.Is(err, forge.ErrRefused) {
		if issue, readErr := f.Repo.Issue(ctx, f.target.Number); readErr == nil && !issue.Open {
			return nil
		}
	}
	return err
}
