package bus_test

import (
	"testing"
	"testing/synctest"
	"time"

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
