package janitor

import (
	"fmt"
	"slices"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

// stuck is a project with each of the seven stuck states, among their near misses.
type stuck struct {
	drifted, designed, unrouted, unblocked, bailed, idle int
	ready                                                forge.MR
	// flagged is the cases in which a rule that writes flags instead.
	flagged []string
	// Other systems' tasks are reported for these.
	running, fresh, succeeded, delivered, free, empty int
}

func getStuck(w *rig.World) (k stuck) {
	k.drift(w)
	k.stories(w)
	k.restarts(w)
	k.approvals(w)
	time.Sleep(2 * time.Second) // past idle_after
	return k
}

func (k *stuck) drift(w *rig.World) {
	k.drifted = labelled(w)
	reopened, exempt, code, quoted, struck, hidden, unticked, denied := labelled(w), labelled(w, rules.LabelIgnore), labelled(w), labelled(w), labelled(w), labelled(w), labelled(w), labelled(w)
	blocked := backlog.OpenBlocked(w, forgetest.Issue{Title: "Waits"}, labelled(w))
	// With emphasis, no forge closes any of them.
	backlog.Merge(w, backlog.Propose(w, fmt.Sprintf("**Closes** #%d, #%d, #%d and #%d\n\n`**Closes** #%d`\n\n> **Closes** #%d\n\n~~**Closes** #%d~~\n\n"+
		"<!-- **Closes** #%d -->\n\n- [ ] **Closes** #%d\n\nThis does not **fix** #%d", k.drifted, reopened, exempt, blocked, code, quoted, struck, hidden, unticked, denied)))
	closeIssue(w, reopened)
	w.As(forgetest.Writer).Reopen(forge.IssueTarget(reopened))

	strangers := labelled(w)
	fork := w.As(forgetest.Stranger).OpenForkMR(forge.NewMR{Title: "A stranger's", Body: fmt.Sprintf("**Closes** #%d", strangers), Branch: "fork", Base: "main"}, map[string]string{"fork.txt": "new\n"})
	backlog.Merge(w, w.MR(fork))
	k.flagged = append(k.flagged, did(rules.ClosesKeywordDrift, rules.Flag, strangers))

	writer := w.As(forgetest.Writer)
	writer.Push("release", map[string]string{"release.txt": "new\n"})
	head := writer.Push("backport", map[string]string{"backport.txt": "new\n"})
	backport := rig.Must(writer.Repo().CreateMR(w.T.Context(), forge.NewMR{Title: "Backport", Body: fmt.Sprintf("**Closes** #%d", labelled(w)), Branch: "backport", Base: "release"}))(w.T)
	backport.Head = head
	backlog.Merge(w, backport)

	unmerged := backlog.Propose(w, fmt.Sprintf("**Closes** #%d", labelled(w)))
	check(w.T, w.Forge().Close(w.T.Context(), forge.MRTarget(unmerged.Number)))
}

func (k *stuck) stories(w *rig.World) {
	k.designed = story(w, "**Verdict**: CHANGES REQUESTED", approved)
	story(w, approved, "**Verdict**: CHANGES REQUESTED")
	story(w, "> "+approved)
	say(w, forgetest.Writer, story(w), approved)
	say(w, forgetest.Designer, labelled(w), approved)
	reopened := story(w, approved)
	closeIssue(w, reopened)
	w.As(forgetest.Writer).Reopen(forge.IssueTarget(reopened))

	blocked := backlog.OpenBlocked(w, forgetest.Issue{Title: "Waits", Labels: []string{storyLabel}}, labelled(w))
	say(w, forgetest.Designer, blocked, approved)
	underWay := story(w, approved)
	backlog.Propose(w, fmt.Sprintf("Closes #%d", underWay))
	k.flagged = append(k.flagged, did(rules.DesignApprovedNotClosed, rules.Flag, blocked), did(rules.DesignApprovedNotClosed, rules.Flag, underWay))
}

func (k *stuck) restarts(w *rig.World) {
	k.unrouted = open(w, []string{routingLabel, "keep"}, forgetest.Writer)
	blocker := labelled(w)
	k.unblocked = backlog.OpenBlocked(w, forgetest.Issue{Title: "Waits", Assignees: []string{forgetest.Agent}}, blocker)
	closeIssue(w, blocker)
	if k.idle = assigned(w, "keep"); w.Host.Features().ManyAssignees {
		check(w.T, w.Forge().Assign(w.T.Context(), k.idle, forgetest.Writer))
	}

	// Each of these would be bounced or redispatched, but for one thing.
	for _, label := range []string{rules.LabelWontfix, rules.LabelParked, rules.LabelIgnore} {
		assigned(w, routingLabel, label)
	}
	backlog.OpenBlocked(w, forgetest.Issue{Title: "Waits", Labels: []string{routingLabel}, Assignees: []string{forgetest.Agent}}, labelled(w))
	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Waits", Body: "Depends on #9999", Assignees: []string{forgetest.Agent}})
	backlog.Propose(w, fmt.Sprintf("Closes #%d", assigned(w, routingLabel)))
	say(w, forgetest.Agent, assigned(w, routingLabel), "Here is the design.")
	open(w, nil, forgetest.Writer)
	k.running, k.fresh, k.succeeded = assigned(w, routingLabel), labelled(w, routingLabel), assigned(w, routingLabel)
	k.bailed, k.free, k.empty, k.delivered = assigned(w, routingLabel), labelled(w), labelled(w), labelled(w)
	k.flagged = append(k.flagged, did(rules.ZeroOutputSuccess, rules.Flag, k.free), did(rules.ZeroOutputSuccess, rules.Flag, k.empty))
}

func (k *stuck) report(w *rig.World, s *rig.Service) {
	withMR := func(r *ops.TaskReport) { r.MRURL = w.Host.URL() + "/elsewhere/pulls/1" }
	report(w, s, "running", k.running, rules.Running)
	report(w, s, "fresh", k.fresh, rules.Failed)
	report(w, s, "succeeded", k.succeeded, rules.Success, withMR)
	report(w, s, "bailed", k.bailed, rules.Success, withMR, func(r *ops.TaskReport) { r.Turns = new(0) })
	report(w, s, "free", k.free, rules.Success, withMR, func(r *ops.TaskReport) { r.CostUSD = nil })
	report(w, s, "empty", k.empty, rules.Success)
	say(w, forgetest.Agent, k.delivered, "Nothing needs to change.")
	report(w, s, "delivered", k.delivered, rules.Success)
}

func (k *stuck) approvals(w *rig.World) {
	owner, writer := w.As(forgetest.Owner), w.As(forgetest.Writer)
	approvedWith := func(ci forgetest.Check) forge.MR {
		mr := backlog.Propose(w, "")
		if owner.Approve(mr.Number); ci != "" {
			writer.SetCheck(mr.Head, "test", ci)
		}
		backlog.AwaitMergeable(w, mr)
		return mr
	}
	k.ready = approvedWith(forgetest.Success)
	approvedWith("")
	writer.SetCheck(approvedWith(forgetest.Success).Head, "lint", forgetest.Failed)
	writer.SetDraft(approvedWith(forgetest.Success).Number, true)
	writer.LabelMR(approvedWith(forgetest.Success).Number, rules.LabelIgnore)
	writer.Rerequest(approvedWith(forgetest.Success).Number, forgetest.Owner)
	owner.Dismiss(approvedWith(forgetest.Success).Number, forgetest.Owner)
	w.As(forgetest.Designer).RequestChanges(approvedWith(forgetest.Success).Number)
	pushed := approvedWith(forgetest.Success)
	head := writer.Push(pushed.Branch, map[string]string{"more.txt": "more\n"})
	writer.SetCheck(head, "test", forgetest.Success)
	rig.Eventually(w.T, "the MR has the new head", func() bool { return w.MR(pushed.Number).Head == head })
	writer.SetCheck(backlog.Propose(w, "").Head, "test", forgetest.Success)
}

func (k *stuck) flags(w *rig.World) []string {
	return append(slices.Clone(k.flagged), did(rules.ZeroOutputSuccess, rules.Flag, k.bailed),
		rules.ReadyToMerge+" flag "+w.Short(forge.MRTarget(k.ready.Number)))
}

// writes leaves out stale_idle_assigned on the unblocked issue, which fires too.
func (k *stuck) writes() []string {
	return []string{
		did(rules.ClosesKeywordDrift, rules.Close, k.drifted), did(rules.DesignApprovedNotClosed, rules.Close, k.designed),
		did(rules.LabelDispatchMiss, rules.Rebounce, k.unrouted), did(rules.DependentUnblocked, rules.Redispatch, k.unblocked),
		did(rules.StaleIdleAssigned, rules.Redispatch, k.idle),
	}
}

// acted is what the history says, with the restart of the unblocked issue put down to one rule: two race for its window.
func (k *stuck) acted(entries []ops.Entry) []string {
	lines := brief(entries)
	if i := slices.Index(lines, did(rules.StaleIdleAssigned, rules.Redispatch, k.unblocked)); i >= 0 {
		lines[i] = did(rules.DependentUnblocked, rules.Redispatch, k.unblocked)
	}
	return lines
}
