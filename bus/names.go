package bus

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"

	"github.com/nats-io/nats.go"
)

// formatVersion is carried by everything that the bus stores.
const formatVersion = 1

const (
	formatHeader = "Minh-Format"
	// maxPlainToken keeps subjects far below the protocol's line limit, which closes the connection.
	maxPlainToken = 256
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkName vets the name of a consumer, table, log or blob store.
func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q must be 1 to 64 letters, digits, dashes or underscores", name)
	}
	return nil
}

// token turns any string into one subject token, which is also a legal KV key and header value.
func token(s string) string {
	if len(s) > maxPlainToken {
		sum := sha256.Sum256([]byte(s))
		return "h" + base64.RawURLEncoding.EncodeToString(sum[:])
	}
	return "k" + base64.RawURLEncoding.EncodeToString([]byte(s))
}

// untoken reverses token, for a string of at most maxPlainToken bytes.
func untoken(t string) (string, error) {
	if t == "" || t[0] != 'k' {
		return "", fmt.Errorf("%q is not an encoded name", t)
	}
	s, err := base64.RawURLEncoding.DecodeString(t[1:])
	return string(s), err
}

// newerFormat is the error for something that a later version of minh stored.
type newerFormat int

func (v newerFormat) Error() string {
	return fmt.Sprintf("stored in format %d by a newer minh, and this one reads up to format %d: upgrade minh", int(v), formatVersion)
}

func checkFormat(version int) error {
	switch {
	case version > formatVersion:
		return newerFormat(version)
	case version < 1:
		return fmt.Errorf("stored with no format version, so not by minh (found %d)", version)
	}
	return nil
}

// versioned returns a message that carries its format version in a header.
func versioned(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{formatHeader: {strconv.Itoa(formatVersion)}}}
}

func checkFormatHeader(h nats.Header) error {
	version, _ := strconv.Atoi(h.Get(formatHeader)) // 0 is refused below
	return checkFormat(version)
}
