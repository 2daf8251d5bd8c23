package checkout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"minh/forge"
)

// What a mirror holds besides git's own files.
const (
	projectFile = "minh-project" // written last; its time is the mirror's last use
	tidiedFile  = "minh-tidied"
	branchRefs  = "refs/branch" // by digest, so that "a" never stands in the way of "a/b"
	workRefs    = "refs/work"   // the commits that minh made
)

// Each call and each live tree shares the first lock. Whoever fetches holds the second alone.
const (
	useLock   = ".use"
	fetchLock = ".fetch"
	lockPoll  = 2 * time.Millisecond
)

const (
	sha1Config   = "[core]\n\trepositoryformatversion = 0\n"
	sha256Config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	// attributes outranks every .gitattributes: files go in and out byte for byte, and git judges by
	// content alone what is binary and how to merge.
	attributes = "* -text -filter -ident !eol !working-tree-encoding !diff !merge !conflict-marker-size\n"
)

// Mirror is the bare copy of one project. It is safe for concurrent use.
type Mirror struct {
	store   *Store
	id, dir string
	project forge.Project
	remote  forge.Remote
}

func (m *Mirror) path(parts ...string) string { return filepath.Join(m.dir, filepath.Join(parts...)) }

func (m *Mirror) lockPath(kind string) string { return filepath.Join(m.store.locks, m.id+kind) }

func (m *Mirror) git(args ...string) call { return call{gitDir: m.dir, args: args} }

func (m *Mirror) online(args ...string) call {
	return call{gitDir: m.dir, args: args, remote: &m.remote}
}

// use makes the mirror if need be, and keeps Prune off it until the lock is closed.
func (m *Mirror) use(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(m.lockPath(useLock))
	if _, err := lock.TryRLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("lock the mirror of %s: %w", m.project, err)
	}
	if touch(m.path(projectFile)) == nil {
		return lock, nil
	}
	if err := m.alone(ctx, m.create); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("make the mirror of %s: %w", m.project, err)
	}
	return lock, nil
}

func (m *Mirror) alone(ctx context.Context, do func() error) error {
	lock := flock.New(m.lockPath(fetchLock))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (m *Mirror) create() error {
	if touch(m.path(projectFile)) == nil {
		return nil // another call was first
	}
	project, err := json.Marshal(m.project)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(m.dir); err != nil {
		return err
	}
	err = writeGitDir(m.dir, map[string]string{
		"config":   sha1Config,
		"HEAD":     "ref: refs/heads/none\n",
		tidiedFile: "",
	}, branchRefs, workRefs)
	if err != nil {
		return err
	}
	return m.replace(projectFile, string(project))
}

// writeGitDir does the job of git init without a process, and without its sample hooks.
func writeGitDir(dir string, files map[string]string, folders ...string) error {
	for _, name := range append(folders, "objects/info", "refs/heads", "info") {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o755); err != nil {
			return err
		}
	}
	files["info/attributes"] = attributes
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// replace writes one of the mirror's files whole or not at all.
func (m *Mirror) replace(name, text string) error {
	file, err := os.CreateTemp(m.path("objects"), "tmp_") // where gc finds one that a kill left
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), m.path(name))
}

// pin keeps a commit of minh's from gc.
func (m *Mirror) pin(commit string) error { return m.replace(workRefs+"/"+commit, commit+"\n") }

func localRef(branch string) string { return branchRefs + "/" + digest(branch) }

// fetched is the commit at which a branch was last fetched.
func (m *Mirror) fetched(branch string) (string, error) {
	path := m.path(localRef(branch))
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(data)), touch(path)
}

func (m *Mirror) sweepRefs(drop func(path string) bool, folders ...string) error {
	for _, folder := range folders {
		entries, err := os.ReadDir(m.path(folder))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if path := m.path(folder, entry.Name()); drop(path) {
				if err := os.Remove(path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Fetch brings one branch up to date and returns its commit, or ErrNoBranch.
func (m *Mirror) Fetch(ctx context.Context, branch string) (commit string, err error) {
	commits, err := m.fetch(ctx, branch)
	if err != nil {
		return "", err
	}
	return commits[0], nil
}

func (m *Mirror) fetch(ctx context.Context, branches ...string) ([]string, error) {
	commits, err := m.fetchOnce(ctx, branches)
	if damaged(err) {
		// It is only a copy: start again, unless a tree still borrows from it.
		if err := m.ifIdle(m.remove); err != nil {
			return nil, err
		}
		return m.fetchOnce(ctx, branches)
	}
	return commits, err
}

// damaged reports the signs of a mirror that a power cut or a cleaner has broken.
func damaged(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || said(err, "bad object", "is corrupt", "is empty", "not a git repository",
		"bad config", "did not send all necessary objects", "unable to read sha1 file")
}

func (m *Mirror) fetchOnce(ctx context.Context, branches []string) ([]string, error) {
	fetch := m.online("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head",
		"--", m.remote.URL)
	for _, branch := range branches {
		ref, err := branchRef(branch)
		if err != nil {
			return nil, err
		}
		fetch.args = append(fetch.args, "+"+ref+":"+localRef(branch))
	}
	lock, err := m.use(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	commits := make([]string, len(branches))
	return commits, m.alone(ctx, func() error {
		// Nobody else is fetching, so any lock of git's was left by a kill.
		if err := m.sweepRefs(func(path string) bool { return strings.HasSuffix(path, ".lock") }, branchRefs); err != nil {
			return err
		}
		_, err := fetch.output(ctx)
		if said(err, "mismatched algorithms: client sha1; server sha256") {
			if err = m.replace("config", sha256Config); err == nil {
				_, err = fetch.output(ctx)
			}
		}
		for i, branch := range branches {
			if missingRef(err, branch) {
				return missingBranch(branch)
			}
			if err == nil {
				commits[i], err = m.fetched(branch)
			}
		}
		return err
	})
}

func missingRef(err error, branch string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && strings.Contains(f.stderr+" ", "couldn't find remote ref refs/heads/"+branch+" ")
}

// missingBranch is ErrNoBranch with the branch's name.
type missingBranch string

func (b missingBranch) Error() string { return fmt.Sprintf("%v: %s", ErrNoBranch, string(b)) }
func (missingBranch) Unwrap() error   { return ErrNoBranch }

// Tip asks the forge where a branch is, and fetches nothing. It may return ErrNoBranch.
func (m *Mirror) Tip(ctx context.Context, branch string) (commit string, err error) {
	ref, err := branchRef(branch)
	if err != nil {
		return "", err
	}
	lock, err := m.use(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	out, err := m.online("ls-remote", "--heads", "--", m.remote.URL, ref).output(ctx)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(out) {
		if commit, found := strings.CutSuffix(line, "\t"+ref+"\n"); found {
			return commit, nil
		}
	}
	return "", missingBranch(branch)
}
