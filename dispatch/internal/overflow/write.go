package overflow

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
)

// A writer is a lane's tail. It writes one page at a time, which keeps their order.
type writer struct {
	items     []Item // not stored yet
	itemBytes int64
	writing   bool
	failed    bool // the last write did
	writeAt   time.Time

	since   time.Time // see Since
	written records.Tally
	last    uint64 // the sequence of the last page
	pages   uint64 // counts the writes
	// abandoned has the serials of the writes that got no response, and may be stored all the same.
	abandoned []uint64
}

// Append adds a delivery at the tail.
func (l *Lane) Append(item Item, now time.Time) {
	if l.Len() == 0 {
		l.since = item.Record().Began()
	}
	if len(l.items) == 0 {
		l.writeAt = now.Add(linger)
	}
	l.items, l.itemBytes = append(l.items, item), l.itemBytes+records.WaitingBytes(item.Record().Size)
	l.jobs.append(item.Record(), unwritten)
}

// Since is when the first delivery began that entered after the lane was last
// empty. One that is older never had to wait behind those in the lane.
func (l *Lane) Since() time.Time { return l.since }

// Failing reports whether the store refused the last write, which is tried again.
func (l *Lane) Failing() bool { return l.failed }

// TakeBack returns the items that are not stored, unless a write is under way.
func (l *Lane) TakeBack() (items []Item) {
	if !l.writing {
		items, l.items, l.itemBytes, l.failed = l.items, nil, 0, false
	}
	for _, item := range items {
		l.jobs.remove(item.Record().JobID, unwritten)
	}
	return items
}

func (l *Lane) startWrite(pageSize int) {
	count, bytes := 0, 0
	for ; count < min(len(l.items), pageSize) && bytes < records.PageBytes; count++ {
		bytes += l.items[count].Record().Size
	}
	l.writing = true
	page := records.Page{LaneID: l.id, Serial: l.Pages.NextSerial(), Start: l.written, Since: l.since}
	l.Tasks.Write(&pageWrite{lane: l, page: page, items: slices.Clone(l.items[:count]), term: l.Node.Fleet.View().Term})
}

type pageWrite struct {
	lane  *Lane
	items []Item // afterwards, those that are stored
	page  records.Page
	term  uint64 // the fleet's, in which the webhook was this node's
}

func (w *pageWrite) leased() bool { return w.lane.Node.Fleet.View().LeasedIn(w.term, time.Now()) }

func (w *pageWrite) Run(ctx context.Context) error {
	entries := make([]records.Entry, len(w.items))
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for i, item := range w.items {
		reads.Go(func() (err error) {
			entries[i], err = item.Entry(reading)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	if lost := slices.IndexFunc(entries, func(entry records.Entry) bool { return entry.Event == nil }); lost == 0 {
		w.items, w.page = w.items[:1], records.Page{}
		return nil
	} else if lost > 0 {
		entries = entries[:lost]
	}
	page, err := w.lane.Pages.Append(ctx, w.page, entries, w.leased)
	if err == nil {
		w.items, w.page = w.items[:page.Count()], page
	}
	return err
}

func (w *pageWrite) Done(err error) {
	l := w.lane
	defer l.Changed()
	l.writing, l.failed = false, err != nil
	if l.failed {
		l.Report.StorageError(err)
		if jsapi.Code(err) == 0 {
			l.abandoned = append(l.abandoned, w.page.Serial)
		}
		l.writeAt = time.Now().Add(async.RetryInterval)
		return
	}
	if w.page.Count() > 0 {
		if !l.more && !l.reading {
			l.head = new(w.page)
		}
		l.written, l.last, l.pages, l.more = w.page.End, w.page.At.Sequence, l.pages+1, true
		l.Node.Overflow.Take(w.page.End.Bytes - w.page.Start.Bytes)
	}
	l.items, l.writeAt = slices.Delete(l.items, 0, len(w.items)), time.Now().Add(linger)
	for _, item := range w.items {
		l.jobs.stored(item.Record(), l.last)
		l.itemBytes -= records.WaitingBytes(item.Record().Size)
		item.Stored()
	}
	for _, item := range l.items {
		l.jobs.append(item.Record(), unwritten) // again, in case it is the second copy of one that was just stored
	}
}
