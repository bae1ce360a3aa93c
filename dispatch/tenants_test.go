package dispatch_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

// withTenants runs the webhook h, which delivers to its tenants' endpoints on loopback.
func withTenants(t *testing.T, config dispatch.Config, rest string) *rig {
	config.HTTP.Egress.CustomerAllow = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	r := running(t, config)
	must(r.bucket.PutString(t.Context(), "h", `{"tenant":"{{event.metadata.customer}}"`+rest+`}`))(t)
	return r
}

func (r *rig) putEndpoint(name string, to *receiver, rest string) {
	r.Helper()
	r.publishRaw("$KV.jethook_endpoints.h."+name, fmt.Sprintf(`{"url":%q,"secret":"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"%s}`, to.URL, rest), nil)
}

func (r *rig) publishFor(tenant string, count int) {
	r.Helper()
	for i := range count {
		r.publishRaw("jethook.events.started.q", fmt.Sprintf(`{"job_id":"%s-%d","metadata":{"customer":%[1]q}}`, tenant, i), nil)
	}
}

func TestAnEventGoesToEachEndpointOfItsTenantAndNoOther(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	main, spare, other := r.receiver(), r.receiver(), r.receiver()
	r.putEndpoint("acme.main", main, "")
	r.putEndpoint("acme.spare", spare, "")
	r.publishFor("acme", 2)
	r.publishFor("nobody", 1)
	r.putEndpoint("other.main", other, "")
	r.publishFor("other", 1)

	r.settled("h", 5)
	main.gotOnly("acme-0", "acme-1")
	spare.gotOnly("acme-0", "acme-1")
	other.gotOnly("other-0")
	r.until("all are acknowledged", func() bool { return r.consumer("h").NumAckPending == 0 })
	equal(t, "writes of waiting deliveries", r.writesTo("JETHOOK_WAITING"), 0)
}

func TestDeadAndHangingEndpointsHoldUpNoOneAndGetEverythingLater(t *testing.T) {
	const events = 150
	r := withTenants(t, dispatch.Config{MaxConcurrentDeliveries: 30}, `,"max_pending_deliveries":20,"timeout_secs":600,"ordering":"job"`)
	dead, hanging, healthy := r.receiver().says(http.StatusBadGateway), r.receiver(), r.receiver()
	release := hanging.hangs()
	r.putEndpoint("dead.main", dead, "")
	r.putEndpoint("hangs.main", hanging, "")
	r.putEndpoint("hangs.healthy", healthy, "")
	r.publishFor("dead", events)
	r.publishFor("hangs", events)

	healthy.await(events)
	r.until("every event is stored and acknowledged", func() bool { return r.consumer("h").NumAckPending == 0 })
	stats := r.await("h", "the rest are queued", func(s dispatch.Stats) bool { return s.Pending+int(s.Overflow) == 2*events })
	equal(t, "what needs attention", fmt.Sprint(stats.Attention), "[]")
	listed := r.ask("h", control.Request{List: &control.List{Prefix: "dead."}}).Destinations
	if len(listed) != 1 || listed[0].FailingSince == nil || listed[0].Pending > 20 || listed[0].Overflow == 0 {
		t.Errorf("destinations: %+v", listed)
	}

	release()
	hanging.await(events)
	r.stop()
	mended := r.receiver()
	r.putEndpoint("dead.main", mended, "")
	r.start()
	equal(t, "delivered", r.settled("h", 3*events).SuccessfulDeliveries, 3*events)
	for _, to := range []*receiver{mended, hanging, healthy} {
		to.gotEachOnce(events)
	}
	r.until("nothing is left stored", func() bool { return r.stored(overflowStream)+r.stored("JETHOOK_WAITING") == 0 })
}

func TestABacklogForHundredsOfHangingEndpointsHoldsUpNoOne(t *testing.T) {
	const tenants = 400
	r := withTenants(t, dispatch.Config{}, `,"timeout_secs":600`)
	hanging, healthy := r.receiver(), r.receiver()
	release := hanging.hangs()
	r.settled("h", 0)
	r.stop()
	for i := range tenants {
		r.putEndpoint(fmt.Sprint(i, ".main"), hanging, "")
		r.publishFor(fmt.Sprint(i), 1)
	}
	r.putEndpoint("healthy.main", healthy, "")
	r.publishFor("healthy", 1)
	r.start()

	healthy.await(1)
	release()
	r.settled("h", tenants+1)
	hanging.gotEachOnce(tenants)
}

func TestAPausedEndpointsEventsWaitAndARemovedOnesAreDeadLetters(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	to := r.receiver()
	r.putEndpoint("acme.resumed", to, `,"paused":true`)
	r.putEndpoint("acme.removed", to, `,"paused":true`)
	r.publishFor("acme", 3)
	r.await("h", "they wait", func(s dispatch.Stats) bool { return s.Overflow == 6 })
	to.gotOnly()

	r.putEndpoint("acme.resumed", to, "")
	r.check(must(r.js.KeyValue(t.Context(), "jethook_endpoints"))(t).Delete(t.Context(), "h.acme.removed"))
	r.settled("h", 6)
	to.gotEachOnce(3)
	letters := r.deadLetters("h")
	equal(t, "dead letters", len(letters), 3)
	equal(t, "reason", letters[0].Reason, records.EndpointRemoved)
}

func TestARejectedEndpointNeedsAttentionUntilItIsMended(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	to := r.receiver()
	attention := func(want string) {
		t.Helper()
		r.until("the status to have "+want, func() bool {
			status, err := r.store.Status(t.Context(), "h", nil)
			return err == nil && strings.Contains(fmt.Sprint(status.Attention), want)
		})
	}
	r.putEndpoint("acme.main", to, `,"pasued":true`)
	r.putEndpoint("beta.main", to, `,"pasued":true`)
	attention("rejected endpoints: 2, such as h.acme.main")
	r.putEndpoint("acme.main", to, "")
	attention("rejected endpoints: 1, such as h.beta.main")
	r.putEndpoint("beta.main", to, "")
	attention("[]")
}

func TestADeletedEndpointsBucketLosesNoEvent(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	to := r.receiver()
	r.putEndpoint("acme.main", to, "")
	r.publishFor("acme", 1)
	r.settled("h", 1)
	r.check(r.js.DeleteKeyValue(t.Context(), "jethook_endpoints"))
	r.publishFor("acme", 2)
	equal(t, "delivered", r.settled("h", 3).SuccessfulDeliveries, 3)
	r.logged("documents are put back")
}

// publishLargeFor publishes events of about 8 KB.
func (r *rig) publishLargeFor(tenant string, count int) {
	r.Helper()
	for i := range count {
		r.publishRaw("jethook.events.started.q", fmt.Sprintf(`{"job_id":"%d","metadata":{"customer":%q},"error":%q}`, i, tenant, strings.Repeat("x", 8000)), nil)
	}
}

func TestACustomerWhoseQueueIsFullGetsDeadLettersAndHoldsUpNoOne(t *testing.T) {
	const events = 300
	r := withTenants(t, dispatch.Config{Storage: dispatch.Limits{OverflowBytes: 1 << 20}}, "")
	full, healthy := r.receiver(), r.receiver()
	r.putEndpoint("full.main", full, `,"paused":true`)
	r.putEndpoint("other.main", healthy, "")
	r.publishLargeFor("full", events)
	r.publishFor("other", 1)
	healthy.await(1)
	stats := r.await("h", "each is queued or dead", func(s dispatch.Stats) bool { return s.Overflow+s.FailedDeliveries == events })
	equal(t, "some are queued, and some dead", stats.Overflow > 0 && stats.FailedDeliveries > 0, true)
	equal(t, "what needs attention", fmt.Sprint(stats.Attention), "[]")
	for _, letter := range r.deadLetters("h") {
		equal(t, "reason", letter.Reason, records.OverflowFull)
	}

	r.putEndpoint("full.main", full, "")
	r.settled("h", events+1)
	full.gotEachOnce(int(stats.Overflow))
}

func TestStalledCustomersLeaveRoomInTheOverflowStore(t *testing.T) {
	const limit, events = 4 << 20, 100
	r := withTenants(t, dispatch.Config{Storage: dispatch.Limits{OverflowBytes: limit}}, "")
	to, deliveries := r.receiver(), uint64(0)
	fill := func(tenant string) (stats dispatch.Stats, percent uint64) {
		for i := range 10 {
			r.putEndpoint(fmt.Sprint(tenant, ".e", i), to, `,"paused":true`)
		}
		r.publishLargeFor(tenant, events)
		deliveries += 10 * events
		stats = r.await("h", "each is queued or dead", func(s dispatch.Stats) bool { return s.Overflow+s.FailedDeliveries == deliveries })
		r.until("all are stored", func() bool { return r.consumer("h").NumAckPending == 0 })
		return stats, 100 * must(r.js.Stream(t.Context(), overflowStream))(t).CachedInfo().State.Bytes / limit
	}
	if _, percent := fill("first"); percent > 75 {
		t.Errorf("one tenant's endpoints take %d%% of the store", percent)
	}
	fill("second")
	stats, percent := fill("third")
	if percent > 90 || !strings.Contains(fmt.Sprint(stats.Attention), "customers have filled the overflow queues") {
		t.Errorf("three tenants take %d%% of the store, and status says %q", percent, stats.Attention)
	}
}

func TestACustomersEventsThatAgeOutAreCountedAndNeedNoAttention(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	r.putEndpoint("acme.main", r.receiver(), `,"paused":true`)
	r.publishFor("acme", 5)
	r.await("h", "they wait", func(s dispatch.Stats) bool { return s.Overflow == 5 })
	r.until("all are stored", func() bool { return r.consumer("h").NumAckPending == 0 })
	r.stop()
	r.config.Storage.EventAge = time.Second
	r.start()
	stats := r.await("h", "they have aged out", func(s dispatch.Stats) bool { return s.DroppedEvents == 5 })
	equal(t, "what needs attention", fmt.Sprint(stats.Attention), "[]")
}

func TestAStalledCustomerLeavesTheWaitingStoreAndReplaysToOthers(t *testing.T) {
	const letters = 400
	r := withTenants(t, dispatch.Config{Storage: dispatch.Limits{WaitingBytes: 8 << 20}}, `,"max_pending_deliveries":20`)
	refusing, mended := r.receiver().says(http.StatusBadRequest), r.receiver()
	r.putEndpoint("stalled.main", refusing, "")
	r.putEndpoint("other.main", refusing, "")
	r.publishLargeFor("stalled", letters)
	r.settled("h", letters)
	r.publishFor("other", 1)
	r.settled("h", letters+1)
	r.putEndpoint("stalled.main", refusing, `,"paused":true`)
	r.putEndpoint("other.main", mended, "")
	r.publishRaw("jethook.events.started.q", `{"job_id":"live","metadata":{"customer":"other"}}`, nil)
	mended.await(1)

	var offer control.Replay
	for _, letter := range r.deadLetters("h") {
		offer.DeadLetters = append(offer.DeadLetters, letter.Sequence)
	}
	skipped := 0
	r.until("every letter has had its turn", func() bool {
		reply := r.ask("h", control.Request{Replay: &offer})
		offer.DeadLetters, skipped = offer.DeadLetters[reply.Taken:], skipped+reply.Skipped
		return len(offer.DeadLetters) == 0
	})
	mended.await(2)
	mended.gotOnly("live", "other-0")
	if left := len(r.deadLetters("h")); skipped == 0 || left != skipped {
		t.Errorf("%d were skipped, and %d letters are left", skipped, left)
	}
}

func TestALetterOfARemovedEndpointIsNotReplayed(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	r.putEndpoint("acme.main", r.receiver().says(http.StatusBadRequest), "")
	r.publishFor("acme", 1)
	r.settled("h", 1)
	r.check(must(r.js.KeyValue(t.Context(), "jethook_endpoints"))(t).Delete(t.Context(), "h.acme.main"))
	r.putEndpoint("acme.new", r.receiver(), "")
	r.publishFor("acme", 1)
	r.settled("h", 2)
	equal(t, "skipped", r.offerDeadLetters("h").Skipped, 1)
	equal(t, "the letter's status", r.deadLetters("h")[0].Last.StatusCode, http.StatusBadRequest)
}

func TestAnEndpointsRateLimitHoldsUpOnlyThatEndpoint(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	limited, free := r.receiver(), r.receiver()
	r.putEndpoint("acme.limited", limited, `,"rate_limit":{"per_second":0.001,"burst":2}`)
	r.putEndpoint("acme.free", free, "")
	r.publishFor("acme", 10)
	free.await(10)
	r.await("h", "the rest wait", func(s dispatch.Stats) bool { return s.SuccessfulDeliveries == 12 && s.Pending+int(s.Overflow) == 8 })
	equal(t, "requests to the limited one", len(limited.got()), 2)
}

func TestIdleTenantsCostNoSubscriptionOrMetric(t *testing.T) {
	const tenants = 300
	r := newRig(t, dispatch.Config{HTTP: dispatch.HTTP{Egress: dispatch.Egress{CustomerAllow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}}})
	js, to := r.server.JetStream(t), r.receiver()
	r.startOn(js)
	must(r.bucket.PutString(t.Context(), "h", `{"tenant":"{{event.metadata.customer}}"}`))(t)
	for i := range tenants {
		r.putEndpoint(fmt.Sprint(i, ".main"), to, "")
		r.publishFor(fmt.Sprint(i), 1)
	}
	r.settled("h", tenants)
	r.until("no destination is kept", func() bool { return len(r.ask("h", control.Request{List: &control.List{}}).Destinations) == 0 })
	if subscriptions, series := js.Conn().NumSubscriptions(), len(r.node.Metrics()); subscriptions > 20 || series > 1 {
		t.Errorf("%d subscriptions, and metrics of %d webhooks", subscriptions, series)
	}
}

func TestErasingATenantDiscardsOnlyItsDeliveries(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"max_pending_deliveries":10,`+slowRetries)
	failing := r.receiver().says(http.StatusInternalServerError)
	for _, tenant := range []string{"acme", "acme2"} {
		r.putEndpoint(tenant+".main", failing, "")
		r.publishFor(tenant, 30)
	}
	r.await("h", "they wait", func(s dispatch.Stats) bool { return s.Pending == 20 && s.Overflow == 40 })
	r.ask("h", control.Request{Skip: &control.Skip{Prefix: "acme."}})
	r.await("h", "one tenant's are gone", func(s dispatch.Stats) bool { return s.Pending == 10 && s.Overflow == 20 && s.SkippedEvents == 30 })
	equal(t, "dead letters", len(r.deadLetters("h")), 0)
}

func TestAnErasedTenantsBacklogReachesNoLaterTenantOfItsName(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	r.settled("h", 0)
	r.stop()
	r.publishFor("acme", 3)
	r.check(r.store.Endpoints().NoteErasure(t.Context(), "h", "acme"))
	later := r.receiver()
	r.putEndpoint("acme.main", later, "")
	r.publishRaw("jethook.events.started.q", `{"job_id":"new","metadata":{"customer":"acme"}}`, nil)
	r.start()
	equal(t, "skipped", r.settled("h", 1).SkippedEvents, 3)
	equal(t, "replays skipped", r.ask("h", control.Request{Replay: &control.Replay{Events: []uint64{1}, Run: 1}}).Skipped, 1)
	later.gotOnly("new")
}

func TestACustomersDeliveriesNeverGoToTheOperatorsURL(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, ","+quickRetries)
	r.putEndpoint("acme.main", r.receiver().says(http.StatusInternalServerError), "")
	r.publishFor("acme", 1)
	r.await("h", "it waits", func(s dispatch.Stats) bool { return s.FailedAttempts > 0 })
	operators := r.receiver()
	r.put("h", operators, "")
	r.settled("h", 1)
	operators.gotOnly()
}

func TestAnEventWhoseDestinationWasInALostPayloadIsSetAside(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"tenant", "url"} {
		t.Run(key, func(t *testing.T) {
			r := running(t, dispatch.Config{})
			must(r.bucket.PutString(t.Context(), "h", `{"`+key+`":"{{event.payload.to}}","filter":{"include_payload":true}}`))(t)
			r.publishRaw("jethook.events.started.q", `{"job_id":"no-one's","payload":{}}`, nil)
			r.publishRaw("jethook.events.started.q", `{"job_id":"stripped by its publisher"}`, nil)
			r.publishRaw("jethook.events.started.q", `{"job_id":"encrypted","payload":{"to":"acme"}}`, nats.Header{bus.EncryptedHeader: {"true"}})
			r.publishRaw("jethook.events.started.q", fmt.Sprintf(`{"job_id":"large","payload":{"to":"acme","rest":%q}}`, strings.Repeat("x", 70_000)), nil)
			r.until("three are set aside", func() bool { return r.node.MalformedEvents() >= 3 && r.consumer("h").NumAckPending == 0 })
			equal(t, "set aside", r.node.MalformedEvents(), 3)
		})
	}
}

// withCallbacks runs the webhook h, which delivers to callback URLs on loopback.
func withCallbacks(t *testing.T) *rig {
	r := running(t, dispatch.Config{HTTP: dispatch.HTTP{Egress: dispatch.Egress{CustomerAllow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}}})
	must(r.bucket.PutString(t.Context(), "h", `{"url":"{{event.metadata.callback}}"}`))(t)
	return r
}

func (r *rig) publishCallback(job, callback string) {
	r.Helper()
	r.publishRaw("jethook.events.completed.q", fmt.Sprintf(`{"job_id":%q,"metadata":{"callback":%q}}`, job, callback), nil)
}

func TestACallbackThatIsGoneStopsNoOtherAtItsOrigin(t *testing.T) {
	r := withCallbacks(t)
	shared := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if q.job == "gone" {
			w.WriteHeader(http.StatusGone)
		}
	})
	r.publishCallback("gone", shared.URL+"/gone")
	r.await("h", "it has failed", func(s dispatch.Stats) bool { return s.FailedAttempts == 1 })
	r.publishCallback("other", shared.URL+"/other")
	equal(t, "delivered", r.settled("h", 2).SuccessfulDeliveries, 1)
	equal(t, "reason", r.deadLetters("h")[0].Reason, records.StatusNotRetried)
}

func TestCallbacksGoWhereEachEventSays(t *testing.T) {
	r := withCallbacks(t)
	first, second := r.receiver(), r.receiver()
	for job, callback := range map[string]string{"a": first.URL + "/a", "b": first.URL + "/b", "c": second.URL + "/c", "none": "", "bad": "ftp://127.0.0.1/"} {
		r.publishCallback(job, callback)
	}
	r.settled("h", 4)
	first.gotOnly("a", "b")
	second.gotOnly("c")
	equal(t, "each has its own path", slices.ContainsFunc(first.got(), func(q request) bool { return strings.TrimPrefix(q.URL.Path, "/") != q.job }), false)
	equal(t, "reason", r.deadLetters("h")[0].Reason, records.InvalidURL)
}

func TestACallbackToAHostThatIsNotAllowedIsADeadLetterAtOnce(t *testing.T) {
	r := withCallbacks(t)
	must(r.bucket.PutString(t.Context(), "h", `{"url":"{{event.metadata.callback}}","allowed_hosts":["partner.invalid"]}`))(t)
	r.publishCallback("job", r.receiver().URL)
	r.settled("h", 1)
	if letter := r.deadLetters("h")[0]; letter.Reason != records.InvalidURL || !strings.Contains(letter.Last.Error, "host") {
		t.Errorf("got %+v", letter)
	}
}

func TestEarlierEventsDoNotFollowANewWayToFindTheCustomer(t *testing.T) {
	t.Parallel()
	const byID, byOrg, byURL = `"tenant":"{{event.metadata.id}}"`, `"tenant":"{{event.metadata.org}}"`, `"url":"{{event.metadata.to}}"`
	for name, c := range map[string]struct {
		before, after string
		sent          []string
	}{
		"a URL, then tenants":     {`"url":"http://operator.invalid/"`, byOrg, []string{"later"}},
		"a URL, then callbacks":   {`"url":"http://operator.invalid/"`, byURL, []string{"later"}},
		"tenants, then callbacks": {byID, byURL, []string{"later"}},
		"another key for tenants": {byID, byOrg, []string{"later", "same"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := withTenants(t, dispatch.Config{}, "")
			to := r.receiver()
			publish := func(job, metadata string) {
				r.publishRaw("jethook.events.started.q", fmt.Sprintf(`{"job_id":%q,"metadata":{%s,"to":%q}}`, job, metadata, to.URL), nil)
			}
			r.putEndpoint("acme.main", to, "")
			must(r.bucket.PutString(t.Context(), "h", `{`+c.before+`,"paused":true}`))(t)
			r.await("h", "it is paused", func(s dispatch.Stats) bool { return s.State == records.Paused })
			r.stop()
			publish("same", `"id":"acme","org":"acme"`)
			publish("differs", `"id":"beta","org":"acme"`)
			publish("none", `"id":"acme"`)
			must(r.bucket.PutString(t.Context(), "h", `{`+c.after+`}`))(t)
			publish("later", `"org":"acme"`)
			r.start()
			equal(t, "dead letters", int(r.settled("h", 4).DeadLetters), 4-len(c.sent))
			to.gotOnly(c.sent...)
		})
	}
}

func TestTheOperatorsPendingDeliveriesNeverGoToACallback(t *testing.T) {
	r := withCallbacks(t)
	customers := r.receiver()
	r.apply("h", r.receiver().says(http.StatusInternalServerError), quickRetries)
	r.publishCallback("job", customers.URL)
	r.await("h", "it waits", func(s dispatch.Stats) bool { return s.FailedAttempts > 0 })
	must(r.bucket.PutString(t.Context(), "h", `{"url":"{{event.metadata.callback}}"}`))(t)
	equal(t, "dead letters", r.settled("h", 1).DeadLetters, 1)
	customers.gotOnly()
}

func TestEventsWaitWhenTenantsGiveWayToAURLThatLacksItsSecret(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	r.putEndpoint("acme.main", r.receiver(), "")
	r.publishFor("acme", 1)
	r.settled("h", 1)
	r.apply("h", r.receiver(), `"secret":"${secret:MISSING}"`)
	r.await("h", "it is held", func(s dispatch.Stats) bool { return s.ConfigError != "" })
	equal(t, "taken", r.ask("h", control.Request{Replay: &control.Replay{Events: []uint64{1}, Run: 1}}).Taken, 1)
	r.put("h", r.receiver(), "")
	equal(t, "delivered", r.settled("h", 2).SuccessfulDeliveries, 2)
}
