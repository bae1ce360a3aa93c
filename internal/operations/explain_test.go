package operations_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/text/encoding/unicode"

	"github.com/jethook/jethook/internal/broker/natstest"
	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/records"
)

type verdicts map[string]operations.Verdict

// awaitVerdicts waits until a job's first event has these verdicts, and returns the answers.
func (s *stage) awaitVerdicts(job string, want verdicts) map[string]operations.Answer {
	s.t.Helper()
	answers := map[string]operations.Answer{}
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the last answers were %+v", answers)
		}
	}()
	natstest.Eventually(s.t, fmt.Sprint(want), func() bool {
		got := verdicts{}
		if events := must(s.Explain(s.ctx, job, "", "")).Events; len(events) > 0 {
			for _, answer := range events[0].Webhooks {
				got[answer.Webhook], answers[answer.Webhook] = answer.Verdict, answer
			}
		}
		return maps.Equal(got, want)
	})
	return answers
}

func wantDetail(t *testing.T, answer operations.Answer, text string) {
	t.Helper()
	if !strings.Contains(answer.Detail, text) {
		t.Errorf("%s: got %q, want %q in it", answer.Webhook, answer.Detail, text)
	}
}

func TestExplainFindsIDsHoweverTheyWereWritten(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	const inBody, inHeader, inUTF16 = "0b7d1c52-6a1e-4f0a-9c33-5d2e8f41a7b6", "aabbccdd-6a1e-4f0a-9c33-5d2e8f41a7b6", "wide"
	for _, body := range []string{
		`{"job_id": 7615917337495251231}`, `{"job_id":"caf\u00e9"}`, `{"job_id":"a\/b"}`, `{"job_id":"say \"hi\""}`, `{"job_id":"\u003cx\u003e"}`,
		`{"job\u005fid":"key"}`, `{"job_id":"x1","event_id":"0B7d1C526A1E4F0A9C335D2E8F41A7B6"}`, `{"job_id":"derived"}`,
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"job_id":"wide"}`)),
		`{"job_id":"` + strings.Repeat("long", 100) + `"}`, `{"job_id":"` + strings.Repeat("long", 100) + `er"}`,
		`{"job_id":"decoy","payload":{"job_id":"key","id":"` + inBody + `"}}`,
	} {
		s.publish(body, nil)
	}
	s.publish(`{"job_id":"x2"}`, nats.Header{"nats-msg-id": {strings.ToUpper(inHeader)}})
	derived := must(s.Explain(s.ctx, "derived", "", "")).Events[0].EventID

	for _, id := range []string{"7615917337495251231", "café", "a/b", `say "hi"`, "<x>", "key", inBody, inHeader, inUTF16, derived, strings.Repeat("long", 100)} {
		if got := must(s.Explain(s.ctx, id, "", "")).Events; len(got) != 1 || got[0].JobID != id && got[0].EventID != id {
			t.Errorf("%s gives %+v", id, got)
		}
	}
}

func TestExplainJudgesByTheDocumentOfTheTime(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, id := range []string{"narrowed", "again", "forgotten", "rejected"} {
		s.put(id, "")
	}
	s.put("failing", `,"filter":{"when":"event.payload.amount > 1"}`)
	must(s.js.Publish(s.ctx, "$KV.jethook_webhooks.rejected", []byte(`{"enabled":false}`)))
	must(s.js.Publish(s.ctx, "$KV.jethook_webhooks.never", []byte(`junk`)))
	s.publish(`{"job_id":"j"}`, nil)
	s.put("narrowed", `,"filter":{"queue_names":["other"]}`)
	must(s.Remove(s.ctx, "again"))
	s.put("again", "")
	for n := range 64 {
		s.put("forgotten", fmt.Sprintf(`,"name":"edit %d"`, n))
	}

	answers := s.awaitVerdicts("j", verdicts{
		"narrowed": operations.Backlog, "rejected": operations.Backlog, "failing": operations.Filtered,
		"again": operations.TooEarly, "never": operations.TooEarly, "forgotten": operations.Unknown,
	})
	wantDetail(t, answers["narrowed"], "no node serves")
	wantDetail(t, answers["failing"], "which failed on it")
	wantDetail(t, answers["forgotten"], "aged out of the bucket's history")
}

func TestExplainSaysWhatHasAgedOut(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	running := s.startNode()
	s.put("a", "")
	s.put("other", `,"filter":{"queue_names":["other"]}`)
	s.publish(`{"job_id":"j"}`, nil)
	s.awaitVerdicts("j", verdicts{"a": operations.Delivered, "other": operations.Filtered})

	// Only the log remembers the job's first event, beside one in the stream.
	s.check(s.stream("EVENTS").Purge(s.ctx))
	s.publish(`{"job_id":"j"}`, nil)
	answers := s.awaitVerdicts("j", verdicts{"a": operations.Delivered, "other": operations.Unknown})
	wantDetail(t, answers["other"], "aged out of the stream")
	if got := must(s.Explain(s.ctx, "j", "", "")); len(got.Events) != 2 || got.Events[0].InStream || !got.Events[1].InStream || got.EventsSince == nil {
		t.Errorf("got %+v", got)
	}

	s.awaitDistinct(2)
	running.stop()
	s.check(s.stream("ATTEMPTS").Purge(s.ctx))
	answers = s.awaitVerdicts("j", verdicts{"a": operations.Unknown, "other": operations.Filtered})
	wantDetail(t, answers["a"], "aged out of the log")

	s.check(s.stream("EVENTS").Purge(s.ctx))
	if got := must(s.Explain(s.ctx, "j", "", "")); len(got.Events) != 0 || len(got.Notes) != 2 || !strings.Contains(got.Notes[0], "aged out") {
		t.Errorf("got %+v", got)
	}
}

func TestExplainFollowsADeliveryThroughDropDeathAndReplay(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.startNode()
	s.put("a", "")
	s.put("slow", `,"paused":true`)
	s.answer(http.StatusBadRequest)
	s.publish(`{"job_id":"j"}`, nil)
	s.publish(`{"job_id":"unreadable","priority":"no"}`, nil)
	s.awaitVerdicts("j", verdicts{"a": operations.Dead, "slow": operations.Backlog})
	natstest.Eventually(t, "the malformed event", func() bool { return must(s.Overview(s.ctx)).MalformedEvents == 1 })

	s.check(s.stream("EVENTS").Purge(s.ctx, jetstream.WithPurgeSequence(3)))
	s.awaitVerdicts("j", verdicts{"a": operations.Dead, "slow": operations.Dropped})
	if got := must(s.Explain(s.ctx, "unreadable", "", "")).Malformed; len(got) != 1 || got[0].Sequence != 2 {
		t.Errorf("got the malformed events %+v", got)
	}

	s.answer(http.StatusOK)
	must(s.ReplayDeadLetters(s.ctx, everyLetter, nil))
	must(s.Remove(s.ctx, "slow"))
	wantDetail(t, s.awaitVerdicts("j", verdicts{"a": operations.Delivered})["a"], "as a replay")
	must(s.Remove(s.ctx, "a"))
	s.awaitVerdicts("j", verdicts{"a": operations.Delivered})
}

func TestExplainFindsASummaryInTheOverflowQueue(t *testing.T) {
	s, eventID, summaryID, now := newStage(t), uuid.NewString(), uuid.NewString(), time.Now()
	s.put("h", `,"digest":true`)
	s.publish(`{"job_id":"j","event_id":"`+eventID+`"}`, nil)
	counted := records.Attempt{EventID: eventID, JobID: "j", Outcome: records.Counted, Summary: summaryID, StartedMicros: now.UnixMicro()}
	s.check(s.store.LogAttempts(s.ctx, "h", "node", counted.AppendLine(nil)))
	summary := records.Waiting{Key: records.Key{Sequence: 1, Published: now.UnixNano(), Replay: records.SummaryMark}, EventID: summaryID, Since: now, Size: 2}
	page := records.Page{LaneID: records.LaneID{Webhook: "h", Lane: records.RetryLane}}
	must(s.store.NewPageWriter("h").Append(s.ctx, page, []records.Entry{{Waiting: summary, Event: []byte("{}")}}, func() bool { return true }))
	if answer := must(s.Explain(s.ctx, eventID, "", "")).Events[0].Webhooks[0]; answer.Verdict != operations.Waiting || !strings.Contains(answer.Detail, "overflow queue") {
		t.Errorf("got %+v", answer)
	}
}

func TestExplainCountsEveryEventOfALongStreamAndShowsTheNewest(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	const count = 20_003
	for n := range count {
		must(s.js.PublishAsync("jethook.events.dead.q", []byte(`{"job_id":"cron"}`)))
		if n%1000 == 2 {
			<-s.js.PublishAsyncComplete()
		}
	}
	got := must(s.Explain(s.ctx, "cron", "", ""))
	if len(got.Events) != 100 || got.Omitted != count-100 || got.Events[0].Sequence != count-99 || len(got.Notes) != 1 {
		t.Errorf("got %d events, %d omitted, and the notes %q", len(got.Events), got.Omitted, got.Notes)
	}
}
