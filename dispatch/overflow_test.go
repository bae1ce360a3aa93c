package dispatch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

const overflowStream = "JETHOOK_OVERFLOW"

func refusesBadJobs(w http.ResponseWriter, q request) {
	if strings.HasPrefix(q.job, "bad") {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (r *rig) writesTo(stream string) uint64 {
	return must(r.js.Stream(r.Context(), stream))(r).CachedInfo().State.LastSeq
}

// turnOver pushes every event out of a stream of this size, once the webhook h
// has had its chance: at three fifths, it waits until rescued holds.
func (r *rig) turnOver(size int, rescued func(dispatch.Stats) bool) {
	r.Helper()
	r.publishMany(event.Enqueued, "other", size*3/5)
	r.await("h", "the rescue is over", rescued)
	r.backlogChecked()
	r.publishMany(event.Enqueued, "other", size)
}

// backlogChecked waits until the webhook h knows its backlog up to the stream's
// end. Until then, every event since may be a drop.
func (r *rig) backlogChecked() {
	r.Helper()
	end := r.writesTo("JETHOOK_EVENTS")
	r.until("the node has checked its backlog", func() bool {
		stats, _ := r.store.Stats(r.Context(), "h")
		return stats.Unread.Through >= end
	})
}

func TestGoodEventsPassThousandsThatAlwaysFail(t *testing.T) {
	t.Parallel()
	for _, ordering := range []string{"none", "job"} {
		t.Run(ordering, func(t *testing.T) {
			r := running(t, dispatch.Config{})
			to := r.receiver().answers(refusesBadJobs)
			r.apply("h", to, `"retry_policy":{"initial_delay_secs":10.1},"ordering":"`+ordering+`"`)
			r.publishMany(event.Started, "bad", 3000)
			r.publishMany(event.Started, "good", 20)
			stats := r.await("h", "the good ones are delivered", func(s dispatch.Stats) bool { return s.SuccessfulDeliveries == 20 })
			equal(t, "dead letters", stats.FailedDeliveries, 0)
			equal(t, "pending is within its limit", stats.Pending <= 1000, true)

			to.answers(nil)
			r.stop()
			r.start()
			r.await("h", "all are delivered", func(s dispatch.Stats) bool {
				return s.SuccessfulDeliveries == 3020 && s.Pending == 0 && s.Overflow == 0
			})
			r.until("nothing is left stored", func() bool { return r.stored(overflowStream)+r.stored("JETHOOK_WAITING") == 0 })
			equal(t, "deliveries", r.settled("h", 3020).SuccessfulDeliveries, 3020)
		})
	}
}

func TestGoodEventsPassThoseThatWaitBehindARetryOfTheirJob(t *testing.T) {
	r := running(t, dispatch.Config{})
	r.apply("h", r.receiver().answers(refusesBadJobs), `"ordering":"job","max_pending_deliveries":20,"overflow":"store",`+slowRetries)
	r.publish(event.Started, "first")
	r.settled("h", 1)
	for _, kind := range event.Types[:4] {
		r.publishMany(kind, "bad", 5)
	}
	r.publishMany(event.Started, "good", 5)
	r.await("h", "the good ones are delivered", func(s dispatch.Stats) bool { return s.SuccessfulDeliveries == 6 })
}

func TestNothingMovesWhileTheEndpointDoesNotRespondOrTheLimitIsStated(t *testing.T) {
	r := running(t, dispatch.Config{})
	silent, failing := r.receiver(), r.receiver().says(http.StatusInternalServerError)
	silent.Close()
	r.apply("silent", silent, `"max_pending_deliveries":20,"overflow":"store"`)
	r.apply("stated", failing, `"max_pending_deliveries":20`)
	r.publishMany(event.Started, "job", 100)
	for _, id := range []string{"silent", "stated"} {
		down := r.await(id, "it is down", inState(records.Down))
		stats := r.await(id, "two probes have failed", func(s dispatch.Stats) bool {
			return s.FailedAttempts >= down.FailedAttempts+22 || s.LastFailureAt.Sub(*down.DownSince) > 2*time.Second
		})
		equal(t, "backlog", stats.Backlog, 80)
		equal(t, "blocked_by", stats.BlockedBy, records.ByPendingLimit)
	}
	equal(t, "writes to the overflow queue", r.writesTo(overflowStream), 0)
}

func TestAHealthyWebhookWritesNothingToTheOverflowQueue(t *testing.T) {
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: 30_000}})
	r.apply("h", r.receiver(), "")
	r.publishMany(event.Started, "job", 10_000)
	r.settled("h", 10_000)
	equal(t, "writes", r.writesTo(overflowStream), 0)
}

func TestABacklogIsRescuedBeforeOtherEventsPushItOut(t *testing.T) {
	t.Parallel()
	const size, events = 10_000, 1500
	for name, hold := range map[string]string{"paused": `"paused":true`, "rate limit": `"rate_limit":{"per_second":0.001}`} {
		t.Run(name, func(t *testing.T) {
			r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: size}})
			to := r.receiver()
			const filter = `"filter":{"event_types":["dead"]}`
			r.apply("h", to, hold+","+filter)
			r.publishMany(event.Dead, "job", events)
			r.turnOver(size, func(s dispatch.Stats) bool { return s.Overflow+uint64(s.Pending)+s.SuccessfulDeliveries == events })
			r.stop()
			r.start()
			r.put("h", to, filter)
			equal(t, "dropped", r.settled("h", events).DroppedEvents, 0)
			to.gotEachOnce(events)
		})
	}
}

func TestASlowWebhookLosesNothingWhileTheStreamKeepsTurningOver(t *testing.T) {
	const size, rounds, wanted = 5000, 10, 30
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: size}})
	to := r.receiver()
	const rest = `"max_pending_deliveries":20,"overflow":"store","filter":{"event_types":["dead"]}`
	r.apply("h", to, `"rate_limit":{"per_second":1},`+rest)
	for round := range rounds {
		r.publishMany(event.Dead, fmt.Sprint("job-", round), wanted)
		r.publishMany(event.Enqueued, "other", size/5)
		// A turnover of a real stream takes minutes, which leaves a loaded node time to keep up.
		r.until("the oldest unread event is not about to go", func() bool { return r.consumer("h").NumPending <= 2*wanted })
		r.backlogChecked()
	}
	r.put("h", to, rest)
	equal(t, "dropped", r.settled("h", rounds*wanted).DroppedEvents, 0)
	equal(t, "requests", len(to.got()), rounds*wanted)
}

func TestARescueTakesOnlyWhatTheFilterWants(t *testing.T) {
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: 10_000}})
	r.apply("h", r.receiver(), `"paused":true,"filter":{"when":"event.job_id.startsWith('job')"}`)
	r.apply("all", r.receiver(), `"paused":true`)
	for range 60 {
		r.publishMany(event.Started, "other", 95)
		r.publishMany(event.Started, "job", 5)
	}
	r.await("h", "its events are rescued", func(s dispatch.Stats) bool { return s.Overflow > 0 && s.Overflow <= 300 && s.Backlog <= 5000 })
	equal(t, "queued for the webhook that wants all", r.await("all", "it has a backlog", func(s dispatch.Stats) bool { return s.Backlog == 6000 }).Overflow, 0)
}

func TestAFullOverflowQueueDropsCountsAndSaysSo(t *testing.T) {
	const size = 10_000
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: size, OverflowBytes: 1 << 20}})
	to, other := r.receiver(), r.receiver()
	r.apply("h", to, `"paused":true,"filter":{"event_types":["dead"]}`)
	r.apply("other", other, `"filter":{"event_types":["failed"]}`)
	for i := range 2400 {
		r.publishRaw("jethook.events.dead.q", fmt.Sprintf(`{"job_id":"%d","error":%q}`, i, strings.Repeat("x", 1000)), nil)
	}
	r.turnOver(size, func(s dispatch.Stats) bool {
		return s.BlockedBy == records.ByStorage && strings.Contains(fmt.Sprint(s.Attention), "overflow queue is full")
	})
	r.await("h", "the rest are dropped", func(s dispatch.Stats) bool { return s.DroppedEvents > 0 && s.Backlog == 0 })
	r.publish(event.Failed, "j")
	other.await(1)

	r.put("h", to, `"filter":{"event_types":["dead"]}`)
	stats := r.await("h", "the queue is sent, and the last drops are counted", func(s dispatch.Stats) bool {
		return s.Overflow == 0 && s.Pending == 0 && s.SuccessfulDeliveries+s.DroppedEvents >= 2400
	})
	// With a filter, the count is an upper bound: the backlog at the last check.
	equal(t, "some are delivered, and no other event counts as dropped", stats.SuccessfulDeliveries > 0 && stats.DroppedEvents <= 2400, true)
	to.gotEachOnce(int(stats.SuccessfulDeliveries))
}

func TestAFilteredWebhookCountsNoMoreDropsThanItsBacklog(t *testing.T) {
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: 1000}})
	r.apply("h", r.receiver(), `"paused":true,"overflow":"drop","filter":{"event_types":["dead"]}`)
	r.publishMany(event.Dead, "job", 30)
	r.publishMany(event.Started, "other", 900)
	r.backlogChecked()
	r.stop()
	r.publishMany(event.Started, "other", 800)
	r.start()
	stats := r.await("h", "they are dropped", func(s dispatch.Stats) bool { return s.DroppedEvents > 0 })
	equal(t, "dropped", stats.DroppedEvents, 30)
	equal(t, "it needs attention", strings.Contains(fmt.Sprint(stats.Attention), "dropped events in the last hour"), true)
}

func TestEachJobKeepsItsOrderThroughTheOverflowQueueAndHandovers(t *testing.T) {
	const jobs = 60
	r := running(t, dispatch.Config{})
	var (
		mutex    sync.Mutex
		accepted = map[string][]event.Type{}
		requests atomic.Int64
	)
	to := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if requests.Add(1)%3 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		accepted[q.job] = append(accepted[q.job], q.kind)
	})
	r.apply("h", to, `"ordering":"job","max_pending_deliveries":20,"overflow":"store","retry_policy":{"initial_delay_secs":0.1,"backoff_multiplier":1,"max_attempts":100}`)
	for i, kind := range event.Types {
		r.publishMany(kind, "job", jobs)
		if i%3 == 2 {
			to.await(i * jobs / 2)
			r.stop()
			r.start()
		}
	}
	r.settled("h", jobs*len(event.Types))
	equal(t, "the queue was used", r.writesTo(overflowStream) > 0, true)
	mutex.Lock()
	defer mutex.Unlock()
	for i := range jobs {
		if got := accepted[fmt.Sprint("job-", i)]; !slices.Equal(got, event.Types) {
			t.Errorf("job %d: %v", i, got)
		}
	}
}

func TestAStoreThatRefusesPagesStopsNoDelivery(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if q.attempt() == "1" && !strings.HasSuffix(q.job, "0") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r.apply("h", to, `"max_pending_deliveries":20,"overflow":"store","retry_policy":{"initial_delay_secs":0.2}`)
	r.fill(overflowStream)
	r.publishMany(event.Started, "job", 100)
	r.logged("store a page")
	equal(t, "delivered", r.settled("h", 100).SuccessfulDeliveries, 100)
}

func TestADeliveryPastItsMaxAgeIsADeadLetter(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver().says(http.StatusInternalServerError)
	r.apply("h", to, slowRetries+`,"max_age_secs":2,"max_pending_deliveries":1`)
	r.publishMany(event.Started, "job", 2)
	r.settled("h", 2)
	for _, letter := range r.deadLetters("h") {
		equal(t, "reason", letter.Reason, records.Expired)
	}
	equal(t, "the one in the backlog was sent", slices.Contains(to.jobs(), "job-1"), false)
}

func TestQueuedEventsPastTheStreamsMaxAgeAreDroppedAndCounted(t *testing.T) {
	const size, events = 1000, 50
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: size}})
	r.apply("h", r.receiver(), `"paused":true,"filter":{"event_types":["dead"]}`)
	r.publishMany(event.Dead, "job", events)
	r.turnOver(size, func(s dispatch.Stats) bool { return s.Overflow == events })
	r.backlogChecked()
	r.stop()
	r.config.Storage.EventAge = time.Second
	r.start()
	stats := r.await("h", "they have aged out", func(s dispatch.Stats) bool { return s.Overflow == 0 && s.DroppedEvents > 0 })
	equal(t, "dropped", stats.DroppedEvents, events)
	equal(t, "pending", stats.Pending, 0)
	r.until("nothing is left stored", func() bool { return r.stored(overflowStream) == 0 })
}

func TestSkipDiscardsWhatWaitsEverywhereAndCountsIt(t *testing.T) {
	const size = 10_000
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: size}})
	to := r.receiver().says(http.StatusInternalServerError)
	const filter = `,"filter":{"event_types":["dead"]}`
	r.apply("h", to, slowRetries+filter)
	r.publishMany(event.Dead, "waits", 10)
	r.await("h", "they wait", func(s dispatch.Stats) bool { return s.FailedAttempts == 10 })
	r.apply("h", to, `"paused":true`+filter)
	r.publishMany(event.Dead, "queued", 500)
	r.turnOver(size, func(s dispatch.Stats) bool { return s.Overflow+uint64(s.Pending) == 510 })
	r.backlogChecked()
	r.publishMany(event.Dead, "unread", 100)

	r.ask("h", control.Request{Skip: &control.Skip{}})
	r.publish(event.Dead, "after")
	r.await("h", "all are counted", func(s dispatch.Stats) bool { return s.SkippedEvents == 610 })
	r.until("metrics count them", func() bool { return r.node.Metrics()[0].Skipped == 610 })
	fresh := r.receiver()
	r.put("h", fresh, filter[1:])
	stats := r.settled("h", 1)
	fresh.gotOnly("after")
	equal(t, "dead letters and drops", stats.FailedDeliveries+stats.DroppedEvents, 0)
	r.until("nothing is left stored", func() bool { return r.stored(overflowStream)+r.stored("JETHOOK_WAITING") == 0 })
}

func TestSkipDiscardsReplaysInTheOverflowQueue(t *testing.T) {
	r := running(t, dispatch.Config{})
	const limit = `"max_pending_deliveries":10,"overflow":"store",`
	r.apply("h", r.receiver().says(http.StatusBadRequest), limit+slowRetries)
	r.publishMany(event.Dead, "dead", 5)
	r.settled("h", 5)
	r.apply("h", r.receiver().says(http.StatusInternalServerError), limit+`"retry_policy":{"initial_delay_secs":0.1,"max_delay_secs":1}`)
	r.publishMany(event.Dead, "waits", 3)
	r.await("h", "it is down", func(s dispatch.Stats) bool { return s.State == records.Down })
	equal(t, "replays", r.offerDeadLetters("h").Taken, 5)
	r.publishMany(event.Dead, "more", 30)
	r.await("h", "the replays have given up their places", func(s dispatch.Stats) bool { return s.Overflow >= 10 })

	r.ask("h", control.Request{Skip: &control.Skip{}})
	r.await("h", "all are skipped", func(s dispatch.Stats) bool { return s.SkippedEvents == 38 })
}

func TestStatusSaysSinceWhenAndWhyAWebhookFails(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, quickRetries)
	r.publish(event.Started, "good")
	equal(t, "recent success rate", *r.settled("h", 1).RecentSuccessRate, 1)
	to.says(http.StatusUnauthorized)
	r.publish(event.Started, "j")
	stats := r.await("h", "it fails", func(s dispatch.Stats) bool { return s.FailedAttempts >= 3 })
	if stats.FailingSince == nil || stats.LastError != "HTTP 401 Unauthorized" || *stats.RecentSuccessRate > 0.25 {
		t.Errorf("status: %+v", stats)
	}
	to.answers(nil)
	equal(t, "failing_since", r.settled("h", 2).FailingSince, nil)
}
