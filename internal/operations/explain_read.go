package operations

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/kvconfig"
)

const (
	// maxEvents bounds an explanation, for a publisher that gives every job one id.
	maxEvents = 100
	// clockSlack allows for the servers of a cluster, which stamp different streams.
	clockSlack = 5 * time.Second
	// logLag is the most that the attempt log trails a working node.
	logLag = 1500 * time.Millisecond
)

// An explainQuery gathers what the stores know about one target.
type explainQuery struct {
	*Service
	target *target
	// webhook is the one to answer for, or empty. The records of the others are
	// read all the same, since they may remember an event that has left the stream.
	webhook string
	// tenant is the one to answer for, or empty.
	tenant string

	events, log jetstream.StreamInfo
	found       map[string]*eventRecords // by event id
	omitted     int
	malformed   []Malformed
	hooks       map[string]*webhookView    // by webhook id
	summaries   map[string]*summaryRecords // by event id
	bucket      jetstream.StreamInfo
	endpoints   map[kvconfig.EndpointKey]tenantRecords // by webhook and tenant
}

// An eventRecords is what the stores hold of one event.
type eventRecords struct {
	eventID, jobID string
	inStream       bool
	// For an event that has left the stream, these come from a record of one of
	// its deliveries, which may lack the payload. The attempt log has none of them.
	view      event.View
	sequence  uint64
	published time.Time

	firstSeen  time.Time
	deliveries map[deliveryKey]*deliveryRecords
}

func (t *eventRecords) hasEvent() bool { return t.view.JSON() != nil }

// deliveryRecords are the newest records of one event with one webhook.
type deliveryRecords struct {
	waiting, queued *records.Waiting
	letter          *records.DeadLetter
	last, delivered *records.Attempt
	counted         *records.Attempt // by a digest
}

func (q *explainQuery) ordered() []*eventRecords {
	return slices.SortedFunc(maps.Values(q.found), func(a, b *eventRecords) int {
		return cmp.Or(a.firstSeen.Compare(b.firstSeen), cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.eventID, b.eventID))
	})
}

// addMalformed leaves the data out: a message in the stream may hold a payload
// that only the nodes know to be encrypted.
func (q *explainQuery) addMalformed(stored records.Malformed) {
	stored.Data = nil
	if found := malformedOf(stored); len(q.malformed) < maxEvents && !slices.Contains(q.malformed, found) {
		q.malformed = append(q.malformed, found)
	}
}

// complete reports whether the stream has shown every event that can be shown.
func (q *explainQuery) complete() bool {
	t := q.found[q.target.eventID]
	return t != nil && t.inStream || q.omitted > 0 || len(q.found) > 0 && completeSince(q.events).IsZero()
}

// earliest is a time before any record of the events in hand.
func (q *explainQuery) earliest() time.Time {
	events := q.ordered()
	if len(events) == 0 || slices.ContainsFunc(events, func(t *eventRecords) bool { return !t.inStream }) {
		return time.Time{}
	}
	return events[0].published.Add(-clockSlack)
}

// recordsOf returns where a record belongs, or nil when it is not wanted.
func (q *explainQuery) recordsOf(key deliveryKey, eventID, jobKey string, at time.Time) *deliveryRecords {
	t := q.found[eventID]
	if t == nil {
		if !q.target.isOf(eventID, jobKey) || q.omitted > 0 || len(q.found) >= 2*maxEvents {
			return nil
		}
		t = &eventRecords{eventID: eventID, jobID: jobKey, firstSeen: at, deliveries: map[deliveryKey]*deliveryRecords{}}
		q.found[eventID] = t
	}
	if at.Before(t.firstSeen) && !t.inStream {
		t.firstSeen = at
	}
	if t.deliveries[key] == nil {
		t.deliveries[key] = new(deliveryRecords)
	}
	return t.deliveries[key]
}

// fillFromCopy fills in an event that has left the stream from a record's copy.
func (t *eventRecords) fillFromCopy(key records.Key, stored []byte) {
	if t.hasEvent() {
		return
	}
	t.sequence, t.published = key.Sequence, time.Unix(0, key.Published)
	t.view, _ = event.ReadStored(stored) // without a copy, the answers say less
}

func (q *explainQuery) readRecords(ctx context.Context) (err error) {
	search := records.Search{Mentions: q.target.mentions()}
	if q.complete() {
		search.Since = q.earliest()
	} else if err := q.readMalformed(ctx); err != nil {
		return err
	}
	if err := q.readOverflow(ctx, search); err != nil {
		return err
	}
	if err := q.readWaiting(ctx, search); err != nil {
		return err
	}
	for letter, err := range q.store.DeadLetters(ctx, search) {
		if err != nil {
			return err
		}
		if found := q.recordsOf(deliveryKey{letter.Webhook, letter.Key.Destination}, letter.EventID, letter.JobID, time.Unix(0, letter.Key.Published)); found != nil {
			q.found[letter.EventID].fillFromCopy(letter.Key, letter.Event)
			letter.Event, found.letter = nil, &letter
		}
	}

	// A job may also have events that left the stream. Their attempts begin before
	// the stream does; only if there are any is the time in between needed.
	var from time.Time
	if !q.complete() && !q.earliest().IsZero() {
		from = completeSince(q.events).Add(clockSlack)
		if err := q.readLog(ctx, time.Time{}, from); err != nil {
			return err
		}
	}
	if earliest := q.earliest(); earliest.After(from) {
		from = earliest
	}
	return q.readLog(ctx, from, time.Time{})
}

// readMalformed finds the malformed messages that have left the stream.
func (q *explainQuery) readMalformed(ctx context.Context) error {
	for stored, err := range q.store.MalformedEvents(ctx, records.Search{}) {
		if err != nil {
			return err
		}
		if q.target.isIn(stored.Data) {
			q.addMalformed(stored)
		}
	}
	slices.SortFunc(q.malformed, func(a, b Malformed) int { return a.Time.Compare(b.Time) })
	return nil
}

func (q *explainQuery) readOverflow(ctx context.Context, search records.Search) error {
	for entry, err := range q.store.Queued(ctx, search) {
		if err != nil {
			return err
		}
		if found := q.recordsOf(deliveryKey{entry.Webhook, entry.Key.Destination}, entry.EventID, entry.JobID, time.Unix(0, entry.Key.Published)); found != nil {
			q.found[entry.EventID].fillFromCopy(entry.Key, entry.Event)
			found.queued = new(entry.Waiting)
		}
	}
	return nil
}

func (q *explainQuery) readWaiting(ctx context.Context, search records.Search) error {
	ids := map[string]string{}
	for id := range q.hooks {
		ids[records.Token(id)] = id
	}
	for record, err := range q.store.WaitingDeliveries(ctx, search) {
		if err != nil {
			return err
		}
		id := cmp.Or(ids[record.Token], record.Token)
		found := q.recordsOf(deliveryKey{id, record.Key.Destination}, record.EventID, record.JobID, time.Unix(0, record.Key.Published))
		if found == nil {
			continue
		}
		found.waiting = &record.Waiting
		if t := q.found[record.EventID]; !t.hasEvent() {
			stored, _, _ := q.store.WaitingEvent(ctx, id, record.Waiting) // it may have finished meanwhile
			t.fillFromCopy(record.Key, stored)
		}
	}
	return nil
}

func (q *explainQuery) readLog(ctx context.Context, since, until time.Time) (err error) {
	for batch, err := range q.store.Batches(ctx, records.Search{Since: since, Until: until, Mentions: q.target.mentions()}) {
		if err != nil {
			return err
		}
		for attempt, err := range batch.Attempts() {
			if err != nil {
				return err
			}
			if found := q.recordsOf(deliveryKey{batch.Webhook, attempt.Destination}, attempt.EventID, attempt.JobID, attempt.Started()); found != nil {
				found.add(attempt)
			}
		}
	}
	// Read afterwards, the log's start covers whatever aged out meanwhile.
	q.log, err = q.attemptStream.Info(ctx)
	return err
}

func (t *deliveryRecords) add(attempt records.Attempt) {
	if attempt.Outcome == records.Counted {
		t.counted = &attempt
		return
	}
	attempt.Body = ""
	if t.last == nil || attempt.StartedMicros >= t.last.StartedMicros {
		t.last = &attempt
	}
	if attempt.Outcome == records.Delivered && (t.delivered == nil || attempt.StartedMicros >= t.delivered.StartedMicros) {
		t.delivered = &attempt
	}
}

// awaitLog gives the attempt log time to catch up with a delivery that has just
// ended, which would otherwise look like one that left no record.
func (q *explainQuery) awaitLog(ctx context.Context) error {
	for _, t := range q.found {
		for id, hook := range q.hooks {
			if !q.logCovers(t) || !hook.ackedSince(q.log.TimeStamp.Add(-clockSlack)) || !slices.ContainsFunc(q.answers(t, id), isUnrecorded) {
				continue
			}
			if err := wait.For(ctx, logLag); err != nil {
				return err
			}
			return q.readLog(ctx, q.events.TimeStamp.Add(-clockSlack), time.Time{})
		}
	}
	return nil
}

// isUnrecorded is true of the verdicts that rest on the lack of an attempt in the log.
func isUnrecorded(answer Answer) bool {
	return answer.Verdict == Unknown || answer.Verdict == Discarded
}

// logCovers reports whether the attempt log goes back to when an event was published.
func (q *explainQuery) logCovers(t *eventRecords) bool {
	return t.published.After(q.log.Created) && t.published.After(completeSince(q.log))
}
