package main

import (
	"fmt"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/config"
	"minh/rules"
)

func plain(text string) term.Span { return term.Plain.Of(text) }

// count is "1 issue" or "2 issues".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// span is a duration in the largest unit that it fills twice.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return span(time.Since(t)) + " ago"
}

func janitorMode(enabled bool, mode config.Mode) string {
	if !enabled {
		return "off"
	}
	return string(mode)
}

func actionStyle(a rules.Action) term.Style {
	switch {
	case a.Writes():
		return term.Cyan
	case a == rules.Flag:
		return term.Yellow
	}
	return term.Dim
}

// orEmpty keeps a list without items from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
