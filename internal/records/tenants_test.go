package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jethook/jethook/internal/broker/provision"
)

func TestATenantThatFloodsTheStoreEvictsOnlyItsOwnLetters(t *testing.T) {
	for name, limits := range map[string]provision.Limits{"bytes": {DeadLetterBytes: 2 << 20}, "count": {DeadLettersPerWebhook: 15}} {
		t.Run(name, func(t *testing.T) {
			store := newStore(t, limits)
			put := func(destination string, sequence uint64, size int) (evicted []Eviction) {
				letter := letterWithError(t, "h", size)
				letter.Key = Key{Sequence: sequence, Destination: destination}
				evicted, err := store.PutDeadLetter(t.Context(), letter)
				check(t, err)
				return evicted
			}
			// They have more letters than the flooder ever holds, so their count must not make them victims.
			const quiet, each = 40, 15
			for i := range quiet * each {
				put(fmt.Sprintf("quiet=2E%d.main", i%quiet), uint64(i/quiet), 10)
			}
			evictions := 0
			for i := range uint64(30) {
				evictions += len(put("flood.e"+fmt.Sprint(i%2), i, 150<<10))
			}
			counts, err := store.CountTenantLetters(t.Context(), "h", "")
			check(t, err)
			for i := range quiet {
				if count := counts[Token(fmt.Sprint("quiet.", i))]; count != each || evictions == 0 {
					t.Fatalf("after %d evictions, tenant %d has %d letters", evictions, i, count)
				}
			}

			erased, err := store.EraseTenantLetters(t.Context(), "h", "flood")
			check(t, err)
			total, err := store.CountDeadLetters(t.Context())
			if check(t, err); erased != counts["flood"] || total["h"] != quiet*each {
				t.Errorf("erased %d of %d, and %v are left", erased, counts["flood"], total)
			}
		})
	}
}

func TestASearchOfTheLogFindsOneTenantsAttempts(t *testing.T) {
	store := newStore(t, provision.Limits{})
	lines := (&Attempt{EventID: "plain", Response: Response{Body: `"destination":"t1.main"`}}).AppendLine(nil)
	for i := range 200 {
		lines = (&Attempt{EventID: fmt.Sprint(i), Destination: fmt.Sprintf("t%d.main", i%100)}).AppendLine(lines)
	}
	check(t, store.LogAttempts(t.Context(), "h", "node", lines))
	find := func(search Search) (ids []string, batches int) {
		for batch, err := range store.Batches(t.Context(), search) {
			check(t, err)
			batches++
			for attempt, err := range batch.Attempts() {
				check(t, err)
				ids = append(ids, attempt.EventID)
			}
		}
		return ids, batches
	}
	for _, webhook := range []string{"h", ""} {
		if ids, batches := find(Search{Webhook: webhook, Tenant: "t1"}); strings.Join(ids, " ") != "1 101" || batches != 1 {
			t.Errorf("tenant t1 has %v, in %d batches", ids, batches)
		}
		if ids, batches := find(Search{Webhook: webhook}); len(ids) != 201 || batches < attemptShards/2 {
			t.Errorf("the webhook has %d attempts, in %d batches", len(ids), batches)
		}
	}
}

func TestAStoreOfManySmallCustomersMakesRoomForSeveralLettersAtOnce(t *testing.T) {
	store, letter := newStore(t, provision.Limits{DeadLetterBytes: 2 << 20}), letterWithError(t, "h", 1000)
	for i := 0; ; i++ {
		letter.Key = Key{Sequence: 1, Destination: fmt.Sprintf("t%d.main", i)}
		evicted, err := store.PutDeadLetter(t.Context(), letter)
		if check(t, err); len(evicted) == 0 {
			continue
		}
		if letters := int(evicted[0].Letters); len(evicted) != 1 || letters < i/100 || letters > i/50 {
			t.Errorf("with %d customers: %+v", i, evicted)
		}
		return
	}
}
