package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"minh/forge"
)

const path = "acme/api"

var errDown = errors.New("the forge is down")

// fake is a forge whose every change takes a minute on its own clock, and is announced as the next sequence.
type fake struct {
	forge.Reader // what the view never calls
	seq          atomic.Uint64

	mu       sync.Mutex
	now      time.Time
	issues   map[int]forge.Issue
	mrs      map[int]forge.MR
	comments map[int][]forge.Comment
	blockers map[int][]int
	ci       forge.CIState
	fail     func(call string) error
	calls    map[string]int
}

func newFake() (*fake, *View) {
	f := &fake{
		now: time.Now().AddDate(-1, 0, 0), issues: map[int]forge.Issue{}, mrs: map[int]forge.MR{},
		comments: map[int][]forge.Comment{}, blockers: map[int][]int{}, calls: map[string]int{},
	}
	v := New(path, func(string) forge.Reader { return f }, f.seq.Load)
	return f, v
}

func (f *fake) change(do func()) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now = f.now.Add(time.Minute)
	do()
	return f.seq.Add(1)
}

func (f *fake) setIssue(n int, edit func(*forge.Issue)) uint64 {
	return f.change(func() {
		issue, ok := f.issues[n]
		if !ok {
			issue = forge.Issue{Number: n, Open: true, Created: f.now}
		}
		edit(&issue)
		issue.Updated, issue.Comments = f.now, len(f.comments[n])
		f.issues[n] = issue
	})
}

func (f *fake) open(n int) uint64 { return f.setIssue(n, func(i *forge.Issue) { i.Open = true }) }

func (f *fake) close(n int) uint64 {
	return f.setIssue(n, func(i *forge.Issue) { i.Open, i.Closed = false, f.now })
}

func (f *fake) comment(n int, body string) uint64 {
	return f.setIssue(n, func(*forge.Issue) {
		f.comments[n] = append(f.comments[n], forge.Comment{On: forge.IssueTarget(n), Body: body, Created: f.now, Updated: f.now})
	})
}

func (f *fake) setMR(n int, state forge.MRState, body string) uint64 {
	return f.change(func() {
		mr := forge.MR{Number: n, State: state, Body: body, Head: "head", Updated: f.now}
		if state != forge.MROpen {
			mr.Ended = f.now
		}
		f.mrs[n] = mr
	})
}

// answer is one request. It yields before it replies, so that the reply can be overtaken.
func answer[T any](f *fake, call string, reply func() (T, error)) (none T, _ error) {
	defer runtime.Gosched()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls[call]++; f.fail != nil {
		if err := f.fail(call); err != nil {
			return none, err
		}
	}
	return reply()
}

func about[T any](f *fake, call string, issue int, reply func() T) (T, error) {
	return answer(f, call, func() (none T, _ error) {
		if _, ok := f.issues[issue]; !ok {
			return none, forge.ErrNotFound
		}
		return reply(), nil
	})
}

func listing[T forge.Issue | forge.MR | forge.Comment](f *fake, all []T, keep func(T) bool) (forge.Listing[T], error) {
	return forge.Listing[T]{Items: slices.DeleteFunc(all, func(item T) bool { return !keep(item) }), Next: f.now.Add(time.Second)}, nil
}

func (f *fake) Info(context.Context) (forge.Info, error) {
	return answer(f, "Info", func() (forge.Info, error) { return forge.Info{DefaultBranch: "main"}, nil })
}

func (f *fake) Writers(context.Context) (forge.Names, error) {
	return answer(f, "Writers", func() (forge.Names, error) { return forge.Names{"writer"}, nil })
}

func (f *fake) Issues(_ context.Context, since time.Time) (forge.Listing[forge.Issue], error) {
	return answer(f, "Issues", func() (forge.Listing[forge.Issue], error) {
		return listing(f, slices.Collect(maps.Values(f.issues)), func(i forge.Issue) bool { return !i.Updated.Before(since) && (i.Open || !since.IsZero()) })
	})
}

func (f *fake) Issue(_ context.Context, n int) (forge.Issue, error) {
	return about(f, "Issue", n, func() forge.Issue { return f.issues[n] })
}

func (f *fake) Comments(_ context.Context, on forge.Target) ([]forge.Comment, error) {
	return about(f, "Comments", on.Number, func() []forge.Comment { return slices.Clone(f.comments[on.Number]) })
}

func (f *fake) IssueComments(_ context.Context, since time.Time, _ int) (forge.Listing[forge.Comment], error) {
	return answer(f, "IssueComments", func() (forge.Listing[forge.Comment], error) {
		return listing(f, slices.Concat(slices.Collect(maps.Values(f.comments))...), func(c forge.Comment) bool { return !c.Updated.Before(since) })
	})
}

func (f *fake) Blockers(_ context.Context, n int) ([]forge.Link, error) {
	return about(f, "Blockers", n, func() (links []forge.Link) {
		for _, b := range f.blockers[n] {
			links = append(links, forge.Link{Path: path, Number: b, Open: f.issues[b].Open, Closed: f.issues[b].Closed})
		}
		return links
	})
}

func (f *fake) LinkedMRs(_ context.Context, n int) ([]int, error) {
	return about(f, "LinkedMRs", n, func() (numbers []int) {
		for _, mr := range f.mrs {
			if strings.HasSuffix(mr.Body, fmt.Sprint("#", n)) {
				numbers = append(numbers, mr.Number)
			}
		}
		return numbers
	})
}

func (f *fake) MRs(_ context.Context, since time.Time) (forge.Listing[forge.MR], error) {
	return answer(f, "MRs", func() (forge.Listing[forge.MR], error) {
		return listing(f, slices.Collect(maps.Values(f.mrs)), func(mr forge.MR) bool {
			return !mr.Updated.Before(since) && (mr.State == forge.MROpen || !since.IsZero())
		})
	})
}

func (f *fake) LatestMRs(_ context.Context, n int) ([]forge.MR, error) {
	return answer(f, "LatestMRs", func() ([]forge.MR, error) {
		mrs := slices.SortedFunc(maps.Values(f.mrs), func(a, b forge.MR) int { return b.Updated.Compare(a.Updated) })
		return mrs[:min(n, len(mrs))], nil
	})
}

func (f *fake) MR(_ context.Context, n int) (forge.MR, error) {
	return answer(f, "MR", func() (forge.MR, error) {
		if mr, ok := f.mrs[n]; ok {
			return mr, nil
		}
		return forge.MR{}, forge.ErrNotFound
	})
}

func (f *fake) CI(context.Context, forge.MR) (forge.CIState, error) {
	return answer(f, "CI", func() (forge.CIState, error) { return f.ci, nil })
}
