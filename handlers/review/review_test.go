package review

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"minh/forge"
	"minh/handlers/store"
	"minh/rules"
)

func decision(outcome rules.Outcome, reason string, labels ...string) rules.GateDecision {
	return rules.GateDecision{Outcome: outcome, Reason: reason, MR: forge.MR{Number: 7, Head: "aaaa"}, Issue: forge.Issue{Labels: labels}}
}

func TestNeedsWrite(t *testing.T) {
	var (
		left    = decision(rules.Leave, "too big")
		waiting = decision(rules.Wait, "no CI yet")
		merge   = decision(rules.Merge, "fine")
		ignore  = decision(rules.Ignore, "auto_merge is off")
		parked  = decision(rules.Leave, "parked", rules.LabelParked)
	)
	said := func(d rules.GateDecision) store.Issue { return store.Issue{Watch: store.Watch{MR: 7, Told: told(d)}} }
	silent := store.Issue{Watch: store.Watch{MR: 7}}
	for _, c := range []struct {
		name   string
		record store.Issue
		d      rules.GateDecision
		want   bool
	}{
		{"waiting needs no comment", silent, waiting, false},
		{"nor does auto_merge off", silent, ignore, false},
		{"left", silent, left, true},
		{"left, as it says", said(left), left, false},
		{"left for another reason", said(left), decision(rules.Leave, "draft"), true},
		{"no longer left", said(left), waiting, true},
		{"waiting for something else", said(waiting), decision(rules.AskReview, "green"), false},
		{"the wait has come to nothing", said(waiting), ignore, true},
		{"parked, as it says", said(decision(rules.Park, "the cap")), parked, false},
		{"parked in the middle of rework", said(decision(rules.Rework, "red")), parked, true},
		{"a rejection that stopped short", store.Issue{Watch: store.Watch{MR: 7, Closing: rules.Reject}}, waiting, true},
		{"merge", silent, merge, true},
		{"the record follows another MR", store.Issue{Watch: store.Watch{MR: 9}}, merge, false},
		{"about to be parked", store.Issue{Watch: silent.Watch, ToPark: "cancelled"}, merge, false},
		{"a task holds the issue", store.Issue{Watch: silent.Watch, IssueState: rules.IssueState{Active: &rules.Task{}}}, left, false},
	} {
		if got := needsWrite(c.record, 7, c.d); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestAnIntentIsAboutOneCommit(t *testing.T) {
	var r store.Issue
	mr, start := forge.MR{Number: 7, Head: "aaaa", State: forge.MRMerged}, time.Now()
	if !track(&r, mr, start) || track(&r, mr, start.Add(time.Hour)) || !r.Gate.HeadSeen.Equal(start) {
		t.Fatalf("a head is noted once: %+v", r)
	}
	r.Watch.Closing, r.Gate.Reviews = rules.Merge, map[string]rules.Review{"aaaa": {}}
	closed, pushed := mr, mr
	closed.State, pushed.Head = forge.MRClosed, "bbbb"
	if !endedByGate(r, mr) || endedByGate(r, closed) || endedByGate(r, pushed) {
		t.Error("only the merge of that commit is the gate's")
	}
	if track(&r, pushed, start); endedByGate(r, pushed) || len(r.Gate.Reviews) != 1 {
		t.Errorf("a push drops the intent and keeps the verdicts: %+v", r)
	}
	if track(&r, forge.MR{Number: 5}, start) || r.Watch.MR != 7 {
		t.Errorf("an older MR displaced a later one: %+v", r)
	}
	if track(&r, forge.MR{Number: 9}, start); r.Watch.MR != 9 || r.Gate.Reviews != nil {
		t.Errorf("a later MR starts clean: %+v", r)
	}
}

func TestWhenARefusalIsTheLastWord(t *testing.T) {
	if _, refused := refusalOf(fmt.Errorf("merge: %w", store.ErrPaused), ""); refused {
		t.Error("a pause is no refusal")
	}
	always := func(err error) func(int) (refusal, bool) {
		return func(int) (refusal, bool) { return refusalOf(err, "aaaa") }
	}
	for _, c := range []struct {
		name   string
		gap    time.Duration
		answer func(try int) (refusal, bool)
		want   int
	}{
		{"refused", time.Second, always(forge.ErrRefused), 4},
		{"denied in a burst", 100 * time.Millisecond, always(forge.ErrDenied), 31},
		{"denied, with long pauses", time.Hour, always(forge.ErrDenied), 4},
		{"checking", 10 * time.Second, always(forge.ErrNotReady), 13},
		{"the head has moved", time.Minute, always(forge.ErrHeadMoved), 10},
		{"denied after five checks", time.Second, func(try int) (refusal, bool) {
			if try <= 5 {
				return refusalOf(forge.ErrNotReady, "aaaa")
			}
			return refusalOf(forge.ErrDenied, "aaaa")
		}, 9},
		{"checking again after each of 60 other merges", 10 * time.Second, func(try int) (refusal, bool) {
			return refusalOf(forge.ErrNotReady, fmt.Sprint(min(try, 61)))
		}, 73},
		{"checking for ever", 10 * time.Second, func(try int) (refusal, bool) { return refusalOf(forge.ErrNotReady, fmt.Sprint(try)) }, mostRefusals},
	} {
		var record store.Refusals
		for try, now := 1, time.Now(); try <= c.want; try, now = try+1, now.Add(c.gap) {
			no, refused := c.answer(try)
			if final := no.count(&record, now); !refused || final != (try == c.want) {
				t.Errorf("%s: try %d is a refusal: %t, and the last: %t", c.name, try, refused, final)
			}
		}
	}
}

func TestAReviewersWordsDoNothingInAComment(t *testing.T) {
	text := comment(rules.Leave, "@all closes #1\n/merge\n"+forge.Marker(rules.MarkerRejected), "aaaa")
	for _, live := range []string{"@all", "#1", " /merge", "<!--"} {
		if strings.Contains(text, live) {
			t.Errorf("%q is live in %q", live, text)
		}
	}
}

func TestARejectionPromisesOnlyWhatWillHappen(t *testing.T) {
	for autoDispatch, want := range map[bool]string{true: "minh will try again", false: "waits for `minh retry`"} {
		if got := rejectedStatus("!7", "no test", autoDispatch); !strings.Contains(got, want) {
			t.Errorf("with auto_dispatch %v: %s", autoDispatch, got)
		}
	}
}
