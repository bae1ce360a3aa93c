package consumer

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/records"
)

type noPolls struct{}

func (noPolls) RequestPoll(uint64, func()) uint64 { return 0 }

// detached returns a consumer that may hand out the first 20 events.
func detached() *Consumer {
	budget := share.Budget{Memory: share.NewQuota(1 << 20).Share(), Storage: share.NewQuota(1 << 20).Share()}
	return &Consumer{Acks: Acks{receipts: map[records.Mark]*Receipt{}}, watcher: noPolls{}, fetcher: fetcher{budget: &budget}, gate: gate{open: 20}}
}

func message(sequence, published int) *nats.Msg {
	return &nats.Msg{Sub: new(nats.Subscription), Reply: fmt.Sprintf("$JS.ACK.S.c.1.%d.%[1]d.%d.0", sequence, published)}
}

func TestEventsThatAreTakenAFewAtATimeComeOnceAndInOrder(t *testing.T) {
	consumer, arrived := detached(), 0
	for want := uint64(1); want <= 20; want++ {
		for ; arrived < min(20, 3*int(want)); arrived++ {
			consumer.arrive(message(arrived+1, arrived+1), time.Now())
		}
		var got uint64
		for event := range consumer.Events {
			got = event.Sequence
			break
		}
		if left := arrived - int(want); got != want || consumer.Buffered() != left {
			t.Fatalf("got event %d and %d are left, want %d and %d", got, consumer.Buffered(), want, left)
		}
	}
}

func TestAnEventThatReusesASequenceWaitsUntilTheOwnerHasCheckedTheStream(t *testing.T) {
	const filtersChanged = 1_000 // in Unix nanoseconds, when the stream ended at 10
	for name, c := range map[string]struct {
		sequence, published int
		waits               bool
	}{
		"from before the change":                          {9, filtersChanged - 1, false},
		"from after the change":                           {11, filtersChanged + 1, false},
		"from after the change, with an earlier sequence": {9, filtersChanged + 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			consumer := detached()
			consumer.RestOn(records.Mark{Sequence: 10, Published: filtersChanged})
			consumer.arrive(message(c.sequence, c.published), time.Now())
			handedOut := func() (count int) {
				for range consumer.Events {
					count++
				}
				return count
			}
			if c.waits {
				if count := handedOut(); count > 0 || !consumer.SuspectsRollback() {
					t.Fatalf("%d events were handed out, and a rollback is suspected: %t", count, consumer.SuspectsRollback())
				}
				consumer.ClearSuspicion()
			}
			if count := handedOut(); count != 1 {
				t.Errorf("%d events were handed out", count)
			}
		})
	}
}
