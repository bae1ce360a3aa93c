package delivery

import (
	"context"
	"math"
	"time"

	"github.com/jethook/jethook/dispatch/internal/overflow"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// A move takes a delivery into a lane of the overflow queue. It is an overflow.Item.
type move struct {
	queue    *queue
	delivery *delivery
	record   records.Waiting
	event    event.View
	read     *read             // of a delivery whose event is not in memory
	memory   share.Reservation // of an event that goes straight to the lane, and is not pending
}

// tryOverflow sends an event from the stream to a lane, if it cannot or must not be
// pending yet. It reports whether it has dealt with it.
func tryOverflow(l *Loop, t *target, d *delivery, view event.View, now time.Time) bool {
	if t.queue == nil && !l.config.many && !l.rescue.active {
		return false
	}
	q, full := t.queue, !l.Sends() || l.placesFor(t, now) <= 0
	switch {
	case t.Precedes(&d.Delivery) || l.pending.find(d.ID) != nil:
		return false
	case q != nil && q.order.wasPending(d):
		t.inherit(d)
		return false
	case q != nil && (q.unread.Len() > 0 || !q.order.jobsAreIndexed()), full && l.storesOverflow():
		q = queueOf(l, t)
		enter(q, q.unread, d, view, now)
		return true
	case q != nil && q.order.followsJob(&d.Delivery):
		enter(q, q.retries, d, view, now)
		return true
	default:
		return false
	}
}

// enter appends an event to a lane. If a customer's queue is full it makes a dead
// letter, since waiting would hold up the others. A single destination stops pulling instead.
func enter(q *queue, lane *overflow.Lane, d *delivery, view event.View, now time.Time) {
	if l := q.loop; l.config.many && !q.hasRoom(d.Size) {
		if stored, unstored := q.customerBytes(); stored+unstored < l.Node.Overflow.Limit()/2 {
			l.queues.lastFull = now
		}
		refuse(l, q.target, d, view, records.OverflowFull, now)
	} else {
		divert(q, lane, d, view, now)
	}
}

// divert appends a delivery that is not pending to a lane, whatever the room.
func divert(q *queue, lane *overflow.Lane, d *delivery, view event.View, now time.Time) {
	lane.Append(&move{queue: q, delivery: d, record: d.record(), event: view, memory: q.loop.Budget.ReserveMemory(d.Size)}, now)
	q.touch()
}

// placesShort is how many more places the unread events of a target need.
func placesShort(l *Loop, t *target) int {
	unread := 0
	if !l.config.many {
		unread = int(min(l.Consumer.Backlog(), math.MaxInt32))
	}
	if t.queue != nil {
		unread += t.queue.unread.Len()
	}
	if unread == 0 || !l.Sends() || !l.storesOverflow() || l.awaitsRedeliveries() {
		return 0
	}
	return min(unread, l.limit) - (l.limit - t.pending)
}

// tryShedFailed moves a delivery that has just failed to the retry lane, if unread events
// need its place, or other customers its storage. That spares it a record of its own.
func tryShedFailed(l *Loop, d *delivery, now time.Time) bool {
	t := d.target
	forOthers := l.config.many && l.Budget.StorageShort() && !t.Precedes(&d.Delivery)
	if !forOthers && (!t.Congested(l.limit) && (t.queue == nil || t.queue.retries.Len() == 0) || placesShort(l, t) <= 0) {
		return false
	}
	q := queueOf(l, t)
	if !q.canShed() || q.order.precedesJob(&d.Delivery) || !forOthers && !t.ShedsFailed(&d.Delivery, l.limit) {
		return false
	}
	shed(q, d, now)
	return true
}

// shedWaiting frees places when the pending limit is full of deliveries that wait for a retry.
func shedWaiting(l *Loop, t *target, now time.Time) {
	if !t.MayShed(l.limit, now) || l.limit-t.pending >= l.pageSize() {
		return
	}
	lack := placesShort(l, t)
	if lack <= 0 {
		return
	}
	q := queueOf(l, t)
	if q.shedding > 0 || !q.canShed() {
		return
	}
	for _, d := range t.Shed(max(lack, l.pageSize()), l.limit, q.order.precedesJob, now) {
		shed(q, l.pending.find(d.ID), now)
	}
}

// shed moves a pending delivery to the retry lane. It is settled once its page is stored.
func shed(q *queue, d *delivery, now time.Time) {
	m := &move{queue: q, delivery: d, record: d.record(), event: d.event}
	if !d.loaded() {
		m.read = newRead(q.loop, d)
	}
	d.target.Finish(&d.Delivery)
	d.shed = true
	q.shedding++
	q.retries.Append(m, now)
	q.touch()
}

func (m *move) Record() *records.Waiting { return &m.record }

func (m *move) Entry(ctx context.Context) (records.Entry, error) {
	if m.read == nil {
		return records.Entry{Waiting: m.record, Event: m.event.JSON()}, nil
	}
	err := m.read.Run(ctx)
	return records.Entry{Waiting: m.read.record, Event: m.read.take().JSON()}, err
}

func (m *move) Stored() {
	l, d := m.queue.loop, m.delivery
	if !d.shed {
		m.memory.Release()
		d.release()
		return
	}
	if m.read != nil {
		d.location = m.read.record.Location
		if m.read.lost {
			l.Report.Dropped(1)
		}
	}
	settle(l, d)
}

// undo makes the delivery pending, after its lane has given it back unstored.
func (m *move) undo(now time.Time) {
	l, t, d := m.queue.loop, m.queue.target, m.delivery
	if !d.shed {
		m.memory.Release()
		l.start(t, d, m.event, now)
		return
	}
	d.shed = false
	m.queue.shedding--
	t.Add(&d.Delivery)
	l.requeue(d, now)
}
