package bench

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/config"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

const rounds = 21

// probes tell when things happen at the edges of minh.
type probes struct {
	delivered, written, merging, started chan time.Time
}

// watch sets probes on a world. A script that runs `echo >$SHARED/started` trips started.
func watch(b *testing.B, w *rig.World, hang string) probes {
	p := probes{make(chan time.Time, 1), make(chan time.Time, 1), make(chan time.Time, 1), make(chan time.Time, 1)}
	w.InterceptDeliveries(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		offer(p.delivered, time.Now())
		next.ServeHTTP(rw, r)
	})
	w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if hang != "" && strings.Contains(r.URL.Path, hang) {
			<-r.Context().Done()
			return
		}
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/api/") {
			offer(p.written, time.Now())
		}
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/merge") {
			offer(p.merging, time.Now())
		}
		next.ServeHTTP(rw, r)
	})
	fifo := filepath.Join(w.Shared, "started")
	_ = syscall.Mkfifo(fifo, 0o666) // a second watch finds it there
	f := rig.Must(os.OpenFile(fifo, os.O_RDWR, 0))(b)
	b.Cleanup(func() { f.Close() })
	go func() {
		for lines := bufio.NewScanner(f); lines.Scan(); {
			offer(p.started, time.Now())
		}
	}()
	return p
}

// rest waits for the echoes of the last round, and forgets them.
func (p probes) rest() {
	for quiet := false; !quiet; {
		select {
		case <-p.delivered:
		case <-time.After(300 * time.Millisecond):
			quiet = true
		}
	}
	drain(p.delivered)
	drain(p.written)
	drain(p.merging)
	drain(p.started)
}

// labelToAction is the time from the delivery of a routing label to the janitor's reaction, which trips acted.
func labelToAction(b *testing.B, w *rig.World, p probes, acted chan time.Time) (took samples) {
	writer := w.As(forgetest.Writer)
	for range rounds {
		n := writer.OpenIssue(forgetest.Issue{Title: "Design the export dialog"})
		p.rest()
		drain(acted)
		must(b, writer.Repo().AddLabel(b.Context(), n, "area:design"))
		from := next(b, "the delivery", p.delivered)
		took = append(took, next(b, "the action", acted).Sub(from))
	}
	return took
}

func eachForge(b *testing.B, measure func(name string, w *rig.World)) {
	for _, host := range []forgetest.Host{shared.Gitea(b), shared.GitLab(b, sim.Premium)} {
		measure(map[config.ForgeKind]string{config.Gitea: "Gitea", config.GitLab: "GitLab simulator"}[host.Kind()], shared.World(b, host))
	}
}

func oneRead(w *rig.World) string {
	return "one forge read " + ms(timed(rounds, func() { w.Issue(1) }).median())
}

func BenchmarkJanitorReaction(b *testing.B) {
	eachForge(b, func(name string, w *rig.World) {
		w.Configure("janitor: {mode: auto-heal, grace: 0s}")
		s, p := w.Start(), watch(b, w, "")
		s.Settle()
		took := labelToAction(b, w, p, p.written).median()
		report("Delivery to a janitor write, "+name, ms(took), oneRead(w), atMost(took, 100*time.Millisecond))
		s.Stop()

		w.Configure("janitor: {mode: dry-run, grace: 0s}")
		s = w.Start()
		defer s.Stop()
		s.Settle()
		seen := make(chan time.Time, 1)
		go s.Follow(b.Context(), s.State().LastEvent, func(ops.Event) error { //nolint:errcheck // next fails if it does
			offer(seen, time.Now())
			return nil
		})
		took = labelToAction(b, w, p, seen).median()
		report("Delivery to an SSE client, "+name, ms(took), oneRead(w), atMost(took, 50*time.Millisecond))
	})
}

func BenchmarkLabelToMerge(b *testing.B) {
	eachForge(b, func(name string, w *rig.World) {
		w.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, auto_merge: true, max_daily_usd: 1000, reviewer: {command: [%q]}}
agents: [{name: fixer, command: [%q]}]`,
			w.Script("reviewer", `echo '{"approved": true, "reason": "Fine."}' >"$MINH_RESULT"; echo >"$SHARED/started"`),
			w.Script("fixer", `echo >"$SHARED/started"; echo fixed >"note-${MINH_TARGET##*#}.md"`)))
		s, p := w.Start(), watch(b, w, "")
		defer s.Stop()
		writer := w.As(forgetest.Writer)
		var delivery, toAgent, whole, toReviewer, toMerge samples
		for i := range rounds {
			n := writer.OpenIssue(forgetest.Issue{Title: "The last row is lost", Labels: []string{"bug"}})
			p.rest()
			assigned := time.Now()
			must(b, writer.Repo().Assign(b.Context(), n, forgetest.Bot))
			delivered, started := next(b, "the delivery", p.delivered), next(b, "the agent", p.started)
			delivery, toAgent, whole = append(delivery, delivered.Sub(assigned)), append(toAgent, started.Sub(delivered)), append(whole, started.Sub(assigned))

			s.Ended(rules.RoleFix, i+1)
			mr := rig.Must(w.Forge().MRs(b.Context(), time.Time{}))(b).Items[0]
			p.rest()
			w.As(forgetest.Owner).SetCheck(mr.Head, "test", forgetest.Success)
			green, verdict := next(b, "the delivery", p.delivered), next(b, "the reviewer", p.started)
			toReviewer, toMerge = append(toReviewer, verdict.Sub(green)), append(toMerge, next(b, "the merge", p.merging).Sub(verdict))
			rig.Eventually(b, "the MR merges", func() bool { return w.MR(mr.Number).State == forge.MRMerged })
		}
		row := func(what string, s samples, baseline string, limit time.Duration) {
			report(what+", "+name, ms(s.median()), baseline, atMost(s.median(), limit))
		}
		row("Delivery to the agent's process", toAgent, oneRead(w), 250*time.Millisecond)
		row("Assigning to the agent's process", whole, "until the forge delivers "+ms(delivery.median()), 800*time.Millisecond)
		row("Green CI to the reviewer's process", toReviewer, "", 500*time.Millisecond)
		row("Verdict to the merge call", toMerge, "", 500*time.Millisecond)
	})
}

func BenchmarkHangingProject(b *testing.B) {
	host := shared.GitLab(b, sim.Premium)
	w := shared.World(b, host)
	var others []string
	for i := range 199 {
		others = append(others, host.Sim().NewProject(fmt.Sprintf("acme/platform/many-%03d", i), sim.Settings{}).Path())
	}
	stuck := host.Sim().Project(others[0])
	w.Configure("janitor: {mode: auto-heal, grace: 0s}", others...)
	s := w.Start()
	defer s.Kill()
	s.Settle()
	p := watch(b, w, "")
	healthy := labelToAction(b, w, p, p.written).median()

	p = watch(b, w, "many-000")
	stuck.AddHook(sim.Hook{URL: hookURL(s), Token: rig.HookSecret})
	for range 100 {
		rig.Must(stuck.As(forgetest.Writer).OpenIssue(sim.Issue{Title: "Never read", Labels: []string{"area:design"}}))(b)
	}
	hanging := labelToAction(b, w, p, p.written).median()
	report("Delivery to a janitor write, 200 projects, one hanging", ms(hanging), "none hanging "+ms(healthy),
		goal{"no change", hanging < healthy*5/4+time.Millisecond})
}

func BenchmarkManySSEClients(b *testing.B) {
	const clients, events = 1000, 50
	w := shared.World(b, shared.GitLab(b, sim.Premium))
	w.Configure("")
	s := w.Start()
	defer s.Stop()
	s.Settle()

	ctx, cancel := context.WithTimeout(b.Context(), rig.Patience)
	defer cancel()
	arrivals := make([][]time.Time, clients)
	var reading sync.WaitGroup
	for i := range clients {
		req := rig.Must(http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/events", nil))(b)
		req.Header.Set("Authorization", "Bearer "+rig.APIToken)
		resp, err := http.DefaultClient.Do(req)
		must(b, err)
		reading.Go(func() {
			defer resp.Body.Close()
			for lines := bufio.NewScanner(resp.Body); len(arrivals[i]) < events && lines.Scan(); {
				if lines.Text() == "event: task" {
					arrivals[i] = append(arrivals[i], time.Now())
				}
			}
		})
	}
	var sent []time.Time
	for i := range events {
		sent = append(sent, time.Now())
		rig.Must(s.ReportTask(ctx, ops.TaskReport{ID: fmt.Sprint(i), Repo: w.Path(), Target: "#1", Status: rules.Running}))(b)
		time.Sleep(50 * time.Millisecond)
	}
	reading.Wait()
	var took samples
	for _, times := range arrivals {
		for i, at := range times {
			took = append(took, at.Sub(sent[i]))
		}
	}
	g := atMost(took.quantile(0.99), 250*time.Millisecond)
	g.met = g.met && len(took) == clients*events
	report("An event to 1,000 SSE clients, p99", ms(took.quantile(0.99)), fmt.Sprintf("%d of %d arrived", len(took), clients*events), g)
}
