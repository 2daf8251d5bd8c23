package bus

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"
)

// What the function given to Update may return in place of a failure.
//
//nolint:revive,staticcheck // they are outcomes, like fs.SkipDir
var (
	Unchanged = errors.New("leave the value as it is")
	Remove    = errors.New("remove the key")
)

// TableOptions says how a table is kept.
type TableOptions struct {
	MaxAge time.Duration // since the last write of a key; 0 keeps it for ever
}

// Table is a durable map from any string to a value that is stored as JSON of under 1 MiB.
// A read sees every write that has been acknowledged.
type Table[T any] struct{ bucket *bucket }

// OpenTable opens a table, creating it if need be.
func OpenTable[T any](ctx context.Context, b *Bus, name string, o TableOptions) (*Table[T], error) {
	k, err := b.openBucket(ctx, name, o.MaxAge)
	if err != nil {
		return nil, err
	}
	return &Table[T]{k}, nil
}

// Get returns a key's value, and whether it has one.
func (t *Table[T]) Get(ctx context.Context, key string) (v T, found bool, err error) {
	e, err := t.bucket.get(ctx, key)
	if err != nil {
		return v, false, err
	}
	v, err = decodeValue[T](t.bucket, e)
	return v, err == nil && e.value != nil, err
}

// Update changes a value by compare-and-set, and returns what is then stored. It calls change once
// for each attempt, on a fresh copy, or on the zero value if there is none. An error from change
// other than Unchanged or Remove is returned as it is.
func (t *Table[T]) Update(ctx context.Context, key string, change func(v *T) error) (T, error) {
	var result T
	err := t.bucket.swap(ctx, key, func(ctx context.Context, e entry) (err error) {
		if result, err = decodeValue[T](t.bucket, e); err != nil {
			return err
		}
		w := write{key: key, expect: &e.rev}
		switch err = change(&result); {
		case errors.Is(err, Unchanged):
			w.value = e.value
			result, err = decodeValue[T](t.bucket, e)
		case errors.Is(err, Remove):
			result, err = *new(T), nil
		case err == nil:
			w.value, err = json.Marshal(&result)
			err = t.bucket.explain("encode", key, err)
		}
		if err != nil {
			return err
		}
		if bytes.Equal(w.value, e.value) {
			t.bucket.tell(e) // the caller may expect a mirror to agree with the result
			return nil
		}
		_, err = t.bucket.put(ctx, w)
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// Put stores a value, whatever was there.
func (t *Table[T]) Put(ctx context.Context, key string, v T) error {
	_, err := putValue(ctx, t.bucket, write{key: key}, v)
	return err
}

// Delete removes a key, if it is there.
func (t *Table[T]) Delete(ctx context.Context, key string) error {
	_, err := t.bucket.put(ctx, write{key: key})
	return err
}
