// Package overflow keeps the stored deliveries of a destination that are not
// pending. They take no memory while they wait: a lane knows only its two ends.
//
// The webhook's goroutine owns each Lane, and no method blocks. The delivery loop
// decides what enters and leaves.
package overflow

import (
	"context"
	"time"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/report"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/records"
)

// linger is how long a page waits to fill.
const linger = 20 * time.Millisecond

// An Item is a delivery on its way into a lane.
type Item interface {
	Record() *records.Waiting
	// Entry runs on a worker. An entry with no event is left out.
	Entry(ctx context.Context) (records.Entry, error)
	// Stored says that the lane has it.
	Stored()
}

// Parts are what the lanes of one destination need.
type Parts struct {
	Node   *node.Node
	Tasks  *async.Tasks
	Report *report.Reporter
	Memory *share.Share
	Pages  *records.PageWriter
	// Changed is called when one of a lane's tasks has finished.
	Changed func()
}

// A Lane is one stored queue, first in, first out.
type Lane struct {
	*Parts
	id records.LaneID
	writer
	reader
	index
}

// NewLane returns a lane that is empty.
func NewLane(parts *Parts, id records.LaneID) *Lane {
	return &Lane{Parts: parts, id: id, reader: reader{takenSerial: parts.Pages.NextSerial()}}
}

// Restore takes on the pages that another owner stored.
func (l *Lane) Restore(extent records.Extent) {
	l.taken, l.written, l.last = extent.First.Start, extent.Last.End, extent.Last.At.Sequence
	l.head, l.more, l.since, l.index = &extent.First, true, extent.Last.Since, index{}
	l.inherited = l.last
}

// Len counts the deliveries that have not been taken.
func (l *Lane) Len() int {
	if !l.more {
		return len(l.items)
	}
	return max(1, int(l.written.Deliveries-l.taken.Deliveries)) + len(l.items)
}

// Stores reports whether pages are stored that have not been taken.
func (l *Lane) Stores() bool { return l.more }

// Settled reports whether all that was appended is stored, and all that was taken is removed.
func (l *Lane) Settled() bool { return len(l.items) == 0 && len(l.open) == 0 }

// Unused reports whether the lane holds nothing, and has no task.
func (l *Lane) Unused() bool { return !l.more && !l.reading && l.Settled() }

// Bytes is how much of the store the lane takes, and how much more it is about to.
func (l *Lane) Bytes() (stored, unstored int64) {
	return max(0, l.written.Bytes-l.taken.Bytes), l.itemBytes
}

// Step starts the writes and removals that are due, and returns when more will
// be. A page takes at most pageSize deliveries. With hurry, nothing waits.
func (l *Lane) Step(pageSize int, hurry bool, now time.Time) (wake time.Time) {
	l.removeFinished(hurry || !l.more, now)
	l.forgetHead(now)
	if len(l.items) == 0 || l.writing {
		return wake
	}
	if full := len(l.items) >= pageSize || l.itemBytes >= records.PageBytes; now.Before(l.writeAt) && (l.failed || !full && !hurry) {
		return l.writeAt
	}
	l.startWrite(pageSize)
	return wake
}
