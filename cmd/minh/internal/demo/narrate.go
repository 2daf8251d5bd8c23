package demo

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
	"minh/rules"
)

// narrator prints a line for each thing that happens.
type narrator struct {
	mu   sync.Mutex
	out  *term.Printer
	mute func() // called when nobody can hear it any more
}

func (n *narrator) say(style term.Style, who, target, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.out.Printf("%s %s %s%s\n", term.Dim.Of(time.Now().Format(time.TimeOnly)), style.Of(fmt.Sprintf("%-15s", who)), fmt.Sprintf("%-5s", target), text)
	if n.out.Err() != nil {
		n.mute()
	}
}

func (n *narrator) event(e ops.Event) error {
	switch e.Type {
	case ops.TypeJanitor:
		return decoded(e, func(e ops.Entry) {
			n.say(term.Yellow, "minh janitor", e.Target, fmt.Sprintf("%s (%s): %s", e.Action, e.Rule, e.Details))
		})
	case ops.TypeTask:
		return decoded(e, func(e ops.TaskEvent) { n.task(e.Task) })
	case ops.TypeReview:
		return decoded(e, func(e ops.ReviewEvent) {
			if e.Outcome != rules.Wait && e.Outcome != rules.AskReview {
				n.say(term.Green, "minh gate", e.Target, fmt.Sprintf("%s: %s", e.Outcome, e.Reason))
			}
		})
	case ops.TypeNotice:
		return decoded(e, func(e ops.Notice) {
			var target string
			if e.Subject != nil {
				target = e.Subject.Target
			}
			n.say(term.Red, "minh", target, fmt.Sprintf("%s: %s", e.Kind, e.Details))
		})
	default:
		return nil
	}
}

func decoded[T any](e ops.Event, use func(T)) error {
	var envelope T
	err := json.Unmarshal(e.JSON, &envelope)
	if err == nil {
		use(envelope)
	}
	return err
}

func (n *narrator) task(t rules.Task) {
	style, who := term.Cyan, "minh agent"
	if t.External {
		style, who = term.Dim, t.Agent
	}
	switch {
	case t.Status == rules.Running:
		n.say(style, who, t.Target, strings.TrimSuffix(fmt.Sprintf("starts a %s: %s", t.Role, t.IssueTitle), ": "))
	case t.Status == rules.Failed:
		n.say(style, who, t.Target, "gives up: "+t.Error)
	case t.Status == rules.Success && t.Role != rules.RoleReview && t.Turns != nil && t.CostUSD != nil:
		n.say(style, who, t.Target, fmt.Sprintf("finishes the %s in %d turns, for $%.2f", t.Role, *t.Turns, *t.CostUSD))
	}
}
