package dispatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

func costing(usd float64) string {
	return fmt.Sprintf(`change; report '{"turns": 3, "cost_usd": %v}'`, usd)
}

func (w *world) finished(id string) (run ops.Run) {
	w.t.Helper()
	rig.Eventually(w.t, "the run finishes", func() bool {
		run = rig.Must(w.s.Run(w.t.Context(), id))(w.t)
		return !run.FinishedAt.IsZero()
	})
	return run
}

func summary(r ops.Run) string {
	return fmt.Sprintf("%d fixed, %d failed, %d skipped, %v%%, $%v", r.SuccessCount, r.FailureCount, r.SkippedCount, r.SuccessRate, r.CostUSD)
}

func TestARunSpansProjectsOnOneBudget(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world) {
		second := w.Host.NewProject(t)
		w.Hook(second)
		w.configure("auto_dispatch: false, max_issues: 3, max_budget_usd: 2, max_daily_runs: 3", "", second.Path())
		w.start()
		other := w.in(second)
		a := w.open("First", costing(0.5))
		time.Sleep(time.Second) // forges date an issue to the second
		b := other.open("Second", `report '{"success": false, "error": "Stuck.", "cost_usd": 0.25}'`)
		c, d := other.open("Third", costing(0.25)), other.open("Fourth", "hold; change")
		w.s.Settle()
		equal(t, "tasks with auto_dispatch off", len(w.s.AllTasks("")), 0)
		if out := w.Minh("run"); out.Code != 2 || !strings.Contains(out.Stdout, "3 qualifying issues") || !strings.Contains(out.Stdout, "max_issues") {
			t.Errorf("a run that nobody confirms: %+v", out)
		}

		out := w.Minh("run", "--yes", "--json")
		var run ops.Run
		w.ok(json.Unmarshal([]byte(out.Stdout), &run))
		equal(t, "the run", summary(run), "2 fixed, 1 failed, 0 skipped, 66.7%, $1")
		contains(t, out.Stderr, a.mrURL(), "Stuck.", "Cost: $1.0000 of $2.00")
		tasks := []rules.Task{a.ends(1, rules.Success), b.ends(1, rules.Failed), c.ends(1, rules.Success)}
		for i, task := range tasks[1:] {
			if task.StartedAt.Before(tasks[i].FinishedAt) || task.Run != run.ID {
				t.Errorf("%+v does not follow %+v in the run", task, tasks[i])
			}
		}

		// Of requests that race, one starts. Its second task names no cost, and so takes all that is left.
		e := other.open("Fifth", "")
		var won []ops.Run
		var mu sync.Mutex
		var racers sync.WaitGroup
		for range 4 {
			racers.Go(func() {
				run, err := w.s.StartRun(t.Context(), ops.RunRequest{})
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					won = append(won, run)
				} else if !errors.Is(err, ops.ErrConflict) || !strings.Contains(err.Error(), "one runs at a time") {
					t.Error(err)
				}
			})
		}
		if racers.Wait(); len(won) != 1 {
			t.Fatalf("%d runs started", len(won))
		}
		d.started(1)
		equal(t, "reserved", w.s.State().Spend.ReservedUSD, 1.75)
		contains(t, w.Minh("run", "--yes").Stderr, won[0].ID, rig.Must(os.Hostname())(t))
		d.release()
		run = w.finished(won[0].ID)
		equal(t, "the second run", summary(run), "1 fixed, 1 failed, 1 skipped, 50%, $2")
		contains(t, run.Items[2].Reason, "budget of $2.00 is spent")
		if task := d.ends(1, rules.Success); task.CostUSD != nil || task.ChargedUSD != 1.75 {
			t.Errorf("an unknown cost: %+v", task)
		}
		e.hasTasks(0)
		equal(t, "runs today", w.s.State().Spend.Runs, 2)

		// retry starts an issue without auto_dispatch, as the day's last run.
		w.minh("retry", e.ref())
		e.ends(1, rules.Success)
		contains(t, w.Minh("run", "--yes").Stderr, "max_daily_runs")
	})
}

func TestARunKeepsItsIssuesAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared.World(t, shared.GitLab(t, sim.Free)))
	settings := func(auto bool) {
		w.Configure(fmt.Sprintf("drain_timeout: 1ms\nself_maintenance: {enabled: true, auto_dispatch: %t, max_issues: 1}\nagents: [{command: [%q], cost_usd: 0.5}]", auto, w.agent))
	}
	settings(false)
	w.start()
	first, extra := w.open("First", "hold; change"), w.open("Extra", "")
	run := rig.Must(w.s.StartRun(t.Context(), ops.RunRequest{Targets: []string{extra.ref(), first.ref()}}))(t)
	first.started(1)
	w.s.Stop()
	first.release()
	extra.label("complex")
	settings(true)
	w.start()
	run = w.finished(run.ID)
	equal(t, "the run", summary(run), "1 fixed, 0 failed, 1 skipped, 100%, $1")
	contains(t, run.Items[1].Reason, "max_issues")
	first.ends(1, rules.Interrupted)
	equal(t, "the second task's run", first.ends(2, rules.Success).Run, run.ID)
}

func TestDailyLimitsHoldWorkAndSaySoOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared.World(t, shared.GitLab(t, sim.Free)))
	w.configure("max_concurrent: 5, max_daily_usd: 5", "")
	var issues []issue
	for range 5 {
		issues = append(issues, w.open("Work", "hold; "+costing(1.25)))
	}
	w.start()
	issues[1].started(1)
	w.s.Settle()
	equal(t, "reserved", w.s.State().Spend.ReservedUSD, 4)
	for _, i := range issues {
		i.release()
	}
	held := func(limit string, started int) {
		t.Helper()
		issues[started-1].ends(1, rules.Success)
		rig.Eventually(t, "status names "+limit, func() bool { return strings.Contains(fmt.Sprint(w.s.State().Warnings), limit) })
		w.s.Settle()
		state := w.s.State()
		equal(t, "queued", state.Queued, len(issues)-started)
		equal(t, "spent", state.Spend.SpentUSD, 1.25*float64(started))
	}
	held("max_daily_usd", 3)
	w.configure("max_concurrent: 5, max_daily_usd: 50, max_daily_runs: 4", "")
	held("max_daily_runs", 4)
	equal(t, "alerts", strings.Count(w.events(), `"daily_limit"`), 1)
}
