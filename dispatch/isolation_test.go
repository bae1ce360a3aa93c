package dispatch_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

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

func TestMoreFailingCustomersThanTheWaitingStoreHoldsHoldUpNoOne(t *testing.T) {
	t.Parallel()
	for _, ordering := range []string{"", `,"ordering":"job"`} {
		t.Run(fmt.Sprint("ordered=", ordering != ""), func(t *testing.T) {
			const tenants = 200
			r := withTenants(t, dispatch.Config{Storage: dispatch.Limits{WaitingBytes: 4 << 20}}, `,"retry_policy":{"initial_delay_secs":2,"max_delay_secs":2}`+ordering)
			failing, healthy := r.receiver().says(http.StatusInternalServerError), r.receiver()
			r.putEndpoint("healthy.main", healthy, "")
			for i := range tenants {
				r.putEndpoint(fmt.Sprint(i, ".main"), failing, "")
				r.publishLargeFor(fmt.Sprint(i), 2)
			}
			r.publishFor("healthy", 1)
			healthy.await(1)

			failing.answers(nil)
			stats := r.settled("h", 2*tenants+1)
			equal(t, "delivered", stats.SuccessfulDeliveries, 2*tenants+1)
		})
	}
}
