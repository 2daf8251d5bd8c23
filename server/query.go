package server

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/handlers/ops"
)

// query reads a URL's parameters strictly: a mistyped filter must not look like a true answer.
// An empty value is the same as none.
type query struct {
	values url.Values
	known  []string
	first  error
}

func parseQuery(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{values: values}
	if err != nil {
		q.first = invalid("bad query: %v", err)
	}
	return q
}

// err is the first fault in the parameters read so far, or else names one that nothing has read.
func (q *query) err() error {
	if q.first != nil {
		return q.first
	}
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !slices.Contains(q.known, name) {
			return invalid("unknown parameter %q: this route takes %s", name, cmp.Or(strings.Join(q.known, ", "), "none"))
		}
	}
	return nil
}

func (q *query) text(name string) string {
	q.known = append(q.known, name)
	if len(q.values[name]) > 1 {
		q.first = cmp.Or(q.first, invalid("%s is given more than once", name))
	}
	return q.values.Get(name)
}

// parsed reads one parameter. The error of parse says what the value must be.
func parsed[T any](q *query, name string, parse func(string) (T, error)) (value T) {
	text := q.text(name)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		q.first = cmp.Or(q.first, invalid("%s=%q: %v", name, text, err))
	}
	return value
}

func oneOf[T ~string](allowed ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		names := make([]string, len(allowed))
		for i, value := range allowed {
			if names[i] = string(value); strings.EqualFold(names[i], text) {
				return value, nil
			}
		}
		return "", errors.New("must be one of " + strings.Join(names, ", "))
	}
}

func parseBool(text string) (*bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return nil, errors.New("must be true or false")
	}
	return &value, nil
}

func parseID(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("must be an id, which is a whole number")
	}
	return id, nil
}

func (q *query) limit() int {
	return cmp.Or(parsed(q, "limit", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > ops.MaxLimit {
			return 0, errors.New("must be a number from 1 to " + strconv.Itoa(ops.MaxLimit))
		}
		return n, nil
	}), ops.DefaultLimit)
}

// ParseSince reads an RFC 3339 time, or a duration before now: 90m, 24h, 7d, or a bare number of seconds.
func ParseSince(text string, now time.Time) (time.Time, error) {
	// The + of an offset arrives as a space unless the caller escaped it.
	if t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); err == nil {
		return t, nil
	}
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return now.Add(-time.Duration(n) * 24 * time.Hour), nil
		}
	}
	// Thirty bits are 34 years, so a Unix time is refused and not taken for a duration.
	if n, err := strconv.ParseUint(text, 10, 30); err == nil {
		return now.Add(-time.Duration(n) * time.Second), nil
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return now.Add(-d), nil
	}
	return time.Time{}, errors.New("must be a time such as 2027-01-02T10:00:00Z, or a duration such as 90m or 7d")
}
