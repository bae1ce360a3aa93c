package records

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/kvconfig"
)

// A Snapshot is what the stores say of one webhook.
type Snapshot struct {
	Status Status
	// Entry is the bucket's newest, and Webhook the document in force once the
	// owner has seen that: nil when there is no good one.
	Entry   kvconfig.Entry
	Webhook *kvconfig.Webhook
	// Rejected says that Webhook is not Entry's.
	Rejected bool
	// State is as the owner stored it.
	State State
	// Consumer is nil when there is none, and when it was not read.
	Consumer *jetstream.ConsumerInfo
}

// ReadConsumers adds their consumers to snapshots.
func (s *Store) ReadConsumers(ctx context.Context, snapshots []Snapshot) error {
	consumers, err := s.Consumers(ctx)
	for i := range snapshots {
		for _, consumer := range consumers[Token(snapshots[i].Entry.ID)] {
			snapshots[i].note(consumer)
		}
	}
	return err
}

func (snapshot *Snapshot) note(consumer *jetstream.ConsumerInfo) {
	if consumer.Name == snapshot.State.Consumer.Name {
		snapshot.Consumer, snapshot.Status.Backlog = consumer, consumer.NumPending
	}
}

// sources are the reads that snapshots are made from.
type sources struct {
	nodes     []Node
	states    map[string]State
	stats     map[string]Stats
	evictions map[string]evictions
	dead      map[string]uint64 // by Token
}

// Snapshots reads every webhook's snapshot, sorted by id and without its
// consumer, and the live nodes.
func (s *Store) Snapshots(ctx context.Context) ([]Snapshot, []Node, error) {
	var from sources
	var entries []kvconfig.Entry
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) { entries, err = s.webhooks.List(ctx); return })
	reads.Go(func() (err error) { from.nodes, err = s.LiveNodes(ctx); return })
	reads.Go(func() (err error) { from.states, err = s.States(ctx); return })
	reads.Go(func() (err error) { from.stats, err = all[Stats](ctx, s, statsKey); return })
	reads.Go(func() (err error) { from.evictions, err = all[evictions](ctx, s, evictionsKey); return })
	reads.Go(func() (err error) { from.dead, err = s.CountDeadLetters(ctx); return })
	if err := reads.Wait(); err != nil {
		return nil, nil, err
	}
	snapshots := make([]Snapshot, len(entries))
	for i, entry := range entries {
		snapshots[i] = from.snapshot(entry)
	}
	return snapshots, from.nodes, nil
}

// Status reads the status of one webhook. Given stats, the owner's own, it
// uses those and not the stored ones.
func (s *Store) Status(ctx context.Context, id string, stats *Stats) (Status, error) {
	snapshot, err := s.Snapshot(ctx, id, stats)
	return snapshot.Status, err
}

// Snapshot is Status with what that is made from. Its cost does not grow with
// the number of webhooks.
func (s *Store) Snapshot(ctx context.Context, id string, stats *Stats) (Snapshot, error) {
	entry, err := s.webhooks.Get(ctx, id)
	if err != nil {
		return Snapshot{}, err
	}
	if entry.Removed {
		return Snapshot{}, kvconfig.ErrNotFound
	}
	state, stateErr := s.State(ctx, id)
	evicted, evictedErr := get[evictions](ctx, s, evictionsKey+id)
	var statsErr error
	if stats == nil {
		stats = new(Stats)
		*stats, statsErr = s.Stats(ctx, id)
	}
	nodes, nodesErr := s.LiveNodes(ctx)
	dead, deadErr := s.countDeadLetters(ctx, Search{Webhook: id})
	for _, err := range []error{stateErr, evictedErr, statsErr, nodesErr, deadErr} {
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Snapshot{}, err
		}
	}
	from := sources{
		nodes:     nodes,
		states:    map[string]State{id: state.Value},
		stats:     map[string]Stats{id: *stats},
		evictions: map[string]evictions{id: evicted.Value},
		dead:      dead,
	}
	snapshot := from.snapshot(entry)
	// Without the consumer, the owner's last count of the backlog stands.
	if consumer, err := s.js.Consumer(ctx, s.namespace.EventStream(), state.Value.Consumer.Name); err == nil {
		snapshot.note(consumer.CachedInfo())
	}
	return snapshot, nil
}

func (from *sources) snapshot(entry kvconfig.Entry) Snapshot {
	id := entry.ID
	state, stats := from.states[id], from.stats[id]
	snapshot := Snapshot{Entry: entry, State: state}
	if !slices.ContainsFunc(from.nodes, func(node Node) bool { return node.ID == state.Owner }) {
		state.Owner = ""
	}
	snapshot.Webhook, snapshot.Rejected = state.advanceTo(entry)
	snapshot.Status = Describe(id, snapshot.Webhook, &state, &stats, time.Now())
	snapshot.Status.DeadLetters, snapshot.Status.DeadLettersEvicted = from.dead[Token(id)], from.evictions[id].Letters
	snapshot.Status.noteConcerns(&stats.Counters, from.evictions[id].At, time.Now())
	return snapshot
}

// advanceTo brings a copy of a state up to the newest entry of its webhook, as
// the owner will, and returns the document in force then.
func (state *State) advanceTo(entry kvconfig.Entry) (_ *kvconfig.Webhook, rejected bool) {
	webhook, err := kvconfig.Parse(entry.ID, entry.Document)
	switch {
	case err != nil:
		state.Rejection = Rejection(entry.Revision, err)
	case entry.Stored.After(state.SeenAt):
		state.Revision, state.Rejection = entry.Revision, ""
	}
	if state.Rejection != "" {
		return Parsed(entry.ID, state.Document), true
	}
	return &webhook, false
}
