package operations

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/kvconfig"
)

// Progress is how far a replay or a purge has come.
type Progress struct {
	Webhook string `json:"webhook"`
	Total   int    `json:"total"`
	// Done counts the letters purged, or the deliveries that the owner has stored
	// and will attempt. Those survive a crash, and die again if they fail.
	Done int `json:"done"`
	// Skipped counts what was gone, taken already or refused by the filter when its turn
	// came, and what is for a customer's endpoint that is removed or has no room.
	Skipped int `json:"skipped"`
	// Waiting says why nothing moves at present.
	Waiting string `json:"waiting,omitempty"`
}

// Remaining counts what has not had its turn.
func (p Progress) Remaining() int { return p.Total - p.Done - p.Skipped }

func (p Progress) tell(report func(Progress)) {
	if report != nil {
		report(p)
	}
}

// ReplayDeadLetters sends one webhook's dead letters again: those that the query
// selects when it begins. It returns once the owner has stored the last, at the
// pace of half the pending limit at a time, and waits out a handover. It stops
// with ErrHeld or ErrNoNode when nothing can be sent.
//
// However it stops, each letter is either still there or on its way. report may
// be nil. The progress is valid even after an error.
func (s *Service) ReplayDeadLetters(ctx context.Context, query DeadQuery, report func(Progress)) (Progress, error) {
	id, sequences, err := s.deadSequences(ctx, query)
	if err != nil {
		return Progress{}, err
	}
	progress, err := s.offerAll(ctx, id, sequences, report, func(batch []uint64) control.Replay { return control.Replay{DeadLetters: batch} })
	s.auditProgress(ctx, Replayed, progress, "dead letter", query)
	return progress, err
}

// An EventQuery selects the stored events that one webhook's filter takes now.
type EventQuery struct {
	Webhook string
	// Since and Until bound when an event was published. Until is not included, and may be zero.
	Since, Until time.Time
}

// An EventCount is a dry run of ReplayEvents.
type EventCount struct {
	Webhook string `json:"webhook"`
	Total   int    `json:"total"`
}

// CountEvents counts the events that ReplayEvents would send.
func (s *Service) CountEvents(ctx context.Context, query EventQuery) (EventCount, error) {
	webhook, err := s.current(ctx, query.Webhook)
	if err != nil {
		return EventCount{}, err
	}
	sequences, _, err := s.matchingEvents(ctx, webhook.Effective(), query)
	return EventCount{webhook.ID, len(sequences)}, err
}

// EventsReach returns when the oldest stored event was published, if older ones
// have left the stream. It is zero while the stream holds all it ever had.
func (s *Service) EventsReach(ctx context.Context) (time.Time, error) {
	info, err := s.eventStream.Info(ctx)
	return completeSince(info), err
}

// completeSince is the time from which a stream is complete, and zero when it has lost nothing.
func completeSince(info jetstream.StreamInfo) time.Time {
	switch {
	case info.State.FirstSeq <= 1:
		return time.Time{}
	case info.State.Msgs == 0:
		return info.TimeStamp.UTC()
	default:
		return info.State.FirstTime.UTC()
	}
}

// ReplayEvents sends stored events to one webhook again, as ReplayDeadLetters
// sends letters. When it stops early, the error says from when to go on.
func (s *Service) ReplayEvents(ctx context.Context, query EventQuery, report func(Progress)) (Progress, error) {
	webhook, err := s.current(ctx, query.Webhook)
	if err != nil {
		return Progress{}, err
	}
	effective := webhook.Effective()
	if effective.Filter.ReadsPayload() {
		effective.Filter.When = "" // only the owner knows which payloads it may read
	}
	sequences, published, err := s.matchingEvents(ctx, effective, query)
	if err != nil {
		return Progress{}, err
	}
	run := time.Now().UnixNano()
	progress, err := s.offerAll(ctx, webhook.ID, sequences, report, func(batch []uint64) control.Replay { return control.Replay{Events: batch, Run: run} })
	s.auditProgress(ctx, Replayed, progress, "event", query)
	if left := progress.Remaining(); err != nil && left > 0 && left < progress.Total {
		next := time.Unix(0, published[progress.Total-left]).UTC()
		err = fmt.Errorf("%w\nthe rest begin at --since %s", err, next.Format(time.RFC3339Nano))
	}
	return progress, err
}

func (s *Service) matchingEvents(ctx context.Context, webhook kvconfig.Webhook, query EventQuery) (sequences []uint64, published []int64, _ error) {
	if query.Since.IsZero() {
		return nil, nil, refuse(ErrInvalid, "say since when events are to be replayed")
	}
	s, err := s.underFleetRules(ctx)
	if err != nil {
		return nil, nil, err
	}
	matcher, err := webhook.Filter.Compile()
	if err != nil {
		return nil, nil, err
	}
	lacksDestination := withoutDestination(webhook)
	span := jsapi.Range{Subjects: s.config.Namespace.FilterSubjects(webhook.Filter.Filter), Since: query.Since, Until: query.Until}
	for message, err := range s.eventStream.Scan(ctx, span) {
		if err != nil {
			return nil, nil, err
		}
		if view, _, err := s.reader.Read(message); err == nil && !webhook.Excludes(view) && !lacksDestination(view) {
			if matches, _ := matcher.Match(view); matches {
				sequences, published = append(sequences, message.Sequence), append(published, message.Stored.UnixNano())
			}
		}
	}
	return sequences, published, nil
}
