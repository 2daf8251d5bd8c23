package checkout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"minh/forge"
	"minh/rules"
)

// MaxPatch is the size of the largest patch, in bytes.
const MaxPatch = 1 << 20

var _ rules.Git = (*Mirror)(nil)

// Inspect measures mr.Head against the present tip of mr.Base. If the MR's branch is gone or at another
// commit it returns forge.ErrHeadMoved.
func (m *Mirror) Inspect(ctx context.Context, mr forge.MR) (rules.Diff, error) {
	base, err := m.fetchMR(ctx, mr)
	if err != nil {
		return rules.Diff{}, err
	}
	return m.measured(ctx, base, mr.Head)
}

// Measure is Inspect against a commit of mr.Base that Fetch returned. It fetches only if the mirror lacks mr.Head.
func (m *Mirror) Measure(ctx context.Context, mr forge.MR, base string) (rules.Diff, error) {
	if head, err := m.fetched(mr.Branch); err != nil || head != mr.Head || mr.Fork {
		return m.Inspect(ctx, mr)
	}
	return m.measured(ctx, base, mr.Head)
}

// Changes lists the files that differ between two commits that were fetched.
func (m *Mirror) Changes(ctx context.Context, from, to string) ([]rules.FileChange, error) {
	lock, err := m.use(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	changes, err := m.compare(ctx, from, to)
	return changes.files, err
}

// measured is measure through the cache.
func (m *Mirror) measured(ctx context.Context, base, head string) (_ rules.Diff, err error) {
	key := diffKey{base, head}
	diff, known := m.store.diffs.get(key)
	if !known {
		if diff, err = m.measure(ctx, base, head); err != nil {
			return rules.Diff{}, err
		}
		m.store.diffs.put(key, diff)
	}
	diff.Files = slices.Clone(diff.Files)
	return diff, nil
}

// fetchMR returns the tip of the MR's base.
func (m *Mirror) fetchMR(ctx context.Context, mr forge.MR) (string, error) {
	if mr.Fork {
		return "", errors.New("the branch is in a fork, which minh does not fetch")
	}
	tips, err := m.fetch(ctx, mr.Branch, mr.Base)
	switch {
	case errors.Is(err, missingBranch(mr.Branch)):
		return "", fmt.Errorf("%w: %w", forge.ErrHeadMoved, err)
	case err != nil:
		return "", err
	case tips[0] != mr.Head:
		return "", fmt.Errorf("%w: %s is at %s", forge.ErrHeadMoved, mr.Branch, tips[0])
	}
	return tips[1], nil
}

func (m *Mirror) measure(ctx context.Context, base, head string) (rules.Diff, error) {
	lock, err := m.use(ctx)
	if err != nil {
		return rules.Diff{}, err
	}
	defer lock.Close()

	fork, err := m.git("merge-base", base, head).line(ctx)
	if saidNo(err) { // no common history, which is never minh's doing
		return rules.Diff{Base: base, Foreign: true, Conflict: true}, nil
	} else if err != nil {
		return rules.Diff{}, err
	}
	changes, err := m.compare(ctx, fork, head)
	if err != nil {
		return rules.Diff{}, err
	}
	diff := rules.Diff{Base: base, Files: changes.files}
	committers, err := m.git("rev-list", "--no-commit-header", "--format=%cn <%ce>", head, "^"+base, "--").output(ctx)
	if err != nil {
		return rules.Diff{}, err
	}
	for committer := range strings.Lines(committers) {
		diff.Foreign = diff.Foreign || committer != Committer+" <"+CommitterEmail+">\n"
	}
	if fork != base {
		merged, err := m.merge(ctx, head, base)
		if err != nil {
			return rules.Diff{}, err
		}
		diff.Conflict = !merged.clean
	}
	return diff, nil
}

// Patch is the diff that Inspect measures, as text. It fetches only if Inspect has not. Past MaxPatch it
// returns ErrTooLarge, never a part: nobody can approve what was cut off.
func (m *Mirror) Patch(ctx context.Context, mr forge.MR) (string, error) {
	head, _ := m.fetched(mr.Branch)
	base, err := m.fetched(mr.Base)
	if err != nil || head != mr.Head || head == "" {
		if base, err = m.fetchMR(ctx, mr); err != nil {
			return "", err
		}
	}
	lock, err := m.use(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	fork, err := m.git("merge-base", base, mr.Head).line(ctx)
	if err != nil {
		return "", err
	}
	patch := m.diffTree(fork, mr.Head, "--patch")
	patch.limit = MaxPatch
	return patch.output(ctx)
}

const maxCachedFiles = 20000

type diffKey struct{ base, head string }

// diffCache remembers measurements, which never go stale. When it is full it starts again.
type diffCache struct {
	mu    sync.Mutex
	diffs map[diffKey]rules.Diff
	size  int
}

func (c *diffCache) get(key diffKey) (rules.Diff, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	diff, ok := c.diffs[key]
	return diff, ok
}

func (c *diffCache) put(key diffKey, diff rules.Diff) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.diffs == nil || c.size > maxCachedFiles {
		c.diffs, c.size = map[diffKey]rules.Diff{}, 0
	}
	c.diffs[key] = diff
	c.size += 1 + len(diff.Files)
}
