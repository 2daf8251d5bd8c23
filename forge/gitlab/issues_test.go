package gitlab_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"minh/config"
	"minh/forge"
	"minh/forge/gitlab"
	"minh/forge/gitlab/sim"
)

func numbers(issues []forge.Issue) (ns []int) {
	for _, i := range issues {
		ns = append(ns, i.Number)
	}
	return ns
}

func TestOnlyIssuesAreIssues(t *testing.T) {
	w := newWorld(t, sim.Options{})
	secret := w.issue(sim.Issue{Confidential: true})
	for _, kind := range []string{"task", "incident"} {
		w.fails(try(w.repo.Issue(w.ctx, w.issue(sim.Issue{Type: kind}).Number)).err, forge.ErrNotFound, kind)
	}
	issues := try(w.repo.Issues(w.ctx, time.Time{})).must(w).Items
	equal(t, "issues", numbers(issues), []int{secret.Number})
	equal(t, "confidential", issues[0].Confidential, true)
}

func TestNextOutlastsTheThrottleOnAnyClock(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		w := newWorld(t, sim.Options{Skew: skew})
		w.issue(sim.Issue{})
		w.project.Age(time.Hour)
		quiet := w.issue(sim.Issue{})
		w.project.Age(50 * time.Second)
		before := try(w.repo.Issues(w.ctx, time.Time{})).must(w)
		w.ok(w.dev.Label(quiet, "bug"))
		after := try(w.repo.Issues(w.ctx, before.Next)).must(w).Items
		if len(after) != 1 || !after[0].Labels.Has("bug") {
			t.Errorf("with a skew of %v, the changes are %+v", skew, after)
		}
	}
}

func TestPagingSkipsNothingThatStays(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		// With ties longer than a page, as after an import, only the totals can show a shift.
		tie := []int{1, 7, 250}[seed%3]
		w := newWorld(t, sim.Options{NoTotals: tie < 100})
		var stays []int
		start := time.Now().Add(-time.Hour)
		for i := range 450 {
			stays = append(stays, try(w.dev.At(start.Add(time.Duration(i/tie)*time.Second)).OpenIssue(sim.Issue{Title: "Listed"})).must(w))
		}
		for range 3 {
			leaving := stays[random.IntN(100)]
			stays = slices.DeleteFunc(stays, func(n int) bool { return n == leaving })
			w.sim.Inject(sim.Fault{Path: "/issues", Skip: random.IntN(2), Before: func() {
				if err := w.dev.Close(forge.IssueTarget(leaving)); err != nil {
					t.Error(err)
				}
			}})
		}
		got := numbers(try(w.repo.Issues(w.ctx, time.Time{})).must(w).Items)
		got = slices.DeleteFunc(got, func(n int) bool { return !slices.Contains(stays, n) })
		slices.Sort(got)
		equal(t, fmt.Sprint("seed ", seed), got, stays)
	}
}

func TestInternalNotesAreNeverComments(t *testing.T) {
	w := newWorld(t, sim.Options{NoTotals: true})
	on := w.issue(sim.Issue{})
	for range 120 {
		w.ok(w.dev.Comment(on, sim.Note{Body: "Internal", Internal: true}))
	}
	w.ok(w.dev.Assign(on, "dev"))
	w.ok(w.dev.Comment(on, sim.Note{Body: "Public"}))
	// For the stranger, the first page is empty.
	stranger := gitlab.New(w.sim.URL(), config.Secret(w.sim.AddUser("stranger")), &http.Client{}).Repo(projectPath)
	for _, repo := range []forge.Repo{w.repo, stranger} {
		comments := try(repo.Comments(w.ctx, on)).must(w)
		if len(comments) != 1 || comments[0].Body != "Public" {
			t.Errorf("comments: %+v", comments)
		}
		equal(t, "IssueComments", try(repo.IssueComments(w.ctx, time.Time{}, 5)).must(w).Items, comments)
	}
}

func TestIssueCommentsReadsOnlyAsFarAsItMust(t *testing.T) {
	w := newWorld(t, sim.Options{})
	on := w.issue(sim.Issue{})
	for range 500 {
		w.ok(w.dev.Comment(on, sim.Note{Body: "Old"}))
	}
	w.project.Age(time.Hour)
	w.ok(w.dev.Comment(on, sim.Note{Body: "New"}))
	equal(t, "reads of the latest", w.reads(func() {
		equal(t, "comments", len(try(w.repo.IssueComments(w.ctx, time.Now().Add(-time.Minute), 1)).must(w).Items), 1)
	}), 1)
	equal(t, "reads before giving up", w.reads(func() {
		w.fails(try(w.repo.IssueComments(w.ctx, time.Time{}, 4)).err, forge.ErrTooMany, "4 requests")
	}), 1)
}

func TestAssignOnFreeEvictsNobody(t *testing.T) {
	w := newWorld(t, sim.Options{})
	n := w.issue(sim.Issue{Assignees: []string{"dev"}}).Number
	w.fails(w.repo.Assign(w.ctx, n, "minh"), forge.ErrDenied, "one assignee")
	equal(t, "assignees", try(w.repo.Issue(w.ctx, n)).must(w).Assignees, forge.Names{"dev"})
}

func TestAssigneeWhoCannotSeeTheProject(t *testing.T) {
	w := newWorld(t, sim.Options{})
	w.project.Configure(sim.Settings{Private: true})
	w.sim.AddUser("stranger")
	w.fails(w.repo.Assign(w.ctx, w.issue(sim.Issue{}).Number, "stranger"), forge.ErrDenied, "ignored")
}

func TestLabelsThatDifferInCaseOrHoldAComma(t *testing.T) {
	w := newWorld(t, sim.Options{})
	n := w.issue(sim.Issue{Labels: []string{"Bug", "bug", "keep"}}).Number
	w.ok(w.repo.RemoveLabel(w.ctx, n, "BUG"))
	w.fails(w.repo.AddLabel(w.ctx, n, "a,b"), forge.ErrRefused, "comma")
	equal(t, "labels", try(w.repo.Issue(w.ctx, n)).must(w).Labels, forge.Names{"keep"})
}

func TestNoBodyRunsAQuickAction(t *testing.T) {
	w := newWorld(t, sim.Options{})
	for i, body := range []string{"/close", "/CLOSE", "\r/cl\rose", "```\nquoted\n```\n/close\n```"} {
		control := w.issue(sim.Issue{Body: body})
		equal(t, "the simulator runs "+body, try(w.repo.Issue(w.ctx, control.Number)).must(w).Open, false)

		issue := try(w.repo.CreateIssue(w.ctx, forge.NewIssue{Title: "Relayed", Body: body})).must(w)
		branch := fmt.Sprint("relayed-", i)
		w.push(branch, "file")
		mr := try(w.repo.CreateMR(w.ctx, forge.NewMR{Title: "Relayed", Body: body, Branch: branch, Base: "main"})).must(w)
		for _, on := range []forge.Target{forge.IssueTarget(issue.Number), forge.MRTarget(mr.Number)} {
			w.ok(w.repo.EditComment(w.ctx, on, try(w.repo.Comment(w.ctx, on, body)).must(w).ID, body))
		}
		equal(t, "issue open", try(w.repo.Issue(w.ctx, issue.Number)).must(w).Open, true)
		equal(t, "MR", w.mr(mr.Number).State, forge.MROpen)
	}
}

func TestTheLibraryRepeatsNothing(t *testing.T) {
	w := newWorld(t, sim.Options{})
	on := w.issue(sim.Issue{})
	for _, status := range []int{http.StatusTooManyRequests, http.StatusBadGateway} {
		w.sim.Inject(sim.Fault{Status: status})
		before := w.sim.Counts().Writes
		w.fails(try(w.repo.Comment(w.ctx, on, "Once")).err, nil, http.StatusText(status))
		equal(t, "writes", w.sim.Counts().Writes-before, 1)
	}
}

func TestARenamedProjectCanOnlyBeRead(t *testing.T) {
	w := newWorld(t, sim.Options{})
	on := w.issue(sim.Issue{})
	w.project.Rename("acme/moved")
	equal(t, "open", try(w.repo.Issue(w.ctx, on.Number)).must(w).Open, true)
	w.fails(w.repo.Close(w.ctx, on), forge.ErrRefused, "moved")
}

func TestABadBaseURLIsAnErrorAtTheFirstRequest(t *testing.T) {
	if _, err := gitlab.New("http://[", "token", &http.Client{}).Me(t.Context()); err == nil {
		t.Error("no error")
	}
}

func BenchmarkIssuesSince(b *testing.B) {
	w := newWorld(b, sim.Options{})
	for range 10_000 {
		w.issue(sim.Issue{Labels: []string{"bug"}})
	}
	w.project.Age(time.Hour)
	w.issue(sim.Issue{})
	since := time.Now().Add(-time.Minute)
	for b.Loop() {
		if got := try(w.repo.Issues(w.ctx, since)).must(w).Items; len(got) != 1 {
			b.Fatalf("%d issues", len(got))
		}
	}
}
