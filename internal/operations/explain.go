package operations

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// An Explanation says what became of a job's events, or of one event.
type Explanation struct {
	ID string `json:"id"`
	// Events has the oldest first. It holds the newest 100, and Omitted counts the rest.
	Events  []Story `json:"events"`
	Omitted int     `json:"omitted"`
	// Malformed lists the messages that name the id and are not events. No webhook gets those.
	Malformed []Malformed `json:"malformed"`
	// EventsSince and AttemptsSince say how far back the stream and the attempt
	// log reach. Each is null while its store holds all that it ever had.
	EventsSince   *time.Time `json:"events_since"`
	AttemptsSince *time.Time `json:"attempts_since"`
	// Notes are sentences about what the stores cannot tell.
	Notes []string `json:"notes"`
}

// A Story is one event, and its outcome for each webhook.
type Story struct {
	EventID string `json:"event_id"`
	JobID   string `json:"job_id"`
	// InStream is false for an event that only records of its deliveries remember.
	// The next four fields may then be empty.
	InStream  bool       `json:"in_stream"`
	EventType event.Type `json:"event_type"`
	QueueName string     `json:"queue_name"`
	Sequence  uint64     `json:"sequence"`
	Published *time.Time `json:"published"`
	// IsSummary marks an event that a webhook's digest made, and that was never in the stream.
	IsSummary bool `json:"is_summary,omitempty"`
	// Webhooks has an answer for each, in order of id, and for removed ones that left a
	// record. One with many destinations has an answer for each that got the event.
	Webhooks []Answer `json:"webhooks"`
}

// A Verdict is an event's outcome for one webhook, in a word.
type Verdict string

// The verdicts.
const (
	Delivered  Verdict = "delivered"
	Summarized Verdict = "summarized" // counted for a summary, which was delivered
	Waiting    Verdict = "waiting"    // stored, for a retry or its turn, or in the overflow queue
	Pending    Verdict = "pending"    // taken by a node, with no attempt logged yet
	Backlog    Verdict = "backlog"    // not taken from the stream yet
	Dead       Verdict = "dead"       // ended without success
	Filtered   Verdict = "filtered"   // refused by the filter in force when it was published
	Disabled   Verdict = "disabled"   // published while the webhook was disabled
	TooEarly   Verdict = "too_early"  // published before the webhook existed
	Dropped    Verdict = "dropped"    // left the stream unread
	Discarded  Verdict = "skipped"    // by `hook skip`
	Unknown    Verdict = "unknown"    // the stores cannot tell
)

// An Answer is an event's outcome for one webhook.
type Answer struct {
	Webhook string `json:"webhook"`
	Recipient
	Verdict Verdict `json:"verdict"`
	// Detail is the whole answer as a sentence.
	Detail string `json:"detail"`
	// Time is when it was delivered or died, or when it is due.
	Time       *time.Time `json:"time,omitempty"`
	Attempts   int        `json:"attempts,omitempty"`
	StatusCode int        `json:"status_code,omitempty"`
	// Reason is a dead letter's, and DeadLetter its sequence while it is stored.
	Reason     string `json:"reason,omitempty"`
	DeadLetter uint64 `json:"dead_letter,omitempty"`
	// RefusedBy is the key of the filter, and Revision the document that filtered the event.
	RefusedBy string `json:"refused_by,omitempty"`
	Revision  uint64 `json:"revision,omitempty"`
	// Summary is the event id of the summary that counts the event. The other fields are then the summary's.
	Summary string `json:"summary,omitempty"`
}

// Explain finds the events of a job, or one event, and answers for one webhook,
// or for all when ref is empty. It reads the whole stream. An id that no store
// knows gives an Explanation with no Events, and no error. A tenant that is not
// empty leaves out the answers for the others.
func (s *Service) Explain(ctx context.Context, id, ref, tenant string) (_ Explanation, err error) {
	if id == "" {
		return Explanation{}, refuse(ErrInvalid, "give a job's id or an event's id")
	}
	if s, err = s.underFleetRules(ctx); err != nil {
		return Explanation{}, err
	}
	q := &explainQuery{Service: s, target: newTarget(id), tenant: tenant, found: map[string]*eventRecords{}}
	if ref != "" {
		if q.webhook, err = s.Find(ctx, ref); err != nil {
			return Explanation{}, err
		}
	}
	// Each webhook's progress is read before its records, so that a delivery
	// which moves on meanwhile is seen at one of its steps.
	for _, read := range []func(context.Context) error{q.readEvents, q.readWebhooks, q.readRecords, q.readHistories, q.readEndpoints, q.awaitLog, q.readSummaries} {
		if err := read(ctx); err != nil {
			return Explanation{}, err
		}
	}
	return q.explanation(), nil
}

func (q *explainQuery) explanation() Explanation {
	result := Explanation{
		ID: q.target.id, Events: []Story{}, Omitted: q.omitted, Malformed: orEmpty(q.malformed), Notes: []string{},
		EventsSince: records.Optional(completeSince(q.events)), AttemptsSince: records.Optional(completeSince(q.log)),
	}
	for _, t := range q.ordered() {
		result.Events = append(result.Events, q.story(t))
	}
	note := func(holds bool, text string) {
		if holds {
			result.Notes = append(result.Notes, text)
		}
	}
	unseen := len(result.Events) == 0 && len(result.Malformed) == 0
	note(q.omitted > 0, fmt.Sprintf("Only the newest %d events are shown; ask for an older one by its event id.", maxEvents))
	note(unseen && result.EventsSince == nil,
		"No event with this id was published since the stream was created at "+formatTime(q.events.Created)+".")
	note(result.EventsSince != nil && !q.complete(),
		"The stream reaches back to "+formatTime(completeSince(q.events))+". An earlier event has aged out, and is only known if a record of its delivery remains.")
	note(result.AttemptsSince != nil && !q.complete(),
		"The attempt log reaches back to "+formatTime(completeSince(q.log))+".")
	return result
}

func (q *explainQuery) story(t *eventRecords) Story {
	story := Story{
		EventID: t.eventID, JobID: t.jobID, InStream: t.inStream,
		Sequence: t.sequence, Published: records.Optional(t.published), Webhooks: []Answer{},
	}
	if t.hasEvent() {
		story.EventType, story.QueueName = t.view.Type(), t.view.Queue()
	}
	if story.IsSummary = t.isSummary(); story.IsSummary {
		story.Sequence = 0
	}
	ids := slices.Collect(maps.Keys(q.hooks))
	for key := range t.deliveries {
		ids = append(ids, key.webhook)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if q.webhook != "" && id != q.webhook || t.isSummary() && len(t.destinationsOf(id)) == 0 {
			continue
		}
		story.Webhooks = append(story.Webhooks, q.answers(t, id)...)
	}
	return story
}
