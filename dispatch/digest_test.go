package dispatch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

// summarized adds up the counts of the summaries that have come.
func (to *receiver) summarized() (count int) {
	for _, q := range to.got() {
		var body struct{ Payload event.Summary }
		if q.kind == event.Digest && json.Unmarshal([]byte(q.body), &body) == nil {
			count += int(body.Payload.Count)
		}
	}
	return count
}

func (r *rig) digested(count uint64) {
	r.Helper()
	r.await("h", "the events are counted", func(s dispatch.Stats) bool { return s.DigestedEvents == count && s.Pending == 0 })
}

func TestACountSurvivesAHandoverAndGoesOutWhenTheDigestIsTurnedOff(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, `"digest":{"interval_secs":3600}`)
	r.publishMany(event.Dead, "before", 2000)
	r.digested(1997)
	r.stop()
	r.start()
	r.publishMany(event.Dead, "after", 10)
	r.digested(2007)
	to.gotOnly("before-0", "before-1", "before-2")

	r.apply("h", to, "")
	summary := to.await(4)[3]
	equal(t, "summarized", to.summarized(), 2007)
	equal(t, "is marked as a replay", summary.Header.Get("Jethook-Replay"), "")
	r.until("all is acknowledged", func() bool { return r.consumer("h").NumAckPending == 0 })
}

func TestASummaryKeepsItsCountInABatchWithATemplate(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	const template = `,"payload_template":{"job":"{{event.job_id}}"}`
	r.apply("h", to, `"digest":{"burst":0,"interval_secs":3600,"template":{"count":"{{digest.count}}"}}`+template)
	r.publishMany(event.Dead, "job", 5)
	r.digested(5)
	r.apply("h", to, `"batch":{"max_wait_secs":0}`+template)
	if body := to.await(1)[0].body; !strings.Contains(body, `"count":5`) {
		t.Errorf("the batch is %s", body)
	}
}

func TestASummaryThatWaitsHasAnAge(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	defer to.hangs()()
	r.apply("h", to, `"digest":{"burst":0,"interval_secs":0.1}`)
	r.publish(event.Dead, "job")
	to.await(1)
	r.await("h", "the summary is the oldest", func(s dispatch.Stats) bool { return s.Pending == 1 && s.OldestAgeSecs > 1 })
}

func TestAGroupsFirstEventGoesBeforeLaterOnesOfOthers(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	release := to.hangs()
	r.apply("h", to, `"digest":{"burst":10},"max_in_flight":1`)
	r.publishMany(event.Dead, "storm", 10)
	to.await(1)
	r.publishRaw(bus.DefaultNamespace.EventSubject(event.Dead, "other"), `{"job_id":"page"}`, nil)
	r.until("all are stored", func() bool { return r.stored(bus.DefaultNamespace.WaitingStream()) == 11 })
	r.await("h", "all are pending", func(s dispatch.Stats) bool { return s.Pending == 11 })
	release()
	// The storm's own first event may not have been the first to be stored.
	if position := slices.IndexFunc(to.await(11), func(q request) bool { return q.job == "page" }); position > 2 {
		t.Errorf("%d requests came before it", position)
	}
}

func TestASummaryCanDieAndBeReplayedAndReplaysAreNotCounted(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().says(http.StatusBadRequest)
	r.apply("h", to, `"digest":{"burst":2,"interval_secs":3600}`)
	r.publishMany(event.Dead, "job", 5)
	r.digested(3)
	r.apply("h", to, `"digest":{"burst":0,"interval_secs":0.1}`)
	equal(t, "dead letters", r.settled("h", 3).DeadLetters, 3)

	mended := r.receiver()
	r.apply("h", mended, `"digest":{"burst":0,"interval_secs":3600}`)
	r.offerDeadLetters("h")
	mended.await(3)
	equal(t, "summarized", mended.summarized(), 3)
}

func TestRemovingAWebhookMakesADeadLetterOfItsCount(t *testing.T) {
	r := running(t, dispatch.Config{})
	r.apply("h", r.receiver(), `"digest":{"burst":0,"interval_secs":3600}`)
	r.publishMany(event.Dead, "job", 5)
	r.digested(5)
	r.check(r.bucket.Delete(r.Context(), "h"))
	r.until("it is removed", func() bool { return r.consumer("h") == nil })
	if letters := r.deadLetters("h"); len(letters) != 1 || letters[0].Reason != records.WebhookRemoved || !strings.Contains(string(letters[0].Event), `"count":5`) {
		t.Errorf("dead letters: %+v", letters)
	}
	equal(t, "records left", r.stored(bus.DefaultNamespace.WaitingStream()), 0)
}

func TestASummaryShowsAPayloadOnlyWhileTheDocumentAllowsIt(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	for i, allowed := range []bool{true, false} {
		r.apply("h", to, `"digest":{"burst":0,"interval_secs":3600},"filter":{"include_payload":true}`)
		r.publishRaw(bus.DefaultNamespace.EventSubject(event.Dead, "q"), `{"job_id":"j","payload":"private"}`, nil)
		r.digested(uint64(i + 1))
		r.apply("h", to, fmt.Sprintf(`"filter":{"include_payload":%t}`, allowed))
		equal(t, "shows the payload", strings.Contains(to.await(i + 1)[i].body, "private"), allowed)
		equal(t, "summarized", to.summarized(), i+1)
	}
}

const resolving = `"preset":"pagerduty","preset_options":{"routing_key":"R"},"rate_limit":{"per_second":1000},"retry_policy":{"initial_delay_secs":3600,"max_delay_secs":3600}`

func TestAQuietGroupsAlertIsResolved(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, resolving+`,"digest":{"resolve_after_secs":0.1}`)
	r.publish(event.Dead, "j")
	got := to.await(2)
	key := event.Value(got[0].body).Child("dedup_key")
	equal(t, "the second request", got[1].body, fmt.Sprintf(`{"routing_key":"R","event_action":"resolve","dedup_key":%s}`, key))
}

func TestAResolveThatWaitsDoesNotCloseALaterAlert(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if strings.Contains(q.body, `"resolve"`) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r.apply("h", to, resolving+`,"digest":{"resolve_after_secs":0.1}`)
	r.publish(event.Dead, "first")
	to.await(2)
	r.apply("h", to, resolving+`,"digest":{"resolve_after_secs":3600}`)
	r.publish(event.Dead, "second")
	r.await("h", "the second failure is delivered", func(s dispatch.Stats) bool { return s.SuccessfulDeliveries == 2 })
	r.apply("h", to, resolving+`,"digest":{"resolve_after_secs":7200}`)
	equal(t, "dead letters", r.settled("h", 2).DeadLetters, 0)
}

func TestSkipLeavesTheResolveOfAnAlert(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if strings.Contains(q.body, `"resolve"`) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	keys := strings.ReplaceAll(resolving, "3600", "0.2") + `,"digest":{"resolve_after_secs":0.1}`
	r.apply("h", to, keys)
	r.publish(event.Dead, "job")
	r.await("h", "the resolve waits", func(s dispatch.Stats) bool { return s.FailedAttempts > 0 })
	r.ask("h", control.Request{Skip: &control.Skip{}})
	mended := r.receiver()
	r.apply("h", mended, keys)
	equal(t, "the request resolves", strings.Contains(mended.await(1)[0].body, `"resolve"`), true)
}
