package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/rules"
)

// Each agent signs the ledger, and notes if another is at work on its issue. It stays for as long
// as its story has a file that holds it.
const (
	prologue = `prompt=$(cat)
tag=$(echo "$prompt" | grep -o 'story-[0-9]*-[a-z]*' | head -n 1)
echo "$tag" >>"$SHARED/ledger"
exec 9>"$SHARED/$tag.lock"
! command -v flock >/dev/null || flock -n 9 || echo "$tag" >>"$SHARED/overlaps"
sleep 0.2
while test -e "$SHARED/$tag.hold"; do sleep 0.2; done
`
	fixer = `result='"success": true'
case $tag in
*-hopeless) result='"success": false, "error": "No idea."' ;;
*-question) result="$result, \"summary\": \"Yes.\", \"follow_up_issues\": [\"After $tag\"]" ;;
*) echo "// $MINH_ROLE" | tee -a "$tag.go" >>"${tag}_test.go" ;;
esac
case $tag in *-rejected) echo "$prompt" | grep -q 'Too sloppy' || touch sloppy ;; esac
echo "{$result, \"turns\": 3, \"cost_usd\": 0.25}" >"$MINH_RESULT"`
	reviewer = `if test -e sloppy; then verdict='false, "reason": "Too sloppy."'; else verdict='true, "reason": "Fine."'; fi
echo "{\"approved\": $verdict, \"cost_usd\": 0.125}" >"$MINH_RESULT"`
)

// story is one issue, with the one way in which it may end.
type story struct {
	tag   string
	issue int
	ending
}

// ending is what minh must have done about an issue: no less, and no more.
type ending struct {
	open              bool
	labels, assignees []string
	mrs               []forge.MRState // minh's own, oldest first
	comments          []string        // the kinds of their markers
	tasks             []string        // role and status, apart from those that were cut short
	actions           []rules.Action
	bounces           int // of a label
	followUps         int
}

// plots names the kinds of story.
func plots() []string {
	return []string{"fixed", "rejected", "reworked", "blocked", "hopeless", "question", "unheard", "idle", "drifted", "approved"}
}

// tell has people start a story. With held, its agents wait for release.
func (x *trial) tell(plot string, held bool) *story {
	s := &story{tag: fmt.Sprintf("story-%d-%s", x.counts.add("stories"), plot)}
	if held {
		if err := os.WriteFile(x.holdFile(s), nil, 0o600); err != nil {
			x.t.Fatal(err)
		}
	}
	writer := x.As(forgetest.Writer)
	open := func(body, label string, assignees ...string) {
		if len(assignees) > 0 && x.Host.Features().ManyAssignees {
			assignees = append(assignees, forgetest.Writer)
		}
		s.labels, s.assignees = []string{label, "bystander"}, assignees
		s.issue = writer.OpenIssue(forgetest.Issue{Title: s.tag, Body: body, Labels: s.labels, Assignees: assignees})
	}
	merged := ending{mrs: []forge.MRState{forge.MRMerged}, comments: []string{"status"}, tasks: []string{"fix success", "review success"}}
	healed := func(action rules.Action) ending {
		return ending{open: action != rules.Close, comments: []string{"janitor"}, actions: []rules.Action{action}}
	}

	switch plot {
	case "fixed":
		s.ending = merged
		open("", "bug", forgetest.Bot)
	case "rejected":
		s.ending = merged
		s.mrs, s.tasks = []forge.MRState{forge.MRClosed, forge.MRMerged}, slices.Repeat(s.tasks, 2)
		open("", "bug", forgetest.Bot)
	case "reworked":
		s.ending = merged
		s.tasks = append(s.tasks, "rework success")
		open("", "bug", forgetest.Bot)
	case "blocked":
		s.ending = merged
		blocker := writer.OpenIssue(forgetest.Issue{Title: "First things first"})
		open(fmt.Sprintf("Blocked by #%d", blocker), "bug", forgetest.Bot)
		x.spawn(func() {
			if x.sleep(2 * time.Second) {
				x.must(writer.Repo().Close(context.Background(), forge.IssueTarget(blocker)))
			}
		})
	case "hopeless":
		s.ending = healed(rules.Redispatch)
		s.comments, s.tasks = append(s.comments, "status"), []string{"fix failed", "fix failed"}
		open("", "bug", forgetest.Bot)
		s.labels = append(s.labels, rules.LabelParked)
	case "question":
		s.ending = ending{open: true, comments: []string{"answer", "status"}, tasks: []string{"fix success"}, followUps: 1}
		open("", "question")
	case "unheard":
		s.ending = ending{open: true, actions: []rules.Action{rules.Rebounce}, bounces: 1}
		open("", "area:design")
	case "idle":
		s.ending = healed(rules.Redispatch)
		open("", "chore", forgetest.Agent)
	case "drifted":
		s.ending = healed(rules.Close)
		open("", "chore")
		x.mergeByHand(s)
	case "approved":
		s.ending = healed(rules.Close)
		open("", "type:user-story")
		rig.Must(x.As(forgetest.Designer).Repo().Comment(x.ctx, forge.IssueTarget(s.issue), "**Verdict**: APPROVED"))(x.t)
	}
	x.journal.Info("story", "tag", s.tag, "issue", s.issue)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stories = append(x.stories, s)
	return s
}

func (x *trial) holdFile(s *story) string { return filepath.Join(x.Shared, s.tag+".hold") }

func (x *trial) release(s *story) { x.must(os.Remove(x.holdFile(s))) }

// must is for any goroutine.
func (x *trial) must(err error) {
	if x.t.Helper(); err != nil && x.ctx.Err() == nil {
		x.t.Error(err)
	}
}

// mergeByHand merges an MR whose closing phrase both forges miss.
func (x *trial) mergeByHand(s *story) {
	writer := x.As(forgetest.Writer)
	head := writer.Push(s.tag, map[string]string{s.tag + ".md": "Done.\n"})
	mr := rig.Must(writer.Repo().CreateMR(x.ctx, forge.NewMR{
		Title: "By hand", Body: fmt.Sprintf("**Closes** #%d", s.issue), Branch: s.tag, Base: "main",
	}))(x.t)
	x.spawn(func() {
		for x.sleep(500 * time.Millisecond) {
			if err := x.Forge().Merge(context.Background(), mr.Number, head); !errors.Is(err, forge.ErrNotReady) {
				x.must(err)
				return
			}
		}
	})
}

// tellAll starts a story of each plot, in a seeded order.
func (x *trial) tellAll(d *dice, gap time.Duration) {
	for left := plots(); len(left) > 0 && x.sleep(d.upTo(2*gap)); {
		i := d.roll(len(left))
		x.tell(left[i], false)
		left = slices.Delete(left, i, i+1)
	}
}

// ci checks each new head of minh's MRs. It fails the first of a story that is to be reworked.
type ci struct {
	*trial
	heads, branches tally
}

func newCI(x *trial) *ci { return &ci{trial: x} }

func (c *ci) run() {
	open, err := c.Forge().MRs(c.ctx, time.Time{})
	if err != nil {
		return // a list that keeps changing cannot be read
	}
	c.unmerged.Store(int64(len(open.Items)))
	for _, mr := range open.Items {
		if mr.Author != forgetest.Bot || mr.Head == "" || c.heads.add(mr.Head) > 0 {
			continue
		}
		state := forgetest.Success
		if c.branches.add(mr.Branch) == 0 && strings.HasSuffix(mr.Title, "-reworked") {
			state = forgetest.Failed
		}
		c.As(forgetest.Owner).SetCheck(mr.Head, "test", state)
	}
}

// parrot is a second bot, which answers each comment of minh's by quoting it, marker and all.
func (x *trial) parrot(on forge.Target, body string) {
	x.spawn(func() {
		_, err := x.As(forgetest.Designer).Repo().Comment(context.Background(), on, "Noted:\n\n"+body)
		x.must(err)
		x.counts.add("answers")
	})
}
