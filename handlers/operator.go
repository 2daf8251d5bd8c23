package handlers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/dispatch"
	"minh/handlers/ops"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/handlers/tasks"
	"minh/rules"
)

// History implements ops.Operator.
func (s *Service) History(ctx context.Context, q ops.HistoryQuery) (_ []ops.Entry, err error) {
	if q.Target, err = s.plainTarget(q.Target); err != nil {
		return nil, err
	}
	return s.store.History(ctx, q)
}

// Tasks implements ops.Operator.
func (s *Service) Tasks(ctx context.Context, q ops.TaskQuery) (_ []rules.Task, err error) {
	if q.Target, err = s.plainTarget(q.Target); err != nil {
		return nil, err
	}
	return s.store.Tasks(ctx, q)
}

// plainTarget turns a URL into a reference. A reference may be to a project that is no longer configured.
func (s *Service) plainTarget(text string) (string, error) {
	if !strings.Contains(text, "://") {
		return text, nil
	}
	p, t, err := s.projects.Parse(text)
	if err != nil {
		return "", err
	}
	return p.Subject(t).Ref(), nil
}

// Task implements ops.Operator.
func (s *Service) Task(ctx context.Context, id string) (rules.Task, error) {
	return s.store.Task(ctx, id)
}

// Logs implements ops.Operator.
func (s *Service) Logs(ctx context.Context, task string) (ops.Logs, error) {
	return s.store.Logs(ctx, task)
}

// ReportTask implements ops.Operator.
func (s *Service) ReportTask(ctx context.Context, r ops.TaskReport) (rules.Task, error) {
	return tasks.Report(ctx, s.projects, r)
}

// Sweep implements ops.Operator.
func (s *Service) Sweep(ctx context.Context, r ops.SweepRequest) (ops.SweepReport, error) {
	return s.janitor.Sweep(ctx, r)
}

// Preview implements ops.Operator.
func (s *Service) Preview(ctx context.Context, targets []string) (ops.Preview, error) {
	return s.runs.Preview(ctx, targets)
}

// StartRun implements ops.Operator.
func (s *Service) StartRun(ctx context.Context, r ops.RunRequest) (ops.Run, error) {
	return s.runs.StartRun(ctx, r)
}

// Run implements ops.Operator.
func (s *Service) Run(ctx context.Context, id string) (ops.Run, error) { return s.runs.Run(ctx, id) }

func someone(by string) string { return fmt.Sprintf("%.100s", cmp.Or(by, "an operator")) }

// Pause implements ops.Operator.
func (s *Service) Pause(ctx context.Context, by string) error {
	var changed bool
	_, err := s.store.UpdateControl(ctx, func(c *store.Control) error {
		if changed = c.Paused == nil; !changed {
			return bus.Unchanged
		}
		c.Paused = &ops.Hold{Since: time.Now().UTC(), Reason: "paused by " + someone(by)}
		return nil
	})
	if err != nil || !changed {
		return err
	}
	s.projects.Log.Info("paused", "by", someone(by))
	return s.store.TellNotice(ctx, "", ops.NoticePaused, nil, "Paused by "+someone(by)+": no new task starts, and nothing is written to a forge.")
}

// Resume lifts a pause and the hold of a model outage, and has every project swept for what they held back.
func (s *Service) Resume(ctx context.Context, by string) error {
	var changed bool
	_, err := s.store.UpdateControl(ctx, func(c *store.Control) error {
		changed = c.Hold() != ""
		c.Paused, c.Outage, c.OutageAgent, c.NextProbe = nil, nil, "", time.Time{}
		return nil
	})
	if err != nil || !changed {
		return err
	}
	s.requestSweep()
	s.projects.Log.Info("resumed", "by", someone(by))
	return s.store.TellNotice(ctx, "", ops.NoticeResumed, nil, "Resumed by "+someone(by)+".")
}

// Cancel implements ops.Operator.
func (s *Service) Cancel(ctx context.Context, target, by string) (string, error) {
	if strings.EqualFold(target, ops.TheRun) {
		return s.runs.Cancel(ctx, someone(by))
	}
	p, n, err := s.issueOf(ctx, target)
	if err != nil {
		return "", err
	}
	return dispatch.Cancel(ctx, p, n, someone(by))
}

// Retry implements ops.Operator.
func (s *Service) Retry(ctx context.Context, target, by string) (string, error) {
	p, n, err := s.issueOf(ctx, target)
	if err != nil {
		return "", err
	}
	said, err := dispatch.Retry(ctx, p, n)
	if err == nil {
		s.projects.Log.Info("retry", "repo", p.Path, "target", p.Dialect.Short(forge.IssueTarget(n)), "by", someone(by))
	}
	return said, err
}

// issueOf resolves an issue, or one of minh's own MRs to its issue.
func (s *Service) issueOf(ctx context.Context, target string) (*project.Project, int, error) {
	p, t, err := s.projects.Resolve(ctx, target)
	if err != nil || t.Kind == forge.KindIssue {
		return p, t.Number, err
	}
	look, err := p.Fresh(ctx)
	if err != nil {
		return nil, 0, err
	}
	mr, _, err := look.Reader.MR(ctx, t.Number)
	n, own := rules.OwnIssue(look.Input, mr)
	if err == nil && !own {
		err = ops.Refuse(ops.ErrInvalid, p.Path+p.Dialect.Short(t)+" is not one of minh's merge requests: name an issue")
	}
	return p, n, err
}
