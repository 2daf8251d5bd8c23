package term

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/mattn/go-runewidth"
)

func printed(p Printer, use func(*Printer)) string {
	var b strings.Builder
	p.w = &b
	use(&p)
	return b.String()
}

func TestArgumentsStayText(t *testing.T) {
	const title = "a\x1b[2Jb\r\nc\u009b\u202ed"
	got := printed(Printer{colour: true}, func(p *Printer) { p.Printf("%s|%s|%s|%d\n", title, errors.New(title), Red.Of(title), 7) })
	if want := "a[2Jb cd|a[2Jb cd|\x1b[31ma[2Jb cd\x1b[0m|7\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBlockKeepsLinesAndTabs(t *testing.T) {
	if got := printed(Printer{}, func(p *Printer) { p.Block("a\tb\r\n\x07c") }); got != "a\tb\nc\n" {
		t.Errorf("got %q", got)
	}
}

func TestFileIsNoTerminal(t *testing.T) {
	f, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	p := New(f, func(string) string { return "" })
	p.Progress("working")
	p.Printf("%s", Red.Of("x"))
	if got, _ := os.ReadFile(f.Name()); string(got) != "x" {
		t.Errorf("got %q", got)
	}
}

func TestTable(t *testing.T) {
	var table Table
	table.Header("NAME", "WHY")
	table.Row(Red.Of("日本語"), Plain.Of("one two three four five six seven eight nine ten eleven"))
	table.Row(Plain.Of("e\u0301🧹"), Plain.Of(""))
	table.Row(Plain.Of("e\u0301🧹"), Plain.Of("x"))
	for width, want := range map[int]string{
		0:  "NAME    WHY\n日本語  one two three four five six seven eight nine ten eleven\ne\u0301🧹\ne\u0301🧹     x\n",
		48: "NAME    WHY\n日本語  one two three four five six seven eight\n        nine ten eleven\ne\u0301🧹\ne\u0301🧹     x\n",
		32: "NAME    WHY\n日本語\n    one two three four five six\n    seven eight nine ten eleven\ne\u0301🧹\ne\u0301🧹     x\n",
	} {
		if got := printed(Printer{width: width}, func(p *Printer) { p.Table(table) }); got != want {
			t.Errorf("width %d:\n%s\nwant:\n%s", width, got, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add("plain words and 日本語 \x1b]0;x\x07 \u009b\u202e\x7f \xff", uint8(10))
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		line := Line(text)
		if strings.ContainsFunc(line, isControl) {
			t.Errorf("a control is left in %q", line)
		}
		lines := wrap(line, int(width))
		if strings.Join(strings.Fields(strings.Join(lines, " ")), " ") != strings.Join(strings.Fields(line), " ") {
			t.Errorf("wrapping %q lost words: %q", line, lines)
		}
		for _, l := range lines {
			if width > 0 && strings.ContainsFunc(l, unicode.IsSpace) && runewidth.StringWidth(l) > int(width) {
				t.Errorf("%q is wider than %d", l, width)
			}
		}
		encoded := printed(Printer{}, func(p *Printer) { _ = p.JSON(text) })
		var back string
		if err := json.Unmarshal([]byte(encoded), &back); err != nil || back != string([]rune(text)) || strings.ContainsFunc(strings.TrimSpace(encoded), isControl) {
			t.Errorf("%q was encoded as %q: %v", text, encoded, err)
		}
	})
}
