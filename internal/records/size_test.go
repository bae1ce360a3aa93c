package records

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/broker/natstest"
	"github.com/jethook/jethook/internal/broker/provision"
	"github.com/jethook/jethook/kvconfig"
)

func newStore(t *testing.T, limits provision.Limits) *Store {
	t.Helper()
	js := natstest.Start(t).JetStream(t)
	_, err := provision.Ensure(t.Context(), js, "", limits)
	check(t, err)
	store, err := Open(t.Context(), js, "")
	check(t, err)
	return store
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func letterWithError(t *testing.T, id string, size int) DeadLetter {
	t.Helper()
	view, err := event.Event{JobID: "j", Queue: "q", Type: event.Dead, Error: &event.Error{Message: strings.Repeat("x", size)}}.View()
	check(t, err)
	return DeadLetter{Webhook: id, Key: Key{Published: time.Now().UnixNano()}, Event: view.JSON()}
}

func TestALetterFitsEveryLimitAndKeepsAValidEvent(t *testing.T) {
	awkward := strings.Repeat("\x01\u2028é\xff", 4000)
	view, err := event.Event{
		JobID: strings.Repeat("j", 5000), Queue: "q", Type: event.Dead, Payload: []byte(`"` + strings.Repeat("p", 30_000) + `"`),
		Error: &event.Error{Message: awkward, Details: &awkward}, Metadata: map[string]string{"k": awkward},
	}.View()
	check(t, err)
	letter := DeadLetter{Webhook: "h", JobID: JobKey(view.JobID()), Trace: someTrace, Event: view.JSON(), Last: Response{Body: awkward, Error: "why"}}
	for limit := 1200; limit < 400_000; limit += limit / 3 {
		data := letter.encodeWithin(limit)
		stored, err := readDeadLetter(jsapi.Message{Data: data})
		check(t, err)
		kept, err := event.Read(stored.Event, event.Origin{})
		whole := len(data) == len(encode(letter, letter.Event))
		if err != nil || len(data) > limit || kept.ID() != view.ID() || whole != (len(stored.Cut) == 0) {
			t.Errorf("within %d: %d bytes with %v cut, and error %v", limit, len(data), stored.Cut, err)
		}
	}
}

func TestAnApplicationEventCanBeCutToo(t *testing.T) {
	view, err := event.Event{Type: "invoice.paid", Metadata: map[string]string{"note": strings.Repeat("x", 5000)}}.View()
	check(t, err)
	stored, err := readDeadLetter(jsapi.Message{Data: DeadLetter{Event: view.JSON()}.encodeWithin(2000)})
	check(t, err)
	if kept, err := event.Read(stored.Event, event.Origin{}); err != nil || kept.Type() != view.Type() || kept.ID() != view.ID() {
		t.Errorf("got %s, %v", stored.Event, err)
	}
}

func TestALetterLargerThanTheStoreEvictsNoMoreThanATenth(t *testing.T) {
	store, ctx := newStore(t, provision.Limits{DeadLetterBytes: 256 << 10}), t.Context()
	for range 100 {
		_, err := store.PutDeadLetter(ctx, letterWithError(t, "small", 1000))
		check(t, err)
	}
	evicted, err := store.PutDeadLetter(ctx, letterWithError(t, "large", 300<<10))
	check(t, err)
	if counts, _ := store.CountDeadLetters(ctx); len(evicted) > 0 || counts["small"] != 100 || counts["large"] != 1 {
		t.Errorf("%v were evicted, and %v are left", evicted, counts)
	}
}

func TestAnEvictionIsRecordedWithItsTimeEvenPastAnUnreadableLetter(t *testing.T) {
	store, ctx, began := newStore(t, provision.Limits{DeadLettersPerWebhook: 1}), t.Context(), time.Now()
	_, err := store.publish(ctx, store.deadSubject("h"), []byte("not a record"))
	check(t, err)
	_, err = store.PutDeadLetter(ctx, letterWithError(t, "h", 1))
	check(t, err)
	if total, err := get[evictions](ctx, store, evictionsKey+"h"); err != nil || total.Value.Letters != 1 || total.Value.At.Before(began) {
		t.Errorf("got %+v, %v", total.Value, err)
	}
}

func TestNoLetterIsEvictedBeforeItIsCounted(t *testing.T) {
	store, ctx := newStore(t, provision.Limits{DeadLettersPerWebhook: 1}), t.Context()
	_, err := store.PutDeadLetter(ctx, letterWithError(t, "h", 1))
	check(t, err)
	check(t, store.js.DeleteKeyValue(ctx, store.bucket.Bucket()))
	second := letterWithError(t, "h", 1)
	second.Key.Sequence++
	evicted, err := store.PutDeadLetter(ctx, second)
	if counts, _ := store.CountDeadLetters(ctx); err == nil || len(evicted) > 0 || counts["h"] != 1 {
		t.Errorf("%v were evicted, and %v are left: %v", evicted, counts, err)
	}
}

func TestTheNewestMalformedEventHasATime(t *testing.T) {
	store, ctx, began := newStore(t, provision.Limits{}), t.Context(), time.Now()
	if count, newest, err := store.CountMalformed(ctx); count != 0 || !newest.IsZero() || err != nil {
		t.Errorf("with none: %d, %v, %v", count, newest, err)
	}
	_, err := store.PutMalformed(ctx, Malformed{Key: someKey})
	check(t, err)
	if count, newest, err := store.CountMalformed(ctx); count != 1 || newest.Before(began) || err != nil {
		t.Errorf("with one: %d, %v, %v", count, newest, err)
	}
}

func TestStatisticsOfAnySizeAreStored(t *testing.T) {
	store, ctx := newStore(t, provision.Limits{}), t.Context()
	stats := Stats{StorageError: strings.Repeat("x", 2<<20), Checkpoint: Checkpoint{Settled: 7, Handover: Handover{Received: map[uint64]uint64{}}}}
	for word := range uint64(50_000) {
		stats.Handover.Received[word] = 1 << 63
	}
	check(t, store.SaveStats(ctx, "h", stats))
	if stored, err := store.Stats(ctx, "h"); err != nil || stored.Settled != 7 {
		t.Errorf("got %d, %v", stored.Settled, err)
	}
}

func TestAMarkerStaysUntilItsWebhooksStateIsGone(t *testing.T) {
	store, ctx := newStore(t, provision.Limits{}), t.Context()
	_, err := store.Webhooks().Put(ctx, kvconfig.Webhook{ID: "h", URL: "http://127.0.0.1/"})
	check(t, err)
	revision, err := store.SaveState(ctx, "h", State{}, 0)
	check(t, err)
	_, err = store.Webhooks().Remove(ctx, "h")
	check(t, err)
	if purged, err := store.PurgeRemovedWebhooks(ctx, 0); purged != 0 || err != nil {
		t.Errorf("beside a state, %d were purged: %v", purged, err)
	}
	check(t, store.EraseState(ctx, "h", revision))
	_, err = store.PurgeRemovedWebhooks(ctx, 0)
	check(t, err)
	if _, err := store.Webhooks().Get(ctx, "h"); !errors.Is(err, kvconfig.ErrNotFound) {
		t.Errorf("the key gives %v", err)
	}
}
