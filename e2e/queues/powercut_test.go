//go:build integration && unix

package queues

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/natstest"
)

func TestTheOutboxLosesNothingToAPowerCutAtNATS(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.install()
	cutPower(t, func(job string) { db.run(insertEvent, deadJob(job)) }, "postgres", "--database", db.url)
	if left := db.count("jethook_outbox") + db.count("jethook_outbox_sent"); left != 0 {
		t.Errorf("%d rows are left", left)
	}
}

func TestBullMQLosesNothingToAPowerCutAtNATS(t *testing.T) {
	t.Parallel()
	r := startRedis(t)
	add := func(job string) {
		must(t, r.XAdd(t.Context(), &redis.XAddArgs{Stream: "bull:mail:events", Values: []string{"event", "added", "jobId", job}}).Err())
	}
	cutPower(t, add, "bullmq", "--redis", r.url, "--queue", "mail")
}

// cutPower has the event stream lose what it has just acknowledged: once while the
// relay runs on, and once while it dies too. Each job must then be there once, in order.
func cutPower(t *testing.T, add func(job string), relayArgs ...string) {
	server, shell := rig.NewShell(t).StartServer()
	shell.Run(rig.Dispatcher, "init")
	relay := startRelay(t, shell, relayArgs...).Ready()
	var jobs []string
	relayOne := func() {
		before := metric(relay, "published_events_total")
		jobs = append(jobs, fmt.Sprint(len(jobs)))
		add(jobs[len(jobs)-1])
		natstest.Eventually(t, "the event", func() bool { return metric(relay, "published_events_total") > before })
	}
	awaitJobs := func() {
		natstest.Eventually(t, fmt.Sprint("the jobs ", jobs), func() bool { return slices.Equal(storedJobs(t, server.URL), jobs) })
	}
	relayOne()

	for _, relayDies := range []bool{false, true} {
		// A server would have synced what is two seconds old, so a slow machine tries again.
		for cut := false; !cut; {
			rollBack, began := server.Stream("JETHOOK_EVENTS").Checkpoint(), time.Now()
			relayOne()
			awaitJobs()
			server.Kill()
			if cut = time.Since(began) < 2*time.Second; cut {
				rollBack()
			}
			if relayDies {
				relay.Kill()
				relay = startRelay(t, shell, relayArgs...)
			}
			server.Restart()
			awaitJobs()
		}
	}

	t.Log("a relay that is stopped leaves nothing for the next to repeat")
	relay.Stop()
	relay = startRelay(t, shell, relayArgs...).Ready()
	if repeated := metric(relay, "published_events_total"); repeated != 0 {
		t.Errorf("%v events were published again", repeated)
	}
}

// storedJobs returns the jobs of the stream's events, without a queue's name, or nil if it cannot.
func storedJobs(t *testing.T, url string) (jobs []string) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(t, err)
	for message, err := range bus.Scan(t.Context(), js, "JETHOOK_EVENTS", bus.Range{}) {
		if err != nil {
			return nil
		}
		jobs = append(jobs, strings.TrimPrefix(string(event.Value(message.Data).Child("job_id").Text()), "mail:"))
	}
	return jobs
}
