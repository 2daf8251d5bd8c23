package gate

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/rules"
)

var (
	seed  = flag.Uint64("gate.seed", 1, "the seed of the random order")
	steps = flag.Int("gate.steps", 40, "how many things happen in the random order")
)

// moodyReview approves about three commits in four, and writes down which.
const moodyReview = `commit=$(git rev-parse HEAD); sleep 0.2
case $commit in
[0-3]*) verdict false 'Not this one.' ;;
*) verdict true 'Fine.'; echo "$commit" >>"$SHARED/approved" ;;
esac`

// checks is what CI has said of each commit, and the commits that minh asked to merge.
type checks struct {
	sync.Mutex
	of     map[string]forgetest.Check
	merged []string
}

var pinned = regexp.MustCompile(`[0-9a-f]{40}`)

func TestWhateverMergesWasGreenAndApprovedAtThatCommit(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		t.Logf("run again with -gate.seed=%d -gate.steps=%d", *seed, *steps)
		const settings = "auto_merge: true, max_attempts: 100, max_rework: 100, ci_poll_interval: 2s"
		s, random, ctx := newSite(t, w).start(settings), rand.New(rand.NewPCG(*seed, 0)), t.Context()
		ci := &checks{of: map[string]forgetest.Check{}}
		approved := func(commit string) bool {
			text, _ := os.ReadFile(filepath.Join(w.Shared, "approved")) // none before the first approval
			return strings.Contains(string(text), commit)
		}
		var writing sync.RWMutex
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				writing.RLock()
				defer writing.RUnlock()
			}
			if !isMerge(r) {
				next.ServeHTTP(rw, r)
				return
			}
			body, _ := io.ReadAll(r.Body) // the proxy has it in memory
			r.Body = io.NopCloser(bytes.NewReader(body))
			commit := string(pinned.Find(body))
			ci.Lock()
			if ci.of[commit] != forgetest.Success || !approved(commit) {
				t.Errorf("minh asked to merge %q, with CI %q and approved %t", commit, ci.of[commit], approved(commit))
			}
			ci.merged = append(ci.merged, commit)
			ci.Unlock()
			next.ServeHTTP(rw, r)
		})
		// A forge takes no push or review for an MR that has just ended, so minh's writes wait meanwhile.
		whileOpen := func(mr forge.MR, act func()) {
			writing.Lock()
			defer writing.Unlock()
			if w.MR(mr.Number).State == forge.MROpen {
				act()
			}
		}
		// Green is final, since no gate could heed a change to that during the merge call.
		report := func(mr forge.MR, state forgetest.Check) {
			ci.Lock()
			open := ci.of[mr.Head] != forgetest.Success
			if open {
				ci.of[mr.Head] = state
			}
			ci.Unlock()
			if open {
				s.owner.SetCheck(mr.Head, "unit", state)
			}
		}

		var changes []*change
		open := func() *change {
			changes = append(changes, s.ask(fmt.Sprint("n", len(changes)), scripts{rules.RoleReview: moodyReview}))
			return changes[len(changes)-1]
		}
		live := []*change{open(), open(), open()}
		for step := range *steps {
			i, act, pause := random.IntN(len(live)), random.IntN(20), random.IntN(600)
			c := live[i]
			var mr forge.MR
			c.wait("it has an open MR, or is done", func() bool {
				if mrs := c.mrs(); len(mrs) > 0 {
					mr = mrs[len(mrs)-1]
				}
				if mr.State == forge.MRClosed { // the label would hold its next attempt back
					s.ok(w.Forge().RemoveLabel(ctx, c.issue, "blocked"))
				}
				return mr.State == forge.MROpen || mr.State == forge.MRMerged
			})
			t.Logf("step %d: act %d on %s, whose MR is %s at %.8s", step, act, c.name, mr.State, mr.Head)
			switch {
			case mr.State == forge.MRMerged:
				live[i] = open()
			case act < 5: // clears the way, so that later steps fall during reviews and merges
				s.ok(w.Forge().RemoveLabel(ctx, c.issue, "blocked"))
				whileOpen(mr, func() { s.owner.Dismiss(mr.Number, forgetest.Writer) })
				report(mr, forgetest.Success)
			case act < 7:
				report(mr, forgetest.Success)
			case act < 8:
				report(mr, forgetest.Failed)
			case act < 9:
				report(mr, []forgetest.Check{forgetest.Pending, forgetest.Skipped}[step%2])
			case act < 12:
				whileOpen(mr, func() { s.pushAsMinh(mr.Branch, mr.Branch) })
			case act < 14:
				s.ok(w.Forge().AddLabel(ctx, c.issue, "blocked"))
			case act < 16:
				s.ok(w.Forge().RemoveLabel(ctx, c.issue, "blocked"))
			case act < 17:
				whileOpen(mr, func() { s.writer.RequestChanges(mr.Number, forge.Remark{Body: "Once more."}) })
			case act < 18:
				whileOpen(mr, func() { s.writer.Approve(mr.Number) })
			case step%2 == 0:
				s.Stop()
				s.Service = w.Start()
			default:
				s.Kill()
				s.Service = w.Start()
			}
			time.Sleep(time.Duration(pause) * time.Millisecond)
		}

		// Now nothing stands in the way, so each MR must come to an end: merged, or left to the person who reviewed it.
		for _, c := range live {
			s.ok(w.Forge().RemoveLabel(ctx, c.issue, "blocked"))
		}
		rig.Eventually(t, "every change has come to an end", func() bool {
			return len(slices.DeleteFunc(slices.Clone(live), func(c *change) bool {
				mrs := c.mrs()
				if len(mrs) == 0 {
					return false
				}
				if c.mr = mrs[len(mrs)-1]; c.mr.State == forge.MROpen {
					report(c.mr, forgetest.Success)
				}
				why := c.listed()
				return c.mr.State == forge.MRMerged || strings.Contains(why, "approved the MR") || strings.Contains(why, "still stands")
			})) == 0
		})
		s.Settle()

		// Only a review that was stopped before its verdict may be asked for again.
		repeats := 0
		for _, c := range changes {
			runs := c.runs(rules.RoleReview)
			repeats += len(runs) - len(slices.Compact(slices.Sorted(slices.Values(runs))))
			for _, mr := range c.mrs() {
				if mr.State == forge.MRMerged && !slices.Contains(ci.merged, mr.Head) {
					t.Errorf("%s was merged at %s, which is not the commit that was checked", c.name, mr.Head)
				}
			}
		}
		stopped := slices.DeleteFunc(s.AllTasks(rules.RoleReview), func(t rules.Task) bool {
			return t.StartedAt.IsZero() || t.Status != rules.Interrupted && t.Status != rules.Cancelled
		})
		if t.Logf("%d changes, %d merge calls, %d reviews stopped", len(changes), len(ci.merged), len(stopped)); repeats > len(stopped) {
			t.Errorf("%d reviews were repeats", repeats)
		}
	})
}
