package demo

import (
	"fmt"
	"strings"
	"time"
)

// areas are the shop's packages. Each has the same bugs, so the story can be told once for each.
func areas() []string {
	return []string{
		"orders", "invoices", "refunds", "customers", "products", "shipments", "payments", "coupons",
		"suppliers", "returns", "subscriptions", "baskets", "payouts", "quotes", "bookings", "warehouses",
	}
}

// bug is an issue for minh's agent, with the code behind it and all that the scripts say about it.
type bug struct {
	title, body string
	// code is the content of file. The fix puts right in place of wrong, and adds test unless it is empty.
	file, code, wrong, right, test string
	cause, approval                string
	// A first try puts slip there instead. One of CI and the reviewer catches it.
	slip, ciSays, reviewerSays string
	// With a question, the agent gives up until its prompt holds the answer.
	question, answer string
	pace             time.Duration // of each of the agent's steps
}

func exportBug(area string) bug {
	return bug{
		title: "The " + area + " export drops the last row",
		body:  "Export any list as CSV. The file has one row fewer than the screen.",
		file:  area + "/export.go",
		code: goFile(area, "", `// Export returns each row as a line of CSV.
func Export(rows []string) (csv string) {
	for _, row := range rows[:len(rows)-1] {
		csv += row + "\n"
	}
	return csv
}`),
		wrong: "range rows[:len(rows)-1]", right: "range rows",
		test:     goTest(area, "ExportKeepsTheLastRow", `Export([]string{"a", "b"})`, `"a\nb\n"`),
		cause:    "The loop in Export stopped one row early.",
		approval: "It mends the loop's bound, and the new test fails without it.",
		pace:     400 * time.Millisecond,
	}
}

func pagingBug(area string) bug {
	return bug{
		title: "The first page of " + area + " is skipped",
		body:  "Page 1 starts at the 21st item. The first twenty cannot be reached at all.",
		file:  area + "/page.go",
		code: goFile(area, "", `// Offset is where a page starts. Pages count from 1.
func Offset(page, size int) int { return page * size }`),
		wrong: "page * size", slip: "page - 1*size", right: "(page - 1) * size",
		test:     goTest(area, "FirstPageStartsAtZero", "Offset(1, 20)", "0"),
		cause:    "Offset counted pages from 0, and its callers count from 1.",
		ciSays:   "--- FAIL: TestFirstPageStartsAtZero\n    got -19, want 0",
		approval: "The offset is right for every page now, and the first is tested.",
		pace:     time.Second,
	}
}

func searchBug(area string) bug {
	return bug{
		title: "Searching " + area + " is case-sensitive",
		body:  "A search for `ACME` does not find `Acme Ltd`.",
		file:  area + "/search.go",
		code: goFile(area, "strings", `// Matches reports whether a search finds a name.
func Matches(name, query string) bool { return strings.Contains(name, query) }`),
		wrong: "(name, query)", slip: "(strings.ToLower(name), query)", right: "(strings.ToLower(name), strings.ToLower(query))",
		test:         goTest(area, "SearchIgnoresCase", `Matches("Acme Ltd", "acme")`, "true"),
		cause:        "Matches compared the two strings as they were typed.",
		reviewerSays: "Only the name is lower-cased, so a search in capitals still finds nothing.",
		approval:     "Both sides are lower-cased now, which covers the search in the issue.",
		pace:         1200 * time.Millisecond,
	}
}

func roundingBug(area string) bug {
	return bug{
		title: "Tax on " + area + " is sometimes a cent out",
		body:  "Accounts say that our figures do not always match theirs.",
		file:  area + "/tax.go",
		code: goFile(area, "", `// Tax is in cents.
func Tax(cents, percent int) int { return cents * percent / 100 }`),
		wrong: "cents * percent / 100", right: "(cents*percent + 50) / 100",
		test:     goTest(area, "HalfACentRoundsUp", "Tax(10, 15)", "2"),
		cause:    "Tax dropped every fraction of a cent.",
		question: "Should half a cent round up, or to the even cent?",
		answer:   "Accounts round half a cent up.",
		approval: "It rounds as the maintainer asked, and tests the half cent.",
		pace:     500 * time.Millisecond,
	}
}

func dateBug(area string) bug {
	return bug{
		title: "Dates on " + area + " have day and month swapped",
		body:  "3 April is shown as 04/03. Everywhere else in the shop it is 03/04.",
		file:  area + "/date.go",
		code: goFile(area, "fmt", `// Date is a day as the shop shows it.
func Date(day, month int) string { return fmt.Sprintf("%02d/%02d", month, day) }`),
		wrong: "month, day)", right: "day, month)",
		test:     goTest(area, "DayComesFirst", "Date(3, 4)", `"03/04"`),
		cause:    "Date passed its two numbers in the wrong order.",
		approval: "The order matches the rest of the shop, and is tested.",
		pace:     800 * time.Millisecond,
	}
}

func linkBug(area string) bug {
	return bug{
		title: "Broken link in the guide to " + area,
		body:  "The link to the export code gives a 404.",
		file:  "docs/" + area + ".md",
		code:  fmt.Sprintf("# Working with %s\n\nAny list can be [exported](../%[1]s/csv.go) as CSV.\n", area),
		wrong: "csv.go", right: "export.go",
		cause:    "The file was renamed, and the guide kept its old name.",
		approval: "The link's new target exists, and nothing else changed.",
		pace:     3 * time.Second,
	}
}

func allBugs() (all []bug) {
	for _, area := range areas() {
		all = append(all, exportBug(area), pagingBug(area), searchBug(area), roundingBug(area), dateBug(area), linkBug(area))
	}
	return all
}

// findBug returns the bug that a prompt or a title names.
func findBug(text string) (bug, bool) {
	for _, b := range allBugs() {
		if strings.Contains(text, b.title) {
			return b, true
		}
	}
	return bug{}, false
}

func firstFiles() map[string]string {
	files := map[string]string{"go.mod": "module shop\n\ngo 1.26\n", "README.md": "# shop\n\nThe back office of a shop that does not exist.\n"}
	for _, b := range allBugs() {
		files[b.file] = b.code
	}
	return files
}

func goFile(pkg, imported, code string) string {
	if imported != "" {
		code = fmt.Sprintf("import %q\n\n%s", imported, code)
	}
	return fmt.Sprintf("package %s\n\n%s\n", pkg, code)
}

func goTest(pkg, name, got, want string) string {
	return goFile(pkg, "testing", fmt.Sprintf(`func Test%s(t *testing.T) {
	if got, want := %s, %s; got != want {
		t.Errorf("got %%v, want %%v", got, want)
	}
}`, name, got, want))
}
