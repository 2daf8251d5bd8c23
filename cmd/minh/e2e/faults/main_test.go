// Package faults tries to make the built binary lose something, or do something twice.
package faults

import (
	"flag"
	"log"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"minh/cmd/minh/internal/rig"
	"minh/handlers/agent/sandbox"
)

var (
	shared rig.Rig

	soak = flag.Bool("soak", false, "run the long tests")
	seed = flag.Uint64("seed", 1, "the seed of the workload and the faults; 0 picks one")
)

func TestMain(m *testing.M) {
	sandbox.Main() // one test runs agents from this process
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	if flag.Parse(); *seed == 0 {
		*seed = rand.Uint64()
	}
	if err := shared.Run(m); err != nil {
		log.Fatal(err)
	}
}

// soaking skips a long test, unless it was asked for.
func soaking(t *testing.T) *testing.T {
	if !*soak {
		t.Skip("needs -soak")
	}
	return t
}

// dice is one stream of seeded choices, so that each part's do not depend on how often another chose.
type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func newDice(stream uint64) *dice { return &dice{rand: rand.New(rand.NewPCG(*seed, stream))} }

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(n)
}

func (d *dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(d.roll(int(longest.Milliseconds()))) * time.Millisecond
}

// tally counts things by name.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

// add returns the count before it.
func (t *tally) add(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
	return t.counts[name] - 1
}

func (t *tally) of(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[name]
}
