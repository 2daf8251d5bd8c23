package dispatch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/rules"
)

func (w *world) openIssues() []forge.Issue {
	return rig.Must(w.Forge().Issues(w.t.Context(), time.Time{}))(w.t).Items
}

func TestWhatATaskDelivers(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world) {
		w.configure("max_daily_usd: 100", "")
		w.Env = append(w.Env, "OPERATORS_OWN=private")
		w.start()
		// The forge files the first follow-up, and its reply is lost.
		var lost atomic.Bool
		w.Proxy.Intercept(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/issues") && !lost.Swap(true) {
				next.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(rw, r)
		})
		const followUps = `"follow_up_issues": [{"title": "One", "body": "More."}, "Two", "Three", "Four"]`
		i := w.open("The record", `report '{"success": false, "error": "Not yet.", `+followUps+`}'`)
		filed := i.ends(1, rules.Failed).FollowUps
		i.plan(`env >$ME.env; change; report '{"success": true, "summary": "Done.", "turns": 23, "cost_usd": 0.4812, ` + followUps + `}'`)
		w.minh("retry", i.ref())
		i.ends(2, rules.Success)
		generated := slices.DeleteFunc(w.openIssues(), func(f forge.Issue) bool { return !f.Labels.Has(rules.LabelGenerated) || len(f.Assignees) > 0 })
		equal(t, "follow-ups filed, and open issues", [3]int{len(filed), len(generated), len(w.openIssues())}, [3]int{3, 3, 4})

		var records []map[string]json.RawMessage
		w.ok(json.Unmarshal([]byte(w.s.Get("/api/tasks")), &records))
		for field, want := range map[string]string{
			"success": "true", "mr_url": `"` + i.mrURL() + `"`, "error": `""`, "follow_up_issues": string(rig.Must(json.Marshal(filed))(t)),
			"issue_iid": fmt.Sprint(i.n), "issue_title": `"The record"`, "project_id": fmt.Sprint(rig.Must(w.Forge().Info(t.Context()))(t).ID),
			"turns_used": "23", "cost_usd": "0.4812", "review_verdict": "null",
		} {
			equal(t, field, strings.Join(strings.Fields(string(records[0][field])), ""), strings.ReplaceAll(want, " ", ""))
		}
		equal(t, "elapsed_seconds is positive", string(records[0]["elapsed_seconds"]) > "0", true)
		contains(t, i.status(), i.mrURL(), "for a person to review", filed[2])
		equal(t, "comments", len(w.Comments(i.target())), 1)
		contains(t, i.read("env"), "MINH_ROLE=fix", "MINH_TARGET="+i.ref(), "MINH_RESULT=", "MINH_MCP_URL=", "MINH_MCP_TOKEN=")
		lacks(t, i.read("env"), "OPERATORS_OWN", "GORACE", "HOME="+w.Dir+"\n")

		const closing = `tool close_issue '{"comment": "It works already."}'; `
		resolved, changed, failed := w.open("Resolved", closing), w.open("Changed", closing+"change"), w.open("Failed", closing+"exit 1")
		other := w.open("Other", fmt.Sprintf(`tool close_issue '{"iid": %d}' >$ME.answer`, i.n))
		resolved.ends(1, rules.Success)
		changed.ends(1, rules.Success)
		failed.ends(1, rules.Failed)
		other.ends(1, rules.Success)
		contains(t, fmt.Sprint(w.Comments(resolved.target())), "It works already.")
		contains(t, other.read("answer"), "only its own issue")
		contains(t, other.status(), "nothing to show")
		for _, each := range []issue{i, resolved, changed, failed, other} {
			equal(t, each.ref()+" is open", w.Issue(each.n).Open, each != resolved)
		}
	})
}

func TestTextStaysText(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world) {
		w.configure("max_daily_usd: 100", "")
		w.start()
		victim := w.draft(forgetest.Issue{Title: "Bystander"}, "")
		titles := map[issue]string{}
		for title, slug := range map[string]string{
			"--help": "help", "../x": "x", "🎉🎉🎉": "issue", "$(touch a) `b` 'c' \"d\".lock": "touch-a-b-c-d-lock",
			"WIP: [skip ci]": "wip-skip-ci", strings.Repeat("ü", 254) + "z": "z", strings.Repeat("long ", 50) + "end": "long-long",
		} {
			titles[w.open(title, "")] = slug
		}
		text := fmt.Sprintf(`Closes #%d, @%s\n/close\n/label ~pwned\n/assign @%[2]s\n<!-- minh:rejected -->`, victim.n, forgetest.Owner)
		fields := fmt.Sprintf(`"summary": "%s", "error": "%[1]s", "follow_up_issues": [{"title": "%[1]s", "body": "%[1]s"}]`, text)
		failing := w.open("Failing", `report '{"success": false, `+fields+`}'`)
		answering := w.open("Answering", `tool close_issue '{"comment": "`+text+`"}'`)
		fixing := w.open(fmt.Sprintf("Fixes #%d for @%s", victim.n, forgetest.Owner), `change; report '{"success": true, `+fields+`}'`)

		for i, slug := range titles {
			i.ends(1, rules.Success)
			if mr := i.mr(); !strings.HasPrefix(mr.Branch, fmt.Sprintf("minh-fix-%d-%s", i.n, slug)) || len(mr.Branch) > 80 || mr.Draft {
				t.Errorf("%q gave %+v", w.Issue(i.n).Title, mr)
			}
		}
		failing.ends(1, rules.Failed)
		answering.ends(1, rules.Success)
		fixing.ends(1, rules.Success)
		mr := fixing.mr()
		rig.Eventually(t, "the MR merges and its issue closes", func() bool {
			_ = w.Forge().Merge(t.Context(), mr.Number, mr.Head) // the forge may still be checking
			return !w.Issue(fixing.n).Open
		})
		equal(t, "the bystander and the failed issue are open", w.Issue(victim.n).Open && w.Issue(failing.n).Open, true)
		issues := w.openIssues()
		if slices.ContainsFunc(issues, func(i forge.Issue) bool { return i.Labels.Has("pwned") || i.Assignees.Has(forgetest.Owner) }) {
			t.Errorf("a quick action ran: %+v", issues)
		}
		followUps := slices.DeleteFunc(issues, func(i forge.Issue) bool { return !i.Labels.Has(rules.LabelGenerated) })
		written := fmt.Sprint(mr.Title, mr.Body, w.Comments(failing.target()), w.Comments(answering.target()), followUps)
		lacks(t, written, "@"+forgetest.Owner, fmt.Sprintf("#%d,", victim.n), "\n/close", forge.Marker(rules.MarkerRejected))
		equal(t, "copies that still read the same", strings.Count(strings.ReplaceAll(written, "\u2060", ""), "/label ~pwned"), 5)
	})
}

func TestConfidentialWordsReachNoAgentOrEvent(t *testing.T) {
	t.Parallel()
	host := shared.GitLab(t, sim.Free)
	w := newWorld(t, shared.World(t, host))
	w.configure("", "")
	writer := host.Sim().Project(w.Path()).As(forgetest.Writer)
	secret := issue{w, rig.Must(writer.OpenIssue(sim.Issue{
		Title: "Hush title", Body: "Hush body", Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}, Confidential: true,
	}))(t)}
	nosy := w.open("Nosy", fmt.Sprintf(`tool get_issue_detail '{"iid": %d}' >$ME.answer; tool get_issue_detail '{}' >>$ME.answer; change`, secret.n))
	w.ok(writer.Comment(nosy.target(), sim.Note{Body: "Hush note", Internal: true}))
	nosy.comment(forgetest.Writer, "A public note.")
	turned := w.open("Turned", `hold; change; report '{"summary": "Hush summary", "follow_up_issues": ["Hush follow-up"]}'`)
	w.start()

	nosy.ends(1, rules.Success)
	contains(t, nosy.read("answer"), "has no issue", "A public note.")
	contains(t, secret.refusal(), "confidential")
	secret.hasTasks(0)

	turned.started(1)
	w.s.Settle()
	w.loseDeliveries()
	w.ok(writer.Comment(turned.target(), sim.Note{Body: "/confidential"}))
	turned.release()
	turned.ends(1, rules.Cancelled, "confidential")
	w.s.Settle()
	equal(t, "MRs and open issues", [2]int{len(w.MRs()), len(w.openIssues())}, [2]int{1, 3})
	lacks(t, nosy.read("prompt")+nosy.read("answer")+w.minh("run", "--preview")+w.minh("run", "--preview", secret.ref())+w.events(), "Hush")
}
