package consumer

import (
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

const (
	// MaxBatch is the most events that one request asks for.
	MaxBatch = 500
	// smallBatch is the most until there has been a backlog. An inbox for two full
	// batches would be half of what an idle webhook keeps on the heap.
	smallBatch   = 32
	maxPullBytes = 1 << 20
	// briefPull is the life of a pull that has memory reserved for it.
	briefPull = 100 * time.Millisecond
	// pullGrace is how long past its expiry a pull may go without a response.
	pullGrace = time.Second
	// recheckInterval is the wait for room or for redeliveries.
	recheckInterval = 250 * time.Millisecond
)

// A Demand says how many events the caller can take.
type Demand struct {
	// Room is how many more deliveries may be pending, and Limit how many in all.
	Room, Limit int
	// Busy says that deliveries are due, so it pays to wait for a fuller pull.
	Busy bool
	// Stalled says that nothing is sent until the gaps are filled, so room will
	// not come by itself.
	Stalled bool
	// Brief asks only for the events that are there now.
	Brief bool
}

// A fetcher sizes pulls, in events and in bytes, to the room that there is. The
// ack timer runs from the moment that the server sends.
type fetcher struct {
	*jsapi.Puller
	budget     *share.Budget
	maxBatch   int // a server may allow fewer than MaxBatch
	maxPayload int // the server's

	requested, deadline time.Time
	bytes               int
	reserved            share.Reservation
	brought             bool // the open pull has brought an event
	responded           bool // or anything at all

	backlogged bool // the last pull ended because it was full, or the next is to be brief
	needs      int  // the next event is known to take more bytes than this
	lastSize   int
	unanswered int // pulls in a row that got no response
}

// size returns how much to pull now. When that is nothing, wake is when to ask again.
func (f *fetcher) size(demand Demand, gapsDue, now time.Time) (batch, bytes int, wake time.Time) {
	memory, storage := &f.budget.Memory, &f.budget.Storage
	batch = min(demand.Room, f.maxBatch, f.budget.EventsIn(memory.EvenRoom()))
	bytes = int(min(memory.EvenRoom(), storage.Room(), maxPullBytes))
	anyEvent := f.maxPayload + records.Overhead
	worthwhile := min(demand.Limit/4, f.maxBatch, f.budget.EventsIn(memory.Part()/2))
	switch {
	case demand.Stalled && (batch < 1 || bytes <= f.needs):
		if now.Before(gapsDue) {
			return 0, 0, gapsDue
		}
		return 1, anyEvent, wake
	case batch < 1:
		return 0, 0, wake
	case batch < worthwhile && demand.Busy && now.Sub(f.requested) < briefPull:
		return 0, 0, f.requested.Add(briefPull)
	case bytes > f.needs:
		return batch, bytes, wake
	}
	guess := min(max(2*f.needs, f.lastSize+1024), anyEvent)
	bytes = int(min(memory.RoomForOne(), storage.RoomForOne(), int64(guess)))
	if bytes <= f.needs {
		return 0, 0, now.Add(recheckInterval/2 + rand.N(recheckInterval/2))
	}
	return 1, bytes, wake
}

// request sends a pull. For a backlog it reserves memory, briefly. Otherwise it
// stays within the webhook's own part of the node's memory, and can wait long.
func (f *fetcher) request(batch, bytes int, expires time.Duration, now time.Time) {
	batch = min(batch, f.Batch())
	brief := f.backlogged || f.needs > 0
	if part := f.budget.Memory.Part(); brief {
		// Small events use little of max_bytes, so the last one's size is the guide.
		bytes, expires = min(bytes, max(int(part), 2*f.needs, 2*batch*f.lastSize)), min(expires, briefPull)
	} else {
		batch, bytes = min(batch, f.budget.EventsIn(part)), min(bytes, int(part))
	}
	f.requested, f.deadline, f.bytes = now, now.Add(expires+pullGrace), bytes
	f.brought, f.responded = false, false
	_ = f.Request(batch, bytes, expires) // one that cannot be sent ends at its deadline, like one that is lost
	if brief {
		f.reserveLeft()
	}
}

// extend asks for another full batch of a backlog before the open pull has ended.
// Otherwise the server would stand idle while each request waits behind the acks before it.
func (f *fetcher) extend(demand Demand, backlog uint64, now time.Time) {
	left, leftBytes := f.Left()
	batch, bytes := f.maxBatch, 2*f.maxBatch*f.lastSize
	flowing := f.backlogged && f.brought && !f.Overtaken() && backlog >= uint64(left+batch)
	fits := left+batch <= min(demand.Room, f.Batch(), 2*batch) && bytes <= maxPullBytes
	if !flowing || !fits {
		return
	}
	f.reserveLeft()
	if f.budget.Memory.EvenRoom() >= f.budget.MemoryFor(batch, bytes) && f.budget.Storage.Room() >= int64(leftBytes+bytes) {
		f.requested, f.deadline = now, now.Add(briefPull+pullGrace)
		_ = f.Extend(batch, bytes, briefPull) // as in request
		f.reserveLeft()
	}
}

// reserveLeft reserves memory for what the open pull may still bring.
func (f *fetcher) reserveLeft() {
	f.reserved.Release()
	f.reserved = f.budget.Memory.Reserve(f.budget.MemoryFor(f.Left()))
}

// take reports whether a message is an event, and how it has ended the open pull, if it has.
func (f *fetcher) take(message *nats.Msg, now time.Time) (isEvent bool, ended jsapi.PullState) {
	before := f.State
	f.responded, f.unanswered = true, 0
	isEvent = f.Take(message)
	if isEvent {
		f.brought, f.needs, f.lastSize = true, 0, message.Size()
	}
	if f.State == before {
		if f.Overtaken() {
			f.deadline = wait.Sooner(f.deadline, now.Add(pullGrace))
		}
		return isEvent, jsapi.PullNone
	}
	f.reserved.Release()
	f.backlogged = f.State == jsapi.PullFilled || f.State == jsapi.PullTooLarge
	if f.State == jsapi.PullTooLarge && !f.brought {
		f.needs = f.bytes
	} else if f.State == jsapi.PullExpired {
		f.needs = 0
	}
	return isEvent, f.State
}

// abandon gives up the open pull as lost.
func (f *fetcher) abandon() {
	if f.State == jsapi.PullOpen && !f.responded {
		f.unanswered++
	}
	f.reserved.Release()
	f.State = jsapi.PullNone
}
