package owner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/watch"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// clockMargin starts a new webhook early on a cluster, where the bucket and the
// stream may be stamped by different servers.
const clockMargin = 100 * time.Millisecond

// documents turns a webhook's entries in the bucket into its next state.
type documents struct {
	node    *node.Node
	monitor *watch.Monitor
	id      string
}

// An update is what the bucket holds that a state has not seen.
type update struct {
	next records.State
	// removed says that the webhook of that state is removed, even if the id was put again.
	removed bool
	// lastRemoval is when an earlier webhook of this id was removed, if that is among the entries.
	lastRemoval time.Time
}

// read returns nil when there is no news. It stores nothing of the state.
func (d documents) read(ctx context.Context, state records.State) (*update, error) {
	entries, err := d.unseen(ctx, state)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	found := &update{next: state}
	for i, entry := range slices.Backward(entries) {
		if entry.Removed {
			if state.Document != nil || i == len(entries)-1 {
				return &update{removed: true}, nil
			}
			entries, found.lastRemoval = entries[i+1:], entry.Stored
			if err := d.removeOldEndpoints(ctx, entry.Stored); err != nil {
				return nil, err
			}
			break
		}
	}
	for _, entry := range entries {
		if found.next, err = d.apply(ctx, found.next, entry); err != nil {
			return nil, err
		}
	}
	if found.next.SeenAt.Equal(state.SeenAt) && found.next.Rejection == state.Rejection {
		return nil, nil
	}
	return found, nil
}

// removeOldEndpoints keeps a new webhook from sending to the customers of a removed one with its id.
func (d documents) removeOldEndpoints(ctx context.Context, removal time.Time) error {
	if err := d.node.Store.Endpoints().RemoveBefore(ctx, d.id, removal); err != nil {
		return err
	}
	return d.node.Endpoints.Poll(ctx)
}

// unseen includes a rejected entry, since this node or this fleet may accept it.
func (d documents) unseen(ctx context.Context, state records.State) ([]kvconfig.Entry, error) {
	bucket := d.node.Store.Webhooks()
	last, err := bucket.Get(ctx, d.id)
	switch {
	case errors.Is(err, kvconfig.ErrNotFound):
		return d.vanished(ctx, state)
	case err == nil && last.Stored.Equal(state.SeenAt) && state.Rejection != "":
		return []kvconfig.Entry{last}, nil
	case err != nil, last.Stored.Equal(state.SeenAt):
		return nil, err
	case last.Revision <= state.Seen: // the bucket was made again
		return bucket.History(ctx, d.id, 0)
	default:
		return bucket.History(ctx, d.id, state.Seen)
	}
}

// vanished deals with a key that has no entry at all. In the bucket that held
// it, someone purged it. In a newer one, it was lost, and is put back.
func (d documents) vanished(ctx context.Context, state records.State) ([]kvconfig.Entry, error) {
	bucket, err := d.node.Store.Webhooks().Info(ctx)
	if err != nil {
		return nil, err
	}
	if state.Document == nil || bucket.Created.Before(state.SeenAt) {
		return []kvconfig.Entry{{Removed: true}}, nil
	}
	if err := d.node.Store.Webhooks().Restore(ctx, d.id, state.Document); err != nil {
		return nil, err
	}
	d.node.Log.Warn("the webhooks bucket was made again; the last good document is put back", "webhook", d.id)
	return d.node.Store.Webhooks().History(ctx, d.id, 0)
}

// apply returns the state with an entry in force, or with why it is rejected.
func (d documents) apply(ctx context.Context, state records.State, entry kvconfig.Entry) (records.State, error) {
	// Events have met the last good document while this one was rejected.
	late := entry.Stored.Equal(state.SeenAt) && len(state.Timeline) > 0
	state.Seen, state.SeenAt = entry.Revision, entry.Stored
	reject := func(cause error) (records.State, error) {
		state.Rejection = records.Rejection(entry.Revision, cause)
		return state, nil
	}
	webhook, err := kvconfig.Parse(d.id, entry.Document)
	if err != nil {
		return reject(err)
	}
	if keys := webhook.NewKeys(); len(keys) > 0 {
		if err := d.node.Store.Seal(ctx); errors.Is(err, records.ErrOutdated) {
			return reject(fmt.Errorf("it waits until every node is upgraded, since it uses %s and %w", strings.Join(keys, ", "), err))
		} else if err != nil {
			return state, err
		}
	}

	next := state
	next.Document, next.Revision, next.Rejection = webhook.Document(), entry.Revision, ""
	period := records.Period{Enabled: webhook.IsEnabled(), Filter: webhook.Effective().Filter, Routing: records.RoutingOf(webhook)}
	if !timeline(state.Timeline).changedBy(period) {
		return next, nil
	}
	if period.From, err = d.sequenceAt(ctx, entry.Stored, len(state.Timeline) == 0); err != nil {
		return state, err
	}
	stream, err := d.node.Events.Info(ctx)
	if err != nil {
		return state, err
	}
	limits, held := stream.Config, stream.State
	full := limits.MaxMsgs > 0 && int64(held.Msgs) >= limits.MaxMsgs || limits.MaxBytes > 0 && int64(held.Bytes) > limits.MaxBytes/2
	aged := limits.MaxAge > 0 && stream.TimeStamp.Sub(entry.Stored) > limits.MaxAge
	switch {
	case late:
		period.From = held.LastSeq + 1
	case period.Enabled && (full || aged) && period.From <= held.FirstSeq:
		// The stream has turned over since the put. Start as early as the put can
		// have been, so that no drop goes uncounted.
		period.From = min(period.From, d.monitor.EndBefore(entry.Stored)+1)
	}
	next.Timeline, next.Mark = timeline(state.Timeline).with(period), records.EndOf(held)
	if err := d.node.Store.CheckState(next); err != nil {
		return reject(err)
	}
	return next, nil
}

// sequenceAt turns the time of a put into the first stream sequence after it.
func (d documents) sequenceAt(ctx context.Context, put time.Time, isNew bool) (uint64, error) {
	if isNew && d.node.JS.Conn().ConnectedClusterName() != "" {
		put = put.Add(-clockMargin)
	}
	sequence, err := d.node.Events.SequenceAt(ctx, put)
	return max(sequence, 1), err
}
