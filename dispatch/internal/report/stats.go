package report

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

const saveInterval = time.Second

// Figures are what metrics show of a webhook. They never change.
type Figures struct {
	Status records.Status
	Oldest time.Time
	// Since is when this node took the webhook, and Inherited the counters then.
	Since               time.Time
	Counters, Inherited records.Counters
	Durations           [len(DurationBounds) + 1]uint64
}

// A Source gives a webhook's statistics, and its status by those.
type Source interface {
	Describe(now time.Time) (records.Stats, records.Status)
}

// A Publisher shows a webhook's statistics to metrics, and stores them once a second.
type Publisher struct {
	reporter  *Reporter
	tasks     *async.Tasks
	figures   atomic.Pointer[Figures]
	since     time.Time
	inherited records.Counters

	saved             records.Stats
	savedAt, nextSave time.Time
	saving            bool
	unsaved           bool // they have changed since they were last due to be stored
}

// NewPublisher returns a publisher that has no figures yet.
func NewPublisher(reporter *Reporter, tasks *async.Tasks) *Publisher {
	return &Publisher{reporter: reporter, tasks: tasks}
}

// Resume goes on counting from the statistics that the last owner stored.
func (p *Publisher) Resume(stored records.Stats, now time.Time) {
	p.reporter.Counters, p.reporter.recent, p.reporter.changed = stored.Counters, slices.Clone(stored.Recent), true
	p.reporter.outage = stored.Outage
	p.saved, p.inherited, p.since = stored, stored.Counters, now
}

// Figures may be called on any goroutine. It returns nil before the first Publish.
func (p *Publisher) Figures() *Figures { return p.figures.Load() }

// Idle reports whether there is nothing to publish or store.
func (p *Publisher) Idle() bool { return !p.reporter.changed && !p.unsaved }

// Invalidate makes the next save happen, since the stored statistics may be gone.
func (p *Publisher) Invalidate() { p.saved = records.Stats{} }

// Publish updates the figures, announces a change of state, and stores what is
// due. interval is the monitor's.
func (p *Publisher) Publish(source Source, interval time.Duration, now time.Time) {
	r, due := p.reporter, !now.Before(p.nextSave)
	if due {
		p.nextSave = wait.Aligned(now, saveInterval)
		r.FlushAttempts(p.tasks)
	} else if !r.changed {
		return
	}
	stats, status := source.Describe(now)
	p.figures.Store(&Figures{status, stats.Oldest, p.since, r.Counters, p.inherited, r.durations})
	r.enter(status.State)
	stats.Outage = r.outage
	r.changed, p.unsaved = false, !due || p.saving

	// The endpoint's health must outlive a crash, so it does not wait for the second.
	urgent := stats.Health != p.saved.Health
	if !p.saving && (due || urgent) && p.differs(stats, now.Sub(p.savedAt) >= 10*interval) {
		p.saving = true
		p.tasks.Write(&saveStats{p, stats, now})
	}
}

// differs minds the position in the stream only when asked to, since that moves
// for every webhook whenever any event is published.
func (p *Publisher) differs(stats records.Stats, byPosition bool) bool {
	if !byPosition {
		stats.Settled, stats.Audited, stats.Mark, stats.Unread = p.saved.Settled, p.saved.Audited, p.saved.Mark, p.saved.Unread
	}
	return !reflect.DeepEqual(stats, p.saved)
}

type saveStats struct {
	publisher *Publisher
	stats     records.Stats
	at        time.Time
}

func (t *saveStats) Run(ctx context.Context) error {
	r := t.publisher.reporter
	return r.node.Store.SaveStats(ctx, r.id, t.stats)
}

func (t *saveStats) Done(err error) {
	p := t.publisher
	p.saving = false
	if err != nil {
		p.reporter.StorageError(err)
		return
	}
	p.saved, p.savedAt = t.stats, t.at
}
