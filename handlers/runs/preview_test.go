package runs

import (
	"strings"
	"testing"

	"minh/handlers/ops"
)

func TestARunTakesTheOldestEligibleIssuesThatFit(t *testing.T) {
	found := make([]ops.RunItem, maxItems+10)
	for i := range found {
		found[i].Issue = i
	}
	found[0].Reason = "blocked"
	for maxIssues, want := range map[int]int{0: maxItems, 2: 2, 2 * maxItems: maxItems} {
		taken, skipped := choose(found, maxIssues)
		if len(taken) != want || len(skipped) != len(found)-want {
			t.Fatalf("max_issues %d: %d taken and %d skipped", maxIssues, len(taken), len(skipped))
		}
		if taken[0].Issue != 1 || skipped[0].Reason != "blocked" || skipped[1].Issue != want+1 || !strings.Contains(skipped[1].Reason, "full") {
			t.Errorf("max_issues %d: %+v is taken first, and %+v are skipped", maxIssues, taken[0], skipped[:2])
		}
	}
}
