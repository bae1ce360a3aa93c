package operations

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// answerWithoutRecord works out from documents what became of an event with one webhook.
func (q *explainQuery) answerWithoutRecord(t *eventRecords, hook *webhookView) Answer {
	if !t.hasEvent() {
		return unknown("the event has aged out of the stream, and this webhook has no record of it, so nothing tells whether it matched")
	}

	history, whole := q.sinceCreated(hook, t.published)
	rule := hook.ruleFor(t, history)
	switch first := slices.IndexFunc(history, func(entry revision) bool { return entry.rule != nil }); {
	case rule != nil:
		return q.answerByRule(t, hook, rule)
	case !whole:
		return unknown("the document of that time has aged out of the bucket's history, and there is no record of a delivery")
	case first < 0:
		return Answer{Verdict: TooEarly, Detail: "the webhook has never had a valid document"}
	default:
		return Answer{Verdict: TooEarly, Detail: "published before the webhook was created at " + formatTime(history[first].Stored)}
	}
}

func unknown(format string, args ...any) Answer {
	return Answer{Verdict: Unknown, Detail: fmt.Sprintf(format, args...)}
}

func (q *explainQuery) answerByRule(t *eventRecords, hook *webhookView, rule *rule) Answer {
	document := "the document in force then"
	if rule.revision > 0 {
		document = fmt.Sprintf("revision %d", rule.revision)
	}
	matcher, err := rule.matcher()
	if !rule.enabled && (err != nil || matcher.Refusal(t.view) == "") {
		return Answer{Verdict: Disabled, Revision: rule.revision, Detail: "skipped: the webhook was disabled by " + document}
	}
	if err != nil {
		return unknown("this build cannot read the filter of %s: %v", document, err)
	}
	if !t.inStream && rule.filter.Match(t.view) && rule.readsPayload() {
		return unknown("filter.when reads the payload, which has aged out of the stream, and there is no record of a delivery")
	}
	if key := matcher.Refusal(t.view); key != "" {
		answer := Answer{Verdict: Filtered, RefusedBy: key, Revision: rule.revision, Detail: "refused by filter." + key + " of " + document}
		if _, err := matcher.Match(t.view); err != nil {
			answer.Detail += ", which failed on it: " + err.Error()
		}
		return answer
	}
	if hook.Webhook != nil && hook.Webhook.Excludes(t.view) {
		return Answer{Verdict: Filtered, RefusedBy: "event_types", Revision: rule.revision, Detail: "a notice never goes to a customer, or to the webhook that it is about"}
	}
	answer, nowhere := q.withoutDestination(t, hook, rule)
	if !nowhere {
		answer = q.answerForMatch(t, hook, rule)
	}
	answer.Revision = rule.revision
	return answer
}

// answerForMatch is for an event that the webhook should get, and has no record of.
func (q *explainQuery) answerForMatch(t *eventRecords, hook *webhookView, rule *rule) Answer {
	switch unread := hook.unread(t, rule); {
	case t.inStream && hook.skips(t.published) && (unread || q.logCovers(t)):
		return hook.skipped()
	case t.inStream && unread:
		return Answer{Verdict: Backlog, Detail: "still in the backlog" + hook.blockedBy()}
	case t.inStream && hook.unacknowledged(t) && q.logCovers(t):
		return Answer{Verdict: Pending, Detail: "taken by a node, and no attempt is logged yet" + hook.blockedBy()}
	case !q.logCovers(t):
		return unknown("it matches, but any attempts have aged out of the log; there is no dead letter, and nothing waits")
	case hook.skips(t.published) && hook.Status.DroppedEvents == 0:
		return hook.skipped()
	case !t.inStream && (unread || hook.Status.DroppedEvents > 0):
		return Answer{Verdict: Dropped, Detail: "it matches, but left the full stream before it was sent"}
	case rule.readsPayload():
		return unknown("no attempt is logged; filter.when matches the stored payload, but a node does not read one that is encrypted or too large")
	default:
		return unknown("it matches and is no longer pending, but no attempt is logged; a node that crashes loses its last second of the log")
	}
}

func (found *deliveryRecords) answer(id string, t *eventRecords, hook *webhookView) Answer {
	letter, last, delivered := found.letter, found.last, found.delivered
	var answer Answer
	switch {
	case found.waiting != nil && (delivered == nil || delivered.Started().Before(found.waiting.Since)):
		answer = waitingAnswer(found.waiting)
		answer.Detail += hook.blockedBy()
	case letter != nil && (delivered == nil || delivered.Started().Before(letter.Time)):
		answer = Answer{
			Verdict: Dead, Time: records.Optional(letter.Time), Attempts: letter.Attempts, StatusCode: letter.Last.StatusCode,
			Reason: string(letter.Reason), DeadLetter: letter.Sequence,
			Detail: fmt.Sprintf("dead at %s: %s%s; run: dispatcher dead replay %s --event %s",
				formatTime(letter.Time), letter.Reason, after(letter.Attempts, letter.Last), id, t.eventID),
		}
	case delivered != nil:
		answer = attemptAnswer(Delivered, delivered)
		answer.Detail = fmt.Sprintf("delivered at %s on attempt %d, with status %d", formatTime(delivered.Started()), delivered.Number, delivered.StatusCode)
		if delivered.Batch > 1 {
			answer.Detail += fmt.Sprintf(", in a batch of %d", delivered.Batch)
		}
		if delivered.Replay {
			answer.Detail += ", as a replay"
		}
		return answer
	// A page of the overflow queue outlives the deliveries that have left it, so their end comes first.
	case found.queued != nil && !hook.skips(found.queued.Began()) && (last == nil || last.Outcome != records.Dead):
		answer = waitingAnswer(found.queued)
		answer.Detail = "in the overflow queue, " + answer.Detail + hook.blockedBy()
	case last == nil, last.Outcome != records.Dead && hook.skips(t.firstSeen):
		answer = hook.skipped()
	case last.Outcome == records.Dead:
		answer = attemptAnswer(Dead, last)
		answer.Detail = fmt.Sprintf("dead at %s%s; its dead letter was purged, has aged out, or is being replayed",
			formatTime(last.Started()), after(last.Number, last.Response))
	default:
		answer = attemptAnswer(Unknown, last)
		answer.Detail = fmt.Sprintf("it was to be retried%s, but no longer waits, and no end is recorded", after(last.Number, last.Response))
	}
	if delivered != nil {
		answer.Detail = fmt.Sprintf("delivered at %s; a later try is %s", formatTime(delivered.Started()), answer.Detail)
	}
	return answer
}

func waitingAnswer(waiting *records.Waiting) Answer {
	answer := Answer{Verdict: Waiting, Time: records.Optional(wait.Later(waiting.Due, waiting.Since)), Attempts: waiting.Attempts, StatusCode: waiting.Last.StatusCode}
	answer.Detail = "waiting for its turn since " + formatTime(waiting.Since)
	if waiting.Attempts > 0 {
		answer.Detail = "waiting until " + formatTime(waiting.Due) + after(waiting.Attempts, waiting.Last)
	}
	return answer
}

func attemptAnswer(verdict Verdict, attempt *records.Attempt) Answer {
	return Answer{Verdict: verdict, Time: records.Optional(attempt.Started()), Attempts: attempt.Number, StatusCode: attempt.StatusCode}
}

// after words the last attempt, as the end of a sentence.
func after(attempts int, last records.Response) string {
	if attempts == 0 {
		return " before any attempt"
	}
	return fmt.Sprintf(" after attempt %d (%s)", attempts, cmp.Or(last.Error, fmt.Sprintf("status %d", last.StatusCode)))
}
