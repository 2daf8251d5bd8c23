package checkout

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
)

// Contains reports whether found is true of anything that the change adds: its message, a path, or a
// run of added lines, in binary files and links too.
func (t *Tree) Contains(ctx context.Context, c Change, found func(text string) bool) (bool, error) {
	if err := checkCommits(c.Commit); err != nil {
		return false, err
	}
	for _, file := range c.Files {
		if !file.Deleted && found(file.Path) {
			return true, nil
		}
	}
	commit, err := t.mirror.git("cat-file", "commit", c.Commit).output(ctx)
	if err != nil {
		return false, err
	}
	if _, message, _ := strings.Cut(commit, "\n\n"); found(message) {
		return true, nil
	}

	ctx, stop := context.WithCancel(ctx)
	patch, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(t.mirror.diffTree(t.start, c.Commit, "--patch", "--text", "--unified=0").run(ctx, w))
	}()
	hit, err := scanAdded(patch, found)
	stop()
	_ = patch.Close()
	<-done
	return hit, err
}

// scanAdded gives found the added lines of each hunk together, since a key may span lines.
func scanAdded(patch io.Reader, found func(text string) bool) (bool, error) {
	var added strings.Builder
	inHunk := false
	for lines := bufio.NewReader(patch); ; {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if inHunk && strings.HasPrefix(line, "+") {
			added.WriteString(line[1:])
		} else if strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "diff ") || line == "" {
			if added.Len() > 0 && found(added.String()) {
				return true, nil
			}
			if line == "" {
				return false, nil
			}
			added.Reset()
			inHunk = line[0] == '@'
		}
	}
}
