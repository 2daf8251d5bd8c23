package e2e

import (
	"fmt"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

func TestAnIssueGoesFromLabelToMerge(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		w.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, auto_merge: true, reviewer: {command: [%q]}}
agents: [{name: fixer, command: [%q]}]`,
			w.Script("reviewer", `test -f lib_test.go && echo '{"approved": true, "reason": "Small and tested."}' >"$MINH_RESULT"`),
			w.Script("fixer", `echo 'package lib' | tee lib.go >lib_test.go`)))
		s := w.Start()
		s.Settle()

		n := w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "The last row is lost", Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
		if fix := s.Ended(rules.RoleFix, 1)[0]; fix.Status != rules.Success {
			t.Fatalf("the fix ended as %s: %s", fix.Status, fix.Error)
		}
		s.Settle()
		mrs := w.MRs()
		if len(mrs) != 1 {
			t.Fatalf("%d MRs, want 1", len(mrs))
		}
		mr := mrs[0]
		if want := fmt.Sprintf("minh-fix-%d-the-last-row-is-lost", n); mr.Branch != want || !strings.Contains(mr.Body, fmt.Sprintf("Closes #%d", n)) {
			t.Errorf("the MR is from %q and says %q", mr.Branch, mr.Body)
		}
		if reviews := s.AllTasks(rules.RoleReview); mr.State != forge.MROpen || len(reviews) != 0 {
			t.Fatalf("with no CI the MR is %s, after %d reviews", mr.State, len(reviews))
		}

		w.As(forgetest.Owner).SetCheck(mr.Head, "test", forgetest.Success)
		rig.Eventually(t, "the MR merges and the issue closes", func() bool { return w.MR(mr.Number).State == forge.MRMerged && !w.Issue(n).Open })
		s.Settle()
		fixes, reviews := s.AllTasks(rules.RoleFix), s.AllTasks(rules.RoleReview)
		if len(fixes) != 1 || len(reviews) != 1 || len(w.MRs()) != 1 {
			t.Fatalf("%d fixes, %d reviews and %d MRs, want one of each", len(fixes), len(reviews), len(w.MRs()))
		}
		if v := fixes[0].Verdict; v == nil || *v != (rules.Verdict{Approved: true, Reason: "Small and tested.", Merged: true}) {
			t.Errorf("the fix's verdict is %+v", v)
		}
		for _, on := range []forge.Target{forge.IssueTarget(n), forge.MRTarget(mr.Number)} {
			if comments := w.Comments(on); len(comments) != 1 || !strings.Contains(comments[0].Body, "merged") {
				t.Errorf("%s has the comments %+v, want one that tells of the merge", w.Short(on), comments)
			}
		}
		if state := s.State(); state.Spend != (ops.Spend{Day: state.Spend.Day, SpentUSD: 2.5, LimitUSD: 20, Runs: 1}) || len(state.Attention) != 0 {
			t.Errorf("the spend is %+v, and these need a person: %+v", state.Spend, state.Attention)
		}
		s.Stop()
	})
}
