package tasks

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"minh/bus/bustest"
	"minh/config"
	"minh/handlers/store"
	"minh/rules"
)

func TestConcurrentStartsNeverReserveMoreThanALimitAllows(t *testing.T) {
	s, err := store.Open(t.Context(), bustest.Embedded(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for seed := range uint64(12) {
		random, day := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("day ", seed)
		limits := config.SelfMaintenance{MaxBudgetUSD: 0.1 + random.Float64(), MaxDailyUSD: 1 + 3*random.Float64(), MaxDailyRuns: random.IntN(4)}
		var (
			starts  sync.WaitGroup
			mu      sync.Mutex
			charged float64
			runs    int
		)
		for i := range 24 {
			var r store.Issue
			r.Active = &rules.Task{ID: fmt.Sprint(i), Role: []rules.Role{rules.RoleFix, rules.RoleReview, rules.RoleRework}[random.IntN(3)]}
			if random.IntN(4) == 0 {
				r.Active.Run, r.Job.Budget = "run", limits.MaxBudgetUSD*random.Float64()
			}
			w := want(r, limits)
			cost := store.Round(w.USD * min(1, 2*random.Float64()))
			starts.Go(func() {
				// Each step is made twice, as after a crash.
				err := s.Reserve(t.Context(), day, w, limits)
				if _, held := errors.AsType[*store.Limit](err); held {
					return
				}
				err = errors.Join(err, s.Reserve(t.Context(), day, w, limits))
				now, readErr := s.Spend(t.Context(), day, limits)
				if store.Round(now.SpentUSD+now.ReservedUSD) > limits.MaxDailyUSD || limits.MaxDailyRuns > 0 && now.Runs > limits.MaxDailyRuns {
					t.Errorf("seed %d: %+v is past its limits", seed, now)
				}
				_, first := s.Charge(t.Context(), day, w.Task, cost)
				_, second := s.Charge(t.Context(), day, w.Task, cost)
				if err := errors.Join(err, readErr, first, second); err != nil {
					t.Errorf("seed %d: %v", seed, err)
				}
				mu.Lock()
				defer mu.Unlock()
				if charged = store.Round(charged + cost); w.Run {
					runs++
				}
			})
		}
		starts.Wait()
		if end, err := s.Spend(t.Context(), day, limits); err != nil || charged == 0 || end.SpentUSD != charged || end.ReservedUSD != 0 || end.Runs != runs {
			t.Errorf("seed %d: %d runs were charged $%v, and the day has %+v (%v)", seed, runs, charged, end, err)
		}
	}
}

func TestWhatEachRoleReserves(t *testing.T) {
	for _, c := range []struct {
		task  rules.Task
		daily float64
		want  store.Want
	}{
		{rules.Task{Role: rules.RoleFix}, 20, store.Want{USD: 2, Run: true}},
		{rules.Task{Role: rules.RoleFix}, 1, store.Want{USD: 1, Run: true}},
		{rules.Task{Role: rules.RoleFix, Run: "r"}, 20, store.Want{USD: 0.7}},
		{rules.Task{Role: rules.RoleReview, Run: "r"}, 20, store.Want{USD: 0.5}},
		{rules.Task{Role: rules.RoleRework, Run: "r"}, 20, store.Want{USD: 2}},
	} {
		r := store.Issue{IssueState: rules.IssueState{Active: &c.task}, Job: store.Job{Budget: 0.7}}
		if got := want(r, config.SelfMaintenance{MaxBudgetUSD: 2, MaxDailyUSD: c.daily}); got != c.want {
			t.Errorf("%s in run %q under $%v a day: got %+v, want %+v", c.task.Role, c.task.Run, c.daily, got, c.want)
		}
	}
}
