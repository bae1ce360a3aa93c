package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// A notice says that a webhook may need a person. In this form it goes to whoever
// subscribes to <namespace>.notices.>, and nothing depends on its arriving.
type notice struct {
	Kind     string            `json:"kind"`
	Webhook  string            `json:"webhook"`
	Node     string            `json:"node"`
	Time     time.Time         `json:"time"`
	State    records.Condition `json:"state,omitempty"`
	Previous records.Condition `json:"previous_state,omitempty"`
	Count    uint64            `json:"count,omitempty"`
	Error    string            `json:"error,omitempty"`
}

// notify broadcasts a notice, and also sends it as an event where it has a type for that.
func (r *Reporter) notify(n notice) {
	n.Node, n.Time = r.node.Name, time.Now().UTC()
	if body, err := json.Marshal(n); err == nil {
		_ = r.node.JS.Conn().Publish(r.node.Settings.Namespace.Subject("notices", n.Kind, records.Token(n.Webhook)), body)
	}
	const hourly = "More in the next hour are not announced."
	lastFailure := cmp.Or(r.lastFailure, "not known on this node")
	switch {
	case n.Kind == "rejected":
		r.sendEvent(event.WebhookRejected, n, "has a document that is not in force: "+n.Error)
	case n.Kind == "dropped":
		r.sendEvent(event.WebhookDropped, n, fmt.Sprintf("lost events, which left the stream unread: %d so far. %s", n.Count, hourly))
	case n.Kind == "evicted":
		r.sendEvent(event.WebhookEvicted, n, fmt.Sprintf("lost its oldest dead letters to a size limit: %d so far. %s", n.Count, hourly))
	case n.State == records.Down:
		r.sendEvent(event.WebhookDown, n, "is down. Last error: "+lastFailure)
	case n.State == records.Gone:
		r.sendEvent(event.WebhookGone, n, "is gone, and sends nothing until its URL changes or it is resumed. Last error: "+lastFailure)
	}
}

// sendEvent takes the end of a sentence that starts with the webhook.
func (r *Reporter) sendEvent(kind event.Type, n notice, predicate string) {
	message := "Webhook " + n.Webhook + " " + predicate
	e := event.Event{
		Type: kind, JobID: n.Webhook, Queue: event.NoticeQueue, Priority: event.High,
		Metadata: map[string]string{"webhook": n.Webhook, "node": r.node.Name, "message": message},
	}
	if kind != event.WebhookRecovered {
		e.Error = &event.Error{Message: message}
	}
	if n.Count > 0 {
		e.Metadata["count"] = strconv.FormatUint(n.Count, 10)
	}
	r.node.Notices.Send(e)
}

// enter announces a change of state. The first state on this node is no change.
func (r *Reporter) enter(condition records.Condition) {
	r.trackOutage(condition)
	previous := r.condition
	r.condition = condition
	if condition == previous || previous == "" && condition != records.Invalid {
		return
	}
	level := slog.LevelInfo
	if condition == records.Down || condition == records.Gone || condition == records.Invalid {
		level = slog.LevelWarn
	}
	r.Log.Log(context.Background(), level, "state changed", "state", condition, "previous_state", previous)
	r.notify(notice{Kind: "state", Webhook: r.id, State: condition, Previous: previous})
}

// trackOutage announces a recovery only after a delivery. An edit or a resume
// also makes a webhook active, and proves nothing about its endpoint.
func (r *Reporter) trackOutage(condition records.Condition) {
	switch delivered := r.Counters.SuccessfulDeliveries; {
	case condition == records.Down || condition == records.Gone:
		r.outage = &records.Outage{DeliveredBefore: delivered}
	case r.outage != nil && delivered > r.outage.DeliveredBefore:
		r.outage = nil
		r.sendEvent(event.WebhookRecovered, notice{Webhook: r.id}, "has recovered, and delivers again.")
	}
}
