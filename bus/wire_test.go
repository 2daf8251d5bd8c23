package bus

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

type flatKey struct {
	group, key string
	tries      int
}

func flatten(parts []part) (keys []flatKey) {
	for _, p := range parts {
		for _, key := range p.keys {
			keys = append(keys, flatKey{p.group, key, p.tries})
		}
	}
	return keys
}

func anyBytes() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		s := string(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "bytes"))
		return strings.Repeat(s, rapid.SampledFrom([]int{1, 1, 40, maxKeySize / 8}).Draw(t, "times"))
	})
}

func TestWorkSurvivesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) part {
			return part{
				group: anyBytes().Draw(t, "group"),
				tries: rapid.IntRange(0, maxTries).Draw(t, "tries"),
				keys:  rapid.SliceOfN(anyBytes(), 0, 30).Draw(t, "keys"),
			}
		}), 0, 5).Draw(t, "parts")
		due := time.Unix(0, rapid.Int64Range(1, 1<<62).Draw(t, "due"))
		var got []part
		for _, data := range encodeWork(due, parts) {
			at, some, err := decodeWork(data)
			if err != nil || at.Before(due) || at.Sub(due) >= time.Microsecond || len(data) > 2*maxMessageSize {
				t.Fatalf("a message of %d bytes due at %v gave %v, %v", len(data), due, at, err)
			}
			got = append(got, some...)
		}
		if !slices.Equal(flatten(got), flatten(parts)) {
			t.Fatal("the keys changed")
		}
	})
}

func FuzzDecodeWork(f *testing.F) {
	f.Add(encodeWork(time.Unix(9, 0), []part{{group: "g", tries: 2, keys: []string{"", "k"}}})[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		due, parts, err := decodeWork(data)
		if err != nil {
			return
		}
		var again []part
		for _, data := range encodeWork(due, parts) {
			_, some, err := decodeWork(data)
			if err != nil {
				t.Fatal(err)
			}
			again = append(again, some...)
		}
		if !slices.Equal(flatten(again), flatten(parts)) {
			t.Fatalf("%v became %v", parts, again)
		}
	})
}

func TestStoredWorkKeepsItsForm(t *testing.T) {
	_, parts, err := decodeWork([]byte("\x01\x00\x02g\x03\x03k1\x01\x00"))
	if want := []flatKey{{"g", "k1", 3}, {"g", "", 3}}; err != nil || !slices.Equal(flatten(parts), want) {
		t.Errorf("got %v, %v", parts, err)
	}
	if _, _, err := decodeWork([]byte{2}); !errors.Is(err, newerFormat(2)) {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestTokensAreSafeAndDistinct(t *testing.T) {
	safe := regexp.MustCompile(`^[A-Za-z0-9_-]{1,400}$`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyBytes().Draw(t, "a"), anyBytes().Draw(t, "b")
		if !safe.MatchString(token(a)) || (token(a) == token(b)) != (a == b) {
			t.Fatalf("tokens %q and %q", token(a), token(b))
		}
		if back, err := untoken(token(a)); len(a) <= maxPlainToken && (err != nil || back != a) {
			t.Fatalf("came back as %q, %v", back, err)
		}
	})
}

func TestOldServersAreRefused(t *testing.T) {
	for version, ok := range map[string]bool{"2.12.0": true, "2.15.3-RC.1": true, "3.0.0": true, "2.11.9": false, "2.9.25": false, "1.14.0": false, "": false} {
		if err := checkVersion(version); (err == nil) != ok {
			t.Errorf("%q gave %v", version, err)
		}
	}
}

func TestThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		if !th.Allow("a") || th.Allow("a") || !th.Allow("b") {
			t.Error("each key should pass once")
		}
		for i := range 3 * maxThrottled {
			th.Allow(strconv.Itoa(i))
		}
		time.Sleep(59 * time.Second)
		if th.Allow("a") || len(th.held) > maxThrottled {
			t.Errorf("a flood let a key through early, or kept %d", len(th.held))
		}
		time.Sleep(time.Second)
		if !th.Allow("a") {
			t.Error("still held after a minute")
		}
	})
}
