// Package control carries an operator's requests to the node that owns a
// webhook: resume it, send a test, take replays, skip its backlog, list its destinations.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
)

// ErrNoOwner says that no node serves the webhook at present.
var ErrNoOwner = errors.New("no node serves this webhook")

// A Request asks for one of these things.
type Request struct {
	// Webhook is filled in by Ask.
	Webhook string `json:"webhook"`
	// Resume ends the states down and gone, and a Retry-After.
	Resume bool `json:"resume,omitempty"`
	// Test is an event to send once, past the filter and the statistics.
	Test json.RawMessage `json:"test,omitempty"`
	// Replay offers deliveries to make again.
	Replay *Replay `json:"replay,omitempty"`
	// Skip discards deliveries, and List describes destinations.
	Skip *Skip `json:"skip,omitempty"`
	List *List `json:"list,omitempty"`

	// Destination narrows Resume and Test to one of a webhook's many.
	Destination string `json:"destination,omitempty"`
}

// A Skip discards a webhook's backlog and what waits.
type Skip struct {
	// Before limits it to events published earlier. Zero means now.
	Before time.Time `json:"before,omitzero"`
	// Prefix instead discards all that waits for the destinations whose names
	// start with it. The reply then comes once that is done.
	Prefix string `json:"prefix,omitempty"`
}

// A List asks about the destinations whose names start with Prefix.
type List struct {
	Prefix string `json:"prefix,omitempty"`
}

// MaxListed bounds the destinations in one reply.
const MaxListed = 1000

// A DestinationStatus describes a destination that has deliveries, or is not healthy.
type DestinationStatus struct {
	Name string `json:"name"`
	DestinationHealth
}

// DestinationHealth is what a webhook's node knows of one destination.
type DestinationHealth struct {
	State        records.Condition `json:"state"`
	FailingSince *time.Time        `json:"failing_since"`
	LastError    string            `json:"last_error"`
	Pending      int               `json:"pending"`
	Overflow     uint64            `json:"overflow"`
}

// A Replay offers dead letters or stored events, by their stream sequences.
// The owner takes as many from the front as fit in half the pending limit,
// perhaps none. Offering one again while it is pending adds nothing.
type Replay struct {
	DeadLetters []uint64 `json:"dead_letters,omitempty"`
	Events      []uint64 `json:"events,omitempty"`
	// Run tells one replay of Events from another. It is not 0.
	Run int64 `json:"run,omitempty"`
}

// A Reply answers a Request.
type Reply struct {
	Node  string `json:"node"`
	Error string `json:"error,omitempty"`
	// Moving says that the node is handing the webhook over, and did nothing.
	Moving bool `json:"moving,omitempty"`
	// Taken counts the sequences of a Replay that need not be offered again.
	// Skipped counts those among them that are gone, unreadable or do not match.
	Taken   int `json:"taken,omitempty"`
	Skipped int `json:"skipped,omitempty"`
	// Destinations answers a List, with the failing ones first, and at most 1,000.
	Destinations []DestinationStatus `json:"destinations,omitempty"`
	// Skip is what the owner has stored for a Skip.
	Skip records.Skip `json:"skip,omitzero"`
	// Test is the exchange of a test.
	Test *Test `json:"test,omitempty"`
}

// A Test is one request and what came of it, with secrets hidden.
type Test struct {
	Request    sender.Exchange  `json:"request"`
	Response   records.Response `json:"response"`
	DurationMS float64          `json:"duration_ms"`
}

func subject(namespace bus.Namespace, id string) string {
	return namespace.Subject("control", records.Token(id))
}

// Ask sends a request to a webhook's owner, and waits as long as ctx allows.
func Ask(ctx context.Context, conn *nats.Conn, namespace bus.Namespace, id string, request Request) (Reply, error) {
	request.Webhook = id
	body, err := json.Marshal(request)
	if err != nil {
		return Reply{}, err
	}
	answer, err := conn.RequestWithContext(ctx, subject(namespace, id), body)
	if errors.Is(err, nats.ErrNoResponders) {
		return Reply{}, ErrNoOwner
	}
	if err != nil {
		return Reply{}, fmt.Errorf("ask the webhook's node: %w", err)
	}
	var reply Reply
	if err := json.Unmarshal(answer.Data, &reply); err != nil {
		return Reply{}, fmt.Errorf("read the node's reply: %w", err)
	}
	if reply.Moving {
		return Reply{}, ErrNoOwner
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
