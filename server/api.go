package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"minh/handlers/ops"
	"minh/rules"
	"minh/server/wire"
)

// anonymous is who gave an order that names nobody.
const anonymous = "api"

// api puts the Operator on HTTP.
type api struct {
	ops.Operator
	redact func(string) string
}

// masked keeps an error's kind and takes the secrets out of its text, which may quote a forge or the store.
func (a api) masked(err error) error {
	if err == nil {
		return nil
	}
	return ops.Refuse(err, a.redact(err.Error()))
}

func (a api) status(r *http.Request, q *query) (ops.Status, error) {
	if err := q.err(); err != nil {
		return ops.Status{}, err
	}
	s, err := a.Status(r.Context())
	s.Attention, s.Rules, s.Projects = list(s.Attention), list(s.Rules), list(s.Projects)
	s.Consumers, s.Warnings = list(s.Consumers), list(s.Warnings)
	return s, err
}

func (a api) history(r *http.Request, q *query) ([]ops.Entry, error) {
	filter := ops.HistoryQuery{
		Rule:   q.text("rule"),
		Action: parsed(q, "action", oneOf(rules.Close, rules.Rebounce, rules.Redispatch, rules.Flag, rules.Noop)),
		Repo:   q.text("repo"),
		Target: q.text("target"),
		Since:  parsed(q, "since", func(text string) (time.Time, error) { return ParseSince(text, time.Now()) }),
		DryRun: parsed(q, "dry_run", parseBool),
		Before: parsed(q, "before", parseID),
		Limit:  q.limit(),
	}
	if err := q.err(); err != nil {
		return nil, err
	}
	entries, err := a.History(r.Context(), filter)
	return list(entries), err
}

func (a api) tasks(r *http.Request, q *query) ([]rules.Task, error) {
	filter := ops.TaskQuery{
		Status: parsed(q, "status", oneOf(rules.Queued, rules.Running, rules.Success, rules.Failed, rules.Interrupted, rules.Cancelled)),
		Role:   parsed(q, "role", oneOf(rules.RoleFix, rules.RoleReview, rules.RoleRework)),
		Repo:   q.text("repo"),
		Target: q.text("target"),
		Run:    q.text("run"),
		Before: q.text("before"),
		Limit:  q.limit(),
	}
	if err := q.err(); err != nil {
		return nil, err
	}
	tasks, err := a.Tasks(r.Context(), filter)
	return each(tasks, publicTask), err
}

func (a api) task(r *http.Request, q *query) (rules.Task, error) {
	task, err := byID(r, q, a.Task)
	return publicTask(task), err
}

func (a api) logs(r *http.Request, q *query) (ops.Logs, error) { return byID(r, q, a.Logs) }

func (a api) run(r *http.Request, q *query) (ops.Run, error) { return byID(r, q, a.Run) }

func byID[Out any](r *http.Request, q *query, get func(context.Context, string) (Out, error)) (none Out, err error) {
	if err := q.err(); err != nil {
		return none, err
	}
	return get(r.Context(), param(r, "id"))
}

func (a api) reportTask(ctx context.Context, report ops.TaskReport) (rules.Task, error) {
	task, err := a.ReportTask(ctx, report)
	return publicTask(task), err
}

func (a api) explain(r *http.Request, q *query) (ops.Explanation, error) {
	target := q.text("target")
	if err := cmp.Or(q.err(), needTarget(target)); err != nil {
		return ops.Explanation{}, err
	}
	e, err := a.Explain(r.Context(), target)
	e.Opinions = list(e.Opinions)
	return e, err
}

func (a api) preview(ctx context.Context, in wire.Targets) (ops.Preview, error) {
	p, err := a.Preview(ctx, in.Targets)
	p.Issues, p.Skipped = list(p.Issues), list(p.Skipped)
	return p, err
}

func (a api) startRun(ctx context.Context, in ops.RunRequest) (ops.Run, error) {
	in.By = cmp.Or(in.By, anonymous)
	return a.StartRun(ctx, in)
}

func hold(do func(ctx context.Context, by string) error, done string) func(context.Context, wire.Hold) (wire.Result, error) {
	return func(ctx context.Context, in wire.Hold) (wire.Result, error) {
		return wire.Result{Message: done}, do(ctx, cmp.Or(in.By, anonymous))
	}
}

func order(do func(ctx context.Context, target, by string) (string, error)) func(context.Context, wire.Order) (wire.Result, error) {
	return func(ctx context.Context, in wire.Order) (wire.Result, error) {
		if err := needTarget(in.Target); err != nil {
			return wire.Result{}, err
		}
		message, err := do(ctx, in.Target, cmp.Or(in.By, anonymous))
		return wire.Result{Message: message}, err
	}
}

func needTarget(target string) error {
	if target == "" {
		return invalid("target is missing: give a reference such as acme/api#42, or a URL")
	}
	return nil
}

func publicTask(t rules.Task) rules.Task {
	t.FollowUps = list(t.FollowUps)
	return t
}

// list makes an empty list encode as [] and not as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// each maps into a new list, as the Operator's own may be shared.
func each[T any](items []T, change func(T) T) []T {
	out := make([]T, len(items))
	for i, item := range items {
		out[i] = change(item)
	}
	return out
}
