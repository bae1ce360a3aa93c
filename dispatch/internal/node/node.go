// Package node holds what all the webhooks on one node share. Everything in it
// is safe for concurrent use.
package node

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/dispatch/internal/async"
	"github.com/jethook/jethook/dispatch/internal/notice"
	"github.com/jethook/jethook/dispatch/internal/route"
	"github.com/jethook/jethook/dispatch/internal/share"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/broker/provision"
	"github.com/jethook/jethook/internal/fleet"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
	"github.com/jethook/jethook/kvconfig"
)

// These bound a node's memory and its load on NATS, whatever the number of webhooks.
const (
	eventMemory    = 40 << 20 // bytes of events that are loaded or being pulled
	maxPending     = 256_000  // deliveries, at about 600 bytes each while they wait
	maxWrites      = 128      // to the stores, at once
	maxReconciles  = 32       // webhooks that claim, read documents or make consumers at once
	maxWastedReads = 1000     // a second, of events that are all filtered out
)

// Settings are a node's own, with defaults filled in.
type Settings struct {
	Namespace               bus.Namespace
	Storage                 provision.Limits
	HTTP                    sender.Config
	Rules                   records.Rules
	MaxConcurrentDeliveries int
	MaxPendingDeliveries    int
	// MaxCustomerDeliveries replaces MaxConcurrentDeliveries once a webhook has many destinations.
	MaxCustomerDeliveries int
	// PendingLimitStated makes `overflow: drop` the default.
	PendingLimitStated       bool
	HandoverGrace            time.Duration
	LogEvents, LogDeliveries bool
	SecretsDir, Version      string
	Logger                   *slog.Logger
	TracerProvider           trace.TracerProvider
}

// A Node is one member of the fleet.
type Node struct {
	Name     string
	Settings Settings
	Log      *slog.Logger
	Errors   Errors
	// Malformed counts the malformed events that this node was the first to store.
	Malformed atomic.Uint64
	// Evicted counts the dead letters that this node evicted, but for customers'.
	Evicted atomic.Uint64

	JS      jetstream.JetStream
	Events  jsapi.Stream
	Store   *records.Store
	Fleet   *fleet.Member
	Control *control.Server
	Notices *notice.Notifier
	// Endpoints is current as of the config watcher's last poll.
	Endpoints *route.Directory

	Secrets *kvconfig.Secrets
	Tracer  Tracer
	// Requests ends when the attempts in flight are to be cut off.
	Requests context.Context
	rules    atomic.Pointer[Rules]

	Pool                     *async.Pool
	RequestSlots, WriteSlots *share.Slots
	Memory, Storage, Pending *share.Quota
	Overflow                 share.StreamQuota
	WastedReads              *rate.Limiter
	reconciles               *semaphore.Weighted
}

// New returns a node that has not joined the fleet yet.
func New(requests context.Context, js jetstream.JetStream, store *records.Store, settings Settings) *Node {
	name := strings.ToLower(rand.Text()[:10])
	host, _ := os.Hostname() // only for people to read
	log := settings.Logger.With("node", name)
	n := &Node{
		Name:     name,
		Settings: settings,
		Log:      log,
		Errors:   Errors{log: log, open: map[string]error{}},

		JS:        js,
		Events:    jsapi.Open(js, settings.Namespace.EventStream()),
		Store:     store,
		Fleet:     fleet.New(store, records.Node{ID: name, Host: host, Version: settings.Version, Started: time.Now().UTC(), Rules: &settings.Rules}),
		Control:   control.NewServer(js.Conn(), settings.Namespace, name),
		Notices:   notice.New(store, log),
		Endpoints: route.NewDirectory(store.Endpoints(), log),

		Secrets:  kvconfig.NewSecrets(settings.SecretsDir),
		Tracer:   newTracer(settings.TracerProvider),
		Requests: requests,

		Pool:         async.NewPool(),
		RequestSlots: share.NewSlots(settings.MaxConcurrentDeliveries),
		WriteSlots:   share.NewSlots(maxWrites),
		Memory:       share.NewQuota(max(eventMemory, 8*share.EventOverhead*int64(settings.MaxConcurrentDeliveries))),
		Storage:      share.NewQuota(provision.Defaults().WaitingBytes),
		Pending:      share.NewQuota(maxPending),
		WastedReads:  rate.NewLimiter(maxWastedReads, maxWastedReads),
		reconciles:   semaphore.NewWeighted(maxReconciles),
	}
	n.rules.Store(newRules(settings, settings.Rules))
	return n
}

// NewBudget opens one webhook's shares of the quotas.
func (n *Node) NewBudget() share.Budget {
	return share.Budget{Memory: n.Memory.Share(), Storage: n.Storage.Share(), Pending: n.Pending.Share()}
}

// Leased reports whether the node may start anything.
func (n *Node) Leased() bool { return n.Fleet.View().Leased(time.Now()) }

// Reconcile runs work that waits for NATS, and keeps thousands of webhooks from
// flooding the server's API together. A worker does it while the caller waits:
// the stack that decoding needs would be most of an idle webhook's memory.
func (n *Node) Reconcile(ctx context.Context, work func(context.Context) error) error {
	if err := n.reconciles.Acquire(ctx, 1); err != nil {
		return err
	}
	defer n.reconciles.Release(1)
	done := make(chan error)
	n.Pool.Go(func() { done <- work(ctx) })
	return <-done
}
