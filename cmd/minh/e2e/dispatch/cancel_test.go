package dispatch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/rules"
)

func TestCancellingARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared.World(t, shared.GitLab(t, sim.Free)))
	w.configure("auto_dispatch: false, max_concurrent: 1", "")
	w.start()
	start := func(issues ...issue) string {
		var request ops.RunRequest
		for _, i := range issues {
			request.Targets = append(request.Targets, i.ref())
		}
		return rig.Must(w.s.StartRun(t.Context(), request))(t).ID
	}
	contains(t, w.Minh("cancel", "run").Stderr, "no requested run is under way")

	// A task that has started is paid for, and so goes on.
	begun, later := w.open("Begun", "hold; "+costing(0.5)), w.open("Later", "")
	id := start(begun, later)
	begun.started(1)
	contains(t, w.minh("cancel", "run"), id)
	begun.release()
	run := w.finished(id)
	equal(t, "the run", summary(run), "1 fixed, 0 failed, 1 skipped, 100%, $0.5")
	contains(t, run.Items[1].Reason, "the run was cancelled by")

	// This run's task waits for the only slot.
	other := w.open("Other", "hold; change")
	w.minh("retry", other.ref())
	other.started(1)
	id = start(later)
	rig.Eventually(t, "the task is queued", func() bool { return len(later.tasks()) == 1 })
	w.minh("cancel", "run")
	other.release()
	equal(t, "the queued run", summary(w.finished(id)), "0 fixed, 0 failed, 1 skipped, 0%, $0")

	// This run's second issue cannot be read.
	other.ends(1, rules.Success)
	first, last := w.open("First", "hold; "+costing(0.5)), w.open("Last", "")
	id = start(first, last)
	first.started(1)
	w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, fmt.Sprint("/issues/", last.n)) {
			http.Error(rw, "down", http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(rw, r)
	})
	first.release()
	rig.Eventually(t, "the run waits", func() bool { return strings.Contains(w.s.Log(), "the requested run has to wait") })
	w.minh("cancel", "RUN")
	equal(t, "the run that waited", summary(w.finished(id)), "1 fixed, 0 failed, 1 skipped, 100%, $0.5")

	equal(t, "agents on skipped issues", later.starts()+last.starts(), 0)
	equal(t, "parked", w.Issue(later.n).Labels.Has(rules.LabelParked), false)
}
