package config

import (
	"slices"
	"strconv"
)

// origin is where a value was written: a line of the file, or an environment variable.
type origin struct {
	file     string
	line     int
	variable string
}

func (o origin) String() string {
	switch {
	case o.variable != "":
		return o.variable
	case o.line == 0:
		return o.file
	}
	return o.file + ":" + strconv.Itoa(o.line)
}

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// node is a value as it was written. The file and the environment are merged into one tree of
// them before anything is decoded, so a value that the environment replaces is never judged.
type node struct {
	shape   shape
	at      origin
	text    string
	items   []*node
	entries []entry
}

type entry struct{ key, value *node }

func newScalar(text string, at origin) *node { return &node{shape: scalar, text: text, at: at} }

func (n *node) find(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key.text == key })
}

// get returns the value of a key, which is null if it is absent.
func (n *node) get(key string) *node {
	if i := n.find(key); i >= 0 {
		return n.entries[i].value
	}
	return &node{}
}

// set puts a value at a path of keys. A node of the wrong shape stays, for the decoder to report.
func (n *node) set(value *node, path ...string) {
	if n.shape == null {
		n.shape, n.at = mapping, value.at
	}
	if n.shape != mapping {
		return
	}
	i := n.find(path[0])
	if i < 0 {
		i = len(n.entries)
		n.entries = append(n.entries, entry{newScalar(path[0], value.at), &node{}})
	}
	if len(path) == 1 {
		n.entries[i].value = value
		return
	}
	n.entries[i].value.set(value, path[1:]...)
}
