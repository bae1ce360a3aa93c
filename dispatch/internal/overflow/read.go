package overflow

import (
	"context"
	"slices"
	"time"

	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/records"
)

const (
	// keepHeadFor is how long a page that was read ahead stays in memory.
	keepHeadFor = 2 * time.Second
	// removalInterval spaces out purges, each of which costs the server milliseconds.
	removalInterval = 250 * time.Millisecond
)

// A reader is a lane's head.
type reader struct {
	more    bool          // pages are stored that have not been taken
	head    *records.Page // the first of those, if known; its entries only while it is in memory
	reading bool
	readAt  time.Time
	memory  share.Reservation

	taken records.Tally
	// The pages up to the sequence inherited were there at the takeover. Of other owners'
	// pages, those up to takenSequence are taken; of this owner's, those up to takenSerial.
	inherited, takenSequence, takenSerial uint64

	open      []*OpenPage // taken and not removed, oldest first
	removing  bool
	removedAt time.Time
}

// An OpenPage has been taken from its lane. It stays stored until each of its
// deliveries has finished, or is stored elsewhere.
type OpenPage struct {
	lane *Lane
	at   records.PageRef
	left int
}

// Release says that one delivery no longer needs the page.
func (p *OpenPage) Release() {
	p.left--
	if p.left == 0 {
		p.lane.Changed()
	}
}

// Head describes the page that Take gives next. It is nil while that is being
// read, and when there is none.
func (l *Lane) Head() *records.Page {
	if l.head == nil && l.more {
		l.read()
	}
	return l.head
}

// Entries returns those of Head, or starts reading them and returns nil.
func (l *Lane) Entries() []records.Entry {
	if l.head.Entries == nil {
		l.read()
	}
	return l.head.Entries
}

// Inherited reports whether a page was stored before the takeover.
func (l *Lane) Inherited(page *records.Page) bool { return page.At.Sequence <= l.inherited }

// Take moves past Head, whose entries the caller has. It must call Release for each.
func (l *Lane) Take() *OpenPage {
	page := l.head
	switch {
	case l.Pages.Wrote(page):
		l.skipTo(page.Start)
		l.taken, l.takenSerial = page.End, page.Serial
		l.abandoned = slices.DeleteFunc(l.abandoned, func(serial uint64) bool { return serial < page.Serial })
	case l.Inherited(page):
		l.taken, l.takenSequence = page.End, page.At.Sequence
	default:
		l.takenSequence = page.At.Sequence
	}
	return l.pass(len(page.Entries))
}

// pass moves past Head, which stays stored for so many deliveries.
func (l *Lane) pass(deliveries int) *OpenPage {
	open := &OpenPage{lane: l, at: l.head.At, left: deliveries}
	for i := range l.head.Entries {
		l.jobs.remove(l.head.Entries[i].JobID, open.at.Sequence)
	}
	l.open, l.head, l.more = append(l.open, open), nil, open.at.Sequence != l.last
	l.memory.Release()
	l.Head() // reads ahead
	return open
}

// isSpent reports whether a page's deliveries have left the lane already. A server
// that is killed can bring back pages that were removed, and a write that timed out
// can have stored deliveries that were then written again or taken back.
func (l *Lane) isSpent(page *records.Page) bool {
	if l.Pages.Wrote(page) {
		return page.Serial <= l.takenSerial || slices.Contains(l.abandoned, page.Serial)
	}
	return page.At.Sequence <= l.takenSequence
}

// skipTo counts the deliveries of pages that have vanished, as when the stream
// was purged by hand.
func (l *Lane) skipTo(tally records.Tally) {
	if missing := tally.Deliveries - l.taken.Deliveries; missing > 0 {
		l.Report.Dropped(uint64(missing))
		l.taken = tally
	}
}

func (l *Lane) read() {
	if l.reading || l.Memory.RoomForOne() <= 0 {
		return
	}
	task := &pageRead{lane: l, pages: l.pages, written: l.written}
	if len(l.open) > 0 {
		task.after = l.open[len(l.open)-1].at
	}
	stored, unstored := l.Bytes()
	l.reading, l.memory = true, l.Memory.Reserve(min(stored+unstored, records.PageBytes))
	l.Tasks.Persist(task)
}

func (l *Lane) forgetHead(now time.Time) {
	if l.head != nil && l.head.Entries != nil && now.Sub(l.readAt) > keepHeadFor {
		l.head.Entries = nil
		l.memory.Release()
	}
}

type pageRead struct {
	lane  *Lane
	after records.PageRef
	// The lane's counts when the read began.
	pages   uint64
	written records.Tally

	page *records.Page // nil when there is none
}

func (r *pageRead) Run(ctx context.Context) error {
	page, err := r.lane.Node.Store.NextPage(ctx, r.lane.id, r.after)
	if err == nil {
		r.page = &page
	}
	return records.UnlessNotFound(err)
}

func (r *pageRead) Done(error) {
	l := r.lane
	l.reading, l.head, l.readAt = false, r.page, time.Now()
	if r.page == nil {
		l.memory.Release()
		l.skipTo(r.written)
		l.more = l.pages != r.pages
	} else if l.isSpent(r.page) {
		l.pass(0)
	}
	l.Changed()
}

func (l *Lane) removeFinished(hurry bool, now time.Time) {
	count := 0
	for count < len(l.open) && l.open[count].left == 0 {
		count++
	}
	if count > 0 && !l.removing && (hurry || now.Sub(l.removedAt) >= removalInterval) {
		l.removing, l.removedAt = true, now
		l.Tasks.Persist(&pageRemoval{l, l.open[count-1].at, count})
	}
}

type pageRemoval struct {
	lane    *Lane
	through records.PageRef
	count   int
}

func (r *pageRemoval) Run(ctx context.Context) error {
	return r.lane.Node.Store.RemovePages(ctx, r.lane.id, r.through)
}

func (r *pageRemoval) Done(error) {
	r.lane.open, r.lane.removing = slices.Delete(r.lane.open, 0, r.count), false
	r.lane.Changed()
}
