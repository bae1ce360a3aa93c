package dispatch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

const (
	everyNotice = `"max_in_flight":1,"filter":{"event_types":["jethook.*"]}`
	onlyStarted = `"filter":{"event_types":["started"]}`
)

// storedNotices lists the stream's notices, each as its kind and its webhook.
func (r *rig) storedNotices() (notices []string) {
	r.Helper()
	span := bus.Range{Subjects: []string{bus.DefaultNamespace.NoticeSubjects()}}
	for message, err := range bus.Scan(r.Context(), r.js, "JETHOOK_EVENTS", span) {
		r.check(err)
		view, _, err := new(bus.Reader).Read(message)
		r.check(err)
		notices = append(notices, view.Type().NoticeKind()+" "+view.JobID())
	}
	return notices
}

func (to *receiver) notices() (notices []string) {
	for _, q := range to.got() {
		if q.kind.IsNotice() {
			notices = append(notices, q.kind.NoticeKind()+" "+q.job)
		}
	}
	return notices
}

// reject causes a notice, and waits until it has come. Those that the node made before it are then stored.
func (r *rig) reject(id string, to *receiver) {
	r.Helper()
	must(r.bucket.PutString(r.Context(), id, `{"url":"not a URL"}`))(r)
	r.until("the notice about "+id, func() bool { return slices.Contains(to.notices(), "rejected "+id) })
}

func TestAWebhookIsAnnouncedAsGoneAndAsRecoveredOnceItDelivers(t *testing.T) {
	r := running(t, dispatch.Config{})
	alerts, failing := r.receiver(), r.receiver().says(http.StatusGone)
	r.apply("alerts", alerts, everyNotice)
	r.apply("h", failing, onlyStarted)
	r.publish(event.Started, "job")
	gone := must(event.Read([]byte(alerts.await(1)[0].body), event.Origin{}))(t)
	equal(t, "queue", gone.Queue(), event.NoticeQueue)
	if message, _ := gone.Metadata("message"); !strings.Contains(message, "Webhook h is gone") || !strings.Contains(message, "410") {
		t.Errorf("the message is %q", message)
	}

	r.stop()
	r.start()
	r.await("h", "it is gone on the next node", func(s dispatch.Stats) bool { return s.Node == r.node.Node() && s.State == records.Gone })
	r.reject("first", alerts)
	replacement := r.receiver()
	r.apply("h", replacement, onlyStarted+`,"paused":true`)
	r.stop()
	r.start()
	release := replacement.hangs()
	r.apply("h", replacement, onlyStarted)
	replacement.await(1)
	r.reject("second", alerts)
	release()
	alerts.await(4)
	equal(t, "notices", fmt.Sprint(alerts.notices()), "[gone h rejected first rejected second recovered h]")
}

func TestARecoveryHasThePriorityOfItsOutageAndComesAfterIt(t *testing.T) {
	r := running(t, dispatch.Config{})
	const urgentNotices = `"filter":{"event_types":["jethook.*"],"priorities":["High"]},` + quickRetries
	alerts := r.receiver().answers(func(w http.ResponseWriter, q request) {
		if q.kind == event.WebhookGone {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r.apply("alerts", alerts, urgentNotices)
	r.apply("h", r.receiver().says(http.StatusGone), onlyStarted)
	r.publish(event.Started, "job")
	alerts.await(1)
	r.apply("h", r.receiver(), onlyStarted)
	r.await("alerts", "the recovery has its turn", func(s dispatch.Stats) bool { return s.Pending+int(s.SuccessfulDeliveries) == 2 })
	mended := r.receiver()
	r.apply("alerts", mended, urgentNotices)
	mended.await(2)
	equal(t, "notices", fmt.Sprint(mended.notices()), "[gone h recovered h]")
}

func TestNoticesReachOnlyOtherWebhooksOfTheOperatorThatNameThem(t *testing.T) {
	r := running(t, dispatch.Config{})
	const andDead = `"max_in_flight":1,"filter":{"event_types":["jethook.*","dead"]}`
	alerts, subject, unfiltered, other := r.receiver(), r.receiver(), r.receiver(), r.receiver()
	r.apply("alerts", alerts, everyNotice)
	r.apply("subject", subject, andDead)
	r.apply("unfiltered", unfiltered, `"max_in_flight":1`)
	r.apply("other", other, `"max_in_flight":1,"filter":{"event_types":["jethook.webhook_down","dead"]}`)

	r.reject("subject", alerts)
	r.publishRaw("jethook.events.custom.jethook", `{"event_type":"jethook.webhook_down","job_id":"forged"}`, nil)
	r.publish(event.Dead, "last")
	for _, to := range []*receiver{subject, unfiltered, other} {
		to.await(1)
		to.gotOnly("last")
	}
	r.until("the worker's notice is malformed", func() bool { return r.stored("JETHOOK_MALFORMED") == 1 })
	alerts.gotOnly("subject")
}

func TestANoticeIsStoredOnlyWhileAnotherWebhookNamesIt(t *testing.T) {
	r := running(t, dispatch.Config{})
	alerts := r.receiver()
	r.apply("disabled", alerts, everyNotice+`,"enabled":false`)
	r.apply("downs", alerts, `"filter":{"event_types":["jethook.webhook_down"]}`)
	r.apply("removed", alerts, everyNotice)
	r.check(r.node.Remove(t.Context(), "removed"))
	r.apply("alerts", alerts, everyNotice)
	must(r.bucket.PutString(t.Context(), "alerts", `{"url":"not a URL"}`))(t)
	r.logged("document rejected")
	r.reject("last", alerts)
	equal(t, "stored", fmt.Sprint(r.storedNotices()), "[rejected last]")
}

func TestLossesAreAnnouncedOnceAnHourAcrossAHandover(t *testing.T) {
	r := running(t, dispatch.Config{Storage: dispatch.Limits{Events: 100, DeadLettersPerWebhook: 2}})
	alerts := r.receiver()
	r.apply("alerts", alerts, everyNotice)
	r.apply("drops", r.receiver(), onlyStarted+`,"paused":true`)
	r.apply("evicts", r.receiver().says(http.StatusBadRequest), `"filter":{"event_types":["dead"]}`)
	var dropped, evicted uint64
	for round := range 2 {
		r.stop()
		r.publishMany(event.Started, "job", 150)
		r.publishMany(event.Dead, "job", 6)
		r.start()
		dropped = r.await("drops", "more drops", func(s dispatch.Stats) bool { return s.DroppedEvents > dropped }).DroppedEvents
		r.settled("evicts", 6*(round+1))
		evicted = r.await("evicts", "more evictions", func(s dispatch.Stats) bool { return s.DeadLettersEvicted > evicted }).DeadLettersEvicted
		r.reject(fmt.Sprint("end-", round), alerts)
	}
	for _, want := range []string{"dropped drops", "evicted evicts"} {
		equal(t, want, len(slices.DeleteFunc(alerts.notices(), func(notice string) bool { return notice != want })), 1)
	}
}
