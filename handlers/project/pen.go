package project

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"minh/bus"
	"minh/config"
	"minh/forge"
)

// Pen is the only way to write to a project. It holds an issue's lease, and before each write it
// proves that it still does and that minh is not paused.
type Pen struct {
	project *Project
	lease   *bus.Lease
	client  forge.Client
	// finishing lets through the writes of a bounce that began before a pause.
	finishing bool
}

// ErrBusy means that a task or another write holds the issue's lease.
var ErrBusy = errors.New("another task or write holds the issue")

// Pen takes an issue's lease, or returns ErrBusy. Use the returned context, which ends if the lease is lost.
func (p *Project) Pen(ctx context.Context, issue int) (Pen, context.Context, error) {
	lease, err := p.Store.LockIssue(ctx, p.Ref(issue))
	if _, held := errors.AsType[*bus.Held](err); held {
		err = ErrBusy
	}
	if err != nil {
		return Pen{}, ctx, err
	}
	return Pen{project: p, lease: lease, client: p.host.client}, lease.Context(), nil
}

// PenSoon is Pen, and waits a moment for a write that is under way.
func (p *Project) PenSoon(ctx context.Context, issue int) (Pen, context.Context, error) {
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		pen, held, err := p.Pen(ctx, issue)
		if !errors.Is(err, ErrBusy) || pause > 200*time.Millisecond {
			return pen, held, err
		}
		time.Sleep(pause)
	}
}

// Release gives the lease back. A second call does nothing.
func (w Pen) Release() { w.lease.Release() }

// As returns a pen that writes as an agent's account, if it has a token.
func (w Pen) As(agent config.Agent) Pen {
	w.client = w.project.client(agent)
	return w
}

// Finishing returns a pen that a pause does not stop.
func (w Pen) Finishing() Pen {
	w.finishing = true
	return w
}

// Check returns nil if a write may be made now.
func (w Pen) Check(ctx context.Context) error {
	if !w.finishing {
		if err := w.project.Store.MayWrite(ctx); err != nil {
			return err
		}
	}
	return w.lease.Check(ctx)
}

// Write makes one write.
func (w Pen) Write(ctx context.Context, write func(forge.Writer) error) error {
	if err := w.Check(ctx); err != nil {
		return err
	}
	return write(w.client.Repo(w.project.Path))
}

// Say leaves exactly one comment with this marker and body, however often it is called. It takes
// over a comment that has one of the former markers.
func (w Pen) Say(ctx context.Context, on forge.Target, marker, body string, former ...string) error {
	me, err := w.client.Me(ctx)
	if err != nil {
		return err
	}
	comments, err := w.project.Repo.Comments(ctx, on)
	if err != nil {
		return err
	}
	body = forge.Marked(w.project.Config.Redact(body), marker)
	for _, c := range comments {
		if !strings.EqualFold(c.Author, me) || !slices.ContainsFunc(append(former, marker), func(m string) bool { return forge.IsMarked(c.Body, m) }) {
			continue
		}
		if strings.TrimSpace(c.Body) == body {
			return nil
		}
		return w.Write(ctx, func(f forge.Writer) error { return f.EditComment(ctx, on, c.ID, body) })
	}
	return w.Write(ctx, func(f forge.Writer) error {
		_, err := f.Comment(ctx, on, body)
		return err
	})
}

// SetStatus keeps the issue's one status comment current.
func (w Pen) SetStatus(ctx context.Context, issue int, text string) error {
	return w.Say(ctx, forge.IssueTarget(issue), "status", text)
}

// Close closes an issue or MR.
func (w Pen) Close(ctx context.Context, t forge.Target) error {
	return w.Write(ctx, func(f forge.Writer) error { return f.Close(ctx, t) })
}

// Digest is a short name for some text, fit for a marker or a key.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// Quote makes a stranger's or a model's text into a block quote that does nothing.
func Quote(text string) string {
	return "> " + strings.ReplaceAll(forge.Inert(strings.TrimSpace(text)), "\n", "\n> ")
}
