package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/dispatch"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// task is an issue's active task in the hands of the holder of its lease.
type task struct {
	*project.Project
	worker *Worker
	pen    project.Pen
	issue  int
	id     string
	record store.Issue // as last stored
	// hasCommit means that the mirror here has the outcome's commit.
	hasCommit bool
}

// errTakenOver means that the record no longer has this task at this step.
var errTakenOver = errors.New("another replica has taken the task over")

// attend takes an issue's task as far as it can go. Only with a slot does it start an agent.
func (w *Worker) attend(life, drained context.Context, p *project.Project, n int, slot *slot) error {
	pen, ctx, err := p.PenSoon(life, n)
	if err != nil {
		return err
	}
	defer pen.Release()
	record, err := w.Store.Issue(ctx, p.Ref(n))
	if err != nil || record.Active == nil {
		return err
	}
	t := &task{Project: p, worker: w, pen: pen, issue: n, id: record.Active.ID, record: record}

	switch why := unwanted(record, p.Settings()); {
	case record.Job.Outcome != nil:
	case record.Active.Status == rules.Running:
		// Its holder would have the lease if it were alive.
		err = t.end(ctx, rules.Interrupted, "minh stopped, or lost its store, while the agent ran")
	case why != "":
		err = t.end(ctx, rules.Cancelled, why)
	case slot == nil:
		return nil
	default:
		err = t.start(ctx, drained, slot)
	}
	if err != nil || t.record.Job.Outcome == nil {
		return err
	}
	slot.prepared(nil)
	slot.release()

	if err := t.charge(ctx); err != nil {
		return err
	}
	if err := t.deliver(ctx); err != nil {
		return err
	}
	if err := t.finish(ctx); err != nil {
		return err
	}
	pen.Release()
	return p.Hint(life, forge.IssueTarget(n))
}

// save changes the stored record, if this task is still its active one.
func (t *task) save(ctx context.Context, change func(*store.Issue) error) error {
	record, err := t.Store.UpdateIssue(ctx, t.Ref(t.issue), func(r *store.Issue) error {
		if r.Active == nil || r.Active.ID != t.id {
			return errTakenOver
		}
		return change(r)
	})
	if err == nil {
		t.record = record
	}
	return err
}

// end gives a task an outcome that leaves nothing to deliver.
func (t *task) end(ctx context.Context, status rules.Status, why string) error {
	return t.conclude(ctx, store.Outcome{Status: status}, func(task *rules.Task) { task.Error = why })
}

// conclude stores a task's one outcome. An agent that ran is charged what was reserved, unless fill knows better.
func (t *task) conclude(ctx context.Context, o store.Outcome, fill func(*rules.Task)) error {
	return t.save(ctx, func(r *store.Issue) error {
		if r.Job.Outcome != nil {
			return errTakenOver
		}
		if r.Job.Outcome = &o; !r.Active.StartedAt.IsZero() {
			r.Active.ChargedUSD = r.Job.Budget
			r.Active.Elapsed = time.Since(r.Active.StartedAt).Round(time.Millisecond).Seconds()
		}
		fill(r.Active)
		return nil
	})
}

// revise changes a stored outcome, because it could not be carried out.
func (t *task) revise(ctx context.Context, status rules.Status, why string) error {
	return t.save(ctx, func(r *store.Issue) error {
		o := r.Job.Outcome
		o.Status, o.Commit, o.Comment, o.Close, o.Refusals = status, "", false, nil, 0
		if r.Active.Error = t.Config.Redact(why); status == rules.Cancelled {
			o.FollowUps = nil
		}
		return nil
	})
}

// charge can be repeated. A task that never started may still have a reservation, from just before a crash.
func (t *task) charge(ctx context.Context) error {
	active := t.record.Active
	charged, err := t.Store.Charge(ctx, cmp.Or(t.record.Job.Day, store.Today()), t.id, active.ChargedUSD)
	if charged {
		t.Metrics.Spend.WithLabelValues(string(active.Role)).Add(active.ChargedUSD)
	}
	return err
}

// agent is the task's configured agent. The reviewer's, or one since removed, is zero and acts as minh.
func (t *task) agent() config.Agent {
	if t.record.Active.Role == rules.RoleReview {
		return config.Agent{}
	}
	a, _ := t.Config.Get().Agent(t.record.Active.Agent)
	return a
}

func (t *task) mirror(as config.Agent) *checkout.Mirror {
	return t.worker.Checkouts.Mirror(t.Project.Project, t.Remote(as))
}

// look is a fresh read of the issue as the rules would see it without this task.
func (t *task) look(ctx context.Context) (project.Look, error) {
	look, err := t.Fresh(ctx)
	state := t.record.IssueState
	state.Active = nil
	return look.With(t.issue, state), err
}

// finish moves the task from its issue's record to the table of tasks, and applies its outcome.
func (t *task) finish(ctx context.Context) error {
	done, job := *t.record.Active, t.record.Job
	done.Status, done.Success, done.FinishedAt = job.Outcome.Status, job.Outcome.Status == rules.Success, time.Now().UTC()
	if _, err := t.Store.UpdateTask(ctx, t.id, false, func(stored *rules.Task) error {
		*stored = done
		return nil
	}); err != nil {
		return err
	}
	if last := t.record.Last; done.Verdict != nil && last != nil && !last.External {
		if err := t.Store.NoteVerdict(ctx, *done.Verdict, last.ID); err != nil {
			return err
		}
	}
	if err := t.tell(ctx, done); err != nil {
		return err
	}
	if err := t.Store.Bundles().Delete(ctx, t.id); err != nil {
		return err
	}
	settings := t.Settings()
	if err := t.save(ctx, func(r *store.Issue) error {
		r.Active, r.Job = nil, store.Job{}
		apply(r, done, job, settings)
		return nil
	}); err != nil {
		return err
	}
	t.Metrics.Tasks.WithLabelValues(string(done.Role), string(done.Status)).Inc()
	t.Log.Info("task ended", "task", t.id, "role", string(done.Role), "repo", t.Path, "target", done.Target,
		"status", string(done.Status), "charged_usd", done.ChargedUSD, "mr_url", done.MRURL, "error", done.Error)
	return nil
}

// tell announces the end of a task. Events go to Slack, so if the issue has turned confidential they leave out its words.
func (t *task) tell(ctx context.Context, done rules.Task) error {
	if !done.StartedAt.IsZero() {
		hidden, err := dispatch.Confidential(ctx, t.Project, t.issue)
		if err != nil && !refused(err) {
			return err
		}
		if hidden || err != nil {
			done.IssueTitle, done.Summary, done.Verdict = project.Title(forge.Issue{Confidential: true}), "", nil
			if done.Status == rules.Failed {
				done.Error = "see minh tasks"
			}
		}
	}
	return t.Store.TellTask(ctx, done)
}

// maxInterruptions stops an issue whose tasks never end, which costs no attempt, from taking each day's money.
const maxInterruptions = 10

// apply is what the end of a task means for its issue.
func apply(r *store.Issue, done rules.Task, job store.Job, s config.SelfMaintenance) {
	counts := done.Status == rules.Success || done.Status == rules.Failed
	r.ToPark = cmp.Or(r.ToPark, job.Outcome.Park)
	if counts {
		r.Interruptions = 0
	} else if done.Status == rules.Interrupted && done.ChargedUSD > 0 {
		if r.Interruptions++; r.Interruptions >= maxInterruptions {
			r.ToPark = cmp.Or(r.ToPark, fmt.Sprintf("%d tasks in a row were interrupted, the last because %s", r.Interruptions, done.Error))
		}
	}
	switch done.Role {
	case rules.RoleFix:
		applyFix(r, done, counts, s)
	case rules.RoleRework:
		if counts && r.Gate.MR == job.MR {
			r.Gate.Reworked = append(r.Gate.Reworked, job.Cause)
		}
	case rules.RoleReview:
		if !counts || r.Gate.MR != job.MR {
			return
		}
		review := rules.Review{Failed: true, Verdict: rules.Verdict{Reason: done.Error}}
		if done.Verdict != nil {
			review = rules.Review{Verdict: *done.Verdict}
		}
		if r.Gate.Reviews == nil {
			r.Gate.Reviews = map[string]rules.Review{}
		}
		r.Gate.Reviews[job.Head], r.Watch.ReviewTask = review, done.ID
	}
}

func applyFix(r *store.Issue, done rules.Task, counts bool, s config.SelfMaintenance) {
	if !done.StartedAt.IsZero() {
		r.Last = &done
	}
	if done.Status == rules.Interrupted {
		r.Eligible, r.Due = true, done.FinishedAt
		return
	}
	if done.Status == rules.Cancelled && done.StartedAt.IsZero() && done.Run != "" {
		return // a run that came to nothing leaves the issue as due as it was
	}
	r.Due, r.Asked = time.Time{}, false
	// From false, dispatch finds the issue due as soon as it is eligible again.
	r.Eligible = counts && done.MRURL == ""
	// A non-writer could otherwise spend without end, by closing and reopening their issue.
	if counts || r.Text != "" && !done.StartedAt.IsZero() {
		r.Attempts++
	}
	switch done.Status {
	case rules.Success:
		r.LastSuccess, r.Heals = done.FinishedAt, 0
	case rules.Failed:
		r.AddSetback("The attempt failed: " + done.Error)
		if r.Attempts >= s.MaxAttempts {
			r.ToPark = cmp.Or(r.ToPark, fmt.Sprintf("attempt %d of %d (self_maintenance.max_attempts) failed: %s", r.Attempts, s.MaxAttempts, done.Error))
		}
	}
}
