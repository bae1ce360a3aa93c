// Package outbox relays the rows of the Postgres table jethook_outbox, and has
// the SQL for that table and for the triggers that fill it.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/relay"
	"github.com/jethook/jethook/internal/wait"
)

// DefaultPollInterval is how often an empty outbox is checked. The relay polls
// because NOTIFY would serialize the workers' commits, and can make one fail.
const DefaultPollInterval = 20 * time.Millisecond

const (
	batchRows  = 4000
	batchBytes = 32 << 20

	undefinedTable = "42P01"

	lockKey = `hashtext('jethook_outbox'), 'jethook_outbox'::regclass::int`
)

// An Outbox is a [relay.Source]. It keeps no position: a row is there until it
// is relayed, so a transaction that commits late is not skipped.
type Outbox struct {
	pool         *pgxpool.Pool
	pollInterval time.Duration
	log          *slog.Logger
	checkpoint   time.Time // by the database's clock; zero after a rewind
}

// Open does not connect yet. It takes a URL or keyword=value pairs, and libpq's
// PG* variables and password file supply what that leaves out.
func Open(database string, pollInterval time.Duration, log *slog.Logger) (*Outbox, error) {
	if err := relay.CheckURL(database); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(database)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok { // a certificate or key
		return nil, unreadable
	} else if err != nil {
		return nil, relay.ErrBadURL
	}
	config.MaxConns = 2 // one to relay, and one to measure the lag
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "jethook relay"
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Outbox{pool: pool, pollInterval: pollInterval, log: log}, nil
}

// Close closes the connections.
func (o *Outbox) Close() { o.pool.Close() }

// Name is that of the table.
func (o *Outbox) Name() string { return "jethook_outbox" }

// Lag returns the age of the first row, by the database's clock.
func (o *Outbox) Lag(ctx context.Context) (lag time.Duration, err error) {
	err = o.pool.QueryRow(ctx, `
		SELECT greatest('0', clock_timestamp() - (SELECT created_at FROM jethook_outbox ORDER BY id LIMIT 1))`).Scan(&lag)
	return lag, err
}

// Step publishes the first rows, and then moves them to jethook_outbox_sent.
func (o *Outbox) Step(ctx context.Context, sink *relay.Sink) (progress relay.Progress, err error) {
	var hasRows bool
	err = o.pool.QueryRow(ctx, `SELECT min(id) IS NOT NULL FROM jethook_outbox`).Scan(&hasRows)
	if hasRows {
		err = pgx.BeginTxFunc(ctx, o.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted, AccessMode: pgx.ReadWrite}, func(tx pgx.Tx) error {
			progress, err = o.relayBatch(ctx, tx, sink)
			return err
		})
	}
	switch {
	case err != nil:
		return relay.Progress{}, o.failed(err)
	case progress == relay.Progress{}:
		return progress, wait.For(ctx, o.pollInterval)
	}
	return progress, nil
}

// Checkpoint deletes the rows that were sent before the last checkpoint.
func (o *Outbox) Checkpoint(ctx context.Context) error {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('enable_seqscan', 'off', true)`) // see tryLock
	batch.Queue(`
		WITH synced AS (DELETE FROM jethook_outbox_sent WHERE sent_at < $1)
		SELECT clock_timestamp()`, o.checkpoint).QueryRow(func(row pgx.Row) error { return row.Scan(&o.checkpoint) })
	return o.failed(o.pool.SendBatch(ctx, &batch).Close())
}

// Rewind puts the sent rows back in their places. It waits for another relay's
// batch, which that may have published before NATS went down.
func (o *Outbox) Rewind(ctx context.Context) error {
	o.checkpoint = time.Time{}
	_, err := o.pool.Exec(ctx, `
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE;
		SELECT pg_advisory_xact_lock(`+lockKey+`);
		WITH sent AS (DELETE FROM jethook_outbox_sent RETURNING id, event_id, created_at, event)
		INSERT INTO jethook_outbox (id, event_id, created_at, event) OVERRIDING SYSTEM VALUE SELECT * FROM sent`)
	return o.failed(err)
}

// failed takes the error of a statement, which may be nil, and prepares for the next try.
func (o *Outbox) failed(err error) error {
	switch refusal, refused := errors.AsType[*pgconn.PgError](err); {
	case refused && refusal.Code == undefinedTable:
		return fmt.Errorf("%w; `dispatcher relay postgres --print-schema` prints the SQL that creates it", err)
	case err != nil:
		o.pool.Reset() // the server may have become a standby, and a new connection finds the primary
	}
	return err
}

func (o *Outbox) relayBatch(ctx context.Context, tx pgx.Tx, sink *relay.Sink) (relay.Progress, error) {
	if locked, err := tryLock(ctx, tx); !locked {
		return relay.Progress{}, err
	}
	rows, err := readBatch(ctx, tx)
	if err != nil {
		return relay.Progress{}, err
	}
	var events []event.View
	var ids, rejectedIDs []int64
	var causes []string
	for _, row := range rows {
		if view, err := row.parse(); err == nil {
			ids, events = append(ids, row.id), append(events, view)
		} else {
			rejectedIDs, causes = append(rejectedIDs, row.id), append(causes, err.Error())
		}
	}
	if err := sink.Publish(ctx, events); err != nil {
		return relay.Progress{}, err
	}
	if len(rejectedIDs) > 0 {
		if err := reject(ctx, tx, rejectedIDs, causes); err != nil {
			return relay.Progress{}, err
		}
		o.log.Warn("moved rows that are not events to jethook_outbox_rejected", "rows", len(causes), "id", rejectedIDs[0], "error", causes[0])
	}
	_, err = tx.Exec(ctx, `
		WITH sent AS (DELETE FROM jethook_outbox WHERE id = ANY($1) RETURNING id, event_id, created_at, event)
		INSERT INTO jethook_outbox_sent (id, event_id, created_at, event) SELECT * FROM sent`, ids)
	return relay.Progress{Published: len(events), Rejected: len(rejectedIDs)}, err
}

// tryLock lets one relay at a time work on the table. The lock ends with the
// transaction, so relays take turns and a crash frees it at once. The
// timeout frees it when a relay hangs or is cut off.
//
// Sequential scans are off because the table is nearly empty most of the time,
// and a plan that was cached then would read a whole backlog for each batch.
func tryLock(ctx context.Context, tx pgx.Tx) (locked bool, err error) {
	err = tx.QueryRow(ctx, `
		SELECT pg_try_advisory_xact_lock(`+lockKey+`),
			set_config('idle_in_transaction_session_timeout', $1, true),
			set_config('enable_seqscan', 'off', true)`,
		fmt.Sprint(relay.StepTimeout.Milliseconds())).Scan(&locked, nil, nil)
	return locked, err
}

func reject(ctx context.Context, tx pgx.Tx, ids []int64, causes []string) error {
	_, err := tx.Exec(ctx, `
		WITH rejected AS (DELETE FROM jethook_outbox WHERE id = ANY($1) RETURNING id, created_at, event)
		INSERT INTO jethook_outbox_rejected (id, created_at, event, cause)
		SELECT id, created_at, event, cause
		FROM unnest($1::bigint[], $2::text[]) AS causes (id, cause) JOIN rejected USING (id)`, ids, causes)
	return err
}

type row struct {
	id        int64
	eventID   string
	createdAt time.Time
	size      int
	json      []byte // nil when size is over the limit
}

// readBatch returns the first rows, up to batchRows and about batchBytes.
func readBatch(ctx context.Context, tx pgx.Tx) ([]row, error) {
	rows, _ := tx.Query(ctx, `
		SELECT id, event_id::text, created_at, size, CASE WHEN size <= $1 THEN event END
		FROM (
			SELECT *, sum(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS bytes_before
			FROM (SELECT *, octet_length(event::text) AS size FROM jethook_outbox ORDER BY id LIMIT $2) AS first_rows
		) AS sized
		WHERE bytes_before < $3
		ORDER BY id`, event.MaxSize, batchRows, batchBytes)
	return pgx.CollectRows(rows, func(source pgx.CollectableRow) (r row, err error) {
		err = source.Scan(&r.id, &r.eventID, &r.createdAt, &r.size, &r.json)
		return r, err
	})
}

// parse takes a missing id and timestamp from the row, so every try gives the same event.
func (r row) parse() (event.View, error) {
	if r.size > event.MaxSize {
		return event.View{}, fmt.Errorf("the event has %d bytes, over the limit of %d", r.size, event.MaxSize)
	}
	return event.Read(r.json, event.Origin{Worker: true, MessageID: r.eventID, Stored: r.createdAt})
}
