// Package dispatch tests from outside how the built binary starts, contains, pays for and delivers agents' work.
package dispatch

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/handlers/ops"
	"minh/rules"
)

var shared rig.Rig

func TestMain(m *testing.M) {
	if err := shared.Run(m); err != nil {
		log.Fatal(err)
	}
}

// agentScript keeps its prompt, and then follows the plan that the test wrote for its issue.
const agentScript = `
ME="$SHARED/$(echo "$MINH_TARGET" | tr '/#' '__')"
cat >"$ME.prompt"
echo "${1:-}" >>"$ME.starts"
change() { echo "$MINH_TARGET" >"change-${MINH_TARGET##*#}.txt"; }
report() { printf '%s' "$1" >"$MINH_RESULT"; }
hold() { until [ -e "$ME.go" ]; do sleep 0.1; done; }
tool() {
	curl -sS "$MINH_MCP_URL" -H "Authorization: Bearer $MINH_MCP_TOKEN" -H 'Content-Type: application/json' \
		-H 'Accept: application/json, text/event-stream' \
		-d '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "'"$1"'", "arguments": '"$2"'}}'
}
if [ -e "$ME.plan" ]; then . "$ME.plan"; else change; fi`

// world is a project with a scripted agent, and once started a service.
type world struct {
	*rig.World
	t      *testing.T
	s      *rig.Service
	agent  string
	writer forgetest.Actor
}

func newWorld(t *testing.T, w *rig.World) *world {
	return &world{World: w, t: t, agent: w.Script("agent", agentScript), writer: w.As(forgetest.Writer)}
}

func eachForge(t *testing.T, test func(*testing.T, *world)) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) { test(t, newWorld(t, w)) })
}

// configure sets self_maintenance from the inside of a flow mapping, with the scripted agent as the default.
func (w *world) configure(maintenance, rest string, otherProjects ...string) {
	w.Configure(fmt.Sprintf("self_maintenance: {enabled: true, %s}\nagents: [{name: fixer, command: [%q]}]\n%s", maintenance, w.agent, rest), otherProjects...)
}

func (w *world) start() {
	w.s = w.Start()
}

// in is the same service's view of another project.
func (w *world) in(p forgetest.Project) *world {
	other := *w
	other.World = &rig.World{T: w.T, Host: w.Host, Project: p, Shared: w.Shared}
	other.writer = p.As(forgetest.Writer)
	return &other
}

// issue is an issue of a world.
type issue struct {
	w *world
	n int
}

// open opens an issue whose agent follows a plan, and routes it to the default agent.
func (w *world) open(title, plan string) issue {
	i := w.draft(forgetest.Issue{Title: title, Labels: []string{"bug"}}, plan)
	i.route()
	return i
}

func (w *world) draft(what forgetest.Issue, plan string) issue {
	i := issue{w, w.writer.OpenIssue(what)}
	i.plan(cmp.Or(plan, "change"))
	return i
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// minh runs a command that must succeed, and returns what it printed.
func (w *world) minh(args ...string) string {
	w.t.Helper()
	out := w.Minh(args...)
	if out.Code != 0 {
		w.t.Fatalf("minh %v: %+v", args, out)
	}
	return out.Stdout
}

func (w *world) loseDeliveries() {
	w.InterceptDeliveries(func(http.ResponseWriter, *http.Request, http.Handler) {})
}

// events is the whole activity stream so far.
func (w *world) events() string {
	var all strings.Builder
	last := w.s.State().LastEvent
	req := rig.Must(http.NewRequestWithContext(w.t.Context(), http.MethodGet, w.s.URL+"/events", nil))(w.t)
	req.Header.Set("Authorization", "Bearer "+rig.APIToken)
	req.Header.Set("Last-Event-ID", "0")
	resp := rig.Must(http.DefaultClient.Do(req))(w.t) //nolint:bodyclose // closed below
	defer resp.Body.Close()
	buf := make([]byte, 1<<16)
	for !strings.Contains(all.String(), fmt.Sprintf(`{"id":%d,`, last)) {
		all.Write(buf[:rig.Must(resp.Body.Read(buf))(w.t)])
	}
	return all.String()
}

func (i issue) target() forge.Target { return forge.IssueTarget(i.n) }
func (i issue) ref() string          { return i.w.Ref(i.target()) }

func (i issue) file(kind string) string {
	return filepath.Join(i.w.Shared, strings.NewReplacer("/", "_", "#", "_").Replace(i.ref())+"."+kind)
}

// read returns a file that the issue's agent wrote, or nothing.
func (i issue) read(kind string) string {
	data, _ := os.ReadFile(i.file(kind))
	return string(data)
}

func (i issue) plan(script string) { i.w.ok(os.WriteFile(i.file("plan"), []byte(script+"\n"), 0o600)) }
func (i issue) release()           { i.w.ok(os.WriteFile(i.file("go"), nil, 0o600)) }
func (i issue) route()             { i.w.ok(i.w.Forge().Assign(i.w.t.Context(), i.n, forgetest.Bot)) }
func (i issue) label(name string)  { i.w.ok(i.w.Forge().AddLabel(i.w.t.Context(), i.n, name)) }
func (i issue) unlabel(name string) {
	i.w.ok(i.w.Forge().RemoveLabel(i.w.t.Context(), i.n, name))
}
func (i issue) close() { i.w.ok(i.w.Forge().Close(i.w.t.Context(), i.target())) }

func (i issue) comment(account, text string) {
	rig.Must(i.w.As(account).Repo().Comment(i.w.t.Context(), i.target(), text))(i.w.t)
}

func (i issue) starts() int { return strings.Count(i.read("starts"), "\n") }

// started waits until the issue's agent has been started n times.
func (i issue) started(n int) {
	i.w.t.Helper()
	rig.Eventually(i.w.t, "the agent starts on "+i.ref(), func() bool { return i.starts() >= n })
}

// tasks lists the issue's fix tasks, oldest first.
func (i issue) tasks() []rules.Task {
	tasks := rig.Must(i.w.s.Tasks(i.w.t.Context(), ops.TaskQuery{Role: rules.RoleFix, Target: i.ref()}))(i.w.t)
	slices.Reverse(tasks)
	return tasks
}

// ends waits for the issue's nth fix task to end, and checks how it did.
func (i issue) ends(nth int, status rules.Status, why ...string) (task rules.Task) {
	t := i.w.t
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("task %d of %s ends", nth, i.ref()), func() bool {
		if tasks := i.tasks(); len(tasks) >= nth {
			task = tasks[nth-1]
		}
		return task.ID != "" && !task.Status.Active()
	})
	if task.Status != status {
		t.Fatalf("task %d of %q is %s (%s), want %s", nth, task.IssueTitle, task.Status, task.Error, status)
	}
	contains(t, task.Error, why...)
	return task
}

func (i issue) hasTasks(n int) {
	i.w.t.Helper()
	if tasks := i.tasks(); len(tasks) != n {
		i.w.t.Errorf("%q has %d tasks, want %d: %+v", i.w.Issue(i.n).Title, len(tasks), n, tasks)
	}
}

// status is the issue's status comment, of which there must be exactly one.
func (i issue) status() string {
	i.w.t.Helper()
	comments := slices.DeleteFunc(i.w.Comments(i.target()), func(c forge.Comment) bool { return !forge.IsMarked(c.Body, "status") })
	if len(comments) != 1 {
		i.w.t.Fatalf("%s has the status comments %+v, want one", i.ref(), comments)
	}
	return comments[0].Body
}

// parked waits until the issue has the label and is listed as needing a person, and checks the reason given.
func (i issue) parked(why string) {
	i.w.t.Helper()
	rig.Eventually(i.w.t, i.ref()+" is parked", func() bool {
		return i.w.Issue(i.n).Labels.Has(rules.LabelParked) && slices.ContainsFunc(i.w.s.State().Attention, func(a ops.Attention) bool {
			return a.Kind == ops.AttentionParked && a.Repo+a.Target == i.ref()
		})
	})
	contains(i.w.t, i.status(), "parked", why)
}

// mrs lists the MRs from the issue's branches, oldest first.
func (i issue) mrs() []forge.MR {
	mrs := slices.DeleteFunc(i.w.MRs(), func(mr forge.MR) bool { return !strings.HasPrefix(mr.Branch, fmt.Sprintf("minh-fix-%d-", i.n)) })
	slices.SortFunc(mrs, func(a, b forge.MR) int { return a.Number - b.Number })
	return mrs
}

func (i issue) mr() forge.MR {
	i.w.t.Helper()
	mrs := i.mrs()
	if len(mrs) != 1 {
		i.w.t.Fatalf("%s has %d MRs, want 1", i.ref(), len(mrs))
	}
	return mrs[0]
}

// mrURL is the address of the issue's MR as minh knows it, through the proxy.
func (i issue) mrURL() string {
	return strings.Replace(i.mr().URL, i.w.Host.URL(), i.w.Proxy.URL(), 1)
}

// refusal is what explain says that dispatch makes of the issue.
func (i issue) refusal() string {
	for _, o := range rig.Must(i.w.s.Explain(i.w.t.Context(), i.ref()))(i.w.t).Opinions {
		if o.By == "dispatch" {
			return o.Reason
		}
	}
	return ""
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %.3000s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if at := strings.Index(text, bad); at >= 0 {
			t.Errorf("%q is in: %.400s", bad, text[max(0, at-200):])
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
