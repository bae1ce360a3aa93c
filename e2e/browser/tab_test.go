//go:build integration

// Package browser drives the dashboard and the portal of the real binary in headless Chromium.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/internal/broker/natstest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A tab is a browser with one page. Whatever the page writes to the console as
// an error or a warning fails the test: violations of its content security
// policy, exceptions, and requests that were refused.
type tab struct {
	t   *testing.T
	ctx context.Context
	// options apply to every script.
	options []chromedp.EvaluateOption
}

// openTab takes the statuses of the refusals that the test will provoke.
func openTab(t *testing.T, refusals ...int) *tab {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("this test needs Chromium (Debian's package chromium): %v", err)
	}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 1000), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Env("TZ=Asia/Kolkata"), // far from UTC, so that a mixed zone shows
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-site-isolation-trials", true), // keeps another site's frame within reach of scripts
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),       // Chromium does not start as root with it
	)...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx}
	console, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err != nil {
				return
			}
			provoked := slices.ContainsFunc(refusals, func(status int) bool { return strings.Contains(message.Text, fmt.Sprint("status of ", status)) })
			if !provoked && message.Type != "debug" && message.Type != "info" {
				t.Errorf("the console shows: %s (%s)", message.Text, message.URL)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			shown, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page shows:\n%.3000s", shown)
		}
		closeTab()
		stopBrowser()
		<-drained
	})
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[Value any](b *tab, expression string) Value {
	b.t.Helper()
	value, err := tryEvaluate[Value](b, expression)
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func tryEvaluate[Value any](b *tab, expression string) (Value, error) {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[Value](expression, b.options...))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// find is the script for the first element of a selector that holds a text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find(e => String(e.value || e.textContent).includes(%s))`, quote(selector), quote(text))
}

// await outlasts a reload of the page, which fails the script that it interrupts.
func (b *tab) await(condition string) {
	b.t.Helper()
	natstest.Eventually(b.t, condition, func() bool {
		holds, err := tryEvaluate[bool](b, "Boolean("+condition+")")
		if err != nil && !strings.Contains(err.Error(), "(-32000)") { // the protocol's code for a page that has gone
			b.t.Fatalf("%s: %v", condition, err)
		}
		return holds
	})
}

func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.await(find(selector, text))
}

// press activates a control from the keyboard, so it fails for one that only a mouse can reach.
func (b *tab) press(selector, text string) {
	b.t.Helper()
	b.focus(selector, text)
	b.do(chromedp.KeyEvent("\r"))
}

func (b *tab) focus(selector, text string) {
	b.t.Helper()
	b.await("(e => (e?.focus(), e && e === document.activeElement))(" + find(selector, text) + ")")
}

// replace types over some of the text of a field.
func (b *tab) replace(selector, old, text string) {
	b.t.Helper()
	b.focus(selector, old)
	evaluate[chromedp.Void](b, fmt.Sprintf(`(e => e.setSelectionRange(e.value.indexOf(%s), e.value.indexOf(%[1]s) + %[1]s.length))(document.activeElement)`, quote(old)))
	b.do(chromedp.KeyEvent(text))
}

func (b *tab) run(script string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, "void ("+script+")")
}

func (b *tab) visit(address string) {
	b.t.Helper()
	b.run("location.hash = " + quote(address))
}

// require fails unless a condition holds at once.
func (b *tab) require(condition string) {
	b.t.Helper()
	if !evaluate[bool](b, "Boolean("+condition+")") {
		b.t.Errorf("this does not hold: %s", condition)
	}
}

// fill types into the field of a name, over what it holds.
func (b *tab) fill(name, text string) {
	b.t.Helper()
	b.focus("[name="+quote(name)+"]", "")
	b.run("document.activeElement.select()")
	b.do(chromedp.KeyEvent(text))
}

// choose sets a control that a keyboard sets differently in each locale.
func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.see(selector, "")
	b.run(fmt.Sprintf(`(e => (e.value = %s, e.dispatchEvent(new Event("change"))))(%s)`, quote(value), find(selector, "")))
}

// point moves the mouse to an element, and returns where that is.
func (b *tab) point(selector, text string) (x, y float64) {
	b.t.Helper()
	b.see(selector, text)
	middle := evaluate[[2]float64](b, "(r => [r.x + r.width / 2, r.y + r.height / 2])("+find(selector, text)+".getBoundingClientRect())")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, middle[0], middle[1]))
	return middle[0], middle[1]
}
