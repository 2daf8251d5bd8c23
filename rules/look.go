package rules

import (
	"context"
	"fmt"
	"slices"

	"minh/config"
	"minh/forge"
	"minh/rules/prose"
)

// look is the reads behind one decision. The first that fails stops all later ones, and judge then
// returns its error in place of the decision. So a rule can read like its description, and none
// can take a failure for an empty list.
type look struct {
	Input
	ctx context.Context
	err error
}

func judge[T any](ctx context.Context, in Input, decide func(*look) T) (T, error) {
	l := &look{Input: in, ctx: ctx}
	answer := decide(l)
	if l.err != nil {
		var none T
		return none, l.err
	}
	return answer, nil
}

func read[T any](l *look, what string, get func(context.Context) (T, error)) (value T) {
	if l.err != nil {
		return value
	}
	got, err := get(l.ctx)
	if err != nil {
		l.err = fmt.Errorf("read %s: %w", what, err)
		return value
	}
	return got
}

func readOf[A, T any](l *look, what string, get func(context.Context, A) (T, error), arg A) T {
	return read(l, what, func(ctx context.Context) (T, error) { return get(ctx, arg) })
}

func (l *look) openIssue(n int) (issue forge.Issue, open bool) {
	open = read(l, "the issue", func(ctx context.Context) (ok bool, err error) {
		issue, ok, err = l.Forge.OpenIssue(ctx, n)
		return ok, err
	})
	return issue, open
}

func (l *look) openMR(n int) (mr forge.MR, open bool) {
	open = read(l, "the MR", func(ctx context.Context) (ok bool, err error) {
		mr, ok, err = l.Forge.OpenMR(ctx, n)
		return ok, err
	})
	return mr, open
}

// openIssues numbers the open issues that keep accepts.
func (l *look) openIssues(keep func(forge.Issue) bool) []int {
	var numbers []int
	for _, issue := range read(l, "the open issues", l.Forge.OpenIssues) {
		if keep(issue) {
			numbers = append(numbers, issue.Number)
		}
	}
	return numbers
}

// lastTaskIs returns a test of an issue's latest task, which reads only the records that exist.
func (l *look) lastTaskIs(test func(*Task) bool) func(forge.Issue) bool {
	known := slices.Sorted(slices.Values(read(l, "the list of records", l.Records.Known)))
	return func(issue forge.Issue) bool {
		if _, ok := slices.BinarySearch(known, issue.Number); !ok {
			return false
		}
		last := l.record(issue.Number).Last
		return last != nil && test(last)
	}
}

func (l *look) record(issue int) IssueState {
	return readOf(l, "the issue's record", l.Records.Issue, issue)
}

func (l *look) isWriter(account string) bool {
	return readOf(l, "the writers", l.Forge.IsWriter, account)
}

func (l *look) defaultBranch() string { return read(l, "the project", l.Forge.Info).DefaultBranch }

func (l *look) ci(mr forge.MR) forge.CIState { return readOf(l, "CI", l.Forge.CI, mr) }

func (l *look) reviews(mr forge.MR) []forge.Review {
	return readOf(l, "the reviews", l.Forge.Reviews, mr)
}

func (in Input) settings() config.SelfMaintenance {
	return in.Config.For(in.Project.Forge, in.Project.Path)
}

func (in Input) place() prose.Place { return prose.Place{Dialect: in.Dialect, Path: in.Project.Path} }

func (in Input) mrName(mr forge.MR) string { return in.Dialect.Short(forge.MRTarget(mr.Number)) }
