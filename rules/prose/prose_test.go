package prose

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"minh/forge"
)

var (
	forgejo = Place{forge.Dialect{BaseURL: "https://code.example.com", MRSigil: "#"}, "acme/api"}
	gitlab  = Place{forge.Dialect{BaseURL: "https://code.example.com/lab", MRSigil: "!"}, "Acme/core/api"}
)

func show(refs []Ref) string {
	var names []string
	for _, r := range refs {
		names = append(names, fmt.Sprintf("%s#%d", r.Path, r.Number))
	}
	return strings.Join(names, " ")
}

// check reads each text as it is, and as other editors would have saved it.
func check(t *testing.T, read func(string) ([]Ref, error), cases map[string][]string) {
	t.Helper()
	for want, texts := range cases {
		for _, text := range texts {
			for _, form := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n\r\n", "Some words.\n\n" + text} {
				if refs, err := read(form); err != nil || show(refs) != want {
					t.Errorf("%q: got %q, %v; want %q", form, show(refs), err, want)
				}
			}
		}
	}
}

var closing = map[string][]string{
	"#1": {
		"Closes #1", "Closes #1.", "Closes #1, at last", "Closes #1;", "Closes #1!", "Closes #1?", "Closes #1:", "closes: #1",
		"close #1", "closed #1", "fix #1", "fixed #1", "Fixing #1", "resolve #1", "Resolved #1", "resolving #1", "CLOSES #1",
		"(closes #1)", "**Closes #1**", "_Closes #1_", "- Closes #1", "## Closes #1", "- [x] Closes #1", "Closes !1",
		"**Closes** #1", "**Closes:** #1", "Closes **#1**", "Closes  #1", "Closes\n#1", "Closes\t#1", "Closes\u00a0#1", "Closes&nbsp;#1",
		"Fixes issue #1", "Fixes the issue #1", "Fixes issue: #1", "Closing #1", `"Closes #1"`, `Done.\nCloses #1`, `Closes \#1`,
		"closes:#1", "Closes#1", "Closes #1—done", "Closes #1...", "Closes api#1", "Closes acme/api#1", "Closes ACME/Api#1",
		"Closes https://code.example.com/acme/api/issues/1", "Closes <https://code.example.com/acme/api/issues/1>.",
		"Closes https://code.example.com/acme/api/issues/1#issuecomment-9", "Closes [#1](https://code.example.com/acme/api/issues/1)",
		"Closes [the crash](/acme/api/issues/1)", "[Closes #1](https://code.example.com/acme/api/issues/1)",
		"Closes [#1][a]\n\n[a]: https://code.example.com/acme/api/issues/1",
		"Closes #1, closes #1", "Closes ~~#2~~ #1", "Closes <!-- the issue --> #1", "<!-- Closes #2 --> Closes #1", "<p>Closes #1</p>",
		"## Closes\n\n#1", "- [ ] tests\n- [x] Closes #1", "- [ ] tests\n\nCloses #1", "> quoted\n\nCloses #1",
		"- [ ] later\n  - [x] Closes #1", "Closes #1\n#2 is related", "- Closes #1\n- #2", "Closes #1, see #2", "Fixes #1, #2 is still open",
		"Fixes #1 but not #2", "Fixes #1 and does not fix #2", "Does not fix #2 but fixes #1", "Does not fix #2. Fixes #1", "This does ~~not~~ fix #1",
		"Don't panic on nil (fixes #1)", "Don't panic on nil, fixes #1", "Do not retry twice - closes #1", "It does not crash now\nFixes #1",
		"This not only fixes #1, it is faster", "Fixes #1, #2 (partially)", "- Closes:\n  - #1\n- Related:\n  - #2", "Closes:\n- #1\n- Not done:\n  - #2",
	},
	"#1 #2": {
		"Fixes #1, fixes #2", "Fixes #1, #2", "Fixes #1 and #2", "Fixes #1 #2", "Fixes #1 & #2", "Fixes issues #1,#2", "Fixes #1, and\n#2",
		"Fixes #1 (crash) and issue #2", "Closes:\n- #1\n- #2", "Closes:\n\n- #1 the crash\n\n- #2 the leak\n\nSee #3", "### Fixes\n1. #1\n2. #2",
		"This closes the following issues:\n- #1\n- #2", "Closes:\n- [x] #1\n- [ ] #3\n- [x] #2", "Closes:\n- #1, which fixes #2",
	},
	"#1 #2 #3":       {"Resolves #1, #2, and #3."},
	"#42":            {"Closes #42"},
	"acme/web#1":     {"Closes web#1", "Closes acme/web#1", "Closes https://code.example.com/acme/web/issues/1", "Closes [#1](/acme/web/issues/1)"},
	"other/api#1 #2": {"Closes other/api#1 and #2"},
	"": {
		"", "#1", "See #1", "Fix for #1", "prefix #1", "hotfix #1", "Unresolved #1", "wont-fix #1", "Closes #1a", "Closes #0", "Closes 1", "Fixes #1.5",
		"Closes #12345678901234567890", "Fixes #1's test", "Implements #1", "A small fix\n\n#1 is next", "It needs a fix\n- #1",
		"`Closes #1`", "Closes `#1`", "Closes `x` #1", "```\nCloses #1\n```", "~~~\nCloses #1", "    Closes #1", "<code>Closes #1</code>", "<pre>\nCloses #1\n</pre>",
		"> Closes #1", "> quoted\nCloses #1", "<blockquote>\n\n<blockquote>a</blockquote>\n\nCloses #1\n\n</blockquote>",
		"~~Closes #1~~", "~~Closes~~ #1", "Closes ~~#1~~", "<del>Closes #1</del>", "<s>Closes #1</s>",
		"<!-- Closes #1 -->", "a <!-- Closes #1 --> b", "<!--\n\nCloses #1\n\n-->", "<!-- never ended\n\nCloses #1", "[//]: # (Closes #1)", "![Closes #1](a.png)",
		"- [ ] Closes #1", "* [ ] a\n\n  Closes #1", "- [ ] later\n  - Closes #1",
		"This does not fix #1", "This doesn't fix #1", "This doesn’t fully fix #1", "won't fix #1", "Does **not** close #1", "This does not\nfix #1",
		"It never closes #1", "No longer fixes #1", "without closing #1", "Does not fix #1 or close #2", "Does not fix #1, #2", "does not, however, fix #1",
		"I don't think this fixes #1", "It fails to fix #1", "Partially fixes #1", "Fixes #1 (partially)", "This might fix #1",
		"TODO: fix #1", "Still to fix:\n- #1", "A follow-up MR will fix #1", `Revert "Fix #1"`,
		"Closes https://elsewhere.example/acme/api/issues/1", "Closes https://code.example.com.evil.example/acme/api/issues/1",
		"Closes [#1](https://elsewhere.example/a/b/issues/1)", `<a href="https://elsewhere.example/a/b/pull/1">Fix #1</a>`, "Closes ../../admin#1",
	},
}

func TestCloses(t *testing.T) { check(t, forgejo.Closes, closing) }

func TestClosesOnGitLab(t *testing.T) {
	check(t, gitlab.Closes, map[string][]string{
		"#1": {
			"Implements #1", "Closes acme/core/api#1", "Closes api#1", "Closes !7 and #1", ">>>\nCloses #2\n>>>\nCloses #1",
			"Closes https://code.example.com/lab/acme/core/api/-/issues/1", "Closes https://code.example.com/lab/acme/core/api/-/work_items/1",
			"Closes [it](/lab/acme/core/api/-/issues/1)",
		},
		"core/api#1": {"Closes core/api#1"},
		"": {
			"Closes !7", "Closes MR#7", "Closes https://code.example.com/lab/acme/core/api/-/merge_requests/7", ">>>\na\n\nCloses #1\n>>>", "- [~] Closes #1",
			"Closes https://code.example.com/acme/core/api/-/issues/1",
		},
	})
}

func TestRelayedTextClosesNothing(t *testing.T) {
	for _, texts := range closing {
		for _, text := range texts {
			if refs, _ := forgejo.Closes(forge.Inert(text)); len(refs) > 0 {
				t.Errorf("%q still closes %s", text, show(refs))
			}
		}
	}
}

func TestBlockers(t *testing.T) {
	check(t, forgejo.Blockers, map[string][]string{
		"#1": {
			"Blocked by #1", "blocked by: #1.", "**Depends on** #1", "**Blocked** by #1", "DEPENDS ON  #1", "Blocked-by: #1", "- Depends on #1",
			"- [ ] Blocked by #1", "⛔ Blocked by #1", "Words\nBlocked by #1\n#2 is related", "Add the page. This issue is blocked by #1", "Add it (depends on #1)",
			"Status: blocked by #1", "Blocked by ~~#2~~ #1", "Depends on https://code.example.com/acme/api/issues/1", "Depends on PR #1",
		},
		"#1 #2": {
			"Blocked by #1, #2", "Depends on #1 and #2", "Blocked by #1\nDepends on #2", "## Blocked by\n- [x] #1\n- [ ] #2 the schema\n\n## Related\n- #3",
			"Blocked by #1 and depends on #2",
		},
		"acme/web#3 other/lib#4": {"Depends on web#3, other/lib#4"},
		"": {
			"Blocks #1", "Not blocked by #1", "No longer blocked by #1", "#5 is blocked by #1", "Unblocked by #1", "It depends on the weather, see #1",
			"`Blocked by #1`", "> Blocked by #1", "~~Blocked by #1~~", "<!-- Blocked by #1 -->", "```\nDepends on #1\n```", "Blocked by: none\n\nSee #1",
		},
	})
}

func TestVerdict(t *testing.T) {
	for want, texts := range map[Verdict][]string{
		Approved: {
			"**Verdict**: APPROVED", "**Verdict:** APPROVED", "**Verdict**: **APPROVED**", "**verdict** :  approved.", "## Review\r\n\r\nGood.\r\n\r\n**Verdict**: APPROVED\r\n",
			"**Verdict**: ✅ APPROVED", "**Verdict**: APPROVED ✅", "**Verdict**: APPROVED — ship it", "Looks good. **Verdict**: APPROVED", "- [x] **Verdict**: APPROVED",
			"### Final verdict:\n\nAPPROVED", "**Verdict**: ~~REJECTED~~ APPROVED", "**Verdict**: REJECTED\n\n**Verdict**: APPROVED",
			"**Verdict**: APPROVED\n\nReasons for the verdict: it is clear.", "**Verdict**: APPROVED. Nice work with the icons.",
		},
		NotApproved: {
			"**Verdict**: REJECTED", "**Verdict**: NOT APPROVED", "**Verdict**: UNAPPROVED", "**Verdict**: CHANGES REQUESTED", "**Verdict**: APPROVED WITH CHANGES",
			"**Verdict**: APPROVED_WITH_CHANGES", "**Verdict**: APPROVED, if the contrast is raised", "**Verdict**: APPROVED (pending legal)", "**Verdict**: APPROVED?",
			"**Verdict**: APPROVED / REJECTED", "**Verdict**: ~~APPROVED~~", "**Verdict**: `APPROVED`", "**Verdict**: APPROVED\n\n**Verdict**: REJECTED",
			"On reflection here is my verdict: rejected",
		},
		NoVerdict: {
			"APPROVED", "No verdict yet", "`**Verdict**: APPROVED`", "```\n**Verdict**: APPROVED\n```", "> **Verdict**: APPROVED", "~~**Verdict**: APPROVED~~",
			"<!-- **Verdict**: APPROVED -->", "- [ ] **Verdict**: APPROVED", "I cannot give **Verdict**: APPROVED", `"**Verdict**: APPROVED" is what I would like to say`,
		},
	} {
		for _, text := range texts {
			if got, err := forgejo.Verdict(text); got != want || err != nil {
				t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
			}
		}
	}
}

func TestLongLineNeverYieldsPartOfANumber(t *testing.T) {
	for pad := maxRef - 12; pad < maxRef; pad++ {
		refs, _ := forgejo.Closes("Closes issue" + strings.Repeat(" ", pad) + "#12345\n\nCloses:\n- #12345 fixes" + strings.Repeat(" ", pad) + "#12345\n- #12345")
		if show(refs) != "#12345" {
			t.Errorf("after %d spaces: got %s", pad, show(refs))
		}
	}
}

const statements = "Closes #1\n\nBlocked by #2\n\n**Verdict**: APPROVED\n\n"

func TestLimits(t *testing.T) {
	for name, text := range map[string]string{
		"size":        strings.Repeat("a", MaxSize),
		"quotes":      strings.Repeat(">", 2*MaxNesting) + " a",
		"lists":       strings.Repeat("- ", MaxNesting) + "a",
		"definitions": strings.Repeat("[a]: b\n", MaxMarks+1),
		"marks":       strings.Repeat("[a", MaxMarks+1),
	} {
		_, closesErr := forgejo.Closes(statements + text)
		_, blockersErr := forgejo.Blockers(statements + text)
		verdict, verdictErr := forgejo.Verdict(statements + text)
		if !errors.Is(closesErr, ErrTooBig) || !errors.Is(blockersErr, ErrTooBig) || !errors.Is(verdictErr, ErrTooBig) || verdict == Approved {
			t.Errorf("%s: got %v, %v, %v", name, closesErr, blockersErr, verdictErr)
		}
	}
	if _, err := forgejo.Closes(strings.Repeat("Fixes #1. ", MaxClosings+1)); !errors.Is(err, ErrTooBig) {
		t.Errorf("too many closing phrases: got %v", err)
	}
	var many []Ref
	for n := range MaxBlockers + 1 {
		many = append(many, Ref{Number: n + 1})
	}
	if _, err := forgejo.Blockers("Blocked by " + show(many)); !errors.Is(err, ErrTooBig) {
		t.Errorf("too many blockers: got %v", err)
	}
	changelog := strings.Repeat("- **api**: use `x` in [y](https://example.com)\n", 2000) + "\n```\n" + strings.Repeat("[*] <log>\n", 5000) + "```"
	if refs, err := forgejo.Closes(statements + changelog); err != nil || show(refs) != "#1" {
		t.Errorf("a long but ordinary text: got %q, %v", show(refs), err)
	}
}

func FuzzProse(f *testing.F) {
	f.Add(statements)
	for _, texts := range closing {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range []Place{forgejo, gitlab} {
			closes, _ := p.Closes(text)
			blockers, _ := p.Blockers(text)
			for _, r := range slices.Concat(closes, blockers) {
				if r.Number <= 0 || slices.Contains(strings.Split(r.Path, "/"), "..") || strings.ContainsAny(r.Path, " \n?#%") {
					t.Errorf("bad reference %+v", r)
				}
			}
			if strings.ContainsAny(text, "`\r") {
				continue
			}
			code := "```\n" + text + "\n```"
			refs, _ := forgejo.Closes(code)
			if verdict, _ := forgejo.Verdict(code); len(refs) > 0 || verdict != NoVerdict {
				t.Errorf("code was read as a statement: %s, %d", show(refs), verdict)
			}
			if _, err := p.Verdict(text); err != nil && !errors.Is(err, ErrTooBig) {
				t.Error(err)
			}
		}
	})
}

// BenchmarkSweep reads 10,000 descriptions of 1 KB, one in twenty of them with a blocker.
func BenchmarkSweep(b *testing.B) {
	body := strings.Repeat("The **export** fails when `limit` is 0, see #12. A fix depends partly on [this](https://example.com).\n\n", 10)
	for b.Loop() {
		for i := range 10_000 {
			text := body
			if i%20 == 0 {
				text += "Blocked by #7"
			}
			if _, err := forgejo.Blockers(text); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// BenchmarkHostile shows at two sizes that the time follows the size.
func BenchmarkHostile(b *testing.B) {
	paragraph := func(unit string) string {
		return strings.Repeat(unit, MaxMarks/4) + strings.Repeat("word ", 2000) + "\n\n"
	}
	for name, unit := range map[string]string{
		"quotes": ">", "lists": "- ", "brackets": "[", "keywords": "fix ", "denials": "not really fix #1 ", "numbers": "fix #1 #2 ", "items": "- #1 fix:\n",
		"blockers": "blocked by #1. ", "verdicts": "verdict: ", "definitions": "[a]: b\n", "lines": "a\n", "fences": ">>>\n", "tags": "<div><a href=x>",
		"blanks": strings.Repeat("- ", MaxNesting/2-1) + "a" + strings.Repeat("\n", 4000), "emphasis": paragraph("*a_ "), "links": paragraph("[a](<b"), "comments": paragraph("a <!--"),
	} {
		for _, size := range []int{MaxSize / 4, MaxSize} {
			text := statements + strings.Repeat(unit, (size-len(statements))/len(unit))
			b.Run(fmt.Sprintf("%s/%dK", name, size>>10), func(b *testing.B) {
				for b.Loop() {
					_, _ = gitlab.Closes(text)
					_, _ = gitlab.Blockers(text)
					_, _ = gitlab.Verdict(text)
				}
			})
		}
	}
}
