package forgetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"minh/config"
	"minh/forge"
)

var anyMergeability = cmpopts.IgnoreFields(forge.MR{}, "Mergeability")

func testMRs(s *scene) {
	issue := s.writer.OpenIssue(Issue{Title: "Mentioned"})
	s.writer.OpenIssue(Issue{Title: "An issue that mentions it", Body: fmt.Sprintf("See #%d", issue)})
	body := fmt.Sprintf("About #%d", issue)
	mr := s.openMR("topic/one", body)
	target := forge.MRTarget(mr.Number)
	want := forge.MR{
		Number: mr.Number, URL: s.client(Bot).Dialect().URL(s.project.Path(), target), Title: "Add topic/one", Body: body,
		Author: Bot, State: forge.MROpen, Head: mr.Head, Branch: "topic/one", Base: "main",
	}
	equal(s, "MR", mr, want, anyTime, anyMergeability)
	s.recent("MR", mr.Created, mr.Updated)
	equal(s, "Ended while open", mr.Ended, time.Time{})
	s.eventually("the MR is mergeable", func() bool { return s.mr(mr.Number).Mergeability == forge.Mergeable })
	s.eventually("the mention shows", func() bool { return len(try(s.repo.LinkedMRs(s.ctx, issue)).must(s)) > 0 })
	s.fails("a second MR from the branch", try(s.repo.CreateMR(s.ctx, forge.NewMR{Title: "Again", Branch: mr.Branch, Base: "main"})).err, forge.ErrRefused)

	want.Title, want.Body, want.Labels = "Edited", "Still "+body, forge.Names{"blocked"}
	s.writer.EditMR(mr.Number, want.Title, want.Body)
	s.writer.LabelMR(mr.Number, "blocked")
	for _, draft := range []bool{true, false} {
		s.writer.SetDraft(mr.Number, draft)
		equal(s, "Draft", s.mr(mr.Number).Draft, draft)
	}
	equal(s, "MRs", try(s.repo.MRs(s.ctx, time.Time{})).must(s).Items, []forge.MR{want}, anyTime, anyMergeability)

	s.ok(s.repo.Close(s.ctx, target))
	equal(s, "after Close", s.mr(mr.Number).State, forge.MRClosed)
	s.recent("Ended", s.mr(mr.Number).Ended)
	equal(s, "MRs after Close", try(s.repo.MRs(s.ctx, time.Time{})).must(s).Items, nil)
	equal(s, "LinkedMRs", try(s.repo.LinkedMRs(s.ctx, issue)).must(s), []int{mr.Number})
	s.writer.Reopen(target)
	equal(s, "after reopening", s.mr(mr.Number).State, forge.MROpen)
}

func testMRsSince(s *scene) {
	first := s.openMR("first", "").Number
	since := try(s.repo.MRs(s.ctx, time.Time{})).must(s).Next
	s.recent("Next", since)
	second := s.openMR("second", "").Number
	time.Sleep(time.Second) // forges may keep whole seconds
	s.ok(s.repo.Close(s.ctx, forge.MRTarget(first)))

	repo, proxy := s.proxied()
	equal(s, "changed since", each(try(repo.MRs(s.ctx, since)).must(s).Items, mrNumber), []int{first, second}, anyOrder)
	equal(s, "requests", proxy.Reads(), 1)
	equal(s, "changed in the future", try(repo.MRs(s.ctx, time.Now().Add(time.Hour))).must(s).Items, nil)
	equal(s, "the latest", each(try(repo.LatestMRs(s.ctx, 1)).must(s), mrNumber), []int{first})
	equal(s, "the latest ten", each(try(repo.LatestMRs(s.ctx, 10)).must(s), mrNumber), []int{first, second})
}

func testFork(s *scene) {
	n := s.project.As(Stranger).OpenForkMR(forge.NewMR{Title: "Lookalike", Branch: "minh-fix-4-x", Base: "main"}, map[string]string{"x.txt": "x\n"})
	for _, mr := range append(try(s.repo.MRs(s.ctx, time.Time{})).must(s).Items, s.mr(n)) {
		if !mr.Fork || mr.Author != Stranger || mr.Branch != "minh-fix-4-x" || mr.Head == "" {
			s.Errorf("an MR from a fork reads as %+v", mr)
		}
		equal(s, "CI", try(s.repo.CI(s.ctx, mr)).must(s), forge.CINone)
	}
}

func testReviews(s *scene) {
	mr := s.openMR("reviewed", "")
	n, owner := mr.Number, s.project.As(Owner)
	expect := func(what string, want ...forge.Review) []forge.Review {
		s.Helper()
		got := try(s.repo.Reviews(s.ctx, s.mr(n))).must(s)
		slices.SortFunc(got, func(a, b forge.Review) int { return strings.Compare(a.Author, b.Author) })
		equal(s, what, got, want, anyTime, cmpopts.IgnoreFields(forge.Review{}, "ID"))
		if len(got) != len(want) {
			s.FailNow()
		}
		s.recent(what, each(got, func(r forge.Review) time.Time { return r.At })...)
		return got
	}
	expect("no review")

	remarks := []forge.Remark{{Body: "Not yet."}, {Path: "reviewed.txt", Line: 1, Body: "Make it two."}}
	s.writer.RequestChanges(n, remarks...)
	first := expect("changes requested", forge.Review{Author: Writer, OfHead: true})[0]
	equal(s, "Remarks", try(s.repo.Remarks(s.ctx, mr, first)).must(s), remarks,
		cmpopts.SortSlices(func(a, b forge.Remark) bool { return a.Path < b.Path }))
	s.writer.Approve(n)
	expect("then approved", forge.Review{Author: Writer, Approved: true, OfHead: true})
	s.writer.RequestChanges(n, forge.Remark{Body: "On second thoughts."})
	if second := expect("changes requested again", forge.Review{Author: Writer, OfHead: true})[0]; second.ID == first.ID {
		s.Errorf("two requests for changes share the id %q", first.ID)
	}
	s.writer.Approve(n)
	owner.Dismiss(n, Writer)
	expect("dismissed")

	s.writer.Approve(n)
	time.Sleep(time.Second) // where only times tell what was approved, they may be whole seconds
	s.push(mr)
	expect("an old head", forge.Review{Author: Writer, Approved: true})
	owner.Dismiss(n, Writer)

	// A forge may withdraw an approval when it asks for another.
	time.Sleep(time.Second)
	s.project.As(Agent).Approve(n)
	expect("the new head", forge.Review{Author: Agent, Approved: true, OfHead: true})
	owner.Rerequest(n, Agent)
	for _, review := range try(s.repo.Reviews(s.ctx, s.mr(n))).must(s) {
		equal(s, "Rerequested", review.Rerequested, true)
	}
	s.project.As(Agent).Approve(n)
	expect("approved once more", forge.Review{Author: Agent, Approved: true, OfHead: true})

	if s.host.Kind() != config.GitLab { // where only members can approve
		s.project.As(Stranger).Approve(n)
		expect("a stranger's", forge.Review{Author: Agent, Approved: true, OfHead: true}, forge.Review{Author: Stranger, Approved: true, OfHead: true})
	}
}

func testCI(s *scene) {
	mr := s.openMR("checked", "")
	expect := func(what string, want forge.CIState, failed ...string) {
		s.Helper()
		equal(s, what, try(s.repo.CI(s.ctx, mr)).must(s), want)
		equal(s, what+": Failures", each(try(s.repo.Failures(s.ctx, mr)).must(s), func(f forge.Failure) string { return f.Name }), failed)
	}
	expect("no check", forge.CINone)
	s.writer.SetCheck(mr.Head, "optional", Skipped)
	expect("only a skipped check", forge.CINone)
	s.writer.SetCheck(mr.Head, "build", Pending)
	expect("pending", forge.CIPending)
	s.writer.SetCheck(mr.Head, "build", Failed)
	expect("failed", forge.CIRed, "build")
	s.writer.SetCheck(mr.Head, "build", Success)
	expect("passed when run again", forge.CIGreen)
	s.writer.SetCheck(mr.Head, "lint", Pending)
	expect("one passed, one pending", forge.CIPending)
	s.writer.SetCheck(mr.Head, "lint", Success)

	mr = s.push(mr)
	expect("green on an older commit", forge.CINone)

	// Whichever way the forge sorts them, one of the two ends is not on the first page.
	name := func(i int) string { return fmt.Sprintf("job-%03d", i) }
	s.writer.SetCheck(mr.Head, name(0), Failed)
	for i := 1; i < manyItems; i++ {
		s.writer.SetCheck(mr.Head, name(i), Success)
	}
	expect("the first of many failed", forge.CIRed, name(0))
	s.writer.SetCheck(mr.Head, name(0), Success)
	expect("many passed", forge.CIGreen)
	s.writer.SetCheck(mr.Head, name(manyItems), Failed)
	expect("the last of many failed", forge.CIRed, name(manyItems))
}

func testMerge(s *scene) {
	issue := s.writer.OpenIssue(Issue{Title: "To be fixed"})
	old := s.openMR("fix", fmt.Sprintf("Closes #%d", issue))
	mr := s.push(old)
	s.fails("Merge of an old head", s.merge(s.repo, mr.Number, old.Head), forge.ErrHeadMoved)
	if s.repo.Merge(s.ctx, mr.Number, "") == nil {
		s.Fatal("merged with no commit to pin")
	}
	equal(s, "state before the merge", s.mr(mr.Number).State, forge.MROpen)

	for range 2 {
		s.ok(s.merge(s.repo, mr.Number, mr.Head))
	}
	s.eventually("the issue closes", func() bool { return !s.issue(issue).Open })
	dir := s.TempDir()
	s.git(dir, "clone", s.repo.Remote().URL, ".")
	equal(s, "commits on main after a squash", s.git(dir, "rev-list", "--count", "--no-merges", "HEAD"), "2")
	equal(s, "files on main", s.git(dir, "ls-files"), "README.md\nfix.txt\nmore.txt")
	s.eventually("the branch is removed", func() bool { return s.git(dir, "ls-remote", "origin", "refs/heads/fix") == "" })

	mr.State = forge.MRMerged
	equal(s, "the merged MR", s.mr(mr.Number), mr, anyTime, anyMergeability)
	equal(s, "the merged MR in a list", try(s.repo.LatestMRs(s.ctx, 1)).must(s), []forge.MR{mr}, anyTime, anyMergeability)
	s.recent("Ended", s.mr(mr.Number).Ended)
	equal(s, "LinkedMRs", try(s.repo.LinkedMRs(s.ctx, issue)).must(s), []int{mr.Number})
}

func testMergeConflict(s *scene) {
	mr := s.openMR("clash", "")
	s.writer.Push("main", map[string]string{"clash.txt": "other\n"})
	s.eventually("the conflict shows", func() bool { return s.mr(mr.Number).Mergeability != forge.Mergeable })
	if err := s.repo.Merge(s.ctx, mr.Number, mr.Head); !errors.Is(err, forge.ErrNotReady) && !errors.Is(err, forge.ErrRefused) {
		s.Errorf("Merge of a conflict: %v", err)
	}
	equal(s, "state", s.mr(mr.Number).State, forge.MROpen)
}

func testMergeRefused(s *scene) {
	mr := s.openMR("refused", "")
	s.writer.SetDraft(mr.Number, true)
	s.fails("Merge of a draft", s.merge(s.repo, mr.Number, mr.Head), forge.ErrRefused)
	s.writer.SetDraft(mr.Number, false)
	s.ok(s.repo.Close(s.ctx, forge.MRTarget(mr.Number)))
	s.fails("Merge of a closed MR", s.merge(s.repo, mr.Number, mr.Head), forge.ErrRefused)
	s.writer.Reopen(forge.MRTarget(mr.Number))
	s.project.As(Owner).Protect()
	s.fails("Merge into a protected branch", s.merge(s.repo, mr.Number, mr.Head), forge.ErrRefused)
	s.ok(s.merge(s.project.As(Owner).Repo(), mr.Number, mr.Head))
}

func testMergeLostReply(s *scene) {
	mr := s.openMR("lost", "")
	repo, proxy := s.proxied()
	proxy.Intercept(loseWriteReplies)
	s.eventually("Merge reports the merge", func() bool {
		proxy.Reset()
		err := repo.Merge(s.ctx, mr.Number, mr.Head)
		if merged := s.mr(mr.Number).State == forge.MRMerged; merged != (err == nil) || proxy.Writes() > 1 {
			s.Fatalf("merged is %t after %d writes, and Merge said: %v", merged, proxy.Writes(), err)
		}
		return err == nil
	})
}

func testInertText(s *scene) {
	safe, control := s.writer.OpenIssue(Issue{Title: "Stays open"}), s.writer.OpenIssue(Issue{Title: "Closes"})
	path := s.project.Path()
	text := forge.Inert(strings.NewReplacer("NUM", fmt.Sprint(safe), "PATH", path, "URL", s.issue(safe).URL).Replace(
		"Closes #NUM\n\nfixes PATH#NUM\n\nResolves URL\n\nCloses !NUM, closes \\#NUM, closes &#35;NUM\n\n@writer\n\n/close\n\n<!-- minh:status -->"))
	mr := s.openMR("inert", fmt.Sprintf("%s\n\nCloses #%d", text, control))
	for _, on := range []forge.Target{forge.MRTarget(mr.Number), forge.IssueTarget(safe)} {
		if comment := try(s.repo.Comment(s.ctx, on, text)).must(s); forge.HasMarker(comment.Body) {
			s.Errorf("relayed text forged a marker: %q", comment.Body)
		}
	}
	s.ok(s.merge(s.repo, mr.Number, mr.Head))
	s.eventually("the real keyword closes its issue", func() bool { return !s.issue(control).Open })
	equal(s, "open after the merge", s.issue(safe).Open, true)
	equal(s, "LinkedMRs", try(s.repo.LinkedMRs(s.ctx, safe)).must(s), nil)
}
