package rules

import (
	"slices"
	"strings"
	"testing"
	"time"

	"minh/config"
	"minh/forge"
)

func eligibility(t *testing.T, w *world) Eligibility {
	t.Helper()
	return decided(t, w, func() (Eligibility, error) { return Dispatch(t.Context(), w.input(), 4) })
}

func TestDispatch(t *testing.T) {
	const eligible, waits, withdrawn, park = "eligible", "waits", "withdrawn", "park"
	note := func(w *world, author string) {
		w.talk[forge.MRTarget(7)] = []forge.Comment{{Author: author, Body: forge.Marked("No test.", MarkerRejected)}}
	}
	closed := func(change func(*world)) func(*world) {
		return func(w *world) { w.ownMR(forge.MRClosed); change(w) }
	}
	edited := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.issue.Author, w.state.Text = "sam", digest(*w.issue)
			w.issue.Body += " and more"
			change(w)
		}
	}
	spent := func(status Status, change func(*world)) func(*world) {
		return func(w *world) { w.state.Attempts, w.state.Last = 3, &Task{Status: status}; change(w) }
	}
	for _, c := range []struct {
		name       string
		change     func(*world)
		want, says string
	}{
		{"routed", same, eligible, "fixer"},
		{"closed", func(w *world) { w.issue.Open = false }, withdrawn, "closed"},
		{"unassigned", func(w *world) { w.issue.Assignees = nil }, withdrawn, "not assigned to minh"},
		{"unlabelled", func(w *world) { w.issue.Labels = nil }, withdrawn, "bug, stale-docs"},
		{"neither", func(w *world) { w.issue.Labels, w.issue.Assignees = nil, nil }, withdrawn, "assign it to minh and add"},
		{"no default agent", func(w *world) { w.cfg.Agents = nil }, withdrawn, "no default agent"},
		{"parked", func(w *world) { w.label(LabelParked) }, withdrawn, "minh retry"},
		{"confidential", func(w *world) { w.issue.Confidential = true }, withdrawn, "confidential"},
		{"excluded", func(w *world) { w.label("Blocked") }, withdrawn, `"Blocked"`},
		{"janitor:ignore", func(w *world) { w.label(LabelIgnore) }, eligible, ""},
		{"switched off", func(w *world) { w.cfg.SelfMaintenance.Enabled, w.hold = false, "paused" }, eligible, ""},
		{"at max_description", func(w *world) { w.issue.Body = strings.Repeat("é\r\n", 1499) + "éé" }, eligible, ""},
		{"past max_description", func(w *world) { w.issue.Body = strings.Repeat("a", 3001) }, waits, "3001 characters"},
		{"open blocker", func(w *world) { w.block(time.Time{}) }, waits, "#2"},
		{"closed blocker", func(w *world) { w.block(now) }, eligible, ""},
		{"open MR", func(w *world) { w.ownMR(forge.MROpen) }, waits, "!7 is open"},
		{"a writer's MR", func(w *world) { w.addMR(forge.MROpen, "olive", "b", "Fixes #4") }, waits, "!7 is open"},
		{"a writer's mention", func(w *world) { w.addMR(forge.MROpen, "olive", "b", "See #4") }, eligible, ""},
		{"a stranger's fork", func(w *world) { w.addMR(forge.MROpen, "sam", "minh-fix-4-x", "Fixes #4").Fork = true }, eligible, ""},
		{"the MR of 42", func(w *world) { w.addMR(forge.MRClosed, "minh", "minh-fix-42-4", "Closes #42") }, eligible, ""},
		{"merged", func(w *world) { w.ownMR(forge.MRMerged); w.change(forge.Reopened, "", ago(9*time.Hour)) }, waits, "!7 was merged"},
		{"merged and reopened", func(w *world) { w.ownMR(forge.MRMerged); w.change(forge.Reopened, "", now) }, eligible, ""},
		{"a writer's MR closed", func(w *world) { w.addMR(forge.MRClosed, "olive", "minh-fix-4-x", "") }, eligible, ""},

		{"closed by a person", closed(same), park, "closed minh's MR !7"},
		{"closed by the gate", closed(func(w *world) { note(w, "minh") }), eligible, ""},
		{"closed with a forged marker", closed(func(w *world) { note(w, "olive") }), park, "!7"},
		{"closed and settled", closed(func(w *world) { w.state.SettledMR = 7 }), eligible, ""},
		{"closed and unparked", closed(func(w *world) { w.change(forge.Unlabelled, LabelParked, now) }), eligible, ""},
		{"unparked and closed", closed(func(w *world) { w.change(forge.Unlabelled, LabelParked, ago(9*time.Hour)) }), park, "!7"},
		{"closed and reopened", closed(func(w *world) { w.change(forge.Reopened, "", now) }), eligible, ""},
		{"closed and retried", closed(func(w *world) { w.state.Afresh = now }), eligible, ""},
		{"closed and followed by another", closed(func(w *world) { w.ownMR(forge.MROpen) }), waits, "!8 is open"},
		{"closed and already parked", closed(func(w *world) { w.label(LabelParked) }), withdrawn, "parked"},
		{"closed and unrouted", closed(func(w *world) { w.issue.Assignees = nil }), withdrawn, "not assigned"},

		{"a stranger's edit", edited(same), park, "not a writer"},
		{"a stranger's edit while excluded", edited(func(w *world) { w.label("blocked") }), park, "not a writer"},
		{"a stranger's edit before routing", edited(func(w *world) { w.state.Text = "" }), eligible, ""},
		{"a stranger's edit, unparked", edited(func(w *world) { w.state.Parked = true }), eligible, ""},
		{"a stranger's text saved again", edited(func(w *world) { w.issue.Body = secret + "\r\n" }), eligible, ""},
		{"a writer's edit", edited(func(w *world) { w.issue.Author = "olive" }), eligible, ""},

		{"failed too often", spent(Failed, same), park, "3 attempts"},
		{"failed twice", spent(Failed, func(w *world) { w.state.Attempts = 2 }), eligible, ""},
		{"on its last attempt", spent(Failed, func(w *world) { w.state.Active = &Task{Status: Running} }), eligible, ""},
		{"failed too often, but blocked", spent(Failed, func(w *world) { w.block(time.Time{}) }), waits, "#2"},
		{"failed too often, unparked", spent(Failed, func(w *world) { w.state.Parked = true }), eligible, ""},
		{"interrupted", spent(Interrupted, same), eligible, ""},
		{"a stranger's, answered too often and reopened", spent(Success, func(w *world) { w.issue.Author = "sam" }), park, "3 attempts"},
		{"a stranger's, answered at last", spent(Success, func(w *world) { w.issue.Author, w.state.Eligible = "sam", true }), eligible, ""},
		{"rejected too often", spent(Success, closed(func(w *world) { note(w, "minh"); w.state.Last.MRURL = "url" })), park, "max_attempts"},
		{"succeeded at last with no MR", spent(Success, closed(func(w *world) { note(w, "minh") })), eligible, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			w.route()
			c.change(w)
			e, got := eligibility(t, w), waits
			switch {
			case e.Eligible && e.Park == "" && !e.Withdrawn:
				got = eligible
			case e.Eligible:
				got = "contradictory"
			case e.Park != "":
				got = park
			case e.Withdrawn:
				got = withdrawn
			}
			if got != c.want {
				t.Errorf("got %s (%s), want %s", got, e.Reason, c.want)
			}
			checkReason(t, e.Reason, c.says)
		})
	}
}

func TestDispatchGivesWhatToStore(t *testing.T) {
	w := newWorld()
	w.route()
	if e := eligibility(t, w); e.Text != "" || e.OwnMRs != 0 || e.Issue.Number != 4 || !e.Routed || e.Route != "bug" {
		t.Errorf("a writer's new issue: got %+v", e)
	}
	w.issue.Author = "sam"
	w.ownMR(forge.MRClosed)
	w.ownMR(forge.MRClosed)
	w.addMR(forge.MRClosed, "olive", "b", "Closes #4")
	e := eligibility(t, w)
	if e.Text == "" || e.OwnMRs != 2 || e.SettledMR != 8 || e.Park == "" {
		t.Errorf("a stranger's issue with two MRs: got %+v", e)
	}
	w.state.Text, w.state.SettledMR = e.Text, e.SettledMR
	if e = eligibility(t, w); !e.Eligible || e.SettledMR != 8 {
		t.Errorf("once stored: got %+v", e)
	}
}

func TestRoute(t *testing.T) {
	w := newWorld()
	w.cfg.Agents = []config.Agent{
		{Name: "fixer"},
		{Name: "away", User: "dee", Labels: []string{"ui", "far"}, Forge: "other"},
		{Name: "ui", Labels: []string{"ui"}},
		{Name: "designer", User: "dee", Forge: "main"},
	}
	check := func(labels, assignees, want string) {
		t.Helper()
		agent, route, ok := Route(w.input(), forge.Issue{Labels: strings.Fields(labels), Assignees: strings.Fields(assignees)})
		if got := strings.TrimSpace(agent.Name + " " + route); got != want || ok != (want != "") {
			t.Errorf("%q and %q: got %q, want %q", labels, assignees, got, want)
		}
	}
	check("bug ui", "minh Dee", "designer Dee")
	check("bug UI", "minh", "ui UI")
	check("Bug", "olive MINH", "fixer Bug")
	check("bug", "olive", "")
	check("far", "minh", "")
	w.cfg.SelfMaintenance.RequireAssignment = false
	check("bug", "", "fixer bug")
	w.cfg.Forges[0].Projects["acme/api"] = config.Project{Labels: []string{"chore"}}
	check("bug", "minh", "")
	check("chore", "", "fixer chore")
}

func TestWhoseMR(t *testing.T) {
	w := newWorld()
	w.cfg.Agents = []config.Agent{{User: "dee", Token: "t"}, {User: "tokenless"}, {User: "away", Token: "t", Forge: "other"}}
	for _, c := range []struct {
		mr    forge.MR
		own   int
		names []int
	}{
		{forge.MR{Author: "Minh", Branch: "minh-fix-42-x", Body: "Closes #42, closes #5"}, 42, []int{42}},
		{forge.MR{Author: "dee", Branch: "minh-fix-4-2"}, 4, []int{4}},
		{forge.MR{Author: "tokenless", Branch: "minh-fix-4-x"}, 0, []int{4}},
		{forge.MR{Author: "away", Branch: "minh-fix-4-x"}, 0, []int{4}},
		{forge.MR{Author: "minh", Branch: "minh-fix-4-x", Fork: true}, 0, nil},
		{forge.MR{Author: "minh", Branch: "minh-fix-4"}, 0, nil},
		{forge.MR{Author: "minh", Branch: "minh-fix-04-x"}, 0, nil},
		{forge.MR{Author: "minh", Branch: "a/minh-fix-4-x"}, 0, nil},
		{forge.MR{Author: "olive", Branch: "minh-fix-4-x", Title: "Fix #9", Body: "Closes #4, #2, web#3 and !1"}, 0, []int{2, 4, 9}},
	} {
		own, ok := OwnIssue(w.input(), c.mr)
		if names := IssuesOf(w.input(), c.mr); own != c.own || ok != (c.own != 0) || !slices.Equal(names, c.names) {
			t.Errorf("%+v: got %d and %v, want %d and %v", c.mr, own, names, c.own, c.names)
		}
	}
}

func TestABlockerCanBeAPullRequest(t *testing.T) {
	for _, c := range []struct {
		sigil    string
		state    forge.MRState
		eligible bool
	}{{"#", forge.MROpen, false}, {"#", forge.MRMerged, true}, {"#", forge.MRClosed, true}, {"!", forge.MRMerged, false}} {
		w := newWorld()
		w.route()
		w.addMR(c.state, "olive", "groundwork", "")
		w.issue.Body = "Blocked by #7"
		in := w.input()
		in.Dialect.MRSigil = c.sigil
		if e, err := Dispatch(t.Context(), in, 4); err != nil || e.Eligible != c.eligible {
			t.Errorf("%s7 is %s: %q, %v", c.sigil, c.state, e.Reason, err)
		}
	}
}

func TestWaitsFor(t *testing.T) {
	issue := forge.Issue{Number: 4, Body: "See #5.\n\nBlocked by #42, web#7 and #4"}
	for blocker, want := range map[int]bool{42: true, 4: false, 2: false, 5: false, 7: false, 9: false} {
		if got := WaitsFor(newWorld().input(), issue, "acme/api", blocker); got != want {
			t.Errorf("#%d: got %v", blocker, got)
		}
	}
}
