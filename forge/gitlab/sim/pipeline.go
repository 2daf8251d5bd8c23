package sim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Job is the state of one CI job. A second report of the same name is its retry.
type Job struct {
	Commit, Name string
	Status       string // pending, running, success, failed, canceled, skipped or manual
	Ref          string // the branch; if empty, one that holds the commit
	Description  string
	Log          string
	AllowFailure bool
}

type job struct {
	Job
	id       int64
	in       *pipeline
	external bool // a commit status, which the jobs API leaves out
}

type pipeline struct {
	p                   *Project
	id                  int64
	commit, ref, source string
	tests               string // the commit, or for merged results the head that was merged
	mr                  *item  // only for an MR pipeline
	jobs                []*job
	created             time.Time
}

func (pl *pipeline) status() string {
	has := map[string]bool{}
	for _, j := range pl.jobs {
		if j.AllowFailure && j.Status == "failed" {
			has["success"] = true
		} else {
			has[j.Status] = true
		}
	}
	if has["pending"] && len(has) > 1 {
		return "running"
	}
	// Work that is still to come hides a failure.
	for _, status := range []string{"running", "pending", "manual", "failed", "canceled", "success", "skipped"} {
		if has[status] {
			return status
		}
	}
	return "created"
}

func (p *Project) report(now act, j Job, external bool) (*job, error) {
	if !p.allows(now.by, Developer) {
		return nil, refuse(http.StatusForbidden)
	}
	matches := func(pl *pipeline) bool { return pl.commit == j.Commit && (j.Ref == "" || pl.ref == j.Ref) }
	var pl *pipeline
	err := p.withRepo(func() error {
		if i := slices.IndexFunc(p.pipelines, matches); i >= 0 {
			pl = p.pipelines[i]
			return nil
		}
		ref := cmp.Or(j.Ref, p.branchWith(j.Commit))
		if ref == "" {
			return missing("References for commit")
		}
		pl = &pipeline{p: p, id: p.s.nextID(), commit: j.Commit, tests: j.Commit, ref: ref, source: "push", created: now.at}
		if external {
			pl.source = "external"
		}
		p.pipelines = append(p.pipelines, pl)
		return nil
	})
	if err != nil {
		return nil, err
	}
	before, added := pl.status(), &job{j, p.s.nextID(), pl, external}
	pl.jobs = append(where(pl.jobs, func(old *job) bool { return old.Name != j.Name }), added)
	if pl.status() != before {
		pl.announce(now)
	}
	return added, nil
}

// branchWith names a branch that holds a commit, for choice one that ends in it.
func (p *Project) branchWith(commit string) string {
	for _, branch := range slices.Sorted(maps.Keys(p.branches)) {
		if p.branches[branch] == commit {
			return branch
		}
	}
	branches, _ := p.git("for-each-ref", "--format=%(refname:strip=2)", "--contains="+commit, "refs/heads") // none, for an unknown commit
	first, _, _ := strings.Cut(branches, "\n")
	return first
}

func (it *item) startMergedResults(now act) (commit string, err error) {
	p := it.p
	if !p.s.premium() {
		return "", &Error{http.StatusForbidden, "merged results pipelines need Premium"}
	}
	err = p.withRepo(func() error {
		if commit, err = it.mergeInto(it.ref("merge"), false); err != nil {
			return err
		}
		p.pipelines = append(p.pipelines, &pipeline{
			p: p, id: p.s.nextID(), commit: commit, tests: it.mr.head,
			ref: it.ref("merge"), source: "merge_request_event", mr: it, created: now.at,
		})
		return nil
	})
	return commit, err
}

// pipelines lists those of every head that the MR has had, newest first.
func (it *item) pipelines() []*pipeline {
	all := slices.Concat(
		where(it.p.pipelines, func(pl *pipeline) bool { return pl.mr == it }),
		where(it.mr.source.pipelines, func(pl *pipeline) bool { return pl.ref == it.mr.branch && it.mr.hadHead(pl.commit) }))
	slices.SortFunc(all, func(a, b *pipeline) int { return cmp.Compare(b.id, a.id) })
	return all
}

// headPipeline stays on an older commit when a push made none.
func (it *item) headPipeline() *pipeline {
	all := it.pipelines()
	if len(all) == 0 {
		return nil
	}
	return all[max(slices.IndexFunc(all, func(pl *pipeline) bool { return pl.tests == it.mr.head }), 0)]
}
