package checkout

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"minh/rules"
)

func TestCommitIsTheWorkingTreeWhateverTheAgentDidWithGit(t *testing.T) {
	w := newWorld(t)
	tree := w.agent(`test -z "$(git status --porcelain)$(git remote)"; git log --oneline | grep change
		echo 21 >>a.txt; git diff | grep +21; git commit -qam mine; git checkout -qb other
		mv src/b.go 'src/ç	d.go'; printf 'a\0b' >blob; echo noise >build.log; echo x >./--help; chmod +x ./--help`)
	c := must(tree.Commit(t.Context(), "fixer", "--amend\n\nWhy."))
	want := []rules.FileChange{
		{Path: "--help", Added: 1}, {Path: "a.txt", Added: 1}, {Path: "blob", Binary: true}, {Path: "src/ç\td.go", OldPath: "src/b.go"},
	}
	equal(t, cmp.Diff(want, c.Files), "")
	wantErr(t, w.Push(t.Context(), c.Commit, "fix", ""), nil)
	equal(t, sh(t, w.bare, "git fsck --no-progress; git log --format='%P %an %cn %s' main..fix"), c.Parent+" fixer minh --amend")
	equal(t, sh(t, w.dir, "grep -rl "+token+" . || true"), "")
}

func TestNoChange(t *testing.T) {
	w := newWorld(t)
	w.person(`printf 'a\r\n' >dos.bat; git add .; git commit -qm dos; ln -s /etc/hostname old-link
		mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub`)
	sh(t, w.clone, `echo '* text ident' >.gitattributes; git add .gitattributes; git commit -qm attributes; git push -q origin HEAD`)
	for _, script := range []string{"true", "touch a.txt dos.bat x.log; mkdir empty", "rm -rf .git", "git commit -q --allow-empty -m x"} {
		_, err := w.agent(script).Commit(t.Context(), "", "m")
		wantErr(t, err, ErrNoChange)
	}
}

func TestNothingPlantedRunsOrIsRead(t *testing.T) {
	w := newWorld(t)
	w.person("mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub")
	outside := t.TempDir()
	sh(t, outside, `printf '#!/bin/sh\ntouch `+outside+`/ran\n' >run; chmod +x run; echo '*' >ignore-all; git init -q repo`)
	arm := fmt.Sprintf(`arm() { mkdir -p .git/hooks; for h in pre-commit post-commit post-index-change reference-transaction; do cp %[1]s/run .git/hooks/$h; done
		for k in core.fsmonitor filter.x.clean filter.x.process diff.x.textconv diff.external; do git config $k %[1]s/run; done; }; OUT=%[1]s; echo 21 >>a.txt; `, outside)
	for name, tc := range map[string]struct{ script, want string }{
		"hooks and config":  {"arm", "a.txt"},
		"filter":            {"arm; echo '* filter=x diff=x working-tree-encoding=UTF-16' >.gitattributes", ".gitattributes a.txt"},
		"own exclusions":    {"git update-index --assume-unchanged a.txt; echo new >.git/info/exclude; touch new", "a.txt new"},
		"nested repository": {"git init -q in; cd in; touch f; git add f; git commit -qm f; arm", "a.txt in/f"},
		"submodule":         {"git init -q sub; cd sub; touch f; git add f; git commit -qm f; arm; echo 1 >f", "a.txt"},
		".git file":         {"rm -rf .git; echo gitdir: $OUT/repo/.git | tee .git >src/.git", "a.txt"},
		".git link":         {"rm -rf .git; ln -s $OUT/repo/.git .git; ln -s $OUT/repo/.git src/.GIT", "a.txt"},
		"FIFOs":             {"rm -rf .git; mkfifo .git pipe .gitattributes src/.gitignore src/.git", "a.txt"},
		"linked ignore":     {"ln -s $OUT/ignore-all src/.gitignore; echo .gitignore >>.gitignore; touch src/new", ".gitignore a.txt src/new"},
		"no permissions":    {"touch src/new; chmod 0 src/new a.txt src .", "a.txt src/new"},
		"links within":      {"ln -s ../a.txt src/link; ln -s later dangling; ln -s /usr/bin/env tool.log", "a.txt dangling src/link"},
		"odd names":         {`mkdir "$(printf '\377')"; touch "$(printf '\377/\n:')"`, "a.txt \xff/\n:"},
	} {
		t.Run(name, func(t *testing.T) {
			w.t = t
			equal(t, paths(w.change(arm+tc.script)), tc.want)
			equal(t, exists(outside+"/ran"), false)
			equal(t, exists(outside+"/repo/.git/HEAD"), true)
		})
	}
}

func TestCommitRefuses(t *testing.T) {
	w := newWorld(t)
	outside := t.TempDir()
	sh(t, outside, "echo private >secret")
	w.person("ln -s " + outside + " old")
	for name, tc := range map[string]struct {
		script, reason string
		want           error
	}{
		"absolute link":     {"ln -s " + outside + "/secret s", `"s"`, ErrUnsafe},
		"relative link":     {"ln -s ../../index src/s", `"src/s"`, ErrUnsafe},
		"link by a link":    {"ln -s old/secret s", `"s"`, ErrUnsafe},
		"link by dot":       {"ln -s . here; ln -s here/../index s", `"s"`, ErrUnsafe},
		"link into .git":    {"ln -s .git/config s", `"s"`, ErrUnsafe},
		"folder made link":  {"rm -r src; ln -s " + outside + " src", `"src"`, ErrUnsafe},
		"tree made link":    {"cd ..; rm -rf work; ln -s " + outside + " work", "replaced", ErrUnsafe},
		"huge file":         {"truncate -s 20G big", `"big"`, ErrTooLarge},
		"huge ignore file":  {"truncate -s 20G .gitignore", ".gitignore", ErrTooLarge},
		"very deep folders": {"mkdir -p " + strings.Repeat("d/", 300), "nested", ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			w.t = t
			tree := w.agent(tc.script)
			_, err := tree.Commit(t.Context(), "", "m")
			wantErr(t, err, tc.want)
			equal(t, strings.Contains(err.Error(), tc.reason), true)
			wantErr(t, tree.Remove(), nil)
			equal(t, exists(outside+"/secret"), true)
		})
	}
}

func TestRemoveUnwritableTree(t *testing.T) {
	w := newWorld(t)
	tree := w.agent("mkdir -p a/b; touch a/b/c; chmod 0 a/b; chmod 500 a .git .")
	wantErr(t, tree.Remove(), nil)
	equal(t, len(must(os.ReadDir(w.store.trees))), 0)
}

func TestMerge(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	mr := w.mr("sed -i s/^5$/ours/ a.txt")
	w.person("sed -i s/^5$/theirs/ a.txt; echo '* merge=union conflict-marker-size=3' >.gitattributes; echo '<<<<<<< example' >guide.md")
	equal(t, must(w.Inspect(ctx, mr)).Conflict, true)

	base := must(w.Fetch(ctx, "main"))
	tree := must(w.CheckoutMerge(ctx, mr.Head, base))
	t.Cleanup(func() { wantErr(t, tree.Remove(), nil) })
	equal(t, fmt.Sprint(tree.Conflicts), "[a.txt]")
	equal(t, sh(t, tree.Dir, "git rev-parse HEAD MERGE_HEAD"), mr.Head+"\n"+base)
	_, err := tree.Commit(ctx, "", "Merge")
	wantErr(t, err, ErrUnresolved)
	sh(t, tree.Dir, "mv a.txt moved.txt")
	_, err = tree.Commit(ctx, "", "Merge")
	equal(t, fmt.Sprint(err), "conflict markers remain in moved.txt")

	sh(t, tree.Dir, "grep -v '^[<=>]' moved.txt >a.txt; rm moved.txt")
	c := must(tree.Commit(ctx, "", "Merge"))
	equal(t, paths(c), "a.txt")
	other := w.replica()
	must(other.Inspect(ctx, mr))
	wantErr(t, other.Unbundle(ctx, must(w.Bundle(ctx, c))), nil)
	wantErr(t, other.Push(ctx, c.Commit, "fix", c.Parent), nil)
	equal(t, sh(t, w.bare, "git log -1 --format=%P fix"), mr.Head+" "+base)
	mr.Head = c.Commit
	equal(t, cmp.Diff(rules.Diff{Base: base, Files: []rules.FileChange{{Path: "a.txt", Added: 1}}}, must(w.Inspect(ctx, mr))), "")

	again := must(w.CheckoutMerge(ctx, c.Commit, base))
	t.Cleanup(func() { wantErr(t, again.Remove(), nil) })
	_, err = again.Commit(ctx, "", "Merge")
	wantErr(t, err, ErrNoChange)
}

func TestContains(t *testing.T) {
	w := newWorld(t)
	w.person("(echo KEY; seq 1 30) >old.txt")
	for script, want := range map[string]bool{
		"echo KEY >>a.txt":                              true,
		"printf '\\0\\1KEY' >blob":                      true,
		"echo '++ KEY' >new":                            true,
		"touch KEY":                                     true,
		"ln -s KEY link":                                true,
		"printf 'one\\ntwo\\n' >new":                    true,
		"echo KEY >a; seq 1 200000 >z":                  true,
		"echo '* -diff' >.gitattributes; echo KEY >new": true,
		"echo KEY >ignored.log; touch new":              false,
		"sed -i 2d old.txt":                             false,
		"rm old.txt":                                    false,
		"mv old.txt new.txt":                            false,
	} {
		tree := w.agent(script)
		got := must(tree.Contains(t.Context(), must(tree.Commit(t.Context(), "", "m")), func(text string) bool {
			return strings.Contains(text, "KEY") || strings.Contains(text, "one\ntwo")
		}))
		if got != want {
			t.Errorf("%s: got %v", script, got)
		}
	}
}

func FuzzParseComparison(f *testing.F) {
	f.Add(":100644 100644 a b R90\x00x\x00y\x00:000000 120000 a b A\x00l\x001\t2\t\x00x\x00y\x00-\t-\tl\x00")
	f.Fuzz(func(t *testing.T, out string) {
		if c, err := parseComparison(out); err == nil && len(c.links) > len(c.files) {
			t.Fatalf("more links than files: %v", c)
		}
	})
}
