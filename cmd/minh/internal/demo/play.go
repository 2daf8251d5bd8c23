package demo

import (
	"context"
	"sync"
	"time"

	"minh/cmd/minh/internal/term"
	"minh/handlers/ops"
)

// Service is the minh that looks after a world.
type Service interface {
	ops.Operator
	Follow(ctx context.Context, after uint64, fn func(ops.Event) error) error
}

// openingBeat paces the first area's scenes, so that there is soon something of every kind to see.
const openingBeat = 250 * time.Millisecond

// Play starts a scene on every beat, and tells out what happens. It returns when the story is over,
// when the day's budget is nearly gone, when out cannot be written to, or when ctx ends.
func (w *World) Play(ctx context.Context, service Service, out *term.Printer, beat time.Duration) {
	var playing sync.WaitGroup
	defer playing.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	n := &narrator{out: out, mute: end}
	playing.Go(func() { _ = service.Follow(ctx, 0, n.event) }) // it ends with ctx

	for i, area := range areas() {
		pause := beat
		if i == 0 {
			pause = min(beat, openingBeat)
		}
		for _, scene := range scenes() {
			playing.Go(func() {
				s := &stage{World: w, ctx: ctx, service: service, narrator: n, area: area}
				if scene(s); s.err != nil && ctx.Err() == nil {
					n.say(term.Dim, "demo", "", "a scene was cut short: "+s.err.Error())
				}
			})
			if sleep(ctx, pause) != nil {
				return
			}
		}
		if nearlySpent(ctx, service) {
			return
		}
	}
}

func nearlySpent(ctx context.Context, service Service) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // a busy service must not hold up the story
	defer cancel()
	status, err := service.Status(ctx)
	return err == nil && status.Spend.SpentUSD > 0.8*status.Spend.LimitUSD
}
