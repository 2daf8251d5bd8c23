package faults

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"minh/bus/bustest"
	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/config/testenv"
	"minh/forge/gitlab/sim"
)

func TestNothingIsLostOrDoneTwice(t *testing.T) {
	shared.EachFullForge(t, func(t *testing.T, w *rig.World) {
		x := newTrial(t, w, 1, config.NATS{})
		x.storm(200*time.Millisecond, 10*time.Second, func() bool { return x.counts.of("stories") > 0 })
		x.sweep()
		x.pass()
	})
}

func TestSoak(t *testing.T) {
	shared.EachFullForge(soaking(t), func(t *testing.T, w *rig.World) {
		x := newTrial(t, w, 1, config.NATS{})
		x.storm(500*time.Millisecond, 5*time.Second, func() bool { return x.counts.of("kills") >= 100 && x.counts.of("deliveries") >= 5000 })
		x.pass()
	})
}

// storm tells rounds of stories until there have been enough, and kills minh until that is over and
// each kind of write has had a kill before it and after it.
func (x *trial) storm(storyGap, killGap time.Duration, enough func() bool) {
	x.stormy.Store(true)
	x.killing.Store(true)
	x.begin()
	var told atomic.Pointer[time.Time]
	x.spawn(func() {
		defer func() { told.Store(new(time.Now())) }()
		for d := newDice(3); !enough() && x.ctx.Err() == nil; {
			if x.counts.of("stories") > 1000 {
				x.t.Error("minh takes too few deliveries for the storm to end")
				return
			}
			x.tellAll(d, storyGap)
			// Or work would pile up until after the storm, and Gitea checks every open MR again after each merge.
			for !enough() && x.queued.Load()+x.unmerged.Load() > 3*maxConcurrent && x.ctx.Err() == nil {
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	d := newDice(4)
	for next := time.Now().Add(d.upTo(2 * killGap)); !x.t.Failed(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(next) {
			x.kill("at random")
			x.revive()
			next = time.Now().Add(d.upTo(2 * killGap))
		}
		x.revive()
		spared := slices.DeleteFunc(kindsOfWrite(), func(write string) bool {
			return x.counts.of("killed before "+write) > 0 && x.counts.of("killed after "+write) > 0
		})
		if end := told.Load(); end != nil && len(spared) == 0 {
			break
		} else if end != nil && time.Since(*end) > convergence {
			x.t.Errorf("minh never made these writes: %q", spared)
		}
	}
	x.calm()
}

// pass ends a trial that should find nothing wrong.
func (x *trial) pass() {
	x.t.Helper()
	if complaints := x.conclude().all(); len(complaints) > 0 {
		x.t.Errorf("%d things are wrong:\n%s", len(complaints), strings.Join(complaints[:min(len(complaints), 30)], "\n"))
	}
	n := x.counts.of
	x.t.Logf("seed %d: %d issues, %d agent runs, %d forge writes, %d answers by the second bot", *seed, n("stories"), len(x.lines("ledger")), n("writes"), n("answers"))
	x.t.Logf("%d kills (%d before a write, %d after one); %d replies lost, %d hangs, %d refusals", n("kills"), n("killed before"), n("killed after"),
		n(string(lostReply))+n(string(badGateway)), n(string(hang)), n(string(forbidden))+n(string(tooMany))+n(string(broken)))
	x.t.Logf("%d deliveries acknowledged (the forge sent %d, of which %d were dropped), and %d canaries", n("deliveries"), n("sent"), n("dropped"), len(x.canaries))
}

func TestABounceWhoseRepliesAreAllLostIsMadeOnce(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		x := newTrial(t, w, 1, config.NATS{})
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				next.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(rw, r)
		})
		x.begin()
		x.tell("unheard", false)
		x.await()
	})
}

func TestTheCheckerFailsWithoutTheWindow(t *testing.T) {
	t.Parallel()
	w := shared.World(t, shared.GitLab(t, sim.Premium))
	w.Binary = mutant(t, "bus/window.go", "taken.Until.After(now)", "false")
	x := newTrial(t, w, 1, config.NATS{})
	x.begin()
	x.tell("unheard", false)
	x.tell("idle", false)
	x.fail("bounces", "comments", "history")
}

func TestTheCheckerFailsWithoutTheLease(t *testing.T) {
	t.Parallel()
	w := shared.World(t, shared.GitLab(t, sim.Premium))
	w.Binary = mutant(t, "handlers/store/issues.go", `"issue "+ref.String()`, `"issue "+NewID()`)
	x := newTrial(t, w, 2, bustest.NewCluster(t, 1).Config())
	x.begin()
	x.tell("fixed", true)
	x.fail("interrupted", "two agents at once")
}

// fail ends a trial that should find too much of one of these.
func (x *trial) fail(faults ...string) {
	complaints := strings.Join(x.conclude().tooMuch, "\n")
	if x.t.Log(complaints); !slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(complaints, fault) }) {
		x.t.Errorf("the checker said nothing of %q", faults)
	}
}

// mutant builds minh with one change to one file.
func mutant(t *testing.T, file, old, replacement string) string {
	dir, file := t.TempDir(), filepath.Join(testenv.Root(), file)
	source := string(rig.Must(os.ReadFile(file))(t))
	if strings.Count(source, old) != 1 {
		t.Fatalf("%s no longer has %s just once", file, old)
	}
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		return rig.Must(path, os.WriteFile(path, data, 0o600))(t)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{file: write("mutant.go", []byte(strings.Replace(source, old, replacement, 1)))}}
	binary := filepath.Join(dir, "minh")
	return rig.Must(binary, rig.Build(binary, "-overlay", write("overlay.json", rig.Must(json.Marshal(overlay))(t))))(t)
}
