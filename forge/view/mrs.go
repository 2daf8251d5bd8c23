package view

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"minh/forge"
)

// recentMRs is how many MRs of any state a full read takes in. Issues older than all of them ask the forge for theirs.
const recentMRs = 200

// mrIndex is replaced piece by piece, never changed in place.
type mrIndex struct {
	all      []forge.MR // by number: every open one, and every one that changed since horizon
	horizon  time.Time
	mentions map[int][]int // from a number to places in all; made on demand
	next     time.Time
	full     time.Time
}

func mrNumber(mr forge.MR) int { return mr.Number }

func exists(mr forge.MR) bool { return mr.State != "" }

func (x *mrIndex) add(changed []forge.MR) {
	if len(changed) > 0 {
		x.all, x.mentions = merge(x.all, changed, mrNumber, exists), nil
	}
}

// unknown leaves out the MRs that the index has, since its word on them may be the later one.
func (x *mrIndex) unknown(mrs []forge.MR) []forge.MR {
	return slices.DeleteFunc(slices.Clone(mrs), func(mr forge.MR) bool {
		_, known := find(x.all, mr.Number, mrNumber)
		return known
	})
}

func (v *View) syncMRs(ctx context.Context, need stamp) error {
	_, err := v.mrSync.get(ctx, v, need, func(ctx context.Context) (none struct{}, _ error) {
		v.mu.Lock()
		since, stale := v.mrs.next, time.Since(v.mrs.full) > fullEvery
		v.mu.Unlock()
		if since.IsZero() || need.deep && stale {
			return none, v.loadMRs(ctx)
		}
		return none, v.updateMRs(ctx, since, need.deep)
	})
	return err
}

func (v *View) loadMRs(ctx context.Context) error {
	repo := v.repo(v.path)
	open, err := repo.MRs(ctx, time.Time{})
	if err != nil {
		return err
	}
	recent, err := repo.LatestMRs(ctx, recentMRs)
	if err != nil {
		return err
	}
	x := mrIndex{next: open.Next, full: time.Now()}
	if len(recent) == recentMRs {
		x.horizon = recent[len(recent)-1].Updated.Add(time.Second)
	}
	x.add(append(open.Items, recent...))

	v.mu.Lock()
	defer v.mu.Unlock()
	v.mrs = x
	v.dropAll(forge.KindMR)
	return nil
}

func (v *View) updateMRs(ctx context.Context, since time.Time, deep bool) error {
	repo := v.repo(v.path)
	var open forge.Listing[forge.MR]
	if deep {
		// A push to the base changes mergeability and moves no timestamp.
		var err error
		if open, err = repo.MRs(ctx, time.Time{}); err != nil {
			return err
		}
	}
	changed, err := repo.MRs(ctx, since)
	if err != nil {
		return err
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	for _, mr := range changed.Items {
		if old, _ := find(v.mrs.all, mr.Number, mrNumber); deep && !old.Updated.Equal(mr.Updated) {
			v.note(mr.Updated, changed.Next)
		}
		delete(v.details, forge.MRTarget(mr.Number))
	}
	var deleted []forge.MR
	if deep {
		// Each of these is put back below, unless it is neither open nor lately closed.
		for _, mr := range inState(v.mrs.all, forge.MROpen, time.Time{}) {
			deleted = append(deleted, forge.MR{Number: mr.Number})
		}
	}
	v.mrs.add(slices.Concat(deleted, open.Items, changed.Items))
	v.mrs.next = changed.Next
	return nil
}

func inState(all []forge.MR, state forge.MRState, endedSince time.Time) (out []forge.MR) {
	for _, mr := range all {
		if mr.State == state && !mr.Ended.Before(endedSince) {
			out = append(out, mr)
		}
	}
	return out
}

func (r *Reader) mrIndex(ctx context.Context) (mrIndex, error) {
	if err := r.view.syncMRs(ctx, r.need); err != nil {
		return mrIndex{}, err
	}
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	return r.view.mrs, nil
}

// OpenMRs lists the open MRs by number.
func (r *Reader) OpenMRs(ctx context.Context) ([]forge.MR, error) {
	x, err := r.mrIndex(ctx)
	return inState(x.all, forge.MROpen, time.Time{}), err
}

// MergedMRs lists by number the MRs merged since a time.
func (r *Reader) MergedMRs(ctx context.Context, since time.Time) ([]forge.MR, error) {
	x, err := r.mrIndex(ctx)
	if err != nil || !since.Before(x.horizon) {
		return inState(x.all, forge.MRMerged, since), err
	}
	older, err := r.repo().MRs(ctx, since)
	if err != nil {
		return nil, err
	}
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	v.mrs.add(v.mrs.unknown(older.Items))
	v.mrs.horizon = since
	return inState(v.mrs.all, forge.MRMerged, since), nil
}

// MR returns an MR in any state, or false for one that is gone.
func (r *Reader) MR(ctx context.Context, n int) (forge.MR, bool, error) {
	if r.own == nil {
		x, err := r.mrIndex(ctx)
		if mr, ok := find(x.all, n, mrNumber); ok || err != nil {
			return mr, ok, err
		}
	}
	mr, err := r.readMR(ctx, n)
	if gone(err) {
		return forge.MR{}, false, r.view.visible(ctx)
	}
	return mr, err == nil, err
}

func (r *Reader) readMR(ctx context.Context, n int) (forge.MR, error) {
	return r.detailsOf(forge.MRTarget(n)).mr.get(ctx, r.view, r.need, func(ctx context.Context) (forge.MR, error) {
		return r.repo().MR(ctx, n)
	})
}

// OpenMR reports false for an MR that is closed, merged or gone.
func (r *Reader) OpenMR(ctx context.Context, n int) (forge.MR, bool, error) {
	var mr forge.MR
	var err error
	if r.own == nil {
		var x mrIndex
		x, err = r.mrIndex(ctx)
		mr, _ = find(x.all, n, mrNumber)
	} else {
		mr, _, err = r.MR(ctx, n)
	}
	if mr.State != forge.MROpen {
		return forge.MR{}, false, err
	}
	return mr, true, nil
}

// Mergeability asks the forge again unless mr is known to be mergeable.
func (r *Reader) Mergeability(ctx context.Context, mr forge.MR) (forge.Mergeability, error) {
	if mr.Mergeability == forge.Mergeable {
		return forge.Mergeable, nil
	}
	again, err := r.readMR(ctx, mr.Number)
	if err != nil || again.Head != mr.Head {
		return forge.Unchecked, err
	}
	return again.Mergeability, nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// MRsMentioning lists by number the MRs with the issue's number in their title, description or branch.
func (r *Reader) MRsMentioning(ctx context.Context, issue forge.Issue) ([]forge.MR, error) {
	if _, err := r.mrIndex(ctx); err != nil {
		return nil, err
	}
	v := r.view
	v.mu.Lock()
	if v.mrs.mentions == nil {
		v.mrs.mentions = mentions(v.mrs.all)
	}
	x := v.mrs
	v.mu.Unlock()
	var recent []forge.MR
	for _, i := range x.mentions[issue.Number] {
		recent = append(recent, x.all[i])
	}
	if !issue.Created.Before(x.horizon) {
		return recent, nil
	}

	older, err := r.detailsOf(forge.IssueTarget(issue.Number)).linked.get(ctx, v, stamp{}, func(ctx context.Context) (older []forge.MR, _ error) {
		numbers, err := detail(r, issue.Number, r.repo().LinkedMRs)(ctx)
		if err != nil {
			return nil, err
		}
		for _, n := range numbers {
			mr, ok, err := r.MR(ctx, n)
			if err != nil {
				return nil, err
			}
			if ok {
				older = append(older, mr)
			}
		}
		return older, nil
	})
	return merge(recent, x.unknown(older), mrNumber, exists), err
}

func mentions(all []forge.MR) map[int][]int {
	places := map[int][]int{}
	for i, mr := range all {
		for _, text := range digits.FindAllString(mr.Title+" "+mr.Branch+" "+mr.Body, -1) {
			n, err := strconv.Atoi(text)
			if list := places[n]; err == nil && (len(list) == 0 || list[len(list)-1] != i) {
				places[n] = append(list, i)
			}
		}
	}
	return places
}
