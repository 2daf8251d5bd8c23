package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/bus"
	"minh/forge"
	"minh/handlers/ops"
	"minh/rules"
)

// A task of minh's lives in its issue's record until it ends, and in the table of tasks from then on.

// taskKey keeps another system's ids apart from minh's.
func taskKey(id string, external bool) string {
	if external {
		return "reported " + id
	}
	return id
}

// Queue makes task the issue's active one, if prepare agrees and there is no other. It reports whether it did.
func (s *Store) Queue(ctx context.Context, ref Ref, task rules.Task, job Job, prepare func(*Issue) bool) (bool, error) {
	task.ID = cmp.Or(task.ID, NewID())
	task.Forge, task.Repo, task.Issue = ref.Forge, ref.Path, ref.Number
	task.Status, task.QueuedAt, task.FollowUps = rules.Queued, time.Now().UTC(), []string{}
	var queued bool
	_, err := s.UpdateIssue(ctx, ref, func(issue *Issue) error {
		if queued = issue.Active == nil && issue.Bounce == nil && issue.ToPark == "" && prepare(issue); !queued {
			return bus.Unchanged
		}
		issue.Active, issue.Job, issue.Touched = &task, job, true
		return nil
	})
	if err != nil || !queued {
		return false, err
	}
	return true, s.TellTask(ctx, task)
}

// UpdateTask changes the record of a task that has ended, or of another system's.
func (s *Store) UpdateTask(ctx context.Context, id string, external bool, change func(*rules.Task) error) (rules.Task, error) {
	return s.tasks.Update(ctx, taskKey(id, external), change)
}

// NoteVerdict puts the gate's result on each of these tasks that exists.
func (s *Store) NoteVerdict(ctx context.Context, verdict rules.Verdict, ids ...string) error {
	for _, id := range ids {
		if id == "" {
			continue
		}
		if _, err := s.UpdateTask(ctx, id, false, func(t *rules.Task) error {
			if t.ID == "" {
				return bus.Unchanged
			}
			t.Verdict = &verdict
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// EndedTask reads a task of minh's from the leader, or reports false if it has not ended.
func (s *Store) EndedTask(ctx context.Context, id string) (rules.Task, bool, error) {
	return s.tasks.Get(ctx, id)
}

// Task finds any task by its id.
func (s *Store) Task(ctx context.Context, id string) (rules.Task, error) {
	// Read first, so that a task that ends meanwhile is found in one place or the other.
	unfinished, err := s.Unfinished(ctx)
	if err != nil {
		return rules.Task{}, err
	}
	for _, external := range []bool{false, true} {
		if task, ok, err := s.tasks.Get(ctx, taskKey(id, external)); ok || err != nil {
			return task, err
		}
	}
	for _, issue := range unfinished {
		if issue.Active != nil && issue.Active.ID == id {
			return *issue.Active, nil
		}
	}
	return rules.Task{}, ops.Refuse(ops.ErrNotFound, "there is no task "+strconv.Quote(id))
}

// Tasks lists tasks, newest first.
func (s *Store) Tasks(ctx context.Context, q ops.TaskQuery) ([]rules.Task, error) {
	unfinished, err := s.Unfinished(ctx)
	if err = cmp.Or(err, s.tasks.copy.Loaded(ctx)); err != nil {
		return nil, err
	}
	newerFirst := func(a, b *rules.Task) int { return cmp.Or(b.QueuedAt.Compare(a.QueuedAt), cmp.Compare(b.ID, a.ID)) }
	var before rules.Task
	if q.Before != "" {
		if before, err = s.Task(ctx, q.Before); err != nil {
			return nil, err
		}
	}
	want := parseFilter(q.Repo, q.Target)
	var found []*rules.Task
	consider := func(t rules.Task) {
		if (q.Status == "" || t.Status == q.Status) && (q.Role == "" || t.Role == q.Role) && (q.Run == "" || t.Run == q.Run) &&
			(want.matches(t.Forge, t.Repo, t.Target) || want.matches(t.Forge, t.Repo, "#"+strconv.Itoa(t.Issue))) &&
			(q.Before == "" || newerFirst(&before, &t) < 0) {
			found = append(found, new(t))
		}
	}
	ended := map[string]bool{}
	for key, task := range s.tasks.copy.All() {
		if issue := unfinished[Ref{forge.Project{Forge: task.Forge, Path: task.Repo}, task.Issue}]; issue != nil {
			ended[key] = true
		}
		consider(task)
	}
	for _, issue := range unfinished {
		if issue.Active != nil && !ended[issue.Active.ID] {
			consider(*issue.Active)
		}
	}
	slices.SortFunc(found, newerFirst)
	tasks := make([]rules.Task, min(len(found), cmp.Or(q.Limit, ops.DefaultLimit)))
	for i := range tasks {
		tasks[i] = *found[i]
	}
	return tasks, nil
}

// filter matches a project and a target, however much of them a person wrote.
type filter struct{ forge, repo, target string }

func parseFilter(repo, target string) (f filter) {
	if i := strings.LastIndexAny(target, "#!"); i >= 0 {
		repo, target = cmp.Or(target[:i], repo), target[i:]
	}
	if name, path, ok := strings.Cut(repo, ":"); ok {
		f.forge, repo = name, path
	}
	f.repo, f.target = repo, target
	return f
}

func (f filter) matches(forge, repo, target string) bool {
	return (f.target == "" || f.target == target || target != "" && f.target == target[1:]) &&
		(f.repo == "" || strings.EqualFold(f.repo, repo)) && (f.forge == "" || f.forge == forge)
}

// PutLogs keeps a task's output, which must be redacted already.
func (s *Store) PutLogs(ctx context.Context, task string, logs ops.Logs) error {
	data, err := json.Marshal(logs)
	if err != nil {
		return err
	}
	return s.logs.Put(ctx, task, data)
}

// Logs returns a task's output.
func (s *Store) Logs(ctx context.Context, id string) (logs ops.Logs, _ error) {
	task, err := s.Task(ctx, id)
	if err != nil {
		return logs, err
	}
	data, err := s.logs.Get(ctx, taskKey(id, task.External))
	switch {
	case err == nil:
		return logs, json.Unmarshal(data, &logs)
	case !errors.Is(err, bus.ErrNoBlob):
		return logs, err
	case task.External:
		return logs, ops.Refuse(ops.ErrNotFound, "another system ran that task, so minh has no transcript of it")
	case task.Status.Active():
		return logs, ops.Refuse(ops.ErrNotFound, "that task is "+string(task.Status)+": its transcript is kept when the agent ends")
	}
	return logs, ops.Refuse(ops.ErrNotFound, "that task has no transcript: its agent never ran, minh was killed while it did, or 30 days have passed")
}

// Bundles holds finished work until it is pushed, by task id.
func (s *Store) Bundles() *bus.Blobs { return s.bundles }
