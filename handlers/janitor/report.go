package janitor

import (
	"context"
	"errors"
	"fmt"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// reporter is the effects that write to no forge: flags, and all of dry-run.
type reporter struct {
	*Janitor
	look project.Look
}

// rehearse records a write that would have been made.
func (r reporter) rehearse(ctx context.Context, f *finding) (entry ops.Entry, err error) {
	// A rule that heals by itself needs no person, whatever a manual sweep finds.
	if cfg := r.look.Config.Janitor; Mode(cfg, f.rule.Name, cfg.Mode) == config.DryRun {
		if _, err := r.raise(ctx, f, ops.AttentionFinding); err != nil {
			return entry, err
		}
	}
	err = r.windows.use(ctx, f.window, r.look.Config.Janitor.Window, func() error {
		entry, err = r.record(ctx, "", f.entry())
		return err
	})
	return entry, err
}

// flag lists a target as needing a person, and announces each cause once.
func (r reporter) flag(ctx context.Context, f *finding) (entry ops.Entry, err error) {
	// A window of its own, so that a flag never delays the write that may follow it.
	window, length := "flag "+f.window, r.look.Config.Janitor.Window
	if f.Cause == rules.CauseMaxHeals {
		// The three rules share this cause, which only a success or a fresh start ends.
		window, length = fmt.Sprint("max-heals ", r.look.Config.Janitor.MaxHeals, " ", f.window), store.Retention
		// The last restart gets its whole window to work.
		if err := r.windows.check(ctx, f.window); err != nil {
			return entry, errors.Join(err, f.notes().Clear(ctx, f.target.Number))
		}
	}
	kind := ops.AttentionFlag
	switch f.rule.Name {
	case rules.ReadyToMerge:
		kind = ops.AttentionReady
	case rules.ZeroOutputSuccess:
		kind = ops.AttentionBailed
	}
	told := func(n *store.Note) *string {
		if f.mode == config.DryRun {
			return &n.ToldDry
		}
		return &n.Told
	}
	note, err := r.raise(ctx, f, kind)
	if err != nil {
		return entry, err
	}
	cause := project.Digest(f.Cause)
	if *told(&note) == cause {
		return entry, &held{rail: railFlag}
	}
	err = r.windows.use(ctx, window, length, func() error {
		entry = f.entry()
		entry.Confidential = note.Title == ops.HiddenTitle
		if entry, err = r.record(ctx, "", entry); err != nil {
			return err
		}
		_, err = f.notes().Update(ctx, f.target.Number, func(n *store.Note) error {
			if n.Kind == "" {
				return bus.Unchanged
			}
			*told(n) = cause
			return nil
		})
		return err
	})
	return entry, err
}

func (r reporter) raise(ctx context.Context, f *finding, kind ops.AttentionKind) (store.Note, error) {
	a := ops.Attention{Kind: kind, Subject: f.Subject(f.target), Rule: f.rule.Name, Action: f.Action, Reason: f.Reason}
	if f.target.Kind == forge.KindMR {
		mr, _, err := r.look.Reader.OpenMR(ctx, f.target.Number)
		if err == nil {
			a.Title, err = r.look.MRTitle(ctx, mr)
		}
		if err != nil {
			return store.Note{}, err
		}
	} else {
		issue, _, err := r.look.Reader.OpenIssue(ctx, f.target.Number)
		if a.Title = project.Title(issue); err != nil {
			return store.Note{}, err
		}
	}
	return f.notes().Raise(ctx, f.target.Number, a, f.Cause)
}
