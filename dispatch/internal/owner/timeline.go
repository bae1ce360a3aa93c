package owner

import (
	"reflect"
	"slices"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
)

// A timeline holds a webhook's filters by stream sequence, oldest first. Each
// event meets the filter that was in force when it was published, so an update
// misses none and sends none twice. Its methods leave it unchanged.
type timeline []records.Period

// changedBy reports whether next would filter or route otherwise than the last period.
func (t timeline) changedBy(next records.Period) bool {
	if len(t) == 0 {
		return true
	}
	next.From = t[len(t)-1].From
	return !reflect.DeepEqual(t[len(t)-1], next)
}

// with adds a period, which replaces any that it leaves no event to.
func (t timeline) with(next records.Period) timeline {
	if len(t) > 0 {
		next.From = max(next.From, t[len(t)-1].From)
	}
	return append(slices.DeleteFunc(slices.Clone(t), func(p records.Period) bool { return p.From == next.From }), next)
}

// after returns the periods that hold a sequence above settled.
func (t timeline) after(settled uint64) timeline {
	for len(t) > 1 && t[1].From <= settled+1 {
		t = t[1:]
	}
	return slices.Clone(t)
}

// rolledBack starts no period later than a sequence that the stream uses again.
func (t timeline) rolledBack(sequence uint64) (back timeline) {
	for _, period := range t {
		period.From = min(period.From, sequence)
		back = back.with(period)
	}
	return back
}

// subjects returns what a consumer must take to serve all the periods.
func (t timeline) subjects(namespace bus.Namespace) []string {
	filters := make([]event.Filter, len(t))
	for i, period := range t {
		filters[i] = period.Filter.Filter
	}
	return namespace.FilterSubjects(filters...)
}

// firstMissed returns the start of the first period that is not in before, and
// that a consumer with these subjects may have skipped events of. It is 0 when there is none.
func (t timeline) firstMissed(before timeline, namespace bus.Namespace, subjects []string) uint64 {
	for _, period := range t {
		known := slices.ContainsFunc(before, func(p records.Period) bool { return reflect.DeepEqual(p, period) })
		needed := namespace.FilterSubjects(period.Filter.Filter)
		uncovered := len(needed) == 0 || slices.ContainsFunc(needed, func(subject string) bool { return !jsapi.Covers(subjects, subject) })
		if !known && len(subjects) > 0 && uncovered {
			return period.From
		}
	}
	return 0
}
