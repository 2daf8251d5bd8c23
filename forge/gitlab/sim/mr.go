package sim

import (
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"minh/forge"
)

type mergeRequest struct {
	source             *Project
	branch, base, head string
	versions           []*version
	checked, conflict  bool
	approvers          []*user
	reviewers          []*reviewer
	objectors          []*user // their requests for changes stand
	mergeCommit        string
	mergedBy           *user
}

type version struct {
	id   int64
	head string
	at   time.Time
}

var draftTitle = regexp.MustCompile(`(?i)^\s*(\[draft\]|\(draft\)|draft:)`)

func (it *item) draft() bool { return draftTitle.MatchString(it.title) }

func (it *item) ref(name string) string {
	return fmt.Sprintf("refs/merge-requests/%d/%s", it.iid, name)
}

func (p *Project) openMR(now act, source *Project, mr forge.NewMR) (it *item, err error) {
	if err := checkTitle(mr.Title); err != nil {
		return nil, err
	}
	if !source.allows(now.by, Developer) {
		return nil, refuse(http.StatusForbidden)
	}
	var commands []command
	err = source.withRepo(func() error {
		head := source.branches[mr.Branch]
		if head == "" || p.branches[mr.Base] == "" || source == p && mr.Branch == mr.Base {
			return invalid("source_branch or target_branch does not exist, or they are the same")
		}
		for _, other := range p.mrs {
			if other.state == opened && other.mr.source == source && other.mr.branch == mr.Branch && other.mr.base == mr.Base {
				return &Error{http.StatusConflict, fmt.Sprintf("Another open merge request already exists for this source branch: !%d", other.iid)}
			}
		}
		it = p.newItem(now, len(p.mrs)+1, mr.Title)
		it.mr = &mergeRequest{source: source, branch: mr.Branch, base: mr.Base}
		if err := it.setHead(now, head); err != nil {
			return err
		}
		p.mrs = append(p.mrs, it)
		_, commands = it.apply(now, edit{body: &mr.Body})
		it.mention(it.title)
		it.announce(now, "open", nil)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = it.check()
	it.run(now, commands)
	return it, err
}

func (it *item) setHead(now act, commit string) error {
	args := []string{"update-ref", it.ref("head"), commit}
	if it.mr.source != it.p {
		args = []string{"fetch", "--quiet", it.mr.source.dir(), "+refs/heads/" + it.mr.branch + ":" + it.ref("head")}
	}
	if _, err := it.p.git(args...); err != nil {
		return err
	}
	s := it.p.s
	it.mr.head, it.mr.checked = commit, false
	it.mr.versions = append(it.mr.versions, &version{s.nextID(), commit, now.at})
	head := Head{it.p, it.iid, it.mr.branch, commit}
	for _, f := range s.onHead {
		s.background(0, func() { f(head) })
	}
	return nil
}

func (it *item) pushed(now act, commit string) error {
	before := it.mr.head
	added, err := it.mr.source.git("log", "--reverse", "--format=%h - %s", "--abbrev=8", before+".."+commit)
	if err != nil {
		return err
	}
	if err := it.setHead(now, commit); err != nil {
		return err
	}
	if added != "" { // a branch that is only wound back gets no note
		lines, noun := strings.Split(html.EscapeString(added), "\n"), "commits"
		if len(lines) == 1 {
			noun = "commit"
		}
		it.systemNote(now, fmt.Sprintf("added %d %s\n\n<ul><li>%s</li></ul>\n\n[Compare with previous version](%s/diffs?start_sha=%s)",
			len(lines), noun, strings.Join(lines, "</li><li>"), it.webURL(), before))
	}
	if it.p.s.premium() && it.p.settings.ResetApprovals {
		it.mr.approvers = nil
	}
	it.save(now.at)
	it.announce(now, "update", object{"oldrev": before})
	return nil
}

// check finds out whether the MR conflicts. That moves no updated_at and sends no webhook.
func (it *item) check() error {
	if it.mr.checked || it.state != opened {
		return nil
	}
	return it.p.withRepo(func() error {
		_, err := it.p.mergeTree(it.p.branches[it.mr.base], it.mr.head)
		if err != nil && !errors.Is(err, errConflict) {
			return err
		}
		it.mr.checked, it.mr.conflict = true, err != nil
		return nil
	})
}

// mergeStatus names one obstacle only.
func (it *item) mergeStatus() string {
	switch {
	case it.state != opened:
		return "not_open"
	case !it.mr.checked:
		return "unchecked"
	case it.draft():
		return "draft_status"
	case it.p.s.premium() && len(it.mr.objectors) > 0:
		return requestedChanges
	case it.mr.conflict:
		return "conflict"
	case !it.p.settings.RequirePipeline:
		return "mergeable"
	}
	if pl := it.headPipeline(); pl != nil && pl.tests == it.mr.head {
		switch pl.status() {
		case "success":
			return "mergeable"
		case "pending", "running":
			return "ci_still_running"
		}
	}
	return "ci_must_pass"
}

type mergeOptions struct {
	commit               string
	squash, removeBranch bool
}

func (it *item) merge(now act, opts mergeOptions) error {
	p, mr := it.p, it.mr
	err := p.withRepo(func() error {
		switch {
		case !p.mayPush(now.by, mr.base):
			return refuse(http.StatusUnauthorized)
		case opts.commit != "" && opts.commit != mr.head:
			return &Error{http.StatusConflict, "SHA does not match HEAD of source branch: " + mr.head}
		case it.mergeStatus() != "mergeable":
			return refuse(http.StatusMethodNotAllowed)
		}
		messages, err := p.git("log", "--format=%B", p.branches[mr.base]+".."+mr.head)
		if err != nil {
			return err
		}
		commit, err := it.mergeInto("refs/heads/"+mr.base, opts.squash)
		if err != nil {
			return &Error{http.StatusUnprocessableEntity, "Branch cannot be merged"}
		}
		mr.mergeCommit, mr.mergedBy = commit, now.by
		it.setState(now, merged, "merge")
		if mr.base == defaultBranch {
			it.closeIssues(now, messages)
		}
		if err := p.moved(now, mr.base, commit); err != nil || !opts.removeBranch || !mr.source.mayPush(now.by, mr.branch) {
			return err
		}
		return mr.source.deleteBranch(now, mr.branch)
	})
	return errors.Join(err, it.check())
}

// mergeInto merges the head with the target branch, and points a ref at the result.
func (it *item) mergeInto(ref string, squash bool) (string, error) {
	p, target := it.p, it.p.branches[it.mr.base]
	tree, err := p.mergeTree(target, it.mr.head)
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "-m", it.title, "-p", target}
	if !squash {
		args = append(args, "-p", it.mr.head)
	}
	commit, err := p.git(args...)
	if err != nil {
		return "", err
	}
	_, err = p.git("update-ref", ref, commit)
	return commit, err
}

func (p *Project) deleteBranch(now act, branch string) error {
	if _, err := p.git("update-ref", "-d", "refs/heads/"+branch); err != nil {
		return err
	}
	return p.moved(now, branch, "")
}

// hadHead reports whether a commit is or was the MR's head.
func (mr *mergeRequest) hadHead(commit string) bool {
	return slices.ContainsFunc(mr.versions, func(v *version) bool { return v.head == commit })
}
