// Package owner runs one webhook on this node: it claims the webhook, follows
// its documents, keeps its durable consumer, and hands it over or removes it.
//
// Each webhook has one goroutine, which is in owner.go. It owns everything here,
// and the webhook's consumer, delivery loop and reporter. It blocks on NATS only
// in lifecycle.go, and attempts in flight go on meanwhile.
package owner

import (
	"context"
	"errors"
	"time"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/consumer"
	"github.com/jethook/jethook/dispatch/internal/delivery"
	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/report"
	"github.com/jethook/jethook/dispatch/internal/watch"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/kvconfig"
)

const tickInterval = 250 * time.Millisecond

// An Owner is the goroutine of one webhook.
type Owner struct {
	*Handle
	*lifecycle
	watcher *watch.Config
	unread  unread
	pullErr error

	timer                 *time.Timer
	alarm                 time.Time // what timer is set for
	nextTick, nextSecrets time.Time
}

// Start claims a webhook and serves it, until it is handed over or ctx ends. It
// then calls ended, with whether it found that there is no such webhook.
func Start(ctx context.Context, node *node.Node, watcher *watch.Config, monitor *watch.Monitor, id string, ended func(absent bool)) *Handle {
	ctx, cancel := context.WithCancel(ctx)
	bell, budget, reporter := async.NewBell(), node.NewBudget(), report.New(node, id)
	wake := bell.Ring
	loop := delivery.New(delivery.Parts{
		Node: node, ID: id, Budget: &budget, Report: reporter,
		Consumer: consumer.New(node.JS, node.Settings.Namespace.EventStream(), &budget, watcher, wake),
		Tasks:    async.NewTasks(ctx, node.Pool, node.WriteSlots, bell, reporter.StorageError),
	}, wake)
	life := newLifecycle(loop, monitor)
	handle := &Handle{bell: bell, requests: async.Mailbox[request]{Bell: bell}, publisher: life.stats, stopped: make(chan struct{})}
	o := &Owner{Handle: handle, lifecycle: life, watcher: watcher, timer: time.NewTimer(0)}
	go func() {
		err := o.claim(ctx, func() bool { return Signal(handle.signals.Load())&(HandOver|Shutdown) != 0 })
		o.run(ctx, func() {
			cancel()
			o.timer.Stop()
			o.close()
			close(handle.stopped)
			ended(errors.Is(err, errAbsent))
		})
	}()
	return handle
}

func (o *Owner) run(ctx context.Context, end func()) {
	for o.phase != stopped && ctx.Err() == nil {
		select {
		case message := <-o.Consumer.Messages():
			o.Consumer.Receive(message, time.Now())
		case <-o.bell:
		case <-o.timer.C:
			o.alarm = time.Time{}
		case <-ctx.Done():
			continue
		}
		o.step(ctx)
		if o.idle() {
			// An idle webhook moves to a new goroutine, whose stack is a quarter of what this one has grown.
			go o.run(ctx, end)
			return
		}
	}
	end()
}

// step takes in all that has happened, starts all that can start, and sets the timer.
func (o *Owner) step(ctx context.Context) {
	// The watcher and the monitor signal a change before they publish what rests on it.
	polled, snapshot := o.watcher.Polled(), o.snapshot.Swap(nil)
	o.signalled(Signal(o.signals.Swap(0)))
	o.Tasks.Collect()
	o.Consumer.ReceiveAll()
	o.reconcile(ctx)
	if o.phase == stopped {
		return
	}
	now := time.Now()
	o.requests.Drain(o.serve)

	wake := now.Add(tickInterval)
	if o.lease.held(now) {
		wake = o.deliver(polled, snapshot, now)
	} else {
		o.loop.Suspend()
		o.Tasks.Suspend()
	}
	if !wake.Equal(o.alarm) {
		o.timer.Reset(wake.Sub(now))
		o.alarm = wake
	}
}

func (o *Owner) deliver(polled uint64, snapshot *watch.Snapshot, now time.Time) (wake time.Time) {
	interval := o.monitor.Interval()
	secretsDue := !now.Before(o.nextSecrets)
	o.loop.Refresh(secretsDue)
	if secretsDue {
		o.nextSecrets = wait.Aligned(now, time.Second)
	}
	if o.stale && o.phase != removing {
		o.loop.Suspend()
	} else {
		o.Consumer.Polled(polled)
		wake = o.loop.Step(interval, now)
		if snapshot != nil && o.phase == running && o.Consumer.State() == consumer.Attached {
			o.observe(snapshot, now)
			wake = o.loop.Step(interval, now)
		}
	}
	if !now.Before(o.nextTick) || o.phase != running || o.announce {
		o.tick(interval, now)
		if !o.stale {
			wake = o.loop.Step(interval, now)
		}
	}
	o.Tasks.Start(now)
	if o.phase != running && o.work() != nil && !now.Before(o.nextTry) {
		return now
	}
	if o.idle() {
		return wait.Sooner(wake, wait.Aligned(o.nextTick.Add(-time.Millisecond), interval))
	}
	return wait.Sooner(wake, o.nextTick)
}

func (o *Owner) observe(snapshot *watch.Snapshot, now time.Time) {
	info, stream := o.generations.observe(snapshot, now), &snapshot.Stream
	if info == nil {
		return
	}
	o.loop.ObserveStream(watch.Capacity(stream), stream.State.LastSeq, stream.Config.MaxAge)
	switch {
	case info.NumPending == 0 || o.loop.DatesBacklog():
		o.unread = unread{}
	default:
		o.unread.find(o.Parts, o.lease.Consumer, info, snapshot.Stream.State.FirstSeq)
	}
}

func (o *Owner) tick(interval time.Duration, now time.Time) {
	o.nextTick, o.announce = wait.Aligned(now, tickInterval), false
	o.loop.Tick(now)
	if err := o.Consumer.Err(); !errors.Is(err, o.pullErr) {
		if o.pullErr = err; err != nil {
			o.Report.StorageError(err)
		}
		o.Node.Errors.Report("pull for webhook "+o.ID, err)
		o.Report.Touch()
	}
	if o.phase == running {
		o.stats.Publish(o, interval, now)
	} else if !o.Tasks.Busy() {
		o.Report.FlushAttempts(o.Tasks)
	}
}

func (o *Owner) idle() bool {
	return o.phase == running && o.loop.Idle() && o.stats.Idle() && o.work() == nil
}

// Describe implements report.Source.
func (o *Owner) Describe(now time.Time) (records.Stats, records.Status) {
	stats := o.statistics()
	if stats.Backlog > 0 {
		stats.Oldest = wait.Sooner(stats.Oldest, o.unread.published)
	}
	var webhook *kvconfig.Webhook
	if config := o.loop.Config(); config != nil {
		webhook = &config.Webhook
	}
	return stats, records.Describe(o.ID, webhook, &o.lease.State, &stats, now)
}

func (o *Owner) serve(r request) {
	switch {
	case r.stats != nil:
		stats, _ := o.Describe(time.Now())
		r.stats <- stats
	case o.phase != running || !o.lease.held(time.Now()):
		r.respond(control.Reply{Moving: true})
	case o.loop.Config() == nil:
		r.respond(control.Reply{Error: "the webhook has no valid document: " + o.lease.Rejection})
	case r.Resume:
		o.loop.Resume(r.Destination, time.Now())
		o.changed()
		r.respond(control.Reply{})
	case r.Test != nil:
		delivery.SendTest(o.loop.Loop, r.Destination, r.Test, r.respond)
	case r.Replay != nil:
		delivery.Replay(o.loop.Loop, *r.Replay, r.respond)
	case r.List != nil && o.loop.Config().Err != nil: // no endpoint is failing, because nothing is sent
		r.respond(control.Reply{Error: "the webhook cannot run: " + o.loop.Config().Err.Error()})
	case r.List != nil:
		r.respond(control.Reply{Destinations: o.loop.Destinations(r.List.Prefix)})
	case r.Skip != nil && r.Skip.Prefix != "":
		o.loop.Erase(r.Skip.Prefix, r.respond)
	case r.Skip != nil && o.skip == nil:
		o.skip = &r
		o.bell.Ring()
	case r.Skip != nil:
		r.respond(control.Reply{Moving: true}) // the operator's client tries again
	default:
		r.respond(control.Reply{Error: "this node does not know that request; upgrade it"})
	}
}
