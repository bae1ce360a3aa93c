package operations

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jethook/jethook/kvconfig"
)

// A deliveryKey names one of an event's deliveries. destination is empty for a webhook with one URL.
type deliveryKey struct{ webhook, destination string }

// tenantRecords are what the endpoints' bucket holds of one tenant.
type tenantRecords struct {
	endpoints []kvconfig.StoredEndpoint
	erased    time.Time
}

// destinationsOf lists, sorted, those of a webhook that have a record of the event.
func (t *eventRecords) destinationsOf(id string) (destinations []string) {
	for key := range t.deliveries {
		if key.webhook == id {
			destinations = append(destinations, key.destination)
		}
	}
	slices.Sort(destinations)
	return destinations
}

// answers has one for each destination of the webhook that has a record of the
// event, or else one for the webhook.
func (q *explainQuery) answers(t *eventRecords, id string) (answers []Answer) {
	for _, destination := range t.destinationsOf(id) {
		var answer Answer
		if found := t.deliveries[deliveryKey{id, destination}]; found.hasAttemptOrRecord() {
			answer = found.answer(id, t, q.hooks[id])
		} else {
			answer = q.answerForCounted(found.counted, id)
		}
		answer.Webhook, answer.Recipient = id, recipientOf(destination)
		answers = append(answers, answer)
	}
	if len(answers) == 0 && q.hooks[id] != nil {
		answer := q.answerWithoutRecord(t, q.hooks[id])
		answer.Webhook, answer.Tenant = id, tenantOf(q.hooks[id].Webhook, t)
		answers = append(answers, answer)
	}
	for i, answer := range answers {
		erased := q.endpoints[kvconfig.EndpointKey{Webhook: id, Tenant: answer.Tenant}].erased
		if (answer.Verdict == Unknown || answer.RefusedBy == "endpoints") && t.published.Before(erased) && q.logCovers(t) {
			answers[i].Verdict, answers[i].RefusedBy = Discarded, ""
			answers[i].Detail = "not delivered, and discarded with all that waited when the tenant was erased at " + formatTime(erased)
		}
	}
	return slices.DeleteFunc(answers, func(answer Answer) bool { return !answer.is(q.tenant, "") })
}

// selected is the event's tenant or callback URL, for a webhook with many destinations.
func selected(webhook *kvconfig.Webhook, t *eventRecords) string {
	selector, err := webhook.Selector()
	if err != nil || !t.hasEvent() {
		return ""
	}
	return string(selector.Select(t.view))
}

func lacksPayload(webhook *kvconfig.Webhook, t *eventRecords) bool {
	selector, err := webhook.Selector()
	return err == nil && selector.ReadsPayload() && t.hasEvent() && !t.view.HasPayload()
}

func tenantOf(webhook *kvconfig.Webhook, t *eventRecords) string {
	if webhook == nil || !webhook.HasTenants() {
		return ""
	}
	return selected(webhook, t)
}

// readEndpoints reads the endpoints of the events' tenants.
func (q *explainQuery) readEndpoints(ctx context.Context) error {
	q.endpoints = map[kvconfig.EndpointKey]tenantRecords{}
	for _, t := range q.found {
		for id, hook := range q.hooks {
			key := kvconfig.EndpointKey{Webhook: id, Tenant: tenantOf(hook.Webhook, t)}
			if _, known := q.endpoints[key]; known || !kvconfig.ValidTenant(key.Tenant) {
				continue
			}
			endpoints, err := q.store.Endpoints().List(ctx, id, key.Tenant)
			if err != nil {
				return err
			}
			erased, err := q.store.Endpoints().ErasedAt(ctx, id, key.Tenant)
			if err != nil {
				return err
			}
			q.endpoints[key] = tenantRecords{endpoints, erased}
		}
	}
	return nil
}

// withoutDestination explains an event that passed the filter and has nowhere to go.
func (q *explainQuery) withoutDestination(t *eventRecords, hook *webhookView, rule *rule) (_ Answer, applies bool) {
	webhook := hook.Webhook
	if webhook == nil || !webhook.HasManyDestinations() {
		return Answer{}, false
	}
	switch value := selected(webhook, t); {
	case value == "" && lacksPayload(webhook, t):
		return Answer{Verdict: Filtered, RefusedBy: "payload", Detail: "the destination is read from the payload, and the event has none; see: dispatcher dead list --malformed"}, true
	case value == "" && webhook.HasTenants():
		return Answer{Verdict: Filtered, RefusedBy: "tenant", Detail: "the event has no value for the tenant, " + webhook.Tenant}, true
	case value == "":
		return Answer{Verdict: Filtered, RefusedBy: "url", Detail: "the event has no value for the callback URL, " + webhook.URL.Reveal()}, true
	case webhook.HasTenants():
		takes := func(e kvconfig.StoredEndpoint) bool { return e.InForce != nil && e.InForce.Wants(t.view) }
		detail := fmt.Sprintf("no attempt is logged, and tenant %q has no enabled endpoint that takes %s", value, t.view.Type())
		// These are today's endpoints. Only the log tells that an earlier one did not get the event.
		none := !slices.ContainsFunc(q.endpoints[kvconfig.EndpointKey{Webhook: webhook.ID, Tenant: value}].endpoints, takes)
		return Answer{Verdict: Filtered, RefusedBy: "endpoints", Detail: detail}, none && (q.logCovers(t) || hook.unread(t, rule))
	}
	return Answer{}, false
}
