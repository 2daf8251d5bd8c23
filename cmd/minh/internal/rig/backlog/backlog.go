// Package backlog fills a project with the issues and MRs on which the cost of a sweep is measured.
package backlog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/gitlabtest"
)

// Settings makes the backlog's assignee an agent, and its issues idle on a forge whose clock cannot be moved.
const Settings = "janitor: {fleet: [" + forgetest.Agent + "], idle_after: 1s, grace: 0s}"

// What the backlog holds at scale 1.
const (
	OpenIssues = 300
	Stories    = 100 // each with a verdict
	Designed   = 1   // of the stories, approved
	Assigned   = 60  // to the agent, and all but ten with a person's comment
	Blocked    = 20  // of the assigned, by an open issue
	Unblocked  = 5   // of the blocked, by a closed one instead
	OpenMRs    = 25  // none for an assigned issue, which would spare reading its blockers
	Ready      = 8   // of the open MRs, approved and green
	MergedMRs  = 5   // each has left its issue open
)

// Seed fills the world's project with scale times the backlog, and returns once no change in it is recent.
func Seed(t testing.TB, w *rig.World, scale int) {
	t.Helper()
	for range scale {
		seed(t, w)
	}
	Age(w)
}

func seed(t testing.TB, w *rig.World) {
	writer := w.As(forgetest.Writer)
	say := func(account string, issue int, text string) {
		rig.Must(w.As(account).Repo().Comment(t.Context(), forge.IssueTarget(issue), text))(t)
	}
	plain := make([]int, OpenIssues-Stories-Assigned)
	for i := range plain {
		plain[i] = writer.OpenIssue(forgetest.Issue{Title: "The export is slow", Body: "It takes a minute for a thousand rows."})
	}
	for i := range Stories {
		verdict := "CHANGES REQUESTED"
		if i < Designed {
			verdict = "APPROVED"
		}
		say(forgetest.Designer, writer.OpenIssue(forgetest.Issue{Title: "Save a search", Labels: []string{"type:user-story"}}), "**Verdict**: "+verdict)
	}
	for i := range Assigned {
		issue, blocker := forgetest.Issue{Title: "The last row is lost", Assignees: []string{forgetest.Agent}}, plain[len(plain)-1-i]
		if i < Unblocked {
			blocker = writer.OpenIssue(forgetest.Issue{Title: "Upgrade the parser"})
			if err := writer.Repo().Close(t.Context(), forge.IssueTarget(blocker)); err != nil {
				t.Fatal(err)
			}
		}
		var n int
		if i < Blocked {
			n = OpenBlocked(w, issue, blocker)
		} else {
			n = writer.OpenIssue(issue)
		}
		if i >= 10 {
			say(forgetest.Writer, n, "I see this too.")
		}
	}
	// Merges first, since each has the forge check every open MR again.
	for _, issue := range plain[:MergedMRs] {
		Merge(w, Propose(w, fmt.Sprintf("**Closes** #%d", issue)))
	}
	for i, issue := range plain[MergedMRs:][:OpenMRs] {
		if mr := Propose(w, fmt.Sprintf("Closes #%d", issue)); i < Ready {
			writer.SetCheck(mr.Head, "test", forgetest.Success)
			w.As(forgetest.Owner).Approve(mr.Number)
			AwaitMergeable(w, mr)
		}
	}
}

// Age puts every change beyond the time for which a forge may hide one, and so lists it again.
func Age(w *rig.World) {
	if gitlab, ok := w.Host.(*gitlabtest.Server); ok {
		gitlab.Sim().Project(w.Path()).Age(time.Hour)
		return
	}
	time.Sleep(4 * time.Second)
}

// OpenBlocked opens an issue that waits for another: natively if the forge can, or else in its description.
func OpenBlocked(w *rig.World, issue forgetest.Issue, blocker int) int {
	writer := w.As(forgetest.Writer)
	if !w.Host.Features().NativeBlockers {
		issue.Body = fmt.Sprintf("Blocked by #%d", blocker)
		return writer.OpenIssue(issue)
	}
	n := writer.OpenIssue(issue)
	writer.Block(n, w.Path(), blocker)
	return n
}

// Propose has a writer open an MR into main, with one new file and this description.
func Propose(w *rig.World, description string) forge.MR {
	writer, branch := w.As(forgetest.Writer), "change-"+rand.Text()[:8]
	head := writer.Push(branch, map[string]string{branch + ".txt": "new\n"})
	mr := rig.Must(writer.Repo().CreateMR(w.T.Context(), forge.NewMR{Title: "Add a file", Body: description, Branch: branch, Base: "main"}))(w.T)
	mr.Head = head
	return mr
}

// AwaitMergeable waits until the forge has checked an MR.
func AwaitMergeable(w *rig.World, mr forge.MR) {
	rig.Eventually(w.T, "the MR is mergeable", func() bool { return w.MR(mr.Number).Mergeability == forge.Mergeable })
}

// Merge merges an MR as the project's owner.
func Merge(w *rig.World, mr forge.MR) {
	AwaitMergeable(w, mr)
	rig.Eventually(w.T, "the MR merges", func() bool {
		err := w.Forge().Merge(w.T.Context(), mr.Number, mr.Head)
		if err != nil && !errors.Is(err, forge.ErrNotReady) {
			w.T.Fatal(err)
		}
		return err == nil
	})
}
