// Package delivery takes one webhook's events from its consumer to its endpoints.
//
// To follow an event, read loop.go (admit and send), attempt.go (the request and
// its outcome), store.go (a delivery that has to wait) and settle.go (the ack, or a
// dead letter). queue.go, move.go and order.go add the overflow queue, and control.go is
// what the webhook's owner calls.
//
// The webhook's goroutine owns the Loop, which never blocks. Each request and
// each write is an [async.Task], whose result comes back to that goroutine.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/consumer"
	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/digest"
	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/report"
	"github.com/jethook/jethook/dispatch/internal/route"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
	"github.com/jethook/jethook/internal/wait"
)

// A mode is what a loop does with its deliveries.
type mode uint8

const (
	delivering mode = iota
	draining        // it stores them for the next owner
	removing        // it makes dead letters of them
)

// Parts are what a webhook's owner lends to its loop.
type Parts struct {
	Node     *node.Node
	ID       string
	Consumer *consumer.Consumer
	Tasks    *async.Tasks
	Budget   *share.Budget
	Report   *report.Reporter
}

// A Loop admits, sends, stores and settles a webhook's deliveries.
type Loop struct {
	Parts
	mode   mode
	config *Config // nil until there is a good document
	limit  int     // of pending deliveries, for each destination
	ages   ages

	pending    pending
	targets    targets
	queues     queues
	duplicates duplicates
	rescue     rescue
	pacer      pacer
	digester   *digest.Digester
	// incoming counts the replays and malformed events that are being stored.
	incoming int
	unsorted []unsortedEvent
	names    []string // a buffer for one event's destinations

	slots    *share.Holder
	burst    burst
	attempts spares[attempt]
	requests context.Context // ends when the attempts in flight are cut off
}

// Step admits the events that have arrived, starts the attempts that are due, and
// pulls more. It returns when to call it again. interval is how often the node polls NATS.
func (l *Loop) Step(interval time.Duration, now time.Time) (wake time.Time) {
	if l.config == nil {
		return wake
	}
	paced := false
	if l.mode != removing && l.Consumer.Buffered()+len(l.unsorted) > 0 && l.config.canAdmit() {
		l.pull(interval, now) // so that the server works while these are admitted
		paced = l.admitArrivals(now)
	}
	shedWaiting(l, l.targets.own, now)
	if len(l.queues.due) > 0 {
		wake = l.queues.step(now)
	}
	sendAt := l.send(now)
	if l.config.Batch != nil && (l.room(now) <= 0 || l.Budget.Memory.EvenRoom() < l.Budget.MemoryFor(2, 0)) {
		l.targets.own.FlushBatch()
		sendAt = l.send(now)
	}
	if paced {
		wake = wait.Sooner(wake, l.burst.opens(now))
	}
	return wait.Sooner(wake, wait.Sooner(sendAt, l.pull(interval, now)))
}

// pull asks for as many events as there is room for.
func (l *Loop) pull(interval time.Duration, now time.Time) (wake time.Time) {
	if l.mode != delivering || !l.config.canAdmit() {
		return wake
	}
	l.updateRescue()
	if !l.config.takesEvents() && !l.rescue.active && !l.skipping() {
		return wake
	}
	demand := consumer.Demand{Room: l.room(now), Limit: l.limit, Busy: l.targets.own.HasDue(now), Stalled: l.awaitsRedeliveries()}
	if l.config.many {
		demand.Busy = len(l.pending.loaded)+l.Consumer.Buffered() > l.limit/2
	}
	if l.digester.Active() {
		demand.Room = l.digester.Room(demand.Room, now)
	}
	if !l.Consumer.Pulling() {
		if wake, held := l.pacer.holds(l.Consumer.Buffered() > 0, now); held {
			return wake
		}
		demand.Brief = l.pacer.begin()
	}
	return l.Consumer.Pull(demand, interval, now)
}

// room is how many more events the loop may take from the stream. MaxAckPending
// alone would not do: a full stream evicts waiting events, which frees their places.
func (l *Loop) room(now time.Time) int {
	own := l.targets.own
	switch {
	case l.StorageFails():
		return 0
	case l.config.many || l.rescue.active:
		return l.limit - l.Consumer.Unacknowledged() - l.incoming // what has no place goes to the overflow queue
	case own.queue != nil && own.queue.blocksStream():
		return 0
	default:
		return min(l.placesFor(own, now), int(l.Budget.Pending.Room())) - l.incoming - len(l.unsorted)
	}
}

// placesFor is how many unread events may become pending at a target.
func (l *Loop) placesFor(t *target, now time.Time) int {
	places := l.limit - t.pending
	switch {
	case t.paused() || l.crowded(t, now) && (t.pending > 0 || l.Budget.StorageShort()):
		return 0
	case t.queue != nil:
		return places - t.queue.wantsPlaces(now)
	default:
		return places
	}
}

// crowded reports whether a stalled customer must leave the webhook's quotas to the others.
func (l *Loop) crowded(t *target, now time.Time) bool {
	return l.config.many && l.Budget.Tight() && t.stalled(now)
}

// pageSize is the most deliveries in a page of the overflow queue, which become pending together.
func (l *Loop) pageSize() int { return max(1, min(l.limit/10, consumer.MaxBatch)) }

// storesOverflow is false while a node of 0.1.0 runs, which would not see the queue.
func (l *Loop) storesOverflow() bool {
	return l.config.storesOverflow && !l.Node.Fleet.View().Outdated()
}

// updateRescue frees the consumer's places when a rescue starts, so that it sends the backlog.
func (l *Loop) updateRescue() {
	own, before := l.targets.own, l.rescue.active
	// The last events that a rescue pulled are no longer backlog, and have no place yet.
	unfinished := before && l.Consumer.Buffered()+len(l.unsorted) > 0
	l.rescue.active = (unfinished || l.rescue.needed(l.Consumer.Backlog(), l.config.exactBacklog)) && l.storesOverflow() && !l.overflowFull(own)
	if !l.rescue.active || before {
		return
	}
	for d := range l.pending.all {
		if d.State() == destination.Finished {
			continue
		}
		d.givePlaceUp()
		if d.storage == stored {
			d.release()
		}
	}
}

func (l *Loop) overflowFull(t *target) bool {
	if t.queue == nil {
		return !l.Node.Overflow.Allows(0, 0, 0)
	}
	return !t.queue.hasRoom(0) || t.queue.unread.Failing()
}

// skipping reports whether the backlog has events that `hook skip` discards.
func (l *Loop) skipping() bool { return l.Consumer.Through() < l.ages.skip.Through }

// awaitsRedeliveries holds back an ordered webhook while a job's earlier event may be missing.
func (l *Loop) awaitsRedeliveries() bool { return l.config.policy.Ordered && l.Consumer.HasGaps() }

// admitArrivals admits the events that have come, and reports whether it has left
// some for when the burst has room. The overflow queue keeps the order in which
// they enter, so they wait and are sorted while some are missing.
func (l *Loop) admitArrivals(now time.Time) (paced bool) {
	if len(l.unsorted) > 0 || l.awaitsRedeliveries() && (l.config.many || l.rescue.active || l.targets.own.queue != nil) {
		admitSorted(l, now)
		return false
	}
	room := l.burstRoom(now)
	if room <= 0 {
		return true
	}
	read, wanted := false, 0
	for message, receipt := range l.Consumer.Events {
		if read = true; l.admit(message, receipt, now) {
			wanted++
		}
		if wanted == room {
			break
		}
	}
	if read {
		l.pacer.observe(wanted == 0 && l.Consumer.Backlog() < consumer.MaxBatch, l.Node.WastedReads, now)
	}
	return wanted == room
}

// burstRoom is how many more attempts may start at once. A webhook with one URL has max_in_flight instead.
func (l *Loop) burstRoom(now time.Time) int {
	if !l.config.many {
		return math.MaxInt
	}
	return l.burst.room(now)
}

// admit makes a delivery of an event for each of its destinations, or
// acknowledges it as not for this webhook. It reports whether the event was not filtered out.
func (l *Loop) admit(message bus.Message, receipt *consumer.Receipt, now time.Time) (wanted bool) {
	view, trace, err := l.config.rules.Reader.Read(message)
	if err != nil {
		storeMalformed(l, message, receipt, err)
		return true
	}
	view, matches, err := l.config.match(view, message.Sequence)
	if err != nil {
		l.Report.FilterError(view, err)
	}
	var unroutable error
	if l.names = l.names[:0]; matches {
		l.names, unroutable = l.config.route(view, message.Sequence, l.names)
	}
	if errors.Is(unroutable, route.ErrNoPayload) {
		storeMalformed(l, message, receipt, unroutable)
		return true
	}
	l.rescue.count(len(l.names) > 0)
	if l.Node.Settings.LogEvents {
		l.Report.Log.Info("event", "event_id", view.ID(), "job_id", records.JobKey(view.JobID()), "event_type", view.Type(), "queue", view.Queue(), "matches", len(l.names) > 0)
	}
	if size, largest := len(view.JSON()), l.Consumer.MaxStorable(); size > largest && len(l.names) > 0 {
		storeMalformed(l, message, receipt, fmt.Errorf("the event has %d bytes, and this server's max_payload leaves room to store only %d", size, largest))
		return true
	}
	if matches && l.digester.Active() && !l.config.many && tryDigest(l, &digest.Event{View: view, Receipt: receipt, Trace: trace}, now) {
		return true
	}
	for _, name := range l.names {
		t, key := l.targets.get(name, l.config, now), receipt.Key
		key.Destination = t.name
		d := l.pending.spares.get()
		*d = newDelivery(key, view, trace, now)
		if unroutable != nil && !l.ages.discards(t, d) {
			d.origin, d.last = receipt.Share(), &records.Response{Fault: string(sender.FaultRender), Error: unroutable.Error()}
			refuse(l, t, d, view, records.InvalidURL, now)
		} else {
			l.offer(t, d, receipt, view, now)
		}
	}
	receipt.Release()
	return len(l.names) > 0
}

// offer makes a new delivery pending, or sends it to the overflow queue.
func (l *Loop) offer(t *target, d *delivery, receipt *consumer.Receipt, view event.View, now time.Time) {
	d.place = receipt.Share()
	if l.config.many || l.rescue.active {
		d.givePlaceUp()
	}
	if l.ages.discards(t, d) || !tryOverflow(l, t, d, view, now) {
		l.start(t, d, view, now)
	}
}

// start makes a delivery pending, unless a crash has left another copy, which is pending or finished.
func (l *Loop) start(t *target, d *delivery, view event.View, now time.Time) {
	if l.pending.find(d.ID) != nil || l.duplicates.has(d.ID) {
		d.release()
		return
	}
	l.add(t, d)
	l.pending.load(d, view, now)
	switch {
	case l.endIfOver(d, now): // it is skipped, or becomes a dead letter
	case d.storeFirst || !l.Sends() || t.Held(now) || d.Due.Sub(now) > storeAfter || l.config.many && t.Lagging(now):
		store(l, d)
	default:
		t.Queue(&d.Delivery)
	}
}

// send starts the attempts that are due and have a slot. It returns when the next one is due.
func (l *Loop) send(now time.Time) (wake time.Time) {
	maxSlow := math.MaxInt
	if l.config.many {
		maxSlow = l.slots.SlowShare(l.targets.HasSlowRequests())
	}
	for l.Sends() && !l.awaitsRedeliveries() && !l.Report.Attempts.Full() {
		next, at := l.targets.Next(maxSlow, now)
		wake = at
		if next == nil {
			break
		}
		if l.burstRoom(now) <= 0 {
			wake = l.burst.ends
			break
		}
		d := l.pending.find(next.ID)
		if l.endIfOver(d, now) {
			continue
		}
		if !d.loaded() && l.Budget.Memory.RoomForOne() < l.Budget.MemoryFor(1, d.Size) {
			break // until an attempt ends, or the next tick
		}
		if !l.slots.Take() {
			return wake // until a slot is granted
		}
		startAttempt(l, d, now)
	}
	l.slots.Withdraw()
	return wake
}

func (l *Loop) add(t *target, d *delivery) {
	d.target = t
	l.pending.add(d)
	t.Add(&d.Delivery)
}

// forget ends a delivery's time as pending.
func (l *Loop) forget(d *delivery) {
	t := d.target
	l.pending.remove(d)
	if d.shed {
		t.queue.shedding--
	} else {
		l.duplicates.remember(d)
	}
	if t.queue != nil {
		t.queue.touch()
	} else if t.pending == 0 && t != l.targets.own {
		l.targets.release(t, time.Now())
	}
}

// requeue lets a delivery wait for its next attempt, if it is to have one.
func (l *Loop) requeue(d *delivery, now time.Time) {
	if !l.endIfOver(d, now) {
		d.target.Queue(&d.Delivery)
	}
}

// endIfOver settles or dead-letters a delivery that is to have no more attempts, and reports whether it did.
func (l *Loop) endIfOver(d *delivery, now time.Time) bool {
	switch {
	case l.ages.discards(d.target, d):
		l.Report.Skipped()
		settle(l, d)
	case isOvertaken(l, d):
		settle(l, d)
	case l.mode == removing:
		deadLetter(l, d, records.WebhookRemoved)
	case d.target.removed:
		deadLetter(l, d, records.EndpointRemoved)
	case l.ages.expired(d.began(), now):
		deadLetter(l, d, records.Expired)
	case l.targets.Exhausted(&d.Delivery):
		deadLetter(l, d, records.AttemptsExhausted)
	default:
		return false
	}
	return true
}

// Sends reports whether requests may go.
func (l *Loop) Sends() bool { return l.mode == delivering && l.config != nil && l.config.sends() }

// StorageFails reports whether a write has failed and not yet succeeded.
func (l *Loop) StorageFails() bool { return l.pending.refused > 0 || l.Tasks.Failing() }
