package demo

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"minh/rules"
)

func TestEachTitleNamesOneBug(t *testing.T) {
	for _, b := range allBugs() {
		if found, _ := findBug("Fix #1: " + b.title); found != b || strings.Count(b.code, b.wrong) != 1 {
			t.Errorf("%q finds %q, or its file does not hold the fault once", b.title, found.title)
		}
	}
}

// The demo's CI runs no code, so this checks that what it says is what go test would say.
func TestTheShopsBugsAndFixesAreReal(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range firstFiles() {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	play := func(b bug, role rules.Role, prompt string) result {
		b.pace = 0
		res, err := (&script{bug: b, ctx: t.Context(), out: io.Discard, prompt: prompt}).play(role)
		if err != nil {
			t.Fatal(err)
		}
		return res
	}
	const area = "orders"
	paging, search, rounding := pagingBug(area), searchBug(area), roundingBug(area)
	if res := play(rounding, rules.RoleFix, ""); res.Success || res.Error != rounding.question {
		t.Errorf("with no answer the result is %+v", res)
	}
	for _, b := range []bug{exportBug(area), paging, search, rounding, dateBug(area)} {
		play(b, rules.RoleFix, rounding.answer)
		if approved := *play(b, rules.RoleReview, "").Approved; approved != (b.slip == "") {
			t.Errorf("the first try at %q is approved: %t", b.title, approved)
		}
	}
	out, _ := exec.Command("go", "test", "./"+area).CombinedOutput() // it must fail
	if strings.Count(string(out), "--- FAIL") != 1 || !strings.Contains(string(out), "got -19, want 0") {
		t.Errorf("CI says %q, and go test:\n%s", paging.ciSays, out)
	}
	play(paging, rules.RoleRework, "")
	if out, err := exec.Command("go", "test", "./"+area).CombinedOutput(); err != nil {
		t.Errorf("after the rework:\n%s", out)
	}
}
