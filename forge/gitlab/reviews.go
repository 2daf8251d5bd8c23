package gitlab

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/forge"
)

// GitLab's approvals and reviewer states name neither a time nor a commit. Only system notes do.
const (
	approvedNote   = "approved this merge request"
	unapprovedNote = "unapproved this merge request"
	objectionNote  = "requested changes"
	requestNote    = "requested review from "
	removalNote    = "removed review request for "
)

var (
	mention = regexp.MustCompile(`@[\w.-]+`)
	// pushNote finds the last commit in the note of a push.
	pushNote = regexp.MustCompile(`(?s)^added \d+ commits?\b(?:.*<li>([0-9a-f]{7,}) - )?`)
)

// verdict is a review, with the place of its note among the MR's notes; -1 if it has none.
type verdict struct {
	forge.Review
	place int
}

// reviewLog is what an MR's system notes tell.
type reviewLog struct {
	verdicts  map[string]*verdict // by account
	reviewers map[string]bool
	approvals bool   // anyone has ever approved
	pushPlace int    // of the last push; -1 if there was none
	pushed    string // the start of that push's last commit
}

func readLog(notes []note) reviewLog {
	log := reviewLog{verdicts: map[string]*verdict{}, reviewers: map[string]bool{}, pushPlace: -1}
	for place, n := range notes {
		author := n.Author.Username
		switch push := pushNote.FindStringSubmatch(n.Body); {
		case !n.System:
		case push != nil:
			log.pushPlace, log.pushed = place, push[1]
		case n.Body == approvedNote, n.Body == objectionNote:
			approved := n.Body == approvedNote
			log.approvals = log.approvals || approved
			log.verdicts[author] = &verdict{forge.Review{ID: strconv.FormatInt(n.ID, 10), Author: author, Approved: approved, At: n.Created}, place}
		case n.Body == unapprovedNote:
			log.withdraw(author, true)
		case strings.HasPrefix(n.Body, requestNote), strings.HasPrefix(n.Body, removalNote):
			log.changeReviewers(n)
		}
	}
	return log
}

func (l reviewLog) withdraw(account string, approval bool) {
	if v := l.verdicts[account]; v != nil && v.Approved == approval {
		delete(l.verdicts, account)
	}
}

func (l reviewLog) changeReviewers(n note) {
	asked, removed, _ := strings.Cut(n.Body, removalNote)
	for _, name := range mention.FindAllString(asked, -1) {
		l.reviewers[name[1:]] = true
		if v := l.verdicts[name[1:]]; v != nil && v.Author != n.Author.Username {
			v.Rerequested = true
		}
	}
	for _, name := range mention.FindAllString(removed, -1) {
		delete(l.reviewers, name[1:])
		l.withdraw(name[1:], false)
	}
}

// Reviews starts from the system notes, so an MR that nobody has reviewed costs one request. A request for
// changes shows nowhere else once its author has been asked again, or if its author is no reviewer.
func (r *repo) Reviews(ctx context.Context, mr forge.MR) ([]forge.Review, error) {
	t := forge.MRTarget(mr.Number)
	notes, err := r.notes(ctx, t, "only_activity")
	if err != nil {
		return nil, err
	}
	log := readLog(notes)
	if err := r.confirmApprovals(ctx, t, log); err != nil {
		return nil, err
	}
	if err := r.addObjections(ctx, t, log); err != nil {
		return nil, err
	}
	verdicts := slices.SortedFunc(maps.Values(log.verdicts), func(a, b *verdict) int {
		return cmp.Or(cmp.Compare(a.place, b.place), strings.Compare(a.Author, b.Author))
	})
	if err := r.markOfHead(ctx, mr, log, verdicts); err != nil {
		return nil, err
	}
	return each(verdicts, func(v *verdict) forge.Review { return v.Review }), nil
}

// confirmApprovals drops those that GitLab has reset. It never reads `approved`, which on Premium is
// true when nobody has approved.
func (r *repo) confirmApprovals(ctx context.Context, t forge.Target, log reviewLog) error {
	if !log.approvals {
		return nil
	}
	var approvals struct {
		By []struct {
			User account `json:"user"`
		} `json:"approved_by"`
	}
	if _, err := r.get(ctx, r.of(t)+"/approvals", nil, &approvals); err != nil {
		return err
	}
	stands := map[string]bool{}
	for _, a := range approvals.By {
		name := a.User.Username
		if stands[name] = true; log.verdicts[name] == nil {
			log.verdicts[name] = &verdict{forge.Review{ID: "approval-" + name, Author: name, Approved: true}, -1}
		}
	}
	maps.DeleteFunc(log.verdicts, func(name string, v *verdict) bool { return v.Approved && !stands[name] })
	return nil
}

// addObjections finds requests for changes that left no note.
func (r *repo) addObjections(ctx context.Context, t forge.Target, log reviewLog) error {
	if len(log.reviewers) == 0 {
		return nil
	}
	type reviewer struct {
		User    account   `json:"user"`
		State   string    `json:"state"`
		Created time.Time `json:"created_at"`
	}
	reviewers, err := all[reviewer](ctx, r, r.of(t)+"/reviewers", nil)
	for _, rv := range reviewers {
		name := rv.User.Username
		if v := log.verdicts[name]; rv.State == "requested_changes" && (v == nil || v.Approved) {
			log.verdicts[name] = &verdict{forge.Review{ID: "changes-" + name, Author: name, At: rv.Created}, -1}
		}
	}
	return err
}

// markOfHead marks the verdicts, oldest first, that came after the head. The notes settle that if
// they account for the head. If not, as after a branch is wound back, the MR's diff versions do.
func (r *repo) markOfHead(ctx context.Context, mr forge.MR, log reviewLog, verdicts []*verdict) error {
	verdicts = slices.DeleteFunc(slices.Clone(verdicts), func(v *verdict) bool { return v.place <= log.pushPlace })
	if len(verdicts) == 0 {
		return nil
	}
	headKnown := log.pushPlace < 0 || log.pushed != "" && strings.HasPrefix(mr.Head, log.pushed)
	quietSince := mr.Updated.Sub(verdicts[0].At) < time.Second // the note itself moves updated_at
	if headKnown && quietSince {
		for _, v := range verdicts {
			v.OfHead = true
		}
		return nil
	}
	var versions []struct {
		Head    string    `json:"head_commit_sha"`
		Created time.Time `json:"created_at"`
	}
	if _, err := r.get(ctx, r.of(forge.MRTarget(mr.Number))+"/versions", url.Values{"per_page": {strconv.Itoa(pageSize)}}, &versions); err != nil {
		return err
	}
	for _, version := range versions { // latest first; a new target branch makes another for the same head
		if version.Head != mr.Head {
			break
		}
		for _, v := range verdicts {
			v.OfHead = !v.At.Before(version.Created)
		}
	}
	return nil
}

// Remarks are the reviewer's unresolved comments since their verdict before this one.
func (r *repo) Remarks(ctx context.Context, mr forge.MR, review forge.Review) ([]forge.Remark, error) {
	notes, err := r.notes(ctx, forge.MRTarget(mr.Number), "all_notes")
	var remarks []forge.Remark
	reached := false
	for _, n := range notes {
		reached = reached || strconv.FormatInt(n.ID, 10) == review.ID
		switch at := n.Position; {
		case !strings.EqualFold(n.Author.Username, review.Author):
		case n.isComment() && !n.Resolved:
			remarks = append(remarks, forge.Remark{Path: cmp.Or(at.NewPath, at.OldPath), Line: cmp.Or(at.NewLine, at.OldLine), Body: n.Body})
		case n.System && !reached && (n.Body == approvedNote || n.Body == objectionNote):
			remarks = nil
		}
	}
	return remarks, err
}
