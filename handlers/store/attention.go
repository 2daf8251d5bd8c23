package store

import (
	"context"
	"slices"
	"time"

	"minh/forge"
	"minh/handlers/ops"
)

// Note is something that needs a person, as one rule, dispatch or the gate sees it.
type Note struct {
	ops.Attention
	Cause string `json:"cause,omitempty"`
	// Told and ToldDry are the causes that a flag last announced in each mode.
	Told    string `json:"told,omitempty"`
	ToldDry string `json:"told_dry,omitempty"`
}

// Notes is what one consumer has put before people in one project, by target number.
type Notes struct {
	store  *Store
	prefix string
}

// Notes returns a consumer's notes on a project.
func (s *Store) Notes(by string, p forge.Project) Notes { return Notes{s, by + " " + p.String()} }

// Numbers lists the targets that have a note.
func (n Notes) Numbers(ctx context.Context) ([]int, error) {
	err := n.store.attention.copy.Loaded(ctx)
	return n.store.noteKeys.numbers(n.prefix, func(key string) bool {
		_, ok := n.store.attention.copy.Get(key)
		return ok
	}), err
}

// Get reads this process's copy of a note.
func (n Notes) Get(ctx context.Context, number int) (Note, bool, error) {
	err := n.store.attention.copy.Loaded(ctx)
	note, ok := n.store.attention.copy.Get(numbered(n.prefix, number))
	return note, ok, err
}

// Raise lists a target as needing a person. Its date stays for as long as the cause does.
func (n Notes) Raise(ctx context.Context, number int, a ops.Attention, cause string) (Note, error) {
	apply := func(note *Note) error {
		if a.Since = note.Since; note.Cause != cause || note.Kind != a.Kind {
			a.Since = time.Now().UTC()
		}
		note.Attention, note.Cause = a, cause
		return nil
	}
	old, _, err := n.Get(ctx, number)
	if same := old; err != nil || apply(&same) == nil && same == old {
		return old, err
	}
	return n.Update(ctx, number, apply)
}

// Update changes a note by compare-and-set.
func (n Notes) Update(ctx context.Context, number int, change func(*Note) error) (Note, error) {
	return n.store.attention.Update(ctx, numbered(n.prefix, number), change)
}

// Clear takes a target off the list.
func (n Notes) Clear(ctx context.Context, number int) error {
	if _, ok, err := n.Get(ctx, number); !ok {
		return err
	}
	return n.store.attention.Delete(ctx, numbered(n.prefix, number))
}

// Attention lists all that needs a person and that show admits, newest first.
func (s *Store) Attention(ctx context.Context, show func(ops.Attention) bool) ([]ops.Attention, error) {
	if err := s.attention.copy.Loaded(ctx); err != nil {
		return nil, err
	}
	all := []ops.Attention{}
	for _, note := range s.attention.copy.All() {
		if show(note.Attention) {
			all = append(all, note.Attention)
		}
	}
	slices.SortFunc(all, func(a, b ops.Attention) int { return b.Since.Compare(a.Since) })
	return all, nil
}
