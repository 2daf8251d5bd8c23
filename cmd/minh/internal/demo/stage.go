package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/forge"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

const (
	lookEvery = 500 * time.Millisecond
	// personTakes is how long something stays on the dashboard before the maintainer sees to it.
	personTakes = 100 * time.Second
)

// stage is one scene under way. After its first failure every step does nothing.
type stage struct {
	*World
	ctx      context.Context
	service  Service
	narrator *narrator
	area     string
	err      error
}

func issueRef(n int) string { return fmt.Sprintf("#%d", n) }
func mrRef(n int) string    { return fmt.Sprintf("!%d", n) }

// do acts as an account, and tells of it unless text is empty.
func (s *stage) do(account, target, text string, act func(sim.Actor) error) {
	if s.err != nil {
		return
	}
	if s.err = act(s.project.As(account)); s.err == nil {
		s.tell(account, target, text)
	}
}

func (s *stage) tell(account, target, text string) {
	if s.err == nil && text != "" {
		s.narrator.say(term.Dim, account, target, text)
	}
}

func (s *stage) wait(d time.Duration) {
	if s.err == nil {
		s.err = sleep(s.ctx, d)
	}
}

// until waits for as long as it takes, since whoever is watching may have paused minh.
func (s *stage) until(done func() bool) {
	for s.err == nil && !done() {
		s.wait(lookEvery)
	}
}

func (s *stage) open(account string, issue sim.Issue) (n int) {
	s.do(account, "", "", func(a sim.Actor) (err error) {
		n, err = a.OpenIssue(issue)
		return err
	})
	return n
}

func (s *stage) comment(account string, issue int, body, told string) {
	s.do(account, issueRef(issue), told, func(a sim.Actor) error { return a.Comment(forge.IssueTarget(issue), sim.Note{Body: body}) })
}

func (s *stage) close(issue int, told string) {
	s.do(maintainer, issueRef(issue), told, func(a sim.Actor) error { return a.Close(forge.IssueTarget(issue)) })
}

// propose opens the developer's MR, which adds one page to the docs.
func (s *stage) propose(topic, title, body string) (mr int) {
	branch := s.area + "-" + topic
	s.do(developer, "", "", func(a sim.Actor) (err error) {
		if _, err = a.Commit(branch, title, map[string]string{"docs/" + branch + ".md": "# " + title + "\n"}); err == nil {
			mr, err = a.OpenMR(forge.NewMR{Title: title, Body: body, Branch: branch})
		}
		return err
	})
	return mr
}

func (s *stage) merge(mr int, told string) {
	s.do(maintainer, mrRef(mr), told, func(a sim.Actor) error { return a.Merge(mr) })
}

// awaitJanitor waits until any rule has acted on an issue.
func (s *stage) awaitJanitor(issue int) {
	s.until(func() bool {
		entries, _ := s.service.History(s.ctx, ops.HistoryQuery{Target: issueRef(issue), Limit: 1}) // on an error, it asks again
		return len(entries) > 0
	})
}

// awaitPerson waits until something has needed a person for a while, and returns its number.
func (s *stage) awaitPerson(kind ops.AttentionKind, is func(ops.Attention) bool) (number int) {
	s.until(func() bool {
		status, _ := s.service.Status(s.ctx) // on an error, it asks again
		i := slices.IndexFunc(status.Attention, func(a ops.Attention) bool { return a.Kind == kind && is(a) })
		if i >= 0 {
			_, s.err = fmt.Sscan(status.Attention[i].Target[1:], &number)
		}
		return i >= 0
	})
	s.wait(personTakes)
	return number
}

// report is the other system's word on the task that it runs for an issue.
func (s *stage) report(issue int, status rules.Status, turns int) {
	if s.err != nil {
		return
	}
	r := ops.TaskReport{ID: fmt.Sprintf("fleet-%d", issue), Repo: projectPath, Target: issueRef(issue), Agent: fleetAgent, Status: status}
	if !status.Active() {
		r.Turns, r.CostUSD = &turns, new(0.03*float64(turns))
	}
	_, s.err = s.service.ReportTask(s.ctx, r)
}

// fleetWakes has the other system's agent notice an issue once the janitor has nudged it.
func (s *stage) fleetWakes(issue int, outcome string) {
	s.awaitJanitor(issue)
	s.wait(time.Second)
	s.report(issue, rules.Running, 0)
	s.wait(8 * time.Second)
	s.comment(fleetAgent, issue, outcome, "")
	s.report(issue, rules.Success, 9+issue%7)
	s.wait(personTakes)
	s.close(issue, "")
}
