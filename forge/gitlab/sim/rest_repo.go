package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func (p *Project) jobs(keep func(*job) bool) (found []*job) {
	for _, pl := range p.pipelines {
		found = append(found, where(pl.jobs, keep)...)
	}
	return found
}

func listJobs(c *call) (any, error) {
	id, scope := c.pathID("pipeline_id"), c.list("scope")
	return each(page(c, c.p.jobs(func(j *job) bool {
		return j.in.id == id && !j.external && (len(scope) == 0 || slices.Contains(scope, j.Status))
	})), (*job).show), nil
}

func getTrace(c *call) (any, error) {
	found := c.p.jobs(func(j *job) bool { return j.id == c.pathID("job_id") && !j.external })
	if len(found) == 0 {
		return nil, missing("Job")
	}
	return text(found[0].Log), nil
}

func createStatus(c *call) (any, error) {
	j, err := c.p.report(c.act, Job{
		Commit: c.r.PathValue("sha"), Name: cmp.Or(c.get("name"), "default"), Status: c.get("state"),
		Ref: c.get("ref"), Description: c.get("description"),
	}, true)
	if err != nil {
		return nil, err
	}
	return j.showStatus(), nil
}

func listStatuses(c *call) (any, error) {
	commit, ref := c.r.PathValue("sha"), c.get("ref")
	return each(page(c, c.p.jobs(func(j *job) bool {
		return j.in.commit == commit && (ref == "" || j.in.ref == ref)
	})), (*job).showStatus), nil
}

func getCommit(c *call) (body any, err error) {
	err = c.p.withRepo(func() error {
		out, err := c.p.git("log", "-1", "--format=%H %P%n%B", "--end-of-options", c.r.PathValue("sha"), "--")
		if err != nil || out == "" {
			return missing("Commit")
		}
		line, message, _ := strings.Cut(out, "\n")
		ids := strings.Fields(line)
		body = object{"id": ids[0], "parent_ids": ids[1:], "message": message}
		return nil
	})
	return body, err
}

func createCommit(c *call) (any, error) {
	files := map[string]string{}
	for _, action := range each(c.params["actions"], gjson.Parse) {
		files[action.Get("file_path").Str] = action.Get("content").Str
	}
	commit, err := c.p.commit(c.act, c.get("branch"), c.get("start_branch"), c.get("commit_message"), files)
	return object{"id": commit}, err
}

func getBranch(c *call) (body any, err error) {
	name := c.r.PathValue("branch")
	err = c.p.withRepo(func() error {
		if c.p.branches[name] == "" {
			return missing("Branch")
		}
		body = object{"name": name, "default": name == defaultBranch, "can_push": c.p.mayPush(c.by, name), "commit": object{"id": c.p.branches[name]}}
		return nil
	})
	return body, err
}

func getFile(c *call) (any, error) {
	var content strings.Builder
	err := c.p.withRepo(func() error {
		cmd := c.p.command("cat-file", "blob", cmp.Or(c.get("ref"), defaultBranch)+":"+c.r.PathValue("file_path"))
		cmd.Stdout = &content
		if _, err := c.p.output(cmd); err != nil {
			return missing("File")
		}
		return nil
	})
	return text(content.String()), err
}
