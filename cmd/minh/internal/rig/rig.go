// Package rig runs the built binary against a real Gitea or the GitLab simulator, for tests that see it only from outside.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"minh/config/testenv"
	"minh/forge/forgejo/giteatest"
	"minh/forge/forgetest"
	"minh/forge/gitlab/gitlabtest"
	"minh/forge/gitlab/sim"
)

// Rig is what the tests of one package share. Each part is made when it is first asked for.
type Rig struct {
	dir    string
	binary lazy[string]
	gitea  lazy[*giteatest.Server]
	gitlab map[sim.Tier]*lazy[*gitlabtest.Server]
}

type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(t testing.TB, create func() (T, error)) T {
	t.Helper()
	if l.once.Do(func() { l.value, l.err = create() }); l.err != nil {
		t.Fatal(l.err)
	}
	return l.value
}

// Run runs a package's tests, from TestMain, and cleans up after them.
func (r *Rig) Run(m *testing.M) (err error) {
	// Tests count the day's spend and runs, which start afresh at midnight.
	if left := time.Until(time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < 6*time.Minute {
		time.Sleep(left)
	}
	if r.dir, err = os.MkdirTemp("", "minh-rig-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	r.gitlab = map[sim.Tier]*lazy[*gitlabtest.Server]{sim.Free: {}, sim.Premium: {}}
	m.Run()
	if r.gitea.value != nil {
		r.gitea.value.Close()
	}
	for _, l := range r.gitlab {
		if l.value != nil {
			l.value.Close()
		}
	}
	return nil
}

// Binary builds minh once, with the race detector if the tests have it.
func (r *Rig) Binary(t testing.TB) string {
	return r.binary.get(t, func() (string, error) {
		path := filepath.Join(r.dir, "minh")
		return path, Build(path)
	})
}

// Build builds minh at path, with the race detector if the tests have it.
func Build(path string, flags ...string) error {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/minh"})...)
	cmd.Dir = testenv.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build minh: %w\n%s", err, out)
	}
	return nil
}

// Gitea is the real one.
func (r *Rig) Gitea(t testing.TB) *giteatest.Server {
	binary := testenv.Tool(t, "gitea")
	return r.gitea.get(t, func() (*giteatest.Server, error) { return giteatest.Start(binary) })
}

// GitLab is the simulator.
func (r *Rig) GitLab(t testing.TB, tier sim.Tier) *gitlabtest.Server {
	return r.gitlab[tier].get(t, func() (*gitlabtest.Server, error) { return gitlabtest.Start(tier) })
}

// EachForge runs one test, in parallel, in a new world on Gitea and on GitLab Free.
func (r *Rig) EachForge(t *testing.T, test func(*testing.T, *World)) {
	r.each(t, sim.Free, test)
}

// EachFullForge is EachForge with GitLab Premium, which has native blockers and several assignees.
func (r *Rig) EachFullForge(t *testing.T, test func(*testing.T, *World)) {
	r.each(t, sim.Premium, test)
}

func (r *Rig) each(t *testing.T, tier sim.Tier, test func(*testing.T, *World)) {
	t.Parallel()
	on := func(name string, host func(*testing.T) forgetest.Host) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, r.World(t, host(t)))
		})
	}
	on("gitea", func(t *testing.T) forgetest.Host { return r.Gitea(t) })
	on("gitlab", func(t *testing.T) forgetest.Host { return r.GitLab(t, tier) })
}

// Patience is how long a test waits for something that should happen.
const Patience = 90 * time.Second

// Eventually waits until done is true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(Patience), 10*time.Millisecond; !done(); pause = min(2*pause, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Soon repeats a read until it works, as one must while a cluster holds an election.
func Soon[T any](t testing.TB, read func(context.Context) (T, error)) (value T) {
	t.Helper()
	Eventually(t, "a read works", func() bool {
		var err error
		if value, err = read(t.Context()); err != nil {
			t.Log(err)
		}
		return err == nil
	})
	return value
}

// Must is for a call whose error ends the test: Must(repo.Issue(ctx, 1))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
