//go:build integration && unix

package queues

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/riverqueue/river"

	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/internal/broker/natstest"
)

// streamOnly returns a shell for a NATS that has the stream, and no node to read it.
func streamOnly(b *testing.B) rig.Shell {
	shell := rig.NewShell(b).With("NATS_URL=" + natstest.Start(b).URL())
	shell.Run(rig.Dispatcher, "init")
	return shell
}

func (db *postgres) awaitEmptyOutbox() {
	natstest.Eventually(db.t, "an empty outbox", func() bool { return db.count("(SELECT min(id) FROM jethook_outbox) AS first WHERE min > 0") == 0 })
}

// BenchmarkBacklog times a relay from its start until the outbox is empty. Each
// job has three adjacent rows of about 350 bytes.
func BenchmarkBacklog(b *testing.B) {
	shell, db := streamOnly(b), startPostgres(b)
	db.install()
	db.run(`INSERT INTO jethook_outbox (event)
		SELECT json_build_object('job_id', n / 3, 'queue_name', 'invoices', 'event_type', 'failed', 'error', repeat('x', 270))
		FROM generate_series(1, $1::int) AS n`, b.N)
	b.ResetTimer()
	startRelay(b, shell, "postgres", "--database", db.url)
	db.awaitEmptyOutbox()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

// BenchmarkBullMQBacklog times a relay from its start until it has published all.
// Each job has a hash, and the entries that make its three events.
func BenchmarkBullMQBacklog(b *testing.B) {
	shell, r, jobs := streamOnly(b), startRedis(b), (b.N+2)/3
	pipe := r.Pipeline()
	for id := range jobs {
		pipe.HSet(b.Context(), fmt.Sprint("bull:mail:", id), "name", "print", "atm", "1", "processedOn", "1", "finishedOn", "2")
		for _, kind := range []string{"added", "waiting", "active", "completed"} {
			pipe.XAdd(b.Context(), &redis.XAddArgs{Stream: "bull:mail:events", Values: []string{"event", kind, "jobId", fmt.Sprint(id)}})
		}
	}
	_, err := pipe.Exec(b.Context())
	must(b, err)
	b.ResetTimer()
	relay := startRelay(b, shell, "bullmq", "--redis", r.url, "--queue", "mail")
	natstest.Eventually(b, "the events", func() bool { return metric(relay, "published_events_total") == float64(3*jobs) })
	b.StopTimer()
	b.ReportMetric(float64(3*jobs)/b.Elapsed().Seconds(), "events/s")
}

// BenchmarkIdleLatency times single events from before their INSERT to the receiver.
func BenchmarkIdleLatency(b *testing.B) {
	s, db := newStack(b), startPostgres(b)
	db.install()
	startRelay(b, s.shell, "postgres", "--database", db.url).Ready()
	var latencies []time.Duration
	for b.Loop() {
		time.Sleep(30*time.Millisecond + rand.N(40*time.Millisecond)) // out of step with the poll
		id, began := uuid.NewString(), time.Now()
		db.run(insertEvent, fmt.Sprintf(`{"event_id":%q,"job_id":%[1]q,"queue_name":"q","event_type":"dead"}`, id))
		natstest.Eventually(b, "the event", func() bool { return len(s.events(id)) > 0 })
		s.mu.Lock()
		latencies = append(latencies, s.seen[id].Sub(began))
		s.mu.Unlock()
	}
	slices.Sort(latencies)
	for name, percent := range map[string]int{"median-ms": 50, "p99-ms": 99} {
		b.ReportMetric(latencies[len(latencies)*percent/100].Seconds()*1000, name)
	}
}

// BenchmarkRiver inserts jobs that do nothing, 1,000 at a time, and then works
// them off. That is the trigger's worst case.
func BenchmarkRiver(b *testing.B) {
	for _, with := range []string{"alone", "trigger", "trigger+relay"} {
		b.Run(with, func(b *testing.B) {
			db := startPostgres(b)
			client := db.migrateRiver()
			if with != "alone" {
				db.install("--for", "river")
			}
			if with == "trigger+relay" {
				startRelay(b, streamOnly(b), "postgres", "--database", db.url).Ready()
			}
			worker, err := newRiverWorker(db.Pool)
			must(b, err)
			completed, unsubscribe := worker.SubscribeConfig(&river.SubscribeConfig{ChanSize: b.N, Kinds: []river.EventKind{river.EventKindJobCompleted}})
			defer unsubscribe()

			b.ResetTimer()
			for jobs := range slices.Chunk(slices.Repeat([]river.InsertManyParams{{Args: script{}}}, b.N), 1000) {
				_, err := client.InsertMany(b.Context(), jobs)
				must(b, err)
			}
			inserting := b.Elapsed()
			must(b, worker.Start(b.Context()))
			for range b.N {
				select {
				case <-completed:
				case <-time.After(time.Minute):
					b.Fatal("the worker has stopped")
				}
			}
			b.StopTimer()
			b.ReportMetric(float64(b.N)/inserting.Seconds(), "inserted/s")
			b.ReportMetric(float64(b.N)/(b.Elapsed()-inserting).Seconds(), "worked/s")
			must(b, worker.Stop(b.Context()))
		})
	}
}
