package prose

import (
	"regexp"
	"strings"
)

var (
	// mayBlock is tried on raw text, from each stem on, so it allows for markup between the words.
	mayBlock = regexp.MustCompile(`^(?:blocked|depends)(?:[^a-z]|<[^>]*>|&\w+;)*(?:by|on|upon)`)
	blocking = regexp.MustCompile(`^(?:blocked[ \n-]+by|depends[ \n-]+(?:up)?on)\b`)
	// aboutThis is all that may come before the phrase in its sentence. So "not blocked by #3"
	// and "#5 depends on #3" say nothing of the text's own issue.
	aboutThis = regexp.MustCompile(`(?:^|[.!?;:,] |[(|]|\band )[^\pL#]*(?:(?:this|it|it's|issue|ticket|story|task|is|also|still|currently|now) +)*$`)
)

// Blockers returns the issues that a description says it is blocked by or depends on, in order.
// A box beside one may be ticked or not: the issue's own state says whether it is done.
func (p Place) Blockers(markdown string) ([]Ref, error) {
	if !mayRefer(markdown) || !mayHaveBlockers(markdown) {
		return nil, nil
	}
	s, err := p.visible(markdown, anyBox)
	if err != nil {
		return nil, err
	}
	var refs []Ref
	read := 0
	for start, end := range words(s) {
		if word := s[start:end]; !strings.HasPrefix(word, "blocked") && !strings.HasPrefix(word, "depends") {
			continue
		}
		phrase := blocking.FindString(head(s[start:]))
		if phrase != "" && aboutThis.MatchString(before(s, start, breaks)) && !denied(s, start) {
			refs = append(refs, p.after(s, start, start+len(phrase), &read)...)
		}
	}
	if refs = unique(refs); len(refs) > MaxBlockers {
		return nil, ErrTooBig
	}
	return refs, nil
}

func mayHaveBlockers(markdown string) bool {
	lower := strings.ToLower(markdown)
	for _, stem := range []string{"blocked", "depends"} {
		for s := lower; ; s = s[len(stem):] {
			i := strings.Index(s, stem)
			if i < 0 {
				break
			}
			if s = s[i:]; mayBlock.MatchString(head(s)) {
				return true
			}
		}
	}
	return false
}
