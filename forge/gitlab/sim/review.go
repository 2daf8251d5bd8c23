package sim

import (
	"net/http"
	"slices"
)

const requestedChanges = "requested_changes"

type reviewer struct {
	user  *user
	state string
}

func (mr *mergeRequest) reviewerAccounts() []*user {
	return each(mr.reviewers, func(r *reviewer) *user { return r.user })
}

// setReviewState reports whether the account is a reviewer.
func (mr *mergeRequest) setReviewState(u *user, state string) bool {
	i := slices.Index(mr.reviewerAccounts(), u)
	if i >= 0 {
		mr.reviewers[i].state = state
	}
	return i >= 0
}

func (it *item) setReviewers(now act, users []*user) {
	mr, before, users := it.mr, it.mr.reviewerAccounts(), it.p.seat(users)
	text := describeSwap("requested review from", "removed review request for", before, users)
	if text == "" {
		return
	}
	mr.objectors = without(mr.objectors, without(before, users))
	mr.reviewers = where(mr.reviewers, func(r *reviewer) bool { return slices.Contains(users, r.user) })
	for _, u := range without(users, before) {
		mr.reviewers = append(mr.reviewers, &reviewer{u, "unreviewed"})
	}
	it.systemNote(now, text)
	it.announce(now, "update", object{"reviewers": change(each(before, it.p.s.showUser), each(users, it.p.s.showUser))})
}

func (it *item) addReviewer(now act, u *user) {
	it.setReviewers(now, append([]*user{u}, it.mr.reviewerAccounts()...))
}

// requestReview asks an account to review, or to review again.
func (it *item) requestReview(now act, u *user) {
	if !it.mr.setReviewState(u, "unreviewed") {
		it.addReviewer(now, u)
		return
	}
	it.systemNote(now, "requested review from @"+u.name)
	it.announce(now, "update", nil)
}

func (it *item) approve(now act) error {
	mr := it.mr
	if !it.p.allows(now.by, Developer) || slices.Contains(mr.approvers, now.by) {
		return refuse(http.StatusUnauthorized)
	}
	mr.approvers, mr.objectors = append(mr.approvers, now.by), without(mr.objectors, []*user{now.by})
	mr.setReviewState(now.by, "approved")
	it.systemNote(now, "approved this merge request")
	it.announce(now, "approved", nil)
	return nil
}

func (it *item) unapprove(now act) error {
	if !slices.Contains(it.mr.approvers, now.by) {
		return refuse(http.StatusNotFound)
	}
	it.mr.approvers = without(it.mr.approvers, []*user{now.by})
	it.mr.setReviewState(now.by, "unapproved")
	it.systemNote(now, "unapproved this merge request")
	it.announce(now, "unapproved", nil)
	return nil
}

// requestChanges stands even if the account is no reviewer, though then only its note shows it.
func (it *item) requestChanges(now act) error {
	if !it.editableBy(now.by) {
		return refuse(http.StatusForbidden)
	}
	mr := it.mr
	mr.approvers, mr.objectors = without(mr.approvers, []*user{now.by}), append(mr.objectors, now.by)
	mr.setReviewState(now.by, requestedChanges)
	it.systemNote(now, "requested changes")
	it.announce(now, "update", nil)
	return nil
}
