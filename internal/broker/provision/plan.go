// Package provision creates the streams and buckets of a namespace, and says
// what each role must be allowed to do with them.
package provision

import (
	"cmp"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	day      = 24 * time.Hour

	// safeReplicas is the fewest that survive the loss of a server.
	safeReplicas = 3
	// eventConsumers is room for 10,000 webhooks that all change their consumer at
	// once, and for readers. A stream that names no number takes 1,000.
	eventConsumers = 25_000
	// endpointBytes holds 1,000,000 endpoints with a URL, a secret and a few event types.
	endpointBytes = 512 * mebibyte
	headerRoom    = 32 << 10
	// largestEvent is what the stores that keep whole events must take as one message.
	largestEvent = event.MaxSize + headerRoom
	// smallestRecord is the least max_msg_size of the stores whose records can be cut.
	smallestRecord = 16 << 10
	// duplicateWindow is the server's default.
	duplicateWindow = 2 * time.Minute
)

// Limits bounds the stores. A zero field gives a new store the default, and
// leaves one that exists as it is, so that a command which has not read the
// settings cannot undo them.
type Limits struct {
	Events     int64 // 1,000,000
	EventBytes int64 // 1 GiB
	// EventAge has no default. Unlike the other limits, it may also shrink a stream that exists.
	EventAge              time.Duration
	Replicas              int // 3 on a cluster
	DeadLetterAge         time.Duration
	DeadLettersPerWebhook int64 // no limit
	DeadLetterBytes       int64
	WaitingBytes          int64
	OverflowBytes         int64
	AttemptLogBytes       int64
	AttemptLogAge         time.Duration
}

// Defaults returns the limits that stand in for zero fields. Replicas stays
// zero, since it depends on the cluster, and so does DeadLettersPerWebhook.
func Defaults() Limits { return Limits{}.withDefaults() }

func (l Limits) withDefaults() Limits {
	return Limits{
		Events:                cmp.Or(l.Events, 1_000_000),
		EventBytes:            cmp.Or(l.EventBytes, gibibyte),
		EventAge:              l.EventAge,
		Replicas:              l.Replicas,
		DeadLetterAge:         cmp.Or(l.DeadLetterAge, 14*day),
		DeadLettersPerWebhook: l.DeadLettersPerWebhook,
		DeadLetterBytes:       cmp.Or(l.DeadLetterBytes, gibibyte),
		WaitingBytes:          cmp.Or(l.WaitingBytes, gibibyte),
		OverflowBytes:         cmp.Or(l.OverflowBytes, gibibyte),
		AttemptLogBytes:       cmp.Or(l.AttemptLogBytes, 512*mebibyte),
		AttemptLogAge:         cmp.Or(l.AttemptLogAge, 7*day),
	}
}

// Plan returns the streams that Ensure makes where nothing limits it. A bucket
// is a stream whose name starts with KV_.
func Plan(ns bus.Namespace, l Limits) []jetstream.StreamConfig {
	var configs []jetstream.StreamConfig
	for _, s := range plan(ns, l) {
		configs = append(configs, s.StreamConfig)
	}
	return configs
}

// A store is a stream as it should be.
type store struct {
	jetstream.StreamConfig
	// stated holds only the limits that the caller named.
	stated jetstream.StreamConfig
	// exactAge replaces the stream's max_age, where a stated one could only raise it.
	exactAge time.Duration
	needs
}

// needs is what would break if a stream that someone made by hand forbade it.
type needs struct {
	permanence  bool // nothing may expire
	deletes     bool
	purges      bool
	messageSize int32 // the least max_msg_size
}

// plan lists the stores with the most important first, which is the order in
// which they get their storage.
func plan(ns bus.Namespace, stated Limits) []store {
	l := stated.withDefaults()
	positions := bucket(ns.RelayBucket(), "positions of the relays", 1, needs{permanence: true})
	positions.MaxBytes = minStoreBytes
	endpoints := bucket(ns.EndpointBucket(), "tenants' endpoints", jetstream.KeyValueMaxHistory, needs{permanence: true})
	endpoints.MaxBytes = endpointBytes
	stores := []store{
		bucket(ns.WebhookBucket(), "webhook documents", jetstream.KeyValueMaxHistory, needs{permanence: true}),
		bucket(ns.StateBucket(), "nodes, owners and statistics", 1, needs{permanence: true, purges: true, messageSize: event.MaxSize - 4<<10}),
		positions,
		endpoints,
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.DeadStream(), Description: "dead letters", Subjects: []string{ns.Subject("dead", "*"), ns.Subject("dead", "*", "*")},
				MaxBytes: l.DeadLetterBytes, MaxAge: l.DeadLetterAge, MaxMsgsPerSubject: cmp.Or(l.DeadLettersPerWebhook, noLetterCount),
				// Discarding old ones would be silent, and would take a quiet webhook's.
				Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
			},
			stated: jetstream.StreamConfig{
				MaxBytes: stated.DeadLetterBytes, MaxAge: stated.DeadLetterAge, MaxMsgsPerSubject: stated.DeadLettersPerWebhook,
			},
			needs: needs{deletes: true, purges: true, messageSize: smallestRecord},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.WaitingStream(), Description: "deliveries that wait", Subjects: []string{ns.Subject("waiting", ">")},
				MaxBytes: l.WaitingBytes, Discard: jetstream.DiscardNew,
			},
			stated: jetstream.StreamConfig{MaxBytes: stated.WaitingBytes},
			needs:  needs{permanence: true, deletes: true, purges: true, messageSize: largestEvent},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.OverflowStream(), Description: "the overflow queues", Subjects: []string{ns.Subject("overflow", ">")},
				MaxBytes: l.OverflowBytes, Discard: jetstream.DiscardNew,
			},
			stated: jetstream.StreamConfig{MaxBytes: stated.OverflowBytes},
			needs:  needs{permanence: true, purges: true, messageSize: largestEvent},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.MalformedStream(), Description: "malformed events", Subjects: []string{ns.Subject("malformed", "*")},
				MaxBytes: 64 * mebibyte, MaxAge: 14 * day,
			},
			needs: needs{messageSize: smallestRecord},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.AuditStream(), Description: "the audit log", Subjects: []string{ns.Subject("audit", "*")},
				MaxBytes: 16 * mebibyte, MaxMsgsPerSubject: 20_000,
			},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.AttemptStream(), Description: "the attempt log", Subjects: []string{ns.Subject("attempts", "*"), ns.Subject("attempts", "*", "*")},
				MaxBytes: l.AttemptLogBytes, MaxAge: l.AttemptLogAge,
			},
			stated: jetstream.StreamConfig{MaxBytes: stated.AttemptLogBytes, MaxAge: stated.AttemptLogAge},
			needs:  needs{messageSize: smallestRecord},
		},
		{
			StreamConfig: jetstream.StreamConfig{
				Name: ns.EventStream(), Description: "job events", Subjects: ns.EventSubjects(),
				MaxBytes: l.EventBytes, MaxMsgs: l.Events, MaxAge: l.EventAge, MaxMsgSize: largestEvent, MaxConsumers: eventConsumers,
			},
			stated:   jetstream.StreamConfig{MaxBytes: stated.EventBytes, MaxMsgs: stated.Events},
			exactAge: stated.EventAge,
			needs:    needs{messageSize: largestEvent},
		},
	}
	for i := range stores {
		s := &stores[i]
		s.Description = "Jethook: " + s.Description
		s.Storage = jetstream.FileStorage
		s.Replicas, s.stated.Replicas = l.Replicas, l.Replicas
	}
	return stores
}

// bucket leaves direct gets off, so that every read is the leader's.
func bucket(name, description string, history int64, n needs) store {
	return store{
		StreamConfig: jetstream.StreamConfig{
			Name: jsapi.BucketStream(name), Description: description, Subjects: []string{bucketSubjects(name)},
			MaxBytes: 256 * mebibyte, MaxMsgsPerSubject: history, Discard: jetstream.DiscardNew,
			AllowRollup: true, DenyDelete: true,
		},
		stated: jetstream.StreamConfig{MaxMsgsPerSubject: history},
		needs:  n,
	}
}

func bucketSubjects(bucket string) string { return jsapi.KeySubject(bucket, ">") }
