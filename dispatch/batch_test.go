package dispatch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/fleet/control"
)

type batched struct {
	Job  string     `json:"job_id"`
	Kind event.Type `json:"event_type"`
}

func (q request) batch(t testing.TB) (events []batched) {
	if err := json.Unmarshal([]byte(q.body), &events); err != nil {
		t.Errorf("%v: %.200s", err, q.body)
	}
	return events
}

func (to *receiver) batchSizes() (sizes []int) {
	for _, q := range to.got() {
		sizes = append(sizes, len(q.batch(to.t)))
	}
	return sizes
}

// backlog publishes while the webhook is paused, so that only its limits decide the batches.
func (r *rig) backlog(to *receiver, keys string, count int) {
	r.Helper()
	r.apply("h", to, keys+`,"paused":true`)
	r.publishMany(event.Started, "job", count)
	r.put("h", to, keys)
}

func TestFullBatchesGoAtOnceAndTheLimitIsTenOfThem(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.backlog(to, `"batch":{"max_events":200,"max_wait_secs":3600}`, 1000)
	equal(t, "attempts", r.settled("h", 1000).TotalAttempts, 1000)
	equal(t, "batches", fmt.Sprint(to.batchSizes()), "[200 200 200 200 200]")
	equal(t, "pending limit", r.consumer("h").Config.MaxAckPending, 2000)
	r.until("the batches are counted", func() bool { return r.node.Metrics()[0].Batches == 5 })
}

func TestASlowReceiverGetsTenDefaultBatchesAtOnce(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	release := to.hangs()
	r.backlog(to, `"batch":{"max_wait_secs":3600}`, 5000)
	to.await(10)
	release()
	r.settled("h", 5000)
	equal(t, "batches", fmt.Sprint(to.batchSizes()), fmt.Sprint(slices.Repeat([]int{500}, 10)))
}

func TestABatchIsNoLargerThanAStatedPendingLimit(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.backlog(to, `"batch":{"max_wait_secs":3600},"max_pending_deliveries":10`, 30)
	r.settled("h", 30)
	equal(t, "batches", fmt.Sprint(to.batchSizes()), "[10 10 10]")
}

func TestOneRefusedEventInABatchMakesOneDeadLetter(t *testing.T) {
	t.Parallel()
	for name, status := range map[string]int{"not retried": http.StatusBadRequest, "retried": http.StatusInternalServerError} {
		t.Run(name, func(t *testing.T) {
			r := running(t, dispatch.Config{})
			to := r.receiver().answers(func(w http.ResponseWriter, q request) {
				if strings.Contains(q.body, `"job-321"`) {
					w.WriteHeader(status)
				}
			})
			r.backlog(to, `"batch":{"max_wait_secs":3600},"retry_policy":{"max_attempts":3,"initial_delay_secs":0.01}`, 500)
			equal(t, "delivered", r.settled("h", 500).SuccessfulDeliveries, 499)
			if letters := r.deadLetters("h"); len(letters) != 1 || letters[0].JobID != "job-321" {
				t.Errorf("dead letters: %+v", letters)
			}
			if sizes := to.batchSizes(); sizes[0] != 500 || len(sizes)-1 >= 25 {
				t.Errorf("%d requests: %v", len(sizes), sizes)
			}

			to.answers(nil)
			r.apply("h", to, `"batch":{"max_wait_secs":0}`)
			r.offerDeadLetters("h")
			r.settled("h", 501)
			equal(t, "the replay's size", to.batchSizes()[len(to.got())-1], 1)
		})
	}
}

func TestTheHalvesOfASplitBatchFollowAChangedDocument(t *testing.T) {
	t.Parallel()
	for keys, most := range map[string]int{``: 1, `"batch":{"max_events":3,"max_wait_secs":0}`: 3} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			r := running(t, dispatch.Config{})
			gate, mended := make(chan struct{}), r.receiver()
			refusing := r.receiver().answers(func(w http.ResponseWriter, q request) {
				q.hangUntil(gate)
				w.WriteHeader(http.StatusBadRequest)
			})
			r.backlog(refusing, `"batch":{"max_events":20,"max_wait_secs":3600}`, 20)
			refusing.await(1)
			r.apply("h", mended, keys)
			close(gate)

			equal(t, "delivered", r.settled("h", 20).SuccessfulDeliveries, 20)
			received := 0
			for _, q := range mended.got() {
				events := strings.Count(q.body, `"job_id"`)
				equal(t, "a request is within the limit", events <= most, true)
				received += events
			}
			equal(t, "events received", received, 20)
		})
	}
}

func TestMaxBytesHoldsForRenderedEventsAndIsNoFailure(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.backlog(to, `"batch":{"max_bytes":4000,"max_wait_secs":0.05},"payload_template":{"job_id":"{{event.job_id}}","pad":"`+strings.Repeat("x", 900)+`"}`, 100)
	equal(t, "failed attempts", r.settled("h", 100).FailedAttempts, 0)
	for _, q := range to.got() {
		if len(q.body) > 4000 {
			t.Errorf("a body has %d bytes", len(q.body))
		}
	}
	if slices.Max(to.batchSizes()) < 2 {
		t.Error("every event went alone")
	}
}

func TestBatchesKeepEachJobsOrder(t *testing.T) {
	r := running(t, dispatch.Config{})
	to, kinds := r.receiver(), []event.Type{event.Enqueued, event.Started, event.Completed}
	r.apply("h", to, `"batch":{"max_events":7,"max_wait_secs":0.02},"ordering":"job"`)
	for _, kind := range kinds {
		r.publishMany(kind, "job", 50)
	}
	r.settled("h", 150)
	seen := map[string]int{}
	for _, q := range to.got() {
		for _, e := range q.batch(t) {
			equal(t, "the next event of "+e.Job, e.Kind, kinds[seen[e.Job]])
			seen[e.Job]++
		}
	}
}

func TestATestRequestIsABatchOfOne(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, `"batch":{}`)
	r.ask("h", control.Request{Test: []byte(`{"job_id":"j","queue_name":"q","event_type":"dead"}`)})
	equal(t, "batches", fmt.Sprint(to.batchSizes()), "[1]")
}

func TestAnOutageNeitherSplitsABatchNorMakesDeadLetters(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().says(http.StatusBadGateway)
	r.backlog(to, `"batch":{"max_events":50,"max_wait_secs":3600},"retry_policy":{"initial_delay_secs":0.05,"max_delay_secs":0.05}`, 50)
	to.await(3)
	equal(t, "the first batches", fmt.Sprint(to.batchSizes()[:3]), "[50 50 50]")
	r.apply("h", to.answers(nil), `"batch":{"max_wait_secs":0}`)
	equal(t, "delivered", r.settled("h", 50).SuccessfulDeliveries, 50)
}
