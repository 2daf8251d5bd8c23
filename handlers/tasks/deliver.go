package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
	"minh/handlers/agent/checkout"
	"minh/handlers/dispatch"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// A refusal can be a passing fault too, so a write is tried this often, and for this long, before paid-for work is dropped.
const maxRefusals, refusalTime = 4, 5 * time.Minute

// outOfPatience reports whether one more refusal is the last.
func (t *task) outOfPatience() bool {
	o := t.record.Job.Outcome
	return o.Refusals+1 >= maxRefusals && time.Since(o.Refused) >= refusalTime
}

// deliver carries a stored outcome out on the forge. After an error it is called again, from the start.
func (t *task) deliver(ctx context.Context) error {
	if err := t.handOver(ctx); err != nil {
		if refused(err) {
			// A token that reads nothing is being replaced, or has expired. Paid-for work waits for it.
			if _, blind := t.Repo.Info(ctx); blind != nil {
				return blind
			}
		}
		if !refused(err) || !t.outOfPatience() {
			return t.count(ctx, err)
		}
		if err := t.revise(ctx, rules.Failed, "the forge would not take the result: "+err.Error()); err != nil {
			return err
		}
	}
	err := t.fileFollowUps(ctx)
	if err == nil || refused(err) {
		err = errors.Join(err, t.tellEnd(ctx))
	}
	if refused(err) && t.outOfPatience() {
		t.Warn("a task ends without its follow-ups or status comment", t.Ref(t.issue), err)
		return nil
	}
	return t.count(ctx, err)
}

func refused(err error) bool {
	return forge.SaidNo(err) || errors.Is(err, checkout.ErrRejected) || errors.Is(err, checkout.ErrNoBranch) || errors.Is(err, bus.ErrNoBlob)
}

func (t *task) count(ctx context.Context, err error) error {
	if !refused(err) {
		return err
	}
	return errors.Join(err, t.save(ctx, func(r *store.Issue) error {
		o := r.Job.Outcome
		if o.Refusals++; o.Refusals == 1 {
			o.Refused = time.Now().UTC()
		}
		return nil
	}))
}

// handOver makes the task's main write, if a fresh read says that it is still wanted.
func (t *task) handOver(ctx context.Context) error {
	o, active := *t.record.Job.Outcome, *t.record.Active
	if o.Commit == "" && !o.Comment && o.Close == nil {
		return nil
	}
	if t.record.Job.Cancel == "" {
		if err := t.pen.Check(ctx); err != nil {
			return err
		}
	}
	look, err := t.look(ctx)
	if err != nil {
		return err
	}
	var url string
	if active.Role == rules.RoleRework {
		url, err = t.pushRework(ctx, look)
	} else {
		url, err = t.handOverFix(ctx, look)
	}
	if why, ok := errors.AsType[needless](err); ok {
		return t.revise(ctx, rules.Cancelled, "its work was dropped: "+string(why))
	}
	if err != nil {
		return err
	}
	return t.save(ctx, func(r *store.Issue) error {
		o := r.Job.Outcome
		r.Active.MRURL, r.Active.Delivered = url, true
		o.Commit, o.Comment, o.Close, o.Refusals = "", false, nil, 0
		return nil
	})
}

// handOverFix returns the URL of the MR, if that is what the fix came to.
func (t *task) handOverFix(ctx context.Context, look project.Look) (string, error) {
	o, job, target := *t.record.Job.Outcome, t.record.Job, forge.IssueTarget(t.issue)
	issue, err := look.Reader.Issue(ctx, t.issue)
	if errors.Is(err, forge.ErrNotFound) {
		// OpenIssue tells a deleted issue from a project that the token has lost.
		if _, open, err := look.Reader.OpenIssue(ctx, t.issue); !open && err == nil {
			return "", needless("the issue is gone")
		}
	}
	if err != nil {
		return "", err
	}
	// Each of these two means that an earlier try got through, and its reply or its record was lost.
	if o.Close != nil && !issue.Open {
		return "", nil
	}
	mrs, err := look.Reader.MRsMentioning(ctx, issue)
	if err != nil {
		return "", err
	}
	for _, mr := range mrs {
		if n, own := rules.OwnIssue(look.Input, mr); own && n == t.issue && (mr.Head == o.Commit && mr.State == forge.MROpen || forge.IsMarked(mr.Body, t.marker())) {
			return mr.URL, nil
		}
	}

	e, err := rules.Dispatch(ctx, look.Input, t.issue)
	switch {
	case err != nil:
		return "", err
	case job.Cancel != "":
		return "", needless(job.Cancel)
	case e.Unsure:
		return "", fmt.Errorf("%w: %s", forge.ErrDenied, e.Reason)
	case !e.Eligible:
		return "", needless(e.Reason)
	case o.Commit != "":
		return t.openMR(ctx, e.Issue)
	}

	pen, said := t.pen.As(t.agent()), []string(nil)
	if o.Comment {
		said = append(said, t.record.Active.Summary)
	}
	if o.Close != nil && *o.Close != "" && !slices.Contains(said, *o.Close) {
		said = append(said, *o.Close)
	}
	if len(said) > 0 {
		err = pen.Say(ctx, target, answerMarker+t.id, forge.Inert(strings.Join(said, "\n\n")))
	}
	if err == nil && o.Close != nil {
		err = pen.Close(ctx, target)
	}
	return "", err
}

func (t *task) marker() string { return "task-" + t.id }

// openMR pushes to the attempt's branch, or if that name is taken to the next one's.
func (t *task) openMR(ctx context.Context, issue forge.Issue) (string, error) {
	const mostNames = 50
	job, active := t.record.Job, *t.record.Active
	first := max(active.Attempt, job.EarlierMRs+1)
	for attempt := first; attempt < first+mostNames; attempt++ {
		branch := rules.Branch(t.issue, active.IssueTitle, attempt)
		err := t.push(ctx, branch, "")
		if errors.Is(err, checkout.ErrMoved) {
			continue
		}
		var mr forge.MR
		if err == nil {
			err = t.pen.As(t.agent()).Write(ctx, func(w forge.Writer) (err error) {
				body := forge.Marked(mrBody(active), t.marker())
				mr, err = w.CreateMR(ctx, forge.NewMR{Title: mrTitle(issue), Body: body, Branch: branch, Base: job.Base})
				return err
			})
		}
		return mr.URL, err
	}
	return "", fmt.Errorf("%w: %d branches of this issue exist already", forge.ErrRefused, mostNames)
}

func (t *task) pushRework(ctx context.Context, look project.Look) (string, error) {
	job := t.record.Job
	mr, open, err := look.Reader.OpenMR(ctx, job.MR)
	switch {
	case err != nil || mr.Head == job.Outcome.Commit:
		return mr.URL, err
	case job.Cancel != "":
		return "", needless(job.Cancel)
	case !open:
		return "", needless("the MR is no longer open")
	}
	if why, err := rules.HandsOff(ctx, look.Input, mr); err != nil {
		return "", err
	} else if why != "" {
		return "", needless(why)
	}
	if err = t.push(ctx, job.Branch, job.Head); errors.Is(err, checkout.ErrMoved) {
		err = needless("somebody else pushed to the branch")
	}
	return mr.URL, err
}

// push sends the outcome's commit, from the stored bundle unless this process has just made it.
func (t *task) push(ctx context.Context, branch, expect string) error {
	job := t.record.Job
	if !t.hasCommit {
		mirror := t.mirror(config.Agent{})
		for _, parent := range []string{job.Base, job.Branch} {
			if parent == "" {
				continue
			}
			if _, err := mirror.Fetch(ctx, parent); err != nil {
				return err
			}
		}
		bundle, err := t.Store.Bundles().Get(ctx, t.id)
		if err != nil {
			return fmt.Errorf("read the stored work: %w", err)
		}
		if err := mirror.Unbundle(ctx, bundle); err != nil && t.worker.Checkouts.Full() {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: its stored work no longer fits the branch: %w", forge.ErrRefused, err)
		}
		t.hasCommit = true
	}
	if err := t.pen.Check(ctx); err != nil {
		return err
	}
	return t.mirror(t.agent()).Push(ctx, job.Outcome.Commit, branch, expect)
}

// fileFollowUps files each follow-up that neither the record nor the forge has already.
func (t *task) fileFollowUps(ctx context.Context) error {
	for len(t.record.Job.Outcome.FollowUps) > 0 {
		f := t.record.Job.Outcome.FollowUps[0]
		title := titleLine(f.Title)
		digest := project.Digest(strings.ToLower(title))
		url := t.record.FollowUps[digest]
		if url == "" && title != "" {
			var err error
			if url, err = t.fileFollowUp(ctx, title, f.Body); err != nil {
				return err
			}
		}
		if err := t.save(ctx, func(r *store.Issue) error {
			r.Job.Outcome.FollowUps = r.Job.Outcome.FollowUps[1:]
			if url != "" && !slices.Contains(r.Active.FollowUps, url) {
				if r.FollowUps == nil {
					r.FollowUps = map[string]string{}
				}
				r.FollowUps[digest], r.Active.FollowUps = url, append(r.Active.FollowUps, url)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// fileFollowUp returns no URL if the task's issue has turned confidential, since a follow-up would tell of it.
func (t *task) fileFollowUp(ctx context.Context, title, body string) (url string, _ error) {
	if hidden, err := dispatch.Confidential(ctx, t.Project, t.issue); hidden || err != nil {
		return "", err
	}
	open, err := t.View.Fresh().OpenIssues(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(open, func(i forge.Issue) bool { return !i.Confidential && strings.EqualFold(i.Title, title) }); i >= 0 {
		return open[i].URL, nil
	}
	err = t.pen.As(t.agent()).Write(ctx, func(w forge.Writer) error {
		issue, err := w.CreateIssue(ctx, forge.NewIssue{
			Title: title, Body: forge.Marked(followUpBody(body, t.issue), "follow-up"), Labels: []string{rules.LabelGenerated},
		})
		url = issue.URL
		return err
	})
	return url, err
}

// tellEnd says on the issue how a fix ended. If it is to be parked, parking says so instead.
func (t *task) tellEnd(ctx context.Context) error {
	done, job, settings := *t.record.Active, t.record.Job, t.Settings()
	if done.Role != rules.RoleFix || done.StartedAt.IsZero() {
		return nil
	}
	done.Status = job.Outcome.Status
	after := t.record
	if apply(&after, done, job, settings); after.ToPark != "" {
		return nil
	}
	err := t.pen.SetStatus(ctx, t.issue, endStatus(done, settings))
	if done.Status == rules.Cancelled && (errors.Is(err, store.ErrPaused) || errors.Is(err, forge.ErrNotFound)) {
		return nil
	}
	return err
}
