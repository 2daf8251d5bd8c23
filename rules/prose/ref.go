package prose

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"minh/forge"
)

// Place is the project in which a text was written.
type Place struct {
	Dialect forge.Dialect
	Path    string
}

// Ref names an issue on the same forge.
type Ref struct {
	Path   string // empty for the text's own project, else in lower case
	Number int
}

func (p Place) isGitLab() bool { return p.Dialect.MRSigil == "!" }

// maxRef bounds what a pattern may look at, so that each try takes constant time.
const maxRef = 400

var (
	// refPattern's groups are a URL's project, section and number, or else a project, sigil and number.
	refPattern = regexp.MustCompile(`^(?:(?:the +)?(?:issues?|bugs?|tickets?) *:? *|(?:pr|mr) +)?(?:` +
		`((?:https?:/)?/[^\s\v#?]+?)(?:/-)?/(issues|work_items|pulls|merge_requests)/(\d{1,9})\b/?(?:[#?][\w=&%-]+)?` +
		`|((?:[\w.-]+/)*[\w.-]+)?([#!])(\d{1,9})\b)`)
	// notRef follows a version number, or an issue of which only a part is meant.
	notRef = regexp.MustCompile(`^(?:\.\d|'s\b|[ ,(]*(?:only +)?(?:partial(?:ly)?|partly|in +part)\b)`)
	// joiner stands between two references. A line break alone does not join them.
	joiner = regexp.MustCompile(`^ *(?:\([^()\n\f\v]*\) *)?(?:,?[ \n]*(?:and\b|&|\+)[ \n]*|,[ \n]*|/ +)?`)
	// newClause shows that the reference before it is the subject of a sentence of its own.
	newClause = regexp.MustCompile(`^ +(?:is|are|was|were|has|have|will|would|can|should|must|does|needs?|remains?|stays?|still|not|\w+n't)\b`)
	// lead stands between a keyword and its first reference.
	lead = regexp.MustCompile(`^ *(?:(?:the +following +)?(?:issues?|bugs?|tickets?)\b *)?(:?)([ \n\f\v]*)`)
)

// head returns the start of s, and never cuts a number into another.
func head(s string) string {
	if len(s) <= maxRef {
		return s
	}
	return strings.TrimRight(s[:maxRef], "0123456789")
}

// after reads the references that follow the keyword s[start:end], and moves read past them.
// A keyword within a list that was already read cannot start it again, which keeps the time linear.
func (p Place) after(s string, start, end int, read *int) []Ref {
	tail := s[end:]
	if start < *read {
		tail, _, _ = strings.Cut(head(tail), itemBreak)
	}
	refs, rest := p.listed(tail, opens(s, start))
	*read = max(*read, end+len(tail)-len(rest))
	return refs
}

// listed reads the references that follow a keyword, on its line or as a list below it, and returns
// the text after them. A keyword that heads a block needs no colon to introduce the next one.
func (p Place) listed(s string, heading bool) (refs []Ref, rest string) {
	m := lead.FindStringSubmatch(head(s))
	colon, space := m[1] != "", m[2]
	if strings.ContainsAny(space, blockBreak+itemBreak) && !colon && !heading {
		return nil, s
	}
	refs, rest = p.chain(s[len(m[0]):])
	if !strings.Contains(space, itemBreak) {
		return refs, rest
	}
	for {
		next := strings.IndexAny(rest, blockBreak+itemBreak)
		if next < 0 || rest[next:next+1] == blockBreak {
			return refs, rest
		}
		var more []Ref
		more, rest = p.chain(strings.TrimLeft(rest[next+1:], " \n"))
		refs = append(refs, more...)
	}
}

// chain reads references such as "#1, #2 and #3" from the start of s.
func (p Place) chain(s string) (refs []Ref, rest string) {
	rest = s
	for first := true; ; first = false {
		m := refPattern.FindStringSubmatch(head(s))
		if m == nil {
			return refs, rest
		}
		after := s[len(m[0]):]
		if notRef.MatchString(head(after)) || !first && newClause.MatchString(head(after)) {
			return refs, rest
		}
		if ref, ok := p.resolve(m); ok {
			refs = append(refs, ref)
		}
		rest, s = after, after[len(joiner.FindString(head(after))):]
	}
}

// resolve turns a match of refPattern into a Ref, unless it names another server or no issue.
func (p Place) resolve(m []string) (Ref, bool) {
	own := strings.ToLower(p.Path)
	project, number, isMR := m[4], m[6], m[5] == "!"
	if m[1] != "" {
		var ok bool
		if project, ok = p.projectAt(m[1]); !ok {
			return Ref{}, false
		}
		number, isMR = m[3], m[2] == "merge_requests"
	} else if project != "" && !strings.Contains(project, "/") {
		if project == "pr" || project == "mr" { // "PR#7" is no project
			project, isMR = "", true
		} else {
			project = path.Join(path.Dir(own), project)
		}
	}
	if project == own {
		project = ""
	}
	n, err := strconv.Atoi(number)
	// Forgejo numbers issues and pull requests together, so there !7 can be an issue.
	return Ref{project, n}, err == nil && n > 0 && (!isMR || !p.isGitLab()) && validPath(project)
}

// projectAt returns the project whose page is at a URL, which may leave out the server.
func (p Place) projectAt(url string) (string, bool) {
	_, base, _ := strings.Cut(strings.ToLower(p.Dialect.BaseURL)+"/", "://")
	if _, rest, absolute := strings.Cut(url, "://"); absolute {
		return strings.CutPrefix(rest, base)
	}
	_, root, _ := strings.Cut(base, "/")
	return strings.CutPrefix(url, "/"+root)
}

// projectPath has no segment of dots alone, since a path goes into requests.
var projectPath = regexp.MustCompile(`^\.*[\w-][\w.-]*(?:/\.*[\w-][\w.-]*)+$`)

func validPath(project string) bool { return project == "" || projectPath.MatchString(project) }

// mayRefer is the cheap test for a text that holds any reference.
func mayRefer(text string) bool { return strings.ContainsAny(text, "#!/") }

// unique drops repeats and keeps the order.
func unique(refs []Ref) []Ref {
	var out []Ref
	seen := make(map[Ref]bool, len(refs))
	for _, r := range refs {
		if !seen[r] {
			seen[r] = true
			out = append(out, r)
		}
	}
	return out
}
