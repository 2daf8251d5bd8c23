package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneRuntime fits Go's defaults to the service until ctx ends. GOMAXPROCS and GOGC win where they are set.
func tuneRuntime(ctx context.Context) {
	// A thread that waits for a sync keeps its processor for a while. With few, that stalls intake.
	if least := 4; os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < least {
		runtime.GOMAXPROCS(least)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		metrics.Read(live)
		if now := gcPercent(live[0].Value.Uint64()); now != percent {
			percent = now
			debug.SetGCPercent(percent)
		}
	}
}

// gcPercent lets garbage fill the heap up to a modest size. A larger heap is cache, which would otherwise be paid for twice.
func gcPercent(live uint64) int {
	const modest, least = 128 << 20, 15
	return min(100, max(least, int(100*modest/max(live, 1<<20))-100))
}
