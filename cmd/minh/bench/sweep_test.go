package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/cmd/minh/internal/rig/backlog"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
)

const watching = "janitor: {fleet: [agent], idle_after: 0s, grace: 0s}"

type sweepCost struct {
	reads int
	took  time.Duration
}

func (c sweepCost) String() string { return fmt.Sprintf("%d reads, %s", c.reads, ms(c.took)) }

// sweeps is the cost of a service's first sweep, from its start, and of a manual one with nothing changed.
func sweeps(b *testing.B, w *rig.World) (first, unchanged sweepCost) {
	w.Configure(watching)
	w.Proxy.Reset()
	var s *rig.Service
	first.took = timed(1, func() {
		s = w.Start()
		swept(b, s)
	})[0]
	defer s.Stop()
	first.reads = w.Proxy.Reads()
	s.Settle()
	unchanged.took = timed(5, func() {
		r := rig.Must(s.Sweep(b.Context(), ops.SweepRequest{}))(b)
		if unchanged.reads = max(unchanged.reads, r.ForgeReads); len(r.Errors) > 0 {
			b.Fatal(r.Errors)
		}
	}).median()
	return first, unchanged
}

func swept(b *testing.B, s *rig.Service) {
	rig.Eventually(b, "every project is swept", func() bool {
		return !slices.ContainsFunc(s.State().Projects, func(p ops.ProjectHealth) bool { return p.LastSweep.IsZero() })
	})
}

func BenchmarkSweep(b *testing.B) {
	eachForge(b, func(name string, w *rig.World) {
		backlog.Seed(b, w, 1)
		first, unchanged := sweeps(b, w)
		report("First sweep, 300 issues and 25 MRs, "+name, first.String(), "", atMost(first.reads, 125))
		report("Unchanged sweep, "+name, unchanged.String(), "", atMost(unchanged.reads, 15))
	})
}

// addIssues opens issues of about 1 KB: a third are stories, a fifth are assigned to an agent, and half have a comment.
func addIssues(b *testing.B, p *sim.Project, count int) {
	random := rand.New(rand.NewPCG(3, 4))
	words := strings.Fields("export row table fails when the user opens a dialog and **saves** `it` after #12 depends upon this")
	writer := p.As(forgetest.Writer).At(time.Now().Add(-24 * time.Hour))
	for i := range count {
		var body strings.Builder
		for body.Len() < 1000 {
			body.WriteString(words[random.IntN(len(words))] + " ")
		}
		issue := sim.Issue{Title: fmt.Sprint("Issue ", i), Body: body.String()}
		if i%3 == 0 {
			issue.Labels = []string{"type:user-story"}
		}
		if i%5 == 0 {
			issue.Assignees = []string{forgetest.Agent}
		}
		if n := rig.Must(writer.OpenIssue(issue))(b); i%2 == 0 {
			must(b, writer.Comment(forge.IssueTarget(n), sim.Note{Body: "Seen here too."}))
		}
	}
}

func BenchmarkLargeSweep(b *testing.B) {
	host := shared.GitLab(b, sim.Premium)
	measure := func(issues int) (first, unchanged sweepCost) {
		w := shared.World(b, host)
		backlog.Seed(b, w, 1)
		addIssues(b, host.Sim().Project(w.Path()), issues-300)
		return sweeps(b, w)
	}
	_, small := measure(300)
	medium, _ := measure(1_000)
	first, unchanged := measure(10_000)
	report("First sweep, 10,000 open issues", first.String(), "1,000 issues: "+medium.String(),
		goal{"linear", first.reads <= 10*medium.reads && first.took <= 12*medium.took})
	report("Unchanged sweep, 10,000 open issues", unchanged.String(), "300 issues: "+small.String(),
		goal{"no more reads, 200 ms", unchanged.reads <= small.reads && unchanged.took <= 200*time.Millisecond})
}

var residentKB = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// resident is the service's resident memory in MB, its program text included.
func resident(b *testing.B, s *rig.Service) int {
	status := rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid)))(b)
	return rig.Must(strconv.Atoi(string(residentKB.FindSubmatch(status)[1])))(b) * 1024 / 1e6
}

func BenchmarkMemory(b *testing.B) {
	host := shared.GitLab(b, sim.Premium)
	w := shared.World(b, host)
	w.Configure(allOn)
	s := w.Start()
	s.Settle()
	idle := resident(b, s)
	report("Memory, idle", fmt.Sprint(idle, " MB"), "", atMost(idle, 60))

	sample := capture(b, w)
	var deliveries []delivery
	for n := range 1000 {
		deliveries = append(deliveries, sample.about(1+n))
	}
	var after []int
	for range 10 {
		flood(b, s, deliveries, 200_000)
		catchUp(b, s)
		after = append(after, resident(b, s))
	}
	early, late := slices.Max(after[:5]), slices.Max(after[5:])
	report("Memory after 2,000,000 deliveries", fmt.Sprint(late, " MB"), fmt.Sprint("after each 200,000: ", after), goal{"flat", late <= early*6/5})
	s.Stop()

	w = shared.World(b, host)
	var paths []string
	for i := range 10 {
		p := host.Sim().NewProject(fmt.Sprint("acme/platform/large-", i), sim.Settings{})
		addIssues(b, p, 5_000)
		paths = append(paths, p.Path())
	}
	w.Configure(watching, paths...)
	s = w.Start()
	defer s.Stop()
	swept(b, s)
	s.Settle()
	large := resident(b, s)
	report("Memory, 50,000 open issues", fmt.Sprint(large, " MB"), "", atMost(large, 250))
}
