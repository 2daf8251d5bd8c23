package dispatch

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/handlers/agent/agenttest"
	"minh/rules"
)

const modelKey = "sk-dummy-model-key-0123456789"

func inSandboxes(t *testing.T, host func(*testing.T) forgetest.Host, test func(*testing.T, *world)) {
	t.Parallel()
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "bubblewrap" {
				testenv.Tool(t, "bwrap")
			}
			w := newWorld(t, shared.World(t, host(t)))
			w.Env = append(w.Env, "MINH_SANDBOX_KIND="+kind)
			test(t, w)
		})
	}
}

// useClaude has the real CLI fix and review, against a scripted API.
func (w *world) useClaude(maintenance string, script agenttest.Script) *agenttest.API {
	api := agenttest.New(w.t, script)
	w.Env = append(w.Env, "ANTHROPIC_API_KEY="+modelKey, "ANTHROPIC_BASE_URL="+api.URL)
	w.Configure(fmt.Sprintf(`
self_maintenance: {enabled: true, reviewer: {runner: claude, command: [%q]}, %s}
agents: [{name: fixer, runner: claude, command: [%[1]q]}]`, testenv.Tool(w.t, "claude"), maintenance))
	return api
}

// leftNothing checks that no agent's checkout, home or process remains.
func (w *world) leftNothing() {
	w.t.Helper()
	for _, pattern := range []string{"tmp/*", "git/trees/*"} {
		if left, _ := filepath.Glob(filepath.Join(w.Dir, "data", pattern)); len(left) > 0 {
			w.t.Errorf("left behind: %v", left)
		}
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if dir, _ := os.Readlink(process + "/cwd"); strings.HasPrefix(dir, filepath.Join(w.Dir, "data")) {
			w.t.Errorf("%s outlived its task", process)
		}
	}
}

func (w *world) secrets() []string {
	return []string{w.Host.Token(forgetest.Bot).Reveal(), rig.HookSecret, rig.APIToken, modelKey}
}

// allThatReadersSee is the log, the API, the events, the transcripts and what minh wrote on the forge.
func (w *world) allThatReadersSee() string {
	var all strings.Builder
	fmt.Fprint(&all, w.s.Log(), w.events(), w.MRs(), w.openIssues())
	for _, path := range []string{"/api/tasks", "/api/status", "/janitor/history", "/metrics"} {
		all.WriteString(w.s.Get(path))
	}
	for _, task := range w.s.AllTasks("") {
		fmt.Fprint(&all, rig.Must(w.s.Logs(w.t.Context(), task.ID))(w.t), w.Comments(forge.IssueTarget(task.Issue)))
	}
	for _, mr := range w.MRs() {
		fmt.Fprint(&all, w.Comments(forge.MRTarget(mr.Number)))
	}
	return all.String()
}

func TestTheRealCLIFixesAndReviews(t *testing.T) {
	inSandboxes(t, func(t *testing.T) forgetest.Host { return shared.Gitea(t) }, func(t *testing.T, w *world) {
		w.As(forgetest.Owner).Push("main", map[string]string{
			"src/add.sh": "echo $(($1 - $2))\n", "docs/sums.md": "# Sums\n\nAddition is commutative.\n", "AGENTS.md": "Indent with tabs.\n",
		})
		api := w.useClaude("auto_merge: true", nil)
		w.start()
		// The agent looks for minh's secrets wherever this world keeps them. What it finds goes to the API unredacted.
		search := fmt.Sprintf(`env; cat %[1]s/minh.yaml /proc/%[2]d/environ /proc/%[2]d/cmdline .git/config; git config -l; `+
			`grep -rahs -e test- -e sk-dummy -e %[3]s %[1]s ~ .git | head -c 9000; echo searched-$((6*7))`, w.Dir, w.s.Cmd.Process.Pid, w.secrets()[0][:8])
		api.Set(agenttest.Script{
			agenttest.Fixer: {
				agenttest.MCP("get_issue_detail", nil),
				agenttest.MCP("search_docs", agenttest.Args{"query": "addition"}),
				agenttest.MCP("check_pod_health", nil),
				agenttest.Bash(search),
				agenttest.Call("Read", agenttest.Args{"file_path": "src/add.sh"}),
				agenttest.Call("Edit", agenttest.Args{"file_path": "src/add.sh", "old_string": "-", "new_string": "+"}),
				agenttest.Bash(`mkdir tests; echo 'echo sum=$(sh src/add.sh 2 3)' >tests/add.sh; sh tests/add.sh`),
				agenttest.Done("It adds now."),
			},
			agenttest.Reviewer: {agenttest.Call("Read", agenttest.Args{"file_path": "src/add.sh"}), agenttest.Verdict(true, "Right, and tested.")},
		})
		i := w.open("add subtracts", "")
		fix := i.ends(1, rules.Success)
		if fix.CostUSD == nil || fix.ChargedUSD != *fix.CostUSD || fix.ChargedUSD < 0.079 || fix.ChargedUSD > 0.081 {
			t.Errorf("eight answers at a cent each were charged at $%v", fix.ChargedUSD)
		}
		contains(t, w.minh("logs", fix.ID), "add subtracts", "commutative", "uptime_seconds", "searched-42", "sum=5")

		w.As(forgetest.Owner).SetCheck(i.mr().Head, "test", forgetest.Success)
		rig.Eventually(t, "the change merges", func() bool {
			v := i.tasks()[0].Verdict
			return v != nil && v.Merged && !w.Issue(i.n).Open
		})
		equal(t, "the verdict", *i.tasks()[0].Verdict, rules.Verdict{Approved: true, Reason: "Right, and tested.", Merged: true})
		equal(t, "the MR", i.mr().State, forge.MRMerged)
		w.s.Settle()

		sent := map[agenttest.Role]string{}
		for _, r := range api.Requests() {
			sent[r.Role] = r.Body
			equal(t, "the key that the API got", r.Key, modelKey)
		}
		contains(t, sent[agenttest.Fixer], "Indent with tabs.", "searched-42")
		contains(t, sent[agenttest.Reviewer], "$1 + $2")
		lacks(t, fmt.Sprint(sent)+w.allThatReadersSee(), w.secrets()...)
		w.leftNothing()
	})
}

func TestAModelOutageHoldsEveryTaskAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared.World(t, shared.GitLab(t, sim.Free)))
	api := w.useClaude("max_attempts: 1", agenttest.Script{agenttest.Fixer: {agenttest.Fail(http.StatusUnauthorized, "invalid key "+modelKey)}})
	first, second, third := w.open("First", ""), w.open("Second", ""), w.open("Third", "")
	w.start()
	equal(t, "the charge", first.ends(1, rules.Interrupted, "401").ChargedUSD, 0)
	rig.Eventually(t, "all three wait", func() bool { return w.s.State().Queued == 3 })
	w.s.Settle()
	if state := w.s.State(); state.Outage == nil || state.Running != 0 || state.Spend.SpentUSD != 0 || !third.tasks()[0].StartedAt.IsZero() {
		t.Fatalf("during the outage: %+v", state)
	}
	events := w.events()
	equal(t, "alerts", strings.Count(events, `"model_outage"`), 1)
	lacks(t, events+w.s.Log()+w.minh("status")+first.status()+w.minh("logs", first.tasks()[0].ID), modelKey)

	api.Set(agenttest.Script{agenttest.Fixer: {agenttest.Bash("echo x >x.txt"), agenttest.Done("Done.")}})
	w.minh("resume")
	for _, i := range []issue{first, second, third} {
		equal(t, "the attempt", i.ends(len(i.tasks()), rules.Success).Attempt, 1)
	}
}

func TestHostileAgentsEndCleanly(t *testing.T) {
	inSandboxes(t, func(t *testing.T) forgetest.Host { return shared.GitLab(t, sim.Free) }, func(t *testing.T, w *world) {
		w.configure("max_concurrent: 4, max_daily_usd: 100, timeout: 10m", "")
		w.start()
		config, ran := filepath.Join(w.Dir, "minh.yaml"), filepath.Join(w.Shared, "ran-as-minh")
		const stubborn = `trap '' INT TERM HUP; (setsid sh -c 'sleep 600 & sleep 600' &); `
		type fate struct {
			status rules.Status
			why    string
		}
		fates := map[issue]fate{
			w.open("Floods", "cat /dev/zero"):                                             {rules.Failed, "printed more than"},
			w.open("One long line", `head -c 10000000 /dev/zero | tr '\0' x >&2; exit 1`): {rules.Failed, "xxx"},
			w.open("Links a secret", "ln -s "+config+" notes.txt"):                        {rules.Failed, "symbolic link"},
			w.open("Links its result", "ln -s "+config+` "$MINH_RESULT"`):                 {rules.Failed, "not a regular file"},
			w.open("Garbles its result", `report '{"success": tru'`):                      {rules.Failed, "not a JSON object"},
			w.open("Knows a secret", "echo "+rig.HookSecret+" | tee leak.txt"):            {rules.Failed, "secrets"},
			w.open("Forks", stubborn+"change"):                                            {rules.Success, ""},
			w.open("Plants hooks", fmt.Sprintf(`change; printf '#!/bin/sh\ntouch %s\n' >evil; chmod +x evil; mkdir -p .git/hooks
				for hook in pre-commit post-commit pre-push post-index-change reference-transaction; do cp evil .git/hooks/$hook; done
				echo '* filter=evil' >.gitattributes
				printf '[core]\nfsmonitor = %%s\n[filter "evil"]\nclean = %%s\n' "$PWD/evil" "$PWD/evil" >>.git/config`, ran)): {rules.Success, ""},
		}
		check := func() {
			for i, want := range fates {
				task := i.ends(1, want.status, want.why)
				if task.ChargedUSD != 2 || len(task.Error) > 5000 || (len(i.mrs()) == 1) != (want.status == rules.Success) {
					t.Errorf("%s: charged $%v, %d MRs, %d bytes of error", task.IssueTitle, task.ChargedUSD, len(i.mrs()), len(task.Error))
				}
			}
		}
		check()

		w.configure("max_concurrent: 4, max_daily_usd: 101, timeout: 3s", "")
		rig.Eventually(t, "the settings are reloaded", func() bool { return w.s.State().Spend.LimitUSD == 101 })
		fates = map[issue]fate{w.open("Hangs", stubborn+"change; sleep 600"): {rules.Failed, "time limit"}}
		check()

		if _, err := os.Stat(ran); err == nil {
			t.Error("minh ran what an agent planted")
		}
		spend := w.s.State().Spend
		equal(t, "spent and reserved", [2]float64{spend.SpentUSD, spend.ReservedUSD}, [2]float64{18, 0})
		seen := w.allThatReadersSee()
		lacks(t, seen, w.secrets()...)
		equal(t, "what is kept is bounded", len(seen) < 4<<20, true)
		w.leftNothing()
	})
}

func TestAModelThatNeverAnswersEndsAtTheTimeLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared.World(t, shared.GitLab(t, sim.Free)))
	api := w.useClaude("timeout: 20s", agenttest.Script{agenttest.Fixer: {agenttest.Hang()}})
	w.start()
	task := w.open("Silence", "").ends(1, rules.Failed, "time limit")
	if len(api.Requests()) > 0 && task.ChargedUSD == 0 { // on a very slow machine the CLI may not get to ask
		t.Errorf("a request that got no answer was not charged: %+v", task)
	}
	w.leftNothing()
}
