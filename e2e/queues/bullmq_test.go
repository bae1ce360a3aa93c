//go:build integration && unix

package queues

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/jethook/jethook/e2e/internal/rig"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/natstest"
)

// A bull is a Redis server, and the script that drives BullMQ on it.
type bull struct {
	*redisServer
	shell        rig.Shell
	node, script string
	producer     string // its URL
}

// bullDir is where BullMQ is installed, once for all tests. TestMain makes it.
var (
	bullDir     string
	installBull sync.Once
)

func startBull(t *testing.T, variables ...string) *bull {
	t.Helper()
	b := &bull{redisServer: startRedis(t), node: rig.Installed(t, "node")}
	b.shell = rig.NewShell(t).With("REDIS_URL=" + b.url).With(variables...)
	installBull.Do(func() {
		must(t, os.CopyFS(bullDir, os.DirFS("testdata/bullmq")))
		rig.InCheckout(t, nil, "npm", "ci", "--prefix", bullDir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
	})
	b.script = filepath.Join(bullDir, "queue.js")
	b.producer = b.shell.Start(b.node, b.script, "produce").Await(`producing on (\S+)\n`)
	return b
}

type bullJob struct {
	Steps  []string        `json:"steps"`
	Opts   json.RawMessage `json:"opts"`
	Remove bool            `json:"remove"`
}

func newBullJob(opts string, steps ...string) bullJob {
	return bullJob{Steps: steps, Opts: json.RawMessage(opts)}
}

// add gives the jobs the next numbers as their ids, from 1.
func (b *bull) add(jobs ...bullJob) {
	b.t.Helper()
	text, err := json.Marshal(jobs)
	must(b.t, err)
	rig.Request(b.t, http.MethodPost, b.producer+"/add", bytes.NewReader(text))
}

func (b *bull) startWorker() *rig.Process {
	b.t.Helper()
	worker := b.shell.Start(b.node, b.script, "work")
	worker.Await("working")
	return worker
}

func (b *bull) awaitEnded(jobs int) {
	b.t.Helper()
	natstest.Eventually(b.t, "the jobs to end", func() bool {
		return b.ZCard(b.t.Context(), "bull:mail:completed").Val()+b.ZCard(b.t.Context(), "bull:mail:failed").Val() == int64(jobs)
	})
}

func TestBullMQLosesNothingToKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	s, b, want := newStack(t), startBull(t), ledger{}
	add := func(first, count int) {
		jobs := make([]bullJob, count)
		for i := range jobs {
			jobs[i] = newBullJob([]string{`{"attempts":3}`, `{"attempts":3,"backoff":50}`, `{"attempts":3,"priority":5}`}[i%3], scripts[(first+i)%len(scripts)]...)
		}
		jobs[0] = bullJob{Opts: json.RawMessage(`{"delay":3600000}`), Remove: true}
		want["mail:"+strconv.Itoa(first+1)] = life(0, "cancelled")
		b.add(jobs...)
	}
	s.chaos(add, b.startWorker, "bullmq", "--redis", b.url, "--queue", "mail")
	b.awaitEnded(chaosJobs - len(want))

	stalled := 0
	for state, end := range map[string]string{"completed": "completed", "failed": "failed dead"} {
		pipe, jobs := b.Pipeline(), map[string]*redis.MapStringStringCmd{}
		for _, id := range b.ZRange(t.Context(), "bull:mail:"+state, 0, -1).Val() {
			jobs[id] = pipe.HGetAll(t.Context(), "bull:mail:"+id)
		}
		_, err := pipe.Exec(t.Context())
		must(t, err)
		for id, job := range jobs {
			starts, err := strconv.Atoi(job.Val()["ats"])
			must(t, err)
			want["mail:"+id] = life(starts, end)
			if job.Val()["stc"] != "" {
				stalled++
			}
		}
	}
	if len(want) != chaosJobs {
		t.Fatalf("BullMQ has %d jobs", len(want))
	}
	s.expect(want)
	t.Logf("%d jobs stalled in killed workers", stalled)
}

// The relay starts after the jobs have ended, so that their hashes describe only their last attempts.
func TestBullMQEvents(t *testing.T) {
	t.Parallel()
	s, b := newStack(t), startBull(t)
	b.add(
		newBullJob(`{"attempts":3,"backoff":10,"priority":7}`, "fail", "fail", "fail"),
		newBullJob(`{"delay":10}`, "snooze", "slow"),
		newBullJob(`{"removeOnFail":true}`, "fail"),
		newBullJob(`{"attempts":2,"removeOnComplete":true}`, "fail"),
		newBullJob(`{}`, "hang"),
	)
	worker := b.startWorker()
	worker.Await("hanging")
	b.awaitEnded(2)
	natstest.Eventually(t, "two jobs to be removed", func() bool { return b.Exists(t.Context(), "bull:mail:3", "bull:mail:4").Val() == 0 })
	worker.Kill()
	b.startWorker()
	b.awaitEnded(3)

	relay := startRelay(t, s.shell.With("REDIS_URL="+b.url), "bullmq", "--include-payload", "--queue", "mail", "typo")
	relay.Await("no events yet.*bull:typo:events")
	want := ledger{
		"mail:1": life(3, "failed dead"),
		"mail:2": "enqueued started started completed",
		"mail:3": life(1, "failed dead"),
		"mail:4": "enqueued started retried started completed",
		"mail:5": life(2, "completed"),
	}
	s.expect(want)
	for index, attempt := range map[int]int{2: 1, 5: 2, 8: 3, 9: 3} {
		e, message := s.events("mail:1")[index], "printer "+strconv.Itoa(attempt)+" on fire"
		if e.Error.Message != message || !strings.Contains(*e.Error.Details, message+"\n    at ") || *e.Error.RetryAttempt != attempt ||
			e.ProcessingTimeMS == nil || e.Priority != event.Low || e.Queue != "mail" || e.Metadata["name"] != "print" || e.Metadata["priority"] != "7" {
			t.Errorf("attempt %d: got %+v with %+v", attempt, e, e.Error)
		}
	}
	if e := s.events("mail:2")[3]; *e.ProcessingTimeMS < 45 || string(e.Payload) != `{"steps":["snooze","slow"]}` || e.Priority != event.Normal {
		t.Errorf("got %+v", e)
	}
	if name := s.events("mail:4")[4].Metadata["name"]; name != "print" {
		t.Errorf("a removed job has the name %q", name)
	}
	if removed, stalled := s.events("mail:3")[3].Error, s.events("mail:5")[2].Error; removed.Message != "printer 1 on fire" || *stalled.Type != "stalled" {
		t.Errorf("got %+v and %+v", removed, stalled)
	}

	t.Log("the relay waits out an outage of Redis, and sees a retry by hand")
	b.stop()
	awaitNotReady(t, relay)
	b.start()
	rig.Request(t, http.MethodPost, b.producer+"/retry", strings.NewReader(`"1"`))
	want["mail:1"] += " retried started completed"
	s.expect(want)
	relay.Ready().Stop()
}

// This one runs as the relay user of nats.conf.
func TestBullMQReportsWhatWasTrimmed(t *testing.T) {
	t.Parallel()
	b, shell := startBull(t, "MAX_LEN=10"), rig.NewShell(t)
	config := shell.Write("nats.conf", strings.ReplaceAll(rig.ReadFile(t, "nats.conf"), "## ", ""))
	url := "nats://" + shell.With("NATS_WORKER_PASSWORD=w", "NATS_DISPATCHER_PASSWORD=d", "NATS_OPERATOR_PASSWORD=o", "NATS_RELAY_PASSWORD=r").
		Start(rig.NATSServer, "-c", config, "--port", "-1").Await(`client connections on (\S+)\n`)
	shell.With("NATS_URL="+url, "NATS_USER=operator", "NATS_PASSWORD=o").Run(rig.Dispatcher, "init")
	start := func() *rig.Node {
		return startRelay(t, shell.With("NATS_URL="+url, "NATS_USER=relay", "NATS_PASSWORD=r"),
			"bullmq", "--inbox-prefix", "_INBOX_relay", "--redis", b.url, "--queue", "mail", "--skip-existing").Ready()
	}
	awaitPublished := func(relay *rig.Node, events int) {
		natstest.Eventually(t, "the events", func() bool {
			return metric(relay, "published_events_total") == float64(events) && metric(relay, "lag_seconds") == 0
		})
	}
	jobs := make([]bullJob, 500)
	for i := range jobs {
		jobs[i] = newBullJob(`{}`)
	}

	b.add(jobs[:3]...)
	relay := start()
	b.add(jobs[0])
	awaitPublished(relay, 1)
	relay.Stop()

	b.add(jobs...) // each makes the entries "added" and "waiting"
	kept, err := b.XLen(t.Context(), "bull:mail:events").Result()
	must(t, err)
	relay = start()
	awaitPublished(relay, int(kept)/2)
	relay.Await("trimmed entries before they were read")
	if got, want := metric(relay, "trimmed_entries_total"), float64(2*len(jobs)-int(kept)); got != want || want <= 0 {
		t.Errorf("counted %v trimmed entries, want %v", got, want)
	}

	must(t, b.FlushAll(t.Context()).Err())
	relay.Await("deleted or rolled back")
	b.add(jobs[0])
	awaitPublished(relay, int(kept)/2+1)
	if strings.Contains(relay.Output(), "permission") {
		t.Error("the role lacks a permission")
	}
}

func TestBullMQRefusesThePositionOfAnotherRedis(t *testing.T) {
	t.Parallel()
	s, first, second := newStack(t), startBull(t), startBull(t)
	relayOne := func(args ...string) {
		relay := startRelay(t, s.shell, append([]string{"bullmq", "--queue", "mail", "--redis"}, args...)...)
		natstest.Eventually(t, "the event", func() bool { return metric(relay, "published_events_total") == 1 })
		relay.Stop()
	}
	second.add(newBullJob(`{}`))
	first.add(newBullJob(`{}`))
	relayOne(first.url)
	first.add(newBullJob(`{}`))
	relayOne(strings.Replace(first.url, "127.0.0.1", "localhost", 1))

	refusing := startRelay(t, s.shell, "bullmq", "--queue", "mail", "--redis", second.url)
	refusing.Await("a name of its own with --instance")
	awaitNotReady(t, refusing)
	relayOne(second.url, "--instance", "second")
}

func TestBullMQLeavesALargePayloadInRedis(t *testing.T) {
	t.Parallel()
	s, r := newStack(t), startRedis(t)
	const size = 8 << 20
	must(t, r.HSet(t.Context(), "bull:mail:1", "name", "print", "data", `"`+strings.Repeat("x", size-2)+`"`).Err())
	must(t, r.XAdd(t.Context(), &redis.XAddArgs{Stream: "bull:mail:events", Values: []string{"event", "added", "jobId", "1"}}).Err())

	startRelay(t, s.shell.With("REDIS_URL="+r.url), "bullmq", "--include-payload", "--queue", "mail")
	s.expect(ledger{"mail:1": "enqueued"})
	if e := s.events("mail:1")[0]; e.Metadata["payload_truncated"] != "Payload size 8388608 exceeded limit 65536" {
		t.Errorf("got %+v", e)
	}
	if sent, err := strconv.Atoi(r.InfoMap(t.Context(), "stats").Item("Stats", "total_net_output_bytes")); err != nil || sent > size {
		t.Errorf("Redis sent %d bytes, %v", sent, err)
	}
}
