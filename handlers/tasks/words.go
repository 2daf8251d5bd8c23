package tasks

import (
	"fmt"
	"strings"

	"minh/config"
	"minh/forge"
	"minh/handlers/project"
	"minh/rules"
)

// answerMarker starts the marker of a comment that is an agent's own answer.
const answerMarker = "answer-"

func isAnswer(body string) bool {
	return strings.Contains(body, strings.TrimSuffix(forge.Marker(answerMarker), " -->"))
}

// titleLine makes any text into one inert line that every forge takes as a title.
func titleLine(text string) string {
	const longest = 200 // bytes
	line := forge.Inert(strings.Join(strings.Fields(text), " "))
	if len(line) > longest {
		line = strings.ToValidUTF8(line[:longest], "") + "…"
	}
	return line
}

// mrTitle never starts with the issue's own words, which could mark it as a draft.
func mrTitle(issue forge.Issue) string {
	return fmt.Sprintf("Fix #%d: %s", issue.Number, titleLine(issue.Title))
}

func commitMessage(role rules.Role, issue forge.Issue) string {
	if role == rules.RoleRework {
		return fmt.Sprintf("Rework the change for #%d", issue.Number)
	}
	// Brackets could tell CI to skip the commit.
	subject := strings.NewReplacer("[", "(", "]", ")").Replace(titleLine(issue.Title))
	return fmt.Sprintf("%s\n\nFor #%d.", subject, issue.Number)
}

func mrBody(t rules.Task) string {
	body := fmt.Sprintf("Closes #%d\n\n", t.Issue)
	if t.Summary != "" {
		body += project.Quote(t.Summary) + "\n\n"
	}
	return body + fmt.Sprintf("Made by minh's agent %s, in task %s.", forge.Inert(t.Agent), t.ID)
}

func followUpBody(body string, issue int) string {
	return strings.TrimSpace(fmt.Sprintf("%s\n\nAn agent suggested this while it worked on #%d.", project.Quote(body), issue))
}

func workingStatus(t rules.Task, s config.SelfMaintenance) string {
	return fmt.Sprintf("🔧 The agent %s is working on this (attempt %d of %d, task %s). This comment will say how it went.",
		forge.Inert(t.Agent), t.Attempt, max(t.Attempt, s.MaxAttempts), t.ID)
}

// endStatus says how a fix ended, and what happens next.
func endStatus(t rules.Task, s config.SelfMaintenance) string {
	var text string
	switch {
	case t.Status == rules.Interrupted && t.Run != "" && !s.AutoDispatch:
		text = "⏸️ The task was interrupted, which costs no attempt. Its run will start it again if any budget is left.\n\n" + project.Quote(t.Error)
	case t.Status == rules.Interrupted:
		text = "⏸️ The task was interrupted, which costs no attempt. It will start again by itself.\n\n" + project.Quote(t.Error)
	case t.Status == rules.Cancelled:
		text = "🛑 The task was cancelled.\n\n" + project.Quote(t.Error)
	case t.Status == rules.Failed:
		text = fmt.Sprintf("❌ Attempt %d of %d failed.\n\n%s\n\n`minh retry`, a requested run or the janitor can start another.",
			t.Attempt, s.MaxAttempts, project.Quote(t.Error))
	case t.MRURL != "" && s.AutoMerge:
		text = "✅ The change is in " + t.MRURL + ". minh will merge it once CI is green and its reviewer approves."
	case t.MRURL != "":
		text = "✅ The change is in " + t.MRURL + ", for a person to review and merge."
	case t.Delivered:
		text = "✅ The agent has finished, and changed no file."
	default:
		text = "🤷 The agent reported success but has nothing to show, so a person must decide what comes next."
		if t.Summary != "" {
			text += "\n\n" + project.Quote(t.Summary)
		}
	}
	if len(t.FollowUps) > 0 {
		text += "\n\nFollow-up issues: " + strings.Join(t.FollowUps, ", ")
	}
	return text + "\n\nTask " + t.ID + "."
}
