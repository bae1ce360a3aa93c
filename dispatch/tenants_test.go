package dispatch_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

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

func TestAnEndpointThatIsPutAgainKeepsNothingOfTheRemovedOne(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"timeout_secs":600`)
	hanging, again := r.receiver(), r.receiver()
	defer hanging.hangs()()
	r.putEndpoint("acme.main", hanging, `,"rate_limit":{"per_second":0.001,"burst":1}`)
	r.publishFor("acme", 2)
	hanging.await(1)
	r.check(must(r.js.KeyValue(t.Context(), "jethook_endpoints"))(t).Delete(t.Context(), "h.acme.main"))
	r.await("h", "the other is a dead letter", func(s dispatch.Stats) bool { return s.FailedDeliveries == 1 })
	r.putEndpoint("acme.main", again, "")
	r.publishFor("acme", 2)
	again.await(2)
}

func TestEventsBehindTheWebhooksOwnRateLimitHaveAnAge(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"rate_limit":{"per_second":0.001,"burst":1}`)
	r.putEndpoint("acme.main", r.receiver(), "")
	r.publishFor("acme", 2)
	r.await("h", "the second is the oldest", func(s dispatch.Stats) bool { return s.Backlog == 0 && s.Pending == 1 && s.OldestAgeSecs > 2 })
}
