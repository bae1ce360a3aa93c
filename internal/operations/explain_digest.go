package operations

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
)

// summaryRecords is what the stores hold of a summary that counts one of the events.
type summaryRecords struct {
	deliveryRecords
	counting bool // it is still taking events
}

var summaryJobID = regexp.MustCompile("^" + event.SummaryJobID("[0-9a-f]{24}") + "$")

// isSummary reports whether a digest made the event, which was then never in the stream.
func (t *eventRecords) isSummary() bool { return !t.inStream && summaryJobID.MatchString(t.jobID) }

// readSummaries reads the stores in the order in which a summary passes through them.
func (q *explainQuery) readSummaries(ctx context.Context) error {
	q.summaries = map[string]*summaryRecords{}
	webhooks := map[string]bool{}
	for _, t := range q.found {
		for key, found := range t.deliveries {
			if found.counted != nil {
				q.summaries[found.counted.Summary], webhooks[key.webhook] = new(summaryRecords), true
			}
		}
	}
	search := records.Search{Since: q.earliest(), Mentions: slices.Collect(maps.Keys(q.summaries))}
	for search.Webhook = range webhooks {
		for _, read := range []func(context.Context, records.Search) error{q.readTallies, q.readStoredSummaries, q.readSummaryAttempts} {
			if err := read(ctx, search); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *explainQuery) readTallies(ctx context.Context, search records.Search) error {
	list, err := q.store.ListWaiting(ctx, search.Webhook, slices.Values([]records.Key{}))
	if err != nil {
		return err
	}
	groups, err := q.store.ReadDigestGroups(ctx, list)
	for _, group := range groups {
		if group.Tally != nil && q.summaries[group.Tally.ID] != nil {
			q.summaries[group.Tally.ID].counting = true
		}
	}
	return err
}

func (q *explainQuery) readStoredSummaries(ctx context.Context, search records.Search) error {
	for entry, err := range q.store.Queued(ctx, search) {
		if err != nil {
			return err
		}
		if summary := q.summaries[entry.EventID]; summary != nil {
			summary.queued = new(entry.Waiting)
		}
	}
	for record, err := range q.store.WaitingDeliveries(ctx, search) {
		if err != nil {
			return err
		}
		if summary := q.summaries[record.EventID]; summary != nil {
			summary.waiting = &record.Waiting
		}
	}
	for letter, err := range q.store.DeadLetters(ctx, search) {
		if err != nil {
			return err
		}
		if summary := q.summaries[letter.EventID]; summary != nil {
			summary.letter = &letter
		}
	}
	return nil
}

func (q *explainQuery) readSummaryAttempts(ctx context.Context, search records.Search) error {
	for batch, err := range q.store.Batches(ctx, search) {
		if err != nil {
			return err
		}
		for attempt, err := range batch.Attempts() {
			if err != nil {
				return err
			}
			if summary := q.summaries[attempt.EventID]; summary != nil {
				summary.add(attempt)
			}
		}
	}
	return nil
}

// answerForCounted gives an event the outcome of its summary.
func (q *explainQuery) answerForCounted(counted *records.Attempt, id string) Answer {
	var answer Answer
	switch summary := q.summaries[counted.Summary]; {
	case summary != nil && summary.hasAttemptOrRecord():
		if answer = summary.answer(id, &eventRecords{eventID: counted.Summary, firstSeen: counted.Started()}, q.hooks[id]); answer.Verdict == Delivered {
			answer.Verdict = Summarized
		}
	case summary != nil && summary.counting:
		answer = Answer{Verdict: Waiting, Detail: "it goes out at the end of its interval"}
	default:
		answer = unknown("its end is not in the attempt log, which trails by a second")
	}
	answer.Summary = counted.Summary
	answer.Detail = fmt.Sprintf("counted at %s for the summary %s: %s", formatTime(counted.Started()), counted.Summary, answer.Detail)
	return answer
}

func (found *deliveryRecords) hasAttemptOrRecord() bool {
	return found.waiting != nil || found.queued != nil || found.letter != nil || found.last != nil
}
