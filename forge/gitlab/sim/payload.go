package sim

import (
	"cmp"
	"path"
	"strings"
	"time"
)

// hookTime is the form that most, but not all, times in a webhook have.
func hookTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Format("2006-01-02 15:04:05 UTC")
}

func change[T any](previous, current T) object {
	return object{"previous": previous, "current": current}
}

func hookLabels(names []string) []object {
	return each(names, func(name string) object { return object{"title": name, "color": "#6699cc", "type": "ProjectLabel"} })
}

func (p *Project) name() string { return path.Base(p.path) }

func (p *Project) hookProject() object {
	return object{
		"id": p.id, "name": p.name(), "description": nil, "web_url": p.webURL(), "git_http_url": p.webURL() + ".git",
		"namespace": path.Base(path.Dir(p.path)), "path_with_namespace": p.path, "default_branch": defaultBranch,
	}
}

func (it *item) hookAttributes() object {
	o := object{
		"id": it.id, "iid": it.iid, "title": it.title, "description": orNull(it.body), "author_id": it.author.id,
		"state": it.state, "state_id": it.stateID(), "url": it.webURL(), "labels": hookLabels(it.labels),
		"created_at": hookTime(it.created), "updated_at": hookTime(it.updated),
		"assignee_ids": each(it.assignees, func(u *user) int64 { return u.id }),
	}
	mr := it.mr
	if mr == nil {
		o["project_id"], o["confidential"], o["closed_at"] = it.p.id, it.confidential, hookTime(it.ended)
		o["type"] = strings.ToUpper(it.issueType[:1]) + it.issueType[1:]
		return o
	}
	o["source_branch"], o["source_project_id"], o["source"] = mr.branch, mr.source.id, mr.source.hookProject()
	o["target_branch"], o["target_project_id"], o["target"] = mr.base, it.p.id, it.p.hookProject()
	o["draft"], o["detailed_merge_status"], o["merge_commit_sha"] = it.draft(), it.mergeStatus(), orNull(mr.mergeCommit)
	o["last_commit"] = object{"id": mr.head, "timestamp": it.updated.Format("2006-01-02T15:04:05-07:00")}
	return o
}

func (it *item) announce(now act, action string, changed object) {
	t, kind, eventType := onIssue, "issue", "issue"
	switch {
	case it.mr != nil:
		t, kind, eventType = onMR, "merge_request", "merge_request"
	case it.confidential:
		t, eventType = onConfidentialIssue, "confidential_issue"
	}
	if it.issueType == "task" {
		kind = "work_item"
	}
	it.p.fire(t, func() object {
		attributes, changes := it.hookAttributes(), object{}
		attributes["action"] = action
		for field, value := range changed {
			if field == "oldrev" { // it is told beside the changes
				attributes[field] = value
			} else {
				changes[field] = value
			}
		}
		o := object{
			"object_kind": kind, "event_type": eventType, "user": it.p.s.showUser(now.by),
			"object_attributes": attributes, "labels": hookLabels(it.labels), "changes": changes,
		}
		if len(it.assignees) > 0 {
			o["assignees"] = each(it.assignees, it.p.s.showUser)
		}
		return o
	})
}

func (it *item) noteableType() string {
	if it.mr != nil {
		return "MergeRequest"
	}
	return "Issue"
}

func (n *note) announce(now act, action string) {
	it, t, eventType, key := n.on, onNote, "note", "issue"
	if n.Internal || it.confidential {
		t, eventType = onConfidentialNote, "confidential_note"
	}
	if it.mr != nil {
		key = "merge_request"
	}
	it.p.fire(t, func() object {
		return object{
			"object_kind": "note", "event_type": eventType, "user": it.p.s.showUser(now.by), "project_id": it.p.id,
			key: it.hookAttributes(),
			"object_attributes": object{
				"id": n.id, "note": n.Body, "noteable_type": it.noteableType(), "noteable_id": it.id, "author_id": n.author.id,
				"created_at": hookTime(n.created), "updated_at": hookTime(n.updated), "system": false, "internal": n.Internal,
				"type": orNull(n.kind), "action": action, "url": it.webURL() + "#note_" + formatID(n.id),
			},
		}
	})
}

func (pl *pipeline) announce(now act) {
	pl.p.fire(onPipeline, func() object {
		ref, mr := pl.ref, object(nil)
		if it := pl.mr; it != nil {
			ref = it.mr.branch
			mr = object{
				"id": it.id, "iid": it.iid, "title": it.title, "state": it.state, "url": it.webURL(),
				"source_branch": ref, "source_project_id": it.mr.source.id, "target_branch": it.mr.base, "target_project_id": it.p.id,
			}
		}
		return object{
			"object_kind": "pipeline", "user": pl.p.s.showUser(now.by), "merge_request": mr,
			"commit": object{"id": pl.commit}, "builds": each(pl.jobs, (*job).show),
			"object_attributes": object{
				"id": pl.id, "ref": ref, "tag": false, "sha": pl.commit, "source": pl.source,
				"status": pl.status(), "created_at": hookTime(pl.created), "variables": []object{},
			},
		}
	})
}

func (p *Project) pushPayload(by *user, branch, before, after string) object {
	return object{
		"object_kind": "push", "event_name": "push", "ref": "refs/heads/" + branch, "project_id": p.id,
		"before": cmp.Or(before, noCommit), "after": cmp.Or(after, noCommit), "checkout_sha": orNull(after),
		"user_id": by.id, "user_name": by.name, "user_username": by.name, "commits": []object{},
	}
}

func (p *Project) announcePush(now act, branch, before, after string) {
	p.fire(onPush, func() object { return p.pushPayload(now.by, branch, before, after) })
}
