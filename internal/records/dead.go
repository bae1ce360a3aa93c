package records

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

// A Reason says why a delivery ended without success.
type Reason string

// The reasons for a dead letter.
const (
	AttemptsExhausted Reason = "attempts_exhausted"
	StatusNotRetried  Reason = "status_not_retried"
	RenderFailed      Reason = "render_failed"
	InvalidURL        Reason = "invalid_url"
	WebhookRemoved    Reason = "webhook_removed"
	Expired           Reason = "expired"
	EndpointRemoved   Reason = "endpoint_removed"
	OverflowFull      Reason = "overflow_full"
)

// A DeadLetter is a delivery that ended without success.
type DeadLetter struct {
	Webhook  string    `json:"webhook"`
	Key      Key       `json:"key"`
	EventID  string    `json:"event_id"`
	JobID    string    `json:"job_id"`
	Trace    bus.Trace `json:"trace,omitzero"`
	Reason   Reason    `json:"reason"`
	Attempts int       `json:"attempts"`
	Last     Response  `json:"last,omitzero"`
	// Cut lists the parts that were cut in order to store the letter.
	Cut []Part `json:"cut,omitempty"`

	Event []byte `json:"-"`
	// Sequence and Time are set on a letter that was read.
	Sequence uint64    `json:"-"`
	Time     time.Time `json:"-"`
}

// Size is about how many bytes the letter takes in memory.
func (letter DeadLetter) Size() int { return len(letter.Event) + len(letter.Last.Body) }

func (s *Store) deadSubject(id string) string { return s.namespace.Subject("dead", Token(id)) }

// letterSubject gives each customer a subject, which is the unit of eviction.
func (s *Store) letterSubject(letter *DeadLetter) string {
	if destination := letter.Key.Destination; destination != "" {
		return s.deadSubject(letter.Webhook) + "." + CustomerToken(destination)
	}
	return s.deadSubject(letter.Webhook)
}

func (s *Store) deadSubjects(search Search) []string {
	return s.searchSubjects("dead", search, Token(search.Tenant))
}

func (s *Store) tokenOfDead(subject string) string {
	token, _, _ := strings.Cut(strings.TrimPrefix(subject, s.namespace.Subject("dead", "")), ".")
	return token
}

// PutDeadLetter stores a dead letter; storing it again soon after adds nothing.
// It cuts a letter that is too large. When the store is full it evicts letters,
// and says whose.
func (s *Store) PutDeadLetter(ctx context.Context, letter DeadLetter) (evicted []Eviction, _ error) {
	letter.Last.Error = Clip(letter.Last.Error, longestError)
	if size := len(letter.Last.Body); size > shortBody && !s.hasRoomForBody(ctx, size) {
		letter.Last.Body = Clip(letter.Last.Body, shortBody)
		letter.markCut(ResponsePart)
	}
	err := s.storeWithin(ctx, s.dead, func(limit int) error {
		write := &letterWrite{letter, letter.encodeWithin(limit)}
		err := s.tryWrite(ctx, write)
		if jsapi.Code(err) == jsapi.CodeStoreFailed {
			evicted, err = s.makeRoom(ctx, write)
		}
		return err
	})
	if err != nil {
		return evicted, fmt.Errorf("store a dead letter: %w", err)
	}
	return evicted, nil
}

// A letterWrite is a letter and its encoding, which makeRoom may shorten.
type letterWrite struct {
	letter DeadLetter
	data   []byte
}

func (s *Store) tryWrite(ctx context.Context, write *letterWrite) error {
	id := write.letter.Webhook
	_, err := s.publish(ctx, s.letterSubject(&write.letter), write.data, jetstream.WithMsgID(Token(id)+"."+write.letter.Key.String()))
	return err
}

func readDeadLetter(message jsapi.Message) (DeadLetter, error) {
	letter, event, err := decode[DeadLetter](message)
	letter.Event, letter.Sequence, letter.Time = event, message.Sequence, message.Stored
	return letter, err
}

// DeadLetter reads the letter at a sequence, if it is this webhook's.
func (s *Store) DeadLetter(ctx context.Context, id string, sequence uint64) (DeadLetter, error) {
	message, err := s.dead.Get(ctx, sequence)
	if err != nil {
		return DeadLetter{}, err
	}
	if s.tokenOfDead(message.Subject) != Token(id) {
		return DeadLetter{}, ErrNotFound
	}
	return readDeadLetter(message)
}

// DeadLetters reads the letters that a search selects, oldest first.
func (s *Store) DeadLetters(ctx context.Context, search Search) iter.Seq2[DeadLetter, error] {
	return find(ctx, s.dead, s.deadSubjects(search), search, readDeadLetter)
}

// DeadLetterTimes is DeadLetters for the Sequence and Time alone. It decodes
// nothing, so it also finds letters that cannot be read.
func (s *Store) DeadLetterTimes(ctx context.Context, search Search) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		for message, err := range s.dead.ScanHeaders(ctx, search.span(s.deadSubjects(search))) {
			if !yield(DeadLetter{Sequence: message.Sequence, Time: message.Stored}, err) {
				return
			}
		}
	}
}

// DeadLetterBounds returns the sequences between which a search can find letters.
func (s *Store) DeadLetterBounds(ctx context.Context, search Search) (Bounds, error) {
	return bounds(ctx, s.dead, s.deadSubjects(search), search)
}

// DeleteDeadLetter removes the letter that was read with this sequence and time,
// and reports whether it was still there. It leaves any other at that sequence.
func (s *Store) DeleteDeadLetter(ctx context.Context, sequence uint64, stored time.Time) (bool, error) {
	return s.dead.DeleteIf(ctx, sequence, stored)
}

// PurgeDeadLetters removes a webhook's letters up to the one that was read with
// this sequence and time, and counts them. If that letter is no longer there,
// the sequences may mean other letters: it removes none, and fails with ErrNotFound.
func (s *Store) PurgeDeadLetters(ctx context.Context, id string, through uint64, stored time.Time) (uint64, error) {
	last, err := s.dead.Get(ctx, through)
	if err != nil {
		return 0, err
	}
	if !last.Stored.Equal(stored) {
		return 0, ErrNotFound
	}
	var total uint64
	for _, subject := range s.deadSubjects(Search{Webhook: id}) {
		purged, err := s.dead.Purge(ctx, jetstream.StreamPurgeRequest{Subject: subject, Sequence: through + 1})
		if total += purged; err != nil {
			return total, err
		}
	}
	return total, nil
}

// HasDeadLetters reports whether a webhook, which may have been removed, has any.
func (s *Store) HasDeadLetters(ctx context.Context, id string) (bool, error) {
	return hasMessages(ctx, s.dead, s.deadSubjects(Search{Webhook: id}))
}

// CountDeadLetters counts every webhook's letters, by Token.
func (s *Store) CountDeadLetters(ctx context.Context) (map[string]uint64, error) {
	return s.countDeadLetters(ctx, Search{})
}

func (s *Store) countDeadLetters(ctx context.Context, search Search) (map[string]uint64, error) {
	counts := map[string]uint64{}
	for _, filter := range s.deadSubjects(search) {
		subjects, err := s.dead.Subjects(ctx, filter)
		if err != nil {
			return nil, err
		}
		for subject, count := range subjects {
			counts[s.tokenOfDead(subject)] += count
		}
	}
	return counts, nil
}

// DeadLetterOwner returns the id of the webhook whose letters have a Token.
func (s *Store) DeadLetterOwner(ctx context.Context, token string) (string, error) {
	subject := s.namespace.Subject("dead", token)
	message, err := lastOf(ctx, s.dead, []string{subject, subject + ".*"})
	if err != nil {
		return "", err
	}
	letter, err := readDeadLetter(message)
	return letter.Webhook, err
}
