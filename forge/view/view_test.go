package view

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"minh/forge"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func swept(t *testing.T, v *View) *Reader {
	t.Helper()
	r := v.Now()
	if _, err := r.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	return r
}

func wantNumbers[T any](t *testing.T, what string, items []T, number func(T) int, want ...int) {
	t.Helper()
	var got []int
	for _, item := range items {
		got = append(got, number(item))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s are %v, want %v", what, got, want)
	}
}

// Whatever happens and whichever requests fail, an answer is an error or the truth.
func TestAnAnswerIsAnErrorOrTheTruth(t *testing.T) {
	for seed := range uint64(100) {
		f, v := newFake()
		random, faults, ctx := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2)), t.Context()
		f.fail = func(string) error {
			if faults.IntN(6) == 0 {
				return errDown
			}
			return nil
		}
		const size = 8
		for n := range size {
			f.open(n + 1)
		}
		for step := range 100 {
			n, other := 1+random.IntN(size), 1+random.IntN(size)
			[]func(){
				func() { f.open(n) },
				func() { f.close(n) },
				func() { f.comment(n, strconv.Itoa(step)) },
				func() { f.setIssue(n, func(*forge.Issue) { f.blockers[n] = []int{other} }) },
				func() { f.setMR(n, []forge.MRState{forge.MROpen, forge.MRMerged, forge.MRClosed}[other%3], "") },
			}[random.IntN(5)]()
			// The event is lost, so no target is named.
			r := []*Reader{v.At(f.seq.Load(), nil), v.Now(), v.Fresh()}[random.IntN(3)]
			judge := func(what string, got, want string, err error) {
				if err == nil && got != want || err != nil && !errors.Is(err, errDown) {
					t.Fatalf("seed %d, step %d: %s: got %s, %v, want %s", seed, step, what, got, err, want)
				}
			}
			if random.IntN(4) == 0 {
				_, err := r.Sweep(ctx)
				judge("the sweep", "", "", err)
			}
			mrs, err := r.OpenMRs(ctx)
			judge("open MRs", fmt.Sprint(mrs), fmt.Sprint(inState(sorted(f.mrs), forge.MROpen, time.Time{})), err)
			issues, err := r.OpenIssues(ctx)
			judge("open issues", fmt.Sprint(issues), fmt.Sprint(slices.DeleteFunc(sorted(f.issues), func(i forge.Issue) bool { return !i.Open })), err)
			for _, issue := range issues {
				comments, err := r.Comments(ctx, forge.IssueTarget(issue.Number))
				judge("comments", fmt.Sprint(comments), fmt.Sprint(f.comments[issue.Number]), err)
				links, err := r.Blockers(ctx, issue.Number)
				judge("blockers", strconv.Itoa(len(links)), strconv.Itoa(len(f.blockers[issue.Number])), err)
				for _, link := range links {
					judge("a blocker is open", fmt.Sprint(link.Open), fmt.Sprint(f.issues[link.Number].Open), nil)
				}
			}
			link, err := r.Lookup(ctx, path, other)
			judge("a looked-up issue is open", fmt.Sprint(link.Open), fmt.Sprint(f.issues[other].Open), err)
		}
	}
}

func sorted[T any](byNumber map[int]T) (items []T) {
	for _, n := range slices.Sorted(maps.Keys(byNumber)) {
		items = append(items, byNumber[n])
	}
	return items
}

func TestAReaderAtASequenceNeverSeesAnOlderState(t *testing.T) {
	f, v := newFake()
	const size = 4
	var readers sync.WaitGroup
	random, ctx := rand.New(rand.NewPCG(1, 1)), t.Context()
	written := map[int]int{}
	for range 400 {
		n := 1 + random.IntN(size)
		written[n]++
		seq, want, on := f.comment(n, "more"), written[n], forge.IssueTarget(n)
		for range 3 {
			sweeps := random.IntN(5) == 0
			readers.Go(func() {
				r := v.At(seq, []forge.Target{on})
				if sweeps {
					must(r.Sweep(ctx))
				}
				issue, _, err := r.OpenIssue(ctx, n)
				if comments := must(r.Comments(ctx, on)); err != nil || issue.Comments < want || len(comments) < want {
					t.Errorf("at %d, #%d counts %d comments and lists %d (%v), want at least %d", seq, n, issue.Comments, len(comments), err, want)
				}
			})
		}
		if random.IntN(10) == 0 {
			readers.Wait()
		}
	}
	readers.Wait()
}

func TestReadersOfOneEventShareTheirReads(t *testing.T) {
	f, v := newFake()
	seq, on := f.comment(1, "first"), forge.IssueTarget(1)
	var readers sync.WaitGroup
	for range 9 {
		readers.Go(func() {
			r := v.At(seq, []forge.Target{on})
			must(r.OpenIssues(t.Context()))
			must(r.Comments(t.Context(), on))
		})
	}
	readers.Wait()
	if want := map[string]int{"Issues": 1, "Comments": 1}; !maps.Equal(f.calls, want) {
		t.Errorf("the reads are %v, want %v", f.calls, want)
	}
}

func TestChangesThatMoveNoTimestamp(t *testing.T) {
	f, v := newFake()
	ctx, on := t.Context(), forge.IssueTarget(1)
	f.comment(1, "first")
	f.setMR(2, forge.MROpen, "")
	for name, look := range map[string]func(seq uint64) *Reader{
		"an event":     func(seq uint64) *Reader { return v.At(seq, []forge.Target{on}) },
		"a sweep":      func(uint64) *Reader { return swept(t, v) },
		"a fresh read": func(uint64) *Reader { return v.Fresh() },
	} {
		r := swept(t, v)
		must(r.Comments(ctx, on))
		must(r.CI(ctx, f.mrs[2]))
		r = look(f.change(func() { f.comments[1][0].Body, f.comments[1][0].Updated, f.ci = name, f.now, forge.CIState(name) }))
		if body, ci := must(r.Comments(ctx, on))[0].Body, must(r.CI(ctx, f.mrs[2])); body != name || string(ci) != name {
			t.Errorf("after %s, the comment is %q and CI is %q", name, body, ci)
		}
	}
}

func TestDeletions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, v := newFake()
		ctx := t.Context()
		for n := range 4 {
			f.open(n + 1)
		}
		f.setMR(9, forge.MROpen, "")
		swept(t, v)
		f.change(func() {
			maps.DeleteFunc(f.issues, func(n int, _ forge.Issue) bool { return n < 4 })
			clear(f.mrs)
		})
		time.Sleep(time.Second)

		if _, open, err := v.Fresh().OpenIssue(ctx, 1); open || err != nil {
			t.Errorf("a fresh read of a deleted issue gives %t, %v", open, err)
		}
		if _, err := v.Now().Blockers(ctx, 2); !errors.Is(err, forge.ErrNotFound) {
			t.Errorf("the blockers of a deleted issue give %v", err)
		}
		r := swept(t, v)
		wantNumbers(t, "the open issues", must(r.OpenIssues(ctx)), issueNumber, 3, 4)
		wantNumbers(t, "the open MRs", must(r.OpenMRs(ctx)), mrNumber)
		time.Sleep(fullEvery)
		r = swept(t, v)
		wantNumbers(t, "after a full read, the open issues", must(r.OpenIssues(ctx)), issueNumber, 4)
		if link := must(r.Lookup(ctx, path, 3)); !link.Open {
			t.Error("a deleted blocker counts as closed")
		}
	})
}

func TestAnEventBringsInABackdatedIssue(t *testing.T) {
	f, v := newFake()
	swept(t, v)
	seq := f.change(func() { f.issues[1] = forge.Issue{Number: 1, Open: true, Updated: f.now.Add(-time.Hour)} })
	r := v.At(seq, []forge.Target{forge.IssueTarget(1), forge.IssueTarget(2)})
	for n, want := range map[int]bool{1: true, 2: false} {
		if _, open, err := r.OpenIssue(t.Context(), n); open != want || err != nil {
			t.Errorf("#%d is open: %t, %v", n, open, err)
		}
	}
	wantNumbers(t, "in the next sweep, the open issues", must(swept(t, v).OpenIssues(t.Context())), issueNumber, 1)
}

func TestALostProjectIsNotADeletion(t *testing.T) {
	f, v := newFake()
	f.open(1)
	swept(t, v)
	f.fail = func(string) error { return forge.ErrNotFound }
	_, _, err := v.Fresh().OpenIssue(t.Context(), 1)
	if _, detailErr := v.Now().Blockers(t.Context(), 1); err == nil || detailErr == nil {
		t.Errorf("with the project lost, the errors are %v and %v", err, detailErr)
	}
	if _, _, err := v.Fresh().OpenMR(t.Context(), 9); err == nil {
		t.Error("with the project lost, an MR is taken for deleted")
	}
	f.fail = nil
	wantNumbers(t, "the open issues", must(v.Now().OpenIssues(t.Context())), issueNumber, 1)
}

func TestMRsBeyondTheRecentOnes(t *testing.T) {
	f, v := newFake()
	ctx, start := t.Context(), f.now
	const old, young = 5001, 5002
	f.open(old)
	f.setMR(1, forge.MRMerged, fmt.Sprint("Closes #", old))
	for n := range recentMRs + 10 {
		f.setMR(n+2, forge.MRClosed, "")
	}
	f.open(young)
	f.setMR(1000, forge.MROpen, fmt.Sprint("Closes #", old))
	f.setMR(1001, forge.MROpen, fmt.Sprint("Closes #", young))

	r := swept(t, v)
	wantNumbers(t, "the young issue's MRs", must(r.MRsMentioning(ctx, f.issues[young])), mrNumber, 1001)
	if f.calls["LinkedMRs"] != 0 {
		t.Error("an issue younger than the index asked the forge for its MRs")
	}
	wantNumbers(t, "the old issue's MRs", must(r.MRsMentioning(ctx, f.issues[old])), mrNumber, 1, 1000)
	r = v.At(f.setMR(1000, forge.MRMerged, ""), nil)
	wantNumbers(t, "after an edit, the old issue's MRs", must(r.MRsMentioning(ctx, f.issues[old])), mrNumber, 1)
	wantNumbers(t, "the merged MRs", must(r.MergedMRs(ctx, start)), mrNumber, 1, 1000)
}

func TestALookupFollowsAnMR(t *testing.T) {
	for _, project := range []string{path, "acme/web"} {
		f, v := newFake()
		isOpen := func(seq uint64, n int) bool { return must(v.At(seq, nil).LookupMR(t.Context(), project, n)).Open }
		if seq := f.setMR(7, forge.MROpen, ""); !isOpen(seq, 7) || !isOpen(seq, 8) {
			t.Errorf("%s: an MR that is open or missing does not block", project)
		}
		if isOpen(f.setMR(7, forge.MRMerged, ""), 7) {
			t.Errorf("%s: a merged MR still blocks", project)
		}
	}
}

func TestASweepReadsCommentsInBulk(t *testing.T) {
	f, v := newFake()
	for n := range 50 {
		f.comment(n+1, strconv.Itoa(n+1))
	}
	r := swept(t, v)
	for n := range 50 {
		if comments := must(r.Comments(t.Context(), forge.IssueTarget(n+1))); len(comments) != 1 || comments[0].Body != strconv.Itoa(n+1) {
			t.Errorf("#%d has the comments %v", n+1, comments)
		}
	}
	if reads := f.calls["Comments"] + f.calls["IssueComments"]; reads != 1 {
		t.Errorf("the comments took %d reads, want 1", reads)
	}
}

func TestConsumersShareOneBulkReadOfComments(t *testing.T) {
	f, v := newFake()
	for n := range 50 {
		f.comment(n+1, "text")
	}
	r := swept(t, v)
	f.fail = func(string) error { // a slow forge, so that every consumer asks before it answers
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	var consumers sync.WaitGroup
	for n := range 9 {
		consumers.Go(func() { must(r.Comments(t.Context(), forge.IssueTarget(n+1))) })
	}
	if consumers.Wait(); f.calls["Comments"] != 0 || f.calls["IssueComments"] != 1 {
		t.Errorf("the comments took these reads: %v", f.calls)
	}
}

func TestASweepCountsWhatNoEventAnnounced(t *testing.T) {
	f, v := newFake()
	swept(t, v)
	must(v.At(f.open(1), nil).OpenIssues(t.Context()))
	f.open(2)
	f.change(func() {}) // time for its delivery to have come
	if got, want := must(v.Now().Sweep(t.Context())), (Changes{1, f.issues[2].Updated}); got != want {
		t.Errorf("the sweep found %+v, want %+v", got, want)
	}
}
