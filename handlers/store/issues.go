package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/rules"
)

// Issue is the one record of an issue: what the rules read, and the writes that are under way.
type Issue struct {
	rules.IssueState
	// Job goes with Active, and Restart with Bounce.
	Job     Job     `json:"job,omitzero"`
	Restart Restart `json:"restart,omitzero"`
	// Touched means that minh has acted on the issue, so a cached read of it may be behind.
	Touched bool `json:"touched,omitempty"`
	// Interruptions counts the tasks in a row that cost money and were interrupted.
	Interruptions int `json:"interruptions,omitempty"`
	// ToPark is why the issue is to be parked, until the label is on.
	ToPark string `json:"to_park,omitempty"`
	// FollowUps maps the digest of each follow-up that was filed to its URL.
	FollowUps map[string]string `json:"follow_ups,omitempty"`
	Watch     Watch             `json:"watch,omitzero"`
}

// Job is what a worker needs in order to start a task, or to finish it after a crash.
type Job struct {
	// Age is when the issue was opened. The oldest starts first.
	Age time.Time `json:"age,omitzero"`
	// Budget is what a requested run has left, and once the task runs what was reserved on Day.
	Budget float64 `json:"budget,omitempty"`
	Day    string  `json:"day,omitempty"`
	// MR, Head, Branch and Base are what the task works on. A fix has only Base, and in EarlierMRs
	// the count of those that minh had opened for the issue before.
	EarlierMRs int    `json:"earlier_mrs,omitempty"`
	MR         int    `json:"mr,omitempty"`
	Head       string `json:"head,omitempty"`
	Branch     string `json:"branch,omitempty"`
	Base       string `json:"base,omitempty"`
	Cause      string `json:"cause,omitempty"` // of a rework
	// Cancel asks whichever replica runs the task to stop, and says why.
	Cancel  string   `json:"cancel,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Outcome is how the agent ended. Once it is stored, any replica can carry it out.
type Outcome struct {
	Status rules.Status `json:"status"`
	// Commit is the finished work. Its bundle is stored under the task's id.
	Commit    string     `json:"commit,omitempty"`
	Comment   bool       `json:"comment,omitempty"` // the summary is the output
	Close     *string    `json:"close,omitempty"`   // the agent asked to close the issue, with this comment
	FollowUps []FollowUp `json:"follow_ups,omitempty"`
	Park      string     `json:"park,omitempty"`
	// Refusals counts how often the forge has refused to take it, which it first did at Refused.
	Refusals int       `json:"refusals,omitempty"`
	Refused  time.Time `json:"refused,omitzero"`
}

// FollowUp is an issue that an agent wants filed.
type FollowUp struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// Restart is the rest of a bounce's record: enough to complete it after a crash.
type Restart struct {
	Entry   ops.Entry `json:"entry"`
	Comment string    `json:"comment,omitempty"`
	Marker  string    `json:"marker"`
	Window  string    `json:"window"`
	Removed bool      `json:"removed,omitempty"`
	// Unanswered is when the removal failed with no clear refusal, so that the forge may yet carry it out.
	Unanswered time.Time `json:"unanswered,omitzero"`
}

// Watch is what the gate has done about an MR, until it has seen that MR end.
type Watch struct {
	MR int `json:"mr"`
	// Told is the outcome that the MR's comment states, and a digest of its words. Tellings counts its changes.
	Told     string `json:"told,omitempty"`
	Tellings int    `json:"tellings,omitempty"`
	// Closing is Merge or Reject from just before that write, which was first tried at Since.
	Closing  rules.Outcome `json:"closing,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	Since    time.Time     `json:"since,omitzero"`
	Refusals Refusals      `json:"refused,omitzero"`
	// EndTold means that its merge or rejection has been announced.
	EndTold bool `json:"end_told,omitempty"`
	// ReviewTask gave the latest verdict.
	ReviewTask string `json:"review_task,omitempty"`
}

// Refusals counts how often the forge has answered a merge with no.
type Refusals struct {
	Total int `json:"total"`
	// InARow counts the latest ones, which all had this Cause, and of which the first came at Since.
	InARow int       `json:"in_a_row"`
	Cause  string    `json:"cause"`
	Since  time.Time `json:"since"`
}

// StartAfresh forgets what held the issue back, as a person's retry or unparking asks.
func (i *Issue) StartAfresh(now time.Time) {
	i.Afresh, i.Touched, i.Parked, i.ToPark, i.Eligible = now, true, false, "", false
	i.Attempts, i.Interruptions, i.Heals, i.Text, i.Gate.Reworked = 0, 0, 0, "", nil
	i.Gate.HeadSeen, i.Gate.Reviews = now, maps.Clone(i.Gate.Reviews)
	for commit, review := range i.Gate.Reviews {
		if review.Refusal = ""; review.Failed {
			delete(i.Gate.Reviews, commit)
		} else {
			i.Gate.Reviews[commit] = review
		}
	}
}

// AddSetback keeps why an attempt failed, for the next ones' prompts.
func (i *Issue) AddSetback(why string) {
	const kept = 5
	i.Setbacks = append(slices.Clip(i.Setbacks), why)
	i.Setbacks = i.Setbacks[max(0, len(i.Setbacks)-kept):]
}

// Issue reads an issue's record from the leader.
func (s *Store) Issue(ctx context.Context, ref Ref) (Issue, error) {
	issue, _, err := s.issues.Get(ctx, ref.String())
	return issue, err
}

// UpdateIssue changes an issue's record by compare-and-set. change may run more than once.
func (s *Store) UpdateIssue(ctx context.Context, ref Ref, change func(*Issue) error) (Issue, error) {
	return s.issues.Update(ctx, ref.String(), change)
}

// LockIssue takes the lease under which all writes about an issue and its MR are made.
func (s *Store) LockIssue(ctx context.Context, ref Ref) (*bus.Lease, error) {
	return s.Bus.Acquire(ctx, "issue "+ref.String())
}

// Records reads one project's issue records.
type Records struct {
	store   *Store
	project forge.Project
	// FromCopy reads this process's copy, which can lag other replicas by a moment.
	FromCopy bool
}

// Records reads a project's issue records from the leader.
func (s *Store) Records(p forge.Project) Records { return Records{store: s, project: p} }

// Whole returns all of an issue's record.
func (r Records) Whole(ctx context.Context, n int) (Issue, error) {
	if !r.FromCopy {
		return r.store.Issue(ctx, Ref{r.project, n})
	}
	err := r.store.issues.copy.Loaded(ctx)
	issue, _ := r.store.issues.copy.Get(Ref{r.project, n}.String())
	return issue, err
}

// Issue returns the part of a record that rules read.
func (r Records) Issue(ctx context.Context, n int) (rules.IssueState, error) {
	issue, err := r.Whole(ctx, n)
	return issue.IssueState, err
}

// Known numbers the issues that have a record.
func (r Records) Known(ctx context.Context) ([]int, error) {
	err := r.store.issues.copy.Loaded(ctx)
	return r.store.issueKeys.numbers(r.project.String(), func(key string) bool {
		_, ok := r.store.issues.copy.Get(key)
		return ok
	}), err
}

// unfinished tracks the issues with a task or a bounce under way.
type unfinished struct {
	dirtyMu sync.Mutex
	dirty   map[string]bool

	mu     sync.Mutex
	issues map[Ref]*Issue
}

func (s *Store) issueChanged(key string) {
	s.issueKeys.add(key)
	u := &s.unfinished
	u.dirtyMu.Lock()
	if u.dirty == nil {
		u.dirty = map[string]bool{}
	}
	u.dirty[key] = true
	u.dirtyMu.Unlock()
	s.changed.raise()
}

// Unfinished returns this process's copy of each record with a task or a bounce under way.
// Callers do not change them.
func (s *Store) Unfinished(ctx context.Context) (map[Ref]*Issue, error) {
	if err := s.issues.copy.Loaded(ctx); err != nil {
		return nil, err
	}
	u := &s.unfinished
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dirtyMu.Lock()
	dirty := u.dirty
	u.dirty = nil
	u.dirtyMu.Unlock()
	if u.issues == nil {
		u.issues = map[Ref]*Issue{}
	}
	for key := range dirty {
		ref := parseRef(key)
		if issue, _ := s.issues.copy.Get(key); issue.Active != nil || issue.Bounce != nil {
			u.issues[ref] = new(issue)
		} else {
			delete(u.issues, ref)
		}
	}
	return maps.Clone(u.issues), nil
}
