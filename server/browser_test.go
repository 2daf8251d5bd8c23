package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"minh/config/testenv"
	"minh/handlers/ops"
	"minh/rules"
	"minh/server/client"
)

// proxy serves a rig under a path prefix and another host, and can be down.
type proxy struct {
	*httptest.Server
	base   string
	client *client.Client
	down   atomic.Bool
}

func newProxy(t testing.TB, r *rig) *proxy {
	target, err := url.Parse(r.url)
	must(t, err)
	failed := func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward := http.StripPrefix("/ops", &httputil.ReverseProxy{
		Rewrite: func(req *httputil.ProxyRequest) { req.SetURL(target) }, Transport: r.http.Transport, ErrorHandler: failed,
	})
	p := &proxy{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if p.down.Load() {
			failed(w, req, nil)
			return
		}
		forward.ServeHTTP(w, req)
	}))
	t.Cleanup(func() { p.CloseClientConnections(); p.Close() })
	p.base = p.URL + "/ops"
	p.client = client.New(p.base, token)
	return p
}

// tab is a page in Chromium.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func newTab(t testing.TB) tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Tool(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 8*patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); cancel() })
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// until waits for an expression to hold. One that fails, as during a page load, does not hold.
func (b tab) until(expression string, args ...any) {
	b.t.Helper()
	expression = fmt.Sprintf(expression, args...)
	eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
		time.Sleep(20 * time.Millisecond)
		return holds
	})
}

func (b tab) shows(selector, text string) {
	b.t.Helper()
	b.until("document.querySelector(%q).innerText.includes(%q)", selector, text)
}

// press uses a control by keyboard.
func (b tab) press(selector string) {
	b.t.Helper()
	b.until("document.querySelector(%[1]q).focus(), document.activeElement.matches(%[1]q)", selector)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// TestDashboard goes through a proxy, so that all of it is shown to work under a path prefix.
func TestDashboard(t *testing.T) {
	r := start(t)
	p := newProxy(t, r)
	browser := newTab(t)
	step := func(name string, f func(t *testing.T, b tab)) {
		if !t.Run(name, func(t *testing.T) { f(t, tab{t, browser.ctx}) }) {
			t.FailNow()
		}
	}
	action := func(details string) {
		r.activity.publish(ops.TypeJanitor, ops.Entry{Action: rules.Close, Subject: subject("acme/api", "#1"), Details: details, TS: minutesAgo(0)})
	}
	wantCall := func(t *testing.T, method string, args ...any) {
		t.Helper()
		if diff := cmp.Diff(call{method, args}, r.operator.lastCall()); diff != "" {
			t.Error(diff)
		}
	}

	step("a pasted token signs in", func(_ *testing.T, b tab) {
		b.do(chromedp.Navigate(p.base+"/"), chromedp.SendKeys(chromedp.CSS("#token"), token+kb.Enter))
		b.shows("#headline", "Nothing needs you")
		b.shows("#attention", "1 project still needs a good sweep")
	})
	step("the link leaves no token in the address", func(_ *testing.T, b tab) {
		b.do(chromedp.Navigate(DashboardLink(p.base, token)))
		b.shows("#connection", "Live")
		b.until(`location.href === %q && document.cookie === "" && (window.loadedOnce = true)`, p.base+"/")
	})
	step("events appear as they happen", func(_ *testing.T, b tab) {
		r.operator.change(func(a *answers) { *a = busy() })
		publishSamples(r.activity, busy())
		b.shows("#activity", "!18 was merged")
		b.shows("#activity", "Fix running")
		b.shows("#headline", "5 things need you")
		b.shows("#projects", "3 changes that no delivery announced")
		b.shows("#spend", "$7.42 of $20.00")
	})
	step("the buttons work", func(t *testing.T, b tab) {
		b.do(chromedp.Click(chromedp.CSS("#hold")))
		b.shows("#banners", "paused by dashboard")
		b.press("#hold")
		b.shows("#hold", "Pause")
		wantCall(t, "Resume", "dashboard")
		b.press("#attention [data-do=retry]")
		b.shows("#toasts", "Retrying main:acme/api#42")
		b.press("#tasks [data-do=confirmCancel]")
		b.shows("#sheet", "Cancel acme/api#58?")
		wantCall(t, "Retry", "main:acme/api#42", "dashboard")
		b.press("#sheet [data-do=cancel]")
		b.shows("#toasts", "Cancelled main:acme/api#58")
	})
	step("the dialogs explain and show a transcript", func(t *testing.T, b tab) {
		b.do(chromedp.KeyEvent("/"))
		b.until(`document.activeElement.id === "explain-target"`)
		b.do(chromedp.KeyEvent(kb.Backspace + "acme/api#42" + kb.Enter)) // chromedp types even a key that was handled
		b.shows("#sheet", "CI has not finished")
		wantCall(t, "Explain", "acme/api#42")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.press("[data-do=transcript][data-arg=t3]")
		b.shows("#sheet", "go test ./store")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.until(`document.activeElement.dataset.arg === "t3"`)
	})
	step("the focus survives a change to its row", func(_ *testing.T, b tab) {
		r.operator.change(func(a *answers) {
			a.tasks = busyTasks()
			a.tasks[3].Error = "a new reason"
			slices.Reverse(a.tasks)
		})
		action("something")
		b.shows("#tasks", "a new reason")
		b.until(`document.activeElement.dataset.arg === "t3"`)
	})
	step("markup stays text", func(_ *testing.T, b tab) {
		const title = `<script>window.ran = true</script><img src=x onerror="window.ran = true">`
		r.operator.change(func(a *answers) {
			a.status.Attention = []ops.Attention{{Kind: ops.AttentionFlag, Subject: ops.Subject{URL: "javascript:window.ran = true"}, Title: title, Reason: title}}
			a.status.AttentionTotal = 1
		})
		action(title)
		b.shows("#attention", title)
		b.shows("#activity", title)
		b.until(`!window.ran && !document.querySelector("main script, main img, #attention a")`)
	})
	step("it catches up after a lost connection", func(_ *testing.T, b tab) {
		p.down.Store(true)
		p.CloseClientConnections()
		b.shows("#connection", "Disconnected")
		b.shows("#trouble", "out of date")
		r.operator.change(func(a *answers) { a.status.Attention, a.status.AttentionTotal = nil, 0 })
		action("while away")
		p.down.Store(false)
		b.shows("#connection", "Live")
		b.shows("#activity", "while away")
		b.shows("#headline", "Nothing needs you")
		last, _ := r.activity.LastEvent(b.ctx)
		b.until(`window.loadedOnce && document.querySelectorAll("#activity li").length === %d`, last)
	})
	step("it fits a phone", func(_ *testing.T, b tab) {
		r.operator.change(func(a *answers) { *a = busy() })
		action("on a phone")
		b.do(chromedp.EmulateViewport(340, 700))
		b.shows("#headline", "5 things")
		b.until(`innerWidth === 340 && document.documentElement.scrollWidth <= innerWidth`)
	})
}
