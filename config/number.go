package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxNumber   = 1e15 // well inside what a float64 holds exactly
	day         = 24 * time.Hour
	maxDuration = 3650 * day // so that sums of durations cannot overflow
)

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("want true or false")
}

func parseNumber(text string, f field) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("want a plain number, such as 2 or 0.5")
	}
	return x, f.bound(x)
}

func parseInt(text string, f field) (int64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || x != math.Trunc(x) {
		return 0, errors.New("want a whole number")
	}
	return int64(x), f.bound(x)
}

var leadingDays = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d(.*)$`)

// parseDuration reads Go's durations, days in front of them, and a bare number as seconds.
func parseDuration(text string, f field) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	} else if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.ParseFloat(m[1], 64)
		text = fmt.Sprintf("%fh%s", days*day.Hours(), m[2])
	}
	d, err := time.ParseDuration(text)
	if err != nil || d > maxDuration {
		return 0, errors.New("want a duration of up to ten years, such as 90s, 30m, 6h or 7d")
	}
	return d, f.bound(d.Seconds())
}

func (f field) bound(x float64) error {
	fill(&f.max, maxNumber)
	switch {
	case x <= 0 && f.is == isPositive:
		return errors.New("must be more than 0")
	case x < 0:
		return errors.New("cannot be negative")
	case x > f.max:
		return fmt.Errorf("must be at most %g", f.max)
	}
	return nil
}
