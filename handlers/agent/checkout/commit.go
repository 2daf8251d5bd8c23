package checkout

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"minh/rules"
)

// Past any of these, Commit returns ErrTooLarge before git reads a file's content.
const (
	maxChangeBytes = 100 << 20 // the size of the new and changed files together
	maxChangeFiles = 20000
	maxDepth       = 200
	maxRuleFile    = 4 << 20 // a .gitignore or .gitattributes, which git reads whole
)

// Change is a commit that minh has made and not yet pushed.
type Change struct {
	Commit, Parent string
	// Files, for a merge, are only those that differ from the automatic merge.
	Files []rules.FileChange
}

// Commit makes one commit of the tree's files on top of what was checked out. The agent must have
// ended. author is a name. Nested repositories count as plain files, and FIFOs, sockets and devices
// are dropped. See ErrNoChange, ErrUnresolved, ErrUnsafe and ErrTooLarge; a merge is always a change.
func (t *Tree) Commit(ctx context.Context, author, message string) (Change, error) {
	root, err := t.disarm(ctx)
	if err != nil {
		return Change{}, err
	}
	defer root.Close()
	if err := t.checkSize(ctx, root); err != nil {
		return Change{}, err
	}
	// Git's lock on the index can only be left from a call that was cancelled.
	if err := os.RemoveAll(t.index() + ".lock"); err != nil {
		return Change{}, err
	}
	if _, err := t.git("add", "--all").output(ctx); err != nil {
		return Change{}, err
	}
	tree, err := t.git("write-tree").line(ctx)
	if err != nil {
		return Change{}, err
	}
	diff, err := t.mirror.compare(ctx, t.start, tree)
	if err != nil {
		return Change{}, err
	}
	if len(diff.files) == 0 && !t.merging() {
		return Change{}, ErrNoChange
	}
	if err := cmp.Or(checkLinks(root, diff.links), t.checkResolved(ctx, tree)); err != nil {
		return Change{}, err
	}

	commit := t.mirror.git("commit-tree", tree)
	for _, parent := range t.parents {
		commit.args = append(commit.args, "-p", parent)
	}
	commit.stdin = strings.NewReader(strings.TrimSpace(strings.ReplaceAll(message, "\x00", "")) + "\n")
	commit.env = []string{
		"GIT_AUTHOR_NAME=" + cmp.Or(author, Committer), "GIT_AUTHOR_EMAIL=" + CommitterEmail,
		"GIT_COMMITTER_NAME=" + Committer, "GIT_COMMITTER_EMAIL=" + CommitterEmail,
	}
	id, err := commit.line(ctx)
	if err != nil {
		return Change{}, err
	}
	return Change{Commit: id, Parent: t.parents[0], Files: diff.files}, t.mirror.pin(id)
}

// disarm takes out of the tree all that git would follow, run or wait on.
func (t *Tree) disarm(ctx context.Context) (*os.Root, error) {
	if info, err := os.Lstat(t.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%w: the checkout was removed or replaced", ErrUnsafe)
	}
	if err := os.Chmod(t.Dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return nil, err
	}
	err = walk(root, 0, func(dir *os.Root, entry fs.FileInfo, depth int) (bool, error) {
		switch name := entry.Name(); {
		case name == ".git" && depth == 0:
			return false, nil // git never looks at it, since it is told where the repository is
		case strings.EqualFold(name, ".git"):
			return false, t.setAside(dir, entry)
		case depth > maxDepth:
			return false, fmt.Errorf("%w: folders are nested more than %d deep", ErrTooLarge, maxDepth)
		case entry.IsDir(), entry.Mode()&fs.ModeSymlink != 0:
			return true, ctx.Err()
		case !entry.Mode().IsRegular():
			return false, dir.Remove(name)
		case (name == ".gitignore" || name == ".gitattributes") && entry.Size() > maxRuleFile:
			return false, fmt.Errorf("%w: a %s has more than %d MiB", ErrTooLarge, name, maxRuleFile>>20)
		}
		return false, allow(dir, entry, 0o400)
	})
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

// setAside moves an entry out of the tree, to where Remove deletes it.
func (t *Tree) setAside(dir *os.Root, entry fs.FileInfo) error {
	if entry.IsDir() {
		if err := allow(dir, entry, 0o700); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(dir.Name(), entry.Name()), filepath.Join(t.home, rand.Text()))
}

func (t *Tree) checkSize(ctx context.Context, root *os.Root) error {
	out, err := t.git("ls-files", "-z", "--modified", "--others", "--exclude-standard").output(ctx)
	if err != nil {
		return err
	}
	paths := fields(out)
	if len(paths) > maxChangeFiles {
		return fmt.Errorf("%w: the change has more than %d files; is build output missing from .gitignore?", ErrTooLarge, maxChangeFiles)
	}
	var total int64
	for _, path := range paths {
		if info, err := root.Lstat(path); err == nil { // else it was deleted
			if total += min(info.Size(), maxChangeBytes+1); total > maxChangeBytes {
				return fmt.Errorf("%w: with %q the changed files have more than %d MiB", ErrTooLarge, path, maxChangeBytes>>20)
			}
		}
	}
	return nil
}

// checkLinks refuses links that would show a reviewer, CI or a person's editor something outside the project.
func checkLinks(root *os.Root, links []string) error {
	for _, link := range links {
		target, err := root.Readlink(link)
		if err != nil {
			return err
		}
		place := filepath.Join(filepath.Dir(link), target)
		// Stat also notices a way out through another link.
		_, err = root.Stat(link)
		contained := err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !contained || filepath.IsAbs(target) || !filepath.IsLocal(place) || slices.Contains(strings.Split(place, "/"), ".git") {
			return fmt.Errorf("%w: the symbolic link %q does not lead to a place within the project", ErrUnsafe, link)
		}
	}
	return nil
}

// checkResolved looks for the markers of this merge, which bear its commits' ids. A file may have
// others by right, and one with a conflict may have been moved.
func (t *Tree) checkResolved(ctx context.Context, tree string) error {
	if len(t.Conflicts) == 0 {
		return nil
	}
	markers := fmt.Sprintf("^(<{7,} %s|>{7,} %s)", t.parents[0], t.parents[1])
	out, err := t.mirror.git("grep", "-l", "-z", "-E", markers, tree).output(ctx)
	if saidNo(err) {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("%w in %s", ErrUnresolved, strings.Join(fields(strings.ReplaceAll(out, tree+":", "")), ", ")))
}
