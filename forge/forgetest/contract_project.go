package forgetest

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"minh/config"
	"minh/forge"
)

func testAccount(s *scene) {
	proxy := NewProxy(s, s.host.URL())
	client := s.host.Client(proxy.URL(), s.host.Token(Bot))
	client.Repo(s.project.Path())
	equal(s, "requests to make a client", proxy.Reads(), 0)
	for range 2 {
		equal(s, "Me", try(client.Me(s.ctx)).must(s), Bot)
	}
	equal(s, "requests for Me, twice", proxy.Reads(), 1)
	equal(s, "base URL", client.Dialect().BaseURL, proxy.URL())

	id := try(s.repo.Info(s.ctx)).must(s).ID
	if id == 0 {
		s.Error("the project has no id")
	}
	for account, want := range map[string]forge.Info{Owner: {Admin: true, Write: true}, Writer: {Write: true}, Stranger: {}} {
		want.ID, want.DefaultBranch = id, "main"
		equal(s, "Info as "+account, try(s.project.As(account).Repo().Info(s.ctx)).must(s), want)
	}
	equal(s, "Writers", try(s.repo.Writers(s.ctx)).must(s), forge.Names{Owner, Bot, Writer, Agent, Designer}, anyOrder)

	const wrong = "0123456789abcdef0123456789abcdef01234567"
	bad := s.host.Client(s.host.URL(), wrong)
	for _, err := range []error{try(bad.Me(s.ctx)).err, try(bad.Repo(s.project.Path()).Issues(s.ctx, time.Time{})).err} {
		s.fails("a wrong token", err, forge.ErrDenied)
		if err != nil && strings.Contains(err.Error(), wrong) {
			s.Errorf("the error shows the token: %v", err)
		}
	}
}

func testMissing(s *scene) {
	gone, ctx := s.client(Bot).Repo(s.project.Path()+"-gone"), s.ctx
	for what, err := range map[string]error{
		"project: Info":     try(gone.Info(ctx)).err,
		"project: Writers":  try(gone.Writers(ctx)).err,
		"project: Issues":   try(gone.Issues(ctx, time.Time{})).err,
		"project: MRs":      try(gone.MRs(ctx, time.Time{})).err,
		"project: Labels":   try(gone.Labels(ctx)).err,
		"project: Blockers": try(gone.Blockers(ctx, 1)).err,
		"Issue":             try(s.repo.Issue(ctx, absent)).err,
		"MR":                try(s.repo.MR(ctx, absent)).err,
		"Comments":          try(s.repo.Comments(ctx, forge.IssueTarget(absent))).err,
		"Blockers":          try(s.repo.Blockers(ctx, absent)).err,
		"Reopenings":        try(s.repo.Reopenings(ctx, absent)).err,
		"Comment":           try(s.repo.Comment(ctx, forge.IssueTarget(absent), "Hello")).err,
		"Close":             s.repo.Close(ctx, forge.IssueTarget(absent)),
		"Assign":            s.repo.Assign(ctx, absent, Bot),
		"Merge":             s.repo.Merge(ctx, absent, strings.Repeat("a", 40)),
	} {
		s.fails(what, err, forge.ErrNotFound)
	}
	// Whether or not the two kinds share their numbers, neither is ever read as the other.
	mr := s.openMR("only", "")
	s.fails("an MR read as an issue", try(s.repo.Issue(ctx, mr.Number)).err, forge.ErrNotFound)
	equal(s, "issues beside an MR", try(s.repo.Issues(ctx, time.Time{})).must(s).Items, nil)
	s.writer.OpenIssue(Issue{Title: "First"})
	s.fails("an issue read as an MR", try(s.repo.MR(ctx, s.writer.OpenIssue(Issue{Title: "Second"}))).err, forge.ErrNotFound)
}

type delivery struct {
	header http.Header
	body   []byte
}

func testHooks(s *scene) {
	var (
		mu         sync.Mutex
		deliveries []delivery
	)
	received := func() []delivery { mu.Lock(); defer mu.Unlock(); return slices.Clone(deliveries) }
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			mu.Lock()
			defer mu.Unlock()
			deliveries = append(deliveries, delivery{r.Header, body})
		}
	}))
	defer receiver.Close()
	address, admin, client := receiver.URL+"/webhooks/main", s.project.As(Owner).Repo(), s.client(Bot)

	s.fails("Hook before there is one", try(admin.Hook(s.ctx, address)).err, forge.ErrNotFound)
	s.fails("TestHook before there is one", admin.TestHook(s.ctx, address), forge.ErrNotFound)
	s.fails("SetHook as a mere writer", s.writer.Repo().SetHook(s.ctx, address, "old"), forge.ErrDenied)
	s.ok(admin.SetHook(s.ctx, address, "old"))
	s.ok(admin.SetHook(s.ctx, address, "new"))
	equal(s, "Hook", try(admin.Hook(s.ctx, address)).must(s), forge.Hook{Active: true})
	s.ok(admin.TestHook(s.ctx, address))
	s.eventually("the test delivery arrives", func() bool { return len(received()) > 0 })

	// announced fails on a delivery with the old secret too, which a second hook would send.
	announced := func(what string, act func(), matches func(forge.Event) bool) {
		s.Helper()
		before := len(received())
		act()
		s.eventually("a delivery names "+what, func() bool {
			return slices.ContainsFunc(received()[before:], func(d delivery) bool {
				event := try(client.Decode(d.header, d.body, []config.Secret{"other", "new"})).must(s)
				return event.Path == s.project.Path() && matches(event)
			})
		})
	}
	var target forge.Target
	var mr forge.MR
	names := func(e forge.Event) bool { return e.Target == target }
	announced("a new issue", func() { target = forge.IssueTarget(s.writer.OpenIssue(Issue{Title: "Hooked"})) }, names)
	announced("a label", func() { s.ok(s.repo.AddLabel(s.ctx, target.Number, "bug")) }, names)
	announced("an assignee", func() { s.ok(s.repo.Assign(s.ctx, target.Number, Agent)) }, names)
	announced("a comment", func() { try(s.repo.Comment(s.ctx, target, "Hello")).must(s) }, names)
	announced("a new MR", func() { mr = s.openMR("hooked", ""); target = forge.MRTarget(mr.Number) }, names)
	announced("a comment on an MR", func() { try(s.repo.Comment(s.ctx, target, "Hello")).must(s) }, names)
	announced("an approval", func() { s.writer.Approve(mr.Number) }, names)
	if s.host.Kind() != config.Forgejo { // which announces no commit status
		announced("a check", func() { s.writer.SetCheck(mr.Head, "build", Success) }, func(e forge.Event) bool {
			return names(e) || e.Commit == mr.Head || e.Branch == mr.Branch
		})
	}

	for _, d := range received() {
		for _, secrets := range [][]config.Secret{nil, {""}, {"old"}} {
			s.fails("Decode with the wrong secrets", try(client.Decode(d.header, d.body, secrets)).err, forge.ErrBadSignature)
		}
		_, err := client.Decode(d.header, d.body[:len(d.body)/2], []config.Secret{"new"})
		if !errors.Is(err, forge.ErrBadSignature) && !errors.Is(err, forge.ErrMalformed) {
			s.Errorf("Decode of half a delivery: %v", err)
		}
	}
}

func testGit(s *scene) {
	repo, proxy := s.proxied()
	remote, dir := repo.Remote(), s.TempDir()
	if !strings.HasPrefix(remote.URL, proxy.URL()+"/") {
		s.Fatalf("the remote %s is not at the configured address", remote.URL)
	}
	address := try(url.Parse(remote.URL)).must(s)
	address.User = url.UserPassword(remote.User, remote.Token.Reveal())
	s.git(dir, "clone", address.String(), ".")
	try(os.Stat(filepath.Join(dir, "README.md"))).must(s)
	s.ok(os.WriteFile(filepath.Join(dir, "new.txt"), []byte("new\n"), 0o600))
	s.git(dir, "add", ".")
	s.git(dir, "-c", "user.name=minh", "-c", "user.email=minh@example.com", "commit", "-m", "Add a file")
	s.git(dir, "push", "origin", "HEAD:refs/heads/pushed")
	equal(s, "reads and writes of a clone and a push", []int{proxy.Reads(), proxy.Writes()}, []int{0, 1})
	mr := try(repo.CreateMR(s.ctx, forge.NewMR{Title: "Pushed", Branch: "pushed", Base: "main"})).must(s)
	s.awaitHead(mr.Number, s.git(dir, "rev-parse", "HEAD"))
}

func (s *scene) git(dir string, args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out))
}
