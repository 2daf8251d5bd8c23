// Package checkout does all of minh's work with git: a mirror for each project, a throw-away tree for
// each task, and the commit, push and measurement of what an agent made.
//
// A tree belongs to its agent, so nothing in it is trusted. minh runs git only with the mirror as its
// git directory.
package checkout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"minh/forge"
)

// Errors that callers act on. A refused token is forge.ErrDenied.
var (
	ErrNoBranch   = errors.New("no such branch")
	ErrNoChange   = errors.New("nothing was changed")
	ErrUnresolved = errors.New("conflict markers remain")
	// ErrUnsafe means that the agent left something that minh will not commit.
	ErrUnsafe   = errors.New("the change is unsafe")
	ErrTooLarge = errors.New("too large")
	ErrMoved    = errors.New("the branch has moved")
	ErrRejected = errors.New("the forge refused the push")
)

// The committer of every commit that minh makes. A commit by any other is foreign.
const (
	Committer      = "minh"
	CommitterEmail = "minh@minh.invalid"
)

const (
	keepMirror = 30 * 24 * time.Hour // since it was last used
	keepRef    = 14 * 24 * time.Hour
	tidyEvery  = 24 * time.Hour
)

// Store is a directory of mirrors and trees. Its locks are on files, so processes may share one.
type Store struct {
	mirrors, trees, locks string
	diffs                 diffCache
}

// Full reports whether the store's disk has run out of room.
func (s *Store) Full() bool {
	const least = 1 << 20
	var disk unix.Statfs_t
	return unix.Statfs(s.trees, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < least
}

// Open makes the directory if need be, and removes the checkouts that a crash left.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"mirrors", "trees", "locks"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return nil, err
		}
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil { // a sandbox needs real paths
		return nil, err
	}
	s := &Store{mirrors: filepath.Join(dir, "mirrors"), trees: filepath.Join(dir, "trees"), locks: filepath.Join(dir, "locks")}
	if err := s.removeLeftTrees(); err != nil {
		return nil, fmt.Errorf("remove old checkouts: %w", err)
	}
	return s, nil
}

// Mirror is a project's mirror, reached with r. It is made on first use.
func (s *Store) Mirror(p forge.Project, r forge.Remote) *Mirror {
	m := s.mirror(digest(p.Forge + "\x00" + p.Path))
	m.project, m.remote = p, r
	return m
}

func (s *Store) mirror(id string) *Mirror {
	return &Mirror{store: s, id: id, dir: filepath.Join(s.mirrors, id)}
}

// digest turns any name into one that is safe for a file.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:12])
}

func (s *Store) removeLeftTrees() error {
	entries, err := os.ReadDir(s.trees)
	for _, entry := range entries {
		id, _, _ := strings.Cut(entry.Name(), "-")
		err = errors.Join(err, s.mirror(id).ifIdle(func() error { return removeAll(filepath.Join(s.trees, entry.Name())) }))
	}
	return err
}

// Prune removes the mirrors of projects that keep rejects or that have lain unused for 30 days. Once a
// day it rids each of the others of branches and commits unused for 14 days. It passes over a mirror in use.
func (s *Store) Prune(ctx context.Context, keep func(forge.Project) bool) error {
	entries, err := os.ReadDir(s.mirrors)
	for _, entry := range entries {
		m := s.mirror(entry.Name())
		err = errors.Join(err, m.ifIdle(func() error {
			if !m.wanted(keep) {
				return m.remove()
			}
			return m.tidy(ctx)
		}))
	}
	return errors.Join(err, s.removeLeftTrees())
}

// ifIdle runs do with the mirror to itself, or not at all.
func (m *Mirror) ifIdle(do func() error) error {
	lock := flock.New(m.lockPath(useLock))
	if idle, err := lock.TryLock(); !idle {
		return err
	}
	defer lock.Close()
	return do()
}

func (m *Mirror) wanted(keep func(forge.Project) bool) bool {
	var p forge.Project
	data, err := os.ReadFile(m.path(projectFile))
	return err == nil && json.Unmarshal(data, &p) == nil && keep(p) && !older(m.path(projectFile), keepMirror)
}

func (m *Mirror) remove() error {
	// The project file goes first, so that what a kill leaves counts as half-made.
	if err := os.Remove(m.path(projectFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(m.dir)
}

func (m *Mirror) tidy(ctx context.Context) error {
	if !older(m.path(tidiedFile), tidyEvery) {
		return nil
	}
	if err := m.sweepRefs(func(path string) bool { return older(path, keepRef) }, branchRefs, workRefs); err != nil {
		return err
	}
	// The day's grace is for a commit that was fetched and then lost its branch.
	if _, err := m.git("gc", "--quiet", "--force", "--prune=1.day.ago").output(ctx); err != nil {
		return err
	}
	return touch(m.path(tidiedFile))
}

func older(path string, age time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

func touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }
