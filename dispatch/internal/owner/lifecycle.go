package owner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/consumer"
	"github.com/jethook/jethook/dispatch/internal/delivery"
	"github.com/jethook/jethook/dispatch/internal/report"
	"github.com/jethook/jethook/dispatch/internal/watch"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/kvconfig"
)

// A phase is where a webhook is in its life on this node. It only moves forward.
type phase uint8

const (
	claiming phase = iota // it waits for the last owner to release it, or to die
	running
	draining // it is being handed over to another node
	removing // it was removed from the bucket
	stopped
)

const (
	// drainPatience is how long a handover waits for a store that refuses writes.
	drainPatience = 3 * async.RetryInterval
	// lateRecordsFor is how long after an owner's death its records are looked for.
	// Any that come later wait for the next takeover.
	lateRecordsFor = 24 * time.Hour
)

// A lifecycle does a webhook's rare work that waits for NATS.
type lifecycle struct {
	*delivery.Parts
	loop         *delivery.Controller
	stats        *report.Publisher
	monitor      *watch.Monitor
	lease        lease
	generations  generations
	subscription *nats.Subscription // to operators' requests

	phase        phase
	stale        bool // the bucket or the stream may have news, so nothing is admitted or sent
	announce     bool // the statistics should be published at once
	err          error
	nextTry      time.Time // after err
	nextAdoption time.Time // of a dead owner's late records; zero for never
	drainStarted time.Time
	cutOff       *time.Timer
	skip         *request // of an operator, until it is stored
}

func newLifecycle(loop *delivery.Controller, monitor *watch.Monitor) *lifecycle {
	l := &lifecycle{Parts: &loop.Parts, loop: loop, monitor: monitor, stats: report.NewPublisher(loop.Report, loop.Tasks)}
	l.lease = lease{node: loop.Node, id: loop.ID}
	l.generations = generations{Parts: l.Parts, lease: &l.lease}
	return l
}

// claim waits until the webhook is this node's, and takes over what its last
// owner left. The phase is then running, or else stopped.
func (l *lifecycle) claim(ctx context.Context, unwanted func() bool) (err error) {
	for l.phase = claiming; ; {
		next := running
		if unwanted() {
			next, err = stopped, l.Node.Reconcile(ctx, l.lease.abandon)
		} else {
			err = l.takeOver(ctx)
		}
		switch {
		case err == nil:
			l.phase, l.stale = next, true
			return nil
		case errors.Is(err, errAbsent), ctx.Err() != nil:
			l.phase = stopped
			return err
		case !errors.Is(err, errNotYet):
			l.Report.StorageError(fmt.Errorf("take the webhook over: %w", err))
		}
		_ = wait.For(ctx, tickInterval) // the next try sees that ctx has ended
	}
}

// takeOver acquires the lease and adopts the last owner's records. It adopts none
// until it has read them all, so it can be tried again.
func (l *lifecycle) takeOver(ctx context.Context) error {
	var list records.WaitingList
	var lanes []records.Extent
	if err := l.Node.Reconcile(ctx, func(ctx context.Context) (err error) {
		if !l.lease.held(time.Now()) {
			err = l.lease.acquire(ctx, l.monitor.Latest())
		}
		if err == nil {
			list, err = l.Node.Store.ListWaiting(ctx, l.ID, l.loop.Keys())
		}
		if err == nil {
			lanes, err = l.Node.Store.TakeOverLanes(ctx, l.ID)
		}
		return err
	}); err != nil {
		return err
	}
	waiting, err := l.Node.Store.ReadWaiting(ctx, list) // which can take too long to make others wait
	if err != nil {
		return err
	}
	groups, err := l.Node.Store.ReadDigestGroups(ctx, list)
	if err != nil {
		return err
	}
	return l.Node.Reconcile(ctx, func(ctx context.Context) error {
		stats, err := l.Node.Store.Stats(ctx, l.ID)
		if records.UnlessNotFound(err) != nil {
			return err
		}
		found, err := inspect(ctx, l.Node, l.lease.Consumer.Name)
		if err != nil {
			return err
		}
		if l.subscription, err = l.Node.Control.Subscribe(l.ID); err != nil {
			return err
		}
		l.resume(stats, found)
		l.adopt(waiting, groups, found.stream.Created)
		for _, extent := range lanes {
			l.loop.AdoptLane(extent)
		}
		return nil
	})
}

// resume goes on from the last owner's statistics.
func (l *lifecycle) resume(stats records.Stats, found inspection) {
	now, generation := time.Now(), l.lease.Consumer
	if l.lease.Document == nil {
		stats = records.Stats{} // left by an earlier webhook of this id
	}
	if stats.Health.Revision != l.lease.Revision {
		stats.Health, stats.FailingSince = records.Health{}, time.Time{}
	}
	if stats.Consumer != generation.Name && stats.Mark.Published <= l.lease.RolledBack.UnixNano() && !l.lease.RolledBack.IsZero() {
		stats.Checkpoint = records.Checkpoint{} // from before the stream's rollback
	}
	l.lease.ownerDied = wait.Later(l.lease.ownerDied, stats.Handover.Silence)
	l.stats.Resume(stats, now)
	l.Consumer.Use(generation.Name, now)
	l.Consumer.Resume(stats.Checkpoint, generation.Name, generation.Start, found.consumer, now)
	l.loop.Restore(&stats, now)
	l.configure()
}

// adopt takes on stored deliveries. A node that was declared dead may still write
// more, and may have deleted a dead letter for each, so they are looked for again:
// ever more rarely, since most partitions are short.
func (l *lifecycle) adopt(waiting []records.Waiting, groups []records.DigestGroup, streamCreated time.Time) {
	sequencesHoldSince := wait.Later(streamCreated, l.lease.RolledBack).UnixNano()
	for i := range waiting {
		l.loop.Adopt(&waiting[i], waiting[i].Key.Published >= sequencesHoldSince)
	}
	l.loop.AdoptDigest(groups)
	l.nextAdoption = time.Time{}
	if age := time.Since(l.lease.ownerDied); age < lateRecordsFor {
		l.nextAdoption = time.Now().Add(max(time.Second, age/4))
	}
}

func (l *lifecycle) adoptLate(ctx context.Context) error {
	list, err := l.Node.Store.ListWaiting(ctx, l.ID, l.loop.Keys())
	if err != nil {
		return err
	}
	waiting, err := l.Node.Store.ReadWaiting(ctx, list)
	if err != nil {
		return err
	}
	groups, err := l.Node.Store.ReadDigestGroups(ctx, list)
	if err == nil {
		l.adopt(waiting, groups, l.monitor.Latest().Stream.Created)
	}
	return err
}

func (l *lifecycle) signalled(signal Signal) {
	if signal&Changed != 0 {
		l.stale = true
	}
	if signal&Resync != 0 {
		l.lease.term = 0
	}
	if signal&(HandOver|Shutdown) != 0 && l.phase == running {
		l.phase, l.drainStarted = draining, time.Now()
		l.Consumer.Detach()
		l.loop.Drain()
		if signal&Shutdown == 0 {
			l.cutOff = time.AfterFunc(l.Node.Settings.HandoverGrace, l.loop.CutOff)
		}
	}
}

// reconcile does all the work that is due. After a failure it waits a tick.
func (l *lifecycle) reconcile(ctx context.Context) {
	for work := l.work(); work != nil && !time.Now().Before(l.nextTry) && l.Node.Leased(); work = l.work() {
		l.err = l.Node.Reconcile(ctx, func(ctx context.Context) error { return work(l, ctx) })
		switch {
		case errors.Is(l.err, errTaken):
			l.Report.Log.Warn("another node has taken the webhook; what was in flight here may be repeated")
			l.phase = stopped
		case ctx.Err() != nil:
			return
		case l.err != nil:
			l.Report.StorageError(l.err)
			l.nextTry = time.Now().Add(tickInterval)
		}
	}
}

// work returns the next thing to do, or nil.
func (l *lifecycle) work() func(*lifecycle, context.Context) error {
	switch {
	case l.phase == stopped:
		return nil
	case l.lease.term != l.Node.Fleet.View().Term:
		return (*lifecycle).renew
	case l.phase == removing:
		if l.loop.Drained(false) && l.Report.Attempts.Empty() {
			return (*lifecycle).retire
		}
	case l.stale, l.Consumer.SuspectsRollback():
		return (*lifecycle).sync
	case l.phase == draining:
		if l.loop.Drained(time.Since(l.drainStarted) > drainPatience) && l.Report.Attempts.Empty() {
			return (*lifecycle).handOver
		}
	case l.loop.Config() == nil:
	case l.skip != nil:
		return (*lifecycle).saveSkip
	case l.generations.canNarrow():
		return (*lifecycle).narrow
	case !l.generations.ready(l.pendingLimit()):
		return (*lifecycle).ensureConsumer
	case !l.nextAdoption.IsZero() && !l.loop.Incoming() && time.Now().After(l.nextAdoption):
		return (*lifecycle).adoptLate
	}
	return nil
}

// renew claims the webhook again in a new term, and has everything checked.
func (l *lifecycle) renew(ctx context.Context) error {
	err := l.lease.save(ctx, l.lease.State)
	l.stale, l.generations.wanted = true, 0
	l.stats.Invalidate()
	return err
}

// sync puts the bucket's new entries in force. It does all that can fail on a
// copy of the state, stores that, and then swaps.
func (l *lifecycle) sync(ctx context.Context) error {
	l.stale = true
	before := l.lease.State
	if err := l.generations.checkRollback(ctx); err != nil {
		return fmt.Errorf("check the event stream: %w", err)
	}
	if l.lease.Consumer.Name != before.Consumer.Name {
		l.configure()
	}
	update, err := documents{l.Node, l.monitor, l.ID}.read(ctx, l.lease.State)
	switch {
	case err != nil:
		return fmt.Errorf("read the webhook's document: %w", err)
	case update == nil:
	case update.removed:
		l.phase = removing
		l.Consumer.Detach()
		l.Consumer.Discard()
		l.loop.Remove()
	default:
		err = l.apply(ctx, update)
	}
	l.stale = err != nil
	return err
}

func (l *lifecycle) apply(ctx context.Context, update *update) (err error) {
	before, next := l.lease.State, update.next
	if next.Consumer.Name == "" && len(next.Timeline) > 0 {
		if next, err = l.generations.recover(ctx, next, l.monitor.Latest().Consumers(l.ID), update.lastRemoval); err != nil {
			return err
		}
	}
	if err := l.generations.save(ctx, next); err != nil {
		return err
	}
	if next.Rejection != "" {
		l.Report.Rejected(next.Rejection)
	}
	if !bytes.Equal(before.Document, next.Document) {
		l.loop.Resume("", time.Now())
		l.Report.Counters.LastFilterErrorAt = time.Time{}
		l.Report.Log.Info("document in force", "revision", next.Revision)
	}
	l.configure()
	return nil
}

// configure hands the state's document and timeline to the loop.
func (l *lifecycle) configure() {
	l.changed()
	l.Consumer.RestOn(l.lease.Mark)
	if l.lease.Document == nil {
		return
	}
	webhook, err := kvconfig.Parse(l.ID, l.lease.Document)
	if err == nil {
		err = l.loop.Configure(webhook, &l.lease.State, time.Now())
	}
	if err != nil {
		l.Report.Rejected(records.Rejection(l.lease.Revision, err)) // by a build that is stricter than the one that stored it
	}
}

func (l *lifecycle) changed() {
	l.announce = true
	l.Report.Touch()
}

func (l *lifecycle) narrow(ctx context.Context) error {
	defer l.configure()
	return l.generations.narrow(ctx)
}

// saveSkip stores from when on deliveries are wanted. The loop discards the
// others as it comes to them, and so does the next owner.
func (l *lifecycle) saveSkip(ctx context.Context) error {
	stream, err := l.Node.Events.Info(ctx)
	if err != nil {
		return err
	}
	next := l.lease.State
	next.Skip.Before = wait.Later(next.Skip.Before, wait.Sooner(l.skip.Skip.Before, stream.TimeStamp))
	first, err := l.Node.Events.SequenceAt(ctx, next.Skip.Before)
	if err != nil {
		return err
	}
	next.Skip.Through, next.Mark = max(first, 1)-1, records.EndOf(stream.State)
	if err := l.lease.save(ctx, next); err != nil {
		return err
	}
	l.configure()
	l.skip.respond(control.Reply{Skip: next.Skip})
	l.skip = nil
	return nil
}

func (l *lifecycle) pendingLimit() int {
	return l.loop.Config().PendingLimit(l.Node.Settings.MaxPendingDeliveries, l.Node.Settings.PendingLimitStated)
}

func (l *lifecycle) ensureConsumer(ctx context.Context) error {
	if l.Consumer.State() == consumer.Broken {
		// The server may be electing a leader, and would fail the next pull at once.
		if err := wait.For(ctx, time.Until(l.generations.checked.Add(tickInterval))); err != nil {
			return err
		}
	}
	name := l.lease.Consumer.Name
	err := l.generations.ensure(ctx, l.pendingLimit())
	l.loop.SetLimit(l.generations.limit)
	if l.lease.Consumer.Name != name {
		l.configure()
	}
	return err
}

func (l *lifecycle) statistics() records.Stats {
	stats := l.Report.Stats()
	stats.Health.Revision, stats.Checkpoint, stats.SkipBefore = l.lease.Revision, l.Consumer.Checkpoint(), l.lease.Skip.Before
	stats.RejectedEndpoints, stats.RejectedEndpoint = l.Node.Endpoints.Rejected(l.ID)
	if delivery.Describe(l.loop, &stats, time.Now()) || l.err != nil || l.Consumer.Err() != nil {
		stats.StorageError = l.Report.LastStorageError()
	}
	if !l.nextAdoption.IsZero() {
		stats.Handover.Silence = l.lease.ownerDied
	}
	return stats
}

// handOver stores a checkpoint, and releases the webhook for the next owner.
func (l *lifecycle) handOver(ctx context.Context) error {
	l.Consumer.FlushNAKs()
	found, err := inspect(ctx, l.Node, l.lease.Consumer.Name)
	if err != nil {
		return err
	}
	l.generations.audit(found.audit(), l.lease.Timeline, time.Now())
	stats := l.statistics()
	l.Consumer.AddHandover(&stats.Handover, found.consumer)
	stats.Handover.Finished = l.loop.Finished()
	if err := l.Node.Store.SaveStats(ctx, l.ID, stats); err != nil {
		return fmt.Errorf("store the statistics: %w", err)
	}
	released := l.lease.State
	released.Owner = ""
	if err := l.lease.save(ctx, released); err != nil {
		return err
	}
	l.phase = stopped
	return nil
}

// retire removes the last traces of a removed webhook, its dead letters aside.
// The state goes last: while it is there, a crash leaves the work to another node.
func (l *lifecycle) retire(ctx context.Context) error {
	if err := errors.Join(deletion{l.Node, l.generations.replaced}.Run(ctx), deletion{l.Node, l.lease.Consumer.Name}.Run(ctx)); err != nil {
		return err
	}
	if err := errors.Join(l.Node.Store.EraseOverflow(ctx, l.ID), l.Node.Store.EraseStats(ctx, l.ID)); err != nil {
		return err
	}
	if err := l.Node.Store.EraseState(ctx, l.ID, l.lease.revision); err != nil {
		return err
	}
	if l.loop.Config() != nil {
		l.Report.Log.Info("webhook removed")
	}
	l.phase = stopped
	return nil
}

// close stops at once, and leaves what is unacknowledged to the next owner.
func (l *lifecycle) close() {
	if l.cutOff != nil {
		l.cutOff.Stop()
	}
	if l.skip != nil {
		l.skip.respond(control.Reply{Moving: true})
	}
	l.loop.CutOff()
	l.Consumer.Close()
	if l.subscription != nil {
		_ = l.subscription.Unsubscribe() // fails only when the connection is closed
	}
	l.Tasks.Close()
	l.loop.Close()
	l.Budget.Close()
	l.Node.Errors.Report("pull for webhook "+l.ID, nil)
}
