package tasks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"minh/forge"
	"minh/forge/forgetest"
	"minh/rules"
)

const oneFile = "self_maintenance: {enabled: true}\nagents: [{command: [touch, new.txt]}]"

// fault answers a request in the forge's place, or returns neither a reply nor an error.
type fault func(*http.Request) (*http.Response, error)

func (f fault) RoundTrip(r *http.Request) (*http.Response, error) {
	if f != nil {
		if resp, err := f(r); resp != nil || err != nil {
			return resp, err
		}
	}
	// An idle connection would stop the clock for good.
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

func refusing(is func(*http.Request) bool) fault {
	return func(r *http.Request) (resp *http.Response, _ error) {
		if is(r) {
			reply := httptest.NewRecorder()
			reply.WriteHeader(http.StatusForbidden)
			resp = reply.Result()
			resp.Request = r
		}
		return resp, nil
	}
}

func TestFinishedWorkOutlastsMinutesOfRefusals(t *testing.T) {
	for lasting, want := range map[time.Duration]rules.Status{4 * time.Minute: rules.Success, time.Hour: rules.Failed} {
		cfg, _ := backlog(t, 1, oneFile)
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			s := serve(t, cfg, refusing(func(r *http.Request) bool {
				return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/merge_requests") && time.Since(start) < lasting
			}))
			time.Sleep(6 * time.Minute)
			expect(t, s, want)
		})
	}
}

func TestAnIssueThatAlwaysTimesOutStarvesNoOther(t *testing.T) {
	cfg, _ := backlog(t, 2, oneFile)
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, cfg, func(r *http.Request) (_ *http.Response, err error) {
			if strings.HasSuffix(r.URL.Path, "/issues/1") {
				err = os.ErrDeadlineExceeded
			}
			return nil, err
		})
		time.Sleep(3 * time.Minute)
		expect(t, s, rules.Queued, rules.Success)
	})
}

func TestABlockerThatCannotBeReadForAWhileStartsNoSecondTask(t *testing.T) {
	cfg, host := backlog(t, 0, `janitor: {interval_ms: 60000}
self_maintenance: {enabled: true}
agents: [{command: [sh, -c, 'echo "{\"success\": true, \"summary\": \"Yes.\"}" >$MINH_RESULT'], output: comment}]`)
	far := host.NewProject(t)
	blocker := far.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "First"})
	must(t, far.As(forgetest.Writer).Repo().Close(t.Context(), forge.IssueTarget(blocker)))
	host.project.As(forgetest.Writer).OpenIssue(forgetest.Issue{
		Title: "Why?", Body: fmt.Sprintf("Blocked by %s#%d", far.Path(), blocker), Labels: []string{"bug"}, Assignees: []string{forgetest.Bot},
	})
	synctest.Test(t, func(t *testing.T) {
		var hidden atomic.Bool
		s := serve(t, cfg, refusing(func(r *http.Request) bool { return hidden.Load() && strings.Contains(r.URL.Path, far.Path()+"/") }))
		for _, hide := range []bool{false, true, false} {
			hidden.Store(hide)
			time.Sleep(3 * time.Minute)
			expect(t, s, rules.Success)
		}
	})
}
