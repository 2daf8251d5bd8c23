// Package prose reads what people say in Markdown: which issues a text closes, which it waits
// for, and a reviewer's verdict. Only what a reader would take as the author's statement counts.
package prose

import (
	"io"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// The marks that stand for a document's structure in its visible text, beside "\n".
const (
	blockBreak = "\f"     // between paragraphs, headings and the like
	itemBreak  = "\v"     // before a list item
	gap        = "\ufffc" // for code or an image, so that the words on either side do not meet
	breaks     = "\n" + blockBreak + itemBreak
)

// boxes says whether the text beside an unticked box is read.
type boxes bool

const (
	tickedOnly boxes = false
	anyBox     boxes = true
)

var (
	// fencedQuote is GitLab's quote of several paragraphs.
	fencedQuote = regexp.MustCompile(`(?ms)^>>>[ \t]*$.*?(?:^>>>[ \t]*$|\z)`)
	// linkedRef finds where a link's text starts to name what the link points at.
	linkedRef = regexp.MustCompile(`[\w./-]*[#!]\d|https?://`)
	issueLink = regexp.MustCompile(`/(?:issues|work_items)/\d`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")
)

// visible returns the statements of a Markdown text in lower case, without their markup. It goes by
// way of HTML, so that ~~this~~ and <del>this</del> are one case, as they are on the page.
func (p Place) visible(markdown string, b boxes) (string, error) {
	if len(markdown) > MaxSize {
		return "", ErrTooBig
	}
	markdown = lineEnds.Replace(markdown)
	if p.isGitLab() && strings.Contains(markdown, ">>>") {
		markdown = fencedQuote.ReplaceAllString(markdown, "\n***\n")
	}
	rendered, err := render(markdown)
	if err != nil {
		return "", err
	}
	return readPage(rendered, b), nil
}

// page gathers the visible text of HTML.
type page struct {
	boxes boxes
	text  []byte
	// hider is the outermost open element whose content is no statement, and depth counts its kind.
	hider atom.Atom
	depth int
	// unticked has an entry for each open list item.
	unticked []bool
	// href is the target of the open link, whose text starts at linkStart.
	href      string
	linkStart int
}

func readPage(r io.Reader, b boxes) string {
	p := page{boxes: b}
	for z := html.NewTokenizer(r); z.Next() != html.ErrorToken; {
		switch t := z.Token(); {
		case p.depth > 0:
			p.skip(t)
		case t.Type == html.TextToken:
			p.write(strings.Map(plain, t.Data))
		case t.Type == html.StartTagToken, t.Type == html.SelfClosingTagToken:
			p.open(t)
		case t.Type == html.EndTagToken:
			p.close(t)
		}
	}
	// Scripts that post through an API often leave their line breaks escaped.
	return strings.ReplaceAll(string(p.text), `\n`, "\n")
}

func plain(r rune) rune {
	switch {
	case r == '’':
		return '\''
	case r != '\n' && unicode.IsSpace(r):
		return ' '
	}
	return unicode.ToLower(r)
}

func (p *page) write(s string) {
	if n := len(p.unticked); n == 0 || !p.unticked[n-1] {
		p.text = append(p.text, s...)
	}
}

func (p *page) skip(t html.Token) {
	switch {
	case t.DataAtom != p.hider:
	case t.Type == html.StartTagToken:
		p.depth++
	case t.Type == html.EndTagToken:
		p.depth--
	}
}

func (p *page) open(t html.Token) {
	switch t.DataAtom {
	case atom.Del, atom.S, atom.Strike:
		p.hider, p.depth = t.DataAtom, 1
	case atom.Code, atom.Pre, atom.Tt, atom.Kbd, atom.Samp, atom.Blockquote, atom.Q, atom.Script, atom.Style, atom.Textarea:
		p.hider, p.depth = t.DataAtom, 1
		p.write(gap)
	case atom.Img, atom.Hr:
		p.write(gap)
	case atom.Br:
		p.write("\n")
	case atom.Ul, atom.Ol:
		p.write(blockBreak)
	case atom.Li:
		p.text = append(p.text, itemBreak...)
		n := len(p.unticked)
		p.unticked = append(p.unticked, n > 0 && p.unticked[n-1])
	case atom.Input:
		if n := len(p.unticked); n > 0 && p.boxes == tickedOnly {
			_, ticked := attribute(t, "checked")
			p.unticked[n-1] = !ticked
		}
	case atom.A:
		p.href, _ = attribute(t, "href")
		p.linkStart = len(p.text)
	}
}

func (p *page) close(t html.Token) {
	switch t.DataAtom {
	case atom.Li:
		p.unticked = p.unticked[:max(0, len(p.unticked)-1)]
	case atom.A:
		p.followLink()
	case atom.P:
		// The paragraphs of a list item are its lines, so that a loose list reads like a tight one.
		if len(p.unticked) > 0 {
			p.write("\n")
		} else {
			p.write(blockBreak)
		}
	case atom.Ul, atom.Ol, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Div, atom.Summary, atom.Details, atom.Td, atom.Th:
		p.write(blockBreak)
	}
}

// followLink puts a link's target in the place of its text, since "#7" may lead to any project.
func (p *page) followLink() {
	if p.href == "" {
		return
	}
	href := strings.Map(plain, p.href)
	p.href = ""
	if at := linkedRef.FindIndex(p.text[p.linkStart:]); at != nil {
		p.text = p.text[:p.linkStart+at[0]]
		p.write(href)
	} else if issueLink.MatchString(href) {
		p.text = p.text[:p.linkStart]
		p.write(href)
	}
}

func attribute(t html.Token, key string) (string, bool) {
	for _, a := range t.Attr {
		if a.Key == key {
			return a.Val, true
		}
	}
	return "", false
}
