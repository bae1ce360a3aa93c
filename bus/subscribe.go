package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/wait"
)

// SubscribeConfig configures a Subscription. The zero value takes every event,
// without payloads.
type SubscribeConfig struct {
	Namespace Namespace
	// Filter chooses the events. Payloads are null unless it has IncludePayload.
	Filter event.Filter
	// IncludePayloadDefault asks for payloads whatever the filter says.
	IncludePayloadDefault bool
	// MaxPayloadSize and EncryptedQueues are as in Reader.
	MaxPayloadSize  int
	EncryptedQueues []string
	// OnMalformed, if set, is told of each message that Next passes over because
	// it is not an event. The message's Data is left out when it is encrypted.
	OnMalformed func(Message, error)
}

// Received is an event of a Subscription.
type Received struct {
	event.View
	Trace    Trace
	Sequence uint64 // its place in the stream
}

// A Subscription yields events in the order of the stream, each once. It goes
// on where it was after a reconnect, and misses only what the stream discards
// before it is read. Nothing of it outlives the process: for that, use a webhook.
type Subscription struct {
	js             jetstream.JetStream
	config         SubscribeConfig
	reader         Reader
	stopResponding func()
	open           context.Context
	close          context.CancelFunc

	mu     sync.Mutex
	cursor *jsapi.Cursor
	unread []Message
	// The last message that was read.
	sequence uint64
	stored   time.Time
}

// Subscribe starts a subscription to the events that are published after it
// returns. ctx bounds only the call. When payloads are asked for, it takes
// InterestDelay, so that publishers have learned of it.
func Subscribe(ctx context.Context, js jetstream.JetStream, config SubscribeConfig) (*Subscription, error) {
	if err := errors.Join(config.Namespace.Validate(), checkNames(config.Filter)); err != nil {
		return nil, err
	}
	config.Filter.IncludePayload = config.Filter.IncludePayload || config.IncludePayloadDefault
	s := &Subscription{
		js:             js,
		config:         config,
		reader:         Reader{config.Namespace, config.MaxPayloadSize, config.EncryptedQueues},
		stopResponding: func() {},
	}
	s.open, s.close = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.start(ctx); err != nil {
		s.Close()
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, fmt.Errorf("%w; check the namespace, and run `dispatcher serve` or `dispatcher init` to create it", err)
		}
		return nil, err
	}
	return s, nil
}

// checkNames refuses a filter that would silently match nothing.
func checkNames(filter event.Filter) error {
	var faults []error
	for _, t := range filter.EventTypes {
		if parsed, _ := event.ParseTypePattern(string(t)); parsed != t || t == "" {
			faults = append(faults, fmt.Errorf("event type %q is not one of %v, or an application's, like invoice.paid or invoice.*", t, event.Types))
		}
	}
	for _, p := range filter.Priorities {
		if !slices.Contains(event.Priorities, p) {
			faults = append(faults, fmt.Errorf("priority %q is not one of %v", p, event.Priorities))
		}
	}
	return errors.Join(faults...)
}

func (s *Subscription) start(ctx context.Context) error {
	if s.config.Filter.IncludePayload {
		if err := s.askForPayloads(ctx); err != nil {
			return err
		}
	}
	info, err := s.stream().Info(ctx)
	if err != nil {
		return err
	}
	s.sequence, s.stored = info.State.LastSeq, info.State.LastTime
	return s.openCursor(ctx)
}

func (s *Subscription) askForPayloads(ctx context.Context) error {
	interest := NewInterest(s.config.Filter)
	stop, err := respondToPublishers(s.js.Conn(), s.config.Namespace, nil, func() (Interest, bool) { return interest, true })
	if err != nil {
		return err
	}
	s.stopResponding = stop
	// The wait counts from when the server passes the requests on.
	flushing, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	if err := s.js.Conn().FlushWithContext(flushing); err != nil {
		return fmt.Errorf("ask for payloads: %w", err)
	}
	return wait.For(ctx, InterestDelay)
}

// Next waits for the next event that matches. It waits out an outage of NATS,
// and may be called again after ctx has ended. After Close it returns ErrClosed.
func (s *Subscription) Next(ctx context.Context) (Received, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.open.Err() == nil {
		if len(s.unread) == 0 {
			if err := s.fill(ctx); err != nil && s.open.Err() == nil {
				return Received{}, err
			}
			continue
		}
		m := s.unread[0]
		s.unread = s.unread[1:]
		if received, ok := s.accept(m); ok {
			return received, nil
		}
	}
	return Received{}, ErrClosed
}

func (s *Subscription) accept(m Message) (Received, bool) {
	if m.Sequence <= s.sequence {
		return Received{}, false
	}
	s.sequence, s.stored = m.Sequence, m.Stored
	view, trace, err := s.reader.Read(m)
	if err != nil && s.config.OnMalformed != nil {
		if s.reader.Encrypted(m) {
			m.Data = nil
		}
		s.config.OnMalformed(m, err)
	}
	if err != nil || !s.config.Filter.Match(view) {
		return Received{}, false
	}
	if !s.config.Filter.IncludePayload {
		view = view.WithoutPayload()
	}
	return Received{view, trace, m.Sequence}, true
}

// fill tries once to read messages. It returns only the errors that waiting
// will not mend.
func (s *Subscription) fill(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()

	var err error
	if s.cursor == nil {
		err = s.resume(ctx)
	} else {
		s.unread, err = s.cursor.Read(ctx)
	}
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	s.cursor.Close(ctx)
	s.cursor = nil
	// A dispatcher makes a deleted stream again.
	if !jsapi.IsTemporary(err) && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return wait.For(ctx, jsapi.RetryPause)
}

// resume opens a new cursor after the last message read. It goes by that
// message's time too, since a stream that was made again, or lost its tail in a
// power cut, uses sequences a second time.
func (s *Subscription) resume(ctx context.Context) error {
	unread, err := s.stream().SequenceAt(ctx, s.stored.Add(time.Nanosecond))
	if err != nil {
		return err
	}
	s.sequence = min(s.sequence, unread-1)
	return s.openCursor(ctx)
}

func (s *Subscription) openCursor(ctx context.Context) (err error) {
	s.cursor, err = s.stream().Cursor(ctx, s.config.Namespace.FilterSubjects(s.config.Filter), s.sequence+1)
	return err
}

func (s *Subscription) stream() jsapi.Stream {
	return jsapi.Open(s.js, s.config.Namespace.EventStream())
}

// Close ends the subscription, and any call of Next that waits. Events that
// were not read are dropped. It must not be called from OnMalformed.
func (s *Subscription) Close() {
	s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopResponding()
	s.cursor.Close(s.open)
	s.cursor, s.unread = nil, nil
}
