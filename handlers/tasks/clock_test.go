package tasks_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"minh/config"
	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
	"minh/handlers"
	"minh/handlers/agent/agenttest"
	"minh/handlers/agent/sandbox"
	"minh/handlers/ops"
	"minh/rules"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a forge, and the project on it that minh serves.
type site struct {
	*gitlabtest.Server
	project forgetest.Project
}

// backlog returns the configuration of a project with some routed issues. Its forge keeps real time.
func backlog(t *testing.T, issues int, settings string, environ ...string) (*config.Config, site) {
	host, err := gitlabtest.Start(sim.Free)
	must(t, err)
	t.Cleanup(host.Close)
	project := host.NewProject(t)
	for range issues {
		project.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Work", Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
	}
	file := filepath.Join(t.TempDir(), "minh.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "data_dir: data\nforges: [{name: main, kind: gitlab, url: %q, token: %q, projects: {%q: {}}}]\n%s",
		host.URL(), host.Token(forgetest.Bot).Reveal(), project.Path(), settings), 0o600))
	cfg, err := config.Load(config.Source{File: file, Environ: environ})
	must(t, err)
	return cfg, site{host, project}
}

// serve runs the service in a bubble. Its clock stands still while a request or a process is under
// way, so after any sleep all that could be done has been.
func serve(t *testing.T, cfg *config.Config, faults fault) *handlers.Service {
	s, err := handlers.Open(t.Context(), handlers.Options{
		Config: config.Fixed(cfg), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Connect: func(f config.Forge, token config.Secret, _ *http.Client) forge.Client {
			return gitlab.New(f.URL, token, &http.Client{Transport: faults})
		},
	})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		serving.Wait()
		must(t, s.Close())
		time.Sleep(time.Hour) // for the server's last timers
	})
	return s
}

// expect checks the status of every task, in any order, and returns the service's.
func expect(t *testing.T, s *handlers.Service, want ...rules.Status) ops.Status {
	t.Helper()
	tasks, err := s.Tasks(t.Context(), ops.TaskQuery{})
	must(t, err)
	var got []rules.Status
	for _, task := range tasks {
		got = append(got, task.Status)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("at %s the tasks are %v, want %v: %+v", time.Now(), got, want, tasks)
	}
	status, err := s.Status(t.Context())
	must(t, err)
	return status
}

func TestWorkHeldByADailyLimitStartsTheNextDay(t *testing.T) {
	for _, limit := range []string{"max_daily_usd: 3", "max_daily_runs: 1"} {
		t.Run(limit, func(t *testing.T) {
			cfg, _ := backlog(t, 3, "self_maintenance: {enabled: true, "+limit+"}\nagents: [{command: [touch, new.txt]}]")
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(24*time.Hour - 2*time.Minute) // a bubble starts at midnight
				s := serve(t, cfg, nil)
				time.Sleep(2*time.Minute - time.Second)
				before := expect(t, s, rules.Success, rules.Queued, rules.Queued).Spend
				time.Sleep(time.Minute)
				after := expect(t, s, rules.Success, rules.Success, rules.Queued).Spend
				if before.Day == after.Day || before.SpentUSD != 2 || after.SpentUSD != 2 {
					t.Errorf("the spend went from %+v to %+v", before, after)
				}
			})
		})
	}
}

func TestAProbeLiftsTheHoldOfAnOutage(t *testing.T) {
	down := []agenttest.Step{agenttest.Fail(http.StatusServiceUnavailable, "overloaded")}
	api := agenttest.New(t, agenttest.Script{agenttest.Fixer: down, agenttest.Prober: down})
	cfg, _ := backlog(t, 1, fmt.Sprintf("self_maintenance: {enabled: true, max_attempts: 1}\nagents: [{runner: claude, command: [%q]}]", testenv.Tool(t, "claude")),
		"ANTHROPIC_API_KEY=sk-dummy-model-key", "ANTHROPIC_BASE_URL="+api.URL)
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, cfg, nil)
		time.Sleep(time.Minute)
		began, asked := expect(t, s, rules.Interrupted, rules.Queued).Outage, len(api.Requests())
		time.Sleep(5 * time.Minute)
		if began == nil || len(api.Requests()) == asked {
			t.Fatalf("the hold is %+v, and no probe was made", began)
		}

		api.Set(agenttest.Script{agenttest.Fixer: {agenttest.Bash("touch new.txt"), agenttest.Done("Done.")}})
		time.Sleep(3 * time.Minute)
		if hold := expect(t, s, rules.Interrupted, rules.Queued).Outage; hold == nil || *hold != *began {
			t.Fatalf("between probes the hold is %+v, want %+v", hold, began)
		}
		time.Sleep(2 * time.Minute)
		if hold := expect(t, s, rules.Interrupted, rules.Success).Outage; hold != nil {
			t.Errorf("the hold is still %+v", hold)
		}
	})
}
