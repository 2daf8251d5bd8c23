package prose

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The limits of a text. Parsing takes time that grows with the square of nesting and of a
// paragraph's markup, so bounding those two keeps it in proportion to size.
const (
	MaxSize     = 256 << 10 // bytes
	MaxNesting  = 32        // lists, their items and quotes, one within another
	MaxMarks    = 1000      // marks of emphasis, code, links and tags, or link definitions, in one paragraph
	MaxClosings = 1000      // closing phrases
	MaxBlockers = 100       // each of which costs a request
)

// ErrTooBig means that a text is past one of the limits, and was not read.
var ErrTooBig = errors.New("too long or too intricate to read")

var (
	meterKey = parser.NewContextKey()
	markdown = goldmark.New(
		goldmark.WithExtensions(extension.Strikethrough, extension.TaskList),
		goldmark.WithRendererOptions(html.WithUnsafe()), // the HTML is only read, never served
		goldmark.WithParserOptions(
			parser.WithBlockParsers(util.Prioritized(nestingGuard{parser.NewThematicBreakParser()}, -1)),
			parser.WithInlineParsers(util.Prioritized(markGuard{}, -1)),
			parser.WithParagraphTransformers(util.Prioritized(definitionGuard{}, -1)),
		),
	)
)

func render(source string) (*bytes.Buffer, error) {
	src, m, pc := []byte(source), &meter{}, parser.NewContext()
	pc.Set(meterKey, m)
	tree := markdown.Parser().Parse(text.NewReader(src), parser.WithContext(pc))
	if m.over {
		return nil, ErrTooBig
	}
	var out bytes.Buffer
	if err := markdown.Renderer().Render(&out, src, tree); err != nil {
		return nil, fmt.Errorf("render Markdown: %w", err)
	}
	return &out, nil
}

// meter is what the guards have seen of one text.
type meter struct {
	paragraph ast.Node
	marks     int
	over      bool
}

// nestingGuard runs before the parsers of lists and quotes. Past the limit it takes each line
// for a ruler, which has no content.
type nestingGuard struct{ parser.BlockParser }

func (nestingGuard) Trigger() []byte { return []byte(">-+*0123456789") }

func (nestingGuard) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth <= MaxNesting || parent.Kind() == ast.KindList { // a list can hold nothing but items
		return nil, parser.NoChildren
	}
	pc.Get(meterKey).(*meter).over = true
	r.AdvanceToEOL()
	return ast.NewThematicBreak(), parser.NoChildren
}

// definitionGuard runs before link definitions are taken from the start of a paragraph, one by one.
type definitionGuard struct{}

func (definitionGuard) Transform(paragraph *ast.Paragraph, r text.Reader, pc parser.Context) {
	lines := paragraph.Lines()
	if lines.Len() > MaxMarks && bytes.HasPrefix(bytes.TrimSpace(r.Value(lines.At(0))), []byte("[")) {
		pc.Get(meterKey).(*meter).over = true
		lines.SetSliced(0, 1)
	}
}

// markGuard runs before the inline parsers. Past the limit it takes the rest of each line for text.
type markGuard struct{}

func (markGuard) Trigger() []byte { return []byte("*_~`[]<!") }

func (markGuard) Parse(parent ast.Node, r text.Reader, pc parser.Context) ast.Node {
	m := pc.Get(meterKey).(*meter)
	if parent != m.paragraph {
		m.paragraph, m.marks = parent, 0
	}
	m.marks++
	if m.over = m.over || m.marks > MaxMarks; !m.over {
		return nil
	}
	line, segment := r.PeekLine()
	r.Advance(len(line))
	return ast.NewTextSegment(segment)
}
