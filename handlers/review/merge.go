package review

import (
	"context"
	"errors"
	"time"

	"minh/forge"
	"minh/handlers/project"
	"minh/handlers/store"
	"minh/rules"
)

// merge returns when to try again, if the forge said no.
func (m *watched) merge(ctx context.Context, pen project.Pen, d rules.GateDecision) (again time.Time, _ error) {
	head := d.MR.Head
	if err := m.intend(ctx, rules.Merge, m.record.Gate.Reviews[head].Reason); err != nil {
		return again, err
	}
	answer := pen.Write(ctx, func(w forge.Writer) error { return w.Merge(ctx, m.mr.Number, head) })
	if answer == nil {
		m.mr.State = forge.MRMerged
		return again, m.wrapUp(ctx, &pen)
	}
	diff, _ := m.diffs.get(d.MR)
	no, refused := refusalOf(answer, diff.Base)
	if !refused {
		return again, answer
	}
	err := m.save(ctx, func(r *store.Issue) error {
		now := time.Now().UTC()
		final := no.count(&r.Watch.Refusals, now)
		again = now.Add(mergePause(r.Watch.Refusals.Total))
		if review, ok := r.Gate.Reviews[head]; ok && final {
			review.Refusal = m.Config.Redact(answer.Error())
			r.Gate.Reviews[head], again = review, now
			dropIntent(&r.Watch)
		}
		return nil
	})
	return again, err
}

// refusal is one cause for which a forge says no, and how often and for how long it must give that cause in
// a row before that is its last word. The count keeps a pause or a restart from using up the time, and the
// time a burst of events the count.
type refusal struct {
	cause string
	tries int
	time  time.Duration
}

// mostRefusals ends the tries whatever their causes, after about an hour.
const mostRefusals = 200

// refusalOf reports false for a failure that is no answer, such as an outage. base is where the target branch is.
func refusalOf(err error, base string) (_ refusal, refused bool) {
	switch {
	case errors.Is(err, forge.ErrNotReady), errors.Is(err, forge.ErrHeadMoved):
		// Each commit to the target branch has the forge start its check again.
		return refusal{"checking against " + base, 10, 2 * time.Minute}, true
	case errors.Is(err, forge.ErrDenied), errors.Is(err, forge.ErrRefused):
		return refusal{"refused", 4, 3 * time.Second}, true
	}
	return refusal{}, false
}

// count adds the refusal to those before it, and reports whether it is the last word.
func (no refusal) count(r *store.Refusals, now time.Time) (final bool) {
	if r.Cause != no.cause {
		r.Cause, r.InARow, r.Since = no.cause, 0, now
	}
	r.Total++
	r.InARow++
	return r.InARow >= no.tries && now.Sub(r.Since) >= no.time || r.Total >= mostRefusals
}

// mergePause doubles from half a second to sixteen.
func mergePause(refusals int) time.Duration { return 250 * time.Millisecond << min(refusals, 6) }
