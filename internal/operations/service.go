// Package operations is everything that an operator can ask or do. The CLI and
// the HTTP API both call it, so they cannot disagree.
//
// Results are tagged for JSON and hold no secret, but for [Service.Reveal] and
// [Actor.SeesEndpointSecrets]. They
// do hold text from events and receivers, which callers must treat as hostile.
// A parameter called ref is a webhook's id or its unique name.
package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/broker/provision"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// The kinds of refusal, for errors.Is. Each error's own text names the next
// step. A document that is not valid gives a kvconfig.Faults instead.
var (
	// ErrNotFound: there is no such webhook, event or dead letter.
	ErrNotFound = errors.New("not found")
	// ErrInvalid: the request is ambiguous, unreadable or past a limit.
	ErrInvalid = errors.New("invalid request")
	// ErrConflict: someone else changed the document first.
	ErrConflict = errors.New("conflict")
	// ErrHeld: the webhook is paused, disabled, down, gone or invalid.
	ErrHeld = errors.New("the webhook sends nothing")
	// ErrNoNode: the work needs a node, and none serves the webhook.
	ErrNoNode = records.ErrNoNode
	// ErrNoStores: the namespace's buckets do not exist.
	ErrNoStores = errors.New("no stores")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// Config describes a deployment. A zero field takes its default.
type Config struct {
	Namespace bus.Namespace
	// IncludePayloadDefault, MaxPayloadSize and EncryptedQueues stand for the
	// nodes' settings while none runs.
	IncludePayloadDefault bool
	MaxPayloadSize        int
	EncryptedQueues       []string
	// OwnerTimeout is how long to wait for a node to take a webhook over: 30 s.
	OwnerTimeout time.Duration
	// Actor is who the audit log names. [Service.As] gives another.
	Actor Actor
}

// A Service operates one namespace. It is safe for concurrent use, and holds
// nothing that needs closing.
type Service struct {
	js       jetstream.JetStream
	config   Config
	store    *records.Store
	webhooks *kvconfig.Bucket
	reader   bus.Reader

	endpointKeys *endpointKeys

	eventStream, attemptStream jsapi.Stream
}

// Open returns the service of a namespace, or ErrNoStores. It creates nothing.
func Open(ctx context.Context, js jetstream.JetStream, config Config) (*Service, error) {
	config.OwnerTimeout = cmp.Or(config.OwnerTimeout, 30*time.Second)
	store, err := records.Open(ctx, js, config.Namespace)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, refuse(ErrNoStores, "namespace %s is not set up on this server (%v); check --server and --namespace, or run: dispatcher init", config.Namespace, err)
	}
	if err != nil {
		return nil, err
	}
	reader := bus.Reader{Namespace: config.Namespace, MaxPayloadSize: config.MaxPayloadSize, EncryptedQueues: config.EncryptedQueues}
	return &Service{
		js: js, config: config, store: store, webhooks: store.Webhooks(), reader: reader, endpointKeys: &endpointKeys{bucket: store.Endpoints()},
		eventStream: jsapi.Open(js, config.Namespace.EventStream()), attemptStream: jsapi.Open(js, config.Namespace.AttemptStream()),
	}, nil
}

// underFleetRules returns the service with the rules on payloads that the nodes follow,
// so that it matches and shows events as they would send them.
func (s *Service) underFleetRules(ctx context.Context) (*Service, error) {
	nodes, err := s.store.LiveNodes(ctx)
	rules := records.Strictest(nodes)
	if err != nil || rules == nil {
		return s, err
	}
	ruled := *s
	ruled.config.IncludePayloadDefault = rules.IncludePayloadDefault
	ruled.reader.EncryptedQueues, ruled.reader.MaxPayloadSize = rules.EncryptedQueues, cmp.Or(rules.MaxPayloadSize, -1)
	return &ruled, nil
}

// Create is Open after creating the streams and buckets that are missing.
func Create(ctx context.Context, js jetstream.JetStream, config Config) (*Service, error) {
	if _, err := provision.Ensure(ctx, js, config.Namespace, provision.Limits{}); err != nil {
		return nil, err
	}
	return Open(ctx, js, config)
}

// concurrentRequests hides round trips without flooding the server.
const concurrentRequests = 32
