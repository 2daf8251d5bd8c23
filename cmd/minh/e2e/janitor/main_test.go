// Package janitor tests the janitor and the intake of the built binary from outside.
package janitor

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

var shared rig.Rig

func TestMain(m *testing.M) {
	// These tests mostly wait, so more run at once than there are cores. The command line still wins.
	if err := errors.Join(flag.Set("test.parallel", "8"), shared.Run(m)); err != nil {
		log.Fatal(err)
	}
}

const (
	routingLabel = "area:design"
	storyLabel   = "type:user-story"
	approved     = "**Verdict**: APPROVED"
)

// janitor is the settings of a janitor that waits for nothing, and knows the agent's account.
func janitor(settings string) string {
	return "janitor: {grace: 0s, fleet: [" + forgetest.Agent + "], " + settings + "}"
}

func open(w *rig.World, labels []string, assignees ...string) int {
	return w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "The last row is lost", Labels: labels, Assignees: assignees})
}

func labelled(w *rig.World, labels ...string) int { return open(w, labels) }

func assigned(w *rig.World, labels ...string) int { return open(w, labels, forgetest.Agent) }

// story opens one, with these comments by the design reviewer.
func story(w *rig.World, comments ...string) int {
	n := labelled(w, storyLabel)
	for _, text := range comments {
		say(w, forgetest.Designer, n, text)
	}
	return n
}

func say(w *rig.World, account string, issue int, text string) {
	rig.Must(w.As(account).Repo().Comment(w.T.Context(), forge.IssueTarget(issue), text))(w.T)
}

func closeIssue(w *rig.World, n int) {
	check(w.T, w.Forge().Close(w.T.Context(), forge.IssueTarget(n)))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loseDeliveries keeps every event from minh.
func loseDeliveries(w *rig.World) {
	w.InterceptDeliveries(func(http.ResponseWriter, *http.Request, http.Handler) {})
}

// report tells minh of another system's task, as one that took some turns and money.
func report(w *rig.World, s *rig.Service, id string, issue int, status rules.Status, changes ...func(*ops.TaskReport)) rules.Task {
	r := ops.TaskReport{ID: id, Repo: w.Path(), Target: fmt.Sprint("#", issue), Agent: forgetest.Agent, Status: status, Turns: new(7), CostUSD: new(0.25)}
	for _, change := range changes {
		change(&r)
	}
	return rig.Must(s.ReportTask(w.T.Context(), r))(w.T)
}

// did is how these tests write an action on an issue.
func did(rule string, action rules.Action, issue int) string {
	return fmt.Sprintf("%s %s #%d", rule, action, issue)
}

func brief(entries []ops.Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("%s %s %s", e.Rule, e.Action, e.Target))
	}
	return lines
}

func where(entries []ops.Entry, keep func(ops.Entry) bool) []ops.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e ops.Entry) bool { return !keep(e) })
}

func live(s *rig.Service) []ops.Entry {
	return where(s.Actions(), func(e ops.Entry) bool { return !e.DryRun })
}

// listed is what needs a person.
func listed(s *rig.Service) (lines []string) {
	for _, a := range s.State().Attention {
		lines = append(lines, fmt.Sprintf("%s %s %s", a.Rule, a.Action, a.Target))
	}
	return lines
}

// same compares in any order.
func same(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// await waits until the history holds each of these, as often as it is given.
func await(t testing.TB, s *rig.Service, want ...string) {
	t.Helper()
	rig.Eventually(t, "the history has "+strings.Join(want, ", "), func() bool {
		got := brief(s.Actions())
		for _, line := range want {
			i := slices.Index(got, line)
			if i < 0 {
				return false
			}
			got = slices.Delete(got, i, i+1)
		}
		return true
	})
}

// reconfigure changes the settings, and waits for the sweep that follows.
func reconfigure(w *rig.World, s *rig.Service, settings string) {
	w.T.Helper()
	before := time.Now() // a sweep is dated by its start, so one that is under way does not count
	w.Configure(settings)
	rig.Eventually(w.T, "the new settings bring a sweep", func() bool { return s.State().Projects[0].LastSweep.After(before) })
}

// sweep runs minh sweep, which must succeed.
func sweep(w *rig.World, args ...string) (r ops.SweepReport) {
	w.T.Helper()
	out := w.Minh(append([]string{"sweep", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out.Stdout), &r); err != nil || out.Code != 0 {
		w.T.Fatalf("minh sweep: %v: %+v", err, out)
	}
	return r
}

// heldBy lists the findings that a rail held back, or with none those carried out.
func heldBy(r ops.SweepReport, rail string) []string {
	return brief(where(r.Findings, func(e ops.Entry) bool { return e.Rail == rail && e.Suppressed == (rail != "") }))
}

func noWrites(w *rig.World, when string) {
	w.T.Helper()
	if writes := slices.DeleteFunc(w.Proxy.Requests(), func(r forgetest.Request) bool { return !r.IsWrite() }); len(writes) > 0 {
		w.T.Fatalf("%s minh wrote %v", when, writes)
	}
}

func post(t testing.TB, url string, header http.Header, body string) (status int, reply string) {
	t.Helper()
	req := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)))(t)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(rig.Must(io.ReadAll(resp.Body))(t))
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
