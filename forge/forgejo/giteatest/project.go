package giteatest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"code.gitea.io/sdk/gitea"

	"minh/forge"
	"minh/forge/forgetest"
)

const (
	owner      = forgetest.Owner
	mainBranch = "main"
)

type project struct {
	t      testing.TB
	server *Server
	name   string

	mu     sync.Mutex
	labels map[string]int64
}

// NewProject makes a public project of Owner's.
func (s *Server) NewProject(t testing.TB) forgetest.Project {
	t.Helper()
	p := &project{t: t, server: s, name: fmt.Sprint("project-", s.projects.Add(1)), labels: map[string]int64{}}
	admin := s.SDK(owner)
	p.did(admin.CreateRepo(gitea.CreateRepoOption{Name: p.name, AutoInit: true, Readme: "Default", DefaultBranch: mainBranch}))
	for _, account := range writers() {
		p.sent(admin.AddCollaborator(owner, p.name, account, gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)}))
	}
	return p
}

func writers() []string {
	return []string{forgetest.Bot, forgetest.Writer, forgetest.Agent, forgetest.Designer}
}

func (p *project) Path() string { return owner + "/" + p.name }

func (p *project) As(account string) forgetest.Actor {
	return &actor{project: p, account: account, sdk: p.server.SDK(account)}
}

func (p *project) Hide() {
	p.t.Helper()
	admin := p.server.SDK(owner)
	p.did(admin.EditRepo(owner, p.name, gitea.EditRepoOption{Private: new(true)}))
	for _, account := range writers() {
		p.sent(admin.DeleteCollaborator(owner, p.name, account))
	}
}

// ok, sent and did end the test if a call failed. They differ in what the call returns.
func (p *project) ok(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", p.Path(), err)
	}
}

func (p *project) sent(_ *gitea.Response, err error)       { p.t.Helper(); p.ok(err) }
func (p *project) did(_ any, _ *gitea.Response, err error) { p.t.Helper(); p.ok(err) }

// labelIDs has Owner create the labels that are missing.
func (p *project) labelIDs(names ...string) (ids []int64) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	admin := p.As(owner).(*actor)
	for _, name := range names {
		key := strings.ToLower(name)
		if p.labels[key] == 0 {
			p.ok(admin.Repo().CreateLabel(context.Background(), name))
			labels, _, err := admin.sdk.ListRepoLabels(owner, p.name, gitea.ListLabelsOptions{ListOptions: gitea.ListOptions{PageSize: 50}})
			p.ok(err)
			for _, label := range labels {
				p.labels[strings.ToLower(label.Name)] = label.ID
			}
		}
		if p.labels[key] == 0 {
			p.t.Fatalf("%s has too many labels to find %q", p.Path(), name)
		}
		ids = append(ids, p.labels[key])
	}
	return ids
}

type actor struct {
	*project
	account string
	sdk     *gitea.Client
}

func (a *actor) Repo() forge.Repo {
	return a.server.Client(a.server.URL(), a.server.Token(a.account)).Repo(a.Path())
}

func (a *actor) OpenIssue(issue forgetest.Issue) int {
	a.t.Helper()
	created, _, err := a.sdk.CreateIssue(owner, a.name, gitea.CreateIssueOption{
		Title: issue.Title, Body: issue.Body, Assignees: issue.Assignees, Labels: a.labelIDs(issue.Labels...),
	})
	a.ok(err)
	return int(created.Index)
}

func (a *actor) EditIssue(n int, title, body string) {
	a.t.Helper()
	a.did(a.sdk.EditIssue(owner, a.name, int64(n), gitea.EditIssueOption{Title: title, Body: &body}))
}

func (a *actor) Reopen(t forge.Target) {
	a.t.Helper()
	a.did(a.sdk.EditIssue(owner, a.name, int64(t.Number), gitea.EditIssueOption{State: new(gitea.StateOpen)}))
}

// DeleteIssue is done by Owner, as Dismiss and Protect are, since nobody else may.
func (a *actor) DeleteIssue(n int) {
	a.t.Helper()
	a.sent(a.server.SDK(owner).DeleteIssue(owner, a.name, int64(n)))
}

// Block does without the SDK, which cannot name the blocker's project.
func (a *actor) Block(issue int, blockerPath string, blocker int) {
	a.t.Helper()
	blockerOwner, blockerName, _ := strings.Cut(blockerPath, "/")
	body, err := json.Marshal(map[string]any{"owner": blockerOwner, "repo": blockerName, "index": blocker})
	a.ok(err)
	req, err := http.NewRequest(http.MethodPost, fmt.Sprintf("%s/api/v1/repos/%s/issues/%d/dependencies", a.server.url, a.Path(), issue), bytes.NewReader(body))
	a.ok(err)
	req.Header = http.Header{"Authorization": {"token " + a.server.Token(a.account).Reveal()}, "Content-Type": {"application/json"}}
	resp, err := a.server.http.Do(req)
	a.ok(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		reason, _ := io.ReadAll(resp.Body)
		a.t.Fatalf("blocking %s#%d: %s: %s", a.Path(), issue, resp.Status, reason)
	}
}

func (a *actor) DeleteComment(_ forge.Target, id int64) {
	a.t.Helper()
	a.sent(a.sdk.DeleteIssueComment(owner, a.name, id))
}

func (a *actor) Push(branch string, files map[string]string) string {
	a.t.Helper()
	return a.commit(owner, branch, files)
}

// commit writes to the copy of the project that belongs to holder.
func (a *actor) commit(holder, branch string, files map[string]string) string {
	a.t.Helper()
	change := gitea.ChangeFilesOptions{Message: "Change some files", Branch: branch}
	if _, resp, err := a.sdk.GetRepoBranch(holder, a.name, branch); !a.found(resp, err) {
		change.Branch, change.NewBranch = mainBranch, branch
	}
	for path, content := range files {
		file := &gitea.ChangeFileOperation{Operation: "create", Path: path, Content: base64.StdEncoding.EncodeToString([]byte(content))}
		if old, resp, err := a.sdk.GetContents(holder, a.name, change.Branch, path); a.found(resp, err) {
			file.Operation, file.SHA = "update", old.SHA
		}
		if content == "" {
			file.Operation = "delete"
		}
		change.Files = append(change.Files, file)
	}
	result, _, err := a.sdk.ChangeFiles(holder, a.name, change)
	a.ok(err)
	return result.Commit.SHA
}

func (a *actor) found(resp *gitea.Response, err error) bool {
	a.t.Helper()
	if resp != nil && resp.StatusCode == http.StatusNotFound {
		return false
	}
	a.ok(err)
	return true
}

func (a *actor) OpenForkMR(mr forge.NewMR, files map[string]string) int {
	a.t.Helper()
	if _, resp, err := a.sdk.GetRepo(a.account, a.name); !a.found(resp, err) {
		a.did(a.sdk.CreateFork(owner, a.name, gitea.CreateForkOption{}))
	}
	a.commit(a.account, mr.Branch, files)
	mr.Branch = a.account + ":" + mr.Branch
	created, err := a.Repo().CreateMR(context.Background(), mr)
	a.ok(err)
	return created.Number
}

func (a *actor) EditMR(n int, title, body string) {
	a.t.Helper()
	a.did(a.sdk.EditPullRequest(owner, a.name, int64(n), gitea.EditPullRequestOption{Title: title, Body: &body}))
}

func (a *actor) mr(n int) forge.MR {
	a.t.Helper()
	mr, err := a.Repo().MR(context.Background(), n)
	a.ok(err)
	return mr
}

func (a *actor) SetDraft(n int, draft bool) {
	a.t.Helper()
	mr := a.mr(n)
	title := strings.TrimPrefix(mr.Title, "WIP: ")
	if draft {
		title = "WIP: " + title
	}
	a.EditMR(n, title, mr.Body)
}

func (a *actor) LabelMR(n int, label string) {
	a.t.Helper()
	a.did(a.sdk.AddIssueLabels(owner, a.name, int64(n), gitea.IssueLabelsOption{Labels: a.labelIDs(label)}))
}

// Approve names the head, since just after a push Gitea would assume the one before.
func (a *actor) Approve(n int) {
	a.t.Helper()
	a.did(a.sdk.CreatePullReview(owner, a.name, int64(n), gitea.CreatePullReviewOptions{State: gitea.ReviewStateApproved, CommitID: a.mr(n).Head}))
}

func (a *actor) RequestChanges(n int, remarks ...forge.Remark) {
	a.t.Helper()
	review := gitea.CreatePullReviewOptions{State: gitea.ReviewStateRequestChanges, CommitID: a.mr(n).Head}
	var summary []string
	for _, remark := range remarks {
		if remark.Path == "" {
			summary = append(summary, remark.Body)
		} else {
			review.Comments = append(review.Comments, gitea.CreatePullReviewComment{Path: remark.Path, NewLineNum: int64(remark.Line), Body: remark.Body})
		}
	}
	if review.Body = strings.Join(summary, "\n\n"); review.Body == "" {
		review.Body = "Changes requested." // Gitea takes no request without words
	}
	a.did(a.sdk.CreatePullReview(owner, a.name, int64(n), review))
}

func (a *actor) Dismiss(n int, reviewer string) {
	a.t.Helper()
	reviews, _, err := a.sdk.ListPullReviews(owner, a.name, int64(n), gitea.ListPullReviewsOptions{ListOptions: gitea.ListOptions{Page: -1}})
	a.ok(err)
	verdicts := []gitea.ReviewStateType{gitea.ReviewStateApproved, gitea.ReviewStateRequestChanges}
	for _, review := range reviews {
		if slices.Contains(verdicts, review.State) && review.Reviewer.UserName == reviewer && !review.Dismissed {
			a.sent(a.server.SDK(owner).DismissPullReview(owner, a.name, int64(n), review.ID, gitea.DismissPullReviewOptions{Message: "Dismissed."}))
		}
	}
}

func (a *actor) Rerequest(n int, reviewer string) {
	a.t.Helper()
	a.sent(a.sdk.CreateReviewRequests(owner, a.name, int64(n), gitea.PullReviewRequestOptions{Reviewers: []string{reviewer}}))
}

func (a *actor) SetCheck(commit, name string, state forgetest.Check) {
	a.t.Helper()
	a.did(a.sdk.CreateStatus(owner, a.name, commit, gitea.CreateStatusOption{Context: name, State: gitea.StatusState(state), Description: name + ": " + string(state)}))
}

func (a *actor) Protect() {
	a.t.Helper()
	a.did(a.server.SDK(owner).CreateBranchProtection(owner, a.name, gitea.CreateBranchProtectionOption{
		RuleName:   mainBranch,
		EnablePush: true, EnablePushWhitelist: true, PushWhitelistUsernames: []string{owner},
		EnableMergeWhitelist: true, MergeWhitelistUsernames: []string{owner},
	}))
}
