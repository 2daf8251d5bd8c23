package faults

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"minh/cmd/minh/internal/rig"
)

// courier takes each delivery from the forge, and drops, delays, repeats or replays it. Delays reorder.
type courier struct {
	*trial
	dice *dice

	pastMu sync.Mutex
	past   []delivery
}

type delivery struct {
	header http.Header
	body   []byte
}

func newCourier(x *trial) *courier { return &courier{trial: x, dice: newDice(2)} }

func (c *courier) intercept(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	body, err := io.ReadAll(r.Body)
	if w.WriteHeader(http.StatusAccepted); err != nil {
		return
	}
	d := delivery{r.Header.Clone(), body}
	c.counts.add("sent")
	if !c.stormy.Load() {
		c.carry(d, 0)
		return
	}
	switch c.dice.roll(10) {
	case 0:
		c.counts.add("dropped")
	case 1, 2:
		c.carry(d, c.dice.upTo(5*time.Second))
	case 3, 4:
		for range 2 + c.dice.roll(3) {
			c.carry(d, c.dice.upTo(time.Second))
		}
	default:
		c.carry(d, 0)
	}
	c.pastMu.Lock()
	c.past = append(c.past, d)
	c.pastMu.Unlock()
}

// replay sends an old delivery again, long after it was true.
func (c *courier) replay() {
	c.pastMu.Lock()
	defer c.pastMu.Unlock()
	if c.stormy.Load() && len(c.past) > 0 {
		c.carry(c.past[c.dice.roll(len(c.past))], 0)
	}
}

// carry tries again for a while if minh is down, as a proxy in front of it might.
func (c *courier) carry(d delivery, delay time.Duration) {
	c.spawn(func() {
		for tries := 0; tries < 4 && c.sleep(delay); tries, delay = tries+1, time.Second {
			if c.post(d) == http.StatusAccepted {
				c.counts.add("deliveries")
				return
			}
		}
	})
}

// post returns minh's answer, or 0.
func (x *trial) post(d delivery) int {
	s, ok := x.running()
	if !ok {
		return 0
	}
	ctx, cancel := context.WithTimeout(x.ctx, 20*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/webhooks/main", bytes.NewReader(d.body))
	if err != nil {
		return 0
	}
	req.Header = d.header.Clone()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// push is a delivery, in the forms of both forges at once, that tells of a push to a branch.
func (x *trial) push(branch string) delivery {
	body := fmt.Appendf(nil, `{"object_kind": "push", "ref": "refs/heads/%s", "repository": {"full_name": %[2]q}, "project": {"path_with_namespace": %[2]q}}`,
		branch, x.Path())
	mac := hmac.New(sha256.New, []byte(rig.HookSecret))
	mac.Write(body)
	return delivery{http.Header{
		"X-Gitea-Event": {"push"}, "X-Gitea-Signature": {hex.EncodeToString(mac.Sum(nil))}, "X-Gitlab-Token": {rig.HookSecret},
	}, body}
}

// sendCanary sends a delivery that is like no other. Sweeps would hide the loss of a real one, so
// the checker looks for these in the store.
func (x *trial) sendCanary() {
	if x.settling.Load() {
		return
	}
	branch := fmt.Sprint("canary-", x.counts.add("canaries sent"))
	if x.post(x.push(branch)) == http.StatusAccepted {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.canaries = append(x.canaries, branch)
	}
}
