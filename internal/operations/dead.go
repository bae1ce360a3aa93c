package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// A DeadLetter is a delivery that ended without success, with its last response.
type DeadLetter struct {
	// Sequence is the letter's place in the store of all webhooks' letters.
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Webhook  string    `json:"webhook"`
	Recipient
	EventID  string         `json:"event_id"`
	JobID    string         `json:"job_id"`
	Reason   records.Reason `json:"reason"`
	Attempts int            `json:"attempts"`
	Replay   bool           `json:"replay"`
	Response
	// Cut lists the parts that were cut in order to store the letter.
	Cut []records.Part `json:"cut,omitempty"`
	// Event is only there when the query says Whole. Otherwise Body is cut at 1 KiB too.
	Event json.RawMessage `json:"event,omitempty"`
}

// A DeadQuery selects dead letters. Its zero value selects all.
type DeadQuery struct {
	// Webhook is an id or a name, or the id of a webhook that was removed.
	Webhook          string
	Tenant, Endpoint string
	EventID, JobID   string
	// Sequence selects one letter.
	Sequence uint64
	// Since and Until bound when a delivery died. Until is not included.
	Since, Until time.Time
	// Status is that of the last response, and 0 for none.
	Status *int
	// Cause is a letter's reason, or the fault of its last attempt, such as timeout.
	Cause string
	// Through leaves out the letters that came after a Tally.
	Through uint64
	// Whole asks for each letter's event and whole response body.
	Whole bool
}

func (s *Service) deadSearch(ctx context.Context, query DeadQuery) (records.Search, error) {
	id, err := s.findRecorded(ctx, query.Webhook)
	search := records.Search{Webhook: id, Tenant: query.Tenant, Since: wait.Later(query.Since, s.config.Actor.Since), Until: query.Until, Through: query.Through}
	if query.Sequence > 0 {
		search.After, search.Through = query.Sequence-1, query.Sequence
	}
	if mention := cmp.Or(canonicalEventID(query.EventID), query.JobID); mention != "" {
		search.Mentions = []string{mention}
	}
	return search, err
}

func (query DeadQuery) open(stored records.DeadLetter) ([]DeadLetter, error) {
	recipient := recipientOf(stored.Key.Destination)
	if !recipient.is(query.Tenant, query.Endpoint) ||
		query.EventID != "" && stored.EventID != canonicalEventID(query.EventID) ||
		query.JobID != "" && stored.JobID != records.JobKey(query.JobID) ||
		query.Status != nil && stored.Last.StatusCode != *query.Status ||
		query.Cause != "" && query.Cause != stored.Last.Fault && query.Cause != string(stored.Reason) ||
		query.Sequence > 0 && stored.Sequence != query.Sequence {
		return nil, nil
	}
	letter := DeadLetter{
		Sequence: stored.Sequence, Time: stored.Time.UTC(), Webhook: stored.Webhook, Recipient: recipient, EventID: stored.EventID, JobID: stored.JobID,
		Reason: stored.Reason, Attempts: stored.Attempts, Replay: stored.Key.Replay > 0, Response: responseOf(stored.Last), Cut: stored.Cut,
	}
	if query.Whole && len(stored.Event) > 0 {
		letter.Event = stored.Event
	} else if !query.Whole {
		letter.Body = cut(letter.Body, 1024)
	}
	return []DeadLetter{letter}, nil
}

// cut returns a copy, so that the long original can be freed.
func cut(text string, limit int) string { return strings.Clone(records.Clip(text, limit)) }

// DeadLetters reads a page of dead letters.
func (s *Service) DeadLetters(ctx context.Context, query DeadQuery, paging Paging) (Page[DeadLetter], error) {
	search, err := s.deadSearch(ctx, query)
	if err != nil {
		return Page[DeadLetter]{}, err
	}
	letters := pager[records.DeadLetter, DeadLetter]{s.store.DeadLetterBounds, s.store.DeadLetters, func(l records.DeadLetter) uint64 { return l.Sequence }, query.open}
	page, err := letters.page(ctx, search, paging)
	return trimPage(s, page, (*DeadLetter).trimForCustomer), err
}

// DeadLetter reads one whole letter of a webhook.
func (s *Service) DeadLetter(ctx context.Context, ref string, sequence uint64) (DeadLetter, error) {
	if sequence > 0 {
		for letter, err := range s.AllDeadLetters(ctx, DeadQuery{Webhook: ref, Sequence: sequence, Whole: true}) {
			return letter, err
		}
	}
	return DeadLetter{}, refuse(ErrNotFound, "webhook %s has no dead letter %d; it may have been replayed or purged", ref, sequence)
}

// AllDeadLetters yields the letters that exist when it begins, oldest first.
func (s *Service) AllDeadLetters(ctx context.Context, query DeadQuery) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		search, err := s.deadSearch(ctx, query)
		if err != nil {
			yield(DeadLetter{}, err)
			return
		}
		for stored, err := range s.store.DeadLetters(ctx, search) {
			if err != nil {
				yield(DeadLetter{}, err)
				return
			}
			if selected, _ := query.open(stored); len(selected) > 0 && !yield(selected[0], nil) {
				return
			}
		}
	}
}

// NewestDeadLetters yields as many as limit, or all for 0, oldest first.
func (s *Service) NewestDeadLetters(ctx context.Context, query DeadQuery, limit int) iter.Seq2[DeadLetter, error] {
	if limit == 0 {
		return s.AllDeadLetters(ctx, query)
	}
	return func(yield func(DeadLetter, error) bool) {
		letters, err := newest(limit, func(paging Paging) (Page[DeadLetter], error) { return s.DeadLetters(ctx, query, paging) })
		if err != nil {
			yield(DeadLetter{}, err)
		}
		for _, letter := range letters {
			if !yield(letter, nil) {
				return
			}
		}
	}
}

// findOne is findRecorded for a change, which cannot be to all webhooks.
func (s *Service) findOne(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		return "", refuse(ErrInvalid, "name the webhook whose dead letters are meant")
	}
	return s.findRecorded(ctx, ref)
}

// deadSequences lists the letters of one webhook that a query selects.
func (s *Service) deadSequences(ctx context.Context, query DeadQuery) (id string, sequences []uint64, err error) {
	if query.Webhook, err = s.findOne(ctx, query.Webhook); err != nil {
		return "", nil, err
	}
	for letter, err := range s.AllDeadLetters(ctx, query) {
		if err != nil {
			return "", nil, err
		}
		sequences = append(sequences, letter.Sequence)
	}
	return query.Webhook, sequences, nil
}
