package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/records"
)

// holdFor is the delay of the NAK that keeps a stored event's place under
// MaxAckPending. The redelivery after it only renews the NAK.
const holdFor = 5 * time.Minute

var (
	ackBody = []byte("+ACK")
	nakBody = fmt.Appendf(nil, `-NAK {"delay":%d}`, holdFor)
)

// A Receipt stands for an event that was taken from the consumer and is not yet acknowledged.
type Receipt struct {
	Key records.Key
	// Subject acknowledges the event.
	Subject string
	stored  bool // a crash of this node cannot lose the event
	holders int32
	acks    *Acks
}

// Share adds a holder, for an event that has several deliveries.
func (r *Receipt) Share() *Receipt {
	r.holders++
	return r
}

// Release acknowledges the event once each holder has called it. That does not
// wait: should the ack be lost, the event comes again and the dedup window knows it.
func (r *Receipt) Release() {
	r.holders--
	if r.holders == 0 {
		r.acks.ack(r.Subject)
		r.acks.Forget(r)
	}
}

// Acks holds the receipts of one webhook, and sends their acks and NAKs.
type Acks struct {
	conn       *nats.Conn
	generation string // the name of the current one, between dots
	receipts   map[records.Mark]*Receipt
	naks       []string
}

func (a *Acks) newReceipt(key records.Key, subject string) *Receipt {
	receipt := &Receipt{Key: key, Subject: subject, holders: 1, acks: a}
	a.receipts[key.Mark()] = receipt
	return receipt
}

// Unacknowledged counts the receipts.
func (a *Acks) Unacknowledged() int { return len(a.receipts) }

// Forget drops the receipt of an event that was acknowledged through a Confirmation.
func (a *Acks) Forget(receipt *Receipt) { delete(a.receipts, receipt.Key.Mark()) }

// MarkStored notes that an event is stored in a record with this ack subject. The
// event keeps its place in the consumer, and is not redelivered.
func (a *Acks) MarkStored(receipt *Receipt, recorded string) {
	if !receipt.stored {
		delivered := receipt.Subject
		receipt.stored, receipt.Subject = true, recorded
		a.redelivered(receipt, delivered)
	}
}

// FlushNAKs sends the NAKs of MarkStored. They go in bursts, because a steady trickle
// of them stops all redelivery.
func (a *Acks) FlushNAKs() {
	for _, subject := range a.naks {
		_ = a.conn.Publish(subject, nakBody) // if lost, the event comes again and is recognised
	}
	a.naks = nil
}

// current reports whether an ack subject is of the consumer's current generation.
func (a *Acks) current(subject string) bool { return strings.Contains(subject, a.generation) }

func (a *Acks) redelivered(receipt *Receipt, subject string) {
	switch {
	case !receipt.stored:
		receipt.Subject = subject
	case !a.current(subject):
	case a.current(receipt.Subject):
		a.naks = append(a.naks, subject)
	default:
		a.ack(subject) // the record names an older generation, so nothing else would free this place
	}
}

func (a *Acks) ack(subject string) { _ = a.conn.Publish(subject, ackBody) }

// A Confirmation acknowledges an event and waits for the server. The zero
// Confirmation does nothing.
type Confirmation struct {
	js                        jetstream.JetStream
	stream, consumer, subject string
	sequence                  uint64
}

// Send may be called on any goroutine. It succeeds when there is no place to free:
// the consumer is deleted, or has gone back to before the event, as in a power loss.
func (c Confirmation) Send(ctx context.Context) error {
	if c.subject == "" {
		return nil
	}
	acking, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	_, err := c.js.Conn().RequestWithContext(acking, c.subject, ackBody)
	if err == nil {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	durable, lookup := c.js.Consumer(asking, c.stream, c.consumer)
	if errors.Is(lookup, jetstream.ErrConsumerNotFound) || lookup == nil && durable.CachedInfo().Delivered.Stream < c.sequence {
		return nil
	}
	return fmt.Errorf("acknowledge an event: %w", err)
}
