package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

func TestHandsOffLastsAsLongAsItsCause(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s, ctx := newSite(t, w).start("auto_merge: true"), t.Context()
		c, labelled, foreign := s.ask("draft", nil), s.ask("labelled", nil), s.ask("foreign", nil)
		outside := s.plan("outside", nil)
		outside.issue = w.As(forgetest.Stranger).OpenIssue(forgetest.Issue{Title: outside.name})
		s.ok(w.Forge().AddLabel(ctx, outside.issue, "bug"), w.Forge().Assign(ctx, outside.issue, forgetest.Bot))

		s.writer.LabelMR(labelled.opened().mr.Number, "Complex")
		labelled.left("omplex").ci(forgetest.Failed)
		s.writer.Push(foreign.opened().mr.Branch, map[string]string{"tests/mine": "mine\n"})
		foreign.moved().green().left("a commit that minh did not make")
		outside.opened().green().left("not a writer")

		c.opened()
		for range 3 {
			s.writer.SetDraft(c.mr.Number, true)
			c.left("draft")
			s.writer.SetDraft(c.mr.Number, false)
			c.says("checking this again").unlisted()
		}
		s.ok(w.Forge().AddLabel(ctx, c.issue, "blocked"))
		c.left("blocked").green()
		s.Settle()
		for _, each := range []*change{c, labelled, foreign, outside} {
			each.is(forge.MROpen).wantRuns(rules.RoleReview, 0)
			each.wantRuns(rules.RoleRework, 0)
		}

		s.ok(w.Forge().RemoveLabel(ctx, c.issue, "blocked"))
		c.merged().wantEvents(rules.Leave, rules.Leave, rules.Leave, rules.Leave, rules.Merge)
		if refs := s.git(t.TempDir(), "", "ls-remote", "origin", "refs/heads/"+c.mr.Branch); refs != "" {
			t.Errorf("the branch is still there: %s", refs)
		}
		// What a person merges or closes leaves the list, and is not minh's doing.
		c.wait("a person merges", func() bool { return w.Forge().Merge(ctx, outside.mr.Number, outside.mr.Head) == nil })
		s.ok(w.Forge().Close(ctx, foreign.target()))
		outside.unlisted().wantEvents(rules.Leave)
		foreign.unlisted().parked().wantEvents(rules.Leave)
	})
}

func TestSizeAndTestsGoByTheProjectsSettings(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		w.ProjectYAML = `{auto_merge: true, max_diff_lines: 20, source_paths: ["*.tf"], test_paths: ["checks/**"]}`
		s := newSite(t, w)
		s.owner.Push("main", map[string]string{"checks/one": "one\n", "checks/two": "two\n"})
		s.start("auto_merge: false, max_attempts: 2")
		fix := func(script string) scripts { return scripts{rules.RoleFix: script} }
		var (
			fits     = s.ask("fits", fix(`seq 20 >"$name.go"`))
			big      = s.ask("big", fix(`seq 21 >"$name.txt"`))
			binary   = s.ask("binary", fix(`printf 'a\0b' >"$name.png"`))
			docs     = s.ask("docs", fix(`echo 1 >"$name.tf"`), "documentation")
			deleted  = s.ask("deleted", fix(`echo "$$ $(date)" >"$name.tf"; rm checks/one`))
			renamed  = s.ask("renamed", fix(`echo "$$ $(date)" >"$name.tf"; mv checks/two checks/three`))
			untested = s.ask("untested", fix(`echo 1 >"$name.tf"; case "$prompt" in *"no line to any test"*) echo 1 >"checks/$name"; esac`))
		)
		fits.opened().green()
		docs.opened().green()
		big.opened().green().left("21 lines, more than max_diff_lines (20)").wantEvents(rules.Leave)
		binary.opened().green().left("binary file")
		deleted.opened().rejected("no line to any test")
		renamed.opened().rejected("no line to any test")
		untested.opened().rejected("case-untested.tf").opened().green().merged()
		fits.merged()
		docs.merged().wantPrompt(rules.RoleReview, "Accuracy")
		for _, c := range []*change{big, binary, deleted, renamed} {
			c.wantRuns(rules.RoleReview, 0)
		}

		w.ProjectYAML = strings.Replace(w.ProjectYAML, "20", "21", 1)
		s.configure("auto_merge: false, max_attempts: 2")
		big.merged()
	})
}

func TestRejection(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w).start("auto_merge: true, max_attempts: 2")
		no := scripts{rules.RoleReview: `verdict false 'It hides the error.'`}
		always, approved := s.ask("always", no), s.ask("approved", no)
		reopened := s.ask("reopened", scripts{rules.RoleReview: no[rules.RoleReview], rules.RoleFix: `case "$prompt" in *"hides the error"*) hold; esac; tested`})

		s.writer.Approve(approved.opened().mr.Number)
		approved.green()
		reopened.opened().green()
		always.opened().green().rejected("It hides the error.").is(forge.MRClosed)
		always.ran(rules.RoleFix, 2).wantEvents(rules.Reject)
		always.opened().wantPrompt(rules.RoleFix, "It hides the error.")
		always.green().rejected("It hides the error.").parked()
		approved.left("writer approved the MR")

		reopened.rejected("It hides the error.").ran(rules.RoleFix, 2)
		s.writer.Reopen(reopened.target())
		reopened.wait("status lists it", func() bool { return strings.Contains(reopened.listed(), "reopened") }).write("release", "")
		reopened.says("left this for a person", "reopened")
		s.writer.RequestChanges(reopened.mr.Number, forge.Remark{Body: "I will see to this."})

		s.Settle()
		s.sweep()
		s.Settle()
		if mrs, said := reopened.mrs(), reopened.said(); len(mrs) != 1 || mrs[0].State != forge.MROpen || len(said) != 2 || !strings.Contains(said[0], "It hides the error.") {
			t.Errorf("after a person reopened one there are the MRs %+v, with the comments %q", mrs, said)
		}
		reopened.wantRuns(rules.RoleRework, 0)
		reopened.wantRuns(rules.RoleReview, 1)
		always.wantRuns(rules.RoleFix, 2)
		always.wantRuns(rules.RoleReview, 2)
		always.wantOneEscalation()
		approved.is(forge.MROpen).wantRuns(rules.RoleFix, 1)
	})
}

// wantOneEscalation checks that the issue is put before a person once, and its MR not as well.
func (c *change) wantOneEscalation() {
	c.t.Helper()
	listed := slices.DeleteFunc(c.State().Attention, func(a ops.Attention) bool { return !strings.Contains(a.Title, c.name) })
	comments := c.Comments(forge.IssueTarget(c.issue))
	if len(listed) != 1 || listed[0].Kind != ops.AttentionParked || len(comments) != 1 || !strings.Contains(comments[0].Body, "parked") {
		c.t.Errorf("%s: status lists %+v, and the issue has the comments %+v", c.name, listed, comments)
	}
}

func TestOnlyMinhsOwnMRsAreGated(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s, ctx := newSite(t, w), t.Context()
		four, fortyTwo := s.plan("four", nil), s.plan("forty-two", nil)
		four.issue, fortyTwo.issue = 4, 42
		for n := 1; n <= 42; n++ {
			title := map[int]string{4: four.name, 42: fortyTwo.name}[n]
			s.writer.OpenIssue(forgetest.Issue{Title: fmt.Sprintf("Issue %d %s", n, title)})
		}
		files := map[string]string{"tests/x": "x\n"}
		fork := &change{site: s, name: "the fork"}
		fork.mr = w.MR(w.As(forgetest.Stranger).OpenForkMR(forge.NewMR{Title: "Fix 4", Body: "Closes #4", Branch: "minh-fix-4-x", Base: "main"}, files))
		s.start("auto_merge: true")

		route := func(c *change) *change {
			s.ok(w.Forge().AddLabel(ctx, c.issue, "bug"), w.Forge().Assign(ctx, c.issue, forgetest.Bot))
			return c
		}
		route(fortyTwo).opened()
		// Neither the fork's MR nor that of 42 is an open MR of 4, and a label on 4 says nothing of 42.
		route(four).opened()
		s.ok(w.Forge().AddLabel(ctx, 4, "blocked"))
		four.left("blocked").green()
		fortyTwo.green().merged()
		s.sweep()
		s.Settle()
		if said := fork.is(forge.MROpen).said(); len(said) > 0 || !w.Issue(4).Open || w.Issue(42).Open || len(s.AllTasks(rules.RoleReview)) != 1 {
			t.Errorf("the fork was told %q, or the wrong issue was reviewed or closed", said)
		}
		fork.wantEvents()
		if why := fork.opinion("gate").Reason; !strings.Contains(why, "did not open") {
			t.Errorf("of the fork, explain says %q", why)
		}
	})
}
