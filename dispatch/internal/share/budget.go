package share

// EventOverhead is charged to memory for each event, beside its size. It keeps
// the loaded events few enough to send in well under two seconds. Otherwise a node
// that is merely busy would store them as waiting deliveries.
const EventOverhead = 4 << 10

// batchedOverhead replaces EventOverhead for a webhook with batches, which sends four times as fast.
const batchedOverhead = EventOverhead / 4

// A Budget is one webhook's shares of its node's quotas.
type Budget struct {
	// Memory is in bytes, for events that are loaded or being pulled.
	Memory Share
	// Storage is in bytes, for all that might have to be stored for a retry.
	Storage Share
	// Pending is in deliveries.
	Pending Share
	// Batched says that the webhook sends batches.
	Batched bool
}

// MemoryFor is what a number of events are charged that have so many bytes together.
func (b *Budget) MemoryFor(events, bytes int) int64 {
	if b.Batched {
		return int64(bytes + events*batchedOverhead)
	}
	return int64(bytes + events*EventOverhead)
}

// EventsIn is how many small events an amount of memory allows, and at least one.
func (b *Budget) EventsIn(memory int64) int { return max(1, int(memory/b.MemoryFor(1, 0))) }

// ReserveMemory reserves the memory for one event of a size.
func (b *Budget) ReserveMemory(eventSize int) Reservation {
	return b.Memory.Reserve(b.MemoryFor(1, eventSize))
}

// Tight reports whether the webhook holds half of the storage or of the pending
// deliveries that it may.
func (b *Budget) Tight() bool {
	return b.Storage.Room() < b.Storage.held || b.Pending.Room() < b.Pending.held
}

// StorageShort reports whether the webhook holds two thirds of the storage that it may.
func (b *Budget) StorageShort() bool { return b.Storage.Room() < b.Storage.held/2 }

// StorageSpent reports whether it holds nearly all.
func (b *Budget) StorageSpent() bool { return b.Storage.Room() < b.Storage.held/8 }

// Close gives everything back.
func (b *Budget) Close() {
	b.Memory.Close()
	b.Storage.Close()
	b.Pending.Close()
}
