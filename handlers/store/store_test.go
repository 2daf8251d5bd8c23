package store_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
	"minh/forge"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t *testing.T, b *bus.Bus) *store.Store {
	s := must(store.Open(t.Context(), b))
	t.Cleanup(s.Close)
	return s
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func in(path string) forge.Project { return forge.Project{Forge: "main", Path: path} }

func always(*store.Issue) bool { return true }

// race calls f at once from two replicas, and counts how often it says true.
func race(t *testing.T, f func(s *store.Store, i int) bool) (*store.Store, int32) {
	server := bustest.NewCluster(t, 1)
	replicas := []*store.Store{open(t, server.Open()), open(t, server.Open())}
	var wg sync.WaitGroup
	var won atomic.Int32
	for i := range 12 {
		wg.Go(func() {
			if f(replicas[i%2], i) {
				won.Add(1)
			}
		})
	}
	wg.Wait()
	return replicas[0], won.Load()
}

func TestAnIssueHasOneTask(t *testing.T) {
	_, queued := race(t, func(s *store.Store, _ int) bool {
		return must(s.Queue(t.Context(), store.Ref{Project: in("acme/api"), Number: 1}, rules.Task{}, store.Job{}, always))
	})
	same(t, "tasks queued", queued, 1)
}

func TestMoneyIsReservedWithinTheLimitAndChargedOnce(t *testing.T) {
	ctx, limits := t.Context(), config.SelfMaintenance{MaxDailyUSD: 0.3}
	const day = "2027-01-02"
	s, admitted := race(t, func(s *store.Store, i int) bool {
		want := store.Want{Task: fmt.Sprint(i), USD: 0.1, Run: true}
		err := s.Reserve(ctx, day, want, limits)
		if limit, ok := errors.AsType[*store.Limit](err); ok && limit.Passing {
			return false
		}
		check(errors.Join(err, s.Reserve(ctx, day, want, limits)))
		return true
	})
	same(t, "tasks admitted", admitted, 3)
	for i := range 24 {
		must(s.Charge(ctx, day, fmt.Sprint(i/2), 0.07))
	}
	same(t, "spend", must(s.Spend(ctx, day, limits)), ops.Spend{Day: day, SpentUSD: 0.21, LimitUSD: 0.3, Runs: 3})

	next := store.Want{Task: "next", USD: 0.1, Run: true}
	for _, limits := range []config.SelfMaintenance{limits, {MaxDailyUSD: 9, MaxDailyRuns: 3}} {
		if limit, ok := errors.AsType[*store.Limit](s.Reserve(ctx, day, next, limits)); !ok || limit.Passing {
			t.Errorf("with the day used up: %v", limit)
		}
	}
	check(s.Reserve(ctx, "2027-01-03", next, limits))
}

func TestTasksAreListedOnceEachNewestFirst(t *testing.T) {
	s, ctx := open(t, bustest.Embedded(t)), t.Context()
	put := func(task rules.Task) {
		must(s.UpdateTask(ctx, task.ID, task.External, func(stored *rules.Task) error { *stored = task; return nil }))
	}
	for i, task := range []rules.Task{
		{ID: "fix", Repo: "acme/api", Target: "#1", Issue: 1, Role: rules.RoleFix},
		{ID: "review", Repo: "acme/api", Target: "!7", Issue: 1, Role: rules.RoleReview},
		{ID: "theirs", Repo: "acme/web", Target: "#1", Issue: 1, External: true},
	} {
		task.Forge, task.Status, task.QueuedAt = "main", rules.Success, time.Now().Add(time.Duration(i-9)*time.Hour)
		put(task)
	}
	for n, id := range []string{"ending", "waiting"} {
		must(s.Queue(ctx, store.Ref{Project: in("acme/api"), Number: n + 2}, rules.Task{ID: id}, store.Job{}, always))
	}
	// For a moment a task that ends is in both places.
	ending := must(s.Task(ctx, "ending"))
	ending.Status = rules.Failed
	put(ending)

	for q, want := range map[ops.TaskQuery][]string{
		{}:                           {"waiting", "ending", "theirs", "review", "fix"},
		{Before: "ending", Limit: 2}: {"theirs", "review"},
		{Status: rules.Queued}:       {"waiting"},
		{Role: rules.RoleReview}:     {"review"},
		{Target: "#1"}:               {"theirs", "review", "fix"},
		{Target: "ACME/api!7"}:       {"review"},
		{Target: "main:acme/web#1"}:  {"theirs"},
		{Repo: "other:acme/web"}:     nil,
	} {
		var got []string
		for _, task := range must(s.Tasks(ctx, q)) {
			got = append(got, task.ID)
		}
		same(t, fmt.Sprintf("%+v", q), got, want)
	}
	if _, err := s.Logs(ctx, "theirs"); !errors.Is(err, ops.ErrNotFound) {
		t.Errorf("another system's transcript: %v", err)
	}
}

func TestHistory(t *testing.T) {
	s, ctx, now := open(t, bustest.Embedded(t)), t.Context(), time.Now()
	on := func(target string) ops.Subject { return ops.Subject{Forge: "main", Repo: "acme/api", Target: target} }
	for i, e := range []ops.Entry{
		{Rule: "a", Action: rules.Close, Subject: on("#1"), TS: now.Add(-store.Retention - time.Hour)},
		{Rule: "a", Action: rules.Close, Subject: on("#1"), TS: now.Add(-time.Hour)},
		{Rule: "a", Action: rules.Noop, Subject: on("#12"), TS: now},
		{Rule: "b", Action: rules.Flag, Subject: on("!1"), TS: now, DryRun: true},
	} {
		for range 2 {
			same(t, "id", must(s.TellJanitor(ctx, fmt.Sprint("once ", i), e)).ID, uint64(i+1))
		}
	}
	for q, want := range map[ops.HistoryQuery][]uint64{
		{}:                             {4, 3, 2},
		{Before: 4, Limit: 1}:          {3},
		{Rule: "a", Action: "close"}:   {2},
		{Target: "acme/api#1"}:         {2},
		{DryRun: new(true)}:            {4},
		{Since: now.Add(-time.Minute)}: {4, 3},
	} {
		var got []uint64
		for _, e := range must(s.History(ctx, q)) {
			got = append(got, e.ID)
		}
		same(t, fmt.Sprintf("%+v", q), got, want)
	}
	same(t, "counts", must(s.Fired(ctx, now.AddDate(0, 0, -7))), map[string]ops.RuleCount{"a": {Fired: 1}, "b": {WouldHave: 1}})
}

func TestANoteKeepsItsDateForAsLongAsItsCause(t *testing.T) {
	s, ctx := open(t, bustest.Embedded(t)), t.Context()
	notes := s.Notes("rule", in("acme/api"))
	first := must(notes.Raise(ctx, 1, ops.Attention{Reason: "one"}, "cause"))
	reworded := must(notes.Raise(ctx, 1, ops.Attention{Reason: "two"}, "cause"))
	other := must(notes.Raise(ctx, 1, ops.Attention{Reason: "two"}, "other"))
	if !reworded.Since.Equal(first.Since) || reworded.Reason != "two" || !other.Since.After(first.Since) {
		t.Errorf("%+v, then %+v, then %+v", first, reworded, other)
	}
	must(notes.Raise(ctx, 2, ops.Attention{}, "cause"))
	check(notes.Clear(ctx, 1))
	same(t, "numbers", must(notes.Numbers(ctx)), []int{2})
}

func TestPruneRemovesOnlyWhatNothingLooksAfter(t *testing.T) {
	s, ctx, longAgo := open(t, bustest.Embedded(t)), t.Context(), time.Now().AddDate(0, 0, -31)
	swept := map[string]time.Time{"configured": longAgo, "just removed": time.Now(), "long gone": longAgo}
	for path, at := range swept {
		must(s.UpdateSweep(ctx, in(path), func(sweep *store.Sweep) error { sweep.Started = at; return nil }))
		must(s.Queue(ctx, store.Ref{Project: in(path), Number: 1}, rules.Task{ID: path}, store.Job{}, always))
		check(s.Bundles().Put(ctx, path, []byte("work")))
		for rule, since := range map[string]time.Time{"on": longAgo, "off": longAgo, "just off": time.Now()} {
			must(s.Notes(rule, in(path)).Update(ctx, 1, func(n *store.Note) error {
				n.Attention = ops.Attention{Subject: ops.Subject{Forge: "main", Repo: path}, Rule: rule, Since: since}
				return nil
			}))
		}
	}
	check(s.Prune(ctx, func(p forge.Project) bool { return p.Path == "configured" },
		func(a ops.Attention) bool { return a.Repo == "configured" && a.Rule == "on" }))

	for path := range swept {
		_, err := s.Bundles().Get(ctx, path)
		if known := must(s.Records(in(path)).Known(ctx)); (len(known) == 0) != (path == "long gone") || (err != nil) != (path == "long gone") {
			t.Errorf("%s has the records %v, and its bundle gives %v", path, known, err)
		}
	}
	var notes []string
	for _, a := range must(s.Attention(ctx, func(ops.Attention) bool { return true })) {
		notes = append(notes, a.Repo+": "+a.Rule)
	}
	slices.Sort(notes)
	same(t, "notes", notes, []string{"configured: just off", "configured: on", "just removed: just off", "just removed: off", "just removed: on"})
}
