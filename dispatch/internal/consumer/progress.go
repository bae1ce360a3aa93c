package consumer

import (
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/records"
)

// rememberFor is how long the window keeps sequences below the consumer's ack
// floor, which can move back when a server is killed.
const rememberFor = 30 * time.Second

// Progress is how far a webhook has come in the stream.
type Progress struct {
	window  window
	gaps    gaps
	backlog uint64
	// The newest event received, and the stream's end at the last audit. The first
	// can be replaced by an event from after a rollback before that is noticed.
	received, audited records.Mark
	// configured is the stream's end when the filters last changed.
	configured records.Mark
	// suspect says that an event has arrived that is newer than one of those, with no higher sequence.
	suspect bool
	// unread bounds the drops of a consumer that skips subjects: by the backlog at an
	// audit whose events have not all been accounted for, and at the latest.
	unread [2]records.Unread
	// floors are two recent ack floors, the older first.
	floors      [2]uint64
	floorsMoved time.Time
}

// Resume goes on from another owner's checkpoint. start is the first sequence of
// the consumer, and info its state, or nil when it does not exist.
func (p *Progress) Resume(from records.Checkpoint, name string, start uint64, info *jetstream.ConsumerInfo, now time.Time) {
	p.window = window{through: max(start, 1) - 1, received: from.Handover.Received, newest: from.Handover.Newest}
	p.backlog, p.audited = from.Backlog, from.Mark
	var accounted uint64
	if from.Consumer == name {
		p.window.advance(from.Settled)
		from.Unread.AtMost += from.Unstored
		p.unread = [2]records.Unread{from.Unread, from.Unread}
		p.window.audited, p.window.unstored, accounted = from.Audited, from.Unstored, from.Handover.Accounted
	}
	if info != nil {
		p.gaps.resume(info, accounted, now)
	}
}

// Backlog counts the events that the consumer has not sent yet.
func (p *Progress) Backlog() uint64 { return p.backlog }

// HasGaps reports whether events that the server has sent may be missing.
func (p *Progress) HasGaps() bool { return p.gaps.open() }

// Through is the sequence up to which no event is unread.
func (p *Progress) Through() uint64 { return p.window.through }

// Marks name the newest events that the progress rests on.
func (p *Progress) Marks() []records.Mark { return []records.Mark{p.audited, p.received} }

// RestOn takes the stream's end at the time when the filters in force were stored.
func (p *Progress) RestOn(mark records.Mark) { p.configured = mark }

// SuspectsRollback reports whether the stream seems to use sequences again. No event
// is handed out until the owner has checked, and calls RollBack or ClearSuspicion.
func (p *Progress) SuspectsRollback() bool { return p.suspect }

// ClearSuspicion says that the stream has lost nothing. A cluster's clocks only differ.
func (p *Progress) ClearSuspicion() { p.suspect = false }

func (p *Progress) checkReuse(sequence uint64, published time.Time) {
	for _, mark := range [...]records.Mark{p.received, p.audited, p.configured} {
		p.suspect = p.suspect || sequence <= mark.Sequence && published.UnixNano() > mark.Published
	}
}

// Reopen makes the sequences from one on count as unread, for a generation that
// takes more subjects. Events that were received stay known.
func (p *Progress) Reopen(sequence uint64) { p.window.rewind(sequence) }

// RollBack forgets the sequences from one on, which the stream is using again.
func (p *Progress) RollBack(sequence uint64) {
	p.window.forgetFrom(sequence)
	p.configured, p.suspect = records.Mark{}, false
	p.received, p.audited, p.floors, p.unread = records.Mark{}, records.Mark{}, [2]uint64{}, [2]records.Unread{}
}

// receive records an event, and reports whether it is new.
func (p *Progress) receive(key records.Key) bool {
	p.received = p.received.Later(key.Mark())
	if !p.window.receive(key.Sequence, key.Published) {
		return false
	}
	for i := range p.unread {
		if bound := &p.unread[i]; key.Sequence <= bound.Through && bound.AtMost > 0 {
			bound.AtMost--
		}
	}
	return true
}

// writeOff counts the drops up to a sequence. Nobody can tell whether an event that
// is gone had one of the consumer's subjects, but no more had than were unread.
func (p *Progress) writeOff(last uint64) (dropped uint64) {
	for i := range p.unread {
		bound := &p.unread[i]
		missing := min(p.window.writeOff(min(last, bound.Through)), bound.AtMost)
		for j := i; j < len(p.unread); j++ { // the later backlog includes the earlier
			p.unread[j].AtMost -= min(p.unread[j].AtMost, missing)
		}
		dropped += missing
	}
	return dropped + p.window.writeOff(last)
}

func (p *Progress) boundUnread(latest records.Unread) {
	p.unread[1] = latest
	if p.window.through >= p.unread[0].Through {
		p.unread[0] = latest
	}
	p.unread[0].AtMost = min(p.unread[0].AtMost, latest.AtMost)
}

// An Audit is the state of a consumer between two readings of its stream.
type Audit struct {
	// EndBefore is the stream's last event before Info was read. It may be zero.
	EndBefore records.Mark
	Info      *jetstream.ConsumerInfo
	// FirstAfter is the stream's first sequence after Info was read.
	FirstAfter uint64
}

// Audit counts the events that left the stream unread in enabled periods. It
// then moves the window up to where the consumer shows that nothing is missing.
func (c *Consumer) Audit(audit Audit, periods []records.Period, now time.Time) (dropped uint64) {
	handedOut := uint64(math.MaxUint64)
	for i := c.taken; i < len(c.arrivals); i++ {
		handedOut = min(handedOut, c.arrivals[i].Sequence-1)
	}
	gone := min(max(audit.FirstAfter, 1)-1, handedOut)
	for i, period := range periods {
		last := gone
		if i+1 < len(periods) {
			last = min(last, periods[i+1].From-1)
		}
		if missing := c.writeOff(last); period.Enabled {
			dropped += missing
		}
	}

	info := audit.Info
	complete := info.AckFloor.Stream
	if !c.gaps.open() && info.Delivered.Consumer <= c.gaps.last {
		complete = info.Delivered.Stream
		if info.NumPending == 0 {
			complete = max(complete, audit.EndBefore.Sequence)
		}
	}
	c.window.advance(min(complete, handedOut))
	c.audited = c.audited.Later(audit.EndBefore)
	if len(info.Config.FilterSubjects) > 0 && audit.EndBefore.Sequence > 0 && gone+1 >= audit.FirstAfter {
		unread, since := info.NumPending+c.missing(info), c.window.count(max(info.Delivered.Stream, gone), audit.EndBefore.Sequence)
		c.boundUnread(records.Unread{Through: audit.EndBefore.Sequence, AtMost: unread - min(unread, since)})
	}
	if info.Delivered.Consumer >= c.gaps.last {
		c.backlog = info.NumPending
	}
	if now.Sub(c.floorsMoved) >= rememberFor {
		c.window.forgetThrough(min(c.floors[0], info.AckFloor.Stream, c.Checkpoint().Settled))
		c.floors, c.floorsMoved = [2]uint64{c.floors[1], info.AckFloor.Stream}, now
	}
	return dropped
}

// missing is the most events that the server has sent and that are not handed out.
func (c *Consumer) missing(info *jetstream.ConsumerInfo) uint64 {
	if c.gaps.open() {
		return uint64(info.NumAckPending + c.Buffered())
	}
	return uint64(c.Buffered()) + info.Delivered.Consumer - min(info.Delivered.Consumer, c.gaps.last)
}

// Checkpoint sums up the progress, for a node that takes over after a crash.
func (c *Consumer) Checkpoint() records.Checkpoint {
	point := records.Checkpoint{
		Consumer: c.name, Backlog: c.backlog,
		Mark: c.audited.Later(c.received), Unread: c.unread[1], Settled: c.window.through, Audited: c.window.through,
	}
	if c.window.audited > point.Audited {
		point.Audited, point.Unstored = c.window.audited, c.window.unstored
	}
	for key, receipt := range c.receipts {
		if !receipt.stored {
			point.Settled = min(point.Settled, key.Sequence-1)
			point.Unstored++
		}
	}
	return point
}

// AddHandover fills in what spares the next owner repeats, and a wait for
// redeliveries. info is the consumer's state, or nil.
func (c *Consumer) AddHandover(handover *records.Handover, info *jetstream.ConsumerInfo) {
	accounted := c.gaps.last
	if c.gaps.open() {
		accounted = 0
	}
	// The next owner knows a pending event by its record alone. Should that be
	// lost, it must take the event for new, not for finished.
	var unfinished []uint64
	for key, receipt := range c.receipts {
		unfinished = append(unfinished, key.Sequence)
		if !receipt.stored {
			accounted = 0
		}
	}
	if info != nil {
		c.window.forgetThrough(info.AckFloor.Stream)
	}
	handover.Received, handover.Newest, handover.Accounted = c.window.recent(unfinished), c.window.newest, accounted
}
