package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"minh/config"
	"minh/handlers/ops"
	"minh/rules"
)

type trip struct {
	call call // what the Operator must be asked
	want any
	run  func() (any, error)
}

// trips is every method of the Operator, called through the client.
func trips(r *rig, a answers) []trip {
	ctx, c := r.t.Context(), r.client
	history := ops.HistoryQuery{Rule: "ready_to_merge", Action: rules.Flag, Repo: "acme/api", Target: "#42", Since: minutesAgo(5).Add(7), DryRun: new(false), Before: 9, Limit: 3}
	tasks := ops.TaskQuery{Status: rules.Failed, Role: rules.RoleFix, Repo: "acme/api", Target: "!7", Run: "r1", Before: "t9", Limit: 5}
	report := ops.TaskReport{ID: "t2", Repo: "acme/web", Target: "#104", Agent: "fleet", Status: rules.Success, Turns: new(0), StartedAt: minutesAgo(3)}
	targets := []string{"acme/api#42", "https://code.example.com/acme/api/issues/1?a=b&c"}
	run := ops.RunRequest{Targets: targets, By: "cli"}
	ask := func(method string, args ...any) call { return call{method, args} }
	return []trip{
		{call{}, a.status, func() (any, error) { return c.Status(ctx) }},
		{ask("History", history), a.history, func() (any, error) { return c.History(ctx, history) }},
		{ask("History", ops.HistoryQuery{Limit: 100}), a.history, func() (any, error) { return c.History(ctx, ops.HistoryQuery{}) }},
		{ask("Tasks", tasks), a.tasks, func() (any, error) { return c.Tasks(ctx, tasks) }},
		{ask("Task", "t4"), a.tasks[2], func() (any, error) { return c.Task(ctx, "t4") }},
		{ask("Logs", "t4"), a.logs, func() (any, error) { return c.Logs(ctx, "t4") }},
		{ask("ReportTask", report), a.tasks[4], func() (any, error) { return c.ReportTask(ctx, report) }},
		{ask("Explain", targets[1]), a.explanation, func() (any, error) { return c.Explain(ctx, targets[1]) }},
		{ask("Sweep", targets, config.AutoHeal), a.report, func() (any, error) {
			return c.Sweep(ctx, ops.SweepRequest{Projects: targets, Mode: config.AutoHeal})
		}},
		{ask("Preview", targets), a.preview, func() (any, error) { return c.Preview(ctx, targets) }},
		{ask("StartRun", run), a.run, func() (any, error) { return c.StartRun(ctx, run) }},
		{ask("Run", "r1"), a.run, func() (any, error) { return c.Run(ctx, "r1") }},
		{ask("Pause", "cli"), nil, func() (any, error) { return nil, c.Pause(ctx, "cli") }},
		{ask("Resume", "api"), nil, func() (any, error) { return nil, c.Resume(ctx, "") }},
		{ask("Cancel", "a/b#1", "cli"), "Cancelled a/b#1", func() (any, error) { return c.Cancel(ctx, "a/b#1", "cli") }},
		{ask("Retry", "a/b#1", "cli"), "Retrying a/b#1", func() (any, error) { return c.Retry(ctx, "a/b#1", "cli") }},
	}
}

func TestClientIsTheOperator(t *testing.T) {
	r, a := start(t), busy()
	r.operator.change(func(current *answers) { *current = a })
	for _, trip := range trips(r, a) {
		got, err := trip.run()
		must(t, err)
		if diff := cmp.Diff(trip.want, got) + cmp.Diff(trip.call, r.operator.lastCall()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", trip.call.Method, diff)
		}
	}
}

func TestErrorsKeepTheirKindAndTextButNoSecret(t *testing.T) {
	const shown = "the cause: " + config.Mask
	r := start(t)
	kinds := map[error]int{ops.ErrInvalid: 400, ops.ErrNotFound: 404, ops.ErrConflict: 409, errAway: 500}
	for kind, status := range kinds {
		// With progress the sweep's error comes in the stream, and without it as the status.
		for _, a := range []answers{busy(), idle()} {
			a.err = ops.Refuse(kind, "the cause: "+token)
			r.operator.change(func(current *answers) { *current = a })
			r.do("GET /api/status", "").want(t, status, `"error":"`+shown+`"`)
			for _, trip := range trips(r, busy()) {
				_, err := trip.run()
				for other := range kinds {
					if want := errors.Is(kind, other) && status != 500; err == nil || err.Error() != shown || errors.Is(err, other) != want {
						t.Errorf("%s turned %v into %#v", trip.call.Method, kind, err)
					}
				}
			}
		}
	}
}

func TestAnyIDSurvivesThePath(t *testing.T) {
	r := start(t)
	rapid.Check(t, func(rt *rapid.T) {
		id := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.StringMatching(`([a/%?#+ .:;]|%2F|logs){1,6}`)).Draw(rt, "id")
		_, err := r.client.Logs(t.Context(), id)
		if got := r.operator.lastCall(); err != nil || !cmp.Equal(got, call{"Logs", []any{id}}) {
			rt.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestSweepProgressComesBeforeTheReport(t *testing.T) {
	r := newRig(t)
	const steps = 50
	seen, all := 0, make(chan struct{})
	r.operator.answers.progress = make([]ops.SweepProgress, steps)
	r.operator.midSweep = func() { <-all }
	_, err := r.start().client.Sweep(t.Context(), ops.SweepRequest{Progress: func(ops.SweepProgress) {
		if seen++; seen == steps {
			close(all)
		}
	}})
	if err != nil || seen != steps {
		t.Errorf("%d steps, %v", seen, err)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	r := start(t)
	for _, test := range []struct{ route, body, want string }{
		{"GET /janitor/history?rules=x", "", "this route takes rule, action, repo"},
		{"GET /janitor/history?rule=a&rule=b", "", "rule is given more than once"},
		{"GET /janitor/history?action=merge", "", "must be one of close, bounce"},
		{"GET /janitor/history?since=yesterday", "", "must be a time such as"},
		{"GET /janitor/history?dry_run=maybe", "", "true or false"},
		{"GET /janitor/history?before=-1", "", "must be an id"},
		{"GET /janitor/history?limit=0", "", "from 1 to 10000"},
		{"GET /janitor/history?limit=10001", "", "from 1 to 10000"},
		{"GET /janitor/history?repo=%zz", "", "bad query"},
		{"GET /api/tasks?status=done", "", "must be one of queued"},
		{"GET /api/tasks/t1?x=1", "", "takes none"},
		{"GET /api/explain", "", "target is missing"},
		{"GET /events?after=x", "", "must be an id"},
		{"POST /api/cancel", "", "target is missing"},
		{"POST /api/runs?targets=a/b%231", "", "no query parameters"},
		{"POST /api/runs", `{"target": "a/b#1"}`, `unknown field \"target\"`},
		{"POST /api/tasks", `{"turns": "3"}`, `\"turns\" takes int, not string`},
		{"POST /api/tasks", `{"id": "1"`, "unexpected EOF"},
		{"POST /api/tasks", `[]`, "must be an object"},
		{"POST /api/tasks", `{} {}`, "more follows"},
		{"POST /api/sweep", `mode=auto-heal`, "bad JSON body"},
	} {
		r.do(test.route, test.body).want(t, http.StatusBadRequest, test.want)
	}
	r.do("POST /api/tasks", strings.Repeat(" ", maxAPIBody+1)).want(t, http.StatusRequestEntityTooLarge, "1 MiB")
	if got := r.operator.lastCall(); got.Method != "" {
		t.Errorf("a bad request reached the Operator: %v", got)
	}
	r.do("POST /api/retry", "\ufeff{\r\n\"target\": \"a/b#1\"}\r\n\r\n").want(t, http.StatusOK, "Retrying a/b#1")
	r.do("GET /janitor/history?action=Close&rule=", "").want(t, http.StatusOK, "[]")
}

func TestParseSince(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)
	for text, before := range map[string]time.Duration{
		"90m": 90 * time.Minute, "7d": 168 * time.Hour, "30": 30 * time.Second,
		"2027-01-10T11:00:00Z": time.Hour, "2027-01-10T12:00:00+02:00": 2 * time.Hour, "2027-01-10T12:00:00 02:00": 2 * time.Hour,
	} {
		if got, err := ParseSince(text, now); err != nil || !got.Equal(now.Add(-before)) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1h", "d", "2027-01-10", "1798000000", "99999999d"} {
		if got, err := ParseSince(text, now); err == nil {
			t.Errorf("%q was taken as %v", text, got)
		}
	}
}

func FuzzRequests(f *testing.F) {
	f.Add("since=7d&limit=5&dry_run=1", `{"id":"a","turns":3,"started_at":"2027-01-02T10:00:00Z"}`)
	f.Add("a;b=%", "\ufeff[")
	routes := newRig(f).routes()
	f.Fuzz(func(t *testing.T, query, body string) {
		history := httptest.NewRequest(http.MethodGet, "/janitor/history", nil)
		history.URL.RawQuery = query
		for _, req := range []*http.Request{history, httptest.NewRequest(http.MethodPost, "/api/tasks", strings.NewReader(body))} {
			req.Header.Set("Authorization", "Bearer "+token)
			w := httptest.NewRecorder()
			routes.ServeHTTP(w, req)
			if w.Code != http.StatusOK && w.Code != http.StatusBadRequest {
				t.Errorf("%d %s", w.Code, w.Body)
			}
		}
	})
}
