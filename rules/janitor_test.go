package rules

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"minh/config"
	"minh/forge"
)

// decided returns what decide makes of w, having checked that a failure of any one of its reads
// gives that error and no answer.
func decided[T any](t *testing.T, w *world, decide func() (T, error)) T {
	t.Helper()
	w.reads = 0
	answer, err := decide()
	if err != nil {
		t.Fatal(err)
	}
	for i := range w.reads {
		w.reads, w.failAt = 0, i+1
		if got, err := decide(); !errors.Is(err, errDown) || !reflect.ValueOf(&got).Elem().IsZero() {
			t.Errorf("with read %d failing: got %+v, %v", w.failAt, got, err)
		}
	}
	w.failAt = 0
	return answer
}

func checkReason(t *testing.T, reason, want string) {
	t.Helper()
	if reason == "" || !strings.Contains(reason, want) || strings.Contains(reason, secret) || strings.Contains(reason, "\n") || strings.Contains(reason, "%!") {
		t.Errorf("reason %q: want one line that has %q and quotes no issue", reason, want)
	}
}

func checkAgain(t *testing.T, got time.Time, want time.Duration) {
	t.Helper()
	if got.IsZero() != (want == 0) || want != 0 && got.Sub(now) != want {
		t.Errorf("again at %v, want in %v", got, want)
	}
}

// ruleCase is one change to a state in which a rule fires.
type ruleCase struct {
	name   string
	change func(*world)
	want   Action
	says   string // part of Why and Reason
	again  time.Duration
}

func ruleNamed(name string) Rule { return Janitor()[slices.Index(Names(), name)] }

func decision(t *testing.T, name string, w *world) Decision {
	t.Helper()
	rule, n := ruleNamed(name), 4
	if rule.Kind == forge.KindMR {
		n = 7
	}
	d := decided(t, w, func() (Decision, error) { return rule.Decide(t.Context(), w.input(), n) })
	candidates := decided(t, w, func() ([]int, error) { return rule.Candidates(t.Context(), w.input()) })
	if (d.Action != Pass || !d.Again.IsZero()) && !slices.Contains(candidates, n) {
		t.Errorf("a sweep would miss it: the candidates are %v", candidates)
	}
	return d
}

func runCases(t *testing.T, name string, stuck func(*world), cases []ruleCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			stuck(w)
			c.change(w)
			d := decision(t, name, w)
			if d.Action != c.want {
				t.Fatalf("got %+v, want %q", d, c.want)
			}
			checkReason(t, d.Why+": "+d.Reason+d.Comment, c.says)
			checkAgain(t, d.Again, c.again)
			if (d.Action == Pass) != (d.Why != "") || (d.Action == Pass) != (d.Cause == "") || strings.ContainsAny(d.Why, "0123456789") {
				t.Errorf("want a plain Why for a pass and a Cause for an action, got %+v", d)
			}
			if w.now = now.Add(time.Second); d.Action != Pass && decision(t, name, w).Cause != d.Cause {
				t.Error("the cause changed with the time")
			}
		})
	}
}

func same(*world) {}

func everyIssueRule() []ruleCase {
	return []ruleCase{
		{"closed", func(w *world) { w.issue.Open = false }, Pass, "not open", 0},
		{"exempt", func(w *world) { w.label("Janitor:Ignore") }, Pass, "exempt", 0},
	}
}

func TestNames(t *testing.T) {
	want := "closes_keyword_drift design_approved_not_closed label_dispatch_miss* dependent_unblocked* zero_output_success stale_idle_assigned* ready_to_merge"
	names := Names()
	for i, r := range Janitor() {
		if r.Restarts {
			names[i] += "*"
		}
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestClosesKeywordDrift(t *testing.T) {
	stuck := func(w *world) { w.addMR(forge.MRMerged, "olive", "topic", "**Closes** #4.") }
	runCases(t, ClosesKeywordDrift, stuck, append(everyIssueRule(), []ruleCase{
		{"stuck", same, Close, "janitor: !7 was merged", 0},
		{"in the title", func(w *world) { w.mrs[0].Title, w.mrs[0].Body = "Fix #3 and #4", "" }, Close, "!7", 0},
		{"just merged", func(w *world) { w.mrs[0].Ended = ago(10 * time.Second) }, Pass, "within grace", 20 * time.Second},
		{"not merged", func(w *world) { w.mrs[0].State = forge.MRClosed }, Pass, "no merged MR", 0},
		{"another branch", func(w *world) { w.mrs[0].Base = "release" }, Pass, "no merged MR", 0},
		{"before lookback", func(w *world) { w.mrs[0].Ended = ago(25 * time.Hour) }, Pass, "no merged MR", 0},
		{"a mention", func(w *world) { w.mrs[0].Body = "See #4" }, Pass, "no merged MR", 0},
		{"a negation", func(w *world) { w.mrs[0].Body = "Does not fix #4" }, Pass, "no merged MR", 0},
		{"another number", func(w *world) { w.mrs[0].Body = "Closes #42 and !4" }, Pass, "no merged MR", 0},
		{"another project", func(w *world) { w.mrs[0].Body = "Closes acme/web#4" }, Pass, "no merged MR", 0},
		{"a branch alone", func(w *world) { w.mrs[0].Body, w.mrs[0].Branch = "", "minh-fix-4-x" }, Pass, "no merged MR", 0},
		{"a model's words", func(w *world) { w.mrs[0].Author, w.mrs[0].Branch = "minh", "minh-fix-9-x" }, Pass, "no merged MR", 0},
		{"too big to read", func(w *world) { w.mrs[0].Body += strings.Repeat(" a", 1<<20) }, Pass, "no merged MR", 0},
		{"open blocker", func(w *world) { w.block(time.Time{}) }, Pass, "blocked by #2", 0},
		{"closed blocker", func(w *world) { w.block(ago(time.Hour)) }, Close, "!7", 0},
		{"reopened in the same second", func(w *world) { w.change(forge.Reopened, "", w.mrs[0].Ended) }, Pass, "reopened", 0},
		{"reopened before", func(w *world) { w.change(forge.Reopened, "", ago(4*time.Hour)) }, Close, "!7", 0},
		{"a stranger's", func(w *world) { w.mrs[0].Author = "sam" }, Flag, "sam is not a writer", 21 * time.Hour},
		{"a stranger's after a writer's", func(w *world) { w.addMR(forge.MRMerged, "sam", "b", "Fixes #4").Ended = ago(time.Hour) }, Close, "!7", 0},
		{"a stranger's after a reopening", func(w *world) {
			w.change(forge.Reopened, "", ago(2*time.Hour))
			w.addMR(forge.MRMerged, "sam", "b", "Fixes #4").Ended = ago(time.Hour)
		}, Flag, "!8", 23 * time.Hour},
	}...))
}

func TestDesignApprovedNotClosed(t *testing.T) {
	const approved = "**Verdict**: APPROVED"
	stuck := func(w *world) {
		w.label("Type:User-Story")
		w.comment("Design-Reviewer", approved, ago(time.Hour))
	}
	first := func(w *world) *forge.Comment { return &w.talk[forge.IssueTarget(4)][0] }
	runCases(t, DesignApprovedNotClosed, stuck, append(everyIssueRule(), []ruleCase{
		{"stuck", same, Close, "janitor: design-reviewer approved", 0},
		{"just approved", func(w *world) { w.comment("design-reviewer", approved, now) }, Pass, "within grace", 30 * time.Second},
		{"no story", func(w *world) { w.issue.Labels = nil }, Pass, "not a story", 0},
		{"somebody else", func(w *world) { first(w).Author = "olive" }, Pass, "no verdict", 0},
		{"quoted", func(w *world) { first(w).Body = "> " + approved }, Pass, "no verdict", 0},
		{"posted by minh for its agent", func(w *world) { first(w).Body = forge.Marked(forge.Inert(approved), "summary") }, Close, "approved", 0},
		{"taken back", func(w *world) { w.comment("design-reviewer", "**Verdict**: REJECTED", now) }, Pass, "not approved", 0},
		{"perhaps taken back", func(w *world) { w.comment("design-reviewer", strings.Repeat("verdict ", 1<<17), now) }, Pass, "not approved", 0},
		{"later talk", func(w *world) {
			w.comment("design-reviewer", "Thanks", now)
			w.comment("sam", "**Verdict**: REJECTED", now)
		}, Close, "approved", 0},
		{"reopened, then edited", func(w *world) {
			w.change(forge.Reopened, "", ago(30*time.Minute))
			first(w).Updated = ago(time.Minute)
		}, Pass, "reopened", 0},
		{"reopened before", func(w *world) { w.change(forge.Reopened, "", ago(2*time.Hour)) }, Close, "approved", 0},
		{"not a writer", func(w *world) { w.cfg.Janitor.DesignReviewer, first(w).Author = "sam", "sam" }, Flag, "not a writer", 0},
		{"open blocker", func(w *world) { w.block(time.Time{}) }, Flag, "blocked by #2", 0},
		{"open MR", func(w *world) { w.addMR(forge.MROpen, "olive", "b", "Closes #4") }, Flag, "!7 is still open", 0},
		{"a stranger's MR", func(w *world) { w.addMR(forge.MROpen, "sam", "b", "Closes #4") }, Close, "approved", 0},
	}...))
}

// everyRestart is what the three restarting rules share.
func everyRestart(action Action) []ruleCase {
	failed := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.route()
			w.report(Failed, ago(9*time.Hour)).External = false
			w.state.Eligible = true
			change(w)
		}
	}
	bailedOut := func(w *world) { w.report(Success, ago(48*time.Hour)).Turns = new(0) }
	return append(everyIssueRule(), []ruleCase{
		{"wontfix", func(w *world) { w.label("WontFix") }, Pass, "WontFix", 0},
		{"parked", func(w *world) { w.label(LabelParked) }, Pass, LabelParked, 0},
		{"own task queued", func(w *world) { w.state.Active = &Task{ID: "t2", Status: Queued} }, Pass, "task under way", 0},
		{"open MR", func(w *world) { w.addMR(forge.MROpen, "olive", "b", "Fixes #4") }, Pass, "!7 is open", 0},
		{"merged MR", func(w *world) { w.ownMR(forge.MRMerged) }, Pass, "!7 was merged", 0},
		{"closed MR as a task", func(w *world) { w.addMR(forge.MRClosed, "olive", "b", "Fixes #4") }, Pass, "task s", 0},
		{"nobody's MRs", func(w *world) {
			w.addMR(forge.MROpen, "sam", "minh-fix-4-x", "Fixes #4").Fork = true
			w.addMR(forge.MROpen, "minh", "minh-fix-42-x", "Fixes #42")
		}, action, "", 0},
		{"open blocker", func(w *world) { w.block(time.Time{}) }, Pass, "blocked by #2", 0},
		{"unreadable blocker", func(w *world) { w.links[4] = append(w.links[4], forge.Link{Open: true}) }, Pass, "cannot read", 0},
		{"blocker in the description", func(w *world) { w.addIssue(3); w.issue.Body = "Depends on #3" }, Pass, "blocked by #3", 0},
		{"hidden blocker in the description", func(w *world) { w.issue.Body = "Blocked by web#3" }, Pass, "blocked by acme/web#3", 0},
		{"description too big to read", func(w *world) { w.issue.Body = strings.Repeat("Blocked by #3 ", 1<<15) }, Pass, "too long", 0},
		{"an agent's comment as a task", func(w *world) { w.comment("bot", "Done", ago(5*time.Hour)) }, Pass, "task s", 0},
		{"other comments", func(w *world) {
			w.comment("olive", "Any news?", ago(5*time.Hour))
			w.comment("minh", forge.Marked("Re-dispatching.", "janitor"), ago(5*time.Hour))
		}, action, "", 0},
		{"a comment where there are reports", func(w *world) {
			w.report(Failed, ago(9*time.Hour))
			w.comment("bot", "I failed", ago(5*time.Hour))
		}, action, "", 0},
		{"bailed out long ago", bailedOut, Pass, "task", 0},
		{"bailed out, then retried", func(w *world) { bailedOut(w); w.state.Afresh = ago(time.Hour) }, action, "", 0},
		{"below max_heals", func(w *world) { w.state.Heals = 2 }, action, "", 0},
		{"at max_heals", func(w *world) { w.state.Heals = 3 }, Flag, "3 restarts did not help", 0},
		{"minh's attempt failed", failed(same), action, "", 0},
		{"minh's attempt failed after a reopening", failed(func(w *world) {
			w.ownMR(forge.MRMerged)
			w.change(forge.Reopened, "", ago(time.Hour))
		}), action, "", 0},
		{"due", failed(func(w *world) { w.state.Due = now }), Pass, "already due", 0},
		{"not yet seen by dispatch", failed(func(w *world) { w.state.Eligible = false }), Pass, "left to dispatch", 0},
		{"ineligible", failed(func(w *world) { w.label("blocked") }), Pass, "excluded", 0},
		{"out of attempts", failed(func(w *world) { w.state.Attempts = 3 }), Pass, "max_attempts", 0},
		{"paused", failed(func(w *world) { w.hold = "paused" }), Pass, "paused", 0},
		{"no auto_dispatch", failed(func(w *world) { w.cfg.SelfMaintenance.AutoDispatch = false }), Pass, "auto_dispatch", 0},
		{"no self_maintenance", failed(func(w *world) { w.cfg.SelfMaintenance.Enabled = false }), Pass, "enabled is off", 0},
	}...)
}

func everyAssigneeRule() []ruleCase {
	assign := func(account string, fleet ...string) func(*world) {
		return func(w *world) { w.issue.Assignees, w.cfg.Janitor.Fleet = forge.Names{account}, fleet }
	}
	return append(everyRestart(Redispatch), []ruleCase{
		{"unassigned", func(w *world) { w.issue.Assignees = nil }, Pass, "not assigned", 0},
		{"a person's", assign("olive", "bot"), Pass, "assigned to a person", 0},
		{"no agent is named", assign("olive"), Flag, "janitor.fleet", 0},
		{"minh is always an agent", assign("minh"), Redispatch, "", 0},
		{"anyone is an agent", assign("olive", "*"), Redispatch, "", 0},
		{"an agent is named under agents", func(w *world) {
			assign("olive")(w)
			w.cfg.Agents = []config.Agent{{Name: "designer", User: "dee"}}
		}, Pass, "assigned to a person", 0},
	}...)
}

func labelled(w *world) {
	w.label("Area:Design")
	w.change(forge.Labelled, "area:design", ago(6*time.Hour))
}

func TestLabelDispatchMiss(t *testing.T) {
	delivered := func(at time.Duration) func(*world) {
		return func(w *world) { w.report(Success, ago(at)).MRURL = "url" }
	}
	runCases(t, LabelDispatchMiss, labelled, append(everyRestart(Rebounce), []ruleCase{
		{"stuck", same, Rebounce, `"Area:Design"`, 0},
		{"no history", func(w *world) { w.changes = nil }, Rebounce, stamp(ago(72 * time.Hour)), 0},
		{"no routing label", func(w *world) { w.issue.Labels = forge.Names{"area:api"} }, Pass, "no routing label", 0},
		{"just labelled", func(w *world) { w.change(forge.Labelled, "area:design", ago(time.Second)) }, Pass, "within grace", 29 * time.Second},
		{"failed lately", func(w *world) { w.report(Failed, ago(90*time.Minute)) }, Pass, "recent task", 30 * time.Minute},
		{"failed long ago", func(w *world) { w.report(Failed, ago(2*time.Hour)) }, Rebounce, "last 2h", 0},
		{"succeeded since", delivered(330 * time.Minute), Pass, "task succeeded", 0},
		{"succeeded since the last change", delivered(3 * time.Hour), Pass, "task succeeded", 0},
		{"succeeded before", delivered(7 * time.Hour), Rebounce, "", 0},
		{"handed on by a second label", func(w *world) {
			delivered(330 * time.Minute)(w)
			w.label("area:dashboard")
			w.change(forge.Labelled, "area:dashboard", ago(5*time.Hour))
		}, Rebounce, "area:dashboard", 0},
		{"an agent's label", func(w *world) {
			w.cfg.Agents, w.issue.Labels, w.state.Eligible = []config.Agent{{Name: "ui", Labels: []string{"ui"}}}, forge.Names{"UI"}, true
		}, Rebounce, `"UI"`, 0},
		{"a report left running", func(w *world) { w.report(Running, ago(3*time.Hour)) }, Pass, "task under way", 0},
	}...))
}

func assigned(w *world) { w.issue.Assignees = forge.Names{"olive", "bot"} }

func unblocked(w *world) {
	assigned(w)
	w.block(ago(6 * time.Hour))
}

func TestDependentUnblocked(t *testing.T) {
	runCases(t, DependentUnblocked, unblocked, append(everyAssigneeRule(), []ruleCase{
		{"stuck", same, Redispatch, stamp(ago(6 * time.Hour)), 0},
		{"no blocker", func(w *world) { w.links = nil }, Pass, "no blocker", 0},
		{"blocked by itself", func(w *world) { w.links, w.issue.Body = nil, "Blocked by #4" }, Pass, "no blocker", 0},
		{"only in the description", func(w *world) {
			w.links, w.issue.Body, w.issues[3] = nil, "Blocked by #3", &forge.Issue{Closed: ago(time.Hour)}
		}, Redispatch, stamp(ago(time.Hour)), 0},
		{"just unblocked", func(w *world) { w.block(ago(5 * time.Second)) }, Pass, "within grace", 25 * time.Second},
		{"just assigned", func(w *world) { w.issue.Updated = now }, Pass, "within grace", 30 * time.Second},
		{"a task since", func(w *world) { w.report(Failed, ago(5*time.Hour)) }, Pass, "task started", 0},
		{"a task between two closes", func(w *world) { w.report(Failed, ago(5*time.Hour)); w.block(ago(time.Hour)) }, Redispatch, "", 0},
		{"a report left running", func(w *world) { w.report(Running, ago(9*time.Hour)) }, Pass, "task under way", 0},
	}...))
}

func TestStaleIdleAssigned(t *testing.T) {
	runCases(t, StaleIdleAssigned, assigned, append(everyAssigneeRule(), []ruleCase{
		{"stuck", same, Redispatch, "🧹 janitor: this ticket has been idle-assigned since 2027-01-02T07:00:00Z. Re-dispatching.", 0},
		{"changed lately", func(w *world) { w.issue.Updated = ago(10 * time.Minute) }, Pass, "not idle", 20 * time.Minute},
		{"unblocked lately", func(w *world) { w.block(ago(20 * time.Minute)) }, Pass, "not idle", 10 * time.Minute},
		{"failed lately", func(w *world) { w.report(Failed, ago(35*time.Minute)) }, Pass, "not idle", 5 * time.Minute},
		{"failed long ago", func(w *world) { w.report(Failed, ago(40*time.Minute)) }, Redispatch, stamp(ago(30 * time.Minute)), 0},
		{"succeeded", func(w *world) { w.report(Success, ago(9*time.Hour)).MRURL = "url" }, Pass, "task succeeded", 0},
		{"succeeded, then failed", func(w *world) { w.report(Success, ago(9*time.Hour)); w.report(Failed, ago(8*time.Hour)) }, Redispatch, "", 0},
		{"a report running", func(w *world) { w.report(Running, ago(time.Hour)) }, Pass, "task under way", time.Hour},
		{"a report left running", func(w *world) { w.report(Running, ago(2*time.Hour)) }, Flag, "has been running", 0},
		{"a report left queued, unassigned", func(w *world) {
			w.issue.Assignees, w.report(Queued, time.Time{}).QueuedAt = nil, ago(3*time.Hour)
		}, Flag, "has been queued", 0},
	}...))
}

func TestBounceTakesOnlyWhatRoutes(t *testing.T) {
	w := newWorld()
	w.label("bug")
	labelled(w)
	unblocked(w)
	for name, want := range map[string]Bounce{
		LabelDispatchMiss:  {Label: "Area:Design"},
		DependentUnblocked: {Assignees: []string{"bot"}},
		StaleIdleAssigned:  {Assignees: []string{"bot"}},
	} {
		if got := decision(t, name, w).Bounce; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestZeroOutputSuccess(t *testing.T) {
	const left = 23*time.Hour + 10*time.Minute
	task := func(change func(*Task)) func(*world) { return func(w *world) { change(w.state.Last) } }
	stuck := func(w *world) { w.report(Success, ago(time.Hour)) }
	runCases(t, ZeroOutputSuccess, stuck, append(everyIssueRule(), []ruleCase{
		{"nothing to show", same, Flag, "bailed out — operator decides", left},
		{"0 turns", task(func(t *Task) { t.Turns, t.MRURL = new(0), "url" }), Flag, "0 turns", left},
		{"null cost", task(func(t *Task) { t.CostUSD, t.MRURL = nil, "url" }), Flag, "no cost", left},
		{"free", task(func(t *Task) { t.CostUSD, t.Turns, t.MRURL = new(0.0), nil, "url" }), Pass, "has output", 0},
		{"a silent command", task(func(t *Task) { t.Runner, t.Turns, t.CostUSD, t.Delivered = "command", nil, nil, true }), Pass, "has output", 0},
		{"an idle command", task(func(t *Task) { t.Runner, t.Turns, t.CostUSD = "command", nil, nil }), Flag, "no MR", left},
		{"failed", task(func(t *Task) { t.Status = Failed }), Pass, "no success", 0},
		{"no task", func(w *world) { w.state.Last = nil }, Pass, "no task", 0},
		{"before lookback", func(w *world) { w.report(Success, ago(25*time.Hour)) }, Pass, "too long ago", 0},
		{"an MR", func(w *world) { w.addMR(forge.MROpen, "olive", "b", "Closes #4") }, Pass, "has output", 0},
		{"an old MR", func(w *world) { w.ownMR(forge.MRClosed) }, Flag, "no MR", left},
		{"a close", func(w *world) { w.change(forge.Reopened, "", now) }, Pass, "has output", 0},
		{"a comment", func(w *world) { w.comment("bot", "Done", ago(time.Hour)) }, Pass, "has output", 0},
		{"a comment by an agent that only the report names", func(w *world) {
			w.cfg.Janitor.Fleet = nil
			w.comment("bot", "Done", ago(time.Hour))
		}, Pass, "has output", 0},
		{"a comment before a report with no start", func(w *world) {
			w.state.Last.StartedAt = w.state.Last.FinishedAt
			w.comment("bot", "Done", ago(time.Hour))
		}, Pass, "has output", 0},
		{"other comments", func(w *world) {
			w.comment("bot", "An earlier task", ago(2*time.Hour))
			w.comment("olive", "Well?", now)
			w.comment("minh", forge.Marked("Finished.", "status"), now)
		}, Flag, "no MR", left},
		{"retried", func(w *world) { w.state.Afresh = now }, Pass, "started again", 0},
		{"its next task", func(w *world) { w.state.Active = &Task{Role: RoleFix, Status: Running} }, Pass, "started again", 0},
	}...))
}

func TestReadyToMerge(t *testing.T) {
	stuck := func(w *world) {
		w.addMR(forge.MROpen, "sam", "b", "")
		w.review("olive", true)
		w.ci[head] = forge.CIGreen
	}
	waiting := func(ci forge.CIState, age time.Duration) func(*world) {
		return func(w *world) { w.ci[head], w.mrs[0].Updated = ci, ago(age) }
	}
	runCases(t, ReadyToMerge, stuck, []ruleCase{
		{"ready", same, Flag, "ready to merge", 0},
		{"merged", func(w *world) { w.mrs[0].State = forge.MRMerged }, Pass, "not open", 0},
		{"exempt", func(w *world) { w.mrs[0].Labels = forge.Names{LabelIgnore} }, Pass, "exempt", 0},
		{"draft", func(w *world) { w.mrs[0].Draft = true }, Pass, "draft", 0},
		{"conflict", func(w *world) { w.mrs[0].Mergeability = forge.Unmergeable }, Pass, "not mergeable", 0},
		{"unchecked", func(w *world) { w.mrs[0].Mergeability, w.mrs[0].Updated = forge.Unchecked, now }, Pass, "not mergeable", time.Second},
		{"no approval", func(w *world) { w.reviews = nil }, Pass, "not approved", 0},
		{"an older commit", func(w *world) { w.reviews[7][0].OfHead = false }, Pass, "not approved", 0},
		{"re-requested", func(w *world) { w.reviews[7][0].Rerequested = true }, Pass, "not approved", 0},
		{"a stranger's approval", func(w *world) { w.reviews[7][0].Author, w.cfg.Janitor.Fleet = "sam", []string{"*"} }, Pass, "not approved", 0},
		{"an agent's approval", func(w *world) { w.reviews[7][0].Author = "bot" }, Flag, "bot approved", 0},
		{"changes requested", func(w *world) { w.review("wendy", false).OfHead = false }, Pass, "wendy requested", 0},
		{"a stranger's request", func(w *world) { w.review("sam", false) }, Flag, "ready", 0},
		{"no CI", waiting(forge.CINone, 0), Pass, "no CI", time.Second},
		{"pending", waiting(forge.CIPending, 20*time.Second), Pass, "not finished", 5 * time.Second},
		{"red", waiting(forge.CIRed, 20*time.Minute), Pass, "CI failed", 30 * time.Second},
		{"pending for ever", waiting(forge.CIPending, 2*time.Hour), Pass, "not finished", 0},
	})
}

func TestFirstSweepStaysInBudget(t *testing.T) {
	w := newWorld()
	for n := 100; n < 400; n++ {
		switch w.issue = w.addIssue(n); {
		case n < 160:
			if assigned(w); n >= 140 {
				w.block(time.Time{})
			}
		case n >= 300:
			w.label("type:user-story")
			w.comment("design-reviewer", "**Verdict**: CHANGES REQUESTED", ago(time.Hour))
		}
	}
	for i := range 25 {
		if mr := w.addMR(forge.MROpen, "olive", "b", fmt.Sprintf("Closes #%d", 100+i)); i < 8 {
			w.reviews[mr.Number] = []forge.Review{{Author: "wendy", Approved: true, OfHead: true}}
		}
	}
	for _, rule := range Janitor() {
		before := len(w.costly)
		candidates, err := rule.Candidates(t.Context(), w.input())
		if len(w.costly) != before {
			t.Errorf("%s paid for its candidates", rule.Name)
		}
		for _, n := range candidates {
			_, failure := rule.Decide(t.Context(), w.input(), n)
			err = cmp.Or(err, failure)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	got := map[string]int{}
	for call := range w.costly {
		got[strings.Fields(call)[0]]++
	}
	// A view answers all the reads of comments from one list.
	if want := map[string]int{"blockers": 35, "reviews": 25, "ci": 8, "comments": 100}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
