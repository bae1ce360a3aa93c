package destination

import (
	"cmp"
	"time"
)

// An ID names a delivery. Its fields are those of the stored key.
type ID struct {
	Sequence    uint64
	Published   int64
	Replay      int64
	Destination string
}

// Compare puts deliveries in stream order. It goes by publish time, since a stream uses sequences again
// after a power loss or a deletion. Within a second it goes by sequence, since a cluster's clocks differ.
func (id ID) Compare(other ID) int {
	if gap := time.Duration(id.Published - other.Published); gap.Abs() > time.Second {
		return cmp.Compare(gap, 0)
	}
	return cmp.Or(cmp.Compare(id.Sequence, other.Sequence), cmp.Compare(id.Replay, other.Replay))
}

// A State is where a pending delivery is.
type State uint8

const (
	// Storing: out of the schedule, because it is new, its attempt has just ended, or
	// it is being written to a store. Queue or Finish comes next.
	Storing State = iota
	// Queued: waits for its due time and a slot.
	Queued
	// Blocked: waits for an earlier event of its job.
	Blocked
	// Batched: waits for its batch to fill.
	Batched
	// Sending: in an attempt.
	Sending
	// Finished: delivered, dead or moved to the overflow queue. Only its ack and its record remain to be settled.
	// One that the overflow queue cannot store is added again.
	Finished
)

// A Delivery is one event on its way to one destination.
type Delivery struct {
	ID  ID
	Job string
	// Size is the event's, in bytes.
	Size int
	// Attempts counts real attempts, of which Free did not count against the limit.
	Attempts, Free int
	// Since is when the delivery began, and Due when its next attempt may start.
	Since, Due time.Time
	// First is when its first attempt ended, and Failed when its last one failed.
	First, Failed time.Time

	to       *Destination
	state    State
	part     uint32 // of a batch that was split, or 0
	position position[Delivery]
}

// State is where the delivery is.
func (d *Delivery) State() State { return d.state }

// Waits reports whether the delivery is Queued, Blocked or Batched.
func (d *Delivery) Waits() bool { return d.state == Queued || d.state == Blocked || d.state == Batched }

// IsReplay reports whether an operator asked for the delivery.
func (d *Delivery) IsReplay() bool { return d.ID.Replay > 0 }

func (d *Delivery) counted() int { return d.Attempts - d.Free }

func inStreamOrder(a, b *Delivery) int { return a.ID.Compare(b.ID) }
