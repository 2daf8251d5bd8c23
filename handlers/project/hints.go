package project

import (
	"context"
	"slices"
	"strconv"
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
		if t.Kind == forge.KindMR {
			mr, ok, err := look.Reader.MR(ctx, t.Number)
			if err != nil {
				return nil, err
			}
			if ok {
				numbers = append(numbers, rules.IssuesOf(look.Input, mr)...)
			}
			continue
		}
		numbers = append(numbers, t.Number)
		_, open, err := look.Reader.OpenIssue(ctx, t.Number)
		if err == nil && !open {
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
	open, err := look.Reader.OpenIssues(ctx)
	if err != nil {
		return nil, err
	}
	number := strconv.Itoa(blocker)
	for _, issue := range open {
		if strings.Contains(issue.Body, number) && rules.WaitsFor(look.Input, issue, blocker) {
			numbers = append(numbers, issue.Number)
		}
	}
	links, err := look.Reader.Dependents(ctx, blocker)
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

// mrs numbers the MRs that the hints could matter to: those named, those whose CI or branch
// changed, and minh's own whose issue did. A push to their base is left to the slow lane.
func (h hints) mrs(ctx context.Context, p *Project, look Look, e Examiner) (numbers []int, err error) {
	watcher, watches := e.(BaseWatcher)
	if watches && h.slow && len(h.branches) > 0 {
		if numbers, err = watcher.Pushed(ctx, p, look, h.branches); err != nil {
			return nil, err
		}
	}
	for _, t := range h.targets {
		if t.Kind == forge.KindMR {
			numbers = append(numbers, t.Number)
		}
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
