package review

import (
	"context"
	"maps"
	"time"

	"minh/forge"
	"minh/handlers/project"
	"minh/rules"
)

// remembered is Git for a first look. An MR that only waits for CI is not fetched at each poll.
type remembered struct {
	gate      *Gate
	project   *project.Project
	baseMoved bool
}

type diffKey struct {
	project    forge.Project
	head, base string
}

type measured struct {
	diff rules.Diff
	at   time.Time
}

func (r remembered) Inspect(ctx context.Context, mr forge.MR) (rules.Diff, error) {
	const maxAge = 10 * time.Minute
	g, key := r.gate, diffKey{r.project.Project, mr.Head, mr.Base}
	g.mu.Lock()
	maps.DeleteFunc(g.diffs, func(_ diffKey, m measured) bool { return time.Since(m.at) > maxAge })
	m, ok := g.diffs[key]
	g.mu.Unlock()
	if ok && !r.baseMoved {
		return m.diff, nil
	}
	diff, err := g.Git(r.project).Inspect(ctx, mr)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.diffs == nil {
			g.diffs = map[diffKey]measured{}
		}
		g.diffs[key] = measured{diff, time.Now()}
	}
	return diff, err
}
