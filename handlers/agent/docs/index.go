package docs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kljensen/snowball/english"
)

// Past these, the rest of a tree or file is left out. Shallow folders come first.
const (
	maxEntries   = 200000
	maxFileBytes = 1 << 20
	maxBytes     = 16 << 20
	maxSections  = 50000
)

// BM25's usual constants, and how many times a word counts in a heading.
const (
	saturation    = 1.2
	lengthWeight  = 0.75
	headingWeight = 2
)

type index struct {
	dir      string
	identity os.FileInfo

	mu     sync.Mutex
	corpus *corpus
}

// NewIndex searches the Markdown, reStructuredText, AsciiDoc and text files under dir, as they are at
// the first search. It reads nothing outside dir.
func NewIndex(dir string) Searcher {
	identity, _ := os.Stat(dir) // Search reports a directory that is missing
	return &index{dir: dir, identity: identity}
}

func (x *index) Search(ctx context.Context, q Query) ([]Hit, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.corpus == nil {
		built, err := x.build(ctx)
		if err != nil {
			return nil, err
		}
		x.corpus = built
	}
	return x.corpus.search(q), nil
}

func (x *index) build(ctx context.Context) (*corpus, error) {
	root, err := os.OpenRoot(x.dir + "/.")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat("."); err != nil || !os.SameFile(info, x.identity) {
		return nil, errors.New("the checkout has been replaced")
	}

	c := &corpus{postings: map[string][]posting{}}
	known := map[string]string{} // stemming costs most, and words repeat
	entries, size := 0, 0
	for queue := []string{"."}; len(queue) > 0 && entries < maxEntries; queue = queue[1:] {
		list := List(root, queue[0], maxEntries-entries)
		slices.SortFunc(list, func(a, b os.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
		entries += len(list)
		for _, entry := range list {
			switch name := path.Join(queue[0], entry.Name()); {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case size >= maxBytes || len(c.sections) >= maxSections:
				return c, nil
			case entry.IsDir() && !skipped(entry.Name()):
				queue = append(queue, name)
			case entry.Type().IsRegular() && isDocument(name):
				source, _ := ReadText(root, name, maxFileBytes) // the agent may have removed it
				size += len(source)
				sections := parsePage(name, source)
				for _, s := range sections[:min(len(sections), maxSections-len(c.sections))] {
					c.add(s, known)
				}
			}
		}
	}
	return c, nil
}

func skipped(folder string) bool {
	return folder[0] == '.' && !slices.Contains([]string{".github", ".gitlab", ".forgejo", ".gitea"}, folder) ||
		slices.Contains([]string{"node_modules", "vendor", "site-packages", "testdata"}, folder)
}

func isDocument(name string) bool {
	name = strings.ToLower(name)
	switch path.Ext(name) {
	case ".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc":
		return true
	case ".txt", "": // mostly data and programs, elsewhere
		return strings.HasPrefix(path.Base(name), "readme") || path.Ext(name) != "" && strings.HasPrefix(name, "doc")
	}
	return false
}

// Chinese and Japanese have no spaces, so each of their characters is a word.
var word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}]|[^\p{Han}\p{Hiragana}\p{Katakana}\p{P}\p{S}\p{Z}\p{C}]{1,64}`)

func words(text string) []string { return word.FindAllString(strings.ToLower(text), -1) }

func stem(word string) string { return english.Stem(word, false) }

func stems(text string) []string {
	all := words(text)
	for i, w := range all {
		all[i] = stem(w)
	}
	return all
}

type posting struct{ section, count int32 }

type corpus struct {
	sections []section
	lengths  []int
	total    int
	postings map[string][]posting
}

func (c *corpus) add(s section, known map[string]string) {
	id := int32(len(c.sections))
	all := words(s.page.title + " " + strings.Repeat(s.heading+" ", headingWeight) + s.text)
	for _, w := range all {
		term, ok := known[w]
		if !ok {
			w = strings.Clone(w)
			term = stem(w)
			known[w] = term
		}
		if list := c.postings[term]; len(list) > 0 && list[len(list)-1].section == id {
			list[len(list)-1].count++
		} else {
			c.postings[term] = append(list, posting{id, 1})
		}
	}
	c.sections, c.lengths, c.total = append(c.sections, s), append(c.lengths, len(all)), c.total+len(all)
}

func (c *corpus) search(q Query) []Hit {
	terms := stems(q.Text)
	if telling := slices.DeleteFunc(slices.Clone(terms), english.IsStopWord); len(telling) > 0 {
		terms = telling
	}
	slices.Sort(terms)

	n := float64(len(c.sections))
	scores := map[int32]float64{}
	for _, term := range slices.Compact(terms) {
		having := float64(len(c.postings[term]))
		rarity := math.Log(1 + (n-having+0.5)/(having+0.5))
		for _, p := range c.postings[term] {
			count, length := float64(p.count), float64(c.lengths[p.section])*n/float64(c.total)
			scores[p.section] += rarity * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*length))
		}
	}

	var hits []Hit
	best := func(a, b int32) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) }
	for _, id := range slices.SortedFunc(maps.Keys(scores), best) {
		s := c.sections[id]
		if !s.page.matches(q) {
			continue
		}
		meta := s.page.declared
		hits = append(hits, Hit{
			Path: s.page.path, Line: s.line, Title: s.page.title, Heading: s.heading, Text: s.text,
			Category: meta.Category.String(), Product: meta.Product.String(), ContentType: meta.ContentType.String(),
			Score: math.Round(scores[id]*1000) / 1000,
		})
		if len(hits) == q.limit() {
			break
		}
	}
	return hits
}
