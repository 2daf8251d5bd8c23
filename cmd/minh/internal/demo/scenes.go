package demo

import (
	"fmt"
	"strings"
	"time"

	"minh/forge"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

// scenes are what the project's accounts do in one area. None of them does minh's part.
func scenes() []func(*stage) {
	return []func(*stage){
		func(s *stage) { s.hand(exportBug(s.area), developer, "bug") },
		idleIssue,
		readyMR,
		missedClose,
		unclearBug,
		approvedStory,
		missedLabel,
		func(s *stage) { s.hand(pagingBug(s.area), developer, "bug") },
		bailOut,
		unblocked,
		visitorsBug,
		func(s *stage) { s.hand(searchBug(s.area), developer, "bug") },
		func(s *stage) { s.hand(linkBug(s.area), developer, "broken-links") },
	}
}

// hand files a bug, and has the maintainer give it to minh.
func (s *stage) hand(b bug, author, label string) int {
	n := s.open(author, sim.Issue{Title: b.title, Body: b.body})
	s.tell(maintainer, issueRef(n), fmt.Sprintf("labels %q as %s, and assigns minh", b.title, label))
	s.do(maintainer, "", "", func(a sim.Actor) error { return a.Assign(forge.IssueTarget(n), bot) })
	s.do(maintainer, "", "", func(a sim.Actor) error { return a.Label(forge.IssueTarget(n), label) })
	return n
}

func about(target string) func(ops.Attention) bool {
	return func(a ops.Attention) bool { return a.Target == target }
}

func unclearBug(s *stage) {
	b := roundingBug(s.area)
	n := s.hand(b, developer, "bug")
	s.awaitPerson(ops.AttentionParked, about(issueRef(n)))
	s.comment(maintainer, n, b.answer, "answers the agent's question, and unparks the issue")
	s.do(maintainer, "", "", func(a sim.Actor) error { return a.Unlabel(forge.IssueTarget(n), rules.LabelParked) })
}

// visitorsBug is fixed, but the gate merges nothing that a non-writer asked for.
func visitorsBug(s *stage) {
	b := dateBug(s.area)
	s.hand(b, visitor, "bug")
	mr := s.awaitPerson(ops.AttentionLeft, func(a ops.Attention) bool { return strings.Contains(a.Title, b.title) })
	s.merge(mr, "reads the MR that was left for a person, and merges it")
}

func readyMR(s *stage) {
	mr := s.propose("archive", "Describe how old "+s.area+" are archived", "Support keeps being asked.")
	s.do(maintainer, mrRef(mr), "approves an MR, and forgets it", func(a sim.Actor) error { return a.Approve(mr) })
	s.awaitPerson(ops.AttentionReady, about(mrRef(mr)))
	s.merge(mr, "merges the MR that was flagged as ready")
}

func missedClose(s *stage) {
	n := s.open(maintainer, sim.Issue{Title: "Document who may delete " + s.area, Body: "The guide does not say."})
	mr := s.propose("roles", "Say who may delete "+s.area, fmt.Sprintf("**Closes** #%d.", n))
	s.merge(mr, fmt.Sprintf(`merges an MR that says "**Closes** #%d.", which GitLab misses`, n))
}

func approvedStory(s *stage) {
	n := s.open(maintainer, sim.Issue{
		Title: "As a manager, I can see this week's " + s.area, Body: "One chart, on the home page.", Labels: []string{"type:user-story"},
	})
	s.comment(designer, n, "The empty state is covered now.\n\n**Verdict**: APPROVED", "approves a story's design, and leaves it open")
}

func missedLabel(s *stage) {
	n := s.open(maintainer, sim.Issue{Title: "Design the empty list of " + s.area, Body: "Today it is a blank table.", Labels: []string{"area:design"}})
	s.tell(maintainer, issueRef(n), "labels an issue for another system's agent, which misses the event")
	s.fleetWakes(n, "The design has one line of help, and a button to add the first item.")
}

func unblocked(s *stage) {
	blocker := s.open(maintainer, sim.Issue{Title: "Index " + s.area + " by date", Body: "Filters are too slow without it."})
	n := s.open(maintainer, sim.Issue{Title: "Filter " + s.area + " by date", Body: fmt.Sprintf("Blocked by #%d", blocker), Assignees: []string{fleetAgent}})
	s.wait(time.Second)
	s.close(blocker, fmt.Sprintf("closes the blocker of #%d, whose agent does not notice", n))
	s.fleetWakes(n, "The filter is in, and uses the new index.")
}

func idleIssue(s *stage) {
	n := s.open(maintainer, sim.Issue{
		Title: "Cache the count of " + s.area, Body: "Every page counts them again.", Assignees: []string{fleetAgent},
	})
	s.tell(fleetAgent, issueRef(n), "is assigned an issue, and does not start on it")
	s.fleetWakes(n, "The count is cached for a minute.")
}

func bailOut(s *stage) {
	n := s.open(maintainer, sim.Issue{Title: "Import " + s.area + " from the old system", Body: "The dump is on the shared drive.", Assignees: []string{fleetAgent}})
	s.report(n, rules.Success, 0)
	s.awaitPerson(ops.AttentionBailed, about(issueRef(n)))
	s.close(n, "does the work that the agent bailed out of, and closes the issue")
}
