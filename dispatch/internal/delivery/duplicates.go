package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/internal/records"
)

const (
	// duplicateWindow is how many deliveries apart two copies are still recognised.
	duplicateWindow = 20_000
	// maxHandedOver is how many of them the next owner is told of. A node that restarts after
	// its crash soon gets the webhook back.
	maxHandedOver = 2000
	// clockMargin allows for the stream's clock being ahead of the node's.
	clockMargin = time.Minute
)

// duplicates recognises the second copy of a delivery. A crash leaves two when it interrupts
// a move between the stream, a waiting record and a page, so only deliveries from before
// a takeover are remembered.
type duplicates struct {
	before time.Time
	// The latest finished deliveries, in two generations.
	newer, older map[destination.ID]struct{}
}

// expect notes that the deliveries which have begun by now may have two copies.
func (s *duplicates) expect(now time.Time) { s.before = now.Add(clockMargin) }

func (s *duplicates) remember(d *delivery) {
	if d.began().Before(s.before) {
		s.add(d.ID)
	}
}

func (s *duplicates) add(id destination.ID) {
	if s.newer == nil || len(s.newer) >= duplicateWindow {
		s.newer, s.older = map[destination.ID]struct{}{}, s.newer
	}
	s.newer[id] = struct{}{}
}

// oldest returns those to pass to the next owner. The crashed one was working on the oldest.
func (s *duplicates) oldest() (keys []records.Key) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(s.older)), maps.Keys(s.newer))
	slices.SortFunc(ids, destination.ID.Compare)
	for _, id := range ids[:min(len(ids), maxHandedOver)] {
		keys = append(keys, records.Key(id))
	}
	return keys
}

func (s *duplicates) has(id destination.ID) bool {
	_, newer := s.newer[id]
	_, older := s.older[id]
	return newer || older
}
