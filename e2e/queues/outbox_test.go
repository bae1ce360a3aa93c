//go:build integration && unix

package queues

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/natstest"
)

const insertEvent = `INSERT INTO jethook_outbox (event) VALUES ($1)`

func deadJob(id string) string {
	return fmt.Sprintf(`{"job_id":%q,"queue_name":"invoices","event_type":"dead","payload":{"b":1.50,"a":2}}`, id)
}

func TestOutbox(t *testing.T) {
	t.Parallel()
	s, db, want := newStack(t), startPostgres(t), ledger{}
	relay := startRelay(t, s.shell.With("DATABASE_URL="+db.url), "postgres")
	add := func(id string) {
		db.run(insertEvent, deadJob(id))
		want[id] = "dead"
	}

	t.Log("without the table, the relay says how to make it")
	relay.Await("does not exist.*--print-schema")
	awaitNotReady(t, relay)
	db.install()
	db.install()
	relay.Ready()

	t.Log("a transaction that commits late is not skipped, and one that rolls back sends nothing")
	begin := func(id string) pgx.Tx {
		tx, err := db.Begin(t.Context())
		must(t, err)
		_, err = tx.Exec(t.Context(), insertEvent, deadJob(id))
		must(t, err)
		return tx
	}
	late, undone := begin("late"), begin("undone")
	add("early")
	s.expect(want)
	must(t, undone.Rollback(t.Context()))
	must(t, late.Commit(t.Context()))
	want["late"] = "dead"
	s.expect(want)
	if payload := string(s.events("late")[0].Payload); payload != `{"b":1.50,"a":2}` {
		t.Errorf("got the payload %s", payload)
	}

	t.Log("rows that are not events block nothing, and are kept with their cause")
	bad := []string{`null`, `[1]`, `{"job_id":"x"}`, `{"job_id":"x","queue_name":"q","event_type":"de\u0000ad"}`, deadJob(strings.Repeat("x", event.MaxSize))}
	for _, row := range bad {
		db.run(insertEvent, row)
	}
	add("after the bad rows")
	s.expect(want)
	natstest.Eventually(t, "the rejected rows to be counted", func() bool { return metric(relay, "rejected_events_total") == float64(len(bad)) })
	if db.count("jethook_outbox") != 0 || db.count("jethook_outbox_rejected") != len(bad) || db.count("jethook_outbox_rejected WHERE cause LIKE '%over the limit%'") != 1 {
		t.Error("the bad rows should have moved to jethook_outbox_rejected")
	}

	t.Log("rows wait out an outage of NATS, and the lag shows it")
	s.nats.Stop()
	add("while NATS is down")
	awaitNotReady(t, relay)
	natstest.Eventually(t, "the lag to grow", func() bool { return metric(relay, "lag_seconds") > 0.1 })
	s.nats.Restart()
	s.expect(want)

	t.Log("the relay waits out a crash of Postgres, and claims no lag meanwhile")
	db.stop()
	awaitNotReady(t, relay)
	if lag := metric(relay, "lag_seconds"); lag != -1 {
		t.Errorf("got a lag of %v", lag)
	}
	db.Reset()
	db.start()
	add("after the crash")
	s.expect(want)
	natstest.Eventually(t, "no lag", func() bool { return metric(relay, "lag_seconds") == 0 })
	relay.Ready().Stop()
}

// The statements are those that hammerwork's Postgres queue makes.
// Such a publication, as change data capture makes, forbids deleting from a table without a replica identity.
func TestTheOutboxWorksInADatabaseThatPublishesAllTables(t *testing.T) {
	t.Parallel()
	db, shell := startPostgres(t), newStack(t).shell
	db.install()
	db.run("CREATE PUBLICATION everything FOR ALL TABLES")
	db.run(insertEvent, `{"not":"an event"}`)
	db.run(insertEvent, deadJob("1"))
	relay := startRelay(t, shell, "postgres", "--database", db.url)
	natstest.Eventually(t, "the event", func() bool { return metric(relay, "published_events_total") == 1 })
	natstest.Eventually(t, "its copy to go", func() bool { return db.count("jethook_outbox_sent") == 0 })
	db.run("DELETE FROM jethook_outbox_rejected")
}

func TestHammerworkTrigger(t *testing.T) {
	t.Parallel()
	s, db := newStack(t), startPostgres(t)
	db.run(`CREATE TABLE hammerwork_jobs (
		id text PRIMARY KEY, queue_name varchar DEFAULT 'mail', status varchar DEFAULT 'Pending', payload jsonb DEFAULT '{"to":"ada"}',
		priority int DEFAULT 3, attempts int DEFAULT 0, max_attempts int DEFAULT 3, started_at timestamptz, error_message text,
		recurring boolean DEFAULT false, archived_at timestamptz, is_encrypted boolean DEFAULT false)`)
	const oddQueue = `va'ult\ $$`
	config := s.shell.Write("settings.toml", fmt.Sprintf("[events]\nmax_payload_size_bytes = 100\nencrypted_queues = [%q]\n", oddQueue))
	db.install("--for", "hammerwork", "--include-payload", "--config", config)

	db.run(`INSERT INTO hammerwork_jobs (id, is_encrypted) VALUES ('encrypted', true)`)
	db.run(`INSERT INTO hammerwork_jobs (id, queue_name) VALUES ('in an encrypted queue', $1)`, oddQueue)
	db.run(`INSERT INTO hammerwork_jobs (id, payload) VALUES ('large', to_jsonb(repeat('ada', 100)))`)
	if db.count(`jethook_outbox WHERE event::text LIKE '%ada"%'`) != 0 {
		t.Error("a payload reached the outbox")
	}
	want := ledger{"encrypted": "enqueued", "in an encrypted queue": "enqueued", "large": "enqueued"}

	const start = `status = 'Running', started_at = now() - interval '2 s', attempts = attempts + 1`
	for types, steps := range map[string][]string{
		"enqueued started retried started dead retried": {
			start, `status = 'Pending', started_at = NULL`, start, `status = 'Dead', error_message = 'mailbox is full'`, `status = 'Pending', attempts = 0`,
		},
		"enqueued started completed archived restored": {start, `status = 'Completed'`, `archived_at = now()`, `archived_at = NULL`},
		"enqueued started completed enqueued":          {`recurring = true`, start, `status = 'Pending', attempts = 0, started_at = NULL`},
		"enqueued started timed_out":                   {start, `status = 'TimedOut', error_message = 'too slow'`},
		"enqueued started failed":                      {start, `status = '"Failed"', error_message = 'no'`, `status = 'Failed'`},
	} {
		want[types] = types
		db.run(`INSERT INTO hammerwork_jobs (id) VALUES ($1)`, types)
		for _, step := range steps {
			db.run(`UPDATE hammerwork_jobs SET `+step+` WHERE id = $1`, types)
		}
	}
	db.run(`DELETE FROM hammerwork_jobs WHERE id = 'encrypted' OR status = 'TimedOut'`)
	want["encrypted"] += " cancelled"

	startRelay(t, s.shell, "postgres", "--database", db.url)
	s.expect(want)
	dead := s.events("enqueued started retried started dead retried")[4]
	if dead.Priority != event.High || *dead.ProcessingTimeMS < 2000 || dead.Error.Message != "mailbox is full" ||
		*dead.Error.RetryAttempt != 2 || string(dead.Payload) != `{"to":"ada"}` {
		t.Errorf("got %+v with %+v", dead, dead.Error)
	}
	if note := s.events("large")[0].Metadata["payload_truncated"]; note != "Payload size 302 exceeded limit 100" {
		t.Errorf("got the note %q", note)
	}
}
