package destination

import (
	"math/rand/v2"
	"time"
)

// An Attempt is one request, with the deliveries that it carries.
type Attempt struct {
	Deliveries []*Delivery
	to         *Destination
	one        [1]*Delivery // spares most attempts an allocation
}

// Begin starts the attempt of first, which Next has returned, and of those that go with it.
func (a *Attempt) Begin(first *Delivery, now time.Time) {
	t, g := first.to, first.to.group
	a.to = t
	if first.state == Batched && !t.breaker.down() {
		a.Deliveries, t.batch = t.batch.deliveries, batch{}
	} else {
		a.one[0], a.Deliveries = first, a.one[:]
		t.move(first, Sending)
		// The half of a split batch goes together, as far as the policy in force still allows.
		q, most := t.queueOf(first), g.policy.Batch.MaxEvents
		for first.part != 0 && len(a.Deliveries) < most && len(*q) > 0 && q.first().part == first.part && t.jobs.mayGo(q.first()) {
			a.Deliveries = append(a.Deliveries, q.first())
			t.move(q.first(), Sending)
		}
	}
	for _, d := range a.Deliveries {
		d.state = Sending
	}
	if t.breaker.down() {
		t.breaker.lastProbe = now
	}
	g.limiter.start(now)
	t.limiter.start(now)
	t.throttle.start(t.inFlight, now)
	t.replaysNext = !first.IsReplay()
	t.setInFlight(t.inFlight+1, t.slow)
	g.schedule(t)
}

// Cancel records that the attempt did not happen, or was cut off. It costs nothing.
func (a *Attempt) Cancel() {
	for _, d := range a.Deliveries {
		d.state = Storing
	}
	a.to.setInFlight(a.to.inFlight-1, a.to.slow)
}

// End records the attempt's result, and calls then with what becomes of each delivery.
func (a *Attempt) End(result *Result, then func(*Delivery, Step)) {
	t, policy := a.to, a.to.group.retry
	a.Cancel()
	for _, d := range a.Deliveries {
		if d.First.IsZero() {
			d.First = result.Ended
		}
	}
	if !result.Outdated && result.Kind != NotRendered {
		t.observe(a.Deliveries, result)
	}
	if result.Kind != Accepted && a.splits(result) {
		a.split(result)
		for _, d := range a.Deliveries {
			then(d, Split)
		}
		return
	}
	jitter := rand.Float64()
	for _, d := range a.Deliveries {
		step := Done
		if d.Attempts == 0 {
			t.tried++
		}
		d.part = 0
		if result.Kind == Accepted {
			d.Attempts++
		} else {
			step = policy.after(d, result, &t.breaker, jitter)
		}
		then(d, step)
	}
}

// splits reports whether a failure would cost an event of a batch that may not be at fault.
func (a *Attempt) splits(result *Result) bool {
	policy := a.to.group.retry
	for _, d := range a.Deliveries {
		if !policy.retries(result) || !policy.free(d, result, &a.to.breaker) {
			return len(a.Deliveries) > 1
		}
	}
	return false
}

// split gives each half its own due time, which keeps it together in the queue.
func (a *Attempt) split(result *Result) {
	g, due := a.to.group, result.Ended
	if g.retry.retries(result) {
		due = due.Add(g.retry.Delay(1))
	}
	for i, d := range a.Deliveries {
		if i == 0 || i == len(a.Deliveries)/2 {
			g.parts, due = max(1, g.parts+1), due.Add(time.Nanosecond)
		}
		d.part, d.Due, d.Failed = g.parts, due, result.Ended
	}
}
