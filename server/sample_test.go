package server

import (
	"time"

	"minh/config"
	"minh/handlers/ops"
	"minh/rules"
)

func minutesAgo(n int) time.Time {
	return time.Now().UTC().Truncate(time.Second).Add(-time.Duration(n) * time.Minute)
}

func subject(repo, target string) ops.Subject {
	return ops.Subject{Forge: "main", Repo: repo, Target: target, URL: "https://code.example.com/" + repo + "/-/issues/" + target[1:]}
}

// idle is a service that has only just started.
func idle() answers {
	s := ops.Status{
		Version: "1.0.0", Host: "build-1", Ready: true, JanitorEnabled: true, JanitorMode: config.DryRun,
		Spend:    ops.Spend{Day: "2027-01-02", LimitUSD: 20},
		Projects: []ops.ProjectHealth{{Forge: "main", Repo: "acme/api", URL: "https://code.example.com/acme/api"}},
	}
	for _, rule := range []string{
		"closes_keyword_drift", "design_approved_not_closed", "label_dispatch_miss", "dependent_unblocked",
		"zero_output_success", "stale_idle_assigned", "ready_to_merge",
	} {
		s.Rules = append(s.Rules, ops.RuleCount{Rule: rule, Mode: string(config.DryRun)})
	}
	return answers{status: s, report: ops.SweepReport{Mode: config.DryRun}}
}

// busy is a service with some of everything.
func busy() answers {
	a := idle()
	item := ops.RunItem{Subject: subject("acme/api", "#58"), Issue: 58, Title: "Paging skips the last row", Label: "bug", Status: ops.ItemRunning, Task: "t5"}
	a.run = ops.Run{ID: "r1", By: "cli", Host: "build-1", Items: []ops.RunItem{item}, Total: 4, BudgetUSD: 2, CostUSD: 0.79, SuccessCount: 1, FailureCount: 1, SuccessRate: 50, StartedAt: minutesAgo(25)}
	a.preview = ops.Preview{Issues: []ops.RunItem{item}, Skipped: []ops.RunItem{item}, BudgetUSD: 2, MaxTurns: 50}
	a.history = []ops.Entry{
		{ID: 2, Type: ops.TypeJanitor, Rule: "closes_keyword_drift", Action: rules.Close, Subject: subject("acme/api", "#31"), Details: "!18 was merged and says that it closes this issue", TS: minutesAgo(33)},
		{ID: 1, Type: ops.TypeJanitor, Rule: "stale_idle_assigned", Action: rules.Redispatch, Subject: subject("acme/web", "#112"), Details: "assigned to fixer and idle for 47 minutes", DryRun: true, TS: minutesAgo(40)},
	}
	a.progress = []ops.SweepProgress{{Repo: "acme/api", Rule: "ready_to_merge", Done: 1, Total: 2}}
	a.report = ops.SweepReport{
		Mode: config.DryRun, Findings: a.history, ForgeReads: 9, Notes: []string{"no reports"}, Errors: []string{"a read failed"},
		Rules: []ops.RuleTally{{Rule: "ready_to_merge", Examined: 3, Fired: 1, PassedOver: map[string]int{"draft": 2}}},
	}
	a.logs = ops.Logs{Transcript: "Reading store/page.go\n$ go test ./store\nok  \tacme/store\t0.4s\n", Stderr: "warning: shallow clone\n"}
	a.explanation = ops.Explanation{Subject: subject("acme/api", "#42"), Title: "Retry uploads after a timeout", Opinions: []ops.Opinion{
		{By: "dispatch", Target: "#42", Answer: "not eligible", Reason: "It is parked. Remove the label minh:parked, or retry it."},
		{By: "gate", Target: "!21", Answer: "waiting", Reason: "CI has not finished on 4f2a9c1.", Again: minutesAgo(-5)},
		{By: "closes_keyword_drift", Target: "#42", Answer: "pass", Reason: "No merged MR says that it closes this issue."},
		{By: "design_approved_not_closed", Target: "#42", Answer: "pass", Reason: "It has no label type:user-story."},
	}}
	a.tasks = busyTasks()
	a.status = busyStatus(a.status, a.run)
	return a
}

func busyTasks() []rules.Task {
	task := func(id string, s ops.Subject, title string, status rules.Status, age int) rules.Task {
		t := rules.Task{
			ID: id, Forge: s.Forge, Repo: s.Repo, Target: s.Target, URL: s.URL, IssueTitle: title, FollowUps: []string{},
			Role: rules.RoleFix, Agent: "fixer", Status: status, QueuedAt: minutesAgo(age),
		}
		if !status.Active() {
			t.Turns, t.CostUSD, t.Elapsed, t.FinishedAt = new(age+4), new(float64(age)/40), float64(age*5), minutesAgo(age)
		}
		return t
	}
	tasks := []rules.Task{
		task("t6", subject("acme/docs", "#9"), "Broken links in the install guide", rules.Queued, 1),
		task("t5", subject("acme/api", "#58"), "Paging skips the last row", rules.Running, 2),
		task("t4", subject("acme/api", "#55"), "Health check ignores the cache", rules.Success, 12),
		task("t3", subject("acme/api", "#42"), "Retry uploads after a timeout", rules.Failed, 19),
		task("t2", subject("acme/web", "#104"), "Dates are shown in the server’s time zone", rules.Success, 95),
	}
	tasks[2].MRURL, tasks[2].Verdict = "https://code.example.com/acme/api/-/merge_requests/22", &rules.Verdict{Approved: true, Merged: true, Reason: "Minimal and tested."}
	tasks[3].Error, tasks[3].Attempt = "The agent reached its limit of turns with tests still failing.", 3
	tasks[4].External, tasks[4].CostUSD = true, nil
	return tasks
}

func busyStatus(s ops.Status, run ops.Run) ops.Status {
	s.JanitorMode, s.SelfMaintenance, s.Running, s.Queued, s.Run = config.AutoHeal, true, 1, 1, &run
	s.Spend = ops.Spend{Day: "2027-01-02", SpentUSD: 7.42, ReservedUSD: 2, LimitUSD: 20, Runs: 9}
	s.Attention = []ops.Attention{
		{Kind: ops.AttentionReady, Subject: subject("acme/api", "!19"), Title: "Cache the schema between requests", Rule: "ready_to_merge", Action: rules.Flag, Reason: "Approved, green and mergeable.", Since: minutesAgo(4)},
		{Kind: ops.AttentionParked, Subject: subject("acme/api", "#42"), Title: "Retry uploads after a timeout", Reason: "Three attempts failed. The last reached its limit of turns.", Since: minutesAgo(19)},
		{Kind: ops.AttentionFinding, Subject: subject("acme/web", "#112"), Title: "Search box loses focus", Rule: "stale_idle_assigned", Action: rules.Redispatch, Reason: "assigned to fixer and idle for 47 minutes", Since: minutesAgo(40)},
		{Kind: ops.AttentionBailed, Subject: subject("acme/web", "#104"), Title: "Dates are shown in the server’s time zone", Rule: "zero_output_success", Reason: "The task succeeded with nothing to show.", Since: minutesAgo(95)},
		{Kind: ops.AttentionLeft, Subject: subject("acme/api", "!17"), Title: "Split the billing module", Reason: "The diff has 812 lines, and max_diff_lines is 500.", Since: minutesAgo(3100)},
	}
	s.AttentionTotal = len(s.Attention)
	for i, fired := range []int{14, 3, 6, 4, 1, 2, 21} {
		s.Rules[i].Fired, s.Rules[i].Mode = fired, string(config.AutoHeal)
	}
	s.Rules[5].Mode, s.Rules[5].WouldHave = string(config.DryRun), 9
	s.Projects = []ops.ProjectHealth{
		{Forge: "main", Repo: "acme/api", URL: "https://code.example.com/acme/api", LastDelivery: minutesAgo(1), LastSweep: minutesAgo(6)},
		{Forge: "main", Repo: "acme/web", LastDelivery: minutesAgo(400), LastSweep: minutesAgo(6), Unannounced: 3},
		{Forge: "main", Repo: "acme/docs", LastDelivery: minutesAgo(2), LastSweep: minutesAgo(26), Error: "list issues: 502 Bad Gateway"},
	}
	s.Consumers = []ops.ConsumerHealth{{Name: "dispatch", Lag: 2}}
	s.Warnings = []string{"listen has changed in minh.yaml, and needs a restart."}
	return s
}

// publishSamples puts one or more of each kind of event on the stream.
func publishSamples(stream *activity, a answers) {
	stream.publish(ops.TypeJanitor, a.history[1])
	stream.publish(ops.TypeJanitor, a.history[0])
	stream.publish(ops.TypeRun, ops.RunEvent{Type: ops.TypeRun, Change: ops.RunStarted, Run: a.run, TS: minutesAgo(25)})
	stream.publish(ops.TypeTask, ops.TaskEvent{Type: ops.TypeTask, Task: a.tasks[3], TS: minutesAgo(19)})
	stream.publish(ops.TypeNotice, ops.Notice{Type: ops.TypeNotice, Kind: ops.NoticeParked, Subject: new(subject("acme/api", "#42")), Details: "three attempts failed", TS: minutesAgo(19)})
	stream.publish(ops.TypeReview, ops.ReviewEvent{Type: ops.TypeReview, Subject: subject("acme/api", "!22"), Outcome: rules.Merge, Reason: "Minimal and tested.", TS: minutesAgo(8)})
	stream.publish(ops.TypeTask, ops.TaskEvent{Type: ops.TypeTask, Task: a.tasks[1], TS: minutesAgo(2)})
}
