package gate

import (
	"fmt"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

func TestReworkWithAutoMerge(t *testing.T) { testRework(t, true) }

func TestReworkWithoutAutoMerge(t *testing.T) { testRework(t, false) }

func testRework(t *testing.T, autoMerge bool) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w).start(fmt.Sprint("auto_merge: ", autoMerge))
		red, objected := s.ask("red", nil), s.ask("objected", nil)
		conflict := s.ask("conflict", scripts{
			rules.RoleFix:    `tested; echo ours >README.md`,
			rules.RoleRework: `grep -q '^<<<<<<<' README.md; echo 'ours and theirs' >README.md`,
		})

		told := []string{"lint-and-vet"}
		if gitlab, ok := w.Host.(*gitlabtest.Server); ok { // Forgejo's statuses have no log
			told = append(told, "row 9 is missing")
			s.ok(gitlab.Sim().Project(w.Path()).As(forgetest.Owner).Report(sim.Job{Commit: red.opened().mr.Head, Name: told[0], Status: "failed", Log: "start\n" + told[1]}))
		} else {
			s.owner.SetCheck(red.opened().mr.Head, told[0], forgetest.Failed)
		}
		s.writer.RequestChanges(objected.opened().mr.Number, forge.Remark{Body: "Close, but no."}, forge.Remark{Path: "case-objected.go", Line: 1, Body: "Name this better."})
		// The push to main must be enough: there is no sweep, and polls do not ask git.
		conflict.opened()
		s.Ended(rules.RoleFix, 3)
		s.owner.Push("main", map[string]string{"README.md": "theirs\n"})

		red.moved().green().wantPrompt(rules.RoleRework, told...)
		objected.moved().green().wantPrompt(rules.RoleRework, "Close, but no.", "case-objected.go", "Name this better.")
		conflict.moved().green().wantPrompt(rules.RoleRework, "README.md")
		if autoMerge {
			objected.left("still stands").wantRuns(rules.RoleReview, 0)
			s.writer.Approve(objected.mr.Number)
		}
		for _, c := range []*change{red, objected, conflict} {
			if autoMerge {
				c.merged()
			} else {
				c.says("no more to do", "auto_merge is off").is(forge.MROpen).unlisted().wantEvents(rules.Rework)
				c.wantRuns(rules.RoleReview, 0)
			}
			if c.wantRuns(rules.RoleRework, 1); len(c.mrs()) != 1 {
				t.Errorf("%s has %d MRs", c.name, len(c.mrs()))
			}
		}
	})
}

func TestReworkStopsAtItsCaps(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w).start("auto_merge: true")
		red, idle := s.ask("red", nil), s.ask("idle", scripts{rules.RoleRework: "true"})
		drafted := s.ask("drafted", scripts{rules.RoleRework: "hold; tested"})
		idle.opened().ci(forgetest.Failed)
		drafted.opened().ci(forgetest.Failed)
		red.opened().ci(forgetest.Failed).moved().ci(forgetest.Failed).moved().ci(forgetest.Failed).parked()
		idle.parked()
		s.writer.SetDraft(drafted.ran(rules.RoleRework, 1).mr.Number, true)
		drafted.write("release", "")
		if drafted.left("draft"); w.MR(drafted.mr.Number).Head != drafted.mr.Head {
			t.Error("rework was pushed to a draft")
		}

		s.Settle()
		s.sweep()
		s.Settle()
		red.says("stopped reworking", "max_rework").is(forge.MROpen).wantEvents(rules.Rework, rules.Rework, rules.Park)
		idle.says("parked").is(forge.MROpen).wantEvents(rules.Rework, rules.Park)
		for c, reworks := range map[*change]int{red: 2, idle: 1} {
			c.wantRuns(rules.RoleRework, reworks)
			c.wantOneEscalation()
		}

		red.retry().moved().green().merged().wantRuns(rules.RoleFix, 1)
	})
}

func TestWithNoWebhookAtAll(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w)
		s.loseDeliveries()
		green, red, objected, late := s.ask("green", nil), s.ask("red", nil), s.ask("objected", nil), s.ask("late", scripts{rules.RoleReview: "exit 1"})
		s.start("auto_merge: true, ci_poll_interval: 4s")
		for _, c := range []*change{green, red, objected, late} {
			c.opened()
		}

		// Polling finds these, since the next sweep is ten minutes away.
		green.green()
		late.green()
		red.ci(forgetest.Failed).moved().green().merged()
		green.merged()

		// The request comes just before CI turns green, so the reviewer must not get the MR.
		s.writer.RequestChanges(objected.mr.Number, forge.Remark{Body: "Mind the gap."})
		objected.green().moved().is(forge.MROpen).wantPrompt(rules.RoleRework, "Mind the gap.")
		objected.wantRuns(rules.RoleReview, 0)

		// Nothing polls an MR that was left for a person, so this takes a sweep.
		s.writer.RequestChanges(late.left("gave no verdict").mr.Number, forge.Remark{Body: "Better late."})
		s.sweep()
		late.moved().wantPrompt(rules.RoleRework, "Better late.")
	})
}
