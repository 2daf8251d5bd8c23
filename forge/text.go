package forge

import (
	"regexp"
	"strings"
	"unicode"
)

// joiner is invisible, and breaks every pattern that a forge acts on.
const joiner = "\u2060"

var (
	// GitLab also reads GL-7 and [issue:7] as references.
	reference   = regexp.MustCompile(`(?i)[@#!]\w|@[-.]|/(?:issues|pulls|work_items|merge_requests)/|GL-\d|\[(?:issue|work_item):`)
	quickAction = regexp.MustCompile(`(?m)^([ \t]*)/`)
	// A backslash or an entity would let the renderer put a broken pattern back together.
	markup = strings.NewReplacer("<", "<"+joiner, "![", "!"+joiner+"[", "&", "&"+joiner, `\`, `\`+joiner)
)

// Inert makes text from an issue or a model safe to relay. It reads the same, but mentions nobody,
// refers to and closes nothing, runs no quick action, loads no image and forges no marker.
func Inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	for reference.MatchString(text) { // matches can overlap
		text = reference.ReplaceAllStringFunc(text, func(m string) string { return m[:1] + joiner + m[1:] })
	}
	return NoQuickActions(markup.Replace(text))
}

// NoQuickActions keeps each line that starts with a slash from being run as a command.
func NoQuickActions(text string) string {
	return quickAction.ReplaceAllString(strings.ReplaceAll(text, "\r", ""), "${1}"+joiner+"/")
}

const markerStart = "<!-- minh:"

// Marker is the hidden line by which minh finds a comment of its own again.
func Marker(name string) string { return markerStart + name + " -->" }

// HasMarker reports whether a text ends in any Marker, as all that minh writes does.
func HasMarker(body string) bool { return strings.HasPrefix(lastLine(body), markerStart) }

// Marked returns body with the named Marker as its last line.
func Marked(body, name string) string { return body + "\n\n" + Marker(name) }

// IsMarked reports whether a text ends in the named Marker. One in a quoted reply does not count.
func IsMarked(body, name string) bool { return lastLine(body) == Marker(name) }

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
