// Package records is everything that dispatchers store in JetStream: each
// webhook's state and statistics, nodes, waiting deliveries, overflow pages,
// digest groups, dead letters, malformed events, the attempt log and the audit log.
//
// Every record starts with one line of JSON that carries its kind's format version.
// What follows that line, if anything, is the record's attachment: an event,
// kept byte for byte.
package records

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

// ErrNotFound says that a record does not exist.
var ErrNotFound = jsapi.ErrNotFound

// UnlessNotFound returns err, or nil for ErrNotFound.
func UnlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// A Store reads and writes the records of one namespace. It is safe for
// concurrent use.
type Store struct {
	js        jetstream.JetStream
	namespace bus.Namespace
	webhooks  *kvconfig.Bucket
	endpoints *kvconfig.EndpointBucket
	bucket    jetstream.KeyValue

	state, waiting, dead, malformed, attempts, overflow jsapi.Stream

	loading  *semaphore.Weighted // bounds the reads of a takeover, whatever the number of webhooks
	evicting *semaphore.Weighted // one eviction at a time, so that one shortage costs one purge

	deadUsage deadUsage
	sealing   *semaphore.Weighted
	sealed    atomic.Bool

	reportedOutages atomic.Uint64
}

// Open returns the store of a namespace whose streams and buckets exist.
func Open(ctx context.Context, js jetstream.JetStream, namespace bus.Namespace) (*Store, error) {
	webhooks, err := kvconfig.OpenBucket(ctx, js, namespace)
	if err != nil {
		return nil, err
	}
	name := namespace.StateBucket()
	bucket, err := js.KeyValue(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", name, err)
	}
	return &Store{
		js:        js,
		namespace: namespace,
		webhooks:  webhooks,
		endpoints: kvconfig.NewEndpointBucket(js, namespace),
		bucket:    bucket,
		state:     jsapi.Open(js, jsapi.BucketStream(name)),
		waiting:   jsapi.Open(js, namespace.WaitingStream()),
		dead:      jsapi.Open(js, namespace.DeadStream()),
		malformed: jsapi.Open(js, namespace.MalformedStream()),
		attempts:  jsapi.Open(js, namespace.AttemptStream()),
		overflow:  jsapi.Open(js, namespace.OverflowStream()),
		loading:   semaphore.NewWeighted(64),
		sealing:   semaphore.NewWeighted(1),
		evicting:  semaphore.NewWeighted(1),
	}, nil
}

// Webhooks returns the bucket of webhook documents.
func (s *Store) Webhooks() *kvconfig.Bucket { return s.webhooks }

// Endpoints returns the bucket of tenants' endpoints.
func (s *Store) Endpoints() *kvconfig.EndpointBucket { return s.endpoints }

var unsafeInToken = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Token stands for a webhook in subjects and consumer names, which take fewer
// characters than a key does. It is the id itself where that is safe. Any
// other token holds a "=", so the two kinds cannot collide.
func Token(id string) string {
	const longest = 64
	if len(id) <= longest && !unsafeInToken.MatchString(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return unsafeInToken.ReplaceAllString(Clip(id, longest), "_") + "=" + hex.EncodeToString(sum[:12])
}

func (s *Store) publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	return s.js.Publish(ctx, subject, data, options...)
}
