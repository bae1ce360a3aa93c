package dispatch_test

import (
	"net/http"
	"testing"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/internal/fleet/control"
)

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

func TestTheNextOwnerMakesNoDeadLetterForAnErasedTenant(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, ","+slowRetries)
	r.putEndpoint("acme.main", r.receiver().says(http.StatusInternalServerError), "")
	r.publishFor("acme", 1)
	r.until("it waits", func() bool { return r.stored("JETHOOK_WAITING") == 1 })
	r.stop()
	r.check(r.store.Endpoints().NoteErasure(t.Context(), "h", "acme"))
	r.check(must(r.js.KeyValue(t.Context(), "jethook_endpoints"))(t).Delete(t.Context(), "h.acme.main"))
	r.start()
	stats := r.await("h", "it has ended", func(s dispatch.Stats) bool { return s.SkippedEvents+s.FailedDeliveries == 1 })
	equal(t, "skipped", stats.SkippedEvents, 1)
}
