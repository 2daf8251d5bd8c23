// Package view is the one cached picture of a project that all consumers in a process share.
//
// It has two indexes, of open issues and of recent MRs, which one "changed since" list brings up
// to date. All else is read when first asked for, and kept until its issue or MR changes.
package view

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"minh/forge"
)

// fullEvery is how often a sweep starts from nothing, which is how deletions are noticed.
const fullEvery = 2 * time.Hour

// View caches one project.
type View struct {
	path string
	repo func(path string) forge.Reader
	seen func() uint64

	issueSync, mrSync cell[struct{}]
	swept             cell[Changes]
	info              cell[forge.Info]
	writers           cell[forge.Names]
	bulk              *semaphore.Weighted // held while the project's comments are listed

	mu         sync.Mutex
	issues     issueIndex
	mrs        mrIndex
	details    map[forge.Target]*details
	far        map[farTarget]*cell[forge.Link]
	commentsAt time.Time // the since for edited comments
	misses     int       // comment lists read one by one in this sweep
	unforeseen Changes
}

// Changes sums up what a sweep found that no event had made the view read.
type Changes struct {
	Count  int
	Latest time.Time
}

// details is what is read on demand about one target. It is dropped whole when the target changes.
type details struct {
	born       stamp
	link       cell[forge.Link]
	blockers   cell[[]forge.Link]
	dependents cell[[]forge.Link]
	comments   cell[[]forge.Comment]
	reopenings cell[[]forge.Change]
	labels     cell[[]forge.Change]
	linked     cell[[]forge.MR]

	issue   cell[forge.Issue]
	mr      cell[forge.MR]
	head    string // which reviews and ci are about
	reviews cell[[]forge.Review]
	ci      cell[forge.CIState]
}

// New returns an empty view of the project at path. seen is the highest stream sequence that the process has seen.
func New(path string, repo func(path string) forge.Reader, seen func() uint64) *View {
	return &View{
		path: path, repo: repo, seen: seen, bulk: semaphore.NewWeighted(1),
		details: map[forge.Target]*details{},
		far:     map[farTarget]*cell[forge.Link]{},
	}
}

// At returns a reader that knows of every change announced up to seq, which named these targets.
func (v *View) At(seq uint64, named []forge.Target) *Reader {
	v.mu.Lock()
	defer v.mu.Unlock()
	r := &Reader{view: v, need: stamp{seq: seq}, named: map[forge.Target]bool{}}
	for _, t := range named {
		r.named[t] = true
		// An event can tell of a change that moves no timestamp, such as an edited comment.
		if d := v.details[t]; d != nil && d.born.seq < seq {
			delete(v.details, t)
		}
	}
	return r
}

// Now returns a reader that knows of every change that moved a timestamp before this call.
func (v *View) Now() *Reader { return &Reader{view: v, need: stamp{at: time.Now()}} }

// Fresh returns a reader for the last look before a write. It takes no target and no detail from the cache.
func (v *View) Fresh() *Reader {
	r := v.Now()
	r.own = map[forge.Target]*details{}
	return r
}

// Sweep brings the whole view up to date, for this reader and for all who ask with the same need.
func (r *Reader) Sweep(ctx context.Context) (Changes, error) {
	v := r.view
	r.sweeping = true
	return v.swept.get(ctx, v, r.need, func(ctx context.Context) (Changes, error) {
		deep := r.need
		deep.deep = true
		v.mu.Lock()
		since := v.commentsAt
		v.misses, v.unforeseen = 0, Changes{}
		clear(v.far)
		v.mu.Unlock()

		g, gctx := errgroup.WithContext(ctx)
		g.Go(func() error { return v.syncIssues(gctx, deep) })
		g.Go(func() error { return v.syncMRs(gctx, deep) })
		g.Go(func() error { return v.dropEditedComments(gctx, since) })
		if err := g.Wait(); err != nil {
			return Changes{}, err
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.commentsAt = v.issues.next
		return v.unforeseen, nil
	})
}

func (v *View) stamp(deep bool) stamp { return stamp{seq: v.seen(), at: time.Now(), deep: deep} }

// detailsOf needs v.mu.
func (v *View) detailsOf(t forge.Target) *details {
	d := v.details[t]
	if d == nil {
		d = &details{born: v.stamp(false)}
		v.details[t] = d
	}
	return d
}

// dropAll needs v.mu.
func (v *View) dropAll(kind forge.Kind) {
	for t := range v.details {
		if t.Kind == kind {
			delete(v.details, t)
		}
	}
}

// deliveryLag is how long a delivery may be on its way before its change counts as unannounced.
const deliveryLag = 10 * time.Second

// note counts a change that a sweep was the first to see. It needs v.mu.
func (v *View) note(updated, settled time.Time) {
	if updated.Before(settled.Add(-deliveryLag)) {
		v.unforeseen.Count++
		if updated.After(v.unforeseen.Latest) {
			v.unforeseen.Latest = updated
		}
	}
}

func gone(err error) bool { return errors.Is(err, forge.ErrNotFound) }
