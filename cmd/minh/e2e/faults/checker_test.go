package faults

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"minh/bus"
	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

// verdict is what is wrong. Time may supply what is missing, but cannot take back what is too much.
type verdict struct{ missing, tooMuch []string }

func (v verdict) all() []string { return slices.Concat(v.tooMuch, v.missing) }

// expect compares two lists in any order.
func expect[T comparable](v *verdict, what string, got, want []T) {
	left := slices.Clone(want)
	complaint := fmt.Sprintf("%s: %v, want %v", what, got, want)
	for _, item := range got {
		i := slices.Index(left, item)
		if i < 0 {
			v.tooMuch = append(v.tooMuch, complaint)
			return
		}
		left = slices.Delete(left, i, i+1)
	}
	if len(left) > 0 {
		v.missing = append(v.missing, complaint)
	}
}

// convergence is how long no story may end. It is longer than a sweep's interval, a dead process's hold on a window and the longest backoff together.
const convergence = 4 * time.Minute

// conclude ends the faults, lets minh finish, and returns all that is wrong.
func (x *trial) conclude() verdict {
	x.calm()
	if v := x.converge(); len(v.all()) > 0 {
		return v
	}
	x.settle()
	x.rest()

	// A new process remembers nothing, and sweeps everything.
	writes := x.counts.of("writes")
	for i := range x.replicas {
		x.replicas[i].Load().Stop()
	}
	x.revive()
	x.settle()
	time.Sleep(3 * time.Second) // idle_after
	x.settle()
	v := x.judge(x.stories)
	if more := x.counts.of("writes") - writes; more > 0 {
		v.tooMuch = append(v.tooMuch, fmt.Sprintf("no silence: %d writes after everything was done", more))
	}
	x.judgeSpend(&v)
	for i := range x.replicas {
		x.replicas[i].Load().Stop()
	}
	x.judgeCanaries(&v)
	return v
}

func (x *trial) service() *rig.Service {
	s, ok := x.running()
	if !ok {
		x.t.Fatal("minh is not running")
	}
	return s
}

func (x *trial) settle() {
	x.settling.Store(true)
	defer x.settling.Store(false)
	x.service().Settle()
}

// converge waits until each story has ended, or one has gone wrong for good.
func (x *trial) converge() (v verdict) {
	left := slices.Clone(x.stories)
	for deadline := time.Now().Add(convergence); time.Now().Before(deadline); time.Sleep(time.Second) {
		x.revive()
		if v = x.judge(left); len(v.tooMuch) > 0 || len(v.missing) == 0 {
			break
		}
		before := len(left)
		left = slices.DeleteFunc(left, func(s *story) bool {
			return !slices.ContainsFunc(v.missing, func(complaint string) bool { return strings.HasPrefix(complaint, s.tag) })
		})
		if len(left) < before {
			deadline = time.Now().Add(convergence)
		}
	}
	if len(v.tooMuch) == 0 && len(v.missing) > 0 {
		for _, s := range left[:min(len(left), 3)] {
			x.explain(s)
		}
	}
	return v
}

// explain logs what minh makes of a story that has not ended.
func (x *trial) explain(s *story) {
	explanation, err := x.service().Explain(x.t.Context(), x.Ref(forge.IssueTarget(s.issue)))
	x.must(err)
	for _, o := range explanation.Opinions {
		x.t.Logf("%s: %s on %s: %s: %s", s.tag, o.By, o.Target, o.Answer, o.Reason)
	}
}

// judge reads the forge, round the proxy, and minh's own account of itself.
func (x *trial) judge(stories []*story) (v verdict) {
	var mrs []forge.MR
	var open forge.Listing[forge.Issue]
	rig.Eventually(x.t, "the lists hold still", func() bool {
		var mrsErr, issuesErr error
		mrs, mrsErr = x.Forge().LatestMRs(x.t.Context(), 10_000)
		open, issuesErr = x.Forge().Issues(x.t.Context(), time.Time{})
		return mrsErr == nil && issuesErr == nil
	})
	ledger := x.lines("ledger")
	tasks := x.tasks()
	for _, s := range stories {
		name := fmt.Sprintf("%s (#%d) ", s.tag, s.issue)
		x.judgeIssue(&v, name, s)
		x.judgeMRs(&v, name, s, mrs)
		followUps := count(open.Items, func(i forge.Issue) bool { return i.Title == "After "+s.tag })
		expect(&v, name+"follow-ups", make([]struct{}, followUps), make([]struct{}, s.followUps))

		var ended []string
		for _, task := range tasks {
			if task.Issue == s.issue && (task.Status == rules.Success || task.Status == rules.Failed) {
				ended = append(ended, fmt.Sprint(task.Role, " ", task.Status))
			}
		}
		expect(&v, name+"tasks", ended, s.tasks)
		ran := count(ledger, func(tag string) bool { return tag == s.tag })
		if started := count(tasks, func(t rules.Task) bool { return t.Issue == s.issue && !t.StartedAt.IsZero() }); ran > started {
			v.missing = append(v.missing, fmt.Sprintf("%sagents: %d ran, and %d are on record", name, ran, started))
		}
		var actions []rules.Action
		history := rig.Soon(x.t, func(ctx context.Context) ([]ops.Entry, error) {
			return x.service().History(ctx, ops.HistoryQuery{Target: fmt.Sprint("#", s.issue)})
		})
		for _, e := range history {
			// A forge that is slow to close a merged MR's issue may lose the race to the janitor.
			if e.Action != rules.Noop && e.Action != rules.Flag && (e.Action != rules.Close || s.mrs == nil) {
				actions = append(actions, e.Action)
			}
		}
		expect(&v, name+"history", actions, s.actions)
	}

	expect(&v, "issues with two agents at once", x.lines("overlaps"), nil)
	interrupted := count(tasks, func(t rules.Task) bool { return t.Status == rules.Interrupted })
	if upsets := int(x.upsets.Load()); interrupted > upsets*maxConcurrent {
		v.tooMuch = append(v.tooMuch, fmt.Sprintf("%d tasks were interrupted by %d faults", interrupted, upsets))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	v.tooMuch = append(v.tooMuch, x.breaches...)
	return v
}

func (x *trial) judgeIssue(v *verdict, name string, s *story) {
	issue := x.Issue(s.issue)
	if issue.Open != s.open {
		v.missing = append(v.missing, fmt.Sprintf("%sopen: %v", name, issue.Open))
	}
	expect(v, name+"labels", issue.Labels, s.labels)
	expect(v, name+"assignees", issue.Assignees, s.assignees)
	comments := x.marks(forge.IssueTarget(s.issue))
	if i := slices.Index(comments, "janitor"); i >= 0 && s.mrs != nil {
		comments = slices.Delete(comments, i, i+1) // the same race
	}
	expect(v, name+"comments", comments, s.comments)
	changes := rig.Must(x.Forge().LabelChanges(x.t.Context(), s.issue))(x.t)
	bounces := count(changes, func(c forge.Change) bool { return c.Kind == forge.Unlabelled })
	expect(v, name+"bounces", make([]struct{}, bounces), make([]struct{}, s.bounces))
}

func (x *trial) judgeMRs(v *verdict, name string, s *story, all []forge.MR) {
	var states []forge.MRState
	for _, mr := range all {
		if !strings.HasPrefix(mr.Branch, fmt.Sprintf("minh-fix-%d-", s.issue)) {
			continue
		}
		states = append(states, mr.State)
		want := "gate"
		if mr.State == forge.MRClosed {
			want = rules.MarkerRejected
		}
		if mr.State != forge.MROpen {
			expect(v, name+"comments on "+x.Short(forge.MRTarget(mr.Number)), x.marks(forge.MRTarget(mr.Number)), []string{want})
		}
	}
	if slices.Contains(states, forge.MROpen) && len(states) <= len(s.mrs) {
		v.missing = append(v.missing, fmt.Sprintf("%sMRs: %v", name, states))
		return
	}
	expect(v, name+"MRs", states, s.mrs)
}

// marks lists minh's comments on a target by the kind of their marker.
func (x *trial) marks(on forge.Target) (kinds []string) {
	for _, c := range x.Comments(on) {
		if c.Author != forgetest.Bot {
			continue
		}
		kind := "unmarked"
		if m := markerKind.FindStringSubmatch(c.Body[strings.LastIndexByte(strings.TrimSpace(c.Body), '\n')+1:]); m != nil {
			kind = m[1]
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

func (x *trial) tasks() (all []rules.Task) {
	for q := (ops.TaskQuery{Limit: ops.MaxLimit}); ; q.Before = all[len(all)-1].ID {
		page := rig.Soon(x.t, func(ctx context.Context) ([]rules.Task, error) { return x.service().Tasks(ctx, q) })
		if all = append(all, page...); len(page) < q.Limit {
			return all
		}
	}
}

// judgeSpend wants every task that started charged, once, and no money left reserved.
func (x *trial) judgeSpend(v *verdict) {
	spend := rig.Soon(x.t, x.service().Status).Spend
	var charged float64
	for _, task := range x.tasks() {
		if task.Status.Active() || task.StartedAt.IsZero() != (task.ChargedUSD == 0) {
			v.missing = append(v.missing, fmt.Sprintf("task %s is %s, and was charged $%v", task.ID, task.Status, task.ChargedUSD))
		}
		if task.StartedAt.Format(time.DateOnly) == spend.Day {
			charged += task.ChargedUSD
		}
	}
	if math.Abs(charged-spend.SpentUSD) > 1e-6 || spend.ReservedUSD != 0 || spend.SpentUSD > spend.LimitUSD {
		v.tooMuch = append(v.tooMuch, fmt.Sprintf("spend: %+v, and the tasks were charged $%v", spend, charged))
	}
}

// judgeCanaries reads the store, once minh has stopped, for each delivery that it acknowledged.
func (x *trial) judgeCanaries(v *verdict) {
	ctx, cancel := context.WithTimeout(x.t.Context(), rig.Patience)
	defer cancel()
	b := rig.Must(bus.Open(ctx, x.nats, x.dataDir(0), slog.New(slog.DiscardHandler)))(x.t)
	defer b.Close()
	lost := map[string]bool{}
	for _, branch := range x.canaries {
		lost["branch:"+branch] = true
	}
	var mu sync.Mutex // groups are handled at once
	err := b.Consume(ctx, "checker", func(_ context.Context, batch bus.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range batch.Keys {
			if delete(lost, key); len(lost) == 0 {
				cancel()
			}
		}
		return nil
	})
	if err != nil || len(lost) > 0 || len(x.canaries) == 0 {
		v.missing = append(v.missing, fmt.Sprintf("of %d acknowledged deliveries the store lacks %v (%v)", len(x.canaries), lost, err))
	}
}

// lines reads a file that agents append to.
func (x *trial) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(x.Shared, name)) // none may have
	return strings.Fields(string(text))
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}
