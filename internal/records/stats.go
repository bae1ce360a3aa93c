package records

import (
	"context"
	"errors"
	"time"
)

// Stats is what a webhook's owner stores about its progress, at most once a
// second. A crash loses the last second of it, and no delivery.
type Stats struct {
	Counters Counters `json:"counters"`
	Health   Health   `json:"health,omitzero"`
	Outage   *Outage  `json:"outage,omitempty"`
	// ConfigError says what keeps a good document from running, such as a missing secret.
	ConfigError string `json:"problem,omitempty"`
	// StorageError says what the owner cannot store or read at present.
	StorageError string `json:"trouble,omitempty"`
	// RejectedEndpoints counts those whose newest revision is not in force, and RejectedEndpoint is the key of one.
	RejectedEndpoints int    `json:"rejected_endpoints,omitempty"`
	RejectedEndpoint  string `json:"rejected_endpoint,omitempty"`

	// FailingSince is the first failed attempt since the last success, and LastError the latest failure.
	FailingSince time.Time `json:"failing_since,omitzero"`
	LastError    string    `json:"last_error,omitempty"`
	Recent       Recent    `json:"recent,omitempty"`
	BlockedBy    Blocker   `json:"blocked_by,omitempty"`
	// SkipBefore is that of the state's Skip, and Skipping says that not all is discarded yet.
	SkipBefore time.Time `json:"skip_before,omitzero"`
	Skipping   bool      `json:"skipping,omitempty"`

	Pending int `json:"pending"`
	// Overflow counts the deliveries in the overflow queue. OverflowFull says that it may not grow.
	Overflow     uint64 `json:"overflow,omitempty"`
	OverflowFull bool   `json:"overflow_full,omitempty"`
	// Oldest is when the oldest event that is pending or unread was published.
	Oldest time.Time `json:"oldest,omitzero"`

	Checkpoint
}

// A Checkpoint is how far a webhook has come in the stream.
type Checkpoint struct {
	Consumer string `json:"consumer,omitempty"`
	Backlog  uint64 `json:"backlog"`
	// Settled is the stream sequence up to which every event of Consumer is
	// delivered, filtered out, stored or counted as dropped.
	Settled uint64 `json:"settled"`
	// The same holds up to Audited, but for Unstored events that were only in memory.
	Audited  uint64 `json:"audited"`
	Unstored uint64 `json:"unstored"`
	// Mark is the newest event that these sequences rest on.
	Mark   Mark   `json:"mark,omitzero"`
	Unread Unread `json:"unread,omitzero"`

	Handover Handover `json:"handover,omitzero"`
}

// Unread says that a consumer has at most so many events to send up to a sequence.
type Unread struct {
	Through uint64 `json:"through"`
	AtMost  uint64 `json:"at_most"`
}

// Handover is what an owner that leaves in good order adds for the next.
type Handover struct {
	// Received holds the sequences whose acks may yet turn out lost, as one bit
	// each in words keyed by sequence / 64.
	Received map[uint64]uint64 `json:"received,omitempty"`
	// Newest is the latest publish time among those, in Unix nanoseconds.
	Newest int64 `json:"newest,omitempty"`
	// Accounted is the number of messages that Consumer had sent, provided that
	// each of them is finished or stored. Otherwise it is 0.
	Accounted uint64 `json:"accounted,omitempty"`
	// Finished names deliveries of which a crash may have left a second copy, in the overflow queue or the stream.
	Finished []Key `json:"finished,omitempty"`
	// Silence is when an owner was last found silent. Its writes may still arrive.
	Silence time.Time `json:"silence,omitzero"`
}

// Counters add up over a webhook's life.
type Counters struct {
	TotalAttempts        uint64    `json:"total_attempts"`
	FailedAttempts       uint64    `json:"failed_attempts"`
	SuccessfulDeliveries uint64    `json:"successful_deliveries"`
	FailedDeliveries     uint64    `json:"failed_deliveries"`
	DroppedEvents        uint64    `json:"dropped_events"`
	FilterErrors         uint64    `json:"filter_errors"`
	DigestedEvents       uint64    `json:"digested_events,omitempty"`
	Batches              uint64    `json:"batches,omitempty"`
	ResponseSeconds      float64   `json:"response_seconds"` // summed over all attempts
	LastSuccessAt        time.Time `json:"last_success_at,omitzero"`
	LastFailureAt        time.Time `json:"last_failure_at,omitzero"`
	LastDropAt           time.Time `json:"last_drop_at,omitzero"`
	SkippedEvents        uint64    `json:"skipped_events,omitempty"`
	// LastFilterErrorAt is cleared when the document changes.
	LastFilterErrorAt time.Time `json:"last_filter_error_at,omitzero"`
}

// Health is what an endpoint's responses have imposed on the whole webhook. It
// holds only for the document of Revision.
type Health struct {
	Revision  uint64    `json:"revision"`
	DownSince time.Time `json:"down_since,omitzero"`
	Gone      bool      `json:"gone,omitempty"`
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// An Outage was announced, and its end not yet. Unlike Health, it outlasts a changed document.
type Outage struct {
	// DeliveredBefore is the count of successful deliveries then.
	DeliveredBefore uint64 `json:"delivered_before"`
}

// Stats reads a webhook's statistics from the leader.
func (s *Store) Stats(ctx context.Context, id string) (Stats, error) {
	stats, err := get[Stats](ctx, s, statsKey+id)
	return stats.Value, err
}

// StatsAfter reads the statistics stored since a revision of the state bucket,
// by id, and the revision to go on from. After 0 they are every webhook's. Its
// cost grows with what has changed, not with the number of webhooks.
func (s *Store) StatsAfter(ctx context.Context, revision uint64) (map[string]Stats, uint64, error) {
	return changedAfter[Stats](ctx, s, statsKey, revision)
}

// SaveStats stores a webhook's statistics.
func (s *Store) SaveStats(ctx context.Context, id string, stats Stats) error {
	return put(ctx, s, statsKey+id, stats.within(s.valueLimit()))
}

// EraseStats forgets a removed webhook's statistics, and when its losses were last announced.
func (s *Store) EraseStats(ctx context.Context, id string) error {
	return errors.Join(s.erase(ctx, statsKey+id, 0), s.erase(ctx, noticedKey+"*."+id, 0))
}
