package agent

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// maxEntry bounds one message or tool call in a transcript, so that one file does not fill it.
const maxEntry = 8 << 10

// finalLine is the CLI's last word.
type finalLine struct {
	Subtype          string          `json:"subtype"`
	IsError          bool            `json:"is_error"`
	TerminalReason   string          `json:"terminal_reason"`
	Result           string          `json:"result"`
	Errors           []string        `json:"errors"`
	Turns            *float64        `json:"num_turns"`
	CostUSD          *float64        `json:"total_cost_usd"`
	StructuredOutput json.RawMessage `json:"structured_output"`
}

// stream reads the CLI's JSON lines into a transcript for people, and keeps the result line.
type stream struct {
	lines
	clean      cleaner
	transcript excerpt
	final      *finalLine
}

func newStream(clean cleaner) *stream {
	s := &stream{clean: clean}
	s.each = s.read
	return s
}

func (s *stream) read(line []byte) {
	// The standard library's check also bounds the nesting.
	if line[0] != '{' || !json.Valid(line) {
		s.note("output", string(line))
		return
	}
	event := gjson.ParseBytes(line)
	switch event.Get("type").Str {
	case "system":
		s.readSystem(event)
	case "assistant", "user":
		event.Get("message.content").ForEach(func(_, block gjson.Result) bool {
			s.readBlock(block)
			return true
		})
	case "result":
		var final finalLine
		if err := json.Unmarshal(line, &final); err != nil {
			s.note("unreadable result", err.Error())
			return
		}
		s.final = &final
		s.note("end", strings.Join(append([]string{final.TerminalReason}, final.Errors...), "\n"))
	}
}

func (s *stream) readSystem(event gjson.Result) {
	switch event.Get("subtype").Str {
	case "init":
		text := fmt.Sprintf("Claude Code %s, model %s", event.Get("claude_code_version").Str, event.Get("model").Str)
		if status := event.Get("mcp_servers.0.status"); status.Exists() {
			text += ", minh's tools " + status.Str
		}
		s.note("start", text)
	case "api_retry":
		s.note("retry", event.Get("error").Str+" "+event.Get("error_status").String())
	}
}

func (s *stream) readBlock(block gjson.Result) {
	switch block.Get("type").Str {
	case "text":
		s.note("agent", block.Get("text").Str)
	case "tool_use":
		var text strings.Builder
		text.WriteString(block.Get("name").Str)
		// Values are decoded, since JSON's escapes would hide a secret from redaction.
		block.Get("input").ForEach(func(name, value gjson.Result) bool {
			fmt.Fprintf(&text, "\n%s: %s", name.Str, value.String())
			return true
		})
		s.note("tool", text.String())
	case "tool_result":
		label, content := "result", block.Get("content")
		if block.Get("is_error").Bool() {
			label = "error"
		}
		if !content.IsArray() {
			s.note(label, content.Str)
			return
		}
		for _, text := range content.Get("#.text").Array() {
			s.note(label, text.Str)
		}
	}
}

// note indents the text, so that none of it passes for an entry of its own.
func (s *stream) note(label, text string) {
	text = clip(strings.TrimSpace(s.clean(text)), maxEntry)
	fmt.Fprintf(&s.transcript, "[%s] %s\n", label, strings.ReplaceAll(text, "\n", "\n    "))
}
