// Package relay copies events from where a job queue keeps them into the event
// stream. Each [Source] forgets an event only after the stream has had it for long
// enough to sync it to disk, and gives it the same id on every try. So a crash,
// or a power cut at NATS, repeats work and loses none.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jethook/jethook/internal/broker/connection"
	"github.com/jethook/jethook/internal/wait"
)

const (
	// StepTimeout bounds one step, so that a server which has gone silent counts
	// as an outage.
	StepTimeout = 30 * time.Second
	// shutdownGrace is how long a step in progress and the last two checkpoints may take.
	shutdownGrace = 7 * time.Second
	// syncDelay is twice the sync interval of the embedded server and of nats.conf.
	syncDelay  = 2 * time.Second
	retryDelay = 500 * time.Millisecond
)

var (
	errStarting     = errors.New("starting")
	errDisconnected = errors.New("not connected to NATS")
)

// A Source is an ordered list of events that a queue appends to.
type Source interface {
	// Name labels the source's log lines and metrics.
	Name() string
	// Step relays one batch, or waits briefly if there is none. After an error it
	// is called again, and must start from the same events.
	Step(ctx context.Context, sink *Sink) (Progress, error)
	// Checkpoint forgets the events that any relay had published at the previous
	// Checkpoint, unless a Rewind has come since.
	Checkpoint(ctx context.Context) error
	// Rewind has the next steps publish again every event that is not forgotten.
	Rewind(ctx context.Context) error
	// Lag returns the age of the oldest event that is not relayed yet, or zero.
	// It may be called during a Step.
	Lag(ctx context.Context) (time.Duration, error)
}

// Progress counts what one step did.
type Progress struct {
	Published int
	// Rejected counts the rows or entries that were not valid events.
	Rejected int
	// Trimmed counts the entries that the queue deleted before they were read.
	Trimmed int64
}

// A Relay runs sources, and reports on their health.
type Relay struct {
	conn    *nats.Conn
	sink    *Sink
	log     *slog.Logger
	runners []*runner
}

// A runner is a source, with its totals and the outcome of its last step.
type runner struct {
	Source
	lastError                    atomic.Pointer[error]
	published, rejected, trimmed atomic.Int64

	connection     uint64 // the one on which it last rewound; see Relay.connection
	nextCheckpoint time.Time
	checkpointsDue int // before all that it has published is forgotten
}

// New returns a Relay that publishes to sink, whose connection is conn.
func New(conn *nats.Conn, sink *Sink, log *slog.Logger, sources ...Source) *Relay {
	r := &Relay{conn: conn, sink: sink, log: log}
	for _, source := range sources {
		added := &runner{Source: source}
		added.lastError.Store(&errStarting)
		r.runners = append(r.runners, added)
	}
	return r
}

// Run relays until ctx ends, and retries every failure. It then lets the steps
// in progress finish and NATS sync, so that the next relay does not repeat their events.
func (r *Relay) Run(ctx context.Context) {
	steps, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var running sync.WaitGroup
	for _, source := range r.runners {
		running.Go(func() { r.loop(ctx, steps, source) })
	}
	<-ctx.Done()
	defer time.AfterFunc(shutdownGrace, abort).Stop()
	running.Wait()
}

func (r *Relay) loop(ctx, steps context.Context, source *runner) {
	log := r.log.With("source", source.Name())
	var logged connection.LogLimiter
	for ctx.Err() == nil {
		err := r.step(steps, source)
		failedBefore := *source.lastError.Swap(&err) != nil
		switch {
		case err != nil:
			if logged.Allow(err) {
				log.Warn("cannot relay; retrying", "error", err)
			}
			_ = wait.For(ctx, retryDelay) // the loop's condition sees a cancellation
		case failedBefore:
			log.Info("relaying")
		}
	}
	for source.checkpointsDue > 0 && r.conn.IsConnected() && wait.For(steps, time.Until(source.nextCheckpoint)) == nil {
		if err := r.checkpoint(steps, source); err != nil {
			log.Warn("the next relay will publish the last events again", "error", err)
			return
		}
	}
}

func (r *Relay) step(ctx context.Context, source *runner) error {
	if !r.conn.IsConnected() {
		return errDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	if connection := r.connection(); connection != source.connection {
		// The server may have lost what it had not synced. It ignores the rest as duplicates.
		if err := source.Rewind(ctx); err != nil {
			return err
		}
		source.connection = connection
	}
	progress, err := source.Step(ctx, r.sink)
	source.published.Add(int64(progress.Published))
	source.rejected.Add(int64(progress.Rejected))
	source.trimmed.Add(progress.Trimmed)
	if progress != (Progress{}) {
		source.checkpointsDue = 2
	}
	if err != nil || time.Now().Before(source.nextCheckpoint) {
		return err
	}
	return r.checkpoint(ctx, source)
}

// connection numbers the connections to NATS, from 1.
func (r *Relay) connection() uint64 { return r.conn.Stats().Reconnects + 1 }

// checkpoint first makes sure that the server has run since the last one. A
// connection to a machine that has lost power looks open for a while.
func (r *Relay) checkpoint(ctx context.Context, source *runner) error {
	if r.conn.FlushTimeout(ackTimeout) != nil || r.connection() != source.connection {
		return errDisconnected
	}
	if err := source.Checkpoint(ctx); err != nil {
		return err
	}
	source.nextCheckpoint, source.checkpointsDue = time.Now().Add(syncDelay), max(0, source.checkpointsDue-1)
	return nil
}

// ready returns nil if the last step of every source succeeded. It leaves the
// cause to the log, since /readyz needs no token and errors name hosts and users.
func (r *Relay) ready() error {
	if !r.conn.IsConnected() {
		return errDisconnected
	}
	for _, source := range r.runners {
		if *source.lastError.Load() != nil {
			return fmt.Errorf("%s is not being relayed; the log says why", source.Name())
		}
	}
	return nil
}
