package sim

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"minh/forge"
)

const projectAPI = "/api/v4/projects/acme%2Fsub%2Fapi"

type fixture struct {
	testing.TB
	s     *Server
	p     *Project
	dev   Actor
	token string
}

func start(t testing.TB, opts Options) *fixture {
	opts.Dir = t.TempDir()
	s, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.SetMember("acme", "dev", Developer)
	p := s.NewProject("acme/sub/api", Settings{})
	return &fixture{t, s, p, p.As("dev"), s.AddUser("dev")}
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) issue(issue Issue) int {
	n, err := f.dev.OpenIssue(issue)
	f.ok(err)
	return n
}

func (f *fixture) commit(branch, file, content string) string {
	commit, err := f.dev.Commit(branch, "Write "+file, map[string]string{file: content})
	f.ok(err)
	return commit
}

func (f *fixture) mr(branch, body string) int {
	f.commit(branch, branch, "text\n")
	n, err := f.dev.OpenMR(forge.NewMR{Title: branch, Body: body, Branch: branch})
	f.ok(err)
	return n
}

func (f *fixture) send(method, path, body string) (status int, header http.Header, reply string) {
	req, err := http.NewRequest(method, f.s.URL()+path, strings.NewReader(body))
	f.ok(err)
	req.Header.Set("Authorization", "Bearer "+f.token)
	resp, err := http.DefaultClient.Do(req)
	f.ok(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	f.ok(err)
	return resp.StatusCode, resp.Header, string(data)
}

func (f *fixture) get(path string) gjson.Result {
	_, _, reply := f.send(http.MethodGet, projectAPI+path, "")
	return gjson.Parse(reply)
}

func (f *fixture) expect(path, field, want string) {
	f.Helper()
	if got := f.get(path).Get(field).String(); got != want {
		f.Errorf("%s: %s is %s, want %s", path, field, got, want)
	}
}

func TestStatuses(t *testing.T) {
	f := start(t, Options{})
	f.issue(Issue{Title: "One"})
	f.issue(Issue{Title: "Two"})
	f.s.NewProject("other/hidden", Settings{Private: true})
	for _, c := range []struct {
		method, path, body string
		want               int
	}{
		{"GET", projectAPI + "/issues/" + f.get("/issues/1").Get("id").Raw, "", 404},
		{"GET", "/api/v4/projects/acme/sub/api", "", 404},
		{"GET", "/api/v4/projects/acme%252Fsub%252Fapi", "", 404},
		{"GET", "/api/v4/projects/other%2Fhidden", "", 404},
		{"GET", projectAPI + "/issues?unheard_of=1", "", 200},
		{"GET", projectAPI + "/issues?state=open", "", 400},
		{"GET", projectAPI + "/issues?updated_after=yesterday", "", 400},
		{"GET", projectAPI + "/hooks", "", 403},
		{"PUT", projectAPI + "/issues/1", `{"state_event":"closed"}`, 400},
		{"POST", projectAPI + "/issues/1/notes", `{"body":" "}`, 400},
		{"POST", projectAPI + "/issues/1/notes", `{"body":"/label ~bug"}`, 202},
		{"POST", projectAPI + "/issues/1/links", `{"target_project_id":"acme/sub/api","target_issue_iid":2,"link_type":"blocks"}`, 400},
		{"GET", "/other/hidden.git/info/refs?service=git-upload-pack", "", 401},
		{"GET", "/acme/sub/api.git/info/refs?service=git-receive-pack", "", 401},
	} {
		if status, _, reply := f.send(c.method, c.path, c.body); status != c.want {
			t.Errorf("%s %s %s: %d %s, want %d", c.method, c.path, c.body, status, reply, c.want)
		}
	}
}

func TestTiersDiffer(t *testing.T) {
	for tier, want := range map[Tier][3]string{Free: {`["a::b","a::c"]`, "1", "false"}, Premium: {`["a::c"]`, "2", "true"}} {
		f := start(t, Options{Tier: tier})
		f.issue(Issue{Title: "One", Labels: []string{"a::b"}, Assignees: []string{"dev", "other"}})
		f.send(http.MethodPut, projectAPI+"/issues/1", `{"add_labels":"a::c,both","remove_labels":"both"}`)
		f.mr("topic", "")
		f.expect("/issues/1", "labels", want[0])
		f.expect("/issues/1", "assignees.#", want[1])
		f.expect("/merge_requests/1/approvals", "approved", want[2])
	}
}

func TestUpdatedAtIsThrottled(t *testing.T) {
	f, issue := start(t, Options{}), forge.IssueTarget(1)
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	_, err := f.dev.At(noon).OpenIssue(Issue{Title: "One"})
	f.ok(err)
	f.ok(f.dev.At(noon.Add(59*time.Second)).Label(issue, "bug"))
	f.expect("/issues/1", "updated_at", "2026-01-01T12:00:00.000Z")
	f.ok(f.dev.At(noon.Add(61*time.Second)).Comment(issue, Note{Body: "Text"}))
	f.p.Age(time.Hour)
	f.expect("/issues/1", "updated_at", "2026-01-01T11:01:01.000Z")
}

func TestClosingPhrases(t *testing.T) {
	f := start(t, Options{})
	for range 7 {
		f.issue(Issue{Title: "Named"})
	}
	f.ok(f.dev.Merge(f.mr("topic", "CLOSES #5, Closes#6, see #7. Fixes: issues #1, acme/sub/api#2 and #3.\n\ndoes not fix "+f.p.webURL()+"/-/issues/4")))
	for deadline := time.Now().Add(time.Minute); f.get("/issues?state=closed").Get("#").Int() < 4 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	f.expect("/issues?state=closed", "#.iid", "[4,3,2,1]")
}

func TestAutoCloseIsDelayed(t *testing.T) {
	f := start(t, Options{CloseDelay: time.Hour})
	f.issue(Issue{Title: "Named"})
	f.ok(f.dev.Merge(f.mr("topic", "Closes #1")))
	f.expect("/issues/1", "state", opened)
}

func TestEditsOfOneFileAreMerged(t *testing.T) {
	f := start(t, Options{})
	f.commit("main", "dir/file", "a\nb\nc\nd\ne\n")
	f.commit("topic", "dir/file", "A\nb\nc\nd\ne\n")
	f.commit("main", "dir/file", "a\nb\nc\nd\nE\n")
	f.ok(f.dev.Merge(f.mr("topic", "")))
	if _, _, got := f.send(http.MethodGet, projectAPI+"/repository/files/dir%2Ffile/raw", ""); got != "A\nb\nc\nd\nE\n" {
		t.Errorf("merged into %q", got)
	}
}

func TestHeadsAreAnnouncedAndThePipelineLags(t *testing.T) {
	f, heads := start(t, Options{}), make(chan Head, 2)
	f.s.OnHead(func(h Head) { heads <- h })
	f.mr("topic", "")
	first := <-heads
	f.ok(f.dev.Report(Job{Commit: first.Commit, Name: "test", Status: "success"}))
	if commit, second := f.commit("topic", "more", "text"), <-heads; second != (Head{f.p, 1, "topic", commit}) {
		t.Errorf("announced %+v", second)
	}
	f.expect("/merge_requests/1", "head_pipeline.sha", first.Commit)
}

func (f *fixture) fill() {
	for i := range 200 {
		f.s.NewProject(fmt.Sprint("acme/app-", i), Settings{})
	}
	for i := range 50_000 {
		actor := f.dev
		if i > 10_000 {
			actor = f.s.Project(fmt.Sprint("acme/app-", i%200)).As("dev")
		}
		_, err := actor.OpenIssue(Issue{Title: "One of many", Labels: []string{"bug"}})
		f.ok(err)
	}
}

func TestLongListsHaveNoTotals(t *testing.T) {
	f := start(t, Options{})
	f.fill()
	_, header, reply := f.send(http.MethodGet, projectAPI+"/issues?per_page=500", "")
	if header.Get("X-Total") != "" || header.Get("X-Next-Page") != "2" || gjson.Get(reply, "#").Int() != 100 {
		t.Errorf("got %d issues and %v", gjson.Get(reply, "#").Int(), header)
	}
}

func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		s, err := Start(Options{Dir: dir})
		if err != nil {
			b.Fatal(err)
		}
		s.Close()
	}
}

func BenchmarkFill(b *testing.B) {
	for b.Loop() {
		start(b, Options{}).fill()
	}
}
