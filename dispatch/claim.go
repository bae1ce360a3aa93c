package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

var (
	errNotYet = errors.New("another node has not let go")
	errTaken  = errors.New("another node has taken the webhook")
)

// claim waits until the webhook is this node's, and takes over what its last
// owner left. It ends the listener when there is nothing to claim.
func (l *listener) claim(ctx context.Context) {
	for err := l.takeOver(ctx); err != nil; err = l.takeOver(ctx) {
		if !errors.Is(err, errNotYet) && ctx.Err() == nil {
			l.troubled(fmt.Errorf("take the webhook over: %w", err))
		}
		if wait.For(ctx, tickEvery) != nil {
			l.ending = released
			return
		}
	}
	l.stale = true
}

func (l *listener) takeOver(ctx context.Context) error {
	if l.dismissed.Load() {
		return l.inTurn(ctx, func() error { return l.renounce(ctx) })
	}
	if !l.entitled(time.Now()) {
		if err := l.inTurn(ctx, func() error { return l.tryClaim(ctx) }); err != nil || l.done() {
			return err
		}
	}
	return l.inherit(ctx)
}

// renounce gives back a claim that came to nothing. The next owner may be a
// later version, which can read what this one could not.
func (l *listener) renounce(ctx context.Context) error {
	if l.state.Owner == l.node.name { // even a claim that got no answer may have landed
		stored, err := l.node.store.State(ctx, l.id)
		if err == nil && stored.Value.Owner == l.node.name {
			stored.Value.Owner = ""
			_, err = l.node.store.SaveState(ctx, l.id, stored.Value, stored.Revision)
		}
		if unlessNotFound(err) != nil {
			return err
		}
	}
	l.ending = released
	return nil
}

func (l *listener) tryClaim(ctx context.Context) error {
	view := l.node.fleet.View()
	stored, err := l.node.store.State(ctx, l.id)
	isNew := errors.Is(err, records.ErrNotFound)
	if err != nil && !isNew {
		return err
	}
	switch owner := stored.Value.Owner; {
	case !view.Leased(time.Now()):
		return errNotYet
	case owner == l.node.name: // an earlier try landed without an answer, or the lease has lapsed since
	case isNew:
		entry, err := l.node.store.Webhooks().Get(ctx, l.id)
		if errors.Is(err, records.ErrNotFound) || entry.Removed {
			l.ending = absent
			return nil
		}
		if err != nil {
			return err
		}
		// After the state bucket was lost, a listener that still runs goes first.
		if !view.Settled && len(l.node.surveyor.consumersOf(l.id)) > 0 {
			return errNotYet
		}
	case owner != "":
		if dead, err := l.node.fleet.Dead(ctx, owner); err != nil || !dead {
			return errors.Join(err, errNotYet)
		}
		l.log.Warn("taking over from a node that has fallen silent", "from", owner)
		l.latecomers.since = time.Now()
	}
	l.state = stored.Value
	l.state.Owner = l.node.name
	l.revision, err = l.node.store.SaveState(ctx, l.id, l.state, stored.Revision)
	if errors.Is(err, records.ErrConflict) {
		return errNotYet
	}
	if err == nil {
		l.term = view.Term
	}
	return err
}

// inherit reads the waiting deliveries and the statistics, and finds out how
// the consumer stands. It changes nothing until it has read all.
func (l *listener) inherit(ctx context.Context) error {
	var list records.WaitingList
	err := l.inTurn(ctx, func() (err error) {
		list, err = l.node.store.ListWaiting(ctx, l.id)
		return err
	})
	if err != nil {
		return err
	}
	// An answer that was held up can list an event whose record the next owner has yet to write.
	if !l.entitled(time.Now()) {
		return errNotYet
	}
	waiting, err := l.node.store.TakeWaiting(ctx, list) // which may take too long for a turn
	if err != nil {
		return err
	}
	return l.inTurn(ctx, func() error {
		stats, err := l.node.store.Stats(ctx, l.id)
		if unlessNotFound(err) != nil {
			return err
		}
		found, err := l.inspect(ctx, l.state.Consumer.Name)
		if err != nil {
			return err
		}
		if l.control, err = l.node.control.Subscribe(l.id); err != nil {
			return err
		}
		l.latecomers.after = list.End
		l.goOnFrom(stats, waiting, found)
		return nil
	})
}

// goOnFrom takes up the work where the last owner left it.
func (l *listener) goOnFrom(stats records.Stats, waiting []records.Waiting, found inspection) {
	now := time.Now()
	if l.state.Document == nil {
		stats = records.Stats{} // left by an earlier webhook of this id
	}
	l.latecomers.since = later(l.latecomers.since, stats.Handover.Silence)
	l.resumeReport(stats, now)
	l.ledger = ledger{through: max(l.state.Consumer.Start, 1) - 1, received: stats.Handover.Received, newest: stats.Handover.Newest}
	var accounted uint64
	if stats.Consumer == l.state.Consumer.Name {
		l.ledger.advance(stats.Settled)
		l.ledger.audited, l.ledger.unstored = stats.Audited, stats.Unstored
		accounted = stats.Handover.Accounted
	}
	l.configure(now)
	for _, record := range waiting {
		record.Last = records.Response{}
		d := &delivery{Waiting: record, written: true, safe: true}
		if !d.isReplay() && d.Key.Published >= found.stream.Created.UnixNano() {
			l.ledger.newest = max(l.ledger.newest, d.Key.Published)
			l.ledger.receive(d.Key.Sequence, d.Key.Published)
		}
		l.add(d)
		l.schedule.push(d)
	}
	if found.consumer != nil {
		l.expectStrays(found.consumer, accounted, now)
	}
	l.buryExhausted()
}

// save writes the state, provided that the webhook is still this node's.
func (l *listener) save(ctx context.Context, state records.State) error {
	term := l.node.fleet.View().Term
	revision, err := l.node.store.SaveState(ctx, l.id, state, l.revision)
	if errors.Is(err, records.ErrConflict) {
		// An earlier write may have landed without an answer, or the record is gone.
		var stored records.Stored[records.State]
		switch stored, err = l.node.store.State(ctx, l.id); {
		case err == nil && stored.Value.Owner != l.node.name:
			return errTaken
		case errors.Is(err, records.ErrNotFound) && !l.mayRewrite(ctx):
			return errTaken
		case unlessNotFound(err) == nil:
			revision, err = l.node.store.SaveState(ctx, l.id, state, stored.Revision)
			l.report.saved = records.Stats{} // perhaps gone too
		}
	}
	if err != nil {
		return fmt.Errorf("store the webhook's state: %w", err)
	}
	l.state, l.revision, l.term = state, revision, term
	return nil
}

// mayRewrite tells a state that was deleted by hand, which only this listener
// can put back, from one that another owner erased with the webhook.
func (l *listener) mayRewrite(ctx context.Context) bool {
	found, err := l.inspect(ctx, l.state.Consumer.Name)
	return err != nil || found.consumer != nil || l.state.Consumer.Name == ""
}
