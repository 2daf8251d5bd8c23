package bench

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"minh/bus"
	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/handlers/store"
	"minh/rules"
)

// fill writes 90 days of history and tasks into a world's store, and returns a task's id.
func fill(b *testing.B, w *rig.World, entries, tasks int) string {
	ctx := b.Context()
	nats := rig.Must(bus.Open(ctx, config.Default().NATS, filepath.Join(w.Dir, "data"), slog.New(slog.DiscardHandler)))(b)
	defer nats.Close()
	s := rig.Must(store.Open(ctx, nats))(b)
	defer s.Close()
	random := rand.New(rand.NewPCG(1, 2))
	at := func(i, of int) time.Time {
		return time.Now().Add(-89 * 24 * time.Hour / time.Duration(of) * time.Duration(of-i)).UTC()
	}
	subject := func(n int) ops.Subject {
		return ops.Subject{Forge: "main", Repo: w.Path(), Target: fmt.Sprint("#", n), URL: fmt.Sprint(w.Host.URL(), "/", w.Path(), "/-/issues/", n)}
	}
	var g errgroup.Group
	g.SetLimit(16)
	for i := range entries {
		e := ops.Entry{
			Rule: rules.Names()[random.IntN(7)], Action: rules.Flag, Subject: subject(1 + random.IntN(tasks)), DryRun: i%3 == 0, TS: at(i, entries),
			Details: fmt.Sprintf("it has been assigned to agent with no change since %s, and no task has started", at(i, entries).Format(time.RFC3339)),
		}
		g.Go(func() error {
			_, err := s.TellJanitor(ctx, "", e)
			return err
		})
	}
	for i := range tasks {
		on := subject(i + 1)
		task := rules.Task{
			ID: fmt.Sprint("task", i), Forge: on.Forge, Repo: on.Repo, Target: on.Target, URL: on.URL, Issue: i + 1, IssueTitle: "The export drops its last row",
			Role: rules.RoleFix, Agent: "fixer", Status: rules.Success, Success: true, MRURL: on.URL, Summary: "The loop stopped one row early. It now has a test.",
			Turns: new(20), CostUSD: new(0.5), QueuedAt: at(i, tasks), StartedAt: at(i, tasks), FinishedAt: at(i, tasks),
		}
		g.Go(func() error {
			_, err := s.UpdateTask(ctx, task.ID, false, func(t *rules.Task) error {
				*t = task
				return nil
			})
			return err
		})
	}
	must(b, g.Wait())
	must(b, s.PutLogs(ctx, "task0", ops.Logs{Transcript: fmt.Sprintf("%*s", 10*tasks, "")}))
	return "task0"
}

// BenchmarkCommandsAndRoutes times each with a usual store, and with ten times that.
func BenchmarkCommandsAndRoutes(b *testing.B) {
	type figure struct {
		what  string
		took  time.Duration
		limit time.Duration
	}
	measure := func(entries, tasks int) (figures []figure) {
		w := shared.World(b, shared.GitLab(b, sim.Premium))
		w.Configure(allOn)
		task := fill(b, w, entries, tasks)
		issue := w.Ref(forge.IssueTarget(w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "An issue"})))
		add := func(what string, n int, limit time.Duration, f func()) {
			figures = append(figures, figure{what, timed(n, f).median(), limit})
		}
		command := func(prefix string, limit time.Duration, args ...string) {
			add(prefix+"minh "+args[0], 5, limit, func() {
				if out := w.Minh(args...); out.Code != 0 {
					b.Fatalf("minh %v: %s", args, out.Stderr)
				}
			})
		}
		command("With no service: ", 0, "history")
		command("With no service: ", 0, "tasks")

		var s *rig.Service
		add("Start to ready", 1, time.Second, func() {
			s = w.Start()
			s.Get("/readyz")
		})
		defer s.Stop()
		s.Settle()
		const quick = 100 * time.Millisecond
		add("The dashboard's first view", rounds, quick, func() {
			for _, path := range []string{"/", "/api/status", "/api/tasks", "/janitor/history"} {
				s.Get(path)
			}
		})
		for _, path := range []string{"/janitor/history?rule=ready_to_merge&target=7", "/api/tasks?status=failed", "/metrics"} {
			add("GET "+path, rounds, quick, func() { s.Get(path) })
		}
		command("", quick, "status")
		for _, args := range [][]string{{"history"}, {"tasks"}, {"logs", task}, {"explain", issue}, {"sweep"}, {"retry", issue}, {"pause"}, {"resume"}, {"token"}} {
			command("", 0, args...)
		}
		report(fmt.Sprintf("Memory with %d entries and %d tasks", entries, tasks), fmt.Sprint(resident(b, s), " MB"), "", goal{})
		return figures
	}
	usual := measure(10_000, 1_000)
	for i, f := range measure(100_000, 10_000) {
		var g goal
		if f.limit > 0 {
			g = atMost(f.took, f.limit)
		}
		report(f.what+", 100,000 entries and 10,000 tasks", ms(f.took), "a tenth of that: "+ms(usual[i].took), g)
	}
}
