package delivery

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/route"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
)

// An attempt is the task that sends one request. It holds a request slot.
type attempt struct {
	destination.Attempt
	loop   *Loop
	config *Config
	route  *route.Target
	events []attemptEvent
	one    [1]attemptEvent // spares most attempts an allocation
	number int
	burst  time.Time
	memory share.Reservation // for the events that it reads

	result     sender.Result
	traceID    string
	invalidURL bool
}

type attemptEvent struct {
	delivery *delivery
	view     event.View
	trace    bus.Trace
	read     *read // nil when the event was in memory
}

func startAttempt(l *Loop, first *delivery, now time.Time) {
	a := l.attempts.get()
	*a = attempt{loop: l, config: l.config, route: first.target.route, burst: l.burst.join(now)}
	a.Begin(&first.Delivery, now)
	a.events = slices.Grow(a.one[:0], len(a.Deliveries))
	var unloaded int64
	for i, scheduled := range a.Deliveries {
		d := first
		if i > 0 {
			d = l.pending.find(scheduled.ID)
		}
		e := attemptEvent{delivery: d, view: d.event, trace: d.trace}
		if !d.loaded() {
			e.read, unloaded = newRead(l, d), unloaded+l.Budget.MemoryFor(1, d.Size)
		}
		a.events, a.number, d.since = append(a.events, e), max(a.number, d.Attempts+1), now
	}
	// Customers' endpoints that hang are bounded by their slots, and must leave the memory to the others.
	if !l.config.many || !first.target.Slow() {
		a.memory = l.Budget.Memory.Reserve(unloaded)
	}
	l.Tasks.Go(a)
}

func (a *attempt) Run(ctx context.Context) error {
	defer a.loop.slots.Give()
	if err := a.readEvents(ctx); err != nil {
		return err
	}
	first := &a.events[0]
	request := sender.Request{Event: a.config.restrict(first.view), Attempt: a.number, Replay: first.delivery.IsReplay(), Trace: first.trace}
	endpoint, err := a.config.endpointOf(a.route, request.Event)
	a.invalidURL = err != nil
	if a.invalidURL {
		a.result = sender.Result{Started: time.Now(), Fault: sender.FaultRender, Error: err.Error()}
		return nil
	}
	if a.config.policy.Batch.MaxEvents > 0 {
		request = a.batchRequest()
	}
	a.result, a.traceID = a.loop.Node.Tracer.Send(a.loop.ID, endpoint, request)
	return nil
}

func (a *attempt) readEvents(ctx context.Context) error {
	if !slices.ContainsFunc(a.events, func(e attemptEvent) bool { return e.read != nil }) {
		return nil
	}
	var reads errgroup.Group
	reads.SetLimit(8)
	for i := range a.events {
		if e := &a.events[i]; e.read != nil {
			reads.Go(func() error {
				err := e.read.Run(ctx)
				e.view = e.read.take()
				if e.read.lost {
					return records.ErrNotFound
				}
				return err
			})
		}
	}
	err := reads.Wait()
	if err == nil && !a.loop.Node.Leased() {
		return records.ErrLeaseLapsed
	}
	return err
}

func (a *attempt) batchRequest() sender.Request {
	request := sender.Request{Attempt: a.number, Batch: make([]event.View, len(a.events))}
	for i := range a.events {
		e := &a.events[i]
		request.Batch[i], request.Replay = a.config.restrict(e.view), request.Replay || e.delivery.IsReplay()
		if e.trace.Parent != "" {
			request.Links = append(request.Links, e.trace)
		}
	}
	return request
}

func (a *attempt) Done(err error) {
	l, t := a.loop, a.events[0].delivery.target
	defer a.recycle()
	a.memory.Release()
	l.burst.leave(a.burst)
	if err != nil || a.result.Fault == sender.FaultCutOff {
		a.Cancel()
		for i := range a.events {
			conclude(l, a.events[i].delivery, outcome{readFailed: err != nil && a.events[i].read != nil}, time.Now())
		}
		return
	}

	result, response, next := classify(&a.result), responseOf(&a.result), 0
	result.Outdated = !a.config.sameConnections(l.config) || a.route != nil && (t.route == nil || t.route.Revision != a.route.Revision)
	if result.Kind == destination.Gone && a.config.HasCallbacks() {
		result.Kind = destination.Refused // one URL is gone, and other customers may share its origin
	}
	logged := response
	if response.Error != "" {
		t.lastError = response.Error
	}
	if a.config.Batch != nil && result.Kind != destination.NotRendered {
		l.Report.Counters.Batches++
	}
	a.End(&result, func(_ *destination.Delivery, step destination.Step) {
		e := &a.events[next]
		next++
		d := e.delivery
		if e.read != nil {
			d.location = e.read.record.Location
		}
		if step != destination.Done {
			l.pending.load(d, e.view, result.Ended)
			d.last = new(response)
		}
		a.report(d, step, &logged, result.Ended)
		logged.Body = "" // once in the log is enough
		conclude(l, d, a.outcomeOf(step), result.Ended)
	})
}

// recycle lets go of the attempt's events, for which no memory is reserved any more.
func (a *attempt) recycle() {
	a.loop.attempts.put(a)
	*a = attempt{}
}

// An outcome is what an attempt means for one delivery. At most one field is set.
// With none, the delivery is queued again at no cost in attempts.
type outcome struct {
	delivered, retry bool
	reason           records.Reason // of a dead letter
	readFailed       bool           // its event could not be read
}

func (a *attempt) outcomeOf(step destination.Step) outcome {
	switch {
	case step == destination.RenderFailed && a.invalidURL:
		return outcome{reason: records.InvalidURL}
	case step == destination.RenderFailed:
		return outcome{reason: records.RenderFailed}
	case step == destination.StatusNotRetried:
		return outcome{reason: records.StatusNotRetried}
	case step == destination.AttemptsExhausted:
		return outcome{reason: records.AttemptsExhausted}
	default:
		return outcome{delivered: step == destination.Done, retry: step == destination.Retry}
	}
}

// conclude is the one place where an attempt's outcome takes effect.
func conclude(l *Loop, d *delivery, o outcome, now time.Time) {
	switch {
	case d.midAttempt != nil:
		d.midAttempt.outcome = new(o)
	case o.delivered:
		settle(l, d)
	case o.readFailed:
		l.Tasks.Persist(newRead(l, d))
	case o.reason != "" && !l.ages.discards(d.target, d):
		deadLetter(l, d, o.reason)
	case !o.retry:
		l.requeue(d, now)
	case l.endIfOver(d, now): // it is skipped, or becomes a dead letter
	case tryShedFailed(l, d, now): // it waits in the overflow queue
	default:
		store(l, d)
	}
}

func (a *attempt) report(d *delivery, step destination.Step, response *records.Response, ended time.Time) {
	line := records.Attempt{
		EventID: d.eventID, JobID: d.Job, Destination: d.ID.Destination, Number: d.Attempts, Replay: d.IsReplay(),
		StartedMicros: a.result.Started.UnixMicro(), DurationMicros: a.result.Duration.Microseconds(),
		Outcome: records.Dead, TraceID: a.traceID, Response: *response,
	}
	if a.config.Batch != nil {
		line.Batch = len(a.events)
	}
	switch step {
	case destination.Done:
		line.Outcome = records.Delivered
	case destination.Retry:
		line.Outcome = records.Retrying
	case destination.Split:
		if a.result.Fault == sender.FaultRender {
			return // nothing was sent, and most often the batch was only too large
		}
		line.Outcome, line.Number = records.Retrying, d.Attempts+1
	}
	a.loop.Report.Attempt(&line, ended, a.loop.Tasks)
}

func classify(sent *sender.Result) destination.Result {
	result := destination.Result{Status: sent.Status, Started: sent.Started, Ended: sent.Started.Add(sent.Duration)}
	if sent.HasRetryAfter {
		result.RetryAfter = max(sent.RetryAfter, time.Second) // such attempts can be free, so 0 would be a busy loop
	}
	switch {
	case sent.Fault == "":
		result.Kind = destination.Accepted
	case sent.Fault == sender.FaultRender:
		result.Kind = destination.NotRendered
	case sent.Fault == sender.FaultUnsuccessful:
		result.Kind = destination.Unsuccessful
	case sent.Gone:
		result.Kind = destination.Gone
	case sent.Fault == sender.FaultTimeout:
		result.Kind = destination.TimedOut
	case sent.Fault == sender.FaultNetwork, sent.Fault == sender.FaultProtocol:
		result.Kind = destination.NoResponse
	case sent.Status == 0:
		result.Kind = destination.Unreachable
	default:
		result.Kind = destination.Refused
	}
	return result
}

func responseOf(result *sender.Result) records.Response {
	return records.Response{StatusCode: result.Status, Fault: string(result.Fault), Error: result.Error, Body: string(result.Body)}
}
