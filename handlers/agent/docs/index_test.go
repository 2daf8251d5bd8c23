package docs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, files map[string]string) string {
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func search(t testing.TB, s Searcher, q Query) []Hit {
	t.Helper()
	hits, err := s.Search(t.Context(), q)
	check(t, err)
	return hits
}

const billing = "---\ntitle: Billing\ncategory: [Payments, money]\nproducts:\n- shop\ncontent_type: reference\n---\n" +
	"# Invoices\n\nThey are sent monthly.\n\n```sh\n# not a heading\n```\n\n## Refunds\n\nA refund needs a token.\n"

func TestSearch(t *testing.T) {
	index := NewIndex(write(t, t.TempDir(), map[string]string{
		"docs/billing.md":         billing,
		"docs/guides/auth.MD":     "# Signing in\n\nUse a password.\n\n## Rotating tokens\n\nRotate each token yearly.\n",
		"docs/cli/install.rst":    "Intro\n\nInstalling\n==========\n\nRun the installer.\n",
		"docs/ja.md":              "---\n: [broken\n---\n設定ファイルを編集します\n",
		"README":                  "The frobnicator.",
		"main.go":                 "// token",
		"node_modules/x/token.md": "token",
		".git/token.md":           "token",
	}))
	for q, want := range map[Query]string{
		{Text: "token"}:                                 "docs/guides/auth.MD:5 docs/billing.md:16",
		{Text: "token", Limit: 1}:                       "docs/guides/auth.MD:5",
		{Text: "how is a rotation done?"}:               "docs/guides/auth.MD:5",
		{Text: "token", Category: "payments"}:           "docs/billing.md:16",
		{Text: "token", ContentType: "Guide"}:           "docs/guides/auth.MD:5",
		{Text: "token", Product: "shop", Category: "x"}: "",
		{Text: "installed", Product: "cli", Limit: 1}:   "docs/cli/install.rst:3",
		{Text: "heading"}:                               "docs/billing.md:8",
		{Text: "設定"}:                                    "docs/ja.md:4",
		{Text: "frobnicators"}:                          "README:1",
		{Text: `"(*`}:                                   "",
	} {
		var got []string
		for _, hit := range search(t, index, q) {
			got = append(got, fmt.Sprint(hit.Path, ":", hit.Line))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, want %s", q, got, want)
		}
	}
}

func TestBOMAndCRLFChangeNothing(t *testing.T) {
	for _, text := range []string{billing, "\ufeff" + strings.ReplaceAll(billing, "\n", "\r\n")} {
		hits := search(t, NewIndex(write(t, t.TempDir(), map[string]string{"b.md": text})), Query{Text: "refund"})
		hits[0].Score = 0
		want := []Hit{{
			Path: "b.md", Line: 16, Title: "Billing", Heading: "Refunds", Text: "## Refunds\n\nA refund needs a token.",
			Category: "Payments, money", Product: "shop", ContentType: "reference",
		}}
		if diff := cmp.Diff(want, hits); diff != "" {
			t.Error(diff)
		}
	}
}

func TestIndexStaysInsideTheTree(t *testing.T) {
	outside := write(t, t.TempDir(), map[string]string{"s.md": "word"})
	dir := filepath.Join(t.TempDir(), "work")
	check(t, os.Mkdir(dir, 0o755))
	index, late := NewIndex(dir), NewIndex(dir)
	write(t, dir, map[string]string{"own.md": "word", "huge.md": ""})
	check(t, os.Truncate(dir+"/huge.md", 20<<30))
	check(t, os.Symlink(outside+"/s.md", dir+"/link.md"))
	check(t, os.Symlink(outside, dir+"/docs"))
	check(t, syscall.Mkfifo(dir+"/pipe.md", 0o600))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := index.Search(cancelled, Query{Text: "word"}); err == nil {
		t.Error("a cancelled search built the index")
	}
	if hits := search(t, index, Query{Text: "word"}); len(hits) != 1 || hits[0].Path != "own.md" {
		t.Errorf("got %v", hits)
	}
	// The agent may swap a file after it was listed.
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	for _, name := range []string{"link.md", "pipe.md", "docs/s.md"} {
		if _, err := ReadText(root, name, 10); err == nil || List(root, name, 10) != nil {
			t.Errorf("%s was read", name)
		}
	}
	check(t, os.Rename(dir, dir+"-old"))
	check(t, os.Symlink(outside, dir))
	if hits, err := late.Search(t.Context(), Query{Text: "word"}); err == nil {
		t.Errorf("searched a replaced tree: %v", hits)
	}
}

func FuzzParsePage(f *testing.F) {
	for _, seed := range []string{billing, "a\n=\n#\n\t# b\n-", "---\ntype: {a: &x [*x]}\n---", strings.Repeat("é", 3000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		source = strings.ToValidUTF8(source, "")
		var kept strings.Builder
		for _, s := range parsePage("a.md", source) {
			if len(s.text) > maxExcerpt || !utf8.ValidString(s.text) {
				t.Fatalf("bad section %q", s.text)
			}
			kept.WriteString(s.text)
		}
		_, start := splitFrontMatter(source)
		if strings.Join(strings.Fields(kept.String()), "") != strings.Join(strings.Fields(source[start:]), "") {
			t.Fatalf("text was lost: %q", kept.String())
		}
	})
}

func BenchmarkFirstSearch(b *testing.B) {
	for name, page := range map[string]string{
		"prose":   strings.Repeat("## Rotating tokens\n\n"+strings.Repeat("Each token is replaced once a year by its owner. ", 15)+"\n\n", 10),
		"nesting": "---\ntype: " + strings.Repeat("[", 3500) + strings.Repeat("]", 3500) + "\n---\n",
	} {
		files := map[string]string{}
		for i := range 200 {
			files[fmt.Sprint("docs/", i, ".md")] = page
		}
		dir := write(b, b.TempDir(), files)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(files) * len(page)))
			for b.Loop() {
				search(b, NewIndex(dir), Query{Text: "token"})
			}
		})
	}
}
