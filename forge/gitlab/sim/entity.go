package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// object is a JSON body. The bodies that long lists are made of are structs, which encode faster.
type object map[string]any

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// restTime shows milliseconds, though times are kept and compared more finely.
func restTime(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.Format("2006-01-02T15:04:05.000Z"))
}

type userBody struct {
	ID        int64  `json:"id"`
	Username  string `json:"username"`
	Name      string `json:"name"`
	State     string `json:"state"`
	AvatarURL string `json:"avatar_url"`
	WebURL    string `json:"web_url"`
}

func (s *Server) showUser(u *user) *userBody {
	if u == nil {
		return nil
	}
	return &userBody{u.id, u.name, u.name, "active", s.url + "/avatar.png", s.url + "/" + u.name}
}

type itemBody struct {
	ID          int64       `json:"id"`
	IID         int         `json:"iid"`
	ProjectID   int64       `json:"project_id"`
	Title       string      `json:"title"`
	Description *string     `json:"description"`
	State       string      `json:"state"`
	CreatedAt   *string     `json:"created_at"`
	UpdatedAt   *string     `json:"updated_at"`
	ClosedAt    *string     `json:"closed_at"`
	Labels      []string    `json:"labels"`
	Milestone   *struct{}   `json:"milestone"`
	Author      *userBody   `json:"author"`
	Assignee    *userBody   `json:"assignee"`
	Assignees   []*userBody `json:"assignees"`
	Notes       int         `json:"user_notes_count"`
	Upvotes     int         `json:"upvotes"`
	Downvotes   int         `json:"downvotes"`
	WebURL      string      `json:"web_url"`
	References  struct {
		Short string `json:"short"`
		Full  string `json:"full"`
	} `json:"references"`
}

func (it *item) show(sigil string) itemBody {
	s := it.p.s
	b := itemBody{
		ID: it.id, IID: it.iid, ProjectID: it.p.id, Title: it.title, Description: orNull(it.body), State: it.state,
		CreatedAt: restTime(it.created), UpdatedAt: restTime(it.updated), Labels: append([]string{}, it.labels...),
		Author: s.showUser(it.author), Assignees: each(it.assignees, s.showUser), WebURL: it.webURL(),
		Notes: len(where(it.notes, func(n *note) bool { return !n.system })),
	}
	if it.state == closed {
		b.ClosedAt = restTime(it.ended)
	}
	if len(b.Assignees) > 0 {
		b.Assignee = b.Assignees[0]
	}
	b.References.Short = sigil + strconv.Itoa(it.iid)
	b.References.Full = it.p.path + b.References.Short
	return b
}

type issueBody struct {
	itemBody
	Confidential bool    `json:"confidential"`
	IssueType    string  `json:"issue_type"`
	DueDate      *string `json:"due_date"`
	LinkType     string  `json:"link_type,omitempty"`
}

func (it *item) showIssue() issueBody {
	return issueBody{itemBody: it.show("#"), Confidential: it.confidential, IssueType: it.issueType}
}

type mrBody struct {
	itemBody
	SourceBranch    string      `json:"source_branch"`
	TargetBranch    string      `json:"target_branch"`
	SourceProjectID int64       `json:"source_project_id"`
	TargetProjectID int64       `json:"target_project_id"`
	Reviewers       []*userBody `json:"reviewers"`
	Draft           bool        `json:"draft"`
	WorkInProgress  bool        `json:"work_in_progress"`
	SHA             string      `json:"sha"`
	MergeStatus     string      `json:"merge_status"`
	DetailedStatus  string      `json:"detailed_merge_status"`
	HasConflicts    bool        `json:"has_conflicts"`
	MergeCommit     *string     `json:"merge_commit_sha"`
	MergedAt        *string     `json:"merged_at"`
	MergeUser       *userBody   `json:"merge_user"`
	AutoMerge       bool        `json:"merge_when_pipeline_succeeds"`
	ShouldRemove    *bool       `json:"should_remove_source_branch"`
	ForceRemove     *bool       `json:"force_remove_source_branch"`
	Squash          bool        `json:"squash"`
}

func (it *item) showMR() mrBody {
	s, mr := it.p.s, it.mr
	b := mrBody{
		itemBody: it.show("!"), SourceBranch: mr.branch, TargetBranch: mr.base, SourceProjectID: mr.source.id, TargetProjectID: it.p.id,
		Reviewers: each(mr.reviewerAccounts(), s.showUser), Draft: it.draft(), WorkInProgress: it.draft(), SHA: mr.head,
		MergeStatus: "can_be_merged", DetailedStatus: it.mergeStatus(), MergeCommit: orNull(mr.mergeCommit), MergeUser: s.showUser(mr.mergedBy),
	}
	switch {
	case it.state == merged:
		b.MergedAt = restTime(it.ended)
	case !mr.checked:
		b.MergeStatus = "unchecked"
	case mr.conflict:
		b.MergeStatus, b.HasConflicts = "cannot_be_merged", true
	}
	return b
}

// wholeMRBody is an MR on its own. Lists leave the pipeline out.
type wholeMRBody struct {
	mrBody
	HeadPipeline object `json:"head_pipeline"`
}

func (it *item) showWholeMR() wholeMRBody {
	b := wholeMRBody{mrBody: it.showMR()}
	if pl := it.headPipeline(); pl != nil {
		b.HeadPipeline = pl.show()
	}
	return b
}

func (n *note) show() object {
	o := object{
		"id": n.id, "type": orNull(n.kind), "body": n.Body, "author": n.on.p.s.showUser(n.author),
		"created_at": restTime(n.created), "updated_at": restTime(n.updated), "system": n.system,
		"internal": n.Internal, "confidential": n.Internal, "project_id": n.on.p.id,
		"noteable_id": n.on.id, "noteable_iid": n.on.iid, "noteable_type": n.on.noteableType(), "resolvable": n.kind != "",
	}
	if n.Path != "" {
		o["position"] = object{"position_type": "text", "old_path": n.Path, "new_path": n.Path, "old_line": nil, "new_line": n.Line}
	}
	return o
}

func (pl *pipeline) show() object {
	return object{
		"id": pl.id, "project_id": pl.p.id, "sha": pl.commit, "ref": pl.ref, "status": pl.status(), "source": pl.source,
		"created_at": restTime(pl.created), "web_url": pl.p.webURL() + "/-/pipelines/" + formatID(pl.id),
	}
}

func (j *job) show() object {
	o := object{"id": j.id, "name": j.Name, "stage": "test", "status": j.Status, "allow_failure": j.AllowFailure, "ref": j.in.ref}
	if j.Status == "failed" {
		o["failure_reason"] = cmp.Or(j.Description, "script_failure")
	}
	return o
}

func (j *job) showStatus() object {
	return object{
		"id": j.id, "sha": j.in.commit, "ref": j.in.ref, "name": j.Name, "status": j.Status,
		"description": orNull(j.Description), "allow_failure": j.AllowFailure, "pipeline_id": j.in.id,
	}
}

func (p *Project) show(u *user) object {
	access := func(role Role) object {
		if role == 0 {
			return nil
		}
		return object{"access_level": role}
	}
	visibility := "public"
	if p.settings.Private {
		visibility = "private"
	}
	return object{
		"id": p.id, "name": p.name(), "path": p.name(), "path_with_namespace": p.path, "default_branch": defaultBranch,
		"visibility": visibility, "web_url": p.webURL(), "http_url_to_repo": p.webURL() + ".git", "import_status": "finished",
		"autoclose_referenced_issues": !p.settings.NoAutoClose, "only_allow_merge_if_pipeline_succeeds": p.settings.RequirePipeline,
		"permissions": object{"project_access": access(p.members[u]), "group_access": access(highest(u, p.memberships()[1:]))},
	}
}

func (s *Server) showHook(h *hook) object {
	o := object{"id": h.id, "url": h.URL, "alert_status": "executable", "signing_token_present": h.SigningToken != ""}
	if s.disabled(h) {
		o["alert_status"] = "temporarily_disabled"
	}
	for _, name := range triggerNames {
		o[name] = slices.Contains(h.triggers, name)
	}
	return o
}
