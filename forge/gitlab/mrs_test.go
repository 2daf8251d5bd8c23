package gitlab_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"minh/forge"
	"minh/forge/gitlab/sim"
)

// verdicts sums up an MR's reviews.
func (w *world) verdicts(n int) (all []string) {
	w.Helper()
	for _, r := range try(w.repo.Reviews(w.ctx, w.mr(n))).must(w) {
		all = append(all, fmt.Sprintf("%s approved=%t head=%t again=%t", r.Author, r.Approved, r.OfHead, r.Rerequested))
	}
	return all
}

func (w *world) ci(n int) forge.CIState {
	w.Helper()
	return try(w.repo.CI(w.ctx, w.mr(n))).must(w)
}

func TestAnApprovalOutlivesAPush(t *testing.T) {
	onBothTiers(t, func(w *world) {
		old := w.openMR("topic")
		n := old.Number
		w.ok(w.dev.Comment(forge.MRTarget(n), sim.Note{Body: "approved this merge request"}))
		equal(w, "before any approval", w.verdicts(n), nil)
		w.ok(w.dev.Approve(n))
		w.push("topic", "more")
		equal(w, "after a push", w.verdicts(n), []string{"dev approved=true head=false again=false"})
		w.ok(w.project.As("minh").Approve(n))
		for _, review := range try(w.repo.Reviews(w.ctx, old)).must(w) {
			equal(w, "an approval of a later head than the caller's", review.OfHead, false)
		}
	})
}

func TestAnApprovalThatPremiumResetsIsGone(t *testing.T) {
	w := newWorld(t, sim.Options{Tier: sim.Premium})
	w.project.Configure(sim.Settings{ResetApprovals: true})
	n := w.openMR("topic").Number
	w.ok(w.dev.Approve(n))
	w.push("topic", "more")
	equal(t, "reviews", w.verdicts(n), nil)
}

func TestWindingABranchBackLeavesNoNote(t *testing.T) {
	w := newWorld(t, sim.Options{})
	w.push("topic", "first")
	n := w.openMR("topic").Number
	w.ok(w.dev.Approve(n))
	w.project.Age(time.Hour)
	w.ok(w.dev.Comment(forge.MRTarget(n), sim.Note{Body: "Later"}))
	equal(t, "after a comment", w.verdicts(n), []string{"dev approved=true head=true again=false"})

	remote, dir := w.repo.Remote(), t.TempDir()
	address := try(url.Parse(remote.URL)).must(w)
	address.User = url.UserPassword(remote.User, remote.Token.Reveal())
	for _, args := range [][]string{{"clone", address.String(), "."}, {"push", "--force", "origin", "origin/topic~:refs/heads/topic"}} {
		cmd := exec.CommandContext(w.ctx, "git", args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	equal(t, "after the push", w.verdicts(n), []string{"dev approved=true head=false again=false"})
}

func TestARequestForChangesStands(t *testing.T) {
	onBothTiers(t, func(w *world) {
		n := w.openMR("topic").Number
		w.ok(w.dev.RequestChanges(n))
		w.ok(w.project.As("minh").Comment(forge.MRTarget(n), sim.Note{Body: "/request_review @dev"}))
		equal(w, "when asked again", w.verdicts(n), []string{"dev approved=false head=true again=true"})

		n = w.openMR("other").Number
		w.ok(w.dev.Comment(forge.MRTarget(n), sim.Note{Body: "/submit_review requested_changes"}))
		equal(w, "from one who is no reviewer", w.verdicts(n), []string{"dev approved=false head=true again=false"})
	})
}

func TestRemarksBelongToTheirReview(t *testing.T) {
	w := newWorld(t, sim.Options{})
	mr := w.openMR("topic")
	for _, body := range []string{"First round", "Second round"} {
		w.ok(w.dev.Comment(forge.MRTarget(mr.Number), sim.Note{Body: body, Path: "topic.txt", Line: 1}))
		w.ok(w.dev.Comment(forge.MRTarget(mr.Number), sim.Note{Body: "Internal", Internal: true}))
		w.ok(w.project.As("stranger").Comment(forge.MRTarget(mr.Number), sim.Note{Body: "Somebody else's"}))
		w.ok(w.dev.RequestChanges(mr.Number))
		review := try(w.repo.Reviews(w.ctx, mr)).must(w)[0]
		equal(t, "remarks", try(w.repo.Remarks(w.ctx, mr, review)).must(w), []forge.Remark{{Path: "topic.txt", Line: 1, Body: body}})
	}
}

func TestWhatASweepPaysForAnMR(t *testing.T) {
	onBothTiers(t, func(w *world) {
		mr := w.openMR("topic")
		reviews := func() { try(w.repo.Reviews(w.ctx, mr)).must(w) }
		equal(w, "Reviews with none", w.reads(reviews), 1)
		w.ok(w.dev.Report(sim.Job{Commit: w.push("topic", "more"), Name: "test", Status: "success"}))
		w.ok(w.dev.Approve(mr.Number))
		mr = w.mr(mr.Number)
		equal(w, "Reviews with an approval", w.reads(reviews), 2)
		equal(w, "CI", w.reads(func() { equal(w, "CI", try(w.repo.CI(w.ctx, mr)).must(w), forge.CIGreen) }), 1)
	})
}

func TestPipelineStatuses(t *testing.T) {
	w := newWorld(t, sim.Options{})
	n := w.openMR("topic").Number
	for name, c := range map[string]struct {
		jobs []sim.Job
		want forge.CIState
	}{
		"allowed failure":       {[]sim.Job{{Status: "failed", AllowFailure: true}}, forge.CIGreen},
		"manual":                {[]sim.Job{{Status: "success"}, {Status: "manual"}}, forge.CIPending},
		"manual over a failure": {[]sim.Job{{Status: "failed"}, {Status: "manual"}}, forge.CIRed},
		"cancelled":             {[]sim.Job{{Status: "success"}, {Status: "canceled"}}, forge.CIPending},
		"skipped":               {[]sim.Job{{Status: "skipped"}}, forge.CINone},
		"another branch's":      {[]sim.Job{{Status: "success", Ref: "elsewhere"}}, forge.CINone},
	} {
		commit := w.push("topic", name)
		for i, job := range c.jobs {
			job.Commit, job.Name = commit, fmt.Sprint("job ", i)
			w.ok(w.dev.Report(job))
		}
		equal(t, name, w.ci(n), c.want)
	}
}

func TestMergedResultsPipelines(t *testing.T) {
	w := newWorld(t, sim.Options{Tier: sim.Premium})
	mr := w.openMR("topic")
	w.push("main", "elsewhere")
	trial := try(w.dev.StartMergedResults(mr.Number)).must(w)
	equal(t, "started", w.ci(mr.Number), forge.CIPending)
	w.ok(w.dev.Report(sim.Job{Commit: trial, Name: "test", Status: "success"}))
	equal(t, "reads once its parents are known", w.reads(func() { equal(t, "passed", try(w.repo.CI(w.ctx, mr)).must(w), forge.CIGreen) }), 1)
	w.ok(w.dev.Report(sim.Job{Commit: mr.Head, Name: "lint", Status: "failed"}))
	equal(t, "beside a red branch pipeline", w.ci(mr.Number), forge.CIRed)
	w.push("topic", "more")
	equal(t, "after a push", w.ci(mr.Number), forge.CINone)
}

func TestFailuresCarryTheTailOfTheLog(t *testing.T) {
	w := newWorld(t, sim.Options{})
	mr := w.openMR("topic")
	log := strings.Repeat("é noise\n", 50_000) + "section_end:17:step\r\x1b[0K\x1b[31;1mFAIL: TestSum\x1b[0m\r\n"
	w.ok(w.dev.Report(sim.Job{Commit: mr.Head, Name: "test", Status: "failed", Log: log}))
	w.ok(w.dev.Report(sim.Job{Commit: mr.Head, Name: "flaky", Status: "failed", AllowFailure: true}))
	failures := try(w.repo.Failures(w.ctx, mr)).must(w)
	if len(failures) != 1 || len(failures[0].Log) > 8<<10 || !strings.HasSuffix(failures[0].Log, "noise\nFAIL: TestSum") {
		t.Errorf("failures: %+v", failures)
	}
	w.sim.Inject(sim.Fault{Path: "/trace", Status: http.StatusNotFound})
	equal(t, "with an expired log", try(w.repo.Failures(w.ctx, mr)).must(w), []forge.Failure{{Name: "test", Detail: "script_failure"}})
}

func TestMergeStatusNeedsAskingAgain(t *testing.T) {
	w := newWorld(t, sim.Options{})
	mr := w.openMR("topic")
	w.ok(w.dev.Report(sim.Job{Commit: mr.Head, Name: "test", Status: "failed"}))
	w.push("main", "elsewhere")
	for range 2 {
		equal(t, "in a list", try(w.repo.MRs(w.ctx, time.Time{})).must(w).Items[0].Mergeability, forge.Unchecked)
	}
	equal(t, "first read", w.mr(mr.Number).Mergeability, forge.Unchecked)
	equal(t, "second read, with CI red", w.mr(mr.Number).Mergeability, forge.Mergeable)
	w.push("main", "further")
	w.fails(w.repo.Merge(w.ctx, mr.Number, mr.Head), forge.ErrNotReady, "checking")
	w.ok(w.repo.Merge(w.ctx, mr.Number, mr.Head))
}

func TestMergeErrors(t *testing.T) {
	w := newWorld(t, sim.Options{Tier: sim.Premium})
	refused := func(mr forge.MR, cause string) {
		t.Helper()
		w.mr(mr.Number)
		w.fails(w.repo.Merge(w.ctx, mr.Number, mr.Head), forge.ErrRefused, cause)
	}
	mr := w.openMR("clash")
	w.push("main", "clash.txt")
	refused(mr, "conflict")

	mr = w.openMR("opposed")
	w.ok(w.dev.RequestChanges(mr.Number))
	refused(mr, "requested_changes")

	mr = w.openMR("topic")
	w.project.Configure(sim.Settings{RequirePipeline: true})
	refused(mr, "ci_must_pass")
	w.project.Configure(sim.Settings{})
	w.sim.Inject(sim.Fault{Method: http.MethodPut, Status: http.StatusUnprocessableEntity})
	refused(mr, "422")

	w.sim.Inject(sim.Fault{Method: http.MethodPut, Status: http.StatusBadGateway})
	w.fails(w.repo.Merge(w.ctx, mr.Number, mr.Head), nil, "502")
	w.sim.Inject(sim.Fault{Method: http.MethodPut, Status: http.StatusBadGateway, Done: true})
	w.ok(w.repo.Merge(w.ctx, mr.Number, mr.Head))
	w.fails(w.repo.Merge(w.ctx, mr.Number, strings.Repeat("a", 40)), forge.ErrHeadMoved, "aaaa")
}
