package store

import (
	"context"
	"time"

	"minh/forge"
	"minh/handlers/ops"
)

// abandonedAfter is how long a project or a rule may be out of the configuration and still find its records.
const abandonedAfter = 30 * 24 * time.Hour

// Prune removes the records that have no age limit and that nothing looks after any more: those of
// projects that are not configured here and that no replica sweeps, and old notes that are not shown.
func (s *Store) Prune(ctx context.Context, configured func(forge.Project) bool, shown func(ops.Attention) bool) error {
	if err := s.sweeps.copy.Loaded(ctx); err != nil {
		return err
	}
	abandoned := func(p forge.Project) bool {
		sweep, _ := s.sweeps.copy.Get(p.String())
		return !configured(p) && time.Since(sweep.Started) > abandonedAfter
	}
	for key, issue := range s.issues.copy.All() {
		if !abandoned(parseRef(key).Project) {
			continue
		}
		if issue.Active != nil {
			if err := s.bundles.Delete(ctx, issue.Active.ID); err != nil {
				return err
			}
		}
		if err := s.issues.Delete(ctx, key); err != nil {
			return err
		}
	}
	for key, note := range s.attention.copy.All() {
		p := forge.Project{Forge: note.Forge, Path: note.Repo}
		if abandoned(p) || configured(p) && !shown(note.Attention) && time.Since(note.Since) > abandonedAfter {
			if err := s.attention.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
