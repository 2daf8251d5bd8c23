package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	maxDepth     = 32
	// Aliases can multiply a small file, so the tree has a budget of its own.
	maxTreeBytes = 8 * maxFileBytes
	nodeBytes    = 32
)

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1))
}

// parse turns YAML or JSON into a tree. It returns an error if there is none to be had,
// and adds lesser faults to found.
func parse(data []byte, at origin, found *problems) (*node, error) {
	if len(data) > maxFileBytes {
		return nil, problem{at, "larger than the limit of 1 MiB"}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, problem{at, err.Error()}
	}
	if json.Valid(data) {
		data = jsonAsYAML(data)
	}
	b := builder{at: at, found: found, budget: maxTreeBytes}
	root := &node{at: at}
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxProblem(err, data, at)
		}
		switch n, err := b.build(doc.Content[0], 0); {
		case err != nil:
			return nil, err
		case root.shape == null:
			root = n
		case n.shape != null:
			return nil, problem{n.at, "a second YAML document begins here; keep all settings in one"}
		}
	}
}

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\t`)

// jsonAsYAML respells, line for line, the JSON that the YAML parser refuses: \/, surrogate pairs and leading tabs.
func jsonAsYAML(valid []byte) []byte {
	return jsonToken.ReplaceAllFunc(valid, func(token []byte) []byte {
		var s string
		if json.Unmarshal(token, &s) != nil {
			return []byte(" ")
		}
		return strconv.AppendQuote(nil, s)
	})
}

var (
	syntaxLine    = regexp.MustCompile(`^line (\d+): `)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func syntaxProblem(err error, data []byte, at origin) problem {
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok && strings.HasSuffix(at.file, ".json") {
		at.line = lineAt(data, int(bad.Offset)-1)
		return problem{at, "not valid JSON: " + bad.Error()}
	}
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if m := syntaxLine.FindStringSubmatch(text); m != nil {
		at.line, _ = strconv.Atoi(m[1])
		text = text[len(m[0]):]
	} else if strings.Contains(text, "UTF-8") || strings.Contains(text, "control characters") {
		text += "; save the file as UTF-8 text"
	} else {
		at.line = 1 // which the parser leaves unsaid
	}
	if strings.HasPrefix(text, "did not find expected") {
		text += " in the block that follows" // the parser names where the block began
	}
	if m := unknownAnchor.FindStringSubmatch(text); m != nil {
		// The parser's message quotes the value, which may be a secret that starts with a star.
		at.line = lineAt(data, bytes.Index(data, []byte("*"+m[1])))
		text = "an alias has no anchor; put quotes round a value that starts with *"
	}
	switch {
	case strings.Contains(text, "expected ',' or") && bytes.Contains(data, []byte("${")):
		text += "; inside { } or [ ], put quotes round ${NAME}"
	case strings.Contains(text, "cannot start any token"):
		text += "; indent with spaces, and put quotes round a value that starts with @ or %"
	case strings.Contains(text, "alphabetic or numeric"):
		text += "; put quotes round a value that starts with * or &"
	}
	return problem{at, "not valid YAML or JSON: " + text}
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:max(offset, 0)], []byte("\n"))
}

// builder copies the parser's nodes into a tree with no aliases or merge keys.
type builder struct {
	at     origin
	found  *problems
	budget int
}

func (b *builder) build(y *yaml.Node, depth int) (*node, error) {
	n := &node{at: b.at}
	n.at.line = y.Line
	if depth > maxDepth {
		return nil, problem{n.at, fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth)}
	}
	if b.budget -= nodeBytes + len(y.Value); b.budget < 0 {
		return nil, problem{n.at, "too many values, once aliases are expanded"}
	}
	if y.Kind == yaml.AliasNode {
		return b.build(y.Alias, depth+1)
	}
	if y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" {
		b.found.add(n.at, "YAML tags are not supported; put quotes round a value that starts with !")
	}
	children := make([]*node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if children[i], err = b.build(child, depth+1); err != nil {
			return nil, err
		}
	}
	switch {
	case y.Kind == yaml.SequenceNode:
		n.shape, n.items = list, children
	case y.Kind == yaml.MappingNode:
		n.shape, n.entries = mapping, b.pair(children)
	case y.Tag != "!!null":
		n.shape, n.text = scalar, y.Value
	}
	return n, nil
}

// pair makes entries of alternating keys and values. A mapping's own keys win over merged ones.
func (b *builder) pair(children []*node) []entry {
	var entries, merged []entry
	seen := map[string]origin{}
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		first, repeated := seen[key.text]
		switch {
		case key.shape != scalar:
			b.found.add(key.at, "a key must be text")
		case repeated:
			b.found.add(key.at, "duplicate key%s, first set at %s", quoted(key.text), first)
		case key.text == "<<":
			merged = append(merged, b.merge(value)...)
		default:
			seen[key.text] = key.at
			entries = append(entries, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, ok := seen[e.key.text]; !ok {
			seen[e.key.text] = e.key.at
			entries = append(entries, e)
		}
	}
	return entries
}

func (b *builder) merge(n *node) []entry {
	if n.shape != mapping && n.shape != list {
		b.found.add(n.at, "<< takes a mapping or a list of mappings")
	}
	entries := n.entries
	for _, item := range n.items {
		entries = append(entries, b.merge(item)...)
	}
	return entries
}
