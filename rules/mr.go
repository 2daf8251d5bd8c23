package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"minh/forge"
)

const (
	branchPrefix = "minh-fix-"
	maxSlug      = 40
)

var (
	fixBranch = regexp.MustCompile(`^` + branchPrefix + `([1-9]\d{0,8})-`)
	notSlug   = regexp.MustCompile(`[^a-z0-9]+`)
)

// Branch names the branch of one attempt at an issue. It is valid for git whatever the title.
func Branch(issue int, title string, attempt int) string {
	slug := strings.Trim(notSlug.ReplaceAllString(strings.ToLower(title), "-"), "-")
	slug = strings.TrimRight(slug[:min(len(slug), maxSlug)], "-")
	if slug == "" {
		slug = "issue"
	}
	if attempt > 1 {
		slug += "-" + strconv.Itoa(attempt)
	}
	return branchPrefix + strconv.Itoa(issue) + "-" + slug
}

// branchIssue returns the issue that an MR's branch is named for. Anybody can name a fork's branch.
func branchIssue(mr forge.MR) (int, bool) {
	m := fixBranch.FindStringSubmatch(mr.Branch)
	if m == nil || mr.Fork {
		return 0, false
	}
	n, err := strconv.Atoi(m[1])
	return n, err == nil
}

// OwnIssue returns the issue for which minh opened an MR, or false if the MR is not minh's own.
func OwnIssue(in Input, mr forge.MR) (issue int, ok bool) {
	if issue, ok = branchIssue(mr); !ok || !in.isOwn(mr.Author) {
		return 0, false
	}
	return issue, true
}

// IssuesOf returns, in rising order, the project's issues that an MR names by its branch or says it
// closes. It does not ask who wrote the MR.
func IssuesOf(in Input, mr forge.MR) []int {
	issues := in.closedBy(mr)
	if n, ok := branchIssue(mr); ok {
		issues = append(issues, n)
	}
	slices.Sort(issues)
	return slices.Compact(issues)
}

// closedBy returns the project's issues that an MR says it closes.
func (in Input) closedBy(mr forge.MR) []int {
	// minh's own MRs relay the words of an issue and a model, which must close nothing else.
	own, isOwn := OwnIssue(in, mr)
	var issues []int
	for _, text := range []string{mr.Title, mr.Body} {
		refs, _ := in.place().Closes(text) // a text that is too big to read closes nothing
		for _, ref := range refs {
			if ref.Path == "" && (!isOwn || ref.Number == own) {
				issues = append(issues, ref.Number)
			}
		}
	}
	return issues
}

func (in Input) closes(mr forge.MR, issue int) bool {
	number := strconv.Itoa(issue)
	return (strings.Contains(mr.Title, number) || strings.Contains(mr.Body, number)) && slices.Contains(in.closedBy(mr), issue)
}

func short(commit string) string { return commit[:min(len(commit), 8)] }
