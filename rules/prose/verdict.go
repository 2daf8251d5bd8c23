package prose

import (
	"regexp"
	"strings"
)

// Verdict is what a comment rules.
type Verdict int

// The verdicts. Anything but a plain approval is NotApproved.
const (
	NoVerdict Verdict = iota
	Approved
	NotApproved
)

var (
	verdictValue = regexp.MustCompile(`^ *:[ \n\f]*([^\n\f\v]*)`)
	// ruling is all that may come before the word in a sentence that gives a verdict.
	ruling    = regexp.MustCompile(`(?:^|[.!] |[|—–])[^\pL"“']*(?:(?:my|final|new|updated|overall|design|review) +)*$`)
	approval  = regexp.MustCompile(`^[^\pL\x{fffc}]*approved *(?:$|[^\pL\d_ ?/|])`)
	condition = regexp.MustCompile(`^[^.!]*\b(?:if|once|but|with|pending|unless|provided|after|when|until|subject|except|conditional\w*|not|rejected|revoked|withdrawn)\b`)
	refusal   = regexp.MustCompile(`^\PL*(?:not\b|reject|changes|needs|revis|block|denied)`)
)

// Verdict returns the last verdict in a comment, given as "**Verdict**: APPROVED" or the like.
func (p Place) Verdict(markdown string) (Verdict, error) {
	if !mentions(markdown, "verdict") {
		return NoVerdict, nil
	}
	s, err := p.visible(markdown, tickedOnly)
	if err != nil {
		return NoVerdict, err
	}
	verdict := NoVerdict
	for start, end := range words(s) {
		if s[start:end] != "verdict" {
			continue
		}
		m := verdictValue.FindStringSubmatch(head(s[end:]))
		if m == nil {
			continue
		}
		value := strings.TrimRight(m[1], " |")
		switch given := ruling.MatchString(before(s, start, breaks)); {
		case given && approval.MatchString(value) && !condition.MatchString(value):
			verdict = Approved
		case given || refusal.MatchString(value): // a refusal counts however it is led up to
			verdict = NotApproved
		}
	}
	return verdict, nil
}
