package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Tree is one task's checkout. Its .git is for the agent alone, and has no remote.
type Tree struct {
	Dir string
	// ReadPaths must be readable for git to work in Dir.
	ReadPaths []string
	// Conflicts lists the files that git could not merge.
	Conflicts []string

	mirror  *Mirror
	lock    *flock.Flock
	home    string   // holds Dir and, out of the agent's reach, minh's index
	start   string   // the commit or tree that was checked out
	parents []string // of the commit to come
}

// Checkout makes a tree of a fetched commit. The caller removes it.
func (m *Mirror) Checkout(ctx context.Context, commit string) (*Tree, error) {
	return m.checkout(ctx, commit)
}

// CheckoutMerge makes a tree of head with base merged in, and conflict markers left in the files.
// If head already has base, it is the same as Checkout.
func (m *Mirror) CheckoutMerge(ctx context.Context, head, base string) (*Tree, error) {
	return m.checkout(ctx, head, base)
}

func (m *Mirror) checkout(ctx context.Context, parents ...string) (*Tree, error) {
	if err := checkCommits(parents...); err != nil {
		return nil, err
	}
	lock, err := m.use(ctx)
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(m.store.trees, m.id+"-")
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	t := &Tree{
		Dir: filepath.Join(home, "work"), ReadPaths: []string{m.path("objects")},
		mirror: m, lock: lock, home: home, start: parents[0], parents: parents,
	}
	if err := t.fill(ctx); err != nil {
		err = errors.Join(fmt.Errorf("check out %s: %w", parents[0], err), t.Remove())
		if damaged(err) { // a fetch does not notice a lost file, so make the next one start again
			err = errors.Join(err, m.ifIdle(m.remove))
		}
		return nil, err
	}
	return t, nil
}

func (t *Tree) index() string { return filepath.Join(t.home, "index") }

func (t *Tree) merging() bool { return len(t.parents) == 2 }

// git works on the tree's files, with the mirror and minh's own index.
func (t *Tree) git(args ...string) call {
	return call{gitDir: t.mirror.dir, dir: t.Dir, args: args, env: []string{"GIT_WORK_TREE=" + t.Dir, "GIT_INDEX_FILE=" + t.index()}}
}

func (t *Tree) fill(ctx context.Context) error {
	if t.merging() {
		head, base := t.parents[0], t.parents[1]
		_, err := t.mirror.git("merge-base", "--is-ancestor", base, head).output(ctx)
		if err == nil {
			t.parents = t.parents[:1]
		} else if saidNo(err) {
			var merged merge
			merged, err = t.mirror.merge(ctx, head, base)
			t.start, t.Conflicts = merged.tree, merged.conflicts
		}
		if err != nil {
			return err
		}
	}
	if err := os.Mkdir(t.Dir, 0o755); err != nil {
		return err
	}
	if _, err := t.git("read-tree", "--reset", "-u", t.start).output(ctx); err != nil {
		return err
	}
	return t.writeAgentGit()
}

func (t *Tree) writeAgentGit() error {
	config, configErr := os.ReadFile(t.mirror.path("config"))
	index, indexErr := os.ReadFile(t.index())
	info, err := os.Stat(t.index())
	if err := cmp.Or(configErr, indexErr, err); err != nil {
		return err
	}
	files := map[string]string{
		"config":                  string(config) + "[user]\n\tname = agent\n\temail = agent@minh.invalid\n[gc]\n\tauto = 0\n",
		"HEAD":                    "ref: refs/heads/work\n",
		"refs/heads/work":         t.parents[0] + "\n",
		"objects/info/alternates": t.ReadPaths[0] + "\n",
		"index":                   string(index),
	}
	if t.merging() {
		files["MERGE_HEAD"] = t.parents[1] + "\n"
	}
	dir := filepath.Join(t.Dir, ".git")
	if err := writeGitDir(dir, files); err != nil {
		return err
	}
	// By the index's time git knows which files may have changed within a tick of the clock.
	return os.Chtimes(filepath.Join(dir, "index"), info.ModTime(), info.ModTime())
}

// Remove deletes the tree, whatever its permissions. It may be called again.
func (t *Tree) Remove() error { return errors.Join(removeAll(t.home), t.lock.Close()) }

func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := walk(root, 0, func(*os.Root, fs.FileInfo, int) (bool, error) { return true, nil }); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// walk visits all that is in dir, follows no link, and gives each directory that visit enters back to its owner.
func walk(dir *os.Root, depth int, visit func(dir *os.Root, entry fs.FileInfo, depth int) (enter bool, err error)) error {
	file, err := dir.Open(".")
	if err != nil {
		return err
	}
	entries, err := file.Readdir(0)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	for _, entry := range entries {
		enter, err := visit(dir, entry, depth)
		if err != nil {
			return err
		}
		if !enter || !entry.IsDir() {
			continue
		}
		if err := allow(dir, entry, 0o700); err != nil {
			return err
		}
		sub, err := dir.OpenRoot(entry.Name())
		if err != nil {
			return err
		}
		if err := cmp.Or(walk(sub, depth+1, visit), sub.Close()); err != nil {
			return err
		}
	}
	return nil
}

func allow(dir *os.Root, entry fs.FileInfo, perm fs.FileMode) error {
	if entry.Mode()&perm == perm {
		return nil
	}
	return dir.Chmod(entry.Name(), entry.Mode().Perm()|perm)
}
