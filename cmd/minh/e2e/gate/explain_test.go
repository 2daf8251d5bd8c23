package gate

import (
	"slices"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

func (c *change) opinion(by string) ops.Opinion {
	opinions := rig.Must(c.Explain(c.t.Context(), c.Ref(c.target())))(c.t).Opinions
	return opinions[slices.IndexFunc(opinions, func(o ops.Opinion) bool { return o.By == by })]
}

func TestExplainAsksEveryDecider(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w).start("auto_merge: true")
		c := s.ask("explained", slowReview).opened()
		lone := s.writer.OpenIssue(forgetest.Issue{Title: "Nobody's", Labels: []string{"bug"}})
		s.writer.Push("mine", map[string]string{"mine": "mine\n"})
		mine := rig.Must(s.writer.Repo().CreateMR(t.Context(), forge.NewMR{Title: "Mine", Branch: "mine", Base: "main"}))(t)
		s.Settle()

		explain := func(target string, parts ...string) {
			t.Helper()
			out := w.Minh("explain", target)
			t.Log("\n" + out.Stdout)
			text, from := strings.Join(strings.Fields(out.Stdout), " "), 0
			for _, by := range append([]string{"dispatch", "gate"}, rules.Names()...) {
				at := strings.Index(out.Stdout[from:], "\n"+by+" ")
				if from += at + 1; at < 0 {
					t.Errorf("explain %s lacks %s, or has it out of order: %+v", target, by, out)
				}
			}
			for _, part := range parts {
				if !strings.Contains(text, part) {
					t.Errorf("explain %s does not say %q", target, part)
				}
			}
		}
		writes := w.Proxy.Writes()
		issue := w.Ref(forge.IssueTarget(c.issue))
		explain(issue, "no CI check has run", "next look in", "is open")
		explain(w.Ref(c.target()), "no CI check has run", "is open")
		explain(w.Ref(forge.IssueTarget(lone)), "not assigned to minh", "no open MR")
		explain(w.Ref(forge.MRTarget(mine.Number)), "did not open this MR", "names no issue")
		if w.Proxy.Writes() != writes {
			t.Error("explain wrote to the forge")
		}

		c.green().ran(rules.RoleReview, 1)
		explain(issue, "review task is running")
		s.ok(s.Pause(t.Context(), "a test"))
		c.write("release", "")
		s.Ended(rules.RoleReview, 1)
		s.Settle()
		if o := c.is(forge.MROpen).opinion("gate"); o.Answer != "merge" || !strings.Contains(o.Reason, "paused") {
			t.Errorf("in a pause the gate's opinion is %+v", o)
		}
		s.ok(s.Resume(t.Context(), "a test"))
		c.merged()
		s.Stop()
		explain(w.Ref(c.target()), "the MR is merged")
	})
}
