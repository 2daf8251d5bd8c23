package bus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	maxKeySize     = 32 << 10
	maxMessageSize = 128 << 10 // passed by at most one group and one key
)

var errMalformed = errors.New("a malformed message")

// part is what a work message says about one group.
type part struct {
	group string
	tries int // how often a handler has failed on these keys
	keys  []string
}

func (p part) check() error {
	longest := len(p.group)
	for _, key := range p.keys {
		longest = max(longest, len(key))
	}
	if longest > maxKeySize {
		return fmt.Errorf("a group or key of %d bytes is over the limit of %d", longest, maxKeySize)
	}
	return nil
}

// encodeWork packs parts into as few messages as the size limit allows. The form is binary because
// JSON cannot carry arbitrary bytes in a string:
//
//	message = version, due in Unix microseconds or 0, { group, tries, { key } 0 }
//
// Numbers are varints, and a string is its length plus one, then its bytes.
func encodeWork(due time.Time, parts []part) [][]byte {
	var micros uint64
	if due.After(time.Unix(0, 0)) {
		micros = uint64(due.Add(time.Microsecond - 1).UnixMicro())
	}
	var messages [][]byte
	var buf []byte
	for _, p := range parts {
		for keys := p.keys; len(keys) > 0; {
			if buf == nil {
				buf = binary.AppendUvarint([]byte{formatVersion}, micros)
			}
			buf = binary.AppendUvarint(appendString(buf, p.group), uint64(p.tries))
			for full := false; len(keys) > 0 && !full; keys = keys[1:] {
				buf = appendString(buf, keys[0])
				full = len(buf) >= maxMessageSize
			}
			if buf = append(buf, 0); len(buf) >= maxMessageSize {
				messages, buf = append(messages, buf), nil
			}
		}
	}
	if buf != nil {
		messages = append(messages, buf)
	}
	return messages
}

func appendString(buf []byte, s string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(s))+1), s...)
}

func decodeWork(data []byte) (due time.Time, parts []part, err error) {
	r := wireReader{rest: data, text: string(data)}
	if err := checkFormat(int(r.number())); err != nil {
		return time.Time{}, nil, err
	}
	if micros := r.number(); micros > 0 {
		due = time.UnixMicro(int64(micros))
	}
	var keys []string // one array for all parts: nine consumers decode every message
	for len(r.rest) > 0 {
		group, _ := r.string()
		p, first := part{group: group, tries: int(min(r.number(), maxTries))}, len(keys)
		for key, ok := r.string(); ok; key, ok = r.string() {
			keys = append(keys, key)
		}
		p.keys = slices.Clip(keys[first:])
		parts = append(parts, p)
	}
	if r.failed {
		return time.Time{}, nil, errMalformed
	}
	return due, parts, nil
}

type wireReader struct {
	rest   []byte
	text   string // the whole message, of which each string is a slice
	failed bool
}

func (r *wireReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = wireReader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// string reports false at the end of a list.
func (r *wireReader) string() (string, bool) {
	n := r.number()
	if n == 0 {
		return "", false
	}
	if n--; n > uint64(len(r.rest)) {
		*r = wireReader{failed: true}
		return "", false
	}
	s := r.text[len(r.text)-len(r.rest):][:n]
	r.rest = r.rest[n:]
	return s, true
}
