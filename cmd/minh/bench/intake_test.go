package bench

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"minh/cmd/minh/internal/rig"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
)

// allOn has every consumer at work.
const allOn = `
janitor: {mode: auto-heal, fleet: [agent]}
self_maintenance: {enabled: true, auto_merge: true, reviewer: {command: ["true"]}}
agents: [{name: fixer, command: ["true"]}]`

func hookURL(s *rig.Service) string { return s.URL + "/webhooks/main" }

func BenchmarkIntake(b *testing.B) {
	gitea, gitlab := shared.World(b, shared.Gitea(b)), shared.World(b, shared.GitLab(b, sim.Premium))
	gitea.Configure(allOn)
	s := gitea.Start()
	sample := capture(b, gitea)

	p := startWebhook(b, true)
	lone := func(url string) time.Duration {
		var s samples
		for range 2000 {
			s = append(s, timed(1, func() { must(b, sample.send(http.DefaultClient, url)) })...)
			time.Sleep(2 * time.Millisecond)
		}
		return s.quantile(0.99)
	}
	theirs := lone(p.url)
	webhook := load(b, p.url, sample)
	p.stop()
	p = startWebhook(b, false)
	report("Peer: webhook when it answers before it runs true", fmt.Sprintf("%.0f/s", load(b, p.url, sample)), "", goal{})
	p.stop()
	p = startProbot(b)
	probot := load(b, p.url, sample)
	p.stop()

	ours := lone(hookURL(s))
	report("Lone delivery acknowledged, p99", ms(ours), "webhook "+ms(theirs), atMost(ours, 5*time.Millisecond))
	row := func(what string, d delivery, rate float64) {
		report(fmt.Sprintf("Durable intake, %s (%.1f KB)", what, float64(len(d.body))/1000), fmt.Sprintf("%.0f/s", rate),
			fmt.Sprintf("%.1fx webhook (%.0f/s), %.1fx Probot (%.0f/s)", rate/webhook, webhook, rate/probot, probot),
			goal{"8x webhook", rate >= 8*webhook})
	}
	row("Gitea, one project", sample, load(b, hookURL(s), sample))
	s.Stop()

	many := func(w *rig.World, d delivery) float64 {
		deliveries, paths := []delivery{d}, []string(nil)
		for range 99 {
			p := w.Host.NewProject(b)
			p.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "An issue"})
			deliveries, paths = append(deliveries, d.edited(regexp.QuoteMeta(w.Path())+`\b`, p.Path())), append(paths, p.Path())
		}
		w.Configure(allOn, paths...)
		s := w.Start()
		defer s.Stop()
		s.Settle()
		return load(b, hookURL(s), deliveries...)
	}
	row("Gitea, 100 projects", sample, many(gitea, sample))

	gitlab.Configure(allOn)
	s = gitlab.Start()
	simulated := capture(b, gitlab)
	row("GitLab, one project", simulated, load(b, hookURL(s), simulated))
	s.Stop()
	row("GitLab, 100 projects", simulated, many(gitlab, simulated))
}

// BenchmarkFlood sends 100,000 deliveries about 100 issues that are assigned to an agent, so that every issue rule looks at them.
func BenchmarkFlood(b *testing.B) {
	const total = 100_000
	w := shared.World(b, shared.Gitea(b))
	w.Configure(allOn)
	s := w.Start()
	sample := capture(b, w)
	var deliveries []delivery
	for range 100 {
		n := w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "An issue", Assignees: []string{forgetest.Agent}})
		deliveries = append(deliveries, sample.about(n))
	}
	s.Settle()
	w.Proxy.Reset()

	flood(b, s, deliveries, total)
	took := timed(1, func() { catchUp(b, s) })[0]
	reads := w.Proxy.Reads()
	report("100,000 deliveries about 100 issues: forge reads", fmt.Sprint(reads), "one each: 100000", atMost(reads, 2000))
	report("100,000 deliveries about 100 issues: caught up after", ms(took), "", atMost(took, 5*time.Second))
}

func flood(b *testing.B, s *rig.Service, deliveries []delivery, total int64) {
	const connections = 64
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	var sent atomic.Int64
	var g errgroup.Group
	for range connections {
		g.Go(func() (err error) {
			for i := sent.Add(1); i <= total && err == nil; i = sent.Add(1) {
				err = deliveries[int(i)%len(deliveries)].send(client, hookURL(s))
			}
			return err
		})
	}
	must(b, g.Wait())
}

func catchUp(b *testing.B, s *rig.Service) {
	rig.Eventually(b, "the consumers catch up", func() bool {
		return !slices.ContainsFunc(s.State().Consumers, func(c ops.ConsumerHealth) bool { return c.Lag > 0 })
	})
}
