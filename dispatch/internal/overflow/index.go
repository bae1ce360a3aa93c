package overflow

import (
	"context"
	"hash/maphash"
	"math"
	"slices"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/internal/records"
)

// An index knows each job's earliest event in a lane, for `ordering: job`. Jobs with
// the same hash count as one, which only sends an event through the lane.
type index struct {
	jobs     jobs // nil until it is asked for and built
	building bool
}

// jobs lists each job's events in the lane's order. An event is left out if an earlier one
// stands behind it, since it is then never the earliest. So the first of a list is the earliest.
type jobs map[uint64][]queuedEvent

type queuedEvent struct {
	records.Mark
	page uint64 // its sequence
}

// unwritten is the page of an item that is not stored yet.
const unwritten = math.MaxUint64

var seed = maphash.MakeSeed()

func hash(job string) uint64 { return maphash.String(seed, job) }

func (e queuedEvent) compare(key records.Key) int {
	return destination.ID{Sequence: e.Sequence, Published: e.Published}.Compare(destination.ID{Sequence: key.Sequence, Published: key.Published})
}

// Indexed reports whether Holds can answer. If not, it starts reading the lane.
// Nothing may enter or leave meanwhile.
func (l *Lane) Indexed() bool {
	switch i := &l.index; {
	case i.jobs != nil, i.building, len(l.items) > 0:
	case l.more:
		i.building = true
		l.Tasks.Persist(&indexing{lane: l})
	default:
		i.jobs = jobs{}
	}
	return l.jobs != nil
}

// Holds reports whether the lane has any event of a job.
func (l *Lane) Holds(job string) bool { return len(l.jobs[hash(job)]) > 0 }

// HoldsEarlier reports whether the lane has an event of a job that comes before key's in the stream.
func (l *Lane) HoldsEarlier(job string, key records.Key) bool {
	events := l.jobs[hash(job)]
	return len(events) > 0 && events[0].compare(key) < 0
}

func (j jobs) append(record *records.Waiting, page uint64) {
	if j == nil {
		return
	}
	job := hash(record.JobID)
	events := j[job]
	for len(events) > 0 && events[len(events)-1].compare(record.Key) >= 0 {
		events = events[:len(events)-1]
	}
	j[job] = append(events, queuedEvent{record.Key.Mark(), page})
}

// stored notes the page that an item went to.
func (j jobs) stored(record *records.Waiting, page uint64) {
	events := j[hash(record.JobID)]
	if i, found := slices.BinarySearchFunc(events, record.Key, queuedEvent.compare); found {
		events[i].page = page
	}
}

// remove forgets a job's events up to a page.
func (j jobs) remove(jobID string, page uint64) {
	job := hash(jobID)
	if next := slices.IndexFunc(j[job], func(e queuedEvent) bool { return e.page > page }); next >= 0 {
		j[job] = j[job][next:]
	} else {
		delete(j, job)
	}
}

type indexing struct {
	lane *Lane
	jobs jobs
}

func (t *indexing) Run(ctx context.Context) error {
	t.jobs = jobs{}
	for after := (records.PageRef{}); ; {
		page, err := t.lane.Node.Store.NextPage(ctx, t.lane.id, after)
		if err != nil {
			return records.UnlessNotFound(err)
		}
		for i := range page.Entries {
			t.jobs.append(&page.Entries[i].Waiting, page.At.Sequence)
		}
		after = page.At
	}
}

func (t *indexing) Done(error) {
	t.lane.index = index{jobs: t.jobs}
	t.lane.Changed()
}
