package slack

import (
	"html"
	"regexp"
	"strings"
	"unicode"

	"minh/handlers/ops"
)

// verb is what a message asks for.
type verb string

const (
	verbHelp   verb = "help" // and anything that is not understood
	verbRun    verb = "run"
	verbYes    verb = "yes"
	verbNo     verb = "no"
	verbStatus verb = "status"
	verbWhy    verb = "why"
	verbPause  verb = "pause"
	verbResume verb = "resume"
	verbCancel verb = "cancel"
	verbRetry  verb = "retry"
)

// changes reports whether the verb is for operators only.
func (v verb) changes() bool {
	return v != verbHelp && v != verbRun && v != verbStatus && v != verbWhy
}

// intent is a message, understood. Why, cancel and retry have one target, and run has any number.
type intent struct {
	Verb    verb     `json:"verb"`
	Targets []string `json:"targets,omitempty"`
}

// maxRequest is the longest message that is read, in bytes. It has room for fifty links.
const maxRequest = 8000

// A whole message must match a phrase. One word more, such as "don't" or "tomorrow", and it does nothing.
const (
	thanks      = `please|pls|plz|thanks|thank you|thx|minh|ok|okay`
	politeness  = thanks + `|hi|hey|hello|there|can|could|would|will|kindly|mind|just|now|right|go|ahead|and|lets|time|to|for|me|us|you|i(d| would)? (want|need|like)|the|a|an|some|all|any|of|your|our|my|own|open`
	maintenance = `(self ?)?maintenance( run)?`
	backlog     = `(backlog|issues|bugs|tickets|queue)`
	working     = `(work(ing)?( on| through)?|start( work(ing)?)?( on)?|check(ing)?( on)?|fix(ing)?|look(ing)? (at|through)|through|tackle|handle|process|clear|clean up|do|run|preview)`
	noun        = `( (issue|task|mr|pr|on))*`
)

var (
	mentions = regexp.MustCompile(`<@[^<>]*>`)
	links    = regexp.MustCompile(`<(https?://[^<>|\s]+)(\|[^<>]*)?>`)
	emoji    = regexp.MustCompile(`^(:[a-z0-9_+-]+:)+$`)
	// Quoted or struck-out text is not the writer's own request.
	disowned = regexp.MustCompile(`(?m)^\s*>|~.+~`)
	target   = regexp.MustCompile(`^(?i:https?://\S+|[\w.:/-]*[#!]\d+)$`)
	number   = regexp.MustCompile(`^\d+$`)

	apostrophes = strings.NewReplacer("'", "", "’", "")

	thanksWord = regexp.MustCompile(`\b(?:` + thanks + `)\b`)
	politeWord = regexp.MustCompile(`\b(?:` + politeness + `)\b`)
	yes        = whole(`((yes|y|yep|yeah|yup|proceed|confirm|confirmed|go ahead|go for it|do it|run it)( |$))+`)
	no         = whole(`((no|n|nope|nah|cancel|stop|abort|dont|do not|not now|never ?mind)( it)?( |$))+`)
	endRun     = whole(`(cancel|stop|abort|end)( this)?( (self ?)?maintenance)? run`)

	phrases = []struct {
		verb     verb
		min, max int // targets
		words    *regexp.Regexp
	}{
		{verbRun, 0, maxRequest, whole(`((run|running|start|starting|do|begin|kick off|trigger|launch|perform|preview) )?` + maintenance + `( on)?|` + working + ` ` + backlog + `|run|preview`)},
		{verbRun, 1, maxRequest, whole(working + noun)},
		{verbStatus, 0, 0, whole(`((whats|what is|show|give|tell|check) )?(current )?status( report| update)?`)},
		{verbPause, 0, 0, whole(`paus(e|ing)( everything| work| yourself| ` + maintenance + `)?`)},
		{verbResume, 0, 0, whole(`(resum(e|ing)|unpause)( everything| work| ` + maintenance + `)?`)},
		{verbWhy, 1, 1, whole(`why( .*)?|explain` + noun)},
		{verbCancel, 1, 1, whole(`(cancel|cancell?ing|stop|abort)( work(ing)?)?` + noun)},
		{verbRetry, 1, 1, whole(`(retry|retrying|try)` + noun + `( again)?`)},
	}
)

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// parseIntent reads a message's text as Slack sends it.
func parseIntent(text string) intent {
	if len(text) > maxRequest {
		return intent{Verb: verbHelp}
	}
	text = html.UnescapeString(links.ReplaceAllString(mentions.ReplaceAllString(text, " "), " $1 "))
	if disowned.MatchString(text) {
		return intent{Verb: verbHelp}
	}
	said, targets := split(text)
	// Money hangs on an answer, so "can you confirm" and "yes?" are not one.
	if answer := without(said, thanksWord); len(targets) == 0 && !strings.Contains(text, "?") {
		switch {
		case yes.MatchString(answer):
			return intent{Verb: verbYes}
		case no.MatchString(answer):
			return intent{Verb: verbNo}
		}
	}
	if last := len(said) - 1; len(targets) == 0 && last > 0 && number.MatchString(said[last]) {
		said, targets = said[:last], []string{"#" + said[last]}
	}
	phrase := without(said, politeWord)
	if len(targets) == 0 && endRun.MatchString(phrase) {
		return intent{Verb: verbCancel, Targets: []string{ops.TheRun}}
	}
	for _, p := range phrases {
		if len(targets) >= p.min && len(targets) <= p.max && p.words.MatchString(phrase) {
			return intent{Verb: p.verb, Targets: targets}
		}
	}
	return intent{Verb: verbHelp}
}

// split parts a text into lower-case words with no punctuation, and targets as they were written.
func split(text string) (said, targets []string) {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' }) {
		bare := strings.TrimRight(strings.TrimLeft(field, "`*_\"'“‘(["), "`*_\"'”’)].;:!?")
		switch {
		case target.MatchString(bare):
			targets = append(targets, bare)
		case !emoji.MatchString(field):
			field = apostrophes.Replace(strings.ToLower(field))
			said = append(said, strings.FieldsFunc(field, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })...)
		}
	}
	return said, targets
}

func without(said []string, filler *regexp.Regexp) string {
	return strings.Join(strings.Fields(filler.ReplaceAllString(strings.Join(said, " "), "")), " ")
}
