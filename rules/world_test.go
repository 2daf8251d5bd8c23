package rules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/config"
	"minh/forge"
)

const (
	// secret is in every title and description, and must reach no reason or comment.
	secret = "s3cret"
	head   = "aaaaaaaa1111"
)

var (
	now     = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	errDown = errors.New("the forge is down")
)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// world is a project in memory: the Forge, Records and Git of one test. It starts with issue 4.
type world struct {
	cfg     config.Config
	now     time.Time
	hold    string
	issue   *forge.Issue
	state   *IssueState
	issues  map[int]*forge.Issue
	states  map[int]*IssueState
	mrs     []*forge.MR
	links   map[int][]forge.Link
	talk    map[forge.Target][]forge.Comment
	changes []forge.Change
	reviews map[int][]forge.Review
	ci      map[string]forge.CIState
	diff    Diff
	moved   bool

	// reads counts every read, and the one numbered failAt fails. costly is those that a view would pay for.
	reads, failAt int
	costly        map[string]bool
}

func newWorld() *world {
	w := &world{
		now: now, state: &IssueState{}, issues: map[int]*forge.Issue{}, links: map[int][]forge.Link{}, talk: map[forge.Target][]forge.Comment{},
		reviews: map[int][]forge.Review{}, ci: map[string]forge.CIState{}, costly: map[string]bool{},
	}
	w.issue, w.states = w.addIssue(4), map[int]*IssueState{4: w.state}
	w.cfg = config.Config{
		Forges: []config.Forge{{Name: "main", Projects: map[string]config.Project{"acme/api": {}}}},
		Agents: []config.Agent{{Name: "fixer"}},
		Janitor: config.Janitor{
			Grace: 30 * time.Second, IdleAfter: 30 * time.Minute, DispatchLookback: 2 * time.Hour, Lookback: 24 * time.Hour, MaxHeals: 3,
			Fleet: []string{"Bot"}, RoutingLabels: []string{"area:design", "area:dashboard"}, StoryLabel: "type:user-story", DesignReviewer: "design-reviewer",
		},
		SelfMaintenance: config.SelfMaintenance{
			Enabled: true, AutoDispatch: true, RequireAssignment: true, AutoMerge: true,
			Labels: []string{"bug", "stale-docs"}, DocsLabels: []string{"stale-docs"}, ExcludedLabels: []string{"wontfix", "blocked"},
			MaxDescription: 3000, MaxAttempts: 3, MaxRework: 2, MaxDiffLines: 500, CIPollInterval: 30 * time.Second, CIPollTimeout: 10 * time.Minute,
			SourcePaths: []string{"**/*.go"}, TestPaths: []string{"**/*_test.go"}, ProtectedPaths: []string{".github/**", "**/CODEOWNERS"},
		},
	}
	return w
}

func (w *world) input() Input {
	return Input{
		Now: w.now, Config: &w.cfg, Project: forge.Project{Forge: "main", Path: "acme/api"}, Me: "minh", Forge: w, Records: w,
		Dialect: forge.Dialect{BaseURL: "https://code.example.com", MRSigil: "!"}, Since: w.now.Add(-w.cfg.Janitor.Lookback), Hold: w.hold,
	}
}

func (w *world) addIssue(n int) *forge.Issue {
	w.issues[n] = &forge.Issue{Number: n, Title: secret, Body: secret, Author: "olive", Open: true, Created: ago(72 * time.Hour), Updated: ago(5 * time.Hour)}
	return w.issues[n]
}

// addMR numbers MRs from 7.
func (w *world) addMR(state forge.MRState, author, branch, body string) *forge.MR {
	mr := &forge.MR{
		Number: 7 + len(w.mrs), Title: secret, Body: body, Author: author, State: state, Head: head, Branch: branch, Base: "main",
		Mergeability: forge.Mergeable, Created: ago(4 * time.Hour), Updated: ago(3 * time.Hour),
	}
	if state != forge.MROpen {
		mr.Ended = mr.Updated
	}
	w.mrs = append(w.mrs, mr)
	return mr
}

func (w *world) ownMR(state forge.MRState) *forge.MR {
	return w.addMR(state, "minh", "minh-fix-4-x", "Closes #4")
}

func (w *world) comment(author, body string, at time.Time) {
	w.issue.Comments++
	on := forge.IssueTarget(w.issue.Number)
	w.talk[on] = append(w.talk[on], forge.Comment{ID: int64(w.issue.Comments), Author: author, Body: body, Created: at, Updated: at})
}

func (w *world) label(names ...string) { w.issue.Labels = append(w.issue.Labels, names...) }

func (w *world) change(kind forge.ChangeKind, label string, at time.Time) {
	w.changes = append(w.changes, forge.Change{Kind: kind, Label: label, At: at})
}

// block adds a native blocker, which is open unless it has a time.
func (w *world) block(closed time.Time) {
	w.links[w.issue.Number] = append(w.links[w.issue.Number], forge.Link{Path: "acme/api", Number: 2, Open: closed.IsZero(), Closed: closed})
}

// report records another system's task, which took ten minutes and opened no MR.
func (w *world) report(status Status, started time.Time) *Task {
	task := &Task{ID: "t1", Role: RoleFix, Agent: "bot", External: true, Status: status, Turns: new(5), CostUSD: new(0.5), StartedAt: started}
	if !status.Active() {
		task.FinishedAt = started.Add(10 * time.Minute)
	}
	if w.state.Last, w.state.LastStart = task, started; status == Success {
		w.state.LastSuccess = task.FinishedAt
	}
	return task
}

// route gives the issue to minh's default agent.
func (w *world) route() {
	w.label("bug")
	w.issue.Assignees = forge.Names{"minh"}
}

func (w *world) review(author string, approved bool) *forge.Review {
	w.reviews[7] = append(w.reviews[7], forge.Review{ID: "r-" + author, Author: author, Approved: approved, OfHead: true})
	return &w.reviews[7][len(w.reviews[7])-1]
}

func (w *world) read() error {
	if w.reads++; w.reads == w.failAt {
		return errDown
	}
	return nil
}

func (w *world) pay(what string, key any) error {
	w.costly[fmt.Sprint(what, " ", key)] = true
	return w.read()
}

func (w *world) findMRs(keep func(*forge.MR) bool) ([]forge.MR, error) {
	var mrs []forge.MR
	for _, mr := range w.mrs {
		if keep(mr) {
			mrs = append(mrs, *mr)
		}
	}
	return mrs, w.read()
}

func (w *world) Info(context.Context) (forge.Info, error) {
	return forge.Info{DefaultBranch: "main"}, w.read()
}

func (w *world) IsWriter(_ context.Context, account string) (bool, error) {
	return forge.Names{"olive", "wendy", "minh", "design-reviewer"}.Has(account), w.read()
}

func (w *world) OpenIssues(context.Context) ([]forge.Issue, error) {
	var issues []forge.Issue
	for _, n := range slices.Sorted(maps.Keys(w.issues)) {
		if w.issues[n].Open {
			issues = append(issues, *w.issues[n])
		}
	}
	return issues, w.read()
}

func (w *world) OpenMRs(context.Context) ([]forge.MR, error) {
	return w.findMRs(func(mr *forge.MR) bool { return mr.State == forge.MROpen })
}

func (w *world) MergedMRs(_ context.Context, since time.Time) ([]forge.MR, error) {
	return w.findMRs(func(mr *forge.MR) bool { return mr.State == forge.MRMerged && !mr.Updated.Before(since) })
}

func (w *world) OpenIssue(_ context.Context, n int) (forge.Issue, bool, error) {
	if issue := w.issues[n]; issue != nil && issue.Open {
		return *issue, true, w.read()
	}
	return forge.Issue{}, false, w.read()
}

func (w *world) OpenMR(_ context.Context, n int) (forge.MR, bool, error) {
	mrs, err := w.findMRs(func(mr *forge.MR) bool { return mr.Number == n && mr.State == forge.MROpen })
	if len(mrs) == 0 {
		return forge.MR{}, false, err
	}
	return mrs[0], true, err
}

func (w *world) MRsMentioning(_ context.Context, issue forge.Issue) ([]forge.MR, error) {
	return w.findMRs(func(mr *forge.MR) bool {
		return strings.Contains(mr.Title+mr.Body+mr.Branch, strconv.Itoa(issue.Number))
	})
}

func (w *world) Lookup(_ context.Context, path string, n int) (forge.Link, error) {
	link := forge.Link{Open: true}
	if issue := w.issues[n]; issue != nil && path == "acme/api" {
		link = forge.Link{Path: path, Number: n, Open: issue.Open, Closed: issue.Closed}
	}
	return link, w.pay("lookup "+path, n)
}

func (w *world) LookupMR(_ context.Context, path string, n int) (forge.Link, error) {
	link := forge.Link{Open: true}
	if i := n - 7; i >= 0 && i < len(w.mrs) && path == "acme/api" {
		link = forge.Link{Path: path, Number: n, Open: w.mrs[i].State == forge.MROpen, Closed: w.mrs[i].Ended}
	}
	return link, w.pay("lookup MR "+path, n)
}

func (w *world) Blockers(_ context.Context, issue int) ([]forge.Link, error) {
	return w.links[issue], w.pay("blockers", issue)
}

func (w *world) Comments(_ context.Context, on forge.Target) ([]forge.Comment, error) {
	return w.talk[on], w.pay("comments", on)
}

func (w *world) Reopenings(_ context.Context, issue int) ([]forge.Change, error) {
	return slices.DeleteFunc(slices.Clone(w.changes), func(c forge.Change) bool { return c.Kind != forge.Reopened }), w.pay("history", issue)
}

func (w *world) LabelChanges(_ context.Context, issue int) ([]forge.Change, error) {
	return slices.DeleteFunc(slices.Clone(w.changes), func(c forge.Change) bool { return c.Kind == forge.Reopened }), w.pay("history", issue)
}

func (w *world) Reviews(_ context.Context, mr forge.MR) ([]forge.Review, error) {
	return w.reviews[mr.Number], w.pay("reviews", mr.Number)
}

func (w *world) CI(_ context.Context, mr forge.MR) (forge.CIState, error) {
	ci, ok := w.ci[mr.Head]
	if !ok {
		ci = forge.CINone
	}
	return ci, w.pay("ci", mr.Number)
}

func (w *world) Mergeability(_ context.Context, mr forge.MR) (forge.Mergeability, error) {
	return mr.Mergeability, w.read()
}

func (w *world) Issue(_ context.Context, n int) (IssueState, error) {
	if state := w.states[n]; state != nil {
		return *state, w.read()
	}
	return IssueState{}, w.read()
}

func (w *world) Known(context.Context) ([]int, error) {
	return slices.Collect(maps.Keys(w.states)), w.read()
}

func (w *world) Inspect(context.Context, forge.MR) (Diff, error) {
	if w.moved {
		return Diff{}, fmt.Errorf("fetch: %w", forge.ErrHeadMoved)
	}
	return w.diff, w.read()
}
