// Package report tells operators what happens to one webhook: in counters, log
// lines, notices, the attempt log and stored statistics. The webhook's goroutine
// owns a Reporter.
package report

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// DurationBounds are the upper bounds, in seconds, of the histogram of attempts.
var DurationBounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// A Reporter counts and announces what happens to a webhook.
type Reporter struct {
	Counters records.Counters
	Attempts AttemptLog
	Log      *slog.Logger

	node      *node.Node
	id        string
	recent    records.Recent
	durations [len(DurationBounds) + 1]uint64
	condition records.Condition
	lastError string // of storage
	changed   bool   // since the statistics were last published

	lastFailure string // the error of the last attempt that failed
	// outage is set from when the webhook is down or gone until it delivers again.
	outage *records.Outage

	failures, storageErrors, filterErrors, drops, deadLetters, malformed sampler
}

// New returns a reporter that has counted nothing.
func New(node *node.Node, id string) *Reporter {
	return &Reporter{node: node, id: id, Log: node.Log.With("webhook", id)}
}

// Stats returns the statistics that the reporter keeps.
func (r *Reporter) Stats() records.Stats {
	return records.Stats{Counters: r.Counters, Recent: slices.Clone(r.recent), Outage: r.outage}
}

// Touch notes that the statistics have changed in a way that the reporter does not see.
func (r *Reporter) Touch() { r.changed = true }

// Attempt counts and logs an attempt.
func (r *Reporter) Attempt(attempt *records.Attempt, ended time.Time, tasks *async.Tasks) {
	seconds := attempt.Duration().Seconds()
	r.Counters.TotalAttempts++
	r.Counters.ResponseSeconds += seconds
	if attempt.Outcome == records.Delivered {
		r.Counters.SuccessfulDeliveries++
		r.Counters.LastSuccessAt = ended
	} else {
		r.Counters.FailedAttempts++
		r.Counters.LastFailureAt, r.lastFailure = ended, attempt.Error
	}
	r.recent.Add(attempt.Outcome == records.Delivered, ended)
	bucket, _ := slices.BinarySearch(DurationBounds[:], seconds)
	r.durations[bucket]++
	r.changed = true
	if r.Attempts.add(attempt) {
		r.FlushAttempts(tasks)
	}
	r.logAttempt(attempt)
}

// Counted counts and logs an event that a digest has counted for a summary.
func (r *Reporter) Counted(view event.View, summary string, tasks *async.Tasks) {
	r.Counters.DigestedEvents++
	r.changed = true
	line := records.Attempt{
		EventID: view.ID(), JobID: records.JobKey(view.JobID()), StartedMicros: time.Now().UnixMicro(), Outcome: records.Counted, Summary: summary,
	}
	if r.Attempts.add(&line) {
		r.FlushAttempts(tasks)
	}
}

func (r *Reporter) logAttempt(attempt *records.Attempt) {
	level, message, count := slog.LevelInfo, "delivered", uint64(1)
	if attempt.Outcome != records.Delivered {
		level, message = slog.LevelWarn, "attempt failed"
	}
	if !r.node.Settings.LogDeliveries {
		if attempt.Outcome == records.Delivered {
			return
		}
		count = r.failures.add(1)
		if count == 0 {
			return
		}
	}
	attributes := []slog.Attr{
		slog.String("event_id", attempt.EventID), slog.Int("attempt", attempt.Number),
		slog.Int("status_code", attempt.StatusCode), slog.Duration("duration", attempt.Duration()),
	}
	if attempt.Error != "" {
		attributes = append(attributes, slog.String("error", attempt.Error), slog.Uint64("count", count))
	}
	if attempt.TraceID != "" {
		attributes = append(attributes, slog.String("trace_id", attempt.TraceID))
	}
	r.Log.LogAttrs(context.Background(), level, message, attributes...)
}

// Rejected reports a document that is not put in force.
func (r *Reporter) Rejected(why string) {
	r.Log.Error("document rejected; the last good one stays in force", "error", why)
	r.notify(notice{Kind: "rejected", Webhook: r.id, Error: why})
}

// Dropped counts events that were lost unsent.
func (r *Reporter) Dropped(count uint64) {
	if count == 0 {
		return
	}
	r.Counters.DroppedEvents += count
	r.Counters.LastDropAt = time.Now()
	r.changed = true
	r.notify(notice{Kind: "dropped", Webhook: r.id, Count: count})
	if count := r.drops.add(count); count > 0 {
		r.Log.Warn("events left the stream unread and are dropped", "count", count, "dropped_events", r.Counters.DroppedEvents)
	}
}

// DroppedForCustomer counts an event that waited too long for one customer, which needs no attention.
func (r *Reporter) DroppedForCustomer() {
	r.Counters.DroppedEvents++
	r.changed = true
}

// Skipped counts a delivery that an operator discarded.
func (r *Reporter) Skipped() {
	r.Counters.SkippedEvents++
	r.changed = true
}

// DeadLetter counts a letter that is stored, and reports those that made room for it.
func (r *Reporter) DeadLetter(letter *records.DeadLetter, evictions []records.Eviction) {
	r.Counters.FailedDeliveries++
	r.changed = true
	if count := r.deadLetters.add(1); count > 0 {
		r.Log.Warn("dead letter", "event_id", letter.EventID, "reason", letter.Reason, "attempts", letter.Attempts, "count", count)
	}
	for _, eviction := range evictions {
		if !eviction.OfCustomer {
			r.node.Evicted.Add(eviction.Letters)
		}
		r.node.Log.Warn("the oldest dead letters were pushed out by a size limit", "webhook", eviction.Webhook, "count", eviction.Letters)
		r.notify(notice{Kind: "evicted", Webhook: eviction.Webhook, Count: eviction.Letters})
	}
}

// StorageError reports a request to NATS that failed.
func (r *Reporter) StorageError(err error) {
	r.lastError, r.changed = err.Error(), true
	if count := r.storageErrors.add(1); count > 0 {
		r.Log.Error("NATS refused or did not answer; nothing is acknowledged until it does", "error", err, "count", count)
	}
}

// LastStorageError is the text of the latest StorageError.
func (r *Reporter) LastStorageError() string { return r.lastError }

// FilterError counts an event on which filter.when failed.
func (r *Reporter) FilterError(view event.View, err error) {
	r.Counters.FilterErrors++
	r.Counters.LastFilterErrorAt = time.Now()
	r.changed = true
	if count := r.filterErrors.add(1); count > 0 {
		r.Log.Warn("filter.when failed, so the event does not match", "event_id", view.ID(), "error", err, "count", count)
	}
}

// Malformed counts a malformed event that this webhook was the first to store.
func (r *Reporter) Malformed(malformed *records.Malformed) {
	r.node.Malformed.Add(1)
	if count := r.malformed.add(1); count > 0 {
		r.node.Log.Warn("malformed event; see `dispatcher dead list --malformed`",
			"subject", malformed.Subject, "sequence", malformed.Key.Sequence, "error", malformed.Cause, "count", count)
	}
}

// A sampler lets one kind of line into the log twice a minute.
type sampler struct {
	next     int64 // in Unix nanoseconds
	unlogged uint64
}

// add adds to the count, and returns it when a line is due, or else 0.
func (s *sampler) add(count uint64) uint64 {
	s.unlogged += count
	now := time.Now()
	if now.UnixNano() < s.next {
		return 0
	}
	count, s.unlogged, s.next = s.unlogged, 0, now.Add(30*time.Second).UnixNano()
	return count
}
