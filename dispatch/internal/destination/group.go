// Package destination decides which of a webhook's deliveries goes next, when,
// and what follows its attempt: retries, the circuit breaker, rate limits,
// throttling, order and batches.
//
// It is plain data and functions of the time. It does no I/O and has no
// goroutine: the webhook's own goroutine calls it.
package destination

import (
	"iter"
	"time"

	"github.com/jethook/jethook/internal/wait"
)

// A Policy is the part of a document that destinations follow.
type Policy struct {
	Retry RetryPolicy
	// MaxInFlight holds for each destination, and Rate for all of them together.
	MaxInFlight int
	Rate        Rate
	// Ordered keeps each job's events in order.
	Ordered bool
	Batch   BatchPolicy
}

// A Group is the destinations of one webhook. They take turns, and start nothing
// until the group is configured.
type Group struct {
	policy  Policy
	retry   retry
	limiter limiter

	// Each destination that may have something to send is in one of these, by when.
	healthy, slow queue[Destination]
	slowInFlight  int
	now           time.Time // of the last call to Next
	turn          uint64    // orders the destinations that are due together
	parts         uint32    // numbers the halves of split batches
}

// Restore takes the time of the last request that another node made.
func (g *Group) Restore(lastStart time.Time) { g.limiter.lastStart = lastStart }

// Configure puts a policy in force over all destinations and their deliveries.
func (g *Group) Configure(policy Policy, destinations iter.Seq[*Destination], deliveries iter.Seq[*Delivery], now time.Time) {
	g.policy, g.retry = policy, retry{policy.Retry}
	g.limiter.configure(policy.Rate, now)
	for t := range destinations {
		t.jobs = g.newJobs()
		t.touch()
	}
	for d := range deliveries {
		if d.state != Finished {
			d.to.jobs.add(d)
		}
		if d.Waits() {
			d.to.Queue(d)
		}
	}
}

func (g *Group) newJobs() jobs {
	if !g.policy.Ordered {
		return nil
	}
	return jobs{}
}

// Exhausted reports whether d has used up its attempts, as it has when
// max_attempts was lowered.
func (g *Group) Exhausted(d *Delivery) bool { return g.policy.Retry != nil && g.retry.exhausted(d) }

// Next returns the first delivery of the request that may start now. When there
// is none, wake is when there will be, or zero. Slow destinations together have
// at most maxSlow requests in flight.
func (g *Group) Next(maxSlow int, now time.Time) (d *Delivery, wake time.Time) {
	g.now = now
	if g.slowInFlight < maxSlow {
		d, wake = g.nextOf(&g.slow, now)
	}
	if d == nil {
		var at time.Time
		d, at = g.nextOf(&g.healthy, now)
		wake = wait.Sooner(wake, at)
	}
	if at := g.limiter.next(now); d != nil && at.After(now) {
		return nil, at
	}
	return d, wake
}

// HasSlowRequests reports whether a slow destination has a request in flight.
func (g *Group) HasSlowRequests() bool { return g.slowInFlight > 0 }

func (g *Group) nextOf(q *queue[Destination], now time.Time) (*Delivery, time.Time) {
	for t := q.first(); t != nil; t = q.first() {
		if due := epoch.Add(t.position.due); due.After(now) {
			return nil, due
		}
		d, at := t.next(now)
		if d != nil && !at.After(now) {
			return d, time.Time{}
		}
		q.remove(&t.position)
		if d != nil {
			// A stored time has no monotonic reading, and by the queue's clock it could be due already.
			q.add(t, &t.position, now.Add(at.Sub(now)), 0)
		}
	}
	return nil, time.Time{}
}

// RateLimited reports whether the webhook's rate limit lets no request start.
func (g *Group) RateLimited(now time.Time) bool { return g.limiter.next(now).After(now) }

func (g *Group) queueOf(t *Destination) *queue[Destination] {
	if t.slow {
		return &g.slow
	}
	return &g.healthy
}

// schedule makes t due now, behind the others that are.
func (g *Group) schedule(t *Destination) {
	g.unschedule(t)
	g.turn++
	g.queueOf(t).add(t, &t.position, g.now, g.turn)
}

func (g *Group) unschedule(t *Destination) {
	if q := g.queueOf(t); q.has(&t.position) {
		q.remove(&t.position)
	}
}
