package config

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settleTime is how long the file must be left alone before it is read, so that a save can finish.
	settleTime = 250 * time.Millisecond
	// pollInterval covers what raises no event: network mounts, and links swapped further up the path.
	pollInterval = 2 * time.Second
)

// Watch reloads whenever the file changes, until ctx ends.
func (l *Live) Watch(ctx context.Context) {
	file := l.Get().File
	// A pipe, as in --config <(...), can be read only once.
	if info, err := os.Stat(file); l.src == nil || file == "" || err == nil && !info.Mode().IsRegular() {
		<-ctx.Done()
		return
	}
	w, err := fsnotify.NewWatcher()
	if err != nil {
		l.log.Warn("cannot watch the configuration; polling it instead", "error", err)
	} else {
		defer w.Close()
	}
	l.follow(ctx, file, w)
}

// follow works by polling alone if w is nil.
func (l *Live) follow(ctx context.Context, file string, w *fsnotify.Watcher) {
	var events <-chan fsnotify.Event
	var faults <-chan error
	if w != nil {
		events, faults = w.Events, w.Errors
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	// It starts armed, as the file may have changed since it was loaded.
	settled := time.NewTimer(settleTime)
	defer settled.Stop()

	seen := versionOf(file)
	seen.watch(w, file)
	for {
		due := false
		select {
		case <-ctx.Done():
			return
		case <-events:
		case <-faults: // events were lost, which looking at the file makes up for
		case <-poll.C:
		case <-settled.C:
			due = true
		}
		if now := versionOf(file); !now.same(seen) {
			seen = now
			seen.watch(w, file)
			settled.Reset(settleTime)
		} else if due {
			_ = l.Reload() // which logs and keeps its error
		}
	}
}

// version identifies what a path leads to. It is zero while that is nothing.
type version struct {
	target string
	info   os.FileInfo
}

func versionOf(file string) version {
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return version{}
	}
	info, _ := os.Stat(target)
	return version{target, info}
}

func (v version) same(o version) bool {
	if v.info == nil || o.info == nil {
		return v.info == o.info
	}
	return os.SameFile(v.info, o.info) && v.info.ModTime().Equal(o.info.ModTime()) &&
		v.info.Size() == o.info.Size() && v.info.Mode() == o.info.Mode()
}

// watch asks for events on directories, since a watch on a file ends when an editor replaces it.
// Polling covers any that cannot be watched.
func (v version) watch(w *fsnotify.Watcher, file string) {
	if w == nil {
		return
	}
	_ = w.Add(filepath.Dir(file))
	if v.target != "" {
		_ = w.Add(filepath.Dir(v.target))
	}
}
