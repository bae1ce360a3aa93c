package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

func TestAuditPagesMergeTheLogAndTheBucketWithoutGaps(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var want []string
	// Each letter is a write: with both an entry and a revision, only an entry, or only a revision.
	for n, kind := range "beebrrrrrrrbbbbbbbeeeeeeerbrberrrrrrr" {
		id := fmt.Sprint("hook-", n)
		switch kind {
		case 'b':
			s.put(id, "")
		case 'e':
			s.check(s.store.AppendAudit(s.ctx, records.AuditEntry{Webhook: id, Action: "skipped"}))
		case 'r':
			must(s.store.Webhooks().Put(s.ctx, s.webhook(id, "")))
		}
		want = append(want, id+" "+map[rune]string{'b': "created", 'e': "skipped", 'r': "put"}[kind])
	}
	slices.Reverse(want)
	for _, limit := range []int{1, 2, 3, 5, 50} {
		var got []string
		for cursor, more := "", true; more; more = cursor != "" {
			page := must(s.Audit(s.ctx, operations.AuditQuery{}, operations.Paging{Limit: limit, Cursor: cursor}))
			if cursor = page.Next; len(page.Items) != min(limit, len(want)-len(got)) || len(page.Items) == 0 {
				t.Fatalf("after %d entries, a page of %d has %d", len(got), limit, len(page.Items))
			}
			for _, entry := range page.Items {
				got = append(got, fmt.Sprint(entry.Webhook, " ", entry.Action))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d give %q, want %q", limit, got, want)
		}
	}
}

func TestAnAuditPageReadsOnlyTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	const stored = 2000
	s := newStage(t)
	s.put("hook", "")
	for range stored {
		s.check(s.store.AppendAudit(s.ctx, records.AuditEntry{Webhook: "hook", Action: "skipped"}))
	}
	before := s.js.Conn().Stats().InMsgs
	page := must(s.Audit(s.ctx, operations.AuditQuery{}, operations.Paging{Limit: 10}))
	if read := s.js.Conn().Stats().InMsgs - before; len(page.Items) != 10 || read > stored/4 {
		t.Errorf("a page of %d entries took %d messages", len(page.Items), read)
	}
}

func TestCustomersCannotPushTheOperatorsEntriesOut(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.put("mine", "")
	// The stream's limits at a hundredth of their size.
	config := must(s.js.Stream(s.ctx, "JETHOOK_AUDIT")).CachedInfo().Config
	config.MaxBytes, config.MaxMsgsPerSubject = config.MaxBytes/100, config.MaxMsgsPerSubject/100
	must(s.js.UpdateStream(s.ctx, config))
	entry := records.AuditEntry{Via: records.ViaPortal, Action: "secret_rotated", Detail: "tenant " + strings.Repeat("t", kvconfig.MaxTenantSize)}
	for i := range 1000 {
		entry.Webhook = fmt.Sprint("customers-", i%10)
		s.check(s.store.AppendAudit(s.ctx, entry))
	}
	if mine := must(s.NewestAuditEntries(s.ctx, operations.AuditQuery{Webhook: "mine"}, 10)); len(mine) != 1 || mine[0].Action != operations.Created {
		t.Errorf("the operator's entries: %+v", mine)
	}
	if theirs := must(s.NewestAuditEntries(s.ctx, operations.AuditQuery{Webhook: "customers-3"}, 5)); len(theirs) != 5 || theirs[4].Webhook != "customers-3" {
		t.Errorf("one webhook's customers' entries: %+v", theirs)
	}
}
