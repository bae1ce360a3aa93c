package bus

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/event"
)

// InterestDelay is how long a publisher trusts a response, counted from its
// request. Whoever widens interest waits this long before telling its caller
// that events now have their payloads.
const InterestDelay = 500 * time.Millisecond

const (
	// dispatcherHeader marks a response that speaks for every webhook. Without it
	// a response can only add to what is wanted.
	dispatcherHeader = "Jethook-Dispatcher"
	responseVersion  = 1
	// maxResponseSize keeps responses small, since every publisher gets four a second
	// from every node. A longer one leaves out the names of its queues.
	maxResponseSize = 16 << 10
)

// An Interest says which events' payloads are wanted, by type, queue and
// priority. It holds nothing else of a webhook, so any worker may see it. The
// zero Interest wants none. An Interest never changes.
type Interest struct {
	anyQueue kinds
	queues   map[string]kinds // only what anyQueue lacks
	response []byte           // encoded once, as it is sent far more often than made
}

// NewInterest returns an interest in the payloads of all events that any of the
// filters may match, whatever their IncludePayload says. The empty Filter wants
// all, and no filters want none.
func NewInterest(filters ...event.Filter) Interest {
	var anyQueue kinds
	queues := map[string]kinds{}
	for _, filter := range filters {
		wanted := kindsOf(filter.EventTypes, filter.Priorities)
		if len(filter.QueueNames) == 0 {
			anyQueue |= wanted
		}
		for _, queue := range filter.QueueNames {
			queues[queue] |= wanted
		}
	}
	return newInterest(anyQueue, queues)
}

// Union returns an interest in all that i or any of the others wants.
func (i Interest) Union(others ...Interest) Interest {
	var anyQueue kinds
	queues := map[string]kinds{}
	for _, part := range slices.Concat(others, []Interest{i}) {
		anyQueue |= part.anyQueue
		for queue, wanted := range part.queues {
			queues[queue] |= wanted
		}
	}
	return newInterest(anyQueue, queues)
}

func newInterest(anyQueue kinds, queues map[string]kinds) Interest {
	for queue := range queues {
		if queues[queue] &^= anyQueue; queues[queue] == 0 {
			delete(queues, queue)
		}
	}
	if anyQueue == 0 && len(queues) == 0 {
		return Interest{}
	}
	i := Interest{anyQueue: anyQueue, queues: queues}
	i.response = i.encode()
	return i
}

// Covers reports whether i wants every payload that other wants.
func (i Interest) Covers(other Interest) bool {
	for queue, wanted := range other.queues {
		if wanted&^(i.anyQueue|i.queues[queue]) != 0 {
			return false
		}
	}
	return other.anyQueue&^i.anyQueue == 0
}

// Wants reports whether the event's payload is wanted.
func (i Interest) Wants(v event.View) bool { return i.wants(v.Queue(), kindOf(v.Type(), v.Priority())) }

func (i Interest) wants(queue string, kind kinds) bool { return (i.anyQueue|i.queues[queue])&kind != 0 }

// kinds is a set of pairs of type and priority, one bit each. All application
// types count as one. The bits go over the wire: a change to the order of
// either list needs a new responseVersion.
type kinds uint64

const allKinds = ^kinds(0)

// kindOf gives allKinds for a name that it does not know, so that doubt keeps
// the payload.
func kindOf(t event.Type, p event.Priority) kinds {
	row, column := slices.Index(typeTokens, typeToken(t)), slices.Index(event.Priorities, p)
	if row < 0 || column < 0 {
		return allKinds
	}
	return 1 << (row*len(event.Priorities) + column)
}

func kindsOf(types []event.Type, priorities []event.Priority) kinds {
	if len(types) == 0 {
		types = append(slices.Clip(event.Types), customToken)
	}
	if len(priorities) == 0 {
		priorities = event.Priorities
	}
	var set kinds
	for _, t := range types {
		if t.IsNotice() { // which has no payload
			continue
		}
		for _, p := range priorities {
			set |= kindOf(t, p)
		}
	}
	return set
}

// response is an Interest on the wire.
type response struct {
	Version  int              `json:"version"`
	AnyQueue kinds            `json:"any_queue"`
	Queues   map[string]kinds `json:"queues,omitempty"`
}

func (i Interest) encode() []byte {
	if i.response != nil {
		return i.response
	}
	// Numbers and strings always encode.
	encoded, _ := json.Marshal(response{responseVersion, i.anyQueue, i.queues})
	if len(encoded) <= maxResponseSize {
		return encoded
	}
	wider := Interest{anyQueue: i.anyQueue}
	for _, wanted := range i.queues {
		wider.anyQueue |= wanted
	}
	return wider.encode()
}

// decodeInterest takes a response that it cannot understand to want everything.
func decodeInterest(data []byte) Interest {
	var a response
	if json.Unmarshal(data, &a) != nil || a.Version != responseVersion {
		return Interest{anyQueue: allKinds}
	}
	return Interest{anyQueue: a.AnyQueue, queues: a.Queues}
}

// ServeInterest responds to publishers on behalf of all webhooks, until stop is
// called. It calls current for each request, one at a time. When current is
// not sure that it knows every webhook it must return false: no response is then
// sent, and publishers that hear from no other node include every payload.
func ServeInterest(nc *nats.Conn, ns Namespace, current func() (Interest, bool)) (stop func(), err error) {
	return respondToPublishers(nc, ns, nats.Header{dispatcherHeader: {"true"}}, current)
}

func respondToPublishers(nc *nats.Conn, ns Namespace, header nats.Header, current func() (Interest, bool)) (func(), error) {
	requests, err := nc.Subscribe(ns.Subject("interest"), func(request *nats.Msg) {
		if interest, known := current(); known {
			// A lost response needs no handling: the publisher asks again.
			_ = request.RespondMsg(&nats.Msg{Header: header, Data: interest.encode()})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listen for publishers' requests: %w", err)
	}
	return func() { _ = requests.Unsubscribe() }, nil
}
