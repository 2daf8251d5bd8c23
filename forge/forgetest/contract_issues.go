package forgetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"minh/forge"
)

func testIssues(s *scene) {
	const title, body = "Ünïcode & <b>tags</b>", "Two\n\nparagraphs with `code`."
	n := s.writer.OpenIssue(Issue{Title: title, Body: body, Labels: []string{"bug"}, Assignees: []string{Agent}})
	target := forge.IssueTarget(n)
	try(s.repo.Comment(s.ctx, target, "Hello")).must(s)
	repo, proxy := s.proxied()
	want := forge.Issue{
		Number: n, URL: s.host.Client(proxy.URL(), "").Dialect().URL(s.project.Path(), target), Title: title, Body: body,
		Author: Writer, Open: true, Labels: forge.Names{"bug"}, Assignees: forge.Names{Agent}, Comments: 1,
	}
	got := try(repo.Issue(s.ctx, n)).must(s)
	equal(s, "Issue", got, want, anyTime)
	s.recent("Issue", got.Created, got.Updated)
	equal(s, "Issues", try(repo.Issues(s.ctx, time.Time{})).must(s).Items, []forge.Issue{got})
	equal(s, "Reopenings of a new issue", try(repo.Reopenings(s.ctx, n)).must(s), nil)

	for range 2 {
		s.ok(repo.Close(s.ctx, target))
	}
	equal(s, "open after Close", s.issue(n).Open, false)
	s.recent("Closed", s.issue(n).Closed)
	equal(s, "Issues after Close", try(repo.Issues(s.ctx, time.Time{})).must(s).Items, nil)

	s.writer.Reopen(target)
	s.writer.EditIssue(n, "Edited", "Anew")
	want.Title, want.Body = "Edited", "Anew"
	equal(s, "Issue after an edit", try(repo.Issue(s.ctx, n)).must(s), want, anyTime)
	equal(s, "Closed after reopening", s.issue(n).Closed, time.Time{})
	changes := try(repo.Reopenings(s.ctx, n)).must(s)
	equal(s, "Reopenings", changes, []forge.Change{{Kind: forge.Reopened, Actor: Writer}}, anyTime)
	s.recent("Reopenings", each(changes, func(c forge.Change) time.Time { return c.At })...)

	s.project.As(Owner).DeleteIssue(n)
	s.fails("a deleted issue", try(repo.Issue(s.ctx, n)).err, forge.ErrNotFound)

	filed := try(repo.CreateIssue(s.ctx, forge.NewIssue{Title: "Filed", Body: "Text\n\n/close", Labels: []string{"BUG", "fresh"}})).must(s)
	got = s.issue(filed.Number)
	equal(s, "labels of a filed issue", got.Labels, forge.Names{"bug", "fresh"}, anyOrder)
	if !got.Open || got.Author != Bot || len(got.Assignees) > 0 {
		s.Errorf("filed %+v", got)
	}
}

func testIssuesSince(s *scene) {
	closed := s.writer.OpenIssue(Issue{Title: "To be closed"})
	listing := try(s.repo.Issues(s.ctx, time.Time{})).must(s)
	s.recent("Next", listing.Next)
	s.ok(s.repo.Close(s.ctx, forge.IssueTarget(closed)))
	opened := s.writer.OpenIssue(Issue{Title: "New"})

	repo, proxy := s.proxied()
	equal(s, "changed since", each(try(repo.Issues(s.ctx, listing.Next)).must(s).Items, issueNumber), []int{closed, opened}, anyOrder)
	equal(s, "requests", proxy.Reads(), 1)
	future := time.Now().Add(time.Hour).In(time.FixedZone("", -5*60*60))
	equal(s, "changed in the future", try(repo.Issues(s.ctx, future)).must(s).Items, nil)
}

func testPaging(s *scene) {
	var numbers []int
	var bodies []string
	for i := range manyItems {
		numbers = append(numbers, s.writer.OpenIssue(Issue{Title: fmt.Sprint("Issue ", i)}))
		bodies = append(bodies, fmt.Sprint("Comment ", i))
		try(s.repo.Comment(s.ctx, forge.IssueTarget(numbers[0]), bodies[i])).must(s)
	}
	repo, proxy := s.proxied()
	earlier := time.Now().Add(-time.Hour)
	for _, since := range []time.Time{{}, earlier} {
		equal(s, "Issues", each(try(repo.Issues(s.ctx, since)).must(s).Items, issueNumber), numbers, anyOrder)
	}
	equal(s, "Comments", each(try(repo.Comments(s.ctx, forge.IssueTarget(numbers[0]))).must(s), commentBody), bodies)
	equal(s, "IssueComments", each(try(repo.IssueComments(s.ctx, earlier, 2*manyItems)).must(s).Items, commentBody), bodies, anyOrder)
	proxy.Reset()
	s.fails("IssueComments in one read", try(repo.IssueComments(s.ctx, earlier, 1)).err, forge.ErrTooMany)
	if proxy.Reads() > 1 {
		s.Errorf("IssueComments made %d requests when allowed one", proxy.Reads())
	}

	proxy.Reset()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if proxy.Reads() > 1 {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(w, r)
	})
	if listing, err := repo.Issues(s.ctx, time.Time{}); err == nil {
		s.Errorf("a list that broke halfway gave %d issues and no error", len(listing.Items))
	}

	// Closing an issue of the first page moves every later one up.
	proxy.Reset()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if proxy.Reads() == 2 {
			if err := s.repo.Close(s.ctx, forge.IssueTarget(numbers[manyItems-10])); err != nil {
				s.Error(err)
			}
		}
		next.ServeHTTP(w, r)
	})
	got := each(try(repo.Issues(s.ctx, time.Time{})).must(s).Items, issueNumber)
	wasClosed := func(n int) bool { return n == numbers[manyItems-10] }
	equal(s, "Issues while one closes", slices.DeleteFunc(got, wasClosed), slices.DeleteFunc(slices.Clone(numbers), wasClosed), anyOrder)
}

func testComments(s *scene) {
	issue := forge.IssueTarget(s.writer.OpenIssue(Issue{Title: "Discussed", Labels: []string{"bug"}}))
	mr := forge.MRTarget(s.openMR("discussed", "").Number)
	since := try(s.repo.IssueComments(s.ctx, time.Now().Add(-time.Hour), 10)).must(s).Next
	s.recent("Next", since)
	for _, on := range []forge.Target{issue, mr} {
		equal(s, "Comments at first", try(s.repo.Comments(s.ctx, on)).must(s), nil)
		first := try(s.repo.Comment(s.ctx, on, "First")).must(s)
		equal(s, "Comment", first, forge.Comment{ID: first.ID, On: on, Author: Bot, Body: "First"}, anyTime)
		s.recent("Comment", first.Created, first.Updated)
		second := try(s.writer.Repo().Comment(s.ctx, on, "Second")).must(s)
		first.Body = forge.Marked("Edited", "status")
		s.ok(s.repo.EditComment(s.ctx, on, first.ID, first.Body))
		equal(s, "Comments", try(s.repo.Comments(s.ctx, on)).must(s), []forge.Comment{first, second}, anyTime)
		s.writer.DeleteComment(on, second.ID)
		s.fails("editing a deleted comment", s.repo.EditComment(s.ctx, on, second.ID, "Late"), forge.ErrNotFound)
	}
	equal(s, "IssueComments", try(s.repo.IssueComments(s.ctx, since, 10)).must(s).Items, try(s.repo.Comments(s.ctx, issue)).must(s))
	equal(s, "IssueComments in the future", try(s.repo.IssueComments(s.ctx, time.Now().Add(time.Hour), 10)).must(s).Items, nil)

	command := try(s.repo.Comment(s.ctx, issue, "/close")).must(s)
	s.ok(s.repo.EditComment(s.ctx, issue, command.ID, "Text\r\n\r\n/close"))
	if !strings.Contains(command.Body, "/close") || !s.issue(issue.Number).Open {
		s.Errorf("a comment ran as a command, and left %q", command.Body)
	}
}

func testLabels(s *scene) {
	const routed = "Area:Design review"
	n := s.writer.OpenIssue(Issue{Title: "Labelled", Labels: []string{"keep"}})
	for range 2 {
		s.ok(s.repo.CreateLabel(s.ctx, routed))
	}
	for range 2 {
		s.ok(s.repo.AddLabel(s.ctx, n, strings.ToLower(routed)))
	}
	equal(s, "after AddLabel", s.issue(n).Labels, forge.Names{"keep", routed}, anyOrder)
	for range 2 {
		s.ok(s.writer.Repo().RemoveLabel(s.ctx, n, strings.ToUpper(routed)))
	}
	s.ok(s.repo.RemoveLabel(s.ctx, n, "unheard-of"))
	s.ok(s.repo.AddLabel(s.ctx, n, "minh:parked"))
	equal(s, "after RemoveLabel", s.issue(n).Labels, forge.Names{"keep", "minh:parked"}, anyOrder)
	equal(s, "Labels", try(s.repo.Labels(s.ctx)).must(s), forge.Names{"keep", routed, "minh:parked"}, anyOrder)
	equal(s, "LabelChanges", try(s.repo.LabelChanges(s.ctx, n)).must(s), []forge.Change{
		{Kind: forge.Labelled, Label: "keep", Actor: Writer},
		{Kind: forge.Labelled, Label: routed, Actor: Bot},
		{Kind: forge.Unlabelled, Label: routed, Actor: Writer},
		{Kind: forge.Labelled, Label: "minh:parked", Actor: Bot},
	}, anyTime)
}

func testAssignees(s *scene) {
	var others forge.Names
	if s.host.Features().ManyAssignees {
		others = forge.Names{Writer}
	}
	n := s.writer.OpenIssue(Issue{Title: "Assigned", Assignees: others})
	for range 2 {
		s.ok(s.repo.Assign(s.ctx, n, strings.ToUpper(Agent)))
	}
	s.ok(s.repo.Unassign(s.ctx, n, Designer))
	if s.repo.Assign(s.ctx, n, "nobody-at-all") == nil {
		s.Error("an unknown account was assigned")
	}
	equal(s, "after Assign", s.issue(n).Assignees, append(forge.Names{Agent}, others...), anyOrder)
	s.ok(s.repo.Unassign(s.ctx, n, strings.ToUpper(Agent)))
	equal(s, "after Unassign", s.issue(n).Assignees, others)
	s.ok(s.repo.Unassign(s.ctx, n, Writer))
	equal(s, "after the last Unassign", s.issue(n).Assignees, nil)
}

// An author without write access may edit an issue, so forges answer 2xx and drop the change.
func testIgnoredWrites(s *scene) {
	stranger := s.project.As(Stranger)
	own, other := stranger.OpenIssue(Issue{Title: "A stranger's"}), s.writer.OpenIssue(Issue{Title: "A writer's", Labels: []string{"spare"}})
	repo := stranger.Repo()
	s.fails("Assign", repo.Assign(s.ctx, own, Agent), forge.ErrDenied)
	s.ok(s.repo.AddLabel(s.ctx, own, "bug"))
	s.ok(s.repo.Assign(s.ctx, own, Agent))
	s.fails("Unassign", repo.Unassign(s.ctx, own, Agent), forge.ErrDenied)
	s.fails("AddLabel", repo.AddLabel(s.ctx, own, "spare"), forge.ErrDenied)
	s.fails("RemoveLabel", repo.RemoveLabel(s.ctx, own, "bug"), forge.ErrDenied)
	s.fails("CreateLabel", repo.CreateLabel(s.ctx, "new"), forge.ErrDenied)
	s.fails("Close", repo.Close(s.ctx, forge.IssueTarget(other)), forge.ErrDenied)
	s.fails("CreateIssue", try(repo.CreateIssue(s.ctx, forge.NewIssue{Title: "Labelled", Labels: []string{"bug"}})).err, forge.ErrDenied)
}

// loseWriteReplies lets each write through, and hangs up instead of answering.
func loseWriteReplies(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.Method == http.MethodGet {
		next.ServeHTTP(w, r)
		return
	}
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func testLostReply(s *scene) {
	on := forge.IssueTarget(s.writer.OpenIssue(Issue{Title: "Flaky"}))
	repo, proxy := s.proxied()
	try(repo.Info(s.ctx)).must(s) // only a connection that was used before tempts net/http to try again
	proxy.Intercept(loseWriteReplies)
	if try(repo.Comment(s.ctx, on, "Once")).err == nil {
		s.Error("a lost reply was no error")
	}
	equal(s, "comments", each(try(repo.Comments(s.ctx, on)).must(s), commentBody), []string{"Once"})
}

func testBlockers(s *scene) {
	n := s.writer.OpenIssue(Issue{Title: "Blocked"})
	equal(s, "Blockers of a new issue", try(s.repo.Blockers(s.ctx, n)).must(s), nil)
	equal(s, "Dependents of a new issue", try(s.repo.Dependents(s.ctx, n)).must(s), nil)
	if !s.host.Features().NativeBlockers {
		return
	}
	path, elsewhere := s.project.Path(), s.host.NewProject(s)
	near, far := s.writer.OpenIssue(Issue{Title: "Near"}), elsewhere.As(Writer).OpenIssue(Issue{Title: "Far"})
	s.writer.Block(n, path, near)
	s.writer.Block(n, elsewhere.Path(), far)
	s.ok(s.repo.Close(s.ctx, forge.IssueTarget(near)))
	got := try(s.repo.Blockers(s.ctx, n)).must(s)
	slices.SortFunc(got, func(a, b forge.Link) int { return a.Closed.Compare(b.Closed) })
	equal(s, "Blockers", got, []forge.Link{
		{Path: elsewhere.Path(), Number: far, Open: true},
		{Path: path, Number: near, Closed: s.issue(near).Closed},
	})
	blocked := []forge.Link{{Path: path, Number: n, Open: true}}
	equal(s, "Dependents", try(s.repo.Dependents(s.ctx, near)).must(s), blocked)
	equal(s, "Dependents from elsewhere", try(elsewhere.As(Bot).Repo().Dependents(s.ctx, far)).must(s), blocked)
	equal(s, "Blockers of a blocker", try(s.repo.Blockers(s.ctx, near)).must(s), nil)
}

func testHiddenBlocker(s *scene) {
	secret := s.host.NewProject(s)
	hider, ok := secret.(Hider)
	if !ok || !s.host.Features().NativeBlockers {
		s.Skip("this forge does not show blockers that cannot be read")
	}
	n := s.writer.OpenIssue(Issue{Title: "Blocked"})
	s.project.As(Owner).Block(n, secret.Path(), secret.As(Owner).OpenIssue(Issue{Title: "Secret"}))
	hider.Hide()
	s.fails("a hidden project", try(secret.As(Bot).Repo().Info(s.ctx)).err, forge.ErrNotFound)
	equal(s, "Blockers", try(s.repo.Blockers(s.ctx, n)).must(s), []forge.Link{{Open: true}})
}
