package delivery

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
)

// errSkipped says that an offered sequence gives no delivery.
var errSkipped = errors.New("nothing to replay")

// Replay takes as much of an offer as there is room for, up to half the pending
// limit. A replay is a waiting delivery like any other, with no place in the consumer.
func Replay(l *Loop, offer control.Replay, respond func(control.Reply)) {
	if !l.config.IsEnabled() {
		respond(control.Reply{Error: "the webhook is disabled; enable it first"})
		return
	}
	sequences, storage := offer.DeadLetters, l.Budget.Storage.Room()
	if len(sequences) == 0 {
		sequences = offer.Events
	}
	now := time.Now()
	places, crowded := replayPlaces(l, now)
	room := min(len(sequences), l.room(now)-l.Consumer.Buffered(), places, max(1, int(storage/event.MaxSize)))
	if room <= 0 || storage <= 0 || l.incoming > 0 || !l.config.canAdmit() {
		respond(control.Reply{})
		return
	}
	batch := &replayBatch{offer: offer, crowded: crowded, outcomes: make([]error, room), left: room, respond: respond}
	l.incoming += room
	for i, sequence := range sequences[:room] {
		l.Tasks.Write(&replay{loop: l, config: l.config, batch: batch, index: i, sequence: sequence, repeated: slices.Contains(sequences[:i], sequence)})
	}
}

// replayPlaces is how many more replays may be pending, and the destinations that
// get none. One customer's replays must not keep out another's, so they count only
// when room is short, and then only those that will soon finish.
func replayPlaces(l *Loop, now time.Time) (places int, crowded map[string]bool) {
	places, crowded = max(1, l.limit/2), map[string]bool{}
	if l.config.many && !l.Budget.Tight() {
		return places, crowded
	}
	for name, t := range l.targets.all {
		if t.pending > 0 && l.crowded(t, now) {
			crowded[name] = true
		} else {
			places -= t.replays
		}
	}
	return places, crowded
}

// A replayBatch is the part of one offer that was taken.
type replayBatch struct {
	offer    control.Replay
	crowded  map[string]bool
	outcomes []error
	left     int
	respond  func(control.Reply)
}

func (b *replayBatch) reply() (reply control.Reply) {
	for _, err := range b.outcomes {
		switch {
		case errors.Is(err, errSkipped):
			reply.Skipped++
		case err != nil:
			reply.Error = err.Error()
			return reply
		}
		reply.Taken++
	}
	return reply
}

// A replay is the task that stores one offered dead letter or event as a waiting delivery.
type replay struct {
	loop     *Loop
	config   *Config
	batch    *replayBatch
	index    int
	sequence uint64
	repeated bool

	stored []records.Waiting
	// letter is when the dead letter was stored, once its replay is.
	letter time.Time
}

func (r *replay) Run(ctx context.Context) (err error) {
	switch {
	case r.repeated:
		return errSkipped
	case len(r.batch.offer.DeadLetters) > 0:
		err = r.takeDeadLetter(ctx)
	default:
		err = r.takeEvent(ctx)
	}
	if errors.Is(err, records.ErrNotFound) {
		return errSkipped
	}
	return err
}

// takeDeadLetter stores a letter's replay. If the webhook has moved meanwhile,
// its new owner adopts the record.
func (r *replay) takeDeadLetter(ctx context.Context) error {
	letter, err := r.loop.Node.Store.DeadLetter(ctx, r.loop.ID, r.sequence)
	if err != nil {
		return err
	}
	view, err := event.ReadStored(letter.Event)
	if err != nil {
		return err
	}
	letter.Key.Replay = letter.Time.UnixNano()
	if err := r.store(ctx, letter.Key, r.config.restrict(view), letter.Trace); err != nil {
		return err
	}
	r.letter = letter.Time
	return nil
}

// takeEvent applies the newest filter.
func (r *replay) takeEvent(ctx context.Context) error {
	message, err := r.loop.Node.Events.Get(ctx, r.sequence)
	if err != nil {
		return err
	}
	view, trace, err := r.config.rules.Reader.Read(message)
	if err != nil || r.batch.offer.Run == 0 {
		return errSkipped
	}
	view, matches, _ := r.config.match(view, math.MaxUint64)
	if !matches {
		return errSkipped
	}
	return r.store(ctx, records.Key{Sequence: r.sequence, Published: message.Stored.UnixNano(), Replay: r.batch.offer.Run}, view, trace)
}

// store sends a letter to its own destination, and anything else where it would go now.
// It reports errSkipped if it leaves any destination out, so that a letter stays.
func (r *replay) store(ctx context.Context, key records.Key, view event.View, trace bus.Trace) error {
	names := []string{key.Destination}
	if key.Destination == "" || !r.config.many {
		var err error
		if names, err = r.config.destinations(view, nil); err != nil || len(names) == 0 {
			return errSkipped
		}
	}
	var skipped error
	for _, key.Destination = range names {
		if r.batch.crowded[key.Destination] || !r.config.reaches(key.Destination, key.Published) {
			skipped = errSkipped
			continue
		}
		// An earlier offer of the same replay keeps its record.
		record, err := r.loop.Node.Store.FindWaiting(ctx, r.loop.ID, key)
		if errors.Is(err, records.ErrNotFound) {
			record, err = r.loop.Node.Store.PutWaiting(ctx, r.loop.ID, new(newDelivery(key, view, trace, time.Now())).record(), view.JSON())
		}
		if err != nil {
			return err
		}
		r.stored = append(r.stored, record)
	}
	return skipped
}

func (r *replay) Done(err error) {
	if r.letter.IsZero() {
		r.finish(err)
	} else {
		r.loop.Tasks.Persist(letterRemoval{r})
	}
}

// A letterRemoval comes between storing a letter's replay and sending it. A letter
// that outlived its replay would be sent again when its offer is repeated.
type letterRemoval struct{ replay *replay }

func (t letterRemoval) Run(ctx context.Context) error {
	_, err := t.replay.loop.Node.Store.DeleteDeadLetter(ctx, t.replay.sequence, t.replay.letter)
	return err
}

func (t letterRemoval) Done(error) { t.replay.finish(nil) }

func (r *replay) finish(err error) {
	r.loop.incoming--
	for i := range r.stored {
		r.loop.Adopt(&r.stored[i], false)
	}
	r.batch.outcomes[r.index] = err
	r.batch.left--
	if r.batch.left == 0 {
		r.batch.respond(r.batch.reply())
	}
}
