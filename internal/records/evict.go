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
		victims, err := s.chooseVictims(ctx, write)
		if err != nil {
			return evicted, errors.Join(refusal, err)
		}
		if len(victims) == 0 {
			notFull++
		}
		for subject, count := range victims {
			eviction, err := s.evict(ctx, subject, count)
			evicted = eviction.addTo(evicted)
			if err != nil {
				return evicted, err
			}
		}
	}
}

// addTo sums up the evictions of one webhook's customers, which can be hundreds.
func (e Eviction) addTo(all []Eviction) []Eviction {
	i := slices.IndexFunc(all, func(other Eviction) bool { return other.Webhook == e.Webhook && other.OfCustomer == e.OfCustomer })
	switch {
	case i >= 0:
		all[i].Letters += e.Letters
	case e.Letters > 0:
		all = append(all, e)
	}
	return all
}

// chooseVictims returns the subjects to evict from, with their counts of letters:
// the writer's own if that is at its count, or else those of largest. There are none
// when evicting would not help.
//
// It compares the stream's state with its limits, because the server refuses a
// write to a full stream and to a failed disk with the same code.
func (s *Store) chooseVictims(ctx context.Context, write *letterWrite) (map[string]uint64, error) {
	info, err := s.dead.Info(ctx)
	if err != nil {
		return nil, err
	}
	limits, held := info.Config, info.State
	reached := func(used uint64, limit int64) bool { return limit > 0 && int64(used) >= limit }

	subject := s.letterSubject(&write.letter)
	own, err := s.dead.Subjects(ctx, subject)
	if err != nil || reached(own[subject], limits.MaxMsgsPerSubject) {
		return own, err
	}
	if !reached(held.Bytes+uint64(len(write.data)+headerRoom), limits.MaxBytes) && !reached(held.Msgs, limits.MaxMsgs) {
		return nil, nil
	}
	// One letter may not push out more than a tenth of the store.
	if most := int(limits.MaxBytes / 10); most > 0 && len(write.data) > most {
		write.data = write.letter.encodeWithin(most)
		if len(write.data) <= most {
			return nil, nil
		}
	}
	return s.largest(ctx, subject, held.Bytes)
}

// largest returns the subject that takes the most bytes. If even that is under a hundredth
// of the store, its tenth would not pay for listing them all. The customers with the most
// letters then go with it: one in a hundred, and at most 1,000.
func (s *Store) largest(ctx context.Context, writer string, storeBytes uint64) (map[string]uint64, error) {
	counts, err := s.dead.Subjects(ctx, ">")
	if err != nil || len(counts) == 0 {
		return nil, err
	}
	var customers, measured []string
	for _, subject := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) }) {
		if subject != writer && s.isCustomers(subject) {
			customers = append(customers, subject)
		} else {
			measured = append(measured, subject)
		}
	}
	// Measuring a subject takes five requests. The writer is always measured, so one who floods the store evicts their own.
	const mostMeasured = 32
	measured = append(measured, customers[:min(len(customers), mostMeasured)]...)
	sizes, err := s.measure(ctx, counts, measured)
	if err != nil {
		return nil, err
	}
	subject := measured[slices.Index(sizes, slices.Max(sizes))]
	victims := map[string]uint64{subject: counts[subject]}
	if slices.Max(sizes) < storeBytes/100 {
		for _, subject := range customers[:min(len(customers)/100, 1000)] {
			victims[subject] = counts[subject]
		}
	}
	return victims, nil
}

func (s *Store) isCustomers(subject string) bool {
	return subject != s.namespace.Subject("dead", s.tokenOfDead(subject))
}

// measure estimates the bytes of subjects, which the server does not count.
func (s *Store) measure(ctx context.Context, counts map[string]uint64, subjects []string) ([]uint64, error) {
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
	return sizes, group.Wait()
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
