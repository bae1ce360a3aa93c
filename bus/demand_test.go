package bus

import (
	"fmt"
	"testing"
	"time"

	"github.com/jethook/jethook/event"
)

func onQueue(name string) event.Filter { return event.Filter{QueueNames: []string{name}} }

func TestDemandStripsOnlyOnAFreshResponseOfADispatcher(t *testing.T) {
	start := time.Now()
	at := func(ms int) time.Time { return start.Add(time.Duration(ms) * time.Millisecond) }
	d := newDemand()
	expect := func(ms int, queue string, want bool, why string) {
		t.Helper()
		if d.wants(at(ms), queue, kindOf(event.Dead, event.Normal)) != want {
			t.Errorf("at %d ms, %s: wanted is %v, though %s", ms, queue, !want, why)
		}
	}
	expect(0, "other", true, "nobody has responded")
	d.hear(at(0), NewInterest(onQueue("watched")).encode(), false)
	expect(200, "other", true, "only a subscriber has responded")

	d.hear(at(250), Interest{}.encode(), true)
	expect(251, "other", true, "subscribers may yet respond")
	expect(400, "other", false, "a dispatcher wants nothing")
	expect(400, "watched", true, "the subscriber wants it")
	expect(749, "other", false, "the request is under 500 ms old")
	expect(750, "other", true, "the request is 500 ms old")

	d.hear(at(500), NewInterest(onQueue("hooked")).encode(), true)
	d.hear(at(500), Interest{}.encode(), true)
	d.hear(at(0), Interest{}.encode(), true)
	expect(501, "other", false, "the responses have been unbroken")
	expect(999, "other", false, "a late response shortens nothing")
	expect(999, "hooked", true, "one dispatcher of two wants it")

	d.hear(at(5000), Interest{}.encode(), true)
	expect(5200, "watched", false, "the subscriber has gone")
	d.hear(at(5000), []byte(`{"version":2}`), true)
	expect(5200, "other", true, "a response was not understood")
}

func TestInterestCovers(t *testing.T) {
	dead := event.Filter{EventTypes: []event.Type{event.Dead}}
	urgentOnA := event.Filter{QueueNames: []string{"a"}, Priorities: []event.Priority{event.High}}
	for i, c := range []struct {
		wide, narrow Interest
	}{
		{NewInterest(event.Filter{}), NewInterest(dead, onQueue("a"))},
		{NewInterest(onQueue("a")), NewInterest(urgentOnA)},
		{NewInterest(dead).Union(NewInterest(urgentOnA)), NewInterest(urgentOnA)},
		{NewInterest(dead), NewInterest(event.Filter{EventTypes: dead.EventTypes, QueueNames: []string{"b"}})},
		{NewInterest(urgentOnA), NewInterest()},
	} {
		if !c.wide.Covers(c.narrow) || c.narrow.Covers(c.wide) || !decodeInterest(c.narrow.encode()).Covers(c.narrow) {
			t.Errorf("case %d: %s and %s", i, c.wide.encode(), c.narrow.encode())
		}
	}
}

func TestResponseStaysSmallAndNeverNarrows(t *testing.T) {
	var filters []event.Filter
	for i := range 10_000 {
		filters = append(filters, event.Filter{EventTypes: []event.Type{event.Dead}, QueueNames: []string{fmt.Sprint("queue-", i)}})
	}
	interest := NewInterest(filters...)
	heard := decodeInterest(interest.encode())
	if len(interest.encode()) > 100 || !heard.Covers(interest) || heard.wants("queue-1", kindOf(event.Completed, event.Normal)) {
		t.Errorf("response: %.200s", interest.encode())
	}
}
