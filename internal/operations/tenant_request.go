package operations

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// A RenderedRequest is what a tenant's endpoints get for one event.
type RenderedRequest struct {
	EventID     string     `json:"event_id"`
	EventType   event.Type `json:"event_type"`
	Method      string     `json:"method"`
	ContentType string     `json:"content_type"`
	// Body is not compressed, has its secrets hidden, and is cut at 64 KiB when Truncated.
	Body      string `json:"body"`
	Truncated bool   `json:"truncated"`
}

// RenderForTenant renders an event that was sent to a tenant, with the webhook's
// current document. The log keeps no bodies, so the event comes from a dead letter
// or the stream. Any other tenant's event is not found.
func (s *Service) RenderForTenant(ctx context.Context, ref, tenant, eventID string) (RenderedRequest, error) {
	s, err := s.underFleetRules(ctx)
	if err != nil {
		return RenderedRequest{}, err
	}
	webhook, err := s.tenantWebhook(ctx, ref)
	if err = cmp.Or(err, checkTenant(tenant)); err != nil {
		return RenderedRequest{}, err
	}
	view, err := s.eventOfTenant(ctx, webhook, tenant, canonicalEventID(eventID))
	if err != nil {
		return RenderedRequest{}, err
	}
	previewer, err := s.newPreviewer(webhook)
	if err != nil {
		return RenderedRequest{}, err
	}
	body, err := previewer.body.Render(previewer.visible(s.reader.Restrict(view)))
	if err != nil {
		return RenderedRequest{}, refuse(ErrNoEndpoint, "no request can be made of this event")
	}
	return RenderedRequest{
		EventID: view.ID(), EventType: view.Type(), Method: previewer.webhook.Method, ContentType: s.contentType(previewer.webhook),
		Body: cut(string(body), maxPreviewBody), Truncated: len(body) > maxPreviewBody,
	}, nil
}

// contentType shows a stated header only if it is plain text, and to those who may see what the endpoint gets.
func (s *Service) contentType(webhook kvconfig.Webhook) string {
	for name, value := range webhook.Headers {
		switch {
		case !strings.EqualFold(name, "Content-Type"):
		case s.config.Actor.SeesEndpointSecrets && !strings.Contains(value.Reveal(), "{"):
			return value.Reveal()
		default:
			return kvconfig.HiddenMark
		}
	}
	return webhook.ContentType()
}

func (s *Service) eventOfTenant(ctx context.Context, webhook kvconfig.Webhook, tenant, eventID string) (event.View, error) {
	notFound := refuse(ErrNoEndpoint, "this tenant has no such event, or it is no longer stored")
	for letter, err := range s.store.DeadLetters(ctx, records.Search{Webhook: webhook.ID, Tenant: tenant, Since: s.config.Actor.Since, Mentions: []string{eventID}}) {
		if err != nil {
			return event.View{}, err
		}
		if view, err := event.Read(letter.Event, event.Origin{}); err == nil && letter.EventID == eventID {
			return view, nil
		}
	}
	attempts, err := s.Attempts(ctx, AttemptQuery{Webhook: webhook.ID, Tenant: tenant, EventID: eventID}, Paging{Limit: MaxPageSize})
	if err != nil || len(attempts.Items) == 0 {
		return event.View{}, cmp.Or(err, notFound)
	}
	selector, err := webhook.Selector()
	if err != nil {
		return event.View{}, err
	}
	// Most events are published just before their first attempt, so the search starts there.
	firstAttempt, wanted := attempts.Items[len(attempts.Items)-1].Time, newTarget(eventID)
	span := jsapi.Range{Subjects: s.config.Namespace.FilterSubjects(event.Filter{}), Until: firstAttempt.Add(time.Second)}
	for _, span.Since = range []time.Time{firstAttempt.Add(-time.Second), firstAttempt.Add(-time.Minute), firstAttempt.Add(-time.Hour), {}} {
		for message, err := range s.eventStream.Scan(ctx, span) {
			if err != nil {
				return event.View{}, err
			}
			if !wanted.mayBeIn(message) {
				continue
			}
			// A publisher may have given another tenant's event the same id.
			if view, _, err := s.reader.Read(message); err == nil && view.ID() == eventID && string(selector.Select(view)) == tenant {
				return view, nil
			}
		}
		span.Until = span.Since
	}
	return event.View{}, notFound
}
