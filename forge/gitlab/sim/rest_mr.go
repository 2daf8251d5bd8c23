package sim

import (
	"errors"
	"slices"

	"minh/forge"
)

func listMRs(c *call) (any, error) {
	found, err := c.search(c.p.mrs)
	body := each(found, (*item).showMR)
	if c.flag("with_merge_status_recheck") && c.p.allows(c.by, Developer) {
		err = errors.Join(append(each(found, (*item).check), err)...)
	}
	return body, err
}

func createMR(c *call) (any, error) {
	target := c.p
	if c.params.Has("target_project_id") {
		if target = c.s.project(c.get("target_project_id")); target == nil || target != c.p && target != c.p.parent {
			return nil, missing("Project")
		}
	}
	it, err := target.openMR(c.act, c.p, forge.NewMR{
		Title: c.get("title"), Body: c.get("description"), Branch: c.get("source_branch"), Base: c.get("target_branch"),
	})
	if err != nil {
		return nil, err
	}
	body := it.showWholeMR()
	body.MergeStatus, body.DetailedStatus, body.HasConflicts = "checking", "preparing", false
	return body, nil
}

// getMR starts a check that is due, whose result only the next read shows.
func getMR(c *call) (any, error) {
	body := c.it.showWholeMR()
	if body.DetailedStatus != "unchecked" || !c.it.editableBy(c.by) {
		return body, nil
	}
	body.MergeStatus, body.DetailedStatus = "checking", "checking"
	return body, c.it.check()
}

func updateMR(c *call) (any, error) {
	err := c.update()
	return c.it.showWholeMR(), err
}

func mergeMR(c *call) (any, error) {
	err := c.it.merge(c.act, mergeOptions{c.get("sha"), c.flag("squash"), c.flag("should_remove_source_branch")})
	return c.it.showWholeMR(), err
}

func getApprovals(c *call) (any, error) {
	approvers := c.it.mr.approvers
	has := slices.Contains(approvers, c.by)
	body := object{
		"approved": len(approvers) > 0, "user_has_approved": has, "user_can_approve": !has && c.p.allows(c.by, Developer),
		"approved_by": each(approvers, func(u *user) object { return object{"user": c.s.showUser(u)} }),
	}
	if c.s.premium() { // with no rule to meet, every MR is "approved"
		body["approved"], body["approvals_required"], body["approvals_left"] = true, 0, 0
	}
	return body, nil
}

func approveMR(c *call) (any, error) {
	if err := c.it.approve(c.act); err != nil {
		return nil, err
	}
	return getApprovals(c)
}

func unapproveMR(c *call) (any, error) {
	if err := c.it.unapprove(c.act); err != nil {
		return nil, err
	}
	return getApprovals(c)
}

func listReviewers(c *call) (any, error) {
	return each(page(c, c.it.mr.reviewers), func(r *reviewer) object {
		return object{"user": c.s.showUser(r.user), "state": r.state, "created_at": restTime(c.it.created)}
	}), nil
}

func listVersions(c *call) (any, error) {
	versions := slices.Clone(c.it.mr.versions)
	slices.Reverse(versions)
	base := c.p.branches[c.it.mr.base]
	return each(page(c, versions), func(v *version) object {
		return object{"id": v.id, "head_commit_sha": v.head, "base_commit_sha": base, "start_commit_sha": base, "created_at": restTime(v.at)}
	}), nil
}

func listMRPipelines(c *call) (any, error) {
	return each(page(c, c.it.pipelines()), (*pipeline).show), nil
}
