package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"minh/bus/bustest"
	"minh/cmd/minh/internal/rig"
	"minh/forge/gitlab/sim"
	"minh/handlers/ops"
	"minh/handlers/slack/slacktest"
	"minh/rules"
)

// takeUp is the promise: after a crash a task is taken up again within this time.
const takeUp = 30 * time.Second

// started waits for a story's agent to start for the nth time, and returns its task.
func (x *trial) started(s *story, n int) (task rules.Task) {
	x.t.Helper()
	rig.Eventually(x.t, fmt.Sprintf("agent %d of %s runs", n, s.tag), func() bool {
		if count(x.lines("ledger"), func(tag string) bool { return tag == s.tag }) < n {
			return false
		}
		tasks, _ := x.service().Tasks(x.t.Context(), ops.TaskQuery{Target: fmt.Sprint("#", s.issue), Status: rules.Running})
		if len(tasks) > 0 {
			task = tasks[0]
		}
		return len(tasks) > 0
	})
	return task
}

// holder numbers the replica that runs a task.
func (x *trial) holder(task rules.Task) int {
	for i := range x.replicas {
		if rig.Soon(x.t, x.replicas[i].Load().Status).Host == task.Host {
			return i
		}
	}
	x.t.Fatalf("no replica is %s", task.Host)
	return -1
}

// await waits until the stories so far have ended as they should.
func (x *trial) await() {
	x.t.Helper()
	if complaints := x.converge().all(); len(complaints) > 0 {
		x.t.Fatal(strings.Join(complaints, "\n"))
	}
}

func TestReplicasOutliveTheLeaderAndEachOther(t *testing.T) {
	t.Parallel()
	cluster := bustest.NewCluster(t, 3)
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 3, cluster.Config())
	x.begin()
	x.settle()

	t.Log("the NATS leader is lost amid a round of stories")
	x.stormy.Store(true)
	d := newDice(3)
	x.tellAll(d, 200*time.Millisecond)
	x.upsets.Add(1)
	leader := cluster.StopLeader()
	x.tellAll(d, 200*time.Millisecond)
	x.calm()
	for i := range x.replicas {
		rig.Eventually(t, "each replica answers", func() bool { _, err := x.replicas[i].Load().Status(t.Context()); return err == nil })
	}
	x.sweep()
	x.await()
	cluster.Start(leader)
	cluster.AwaitHealthy(leader)

	t.Log("one replica is killed during a task")
	lost := x.tell("fixed", true)
	first := x.started(lost, 1)
	victim := x.replicas[x.holder(first)].Load()
	x.upsets.Add(1)
	victim.Kill()
	killed := time.Now()
	if second := x.started(lost, 2); second.Host == first.Host || second.Attempt != 1 || second.StartedAt.Sub(killed) > takeUp {
		t.Errorf("%s after the kill, %s took it up as attempt %d", second.StartedAt.Sub(killed), second.Host, second.Attempt)
	} else {
		t.Logf("its task was taken up after %s", second.StartedAt.Sub(killed).Round(100*time.Millisecond))
	}
	x.release(lost)
	x.pass()
}

// The frozen replica wakes with a finished change in its hands, after another has delivered its own.
func TestAFrozenReplicaWritesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.Gitea(t)), 3, bustest.NewCluster(t, 3).Config())
	x.begin()
	s := x.tell("fixed", true)
	first := x.started(s, 1)
	i := x.holder(first)
	frozen := x.replicas[i].Swap(nil)
	x.upsets.Add(1)
	x.must(frozen.Cmd.Process.Signal(syscall.SIGSTOP))
	x.release(s)
	rig.Eventually(t, "another replica closes the issue", func() bool { return !x.Issue(s.issue).Open })

	x.must(frozen.Cmd.Process.Signal(syscall.SIGCONT))
	x.replicas[i].Store(frozen)
	rig.Eventually(t, "the woken replica answers", func() bool { _, err := frozen.Status(t.Context()); return err == nil })
	if task := rig.Must(frozen.Task(t.Context(), first.ID))(t); task.Status != rules.Interrupted || task.ChargedUSD != taskBudget {
		t.Errorf("the frozen replica's task is %s, and was charged $%v", task.Status, task.ChargedUSD)
	}
	x.pass()
}

func TestAnyReplicaAnswers(t *testing.T) {
	t.Parallel()
	x := newTrial(t, shared.World(t, shared.GitLab(t, sim.Premium)), 3, bustest.NewCluster(t, 3).Config())
	slack := slacktest.New(t)
	c := slack.Config()
	x.extra = fmt.Sprintf("slack: {bot_token: %q, signing_secret: %q, channel: %q, api_url: %q}", c.BotToken.Reveal(), c.SigningSecret.Reveal(), slacktest.Channel, c.APIURL)
	x.Env = append(x.Env, "MINH_SELF_MAINTENANCE_AUTO_DISPATCH=false")
	x.begin()
	a, b, last := x.replicas[0].Load(), x.replicas[1].Load(), x.replicas[2].Load()
	all := []*rig.Service{a, b, last}
	streams := make([]func() []uint64, len(all))
	for i, s := range all {
		streams[i] = x.follow(s)
	}

	x.must(a.Pause(t.Context(), "a test"))
	x.tell("unheard", false)
	x.tell("idle", false)
	fix := x.tell("fixed", false)
	x.settle()
	time.Sleep(3 * time.Second) // idle_after
	x.settle()
	if writes := x.counts.of("writes"); writes > 0 || b.State().Paused == nil || last.State().Paused == nil {
		t.Errorf("paused on one replica, the three made %d writes; the others say %v and %v", writes, b.State().Paused, last.State().Paused)
	}
	x.must(b.Resume(t.Context(), "a test"))

	slack.DeliverTo(a.URL)
	asked := slack.Say("U1", slacktest.Channel, slacktest.Mention+" run self-maintenance")
	slack.WaitAfter(asked, fix.tag)
	slack.DeliverTo(b.URL)
	yes := slack.Reply("U1", asked, "yes")
	slack.DeliverTo(last.URL)
	slack.Deliver(yes) // as Slack does when an answer is slow
	slack.WaitAfter(yes, "fixed issue")
	x.await()
	x.settle()
	if told := slack.Containing("fixed issue"); len(told) != 1 {
		t.Errorf("Slack was told %d times", len(told))
	}

	var every []uint64
	for id := range a.State().LastEvent {
		every = append(every, id+1)
	}
	for i, s := range all {
		if got, want := s.Actions(), a.Actions(); !slices.Equal(got, want) || len(got) < 2 {
			t.Errorf("replica %d has the history %v, and the first %v", i, got, want)
		}
		rig.Eventually(t, "each stream has the last event", func() bool { return slices.Contains(streams[i](), every[len(every)-1]) })
		if got := streams[i](); !slices.Equal(got[:slices.Index(got, every[len(every)-1])+1], every) {
			t.Errorf("replica %d streamed the events %v", i, got)
		}
	}
	x.pass()
}

// follow reads a replica's SSE stream until the trial ends, and returns a function for the ids so far.
func (x *trial) follow(s *rig.Service) func() []uint64 {
	var mu sync.Mutex
	var ids []uint64
	x.spawn(func() {
		x.must(s.Follow(x.ctx, 0, func(e ops.Event) error {
			mu.Lock()
			defer mu.Unlock()
			ids = append(ids, e.ID)
			return nil
		}))
	})
	return func() []uint64 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(ids)
	}
}
