package demo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

func captures(pattern, text string) (names []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, m[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestTheAlertsAndTheManualNameTheRealMetrics(t *testing.T) {
	t.Parallel()
	// A counter appears when it first counts, so this service meets one of everything.
	w := shared.World(t, shared.GitLab(t, sim.Free))
	w.Configure(fmt.Sprintf(`
janitor: {mode: auto-heal, grace: 0, max_actions_per_sweep: 1}
self_maintenance: {enabled: true, auto_merge: true, max_diff_lines: 1, reviewer: {command: [%[1]q]}}
agents: [{name: fixer, command: [%[1]q]}]`, w.Script("fixer", "seq 5 >notes.txt")), "acme/missing")
	for range 2 {
		w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Design the empty list", Labels: []string{"area:design"}})
	}
	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "The last row is lost", Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
	s := w.Start()

	manual, alerts := read(t, "docs/operations.md"), read(t, "deploy/alerts.yml")
	named := alerts
	for _, page := range rig.Must(filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md")))(t) {
		named += read(t, filepath.Join("docs", filepath.Base(page)))
	}
	named = strings.ReplaceAll(named, "minh_api_token", "") // a secret's name in compose.yaml
	const metric = `\b(minh_[a-z_]+)\b`
	var served, missing []string
	defer func() { t.Logf("named but not served: %q", missing) }()
	rig.Eventually(t, "every metric that is named is served", func() bool {
		served = captures(`# TYPE `+metric, s.Get("/metrics"))
		missing = slices.DeleteFunc(captures(metric, named), func(name string) bool { return slices.Contains(served, name) })
		return len(missing) == 0
	})
	for _, name := range slices.Concat(served, captures(`alert: (\w+)`, alerts)) {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/operations.md does not describe %s", name)
		}
	}
	for _, selector := range captures(`minh_\w+\{([^}]+)\}`, alerts) {
		if !strings.Contains(s.Get("/metrics"), selector) {
			t.Errorf("an alert selects %s, which no series has", selector)
		}
	}
}

func TestABackupRestoresHistorySpendTranscriptsAndThePause(t *testing.T) {
	t.Parallel()
	w := shared.World(t, shared.GitLab(t, sim.Free))
	w.Configure(fmt.Sprintf(healing+"self_maintenance: {enabled: true}\nagents: [{name: fixer, command: [%q]}]",
		w.Script("fixer", "echo mended | tee notes.txt")))
	s := w.Start()
	bounced(w, s, 1)
	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "The last row is lost", Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
	task := s.Ended(rules.RoleFix, 1)[0]
	s.Settle()
	must(t, s.Pause(t.Context(), "the backup"))
	history, spend := s.Actions(), s.State().Spend
	s.Stop()

	// As docs/operations.md has it.
	data, archive := filepath.Join(w.Dir, "data"), filepath.Join(t.TempDir(), "minh.tar.gz")
	tar := func(args ...string) {
		if out, err := exec.Command("tar", append([]string{"-C", data}, args...)...).CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
	}
	tar("-czf", archive, "--exclude=./git", "--exclude=./tmp", ".")
	must(t, os.RemoveAll(data))
	must(t, os.Mkdir(data, 0o700))
	tar("-xzf", archive)

	s = w.Start()
	if diff := cmp.Diff(history, s.Actions()); diff != "" {
		t.Errorf("the history changed:\n%s", diff)
	}
	logs := rig.Must(s.Logs(t.Context(), task.ID))(t)
	if state := s.State(); state.Paused == nil || state.Spend != spend || !strings.Contains(logs.Transcript, "mended") {
		t.Errorf("the pause is %+v, the spend %+v and the transcript %q", state.Paused, state.Spend, logs.Transcript)
	}
	must(t, s.Resume(t.Context(), "the restore"))
	s.Settle()
	if mrs, actions := w.MRs(), s.Actions(); len(mrs) != 1 || len(actions) != 1 {
		t.Errorf("%d MRs and %d actions, want nothing done twice", len(mrs), len(actions))
	}
}
