package project_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"minh/config"
	"minh/forge"
	"minh/forge/gitlab/sim"
	"minh/handlers/project"
)

// witness is an examiner that says what it is asked.
type witness chan string

func (witness) Name() string           { return "witness" }
func (witness) Kind() forge.Kind       { return forge.KindIssue }
func (witness) On(*config.Config) bool { return true }

func (w witness) Candidates(_ context.Context, p *project.Project, _ project.Look) ([]int, error) {
	w <- "sweep " + p.Path
	return nil, nil
}

func (w witness) Examine(_ context.Context, p *project.Project, _ project.Look, n int) (time.Time, error) {
	w <- fmt.Sprint(p.Path, "#", n)
	return time.Time{}, nil
}

func (w witness) await(t *testing.T, want string) {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case got := <-w:
			if got == want {
				return
			}
		case <-timeout:
			t.Fatalf("nothing asked for %s", want)
		}
	}
}

// witnessed consumes the events of acme/api and acme/web on a simulated GitLab.
func witnessed(t *testing.T) (*sim.Server, []*project.Project, witness) {
	t.Helper()
	lab, err := sim.Start(sim.Options{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(lab.Close)
	token := lab.AddUser("minh")
	for _, path := range []string{"acme/api", "acme/web"} {
		lab.NewProject(path, sim.Settings{})
		lab.SetMember(path, "minh", sim.Developer)
	}
	r := registry(t, fmt.Sprintf(`forges: [{name: lab, kind: gitlab, url: %q, token: %q, projects: {acme/api: {}, acme/web: {}}}]`, lab.URL(), token))
	r.Recheck = 100 * time.Millisecond
	w := make(witness, 100)
	check(t, r.Store.Bus.Declare(t.Context(), w.Name()))
	var consuming sync.WaitGroup
	consuming.Go(func() { _ = r.Consume(t.Context(), t.Context(), w) }) // it ends with the test
	t.Cleanup(consuming.Wait)
	return lab, r.All(), w
}

func TestAProjectThatCouldNotBeReadIsSweptSoon(t *testing.T) {
	lab, projects, w := witnessed(t)
	lab.Inject(sim.Fault{Status: http.StatusForbidden})
	check(t, projects[0].Hint(t.Context(), forge.IssueTarget(1)))
	w.await(t, "sweep acme/api")
}

func TestAClosedBlockerWakesAnotherProjectsIssue(t *testing.T) {
	lab, projects, w := witnessed(t)
	api := lab.Project("acme/api").As("minh")
	blocker, err := api.OpenIssue(sim.Issue{Title: "First"})
	check(t, err)
	_, err = lab.Project("acme/web").As("minh").OpenIssue(sim.Issue{Title: "Second", Body: "Blocked by Acme/API#1"})
	check(t, err)
	check(t, projects[1].StartSweep(t.Context(), []string{w.Name()}, 0))
	w.await(t, "sweep acme/web")

	check(t, api.Close(forge.IssueTarget(blocker)))
	check(t, projects[0].Hint(t.Context(), forge.IssueTarget(blocker)))
	w.await(t, "acme/web#1")
}
