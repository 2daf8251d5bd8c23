package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"minh/rules"
)

// result is what a command runner writes to MINH_RESULT.
type result struct {
	Success  bool    `json:"success"`
	Error    string  `json:"error,omitempty"`
	Summary  string  `json:"summary,omitempty"`
	Approved *bool   `json:"approved,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Turns    int     `json:"turns"`
	CostUSD  float64 `json:"cost_usd"`
}

// script is one task of the scripted agent.
type script struct {
	bug
	ctx    context.Context
	out    io.Writer
	prompt string
	turns  int
}

// Agent is the fixer and the reviewer, as minh's command runner starts them. Its edits are real,
// and its turns and cost are made up.
func Agent(ctx context.Context) error {
	resultFile := os.Getenv("MINH_RESULT")
	if resultFile == "" {
		return errors.New("this command is for minh demo to run")
	}
	prompt, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	b, known := findBug(string(prompt))
	s := &script{bug: b, ctx: ctx, out: os.Stdout, prompt: string(prompt)}
	fmt.Fprint(s.out, "This is the demo's scripted agent. It calls no model.\n\n")
	res := result{Error: "The scripted agent knows only the demo's own issues."}
	if known {
		if res, err = s.play(rules.Role(os.Getenv("MINH_ROLE"))); err != nil {
			return err
		}
	}
	res.Turns = 2*s.turns + rand.IntN(3)
	res.CostUSD = math.Round(float64(res.Turns)*(250+100*rand.Float64())) / 10_000
	encoded, err := json.Marshal(res)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(resultFile, encoded, 0o600), ctx.Err())
}

func (s *script) play(role rules.Role) (result, error) {
	code, err := os.ReadFile(s.file)
	if err != nil {
		return result{}, err
	}
	if role == rules.RoleReview {
		return s.review(string(code)), nil
	}
	return s.fix(role, string(code))
}

func (s *script) step(format string, args ...any) {
	s.turns++
	fmt.Fprintf(s.out, format+"\n\n", args...)
	_ = sleep(s.ctx, s.pace) // Agent reports the interruption, after the cost
}

func (s *script) fix(role rules.Role, code string) (result, error) {
	s.step("> Read %s\n%s", s.file, strings.TrimSpace(code))
	from, to, cause := s.wrong, s.right, s.cause
	switch {
	case s.question != "" && !strings.Contains(s.prompt, s.answer):
		s.step("%s There are two ways to mend that, and they give different figures.", cause)
		return result{Error: s.question}, nil
	case role == rules.RoleRework:
		from, cause = s.slip, "The first change had a mistake of its own, which CI caught."
	case s.reviewerSays != "" && strings.Contains(s.prompt, s.reviewerSays):
		s.step("The last attempt was rejected: %s", s.reviewerSays)
	case s.slip != "":
		to = s.slip
	}
	s.step("%s", cause)
	s.step("> Edit %s\n- %s\n+ %s", s.file, from, to)
	if err := os.WriteFile(s.file, []byte(strings.Replace(code, from, to, 1)), 0o644); err != nil {
		return result{}, err
	}
	if s.test != "" && role == rules.RoleFix {
		name := strings.TrimSuffix(s.file, ".go") + "_test.go"
		s.step("> Write %s\n%s", name, strings.TrimSpace(s.test))
		if err := os.WriteFile(name, []byte(s.test), 0o644); err != nil {
			return result{}, err
		}
	}
	return result{Success: true, Summary: fmt.Sprintf("%s The fix is one line of `%s`.", cause, s.file)}, nil
}

func (s *script) review(code string) result {
	s.pace = min(s.pace, time.Second)
	s.step("> Read %s\n%s", s.file, strings.TrimSpace(code))
	approved, reason := strings.Contains(code, s.right), s.approval
	if !approved {
		reason = s.reviewerSays
	}
	s.step("%s", reason)
	return result{Success: true, Approved: &approved, Reason: reason}
}
