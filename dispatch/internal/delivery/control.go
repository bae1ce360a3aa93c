package delivery

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/digest"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/kvconfig"
)

// A Controller is how a webhook's owner configures its loop, hands it stored
// work, and winds it down.
type Controller struct {
	*Loop
	// CutOff ends the attempts in flight, at no cost to their deliveries. Any goroutine may call it.
	CutOff context.CancelFunc

	nextSweep time.Time
	erasures  []erasure
}

// An erasure waits until the deliveries of some destinations are discarded.
type erasure struct {
	prefix  string
	respond func(control.Reply)
}

// New returns a loop that does nothing until it is configured. It calls wake,
// from another goroutine, when it gets a request slot.
func New(parts Parts, wake func()) *Controller {
	l := &Loop{Parts: parts, slots: parts.Node.RequestSlots.Join(wake)}
	l.pending = pending{budget: parts.Budget, byHash: map[uint64]*delivery{}}
	l.queues = queues{all: map[*queue]struct{}{}, due: map[*queue]struct{}{}}
	l.targets.init()
	l.digester = digest.New(parts.ID, parts.Node.Store, digestHost{l})
	c := &Controller{Loop: l}
	l.requests, c.CutOff = context.WithCancel(parts.Node.Requests)
	return c
}

// Configure puts a document in force, with the state's timeline of filters and what it skips.
func (c *Controller) Configure(webhook kvconfig.Webhook, state *records.State, now time.Time) error {
	config, err := newConfig(webhook, state.Timeline)
	if err != nil {
		return err
	}
	c.connect(config)
	if config.many {
		c.Node.RequestSlots.Grow(c.Node.Settings.MaxCustomerDeliveries)
	} else {
		c.slots.SlowShare(false)
	}
	c.Budget.Batched = config.Batch != nil
	c.ages.skip, c.ages.maxAge = state.Skip, config.MaxAge()
	c.targets.Configure(config.policy, c.targets.destinations, c.pending.scheduled, now)
	c.digester.Configure(digest.NewPolicy(config.Digest))
	c.sweep(true, now)
	return nil
}

// Refresh follows a change of the fleet's rules and, if asked to, of the secrets.
func (c *Controller) Refresh(secrets bool) {
	if config := c.config; config != nil && (secrets && (config.usesSecrets || config.Err != nil) || config.rules != c.Node.Rules()) {
		c.connect(config)
	}
}

func (c *Controller) connect(config *Config) {
	previous, now := c.config, time.Now()
	c.config = config.connected(c.requests, c.Node, previous)
	if previous == nil || !previous.sameConnections(c.config) {
		for _, t := range c.targets.all {
			t.follow(c.config, now)
		}
		if previous != nil {
			previous.close()
		}
	}
	if previous == nil || fmt.Sprint(previous.Err) != fmt.Sprint(c.config.Err) {
		c.Report.Touch()
		if c.config.Err != nil {
			c.Report.Log.Error("the webhook is held, and its events wait", "error", c.config.Err)
		}
	}
}

// Config is the document in force, or nil.
func (c *Controller) Config() *Config { return c.config }

// SetLimit sets how many deliveries may be pending.
func (c *Controller) SetLimit(limit int) { c.limit = limit }

// ObserveStream takes how many events the stream can hold, its last sequence and its max_age.
func (c *Controller) ObserveStream(capacity, last uint64, retention time.Duration) {
	c.rescue.capacity, c.rescue.behind, c.ages.retention = capacity, last-min(last, c.Consumer.Through()), retention
}

// Tick does what need not be done for each event.
func (c *Controller) Tick(now time.Time) {
	// Webhooks with dead endpoints soon fill half of the store. Those that deliver may go past that.
	favoured := now.Sub(c.Report.Counters.LastSuccessAt) < time.Minute
	c.Budget.Storage.Favoured, c.Budget.Pending.Favoured = favoured, favoured
	storeOverdue(c.Loop, now)
	tickDigester(c.Loop, now)
	if !now.Before(c.nextSweep) {
		c.sweep(c.ages.maxAge > 0, now)
	}
	c.queues.tick(c.Loop)
	if len(c.queues.all)+len(c.unsorted) == 0 && !c.Consumer.HasGaps() {
		c.duplicates = duplicates{} // no second copy can come
	}
	c.erasures = slices.DeleteFunc(c.erasures, c.erased)
	c.Consumer.FlushNAKs()
	c.Consumer.Shrink()
	c.pending.spares, c.attempts, c.targets.spares = nil, nil, nil
	if len(c.pending.loaded) == 0 {
		c.pending.loaded = nil
	}
}

// sweep follows changes of the endpoints, and forgets idle ones. With checkDeliveries,
// or when an endpoint is removed, it also ends the deliveries that are to have no more attempts.
func (c *Controller) sweep(checkDeliveries bool, now time.Time) {
	c.nextSweep = now.Add(time.Second)
	for _, t := range c.targets.all {
		t.follow(c.config, now)
		checkDeliveries = checkDeliveries || t.removed && t.pending > 0
		c.targets.release(t, now)
	}
	if checkDeliveries {
		for d := range c.pending.all {
			if d.Waits() {
				c.endIfOver(d, now)
			}
		}
	}
}

// Resume closes the circuit of a destination, or of all for the name "".
func (c *Controller) Resume(name string, now time.Time) {
	for _, t := range c.targets.all {
		if name == "" || t.name == name {
			t.Reset(now)
		}
	}
}

// Erase discards what waits for the destinations whose names have a prefix, and responds when that is done.
func (c *Controller) Erase(prefix string, respond func(control.Reply)) {
	now := time.Now()
	for name, t := range c.targets.all {
		if strings.HasPrefix(name, prefix) {
			t.skipBefore = now
		}
	}
	c.sweep(true, now)
	c.erasures = append(c.erasures, erasure{prefix, respond})
}

// erased does not wait for attempts in flight, which store nothing when they fail.
func (c *Controller) erased(e erasure) bool {
	for name, t := range c.targets.all {
		if strings.HasPrefix(name, e.prefix) && c.holdsSkipped(t) {
			return false
		}
	}
	e.respond(control.Reply{})
	return true
}

func (c *Controller) holdsSkipped(t *target) bool {
	if t.queue != nil {
		for _, lane := range t.queue.lanes() {
			if head := lane.Head(); head == nil && !lane.Unused() || head != nil && c.ages.skips(t, head.Oldest) {
				return true
			}
		}
	}
	for d := range c.pending.all {
		if d.target == t && d.State() != destination.Sending && c.ages.discards(t, d) {
			return true
		}
	}
	return false
}

// Destinations describes those whose names have a prefix, unless they are idle and healthy.
func (c *Controller) Destinations(prefix string) []control.DestinationStatus {
	return c.targets.list(prefix)
}

// Restore goes on from the health and the counters that the last owner stored.
func (c *Controller) Restore(stats *records.Stats, now time.Time) {
	own, health := c.targets.own, stats.Health
	c.targets.Restore(wait.Later(stats.Counters.LastSuccessAt, stats.Counters.LastFailureAt))
	own.Restore(
		destination.Health{FailingSince: stats.FailingSince, DownSince: health.DownSince, Gone: health.Gone, HeldUntil: health.HeldUntil},
		stats.Counters.LastSuccessAt, now,
	)
	own.lastError = stats.LastError
	for _, key := range stats.Handover.Finished {
		c.duplicates.add(destination.ID(key))
	}
}

// Finished returns the deliveries that the next owner must not make again from a second copy.
func (c *Controller) Finished() []records.Key { return c.duplicates.oldest() }

// Adopt takes on a delivery that another owner stored. inStream is false when
// its sequence may now be another event's.
func (l *Loop) Adopt(record *records.Waiting, inStream bool) {
	if l.pending.find(destination.ID(record.Key)) != nil {
		return
	}
	now, d := time.Now(), fromRecord(record)
	t := l.targets.get(record.Key.Destination, l.config, now)
	if record.Ack != "" {
		d.place = l.Consumer.Adopt(record.Key, record.Ack, inStream)
	} else if record.Key.Replay == 0 {
		l.duplicates.expect(now) // its event was to be acknowledged once it was stored
	}
	t.inherit(d)
	l.add(t, d)
	l.requeue(d, now)
}

// AdoptLane takes on a lane of the overflow queue that another owner stored.
func (c *Controller) AdoptLane(extent records.Extent) {
	now := time.Now()
	queueOf(c.Loop, c.targets.get(extent.First.Destination, c.config, now)).adopt(extent)
	c.duplicates.expect(now)
}

// AdoptDigest takes on the groups that another owner's digest stored.
func (c *Controller) AdoptDigest(groups []records.DigestGroup) {
	c.digester.Restore(groups, time.Now())
}

// Keys yields those of the pending deliveries.
func (c *Controller) Keys() iter.Seq[records.Key] { return c.pending.keys }

// Incoming reports whether a record is being stored whose delivery is not pending yet.
func (c *Controller) Incoming() bool { return c.incoming > 0 || c.digester.Writing() }

// DatesBacklog reports whether the oldest pending delivery gives the webhook's lag, which
// spares looking up the oldest unread event.
func (c *Controller) DatesBacklog() bool {
	return c.Sends() && !c.config.many && c.pending.count > 0
}

// Idle reports whether the loop has nothing to do until an event comes.
func (c *Controller) Idle() bool {
	return c.pending.count+c.incoming+len(c.unsorted)+len(c.erasures)+c.Consumer.Buffered()+c.digester.Pending() == 0 && !c.queues.used
}

// Suspend stops waiting for a request slot, until the next Step.
func (c *Controller) Suspend() { c.slots.Withdraw() }

// Drain starts no more attempts, and stores every delivery for the next owner.
func (c *Controller) Drain() { c.mode = draining }

// Remove cuts off the attempts in flight, and makes a dead letter of every pending delivery.
func (c *Controller) Remove() {
	c.mode = removing
	c.CutOff()
	c.sweep(true, time.Now())
}

// Drained reports whether Drain or Remove has nothing left to do. With giveUp,
// that leaves out the writes that the store refuses.
func (c *Controller) Drained(giveUp bool) bool {
	if c.Tasks.Busy() {
		return false
	}
	if c.mode == removing {
		return c.pending.count+c.incoming == 0 && !c.digester.Stored()
	}
	queues := c.queues.totals()
	if c.StorageFails() || queues.failing {
		return giveUp
	}
	admitted := c.Consumer.Buffered() == 0 || c.config == nil || !c.config.canAdmit()
	return admitted && len(c.pending.loaded)+c.digester.Pending() == 0 && queues.settled
}

// Close frees what the loop holds. Its tasks must have ended.
func (c *Controller) Close() {
	if c.config != nil {
		c.config.close()
	}
	c.slots.Leave()
}
