package project

import (
	"context"
	"slices"
	"strings"
	"time"

	"minh/forge"
	"minh/rules"
)

// A key on the bus is a target's, or one of these and a value.
const (
	commitKey = "commit:"
	branchKey = "branch:"
	sweepKey  = "sweep:"
)

// hints is a batch's keys by kind.
type hints struct {
	targets           []forge.Target
	commits, branches []string
	sweeps            []string
	slow              bool // they came by the slow lane
}

func keysOf(targets []forge.Target) []string {
	keys := make([]string, len(targets))
	for i, t := range targets {
		keys[i] = t.Key()
	}
	return keys
}

func eventKeys(e forge.Event) (keys []string) {
	const longest = 1024 // past any commit or branch that a forge takes
	if e.Target.Number > 0 {
		keys = append(keys, e.Target.Key())
	}
	if e.Commit != "" && len(e.Commit) < longest {
		keys = append(keys, commitKey+e.Commit)
	}
	if e.Branch != "" && len(e.Branch) < longest {
		keys = append(keys, branchKey+e.Branch)
	}
	return keys
}

func parseHints(keys []string) (h hints) {
	for _, key := range keys {
		if t, ok := forge.ParseKey(key); ok {
			h.targets = append(h.targets, t)
		} else if commit, ok := strings.CutPrefix(key, commitKey); ok {
			h.commits = append(h.commits, commit)
		} else if branch, ok := strings.CutPrefix(key, branchKey); ok {
			h.branches = append(h.branches, branch)
		} else if id, ok := strings.CutPrefix(key, sweepKey); ok {
			h.sweeps = append(h.sweeps, id)
		}
	}
	return h
}

// issues numbers the issues that the hints could matter to: those named, those that a named MR
// is for, and those that a closed one blocked.
func (h hints) issues(ctx context.Context, p *Project, look Look, consumer string) (numbers []int, _ error) {
	for _, t := range h.targets {
		var unblocks bool
		var err error
		if t.Kind == forge.KindMR {
			var mr forge.MR
			var found bool
			if mr, found, err = look.Reader.MR(ctx, t.Number); found {
				numbers = append(numbers, rules.IssuesOf(look.Input, mr)...)
				// Where issues and MRs share their numbers, either can block.
				unblocks = mr.State != forge.MROpen && p.Dialect.Short(t) == p.Dialect.Short(forge.IssueTarget(t.Number))
			}
		} else {
			var open bool
			_, open, err = look.Reader.OpenIssue(ctx, t.Number)
			numbers, unblocks = append(numbers, t.Number), !open
		}
		if err == nil && unblocks {
			var woken []int
			woken, err = dependents(ctx, p, look, consumer, t.Number)
			numbers = append(numbers, woken...)
		}
		if err != nil {
			return nil, err
		}
	}
	return numbers, nil
}

// dependents numbers the project's issues that wait for blocker, and wakes those in other projects.
func dependents(ctx context.Context, p *Project, look Look, consumer string, blocker int) (numbers []int, _ error) {
	if _, err := look.Reader.OpenIssues(ctx); err != nil { // brings this project's view up to date
		return nil, err
	}
	native, err := look.Reader.Dependents(ctx, blocker)
	links := slices.Concat(native, describedDependents(p, look.Input, blocker))
	for _, link := range links {
		switch other, ok := p.Get(forge.Project{Forge: p.Forge, Path: link.Path}); {
		case !ok || !link.Open || link.Number == 0:
		case other.Project == p.Project:
			numbers = append(numbers, link.Number)
		default:
			if err := p.Store.Bus.Schedule(ctx, consumer, other.String(), time.Now(), forge.IssueTarget(link.Number).Key()); err != nil {
				return nil, err
			}
		}
	}
	return numbers, err
}

// describedDependents lists the issues whose description names one of p's as a blocker. It goes by
// what each view has already, so that no project waits for another.
func describedDependents(p *Project, in rules.Input, blocker int) (links []forge.Link) {
	for _, other := range p.All() {
		if other.Forge != p.Forge {
			continue
		}
		in.Project = other.Project
		for _, issue := range other.View.LastOpenIssues() {
			if rules.WaitsFor(in, issue, p.Path, blocker) {
				links = append(links, forge.Link{Path: other.Path, Number: issue.Number, Open: true})
			}
		}
	}
	return links
}

// mrs numbers the MRs that the hints could matter to: those named, those whose CI or branch
// changed, and minh's own whose issue did. A push to their base is left to the slow lane.
func (h hints) mrs(ctx context.Context, p *Project, look Look, e Examiner) (numbers []int, err error) {
	watcher, watches := e.(BaseWatcher)
	if watches && h.slow && len(h.branches) > 0 {
		if numbers, err = watcher.Pushed(ctx, p, look, h.branches); err != nil {
			return nil, err
		}
	}
	// Most events are about issues that minh has never worked on, and need no look at the MRs.
	search := len(h.commits)+len(h.branches) > 0
	for _, t := range h.targets {
		if t.Kind == forge.KindMR {
			numbers = append(numbers, t.Number)
		} else if !search {
			record, err := look.Records.Whole(ctx, t.Number)
			if search = record.Touched; err != nil {
				return nil, err
			}
		}
	}
	if !search {
		return numbers, nil
	}
	open, err := look.Reader.OpenMRs(ctx)
	if err != nil {
		return nil, err
	}
	var bases []string
	for _, mr := range open {
		issue, own := rules.OwnIssue(look.Input, mr)
		if slices.Contains(h.commits, mr.Head) || slices.Contains(h.branches, mr.Branch) && !mr.Fork ||
			own && slices.Contains(h.targets, forge.IssueTarget(issue)) {
			numbers = append(numbers, mr.Number)
		}
		if watches && !h.slow && own && slices.Contains(h.branches, mr.Base) && !slices.Contains(bases, branchKey+mr.Base) {
			bases = append(bases, branchKey+mr.Base)
		}
	}
	return numbers, p.Store.Bus.Schedule(ctx, e.Name(), p.String()+slowLane, time.Now(), bases...)
}
