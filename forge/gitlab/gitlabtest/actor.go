package gitlabtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge"
	"minh/forge/forgetest"
)

const mainBranch = "main"

type project struct {
	s    *Server
	t    testing.TB
	path string
	id   int64
}

func (p *project) Path() string { return p.path }

func (p *project) As(name string) forgetest.Actor {
	p.t.Helper()
	if _, ok := p.s.accounts[name]; !ok {
		p.t.Fatalf("there is no account %q", name)
	}
	return actor{p, name, p.s.accounts[name].api}
}

type actor struct {
	*project
	name string
	api  *api.Client
}

// reply is what the library returned, so that success can be insisted on within one expression.
type reply[T any] struct {
	value T
	err   error
}

func try[T any](value T, _ *api.Response, err error) reply[T] { return reply[T]{value, err} }

func (r reply[T]) must(a actor) T {
	a.t.Helper()
	a.done(nil, r.err)
	return r.value
}

func (a actor) done(_ *api.Response, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("as %s in %s: %v", a.name, a.path, err)
	}
}

func (a actor) Repo() forge.Repo { return a.s.Client(a.s.url, a.s.Token(a.name)).Repo(a.path) }

func (a actor) OpenIssue(issue forgetest.Issue) int {
	ids := []int64{}
	for _, name := range issue.Assignees {
		ids = append(ids, a.s.accounts[name].id)
	}
	return int(try(a.api.Issues.CreateIssue(a.id, &api.CreateIssueOptions{
		Title: &issue.Title, Description: &issue.Body, Labels: new(api.LabelOptions(issue.Labels)), AssigneeIDs: &ids,
	})).must(a).IID)
}

func (a actor) EditIssue(n int, title, body string) {
	try(a.api.Issues.UpdateIssue(a.id, int64(n), &api.UpdateIssueOptions{Title: &title, Description: &body})).must(a)
}

func (a actor) Reopen(t forge.Target) {
	if t.Kind == forge.KindMR {
		a.updateMR(t.Number, api.UpdateMergeRequestOptions{StateEvent: new("reopen")})
		return
	}
	try(a.api.Issues.UpdateIssue(a.id, int64(t.Number), &api.UpdateIssueOptions{StateEvent: new("reopen")})).must(a)
}

func (a actor) DeleteIssue(n int) { a.done(a.api.Issues.DeleteIssue(a.id, int64(n))) }

func (a actor) Block(issue int, blockerPath string, blocker int) {
	try(a.api.IssueLinks.CreateIssueLink(a.id, int64(issue), &api.CreateIssueLinkOptions{
		TargetProjectID: &blockerPath, TargetIssueIID: new(fmt.Sprint(blocker)), LinkType: new("is_blocked_by"),
	})).must(a)
}

func (a actor) DeleteComment(on forge.Target, id int64) {
	if on.Kind == forge.KindMR {
		a.done(a.api.Notes.DeleteMergeRequestNote(a.id, int64(on.Number), id))
		return
	}
	a.done(a.api.Notes.DeleteIssueNote(a.id, int64(on.Number), id))
}

func (a actor) Push(branch string, files map[string]string) string {
	return a.push(a.id, branch, files)
}

func (a actor) push(projectID int64, branch string, files map[string]string) string {
	options, from := &api.CreateCommitOptions{Branch: &branch, CommitMessage: new("Change " + branch)}, branch
	if !a.exists(try(a.api.Branches.GetBranch(projectID, branch)).err) {
		options.StartBranch, from = new(mainBranch), mainBranch
	}
	for name, content := range files {
		action := api.FileCreate
		if content == "" {
			action = api.FileDelete
		} else if a.exists(try(a.api.RepositoryFiles.GetRawFile(projectID, name, &api.GetRawFileOptions{Ref: &from})).err) {
			action = api.FileUpdate
		}
		options.Actions = append(options.Actions, &api.CommitActionOptions{Action: &action, FilePath: &name, Content: &content})
	}
	return try(a.api.Commits.CreateCommit(projectID, options)).must(a).ID
}

// exists reads the error of a look-up.
func (a actor) exists(err error) bool {
	if errors.Is(err, api.ErrNotFound) {
		return false
	}
	a.done(nil, err)
	return true
}

func (a actor) OpenForkMR(mr forge.NewMR, files map[string]string) int {
	name := "fork-" + strings.ToLower(rand.Text()[:8])
	fork := try(a.api.Projects.ForkProject(a.id, &api.ForkProjectOptions{Name: &name, Path: &name})).must(a)
	await(a.t, "the fork is ready", func() error { return try(a.api.Branches.GetBranch(fork.ID, mainBranch)).err })
	a.push(fork.ID, mr.Branch, files)
	return int(try(a.api.MergeRequests.CreateMergeRequest(fork.ID, &api.CreateMergeRequestOptions{
		Title: &mr.Title, Description: &mr.Body, SourceBranch: &mr.Branch, TargetBranch: &mr.Base, TargetProjectID: &a.id,
	})).must(a).IID)
}

func (a actor) mr(n int) *api.MergeRequest {
	return try(a.api.MergeRequests.GetMergeRequest(a.id, int64(n), nil)).must(a)
}

func (a actor) updateMR(n int, options api.UpdateMergeRequestOptions) {
	try(a.api.MergeRequests.UpdateMergeRequest(a.id, int64(n), &options)).must(a)
}

func (a actor) EditMR(n int, title, body string) {
	a.updateMR(n, api.UpdateMergeRequestOptions{Title: &title, Description: &body})
}

func (a actor) SetDraft(n int, draft bool) {
	title := strings.TrimPrefix(a.mr(n).Title, "Draft: ")
	if draft {
		title = "Draft: " + title
	}
	a.updateMR(n, api.UpdateMergeRequestOptions{Title: &title})
}

func (a actor) LabelMR(n int, label string) {
	a.updateMR(n, api.UpdateMergeRequestOptions{AddLabels: &api.LabelOptions{label}})
}

// unapprove takes back an account's approval, if it has given one. Only the account itself can.
func (a actor) unapprove(n int, name string) {
	_, err := a.s.accounts[name].api.MergeRequestApprovals.UnapproveMergeRequest(a.id, int64(n))
	a.exists(err)
}

func (a actor) Approve(n int) {
	a.unapprove(n, a.name) // GitLab refuses a second approval
	try(a.api.MergeRequestApprovals.ApproveMergeRequest(a.id, int64(n), nil)).must(a)
}

func (a actor) say(n int, body string) {
	try(a.api.Notes.CreateMergeRequestNote(a.id, int64(n), &api.CreateMergeRequestNoteOptions{Body: &body})).must(a)
}

// RequestChanges uses quick actions, since REST has no call for it.
func (a actor) RequestChanges(n int, remarks ...forge.Remark) {
	a.say(n, "/assign_reviewer @"+a.name)
	for _, remark := range remarks {
		if remark.Path == "" {
			a.say(n, remark.Body)
			continue
		}
		diff := try(a.api.MergeRequests.GetMergeRequestDiffVersions(a.id, int64(n), nil)).must(a)[0]
		try(a.api.Discussions.CreateMergeRequestDiscussion(a.id, int64(n), &api.CreateMergeRequestDiscussionOptions{
			Body: &remark.Body,
			Position: &api.PositionOptions{
				PositionType: new("text"), BaseSHA: &diff.BaseCommitSHA, StartSHA: &diff.StartCommitSHA, HeadSHA: &diff.HeadCommitSHA,
				OldPath: &remark.Path, NewPath: &remark.Path, NewLine: new(int64(remark.Line)),
			},
		})).must(a)
	}
	a.say(n, "/submit_review requested_changes")
}

func (a actor) Dismiss(n int, reviewer string) {
	a.unapprove(n, reviewer)
	others := []int64{}
	for _, u := range slices.DeleteFunc(a.mr(n).Reviewers, func(u *api.BasicUser) bool { return u.Username == reviewer }) {
		others = append(others, u.ID)
	}
	a.updateMR(n, api.UpdateMergeRequestOptions{ReviewerIDs: &others})
}

func (a actor) Rerequest(n int, reviewer string) { a.say(n, "/request_review @"+reviewer) }

func (a actor) SetCheck(commit, name string, check forgetest.Check) {
	state := api.BuildStateValue(check)
	if check == forgetest.Failed {
		state = api.Failed
	}
	try(a.api.Commits.SetCommitStatus(a.id, commit, &api.SetCommitStatusOptions{State: state, Name: &name})).must(a)
}

func (a actor) Protect() {
	try(a.s.accounts[forgetest.Owner].api.ProtectedBranches.ProtectRepositoryBranches(a.id, &api.ProtectRepositoryBranchesOptions{
		Name: new(mainBranch), PushAccessLevel: new(api.MaintainerPermissions), MergeAccessLevel: new(api.MaintainerPermissions),
	})).must(a)
}
