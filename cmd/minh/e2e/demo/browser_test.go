package demo

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"minh/cmd/minh/internal/rig"
	"minh/config/testenv"
	"minh/forge"
	"minh/forge/forgetest"
	"minh/forge/gitlab/sim"
	"minh/rules"
	"minh/server"
)

// tab is a page in Chromium.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func openTab(t testing.TB, url string) tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Tool(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 4*rig.Patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); cancel() })
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url)))
	return tab{t, ctx}
}

// until waits for an expression to hold. One that fails, as during a page load, does not hold.
func (b tab) until(expression string, args ...any) {
	b.t.Helper()
	expression = fmt.Sprintf(expression, args...)
	rig.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
		return holds
	})
}

func (b tab) shows(selector, text string) {
	b.t.Helper()
	b.until("document.querySelector(%q).innerText.includes(%q)", selector, text)
}

func (b tab) press(selector string) {
	b.t.Helper()
	b.until("document.querySelector(%q).click(), true", selector)
}

func TestTheDashboardFollowsAndSteersTheService(t *testing.T) {
	t.Parallel()
	const markup = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
	w := shared.World(t, shared.GitLab(t, sim.Free))
	w.Configure(fmt.Sprintf(`
janitor: {mode: auto-heal, grace: 0}
self_maintenance: {enabled: true, max_attempts: 1}
agents: [{name: fixer, command: [%q]}]`, w.Script("fixer", "echo '"+markup+"'; exit 1")))
	s := w.Start()
	b := openTab(t, server.DashboardLink(s.URL, rig.APIToken))
	b.shows("#connection", "Live")
	b.shows("#attention", "All clear")
	b.until("window.loadedOnce = true")

	w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: "Design the empty list", Labels: []string{"area:design"}})
	b.shows("#activity", "label_dispatch_miss")
	b.until(`!/\d{4}-\d\d-\d\dT/.test(document.querySelector("#activity").innerText)`)

	n := w.As(forgetest.Writer).OpenIssue(forgetest.Issue{Title: markup, Labels: []string{"bug"}, Assignees: []string{forgetest.Bot}})
	b.shows("#attention", markup)
	b.shows("#tasks", markup)
	b.press("#tasks [data-do=transcript]")
	b.shows("#sheet pre", markup)
	b.press("#sheet [data-do=close]")
	b.press("#attention [data-do=explain]")
	b.shows("#sheet", rules.LabelParked)
	b.shows("#sheet", markup)
	b.until(`!window.ran && !document.querySelector(":is(main, dialog) :is(script, img)")`)
	b.press("#sheet [data-do=close]")

	w.Script("fixer", "exec sleep 600")
	b.press("#attention [data-do=retry]")
	b.shows("#headline", "Nothing needs you")
	b.shows("#task-counts", "1 running")
	b.press("#tasks [data-do=confirmCancel]")
	b.press("#sheet [data-do=cancel]")
	b.shows("#attention", "cancelled by dashboard")
	if last := s.Ended(rules.RoleFix, 2)[1]; last.Status != rules.Cancelled || !w.Issue(n).Labels.Has(rules.LabelParked) {
		t.Errorf("after Cancel the task is %s, and %s has the labels %q", last.Status, w.Short(forge.IssueTarget(n)), w.Issue(n).Labels)
	}

	b.press("#hold")
	b.shows("#banners", "paused by dashboard")
	b.press("#hold")
	b.shows("#hold", "Pause")
	b.until("window.loadedOnce")
}
