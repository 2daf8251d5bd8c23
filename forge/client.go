package forge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"minh/config"
)

// Errors that callers act on. Adapters wrap them with the forge's own words.
var (
	ErrNotFound = errors.New("not found")
	// ErrDenied is a bad token, a missing scope or right, or a write that the forge ignored.
	ErrDenied = errors.New("access denied")
	// ErrTooMany means that a list is longer than the caller would pay for.
	ErrTooMany = errors.New("too many results")
	// ErrHeadMoved means that nothing was merged, because the head is another commit.
	ErrHeadMoved = errors.New("the head has moved")
	// ErrNotReady means that nothing was merged, and that asking again soon may work.
	ErrNotReady = errors.New("the forge is still checking")
	// ErrRefused means that the forge understood a write and will not do it.
	ErrRefused = errors.New("refused")

	ErrBadSignature = errors.New("bad signature or secret")
	ErrMalformed    = errors.New("malformed delivery")
)

// SaidNo reports whether a write failed with the forge's clear answer, and so will not be carried out later.
func SaidNo(err error) bool {
	return errors.Is(err, ErrDenied) || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound)
}

// Client is one account on one forge. Making one sends no request.
type Client interface {
	Dialect() Dialect
	// Me is the token's account. It is asked for once.
	Me(ctx context.Context) (string, error)
	Repo(path string) Repo
	// Decode checks a delivery against each secret and names what it is about. It returns
	// ErrBadSignature, ErrMalformed, or for a kind that minh does not need an empty Event.
	Decode(header http.Header, body []byte, secrets []config.Secret) (Event, error)
}

// Event is what a delivery says to look at. It carries no state.
type Event struct {
	Path   string // the project, as the forge spells it
	Target Target // zero if the delivery names none
	Commit string // CI changed on this commit...
	Branch string // ...or on this branch, or the branch was pushed to
}

// Repo is one project. Getting one sends no request.
type Repo interface {
	Reader
	Writer
	Hooks
	Remote() Remote
}

// Reader reads a project. A list is whole or an error, never cut short.
type Reader interface {
	Info(ctx context.Context) (Info, error)
	// Writers lists the accounts with write access.
	Writers(ctx context.Context) (Names, error)

	// Issues lists the open issues or, given a time, those in any state that changed since.
	Issues(ctx context.Context, since time.Time) (Listing[Issue], error)
	Issue(ctx context.Context, n int) (Issue, error)
	// Comments are oldest first.
	Comments(ctx context.Context, on Target) ([]Comment, error)
	// IssueComments lists the comments made on any issue since a time, and where the forge can tell
	// those edited. It returns ErrTooMany, as early as it can, rather than make more than maxReads requests.
	IssueComments(ctx context.Context, since time.Time, maxReads int) (Listing[Comment], error)
	// Blockers and Dependents are the two ends of native dependencies.
	Blockers(ctx context.Context, issue int) ([]Link, error)
	Dependents(ctx context.Context, issue int) ([]Link, error)
	// Reopenings and LabelChanges are oldest first.
	Reopenings(ctx context.Context, issue int) ([]Change, error)
	LabelChanges(ctx context.Context, issue int) ([]Change, error)
	// LinkedMRs numbers the project's MRs, in any state, that the forge saw mention an issue.
	LinkedMRs(ctx context.Context, issue int) ([]int, error)

	// MRs lists the open MRs or, given a time, those in any state that changed since.
	MRs(ctx context.Context, since time.Time) (Listing[MR], error)
	// LatestMRs lists the n most recently changed MRs in any state, latest first.
	LatestMRs(ctx context.Context, n int) ([]MR, error)
	// MR also makes the forge check mergeability again.
	MR(ctx context.Context, n int) (MR, error)
	Reviews(ctx context.Context, mr MR) ([]Review, error)
	// Remarks is what the author of a request for changes wrote with it.
	Remarks(ctx context.Context, mr MR, review Review) ([]Remark, error)
	// CI and Failures are about mr.Head and no other commit.
	CI(ctx context.Context, mr MR) (CIState, error)
	Failures(ctx context.Context, mr MR) ([]Failure, error)
}

// Writer changes a project. No write is repeated by the adapter, one that the forge silently
// ignored is ErrDenied, and no text runs as a quick action.
type Writer interface {
	Comment(ctx context.Context, on Target, body string) (Comment, error)
	EditComment(ctx context.Context, on Target, id int64, body string) error
	Close(ctx context.Context, t Target) error
	// AddLabel creates the label if the project lacks it. Labels match in any case, and the issue's others stay.
	AddLabel(ctx context.Context, issue int, label string) error
	RemoveLabel(ctx context.Context, issue int, label string) error
	// Assign and Unassign keep the issue's other assignees.
	Assign(ctx context.Context, issue int, account string) error
	Unassign(ctx context.Context, issue int, account string) error
	CreateIssue(ctx context.Context, issue NewIssue) (Issue, error)
	CreateMR(ctx context.Context, mr NewMR) (MR, error)
	// Merge squashes the MR if its head is still commit, and removes the branch. After any failure it
	// reads the MR again, so nil means merged. See ErrHeadMoved, ErrNotReady and ErrRefused.
	Merge(ctx context.Context, n int, commit string) error
}

// Hooks sets a project up.
type Hooks interface {
	Labels(ctx context.Context) (Names, error)
	CreateLabel(ctx context.Context, name string) error
	// Hook describes the webhook that delivers to url, or returns ErrNotFound.
	Hook(ctx context.Context, url string) (Hook, error)
	// SetHook leaves exactly one webhook for url: active, with this secret and every event that minh needs.
	SetHook(ctx context.Context, url string, secret config.Secret) error
	// TestHook asks the forge to send a delivery to url.
	TestHook(ctx context.Context, url string) error
}

// Hook is the state of a webhook. Forges never show its secret.
type Hook struct {
	Active  bool
	Missing []string // events that minh needs and it does not send
}

// Remote is how git reaches a project. The URL is built from the configuration, never from a reply.
type Remote struct {
	URL   string
	User  string
	Token config.Secret
}
