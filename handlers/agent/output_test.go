package agent

import (
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"minh/rules"
)

func readStream(text string) *stream {
	s := newStream(plain)
	_, _ = io.WriteString(s, text)
	s.flush()
	return s
}

func TestStreamSurvivesOddLines(t *testing.T) {
	result := func(size int) string {
		return `{"type":"user","message":{"content":[{"type":"tool_result","content":"` + strings.Repeat("x", size) + `"}]}}` + "\n"
	}
	s := readStream("a \x1b[31mwarning\a\n" + `{"type":"novel"}` + "\n" + result(10<<20) + result(maxLine) +
		strings.Repeat(`{"a":`, 1<<18) + "\n" + `{"type":"result","structured_output":{"success":true}}`)
	text := s.transcript.text(plain)
	contains(t, text, "[output] a warning\n[result] xxx")
	if res := judge(Job{}, s.final, ending{}, usage{}); !res.Success || len(text) > 3*maxEntry || strings.Count(text, "[result]") != 1 {
		t.Errorf("%d bytes of transcript, result %+v", len(text), res)
	}
}

func TestExcerptKeepsNoPartOfASecret(t *testing.T) {
	const secret = "SECRET-SECRET-SECRET"
	clean := func(s string) string { return strings.ReplaceAll(plain(s), secret, "[a mask that is longer than it]") }
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		text := "first" + strings.Repeat(secret+strings.Repeat("é", random.IntN(9)), random.IntN(120_000)) + "last"
		var e excerpt
		for rest := text; rest != ""; {
			n := min(len(rest), 1+random.IntN(200_000))
			_, _ = io.WriteString(&e, rest[:n])
			rest = rest[n:]
		}
		got := e.text(clean)
		if strings.ContainsAny(got, "SECRT") || !utf8.ValidString(got) || len(got) > 2*excerptEnd ||
			!strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
			t.Fatalf("%d bytes became %d: %.40q … %q", len(text), len(got), got, got[len(got)-40:])
		}
	}
}

func FuzzAgentOutput(f *testing.F) {
	f.Add(`{"type":"result","num_turns":2,"total_cost_usd":0.1,"structured_output":{"approved":true,"reason":"ok"}}`)
	f.Add(`{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"\u001b"}}]}}`)
	f.Add(`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"text":"a"}]}]}}`)
	f.Add(`{"success":true,"turns":1,"cost_usd":1,"follow_up_issues":["a",{"title":"b"}]}`)
	f.Add(`data: {"type":"message_delta","usage":{"output_tokens":1e999}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s := readStream(text)
		if out := s.transcript.text(plain); !utf8.ValidString(out) || strings.Contains(out, "\x1b") {
			t.Errorf("transcript %q", out)
		}
		if res := judge(Job{Role: rules.RoleReview}, s.final, ending{}, usage{}); res.Success != (res.Verdict != nil) || res.Success == (res.Error != "") {
			t.Errorf("review %+v", res)
		}
		if turns, cost := spending(s.final, usage{requests: 1}, 1); *turns < 0 || cost != nil && (*cost < 0 || *cost > maxCostUSD) {
			t.Errorf("turns %v, cost %v", turns, cost)
		}
		if rep, err := parseReport([]byte(text)); err == nil {
			if res := cleaner(plain).result(rep.result(rules.RoleFix)); res.Verdict != nil || len(res.FollowUps) > maxFollowUps {
				t.Errorf("fix %+v", res)
			}
		}
		m := newMeter(nil)
		_, _ = io.WriteString(m.reader("text/event-stream"), text)
		if m.flush(); !(m.costUSD() >= 0) || math.IsInf(m.costUSD(), 0) {
			t.Errorf("metered %v", m.costUSD())
		}
	})
}
