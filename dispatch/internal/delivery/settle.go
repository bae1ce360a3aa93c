package delivery

import (
	"context"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/consumer"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// settle ends a delivery that is delivered, discarded, or stored as a dead letter
// or in the overflow queue. One that never waited costs just an ack. One with a
// record is acknowledged with confirmation and then removed, so a crash in between
// repeats it at worst.
func settle(l *Loop, d *delivery) {
	d.target.Finish(&d.Delivery)
	if d.storage == unstored || d.place == nil {
		d.release()
	}
	if d.storage == unstored {
		l.forget(d)
		return
	}
	l.pending.unload(d)
	l.pending.setStorage(d, stored)
	l.Tasks.Persist(&removal{l, d, l.Consumer.Confirmation(d.place), d.key(), d.location})
}

// A removal is the task that acknowledges a stored delivery, and then deletes its record.
type removal struct {
	loop     *Loop
	delivery *delivery
	ack      consumer.Confirmation
	key      records.Key
	location records.Location
}

func (r *removal) Run(ctx context.Context) error {
	if err := r.ack.Send(ctx); err != nil {
		return err
	}
	return r.loop.Node.Store.RemoveWaiting(ctx, r.loop.ID, r.key, r.location)
}

func (r *removal) Done(error) {
	if r.delivery.place != nil {
		r.loop.Consumer.Forget(r.delivery.place)
	}
	r.loop.forget(r.delivery)
}

// refuse makes a dead letter of a delivery that is not pending yet.
func refuse(l *Loop, t *target, d *delivery, view event.View, reason records.Reason, now time.Time) {
	l.add(t, d)
	l.pending.load(d, view, now)
	deadLetter(l, d, reason)
}

// deadLetter stores a dead letter, and only then settles the delivery.
func deadLetter(l *Loop, d *delivery, reason records.Reason) {
	d.target.Take(&d.Delivery)
	task := &letterWrite{loop: l, delivery: d, letter: records.DeadLetter{
		Webhook: l.ID, Key: d.key(), EventID: d.eventID, JobID: d.Job, Trace: d.trace,
		Reason: reason, Attempts: d.Attempts, Last: d.lastResponse(), Event: d.event.JSON(),
	}}
	if !d.loaded() {
		task.read = newRead(l, d)
	}
	l.Tasks.Persist(task)
}

type letterWrite struct {
	loop      *Loop
	delivery  *delivery
	read      *read // nil when the event is in memory
	letter    records.DeadLetter
	evictions []records.Eviction
}

func (w *letterWrite) Run(ctx context.Context) error {
	letter := w.letter
	if w.read != nil {
		if err := w.read.Run(ctx); err != nil || w.read.lost {
			return err
		}
		letter.Event, letter.Last = w.read.take().JSON(), w.read.record.Last
	}
	evictions, err := w.loop.Node.Store.PutDeadLetter(ctx, letter)
	w.evictions = append(w.evictions, evictions...)
	return err
}

func (w *letterWrite) Done(error) {
	if w.read != nil {
		w.delivery.location = w.read.record.Location
		if w.read.lost {
			w.read.Done(nil)
			return
		}
	}
	w.loop.Report.DeadLetter(&w.letter, w.evictions)
	settle(w.loop, w.delivery)
}

// storeMalformed stores a message that is no event, and then acknowledges it.
func storeMalformed(l *Loop, message bus.Message, receipt *consumer.Receipt, cause error) {
	malformed := records.Malformed{Key: receipt.Key, Subject: message.Subject, Cause: cause.Error()}
	if !l.config.rules.Reader.Encrypted(message) {
		malformed.Data = message.Data
	}
	l.incoming++
	l.Tasks.Persist(&malformedWrite{loop: l, receipt: receipt, malformed: malformed, memory: l.Budget.ReserveMemory(len(message.Data))})
}

type malformedWrite struct {
	loop      *Loop
	receipt   *consumer.Receipt
	malformed records.Malformed
	memory    share.Reservation
	first     bool // of the webhooks that met the message
}

func (w *malformedWrite) Run(ctx context.Context) (err error) {
	w.first, err = w.loop.Node.Store.PutMalformed(ctx, w.malformed)
	return err
}

func (w *malformedWrite) Done(error) {
	if w.first {
		w.loop.Report.Malformed(&w.malformed)
	}
	w.loop.incoming--
	w.memory.Release()
	w.receipt.Release()
}
