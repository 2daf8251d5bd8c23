package store

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"minh/forge"
)

// Ref is an issue of a project.
type Ref struct {
	forge.Project
	Number int
}

func (r Ref) String() string { return numbered(r.Project.String(), r.Number) }

func parseRef(key string) Ref {
	project, n := splitNumbered(key)
	return Ref{ParseProject(project), n}
}

// ParseProject is the reverse of forge.Project.String.
func ParseProject(s string) forge.Project {
	name, path, _ := strings.Cut(s, ":")
	return forge.Project{Forge: name, Path: path}
}

func numbered(prefix string, n int) string { return prefix + "#" + strconv.Itoa(n) }

func splitNumbered(key string) (prefix string, n int) {
	i := strings.LastIndexByte(key, '#')
	n, _ = strconv.Atoi(key[i+1:])
	return key[:max(i, 0)], n
}

// keyIndex finds a table's numbered keys by prefix, so that one project's sweep does not scan the others'.
type keyIndex struct {
	mu       sync.Mutex
	byPrefix map[string]map[int]uint64 // how often each changed
}

func (x *keyIndex) add(key string) {
	prefix, n := splitNumbered(key)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byPrefix == nil {
		x.byPrefix = map[string]map[int]uint64{}
	}
	if x.byPrefix[prefix] == nil {
		x.byPrefix[prefix] = map[int]uint64{}
	}
	x.byPrefix[prefix][n]++
}

// numbers returns, in order, those under prefix that still exist, and forgets the rest.
func (x *keyIndex) numbers(prefix string, exists func(key string) bool) []int {
	x.mu.Lock()
	seen := maps.Clone(x.byPrefix[prefix])
	x.mu.Unlock()
	var numbers []int
	for n, changes := range seen {
		if exists(numbered(prefix, n)) {
			numbers = append(numbers, n)
			continue
		}
		x.mu.Lock()
		if x.byPrefix[prefix][n] == changes {
			delete(x.byPrefix[prefix], n)
		}
		x.mu.Unlock()
	}
	slices.Sort(numbers)
	return numbers
}
