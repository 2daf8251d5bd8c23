package faults

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/config"
)

// trial is a world with people at work in it, faults on both sides of minh, and a record of it all.
type trial struct {
	*rig.World
	t    testing.TB
	nats config.NATS
	// extra is more settings.
	extra    string
	interval time.Duration // between sweeps

	replicas  []atomic.Pointer[rig.Service]
	processes []*rig.Service
	// stormy switches the faults of the forge and of the deliveries on.
	stormy atomic.Bool
	// killing switches the kills on.
	killing atomic.Bool
	// settling holds the canaries back, so that there comes a moment when no consumer is behind.
	settling atomic.Bool
	// upsets counts the events that may interrupt the tasks under way.
	upsets atomic.Int64
	limit  atomic.Int64 // max_daily_usd
	// queued and unmerged count the tasks and the open MRs at the last look.
	queued, unmerged atomic.Int64
	counts           tally
	// landing is held, for reading, by each write that the forge is carrying out.
	landing sync.RWMutex
	dying   sync.Mutex

	ctx     context.Context
	stop    context.CancelFunc
	crew    sync.WaitGroup
	journal *slog.Logger

	mu       sync.Mutex
	stories  []*story
	canaries []string
	breaches []string
}

const (
	maxConcurrent = 3
	taskBudget    = 1
)

// terse lets the rig print the log of only the last of what may be hundreds of processes.
type terse struct {
	testing.TB
	once sync.Once
}

func (t *terse) Logf(format string, args ...any) { t.once.Do(func() { t.TB.Logf(format, args...) }) }

func newTrial(t testing.TB, w *rig.World, replicas int, nats config.NATS) *trial {
	x := &trial{World: w, t: t, nats: nats, interval: time.Minute, replicas: make([]atomic.Pointer[rig.Service], replicas)}
	x.ctx, x.stop = context.WithCancel(t.Context())
	x.limit.Store(5)
	w.T = &terse{TB: t}
	journal := rig.Must(os.Create(filepath.Join(t.ArtifactDir(), "faults.log")))(t)
	x.journal = slog.New(slog.NewTextHandler(journal, nil))
	t.Cleanup(func() {
		x.rest()
		var log strings.Builder
		for _, s := range x.processes {
			log.WriteString(s.Log())
		}
		if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "minh.log"), []byte(log.String()), 0o600); err != nil {
			t.Error(err)
		}
		if journal.Close(); t.Failed() {
			t.Logf("the seed was %d, and -artifacts keeps the logs", *seed)
		}
	})
	w.Script("fixer", prologue+fixer)
	w.Script("reviewer", prologue+reviewer)
	w.Proxy.Intercept(newSaboteur(x).intercept)
	courier := newCourier(x)
	w.InterceptDeliveries(courier.intercept)
	x.every(70*time.Millisecond, courier.replay)
	return x
}

// sweep stands in for the next sweep by the clock: a change to the settings brings one.
func (x *trial) sweep() {
	x.limit.Add(1)
	x.configure()
}

func (x *trial) configure() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.Configure(fmt.Sprintf(`
nats: {url: %q, replicas: %d}
janitor: {mode: auto-heal, interval_ms: %d, grace: 1s, idle_after: 3s, fleet: [agent], max_actions_per_sweep: 1000}
self_maintenance:
  {enabled: true, auto_merge: true, max_attempts: 2, max_concurrent: %d, max_budget_usd: %d, max_daily_usd: %d,
   ci_poll_interval: 2s, reviewer: {command: [%q]}}
agents:
  - {name: fixer, command: [%[8]q]}
  - {name: oracle, labels: [question], output: comment, command: [%[8]q]}
%s`, x.nats.URL.Reveal(), max(1, x.nats.Replicas), x.interval.Milliseconds(), maxConcurrent, taskBudget, x.limit.Load(),
		filepath.Join(x.Shared, "reviewer"), filepath.Join(x.Shared, "fixer"), x.extra))
}

// begin starts minh, and those who work beside it.
func (x *trial) begin() {
	x.configure()
	x.revive()
	x.every(300*time.Millisecond, newCI(x).run)
	x.every(500*time.Millisecond, x.watchSpend)
	x.every(200*time.Millisecond, x.sendCanary)
}

// rest stops everybody but minh.
func (x *trial) rest() {
	x.mu.Lock()
	x.stop()
	x.mu.Unlock()
	x.crew.Wait()
}

// spawn runs f beside the test, unless the trial is over.
func (x *trial) spawn(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() == nil {
		x.crew.Go(f)
	}
}

func (x *trial) every(d time.Duration, f func()) {
	x.spawn(func() {
		for x.sleep(d) {
			f()
		}
	})
}

// sleep reports false if the trial ended first.
func (x *trial) sleep(d time.Duration) bool {
	select {
	case <-x.ctx.Done():
	case <-time.After(d):
	}
	return x.ctx.Err() == nil
}

func (x *trial) dataDir(replica int) string {
	return filepath.Join(x.Dir, fmt.Sprint("data-", replica))
}

// revive starts each replica that is not running.
func (x *trial) revive() {
	for i := range x.replicas {
		old := x.replicas[i].Load()
		if old != nil && !old.Exited() {
			continue
		}
		if old != nil && old.Cmd.ProcessState.ExitCode() > 0 {
			x.t.Fatalf("minh exited by itself, with %d", old.Cmd.ProcessState.ExitCode())
		}
		// minh cannot know of a write that the forge has yet to carry out: see docs/guarantees.md.
		x.landing.Lock()
		x.landing.Unlock() //nolint:staticcheck // it only waits
		x.start(i)
	}
}

func (x *trial) start(replica int) {
	x.dying.Lock()
	defer x.dying.Unlock()
	env := x.Env
	x.Env = append(slices.Clip(env), "MINH_DATA_DIR="+x.dataDir(replica))
	s := x.Start()
	x.Env, x.processes = env, append(x.processes, s)
	x.replicas[replica].Store(s)
}

// kill kills the first replica, if it lives. It waits for one that is starting.
func (x *trial) kill(when string) {
	x.dying.Lock()
	defer x.dying.Unlock()
	if s := x.replicas[0].Load(); x.killing.Load() && !s.Exited() {
		x.journal.Info("kill", "when", when)
		x.upsets.Add(1)
		s.Kill()
		x.counts.add("kills")
		x.counts.add("killed " + when)
		x.counts.add("killed " + strings.Fields(when)[0])
	}
}

// calm ends all faults.
func (x *trial) calm() {
	x.dying.Lock()
	defer x.dying.Unlock()
	x.stormy.Store(false)
	x.killing.Store(false)
}

// running returns a replica that runs, if there is one, and the next time another.
func (x *trial) running() (*rig.Service, bool) {
	turn := x.counts.add("turns")
	for i := range x.replicas {
		if s := x.replicas[(turn+i)%len(x.replicas)].Load(); s != nil && !s.Exited() {
			return s, true
		}
	}
	return nil, false
}

// breach records a broken promise that leaves no trace on the forge.
func (x *trial) breach(format string, args ...any) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.breaches = append(x.breaches, fmt.Sprintf(format, args...))
}

// watchSpend keeps the day's limit just ahead of the spend, so that tasks are always racing for the last of it.
func (x *trial) watchSpend() {
	s, ok := x.running()
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(x.ctx, 3*time.Second)
	defer cancel()
	status, err := s.Status(ctx)
	if err != nil {
		return
	}
	x.queued.Store(int64(status.Queued))
	spend, limit := status.Spend, float64(x.limit.Load())
	if spend.SpentUSD+spend.ReservedUSD > limit+1e-6 {
		x.breach("spend: $%v is spent and $%v reserved, of $%v", spend.SpentUSD, spend.ReservedUSD, limit)
	}
	if spend.SpentUSD+taskBudget > limit {
		x.limit.Add(10)
		x.configure()
	}
}
