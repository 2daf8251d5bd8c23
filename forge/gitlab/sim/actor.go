package sim

import (
	"cmp"
	"time"

	"minh/forge"
)

// Actor is an account at work in a project. Accounts and labels are made as they are named.
type Actor struct {
	p    *Project
	name string
	at   time.Time
}

// As acts as an account, which needs the role that GitLab would ask of it.
func (p *Project) As(account string) Actor { return Actor{p: p, name: account} }

// At back-dates what the actor does.
func (a Actor) At(t time.Time) Actor {
	a.at = t.UTC()
	return a
}

// act is who does something, and when.
type act struct {
	by *user
	at time.Time
}

// do runs a change under the lock.
func (a Actor) do(change func(act) error) error {
	s := a.p.s
	s.mu.Lock()
	defer s.mu.Unlock()
	return change(act{s.account(a.name), cmp.Or(a.at, s.now())})
}

// on runs a change to an issue or MR under the lock.
func (a Actor) on(t forge.Target, change func(*item, act) error) error {
	return a.do(func(now act) error {
		it, err := a.p.find(t, now.by)
		if err != nil {
			return err
		}
		return change(it, now)
	})
}

func (s *Server) accounts(names []string) []*user {
	users := make([]*user, len(names))
	for i, name := range names {
		users[i] = s.account(name)
	}
	return users
}

// Issue is an issue to open.
type Issue struct {
	Title, Body       string
	Labels, Assignees []string
	Confidential      bool
	Type              string // "issue" if empty; also "task" and "incident"
}

// OpenIssue returns the new issue's iid.
func (a Actor) OpenIssue(issue Issue) (iid int, err error) {
	err = a.do(func(now act) error {
		it, err := a.p.openIssue(now, issue, a.p.s.accounts(issue.Assignees))
		if err == nil {
			iid = it.iid
		}
		return err
	})
	return iid, err
}

// Label adds labels to an issue or MR.
func (a Actor) Label(t forge.Target, labels ...string) error {
	return a.on(t, func(it *item, now act) error { return it.update(now, edit{add: labels}) })
}

// Unlabel removes labels from an issue or MR.
func (a Actor) Unlabel(t forge.Target, labels ...string) error {
	return a.on(t, func(it *item, now act) error { return it.update(now, edit{remove: labels}) })
}

// Assign replaces the assignees. Free keeps only the first.
func (a Actor) Assign(t forge.Target, accounts ...string) error {
	return a.on(t, func(it *item, now act) error { return it.update(now, edit{assignees: new(a.p.s.accounts(accounts))}) })
}

// Close closes an issue or MR.
func (a Actor) Close(t forge.Target) error {
	return a.on(t, func(it *item, now act) error { return it.update(now, edit{event: "close"}) })
}

// Reopen reopens an issue or MR.
func (a Actor) Reopen(t forge.Target) error {
	return a.on(t, func(it *item, now act) error { return it.update(now, edit{event: "reopen"}) })
}

// Block makes an issue wait for another, which may be in another project. It needs Premium.
func (a Actor) Block(issue int, in *Project, blocker int) error {
	return a.on(forge.IssueTarget(issue), func(it *item, now act) error {
		return it.link(now, in, blocker, "is_blocked_by")
	})
}

// Note is a comment to make. Its quick actions run.
type Note struct {
	Body     string
	Internal bool
	Path     string // with Line, makes it a comment on a line of an MR
	Line     int
}

// Comment writes on an issue or MR.
func (a Actor) Comment(on forge.Target, n Note) error {
	return a.on(on, func(it *item, now act) error {
		_, err := it.comment(now, n, "")
		return err
	})
}

// Commit writes files to a branch, made from main if it is new, and returns the commit. Empty content deletes.
func (a Actor) Commit(branch, message string, files map[string]string) (commit string, err error) {
	err = a.do(func(now act) error {
		commit, err = a.p.commit(now, branch, defaultBranch, message, files)
		return err
	})
	return commit, err
}

// OpenMR returns the new MR's iid. An empty Base is main.
func (a Actor) OpenMR(mr forge.NewMR) (iid int, err error) {
	mr.Base = cmp.Or(mr.Base, defaultBranch)
	err = a.do(func(now act) error {
		it, err := a.p.openMR(now, a.p, mr)
		if err == nil {
			iid = it.iid
		}
		return err
	})
	return iid, err
}

// Approve approves an MR.
func (a Actor) Approve(mr int) error { return a.on(forge.MRTarget(mr), (*item).approve) }

// RequestChanges makes the account a reviewer of an MR, and one who wants changes.
func (a Actor) RequestChanges(mr int) error {
	return a.on(forge.MRTarget(mr), func(it *item, now act) error {
		it.addReviewer(now, now.by)
		return it.requestChanges(now)
	})
}

// Merge squashes an MR and removes its branch, without waiting to be asked twice.
func (a Actor) Merge(mr int) error {
	return a.on(forge.MRTarget(mr), func(it *item, now act) error {
		if err := it.check(); err != nil {
			return err
		}
		return it.merge(now, mergeOptions{squash: true, removeBranch: true})
	})
}

// Report records a job's state in the pipeline of its commit.
func (a Actor) Report(job Job) error {
	return a.do(func(now act) error {
		_, err := a.p.report(now, job, false)
		return err
	})
}

// StartMergedResults starts a pipeline on a trial merge of an MR, and returns the commit to Report on.
func (a Actor) StartMergedResults(mr int) (commit string, err error) {
	err = a.on(forge.MRTarget(mr), func(it *item, now act) error {
		commit, err = it.startMergedResults(now)
		return err
	})
	return commit, err
}

// Head is the commit that an open MR has just got.
type Head struct {
	Project        *Project
	MR             int
	Branch, Commit string
}

// OnHead calls f, on a goroutine of its own, for each new MR and each push to one. Close waits for it.
func (s *Server) OnHead(f func(Head)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onHead = append(s.onHead, f)
}
