package dispatch_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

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

func TestSkipDiscardsCallbacksThatCannotBeUsed(t *testing.T) {
	r := withCallbacks(t)
	must(r.bucket.PutString(t.Context(), "h", `{"url":"{{event.metadata.callback}}","paused":true}`))(t)
	r.await("h", "it is paused", func(s dispatch.Stats) bool { return s.State == records.Paused })
	r.stop()
	r.publishCallback("job", "not a URL")
	r.start()
	r.ask("h", control.Request{Skip: &control.Skip{}})
	stats := r.await("h", "it has ended", func(s dispatch.Stats) bool { return s.SkippedEvents+s.FailedDeliveries == 1 })
	equal(t, "skipped", stats.SkippedEvents, 1)
}
