package destination

import (
	"slices"
	"time"

	"github.com/jethook/jethook/internal/wait"
)

// A Destination schedules the deliveries to one endpoint.
type Destination struct {
	group    *Group
	position position[Destination]

	breaker  breaker
	throttle throttle
	limiter  limiter
	shedding shedding
	paused   bool
	slow     bool // its last attempt timed out, or one is taking long

	// Live deliveries and replays take turns, so that neither starves the other.
	live, replays queue[Delivery]
	replaysNext   bool
	batch         batch
	jobs          jobs

	unfinished int // deliveries
	tried      int // those of them that have had an attempt
	blocked    int // those that wait for an earlier event of their job
	inFlight   int // requests
}

// Join makes a new destination one of a group's.
func (t *Destination) Join(g *Group) { t.group, t.jobs = g, g.newJobs() }

// Leave takes a destination that has no deliveries out of its group.
func (t *Destination) Leave() { t.group.unschedule(t) }

// Restore goes on from where another node left the destination.
func (t *Destination) Restore(health Health, lastSuccess, now time.Time) {
	t.breaker = (breaker{Health: health, accepted: lastSuccess, lastOutage: now})
	if health.HeldUntil.After(now) {
		t.throttle.pause(health.HeldUntil)
	}
}

// Reset closes the circuit, and ends Gone, a Retry-After pause and throttling.
func (t *Destination) Reset(now time.Time) {
	t.close(now)
	t.breaker.Health, t.throttle.rate, t.throttle.step = Health{}, 0, coldStep
	t.throttle.opened = wait.Sooner(t.throttle.opened, now)
	t.touch()
}

// SetRate sets the destination's own rate limit.
func (t *Destination) SetRate(limit Rate, now time.Time) {
	t.limiter.configure(limit, now)
	t.touch()
}

// SetPaused stops attempts from starting, or lets them.
func (t *Destination) SetPaused(paused bool) {
	if t.paused != paused {
		t.paused = paused
		t.touch()
	}
}

// MarkSlow says that an attempt has had no response for a long time.
func (t *Destination) MarkSlow() { t.setInFlight(t.inFlight, true) }

// Slow reports whether the last attempt timed out, or one is taking long.
func (t *Destination) Slow() bool { return t.slow }

// Health returns what the endpoint's responses have shown.
func (t *Destination) Health() Health { return t.breaker.Health }

// Held reports whether deliveries must wait, a probe aside.
func (t *Destination) Held(now time.Time) bool {
	return t.paused || t.breaker.down() || t.breaker.Gone || now.Before(t.breaker.HeldUntil)
}

// Lagging reports whether a new delivery would probably have to wait for its turn.
func (t *Destination) Lagging(now time.Time) bool {
	return t.slow && t.inFlight > 0 || t.throttle.active(now) || t.limiter.next(now).After(now) || t.limiter.bucket != nil && t.unfinished > t.limiter.bucket.Burst()
}

// Throttled reports whether 429s have lowered the rate.
func (t *Destination) Throttled(now time.Time) bool { return t.throttle.active(now) }

// Idle reports whether forgetting the destination would lose nothing.
func (t *Destination) Idle(now time.Time) bool {
	return t.unfinished == 0 && !t.breaker.Gone && !now.Before(t.breaker.HeldUntil) && !t.throttle.active(now) && t.limiter.full(now)
}

// HasDue reports whether a live delivery is due and has not gone yet.
func (t *Destination) HasDue(now time.Time) bool {
	return len(t.live) > 0 && !t.live.first().Due.After(now)
}

// Precedes reports whether a later event of d's job is pending, and must wait for d. Replays do not count.
func (t *Destination) Precedes(d *Delivery) bool {
	for _, last := range slices.Backward(t.jobs[d.Job]) {
		if !last.IsReplay() {
			return inStreamOrder(d, last) < 0
		}
	}
	return false
}

// ByJob returns the unfinished deliveries, each job's in stream order. It is empty without `ordering: job`.
func (t *Destination) ByJob() (all []*Delivery) {
	for _, job := range t.jobs {
		all = append(all, job...)
	}
	return all
}

// Add makes a delivery known. Its state is then Storing.
func (t *Destination) Add(d *Delivery) {
	d.to, d.state = t, Storing
	t.unfinished, t.tried = t.unfinished+1, t.tried+min(d.Attempts, 1)
	if next := t.jobs.add(d); next != nil && next.state == Batched {
		t.Queue(next)
	}
}

// Queue lets a delivery wait for its next attempt. One that failed before the
// circuit last closed is due at once.
func (t *Destination) Queue(d *Delivery) {
	if closed := t.breaker.closed; d.Due.After(closed) && d.Attempts > 0 && d.Failed.Before(closed) && t.group.retry.mayBeFree(d, closed) {
		d.Due = closed
	}
	t.move(d, Queued)
	t.queueOf(d).add(d, &d.position, d.Due, d.ID.Sequence)
	t.touch()
}

// ClosedSince reports whether the circuit has closed since a time.
func (t *Destination) ClosedSince(since time.Time) bool { return t.breaker.closed.After(since) }

// Take takes a delivery out of the schedule, to be stored.
func (t *Destination) Take(d *Delivery) { t.move(d, Storing) }

// Finish ends a delivery, and lets the next event of its job go.
func (t *Destination) Finish(d *Delivery) {
	if d.state == Finished {
		return
	}
	t.move(d, Finished)
	t.unfinished, t.tried = t.unfinished-1, t.tried-min(d.Attempts, 1)
	if next := t.jobs.remove(d); next != nil && next.state == Blocked {
		t.Queue(next)
	}
}

func (t *Destination) observe(deliveries []*Delivery, result *Result) {
	t.throttle.observe(result)
	if result.Kind == Accepted {
		t.breaker.accepted = wait.Later(t.breaker.accepted, result.Started)
		t.close(result.Ended)
	} else {
		t.breaker.fail(deliveries, result, t.group.retry.retries(result))
	}
	t.shedding.observe(result, &t.breaker)
	t.setInFlight(t.inFlight, result.Kind == TimedOut)
}

// close closes the circuit, and makes what waited for it due.
func (t *Destination) close(now time.Time) {
	if !t.breaker.close(now) {
		return
	}
	if t.throttle.rate > 0 {
		t.throttle.rate = max(t.throttle.rate, 1)
	}
	for _, d := range t.queued() {
		t.Queue(d)
	}
}

// touch reschedules the destination, which may have something to send sooner.
func (t *Destination) touch() {
	if g := t.group; !g.queueOf(t).has(&t.position) || t.position.due > g.now.Sub(epoch) {
		g.schedule(t)
	}
}

func (t *Destination) setInFlight(count int, slow bool) {
	if t.slow {
		t.group.slowInFlight -= t.inFlight
	}
	if slow != t.slow {
		t.group.unschedule(t)
	}
	t.inFlight, t.slow = count, slow
	if slow {
		t.group.slowInFlight += count
	}
	t.touch()
}

func (t *Destination) queueOf(d *Delivery) *queue[Delivery] {
	if d.IsReplay() {
		return &t.replays
	}
	return &t.live
}

func (t *Destination) queued() []*Delivery {
	all := make([]*Delivery, 0, len(t.live)+len(t.replays))
	for _, q := range []queue[Delivery]{t.live, t.replays} {
		for _, at := range q {
			all = append(all, at.item)
		}
	}
	return all
}

func (t *Destination) move(d *Delivery, to State) {
	switch d.state {
	case Queued:
		t.queueOf(d).remove(&d.position)
	case Batched:
		t.batch.remove(d)
	case Blocked:
		t.blocked--
	}
	if d.state = to; to == Blocked {
		t.blocked++
	}
}
