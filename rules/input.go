// Package rules makes every decision: the janitor's, dispatch's and the gate's. It reads through
// the interfaces here, is given the time, and cannot write.
package rules

import (
	"context"
	"time"

	"minh/config"
	"minh/forge"
)

// Input is all that a decision about one project may look at.
type Input struct {
	Now     time.Time
	Config  *config.Config
	Project forge.Project
	Dialect forge.Dialect
	// Me is minh's own account.
	Me      string
	Forge   Forge
	Records Records
	// Since is where lookback starts, stretched back to the last good sweep.
	Since time.Time
	// Hold says why minh starts no task just now, such as a pause, or is empty.
	Hold string
}

// Forge reads one project. The first group is answered from memory in a sweep. Each call in the
// second may cost a request, so a rule makes it only once nothing cheaper can rule the target out.
type Forge interface {
	Info(ctx context.Context) (forge.Info, error)
	IsWriter(ctx context.Context, account string) (bool, error)
	// The lists are in rising order of number.
	OpenIssues(ctx context.Context) ([]forge.Issue, error)
	OpenMRs(ctx context.Context) ([]forge.MR, error)
	MergedMRs(ctx context.Context, since time.Time) ([]forge.MR, error)
	// OpenIssue and OpenMR report false for one that is closed or gone.
	OpenIssue(ctx context.Context, n int) (forge.Issue, bool, error)
	OpenMR(ctx context.Context, n int) (forge.MR, bool, error)
	// MRsMentioning lists the MRs, in any state, with the issue's number anywhere in their
	// title, description or branch. Which of them are the issue's is for the caller to say.
	MRsMentioning(ctx context.Context, issue forge.Issue) ([]forge.MR, error)

	// Lookup reads an issue in any state, in any project of this forge. One that is gone or
	// hidden comes back as open.
	Lookup(ctx context.Context, path string, n int) (forge.Link, error)
	// LookupMR is Lookup for an MR.
	LookupMR(ctx context.Context, path string, n int) (forge.Link, error)
	Blockers(ctx context.Context, issue int) ([]forge.Link, error)
	Comments(ctx context.Context, on forge.Target) ([]forge.Comment, error)
	Reopenings(ctx context.Context, issue int) ([]forge.Change, error)
	LabelChanges(ctx context.Context, issue int) ([]forge.Change, error)
	Reviews(ctx context.Context, mr forge.MR) ([]forge.Review, error)
	CI(ctx context.Context, mr forge.MR) (forge.CIState, error)
	// Mergeability asks the forge again unless mr is known to be mergeable.
	Mergeability(ctx context.Context, mr forge.MR) (forge.Mergeability, error)
}

// Records reads what minh remembers of one project.
type Records interface {
	Issue(ctx context.Context, n int) (IssueState, error)
	// Known numbers the issues that have a record.
	Known(ctx context.Context) ([]int, error)
}

// Git measures an MR with git, since forges cut their diffs short.
type Git interface {
	// Inspect is about mr.Head and the present tip of mr.Base. It returns forge.ErrHeadMoved if the
	// branch no longer has that commit.
	Inspect(ctx context.Context, mr forge.MR) (Diff, error)
}

// Diff is what an MR would change.
type Diff struct {
	// Base is the commit of the target branch that it was measured against.
	Base  string
	Files []FileChange
	// Foreign means that one of its commits was not made by minh.
	Foreign bool
	// Conflict means that git cannot merge it into its base.
	Conflict bool
}

// FileChange is the change to one file.
type FileChange struct {
	Path           string
	OldPath        string // set for a rename
	Added, Removed int
	Deleted        bool
	Binary         bool
}
