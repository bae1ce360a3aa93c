package operations

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/kvconfig"
)

func givenOrSample(webhook kvconfig.Webhook, body []byte) (event.View, error) {
	if len(body) == 0 {
		return sample(webhook.Effective().Filter.Filter).View()
	}
	view, err := event.Read(body, event.Origin{})
	if err != nil {
		return view, refuse(ErrInvalid, "the event is not valid: %v", err)
	}
	return view, nil
}

// sample makes an event that passes every key of a filter but `when`, and that
// a receiver can tell from a real one.
func sample(filter event.Filter) event.Event {
	const message = "This is a test from Jethook."
	kind := firstOr(filter.EventTypes, event.Completed)
	if kind == event.EveryNotice {
		kind = event.WebhookDown
	}
	made := event.Event{
		JobID:            "jethook-test",
		Queue:            firstOr(filter.QueueNames, "example"),
		Type:             event.Type(strings.Replace(string(kind), "*", "example", 1)),
		Priority:         firstOr(filter.Priorities, event.Normal),
		Timestamp:        time.Now().Truncate(time.Millisecond),
		ProcessingTimeMS: cmp.Or(filter.MinProcessingTimeMS, filter.MaxProcessingTimeMS, new(int64(250))),
		Payload:          json.RawMessage(`{"example":true}`),
		Metadata:         map[string]string{"jethook_test": "true"},
	}
	maps.Copy(made.Metadata, filter.MetadataFilters)
	if kind.IsNotice() {
		made.Queue = event.NoticeQueue
		made.Metadata["webhook"], made.Metadata["message"] = made.JobID, message
	}
	if kind.IsNotice() && kind != event.WebhookRecovered || slices.Contains([]event.Type{event.Failed, event.Retried, event.Dead, event.TimedOut}, made.Type) {
		made.Error = &event.Error{Message: message, RetryAttempt: new(1)}
	}
	return made
}

// sharedType returns a type or family of either list whose events both take, or "".
func sharedType(sent, chosen []event.Type) event.Type {
	webhook, endpoint := event.Filter{EventTypes: sent}, event.Filter{EventTypes: chosen}
	for _, kind := range slices.Concat(chosen, sent) {
		if view, err := sample(event.Filter{EventTypes: []event.Type{kind}}).View(); err == nil && webhook.Match(view) && endpoint.Match(view) {
			return kind
		}
	}
	return ""
}

func firstOr[Item any](items []Item, fallback Item) Item {
	if len(items) == 0 {
		return fallback
	}
	return items[0]
}
