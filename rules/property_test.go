package rules

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"minh/forge"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func TestBranch(t *testing.T) {
	for want, got := range map[string]string{
		"minh-fix-4-crash-on-empty-input": Branch(4, "Crash on *empty* input!", 1),
		"minh-fix-4-help-2":               Branch(4, "--help", 2),
		"minh-fix-42-issue":               Branch(42, "🔥🔥", 0),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	r := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"--help", "../x", "🔥", ".lock", "@{", "/", "\\", " ", "\x00", "\xff", "~^:?*[", "-", "7", "İ", "\n", strings.Repeat("long ", 200)}
	for i := range 60 {
		parts := []string{pieces[i%len(pieces)]}
		for range i / len(pieces) {
			parts = append(parts, pick(r, pieces...))
		}
		title := strings.Join(parts, "")
		issue := 1 + r.IntN(100_000)
		branch := Branch(issue, title, 1+r.IntN(12))
		if out, err := exec.CommandContext(t.Context(), "git", "check-ref-format", "refs/heads/"+branch).CombinedOutput(); err != nil || len(branch) > 64 {
			t.Errorf("%q gives %q: %v %s", title, branch, err, out)
		}
		if n, _ := OwnIssue(newWorld().input(), forge.MR{Author: "minh", Branch: branch}); n != issue {
			t.Errorf("%q is taken for issue %d", branch, n)
		}
	}
}

// TestGateUnderRandomEvents plays the handler's part, while the world changes between its steps.
func TestGateUnderRandomEvents(t *testing.T) {
	seen := map[Outcome]int{}
	for seed := range uint64(1500) {
		r, w := rand.New(rand.NewPCG(seed, 2)), mergeable()
		mr, state := w.mrs[0], &w.state.Gate
		clear(state.Reviews)
		push := func() { mr.Head = fmt.Sprint(r.Uint64()) }
		for range 30 {
			pick(r, push,
				func() { w.ci[mr.Head] = forge.CIGreen },
				func() { w.ci[pick(r, head, mr.Head)] = pick(r, forge.CIRed, forge.CIPending, forge.CINone) },
				func() { clear(w.reviews); w.review(pick(r, "olive", "sam"), r.IntN(3) > 0).ID = fmt.Sprint(r.Uint64()) },
				func() { w.issue.Labels = forge.Names{pick(r, "bug", "bug", "blocked")} },
				func() { mr.Draft, w.diff.Foreign, w.diff.Conflict = r.IntN(6) == 0, r.IntN(6) == 0, r.IntN(6) == 0 },
				func() { w.cfg.SelfMaintenance.AutoMerge = r.IntN(3) > 0 },
				func() { w.now = w.now.Add(6 * time.Minute) },
			)()
			d, err := Gate(t.Context(), w.input(), w, 7)
			if state.Head != mr.Head {
				state.Head, state.HeadSeen = mr.Head, w.now
			}
			seen[d.Outcome]++
			review, asked := state.Reviews[mr.Head]
			handsOn := !mr.Draft && !w.diff.Foreign && !w.issue.Labels.Has("blocked")
			gated := handsOn && w.cfg.SelfMaintenance.AutoMerge
			fit := gated && w.ci[mr.Head] == forge.CIGreen && !w.diff.Conflict &&
				!slices.ContainsFunc(w.reviews[7], func(r forge.Review) bool { return r.Author == "olive" && !r.Approved })
			sound := err == nil && (d.Again.IsZero() || d.Again.After(w.now)) && (d.Outcome == Merge) == (fit && review.Approved && !review.Failed)
			switch d.Outcome {
			case AskReview:
				sound = sound && fit && !asked
				state.Reviews[mr.Head] = Review{Verdict: Verdict{Approved: r.IntN(3) > 0}, Failed: r.IntN(6) == 0}
			case Reject:
				sound = sound && gated && asked && !review.Failed && !review.Approved
			case Rework:
				sound = sound && handsOn && !slices.Contains(state.Reworked, d.Cause) && len(state.Reworked) < 2
				state.Reworked = append(state.Reworked, d.Cause)
				pick(r, push, func() {})()
			}
			if !sound {
				t.Fatalf("seed %d: %s (%s), %v", seed, d.Outcome, d.Reason, err)
			}
		}
	}
	if len(seen) != 8 {
		t.Errorf("not every outcome was reached: %v", seen)
	}
}

// TestJanitorInRandomStates checks the rails, and that a rule names the time at which it will fire.
func TestJanitorInRandomStates(t *testing.T) {
	fired := map[string]int{}
	for seed := range uint64(3000) {
		r, w := rand.New(rand.NewPCG(seed, 3)), newWorld()
		when := func() time.Time {
			return ago(pick(r, 10*time.Second, 20*time.Minute, time.Hour, 5*time.Hour, 30*time.Hour))
		}
		for range 2 + r.IntN(5) {
			pick(r, assigned, labelled, unblocked, (*world).route,
				func(w *world) { w.label(pick(r, LabelIgnore, LabelParked, LabelWontfix)) },
				func(w *world) { w.block(pick(r, time.Time{}, when())) },
				func(w *world) { w.report(pick(r, Running, Success, Failed), when().Add(-10*time.Minute)) },
				func(w *world) {
					w.addMR(pick(r, forge.MROpen, forge.MRMerged), pick(r, "olive", "sam"), "b", "Closes #4").Ended = when()
				},
				func(w *world) {
					w.label("type:user-story")
					w.comment("design-reviewer", "**Verdict**: APPROVED", when())
				},
				func(w *world) { w.state.Heals, w.state.Eligible, w.issue.Updated = r.IntN(5), true, when() },
				func(w *world) { w.cfg.Janitor.Fleet = nil },
			)(w)
		}
		for _, rule := range Janitor()[:6] {
			w.now = now
			d, err := rule.Decide(t.Context(), w.input(), 4)
			restart := d.Action == Rebounce || d.Action == Redispatch
			for broken, is := range map[string]bool{
				"failed":               err != nil,
				"ignored the label":    d.Action != Pass && w.issue.Labels.Has(LabelIgnore),
				"unassigned a person":  slices.Contains(d.Bounce.Assignees, "olive"),
				"wrote though blocked": d.Action.Writes() && slices.ContainsFunc(w.links[4], func(l forge.Link) bool { return l.Open }),
				"restarted too much":   restart && (w.state.Heals >= 3 || w.issue.Labels.Has(LabelParked, LabelWontfix) || isUnfinishedReport(w.state.Last)),
				"looks back in time":   !d.Again.IsZero() && !d.Again.After(now),
			} {
				if is {
					t.Fatalf("seed %d: %s %s: %+v, %v", seed, rule.Name, broken, d, err)
				}
			}
			if d.Action != Pass {
				fired[rule.Name]++
				continue
			}
			if w.now = d.Again.Add(-time.Second); d.Again.IsZero() {
				w.now = now.Add(100 * time.Hour)
			}
			if later, _ := rule.Decide(t.Context(), w.input(), 4); later.Action != Pass {
				t.Fatalf("seed %d: %s fires at %v, unannounced by %+v", seed, rule.Name, w.now, d)
			}
		}
	}
	if len(fired) != 6 {
		t.Errorf("not every rule fired: %v", fired)
	}
}
