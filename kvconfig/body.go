package kvconfig

import (
	"encoding/json"
	"errors"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/template"
)

// A Body makes the bodies of a webhook's requests, before compression.
type Body struct {
	// Event renders one event. It is nil when the body is the event, or what customers get of it.
	Event *template.Template
	// Notice, where it is set, renders notices in place of Event.
	Notice *template.Template
	// Batch is nil unless the webhook sends batches.
	Batch *template.Batch
	// Summary and Resolved render what a digest makes. Where one is nil, the event goes as it is.
	Summary, Resolved *template.Template

	redaction *redaction
}

// Render returns the body of a request that carries one event. With batches, that
// is a batch of one. The result may be the event's own bytes.
func (b Body) Render(v event.View) ([]byte, error) {
	if b.IsEvent(v) {
		return v.JSON(), nil
	}
	return b.AppendRender(nil, v)
}

// IsEvent reports whether the body for an event is that event, unchanged.
func (b Body) IsEvent(v event.View) bool {
	return b.Batch == nil && b.redaction == nil && b.template(v) == nil
}

// AppendRender is Render into a buffer that the caller can reuse.
func (b Body) AppendRender(dst []byte, v event.View) ([]byte, error) {
	if b.Batch != nil {
		return b.Batch.AppendRender(dst, []event.View{v})
	}
	if b.redaction != nil {
		return b.redaction.appendRender(dst, v, b.Event)
	}
	if t := b.template(v); t != nil {
		return t.AppendRender(dst, v)
	}
	return append(dst, v.JSON()...), nil
}

func (b Body) template(v event.View) *template.Template {
	switch kind := v.Type(); {
	case b.Notice != nil && kind.IsNotice():
		return b.Notice
	case kind == event.Digest:
		return b.Summary
	case kind == event.DigestResolved:
		return b.Resolved
	}
	return b.Event
}

// ExampleSummary returns what a digest would send for one counted event.
func (w Webhook) ExampleSummary(v event.View) (event.View, error) {
	digest := w.Effective().Digest
	if digest == nil {
		return event.View{}, errors.New("the webhook has no digest, and so sends no summaries")
	}
	grouping := digest.Grouping()
	summary := event.Summary{
		Count: 1, Group: json.RawMessage(grouping.Group(v)), GroupID: grouping.ID(v),
		Since: v.Timestamp(), Until: v.Timestamp(), First: v.JSON(), Last: v.JSON(),
	}
	if message := v.Field("error").Child("message").Text(); len(message) > 0 {
		summary.Errors = []event.ErrorCount{{Message: string(message), Count: 1}}
	}
	return summary.View(v.ID(), event.Digest, v.Timestamp())
}

// ContentType returns the Content-Type of the webhook's requests, unless a header states another.
func (w Webhook) ContentType() string {
	switch {
	case w.Batch == nil:
		return w.BodyFormat.ContentType()
	case w.Batch.Format == NDJSON:
		return "application/x-ndjson"
	case w.BodyFormat == template.CloudEvents && w.Batch.Template == nil:
		return "application/cloudevents-batch+json; charset=utf-8"
	}
	return template.JSON.ContentType()
}

func (r *resolver) body(routingKey string) Body {
	expand := func(key string, parse func() (*template.Template, error)) *template.Template {
		parsed, err := parse()
		if r.check(key, err); parsed == nil {
			return nil
		}
		return mapText(parsed, func(literal string) string {
			return referenceOrOption.ReplaceAllStringFunc(literal, func(match string) string {
				if match == routingKeyMark {
					return routingKey
				}
				return r.secret(key, match)
			})
		})
	}
	body := Body{Event: expand("payload_template", r.webhook.parseBody), Notice: expand("preset", r.webhook.parseNotice), redaction: r.webhook.redaction()}
	if batch := r.webhook.Batch; batch != nil {
		body.Batch = &template.Batch{
			Item: body.Event, Lines: batch.Format == NDJSON, MaxBytes: batch.MaxBytes,
			Wrapper: expand("batch.template", batch.parseTemplate),
		}
	}
	// A summary that waits may outlast the digest that made it, and a preset can still render it.
	summarizing := r.webhook
	if summarizing.Digest == nil {
		summarizing.Digest = &Digest{Template: unlessNull(json.RawMessage(presets[r.webhook.Preset].summary))}
	}
	body.Summary = expand("digest.template", summarizing.parseSummary)
	if r.webhook.Preset == PagerDuty {
		body.Resolved = expand("digest.resolve_after_secs", func() (*template.Template, error) { return template.JSON.ParseSummary(pagerDutyResolve) })
	}
	return body
}
