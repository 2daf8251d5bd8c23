package config

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRedactor(t *testing.T) {
	r := NewRedactor("", "abc", "first-half", "half-second", `p/w "<&>+`, "nats://u:pass%2Fword@a:4222, tls://lone-token@b")
	for text, want := range map[string]string{
		"abc stays":                  "abc stays",
		"a first-half, b first-half": "a [redacted], b [redacted]",
		"(first-half-second)":        "([redacted])",
		"p%2Fw+%22%3C%26%3E%2B":      Mask,
		"p%2Fw%20%22%3C%26%3E%2B":    Mask,
		`p/w \"<&>+`:                 Mask,
		`p\/w \"\u003c\u0026\u003e+`: Mask,
		"Zmlyc3QtaGFsZg==":           Mask,
		"pass/word pass%2Fword":      "[redacted] [redacted]",
		"lone-token":                 Mask,
	} {
		equal(t, r.String(text), want)
	}
}

func TestEncodedSecretsCannotBeRecovered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringN(minSecretLength, 40, -1).Draw(t, "secret")
		text := rapid.String().Draw(t, "before") + secret + rapid.String().Draw(t, "after")
		asJSON, _ := json.Marshal(text)
		r := NewRedactor(Secret(secret))
		for _, encoded := range []string{
			text, string(asJSON), url.QueryEscape(text), url.PathEscape(text),
			base64.StdEncoding.EncodeToString([]byte(text)), base64.RawURLEncoding.EncodeToString([]byte(text)),
		} {
			if got := r.String(encoded); !strings.Contains(got, Mask) || strings.Contains(got, secret) {
				t.Fatalf("%q became %q", encoded, got)
			}
		}
	})
}

// plant gives every Secret below v a value of its own, so that a new one cannot be left out of Secrets.
func plant(v reflect.Value, planted *[]Secret) {
	switch {
	case v.Type() == reflect.TypeFor[Secret]():
		v.SetString(fmt.Sprintf("planted-%d@host", len(*planted)))
		*planted = append(*planted, Secret(v.String()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		plant(v.Index(0), planted)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			plant(field, planted)
		}
	}
}

func TestSecretsListsEverySecret(t *testing.T) {
	c := &Config{Sandbox: Sandbox{Env: map[string]string{"NPM_TOKEN": "registry", "GOFLAGS": "-mod=mod"}}}
	want := []Secret{"registry"}
	plant(reflect.ValueOf(c).Elem(), &want)
	equal(t, slices.Sorted(slices.Values(c.Secrets())), slices.Sorted(slices.Values(want)))

	asJSON, err := json.Marshal(c)
	must(t, err)
	if shown := fmt.Sprintf("%v %#v %s", c, c, asJSON); strings.Contains(shown, "planted") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func BenchmarkRedact(b *testing.B) {
	r := NewRedactor(load(b, read(b, "testdata/full.yaml"), "FORGE_TOKEN=forge-token").Secrets()...)
	text := strings.Repeat("an ordinary line of a transcript, with nothing to hide in it\n", 1000) + "forge-token"
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.String(text)
	}
}
