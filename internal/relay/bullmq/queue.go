package bullmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/relay"
)

// historyEntries is how far back a relay reads, when it starts or takes over, to
// learn which jobs are running. It is BullMQ's default length of a stream.
const historyEntries = 10_000

// A queue is the [relay.Source] of one BullMQ queue.
//
// Relays that follow the same queue need no lock. Each goes on from the furthest
// position that any of them has stored, and the stream ignores an event id that
// it has just seen.
type queue struct {
	name         string
	server       string
	skipExisting bool
	stream       stream
	pageSize     pageSize
	positions    *positionStore
	translator   *translator
	log          *slog.Logger

	// translated is how far the translator has read. unpublished holds the events
	// of its last page until the stream has them.
	translated  position
	unpublished []event.View
	// checkpoint is the stored position at the last Checkpoint. It is nil after a rewind.
	checkpoint *position
	// relayed is the last position that was seen in NATS, for Lag.
	relayed atomic.Pointer[entryID]
}

func (q *queue) Name() string { return q.name }

func (q *queue) Lag(ctx context.Context) (time.Duration, error) {
	relayed := q.relayed.Load()
	if relayed == nil {
		return 0, errors.New("the position is not known yet")
	}
	return q.stream.ageAfter(ctx, *relayed)
}

// Step publishes one page, and then stores the position after it.
func (q *queue) Step(ctx context.Context, sink *relay.Sink) (progress relay.Progress, err error) {
	stored, found, err := q.load(ctx)
	if err != nil {
		return progress, err
	}
	if !found {
		return progress, q.begin(ctx)
	}
	q.relayed.Store(&stored.ID)
	if err := q.catchUp(ctx, stored.position); err != nil {
		return progress, err
	}
	if len(q.unpublished) == 0 {
		if progress, err = q.readPage(ctx); err != nil {
			return progress, err
		}
	}
	if q.translated == stored.position {
		return progress, q.stream.await(ctx, stored.ID)
	}
	if err := sink.Publish(ctx, q.unpublished); err != nil {
		return progress, err
	}
	progress.Published, q.unpublished = len(q.unpublished), nil
	return progress, q.positions.save(ctx, storedPosition{q.translated, q.server, cmp.Or(stored.Synced, &stored.position)})
}

// Checkpoint stores that the events are synced up to the last checkpoint. Should
// another relay store a position meanwhile, the next checkpoint does it.
func (q *queue) Checkpoint(ctx context.Context) error {
	stored, found, err := q.load(ctx)
	if err != nil || !found {
		return err
	}
	q.translator.forgetUpTo(cmp.Or(stored.Synced, &stored.position).ID)
	synced := q.checkpoint
	if q.checkpoint = &stored.position; synced == nil || stored.Synced == nil {
		return nil
	}
	if stored.Synced = synced; *synced == stored.position {
		stored.Synced = nil
	}
	return q.positions.save(ctx, stored)
}

// Rewind goes back to the synced position. Should another relay store a position
// meanwhile, that one has not lost NATS, or has gone back itself.
func (q *queue) Rewind(ctx context.Context) error {
	q.translated, q.unpublished, q.checkpoint = position{}, nil, nil
	q.translator.reset()
	stored, _, err := q.load(ctx)
	if err != nil || stored.Synced == nil {
		return err
	}
	return q.positions.save(ctx, storedPosition{position: *stored.Synced, Server: stored.Server})
}

func (q *queue) load(ctx context.Context) (stored storedPosition, found bool, err error) {
	if stored, found, err = q.positions.load(ctx); err == nil && found {
		err = q.checkServer(ctx, stored)
	}
	return stored, found, err
}

// checkServer refuses the position of another Redis with a queue of the same name,
// which would skip entries. One Redis under two addresses has the position's entry.
func (q *queue) checkServer(ctx context.Context, stored storedPosition) error {
	if stored.Server == q.server || stored.ID == (entryID{}) {
		return nil
	}
	if found, err := q.stream.has(ctx, stored.ID); err != nil || found {
		return err
	}
	return fmt.Errorf("the stored position is that of the Redis at %s; give this one a name of its own with --instance", stored.Server)
}

// begin stores a queue's first position. What was trimmed before that is no loss.
func (q *queue) begin(ctx context.Context) error {
	read, err := q.stream.read(ctx, entryID{}, 1)
	if err != nil {
		return err
	}
	if read.end == (position{}) {
		q.log.Warn("the queue has no events yet; if it should, check its name, --prefix and the database in the URL", "key", q.stream.key())
	}
	first := position{Entries: read.removed}
	if q.skipExisting {
		first = read.end
	}
	return q.positions.save(ctx, storedPosition{position: first, Server: q.server})
}

// catchUp skips what has been relayed already, by an earlier run or another relay.
func (q *queue) catchUp(ctx context.Context, stored position) error {
	if stored.ID.before(q.translated.ID) {
		return nil
	}
	if q.translated.ID.before(stored.ID) {
		entries, err := q.stream.readBack(ctx, q.translated.ID, stored.ID, historyEntries)
		if err != nil {
			return err
		}
		jobs, err := q.stream.jobs(ctx, entries, stateFields)
		if err != nil {
			return err
		}
		q.translator.translate(entries, jobs)
	}
	q.translated, q.unpublished = stored, nil
	return nil
}

// readPage translates the next entries. It changes nothing if it fails.
func (q *queue) readPage(ctx context.Context) (progress relay.Progress, err error) {
	read, err := q.stream.read(ctx, q.translated.ID, q.pageSize.entries)
	if err != nil {
		return progress, err
	}
	jobs, err := q.stream.jobs(ctx, read.entries, slices.Concat(stateFields, errorFields))
	if err == nil && q.stream.includePayload {
		err = q.stream.addPayloads(ctx, jobs)
	}
	if err != nil {
		return progress, err
	}
	q.pageSize.adapt(read.entries, jobs)
	var replaced bool
	if q.translated, progress.Trimmed, replaced = q.translated.advance(read); replaced {
		q.log.Error("the queue's event stream was deleted or rolled back; any entries that were not yet relayed are lost")
	}
	if progress.Trimmed > 0 {
		q.log.Error("BullMQ trimmed entries before they were read, and their events are lost unless NATS has them already; raise streams.events.maxLen",
			"entries", progress.Trimmed)
	}
	for _, e := range q.translator.translate(read.entries, jobs) {
		view, err := q.encode(e)
		if err != nil {
			if progress.Rejected++; progress.Rejected == 1 {
				q.log.Warn("skipped an entry that makes no valid event", "event_id", e.ID, "error", err)
			}
			continue
		}
		q.unpublished = append(q.unpublished, view)
	}
	return progress, nil
}

// encode leaves out a payload that is nested too deeply, so that the event is not lost with it.
func (q *queue) encode(e event.Event) (event.View, error) {
	if view, err := e.LimitedView(q.stream.maxPayloadSize); err == nil {
		return view, nil
	}
	e.Payload = nil
	return e.View()
}
