package records

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
)

// A Part is something that a dead letter can give up in order to be stored.
type Part string

// The parts of a dead letter, in the order in which they are cut.
const (
	// ResponsePart is the end of the response body.
	ResponsePart Part = "response"
	// PayloadPart is the event's payload. Its metadata then has payload_truncated.
	PayloadPart Part = "payload"
	// EventPart is the event's metadata and the end of its error. Its metadata then
	// has only event_truncated.
	EventPart Part = "event"
)

// shortBody is how much of a response a letter keeps once the store is filling up.
const shortBody = 256

// encodeWithin encodes the letter in at most limit bytes, and cuts what it must.
// The event stays valid, so that the letter can be replayed. The shortest letter
// takes about 600 bytes and the lengths of its names.
func (letter DeadLetter) encodeWithin(limit int) []byte {
	if data := encode(letter, letter.Event); len(data) <= limit {
		return data
	}
	fits := func() bool { return len(encode(letter, nil))+len(letter.Event) <= limit }
	if letter.Last.Body != "" {
		letter.markCut(ResponsePart)
		letter.Last.Body = clipToFit(letter.Last.Body, func(start string) bool {
			letter.Last.Body = start
			return fits()
		})
	}
	if !fits() {
		letter.cutEvent(fits)
	}
	return encode(letter, letter.Event)
}

func (letter *DeadLetter) markCut(part Part) {
	if !slices.Contains(letter.Cut, part) {
		letter.Cut = append(slices.Clip(letter.Cut), part)
	}
}

func (letter *DeadLetter) cutEvent(fits func() bool) {
	view, err := event.ReadStored(letter.Event)
	if err == nil && view.HasPayload() {
		letter.markCut(PayloadPart)
		if letter.Event = view.LimitPayload(0).JSON(); fits() {
			return
		}
	}
	letter.markCut(EventPart)
	letter.Trace, letter.Last.Error = bus.Trace{}, Clip(letter.Last.Error, shortBody)

	short := view.Event()
	short.JobID, short.Payload, short.Metadata = JobKey(short.JobID), nil, map[string]string{event.TruncatedKey: "true"}
	fitsWith := func(failure *event.Error) bool {
		short.Error = failure
		view, err := short.View()
		letter.Event = view.JSON()
		return err == nil && fits()
	}
	failure := short.Error
	if failure != nil {
		message := clipToFit(failure.Message, func(start string) bool { return fitsWith(&event.Error{Message: start}) })
		failure = &event.Error{Message: message}
	}
	fitsWith(failure)
}

// deadUsage estimates how full the store of dead letters is: what the server
// said within the last second, and the response bodies stored here since.
type deadUsage struct {
	sync.Mutex
	bytes, limit int64
	checked      time.Time
}

// hasRoomForBody reports whether a letter may keep a long response body. Such
// bodies get only the first tenth of the store, and the rest is for events.
func (s *Store) hasRoomForBody(ctx context.Context, size int) bool {
	usage := &s.deadUsage
	usage.Lock()
	defer usage.Unlock()
	if time.Since(usage.checked) > time.Second {
		// After an error the last figures stand, and the write reports the outage.
		if info, err := s.dead.Info(ctx); err == nil {
			usage.bytes, usage.limit = int64(info.State.Bytes), info.Config.MaxBytes
		}
		usage.checked = time.Now()
	}
	if usage.limit > 0 && usage.bytes+int64(size) > usage.limit/10 {
		return false
	}
	usage.bytes += int64(size)
	return true
}
