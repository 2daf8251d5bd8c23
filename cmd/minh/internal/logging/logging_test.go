package logging

import (
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"minh/config"
)

const secret = `s3cr"et-token`

func logged(o Options, use func(*slog.Logger)) string {
	var b strings.Builder
	o.Redact = config.NewRedactor(secret).String
	use(New(&b, o))
	return b.String()
}

func janitor(details string) func(*slog.Logger) {
	return func(log *slog.Logger) {
		log.With("part", "x").Info("[janitor]", "rule", "ready_to_merge", "action", "flag", "target", "#7", "details", details, "repo", "acme/api", "dry_run", true)
	}
}

func TestJanitorLine(t *testing.T) {
	for details, want := range map[string]string{
		"ready":                  `"ready"`,
		"":                       `""`,
		"bailed out — decide":    `"bailed out — decide"`,
		"a\"\n[janitor] \x1b[2J": `"a\"\n[janitor] \x1b[2J"`,
		"the token is " + secret: `"the token is [redacted]"`,
	} {
		want = "[janitor] rule=ready_to_merge action=flag target=#7 details=" + want + " repo=acme/api dry_run=true\n"
		if got := logged(Options{}, janitor(details)); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func TestJanitorFieldsInJSON(t *testing.T) {
	var got struct {
		Rule, Action, Target, Details, Repo string
		DryRun                              bool `json:"dry_run"`
	}
	if err := json.Unmarshal([]byte(logged(Options{JSON: true}, janitor("a\u009bb"))), &got); err != nil {
		t.Fatal(err)
	}
	if got.Rule != "ready_to_merge" || got.Action != "flag" || got.Target != "#7" || got.Details != "a\u009bb" || got.Repo != "acme/api" || !got.DryRun {
		t.Errorf("got %+v", got)
	}
}

func TestNoSecretAndNoControl(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		text := secret + "\n\x1b\u009b\u202e"
		got := logged(Options{JSON: asJSON}, func(log *slog.Logger) {
			log.With("a", text).WithGroup("g").Warn(text, "error", errors.New(text), "list", []string{text})
		})
		if strings.Count(got, config.Mask) != 4 || strings.Contains(got, "s3cr") || strings.ContainsAny(strings.TrimSuffix(got, "\n"), "\n\x1b\u009b\u202e") || !strings.Contains(got, "WARN") {
			t.Errorf("got %q", got)
		}
	}
}

func TestLevel(t *testing.T) {
	if got := logged(Options{Level: slog.LevelWarn}, janitor("x")); got != "" {
		t.Errorf("got %q", got)
	}
}
