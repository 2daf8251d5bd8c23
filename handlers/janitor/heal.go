package janitor

import (
	"context"
	"errors"
	"strconv"
	"time"

	"minh/config"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/rules"
)

// busyWait is how soon to come back to an issue on which something else is being written.
const busyWait = 5 * time.Second

// healer is the effect that writes to the forge.
type healer struct {
	*Janitor
	limit writeCap
	// allowed is asked again just before the write, since the kill switch may have been thrown.
	allowed func(*config.Config) bool
}

// errNeedless ends an action without using up its window.
var errNeedless = errors.New("a fresh read made the action unnecessary")

func (h healer) heal(ctx context.Context, f *finding) (entry ops.Entry, err error) {
	n, cfg := f.target.Number, h.Config.Get().Janitor
	if err := errors.Join(f.notes().Clear(ctx, n), h.Store.MayWrite(ctx)); err != nil {
		return entry, err
	}
	if err := h.windows.check(ctx, f.window); err != nil {
		return entry, err
	}
	pen, leased, err := f.PenSoon(ctx, n)
	if errors.Is(err, project.ErrBusy) {
		err = &held{railBusy, time.Now().Add(busyWait)}
	}
	if err != nil {
		return entry, err
	}
	defer pen.Release()

	err = h.windows.use(ctx, f.window, cfg.Window, func() error {
		if err := h.limit.spend(ctx, 1, cfg.MaxActionsPerSweep); err != nil {
			return err
		}
		// An unfinished action counts, or a forge that lets nothing be put back would lose every label.
		if entry, err = h.act(leased, pen, f); err != nil && !errors.Is(err, errUnfinished) {
			return errors.Join(err, h.limit.spend(ctx, -1, 0))
		}
		return err
	})
	pen.Release()
	switch {
	case errors.Is(err, errNeedless):
		return h.record(ctx, "", f.entry())
	case err != nil:
		return entry, err
	}
	// Dispatch has kept off the issue meanwhile, and the forge's own event may be lost.
	return entry, f.Hint(ctx, f.target)
}

// act decides again on a fresh read, and then writes.
func (h healer) act(ctx context.Context, pen project.Pen, f *finding) (ops.Entry, error) {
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
	if f.Action != wanted {
		f.Action, f.Reason = rules.Noop, "no "+string(wanted)+" needed after all: "+f.Reason
		return ops.Entry{}, errNeedless
	}
	if !h.allowed(h.Config.Get()) {
		return ops.Entry{}, &held{rail: railOff}
	}
	i, err := h.begin(ctx, pen, f, marker(f, state))
	switch {
	case err != nil:
		return ops.Entry{}, err
	case f.Action == rules.Close:
		return i.close(ctx, pen)
	}
	return i.bounce(ctx, pen.Finishing())
}

// marker names an action's comment. It stays the same until the action succeeds, so one that keeps
// failing leaves one comment, though that comment is itself a change to an idle issue.
func marker(f *finding, state rules.IssueState) string {
	if f.rule.Restarts {
		return "janitor-" + project.Digest(f.window, strconv.Itoa(state.Heals))
	}
	return "janitor-" + project.Digest(f.rule.Name, f.Cause)
}
