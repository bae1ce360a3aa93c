package delivery

import (
	"slices"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/internal/records"
)

// An order keeps `ordering: job` through one overflow queue.
//
// A destination orders only its pending deliveries. So none may be pending while an earlier event
// of its job is in the retry lane, the unread lane or the stream. Two rules see to that:
//
//  1. The unread lane is in stream order. While it has anything, events from the stream go
//     there too, or stay in the stream: see tryOverflow and queue.blocksStream.
//  2. An event that has an earlier one of its job in the retry lane goes to that lane's
//     tail, wherever it comes from: see followsJob. So the retry lane may be in any order.
//
// A crash can break them, because it puts back into a lane what had left it and was not
// removed yet. Whoever inherits deliveries sends nothing until restore has mended that.
type order struct {
	queue     *queue
	restoring bool
}

func (o *order) enforced() bool { return o.queue.loop.config.policy.Ordered }

// jobsAreIndexed reports whether it is known which jobs are in the retry lane. If not, it has the lane read.
func (o *order) jobsAreIndexed() bool { return !o.enforced() || o.queue.retries.Indexed() }

// hasJobsInRetryLane reports whether any job's events may have to go through the retry lane.
func (o *order) hasJobsInRetryLane() bool { return o.enforced() && o.queue.retries.Len() > 0 }

// followsJob reports whether an event must go to the retry lane. While the order is being
// restored it becomes pending first, or it would pass the pending ones that are yet to go there.
func (o *order) followsJob(d *destination.Delivery) bool { return !o.restoring && o.hasEarlier(d) }

// hasEarlier reports whether the retry lane has an earlier event of d's job.
func (o *order) hasEarlier(d *destination.Delivery) bool {
	return o.enforced() && !d.IsReplay() && o.queue.retries.HoldsEarlier(d.Job, records.Key(d.ID))
}

// precedesJob reports whether the retry lane has a later event of a pending delivery's job. Moving
// the delivery there would send all of those round the lane again.
func (o *order) precedesJob(d *destination.Delivery) bool {
	return o.enforced() && o.queue.retries.Holds(d.Job)
}

// wasPending reports whether an event from the stream is older than the unread lane.
// It was then pending, and not stored yet, when its last owner crashed.
func (o *order) wasPending(d *delivery) bool {
	return o.restoring && d.began().Before(o.queue.unread.Since())
}

// needsUnread reports whether the unread lane may have an event older than an inherited
// delivery. Its next page must then become pending, whatever the room.
func (o *order) needsUnread() bool {
	head := o.queue.unread.Head()
	return o.restoring && o.queue.unread.Stores() && (head == nil || !head.Oldest.After(o.queue.target.newestInherited))
}

// doubt holds the target until restore has checked the order.
func (o *order) doubt() {
	o.restoring = true
	o.queue.target.SetPaused(true)
	o.queue.touch()
}

// restore lets the target send again once no pending delivery has an earlier event of
// its job in a lane. It waits for needsUnread to end, and then applies rule 2 to what is pending.
func (o *order) restore(now time.Time) {
	if !o.restoring || o.needsUnread() {
		return
	}
	if o.hasJobsInRetryLane() {
		ahead := slices.DeleteFunc(o.queue.target.ByJob(), func(d *destination.Delivery) bool { return !o.hasEarlier(d) })
		if slices.ContainsFunc(ahead, func(d *destination.Delivery) bool { return !d.Waits() }) {
			return // until its write or its attempt has ended
		}
		for _, d := range ahead {
			shed(o.queue, o.queue.loop.pending.find(d.ID), now)
		}
	}
	o.restoring = false
	o.queue.target.SetPaused(o.queue.target.suspended())
}
