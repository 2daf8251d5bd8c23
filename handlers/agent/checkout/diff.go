package checkout

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"minh/rules"
)

// comparison is how two trees differ.
type comparison struct {
	files []rules.FileChange
	links []string // the symbolic links that are new, changed or moved
}

func (m *Mirror) diffTree(from, to string, options ...string) call {
	args := append([]string{"diff-tree", "-r", "--find-renames", "--ignore-submodules=none"}, options...)
	return m.git(append(args, from, to, "--")...)
}

func (m *Mirror) compare(ctx context.Context, from, to string) (comparison, error) {
	out, err := m.diffTree(from, to, "-z", "--raw", "--numstat").output(ctx)
	if err != nil {
		return comparison{}, err
	}
	return parseComparison(out)
}

var errUnreadable = errors.New("git diff-tree gave output that minh cannot read")

// parseComparison reads a raw record for each file, then in the same order a count of lines for each.
func parseComparison(out string) (comparison, error) {
	var c comparison
	next := func() (item string) {
		item, out, _ = strings.Cut(out, "\x00")
		return item
	}
	for strings.HasPrefix(out, ":") {
		raw := strings.Fields(next()) // old and new mode, old and new object, status
		if len(raw) != 5 {
			return comparison{}, errUnreadable
		}
		file := rules.FileChange{Path: next(), Deleted: raw[4] == "D"}
		if raw[4][0] == 'R' {
			file.OldPath, file.Path = file.Path, next()
		}
		if raw[1] == "120000" {
			c.links = append(c.links, file.Path)
		}
		c.files = append(c.files, file)
	}
	for i := range c.files {
		file := &c.files[i]
		counts := strings.SplitN(next(), "\t", 3)
		if len(counts) != 3 {
			return comparison{}, errUnreadable
		}
		if file.OldPath != "" {
			_, counts[2] = next(), next()
		}
		var addedErr, removedErr error
		if file.Binary = counts[0] == "-"; !file.Binary {
			file.Added, addedErr = strconv.Atoi(counts[0])
			file.Removed, removedErr = strconv.Atoi(counts[1])
		}
		if counts[2] != file.Path || cmp.Or(addedErr, removedErr) != nil {
			return comparison{}, errUnreadable
		}
	}
	return c, nil
}

// merge is what git makes of two commits by itself.
type merge struct {
	tree      string
	clean     bool // some conflicts, such as over a renamed folder, name no file
	conflicts []string
}

func (m *Mirror) merge(ctx context.Context, head, base string) (merge, error) {
	out, err := m.git("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", head, base).output(ctx)
	items := fields(out)
	if len(items) == 0 || err != nil && !saidNo(err) {
		return merge{}, cmp.Or(err, errors.New("git merge-tree gave no tree"))
	}
	return merge{tree: items[0], clean: err == nil, conflicts: items[1:]}, nil
}
