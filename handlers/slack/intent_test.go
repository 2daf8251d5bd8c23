package slack

import (
	"strings"
	"testing"
)

// wordings maps a verb and its targets to ways of asking for it.
func wordings() map[string][]string {
	return map[string][]string{
		"run": {
			"run self-maintenance", "<@U0MINH> RUN SELF MAINTENANCE!!", "Hey <@U0MINH>, could you please run self‑maintenance now? Thanks!",
			"work on your backlog", "check your issues", "fix your bugs", "selfmaintenance", "go through your open issues :pray:",
			"would you mind working through the backlog", "I'd like you to start a maintenance run", "`run self-maintenance`", "let's do some self-maintenance\r\n",
		},
		"run acme/api#1 #2": {"fix acme/api#1 and #2", "run self-maintenance on acme/api#1, #2."},
		"yes":               {"yes", " YES. ", "y", "Yes, please!", "<@U0MINH> yep, go ahead :+1:", "*yes*", "ok, do it, thank you"},
		"no":                {"no", "No thanks.", "cancel", "nope", "don’t", "no, not now"},
		"status":            {"status", "What's your status?", "show me the status please"},
		"pause":             {"pause", "Can you pause?", "please pause self-maintenance"},
		"resume":            {"resume", "Unpause, thanks"},
		"why acme/api#42":   {"why acme/api#42?", "Why isn't acme/api#42 being fixed?", "explain `acme/api#42`"},
		"why https://code.example.com/Acme/api/-/issues/4?a=1&b=2": {"why <https://code.example.com/Acme/api/-/issues/4?a=1&amp;b=2|this one>"},
		"cancel run":                {"Cancel the run", "please stop this run!", "abort the self-maintenance run"},
		"cancel main:acme/my_api!7": {"Cancel main:acme/my_api!7!", "stop working on main:acme/my_api!7"},
		"retry #42":                 {"retry #42", "retry issue 42", "try #42 again"},
		"help": {
			"", "help", "<@U0MINH>", "Don't run self-maintenance", "do not run self-maintenance", "never fix your bugs", "did you run self-maintenance?",
			"run self-maintenance tomorrow", "stop self-maintenance", "yes?", "yes, but not #42", "yes #42", "yes no", "yesterday", "can you confirm", "you do it",
			"ok", "&gt; yes", "~yes~", "yes 不", "don't pause", "I will resume", "can I resume?", "don't cancel #42", "don't stop the run", "cancel #1 #2", "retry", "why",
			"Reply `yes` to proceed or `no` to cancel.", "yes" + strings.Repeat(" ", maxRequest),
		},
	}
}

func TestParseIntent(t *testing.T) {
	for want, texts := range wordings() {
		for _, text := range texts {
			i := parseIntent(text)
			if got := strings.Join(append([]string{string(i.Verb)}, i.Targets...), " "); got != want {
				t.Errorf("%.80q is %q, want %q", text, got, want)
			}
		}
	}
}

func FuzzParseIntent(f *testing.F) {
	for _, texts := range wordings() {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		i := parseIntent(text)
		want := 0
		if i.Verb == verbWhy || i.Verb == verbCancel || i.Verb == verbRetry {
			want = 1
		}
		if i.Verb != verbRun && len(i.Targets) != want {
			t.Errorf("%q is %+v", text, i)
		}
		for _, negation := range []string{"don't ", "do not ", "never "} {
			if v := parseIntent(negation + text).Verb; v != verbHelp && v != verbNo {
				t.Errorf("%q is %s", negation+text, v)
			}
		}
	})
}
