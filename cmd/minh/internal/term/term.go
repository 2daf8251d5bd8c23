// Package term prints for people. Whatever it is given stays text: only its own styles reach the terminal.
package term

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Style is how a Span looks where there is colour.
type Style string

// The styles, as SGR parameters.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Span is text in one style.
type Span struct {
	text  string
	style Style
}

// Of returns text, made into one clean line, in the style.
func (s Style) Of(text string) Span { return Span{Line(text), s} }

func (s Span) String() string { return s.text }

// Text drops what a terminal would obey, and the controls that reorder text. Line ends and tabs stay.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && isControl(r) {
			return -1
		}
		return r
	}, s)
}

// Line is Text, with spaces for line ends and tabs.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, Text(s))
}

func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// EscapeJSON writes the controls that encoding/json lets through as escapes. The value stays the same.
func EscapeJSON(encoded []byte) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r > '~' && isControl(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Printer writes to one stream, and keeps the first error for Err.
type Printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	width    int // 0 where lines may be any length
	err      error
}

// New returns a printer that uses colour and keeps to the width only on a terminal.
func New(f *os.File, getenv func(string) string) *Printer {
	p := &Printer{w: f, terminal: IsTerminal(f)}
	if p.terminal && getenv("TERM") != "dumb" {
		p.colour = getenv("NO_COLOR") == ""
		p.width, _, _ = term.GetSize(int(f.Fd()))
	}
	return p
}

// Terminal reports whether a person is watching.
func (p *Printer) Terminal() bool { return p.terminal }

// Err is the first failure to write.
func (p *Printer) Err() error { return p.err }

// Printf formats as fmt does, except that no argument can hold a line end or a control.
func (p *Printer) Printf(format string, args ...any) {
	clean := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Span:
			clean[i] = p.paint(arg)
		case int, uint64, float64:
			clean[i] = arg
		default:
			clean[i] = Line(fmt.Sprint(arg))
		}
	}
	p.write(fmt.Sprintf(format, clean...))
}

// Block prints text of several lines, and ends the last one.
func (p *Printer) Block(text string) {
	if text = strings.TrimRight(Text(text), "\n"); text != "" {
		p.write(text + "\n")
	}
}

// JSON prints a value, indented.
func (p *Printer) JSON(v any) error {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	p.write(string(EscapeJSON([]byte(b.String()))))
	return nil
}

// Progress shows a line that the next one replaces; an empty one clears it. Off a terminal it does nothing.
func (p *Printer) Progress(line string) {
	if p.width > 0 {
		p.write("\r\x1b[K" + runewidth.Truncate(Line(line), p.width-1, "…"))
	}
}

func (p *Printer) paint(s Span) string {
	if !p.colour || s.style == Plain || s.text == "" {
		return s.text
	}
	return "\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m"
}

func (p *Printer) write(s string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, s)
	}
}
