package jsapi_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/broker/natstest"
)

func TestAnExtendedPullEndsWhenBothRequestsHave(t *testing.T) {
	const size = 1000
	for name, c := range map[string]struct {
		stored, bytes int // each request asks for three messages and so many bytes
		brought       int
		ending        jsapi.PullState
	}{
		"a backlog":          {10, 10 * size, 6, jsapi.PullFilled},
		"too few messages":   {4, 10 * size, 4, jsapi.PullExpired},
		"too few bytes":      {10, 3 * size, 4, jsapi.PullTooLarge},
		"nothing that fits":  {10, size, 0, jsapi.PullTooLarge},
		"nothing whatsoever": {0, 10 * size, 0, jsapi.PullExpired},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t).JetStream(t)
			_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"})
			check(t, err)
			_, err = js.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: "c"})
			check(t, err)
			for range c.stored {
				_, err = js.Publish(t.Context(), "S", make([]byte, size))
				check(t, err)
			}
			puller, err := jsapi.NewPuller(js, "S", "c", 6)
			check(t, err)
			defer puller.Close()
			check(t, puller.Request(3, c.bytes, time.Second))
			check(t, puller.Extend(3, c.bytes, time.Second))

			brought := 0
			for puller.State == jsapi.PullOpen {
				select {
				case message := <-puller.Messages:
					if puller.Take(message) {
						brought++
					}
				case <-time.After(time.Minute):
					t.Fatalf("the pull is still open after %d messages", brought)
				}
			}
			if brought != c.brought || puller.State != c.ending {
				t.Errorf("got %d messages and ending %d, want %d and %d", brought, puller.State, c.brought, c.ending)
			}
		})
	}
}
