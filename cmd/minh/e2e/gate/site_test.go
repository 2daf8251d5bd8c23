package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/agent/checkout"
	"minh/handlers/ops"
	"minh/rules"
)

// agentScript plays every role. It finds the change's name in its prompt, notes the run, and then does
// what the test wrote for that name and role, or else what a good agent would.
const agentScript = `prompt=$(cat)
name=$(printf '%s' "$prompt" | grep -o -m1 'case-[a-z0-9-]*' | head -n1)
printf '%s' "$prompt" >"$SHARED/$name.$MINH_ROLE.prompt"
git rev-parse HEAD >>"$SHARED/$name.$MINH_ROLE.runs"
verdict() { printf '{"approved": %s, "reason": "%s"}' "$1" "$2" >"$MINH_RESULT"; }
hold() { until [ -e "$SHARED/$name.release" ]; do sleep 0.1; done; }
tested() { mkdir -p tests; od -An -N8 -tx8 /dev/urandom | tee -a "$name.go" >>"tests/$name"; }
if [ -e "$SHARED/$name.$MINH_ROLE" ]; then . "$SHARED/$name.$MINH_ROLE"
elif [ "$MINH_ROLE" = review ]; then verdict true 'Small and tested.'
else tested
fi`

// site is a world with minh running in it.
type site struct {
	*rig.World
	*rig.Service
	t             *testing.T
	owner, writer forgetest.Actor
	agent         string
	reviewer      string // its settings, as a flow mapping
}

func newSite(t *testing.T, w *rig.World) *site {
	s := &site{World: w, t: t, owner: w.As(forgetest.Owner), writer: w.As(forgetest.Writer), agent: w.Script("agent", agentScript)}
	s.reviewer = fmt.Sprintf("{command: [%q]}", s.agent)
	return s
}

// configure takes more keys of self_maintenance.
func (s *site) configure(settings string) {
	s.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, max_concurrent: 8, max_daily_usd: 1000, reviewer: %s, %s}
agents: [{name: fixer, command: [%q]}]`, s.reviewer, settings, s.agent))
}

func (s *site) start(settings string) *site {
	s.configure(settings)
	s.Service = s.Start()
	return s
}

// sweep has the service sweep now, as resuming does.
func (s *site) sweep() {
	before := s.State().Projects[0].LastSweep
	s.ok(s.Pause(s.t.Context(), "a test"), s.Resume(s.t.Context(), "a test"))
	rig.Eventually(s.t, "a sweep has ended", func() bool { return s.State().Projects[0].LastSweep.After(before) })
}

func (s *site) ok(errs ...error) {
	s.t.Helper()
	if err := errors.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) loseDeliveries() {
	s.InterceptDeliveries(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusAccepted) })
}

func isMerge(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/merge")
}

// events are the gate's so far.
func (s *site) events() (events []ops.ReviewEvent) {
	last, caughtUp := s.State().LastEvent, errors.New("caught up")
	if last == 0 {
		return nil
	}
	err := s.Follow(s.t.Context(), 0, func(e ops.Event) error {
		if e.Type == ops.TypeReview {
			var review ops.ReviewEvent
			s.ok(json.Unmarshal(e.JSON, &review))
			events = append(events, review)
		}
		if e.ID >= last {
			return caughtUp
		}
		return nil
	})
	if !errors.Is(err, caughtUp) {
		s.t.Fatal(err)
	}
	return events
}

// git runs as minh's account, and commits under minh's name.
func (s *site) git(dir, stdin string, args ...string) string {
	remote := s.As(forgetest.Bot).Repo().Remote()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=remote.origin.url",
		"GIT_CONFIG_VALUE_0=" + strings.Replace(remote.URL, "://", "://"+remote.User+":"+remote.Token.Reveal()+"@", 1),
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Errorf("git %s: %v\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out))
}

// pushAsMinh adds to each branch a commit on top of from. It passes for minh's, so only the checks on
// that very commit can keep it out.
func (s *site) pushAsMinh(from string, branches ...string) {
	dir := s.t.TempDir()
	s.git(dir, "", "init", "--quiet", "--bare", "--template=")
	s.git(dir, "", "fetch", "--quiet", "origin", from+":refs/from")
	var script strings.Builder
	for _, branch := range branches {
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter %s <%s> now\ndata 4\nMore\nfrom refs/from\nM 100644 inline tests/%[1]s\ndata %[4]d\n%[5]s\n",
			branch, checkout.Committer, checkout.CommitterEmail, len(dir), dir)
	}
	s.git(dir, script.String(), "fast-import", "--quiet", "--date-format=now")
	s.git(dir, "", "push", "--quiet", "origin", "refs/heads/*:refs/heads/*")
}

// change is an issue, and the MR of it that a test is following.
type change struct {
	*site
	name  string
	issue int
	mr    forge.MR
}

// scripts say what the agent does in each role.
type scripts map[rules.Role]string

func (s *site) plan(name string, does scripts) *change {
	c := &change{site: s, name: "case-" + name}
	for role, script := range does {
		c.write(string(role), script)
	}
	return c
}

// ask opens an issue for minh.
func (s *site) ask(name string, does scripts, labels ...string) *change {
	c := s.plan(name, does)
	c.issue = s.writer.OpenIssue(forgetest.Issue{Title: c.name, Labels: append(labels, "bug"), Assignees: []string{forgetest.Bot}})
	return c
}

func (c *change) write(suffix, text string) {
	file := filepath.Join(c.Shared, c.name+"."+suffix)
	c.ok(os.WriteFile(file+".new", []byte(text), 0o644), os.Rename(file+".new", file))
}

func (c *change) read(suffix string) string {
	text, _ := os.ReadFile(filepath.Join(c.Shared, c.name+"."+suffix)) // none before the first run
	return string(text)
}

// runs are the commits on which the agent has started in a role.
func (c *change) runs(role rules.Role) []string {
	return strings.Fields(c.read(string(role) + ".runs"))
}

func (c *change) wait(what string, done func() bool) *change {
	c.t.Helper()
	rig.Eventually(c.t, c.name+": "+what, done)
	return c
}

func (c *change) ran(role rules.Role, times int) *change {
	c.t.Helper()
	return c.wait(fmt.Sprintf("%s has run %d times", role, times), func() bool { return len(c.runs(role)) >= times })
}

func (c *change) wantRuns(role rules.Role, times int) {
	c.t.Helper()
	if runs := c.runs(role); len(runs) != times {
		c.t.Errorf("%s: %s ran on %v, want %d runs", c.name, role, runs, times)
	}
}

func (c *change) wantPrompt(role rules.Role, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if prompt := c.read(string(role) + ".prompt"); !strings.Contains(prompt, part) {
			c.t.Errorf("%s: the %s prompt lacks %q:\n%s", c.name, role, part, prompt)
		}
	}
}

func (c *change) mrs() []forge.MR {
	mrs := slices.DeleteFunc(c.MRs(), func(mr forge.MR) bool {
		return mr.Author != forgetest.Bot || !strings.HasPrefix(mr.Branch, fmt.Sprintf("minh-fix-%d-", c.issue))
	})
	slices.SortFunc(mrs, func(a, b forge.MR) int { return a.Number - b.Number })
	return mrs
}

// opened moves on to the issue's next MR.
func (c *change) opened() *change {
	c.t.Helper()
	// Asking minh spares the forge, which takes far longer to list MRs.
	return c.wait("its next MR is opened", func() bool {
		for _, task := range c.AllTasks(rules.RoleFix) {
			if n, _ := strconv.Atoi(path.Base(task.MRURL)); task.Issue == c.issue && n > c.mr.Number && !task.Status.Active() {
				c.mr = c.MR(n)
				return true
			}
		}
		return false
	})
}

// moved moves on to the MR's next head.
func (c *change) moved() *change {
	c.t.Helper()
	old := c.mr.Head
	return c.wait("its head moves", func() bool {
		c.mr = c.MR(c.mr.Number)
		return c.mr.Head != old
	})
}

func (c *change) target() forge.Target { return forge.MRTarget(c.mr.Number) }

func (c *change) ci(state forgetest.Check) *change {
	c.owner.SetCheck(c.mr.Head, "unit", state)
	return c
}

func (c *change) green() *change { return c.ci(forgetest.Success) }

// says waits until the MR's last comment has these words.
func (c *change) says(parts ...string) *change {
	c.t.Helper()
	return c.wait(fmt.Sprintf("its comment says %q", parts), func() bool {
		said := c.said()
		return len(said) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said[len(said)-1], part) })
	})
}

func (c *change) said() (said []string) {
	for _, comment := range c.Comments(c.target()) {
		if comment.Author == forgetest.Bot {
			said = append(said, comment.Body)
		}
	}
	return said
}

// listed is why status says that the MR needs a person, or empty.
func (c *change) listed() string {
	for _, a := range c.State().Attention {
		if a.Kind == ops.AttentionLeft && a.Target == c.Short(c.target()) {
			return a.Reason
		}
	}
	return ""
}

func (c *change) left(why string) *change {
	c.t.Helper()
	c.says("left this for a person", why).wait("status lists it", func() bool { return strings.Contains(c.listed(), why) })
	return c.is(forge.MROpen)
}

func (c *change) unlisted() *change {
	c.t.Helper()
	return c.wait("status no longer lists it", func() bool { return c.listed() == "" })
}

func (c *change) merged() *change {
	c.t.Helper()
	return c.says("minh merged this", c.mr.Head[:12]).is(forge.MRMerged).unlisted()
}

func (c *change) rejected(why string) *change {
	c.t.Helper()
	return c.says("rejected this", why).wait("it is closed", func() bool { return c.MR(c.mr.Number).State == forge.MRClosed })
}

func (c *change) parked() *change {
	c.t.Helper()
	return c.wait("its issue is parked", func() bool { return c.Issue(c.issue).Labels.Has(rules.LabelParked) })
}

// is also checks that minh has made no second comment.
func (c *change) is(state forge.MRState) *change {
	c.t.Helper()
	if got, said := c.MR(c.mr.Number).State, c.said(); got != state || len(said) > 1 {
		c.t.Errorf("%s: the MR is %s, want %s with at most one comment: %q", c.name, got, state, said)
	}
	return c
}

// wantEvents checks the MR's review events, apart from those that only say that it is under way again.
func (c *change) wantEvents(want ...rules.Outcome) {
	c.t.Helper()
	var got []rules.Outcome
	for _, e := range c.events() {
		if e.Target == c.Short(c.target()) && e.Outcome != rules.Wait && e.Outcome != rules.AskReview {
			got = append(got, e.Outcome)
		}
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%s: the review events are %v, want %v", c.name, got, want)
	}
}

// retry is minh retry on the MR. It is refused while a task is under way.
func (c *change) retry() *change {
	c.t.Helper()
	return c.wait("retry is taken", func() bool { return c.Minh("retry", c.Ref(c.target())).Code == 0 })
}
