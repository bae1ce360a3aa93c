package dispatch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

func hasPayload(q request) bool { return !strings.Contains(q.body, `"payload":null`) }

func TestOnlyAWebhookThatAsksGetsThePayload(t *testing.T) {
	r := running(t, dispatch.Config{})
	asks, other, templated := r.receiver(), r.receiver().says(http.StatusInternalServerError), r.receiver()
	r.apply("asks", asks, `"filter":{"include_payload":true}`)
	r.apply("other", other, `"retry_policy":{"max_attempts":2,"initial_delay_secs":0}`)
	r.apply("templated", templated, `"payload_template":{"p":"{{event.payload}}"}`)
	r.publishRaw("jethook.events.started.q", `{"job_id":"j","payload":{"card":"4111-x"},"p\u0061yload":{"card":"4111-x"}}`, nil)

	equal(t, "the one that asked has it", strings.Contains(asks.await(1)[0].body, `"payload":{"card":"4111-x"}`), true)
	equal(t, "template", templated.await(1)[0].body, `{"p":null}`)
	r.settled("other", 1)
	for _, body := range []string{other.got()[0].body, other.got()[1].body, string(r.deadLetters("other")[0].Event)} {
		equal(t, "the other has it", strings.Contains(body, "4111-x"), false)
	}
}

func TestPayloadSettingsOfTheNode(t *testing.T) {
	r := running(t, dispatch.Config{IncludePayloadDefault: true, MaxPayloadSize: 10, EncryptedQueues: []string{"vault"}})
	to := r.receiver()
	r.apply("h", to, `"max_in_flight":1`)
	r.publishRaw("jethook.events.started.q", `{"job_id":"small","payload":1}`, nil)
	r.publishRaw("jethook.events.started.q", `{"job_id":"large","payload":"0123456789"}`, nil)
	r.publishRaw("jethook.events.started.vault", `{"job_id":"queue","payload":1}`, nil)
	r.publishRaw("jethook.events.started.q", `{"job_id":"header","payload":1}`, nats.Header{"jethook-encrypted": {"true"}})
	for _, q := range to.await(4) {
		equal(t, q.job+" has its payload", hasPayload(q), q.job == "small")
		equal(t, q.job+" has the note", strings.Contains(q.body, `"payload_truncated":"Payload size 12 exceeded limit 10"`), q.job == "large")
	}
}

func TestANodeCanAdmitNoPayloadAndKeepNoResponse(t *testing.T) {
	r := running(t, dispatch.Config{MaxPayloadSize: -1, HTTP: dispatch.HTTP{MaxResponseBody: -1}})
	to := r.receiver().answers(func(w http.ResponseWriter, _ request) { http.Error(w, "no", http.StatusBadRequest) })
	r.apply("h", to, `"filter":{"include_payload":true}`)
	r.publishRaw("jethook.events.started.q", `{"job_id":"j","payload":1}`, nil)
	r.settled("h", 1)
	equal(t, "the note", strings.Contains(to.got()[0].body, "Payload size 1 exceeded limit 0"), true)
	equal(t, "the response", r.deadLetters("h")[0].Last, records.Response{StatusCode: 400, Fault: "status", Error: "HTTP 400 Bad Request"})
}

func TestPublishersSendPayloadsOnlyWhileAWebhookNeedsThem(t *testing.T) {
	r := running(t, dispatch.Config{})
	publisher := must(bus.NewPublisher(r.js, bus.PublisherConfig{}))(t)
	defer publisher.Close()
	publish := func(job string) (storedWithPayload bool) {
		r.check(publisher.Publish(t.Context(), event.Event{JobID: job, Queue: "q", Type: event.Started, Payload: json.RawMessage(`"p"`)}))
		return strings.Contains(string(must(jsapi.Open(r.js, "JETHOOK_EVENTS").Last(t.Context(), "jethook.events.started.q"))(t).Data), `"p"`)
	}
	r.until("the publisher leaves payloads out", func() bool { return !publish("nobody asks") })

	to := r.receiver()
	webhook := kvconfig.Webhook{ID: "h", URL: kvconfig.Secret(to.URL)}
	webhook.Filter.IncludePayload = true
	r.check(r.node.Add(t.Context(), webhook))
	publish("right after Add")
	equal(t, "the event has its payload", hasPayload(to.await(1)[0]), true)

	r.check(r.node.Remove(t.Context(), "h"))
	r.until("the publisher leaves payloads out again", func() bool { return !publish("nobody asks") })
}

func TestAWaitingPayloadIsWithheldOnceTheWebhookStopsAsking(t *testing.T) {
	r := running(t, dispatch.Config{})
	first, second := r.receiver().says(http.StatusInternalServerError), r.receiver()
	r.apply("h", first, quickRetries+`,"filter":{"include_payload":true}`)
	r.publishRaw("jethook.events.started.q", `{"job_id":"j","payload":1}`, nil)
	equal(t, "the first URL gets it", hasPayload(first.await(1)[0]), true)
	r.put("h", second, quickRetries)
	equal(t, "the second URL gets it", hasPayload(second.await(1)[0]), false)
}

func TestWhenReadsAPayloadThatIsNotSentAndCountsItsFailures(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, `"filter":{"when":"event.payload.amount > 100"}`)
	r.publishRaw("jethook.events.started.q", `{"job_id":"small","payload":{"amount":5}}`, nil)
	r.publishRaw("jethook.events.started.q", `{"job_id":"no amount","payload":{}}`, nil)
	r.publishRaw("jethook.events.started.q", `{"job_id":"large","payload":{"amount":500}}`, nil)
	equal(t, "filter errors", r.settled("h", 1).FilterErrors, 1)
	to.gotOnly("large")
	equal(t, "the payload is sent", hasPayload(to.got()[0]), false)

	r.await("h", "it needs attention", func(s dispatch.Stats) bool { return strings.Contains(fmt.Sprint(s.Attention), "filter.when") })
	r.apply("h", to, `"filter":{"when":"has(event.payload.amount) && event.payload.amount > 100"}`)
	r.await("h", "the edit ends that", func(s dispatch.Stats) bool { return len(s.Attention) == 0 })
}

func TestAMissingSecretHoldsTheWebhookAndAChangedOneIsPickedUp(t *testing.T) {
	dir := t.TempDir()
	r := running(t, dispatch.Config{SecretsDir: dir})
	to := r.receiver()
	r.apply("h", to, `"auth":{"type":"Bearer","token":"${secret:TOKEN}"}`)
	r.publish(event.Started, "${secret:TOKEN}")
	r.await("h", "it is held", func(s dispatch.Stats) bool {
		return s.State == records.Invalid && strings.Contains(s.ConfigError, "TOKEN") && s.Backlog == 1
	})

	r.check(os.WriteFile(filepath.Join(dir, "TOKEN"), []byte("first\n"), 0o600))
	got := to.await(1)[0]
	equal(t, "authorization", got.Header.Get("Authorization"), "Bearer first")
	equal(t, "event data", got.job, "${secret:TOKEN}")

	r.check(os.WriteFile(filepath.Join(dir, "TOKEN"), []byte("second\n"), 0o600))
	r.until("requests carry the new secret", func() bool {
		r.publish(event.Started, "j")
		requests := to.got()
		return requests[len(requests)-1].Header.Get("Authorization") == "Bearer second"
	})
}
