package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"minh/handlers/ops"
	"minh/rules"
	"minh/server/wire"
)

// Status returns what needs a person, health and spend.
func (c *Client) Status(ctx context.Context) (ops.Status, error) {
	return get[ops.Status](ctx, c, "/api/status")
}

// History returns the janitor's actions, newest first.
func (c *Client) History(ctx context.Context, q ops.HistoryQuery) ([]ops.Entry, error) {
	v := url.Values{}
	set(v, "rule", q.Rule)
	set(v, "action", q.Action)
	set(v, "repo", q.Repo)
	set(v, "target", q.Target)
	set(v, "before", q.Before)
	set(v, "limit", q.Limit)
	if !q.Since.IsZero() {
		v.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	if q.DryRun != nil {
		v.Set("dry_run", strconv.FormatBool(*q.DryRun))
	}
	return get[[]ops.Entry](ctx, c, "/janitor/history?"+v.Encode())
}

// Tasks returns task records, newest first.
func (c *Client) Tasks(ctx context.Context, q ops.TaskQuery) ([]rules.Task, error) {
	v := url.Values{}
	set(v, "status", q.Status)
	set(v, "role", q.Role)
	set(v, "repo", q.Repo)
	set(v, "target", q.Target)
	set(v, "run", q.Run)
	set(v, "before", q.Before)
	set(v, "limit", q.Limit)
	return get[[]rules.Task](ctx, c, "/api/tasks?"+v.Encode())
}

func set[T comparable](v url.Values, name string, value T) {
	if value != *new(T) {
		v.Set(name, fmt.Sprint(value))
	}
}

// Task returns one task's record.
func (c *Client) Task(ctx context.Context, id string) (rules.Task, error) {
	return get[rules.Task](ctx, c, "/api/tasks/"+url.PathEscape(id))
}

// Logs returns one task's output.
func (c *Client) Logs(ctx context.Context, task string) (ops.Logs, error) {
	return get[ops.Logs](ctx, c, "/api/tasks/"+url.PathEscape(task)+"/logs")
}

// ReportTask records another system's task.
func (c *Client) ReportTask(ctx context.Context, r ops.TaskReport) (rules.Task, error) {
	return post[rules.Task](ctx, c, "/api/tasks", r)
}

// Explain returns what each part of minh makes of a target.
func (c *Client) Explain(ctx context.Context, target string) (ops.Explanation, error) {
	return get[ops.Explanation](ctx, c, "/api/explain?target="+url.QueryEscape(target))
}

// Sweep runs one pass of the janitor, and passes its progress on as it comes.
func (c *Client) Sweep(ctx context.Context, r ops.SweepRequest) (ops.SweepReport, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return ops.SweepReport{}, err
	}
	// Streamed even when nobody watches, so that a proxy does not take a long sweep for a dead one.
	resp, err := c.send(ctx, http.MethodPost, "/api/sweep", wire.NDJSON, body)
	if err != nil {
		return ops.SweepReport{}, err
	}
	defer resp.Body.Close()
	for lines := json.NewDecoder(resp.Body); ; {
		var line wire.SweepLine
		switch err := lines.Decode(&line); {
		case err != nil:
			return ops.SweepReport{}, fmt.Errorf("the sweep ended with no report: %w", err)
		case line.Problem != nil:
			return ops.SweepReport{}, line.Problem.Err()
		case line.Report != nil:
			return *line.Report, nil
		case line.Progress != nil && r.Progress != nil:
			r.Progress(*line.Progress)
		}
	}
}

// Preview lists what a run would do.
func (c *Client) Preview(ctx context.Context, targets []string) (ops.Preview, error) {
	return post[ops.Preview](ctx, c, "/api/preview", wire.Targets{Targets: targets})
}

// StartRun starts a requested run.
func (c *Client) StartRun(ctx context.Context, r ops.RunRequest) (ops.Run, error) {
	return post[ops.Run](ctx, c, "/api/runs", r)
}

// Run returns a requested run.
func (c *Client) Run(ctx context.Context, id string) (ops.Run, error) {
	return get[ops.Run](ctx, c, "/api/runs/"+url.PathEscape(id))
}

// Pause stops every new task and forge write.
func (c *Client) Pause(ctx context.Context, by string) error {
	_, err := post[wire.Result](ctx, c, "/api/pause", wire.Hold{By: by})
	return err
}

// Resume ends a pause, or a hold for a model outage.
func (c *Client) Resume(ctx context.Context, by string) error {
	_, err := post[wire.Result](ctx, c, "/api/resume", wire.Hold{By: by})
	return err
}

// Cancel stops the work on a target and parks it.
func (c *Client) Cancel(ctx context.Context, target, by string) (string, error) {
	result, err := post[wire.Result](ctx, c, "/api/cancel", wire.Order{Target: target, By: by})
	return result.Message, err
}

// Retry gives a target a fresh start.
func (c *Client) Retry(ctx context.Context, target, by string) (string, error) {
	result, err := post[wire.Result](ctx, c, "/api/retry", wire.Order{Target: target, By: by})
	return result.Message, err
}
