// Package forgetest is what tests need to drive any forge as people would, and the contract suite
// that every adapter passes.
package forgetest

import (
	"testing"

	"minh/config"
	"minh/forge"
)

// The accounts that every Host has. All but Stranger can write to every project, and Owner administers it.
const (
	Owner    = "owner"
	Bot      = "minh"
	Writer   = "writer"
	Agent    = "agent"
	Designer = "design-reviewer"
	Stranger = "stranger"
)

// Host is a running forge. Tests share one, each with projects of its own.
type Host interface {
	Kind() config.ForgeKind
	Features() Features
	URL() string
	Token(account string) config.Secret
	// Client is the adapter, for any token and address: the host's own, or a Proxy's.
	Client(baseURL string, token config.Secret) forge.Client
	// NewProject makes a public project with a README.md on its default branch, main.
	NewProject(t testing.TB) Project
}

// Features is what only some forges, or some of their editions, can do.
type Features struct {
	NativeBlockers bool // Actor.Block works
	ManyAssignees  bool // an issue can have more than one
}

// Project is one project on a Host.
type Project interface {
	Path() string
	// As acts as an account. Every call that fails ends the test.
	As(account string) Actor
}

// Hider is a Project on a forge that owns up to blockers which the reader may not see.
type Hider interface {
	// Hide leaves the project to Owner alone.
	Hide()
}

// Actor is an account at work in a project. Labels are created as they are needed.
type Actor interface {
	// Repo is the adapter itself, for the reads and writes that minh also makes.
	Repo() forge.Repo

	OpenIssue(issue Issue) int
	EditIssue(n int, title, body string)
	Reopen(t forge.Target)
	DeleteIssue(n int)
	// Block makes a native dependency. The blocker may be in another project.
	Block(issue int, blockerPath string, blocker int)
	DeleteComment(on forge.Target, id int64)

	// Push commits files to a branch, made from main if it is new, and returns the commit. Empty content deletes.
	Push(branch string, files map[string]string) string
	// OpenForkMR forks the project, commits files to mr.Branch there and opens the MR from it.
	OpenForkMR(mr forge.NewMR, files map[string]string) int
	EditMR(n int, title, body string)
	SetDraft(n int, draft bool)
	LabelMR(n int, label string)
	Approve(n int)
	RequestChanges(n int, remarks ...forge.Remark)
	// Dismiss takes back an account's verdict, and Rerequest asks it to review again.
	Dismiss(n int, reviewer string)
	Rerequest(n int, reviewer string)
	// SetCheck reports one named check on a commit.
	SetCheck(commit, name string, state Check)
	// Protect lets only Owner merge into main.
	Protect()
}

// Issue is an issue to open.
type Issue struct {
	Title, Body       string
	Labels, Assignees []string
}

// Check is the state of one CI check.
type Check string

// The states of a check.
const (
	Pending Check = "pending"
	Success Check = "success"
	Failed  Check = "failure"
	Skipped Check = "skipped"
)
