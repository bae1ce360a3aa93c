package records

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

// State is what one owner of a webhook must leave to the next. It holds the
// webhook's secrets.
type State struct {
	// Owner is the node that serves the webhook. Empty: free to claim.
	Owner string `json:"owner,omitempty"`
	// Seen is the newest entry of the webhooks bucket that has been dealt with.
	Seen   uint64    `json:"seen"`
	SeenAt time.Time `json:"seen_at"`
	// Document is the last good document, and Revision is where it came from.
	Document json.RawMessage `json:"document,omitempty"`
	Revision uint64          `json:"revision"`
	// Rejection says why the entry Seen is not in force.
	Rejection string `json:"rejection,omitempty"`
	// Timeline holds the filters that unsettled events must match, oldest first.
	Timeline []Period `json:"timeline,omitempty"`
	Consumer Consumer `json:"consumer,omitzero"`
	// Mark is where the stream ended when Timeline or Consumer was last changed.
	Mark Mark `json:"mark,omitzero"`
	// RolledBack is when the stream was last found to have lost its newest events.
	RolledBack time.Time `json:"rolled_back,omitzero"`
	Skip       Skip      `json:"skip,omitzero"`
}

// A Skip discards the deliveries that began before a time. Through is the stream's last sequence then.
type Skip struct {
	Before  time.Time `json:"before"`
	Through uint64    `json:"through"`
}

// A Mark names one event of the stream. After a power loss the stream can go
// back and use sequences again; the mark's sequence then has another event, or none.
type Mark struct {
	Sequence uint64 `json:"sequence"`
	// Published is in Unix nanoseconds.
	Published int64 `json:"published"`
}

// Later returns the mark that is further into the stream.
func (m Mark) Later(other Mark) Mark {
	if other.Sequence > m.Sequence {
		return other
	}
	return m
}

// LostFrom reports whether a stream has gone back to before the mark. An event
// that has left by the stream's limits is not lost.
func (m Mark) LostFrom(ctx context.Context, stream jsapi.Stream) (bool, error) {
	if m.Sequence == 0 {
		return false, nil
	}
	message, err := stream.Get(ctx, m.Sequence)
	if !errors.Is(err, ErrNotFound) {
		return err == nil && message.Stored.UnixNano() != m.Published, err
	}
	info, err := stream.Info(ctx)
	if err == nil && info.State.FirstSeq <= m.Sequence && m.Sequence <= info.State.LastSeq {
		// Either it was deleted, or its sequence has been used again just now.
		message, err = stream.Get(ctx, m.Sequence)
		return err == nil && message.Stored.UnixNano() != m.Published, UnlessNotFound(err)
	}
	return err == nil && info.State.LastSeq < m.Sequence, err
}

// EndOf marks the last event of a stream.
func EndOf(stream jetstream.StreamState) Mark {
	if stream.Msgs == 0 {
		return Mark{}
	}
	return Mark{stream.LastSeq, stream.LastTime.UnixNano()}
}

// A Period is the filter in force from one stream sequence until the next period.
type Period struct {
	From    uint64          `json:"from"`
	Enabled bool            `json:"enabled"`
	Filter  kvconfig.Filter `json:"filter"`
	Routing
}

// Routing holds the placeholder that gives an event's tenant or callback URL. It
// is zero for a webhook with one URL.
type Routing struct {
	Tenant   string `json:"tenant,omitempty"`
	Callback string `json:"callback,omitempty"`
}

// RoutingOf returns a webhook's.
func RoutingOf(webhook kvconfig.Webhook) Routing {
	if webhook.HasCallbacks() {
		return Routing{Callback: webhook.URL.Reveal()}
	}
	return Routing{Tenant: webhook.Tenant}
}

// Consumer describes the current generation of a webhook's durable consumer.
// It is stored before the consumer is made, so a crash in between loses nothing.
type Consumer struct {
	Name     string   `json:"name"`
	Start    uint64   `json:"start"`
	Subjects []string `json:"subjects,omitempty"`
	// Since is the server's time when the generation began. A stream created
	// later is another stream, whose sequences mean something else.
	Since time.Time `json:"since"`
}

// State reads a webhook's state from the leader.
func (s *Store) State(ctx context.Context, id string) (Stored[State], error) {
	return get[State](ctx, s, stateKey+id)
}

// States reads every webhook's state, by id.
func (s *Store) States(ctx context.Context) (map[string]State, error) {
	return all[State](ctx, s, stateKey)
}

// StateIDs lists the webhooks that have a state.
func (s *Store) StateIDs(ctx context.Context) ([]string, error) {
	subjects, err := s.state.Subjects(ctx, s.subjectOf(stateKey+">"))
	ids := make([]string, 0, len(subjects))
	for subject := range subjects {
		ids = append(ids, strings.TrimPrefix(subject, s.subjectOf(stateKey)))
	}
	return ids, err
}

// SaveState replaces the state at revision, or fails with ErrConflict.
func (s *Store) SaveState(ctx context.Context, id string, state State, revision uint64) (uint64, error) {
	return swap(ctx, s, stateKey+id, state, revision)
}

// EraseState forgets a webhook whose state is at revision.
func (s *Store) EraseState(ctx context.Context, id string, revision uint64) error {
	return s.erase(ctx, stateKey+id, revision)
}
