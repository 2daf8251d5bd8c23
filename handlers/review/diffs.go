package review

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/project"
	"minh/rules"
)

// diffs remembers what git said of one project's open MRs, so that one that only waits costs no fetch.
// Nothing is written, and no task starts, on its word alone.
type diffs struct {
	mu  sync.Mutex
	mrs map[int]measured
}

// measured holds for one head and one target branch.
type measured struct {
	rules.Diff
	head, target string
}

func (g *Gate) diffsOf(p *project.Project) *diffs {
	d, ok := g.diffs.Load(p.Project)
	if !ok {
		d, _ = g.diffs.LoadOrStore(p.Project, &diffs{mrs: map[int]measured{}})
	}
	return d.(*diffs)
}

func (d *diffs) get(mr forge.MR) (_ rules.Diff, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.mrs[mr.Number]
	return m.Diff, m.head == mr.Head && m.target == mr.Base
}

func (d *diffs) put(mr forge.MR, diff rules.Diff) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mrs[mr.Number] = measured{diff, mr.Head, mr.Base}
}

func (d *diffs) forget(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.mrs, n)
}

// keep forgets all but these MRs.
func (d *diffs) keep(open []forge.MR) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.mrs, func(n int, _ measured) bool {
		return !slices.ContainsFunc(open, func(mr forge.MR) bool { return mr.Number == n })
	})
}

// Git measures a project's MRs afresh.
func (g *Gate) Git(p *project.Project) *checkout.Mirror {
	return g.Checkouts.Mirror(p.Project, p.Remote(config.Agent{}))
}

// inspector is a function as rules.Git.
type inspector func(context.Context, forge.MR) (rules.Diff, error)

func (f inspector) Inspect(ctx context.Context, mr forge.MR) (rules.Diff, error) { return f(ctx, mr) }

// recall is git for a first look.
func (m *watched) recall(ctx context.Context, mr forge.MR) (rules.Diff, error) {
	if known, ok := m.diffs.get(mr); ok {
		return known, nil
	}
	diff, err := m.measure(ctx, mr)
	if m.listed && errors.Is(err, forge.ErrHeadMoved) {
		err = errListedHead
	}
	return diff, err
}

// measure is git for the last look, which later first looks then agree with.
func (m *watched) measure(ctx context.Context, mr forge.MR) (rules.Diff, error) {
	diff, err := m.mirror.Inspect(ctx, mr)
	if err != nil {
		m.diffs.forget(mr.Number)
		return diff, err
	}
	m.diffs.put(mr, diff)
	return diff, nil
}

// Pushed implements project.BaseWatcher.
func (g *Gate) Pushed(ctx context.Context, p *project.Project, look project.Look, branches []string) ([]int, error) {
	mrs, err := ownMRs(ctx, look)
	if err != nil {
		return nil, err
	}
	return g.follow(ctx, p, slices.DeleteFunc(mrs, func(mr forge.MR) bool { return !slices.Contains(branches, mr.Base) }))
}

// follow brings what is remembered of some MRs up to the tips of their target branches, with one fetch
// for each branch. It numbers those that have come into conflict or out of it, or that git cannot place.
func (g *Gate) follow(ctx context.Context, p *project.Project, mrs []forge.MR) (changed []int, _ error) {
	byBase := map[string][]forge.MR{}
	for _, mr := range mrs {
		byBase[mr.Base] = append(byBase[mr.Base], mr)
	}
	known, mirror := g.diffsOf(p), g.Git(p)
	for base, mrs := range byBase {
		tip, err := mirror.Fetch(ctx, base)
		if errors.Is(err, checkout.ErrNoBranch) {
			continue
		} else if err != nil {
			return nil, err
		}
		spared := sparedBy(ctx, mirror, tip)
		for _, mr := range mrs {
			old, ok := known.get(mr)
			now := old
			if now.Base = tip; !ok || !spared(old) {
				if now, err = mirror.Measure(ctx, mr, tip); project.Unreachable(err) {
					return nil, err
				} else if err != nil { // its own examination says why
					known.forget(mr.Number)
					changed = append(changed, mr.Number)
					continue
				}
			}
			if known.put(mr, now); now.Conflict != old.Conflict {
				changed = append(changed, mr.Number)
			}
		}
	}
	return changed, nil
}

// sparedBy returns a test of whether a measurement still holds now that its target branch is at tip.
func sparedBy(ctx context.Context, mirror *checkout.Mirror, tip string) func(rules.Diff) bool {
	since := map[string][]rules.FileChange{tip: nil}
	return func(m rules.Diff) bool {
		files, ok := since[m.Base]
		if !ok {
			var err error
			if files, err = mirror.Changes(ctx, m.Base, tip); err == nil { // else the MR is measured in full
				since[m.Base], ok = files, true
			}
		}
		return ok && !rules.Overlap(m.Files, files)
	}
}
