// Package bench measures the built binary from outside, with default durability and all consumers
// running. Each benchmark runs once, and adds its figures to a table that is printed at the end.
package bench

import (
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"minh/cmd/minh/internal/rig"
)

var (
	shared rig.Rig
	table  = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
)

func TestMain(m *testing.M) {
	if err := shared.Run(m); err != nil {
		log.Fatal(err)
	}
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}

// report adds a row: what was measured, the figure, its baseline from the same run, and its goal.
func report(what, figure, baseline string, g goal) {
	verdict := map[bool]string{true: "met", false: "MISSED"}[g.met]
	if g.text == "" {
		verdict = ""
	}
	fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", what, figure, baseline, g.text, verdict)
}

type goal struct {
	text string
	met  bool
}

func atMost[T int | time.Duration](value, limit T) goal {
	return goal{fmt.Sprintf("at most %v", limit), value <= limit}
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

type samples []time.Duration

func (s samples) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1))]
}

func (s samples) median() time.Duration { return s.quantile(0.5) }

// timed runs f n times.
func timed(n int, f func()) (s samples) {
	for range n {
		start := time.Now()
		f()
		s = append(s, time.Since(start))
	}
	return s
}

// next waits for a value.
func next[T any](b *testing.B, what string, c <-chan T) (v T) {
	b.Helper()
	select {
	case v = <-c:
	case <-time.After(rig.Patience):
		b.Fatalf("gave up waiting for %s", what)
	}
	return v
}

// offer sends a value unless nobody has taken the last one.
func offer[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}

func drain[T any](c <-chan T) {
	for len(c) > 0 {
		<-c
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
