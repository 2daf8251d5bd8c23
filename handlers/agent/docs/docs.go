// Package docs searches a project's documentation, in a checkout or in Weaviate.
package docs

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

const (
	defaultLimit = 5
	maxLimit     = 20
	maxExcerpt   = 2000 // bytes
)

// Searcher finds the sections that match a query, best first.
type Searcher interface {
	Search(ctx context.Context, q Query) ([]Hit, error)
}

// Query is a search. An empty filter matches every page.
type Query struct {
	Text                           string
	Category, Product, ContentType string
	// Limit is 5 unless given, and 20 at most.
	Limit int
}

func (q Query) limit() int {
	if q.Limit <= 0 {
		return defaultLimit
	}
	return min(q.Limit, maxLimit)
}

// Hit is a section of a page.
type Hit struct {
	Path        string  `json:"path"` // from Weaviate it may be a URL
	Line        int     `json:"line,omitempty"`
	Title       string  `json:"title"`
	Heading     string  `json:"heading,omitempty"`
	Text        string  `json:"text"`
	Category    string  `json:"category,omitempty"`
	Product     string  `json:"product,omitempty"`
	ContentType string  `json:"content_type,omitempty"`
	Score       float64 `json:"score"`
}

// ReadText reads up to limit bytes of a regular file in a tree that an agent may be changing. The text
// has no BOM, and its lines end in LF.
func ReadText(root *os.Root, name string, limit int64) (string, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO must not wait
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return strings.ReplaceAll(strings.TrimPrefix(strings.ToValidUTF8(string(data), "\ufffd"), "\ufeff"), "\r\n", "\n"), err
}

// List names up to limit entries of a folder in such a tree, in no order.
func List(root *os.Root, folder string, limit int) []os.DirEntry {
	dir, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(limit) // what cannot be read is not documentation
	return entries
}

// prefix is the start of a text, at most limit bytes long and cut between characters.
func prefix(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
