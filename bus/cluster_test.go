package bus_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"minh/bus"
	"minh/bus/bustest"
	"minh/config"
)

// replicas opens three buses at once.
func replicas(t *testing.T, c *bustest.Cluster) []*bus.Bus {
	buses := make([]*bus.Bus, 3)
	var wg sync.WaitGroup
	for i := range buses {
		wg.Go(func() { buses[i] = must(bus.Open(t.Context(), c.Config(), "", logTo(t))) })
	}
	wg.Wait()
	for _, b := range buses {
		t.Cleanup(func() { check(t, b.Close()) })
	}
	return buses
}

func TestReplicasAgree(t *testing.T) {
	t.Parallel()
	buses, ctx := replicas(t, bustest.NewCluster(t, 3)), t.Context()
	var tables []*bus.Table[int]
	var windows []*bus.Windows
	for _, b := range buses {
		tables, windows = append(tables, counters(t, b)), append(windows, must(bus.OpenWindows(ctx, b, "w")))
	}
	m := must(tables[0].Mirror(ctx, nil))

	for i := range 200 {
		check(t, tables[i%3].Put(ctx, "fresh", i))
		if n, _, err := tables[(i+1)%3].Get(ctx, "fresh"); n != i || err != nil {
			t.Fatalf("wrote %d and read %d, %v", i, n, err)
		}
	}
	flood(t, 90, func(i int) error { _, err := tables[i%3].Update(ctx, "raced", increment); return err })
	check(t, tables[1].Delete(ctx, "fresh"))
	eventually(t, "the mirror", func() bool { return maps.Equal(maps.Collect(m.All()), map[string]int{"raced": 90}) })

	for round := range 25 {
		claims, leases := make(chan *bus.Claim, 9), make(chan *bus.Lease, 9)
		flood(t, 9, func(i int) error {
			claim, err := windows[i%3].Take(ctx, "k", time.Now(), time.Hour)
			if err == nil {
				claims <- claim
			} else if _, taken := errors.AsType[*bus.Taken](err); !taken {
				return err
			}
			lease, err := buses[i%3].Acquire(ctx, "k")
			if err == nil {
				leases <- lease
			} else if _, held := errors.AsType[*bus.Held](err); !held {
				return err
			}
			return nil
		})
		if len(claims) != 1 || len(leases) != 1 {
			t.Fatalf("round %d had %d claims and %d leases", round, len(claims), len(leases))
		}
		check(t, (<-claims).Release(ctx))
		(<-leases).Release()
	}
}

func TestLosingTheLeader(t *testing.T) {
	t.Parallel()
	c, ctx := bustest.NewCluster(t, 3), t.Context()
	buses := replicas(t, c)
	var got tally
	for _, b := range buses {
		consume(t, b, "c", got.handle)
	}
	table, l := counters(t, buses[0]), activity(t, buses[0])
	m, records := must(counters(t, buses[1]).Mirror(ctx, nil)), follow(t, activity(t, buses[2]), 0)
	check(t, buses[0].Schedule(ctx, "c", "g", time.Now().Add(2*time.Second), "scheduled"))

	var written []string
	var rounds atomic.Int64
	stop := background(t, func(running context.Context) error {
		for ; running.Err() == nil; rounds.Add(1) {
			key := strconv.Itoa(len(written))
			// Calls ride out an election, but on a busy machine there may be several.
			eventually(t, "a write", func() bool {
				_, appended := l.Append(ctx, "k", key, []byte(key))
				_, updated := table.Update(ctx, "n", func(n *int) error {
					if *n > len(written) {
						return bus.Unchanged
					}
					return increment(n)
				})
				return errors.Join(appended, updated, buses[0].Publish(ctx, "g", key)) == nil
			})
			written = append(written, key)
		}
		return nil
	})
	progress := func() {
		from := rounds.Load()
		eventually(t, "more writes", func() bool { return rounds.Load() > from+20 })
	}
	progress()
	stopped := c.StopLeader()
	progress()
	c.Start(stopped)
	progress()
	stop()

	records.await(t, written...)
	eventually(t, "every key", func() bool { return got.size() == len(written)+1 })
	eventually(t, "the mirror", func() bool { n, _ := m.Get("n"); return n == len(written) })
}

func TestServerAwayAndWiped(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 3} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			t.Parallel()
			c, ctx := bustest.NewCluster(t, n), t.Context()
			b := hasty(t, c.Config(), 5*time.Second)
			var got tally
			consume(t, b, "c", got.handle)
			table, l := counters(t, b), activity(t, b)
			m, records := must(table.Mirror(ctx, nil)), follow(t, l, 0)
			check(t, table.Put(ctx, "old", 1))
			must(l.Append(ctx, "k", "", []byte("old")))
			records.await(t, "old")
			lease := must(b.Acquire(ctx, "k"))
			defer lease.Release()
			ready := func() bool { return b.Ready(ctx) == nil }

			for i := range n {
				c.Stop(i)
			}
			eventually(t, "not ready", func() bool { return !ready() })
			if b.Publish(ctx, "g", "refused") == nil {
				t.Error("published with no server")
			}
			lost(t, lease)
			for i := range n {
				c.Start(i)
			}
			eventually(t, "ready", ready)
			check(t, b.Publish(ctx, "g", "back"))
			got.await(t, "g", "back")

			seen := b.Seen()
			c.Wipe()
			eventually(t, "a write", func() bool { return b.Publish(ctx, "g", "wiped") == nil })
			got.await(t, "g", "wiped")
			check(t, table.Put(ctx, "new", 1))
			must(l.Append(ctx, "k", "", []byte("new")))
			records.await(t, "old", "new")
			eventually(t, "the mirror", func() bool { return maps.Equal(maps.Collect(m.All()), map[string]int{"new": 1}) })
			if b.Seen() <= seen || len(got.of("g", "refused")) > 0 {
				t.Errorf("seen went from %d to %d; the refused write came %d times", seen, b.Seen(), len(got.of("g", "refused")))
			}
		})
	}
}

// lossyProxy forwards to a server, and when armed cuts the connection in place of the next reply.
func lossyProxy(t *testing.T, target string, armed *atomic.Bool) string {
	u := must(url.Parse(target))
	server, l := u.Host, must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			upstream := must(net.Dial("tcp", server))
			go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
			go func() {
				defer client.Close()
				for buf := make([]byte, 1<<16); ; {
					n, err := upstream.Read(buf)
					if err != nil || armed.Swap(false) {
						return
					}
					_, _ = client.Write(buf[:n])
				}
			}()
		}
	}()
	u.Host = l.Addr().String()
	return u.String()
}

func TestLostReplyAppliesAnUpdateOnce(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	cfg := config.NATS{URL: config.Secret(lossyProxy(t, bustest.NewCluster(t, 1).URL(), &armed))}
	table := counters(t, hasty(t, cfg, time.Minute))
	must(table.Update(t.Context(), "spend", func(n *int) error {
		armed.Store(*n == 0)
		return increment(n)
	}))
	if n, _, err := table.Get(t.Context(), "spend"); n != 1 || err != nil || armed.Load() {
		t.Errorf("one increment made %d, %v", n, err)
	}
}
