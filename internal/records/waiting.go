package records

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

// A Key names one delivery among a webhook's.
type Key struct {
	// Sequence and Published place the event in the stream. The time, in Unix
	// nanoseconds, tells it from an event of a stream that was deleted.
	Sequence  uint64 `json:"sequence"`
	Published int64  `json:"published"`
	// Replay tells the replays of an event apart. It is 0 for the first delivery.
	Replay int64 `json:"replay,omitempty"`
	// Destination is set for a webhook that has many: <escaped tenant>.<endpoint>, or a callback's origin.
	Destination string `json:"destination,omitempty"`
}

func (k Key) String() string {
	key := fmt.Sprintf("%d-%d-%d", k.Sequence, k.Published, k.Replay)
	if k.Destination != "" {
		key += "-" + Token(k.Destination)
	}
	return key
}

// Mark names the delivery's event.
func (k Key) Mark() Mark { return Mark{Sequence: k.Sequence, Published: k.Published} }

// Began is when a delivery's age counts from: its event's publish, or for a replay, since.
func (k Key) Began(since time.Time) time.Time {
	if k.Replay != 0 {
		return since
	}
	return time.Unix(0, k.Published)
}

// JobKey is as much of a job's id as records hold beside the event itself.
func JobKey(jobID string) string { return Clip(jobID, 256) }

// Waiting is a delivery that waits: all that a node needs to go on with it.
type Waiting struct {
	Key     Key       `json:"key"`
	EventID string    `json:"event_id"`
	JobID   string    `json:"job_id"`
	Trace   bus.Trace `json:"trace,omitzero"`
	// Ack is the subject that frees the event's place in the consumer. A replay has none.
	Ack string `json:"ack,omitempty"`
	// Attempts counts real attempts, of which Free did not count against the limit.
	Attempts int       `json:"attempts"`
	Free     int       `json:"free,omitempty"`
	Since    time.Time `json:"since"`
	Due      time.Time `json:"due"`
	// First is when the first attempt ended.
	First time.Time `json:"first,omitzero"`
	// Size is the event's length.
	Size int      `json:"size"`
	Last Response `json:"last,omitzero"`
	Location
}

// Began is when the delivery's age counts from.
func (w *Waiting) Began() time.Time { return w.Key.Began(w.Since) }

// A Location is where the messages of a waiting delivery are stored.
type Location struct {
	// Sequence is that of the record, or 0.
	Sequence uint64 `json:"-"`
	// Apart is the sequence of an event too large to share a message with its record.
	Apart uint64 `json:"apart,omitempty"`
	// Scattered says that there may be more, after a write that was interrupted or got no response.
	Scattered bool `json:"-"`
	// outages is the store's count when the sequences were last seen to be right.
	outages uint64
}

// exact reports whether it is safe and enough to delete by sequence. After an
// outage the server may have lost its last writes, and used their sequences again.
func (s *Store) exact(at Location) bool {
	return at.Sequence != 0 && !at.Scattered && s.js.Conn().IsConnected() && at.outages == s.outages()
}

func (s *Store) outages() uint64 { return s.js.Conn().Stats().Reconnects + s.reportedOutages.Load() }

// ReportOutage says that the server may have restarted. Behind a leaf node, the
// connection does not show that.
func (s *Store) ReportOutage() { s.reportedOutages.Add(1) }

// largestAttached keeps records small, so that a takeover reads them quickly
// and a retry does not write a large event again.
const largestAttached = 4096

// WaitingBytes is about how much of the store a delivery takes.
func WaitingBytes(eventSize int) int64 { return int64(eventSize) + 512 }

func (s *Store) recordSubject(id, key string) string {
	return s.namespace.Subject("waiting", Token(id), "record", key)
}

func (s *Store) eventSubject(id, key string) string {
	return s.namespace.Subject("waiting", Token(id), "event", key)
}

// PutWaiting stores a delivery, replacing its earlier record. It returns the
// delivery with its location brought up to date, also after an error.
func (s *Store) PutWaiting(ctx context.Context, id string, waiting Waiting, event []byte) (Waiting, error) {
	failed := func(err error) (Waiting, error) {
		waiting.Scattered = true
		return waiting, fmt.Errorf("store a waiting delivery: %w", err)
	}
	earlier, outages := waiting.Location, s.outages()
	waiting.Last.Body = Clip(waiting.Last.Body, 1024)
	if len(event) > largestAttached && (waiting.Apart == 0 || !s.exact(earlier)) {
		ack, err := s.publish(ctx, s.eventSubject(id, waiting.Key.String()), event)
		if err != nil {
			return failed(err)
		}
		waiting.Apart = ack.Sequence
	}
	if waiting.Apart != 0 {
		event = nil
	}
	ack, err := s.publish(ctx, s.recordSubject(id, waiting.Key.String()), encode(waiting, event))
	if err != nil {
		return failed(err)
	}
	// A limit of one message a subject would do this for nothing, but the server
	// keeps no note of what such a limit removes. After a kill, the earlier record
	// of a delivery that had finished would be back.
	if earlier.Sequence != 0 && (!s.exact(earlier) || s.waiting.Delete(ctx, earlier.Sequence) != nil) {
		waiting.Scattered = true
	}
	waiting.Sequence, waiting.outages = ack.Sequence, outages
	return waiting, nil
}

// WaitingEvent reads a stored delivery's event. It also returns the delivery
// with its last response, and with its location brought up to date.
func (s *Store) WaitingEvent(ctx context.Context, id string, waiting Waiting) ([]byte, Waiting, error) {
	waiting.outages = s.outages()
	message, err := s.findWaiting(ctx, &waiting.Location, waiting.Sequence, s.recordSubject(id, waiting.Key.String()))
	if err != nil {
		return nil, waiting, err
	}
	record, event, err := decode[Waiting](message)
	waiting.Sequence, waiting.Apart, waiting.Last = message.Sequence, record.Apart, record.Last
	if err != nil || record.Apart == 0 {
		return event, waiting, err
	}
	message, err = s.findWaiting(ctx, &waiting.Location, record.Apart, s.eventSubject(id, waiting.Key.String()))
	waiting.Apart = message.Sequence
	return message.Data, waiting, err
}

// findWaiting falls back on the subject, which is slower. A former owner may
// have replaced the message late, or the stream may have used its sequence again.
func (s *Store) findWaiting(ctx context.Context, at *Location, sequence uint64, subject string) (jsapi.Message, error) {
	if sequence != 0 {
		if message, err := s.waiting.Get(ctx, sequence); message.Subject == subject || UnlessNotFound(err) != nil {
			return message, err
		}
	}
	at.Scattered = true
	return s.waiting.Last(ctx, subject)
}

// RemoveWaiting removes whatever is stored of a delivery.
func (s *Store) RemoveWaiting(ctx context.Context, id string, key Key, at Location) error {
	if !s.exact(at) {
		all := s.namespace.Subject("waiting", Token(id), "*", key.String())
		_, err := s.waiting.Purge(ctx, jetstream.StreamPurgeRequest{Subject: all})
		return err
	}
	if err := s.waiting.Delete(ctx, at.Sequence); err != nil || at.Apart == 0 {
		return err
	}
	return s.waiting.Delete(ctx, at.Apart)
}

// FindWaiting reads the record of one delivery.
func (s *Store) FindWaiting(ctx context.Context, id string, key Key) (Waiting, error) {
	return s.readWaiting(ctx, s.recordSubject(id, key.String()))
}

func (s *Store) readWaiting(ctx context.Context, subject string) (Waiting, error) {
	outages := s.outages()
	message, err := s.waiting.Last(ctx, subject)
	if err != nil {
		return Waiting{}, err
	}
	waiting, _, err := decode[Waiting](message)
	waiting.Sequence, waiting.outages = message.Sequence, outages
	return waiting, err
}
