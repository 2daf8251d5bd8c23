package sim

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// search filters, orders and pages issues or MRs.
func (c *call) search(items []*item) ([]*item, error) {
	createdAfter, errCreated := c.time("created_after", time.RFC3339)
	updatedAfter, errUpdated := c.time("updated_after", time.RFC3339)
	if err := errors.Join(errCreated, errUpdated); err != nil {
		return nil, err
	}
	state, issueType, branch := cmp.Or(c.get("state"), "all"), c.get("issue_type"), c.get("source_branch")
	author, assignee, labels, iids := c.get("author_username"), c.get("assignee_username"), c.list("labels"), c.list("iids")
	found := where(items, func(it *item) bool {
		return it != nil && !it.updated.Before(updatedAfter) && !it.created.Before(createdAfter) &&
			(state == "all" || it.state == state) &&
			(issueType == "" || it.issueType == issueType) &&
			(branch == "" || it.mr.branch == branch) &&
			(author == "" || strings.EqualFold(it.author.name, author)) &&
			(assignee == "" || slices.Contains(it.assignees, c.s.users[strings.ToLower(assignee)])) &&
			(len(iids) == 0 || slices.Contains(iids, strconv.Itoa(it.iid))) &&
			len(without(labels, it.labels)) == 0 && it.visibleTo(c.by)
	})
	byUpdate := c.get("order_by") == "updated_at"
	return page(c, sorted(c, found, func(it *item) (time.Time, int64) {
		if byUpdate {
			return it.updated, it.id
		}
		return it.created, it.id
	})), nil
}

func listIssues(c *call) (any, error) {
	found, err := c.search(c.p.issues)
	return each(found, (*item).showIssue), err
}

func createIssue(c *call) (any, error) {
	it, err := c.p.openIssue(c.act, Issue{
		Title: c.get("title"), Body: c.get("description"), Labels: c.list("labels"),
		Confidential: c.flag("confidential"), Type: c.get("issue_type"),
	}, *cmp.Or(c.users("assignee_ids"), new([]*user)))
	if err != nil {
		return nil, err
	}
	return it.showIssue(), nil
}

func getIssue(c *call) (any, error) { return c.it.showIssue(), nil }

func (c *call) update() error {
	if len(c.params) == 0 {
		return invalid("at least one parameter must be provided")
	}
	e := edit{
		title: c.optional("title"), body: c.optional("description"), event: c.get("state_event"),
		add: c.list("add_labels"), remove: c.list("remove_labels"),
		assignees: c.users("assignee_ids"), reviewers: c.users("reviewer_ids"),
	}
	if c.params.Has("labels") {
		e.labels = new(c.list("labels"))
	}
	if c.params.Has("confidential") {
		e.confidential = new(c.flag("confidential"))
	}
	return c.it.update(c.act, e)
}

func updateIssue(c *call) (any, error) {
	err := c.update()
	return c.it.showIssue(), err
}

func deleteIssue(c *call) (any, error) {
	c.it.delete()
	return nil, nil
}

func listLinks(c *call) (any, error) {
	return each(where(c.it.links, func(l link) bool { return l.to.visibleTo(c.by) }), func(l link) issueBody {
		body := l.to.showIssue()
		body.LinkType = l.kind
		return body
	}), nil
}

func createLink(c *call) (any, error) {
	in, kind := c.s.project(c.get("target_project_id")), cmp.Or(c.get("link_type"), "relates_to")
	if in == nil {
		return nil, missing("Project")
	}
	err := c.it.link(c.act, in, c.number("target_issue_iid"), kind)
	return object{"source_issue": c.it.showIssue(), "link_type": kind}, err
}

func listRelatedMRs(c *call) (any, error) {
	return each(page(c, where(c.it.mentionedBy, func(mr *item) bool { return mr.visibleTo(c.by) })), (*item).showWholeMR), nil
}

func listStateEvents(c *call) (any, error) {
	return each(page(c, c.it.stateEvents), func(e *event) object {
		return object{"id": e.id, "user": c.s.showUser(e.by), "created_at": restTime(e.at), "resource_id": c.it.id, "state": e.what}
	}), nil
}

func listLabelEvents(c *call) (any, error) {
	return each(page(c, c.it.labelEvents), func(e *event) object {
		return object{"id": e.id, "user": c.s.showUser(e.by), "created_at": restTime(e.at), "resource_id": c.it.id, "action": e.what, "label": showLabel(e.label)}
	}), nil
}

// pageNotes drops what the caller may not read only after paging, so a short page need not be the last.
func (c *call) pageNotes(notes []*note) []*note {
	notes = page(c, sorted(c, notes, func(n *note) (time.Time, int64) { return n.created, n.id }))
	return where(notes, func(n *note) bool { return n.visibleTo(c.by) })
}

func listNotes(c *call) (any, error) {
	filter := c.get("activity_filter")
	return each(c.pageNotes(where(c.it.notes, func(n *note) bool {
		return n.system && filter != "only_comments" || !n.system && filter != "only_activity"
	})), (*note).show), nil
}

// listEvents knows only comments. The day that `after` names is left out, and so, from the target
// type "note", are comments in threads.
func listEvents(c *call) (any, error) {
	day, err := c.time("after", time.DateOnly)
	start, action, target := day.AddDate(0, 0, 1), c.get("action"), c.get("target_type")
	return each(c.pageNotes(where(c.p.comments, func(n *note) bool {
		return !n.created.Before(start) && (action == "" || action == "commented") && (target == "" || target == "note" && n.kind == "")
	})), func(n *note) object {
		return object{
			"id": n.id, "project_id": c.p.id, "action_name": "commented on", "target_id": n.id, "target_iid": n.id,
			"target_type": cmp.Or(n.kind, "Note"), "target_title": n.on.title, "created_at": restTime(n.created),
			"author": c.s.showUser(n.author), "author_username": n.author.name, "note": n.show(),
		}
	}), err
}

func createNote(c *call) (any, error) {
	n, err := c.it.comment(c.act, Note{Body: c.get("body"), Internal: c.flag("internal")}, "")
	if n == nil {
		c.status = http.StatusAccepted
		return object{"commands_changes": object{}, "summary": []string{}}, err
	}
	return n.show(), nil
}

func createDiscussion(c *call) (any, error) {
	position := gjson.Parse(c.get("position"))
	n, err := c.it.comment(c.act, Note{Body: c.get("body"), Path: position.Get("new_path").Str, Line: int(position.Get("new_line").Int())}, "DiscussionNote")
	if n == nil {
		return nil, cmp.Or(err, refuse(http.StatusBadRequest))
	}
	return object{"id": formatID(n.id), "individual_note": false, "notes": []object{n.show()}}, nil
}

// ownNote finds a note that the caller may change.
func (c *call) ownNote() (*note, error) {
	i := slices.IndexFunc(c.it.notes, func(n *note) bool { return n.id == c.pathID("note_id") && n.visibleTo(c.by) })
	if i < 0 {
		return nil, missing("Note")
	}
	n := c.it.notes[i]
	if n.system || n.author != c.by && !c.p.allows(c.by, Maintainer) {
		return nil, refuse(http.StatusForbidden)
	}
	return n, nil
}

func updateNote(c *call) (any, error) {
	n, err := c.ownNote()
	if err != nil {
		return nil, err
	}
	n.edit(c.act, c.get("body"))
	return n.show(), nil
}

func deleteNote(c *call) (any, error) {
	n, err := c.ownNote()
	c.it.notes, c.p.comments = without(c.it.notes, []*note{n}), without(c.p.comments, []*note{n})
	return nil, err
}
