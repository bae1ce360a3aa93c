package records

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
)

// Malformed is a stream message that could not be read as an event.
type Malformed struct {
	Key     Key    `json:"key"`
	Subject string `json:"subject"`
	Cause   string `json:"cause"`

	// Data is the message's body. It is left out where it may hold a payload
	// that must not be kept.
	Data []byte    `json:"-"`
	Time time.Time `json:"-"`
}

// PutMalformed stores a malformed event, and reports whether this was the
// first time: every webhook that meets it tries.
func (s *Store) PutMalformed(ctx context.Context, malformed Malformed) (first bool, err error) {
	subject := s.namespace.Subject("malformed", malformed.Key.String())
	err = s.storeWithin(ctx, s.malformed, func(limit int) error {
		_, err := s.publish(ctx, subject, malformed.encodeWithin(limit), jetstream.WithExpectLastSequencePerSubject(0))
		return err
	})
	if jsapi.IsWrongSequence(err) {
		_, err = s.malformed.Last(ctx, subject)
		return false, err
	}
	if err != nil {
		return false, fmt.Errorf("store a malformed event: %w", err)
	}
	return true, nil
}

func (malformed Malformed) encodeWithin(limit int) []byte {
	// Quoting can make six bytes of one.
	longest := max(0, min(1024, limit/24))
	malformed.Subject, malformed.Cause = Clip(malformed.Subject, longest), Clip(malformed.Cause, longest)
	head := encode(malformed, nil)
	return append(head, malformed.Data[:max(0, min(len(malformed.Data), limit-len(head)))]...)
}

// MalformedEvents reads the malformed events that a search selects, oldest first.
func (s *Store) MalformedEvents(ctx context.Context, search Search) iter.Seq2[Malformed, error] {
	return find(ctx, s.malformed, []string{s.namespace.Subject("malformed", "*")}, search, func(message jsapi.Message) (Malformed, error) {
		malformed, data, err := decode[Malformed](message)
		malformed.Data, malformed.Time = data, message.Stored
		return malformed, err
	})
}

// MalformedBounds returns the sequences between which a search can find malformed events.
func (s *Store) MalformedBounds(ctx context.Context, search Search) (Bounds, error) {
	return bounds(ctx, s.malformed, []string{s.namespace.Subject("malformed", "*")}, search)
}

// CountMalformed counts the malformed events that are stored, and says when the
// newest was found. The time is zero when there are none.
func (s *Store) CountMalformed(ctx context.Context) (count uint64, newest time.Time, _ error) {
	info, err := s.malformed.Info(ctx)
	if info.State.Msgs == 0 {
		return 0, time.Time{}, err
	}
	return info.State.Msgs, info.State.LastTime, err
}
