package operations_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

func TestSaveKeepsHiddenValuesAndRefusesAMovedRevision(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.put("a", `,"secret":"sesame","name":"old"`)
	loaded := must(s.Webhook(s.ctx, "old"))
	if strings.Contains(string(must(json.Marshal(loaded))), "sesame") {
		t.Fatalf("the secret shows in %s", loaded.Document)
	}
	edited := []byte(strings.Replace(string(loaded.Document), `"old"`, `"new"`, 1))
	saved := must(s.Save(s.ctx, "a", edited, loaded.Revision))
	if stored := string(must(s.Reveal(s.ctx, "new"))); saved.Action != operations.Updated || !strings.Contains(stored, "sesame") {
		t.Errorf("got %+v and %s", saved, stored)
	}

	_, err := s.Save(s.ctx, "a", edited, loaded.Revision)
	wantRefusal(t, err, operations.ErrConflict, "was changed since revision 1")
	_, err = s.Save(s.ctx, "a", edited, 0)
	wantRefusal(t, err, operations.ErrConflict, "exists already")
	must(s.Remove(s.ctx, "a"))
	_, err = s.Save(s.ctx, "a", edited, saved.Revision)
	wantRefusal(t, err, operations.ErrConflict, "was removed")
	review := must(s.Review(s.ctx, operations.Draft{ID: "a", Document: edited}, operations.EventSource{}))
	if faults := review.Faults; len(faults) != 1 || faults[0].Key != "secret" {
		t.Errorf("a removed webhook's secret came back: %v", faults)
	}
	if again := must(s.Save(s.ctx, "a", s.webhook("a", "").Document(), 0)); again.Action != operations.Created || again.InForce {
		t.Errorf("got %+v, want it created with no node", again)
	}
}

func TestAPlanSeesAKeyThatOnlyTurnsAFeatureOn(t *testing.T) {
	s := newStage(t)
	s.put("h", "")
	for key, more := range map[string]string{"batch": `,"batch":{}`, "digest": `,"digest":true`} {
		step := must(s.Plan(s.ctx, []kvconfig.Webhook{s.webhook("h", more)}, false))[0]
		if step.Action != operations.Updated || len(step.Differences) != 1 || step.Differences[0].Key != key {
			t.Errorf("%s: %+v", key, step)
		}
	}
}

func TestAReviewWarnsOfARemovedSecret(t *testing.T) {
	s := newStage(t)
	s.put("h", `,"secret":"s3"`)
	review := must(s.Review(s.ctx, operations.Draft{ID: "h", Document: []byte(`{"url":"` + s.url + `"}`)}, operations.EventSource{}))
	if len(review.Warnings) != 1 || !strings.Contains(review.Warnings[0], "no longer signed") {
		t.Errorf("warnings: %q", review.Warnings)
	}
}

func TestADocumentThatAnOldNodeWouldMisreadIsRefusedBesideOne(t *testing.T) {
	s := newStage(t)
	const placeholder = `,"headers":{"X-Job":"{{event.job_id}}"}`
	revision := must(s.store.Heartbeat(s.ctx, records.Node{ID: "old"}, 0)) // with no protocol, as 0.1.0 writes it
	_, err := s.Put(s.ctx, []kvconfig.Webhook{s.webhook("h", placeholder)}, nil)
	wantRefusal(t, err, operations.ErrConflict, "would misread headers.X-Job")
	s.check(s.store.EraseNode(s.ctx, "old", revision))
	s.put("h", placeholder)
}

func TestPreviewsAndReplaysFollowTheFleetsRulesOnPayloads(t *testing.T) {
	s, start := newStage(t), time.Now().Add(-time.Minute)
	s.put("h", `,"filter":{"include_payload":true,"when":"event.payload != null"}`)
	s.publish(`{"job_id":"large","payload":"`+strings.Repeat("x", 100<<10)+`"}`, nil)
	for _, c := range []struct {
		rules   records.Rules
		matches int
	}{{records.Rules{MaxPayloadSize: 256 << 10}, 1}, {records.Rules{MaxPayloadSize: 256 << 10, EncryptedQueues: []string{"q"}}, 0}} {
		must(s.store.Heartbeat(s.ctx, records.Node{ID: fmt.Sprint("node", c.matches), Protocol: records.Protocol, Rules: &c.rules}, 0))
		count := must(s.CountEvents(s.ctx, operations.EventQuery{Webhook: "h", Since: start}))
		preview := must(s.Preview(s.ctx, s.webhook("h", `,"filter":{"include_payload":true}`), operations.EventSource{Sequence: 1}))
		if shown := strings.Contains(preview.Body, "xxx"); count.Total != c.matches || shown != (c.matches > 0) {
			t.Errorf("%+v: %d would be replayed, and the preview shows the payload: %t", c.rules, count.Total, shown)
		}
	}
}

func TestConcurrentEditsNeverOverwriteEachOther(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for round := range 20 {
		id := fmt.Sprint("hook", round)
		revision := s.put(id, "").Revision
		var saves atomic.Int32
		var editors sync.WaitGroup
		for editor := range 4 {
			editors.Go(func() {
				_, err := s.Save(s.ctx, id, s.webhook(id, fmt.Sprintf(`,"name":"editor %d"`, editor)).Document(), revision)
				if !errors.Is(err, operations.ErrConflict) {
					saves.Add(1)
				}
			})
		}
		editors.Wait()
		editors.Go(func() { must(s.Pause(s.ctx, id)) })
		editors.Go(func() { s.put(id, `,"name":"from a file"`) })
		editors.Wait()
		if got := must(kvconfig.Parse(id, must(s.Reveal(s.ctx, id)))); saves.Load() != 1 || !got.IsPaused() || got.Name != "from a file" {
			t.Fatalf("%d saves of one revision succeeded, and the end is %s", saves.Load(), got.Document())
		}
	}
}

func TestPreviewTakesASampleAGivenOrAStoredEvent(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.publish(`{"job_id":"stored","payload":{"card":1}}`, nil)
	webhook := s.webhook("a", `,"filter":{"event_types":["failed"],"metadata_filters":{"k":"v"},"max_processing_time_ms":5,"include_payload":true},`+
		`"payload_template":["{{event.job_id}}","{{event.payload}}","\u0024{secret:KEY}"]`)
	for _, c := range []struct {
		source          operations.EventSource
		body, refusedBy string
	}{
		{operations.EventSource{}, `["jethook-test",{"example":true},"[hidden]"]`, ""},
		{operations.EventSource{Sequence: 1}, `["stored",{"card":1},"[hidden]"]`, "event_types"},
		{operations.EventSource{Event: []byte(`{"job_id":"${secret:KEY}","queue_name":"q","event_type":"dead"}`)}, `["${secret:KEY}",null,"[hidden]"]`, "event_types"},
	} {
		if got := must(s.Preview(s.ctx, webhook, c.source)); got.Body != c.body || got.RefusedBy != c.refusedBy {
			t.Errorf("got %+v, want %s refused by %q", got, c.body, c.refusedBy)
		}
	}

	encrypted := must(operations.Open(s.ctx, s.js, operations.Config{EncryptedQueues: []string{"q"}}))
	if got := must(encrypted.Preview(s.ctx, webhook, operations.EventSource{Sequence: 1})); strings.Contains(got.Body+string(got.Event), "card") {
		t.Errorf("an encrypted payload shows in %+v", got)
	}
	_, err := s.Preview(s.ctx, webhook, operations.EventSource{Sequence: 2})
	wantRefusal(t, err, operations.ErrNotFound, "sequence 2")
	_, err = s.Preview(s.ctx, webhook, operations.EventSource{Event: []byte("{}")})
	wantRefusal(t, err, operations.ErrInvalid, "job_id")
}

func TestOverviewNamesAMissingStreamAndPassesOnWarnings(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.check(s.js.DeleteStream(s.ctx, "JETHOOK_ATTEMPTS"))
	if got := must(s.Overview(s.ctx)).Warnings; len(got) != 1 || !strings.Contains(got[0], "JETHOOK_ATTEMPTS is missing") {
		t.Errorf("got the warnings %q", got)
	}
	s.check(s.js.DeleteStream(s.ctx, "JETHOOK_DEAD"))
	if _, err := s.Overview(s.ctx); err == nil || !strings.Contains(err.Error(), "dispatcher init") {
		t.Errorf("got %v, want the next step", err)
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2027, 3, 4, 12, 0, 0, 0, time.UTC)
	for text, ago := range map[string]time.Duration{
		"90m": 90 * time.Minute, " 2d ": 48 * time.Hour, "2027-03-04T11:00:00Z": time.Hour, "2027-03-04 11:00:00+02:00": 3 * time.Hour,
	} {
		if got, err := operations.ParseTime(text, now); err != nil || now.Sub(got) != ago {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "6", "-1h", "d", "999999999d", "2027-03-04", "2027-03-04T11:00:00"} {
		_, err := operations.ParseTime(text, now)
		wantRefusal(t, err, operations.ErrInvalid, "with a zone")
	}
}
