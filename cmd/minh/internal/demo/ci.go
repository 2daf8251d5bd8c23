package demo

import (
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"minh/forge/gitlab/sim"
)

const ciTakes = 1500 * time.Millisecond

// runCI runs no code. It fails a commit that holds a slip which the tests would catch.
func (w *World) runCI(head sim.Head) {
	runner := head.Project.As(ciRunner)
	job := sim.Job{Commit: head.Commit, Ref: head.Branch, Name: "test", Status: "running"}
	if runner.Report(job) != nil || sleep(w.life, ciTakes) != nil {
		return
	}
	mr, err := w.repo.MR(w.life, head.MR)
	if err != nil {
		return
	}
	job.Status, job.Log = "success", "$ go test ./...\nok"
	if b, ok := findBug(mr.Title); ok && b.ciSays != "" {
		code, _, err := w.api.RepositoryFiles.GetRawFile(projectPath, b.file, &api.GetRawFileOptions{Ref: &head.Commit}, api.WithContext(w.life))
		if err != nil || strings.Contains(string(code), b.slip) {
			job.Status, job.Log = "failed", "$ go test ./...\n"+b.ciSays
		}
	}
	_ = runner.Report(job) // it fails only as the world closes
}
