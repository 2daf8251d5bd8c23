// Package forge is the forge-neutral model, and the interfaces that each adapter implements.
package forge

import (
	"slices"
	"strings"
	"time"
)

// Names is a list of labels or accounts. Both match in any case.
type Names []string

// Find returns the list's own spelling of the first of names that it holds.
func (n Names) Find(names ...string) (string, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(n, func(s string) bool { return strings.EqualFold(s, name) }); i >= 0 {
			return n[i], true
		}
	}
	return "", false
}

// Has reports whether the list holds any of names.
func (n Names) Has(names ...string) bool {
	_, ok := n.Find(names...)
	return ok
}

// Info describes a project.
type Info struct {
	ID            int64
	DefaultBranch string
	Admin         bool // the token may manage webhooks
	Write         bool // the token may push
}

// Issue is an issue proper: never a pull request, task or epic.
type Issue struct {
	Number       int
	URL          string
	Title        string
	Body         string
	Author       string
	Open         bool
	Confidential bool
	Labels       Names
	Assignees    Names
	Comments     int // how many, system notes aside
	Created      time.Time
	Updated      time.Time
	Closed       time.Time // zero while open
}

// MRState is where a merge request is in its life.
type MRState string

// The states. One that is being merged is still open.
const (
	MROpen   MRState = "open"
	MRClosed MRState = "closed"
	MRMerged MRState = "merged"
)

// Mergeability is the forge's opinion of a merge. It says nothing of CI.
type Mergeability string

// The opinions.
const (
	Mergeable Mergeability = "mergeable"
	// Unchecked may turn into either of the others: ask again. Forgejo says this of conflicts too.
	Unchecked   Mergeability = "unchecked"
	Unmergeable Mergeability = "unmergeable"
)

// MR is a merge request or pull request.
type MR struct {
	Number       int
	URL          string
	Title        string
	Body         string
	Author       string
	State        MRState
	Draft        bool
	Labels       Names
	Head         string // commit
	Branch       string // the source branch, also after it was deleted
	Base         string // the target branch
	Fork         bool   // the source branch is in another project
	Mergeability Mergeability
	Created      time.Time
	Updated      time.Time
	Ended        time.Time // when it was merged or closed
}

// Comment is what an account wrote on an issue or MR. System and internal notes are never comments.
type Comment struct {
	ID      int64
	On      Target
	Author  string
	Body    string
	Created time.Time
	Updated time.Time
}

// Link is one end of a native dependency. One that cannot be read is open and has no number.
type Link struct {
	Path   string // the project, on the same forge
	Number int
	Open   bool
	Closed time.Time
}

// ChangeKind names what happened to an issue.
type ChangeKind string

// The changes that rules ask about.
const (
	Reopened   ChangeKind = "reopened"
	Labelled   ChangeKind = "labelled"
	Unlabelled ChangeKind = "unlabelled"
)

// Change is one entry of an issue's history.
type Change struct {
	Kind  ChangeKind
	Label string
	Actor string
	At    time.Time
}

// Review is one account's standing verdict on an MR: its latest, and not dismissed.
type Review struct {
	ID       string // differs for each request for changes, also by the same account
	Author   string
	Approved bool // else it requests changes
	OfHead   bool // given on the MR's present head
	// Rerequested means that the account has since been asked to review again.
	Rerequested bool
	At          time.Time
}

// Remark is a piece of a review: its summary, or with a path a comment on a line.
type Remark struct {
	Path string
	Line int
	Body string
}

// CIState sums up the checks of one commit.
type CIState string

// The states. Green is at least one success, nothing pending or failed, and every required check.
const (
	CINone    CIState = "none" // no check, or only skipped ones
	CIPending CIState = "pending"
	CIGreen   CIState = "green"
	CIRed     CIState = "red"
)

// Failure is a failed check.
type Failure struct {
	Name   string
	Detail string
	Log    string // the tail, where the forge gives it
}

// Listing is the result of a list that can be continued later.
type Listing[T Issue | MR | Comment] struct {
	Items []T
	// Next is the since that misses no later change. It is on the forge's clock, less the time
	// for which the forge may hide a change.
	Next time.Time
}

// NewMR is a merge request to open, within one project.
type NewMR struct {
	Title, Body, Branch, Base string
}

// NewIssue is an issue to file, unassigned.
type NewIssue struct {
	Title, Body string
	Labels      []string
}
