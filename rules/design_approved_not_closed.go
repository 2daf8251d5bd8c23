package rules

import (
	"fmt"
	"slices"

	"minh/forge"
	"minh/rules/prose"
)

func storyCandidates(l *look) []int {
	return l.openIssues(func(issue forge.Issue) bool { return issue.Labels.Has(l.Config.Janitor.StoryLabel) })
}

func decideStory(t *ticket) Decision {
	label, reviewer := t.Config.Janitor.StoryLabel, t.Config.Janitor.DesignReviewer
	if !t.issue.Labels.Has(label) {
		return pass("not a story", "it does not have the label %q (janitor.story_label)", label)
	}
	comment, verdict := t.latestVerdict(reviewer)
	switch {
	case verdict == prose.NoVerdict:
		return pass("no verdict", "%s (janitor.design_reviewer) has not commented with a verdict", reviewer)
	case verdict == prose.NotApproved:
		return pass("not approved", "the latest verdict from %s is not a plain APPROVED", reviewer)
	// Created, since mending a typo in an old approval must not overrule whoever reopened the story.
	case t.reopenedSince(comment.Created):
		return pass("reopened after the verdict", "it was reopened after %s approved it, so only a new approval closes it", reviewer)
	}

	cause := fmt.Sprintf("verdict-%d", comment.ID)
	if !t.isWriter(reviewer) {
		return flag(cause+":untrusted", "%s approved the design but is not a writer; close the story, or give that account write access", reviewer)
	}
	if mr, open := t.mrIn(forge.MROpen); open {
		return flag(cause+":mr", "%s approved the design, but %s is still open; merge or close it", reviewer, t.mrName(mr))
	}
	if b := t.blockers(); b.open != "" {
		return flag(cause+":blocked", "%s approved the design, but the story is blocked by %s; close or remove the blocker", reviewer, b.open)
	}
	return t.afterGrace(latest(comment.Created, comment.Updated), Decision{
		Action:  Close,
		Cause:   cause,
		Reason:  fmt.Sprintf("%s approved the design at %s, and the story is still open", reviewer, stamp(comment.Created)),
		Comment: fmt.Sprintf("🧹 janitor: %s approved this design. Closing. If work remains, reopen it and it will stay open.", forge.Inert(reviewer)),
	})
}

func (t *ticket) latestVerdict(reviewer string) (forge.Comment, prose.Verdict) {
	for _, c := range slices.Backward(t.comments()) {
		if !sameAccount(c.Author, reviewer) {
			continue
		}
		verdict, err := t.place().Verdict(c.Body)
		if err != nil { // it may take an earlier approval back
			return c, prose.NotApproved
		}
		if verdict != prose.NoVerdict {
			return c, verdict
		}
	}
	return forge.Comment{}, prose.NoVerdict
}
