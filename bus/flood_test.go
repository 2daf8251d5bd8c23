package bus_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"minh/bus"
	"minh/bus/bustest"
)

func TestAFloodedGroupSharesCallsAndAQuietOneDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := bustest.Embedded(t)
		var got tally
		consume(t, b, "c", got.handle)
		send := func(group, key string) {
			check(t, b.Publish(t.Context(), group, key))
			time.Sleep(5 * time.Millisecond)
		}
		for range 1000 {
			send("loud", "k")
		}
		if calls := len(got.of("loud", "k")); calls > 110 {
			t.Errorf("1,000 hints in five seconds made %d calls", calls)
		}
		if send("quiet", "k"); len(got.of("quiet", "k")) != 1 {
			t.Error("the quiet group had to wait")
		}

		send("loud", "last")
		time.Sleep(3 * time.Second)
		send("loud", "later")
		if last, later := len(got.of("loud", "last")), len(got.of("loud", "later")); last != 1 || later != 1 {
			t.Errorf("the flood's last hint came %d times, and one after the flood at once %d times", last, later)
		}
	})
}

// Each handler stands for a consumer of the shared view, which reads again only for a batch that is newer than its last read.
func TestAWideFloodCostsEachGroupOneReadInFourSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const groups = 60
		b := bustest.Embedded(t)
		var mu sync.Mutex
		readAt, reads := map[string]uint64{}, 0
		for i := range 3 {
			consume(t, b, fmt.Sprint("c", i), func(_ context.Context, batch bus.Batch) error {
				mu.Lock()
				if readAt[batch.Group] < batch.Seq {
					readAt[batch.Group] = b.Seen()
					reads++
				}
				mu.Unlock()
				time.Sleep(time.Duration(i) * 300 * time.Millisecond)
				return nil
			})
		}
		flood := func(length time.Duration) int {
			for range length / (150 * time.Millisecond) {
				var senders sync.WaitGroup
				for group := range groups {
					senders.Go(func() { check(t, b.Publish(t.Context(), fmt.Sprint(group), "k")) })
				}
				senders.Wait()
				time.Sleep(150 * time.Millisecond)
			}
			mu.Lock()
			defer mu.Unlock()
			return reads
		}
		before := flood(6 * time.Second)
		// A group whose turn falls just on either end may be counted once more or less.
		if got := flood(12*time.Second) - before; got < 3*groups-3 || got > 3*groups+3 {
			t.Errorf("twelve seconds took %d reads, want about %d", got, 3*groups)
		}
	})
}
