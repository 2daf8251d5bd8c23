package prose

import (
	"regexp"
	"strings"
)

const (
	negator = `(?:\b(?:not|never|cannot|neither|nor|without|no +longer|doesnt|dont|wont|cant|didnt|unable|nothing|none)|n't)\b`
	hedge   = `\b(?:partial(?:ly)?|partly|might|may|maybe|could|possibly|perhaps|no|(?:fails?|failed|yet|left|still|needs?) +to|(?:follow-?up|later|another)(?: +\w+)? +will)\b|\btodo\b:?`
)

var (
	// deniedInClause is matched against the clause that ends at a keyword.
	deniedInClause = regexp.MustCompile(negator)
	// deniedJustBefore reaches over commas and wrapped lines, but only over words that change nothing.
	deniedJustBefore = regexp.MustCompile(`(?:` + negator + `|` + hedge + `)(?:(?:,? +|\n)(?:\w+ly|yet|quite|also|even|to|however|in +fact|by +itself),?)*[ \n]+$`)
	// withdrawn is a line that undoes its statement: a revert's title, or GitLab's inapplicable task.
	withdrawn = regexp.MustCompile(`^ *(?:reverts? +["“]|\[~\])`)
	clauseEnd = regexp.MustCompile(`^.*(?:[,;:()\[\]|—–]|[.!?] | -+ |\b(?:and|but|so|which)\b)`)
)

// Closes returns the issues that a text says it closes, fixes or resolves, in order.
func (p Place) Closes(markdown string) ([]Ref, error) {
	if !mayRefer(markdown) || !mentions(markdown, "clos", "fix", "resolv", "implement") {
		return nil, nil
	}
	s, err := p.visible(markdown, tickedOnly)
	if err != nil {
		return nil, err
	}
	var refs []Ref
	read, phrases := 0, 0
	for start, end := range words(s) {
		if !p.isClosing(s[start:end]) {
			continue
		}
		found := p.after(s, start, end, &read)
		if len(found) == 0 {
			continue
		}
		if phrases++; phrases > MaxClosings {
			return nil, ErrTooBig
		}
		if !denied(s, start) {
			refs = append(refs, found...)
		}
	}
	return unique(refs), nil
}

func (p Place) isClosing(word string) bool {
	switch word {
	case "close", "closes", "closed", "closing", "fix", "fixes", "fixed", "fixing", "resolve", "resolves", "resolved", "resolving":
		return true
	case "implement", "implements", "implemented", "implementing":
		return p.isGitLab()
	}
	return false
}

// denied reports whether the words before the keyword at i keep it from being a plain statement.
func denied(s string, i int) bool {
	line := before(s, i, breaks)
	if strings.HasSuffix(line, "not only ") {
		return false
	}
	clause := line[len(clauseEnd.FindString(line)):]
	return withdrawn.MatchString(line) || deniedInClause.MatchString(clause) ||
		deniedJustBefore.MatchString(before(s, i, blockBreak+itemBreak))
}
