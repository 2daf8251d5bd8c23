package gate

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"minh/forge/gitlab/sim"
	"minh/rules"
)

// A push that is cut off can move the branch and never reach Gitea's hook.
func TestAPushThatGiteaMissedIsStillJudged(t *testing.T) {
	t.Parallel()
	gitea := shared.Gitea(t)
	s := newSite(t, shared.World(t, gitea)).start("auto_merge: true, ci_poll_interval: 2s, ci_poll_timeout: 10m")
	moved := s.ask("moved", scripts{rules.RoleReview: "hold; verdict true Fine."}).opened()
	old := moved.mr.Head
	moved.green().ran(rules.RoleReview, 1)
	s.pushAsMinh(old, "side")
	s.git(gitea.GitDir(s.Path()), "", "update-ref", "refs/heads/"+moved.mr.Branch, "refs/heads/side")
	moved.write("release", "")
	if moved.moved(); moved.mrs()[0].Head != old {
		t.Fatal("Gitea's list has the new head, so this tests nothing")
	}
	moved.green().merged().wantRuns(rules.RoleReview, 2)
}

func TestAnMRWhoseBranchVanishedIsLeftForAPerson(t *testing.T) {
	t.Parallel()
	gitea := shared.Gitea(t)
	s := newSite(t, shared.World(t, gitea)).start("auto_merge: true, ci_poll_timeout: 2s")
	gone := s.ask("gone", nil).opened().left("ci_poll_timeout")
	s.git(gitea.GitDir(s.Path()), "", "update-ref", "-d", "refs/heads/"+gone.mr.Branch)
	gone.green().left("the forge has not noticed").wantRuns(rules.RoleReview, 0)
}

func TestAMergeIsAnnouncedOnceThoughItsCommentIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, shared.World(t, shared.GitLab(t, sim.Free))).start("auto_merge: true")
	c := s.ask("mute", nil).opened()
	var tries atomic.Int32
	s.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/notes") && tries.Add(1) <= 2 {
			refuse(w, http.StatusForbidden, "the discussion is locked")
			return
		}
		next.ServeHTTP(w, r)
	})
	// The event stream would hide a repeat for ten minutes. The log does not.
	if c.green().merged(); strings.Count(s.Log(), "outcome=merged") != 1 {
		t.Errorf("after %d tries at the comment, the merge was not announced just once", tries.Load())
	}
}
