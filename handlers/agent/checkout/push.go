package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// MaxBundle is the size of the largest bundle, in bytes.
const MaxBundle = 50 << 20

// Push moves a branch from expect, or from nothing if that is empty, to commit. A branch that is
// already at commit is success, and one that is anywhere else is ErrMoved. See also ErrRejected.
func (m *Mirror) Push(ctx context.Context, commit, branch, expect string) error {
	ref, err := branchRef(branch)
	if err := cmp.Or(err, checkCommits(commit, cmp.Or(expect, commit))); err != nil {
		return err
	}
	lock, err := m.use(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	push := m.online("push", "--porcelain", "--force-with-lease="+ref+":"+expect, "--", m.remote.URL, commit+":"+ref)
	out, err := push.output(ctx)
	if err == nil {
		return nil
	}
	// The reply may have been lost, and servers word a lost race in many ways. The branch tells.
	tip, tipErr := m.Tip(ctx, branch)
	known := tipErr == nil || errors.Is(tipErr, ErrNoBranch)
	_, reason, rejected := strings.Cut(out, "[remote rejected]")
	switch {
	case tip == commit:
		return nil
	case known && tip != expect, strings.Contains(out, "[rejected] (stale info)"):
		return fmt.Errorf("%w: %s", ErrMoved, branch)
	case rejected:
		reason, _, _ = strings.Cut(reason, "\n")
		return fmt.Errorf("%w %s: %w", ErrRejected, push.redact(reason, false), err)
	case said(err, "returned error: 403", "returned error: 413"):
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	return err
}

// Bundle packs a change up for Unbundle. Past MaxBundle it returns ErrTooLarge.
func (m *Mirror) Bundle(ctx context.Context, c Change) ([]byte, error) {
	if err := checkCommits(c.Commit); err != nil {
		return nil, err
	}
	lock, err := m.use(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	create := m.git("bundle", "create", "--quiet", "-", workRefs+"/"+c.Commit, "--not", c.Commit+"^@")
	create.limit = MaxBundle
	out, err := create.output(ctx)
	if err != nil {
		return nil, err
	}
	return []byte(out), nil
}

// Unbundle takes in what Bundle made, here or on another replica, so that it can be pushed. The
// change's parents must have been fetched: for a merge, both branches.
func (m *Mirror) Unbundle(ctx context.Context, data []byte) error {
	if len(data) > MaxBundle {
		return fmt.Errorf("%w: a bundle may have %d MiB", ErrTooLarge, MaxBundle>>20)
	}
	lock, err := m.use(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	unbundle := m.git("bundle", "unbundle", "/dev/stdin")
	unbundle.stdin = bytes.NewReader(data)
	out, err := unbundle.output(ctx)
	commit, _, _ := strings.Cut(out, " ")
	if err := cmp.Or(err, checkCommits(commit)); err != nil {
		return err
	}
	return m.pin(commit)
}
