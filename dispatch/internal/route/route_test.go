package route

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/broker/provision"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
	"github.com/jethook/jethook/kvconfig"
)

const plain = `{"url":"http://public.test/"}`

func TestAnEventGoesToItsTenantsEndpointsAndNoOthers(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	f.put("hook.acme.main", plain)
	router := f.router(tenants)
	f.put("hook.acme.billing", `{"url":"http://public.test/","event_types":["invoice.*"],"rate_limit":{"per_second":2}}`)
	f.put("hook.acme.off", `{"url":"http://public.test/","enabled":false}`)
	f.put("hook.acme.later", `{"url":"http://public.test/","paused":true}`)
	f.put("hook.acme=2Ecom.main", plain)
	f.put("hook.acme.com.main", plain) // of the webhook hook.acme
	f.put("another.acme.main2", plain)

	f.wantRoute(router, eventFor("acme", "dead"), "acme.main", "acme.later")
	f.wantRoute(router, eventFor("acme", "invoice.paid"), "acme.main", "acme.billing", "acme.later")
	f.wantRoute(router, eventFor("acme.com", "dead"), "acme=2Ecom.main")
	for _, stranger := range []string{"", "ACME", "acme=2Ecom", "*", "com", strings.Repeat("é", 400)} {
		f.wantRoute(router, eventFor(stranger, "dead"))
	}
	if router.Target("acme.main").Paused || !router.Target("acme.off").Paused || !router.Target("acme.later").Paused {
		t.Error("only the paused and the disabled endpoint should be held")
	}
	if limit := *router.Target("acme.billing").RateLimit; limit != (kvconfig.RateLimit{PerSecond: 2, Burst: 1}) {
		t.Errorf("the rate limit is %+v", limit)
	}
	view, names := eventFor("acme.com", "dead"), make([]string, 0, 4)
	if allocations := testing.AllocsPerRun(100, func() { must(router.Route(view, names)) }); allocations > 0 {
		t.Errorf("Route allocates %v times", allocations)
	}
}

func TestAnInvalidPutLeavesTheLastGoodEndpoint(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router := f.router(tenants)
	f.put("hook.acme.main", plain)
	revision := router.Target("acme.main").Revision
	f.put("hook.acme.main", `{"url":"http://public.test/","proxy":"http://hunter2@proxy.test"}`)
	f.put("hook.acme.new", ``)
	f.put("hook.=61cme.alias", plain)
	f.put("nonsense", plain)
	for _, state := range []string{"running", "restarted"} {
		f.wantRoute(router, eventFor("acme", "dead"), "acme.main")
		if got := router.Target("acme.main").Revision; got != revision {
			t.Errorf("%s: the revision went from %d to %d", state, revision, got)
		}
		if log := f.log.String(); strings.Count(log, "endpoint rejected") != 4 || !strings.Contains(log, "proxy: unknown key") || strings.Contains(log, "hunter2") {
			t.Errorf("%s: the log is\n%s", state, log)
		}
		if count, example := f.directory.Rejected("hook"); count != 3 || example != "hook.acme.main" {
			t.Errorf("%s: %d are rejected, such as %s", state, count, example)
		}
		f.log.Reset()
		f.restart()
		router = f.router(tenants)
	}
	if f.put("hook.acme.main", `{"url":"http://other.test/"}`); router.Target("acme.main").Revision == revision {
		t.Error("an edit kept the revision")
	}
}

func TestTheDirectoryFollowsRemovalsAndBursts(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router := f.router(tenants)
	for i := range kvconfig.MaxEndpointsPerTenant + 1 {
		must(f.bucket.PutString(t.Context(), fmt.Sprint("hook.acme.e", i), plain))
	}
	f.put("hook.beta.main", plain)
	if names := must(router.Route(eventFor("acme", "dead"), nil)); len(names) != kvconfig.MaxEndpointsPerTenant || !strings.Contains(f.log.String(), "hook.acme.e20") {
		t.Errorf("one poll gave %v, and logged %s", names, &f.log)
	}
	gone := func(how, name string) {
		f.checkBucket()
		if f.checkBucket(); router.Target(name) != nil {
			t.Errorf("%s is still there after %s", name, how)
		}
	}
	f.check(f.bucket.Delete(t.Context(), "hook.acme.e0"))
	gone("a delete", "acme.e0")
	stream := must(f.js.Stream(t.Context(), "KV_"+f.bucket.Bucket()))
	f.check(stream.Purge(t.Context(), jetstream.WithPurgeSubject("$KV.*.hook.acme.e1")))
	gone("a purge with no marker", "acme.e1")
	f.wantRoute(router, eventFor("beta", "dead"), "beta.main")
}

func TestABucketThatIsMadeAgainGetsItsEndpointsBack(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router, secret := f.router(tenants), hmac.NewSecret()
	for _, name := range []string{"kept", "edited", "removed"} {
		f.put("hook.acme=2Ecom."+name, fmt.Sprintf(`{"url":"http://public.test/path","secret":%q}`, secret))
	}
	f.check(f.js.DeleteKeyValue(t.Context(), f.bucket.Bucket()))
	must(provision.Ensure(t.Context(), f.js, "", provision.Limits{}))
	must(f.bucket.PutString(t.Context(), "hook.acme=2Ecom.edited", plain))
	f.check(f.bucket.Delete(t.Context(), "hook.acme=2Ecom.removed"))
	f.checkBucket()

	f.wantRoute(router, eventFor("acme.com", "dead"), "acme=2Ecom.edited", "acme=2Ecom.kept")
	for name, want := range map[string]string{"kept": secret, "edited": plain} {
		if got := must(f.bucket.Get(t.Context(), "hook.acme=2Ecom."+name)).Value(); !strings.Contains(string(got), want) {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func TestOldMarkersArePurgedOnceTheyAreATenthOfTheKeys(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router := f.router(tenants)
	f.fill(20)
	purge := func(age time.Duration, want int) {
		t.Helper()
		f.checkBucket()
		if purged := must(f.directory.PurgeMarkers(t.Context(), age)); purged != want {
			t.Errorf("%d markers were purged, want %d", purged, want)
		}
	}
	f.check(f.bucket.Delete(t.Context(), "hook.customer-0.main"))
	purge(0, 0)
	f.check(f.bucket.Delete(t.Context(), "hook.customer-1.main"))
	f.check(f.bucket.Purge(t.Context(), "hook.customer-2.main"))
	purge(time.Hour, 0)
	purge(0, 3)
	if state := must(f.directory.bucket.Info(t.Context())).State; state.Msgs != 17 {
		t.Errorf("%d entries are left", state.Msgs)
	}

	for check, want := range []bool{false, true, false} {
		before := f.directory.index
		f.checkBucket()
		if loaded := f.directory.index != before; loaded != want {
			t.Errorf("check %d loaded the bucket: %t", check, loaded)
		}
	}
	f.wantRoute(router, eventFor("customer-3", "dead"), "customer-3.main")
}

func TestANodeThatWasCutOffForLongSeesARemovalWhoseMarkerIsPurged(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router := f.router(tenants)
	f.put("hook.acme.old", plain)
	f.checkBucket()
	f.check(f.bucket.Delete(t.Context(), "hook.acme.old"))
	must(f.directory.bucket.PurgeMarkers(t.Context(), 0))
	must(f.bucket.PutString(t.Context(), "hook.acme.new", plain))
	f.directory.follower.Checked = time.Now().Add(-records.MarkerAge)
	f.checkBucket()
	f.wantRoute(router, eventFor("acme", "dead"), "acme.new")
}

func TestADirectoryThatNobodyFollowsSendsNoRequest(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	before := f.js.Conn().Stats().OutMsgs
	f.router(callbacks)
	f.check(f.directory.Poll(t.Context()))
	if sent := f.js.Conn().Stats().OutMsgs - before; sent > 0 {
		t.Errorf("%d requests", sent)
	}
}

func TestTenantsShareConnectionsAndSignWithTheirOwnSecrets(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	router := f.router(`{"tenant":"{{event.metadata.to}}","payload_template":{"job":"{{event.job_id}}"}}`)
	secrets := map[string]string{"acme": hmac.NewSecret(), "beta": hmac.NewSecret()}
	for tenant, secret := range secrets {
		f.put("hook."+tenant+".main", fmt.Sprintf(`{"url":"http://public.test/%s?a=b","secret":%q,"headers":{"X-Key":"key-of-%[1]s"}}`, tenant, secret))
		if result := send(router, tenant+".main", eventFor(tenant, "dead")); result.Fault != "" || strings.Contains(string(result.Body), tenant) {
			t.Errorf("%s: %s: %s", tenant, result.Error, result.Body)
		}
	}
	dials, requests := f.network.take()
	if len(dials) != 1 || len(requests) != 2 {
		t.Fatalf("%d requests over %v", len(requests), dials)
	}
	for _, r := range requests {
		for tenant, secret := range secrets {
			own, err := r.RequestURI == "/"+tenant+"?a=b", must(hmac.NewVerifier(secret)).Verify(r.Header, r.body)
			if own != (err == nil) || own != (r.Header.Get("X-Key") == "key-of-"+tenant) || string(r.body) != `{"job":"job-1"}` {
				t.Errorf("%s as %s: %v, %v, %s", r.RequestURI, tenant, err, r.Header, r.body)
			}
		}
	}
}

func TestEachCallbackOriginIsADestination(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	private, public := hmac.NewKeyPair()
	router := f.router(fmt.Sprintf(`{"url":"{{event.metadata.to}}","secret":%q}`, private))
	f.wantRoute(router, eventFor("", "dead"))
	f.wantRoute(router, eventFor("HTTPS://Public.test/a", "dead"), "https://public.test:443")
	view := eventFor("http://user:pass@public.test/done?job=a%2Fb", "dead")
	f.wantRoute(router, view, "http://public.test:80")
	send(router, "http://public.test:80", view)
	_, requests := f.network.take()
	if r := requests[0]; r.RequestURI != "/done?job=a%2Fb" || r.Header.Get("Authorization") != "Basic dXNlcjpwYXNz" {
		t.Errorf("got %s with %v", r.RequestURI, r.Header)
	}
	f.check(must(hmac.NewVerifier(public)).Verify(requests[0].Header, requests[0].body))

	for _, unusable := range []string{
		"hunter2", "ftp://public.test/hunter2", "http:///hunter2", "http://public.test:0/hunter2", "http://a*b/hunter2",
		"http://public.test/hunter2 HTTP/1.1\r\nHost: private.test", "http://public.test/" + strings.Repeat("hunter2", 2000),
	} {
		if names, err := router.Route(eventFor(unusable, "dead"), nil); err == nil || len(names) > 0 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q gives %v, %v", unusable, names, err)
		}
	}
}

func TestOriginsThatAreNoLongerUsedAreForgotten(t *testing.T) {
	router := newFixture(t, sender.Egress{}).router(callbacks)
	prepare := func(from, to int) uint64 {
		for i := from; i < to; i++ {
			must(router.Target("http://any:80").Endpoint(eventFor(fmt.Sprintf("https://host-%d.test/", i), "dead")))
		}
		return liveHeap()
	}
	if first, later := prepare(0, 8192), prepare(8192, 4*8192); later > first+4<<20 {
		t.Errorf("the heap grew from %d to %d bytes", first, later)
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// fill stores one endpoint for each of many tenants, and returns an event for each.
func (f *fixture) fill(count int) (views []event.View) {
	for i := range count {
		tenant := fmt.Sprint("customer-", i)
		document := fmt.Appendf(nil, `{"url":"https://host-%d.test/hooks/%s","secret":%q}`, i%1000, tenant, hmac.NewSecret())
		must(f.js.PublishAsync("$KV.jethook_endpoints.hook."+tenant+".main", document, jetstream.WithStallWait(time.Minute)))
		views = append(views, eventFor(tenant, "dead"))
	}
	<-f.js.PublishAsyncComplete()
	return views
}

func BenchmarkLoad100000Endpoints(b *testing.B) {
	f := newFixture(b, sender.Egress{})
	f.fill(100_000)
	for b.Loop() {
		f.restart()
		f.check(f.directory.Follow(b.Context()))
	}
	with := liveHeap()
	f.restart()
	b.ReportMetric(float64(with-liveHeap())/1e6, "MB")
}

// BenchmarkPrepare measures what a tenant's attempt costs beyond a single URL's, but for keying its HMAC.
func BenchmarkPrepare(b *testing.B) {
	f := newFixture(b, sender.Egress{})
	views, router, names := f.fill(10_000), f.router(tenants), make([]string, 0, 1)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		view := views[i%len(views)]
		must(router.Target(must(router.Route(view, names))[0]).Endpoint(view))
	}
}
