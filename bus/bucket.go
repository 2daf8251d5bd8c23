package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const bucketMaxBytes = 256 << 20

// bucket is a NATS KV bucket, used through its stream. The client's KV type reads from followers,
// and cannot set a TTL in a compare-and-set.
type bucket struct {
	*stream
	name   string
	prefix string

	mu        sync.Mutex
	listeners []func(entry)
}

// entry is a key at one revision. Revision 0 means that nothing is stored, not even a marker.
type entry struct {
	key   string
	value json.RawMessage // nil if absent
	rev   uint64
	at    time.Time
}

// envelope is the stored form of an entry. It repeats the key because a long one is hashed in the subject.
type envelope struct {
	Version int             `json:"v"`
	Key     []byte          `json:"key"`
	Value   json.RawMessage `json:"value,omitempty"`
}

// openBucket returns the same bucket for the same name, so that a mirror hears of all local writes.
func (b *Bus) openBucket(ctx context.Context, name string, maxAge time.Duration) (*bucket, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	prefix := "$KV.minh-" + name + "."
	s, err := b.openStream(ctx, jetstream.StreamConfig{
		Name:              "KV_minh-" + name,
		Subjects:          []string{prefix + ">"},
		MaxMsgsPerSubject: 1,
		MaxAge:            maxAge,
		MaxBytes:          bucketMaxBytes,
		Discard:           jetstream.DiscardNew, // a full bucket refuses writes, and forgets nothing
		AllowMsgTTL:       true,
		AllowRollup:       true,
		DenyDelete:        true,
	}, false)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if k := b.buckets[name]; k == nil || k.cfg.MaxAge != maxAge {
		b.buckets[name] = &bucket{stream: s, name: name, prefix: prefix}
	}
	return b.buckets[name], nil
}

func decodeEntry(data []byte, rev uint64, at time.Time) (entry, error) {
	var env envelope
	err := json.Unmarshal(data, &env)
	// A newer format need not fit the envelope, and its version is the better explanation.
	if err == nil || env.Version > formatVersion {
		err = checkFormat(env.Version)
	}
	return entry{key: string(env.Key), value: env.Value, rev: rev, at: at}, err
}

func (k *bucket) get(ctx context.Context, key string) (entry, error) {
	msg, err := k.last(ctx, k.prefix+token(key))
	if err != nil || msg == nil {
		return entry{key: key}, k.explain("read", key, err)
	}
	e, err := decodeEntry(msg.Data, msg.Sequence, msg.Time)
	return e, k.explain("read", key, err)
}

// write is a change to one key.
type write struct {
	key    string
	value  json.RawMessage // nil deletes
	expect *uint64         // the revision to replace, or nil for any
	ttl    time.Duration   // 0 leaves it to the bucket
}

// put returns the new revision. Its error matches errConflict if the expected one is not the latest.
func (k *bucket) put(ctx context.Context, w write) (uint64, error) {
	data, err := json.Marshal(envelope{Version: formatVersion, Key: []byte(w.key), Value: w.value})
	if err != nil {
		return 0, k.explain("write", w.key, err)
	}
	msg := &nats.Msg{Subject: k.prefix + token(w.key), Data: data, Header: nats.Header{}}
	if w.value == nil {
		msg.Header.Set("KV-Operation", "DEL")
		w.ttl = k.bus.timing.marker
	}
	if w.ttl > 0 {
		msg.Header.Set(jetstream.MsgTTLHeader, w.ttl.String())
	}
	if w.expect != nil {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(*w.expect, 10))
	}
	rev, err := k.publish(ctx, msg)
	if err != nil {
		return 0, k.explain("write", w.key, err)
	}
	k.tell(entry{key: w.key, value: w.value, rev: rev, at: time.Now()})
	return rev, nil
}

// swap calls attempt with the key's latest entry until it returns something other than errConflict.
func (k *bucket) swap(ctx context.Context, key string, attempt func(context.Context, entry) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		e, err := k.get(ctx, key)
		if err != nil {
			return err
		}
		if err := attempt(ctx, e); !errors.Is(err, errConflict) {
			return err
		}
		if !sleep(ctx, rand.N(pause)) {
			return k.explain("write", key, fmt.Errorf("other writers kept getting there first: %w", ctx.Err()))
		}
	}
}

func (k *bucket) listen(listener func(entry)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, listener)
}

func (k *bucket) tell(e entry) {
	k.mu.Lock()
	listeners := k.listeners
	k.mu.Unlock()
	for _, listener := range listeners {
		listener(e)
	}
}

func (k *bucket) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.100q in %s: %w", verb, key, k.name, err)
}

// decodeValue returns the zero value for an entry that is absent.
func decodeValue[T any](k *bucket, e entry) (v T, err error) {
	if e.value != nil {
		err = k.explain("decode", e.key, json.Unmarshal(e.value, &v))
	}
	return v, err
}

// putValue is put for a value that has yet to be encoded.
func putValue[T any](ctx context.Context, k *bucket, w write, v T) (rev uint64, err error) {
	if w.value, err = json.Marshal(&v); err != nil {
		return 0, k.explain("encode", w.key, err)
	}
	return k.put(ctx, w)
}
