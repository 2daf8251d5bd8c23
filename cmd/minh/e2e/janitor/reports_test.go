package janitor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/handlers/ops"
	"minh/rules"
)

func checkHistory(t *testing.T, w *rig.World, s *rig.Service) {
	get := func(query string) (entries []ops.Entry) {
		check(t, json.Unmarshal([]byte(s.Get("/janitor/history?"+query)), &entries))
		return entries
	}
	all := get("")
	if !slices.IsSortedFunc(all, func(a, b ops.Entry) int { return int(b.ID) - int(a.ID) }) {
		t.Errorf("the history is not newest first: %v", all)
	}
	for _, e := range all {
		if e.Type != ops.TypeJanitor || e.Forge != "main" || e.Repo != w.Path() || !strings.HasSuffix(e.URL, "/"+e.Target[1:]) || e.Details == "" {
			t.Errorf("an entry is incomplete: %+v", e)
		}
	}
	middle := all[len(all)/2]
	for query, keep := range map[string]func(ops.Entry) bool{
		"rule=ready_to_merge":                         func(e ops.Entry) bool { return e.Rule == rules.ReadyToMerge },
		"action=close&dry_run=false":                  func(e ops.Entry) bool { return e.Action == rules.Close && !e.DryRun },
		"dry_run=true":                                func(e ops.Entry) bool { return e.DryRun },
		"repo=" + w.Path():                            func(ops.Entry) bool { return true },
		"repo=some/other":                             func(ops.Entry) bool { return false },
		"before=" + fmt.Sprint(middle.ID):             func(e ops.Entry) bool { return e.ID < middle.ID },
		"target=" + url.QueryEscape(middle.Target):    func(e ops.Entry) bool { return e.Target == middle.Target },
		"since=" + middle.TS.Format(time.RFC3339Nano): func(e ops.Entry) bool { return !e.TS.Before(middle.TS) },
	} {
		if got, want := get(query), where(all, keep); !slices.Equal(got, want) {
			t.Errorf("?%s gives %v, want %v", query, brief(got), brief(want))
		}
	}
	var paged []ops.Entry
	for page := get("limit=5"); len(page) > 0; page = get(fmt.Sprint("limit=5&before=", page[len(page)-1].ID)) {
		if paged = append(paged, page...); len(page) > 5 {
			t.Fatalf("a page of 5 has %d entries", len(page))
		}
	}
	if !slices.Equal(paged, all) {
		t.Errorf("the pages hold %v, want %v", brief(paged), brief(all))
	}
}

// checkEvents resumes from the first action, and expects each later one as the history has it.
func checkEvents(t *testing.T, s *rig.Service) {
	all := s.Actions()
	req := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/events", nil))(t)
	req.Header = http.Header{"Authorization": {"Bearer " + rig.APIToken}, "Last-Event-Id": {fmt.Sprint(all[0].ID)}}
	resp, err := (&http.Client{Timeout: rig.Patience}).Do(req)
	check(t, err)
	defer resp.Body.Close()
	var got []ops.Entry
	frame := map[string]string{}
	for lines := bufio.NewScanner(resp.Body); len(got) < len(all)-1 && lines.Scan(); {
		if field, value, ok := strings.Cut(lines.Text(), ": "); ok {
			frame[field] = value
			continue
		}
		if frame["event"] == "janitor_action" {
			var e ops.Entry
			if check(t, json.Unmarshal([]byte(frame["data"]), &e)); frame["id"] != fmt.Sprint(e.ID) {
				t.Errorf("the event %s holds the entry %d", frame["id"], e.ID)
			}
			got = append(got, e)
		}
		clear(frame)
	}
	if !slices.Equal(got, all[1:]) {
		t.Errorf("/events gave %v, want %v", got, all[1:])
	}
}

func checkLogAndMetrics(t *testing.T, s *rig.Service) {
	var lines, series []string
	counts := map[string]int{}
	for _, e := range s.Actions() {
		lines = append(lines, fmt.Sprintf("[janitor] rule=%s action=%s target=%s details=%s repo=%s dry_run=%t", e.Rule, e.Action, e.Target, strconv.Quote(e.Details), e.Repo, e.DryRun))
		mode := "auto-heal"
		if e.DryRun {
			mode = "dry-run"
		}
		counts[fmt.Sprintf("minh_janitor_actions_total{action=%q,mode=%q,rule=%q}", e.Action, mode, e.Rule)]++
	}
	for name, n := range counts {
		series = append(series, fmt.Sprint(name, " ", n))
	}
	same(t, "the log", linesOf(s.Log(), "[janitor]"), lines...)
	metrics := s.Get("/metrics")
	same(t, "the metrics", linesOf(metrics, "minh_janitor_actions_total"), series...)
	contains(t, "/metrics", metrics, "minh_consumer_lag{", "minh_forge_requests_total{", "minh_sweep_duration_seconds_count", "minh_sweep_last_success_timestamp_seconds{")
}

func linesOf(text, prefix string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

func checkJSONLog(t *testing.T, s *rig.Service) {
	fields := func(e ops.Entry) string { return fmt.Sprint(e.Rule, e.Action, e.Target, e.Details, e.Repo, e.DryRun) }
	var got, want []string
	for _, line := range linesOf(s.Log(), "{") {
		var record struct {
			Msg string
			ops.Entry
		}
		if check(t, json.Unmarshal([]byte(line), &record)); record.Msg == "[janitor]" {
			contains(t, "a log record", line, `"dry_run":false`)
			got = append(got, fields(record.Entry))
		}
	}
	for _, e := range s.Actions() {
		want = append(want, fields(e))
	}
	same(t, "the JSON log", got, want...)
}

func TestSweepWithAndWithoutAService(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		designed, second := story(w, approved), story(w, approved)
		story(w, "**Verdict**: CHANGES REQUESTED")
		closes := func(n int) string { return did(rules.DesignApprovedNotClosed, rules.Close, n) }
		w.Configure(janitor("max_actions_per_sweep: 1"))
		failedRead := func() {
			t.Helper()
			w.Proxy.Intercept(breaking(http.StatusInternalServerError, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/issues") }))
			defer w.Proxy.Intercept(nil)
			if out := w.Minh("sweep"); out.Code != 1 || strings.Contains(out.Stdout, "Nothing found") || strings.Count(out.Stderr, w.Path()) != 1 {
				t.Errorf("after a failed read, minh sweep gave %+v", out)
			}
		}

		out := w.Minh("sweep")
		contains(t, "minh sweep's output", out.Stdout, fmt.Sprintf("%s#%d  would close  design_approved_not_closed", w.Path(), designed),
			w.Proxy.URL()+"/"+w.Path(), "2 findings", "not approved", "has no task reports")
		contains(t, "minh sweep's table", out.Stdout, rules.Names()...)
		same(t, "a second dry-run", heldBy(sweep(w), "window"), closes(designed), closes(second))
		failedRead()
		noWrites(w, "in dry-run")

		r := sweep(w, "--mode", "auto-heal")
		same(t, "what was healed", heldBy(r, ""), closes(designed))
		same(t, "what waits", heldBy(r, "max_actions_per_sweep"), closes(second))
		if r.Mode != "auto-heal" || r.ForgeWrites != 2 || w.Proxy.Writes() != 2 || w.Issue(designed).Open || !w.Issue(second).Open {
			t.Errorf("after %d writes the report is %+v", w.Proxy.Writes(), r)
		}

		s := w.Start()
		s.Settle()
		failedRead()
		same(t, "through the service, what was healed", heldBy(sweep(w, w.Path(), "--mode", "auto-heal"), ""), closes(second))
		same(t, "the live actions", brief(live(s)), closes(designed), closes(second))
		contains(t, "the last sweep's output", w.Minh("sweep").Stdout, "Nothing found")
	})
}

func TestAnotherSystemReportsItsTasks(t *testing.T) {
	shared.EachForge(t, func(t *testing.T, w *rig.World) {
		n := assigned(w)
		w.Configure(janitor("mode: auto-heal, idle_after: 1s, dispatch_lookback: 3s"))
		s := w.Start()
		restart, overdue := did(rules.StaleIdleAssigned, rules.Redispatch, n), did(rules.StaleIdleAssigned, rules.Flag, n)
		await(t, s, restart)

		// The restart's window does not hide a task that hangs.
		for _, status := range []rules.Status{rules.Running, rules.Running, rules.Queued} {
			if task := report(w, s, "t1", n, status); task.Status != rules.Running {
				t.Errorf("after a report of %s the task is %s", status, task.Status)
			}
		}
		await(t, s, overdue)
		same(t, "what needs a person", listed(s), overdue)
		for _, status := range []rules.Status{rules.Failed, rules.Running} {
			if task := report(w, s, "t1", n, status); task.Status != rules.Failed {
				t.Errorf("after a report of %s the task is %s", status, task.Status)
			}
		}
		rig.Eventually(t, "the flag goes", func() bool { return len(listed(s)) == 0 })
		same(t, "the history", brief(s.Actions()), restart, overdue)

		good := fmt.Sprintf(`{"id": "t2", "repo": %q, "target": "#%d", "agent": "agent", "status": "success", "turns": 1, "cost_usd": null}`, w.Path(), n)
		header := http.Header{"Authorization": {"Bearer " + rig.APIToken}, "Content-Type": {"application/json"}}
		for _, bad := range []struct {
			body   string
			status int
			says   string
		}{
			{good[:40], http.StatusBadRequest, "JSON"},
			{strings.Replace(good, `"t2"`, `""`, 1), http.StatusBadRequest, "id is missing"},
			{strings.Replace(good, "success", "done", 1), http.StatusBadRequest, "status"},
			{strings.Replace(good, `"#`, `"!`, 1), http.StatusBadRequest, "target"},
			{strings.Replace(good, `"turns": 1`, `"turns": -1`, 1), http.StatusBadRequest, "turns"},
			{strings.Replace(good, w.Path(), "some/other", 1), http.StatusNotFound, "some/other"},
			{strings.NewReplacer("t2", "t1", `"#`, `"#9`).Replace(good), http.StatusConflict, "an id of its own"},
		} {
			if status, reply := post(t, s.URL+"/api/tasks", header, bad.body); status != bad.status || !strings.Contains(reply, bad.says) {
				t.Errorf("%s got %d %s, want %d and %q", bad.body, status, reply, bad.status, bad.says)
			}
		}
		if status, _ := post(t, s.URL+"/api/tasks", http.Header{}, good); status != http.StatusUnauthorized {
			t.Errorf("a report with no token got %d", status)
		}
		if tasks := s.AllTasks(""); len(tasks) != 1 {
			t.Errorf("the tasks are %+v, want one", tasks)
		}
		if status, reply := post(t, s.URL+"/api/tasks", header, good); status/100 != 2 {
			t.Errorf("a good report got %d %s", status, reply)
		}
	})
}
