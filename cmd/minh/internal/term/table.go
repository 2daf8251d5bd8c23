package term

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	gap = 2
	// narrowest is the least room in which the last column is wrapped beside the others, and not below them.
	narrowest = 36
)

// Table is rows of cells, aligned by the width that they take on screen.
type Table struct {
	Indent int
	rows   [][]Span
}

// Header adds a row of column names.
func (t *Table) Header(names ...string) {
	row := make([]Span, len(names))
	for i, name := range names {
		row[i] = Bold.Of(name)
	}
	t.Row(row...)
}

// Row adds a row, of as many cells as the others.
func (t *Table) Row(cells ...Span) { t.rows = append(t.rows, cells) }

// Table prints a table. Off a terminal a row is one line; on one, its last cell is wrapped, never cut.
func (p *Printer) Table(t Table) {
	if len(t.rows) == 0 {
		return
	}
	widths := make([]int, len(t.rows[0])-1)
	hang := t.Indent
	for i := range widths {
		for _, row := range t.rows {
			widths[i] = max(widths[i], runewidth.StringWidth(row[i].text))
		}
		hang += widths[i] + gap
	}
	for _, row := range t.rows {
		var b strings.Builder
		b.WriteString(spaces(t.Indent))
		for i, width := range widths {
			b.WriteString(p.paint(row[i]) + spaces(width-runewidth.StringWidth(row[i].text)+gap))
		}
		lead, last, indent := b.String(), row[len(widths)], hang
		if room := p.width - hang; p.width > 0 && len(widths) > 0 && room < narrowest && runewidth.StringWidth(last.text) > max(room, 0) {
			p.write(strings.TrimRight(lead, " ") + "\n")
			indent = t.Indent + 2*gap
			lead = spaces(indent)
		}
		p.hanging(lead, indent, last)
	}
}

// Paragraph prints indented text, wrapped on a terminal.
func (p *Printer) Paragraph(indent int, text Span) { p.hanging(spaces(indent), indent, text) }

func (p *Printer) hanging(lead string, indent int, text Span) {
	for _, line := range wrap(text.text, p.width-indent) {
		p.write(strings.TrimRight(lead+p.paint(Span{line, text.style}), " ") + "\n")
		lead = spaces(indent)
	}
}

// wrap breaks between words only, so that a URL stays whole.
func wrap(text string, width int) []string {
	if width <= 0 || runewidth.StringWidth(text) <= width {
		return []string{text}
	}
	var lines, words []string
	used := 0
	for word := range strings.FieldsSeq(text) {
		w := runewidth.StringWidth(word)
		if words != nil && used+w > width {
			lines, words, used = append(lines, strings.Join(words, " ")), nil, 0
		}
		words, used = append(words, word), used+w+1
	}
	return append(lines, strings.Join(words, " "))
}

func spaces(n int) string { return strings.Repeat(" ", n) }
