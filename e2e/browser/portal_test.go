//go:build integration

package browser

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/hmac"
)

func verifies(t *testing.T, secret string, got rig.Received) bool {
	t.Helper()
	verifier, err := hmac.NewVerifier(secret)
	if err != nil {
		t.Fatal(err)
	}
	return verifier.Verify(got.Header, got.Body) == nil
}

func TestACustomerOnAPhone(t *testing.T) {
	const tenant = "acme & sons/é+%"
	d, receiver, neighbour := deployCustomers(t, "JETHOOK_HTTP_PORTAL_LISTEN=127.0.0.1:0"), rig.NewReceiver(t), rig.NewReceiver(t)
	neighbour.Answer(http.StatusBadRequest)
	d.putEndpoint("globex", neighbour.URL)
	d.publishOrder("globex", "completed", "for-globex")
	link := d.portalLink(tenant)
	if strings.HasPrefix(link, d.node.URL+"/") {
		t.Fatalf("%s is not on the portal's own listener", link)
	}
	b := openTab(t, http.StatusUnprocessableEntity)
	b.do(chromedp.EmulateViewport(390, 800), chromedp.Navigate(link))
	check := func() {
		t.Helper()
		b.requireFit()
		b.requireNone(operatorOnly, "globex", neighbour.URL, d.node.ID())
		b.require(`!document.querySelector(".planted")`)
	}

	b.press("button", "New endpoint")
	b.fill("url", "example.com\r")
	b.see("dialog small.bad", "http")
	b.await(`document.activeElement.name === "url"`)
	b.fill("url", receiver.URL+"/hooks")
	b.fill("description", markup)
	b.run(`document.querySelector("[value=completed]").click()`)
	check()
	b.press("dialog button", "Add endpoint")
	b.see(".endpoint h2", markup)
	b.requireNone("whsec_")
	first := b.copied("Copy secret")
	b.press("button", "Show")
	b.see(".secret", first)
	check()

	b.press("button", "Send a test")
	b.see("dialog", "Delivered: 200")
	check()
	b.closeDialog()
	if got := receiver.Await(1)[0]; got.Path != "/hooks" || !verifies(t, first, got) {
		t.Errorf("the copied secret does not verify %+v", got)
	}

	b.press("button", "Rotate")
	b.press("dialog button", "Rotate")
	b.see(".notice", "1 old secret")
	second := evaluate[string](b, `document.querySelector(".secret").textContent`)
	b.press("button", "Edit")
	b.fill("description", "Production\r")
	b.see(".endpoint h2", "Production")
	d.publishOrder(tenant, "dead", "not-chosen")
	d.publishOrder(tenant, "completed", "rotated")
	if got := receiver.AwaitJob("rotated"); first == second || !verifies(t, first, got) || !verifies(t, second, got) {
		t.Error("both secrets must verify during a rotation")
	}
	b.press("button", "Retire")
	b.press("dialog button", "Retire")
	b.see(".toasts", "Only the newest secret")
	receiver.Answer(http.StatusBadRequest)
	d.publishOrder(tenant, "completed", markup)
	if got := receiver.AwaitJob(markup); verifies(t, first, got) || !verifies(t, second, got) {
		t.Error("only the new secret must verify once the old one is retired")
	}

	b.press("nav a", "Activity")
	b.see("tbody tr:first-child", "400")
	b.require(`document.querySelectorAll("tbody tr").length === 2`)
	check()
	b.press("tbody tr:last-child button", "")
	b.see("dialog pre", `"job_id": "rotated"`)
	check()
	b.closeDialog()

	b.press("nav a", "Failed")
	b.do(chromedp.Reload())
	b.press("td button.link", "")
	b.see("dialog pre", "<img class=planted")
	check()
	receiver.Answer(http.StatusOK)
	b.press("dialog button", "Replay")
	receiver.AwaitAccepted(1, markup)
	b.see(".empty", "No failed events")

	b.press("nav a", "Endpoints")
	b.press("button", "Pause")
	b.see(".badge", "paused")
	d.publishOrder(tenant, "completed", "held")
	b.see(".facts", "1 event")
	b.press("button", "Resume")
	receiver.AwaitAccepted(1, "held")
	d.shell.Run(rig.Dispatcher, "hook", "pause", "customers")
	b.see(".notice", "The sender has paused")
	b.requireNone("Resume")
	b.press("button", "Delete")
	b.press("dialog button", "Delete")
	b.see(".empty", "No endpoints yet")
	if receiver.Accepted("not-chosen") > 0 {
		t.Error("the endpoint got a type that it had not chosen")
	}
}

func TestThePortalKeepsAnothersEditAndSaysWhatWasNotSent(t *testing.T) {
	d, first, second := deployCustomers(t), rig.NewReceiver(t), rig.NewReceiver(t)
	d.putEndpoint("acme", first.URL)
	b := openTab(t)
	b.do(chromedp.Navigate(d.portalLink("acme")))
	b.press("button", "Edit")
	b.see("dialog", "Description")
	d.callAPI(http.MethodPut, tenantPath("acme")+"/endpoints/main", fmt.Sprintf(`{"document":{"url":%q,"event_types":["completed","failed"],"paused":true}}`, second.URL))
	b.fill("description", "Production\r")
	b.see(".endpoint h2", "Production")
	b.see(".facts", second.URL)
	b.see(".notice", "These events are never sent: failed.")

	d.publishOrder("acme", "completed", "held")
	b.see(".facts", "1 event")
	b.press("button", "Delete")
	b.press("dialog button", "Delete")
	b.see("nav .badge", "1")
	b.press("nav a", "Failed")
	b.see("tbody tr", "The endpoint was deleted")
	b.see("tbody .badge", "not sent")
	b.press("td button", "Replay")
	b.see(".toasts", "Queued 0 of 1 event")
}

func TestPortalLinksThatDoNotWork(t *testing.T) {
	d := deployCustomers(t)
	d.putEndpoint("acme", rig.NewReceiver(t).URL)
	link := d.portalLink("acme")
	b := openTab(t, http.StatusUnauthorized)
	// The server refuses a token with a changed expiry just as it does an old one.
	b.do(chromedp.Navigate(regexp.MustCompile(`\.\d{10}\.`).ReplaceAllString(link, ".1000000000.")))
	b.see("[role=alert]", "This link has expired")
	b.require(`!document.querySelector("button, nav")`)

	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(d.node.URL+"/portal"))
	b.see("[role=alert]", "This link is incomplete")

	// A fresh link changes only the fragment.
	b.run("location.href = " + quote(link))
	b.see(".endpoint", "Signing secret")
}

// enterFrame makes the tab's scripts run in the page's first frame.
func (b *tab) enterFrame() {
	b.t.Helper()
	tree, err := chromedp.Call(b.ctx, page.GetFrameTree, cdp.Empty{})
	if err != nil || len(tree.FrameTree.ChildFrames) == 0 {
		b.t.Fatal("the page has no frame: ", err)
	}
	world, err := chromedp.Call(b.ctx, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: tree.FrameTree.ChildFrames[0].Frame.ID})
	if err != nil {
		b.t.Fatal(err)
	}
	b.options = []chromedp.EvaluateOption{func(p *runtime.EvaluateParams) { p.ContextID = world.ExecutionContextID }}
}

func TestThePortalInAnotherSitesFrame(t *testing.T) {
	var link atomic.Value
	application := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><iframe width="900" height="700" src="%s"></iframe>`, html.EscapeString(link.Load().(string)))
	}))
	t.Cleanup(application.Close)
	origin := strings.Replace(application.URL, "127.0.0.1", "localhost", 1) // another site than the portal's
	d, receiver := deployCustomers(t, "JETHOOK_HTTP_PORTAL_FRAME_ORIGINS="+origin), rig.NewReceiver(t)
	d.putEndpoint("acme", receiver.URL)
	receiver.Answer(http.StatusBadRequest)
	d.publishOrder("acme", "completed", "one")
	d.publishOrder("acme", "dead", "two")
	link.Store(d.portalLink("acme") + "&theme=dark")

	b := openTab(t)
	b.do(chromedp.Navigate(origin))
	b.enterFrame()
	if secret := b.copied("Copy secret"); !verifies(t, secret, receiver.AwaitJob("one")) {
		t.Error("the secret that was copied in the frame does not verify")
	}
	b.see("nav .badge", "2")
	receiver.Answer(http.StatusOK)
	b.press("nav a", "Failed")
	b.press("button", "Replay all")
	b.press("dialog button", "Replay")
	b.see(".toasts", "Queued 2 events")
	receiver.AwaitAccepted(1, "one", "two")
	b.require(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.require(`document.cookie === "" && localStorage.length + sessionStorage.length === 0`)
}
