package docs

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	maxFrontMatter = 8 << 10
	maxKeys        = 7
	maxEntry       = 400
	maxHeading     = 200
)

// page is one file. A filter matches any of its list: what the front matter says, else the path's folders.
type page struct {
	path, title               string
	categories, products, typ []string
	declared                  frontMatter
}

type section struct {
	page          *page
	line          int
	heading, text string
}

type frontMatter struct {
	Title       string `yaml:"title"`
	Category    names  `yaml:"category"`
	Categories  names  `yaml:"categories"`
	Product     names  `yaml:"product"`
	Products    names  `yaml:"products"`
	ContentType names  `yaml:"content_type"`
	Type        names  `yaml:"type"`
}

// names is a YAML scalar or a list of them.
type names []string

// UnmarshalYAML takes anything else for no names, so that the other keys still count.
func (n *names) UnmarshalYAML(decode func(any) error) error {
	var one string
	var many []string
	if decode(&many) == nil {
		*n = many
	} else if decode(&one) == nil && one != "" {
		*n = names{one}
	}
	return nil
}

func (n names) String() string { return prefix(strings.Join(n, ", "), maxHeading) }

func (n names) or(other []string) names {
	if len(n) > 0 {
		return n
	}
	return other
}

var wantedKey = regexp.MustCompile(`(?m)^(?:title|category|categories|products?|content_type|type):.*(?:\n[ \t-].*)*`)

// splitFrontMatter returns the front matter, and where the rest starts.
func splitFrontMatter(source string) (frontMatter, int) {
	var meta frontMatter
	rest, opened := strings.CutPrefix(source[:min(len(source), maxFrontMatter)], "---\n")
	block, after, closed := strings.Cut(rest, "\n---")
	if !opened || !closed {
		return meta, 0
	}
	// Deep nesting and aliases make YAML slow, so only short entries with no alias are decoded.
	for _, entry := range wantedKey.FindAllString(block, maxKeys) {
		if aliased := strings.Contains(entry, "&") && strings.Contains(entry, "*"); len(entry) <= maxEntry && !aliased {
			_ = yaml.Unmarshal([]byte(entry), &meta) // one bad key does not spoil the others
		}
	}
	meta.Category, meta.Product = meta.Category.or(meta.Categories), meta.Product.or(meta.Products)
	meta.ContentType = meta.ContentType.or(meta.Type)
	return meta, len("---\n") + len(rest) - len(strings.TrimPrefix(after, "\n"))
}

// headings lists each heading with the offset of its line. Underlined ones serve reStructuredText too.
// The parser knows no block that nests, so that its time is linear whatever an agent writes.
func headings(source string) (titles []string, offsets []int) {
	blocks := parser.NewParser(parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 1),
		util.Prioritized(parser.NewCodeBlockParser(), 2),
		util.Prioritized(parser.NewATXHeadingParser(), 3),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 4),
		util.Prioritized(parser.NewParagraphParser(), 5),
	))
	for node := blocks.Parse(text.NewReader([]byte(source))).FirstChild(); node != nil; node = node.NextSibling() {
		if node.Kind() == ast.KindHeading && node.Lines().Len() > 0 {
			line := node.Lines().At(0)
			titles = append(titles, prefix(strings.TrimSpace(source[line.Start:line.Stop]), maxHeading))
			offsets = append(offsets, strings.LastIndexByte(source[:line.Start], '\n')+1)
		}
	}
	return titles, offsets
}

// parsePage cuts a file into sections at its headings, and long ones into excerpts.
func parsePage(name, source string) []section {
	meta, start := splitFrontMatter(source)
	line := 1 + strings.Count(source[:start], "\n")
	source = source[start:]
	titles, offsets := headings(source)

	stem := strings.TrimSuffix(name, path.Ext(name))
	folders := strings.Split(stem, "/")
	p := &page{
		path: name, declared: meta,
		categories: meta.Category.or(folders), products: meta.Product.or(folders), typ: meta.ContentType.or(folders),
	}
	if len(titles) > 0 {
		p.title = titles[0]
	}
	p.title = cmp.Or(prefix(meta.Title, maxHeading), p.title, path.Base(stem))

	var sections []section
	offsets = slices.Concat([]int{0}, offsets, []int{len(source)})
	for i, heading := range slices.Concat([]string{""}, titles) {
		for rest := source[offsets[i]:offsets[i+1]]; rest != ""; {
			part := excerpt(rest)
			if body := strings.TrimSpace(part); body != "" {
				sections = append(sections, section{p, line, heading, body})
			}
			line += strings.Count(part, "\n")
			rest = rest[len(part):]
		}
	}
	return sections
}

// excerpt is as much of valid text as fits, cut at the best break in its second half.
func excerpt(text string) string {
	if len(text) <= maxExcerpt {
		return text
	}
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[:maxExcerpt], gap); i > maxExcerpt/2 {
			return text[:i+len(gap)]
		}
	}
	return prefix(text, maxExcerpt)
}

func (p *page) matches(q Query) bool {
	has := func(values []string, filter string) bool {
		return filter == "" || slices.ContainsFunc(values, func(value string) bool {
			return slices.Equal(stems(value), stems(filter)) // "Guide" finds guides/
		})
	}
	return has(p.categories, q.Category) && has(p.products, q.Product) && has(p.typ, q.ContentType)
}
