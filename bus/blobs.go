package bus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	chunkSize = 256 << 10
	// messageOverhead is more than a chunk's subject and headers take up in the store.
	messageOverhead = 1 << 10
)

// ErrNoBlob is the error for a blob that was never stored, or is no longer kept.
var ErrNoBlob = errors.New("no such blob")

// Blobs stores large values by name, as chunks followed by a manifest. Unlike the client's object
// store, which refuses writes when it is full, it lets the oldest go.
type Blobs struct {
	stream *stream
	prefix string
}

type manifest struct {
	Subject string   `json:"subject"`
	Chunks  []uint64 `json:"chunks"`
}

// OpenBlobs opens a blob store, creating it if need be.
func OpenBlobs(ctx context.Context, b *Bus, name string, maxAge time.Duration, maxBytes int64) (*Blobs, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if maxBytes <= 0 {
		return nil, fmt.Errorf("the blob store %s needs a size limit", name)
	}
	prefix := "minh.blob." + name + "."
	s, err := b.openStream(ctx, jetstream.StreamConfig{
		Name:        "MINH_BLOBS_" + name,
		Subjects:    []string{prefix + ">"},
		MaxAge:      maxAge,
		MaxBytes:    maxBytes,
		AllowRollup: true,
	}, false)
	if err != nil {
		return nil, err
	}
	return &Blobs{stream: s, prefix: prefix}, nil
}

func (s *Blobs) subject(name, last string) string { return s.prefix + token(name) + "." + last }

// Put stores a blob in place of any of that name. A reader gets the old one or the new, never a mix.
func (s *Blobs) Put(ctx context.Context, name string, data []byte) error {
	if err := s.put(ctx, name, data); err != nil {
		return fmt.Errorf("store the blob %.100q: %w", name, err)
	}
	return nil
}

func (s *Blobs) put(ctx context.Context, name string, data []byte) error {
	if limit := s.stream.cfg.MaxBytes; int64(len(data)+(len(data)/chunkSize+2)*messageOverhead) > limit {
		return fmt.Errorf("%d bytes do not fit in a store of %d", len(data), limit)
	}
	m := manifest{Subject: s.subject(name, rand.Text())}
	for chunk := range slices.Chunk(data, chunkSize) {
		seq, err := s.stream.publish(ctx, &nats.Msg{Subject: m.Subject, Data: chunk})
		if err != nil {
			return err
		}
		m.Chunks = append(m.Chunks, seq)
	}
	old, err := s.manifest(ctx, name)
	if err != nil && !errors.Is(err, ErrNoBlob) {
		return err
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	msg := versioned(s.subject(name, "manifest"), body)
	msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	if _, err := s.stream.publish(ctx, msg); err != nil {
		return err
	}
	if old.Subject != "" {
		_ = s.purge(ctx, old.Subject) // chunks that are left behind age out
	}
	return nil
}

// Get returns a blob, or ErrNoBlob.
func (s *Blobs) Get(ctx context.Context, name string) ([]byte, error) {
	for tried := ""; ; {
		m, err := s.manifest(ctx, name)
		if err == nil && m.Subject == tried {
			err = ErrNoBlob // its first chunks have made room for others
		}
		var data []byte
		if err == nil {
			data, err = s.read(ctx, m)
		}
		if err == nil {
			return data, nil
		}
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, fmt.Errorf("read the blob %.100q: %w", name, err)
		}
		tried = m.Subject // it may have been replaced meanwhile
	}
}

func (s *Blobs) manifest(ctx context.Context, name string) (m manifest, err error) {
	msg, err := s.stream.last(ctx, s.subject(name, "manifest"))
	if err != nil {
		return m, err
	}
	if msg == nil {
		return m, ErrNoBlob
	}
	if err := checkFormatHeader(msg.Header); err != nil {
		return m, err
	}
	err = json.Unmarshal(msg.Data, &m)
	return m, err
}

func (s *Blobs) read(ctx context.Context, m manifest) ([]byte, error) {
	chunks := make([][]byte, len(m.Chunks))
	for i, seq := range m.Chunks {
		err := s.stream.do(ctx, func(ctx context.Context, h jetstream.Stream) error {
			msg, err := h.GetMsg(ctx, seq)
			if err == nil {
				chunks[i] = msg.Data
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(chunks...), nil
}

// Delete removes a blob, if it is there.
func (s *Blobs) Delete(ctx context.Context, name string) error {
	if err := s.purge(ctx, s.subject(name, "*")); err != nil {
		return fmt.Errorf("delete the blob %.100q: %w", name, err)
	}
	return nil
}

func (s *Blobs) purge(ctx context.Context, subject string) error {
	return s.stream.do(ctx, func(ctx context.Context, h jetstream.Stream) error {
		return h.Purge(ctx, jetstream.WithPurgeSubject(subject))
	})
}
