package forge_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"minh/forge"
)

// live is what a forge would act on, in the source or in the page made from it.
var live = regexp.MustCompile(`(?i)@[-.\w]|[#!]\d|/(issues|pulls|work_items|merge_requests)/\d|GL-\d|\[(issue|work_item):\d|<!--|<img|<script`)

func hostileText() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{
		"@", "#", "!", "/", "\\", "&", "<", ">", "[", "]", "(", ")", "`", "*", ";", ":", "-", ".", " ", "\t", "\n", "\r", "\x00", "\x1b", "\u0085", "\xff",
		"1", "all", "close", "Closes ", "issues", "/pulls/", "GL", "issue", "&#35;", "&commat;", "![a](b)", "img src=x", "!--", forge.Marker("status"),
	})
	return rapid.Map(rapid.SliceOfN(pieces, 0, 30), func(p []string) string { return strings.Join(p, "") })
}

func checkInert(t rapid.TB, text string) {
	got := forge.Inert(text)
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(got), &page); err != nil {
		t.Fatal(err)
	}
	if found := live.FindString(got + "\n" + page.String()); found != "" {
		t.Fatalf("Inert(%q) = %q, in which %q is live", text, got, found)
	}
	for line := range strings.Lines(got) {
		if strings.HasPrefix(strings.TrimLeft(line, " \t"), "/") {
			t.Fatalf("Inert(%q) has the command %q", text, line)
		}
	}
	if forge.HasMarker(got) || forge.IsMarked(got, "status") {
		t.Fatalf("Inert(%q) forges a marker", text)
	}
	visible := func(r rune) rune {
		if r == '\u2060' || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}
	if strings.ReplaceAll(got, "\u2060", "") != strings.Map(visible, text) {
		t.Fatalf("Inert(%q) = %q reads differently", text, got)
	}
}

func TestInertTextIsHarmlessAndReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkInert(t, hostileText().Draw(t, "text")) })
}

func FuzzInert(f *testing.F) {
	for _, seed := range []string{
		"Closes #1", "fixes GL-1", "Closes [issue:1]", "@all @.dot", "/issues/pulls/issues/1", "a\n\r/merge", "#\x001", `\#1 &#35;1`, "![x](y)", forge.Marker("status"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkInert(t, text) })
}

func TestInertLeavesProseAlone(t *testing.T) {
	const prose = "# Summary\n\nIt works! See src/main.go, and `a / b`.\n\n\t- naïve 🧹"
	if got := forge.Inert(prose); got != prose {
		t.Errorf("got %q", got)
	}
}

func TestMarkedTextIsFoundAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z0-9:-]{1,12}`).Draw(t, "name")
		body := forge.Marked(hostileText().Draw(t, "text"), name)
		for _, saved := range []string{body, strings.ReplaceAll(body+"\n\n", "\n", "\r\n")} {
			if !forge.HasMarker(saved) || !forge.IsMarked(saved, name) || forge.IsMarked(saved, name+"x") || forge.IsMarked(saved, name[1:]) {
				t.Fatalf("%q is not marked %q and nothing else", saved, name)
			}
		}
	})
}

func TestQuotedMarkerDoesNotCount(t *testing.T) {
	marker := forge.Marker("status")
	for _, body := range []string{"", "You said:\n> " + marker, "inline " + marker, marker + "\n\nand a reply"} {
		if forge.HasMarker(body) || forge.IsMarked(body, "status") {
			t.Errorf("%q counts as marked", body)
		}
	}
}
