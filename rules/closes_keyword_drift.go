package rules

import (
	"fmt"
	"slices"

	"minh/forge"
)

func driftCandidates(l *look) []int {
	named := map[int]bool{}
	for _, mr := range l.landed() {
		for _, n := range l.closedBy(mr) {
			named[n] = true
		}
	}
	return l.openIssues(func(issue forge.Issue) bool { return named[issue.Number] })
}

// landed returns the MRs that were merged into the default branch within lookback.
func (l *look) landed() []forge.MR {
	var mrs []forge.MR
	base := l.defaultBranch()
	for _, mr := range readOf(l, "the merged MRs", l.Forge.MergedMRs, l.Since) {
		if mr.State == forge.MRMerged && mr.Base == base && since(mr.Ended, l.Since) {
			mrs = append(mrs, mr)
		}
	}
	return mrs
}

func decideDrift(t *ticket) Decision {
	mrs := slices.DeleteFunc(t.landed(), func(mr forge.MR) bool { return !t.closes(mr, t.issue.Number) })
	if len(mrs) == 0 {
		return pass("no merged MR closes it", "no MR merged into the default branch within janitor.lookback says that it closes this issue")
	}
	if b := t.blockers(); b.open != "" {
		return blocked(b)
	}
	slices.SortStableFunc(mrs, func(a, b forge.MR) int { return b.Ended.Compare(a.Ended) })
	newest := mrs[0]
	if t.reopenedSince(newest.Ended) {
		return pass("reopened after the merge", "it was reopened after %s was merged, so only a later merge closes it", t.mrName(newest))
	}
	for _, mr := range mrs {
		if name := t.mrName(mr); t.isWriter(mr.Author) && !t.reopenedSince(mr.Ended) {
			return t.afterGrace(mr.Ended, Decision{
				Action:  Close,
				Cause:   forge.MRTarget(mr.Number).Key(),
				Reason:  fmt.Sprintf("%s was merged and says that it closes this issue, which is still open", name),
				Comment: fmt.Sprintf("🧹 janitor: %s was merged and says that it closes this issue. Closing. If work remains, reopen it and it will stay open.", name),
			})
		}
	}
	return t.until(newest.Ended.Add(t.Config.Janitor.Lookback), flag(forge.MRTarget(newest.Number).Key(),
		"%s was merged and says that it closes this issue, but its author %s is not a writer; close the issue if that is right",
		t.mrName(newest), newest.Author))
}
