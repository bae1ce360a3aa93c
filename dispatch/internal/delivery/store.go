package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

const (
	// storeAfter is how long a delivery waits in memory before it is stored.
	storeAfter = 2 * time.Second
	// releaseAfter replaces storeAfter where an unstored delivery holds up others: it
	// takes a place in a consumer that customers share, or keeps a page from being removed.
	releaseAfter = time.Second
)

// store writes the waiting record of a delivery, whatever it waits for, and
// drops its event from memory. If the store refuses, the delivery goes on from
// memory, unacknowledged, and the loop pulls no more until it is stored or finished.
func store(l *Loop, d *delivery) {
	w := &write{loop: l, delivery: d, record: d.record(), event: d.event.JSON()}
	if d.State() == destination.Sending {
		d.midAttempt = w
	} else {
		d.target.Take(&d.Delivery)
	}
	l.Tasks.Write(w)
}

// storeOverdue stores the deliveries that have been in memory for too long.
func storeOverdue(l *Loop, now time.Time) {
	for _, d := range l.pending.loaded {
		// An attempt in flight is stored only if that frees its origin.
		sending := d.State() == destination.Sending && d.origin != nil && d.midAttempt == nil
		patience := storeAfter
		switch {
		case d.storage == refused:
			patience = async.RetryInterval
		case l.mode == draining && !sending:
			patience = 0
		case l.config.many, d.origin != nil:
			patience = releaseAfter
		}
		if now.Sub(d.since) < patience || !sending && !d.Waits() {
			continue
		}
		store(l, d)
		if sending {
			d.target.MarkSlow()
		}
	}
}

// A write is the task that stores a waiting record.
type write struct {
	loop     *Loop
	delivery *delivery
	record   records.Waiting
	event    []byte
	// outcome is that of an attempt which ended during the write.
	outcome *outcome
}

func (w *write) Run(ctx context.Context) (err error) {
	w.record, err = w.loop.Node.Store.PutWaiting(ctx, w.loop.ID, w.record, w.event)
	return err
}

func (w *write) Done(err error) {
	l, d, now := w.loop, w.delivery, time.Now()
	d.location, d.midAttempt = w.record.Location, nil
	if err != nil {
		l.Report.StorageError(err)
		l.pending.setStorage(d, refused)
		d.since = now
	} else {
		l.pending.setStorage(d, stored)
		if d.place != nil {
			l.Consumer.MarkStored(d.place, w.record.Ack)
		} else {
			d.release()
		}
	}
	if w.outcome != nil {
		conclude(l, d, *w.outcome, now)
		return
	}
	if err == nil {
		l.pending.unload(d)
	}
	if d.State() != destination.Sending {
		l.requeue(d, now)
	}
}

// A read fetches the event of a stored delivery. Usually an attempt, a dead letter or
// a page runs it as its first step. When that fails in an attempt, a read runs as a task
// of its own until the store works again, and then requeues the delivery.
type read struct {
	loop     *Loop
	delivery *delivery
	reader   *bus.Reader
	record   records.Waiting

	event event.View
	// lost says that the record was deleted by hand, and the event has left the stream too.
	lost bool
}

func newRead(l *Loop, d *delivery) *read {
	return &read{loop: l, delivery: d, reader: &l.Node.Rules().Reader, record: d.record()}
}

func (r *read) Run(ctx context.Context) error {
	body, record, err := r.loop.Node.Store.WaitingEvent(ctx, r.loop.ID, r.record)
	if records.UnlessNotFound(err) != nil {
		return err
	}
	r.record = record
	if err == nil {
		r.event, err = event.ReadStored(body)
		return err
	}
	r.record.Location = records.Location{Scattered: true}
	message, err := r.loop.Node.Events.Get(ctx, record.Key.Sequence)
	r.lost = errors.Is(err, records.ErrNotFound) || err == nil && message.Stored.UnixNano() != record.Key.Published
	if r.lost || err != nil {
		return records.UnlessNotFound(err)
	}
	if r.event, _, err = r.reader.Read(message); err == nil && len(r.event.JSON()) != record.Size {
		r.event = r.event.WithoutPayload() // as it was when it was admitted
	}
	return err
}

// take returns the event and forgets it. No memory is reserved for it, so it
// must not stay in a task that waits for a retry.
func (r *read) take() (view event.View) {
	view, r.event = r.event, view
	return view
}

func (r *read) Done(error) {
	r.delivery.location = r.record.Location
	if r.lost {
		r.loop.Report.Dropped(1)
		settle(r.loop, r.delivery)
	} else {
		r.loop.requeue(r.delivery, time.Now())
	}
}
