package sim

import "strings"

func routes() []route {
	const (
		project = " /projects/{id}"
		issue   = project + "/issues/{issue_iid}"
		mr      = project + "/merge_requests/{merge_request_iid}"

		paging  = " page per_page "
		order   = " order_by=created_at|updated_at sort=asc|desc "
		filters = paging + order + "labels iids author_username assignee_username created_after updated_after "
		edits   = " title description labels add_labels remove_labels assignee_ids state_event=close|reopen "
		types   = " issue_type=issue|incident|test_case|task "
	)
	hookParams := "url! token signing_token " + strings.Join(triggerNames, " ")
	all := []route{
		{"GET /version", "", 0, getVersion},
		{"GET /user", "", 0, getUser},
		{"GET /users", paging + "username", 0, listUsers},
		{"POST /users", "username! name! email!", 0, createUser},
		{"POST /users/{user_id}/personal_access_tokens", "name! scopes!", 0, createToken},
		{"POST /groups", "name! path! parent_id", 0, createGroup},
		{"POST /groups/{group_id}/members", "user_id! access_level!", 0, addGroupMember},

		{"POST /projects", "path! namespace_id! visibility=private|internal|public", 0, createProject},
		{"GET" + project, "", 0, getProject},
		{"POST" + project + "/fork", "path", 0, forkProject},
		{"GET" + project + "/members/all", paging, 0, listMembers},
		{"GET" + project + "/members/all/{user_id}", "", 0, getMember},
		{"GET" + project + "/labels", paging + "search", 0, listLabels},
		{"POST" + project + "/labels", "name! color!", Reporter, createLabel},
		{"GET" + project + "/events", paging + "action target_type=issue|milestone|merge_request|note|project|snippet|user after sort=asc|desc", 0, listEvents},
		{"POST" + project + "/protected_branches", "name!=main", Maintainer, protectMain},
		{"DELETE" + project + "/protected_branches/main", "", Maintainer, unprotectMain},

		{"GET" + project + "/hooks", paging, Maintainer, listHooks},
		{"POST" + project + "/hooks", hookParams, Maintainer, createHook},
		{"PUT" + project + "/hooks/{hook_id}", hookParams, Maintainer, updateHook},
		{"DELETE" + project + "/hooks/{hook_id}", "", Maintainer, deleteHook},
		{"POST" + project + "/hooks/{hook_id}/test/push_events", "", Maintainer, testHook},

		{"GET" + project + "/issues", filters + types + "state=opened|closed|all", 0, listIssues},
		{"POST" + project + "/issues", types + "title! description labels assignee_ids confidential", 0, createIssue},
		{"GET" + issue, "", 0, getIssue},
		{"PUT" + issue, edits + "confidential", 0, updateIssue},
		{"DELETE" + issue, "", Owner, deleteIssue},
		{"GET" + issue + "/links", "", 0, listLinks},
		{"POST" + issue + "/links", "target_project_id! target_issue_iid! link_type=relates_to|blocks|is_blocked_by", 0, createLink},
		{"GET" + issue + "/related_merge_requests", paging, 0, listRelatedMRs},

		{"GET" + project + "/merge_requests", filters + "state=opened|closed|locked|merged|all source_branch with_merge_status_recheck", 0, listMRs},
		{"POST" + project + "/merge_requests", "title! source_branch! target_branch! description target_project_id", 0, createMR},
		{"GET" + mr, "", 0, getMR},
		{"PUT" + mr, edits + "reviewer_ids", 0, updateMR},
		{"PUT" + mr + "/merge", "sha squash should_remove_source_branch", 0, mergeMR},
		{"GET" + mr + "/approvals", "", 0, getApprovals},
		{"POST" + mr + "/approve", "", 0, approveMR},
		{"POST" + mr + "/unapprove", "", 0, unapproveMR},
		{"GET" + mr + "/reviewers", paging, 0, listReviewers},
		{"GET" + mr + "/versions", paging, 0, listVersions},
		{"GET" + mr + "/pipelines", paging, 0, listMRPipelines},

		{"GET" + project + "/pipelines/{pipeline_id}/jobs", paging + "scope", 0, listJobs},
		{"GET" + project + "/jobs/{job_id}/trace", "", 0, getTrace},
		{"POST" + project + "/statuses/{sha}", "state!=pending|running|success|failed|canceled|skipped name ref description", Developer, createStatus},
		{"GET" + project + "/repository/commits/{sha}/statuses", paging + "ref", 0, listStatuses},
		{"GET" + project + "/repository/commits/{sha}", "", 0, getCommit},
		{"POST" + project + "/repository/commits", "branch! commit_message! actions! start_branch", 0, createCommit},
		{"GET" + project + "/repository/branches/{branch}", "", 0, getBranch},
		{"GET" + project + "/repository/files/{file_path}/raw", "ref", 0, getFile},
	}
	for _, on := range []string{issue, mr} {
		all = append(all,
			route{"GET" + on + "/notes", paging + order + "activity_filter=all_notes|only_comments|only_activity", 0, listNotes},
			route{"POST" + on + "/notes", "body! internal", 0, createNote},
			route{"PUT" + on + "/notes/{note_id}", "body!", 0, updateNote},
			route{"DELETE" + on + "/notes/{note_id}", "", 0, deleteNote},
			route{"POST" + on + "/discussions", "body! position", 0, createDiscussion},
			route{"GET" + on + "/resource_state_events", paging, 0, listStateEvents},
			route{"GET" + on + "/resource_label_events", paging, 0, listLabelEvents},
		)
	}
	return all
}
