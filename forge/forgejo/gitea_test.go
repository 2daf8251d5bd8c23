package forgejo_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
	"minh/forge/forgejo/giteatest"
	"minh/forge/forgetest"
)

// fixture is a project that the bot reaches through a proxy.
type fixture struct {
	*testing.T
	server *giteatest.Server
	proxy  *forgetest.Proxy
	path   string
	name   string
	writer forgetest.Actor
	admin  *gitea.Client
	repo   forge.Repo
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	server := realGitea(t)
	p, proxy := server.NewProject(t), forgetest.NewProxy(t, server.URL())
	return &fixture{
		T: t, server: server, proxy: proxy, path: p.Path(), name: strings.TrimPrefix(p.Path(), forgetest.Owner+"/"),
		writer: p.As(forgetest.Writer), admin: server.SDK(forgetest.Owner),
		repo: server.Client(proxy.URL(), server.Token(forgetest.Bot)).Repo(p.Path()),
	}
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) did(_ any, _ *gitea.Response, err error) { f.Helper(); f.ok(err) }

func (f *fixture) openMR(branch string) forge.MR {
	f.Helper()
	f.writer.Push(branch, map[string]string{branch: "text\n"})
	mr, err := f.repo.CreateMR(f.Context(), forge.NewMR{Title: branch, Branch: branch, Base: "main"})
	f.ok(err)
	return mr
}

func (f *fixture) took(what string, want int) {
	f.Helper()
	if f.proxy.Reads() != want {
		f.Errorf("%s took %v, want %d reads", what, f.proxy.Requests(), want)
	}
	f.proxy.Reset()
}

func TestRequiredChecksAndTheCostOfReads(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	mr := f.openMR("topic")
	f.did(f.admin.CreateBranchProtection(forgetest.Owner, f.name, gitea.CreateBranchProtectionOption{
		RuleName: "ma*", EnableStatusCheck: true, StatusCheckContexts: []string{"ci*(push)", "{lint,vet}"},
	}))
	for i, step := range []struct {
		name  string
		state forgetest.Check
		want  forge.CIState
	}{
		{"docs", forgetest.Success, forge.CIPending},
		{"ci / test (push)", forgetest.Success, forge.CIPending},
		{"vet", forgetest.Skipped, forge.CIPending},
		{"vet", forgetest.Success, forge.CIGreen},
		{"docs", "warning", forge.CIGreen},
		{"docs", "error", forge.CIRed},
	} {
		f.writer.SetCheck(mr.Head, step.name, step.state)
		if got, err := f.repo.CI(ctx, mr); err != nil || got != step.want {
			t.Errorf("after %v: got %s, %v", step, got, err)
		}
		f.took("CI", 1+max(0, 1-i)) // the branch is read the first time only
	}
	f.writer.Approve(mr.Number)
	_, err := f.repo.Reviews(ctx, mr)
	f.ok(err)
	f.took("Reviews", 1)

	issue := f.writer.OpenIssue(forgetest.Issue{Title: "Blocker"})
	f.writer.Block(mr.Number, f.path, issue)
	_, err = f.repo.Dependents(ctx, issue)
	f.ok(err)
	f.took("Dependents", 1)
}

func TestMergeWithAnOpenBlockerIsRefused(t *testing.T) {
	f := setUp(t)
	mr := f.openMR("topic")
	f.writer.Block(mr.Number, f.path, f.writer.OpenIssue(forgetest.Issue{Title: "Blocker"}))
	err := forge.ErrNotReady
	for deadline := time.Now().Add(time.Minute); errors.Is(err, forge.ErrNotReady) && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		err = f.repo.Merge(t.Context(), mr.Number, mr.Head)
	}
	if !errors.Is(err, forge.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestMergeThatLosesARaceForTheBaseCanBeTriedAgain(t *testing.T) {
	f := setUp(t)
	mr := f.openMR("topic")
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, `{"message": "PushRejected with remote message: error: cannot lock ref 'refs/heads/main': is at 8dc4 but expected b77b"}`)
	})
	if err := f.repo.Merge(t.Context(), mr.Number, mr.Head); !errors.Is(err, forge.ErrNotReady) {
		t.Errorf("got %v", err)
	}
}

func TestServerWithShortPages(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	const pageCap, count = 10, 12
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=50", fmt.Sprint("limit=", pageCap), 1)
		next.ServeHTTP(w, r)
	})
	blocked := f.writer.OpenIssue(forgetest.Issue{Title: "Blocked"})
	for i := range count {
		f.writer.Block(blocked, f.path, f.writer.OpenIssue(forgetest.Issue{Title: "Blocker"}))
		f.openMR(fmt.Sprint("topic-", i))
	}
	blockers, err1 := f.repo.Blockers(ctx, blocked)
	issues, err2 := f.repo.Issues(ctx, time.Time{})
	open, err3 := f.repo.MRs(ctx, time.Time{})
	changed, err4 := f.repo.MRs(ctx, time.Now().Add(-time.Hour))
	latest, err5 := f.repo.LatestMRs(ctx, 50)
	f.ok(errors.Join(err1, err2, err3, err4, err5))
	if got := []int{len(blockers), len(issues.Items) - 1, len(open.Items), len(changed.Items), len(latest)}; !slices.Equal(got, slices.Repeat([]int{count}, len(got))) {
		t.Errorf("got lists of %v, want %d each", got, count)
	}
	f.proxy.Reset()
	_, err := f.repo.MRs(ctx, time.Now().Add(time.Hour))
	f.ok(err)
	f.took("MRs when none changed", 1)
}

func TestDependenciesSwitchedOff(t *testing.T) {
	f := setUp(t)
	n := f.writer.OpenIssue(forgetest.Issue{Title: "Free"})
	f.did(f.admin.EditRepo(forgetest.Owner, f.name, gitea.EditRepoOption{HasIssues: new(true), InternalTracker: &gitea.InternalTracker{}}))
	for range 2 {
		if links, err := f.repo.Blockers(t.Context(), n); err != nil || len(links) > 0 {
			t.Errorf("got %v, %v", links, err)
		}
	}
	f.took("Blockers, twice", 3)
}

func TestSubPathAndTheForgesClock(t *testing.T) {
	f := setUp(t)
	clock := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("Date", clock.Format(http.TimeFormat))
		http.StripPrefix("/git", next).ServeHTTP(w, r)
	})
	n := f.writer.OpenIssue(forgetest.Issue{Title: "Deep"})
	base := f.proxy.URL() + "/git/"
	repo := f.server.Client(base, f.server.Token(forgetest.Bot)).Repo(f.path)
	listing, err := repo.Issues(t.Context(), time.Time{})
	f.ok(err)
	if listing.Items[0].URL != base+f.path+"/issues/1" || repo.Remote().URL != base+f.path+".git" {
		t.Errorf("got %s and %s", listing.Items[0].URL, repo.Remote().URL)
	}
	if lag := clock.Sub(listing.Next); lag < 2*time.Second || lag > time.Minute {
		t.Errorf("Next is %s before the forge's clock", lag)
	}
	_, err = repo.Reopenings(t.Context(), n)
	f.ok(err)
}

func TestErrorsNameTheCause(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect := func(err error, words string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q, want one line with %q", err, words)
		}
	}
	narrow, err := f.server.NewToken(forgetest.Bot, "read:repository")
	f.ok(err)
	_, err = f.server.Client(f.server.URL(), narrow).Repo(f.path).Issues(ctx, time.Time{})
	expect(err, "read:issue")
	_, err = f.server.Client(f.server.URL(), "wrong").Me(ctx)
	expect(err, "the token is wrong")
	_, err = f.server.Client(f.server.URL(), narrow).Repo("owner/unknown").Info(ctx)
	expect(err, "owner/unknown: cannot read the project: not found")

	answer := func(status int, contentType, body string) {
		f.proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	answer(http.StatusOK, "text/html", "<html>\nSign in</html>")
	_, err = f.repo.CI(ctx, forge.MR{Head: "abc"})
	expect(err, "does not answer as Forgejo or Gitea does")
	expect(f.repo.Merge(ctx, 1, "abc"), "does not answer as Forgejo or Gitea does")
	answer(http.StatusInternalServerError, "text/html", "<html>\nOops</html>")
	_, err = f.repo.Info(ctx)
	expect(err, "Internal Server Error (HTTP 500)")
	answer(http.StatusForbidden, "application/json", `{"message":"no\n`+f.server.Token(forgetest.Bot).Reveal()+`"}`)
	_, err = f.repo.Info(ctx)
	expect(err, "access denied: no "+f.server.Token(forgetest.Bot).String()+" (")
}

func TestHookReportsWhatItLacks(t *testing.T) {
	f := setUp(t)
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	f.did(f.admin.CreateRepoHook(forgetest.Owner, f.name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Events: []string{"pull_request", "push"}, Config: map[string]string{"url": receiver.URL, "content_type": "json"},
	}))
	hook, err := f.server.Client(f.server.URL(), f.server.Token(forgetest.Owner)).Repo(f.path).Hook(t.Context(), receiver.URL)
	if err != nil || hook.Active || !slices.Equal(hook.Missing, []string{"issues", "issue_assign", "issue_label", "issue_comment"}) {
		t.Errorf("got %+v, %v", hook, err)
	}
}

func TestOrganisation(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	org := "org-" + f.name
	f.did(f.admin.CreateOrg(gitea.CreateOrgOption{Name: org}))
	f.did(f.admin.CreateOrgRepo(org, gitea.CreateRepoOption{Name: "api"}))
	f.did(f.admin.CreateOrgLabel(org, gitea.CreateOrgLabelOption{Name: "Shared", Color: "#000000"}))
	join := func(account string, team gitea.CreateTeamOption) {
		team.Name, team.IncludesAllRepositories = account+"s", true
		if team.UnitsMap == nil {
			team.Units = []gitea.RepoUnitType{gitea.RepoUnitCode, gitea.RepoUnitIssues, gitea.RepoUnitPulls}
		}
		created, _, err := f.admin.CreateTeam(org, team)
		f.ok(err)
		_, err = f.admin.AddTeamMember(created.ID, account)
		f.ok(err)
	}
	as := func(account string) forge.Repo {
		return f.server.Client(f.server.URL(), f.server.Token(account)).Repo(org + "/api")
	}
	expectWriters := func(account string) {
		t.Helper()
		writers, err := as(account).Writers(ctx)
		if slices.Sort(writers); err != nil || !slices.Equal(writers, forge.Names{forgetest.Bot, forgetest.Owner, forgetest.Writer}) {
			t.Errorf("as %s: got writers %v, %v", account, writers, err)
		}
	}
	join(forgetest.Bot, gitea.CreateTeamOption{Permission: gitea.AccessModeWrite})
	join(forgetest.Writer, gitea.CreateTeamOption{
		Permission: gitea.AccessModeRead, UnitsMap: map[string]string{"repo.code": "write", "repo.issues": "write", "repo.pulls": "write", "repo.wiki": "read"},
	})
	issue, err := as(forgetest.Bot).CreateIssue(ctx, forge.NewIssue{Title: "Labelled", Labels: []string{"shared"}})
	if err != nil || !slices.Equal(issue.Labels, forge.Names{"Shared"}) {
		t.Errorf("got labels %v, %v", issue.Labels, err)
	}
	expectWriters(forgetest.Bot)

	// Gitea lists a team that only reads among those who can be assigned.
	join(forgetest.Stranger, gitea.CreateTeamOption{Permission: gitea.AccessModeRead})
	expectWriters(forgetest.Owner)
	if writers, err := as(forgetest.Bot).Writers(ctx); !errors.Is(err, forge.ErrDenied) || !strings.Contains(err.Error(), `"strangers"`) {
		t.Errorf("with no right to ask: got %v, %v", writers, err)
	}
}
