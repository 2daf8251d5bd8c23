package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"minh/forge"
)

const (
	logTail = 8 << 10
	// maxLogs bounds the logs fetched for one MR, whatever the size of its job matrix.
	maxLogs        = 10
	maxTrialMerges = 4096
)

type pipeline struct {
	ID      int64  `json:"id"`
	Project int64  `json:"project_id"` // a fork's pipelines are in the fork
	SHA     string `json:"sha"`
	Ref     string `json:"ref"`
	Source  string `json:"source"`
	Status  string `json:"status"`
}

// headPipelines returns the latest pipeline of each kind on the head: branch, MR, merged results and
// external. The MR's head_pipeline is only one of them, and can be of an older commit.
func (r *repo) headPipelines(ctx context.Context, mr forge.MR) ([]pipeline, error) {
	pipelines, err := all[pipeline](ctx, r, r.of(forge.MRTarget(mr.Number))+"/pipelines", nil)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(pipelines, func(a, b pipeline) int { return cmp.Compare(b.ID, a.ID) })
	type kind struct {
		ref      string
		external bool
	}
	var latest []pipeline
	seen := map[kind]bool{}
	for _, p := range pipelines {
		k := kind{p.Ref, p.Source == "external"}
		trial := p.Source == "merge_request_event" && p.Ref == fmt.Sprintf("refs/merge-requests/%d/merge", mr.Number)
		if seen[k] || p.SHA != mr.Head && !trial {
			continue
		}
		seen[k] = true
		tested := p.SHA
		if tested != mr.Head {
			if tested, err = r.mergedHead(ctx, p); err != nil {
				return nil, err
			}
		}
		if tested == mr.Head {
			latest = append(latest, p)
		}
	}
	return latest, nil
}

// trialMerges remembers, for the commit of a merged results pipeline, the head that went into it.
type trialMerges struct {
	mu    sync.Mutex
	heads map[string]string
}

func (t *trialMerges) get(commit string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.heads[commit]
}

func (t *trialMerges) put(commit, head string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.heads == nil || len(t.heads) >= maxTrialMerges {
		t.heads = map[string]string{}
	}
	t.heads[commit] = head
}

func (r *repo) mergedHead(ctx context.Context, p pipeline) (string, error) {
	if head := r.merges.get(p.SHA); head != "" {
		return head, nil
	}
	var commit struct {
		Parents []string `json:"parent_ids"`
	}
	if _, err := r.get(ctx, p.commitPath(), nil, &commit); err != nil {
		return "", err
	}
	head := p.SHA // a commit that is no merge tests only itself
	if len(commit.Parents) == 2 {
		head = commit.Parents[1]
	}
	r.merges.put(p.SHA, head)
	return head, nil
}

func (p pipeline) commitPath() string {
	return fmt.Sprintf("projects/%d/repository/commits/%s", p.Project, url.PathEscape(p.SHA))
}

func (r *repo) CI(ctx context.Context, mr forge.MR) (forge.CIState, error) {
	pipelines, err := r.headPipelines(ctx, mr)
	if err != nil {
		return "", err
	}
	state := forge.CINone
	for _, p := range pipelines {
		switch p.Status {
		case "failed":
			return forge.CIRed, nil
		case "skipped":
		case "success":
			if state == forge.CINone {
				state = forge.CIGreen
			}
		case "manual", "canceled": // either can hide a failed job, and neither moves on by itself
			failed, err := r.failedJobs(ctx, p)
			if err != nil {
				return "", err
			}
			if len(failed) > 0 {
				return forge.CIRed, nil
			}
			state = forge.CIPending
		default:
			state = forge.CIPending
		}
	}
	return state, nil
}

// job is a CI job or a commit status.
type job struct {
	ID           int64  `json:"id"`
	Name         string `json:"name"`
	Status       string `json:"status"`
	AllowFailure bool   `json:"allow_failure"`
	Reason       string `json:"failure_reason"`
	Description  string `json:"description"`
	Pipeline     int64  `json:"pipeline_id"`
}

func (r *repo) failedJobs(ctx context.Context, p pipeline) ([]job, error) {
	path, query := fmt.Sprintf("projects/%d/pipelines/%d/jobs", p.Project, p.ID), url.Values{"scope[]": {"failed"}}
	if p.Source == "external" {
		path, query = p.commitPath()+"/statuses", url.Values{"ref": {p.Ref}}
	}
	jobs, err := all[job](ctx, r, path, query)
	return slices.DeleteFunc(jobs, func(j job) bool {
		return j.Status != "failed" || j.AllowFailure || j.Pipeline != 0 && j.Pipeline != p.ID
	}), err
}

func (r *repo) Failures(ctx context.Context, mr forge.MR) ([]forge.Failure, error) {
	pipelines, err := r.headPipelines(ctx, mr)
	if err != nil {
		return nil, err
	}
	var failures []forge.Failure
	for _, p := range pipelines {
		if p.Status == "success" || p.Status == "skipped" {
			continue
		}
		jobs, err := r.failedJobs(ctx, p)
		if err != nil {
			return nil, err
		}
		if len(jobs) == 0 && p.Status == "failed" {
			failures = append(failures, forge.Failure{
				Name:   fmt.Sprintf("pipeline %d", p.ID),
				Detail: "no job of its own failed: look at the CI definition, downstream pipelines and external statuses",
			})
		}
		for _, j := range jobs {
			failure := forge.Failure{Name: j.Name, Detail: cmp.Or(j.Description, j.Reason)}
			if p.Source != "external" && len(failures) < maxLogs {
				failure.Log = r.log(ctx, p, j)
			}
			failures = append(failures, failure)
		}
	}
	return failures, ctx.Err()
}

// logMarkup is colours, and the markers by which GitLab folds sections.
var logMarkup = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|section_(?:start|end):\d+:[^\r\n]*\r|\r`)

// log is the tail of a job's log. It is empty for one that has expired, is too large or may not be read.
func (r *repo) log(ctx context.Context, p pipeline, j job) string {
	var trace strings.Builder
	if _, err := r.get(ctx, fmt.Sprintf("projects/%d/jobs/%d/trace", p.Project, j.ID), nil, &trace); err != nil {
		return ""
	}
	tail := trace.String()[max(trace.Len()-logTail, 0):]
	return strings.TrimSpace(strings.ToValidUTF8(logMarkup.ReplaceAllString(tail, ""), ""))
}
