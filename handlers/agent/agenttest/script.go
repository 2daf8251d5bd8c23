package agenttest

import "encoding/json"

// Role tells the callers of the API apart.
type Role string

// The roles. Rework asks as a fixer does, and a request that wants no structured output is a probe.
const (
	Fixer    Role = "fixer"
	Reviewer Role = "reviewer"
	Prober   Role = "prober"
)

// Script is what the model does in each role, a step for each turn of a conversation. The last step
// repeats, and a role without steps says "ok".
type Script map[Role][]Step

// Step is one response.
type Step struct {
	text   string
	tool   string
	input  json.RawMessage
	status int
	hang   bool
}

// Args is a tool's input.
type Args map[string]any

// Text answers in prose.
func Text(text string) Step { return Step{text: text} }

// Call uses a tool.
func Call(tool string, args Args) Step {
	if args == nil {
		args = Args{}
	}
	input, err := json.Marshal(args)
	if err != nil {
		panic(err)
	}
	return Step{tool: tool, input: input}
}

// Bash runs a shell command in the checkout.
func Bash(command string) Step { return Call("Bash", Args{"command": command}) }

// MCP calls one of minh's tools.
func MCP(tool string, args Args) Step { return Call("mcp__minh__"+tool, args) }

// Output ends the conversation with structured output.
func Output(args Args) Step { return Call("StructuredOutput", args) }

// Done is a fixer's report of success.
func Done(summary string) Step { return Output(Args{"success": true, "summary": summary}) }

// Verdict is a reviewer's answer.
func Verdict(approved bool, reason string) Step {
	return Output(Args{"approved": approved, "reason": reason})
}

// Fail answers with an HTTP error, and asks the client not to retry.
func Fail(status int, message string) Step { return Step{status: status, text: message} }

// Hang answers nothing until the client gives up.
func Hang() Step { return Step{hang: true} }
