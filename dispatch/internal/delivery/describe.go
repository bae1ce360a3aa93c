package delivery

import (
	"time"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// Describe fills in the statistics that the loop knows, and reports whether
// storage fails. The health of customers' endpoints is theirs, and is left out.
func Describe(c *Controller, stats *records.Stats, now time.Time) (storageFails bool) {
	own, queues := c.targets.own, c.queues.totals()
	stats.Pending, stats.Overflow = c.pending.count+c.incoming+len(c.unsorted)+c.digester.Pending(), uint64(queues.count)
	if c.config == nil {
		return c.StorageFails()
	}
	if c.config.Err != nil {
		stats.ConfigError = c.config.Err.Error()
	}
	stats.Skipping = c.skipping() || !c.ages.skip.Before.IsZero() && !queues.oldest.IsZero() && queues.oldest.Before(c.ages.skip.Before)
	if !c.config.many {
		health := own.Health()
		stats.Health.DownSince, stats.Health.Gone, stats.Health.HeldUntil = health.DownSince, health.Gone, health.HeldUntil
		stats.FailingSince, stats.LastError = health.FailingSince, own.lastError
		stats.Oldest = wait.Sooner(c.pending.oldest(), queues.oldest)
		wantsRoom := own.queue != nil || c.rescue.needed(c.Consumer.Backlog(), c.config.exactBacklog)
		stats.OverflowFull = wantsRoom && c.storesOverflow() && c.overflowFull(own)
	} else if c.targets.RateLimited(now) {
		stats.Oldest = oldestOfHealthy(c.Loop, now)
	}
	storageFails = c.StorageFails() || queues.failing
	stats.BlockedBy = blockedBy(c.Loop, storageFails || stats.OverflowFull, now)
	stats.OverflowFull = stats.OverflowFull || now.Sub(c.queues.lastFull) < time.Minute // which blocks no other customer
	return storageFails
}

// oldestOfHealthy dates what waits for the webhook's own rate limit, and not for a customer.
func oldestOfHealthy(l *Loop, now time.Time) (oldest time.Time) {
	for d := range l.pending.all {
		if !d.IsReplay() && !d.target.stalled(now) {
			oldest = wait.Sooner(oldest, d.began())
		}
	}
	return oldest
}

func blockedBy(l *Loop, storage bool, now time.Time) records.Blocker {
	own := l.targets.own
	unread := l.Consumer.Backlog() > 0 || own.queue != nil && own.queue.unread.Len() > 0
	switch {
	case storage, unread && l.Budget.Storage.Room() <= 0:
		return records.ByStorage
	case l.config.IsPaused(), now.Before(own.Health().HeldUntil):
		return records.ByPause
	case l.pending.count > 0 && (l.targets.RateLimited(now) || own.Throttled(now)):
		return records.ByRateLimit
	case unread && l.Sends() && l.room(now) <= 0:
		return records.ByPendingLimit
	default:
		return ""
	}
}
