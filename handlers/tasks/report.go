package tasks

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// Report records another system's task. Reports may repeat or come out of order: one that has ended stays so.
func Report(ctx context.Context, registry *project.Registry, r ops.TaskReport) (rules.Task, error) {
	if err := check(r); err != nil {
		return rules.Task{}, ops.Refuse(ops.ErrInvalid, err.Error())
	}
	name := r.Repo
	if r.Forge != "" {
		name = r.Forge + ":" + name
	}
	p, target, err := registry.Parse(name + "#" + strings.TrimPrefix(r.Target, "#"))
	if err != nil {
		return rules.Task{}, err
	}

	now, on, title := time.Now().UTC(), p.Subject(target), knownTitle(ctx, p, target.Number)
	var changed bool
	task, err := p.Store.UpdateTask(ctx, r.ID, true, func(t *rules.Task) error {
		old := *t
		switch changed = false; {
		case t.ID == "":
			*t = rules.Task{
				ID: r.ID, Forge: on.Forge, Repo: on.Repo, Target: on.Target, URL: on.URL, Issue: target.Number,
				Role: rules.RoleFix, External: true, FollowUps: []string{}, QueuedAt: now,
			}
		case t.URL != on.URL:
			return ops.Refuse(ops.ErrConflict, fmt.Sprintf("task %q was reported for %s%s: each task needs an id of its own", r.ID, t.Repo, t.Target))
		case progress(r.Status) < progress(t.Status):
			return bus.Unchanged
		}
		update(t, r, now)
		t.IssueTitle = cmp.Or(t.IssueTitle, title)
		changed = !reflect.DeepEqual(*t, old)
		return nil
	})
	if err != nil {
		return task, err
	}

	// Also for a repeat, which may be the retry of a report that failed halfway.
	if _, err := p.Store.UpdateIssue(ctx, p.Ref(target.Number), func(issue *store.Issue) error {
		note(issue, task)
		return nil
	}); err != nil {
		return task, err
	}
	if _, err := p.Store.UpdateSweep(ctx, p.Project, func(s *store.Sweep) error {
		s.Reported = now.Truncate(time.Hour)
		return nil
	}); err != nil {
		return task, err
	}
	if changed {
		err = p.Store.TellTask(ctx, task)
	}
	return task, cmp.Or(err, p.Hint(ctx, forge.IssueTarget(target.Number)))
}

// knownTitle is an open issue's title from the cache, or empty. A report does not wait for a forge that is down.
func knownTitle(ctx context.Context, p *project.Project, n int) string {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	issue, _, _ := p.View.At(0, nil).OpenIssue(ctx, n)
	return project.Title(issue)
}

func progress(s rules.Status) int {
	switch s {
	case rules.Queued:
		return 0
	case rules.Running:
		return 1
	}
	return 2
}

func update(t *rules.Task, r ops.TaskReport, now time.Time) {
	t.Status, t.Success = r.Status, r.Status == rules.Success
	t.Agent, t.MRURL = cmp.Or(r.Agent, t.Agent), cmp.Or(r.MRURL, t.MRURL)
	t.Turns, t.CostUSD = cmp.Or(r.Turns, t.Turns), cmp.Or(r.CostUSD, t.CostUSD)
	if !t.Status.Active() {
		t.FinishedAt = cmp.Or(r.FinishedAt.UTC(), t.FinishedAt, now)
	}
	if t.StartedAt = cmp.Or(r.StartedAt.UTC(), t.StartedAt); t.Status == rules.Running {
		t.StartedAt = cmp.Or(t.StartedAt, now)
	}
	for _, known := range []time.Time{t.StartedAt, t.FinishedAt} {
		if !known.IsZero() && known.Before(t.QueuedAt) {
			t.QueuedAt = known
		}
	}
	if !t.StartedAt.IsZero() && t.FinishedAt.After(t.StartedAt) {
		t.Elapsed = t.FinishedAt.Sub(t.StartedAt).Round(time.Millisecond).Seconds()
	}
}

// note makes a reported task the issue's latest, unless a later one is known.
func note(issue *store.Issue, t rules.Task) {
	if last := issue.Last; last == nil || last.External && last.ID == t.ID && progress(last.Status) <= progress(t.Status) || last.ID != t.ID && !t.QueuedAt.Before(last.QueuedAt) {
		issue.Last = &t
	}
	if began := cmp.Or(t.StartedAt, t.QueuedAt); began.After(issue.LastStart) {
		issue.LastStart = began
	}
	if t.Success && t.FinishedAt.After(issue.LastSuccess) {
		issue.LastSuccess, issue.Heals = t.FinishedAt, 0
	}
}

func check(r ops.TaskReport) error {
	const longest, skew = 200, 10 * time.Minute
	for _, f := range []struct{ name, value string }{{"id", r.ID}, {"repo", r.Repo}, {"target", r.Target}, {"agent", r.Agent}} {
		if f.value == "" && f.name != "agent" {
			return fmt.Errorf("%s is missing", f.name)
		}
		if len(f.value) > longest || strings.ContainsFunc(f.value, unicode.IsControl) {
			return fmt.Errorf("%s must be one line of at most %d bytes", f.name, longest)
		}
	}
	statuses := []rules.Status{rules.Queued, rules.Running, rules.Success, rules.Failed, rules.Interrupted, rules.Cancelled}
	mr, err := url.Parse(r.MRURL)
	switch future := time.Now().Add(skew); {
	case strings.Trim(strings.TrimPrefix(r.Target, "#"), "0123456789") != "":
		return fmt.Errorf("target is %q, and must be an issue such as #42", r.Target)
	case !slices.Contains(statuses, r.Status):
		return fmt.Errorf("status is %q, and must be one of %v", r.Status, statuses)
	case r.Turns != nil && *r.Turns < 0 || r.CostUSD != nil && *r.CostUSD < 0:
		return fmt.Errorf("turns and cost_usd cannot be negative")
	case r.MRURL != "" && (err != nil || mr.Scheme != "http" && mr.Scheme != "https" || len(r.MRURL) > 10*longest):
		return fmt.Errorf("mr_url must be an http or https URL")
	case r.StartedAt.After(future) || r.FinishedAt.After(future):
		return fmt.Errorf("started_at and finished_at cannot be in the future")
	}
	return nil
}
