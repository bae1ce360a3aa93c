package jsapi

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A PullState is how the latest pull request stands.
type PullState uint8

// The states of a pull request. The last four are its endings.
const (
	PullNone     PullState = iota // none was made, or it was abandoned
	PullOpen                      // more may come
	PullFilled                    // it brought all that it asked for
	PullTooLarge                  // the next message did not fit in the bytes that were left
	PullExpired                   // the consumer had no more
	PullFailed                    // the consumer is gone, has no leader, or its server is stopping
)

// spareMessages is room for statuses, and for some of what an abandoned request still brings.
const spareMessages = 16

// A Puller makes pull requests to one consumer. It is for one goroutine.
//
// The jetstream package prefetches by its own count, while the ack timer runs.
// It also takes a stored message with a Status header for the server's own
// status, and stops on it for good.
type Puller struct {
	// Messages brings stored messages and statuses. Pass each to Take.
	Messages chan *nats.Msg
	State    PullState

	conn         *nats.Conn
	subscription *nats.Subscription
	subject      string
	inbox        string
	requests     int

	reply  string    // the prefix of the open request's reply subjects
	asked  amount    // less what has come
	ending PullState // what the server's last status said, or PullFilled
	unsent amount    // the part of asked that, by its statuses, will not come
}

type amount struct{ messages, bytes int }

// NewPuller opens an inbox with room for requests of up to batch messages.
func NewPuller(js jetstream.JetStream, stream, consumer string, batch int) (_ *Puller, err error) {
	p := &Puller{
		Messages: make(chan *nats.Msg, batch+spareMessages),
		conn:     js.Conn(),
		subject:  Subject(js, "CONSUMER.MSG.NEXT."+stream+"."+consumer),
		inbox:    js.Conn().NewInbox() + ".",
	}
	if p.subscription, err = p.conn.ChanSubscribe(p.inbox+"*", p.Messages); err != nil {
		return nil, err
	}
	return p, nil
}

// Batch is the most messages that may be asked for at once.
func (p *Puller) Batch() int { return cap(p.Messages) - spareMessages }

// Request sends a pull request, which replaces the one before.
func (p *Puller) Request(messages, bytes int, expires time.Duration) error {
	p.reply, p.State, p.ending = p.inbox+strconv.Itoa(p.requests)+"-", PullOpen, PullFilled
	p.asked, p.unsent = amount{}, amount{}
	return p.Extend(messages, bytes, expires)
}

// Extend adds a request to the open one, so that the server need not pause between
// them. They count as one, which ends when both have. Left must stay within Batch.
func (p *Puller) Extend(messages, bytes int, expires time.Duration) error {
	p.asked = amount{p.asked.messages + messages, p.asked.bytes + bytes}
	p.requests++
	reply := p.reply + strconv.Itoa(p.requests) // a cluster keeps one status for each subject
	return p.conn.PublishRequest(p.subject, reply, fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, messages, bytes, expires))
}

// Left is the most that the open request may still bring.
func (p *Puller) Left() (messages, bytes int) {
	return p.asked.messages - p.unsent.messages, p.asked.bytes - p.unsent.bytes
}

// Take counts a message against the open request, and reports whether it is a
// stored message. Only those have a reply subject.
func (p *Puller) Take(message *nats.Msg) (stored bool) {
	stored = message.Reply != ""
	switch {
	case p.State != PullOpen:
		return stored
	case stored:
		p.asked = amount{p.asked.messages - 1, p.asked.bytes - message.Size()}
	case strings.HasPrefix(message.Subject, p.reply):
		p.takeStatus(message.Header)
	}
	if messages, bytes := p.Left(); messages <= 0 {
		p.State = p.ending
	} else if bytes <= 0 {
		p.State = PullFilled
	}
	return stored
}

// takeStatus does not end the request by itself. On a cluster a status can
// overtake messages, which wait for a quorum.
func (p *Puller) takeStatus(status nats.Header) {
	messages, err := strconv.Atoi(status.Get("Nats-Pending-Messages"))
	bytes, _ := strconv.Atoi(status.Get("Nats-Pending-Bytes"))
	if err != nil {
		messages = p.asked.messages
	}
	p.unsent = amount{p.unsent.messages + messages, p.unsent.bytes + bytes}
	switch {
	case strings.EqualFold(status.Get("Description"), "Batch Completed"): // a filled request only gives back its unused bytes
	case status.Get("Status") == "408":
		p.ending = PullExpired
	case strings.EqualFold(status.Get("Description"), "Message Size Exceeds MaxBytes"): // 409 has many meanings
		p.ending = PullTooLarge
	default:
		p.ending = PullFailed
	}
}

// Overtaken reports whether the server has cut the open request short, and its
// last messages, or the status of its extension, have not arrived.
func (p *Puller) Overtaken() bool { return p.State == PullOpen && p.ending != PullFilled }

// Drain closes the inbox, which ends the open request at the server. It waits
// up to timeout for the messages that are on their way.
func (p *Puller) Drain(timeout time.Duration) {
	// If either fails, those messages come again as redeliveries.
	if p.subscription.Drain() == nil {
		_ = p.conn.FlushTimeout(timeout)
	}
}

// Close closes the inbox at once.
func (p *Puller) Close() { _ = p.subscription.Unsubscribe() } // fails only when it is closed already
