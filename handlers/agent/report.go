package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"minh/rules"
)

// The shapes in which the claude runner must answer.
const (
	fixSchema = `{"type":"object","required":["success"],"properties":{
"success":{"type":"boolean","description":"True only if the work is finished and verified."},
"summary":{"type":"string","description":"What you found, what you changed and how you tested it, in Markdown, for the person who reviews it."},
"error":{"type":"string","description":"If success is false, what stopped you. Otherwise empty."},
"follow_up_issues":{"type":"array","description":"At most three separate problems that you noticed and left alone.",
"items":{"type":"object","required":["title"],"properties":{"title":{"type":"string"},"body":{"type":"string"}}}}}}`

	reviewSchema = `{"type":"object","required":["approved","reason"],"properties":{
"approved":{"type":"boolean","description":"True only if the change can be merged as it is."},
"reason":{"type":"string","description":"Why, and if you reject it, what must change."}}}`
)

// Figures past these are mistakes, and count as not reported.
const (
	maxCostUSD = 10_000
	maxTurns   = 100_000
)

// report is what an agent says of its own work, as structured output or in its result file.
type report struct {
	Success   *bool      `json:"success"`
	Error     string     `json:"error"`
	Summary   string     `json:"summary"`
	FollowUps []FollowUp `json:"follow_up_issues"`
	Turns     *float64   `json:"turns"`
	CostUSD   *float64   `json:"cost_usd"`
	Approved  *bool      `json:"approved"`
	Reason    string     `json:"reason"`
}

func parseReport(data []byte) (report, error) {
	var r *report
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return report{}, fmt.Errorf("has a value of the wrong type (%s) in %q", wrong.Value, wrong.Field)
	}
	if err != nil || r == nil {
		return report{}, errors.New("is not a JSON object")
	}
	return *r, nil
}

// UnmarshalJSON also takes a plain string, whose first line is the title.
func (f *FollowUp) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		f.Title, f.Body, _ = strings.Cut(strings.TrimSpace(text), "\n")
		return nil
	}
	type object FollowUp
	return json.Unmarshal(data, (*object)(f))
}

// result judges the report of a process that ended well.
func (r report) result(role rules.Role) Result {
	if role == rules.RoleReview {
		if r.Approved == nil {
			return Result{Error: "the reviewer gave no verdict: approved must be true or false"}
		}
		return Result{Success: true, Summary: r.Reason, Verdict: &rules.Verdict{Approved: *r.Approved, Reason: r.Reason}}
	}
	res := Result{Success: r.Success != nil && *r.Success, Summary: r.Summary, FollowUps: r.FollowUps}
	if !res.Success {
		res.Error = cmp.Or(strings.TrimSpace(r.Error), "the agent did not report success, and gave no reason")
	}
	return res
}

func plausibleCost(usd *float64) *float64 {
	if usd == nil || *usd < 0 || *usd > maxCostUSD {
		return nil
	}
	return usd
}

func plausibleTurns(n *float64) *int {
	if n == nil || *n < 0 || *n > maxTurns {
		return nil
	}
	return new(int(*n))
}
