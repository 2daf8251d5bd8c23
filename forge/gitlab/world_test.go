package gitlab_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"minh/config"
	"minh/forge"
	"minh/forge/gitlab"
	"minh/forge/gitlab/sim"
)

const projectPath = "acme/platform/api"

// world is a simulator of a test's own, with one project. Its client has no retries beneath it.
type world struct {
	testing.TB
	ctx     context.Context
	sim     *sim.Server
	project *sim.Project
	dev     sim.Actor
	client  forge.Client
	repo    forge.Repo
}

func newWorld(t testing.TB, opts sim.Options) *world {
	opts.Dir = t.TempDir()
	s, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.SetMember("acme", "minh", sim.Maintainer)
	s.SetMember("acme", "dev", sim.Developer)
	p, client := s.NewProject(projectPath, sim.Settings{}), gitlab.New(s.URL()+"/", config.Secret(s.AddUser("minh")), &http.Client{})
	return &world{t, t.Context(), s, p, p.As("dev"), client, client.Repo(projectPath)}
}

func onBothTiers(t *testing.T, test func(*world)) {
	for _, tier := range []sim.Tier{sim.Free, sim.Premium} {
		t.Run(string(tier), func(t *testing.T) { test(newWorld(t, sim.Options{Tier: tier})) })
	}
}

type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(w *world) T {
	w.Helper()
	w.ok(r.err)
	return r.value
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) fails(err, want error, cause string) {
	w.Helper()
	if err == nil || want != nil && !errors.Is(err, want) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
		w.Errorf("got %v, want one line of %v that names %q", err, want, cause)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// reads counts the requests that f makes.
func (w *world) reads(f func()) int {
	before := w.sim.Counts().Reads
	f()
	return w.sim.Counts().Reads - before
}

func (w *world) issue(issue sim.Issue) forge.Target {
	w.Helper()
	issue.Title = "An issue"
	return forge.IssueTarget(try(w.dev.OpenIssue(issue)).must(w))
}

func (w *world) push(branch, file string) string {
	w.Helper()
	return try(w.dev.Commit(branch, "Write "+file, map[string]string{file: branch + "\n"})).must(w)
}

func (w *world) openMR(branch string) forge.MR {
	w.Helper()
	w.push(branch, branch+".txt")
	return w.mr(try(w.dev.OpenMR(forge.NewMR{Title: "Add " + branch, Branch: branch})).must(w))
}

func (w *world) mr(n int) forge.MR {
	w.Helper()
	return try(w.repo.MR(w.ctx, n)).must(w)
}
