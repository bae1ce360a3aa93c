// Package consumer reads one webhook's events from its durable consumer. It
// pulls, acknowledges, recognises redeliveries and counts drops, and sums all
// that up in a checkpoint for the next owner.
//
// The webhook's goroutine owns a Consumer. Only Detach waits for NATS.
package consumer

import (
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// A State says whether a Consumer can pull.
type State uint8

const (
	// Detached: it has no inbox.
	Detached State = iota
	// Attached: it pulls.
	Attached
	// Broken: a pull failed. The owner must check the durable consumer, and attach again.
	Broken
)

// ErrNoResponse says that pulls go unanswered. The server refuses a
// subscription or a publish without telling the caller, so this is the only sign.
var ErrNoResponse = errors.New("NATS does not respond to pulls; check max_subscriptions (a node needs two for each webhook) and the node's permissions")

// An arrival is a message that has been received and not yet handed out.
type arrival struct {
	bus.Message
	ack string
	// pulled is when it was asked for. It is zero for a redelivery.
	pulled          time.Time
	memory, storage share.Reservation
}

// A Consumer hands out each of a webhook's events once.
type Consumer struct {
	Acks
	Progress

	js      jetstream.JetStream
	stream  string
	name    string
	watcher Watcher
	wake    func()

	state    State
	fetcher  fetcher
	gate     gate
	arrivals []arrival
	taken    int // how many of those are handed out, which is less than half
}

// New returns a detached consumer of a stream. It calls wake, from another
// goroutine, when events that it held back can be handed out.
func New(js jetstream.JetStream, stream string, budget *share.Budget, watcher Watcher, wake func()) *Consumer {
	return &Consumer{
		Acks: Acks{conn: js.Conn(), receipts: map[records.Mark]*Receipt{}},
		js:   js, stream: stream, watcher: watcher, wake: wake,
		fetcher: fetcher{budget: budget},
	}
}

// Use names the generation to read from. What has arrived of another is
// dropped, since this one brings it again.
func (c *Consumer) Use(name string, now time.Time) {
	c.Detach()
	c.Discard()
	c.name, c.generation, c.gate = name, "."+name+".", gate{}
	c.gaps.restart(now)
	c.unread = [2]records.Unread{}
}

// State says whether the consumer can pull.
func (c *Consumer) State() State { return c.state }

// Err is ErrNoResponse or nil.
func (c *Consumer) Err() error {
	if c.fetcher.unanswered >= 2 {
		return ErrNoResponse
	}
	return nil
}

// Attach opens a new inbox, for pulls of at most maxBatch events.
func (c *Consumer) Attach(maxBatch int) error {
	c.Detach()
	c.fetcher.maxBatch, c.fetcher.maxPayload = maxBatch, int(c.conn.MaxPayload())
	return c.openInbox(smallBatch)
}

func (c *Consumer) openInbox(batch int) error {
	puller, err := jsapi.NewPuller(c.js, c.stream, c.name, batch)
	if err == nil {
		c.Close()
		c.fetcher.Puller, c.state = puller, Attached
	}
	return err
}

// Detach ends the open pull, and receives what was on its way.
func (c *Consumer) Detach() {
	if c.state != Detached {
		c.fetcher.Drain(pullGrace)
		c.ReceiveAll()
		c.Close()
	}
}

// Close closes the inbox at once.
func (c *Consumer) Close() {
	if c.state != Detached {
		c.fetcher.reserved.Release()
		c.fetcher.Close()
		c.state, c.fetcher.Puller = Detached, nil
	}
}

// Pull asks for events if there is room, and returns when to call it again.
// With nothing to do, webhooks pull together every few intervals.
func (c *Consumer) Pull(demand Demand, interval time.Duration, now time.Time) (wake time.Time) {
	f := &c.fetcher
	if c.state != Attached {
		return wake
	}
	demand.Room -= c.Buffered()
	if f.State == jsapi.PullOpen {
		if now.Before(f.deadline) {
			if !c.gaps.open() { // only a pull with one starting time can show that they are filled
				f.extend(demand, c.backlog, now)
			}
			return f.deadline
		}
		f.abandon()
		if c.Err() != nil {
			c.state = Broken
			return now
		}
	}
	batch, bytes, wake := f.size(demand, c.gaps.due, now)
	if batch == 0 {
		return wake
	}
	if batch > f.Batch() && c.backlog > smallBatch && len(f.Messages) == 0 {
		_ = c.openInbox(2 * MaxBatch) // or else go on with the small one
	}
	expires := wait.Aligned(now, 2*interval).Sub(now) + interval
	if c.gaps.open() {
		expires = recheckInterval
	} else if demand.Brief {
		expires, f.backlogged = time.Millisecond, true
	}
	f.request(batch, bytes, expires, now)
	return f.deadline
}

// Pulling reports whether a pull is open.
func (c *Consumer) Pulling() bool { return c.state == Attached && c.fetcher.State == jsapi.PullOpen }

// Messages is the channel to select on. Pass what it brings to Receive.
func (c *Consumer) Messages() <-chan *nats.Msg {
	if c.state == Detached {
		return nil
	}
	return c.fetcher.Messages
}

// ReceiveAll receives the messages that are in the channel.
func (c *Consumer) ReceiveAll() {
	if count := len(c.Messages()); count > 0 {
		now := time.Now()
		for range count {
			c.Receive(<-c.Messages(), now)
		}
	}
}

// Receive takes in an event or a status.
func (c *Consumer) Receive(message *nats.Msg, now time.Time) {
	isEvent, ended := c.fetcher.take(message, now)
	if isEvent {
		c.arrive(message, now)
	}
	if ended == jsapi.PullFailed {
		c.state = Broken
	} else if ended == jsapi.PullExpired && len(c.arrivals) == 0 {
		c.gaps.closeBefore(c.fetcher.requested)
	}
}

func (c *Consumer) arrive(message *nats.Msg, now time.Time) {
	meta, err := message.Metadata()
	if err != nil {
		return
	}
	a := arrival{
		Message: bus.Message{Subject: message.Subject, Header: message.Header, Data: message.Data, Sequence: meta.Sequence.Stream, Stored: meta.Timestamp},
		ack:     message.Reply,
		memory:  c.fetcher.budget.ReserveMemory(len(message.Data)),
		storage: c.fetcher.budget.Storage.Reserve(records.WaitingBytes(len(message.Data))), // already, since pulls go on meanwhile
	}
	stored := a.Sequence
	if meta.NumDelivered == 1 {
		stored, a.pulled = stored+meta.NumPending, c.fetcher.requested
	}
	c.checkReuse(a.Sequence, a.Stored)
	c.gaps.count(meta.Sequence, now)
	c.backlog, c.gate.stored = meta.NumPending, max(c.gate.stored, stored)
	c.arrivals = append(c.arrivals, a)
}

// MaxStorable is the size of the largest event that this server lets a record hold.
func (c *Consumer) MaxStorable() int { return c.fetcher.maxPayload - records.Overhead }

// Buffered counts the events that have arrived and are not handed out yet.
func (c *Consumer) Buffered() int { return len(c.arrivals) - c.taken }

// Polled takes the number of the watcher's last poll whose changes are in force.
func (c *Consumer) Polled(number uint64) { c.gate.completed(number) }

// Events yields the new events that may pass, in the order of their arrival.
// The caller must Release each receipt in the end, or Forget it after a Confirmation.
func (c *Consumer) Events(yield func(bus.Message, *Receipt) bool) {
	buffered, count := c.arrivals[c.taken:], 0
	for more := !c.suspect; more && count < len(buffered) && buffered[count].Sequence <= c.gate.open; count++ {
		a := &buffered[count]
		key := records.Key{Sequence: a.Sequence, Published: a.Stored.UnixNano()}
		if receipt := c.receipts[key.Mark()]; receipt != nil {
			c.redelivered(receipt, a.ack)
		} else if c.receive(key) {
			more = yield(a.Message, c.newReceipt(key, a.ack))
		} else {
			c.ack(a.ack) // finished already; the first ack was lost
		}
		c.gaps.pass(a.Sequence, a.pulled)
	}
	c.drop(count)
	if len(c.arrivals) > 0 {
		c.gate.request(c.watcher, c.wake)
	}
}

// Discard drops the events that have arrived, unacknowledged.
func (c *Consumer) Discard() { c.drop(c.Buffered()) }

// Shrink frees the buffer that a burst has grown, which adds up over a thousand webhooks.
func (c *Consumer) Shrink() {
	if len(c.arrivals) == 0 {
		c.arrivals = nil
	}
}

// drop moves the rest to the front only now and then, since the caller may take a few at a time.
func (c *Consumer) drop(count int) {
	for range count {
		a := &c.arrivals[c.taken]
		a.memory.Release()
		a.storage.Release()
		*a = arrival{}
		c.taken++
	}
	if c.taken >= c.Buffered() {
		c.arrivals, c.taken = slices.Delete(c.arrivals, 0, c.taken), 0
	}
}

// Adopt returns the receipt of an event that an earlier owner stored with this
// ack subject. inStream is false when its sequence may now be another event's.
func (c *Consumer) Adopt(key records.Key, subject string, inStream bool) *Receipt {
	if inStream {
		c.window.newest = max(c.window.newest, key.Published)
		c.window.receive(key.Sequence, key.Published)
		c.received = c.received.Later(key.Mark())
	}
	receipt := c.newReceipt(key, subject)
	receipt.stored = true
	return receipt
}

// Confirmation returns what acknowledges a receipt, which may be nil, with confirmation.
func (c *Consumer) Confirmation(receipt *Receipt) Confirmation {
	if receipt == nil || !c.current(receipt.Subject) {
		return Confirmation{}
	}
	return Confirmation{c.js, c.stream, c.name, receipt.Subject, receipt.Key.Sequence}
}

// Observe takes in the consumer's state at a time, and the stream's end before that.
func (c *Consumer) Observe(info *jetstream.ConsumerInfo, streamEnd uint64, at time.Time) {
	if c.state == Attached && info.NumWaiting == 0 && c.fetcher.requested.Before(at.Add(-pullGrace)) {
		c.fetcher.abandon() // the server does not hold the pull
	}
	// A filtered consumer's own count says little of how far its backlog reaches.
	c.gate.stored = max(c.gate.stored, streamEnd)
}
