package bullmq

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/jethook/jethook/event"
)

// maxTracked bounds each of the two generations of jobs that a translator remembers.
const maxTracked = 100_000

// eventIDs is the UUID namespace of this relay's events. Changing it would make
// receivers take a repeated event for a new one.
var eventIDs = uuid.MustParse("c2f7d1e4-53a9-4c8b-b60d-9e1a74f3285c")

// A translator turns a queue's entries into events. An entry such as "delayed"
// does not say whether an attempt has failed, so it remembers what the earlier
// entries said of each job that has not completed.
type translator struct {
	queue string
	// idScope makes event ids differ between streams.
	idScope        string
	recent, former map[string]*history
	// putOff has the entries that requeued a job without a failure. When one is
	// read again after a rewind, the job may have failed since, or be gone.
	putOff map[entryID]bool
}

// A history is what the stream has said of one job so far.
type history struct {
	// complete is set if it starts with the job's creation, so that failures is exact.
	complete bool
	failures int
	name     string // from "added", since the job may be removed before its later entries are read
	// activeSince is in Unix milliseconds, and 0 unless the job is running.
	activeSince uint64
}

func newTranslator(queue, idScope string) *translator {
	return &translator{queue: queue, idScope: idScope, recent: map[string]*history{}, putOff: map[entryID]bool{}}
}

// reset forgets every job, so that earlier entries can be translated again.
func (t *translator) reset() { t.recent, t.former = map[string]*history{}, nil }

// forgetUpTo takes the last entry that no rewind will publish again.
func (t *translator) forgetUpTo(synced entryID) {
	maps.DeleteFunc(t.putOff, func(id entryID, _ bool) bool { return !synced.before(id) })
}

// translate takes entries in order, each once, with those of their jobs that still exist.
func (t *translator) translate(entries []entry, jobs map[string]*job) (events []event.Event) {
	for i, e := range entries {
		// BullMQ reports a stalled job as "waiting" and then as "stalled".
		beforeStalled := i+1 < len(entries) && entries[i+1].event == "stalled" && entries[i+1].jobID == e.jobID
		if e.jobID == "" || e.event == "waiting" && beforeStalled {
			continue
		}
		found := jobs[e.jobID]
		past, known := t.history(e.jobID)
		if change := t.interpret(e, found, past, known); len(change.types) > 0 {
			e.name = cmp.Or(e.name, past.name)
			events = t.appendEvents(events, e, cmp.Or(found, &job{}), change)
		}
	}
	return events
}

// A transition is what one entry means.
type transition struct {
	types []event.Type
	// attempt is 0 if it is not known.
	attempt  int
	duration *int64
	failure  *event.Error
}

func only(kind event.Type) []event.Type { return []event.Type{kind} }

// interpret updates the job's history. j is nil if the job has been removed.
func (t *translator) interpret(e entry, j *job, past *history, known bool) transition {
	switch e.event {
	case "added":
		*past = history{complete: true, name: e.name}
		return transition{types: only(event.Enqueued)}
	case "active":
		past.activeSince = e.id.millis
		return transition{types: only(event.Started), attempt: past.attempt(0)}
	case "completed":
		t.forget(e.jobID)
		return finished(e, past, cmp.Or(j, &job{}))
	case "failed":
		change := finished(e, past, cmp.Or(j, &job{}))
		*past = history{failures: past.failures + 1} // for a retry by hand
		return change
	case "stalled":
		past.activeSince = 0
		failure := newError("the job stalled: its worker stopped renewing its lock", "", past.attempt(0))
		failure.Type = new("stalled")
		return transition{types: []event.Type{event.Failed, event.Retried}, attempt: past.attempt(0), failure: failure}
	case "waiting", "delayed":
		switch {
		case past.activeSince != 0, e.prev == "active", !known && e.event == "delayed" && j != nil:
			return t.requeued(e, past, j)
		case e.prev == "failed", e.prev == "completed":
			// The job keeps its count of attempts, unless the retry has reset that.
			past.failures = min(max(past.failures, 1), cmp.Or(j, &job{}).AttemptsMade)
			return transition{types: only(event.Retried)}
		}
	case "removed":
		t.forget(e.jobID)
		if e.prev != "completed" && e.prev != "failed" && e.prev != "unknown" {
			return transition{types: only(event.Cancelled)}
		}
	case "waiting-children":
		past.activeSince = 0
	}
	return transition{}
}

func finished(e entry, past *history, j *job) transition {
	change := transition{types: only(event.Completed), attempt: past.attempt(j.AttemptsMade), duration: past.endAttempt(e)}
	if change.duration == nil && j.ProcessedOn > 0 && j.FinishedOn >= j.ProcessedOn {
		change.duration = new(j.FinishedOn - j.ProcessedOn)
	}
	if e.event == "failed" {
		_, stack := j.failure(change.attempt)
		change.types, change.failure = []event.Type{event.Failed, event.Dead}, newError(e.failedReason, stack, change.attempt)
	}
	return change
}

// requeued interprets a running job's return to the queue. That follows an error,
// but also a rate limit or moveToDelayed, and only the job's count tells which.
func (t *translator) requeued(e entry, past *history, j *job) transition {
	duration := past.endAttempt(e)
	if t.putOff[e.id] || j != nil && j.retries() <= past.failures {
		t.putOff[e.id] = true
		return transition{}
	}
	if j == nil {
		past.complete = false
		return transition{types: only(event.Retried)}
	}
	past.failures++
	attempt := past.failures
	if !past.complete {
		attempt = j.retries()
	}
	message, stack := j.failure(attempt)
	return transition{[]event.Type{event.Failed, event.Retried}, attempt, duration, newError(message, stack, attempt)}
}

func (t *translator) appendEvents(events []event.Event, e entry, j *job, change transition) []event.Event {
	metadata := map[string]string{}
	if name := cmp.Or(e.name, j.Name); name != "" {
		metadata["name"] = name
	}
	if change.attempt > 0 {
		metadata["attempt"] = strconv.Itoa(change.attempt)
	}
	if j.Priority > 0 {
		metadata["priority"] = strconv.Itoa(j.Priority)
	}
	if j.truncatedKey != "" {
		metadata[j.truncatedKey] = j.truncatedNote
	}
	for _, kind := range change.types {
		events = append(events, event.Event{
			ID:               uuid.NewSHA1(eventIDs, []byte(t.idScope+" "+e.id.String()+" "+string(kind))).String(),
			JobID:            t.queue + ":" + e.jobID,
			Queue:            t.queue,
			Type:             kind,
			Priority:         j.priority(),
			Timestamp:        time.UnixMilli(int64(e.id.millis)),
			ProcessingTimeMS: change.duration,
			Error:            change.failure,
			Payload:          json.RawMessage(j.Data),
			Metadata:         metadata,
		})
	}
	return events
}

// history returns a job's history, which is empty if the job is not known. The
// jobs that have been silent for longest are forgotten when there are too many.
func (t *translator) history(jobID string) (_ *history, known bool) {
	if past := t.recent[jobID]; past != nil {
		return past, true
	}
	past, known := t.former[jobID]
	if !known {
		past = new(history)
	}
	if len(t.recent) == maxTracked {
		t.former, t.recent = t.recent, map[string]*history{}
	}
	t.recent[jobID] = past
	return past, known
}

func (t *translator) forget(jobID string) {
	delete(t.recent, jobID)
	delete(t.former, jobID)
}

// attempt returns the number of the present attempt, or otherwise if that is not known.
func (h *history) attempt(otherwise int) int {
	if h.complete {
		return h.failures + 1
	}
	return otherwise
}

// endAttempt returns how many milliseconds the job ran, or nil if its start was not seen.
func (h *history) endAttempt(e entry) *int64 {
	since := h.activeSince
	if h.activeSince = 0; since == 0 {
		return nil
	}
	return new(int64(e.id.millis - since))
}
