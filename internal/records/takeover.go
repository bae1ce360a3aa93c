package records

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// orphanAge is how long an event may be stored without its record. Until then
// the record may still come, from a node that is frozen or cut off.
const orphanAge = time.Hour

// A WaitingList is the subjects of one webhook's waiting deliveries.
type WaitingList struct {
	id           string
	subjects     map[string]uint64
	digestGroups []string
}

// ListWaiting asks the leader for a webhook's waiting deliveries, but for the known ones.
func (s *Store) ListWaiting(ctx context.Context, id string, known iter.Seq[Key]) (WaitingList, error) {
	subjects, err := s.waiting.Subjects(ctx, s.namespace.Subject("waiting", Token(id), ">"))
	for key := range known {
		delete(subjects, s.recordSubject(id, key.String()))
		delete(subjects, s.eventSubject(id, key.String()))
	}
	list := WaitingList{id: id, subjects: subjects}
	for subject := range subjects {
		if group, found := strings.CutPrefix(subject, s.digestSubject(id, "")); found {
			list.digestGroups = append(list.digestGroups, group)
			delete(subjects, subject)
		}
	}
	return list, err
}

// ReadWaiting reads the listed deliveries. It also removes events that a crash
// left without a record.
func (s *Store) ReadWaiting(ctx context.Context, list WaitingList) ([]Waiting, error) {
	id, subjects := list.id, list.subjects
	var (
		mutex sync.Mutex
		found []Waiting
	)
	group, reading := errgroup.WithContext(ctx)
	for subject := range subjects {
		key := subject[strings.LastIndexByte(subject, '.')+1:]
		record := s.recordSubject(id, key)
		if subject != record && subjects[record] > 0 {
			continue
		}
		if s.loading.Acquire(reading, 1) != nil {
			break
		}
		group.Go(func() error {
			defer s.loading.Release(1)
			if subject != record {
				return UnlessNotFound(s.removeOrphan(reading, subject))
			}
			waiting, err := s.readWaiting(reading, subject)
			if err != nil {
				return UnlessNotFound(err)
			}
			waiting.Scattered = subjects[record]+subjects[s.eventSubject(id, key)] > 1+min(waiting.Apart, 1)
			mutex.Lock()
			defer mutex.Unlock()
			found = append(found, waiting)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, ctx.Err()
}

func (s *Store) removeOrphan(ctx context.Context, subject string) error {
	event, err := s.waiting.Last(ctx, subject)
	if err == nil && time.Since(event.Stored) > orphanAge {
		_, err = s.waiting.Purge(ctx, jetstream.StreamPurgeRequest{Subject: subject, Sequence: event.Sequence + 1})
	}
	return err
}
