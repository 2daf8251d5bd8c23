package sim

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"minh/forge"
)

type note struct {
	Note
	on               *item
	id               int64
	author           *user
	kind             string // "", "DiscussionNote" or "DiffNote"
	system           bool
	created, updated time.Time
}

func (n *note) visibleTo(u *user) bool {
	return n.on.visibleTo(u) && (!n.Internal || n.on.p.allows(u, Reporter))
}

func (it *item) addNote(now act, content Note) *note {
	n := &note{Note: content, on: it, id: it.p.s.nextID(), author: now.by, created: now.at, updated: now.at}
	it.notes = append(it.notes, n)
	it.touch(now.at)
	return n
}

func (it *item) systemNote(now act, body string) { it.addNote(now, Note{Body: body}).system = true }

// comment returns no note for a body that holds only quick actions.
func (it *item) comment(now act, content Note, kind string) (n *note, err error) {
	if strings.TrimSpace(content.Body) == "" {
		return nil, invalid("400 Bad request - Note {:note=>[\"can't be blank\"]}")
	}
	var commands []command
	if content.Body, commands = extractCommands(content.Body); content.Body != "" {
		n = it.addNote(now, content)
		if n.kind = kind; content.Path != "" {
			n.kind = "DiffNote"
		}
		it.p.comments = append(it.p.comments, n)
		it.mention(n.Body)
		n.announce(now, "create")
	}
	it.run(now, commands)
	return n, nil
}

func (n *note) edit(now act, body string) {
	body, commands := extractCommands(body)
	n.Body, n.updated = body, now.at
	n.on.touch(now.at)
	n.announce(now, "update")
	n.on.run(now, commands)
}

// command is a quick action.
type command struct{ name, argument string }

var commandLine = regexp.MustCompile(`(?i)^/(close|reopen|label|unlabel|assign|unassign|title|confidential|` +
	`approve|unapprove|merge|assign_reviewer|request_review|submit_review)(?: +(.*?))?\s*$`)

// extractCommands cuts the quick actions out of a text. Those in a fenced block stay.
func extractCommands(text string) (rest string, commands []command) {
	var kept []string
	fenced := false
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", ""), "\n") {
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") || line == ">>>" {
			fenced = !fenced
		}
		if m := commandLine.FindStringSubmatch(line); m != nil && !fenced {
			commands = append(commands, command{strings.ToLower(m[1]), m[2]})
			continue
		}
		kept = append(kept, line)
	}
	return strings.TrimRight(strings.Join(kept, "\n"), " \t\n"), commands
}

// run carries out quick actions. One that the account may not use is dropped in silence.
func (it *item) run(now act, commands []command) {
	for _, c := range commands {
		_ = it.runOne(now, c)
	}
}

func (it *item) runOne(now act, c command) error {
	words := each(strings.Fields(c.argument), func(w string) string { return strings.Trim(w, `~@"`) })
	people := it.p.seat(each(words, func(w string) *user { return it.p.s.users[strings.ToLower(w)] }))
	switch c.name {
	case "close", "reopen":
		return it.update(now, edit{event: c.name})
	case "label":
		return it.update(now, edit{add: words})
	case "unlabel":
		return it.update(now, edit{remove: words})
	case "assign":
		return it.update(now, edit{assignees: new(slices.Concat(people, it.assignees))})
	case "unassign":
		return it.update(now, edit{assignees: new([]*user{})})
	case "title":
		return it.update(now, edit{title: &c.argument})
	case "confidential":
		return it.update(now, edit{confidential: new(it.mr == nil)})
	}
	if it.mr == nil || !it.editableBy(now.by) {
		return nil
	}
	switch {
	case c.name == "approve":
		return it.approve(now)
	case c.name == "unapprove":
		return it.unapprove(now)
	case c.name == "merge":
		return it.merge(now, mergeOptions{})
	case c.name == "submit_review" && c.argument == requestedChanges:
		return it.requestChanges(now)
	case c.name == "assign_reviewer":
		for _, u := range people {
			it.addReviewer(now, u)
		}
	case c.name == "request_review":
		for _, u := range people {
			it.requestReview(now, u)
		}
	}
	return nil
}

const referencePattern = `(?:([\w.-]+(?:/[\w.-]+)+)?#|https?://\S+?/-/(?:issues|work_items)/)(\d+)`

var (
	reference = regexp.MustCompile(referencePattern)
	closing   = regexp.MustCompile(`\b(?:[Cc]los(?:e[sd]?|ing)|[Ff]ix(?:e[sd]|ing)?|[Rr]esolv(?:e[sd]?|ing)|[Ii]mplement(?:s|ed|ing)?)` +
		`:? +(?:(?:issues? +)?` + referencePattern + `(?: *,? +and +| *,? *)?)+`)
)

// referredTo lists the issues that a text names.
func (p *Project) referredTo(text string) (issues []*item) {
	for _, m := range reference.FindAllStringSubmatch(text, -1) {
		in := p
		if prefix, _, isURL := strings.Cut(m[0], "/-/"); isURL {
			in = p.s.project(strings.TrimPrefix(prefix, p.s.url+"/"))
		} else if m[1] != "" {
			in = p.s.project(m[1])
		}
		if n, _ := strconv.Atoi(m[2]); in != nil && n >= 1 && n <= len(in.issues) && in.issues[n-1] != nil {
			issues = append(issues, in.issues[n-1])
		}
	}
	return issues
}

// mention records on each issue that an MR has named it.
func (it *item) mention(text string) {
	if it.mr == nil {
		return
	}
	for _, issue := range it.p.referredTo(text) {
		if !slices.Contains(issue.mentionedBy, it) {
			issue.mentionedBy = append(issue.mentionedBy, it)
			issue.systemNote(act{it.author, it.updated}, "mentioned in merge request !"+strconv.Itoa(it.iid))
		}
	}
}

// closeIssues closes, in the background, what a merged MR says it closes.
func (it *item) closeIssues(now act, commitMessages string) {
	s := it.p.s
	phrases := closing.FindAllString(it.title+"\n"+it.body+"\n"+commitMessages, -1)
	issues := it.p.referredTo(strings.Join(phrases, "\n"))
	for i, issue := range where(issues, func(issue *item) bool { return !issue.p.settings.NoAutoClose }) {
		delay := s.opts.CloseDelay + time.Duration(max(i-3, 0))*5*time.Minute
		closer := issue.p.As(now.by.name)
		s.background(delay, func() { _ = closer.Close(forge.IssueTarget(issue.iid)) }) // the merger may lack the right
	}
}
