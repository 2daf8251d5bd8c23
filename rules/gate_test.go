package rules

import (
	"testing"
	"time"

	"minh/config"
	"minh/forge"
)

// mergeable is a world in which MR 7 has passed every step.
func mergeable() *world {
	w := newWorld()
	w.route()
	w.ownMR(forge.MROpen)
	w.diff.Files = []FileChange{{Path: "api/a.go", Added: 3, Removed: 1}, {Path: "api/a_test.go", Added: 9}}
	w.ci[head] = forge.CIGreen
	w.state.Gate = GateState{MR: 7, Head: head, HeadSeen: now, Reviews: map[string]Review{head: {Verdict: Verdict{Approved: true, Reason: "it fits"}}}}
	return w
}

func gateDecision(t *testing.T, w *world) GateDecision {
	t.Helper()
	return decided(t, w, func() (GateDecision, error) { return Gate(t.Context(), w.input(), w, 7) })
}

func all(changes ...func(*world)) func(*world) {
	return func(w *world) {
		for _, change := range changes {
			change(w)
		}
	}
}

func TestGate(t *testing.T) {
	ci := func(state forge.CIState, waited time.Duration) func(*world) {
		return func(w *world) { w.ci[head], w.state.Gate.HeadSeen = state, ago(waited) }
	}
	test := func(f FileChange) func(*world) { return func(w *world) { w.diff.Files[1] = f } }
	reviewed := func(r Review) func(*world) { return func(w *world) { w.state.Gate.Reviews[head] = r } }
	reworked := func(causes ...string) func(*world) { return func(w *world) { w.state.Gate.Reworked = causes } }
	says := func(account string, approved bool) func(*world) {
		return func(w *world) { w.review(account, approved) }
	}
	var (
		red      = ci(forge.CIRed, 0)
		noTest   = test(FileChange{Path: "README.md", Added: 1})
		rejected = reviewed(Review{Verdict: Verdict{Reason: "too broad"}})
		big      = func(w *world) { w.diff.Files[0].Removed = 489 }
		conflict = func(w *world) { w.diff.Conflict = true }
	)
	for _, c := range []struct {
		name   string
		change func(*world)
		// The outcomes with auto_merge on and off.
		on, off Outcome
		says    string
		again   time.Duration
	}{
		{"all is well", same, Merge, Ignore, "it fits", 0},
		{"whatever the forge thinks", func(w *world) { w.mrs[0].Mergeability = forge.Unmergeable }, Merge, Ignore, "", 0},
		{"merged", func(w *world) { w.mrs[0].State = forge.MRMerged }, Ignore, Ignore, "merged", 0},
		{"a person's", all(red, func(w *world) { w.mrs[0].Author = "olive" }), Ignore, Ignore, "did not open", 0},
		{"a fork's", func(w *world) { w.mrs[0].Fork = true }, Ignore, Ignore, "did not open", 0},
		{"switched off", all(red, func(w *world) { w.cfg.SelfMaintenance.Enabled = false }), Ignore, Ignore, "enabled is off", 0},
		{"a task under way", func(w *world) { w.state.Active = &Task{Role: RoleReview, Status: Running} }, Wait, Wait, "review task is running", 0},
		{"pushed to", func(w *world) { w.moved = true }, Wait, Wait, "moved on", time.Second},
		{"pushed to, and the forge never notices", func(w *world) {
			w.moved, w.state.Gate.Astray = true, now.Add(-time.Hour)
		}, Leave, Ignore, "has not noticed", 0},

		{"draft", all(red, func(w *world) { w.mrs[0].Draft = true }), Leave, Ignore, "draft", 0},
		{"excluded MR", all(red, func(w *world) { w.mrs[0].Labels = forge.Names{"BLOCKED"} }), Leave, Ignore, "BLOCKED", 0},
		{"excluded issue", all(red, func(w *world) { w.label("wontfix") }), Leave, Ignore, "wontfix", 0},
		{"parked issue", all(red, func(w *world) { w.label(LabelParked) }), Leave, Ignore, "parked", 0},
		{"closed issue", all(red, func(w *world) { w.issue.Open = false }), Leave, Ignore, "closed", 0},
		{"confidential issue", all(red, func(w *world) { w.issue.Confidential = true }), Leave, Ignore, "confidential", 0},
		{"a stranger's issue", all(red, func(w *world) { w.issue.Author = "sam" }), Leave, Ignore, "not a writer", 0},
		{"reopened", all(red, func(w *world) { w.state.SettledMR = 7 }), Leave, Ignore, "reopened", 0},
		{"reopened during the next attempt", func(w *world) { w.state.SettledMR, w.state.Active = 7, &Task{} }, Leave, Ignore, "reopened", 0},
		{"somebody's commit", all(red, func(w *world) { w.diff.Foreign = true }), Leave, Ignore, "did not make", 0},

		{"at max_diff_lines", func(w *world) { w.diff.Files[0].Removed = 488 }, Merge, Ignore, "", 0},
		{"past max_diff_lines", big, Leave, Ignore, "501 lines", 0},
		{"the project allows more", all(big, func(w *world) { w.cfg.Forges[0].Projects["acme/api"] = config.Project{MaxDiffLines: new(600)} }), Merge, Ignore, "", 0},
		{"big and untested", all(big, test(FileChange{Path: "b.go", Added: 9})), Leave, Ignore, "501 lines", 0},
		{"big and pending", all(big, ci(forge.CIPending, 0)), Leave, Wait, "501 lines", time.Second},
		{"big and red", all(big, red), Rework, Rework, "CI failed", 0},
		{"binary", test(FileChange{Path: "a\n.png", Binary: true}), Leave, Ignore, "binary", 0},
		{"empty", func(w *world) { w.diff.Files = nil }, Leave, Ignore, "changes nothing", 0},
		{"protected", test(FileChange{Path: ".GitHub/workflows/ci.yml", Added: 1}), Leave, Ignore, "protected_paths", 0},
		{"protected and moved", test(FileChange{Path: "owners", OldPath: "docs/codeowners"}), Leave, Ignore, "docs/codeowners", 0},
		{"retargeted", func(w *world) { w.mrs[0].Base = "release" }, Leave, Ignore, "default branch", 0},

		{"no test", noTest, Reject, Ignore, `"api/a.go"`, 0},
		{"no test, and red", all(noTest, red), Reject, Rework, "test_paths", 0},
		{"a test deleted", test(FileChange{Path: "a_test.go", Removed: 9, Deleted: true}), Reject, Ignore, "test", 0},
		{"a test renamed", test(FileChange{Path: "b_test.go", OldPath: "a_test.go"}), Reject, Ignore, "test", 0},
		{"a test cut short", test(FileChange{Path: "a_test.go", Removed: 2}), Reject, Ignore, "test", 0},
		{"source renamed away", func(w *world) { w.diff.Files = []FileChange{{Path: "a.txt", OldPath: "a.go"}} }, Reject, Ignore, `"a.go"`, 0},
		{"tests are not source", func(w *world) { w.diff.Files = []FileChange{{Path: "a_test.go", Removed: 2}} }, Merge, Ignore, "", 0},
		{"documentation", all(noTest, func(w *world) { w.label("stale-docs") }), Merge, Ignore, "", 0},
		{"no test, but a writer approved", all(noTest, says("olive", true)), Leave, Ignore, "olive approved", 0},

		{"pending", ci(forge.CIPending, 0), Wait, Wait, "not finished", time.Second},
		{"pending for a minute", ci(forge.CIPending, time.Minute), Wait, Wait, "", 15 * time.Second},
		{"no CI for long", ci(forge.CINone, 5*time.Minute), Wait, Wait, "no CI", 30 * time.Second},
		{"nearly out of time", ci(forge.CINone, 595*time.Second), Wait, Wait, "", 5 * time.Second},
		{"out of time", ci(forge.CINone, 10*time.Minute), Leave, Ignore, "ci_poll_timeout (10m)", 0},
		{"green at last", ci(forge.CIGreen, time.Hour), Merge, Ignore, "", 0},
		{"green on an older commit", all(ci(forge.CIGreen, time.Hour), func(w *world) { w.mrs[0].Head = "bbbb" }), Wait, Wait, "bbbb", time.Second},

		{"red", red, Rework, Rework, "rework 1 of 2", 0},
		{"red, with no agent", all(red, func(w *world) { w.cfg.Agents = nil }), Leave, Ignore, "no agent can rework", 0},
		{"red again", all(red, reworked("ci:older")), Rework, Rework, "rework 2 of 2", 0},
		{"red and reworked", all(red, reworked("ci:"+head)), Leave, Ignore, "did not mend", 0},
		{"red at the cap", all(red, reworked("ci:a", "ci:b")), Park, Park, "max_rework", 0},
		{"another MR's cap", all(red, reworked("ci:a", "ci:b"), func(w *world) { w.state.Gate.MR = 5 }), Rework, Rework, "1 of 2", 0},
		{"green at the cap", reworked("ci:a", "ci:b"), Merge, Ignore, "", 0},
		{"conflict", conflict, Rework, Rework, "conflicts", 0},
		{"conflict and reworked", all(conflict, reworked("conflict:"+head)), Leave, Ignore, "conflicts", 0},
		{"changes requested", all(says("olive", true), says("wendy", false)), Rework, Rework, "wendy requested", 0},
		{"changes requested, and no test", all(noTest, says("wendy", false)), Rework, Rework, "wendy requested", 0},
		{"a stranger's request", says("sam", false), Merge, Ignore, "", 0},
		{"a request that still stands", all(says("wendy", false), reworked("changes:r-wendy")), Leave, Ignore, "still stands", 0},
		{"a second request", all(says("wendy", false), says("olive", false), reworked("changes:r-wendy")), Rework, Rework, "olive requested", 0},

		{"not reviewed", func(w *world) { w.state.Gate.Reviews = nil }, AskReview, Ignore, "yet to judge", 0},
		{"another MR's review", func(w *world) { w.state.Gate.MR = 5 }, AskReview, Ignore, "", 0},
		{"an older commit's review", func(w *world) { w.mrs[0].Head, w.ci["bbbb"] = "bbbb", forge.CIGreen }, AskReview, Ignore, "bbbb", 0},
		{"the reviewer failed", reviewed(Review{Failed: true, Verdict: Verdict{Approved: true, Reason: "crashed"}}), Leave, Ignore, "crashed", 0},
		{"rejected", all(rejected, says("sam", true)), Reject, Ignore, "too broad", 0},
		{"rejected, but a writer approved", all(rejected, says("olive", true)), Leave, Ignore, "too broad", 0},
		{"refused", reviewed(Review{Verdict: Verdict{Approved: true}, Refusal: "protected branch"}), Leave, Ignore, "protected branch", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := mergeable()
			c.change(w)
			d := gateDecision(t, w)
			if d.Outcome != c.on {
				t.Errorf("got %s (%s), want %s", d.Outcome, d.Reason, c.on)
			}
			checkReason(t, d.Reason, c.says)
			checkAgain(t, d.Again, c.again)

			w.cfg.Forges[0].Projects["acme/api"] = config.Project{AutoMerge: new(false)}
			if d = gateDecision(t, w); d.Outcome != c.off {
				t.Errorf("without auto_merge: got %s (%s), want %s", d.Outcome, d.Reason, c.off)
			}
			checkAgain(t, d.Again, c.again)
		})
	}
}

func TestGateSaysWhatToActOn(t *testing.T) {
	w := mergeable()
	request := *w.review("wendy", false)
	if d := gateDecision(t, w); d.Rework != ReworkChanges || d.Request != request || d.Cause != "changes:r-wendy" || d.MR.Head != head || d.Issue.Title != secret {
		t.Errorf("got %+v", d)
	}
	w.issue.Open, w.cfg.SelfMaintenance.Enabled = false, false
	if d := gateDecision(t, w); d.Issue.Number != 4 {
		t.Errorf("a closed issue: got %+v", d.Issue)
	}
}

func TestDefaultGlobsTellSourceFromTests(t *testing.T) {
	s := config.Default().SelfMaintenance
	for source, test := range map[string]string{
		"api/user.go":               "api/user_test.go",
		"app/latest.py":             "app/test_latest.py",
		"web/button.tsx":            "web/button.test.tsx",
		"lib/parse.js":              "lib/__tests__/parse.js",
		"src/lib.rs":                "tests/parse.rs",
		"src/main/java/Latest.java": "src/test/java/LatestTest.java",
		"app/models/user.rb":        "spec/models/user_spec.rb",
	} {
		files := []FileChange{{Path: source, Added: 1}, {Path: test, Added: 1}}
		if untested(s, files[:1]) != source || untested(s, files) != "" {
			t.Errorf("%s is not source, or %s not its test", source, test)
		}
	}
}

func TestOverlap(t *testing.T) {
	ours := []FileChange{{Path: "api/user.go"}, {Path: "web/new.js", OldPath: "web/old.js"}}
	for theirs, want := range map[FileChange]bool{
		{Path: "api/user.go"}:                     true,
		{Path: "web/old.js", Deleted: true}:       true,
		{Path: "u.go", OldPath: "api/user.go"}:    true,
		{Path: "api"}:                             true,
		{Path: "api/user.go/x"}:                   true,
		{Path: "v2/a.go", OldPath: "api/a.go"}:    true,
		{Path: "api/b.go", OldPath: "api/a.go"}:   false,
		{Path: "api/user_test.go"}:                false,
		{Path: "docs/a.md", OldPath: "README.md"}: false,
	} {
		if Overlap(ours, []FileChange{theirs}) != want || Overlap([]FileChange{theirs}, ours) != want {
			t.Errorf("%+v: want %t", theirs, want)
		}
	}
}
