package forge_test

import (
	"testing"

	"pgregory.net/rapid"

	"minh/forge"
)

func TestKeyNamesItsTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntMin(1).Draw(t, "number")
		for _, want := range []forge.Target{forge.IssueTarget(n), forge.MRTarget(n)} {
			if got, ok := forge.ParseKey(want.Key()); !ok || got != want {
				t.Fatalf("ParseKey(%q) = %v, %t", want.Key(), got, ok)
			}
		}
	})
}

func TestParseKeyRefusesOtherText(t *testing.T) {
	for _, key := range []string{"", "issue", "issue-", "-1", "epic-1", "Issue-1", "mr-1.2", "mr-1-2", "mr-99999999999999999999"} {
		if got, ok := forge.ParseKey(key); ok {
			t.Errorf("ParseKey(%q) = %v", key, got)
		}
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add("issue-42")
	f.Add("mr-+07")
	f.Fuzz(func(t *testing.T, key string) {
		target, ok := forge.ParseKey(key)
		if again, _ := forge.ParseKey(target.Key()); ok && again != target {
			t.Fatalf("%q is %v, whose key is %v", key, target, again)
		}
	})
}

func TestDialect(t *testing.T) {
	d := forge.Dialect{BaseURL: "https://example.com/git", MRSigil: "!", IssuePath: "/-/issues/", MRPath: "/-/merge_requests/"}
	for got, want := range map[string]string{
		d.Short(forge.IssueTarget(42)):      "#42",
		d.Short(forge.MRTarget(7)):          "!7",
		d.URL("a/b", forge.IssueTarget(42)): "https://example.com/git/a/b/-/issues/42",
		d.URL("a/b/c", forge.MRTarget(7)):   "https://example.com/git/a/b/c/-/merge_requests/7",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNamesMatchInAnyCase(t *testing.T) {
	names := forge.Names{"Bug", "Überfällig"}
	if got, ok := names.Find("none", "üBERFÄLLIG", "bug"); !ok || got != "Überfällig" || names.Has("bu") {
		t.Errorf("found %q, %t", got, ok)
	}
}
