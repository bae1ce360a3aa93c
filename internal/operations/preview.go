package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/burst"
	"github.com/jethook/jethook/kvconfig"
	"github.com/jethook/jethook/template"
)

const (
	// MaxCheckEvents is the most events that Check takes.
	MaxCheckEvents = 1000
	// maxPreviewBody keeps a check of large bodies in memory.
	maxPreviewBody   = 64 << 10
	maxPreviewHeader = 1 << 10
)

// A Preview is what a document makes of one event.
type Preview struct {
	// Sequence is the event's place in the stream, and 0 for one that is not stored.
	Sequence  uint64     `json:"sequence"`
	EventID   string     `json:"event_id"`
	JobID     string     `json:"job_id"`
	EventType event.Type `json:"event_type"`
	QueueName string     `json:"queue_name"`
	// Event is the event as the webhook sees it. Check leaves it out.
	Event json.RawMessage `json:"event,omitempty"`
	// Matches says whether the filter takes the event. If not, RefusedBy is its key,
	// or in Check also tenant or url, for an event without a value for that.
	Matches   bool   `json:"matches"`
	RefusedBy string `json:"refused_by"`
	// Target and Headers are the URL's path and query, and the headers, that have
	// placeholders. Only the placeholders' values show. A header is cut at 1 KiB.
	Target  string            `json:"target,omitempty"`
	Headers []kvconfig.Header `json:"headers,omitempty"`
	// BodyFormat and Compression are empty unless the document states them.
	BodyFormat  template.Format      `json:"body_format,omitempty"`
	Compression kvconfig.Compression `json:"compression,omitempty"`
	// Batched says that events share requests. Body is then a batch of this one alone.
	Batched bool `json:"batched,omitempty"`
	// Counted says that the webhook's digest would count the event, and not send it. Only Check sets it.
	Counted bool `json:"counted,omitempty"`
	// Summary is the body of a summary of this event alone, for a webhook with a digest. Check leaves it out.
	Summary string `json:"summary,omitempty"`
	// Body is not compressed, has its secrets hidden, and is cut at 64 KiB when Truncated.
	Body      string `json:"body"`
	Truncated bool   `json:"truncated"`
	// Error says that the event is malformed, or that `when` or a template failed on it.
	Error string `json:"error"`
}

// An EventSource chooses an event: a stored one by Sequence, else the one in
// Event, else a sample that suits the filter.
type EventSource struct {
	Sequence uint64
	Event    []byte
}

// Preview renders one event for a webhook, also when the filter refuses it.
// The webhook comes from an editor or from a file.
func (s *Service) Preview(ctx context.Context, webhook kvconfig.Webhook, source EventSource) (Preview, error) {
	s, err := s.underFleetRules(ctx)
	if err != nil {
		return Preview{}, err
	}
	previewer, err := s.newPreviewer(webhook)
	if err != nil {
		return Preview{}, err
	}
	view, err := s.eventFrom(ctx, webhook, source)
	if err != nil {
		return Preview{}, err
	}
	preview := previewer.filter(view)
	preview.Sequence, preview.Event = source.Sequence, previewer.visible(view).JSON()
	previewer.render(&preview, view)
	previewer.renderSummary(&preview, view)
	return preview, nil
}

func (s *Service) eventFrom(ctx context.Context, webhook kvconfig.Webhook, source EventSource) (event.View, error) {
	if source.Sequence == 0 {
		view, err := givenOrSample(webhook, source.Event)
		if err != nil {
			return view, err
		}
		return s.reader.Restrict(view), nil
	}
	message, err := s.eventStream.Get(ctx, source.Sequence)
	if errors.Is(err, jsapi.ErrNotFound) {
		err = refuse(ErrNotFound, "the stream holds no event at sequence %d; choose a newer one", source.Sequence)
	}
	if err != nil {
		return event.View{}, err
	}
	view, _, err := s.reader.Read(message)
	if err != nil {
		return view, refuse(ErrInvalid, "the event at sequence %d is malformed: %v", source.Sequence, err)
	}
	return view, nil
}

// Check shows what a webhook would have sent for the last stored events, oldest
// first, were it enabled. Only events that it would send have a Body.
func (s *Service) Check(ctx context.Context, webhook kvconfig.Webhook, last int) ([]Preview, error) {
	if last < 1 || last > MaxCheckEvents {
		return nil, refuse(ErrInvalid, "cannot check %d events: the limit is 1 to %d", last, MaxCheckEvents)
	}
	s, err := s.underFleetRules(ctx)
	if err != nil {
		return nil, err
	}
	previewer, err := s.newPreviewer(webhook)
	if err != nil {
		return nil, err
	}
	info, err := s.eventStream.Info(ctx)
	end := info.State.LastSeq
	if err != nil || end == 0 {
		return []Preview{}, err
	}
	previews, lacksDestination := []Preview{}, withoutDestination(webhook)
	for message, err := range s.eventStream.Scan(ctx, jsapi.Range{FromSequence: end - min(end, uint64(last)) + 1, ToSequence: end}) {
		if err != nil {
			return nil, err
		}
		var preview Preview
		if view, _, err := s.reader.Read(message); err != nil {
			preview.Error = "malformed: " + err.Error()
		} else if preview = previewer.filter(view); preview.Matches && lacksDestination(view) {
			preview.Matches, preview.RefusedBy = false, destinationKey(&webhook)
		} else if preview.Matches && previewer.counts(view, message.Stored) {
			preview.Counted = true
		} else if preview.Matches {
			previewer.render(&preview, view)
		}
		preview.Sequence = message.Sequence
		previews = append(previews, preview)
	}
	return previews, nil
}

// withoutDestination returns a test for the events that name no tenant or callback URL, where a webhook needs one.
func withoutDestination(webhook kvconfig.Webhook) func(event.View) bool {
	selector, err := webhook.Selector()
	return func(view event.View) bool {
		return err == nil && webhook.HasManyDestinations() && len(selector.Select(view)) == 0
	}
}

// destinationKey is the key that says where the events of a webhook with many destinations go.
func destinationKey(webhook *kvconfig.Webhook) string {
	if webhook.HasTenants() {
		return "tenant"
	}
	return "url"
}

// A previewer runs events through a document without reading its secrets, so that
// no preview can show one.
type previewer struct {
	webhook        kvconfig.Webhook
	matcher        *kvconfig.Matcher
	body           kvconfig.Body
	head           kvconfig.HeadTemplates
	payloadDefault bool
	runs           map[string]burst.Counter // by group, for a digest
}

func (s *Service) newPreviewer(webhook kvconfig.Webhook) (_ previewer, err error) {
	p := previewer{webhook: webhook.Effective(), payloadDefault: s.config.IncludePayloadDefault, runs: map[string]burst.Counter{}}
	if p.matcher, err = p.webhook.Filter.Compile(); err == nil {
		p.body, p.head, err = webhook.Templates()
	}
	return p, err
}

func (p previewer) visible(view event.View) event.View {
	return p.webhook.Filter.Visible(view, p.payloadDefault)
}

func (p previewer) filter(view event.View) Preview {
	preview := Preview{EventID: view.ID(), JobID: view.JobID(), EventType: view.Type(), QueueName: view.Queue()}
	var err error
	if preview.Matches, err = p.matcher.Match(view); !preview.Matches {
		preview.RefusedBy = p.matcher.Refusal(view)
	} else if p.webhook.Excludes(view) {
		preview.Matches, preview.RefusedBy = false, "event_types"
	}
	if err != nil {
		preview.Error = err.Error()
	}
	return preview
}

func (p previewer) render(preview *Preview, view event.View) {
	view = p.visible(view)
	preview.BodyFormat, preview.Compression = p.webhook.BodyFormat, p.webhook.Compression
	preview.Batched = p.webhook.Batch != nil
	var err error
	if preview.Target, preview.Headers, err = p.head.Show(view); err != nil {
		preview.Error = cmp.Or(preview.Error, err.Error())
		return
	}
	for i, header := range preview.Headers {
		preview.Headers[i].Value = cut(header.Value, maxPreviewHeader)
	}
	body, err := p.body.Render(view)
	if err != nil {
		preview.Error = cmp.Or(preview.Error, "payload_template: "+err.Error())
		return
	}
	preview.Truncated = len(body) > maxPreviewBody
	preview.Body = cut(string(body), maxPreviewBody)
}

// counts reports whether the digest would count an event, given those before it.
func (p previewer) counts(view event.View, published time.Time) bool {
	digest := p.webhook.Digest
	if digest == nil || view.Type().IsNotice() {
		return false
	}
	group := digest.Grouping().ID(p.visible(view))
	run := p.runs[group]
	number := run.Next(published, digest.Interval())
	p.runs[group] = run
	return number > *digest.Burst
}

func (p previewer) renderSummary(preview *Preview, view event.View) {
	if p.webhook.Digest == nil {
		return
	}
	summary, err := p.webhook.ExampleSummary(p.visible(view))
	var body []byte
	if err == nil {
		body, err = p.body.Render(summary)
	}
	if preview.Summary = cut(string(body), maxPreviewBody); err != nil {
		preview.Error = cmp.Or(preview.Error, "digest.template: "+err.Error())
	}
}
