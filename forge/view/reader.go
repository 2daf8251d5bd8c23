package view

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"minh/forge"
)

// How old a project's settings and list of writers may be. They change seldom and send no event.
const (
	infoAge    = time.Hour
	writersAge = time.Minute
	freshAge   = 10 * time.Second // for either, before a write
)

// Reader reads a View no older than some event or moment.
type Reader struct {
	view     *View
	need     stamp
	named    map[forge.Target]bool // by the events
	sweeping bool
	own      map[forge.Target]*details // set if the shared details are bypassed
}

// farTarget is a blocker in another project.
type farTarget struct {
	path   string
	target forge.Target
}

func (r *Reader) repo() forge.Reader { return r.view.repo(r.view.path) }

func (r *Reader) detailsOf(t forge.Target) *details {
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	if r.own == nil {
		return r.view.detailsOf(t)
	}
	if r.own[t] == nil {
		// The shared ones may be what led to a wrong first decision.
		delete(r.view.details, t)
		r.own[t] = &details{}
	}
	return r.own[t]
}

func (r *Reader) within(age time.Duration) stamp {
	if r.own != nil {
		age = freshAge
	}
	return stamp{at: time.Now().Add(-age)}
}

// Info describes the project.
func (r *Reader) Info(ctx context.Context) (forge.Info, error) {
	return r.view.info.get(ctx, r.view, r.within(infoAge), r.repo().Info)
}

// IsWriter reports whether an account has write access.
func (r *Reader) IsWriter(ctx context.Context, account string) (bool, error) {
	writers, err := r.view.writers.get(ctx, r.view, r.within(writersAge), r.repo().Writers)
	return writers.Has(account), err
}

// Lookup reads an issue in any state and project. One that is gone or hidden comes back as open, with no number.
func (r *Reader) Lookup(ctx context.Context, path string, n int) (forge.Link, error) {
	v := r.view
	load := func(ctx context.Context) (forge.Link, error) {
		issue, err := v.repo(path).Issue(ctx, n)
		if gone(err) || errors.Is(err, forge.ErrDenied) && !strings.EqualFold(path, v.path) {
			return forge.Link{Open: true}, nil
		}
		return forge.Link{Path: path, Number: n, Open: issue.Open, Closed: issue.Closed}, err
	}
	if !strings.EqualFold(path, v.path) {
		return v.farLink(path, forge.IssueTarget(n)).get(ctx, v, r.need, load)
	}
	link, known, err := r.indexed(ctx, forge.Link{Path: path, Number: n})
	if known || err != nil {
		return link, err
	}
	return r.detailsOf(forge.IssueTarget(n)).link.get(ctx, v, stamp{}, load)
}

// LookupMR is Lookup for an MR.
func (r *Reader) LookupMR(ctx context.Context, path string, n int) (forge.Link, error) {
	v := r.view
	link := func(mr forge.MR) forge.Link {
		if !exists(mr) {
			return forge.Link{Open: true}
		}
		return forge.Link{Path: path, Number: n, Open: mr.State == forge.MROpen, Closed: mr.Ended}
	}
	if strings.EqualFold(path, v.path) {
		mr, _, err := r.MR(ctx, n)
		return link(mr), err
	}
	return v.farLink(path, forge.MRTarget(n)).get(ctx, v, r.need, func(ctx context.Context) (forge.Link, error) {
		mr, err := v.repo(path).MR(ctx, n)
		if gone(err) || errors.Is(err, forge.ErrDenied) {
			return link(forge.MR{}), nil
		}
		return link(mr), err
	})
}

func (v *View) farLink(path string, t forge.Target) *cell[forge.Link] {
	v.mu.Lock()
	defer v.mu.Unlock()
	key := farTarget{path, t}
	if v.far[key] == nil {
		v.far[key] = new(cell[forge.Link])
	}
	return v.far[key]
}

// indexed brings a link to an issue of this project up to date, if the index knows that issue.
func (r *Reader) indexed(ctx context.Context, link forge.Link) (_ forge.Link, known bool, _ error) {
	if r.own != nil || !strings.EqualFold(link.Path, r.view.path) {
		return link, false, nil
	}
	_, open, err := r.OpenIssue(ctx, link.Number)
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	closed, known := r.view.issues.closed[link.Number]
	switch {
	case open:
		link.Open, link.Closed = true, time.Time{}
	case known:
		link.Open, link.Closed = false, closed
	}
	return link, open || known, err
}

// Blockers lists an issue's native blockers.
func (r *Reader) Blockers(ctx context.Context, issue int) ([]forge.Link, error) {
	c := &r.detailsOf(forge.IssueTarget(issue)).blockers
	load := detail(r, issue, r.repo().Blockers)
	links, err := c.get(ctx, r.view, stamp{}, load)
	if err != nil {
		return nil, err
	}
	// A blocker's closing does not change its dependent, so its state comes from the index.
	links = slices.Clone(links)
	for i, link := range links {
		var known bool
		if links[i], known, err = r.indexed(ctx, link); err != nil {
			return nil, err
		}
		if !known && (link.Open || !strings.EqualFold(link.Path, r.view.path)) {
			return c.get(ctx, r.view, r.need, load)
		}
	}
	return links, nil
}

// Dependents lists the issues that an issue natively blocks.
func (r *Reader) Dependents(ctx context.Context, issue int) ([]forge.Link, error) {
	return r.detailsOf(forge.IssueTarget(issue)).dependents.get(ctx, r.view, stamp{}, func(ctx context.Context) ([]forge.Link, error) {
		links, err := r.repo().Dependents(ctx, issue)
		if gone(err) {
			return nil, nil
		}
		return links, err
	})
}

// Reopenings lists when an issue was reopened.
func (r *Reader) Reopenings(ctx context.Context, issue int) ([]forge.Change, error) {
	return r.detailsOf(forge.IssueTarget(issue)).reopenings.get(ctx, r.view, stamp{}, detail(r, issue, r.repo().Reopenings))
}

// LabelChanges lists when an issue's labels were put on and taken off.
func (r *Reader) LabelChanges(ctx context.Context, issue int) ([]forge.Change, error) {
	return r.detailsOf(forge.IssueTarget(issue)).labels.get(ctx, r.view, stamp{}, detail(r, issue, r.repo().LabelChanges))
}

// ofHead returns details that are about mr.Head and no other commit.
func (r *Reader) ofHead(mr forge.MR) *details {
	t := forge.MRTarget(mr.Number)
	d := r.detailsOf(t)
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	if d.head == "" {
		d.head = mr.Head
	}
	if d.head != mr.Head {
		delete(r.view.details, t)
		return &details{}
	}
	return d
}

// Reviews lists the standing verdicts on an MR.
func (r *Reader) Reviews(ctx context.Context, mr forge.MR) ([]forge.Review, error) {
	return r.ofHead(mr).reviews.get(ctx, r.view, stamp{}, func(ctx context.Context) ([]forge.Review, error) {
		return r.repo().Reviews(ctx, mr)
	})
}

// CI sums up the checks on an MR's head. They move no timestamp, so each event and sweep reads them anew.
func (r *Reader) CI(ctx context.Context, mr forge.MR) (forge.CIState, error) {
	return r.ofHead(mr).ci.get(ctx, r.view, r.need, func(ctx context.Context) (forge.CIState, error) {
		return r.repo().CI(ctx, mr)
	})
}
