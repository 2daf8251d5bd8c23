package forgetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"minh/forge"
)

const (
	patience = time.Minute
	// manyItems is more than any forge puts on a page.
	manyItems = 103
	absent    = 9999
)

// Contract checks that a Host's adapter behaves as package forge says.
func Contract(t *testing.T, h Host) {
	for name, test := range map[string]func(*scene){
		"Account":        testAccount,
		"Missing":        testMissing,
		"Issues":         testIssues,
		"IssuesSince":    testIssuesSince,
		"Paging":         testPaging,
		"Comments":       testComments,
		"Labels":         testLabels,
		"Assignees":      testAssignees,
		"IgnoredWrites":  testIgnoredWrites,
		"LostReply":      testLostReply,
		"Blockers":       testBlockers,
		"HiddenBlocker":  testHiddenBlocker,
		"MRs":            testMRs,
		"MRsSince":       testMRsSince,
		"Fork":           testFork,
		"Reviews":        testReviews,
		"CI":             testCI,
		"Merge":          testMerge,
		"MergeConflict":  testMergeConflict,
		"MergeRefused":   testMergeRefused,
		"MergeLostReply": testMergeLostReply,
		"InertText":      testInertText,
		"Hooks":          testHooks,
		"Git":            testGit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := h.NewProject(t)
			test(&scene{T: t, ctx: t.Context(), host: h, project: p, writer: p.As(Writer), repo: p.As(Bot).Repo()})
		})
	}
}

// scene is one test's project.
type scene struct {
	*testing.T
	ctx     context.Context
	host    Host
	project Project
	writer  Actor
	repo    forge.Repo // as Bot
}

// result is what a read returned, so that a test can insist on success within one expression.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(s *scene) T {
	s.Helper()
	s.ok(r.err)
	return r.value
}

func (s *scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) fails(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	} else if strings.Contains(err.Error(), "\n") {
		s.Errorf("%s: the error is more than one line: %q", what, err)
	}
}

func equal[T any](s *scene, what string, got, want T, options ...cmp.Option) {
	s.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var (
	anyTime  = cmpopts.IgnoreTypes(time.Time{})
	anyOrder = cmp.Options{
		cmpopts.SortSlices(func(a, b string) bool { return a < b }),
		cmpopts.SortSlices(func(a, b int) bool { return a < b }),
	}
)

func (s *scene) recent(what string, times ...time.Time) {
	s.Helper()
	for _, at := range times {
		if time.Since(at).Abs() > time.Hour {
			s.Errorf("%s: %v is not about now", what, at)
		}
	}
}

func (s *scene) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *scene) client(account string) forge.Client {
	return s.host.Client(s.host.URL(), s.host.Token(account))
}

// proxied is the project as Bot sees it through a new Proxy.
func (s *scene) proxied() (forge.Repo, *Proxy) {
	proxy := NewProxy(s, s.host.URL())
	return s.host.Client(proxy.URL(), s.host.Token(Bot)).Repo(s.project.Path()), proxy
}

func (s *scene) issue(n int) forge.Issue {
	s.Helper()
	return try(s.repo.Issue(s.ctx, n)).must(s)
}

func (s *scene) mr(n int) forge.MR {
	s.Helper()
	return try(s.repo.MR(s.ctx, n)).must(s)
}

// openMR opens an MR as Bot that adds one file.
func (s *scene) openMR(branch, body string) forge.MR {
	s.Helper()
	head := s.project.As(Bot).Push(branch, map[string]string{branch + ".txt": "one\n"})
	mr := try(s.repo.CreateMR(s.ctx, forge.NewMR{Title: "Add " + branch, Body: body, Branch: branch, Base: "main"})).must(s)
	return s.awaitHead(mr.Number, head)
}

// push gives an MR a new head.
func (s *scene) push(mr forge.MR) forge.MR {
	s.Helper()
	return s.awaitHead(mr.Number, s.writer.Push(mr.Branch, map[string]string{"more.txt": fmt.Sprintln("after", mr.Head)}))
}

func (s *scene) awaitHead(n int, head string) (mr forge.MR) {
	s.Helper()
	s.eventually("the MR shows its head", func() bool { mr = s.mr(n); return mr.Head == head })
	return mr
}

// merge asks until the forge has made up its mind.
func (s *scene) merge(repo forge.Repo, n int, commit string) (err error) {
	s.Helper()
	s.eventually("the forge has checked the MR", func() bool {
		err = repo.Merge(s.ctx, n, commit)
		return !errors.Is(err, forge.ErrNotReady)
	})
	return err
}

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func issueNumber(i forge.Issue) int      { return i.Number }
func mrNumber(mr forge.MR) int           { return mr.Number }
func commentBody(c forge.Comment) string { return c.Body }
