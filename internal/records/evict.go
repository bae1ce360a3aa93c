package records

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/internal/broker/jsapi"
)

// An Eviction is a number of dead letters that a limit pushed out.
type Eviction struct {
	Webhook string
	Letters uint64
	// OfCustomer says that the letters were one customer's.
	OfCustomer bool
}

// evictions is a webhook's running total. Any node may add to it, since a
// shortage of bytes can cost a webhook that another node owns.
type evictions struct {
	Letters uint64 `json:"letters"`
	// At is when letters were last evicted.
	At time.Time `json:"at,omitzero"`
}

// makeRoom evicts a tenth of one webhook's or customer's letters at a time, until the write
// succeeds.
func (s *Store) makeRoom(ctx context.Context, write *letterWrite) ([]Eviction, error) {
	if err := s.evicting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.evicting.Release(1)

	var evicted []Eviction
	// Other writes and removals go on, so the store may not look full each time it is.
	for notFull := 0; ; {
		refusal := s.tryWrite(ctx, write)
		if jsapi.Code(refusal) != jsapi.CodeStoreFailed || notFull == 3 {
			return evicted, refusal
		}
		victim, count, err := s.chooseVictim(ctx, write)
		if err != nil {
			return evicted, errors.Join(refusal, err)
		}
		if count == 0 {
			notFull++
			continue
		}
		eviction, err := s.evict(ctx, victim, count)
		if eviction.Letters > 0 {
			evicted = append(evicted, eviction)
		}
		if err != nil {
			return evicted, err
		}
	}
}

// chooseVictim returns the subject to evict from and its count of letters: the
// writer's own if that is at its count, or else the one that takes the most
// bytes. The count is 0 when evicting would not help.
//
// It compares the stream's state with its limits, because the server refuses a
// write to a full stream and to a failed disk with the same code.
func (s *Store) chooseVictim(ctx context.Context, write *letterWrite) (subject string, count uint64, _ error) {
	info, err := s.dead.Info(ctx)
	if err != nil {
		return "", 0, err
	}
	limits, held := info.Config, info.State
	reached := func(used uint64, limit int64) bool { return limit > 0 && int64(used) >= limit }

	subject = s.letterSubject(&write.letter)
	own, err := s.dead.Subjects(ctx, subject)
	if err != nil || reached(own[subject], limits.MaxMsgsPerSubject) {
		return subject, own[subject], err
	}
	if !reached(held.Bytes+uint64(len(write.data)+headerRoom), limits.MaxBytes) && !reached(held.Msgs, limits.MaxMsgs) {
		return "", 0, nil
	}
	// One letter may not push out more than a tenth of the store.
	if most := int(limits.MaxBytes / 10); most > 0 && len(write.data) > most {
		write.data = write.letter.encodeWithin(most)
		if len(write.data) <= most {
			return "", 0, nil
		}
	}
	counts, err := s.dead.Subjects(ctx, ">")
	if err != nil {
		return "", 0, err
	}
	subject, err = s.largest(ctx, counts, s.candidates(counts, subject))
	return subject, counts[subject], err
}

// candidates leaves out most customers, since measuring a subject takes five
// requests. The writer stays in, so one who floods the store evicts their own.
func (s *Store) candidates(counts map[string]uint64, writer string) (subjects []string) {
	const mostCustomers = 32
	customers := 0
	for _, subject := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) }) {
		if subject != writer && s.isCustomers(subject) {
			if customers++; customers > mostCustomers {
				continue
			}
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

func (s *Store) isCustomers(subject string) bool {
	return subject != s.namespace.Subject("dead", s.tokenOfDead(subject))
}

// largest finds the subject that takes the most bytes, which the server does not count.
func (s *Store) largest(ctx context.Context, counts map[string]uint64, subjects []string) (string, error) {
	sizes := make([]uint64, len(subjects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, subject := range subjects {
		group.Go(func() error {
			typical, err := s.typicalSize(ctx, subject)
			if sizes[i] = typical * counts[subject]; errors.Is(err, ErrNotFound) {
				return nil // emptied meanwhile
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || len(subjects) == 0 {
		return "", err
	}
	return subjects[slices.Index(sizes, slices.Max(sizes))], nil
}

// typicalSize averages a subject's newest letter and a few spread over the rest.
func (s *Store) typicalSize(ctx context.Context, subject string) (uint64, error) {
	const samples = 5
	newest, err := s.dead.Last(ctx, subject)
	total := len(newest.Data)
	for left, after := uint64(samples-1), uint64(0); left > 0 && err == nil; left-- {
		var letter jsapi.Message
		letter, err = s.dead.Next(ctx, subject, after)
		total += len(letter.Data)
		after = letter.Sequence - 1 + (newest.Sequence-min(letter.Sequence, newest.Sequence))/left
	}
	return uint64(total / samples), err
}

func (s *Store) evict(ctx context.Context, subject string, count uint64) (Eviction, error) {
	newest, err := s.dead.Last(ctx, subject)
	if err != nil {
		return Eviction{}, err
	}
	// A letter that cannot be read must not keep the store full. Most tokens are ids.
	letter, _ := readDeadLetter(newest)
	id := cmp.Or(letter.Webhook, s.tokenOfDead(subject))
	keep := count * 9 / 10
	// Counted first, so that a crash or a timeout cannot lose the letters without a trace.
	expected := int64(count - keep)
	if err := s.addEvictions(ctx, id, expected); err != nil {
		return Eviction{}, err
	}
	purged, err := s.dead.Purge(ctx, jetstream.StreamPurgeRequest{Subject: subject, Keep: keep})
	refused := jsapi.Code(err) != 0
	if (err == nil || refused) && int64(purged) != expected {
		err = errors.Join(err, s.addEvictions(ctx, id, int64(purged)-expected))
	}
	return Eviction{id, purged, s.isCustomers(subject)}, err
}

func (s *Store) addEvictions(ctx context.Context, id string, letters int64) error {
	for {
		total, err := get[evictions](ctx, s, evictionsKey+id)
		if UnlessNotFound(err) == nil {
			sum := uint64(max(0, int64(total.Value.Letters)+letters))
			_, err = swap(ctx, s, evictionsKey+id, evictions{sum, time.Now().UTC()}, total.Revision)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
