package slack

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/slack-go/slack/slackutilsx"

	"minh/handlers/ops"
)

// Sizes are in bytes, which are never fewer than the characters that Slack counts.
const (
	maxText    = 3800 // leaves a closing line room within Slack's 4,000
	maxSection = 3000
)

// words writes the bot's messages. Any text that is not its own goes through short or long.
type words struct{ redact func(string) string }

// short is for a title or a name.
func (w words) short(text string) string { return w.inert(text, 200) }

// long is for a reason or an address.
func (w words) long(text string) string { return w.inert(text, 700) }

// inert makes text one line of about limit bytes that shows no secret, pings nobody and disguises no link.
func (w words) inert(text string, limit int) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, w.redact(text))
	escaped := slackutilsx.EscapeMessage(strings.Join(strings.Fields(visible), " "))
	if len(escaped) <= limit {
		return escaped
	}
	cut := strings.ToValidUTF8(escaped[:limit], "")
	if entity := strings.LastIndexByte(cut, '&'); entity > strings.LastIndexByte(cut, ';') {
		cut = cut[:entity]
	}
	return cut + "…"
}

func (w words) name(s ops.Subject) string { return w.short(s.Repo + s.Target) }

// field is a line of its own, or nothing if there is no value.
func (w words) field(label, value string) string {
	if value == "" {
		return ""
	}
	return "\n" + label + w.long(value)
}

// list gives a bullet to as many of n items as fit in room, and counts the rest of total. It adds tail to that count.
func list(n, total, room int, tail string, item func(i int) string) string {
	var out strings.Builder
	shown := 0
	for ; shown < n; shown++ {
		line := "\n  • " + item(shown)
		if out.Len()+len(line) > room {
			break
		}
		out.WriteString(line)
	}
	if shown < total {
		fmt.Fprintf(&out, "\n  … and %d more%s", total-shown, tail)
	}
	return out.String()
}
