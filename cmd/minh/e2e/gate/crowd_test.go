package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/rules"
)

func isCIRead(path string) bool {
	return strings.HasSuffix(path, "/status") || strings.HasSuffix(path, "/pipelines")
}

// cost counts what minh has asked for since the proxy was reset.
func (s *site) cost(of string) (ci, other, fetches int) {
	for _, r := range s.Proxy.Requests() {
		switch {
		case strings.HasSuffix(r.Path, "/info/refs"):
			fetches++
		case r.IsRead() && isCIRead(r.Path):
			ci++
		case r.IsRead():
			other++
		}
	}
	s.t.Logf("%s: %d reads of CI, %d other reads and %d requests for git's refs", of, ci, other, fetches)
	return ci, other, fetches
}

func TestAHundredWaitingMRsAreCheapAndHoldNothingUp(t *testing.T) {
	const crowd, few = 100, 6
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		s := newSite(t, w)
		var branches []string
		for range crowd {
			branches = append(branches, fmt.Sprintf("minh-fix-%d-waits", s.writer.OpenIssue(forgetest.Issue{Title: "case-waits"})))
		}
		s.pushAsMinh("main", branches...)
		var waiting []forge.MR
		for _, branch := range branches {
			waiting = append(waiting, rig.Must(w.As(forgetest.Bot).Repo().CreateMR(t.Context(), forge.NewMR{Title: "Waits", Branch: branch, Base: "main"}))(t))
		}
		// GitLab can hide a change for a minute, so until then each poll reads the reviews too.
		backlog.Age(w)
		// Nothing polls at first, so that each cost is that of one thing. Without auto_merge nothing is said of that.
		s.start("ci_poll_timeout: 1s").Settle()
		s.cost("the first sweep")
		s.Settle()

		w.Proxy.Reset()
		s.sweep()
		if ci, other, fetches := s.cost("a sweep"); ci > crowd || other > crowd+3*few || fetches > few {
			t.Error("a sweep costs too much")
		}
		s.Settle()
		w.Proxy.Reset()
		s.owner.Push("main", map[string]string{"elsewhere": "1\n"})
		rig.Eventually(t, "minh fetches main", func() bool {
			return slices.ContainsFunc(w.Proxy.Requests(), func(r forgetest.Request) bool { return r.Git })
		})
		s.Settle()
		if ci, other, fetches := s.cost("a push to main"); ci > 0 || other > 2*few || fetches > few {
			t.Error("a push to main costs too much")
		}

		w.Proxy.Reset()
		s.configure("auto_merge: true, max_attempts: 1, ci_poll_timeout: 1h, ci_poll_interval: 3s")
		rig.Eventually(t, "the reload's sweep is over", func() bool { return w.Proxy.Reads() > 2*crowd })
		w.Proxy.Reset()
		rig.Eventually(t, "each MR was polled twice", func() bool { return w.Proxy.Reads() > 2*crowd })
		if ci, other, fetches := s.cost("polls"); other > ci/2 || fetches > 0 {
			t.Error("polls cost too much")
		}

		// From here on the crowd's polls hang, and a healthy MR must get through all the same.
		var hanging atomic.Int32
		done := make(chan struct{})
		release := sync.OnceFunc(func() { close(done) })
		defer release()
		w.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isCIRead(r.URL.Path) && slices.ContainsFunc(waiting, func(mr forge.MR) bool {
				return strings.Contains(r.URL.Path, mr.Head) || strings.HasSuffix(r.URL.Path, fmt.Sprintf("/%d/pipelines", mr.Number))
			}) {
				hanging.Add(1)
				select {
				case <-done:
				case <-r.Context().Done():
				}
			}
			next.ServeHTTP(w, r)
		})
		rig.Eventually(t, "a poll hangs", func() bool { return hanging.Load() > 0 })
		healthy := s.ask("healthy", nil).ran(rules.RoleFix, 1)
		s.Ended(rules.RoleFix, 1)
		healthy.opened().green().merged()
		if tasks := s.AllTasks(""); len(tasks) != 2 {
			t.Errorf("there were %d tasks, want a fix and a review", len(tasks))
		}
		release()

		// A push that does clash with one of the crowd is found.
		clash := s.plan("waits", scripts{rules.RoleRework: "hold"})
		s.owner.Push("main", map[string]string{"tests/" + branches[crowd/2]: "theirs\n"})
		if runs := clash.ran(rules.RoleRework, 1).runs(rules.RoleRework); !slices.Equal(runs, []string{waiting[crowd/2].Head}) {
			t.Errorf("rework started on %v", runs)
		}
	})
}
