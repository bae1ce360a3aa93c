package bus

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/internal/wait"
)

const (
	askEvery = InterestDelay / 2
	// gatherFor is how long subscribers get to respond before a dispatcher's first
	// response is acted on.
	gatherFor = 100 * time.Millisecond
	// rememberFor keeps an interest in force over a few responses that are late or lost.
	rememberFor = 2 * time.Second
)

// demand is what a publisher has heard about who wants payloads.
type demand struct {
	mu sync.RWMutex
	// A dispatcher has spoken for the time between these two.
	knownFrom, knownUntil time.Time
	// interests is keyed by the response's bytes, so nodes that agree count once.
	interests map[string]*cachedInterest
}

type cachedInterest struct {
	Interest
	until time.Time
}

// wants reports whether a payload may be wanted, which it is when nothing is known.
func (d *demand) wants(now time.Time, queue string, kind kinds) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if now.Before(d.knownFrom) || !now.Before(d.knownUntil) {
		return true
	}
	for _, w := range d.interests {
		if now.Before(w.until) && w.wants(queue, kind) {
			return true
		}
	}
	return false
}

// hear takes in a response to the request that was sent at the given time. It
// counts from the request, since the response may have been on its way for long.
func (d *demand) hear(asked time.Time, data []byte, fromDispatcher bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.interests, func(_ string, w *cachedInterest) bool { return w.until.Before(asked) })
	w := d.interests[string(data)]
	if w == nil {
		w = &cachedInterest{Interest: decodeInterest(data)}
		d.interests[string(data)] = w
	}
	w.until = wait.Later(w.until, asked.Add(rememberFor))
	if fromDispatcher {
		if asked.After(d.knownUntil) {
			d.knownFrom = asked.Add(gatherFor)
		}
		d.knownUntil = wait.Later(d.knownUntil, asked.Add(InterestDelay))
	}
}

func newDemand() *demand { return &demand{interests: map[string]*cachedInterest{}} }

// keepAsking sends interest requests to all who listen, until stop is called.
func (d *demand) keepAsking(nc *nats.Conn, ns Namespace) (stop func(), err error) {
	// Each reply subject ends in the time of its request, on the monotonic clock.
	epoch, inbox := time.Now(), nc.NewInbox()+"."
	responses, err := nc.Subscribe(inbox+"*", func(m *nats.Msg) {
		offset, err := strconv.ParseInt(strings.TrimPrefix(m.Subject, inbox), 10, 64)
		// An empty response is the server's word that nobody listens.
		if err == nil && len(m.Data) > 0 && time.Duration(offset) <= time.Since(epoch) {
			d.hear(epoch.Add(time.Duration(offset)), m.Data, m.Header.Get(dispatcherHeader) != "")
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listen for who wants payloads: %w", err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	var asking sync.WaitGroup
	asking.Go(func() {
		for ticks := time.Tick(askEvery); !nc.IsClosed(); {
			// Requests would otherwise pile up in the reconnect buffer. One that
			// fails only leaves the payloads in.
			if nc.IsConnected() {
				_ = nc.PublishRequest(ns.Subject("interest"), inbox+strconv.FormatInt(int64(time.Since(epoch)), 10), nil)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		asking.Wait()
		_ = responses.Unsubscribe()
	}, nil
}
