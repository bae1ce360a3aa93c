package delivery

import (
	"strings"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// pending is the set of a webhook's pending deliveries, with what they take of
// the node's quotas.
type pending struct {
	budget *share.Budget
	// byHash has a list for each hashOf, which is mostly one event's deliveries. With the
	// whole ID as the key, hashing and comparing it would be a twentieth of a batched delivery.
	byHash  map[uint64]*delivery
	count   int
	loaded  []*delivery // those whose event is in memory
	refused int         // how many of all are such
	spares  spares[delivery]
}

func hashOf(id destination.ID) uint64 { return 31*id.Sequence + uint64(id.Published+id.Replay) }

// find returns nil when no such delivery is pending.
func (p *pending) find(id destination.ID) *delivery {
	d := p.byHash[hashOf(id)]
	for d != nil && d.ID != id {
		d = d.sameHash
	}
	return d
}

// all yields every delivery. The caller may remove the one that it has.
func (p *pending) all(yield func(*delivery) bool) {
	for _, d := range p.byHash {
		for ; d != nil; d = d.sameHash {
			if !yield(d) {
				return
			}
		}
	}
}

func (p *pending) unlink(d *delivery) {
	hash := hashOf(d.ID)
	switch before := p.byHash[hash]; {
	case before != d:
		for before.sameHash != d {
			before = before.sameHash
		}
		before.sameHash = d.sameHash
	case d.sameHash != nil:
		p.byHash[hash] = d.sameHash
	default:
		delete(p.byHash, hash)
	}
}

func (p *pending) add(d *delivery) {
	hash := hashOf(d.ID)
	d.sameHash, p.byHash[hash] = p.byHash[hash], d
	p.count++
	d.count, d.bytes = p.budget.Pending.Reserve(1), p.budget.Storage.Reserve(records.WaitingBytes(d.Size))
	d.target.pending++
	if d.IsReplay() {
		d.target.replays++
	}
}

func (p *pending) remove(d *delivery) {
	p.unload(d)
	p.setStorage(d, unstored)
	p.unlink(d)
	p.count--
	p.spares.put(d)
	d.count.Release()
	d.bytes.Release()
	d.target.pending--
	if d.IsReplay() {
		d.target.replays--
	}
}

func (p *pending) load(d *delivery, view event.View, now time.Time) {
	if !d.loaded() {
		d.event, d.memory, d.since = view, p.budget.ReserveMemory(d.Size), now
		d.index, p.loaded = len(p.loaded), append(p.loaded, d)
	}
}

func (p *pending) unload(d *delivery) {
	if !d.loaded() {
		return
	}
	d.event, d.last = event.View{}, nil
	d.memory.Release()
	last := len(p.loaded) - 1
	p.loaded[d.index], p.loaded[last].index = p.loaded[last], d.index
	p.loaded[last], p.loaded = nil, p.loaded[:last]
}

func (p *pending) setStorage(d *delivery, to storage) {
	if d.storage == refused {
		p.refused--
	}
	if d.storage == unstored && to != unstored {
		// These may be substrings of long ids, which they would keep in memory.
		d.eventID, d.Job = strings.Clone(d.eventID), strings.Clone(d.Job)
	}
	d.storage = to
	if to == refused {
		p.refused++
	}
}

func (p *pending) scheduled(yield func(*destination.Delivery) bool) {
	for d := range p.all {
		if !yield(&d.Delivery) {
			return
		}
	}
}

func (p *pending) keys(yield func(records.Key) bool) {
	for d := range p.all {
		if !yield(d.key()) {
			return
		}
	}
}

// oldest is when the oldest event was published or summary made, replays aside. It is zero when there is none.
func (p *pending) oldest() (oldest time.Time) {
	for d := range p.all {
		if !d.IsReplay() {
			oldest = wait.Sooner(oldest, time.Unix(0, d.ID.Published))
		}
	}
	return oldest
}
