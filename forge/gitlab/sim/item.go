package sim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/forge"
)

const (
	opened = "opened"
	closed = "closed"
	merged = "merged"
)

// item is an issue or, with mr set, a merge request.
type item struct {
	p                        *Project
	id                       int64
	iid                      int
	title, body, state       string
	author                   *user
	labels                   []string
	assignees                []*user
	created, updated, ended  time.Time
	notes                    []*note
	stateEvents, labelEvents []*event

	issueType    string
	confidential bool
	links        []link
	mentionedBy  []*item

	mr *mergeRequest
}

type event struct {
	act
	id          int64
	what, label string
}

type link struct {
	to   *item
	kind string
}

func (p *Project) find(t forge.Target, u *user) (*item, error) {
	items := p.issues
	if t.Kind == forge.KindMR {
		items = p.mrs
	}
	if t.Number < 1 || t.Number > len(items) || !items[t.Number-1].visibleTo(u) {
		return nil, &Error{http.StatusNotFound, "404 Not found"}
	}
	return items[t.Number-1], nil
}

func (it *item) visibleTo(u *user) bool {
	return it != nil && it.p.visibleTo(u) &&
		(!it.confidential || u == it.author || it.p.allows(u, Reporter) || slices.Contains(it.assignees, u))
}

// managedBy reports whether an account may set labels and assignees.
func (it *item) managedBy(u *user) bool {
	return it.p.allows(u, Developer) || it.mr == nil && it.p.allows(u, Reporter)
}

func (it *item) editableBy(u *user) bool { return u == it.author || it.managedBy(u) }

func (it *item) webURL() string {
	if it.mr != nil {
		return it.p.webURL() + "/-/merge_requests/" + strconv.Itoa(it.iid)
	}
	return it.p.webURL() + "/-/issues/" + strconv.Itoa(it.iid)
}

// touch is how notes, labels and assignees move updated_at: not within a minute of its last move.
func (it *item) touch(at time.Time) {
	if at.Sub(it.updated) > time.Minute {
		it.updated = at
	}
}

// save is how a change to the record itself moves updated_at.
func (it *item) save(at time.Time) {
	if at.After(it.updated) {
		it.updated = at
	}
}

func (p *Project) newItem(now act, iid int, title string) *item {
	return &item{p: p, id: p.s.nextID(), iid: iid, title: strings.TrimSpace(title), state: opened, author: now.by, created: now.at, updated: now.at}
}

func (p *Project) openIssue(now act, issue Issue, assignees []*user) (*item, error) {
	if err := checkTitle(issue.Title); err != nil {
		return nil, err
	}
	it := p.newItem(now, len(p.issues)+1, issue.Title)
	it.issueType, it.confidential = cmp.Or(issue.Type, "issue"), issue.Confidential
	p.issues = append(p.issues, it)
	_, commands := it.apply(now, edit{body: &issue.Body, add: issue.Labels, assignees: &assignees})
	it.announce(now, "open", nil)
	it.run(now, commands)
	return it, nil
}

func checkTitle(title string) error {
	switch {
	case strings.TrimSpace(title) == "":
		return invalid("title can't be blank")
	case len([]rune(title)) > 255:
		return invalid("title is too long (maximum is 255 characters)")
	}
	return nil
}

// edit is a change to an item. What is nil or empty stays.
type edit struct {
	title, body          *string
	labels               *[]string
	add, remove          []string
	assignees, reviewers *[]*user
	confidential         *bool
	event                string
}

func (it *item) update(now act, e edit) error {
	if !it.editableBy(now.by) {
		return refuse(http.StatusForbidden)
	}
	if e.title != nil {
		if err := checkTitle(*e.title); err != nil {
			return err
		}
	}
	changed, commands := it.apply(now, e)
	if len(changed) > 0 {
		it.announce(now, "update", changed)
	}
	switch {
	case e.event == "close" && it.state == opened:
		it.setState(now, closed, "close")
	case e.event == "reopen" && it.state == closed:
		it.setState(now, "reopened", "reopen")
	}
	it.run(now, commands)
	return nil
}

// apply makes an edit, dropping in silence what the account may not set. It returns the changes as
// webhooks tell them, and the quick actions that it cut from the description.
func (it *item) apply(now act, e edit) (changed object, commands []command) {
	changed = object{}
	if e.title != nil && *e.title != it.title {
		changed["title"], it.title = change(it.title, *e.title), *e.title
	}
	if e.body != nil {
		var body string
		if body, commands = extractCommands(*e.body); body != it.body {
			changed["description"], it.body = change(it.body, body), body
		}
	}
	if e.confidential != nil && *e.confidential != it.confidential {
		changed["confidential"], it.confidential = change(it.confidential, *e.confidential), *e.confidential
	}
	if len(changed) > 0 {
		it.save(now.at)
		it.mention(it.title + "\n" + it.body)
	}
	if !it.managedBy(now.by) {
		return changed, commands
	}
	if before := it.labels; it.setLabels(now, e) {
		changed["labels"] = change(hookLabels(before), hookLabels(it.labels))
	}
	if before := it.assignees; e.assignees != nil && it.setAssignees(now, *e.assignees) {
		changed["assignees"] = change(each(before, it.p.s.showUser), each(it.assignees, it.p.s.showUser))
	}
	if e.reviewers != nil && it.mr != nil {
		it.setReviewers(now, *e.reviewers)
	}
	return changed, commands
}

func (it *item) setLabels(now act, e edit) bool {
	before, after := it.labels, slices.Clone(it.labels)
	if e.labels != nil {
		after, e.add = nil, slices.Concat(*e.labels, e.add)
	}
	for _, name := range e.add {
		if !slices.Contains(it.p.labels, name) {
			it.p.labels = append(it.p.labels, name)
		}
		after = slices.DeleteFunc(after, func(other string) bool {
			return other == name || it.p.s.premium() && scope(name) != "" && scope(name) == scope(other)
		})
		after = append(after, name)
	}
	after = without(after, e.remove)
	slices.Sort(after)
	if slices.Equal(before, after) {
		return false
	}
	for _, name := range without(before, after) {
		it.labelEvents = append(it.labelEvents, &event{now, it.p.s.nextID(), "remove", name})
	}
	for _, name := range without(after, before) {
		it.labelEvents = append(it.labelEvents, &event{now, it.p.s.nextID(), "add", name})
	}
	it.labels = after
	it.touch(now.at)
	return true
}

func scope(label string) string { return label[:max(strings.LastIndex(label, "::"), 0)] }

// seat keeps those who can see the project, and on Free only the first.
func (p *Project) seat(users []*user) []*user {
	if !p.s.premium() {
		users = users[:min(len(users), 1)]
	}
	var seated []*user
	for _, u := range users {
		if u != nil && p.visibleTo(u) && !slices.Contains(seated, u) {
			seated = append(seated, u)
		}
	}
	return seated
}

func (it *item) setAssignees(now act, users []*user) bool {
	users = it.p.seat(users)
	text := describeSwap("assigned to", "unassigned", it.assignees, users)
	if text == "" {
		return false
	}
	it.assignees = users
	it.systemNote(now, text)
	return true
}

// describeSwap words a change of people as system notes do, or returns "" if there is none.
func describeSwap(added, removed string, before, after []*user) string {
	var parts []string
	list := func(verb string, users []*user) {
		if len(users) > 0 {
			parts = append(parts, verb+" "+strings.Join(each(users, func(u *user) string { return "@" + u.name }), " and "))
		}
	}
	list(added, without(after, before))
	list(removed, without(before, after))
	return strings.Join(parts, " and ")
}

func (it *item) setState(now act, what, action string) {
	before := it.stateID()
	it.state, it.ended = what, now.at
	if what == "reopened" {
		it.state, it.ended = opened, time.Time{}
	}
	it.save(now.at)
	it.stateEvents = append(it.stateEvents, &event{now, it.p.s.nextID(), what, ""})
	it.announce(now, action, object{"state_id": change(before, it.stateID())})
}

func (it *item) stateID() int { return slices.Index([]string{opened, closed, merged}, it.state) + 1 }

func (it *item) link(now act, in *Project, iid int, kind string) error {
	other, err := in.find(forge.IssueTarget(iid), now.by)
	switch {
	case kind != "relates_to" && !it.p.s.premium():
		return invalid("link_type does not have a valid value")
	case err != nil:
		return err
	case !it.p.allows(now.by, Guest) || !in.allows(now.by, Guest):
		return refuse(http.StatusForbidden)
	case slices.ContainsFunc(it.links, func(l link) bool { return l.to == other }):
		return &Error{http.StatusConflict, "Issue(s) already assigned"}
	}
	reverse := map[string]string{"relates_to": "relates_to", "blocks": "is_blocked_by", "is_blocked_by": "blocks"}
	it.links, other.links = append(it.links, link{other, kind}), append(other.links, link{it, reverse[kind]})
	it.systemNote(now, "marked this issue as linked to #"+strconv.Itoa(other.iid))
	other.systemNote(now, "marked this issue as linked to #"+strconv.Itoa(it.iid))
	return nil
}

func (it *item) delete() {
	it.p.issues[it.iid-1] = nil
	it.p.comments = without(it.p.comments, it.notes)
	for _, l := range it.links {
		l.to.links = slices.DeleteFunc(l.to.links, func(back link) bool { return back.to == it })
	}
}

// each maps a list. The result is never nil, so that it is [] in JSON.
func each[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = f(v)
	}
	return out
}

func where[T any](list []T, keep func(T) bool) []T {
	var out []T
	for _, v := range list {
		if keep(v) {
			out = append(out, v)
		}
	}
	return out
}

func without[T comparable](list, drop []T) []T {
	return where(list, func(v T) bool { return !slices.Contains(drop, v) })
}
