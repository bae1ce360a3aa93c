package delivery

import (
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/overflow"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// A queue is a target's overflow queue.
//
// Its unread lane continues the stream's backlog: events wait there, in order, for
// a place under the pending limit. Its retry lane holds deliveries that gave their
// place to unread events, and come back when they are due.
type queue struct {
	loop            *Loop
	target          *target
	customer        string // the tenant, or else the destination
	unread, retries *overflow.Lane
	shedding        int // deliveries that have left for the retry lane, and are still pending
	order           order
}

// queueOf returns a target's queue, which it makes if need be.
func queueOf(l *Loop, t *target) *queue {
	if t.queue == nil {
		if l.queues.pages == nil {
			l.queues.pages, l.queues.byCustomer = l.Node.Store.NewPageWriter(l.ID), map[string][]*queue{}
		}
		q := &queue{loop: l, target: t, customer: records.CustomerToken(t.name)}
		q.order.queue = q
		parts := &overflow.Parts{Node: l.Node, Tasks: l.Tasks, Report: l.Report, Memory: &l.Budget.Memory, Pages: l.queues.pages, Changed: q.touch}
		q.unread = overflow.NewLane(parts, records.LaneID{Webhook: l.ID, Destination: t.name, Lane: records.UnreadLane})
		q.retries = overflow.NewLane(parts, records.LaneID{Webhook: l.ID, Destination: t.name, Lane: records.RetryLane})
		t.queue = q
		l.queues.add(q)
		q.touch()
	}
	return t.queue
}

// touch has the loop step the queue.
func (q *queue) touch() { q.loop.queues.due[q] = struct{}{} }

func (q *queue) len() int { return q.unread.Len() + q.retries.Len() }

func (q *queue) lanes() [2]*overflow.Lane { return [2]*overflow.Lane{q.retries, q.unread} }

// hasRoom reports whether the store lets the queue grow. Stalled customers leave
// its last eighth to the destinations that deliver, and to the operator's webhooks.
func (q *queue) hasRoom(size int) bool {
	store, reserved := &q.loop.Node.Overflow, int64(0)
	if q.loop.config.many && q.target.stalled(time.Now()) {
		reserved = store.Limit() / 8
	}
	stored, unstored := q.customerBytes()
	return store.Allows(stored, unstored+records.WaitingBytes(size), reserved)
}

// customerBytes sums up the queues of all of a tenant's endpoints, which have one share of the store.
func (q *queue) customerBytes() (stored, unstored int64) {
	for _, sibling := range q.loop.queues.byCustomer[q.customer] {
		for _, lane := range sibling.lanes() {
			written, coming := lane.Bytes()
			stored, unstored = stored+written, unstored+coming
		}
	}
	return stored, unstored
}

// adopt takes on a lane that another owner stored.
func (q *queue) adopt(extent records.Extent) {
	lane := q.unread
	if extent.First.Lane == records.RetryLane {
		lane = q.retries
	}
	lane.Restore(extent)
	q.order.doubt()
}

// canShed reports whether pending deliveries can move to the retry lane.
func (q *queue) canShed() bool {
	return q.order.jobsAreIndexed() && !q.order.restoring && !q.retries.Failing() && q.hasRoom(0)
}

// blocksStream reports whether events must stay in the stream: the unread lane goes
// first, or they might have to follow their job into a retry lane that cannot take them.
func (q *queue) blocksStream() bool {
	return q.unread.Len() > 0 || q.order.hasJobsInRetryLane() && !q.canShed()
}

// step moves deliveries in and out, and returns when to call it again.
func (q *queue) step(now time.Time) (wake time.Time) {
	l := q.loop
	if l.mode == delivering && !l.awaitsRedeliveries() && len(l.unsorted) == 0 && q.order.jobsAreIndexed() {
		q.order.restore(now)
		for q.feed(q.retries, now) || q.feed(q.unread, now) {
		}
		shedWaiting(l, q.target, now)
	}
	for _, lane := range q.lanes() {
		if l.mode == removing || lane.Failing() && !lane.Stores() {
			q.takeBack(lane, now)
		}
		wake = wait.Sooner(wake, lane.Step(l.pageSize(), l.mode != delivering, now))
	}
	return wake
}

// wantsPlaces is how many places the retry lane needs before unread events get more.
func (q *queue) wantsPlaces(now time.Time) int {
	if head := q.retries.Head(); head != nil && q.isDue(head, now) && q.target.HasDue(now) && !q.target.Held(now) {
		return q.loop.limit/4 + head.Count()
	}
	return 0
}

func (q *queue) isDue(page *records.Page, now time.Time) bool {
	return !page.Due.After(now) || q.target.ClosedSince(page.At.Stored)
}

// admits reports whether a lane's next page may become pending.
func (q *queue) admits(lane *overflow.Lane, head *records.Page, now time.Time) bool {
	l, t := q.loop, q.target
	after := t.pending + head.Count()
	switch {
	case lane == q.unread && q.order.needsUnread():
		return true
	case l.ages.endsAny(t, head, now):
		return t.pending < l.limit+l.pageSize()
	case !l.Sends() || t.suspended() || l.StorageFails() || l.Budget.Storage.Room() <= 0:
		return false
	case l.config.many && t.pending == 0:
		return !t.stalled(now) || q.mayProbe(lane, head, now)
	case l.Budget.Pending.Room() <= 0:
		return false
	case t.pending == 0:
		return true
	case lane == q.unread:
		return head.Count() <= l.placesFor(t, now)
	case t.Held(now) || l.crowded(t, now):
		return false
	default:
		// A quarter stays free for unread events. A page that is not due comes only into
		// the first half, or it would be shed again at once.
		return after <= l.limit/2 || after <= l.limit-l.limit/4 && q.isDue(head, now)
	}
}

// mayProbe reports whether a stalled customer with nothing pending may have a page, to find
// out whether it has recovered. While storage is short, such customers take turns.
func (q *queue) mayProbe(lane *overflow.Lane, head *records.Page, now time.Time) bool {
	budget := q.loop.Budget
	if budget.StorageShort() {
		return !budget.StorageSpent() && !q.target.Health().Gone && q.isDue(head, now) && (lane == q.retries || q.retries.Len() == 0)
	}
	return head.Count() == 1 || budget.Pending.Room() > 0
}

// feed makes a lane's next page pending, if it may, and reports whether it did.
func (q *queue) feed(lane *overflow.Lane, now time.Time) bool {
	l, head := q.loop, lane.Head()
	if head == nil || !q.admits(lane, head, now) {
		return false
	}
	entries := lane.Entries()
	if entries == nil {
		return false // until they are read
	}
	for i := range entries {
		// Wait while its old record is being removed, since a new one would have the same subject.
		// An inherited copy of one that is being shed is dropped instead, as the store may refuse that move.
		old := l.pending.find(destination.ID(entries[i].Key))
		if old != nil && old.State() == destination.Finished && (!old.shed || !lane.Inherited(head)) {
			return false
		}
	}
	page := lane.Take()
	for i := range entries {
		entry := &entries[i]
		view, err := event.ReadStored(entry.Event)
		if err != nil || l.ages.pastRetention(entry.Began(), now) {
			if err == nil && l.config.many {
				l.Report.DroppedForCustomer()
			} else {
				l.Report.Dropped(1)
			}
			page.Release()
			continue
		}
		d := fromRecord(&entry.Waiting)
		d.storage, d.origin, d.last, d.Failed = unstored, page, new(entry.Last), head.At.Stored
		if d.Attempts == 0 {
			d.Due, d.Failed = now, time.Time{}
			if d.ID.Replay == 0 { // the age of any other counts from Since
				d.Since = wait.Later(d.Since, now)
			}
		}
		if q.order.followsJob(&d.Delivery) && l.pending.find(d.ID) == nil {
			divert(q, q.retries, d, view, now)
		} else {
			l.start(q.target, d, view, now)
		}
	}
	return true
}

// takeBack makes pending what a lane could not store, so that a store that
// refuses pages does not stop deliveries.
func (q *queue) takeBack(lane *overflow.Lane, now time.Time) {
	l := q.loop
	if l.mode == draining || l.mode == delivering && lane == q.unread && (q.target.pending >= l.limit || q.order.hasJobsInRetryLane()) {
		return
	}
	for _, item := range lane.TakeBack() {
		item.(*move).undo(now)
	}
}
