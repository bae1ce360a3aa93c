package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// queues are the overflow queues of a webhook that are in use.
type queues struct {
	all map[*queue]struct{}
	due map[*queue]struct{} // those that may have something to do
	// byCustomer groups them. Like pages, it is nil until the first queue.
	byCustomer map[string][]*queue
	// lastFull is when the store was last too full for a customer who had not filled it alone.
	lastFull time.Time

	pages *records.PageWriter // nil until the first queue
	used  bool                // there has been a queue since the last cleanup
}

func (qs *queues) add(q *queue) {
	qs.all[q], qs.used = struct{}{}, true
	qs.byCustomer[q.customer] = append(qs.byCustomer[q.customer], q)
}

func (qs *queues) remove(q *queue) {
	delete(qs.all, q)
	qs.byCustomer[q.customer] = slices.DeleteFunc(qs.byCustomer[q.customer], func(other *queue) bool { return other == q })
	if len(qs.byCustomer[q.customer]) == 0 {
		delete(qs.byCustomer, q.customer)
	}
}

// tick has every queue stepped, and cleans up after the last.
func (qs *queues) tick(l *Loop) {
	for q := range qs.all {
		q.touch()
	}
	if qs.used && len(qs.all) == 0 {
		qs.used = false
		l.Tasks.Write(revocation{l})
	}
}

// A revocation is the task that removes the page writer's claims, so that an idle
// webhook keeps nothing in the store. If it fails, the next one does that.
type revocation struct{ loop *Loop }

func (r revocation) Run(ctx context.Context) error {
	return r.loop.Node.Store.RevokeClaims(ctx, r.loop.ID)
}
func (revocation) Done(error) {}

func (qs *queues) step(now time.Time) (wake time.Time) {
	for q := range qs.due {
		at := q.step(now)
		wake = wait.Sooner(wake, at)
		if at.IsZero() {
			delete(qs.due, q)
		}
		if q.unread.Unused() && q.retries.Unused() && q.shedding == 0 && !q.order.restoring {
			qs.remove(q)
			q.target.queue = nil
			q.loop.targets.release(q.target, now)
		}
	}
	return wake
}

// laneTotals sum up all of a webhook's lanes.
type laneTotals struct {
	count            int
	oldest           time.Time
	failing, settled bool
}

func (qs *queues) totals() laneTotals {
	s := laneTotals{settled: true}
	for q := range qs.all {
		for _, lane := range q.lanes() {
			s.count, s.failing, s.settled = s.count+lane.Len(), s.failing || lane.Failing(), s.settled && lane.Settled()
			if head := lane.Head(); head != nil {
				s.oldest = wait.Sooner(s.oldest, head.Oldest)
			}
		}
	}
	return s
}
