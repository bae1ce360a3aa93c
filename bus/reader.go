package bus

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

// EncryptedHeader, set to true, marks an event whose payload nobody may read.
const EncryptedHeader = "Jethook-Encrypted"

// DefaultMaxPayloadSize is the largest payload that travels, in bytes of
// compact JSON, unless a configuration says otherwise.
const DefaultMaxPayloadSize = 64 << 10

// A Message is one message of a stream: its Subject, Header and Data, its
// Sequence, and the time when it was Stored.
type Message = jsapi.Message

// A Reader turns the stream's messages into events. The zero Reader is ready to
// use, and a Reader is safe for concurrent use.
type Reader struct {
	Namespace Namespace
	// MaxPayloadSize is the size above which a payload becomes null, with a note
	// in the metadata. Zero means DefaultMaxPayloadSize, and less admits no payload.
	MaxPayloadSize int
	// EncryptedQueues lists the queues whose payloads always become null.
	EncryptedQueues []string
}

// Read returns the event in a message, which may share memory with m.Data. An
// error means that the message is malformed, and will be on every later try.
func (r *Reader) Read(m Message) (event.View, Trace, error) {
	origin, err := r.Namespace.parseEventSubject(m.Subject)
	if err != nil {
		return event.View{}, Trace{}, err
	}
	h := readHeaders(m.Header)
	origin.Stored, origin.Sequence, origin.MessageID = m.Stored, m.Sequence, h.messageID
	view, err := event.Read(m.Data, origin)
	if err != nil {
		return event.View{}, Trace{}, err
	}
	if h.encrypted {
		view = view.WithoutPayload()
	}
	return r.Restrict(view), h.trace.checked(), nil
}

// Restrict nulls a payload that is of an encrypted queue or too large, as Read
// does, for an event that came some other way.
func (r *Reader) Restrict(view event.View) event.View {
	if slices.Contains(r.EncryptedQueues, view.Queue()) {
		view = view.WithoutPayload()
	}
	return view.LimitPayload(payloadLimit(r.MaxPayloadSize))
}

func payloadLimit(configured int) int { return max(0, cmp.Or(configured, DefaultMaxPayloadSize)) }

// Encrypted reports whether the message's header or queue may forbid reading its
// payload. The data of such a message must not be kept or shown when it is
// malformed, since the payload cannot be told from the rest. The flaw may be in
// its subject, so an encrypted queue's name anywhere in it counts.
func (r *Reader) Encrypted(m Message) bool {
	return readHeaders(m.Header).encrypted || slices.ContainsFunc(r.EncryptedQueues, func(queue string) bool {
		origin, _ := r.Namespace.parseEventSubject(m.Subject)
		return queue == origin.Queue || origin.Queue == "" && strings.Contains(m.Subject, queue) || bytes.Contains(m.Data, []byte(strconv.Quote(queue)))
	})
}

type headers struct {
	messageID string
	encrypted bool
	trace     Trace
}

// readHeaders matches names in any letter case, because NATS keeps them as the
// publisher spelled them.
func readHeaders(header nats.Header) headers {
	if id := header[jetstream.MsgIDHeader]; len(header) == 1 && len(id) > 0 {
		return headers{messageID: id[0]} // most events have only this, and a loop over a map is slow
	}
	var h headers
	for name, values := range header {
		switch {
		case len(values) == 0:
		case strings.EqualFold(name, jetstream.MsgIDHeader):
			h.messageID = least(h.messageID, values[0])
		case strings.EqualFold(name, EncryptedHeader):
			h.encrypted = h.encrypted || slices.ContainsFunc(values, marksEncrypted)
		case strings.EqualFold(name, traceParentHeader):
			h.trace.Parent = least(h.trace.Parent, values[0])
		case strings.EqualFold(name, traceStateHeader):
			h.trace.State = least(h.trace.State, strings.Join(values, ","))
		}
	}
	return h
}

// least chooses between two spellings of one header in the same way on every
// node, whatever order the map gave them in.
func least(earlier, later string) string { return min(cmp.Or(earlier, later), cmp.Or(later, earlier)) }

// marksEncrypted errs on the side of withholding: only a plain "false" does not.
func marksEncrypted(value string) bool {
	encrypted, err := strconv.ParseBool(strings.TrimSpace(value))
	return encrypted || err != nil
}
