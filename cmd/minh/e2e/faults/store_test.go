package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"minh/bus/bustest"
	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

func (x *trial) ready(s *rig.Service) bool {
	resp := rig.Must(http.Get(s.URL + "/readyz"))(x.t) //nolint:bodyclose // closed below
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// outage takes the store away during a task, and brings it back to the same process.
func (x *trial) outage(length time.Duration, begin, end func()) {
	// So that no sweep comes but the one that minh owes.
	x.interval = time.Hour
	x.limit.Store(100)
	x.begin()
	s := x.service()
	caught := x.tell("fixed", true)
	x.started(caught, 1)
	x.settle()

	x.upsets.Add(1)
	begin()
	rig.Eventually(x.t, "deliveries are refused", func() bool { return x.post(x.push("main")) == http.StatusServiceUnavailable })
	logged, agents := len(s.Log()), len(x.lines("ledger"))
	x.tell("fixed", false)
	x.tell("unheard", false)
	x.release(caught)
	for until := time.Now().Add(length); time.Now().Before(until); time.Sleep(500 * time.Millisecond) {
		if x.ready(s) {
			x.t.Fatal("ready with no store")
		}
	}
	if more := len(x.lines("ledger")) - agents; more > 0 {
		x.t.Errorf("%d agents started with no store", more)
	}
	const linesAMinute = 40
	log := s.Log()[logged:]
	if lines := strings.Count(log, "\n"); lines > linesAMinute*(1+int(length.Minutes())) {
		x.t.Errorf("minh logged too much:\n%s", log)
	} else {
		x.t.Logf("%d lines were logged in %s", lines, length)
	}

	end()
	rig.Eventually(x.t, "minh is ready", func() bool { _, err := s.Status(x.t.Context()); return err == nil && x.ready(s) })
	if x.await(); x.service() != s {
		x.t.Error("minh was restarted")
	}
	x.pass()
}

// The short outage outlasts the courier's last try, so that deliveries are lost.
const shortOutage, longOutage = 8 * time.Second, 2 * time.Minute

func TestNATSAway(t *testing.T) { natsAway(t, shortOutage) }

func TestSoakWithNATSAway(t *testing.T) { natsAway(soaking(t), longOutage) }

func natsAway(t *testing.T, length time.Duration) {
	t.Parallel()
	server := bustest.NewCluster(t, 1)
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, server.Config())
	x.outage(length, func() { server.Stop(0) }, func() { server.Start(0) })
}

func TestTheStoreIsDeleted(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		w.Configure(fmt.Sprintf(`
janitor: {mode: auto-heal, grace: 0s, idle_after: 1s}
self_maintenance: {enabled: true, max_attempts: 1}
agents: [{name: fixer, command: [%q]}]`, w.Script("fixer", prologue+fixer)))
		writer := w.As(forgetest.Writer)
		open := func(tag string) int {
			return writer.OpenIssue(forgetest.Issue{Title: tag, Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
		}
		open("story-1-fixed")
		hopeless, refused := open("story-2-hopeless"), open("story-3-refused")
		s := w.Start()
		s.Ended(rules.RoleFix, 3)
		for _, mr := range w.MRs() {
			if strings.HasSuffix(mr.Title, "refused") {
				rig.Must(mr, writer.Repo().Close(t.Context(), forge.MRTarget(mr.Number)))(t)
			}
		}
		parked := func() bool {
			return w.Issue(hopeless).Labels.Has(rules.LabelParked) && w.Issue(refused).Labels.Has(rules.LabelParked)
		}
		rig.Eventually(t, "two issues are parked", parked)
		s.Settle()

		if second := w.Minh("serve"); second.Code != 1 || !strings.Contains(second.Stderr, "is using the data directory") {
			t.Errorf("a second process on the data directory ended with %+v", second)
		}
		s.Stop()
		if err := os.RemoveAll(filepath.Join(w.Dir, "data")); err != nil {
			t.Fatal(err)
		}
		w.Proxy.Reset()
		s = w.Start()
		s.Settle()
		if tasks := s.AllTasks(""); len(tasks) > 0 || w.Proxy.Writes() > 0 || len(w.MRs()) != 2 || !parked() {
			t.Errorf("with a new store: %d tasks, %d writes and %d MRs", len(tasks), w.Proxy.Writes(), len(w.MRs()))
		}
		if listed := s.State().Attention; len(listed) != 2 {
			t.Errorf("these need a person: %+v, want the two parked issues", listed)
		}
	})
}

func TestSIGTERMLetsTasksFinishAndThenInterruptsThem(t *testing.T) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 1, config.NATS{})
	x.extra = "drain_timeout: 8s"
	x.begin()
	quick, slow := x.tell("fixed", true), x.tell("fixed", true)
	first, second := x.started(quick, 1), x.started(slow, 1)
	s := x.service()
	x.upsets.Add(1)
	x.must(s.Cmd.Process.Signal(syscall.SIGTERM))
	rig.Eventually(t, "minh drains", func() bool { return strings.Contains(s.Log(), "stopping") })
	x.tell("fixed", false)
	x.release(quick)
	rig.Eventually(t, "minh exits", s.Exited)
	if code, agents := s.Cmd.ProcessState.ExitCode(), x.lines("ledger"); code != 0 || len(agents) != 2 || len(x.MRs()) != 1 {
		t.Errorf("minh exited with %d, after the agents %v and %d MRs", code, agents, len(x.MRs()))
	}

	// Recorded before the exit, and not by the next service.
	x.Env = append(x.Env, "MINH_DATA_DIR="+x.dataDir(0))
	for status, id := range map[string]string{"success": first.ID, "interrupted": second.ID} {
		if out := x.Minh("tasks", "--status", status, "--json"); !strings.Contains(out.Stdout, id) {
			t.Errorf("task %s is not listed as %s: %+v", id, status, out)
		}
	}
	x.release(slow)
	x.pass()
}
