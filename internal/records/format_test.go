package records

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

var (
	noon      = time.Date(2027, 3, 4, 12, 0, 0, 0, time.UTC)
	someKey   = Key{Sequence: 7, Published: 1804161600000000000, Replay: 3}
	someTrace = bus.Trace{Parent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", State: "a=b"}
	refusal   = Response{StatusCode: 500, Fault: "status", Error: "HTTP 500", Body: "<no>"}
)

// reads checks that a record of format 1, as stored, still gives this value.
// The samples never change: a new format adds its own.
func reads[R record](t *testing.T, name string, want R, wantAttachment string) {
	t.Helper()
	data, err := os.ReadFile("testdata/v1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{data, encode(want, []byte(wantAttachment))} {
		got, attachment, err := decode[R](jsapi.Message{Data: data})
		if err != nil || !reflect.DeepEqual(got, want) || string(attachment) != wantAttachment {
			t.Errorf("%s: got %+v with %q and error %v", name, got, attachment, err)
		}
	}
}

func TestRecordsOfFormat1AreRead(t *testing.T) {
	const body = `{"payload":1.50}`
	filter := kvconfig.Filter{When: "true", Filter: event.Filter{
		EventTypes: []event.Type{event.Dead}, QueueNames: []string{"q"}, Priorities: []event.Priority{event.High},
		MetadataFilters: map[string]string{"a": "b"}, MinProcessingTimeMS: new(int64(1)), MaxProcessingTimeMS: new(int64(2)), IncludePayload: true,
	}}
	reads(t, "state", State{
		Owner: "n1", Seen: 5, SeenAt: noon, Document: json.RawMessage(`{"url":"http://127.0.0.1/?a&b"}`), Revision: 4, Rejection: "why",
		Timeline: []Period{{From: 9, Enabled: true, Filter: filter}},
		Consumer: Consumer{Name: "h~abc", Start: 9, Subjects: []string{"jethook.events.dead.q"}, Since: noon},
	}, "")
	reads(t, "stats", Stats{
		Counters: Counters{
			TotalAttempts: 1, FailedAttempts: 2, SuccessfulDeliveries: 3, FailedDeliveries: 4, DroppedEvents: 5, FilterErrors: 6,
			ResponseSeconds: 7.5, LastSuccessAt: noon, LastFailureAt: noon,
		},
		Health:      Health{Revision: 4, DownSince: noon, Gone: true, HeldUntil: noon},
		ConfigError: "problem", StorageError: "trouble", Pending: 8, Oldest: noon,
		Checkpoint: Checkpoint{
			Consumer: "h~abc", Backlog: 9, Settled: 10, Audited: 13, Unstored: 2, Handover: Handover{map[uint64]uint64{1: 1 << 63}, 11, 12, nil, noon},
		},
	}, "")
	reads(t, "node", Node{ID: "n1", Host: "host", Version: "1.0.0", Started: noon, Leaving: true}, "")
	reads(t, "waiting", Waiting{
		Key: someKey, EventID: "e", JobID: "j", Trace: someTrace, Ack: "$JS.ACK.x", Attempts: 3, Free: 1,
		Since: noon, Due: noon, Size: 16, Location: Location{Apart: 2}, Last: refusal,
	}, body)
	reads(t, "dead-letter", DeadLetter{
		Webhook: "h", Key: someKey, EventID: "e", JobID: "j", Trace: someTrace, Reason: AttemptsExhausted, Attempts: 3, Last: refusal,
	}, body)
	reads(t, "malformed", Malformed{Key: someKey, Subject: "jethook.events.dead.q", Cause: "why"}, "{\n")
	reads(t, "seed", seed{"abc"}, "")
	reads(t, "evictions", evictions{Letters: 12}, "")
	reads(t, "../v1-added/waiting", Waiting{Key: Key{Sequence: 7, Published: someKey.Published, Destination: "acme.main"}, First: noon}, "")
	reads(t, "../v1-added/state", State{
		Seen: 5, SeenAt: noon, Revision: 4, Mark: Mark{9, someKey.Published}, RolledBack: noon, Skip: Skip{noon, 8},
		Timeline: []Period{{From: 1, Enabled: true, Routing: Routing{Tenant: "{{event.metadata.c}}"}}, {From: 9, Enabled: true, Routing: Routing{Callback: "{{event.metadata.u}}"}}},
	}, "")
	reads(t, "../v1-added/stats", Stats{
		Outage:            &Outage{DeliveredBefore: 3},
		RejectedEndpoints: 2, RejectedEndpoint: "h.acme.main",
		Counters: Counters{LastDropAt: noon, SkippedEvents: 1, LastFilterErrorAt: noon}, FailingSince: noon, LastError: "HTTP 500", Recent: Recent{{1804161630, 2, 3}},
		BlockedBy: ByStorage, SkipBefore: noon, Skipping: true, Overflow: 4, OverflowFull: true,
		Checkpoint: Checkpoint{Mark: Mark{9, someKey.Published}, Unread: Unread{9, 5}, Handover: Handover{Finished: []Key{{7, someKey.Published, 1, "acme.main"}}}},
	}, "")
	reads(t, "../v1-added/page", Page{LaneID: LaneID{"h", "acme.main", RetryLane}, Serial: 9, Start: Tally{1, 2}, End: Tally{2, 100}, Due: noon, Oldest: noon, Newest: noon, Since: noon},
		`{"key":{"sequence":7,"published":1804161600000000000},"event_id":"e","size":16}`+"\n"+body)
	reads(t, "../v1-added/evictions", evictions{12, noon}, "")
	reads(t, "../v1-added/dead-letter", DeadLetter{Webhook: "h", Key: Key{Destination: "acme.main"}, Cut: []Part{ResponsePart, PayloadPart}}, body)
	reads(t, "attempts", batchHead{"h", "n1"}, string(someAttempt.AppendLine(nil)))
}

var someAttempt = Attempt{"e", "j\n\"", "", 2, true, 1804161600000000, 1500, Retrying, "0af7", 0, "", refusal}

func TestAnAttemptsLineIsTheJSONOfItsStruct(t *testing.T) {
	for _, want := range []Attempt{someAttempt, {}} {
		var got Attempt
		line := want.AppendLine(nil)
		if err := json.Unmarshal(line, &got); err != nil || got != want || bytes.Count(line, []byte("\n")) != 1 {
			t.Errorf("%s gives %+v and error %v", line, got, err)
		}
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, _, err := decode[Node](jsapi.Message{Data: []byte(`{"v":2,"record":[]}`)})
	if err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestTokensAreSafeAndDiffer(t *testing.T) {
	long := strings.Repeat("x", 300)
	seen := map[string]bool{}
	for _, id := range []string{"a_b", "a.b", "a/b", "a=b", long, long + "y", Token("a.b")} {
		token := Token(id)
		if seen[token] || len(token) > 100 || strings.ContainsAny(token, "./*> "+generationMark) {
			t.Errorf("the token of %q is %q", id, token)
		}
		seen[token] = true
	}
}
