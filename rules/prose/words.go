package prose

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxClause is how far before a keyword its context is read, in bytes.
const maxClause = 120

// words yields where each word of s starts and ends. A hyphen within a word is part of it.
func words(s string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		start := -1
		for i, r := range s {
			switch inside := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'; {
			case inside && start < 0:
				start = i
			case inside || start < 0:
			case r == '-' && startsWithLetter(s[i+1:]):
			case !yield(start, i):
				return
			default:
				start = -1
			}
		}
		if start >= 0 {
			yield(start, len(s))
		}
	}
}

func startsWithLetter(s string) bool {
	r, _ := utf8.DecodeRuneInString(s)
	return unicode.IsLetter(r)
}

// before returns the text that leads up to position i, back to the nearest of stops.
func before(s string, i int, stops string) string {
	s = s[max(0, i-maxClause):i]
	return s[strings.LastIndexAny(s, stops)+1:]
}

// opens reports whether the word at i is the first of its line.
func opens(s string, i int) bool {
	return !strings.ContainsFunc(before(s, i, breaks), unicode.IsLetter)
}

// mentions is the cheap test, on raw text, for any of some lower-case stems.
func mentions(text string, stems ...string) bool {
	text = strings.ToLower(text)
	for _, stem := range stems {
		if strings.Contains(text, stem) {
			return true
		}
	}
	return false
}
