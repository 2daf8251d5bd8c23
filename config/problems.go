package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxProblems   = 50
	maxNameLength = 80
)

// problem is one fault in the settings. Its text never holds a value that could be a secret.
type problem struct {
	at   origin
	text string
}

func (p problem) Error() string {
	if where := p.at.String(); where != "" {
		return where + ": " + p.text
	}
	return p.text
}

// problems gathers faults, so that one attempt reports them all.
type problems struct {
	list    []problem
	dropped bool
}

func (ps *problems) add(at origin, format string, args ...any) {
	p := problem{at, fmt.Sprintf(format, args...)}
	switch {
	case slices.Contains(ps.list, p): // an alias repeats its anchor's faults
	case len(ps.list) == maxProblems:
		ps.dropped = true
	default:
		ps.list = append(ps.list, p)
	}
}

// err returns a line for each fault, in the file's order, or nil.
func (ps *problems) err() error {
	slices.SortStableFunc(ps.list, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.at.variable, b.at.variable), cmp.Compare(a.at.line, b.at.line))
	})
	var errs []error
	for _, p := range ps.list {
		errs = append(errs, p)
	}
	if ps.dropped {
		errs = append(errs, fmt.Errorf("and more; these are the first %d", maxProblems))
	}
	return errors.Join(errs...)
}

var wordLike = regexp.MustCompile(`^[A-Za-z_./ -]{1,32}$`)

// quoted returns a space and the name in quotes, or nothing if it could be a token in the wrong place.
func quoted(name string) string {
	if !wordLike.MatchString(name) {
		return ""
	}
	return ` "` + name + `"`
}

// nearest returns the valid name that is fewest edits away, in any case, and that distance.
func nearest(name string, valid []string) (best string, distance int) {
	name = strings.ToLower(name[:min(len(name), maxNameLength)])
	for _, v := range valid {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(v)); best == "" || d < distance {
			best, distance = v, d
		}
	}
	return best, distance
}

// suggest ends a message with the nearest valid name.
func suggest(name string, valid []string) string {
	best, _ := nearest(name, valid)
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
