package dispatch_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
)

// A deadOwner leaves behind what a crashed owner of the webhook h would have: events
// that it pulled and did not acknowledge, and pages of a destination's overflow queue.
type deadOwner struct {
	*rig
	destination string
	written     map[records.Lane]records.Tally
}

// replaceOwner stops the node once it has made the webhook's consumer.
func (r *rig) replaceOwner(destination string) *deadOwner {
	r.Helper()
	r.until("the consumer exists", func() bool { return r.consumer("h") != nil })
	r.stop()
	return &deadOwner{r, destination, map[records.Lane]records.Tally{}}
}

// pull publishes an event of the tenant acme, and takes it from the consumer.
func (o *deadOwner) pull(kind event.Type, job string) (jetstream.Msg, records.Entry) {
	o.Helper()
	const format = `{"event_id":"8c2f7c5e-0000-4000-8000-%012d","event_type":%q,"job_id":%q,"queue_name":"q",
		"timestamp":"2027-03-04T12:00:00Z","metadata":{"customer":"acme"}}`
	body := must(event.Read(fmt.Appendf(nil, format, o.writesTo("JETHOOK_EVENTS"), kind, job), event.Origin{}))(o).JSON()
	o.publishRaw(fmt.Sprintf("jethook.events.%s.q", kind), string(body), nil)
	message := must(must(o.js.Consumer(o.Context(), "JETHOOK_EVENTS", o.consumer("h").Name))(o).Next())(o)
	meta := must(message.Metadata())(o)
	key := records.Key{Sequence: meta.Sequence.Stream, Published: meta.Timestamp.UnixNano(), Destination: o.destination}
	return message, records.Entry{Waiting: records.Waiting{Key: key, JobID: job, Since: meta.Timestamp, Due: meta.Timestamp}, Event: body}
}

// queue stores an event as a page of a lane that was empty, and acknowledges it.
func (o *deadOwner) queue(lane records.Lane, kind event.Type, job string) {
	o.Helper()
	message, entry := o.pull(kind, job)
	o.appendPage(lane, entry)
	o.check(message.DoubleAck(o.Context()))
}

func (o *deadOwner) appendPage(lane records.Lane, entry records.Entry) {
	o.Helper()
	page := records.Page{LaneID: records.LaneID{Webhook: "h", Destination: o.destination, Lane: lane}, Start: o.written[lane], Since: entry.Began()}
	o.written[lane] = must(o.store.NewPageWriter("h").Append(o.Context(), page, []records.Entry{entry}, func() bool { return true }))(o).End
}

func (o *deadOwner) storeWaiting(entry records.Entry) {
	o.Helper()
	entry.Size = len(entry.Event)
	must(o.store.PutWaiting(o.Context(), "h", entry.Waiting, entry.Event))(o)
}

// gotInOrder checks the types of one job's events.
func (to *receiver) gotInOrder(job string, want ...event.Type) {
	to.t.Helper()
	var got []event.Type
	for _, q := range to.got() {
		if q.job == job {
			got = append(got, q.kind)
		}
	}
	equal(to.t, "the job's events", fmt.Sprint(got), fmt.Sprint(want))
}

func TestAnEventThatACrashLeftUnstoredGoesBeforeItsJobsQueuedOnes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first  records.Lane // of the job's first event
		paused bool
	}{
		"behind a page that was taken": {first: records.UnreadLane},
		"behind the retry lane":        {first: records.RetryLane},
		"for a paused endpoint":        {first: records.UnreadLane, paused: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := withTenants(t, dispatch.Config{}, `,"ordering":"job"`)
			to := r.receiver()
			r.putEndpoint("acme.main", to, fmt.Sprintf(`,"paused":%t`, c.paused))
			dead := r.replaceOwner("acme.main")
			dead.queue(c.first, event.Enqueued, "j")
			dead.pull(event.Started, "j")
			dead.queue(records.UnreadLane, event.Completed, "j")

			r.start()
			r.until("the event has come again", func() bool { return r.consumer("h").NumAckPending == 0 })
			r.putEndpoint("acme.main", to, "")
			r.settled("h", 3)
			to.gotInOrder("j", event.Enqueued, event.Started, event.Completed)
		})
	}
}

func TestAJobKeepsItsOrderWhereverACrashLeftItsEvents(t *testing.T) {
	t.Parallel()
	// The job's events are 0, 1 and 2. One that is in neither list comes again from the stream.
	for name, c := range map[string]struct{ retryLane, waiting []int }{
		"one in each place":                        {retryLane: []int{0}, waiting: []int{1}},
		"a taken page ahead of the job's next one": {retryLane: []int{2, 0, 1, 2}},
		"the same, with the last page not stored":  {retryLane: []int{1, 0}, waiting: []int{2}},
		"a waiting one between two in the lane":    {retryLane: []int{0, 2}, waiting: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := running(t, dispatch.Config{})
			to := r.receiver()
			r.apply("h", to, `"ordering":"job","max_pending_deliveries":3,"overflow":"store"`)
			dead := r.replaceOwner("")
			kinds := []event.Type{event.Enqueued, event.Started, event.Completed}
			var entries []records.Entry
			for i, kind := range kinds {
				message, entry := dead.pull(kind, "j")
				if entries = append(entries, entry); slices.Contains(c.retryLane, i) || slices.Contains(c.waiting, i) {
					r.check(message.DoubleAck(t.Context()))
				}
			}
			for _, i := range c.retryLane {
				dead.appendPage(records.RetryLane, entries[i])
			}
			for _, i := range c.waiting {
				dead.storeWaiting(entries[i])
			}

			r.start()
			r.settled("h", 3)
			to.gotInOrder("j", kinds...)
		})
	}
}

func TestARecordThatADeadNodeWroteLateWaitsForItsJobsQueuedEvents(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"ordering":"job"`)
	to := r.receiver()
	r.putEndpoint("acme.main", to, `,"paused":true`)
	dead := r.replaceOwner("acme.main")
	dead.queue(records.RetryLane, event.Enqueued, "j")
	message, late := dead.pull(event.Started, "j")
	r.check(message.DoubleAck(t.Context()))
	state := must(r.store.State(t.Context(), "h"))(t)
	state.Value.Owner = "dead"
	must(r.store.SaveState(t.Context(), "h", state.Value, state.Revision))(t)
	r.start()
	r.await("h", "the lane is adopted", func(s dispatch.Stats) bool { return s.Overflow == 1 })

	dead.storeWaiting(late)
	r.await("h", "the record follows its job", func(s dispatch.Stats) bool { return s.Overflow == 2 })
	r.putEndpoint("acme.main", to, "")
	r.settled("h", 2)
	to.gotInOrder("j", event.Enqueued, event.Started)
}

func TestAnEventWhosePageIsRefusedStaysBehindItsJobInTheRetryLane(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"ordering":"job"`)
	to := r.receiver()
	r.putEndpoint("acme.main", to, `,"paused":true`)
	r.replaceOwner("acme.main").queue(records.RetryLane, event.Enqueued, "acme-0")
	r.start()
	r.await("h", "the lane is adopted", func(s dispatch.Stats) bool { return s.Overflow == 1 })

	r.fill(overflowStream)
	r.publishFor("acme", 1)
	r.logged("store a page")
	r.putEndpoint("acme.main", to, "")
	r.settled("h", 2)
	to.gotInOrder("acme-0", event.Enqueued, event.Started)
}

func TestADeliveryThatACrashLeftInTwoPagesIsSentOnce(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"max_pending_deliveries":1`)
	to := r.receiver()
	r.putEndpoint("acme.main", to, "")
	dead := r.replaceOwner("acme.main")
	message, entry := dead.pull(event.Started, "twice")
	dead.appendPage(records.RetryLane, entry)
	dead.appendPage(records.UnreadLane, entry)
	r.check(message.DoubleAck(t.Context()))
	dead.queue(records.UnreadLane, event.Started, "last")

	r.start()
	r.until("nothing is left stored", func() bool { return r.stored(overflowStream) == 0 })
	to.gotOnly("twice", "last")
}

func TestASecondCopyIsRecognisedAfterManyNewEventsHavePassedIt(t *testing.T) {
	const newEvents = 30
	r := withTenants(t, dispatch.Config{}, `,"max_pending_deliveries":4`)
	// Three requests hang. That leaves a place for new events, and none for the retry lane.
	first, others := make(chan struct{}), make(chan struct{})
	to := r.receiver().answers(func(_ http.ResponseWriter, q request) {
		switch q.job {
		case "twice":
			q.hangUntil(first)
		case "a", "b":
			q.hangUntil(others)
		}
	})
	r.putEndpoint("acme.main", to, `,"paused":true`)
	dead := r.replaceOwner("acme.main")
	message, entry := dead.pull(event.Started, "twice")
	dead.appendPage(records.RetryLane, entry)
	r.check(message.DoubleAck(t.Context()))
	dead.queue(records.RetryLane, event.Started, "a")
	dead.queue(records.RetryLane, event.Started, "b")
	dead.appendPage(records.RetryLane, entry)
	r.start()
	r.await("h", "the lane is adopted", func(s dispatch.Stats) bool { return s.Overflow == 4 })
	r.publishFor("acme", newEvents)
	r.await("h", "the new events are queued", func(s dispatch.Stats) bool { return s.Overflow == 4+newEvents })

	r.putEndpoint("acme.main", to, "")
	to.await(3 + newEvents)
	close(first)
	r.await("h", "only two are left", func(s dispatch.Stats) bool { return s.Overflow == 0 && s.Pending == 2 })
	close(others)
	to.gotEachOnce(3 + newEvents)
}

func TestASecondCopyIsRecognisedAfterAHandover(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"max_pending_deliveries":1`)
	to := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if q.job == "between" {
			w.WriteHeader(http.StatusGone)
		}
	})
	r.putEndpoint("acme.main", to, "")
	dead := r.replaceOwner("acme.main")
	message, entry := dead.pull(event.Started, "twice")
	dead.appendPage(records.UnreadLane, entry)
	r.check(message.DoubleAck(t.Context()))
	dead.queue(records.UnreadLane, event.Started, "between")
	dead.appendPage(records.UnreadLane, entry)
	r.start()
	to.await(2)
	r.stop()

	to.says(http.StatusOK)
	r.start()
	r.settled("h", 2)
	to.gotOnly("twice", "between", "between")
}

func TestADeliveryThatACrashLeftStoredAndUnacknowledgedIsSentOnce(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	to := r.receiver()
	r.putEndpoint("acme.main", to, "")
	dead := r.replaceOwner("acme.main")
	_, entry := dead.pull(event.Started, "twice")
	dead.storeWaiting(entry)

	r.start()
	r.until("the event has come again", func() bool { return r.consumer("h").NumAckPending == 0 })
	r.settled("h", 1)
	to.gotOnly("twice")
}

func TestAWaitingSummaryDoesNotMakeTheWholeQueuePendingAtATakeover(t *testing.T) {
	const queued = 5
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, `"paused":true`)
	dead := r.replaceOwner("")
	for i := range queued {
		dead.queue(records.UnreadLane, event.Started, fmt.Sprint(i))
	}
	message, summary := dead.pull(event.Failed, "summary")
	summary.Key.Replay = records.SummaryMark
	dead.storeWaiting(summary)
	r.check(message.DoubleAck(t.Context()))

	r.start()
	r.await("h", "they are adopted", func(s dispatch.Stats) bool { return s.Pending+int(s.Overflow) == queued+1 })
	time.Sleep(time.Second) // nothing shows that a page will not be taken
	stats := must(r.node.Stats(t.Context(), "h"))(t)
	equal(t, "pending", stats.Pending, 1)
}

const acmesUnreadLane = "jethook.overflow.h.unread.>"

func (r *rig) pages(subjects string) (count uint64) {
	for _, n := range must(jsapi.Open(r.js, overflowStream).Subjects(r.Context(), subjects))(r) {
		count += n
	}
	return count
}

func TestAPageThatReachesNATSAfterATakeoverIsRefused(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"ordering":"job"`)
	to := r.receiver()
	r.putEndpoint("acme.main", to, `,"paused":true`)
	r.replaceOwner("acme.main")
	snagged, mend := context.WithCancel(t.Context())
	defer mend()
	wire := &snag{trigger: "PUB jethook.overflow.h.unread.", mended: snagged.Done()}
	wire.set.Store(true)
	cutOff := r.startOn(r.server.JetStream(t, nats.SetCustomDialer(wire), nats.NoReconnect()))
	r.publishFor("acme", 1)
	r.until("the page is on its way", func() bool { return !wire.set.Load() })

	r.start()
	r.until("the next owner has stored the event", func() bool { return r.pages(acmesUnreadLane) == 1 })
	mend()
	r.logged("another node has taken the webhook")
	r.check(cutOff.Shutdown(t.Context()))
	equal(t, "pages", r.pages(acmesUnreadLane), 1)
	r.putEndpoint("acme.main", to, "")
	r.settled("h", 1)
	to.gotOnly("acme-0")
}

func TestAPageWhoseWriteTimedOutButWasStoredIsSentOnce(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, `,"max_pending_deliveries":1`)
	to := r.receiver()
	r.putEndpoint("acme.main", to, `,"paused":true`)
	r.replaceOwner("acme.main")
	snagged, mend := context.WithCancel(t.Context())
	defer mend()
	wire := &snag{trigger: "PUB jethook.overflow.h.unread.", mended: snagged.Done()}
	r.startOn(r.server.JetStream(t, nats.SetCustomDialer(wire), nats.NoReconnect()))
	r.publishFor("acme", 1)
	r.until("the lane has a page", func() bool { return r.pages(acmesUnreadLane) == 1 })
	wire.set.Store(true)
	r.publishRaw("jethook.events.started.q", `{"job_id":"late","metadata":{"customer":"acme"}}`, nil)
	r.until("the next is on its way", func() bool { return !wire.set.Load() })
	time.Sleep(jsapi.Timeout + time.Second)
	mend()
	r.until("the event is acknowledged", func() bool { return r.consumer("h").NumAckPending == 0 })

	r.putEndpoint("acme.main", to, "")
	r.until("nothing is left stored", func() bool { return r.stored(overflowStream) == 0 })
	r.settled("h", 2)
	to.gotOnly("acme-0", "late")
}

func TestAPageThatAKilledServerBringsBackIsNeitherSentNorCounted(t *testing.T) {
	r := withTenants(t, dispatch.Config{}, "")
	to := r.receiver()
	// queue takes one event through the overflow queue, and returns its page.
	queue := func(job string) jsapi.Message {
		r.putEndpoint("acme.main", to, `,"paused":true`)
		r.publishRaw("jethook.events.started.q", fmt.Sprintf(`{"job_id":%q,"metadata":{"customer":"acme"}}`, job), nil)
		r.await("h", "it is stored", func(s dispatch.Stats) bool { return s.Overflow > 0 && r.consumer("h").NumAckPending == 0 })
		page := must(jsapi.Open(r.js, overflowStream).Last(t.Context(), acmesUnreadLane))(t)
		r.putEndpoint("acme.main", to, "")
		r.until("nothing is left stored", func() bool { return r.stored(overflowStream) == 0 })
		return page
	}
	removed := queue("first")
	r.publishRaw(removed.Subject, string(removed.Data), nil)
	queue("second")

	equal(t, "drops", r.settled("h", 2).DroppedEvents, 0)
	to.gotOnly("first", "second")
}

func TestAnInheritedRetryLaneDrainsWhileTheStoreRefusesPages(t *testing.T) {
	r := running(t, dispatch.Config{})
	to := r.receiver()
	r.apply("h", to, `"ordering":"job"`)
	dead := r.replaceOwner("")
	dead.queue(records.RetryLane, event.Enqueued, "j")
	message, entry := dead.pull(event.Started, "j")
	dead.appendPage(records.RetryLane, entry)
	dead.storeWaiting(entry)
	r.check(message.DoubleAck(t.Context()))
	dead.queue(records.RetryLane, event.Completed, "j")
	dead.pull(event.Started, "other") // nothing moves until this has come again

	r.start()
	r.fill(overflowStream)
	r.settled("h", 4)
	to.gotInOrder("j", event.Enqueued, event.Started, event.Completed)
}
