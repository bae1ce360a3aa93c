package owner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/watch"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

var (
	errNotYet = errors.New("another node has not released the webhook")
	errTaken  = errors.New("another node has taken the webhook")
	errAbsent = errors.New("there is no such webhook")
)

// A lease is this node's claim on a webhook: the stored state, with the node's
// name in it. Every write of the state is a compare-and-set.
type lease struct {
	records.State
	node     *node.Node
	id       string
	revision uint64
	// term is the fleet's when the state was last written. In a later one, another
	// node may have taken the webhook.
	term uint64
	// ownerDied is when an earlier owner was last found dead. Its writes may still arrive.
	ownerDied time.Time
}

// held reports whether the webhook is certainly still this node's.
func (l *lease) held(now time.Time) bool { return l.node.Fleet.View().LeasedIn(l.term, now) }

// acquire claims the webhook once its last owner has released it, or is dead.
func (l *lease) acquire(ctx context.Context, latest *watch.Snapshot) error {
	view := l.node.Fleet.View()
	stored, err := l.node.Store.State(ctx, l.id)
	if records.UnlessNotFound(err) != nil {
		return err
	}
	switch owner := stored.Value.Owner; {
	case !view.Leased(time.Now()):
		return errNotYet
	case owner == l.node.Name: // an earlier try was stored but not confirmed, or the term has ended since
	case err != nil:
		entry, err := l.node.Store.Webhooks().Get(ctx, l.id)
		if errors.Is(err, kvconfig.ErrNotFound) || entry.Removed {
			return errAbsent
		}
		if err != nil {
			return err
		}
		// After the state bucket was lost, an owner that still runs goes first.
		if !view.Settled && len(latest.Consumers(l.id)) > 0 {
			return errNotYet
		}
	case owner != "":
		if dead, err := l.node.Fleet.Dead(ctx, owner); err != nil || !dead {
			return errors.Join(err, errNotYet)
		}
		l.node.Log.Warn("taking over from a node that has fallen silent", "webhook", l.id, "from", owner)
		l.ownerDied = time.Now()
	}
	l.State, l.Owner = stored.Value, l.node.Name
	l.revision, err = l.node.Store.SaveState(ctx, l.id, l.State, stored.Revision)
	if errors.Is(err, records.ErrConflict) {
		return errNotYet
	}
	if err == nil {
		l.term = view.Term
	}
	return err
}

// abandon releases a claim that came to nothing. The next owner may be a later
// version, which can read what this one could not.
func (l *lease) abandon(ctx context.Context) error {
	if l.Owner != l.node.Name {
		return nil
	}
	stored, err := l.node.Store.State(ctx, l.id) // a claim that was not confirmed has no revision
	if err == nil && stored.Value.Owner == l.node.Name {
		stored.Value.Owner = ""
		_, err = l.node.Store.SaveState(ctx, l.id, stored.Value, stored.Revision)
	}
	return records.UnlessNotFound(err)
}

// save writes the state, provided that the webhook is still this node's.
func (l *lease) save(ctx context.Context, state records.State) error {
	term := l.node.Fleet.View().Term
	revision, err := l.node.Store.SaveState(ctx, l.id, state, l.revision)
	if errors.Is(err, records.ErrConflict) {
		// An earlier write may have been stored but not confirmed, or the record is gone.
		var stored records.Stored[records.State]
		switch stored, err = l.node.Store.State(ctx, l.id); {
		case err == nil && stored.Value.Owner != l.node.Name, errors.Is(err, records.ErrNotFound) && l.removedElsewhere(ctx):
			return errTaken
		case records.UnlessNotFound(err) == nil:
			revision, err = l.node.Store.SaveState(ctx, l.id, state, stored.Revision)
		}
	}
	if err != nil {
		return fmt.Errorf("store the webhook's state: %w", err)
	}
	l.State, l.revision, l.term = state, revision, term
	return nil
}

// removedElsewhere tells a state that another owner erased with the webhook from
// one that was deleted by hand, which only this owner can put back.
func (l *lease) removedElsewhere(ctx context.Context) bool {
	found, err := inspect(ctx, l.node, l.Consumer.Name)
	return err == nil && found.consumer == nil && l.Consumer.Name != ""
}
