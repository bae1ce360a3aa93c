package kvconfig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

var (
	// ErrNoEndpoint says that no endpoint has a key.
	ErrNoEndpoint = errors.New("no such endpoint")
	// ErrTenantFull refuses an endpoint past [MaxEndpointsPerTenant].
	ErrTenantFull = fmt.Errorf("the limit is %d endpoints for a tenant", MaxEndpointsPerTenant)
	// ErrTooManyEndpoints refuses an endpoint past [MaxEndpoints].
	ErrTooManyEndpoints = fmt.Errorf("the limit is %d endpoints in all", MaxEndpoints)
)

// An EndpointBucket is the key-value bucket of tenants' endpoints. The ID of its
// entries is the whole key. Every read sees each write that has returned. It is
// safe for concurrent use.
type EndpointBucket struct {
	js     jetstream.JetStream
	stream jsapi.Stream
	prefix string // of each key's subject
}

// NewEndpointBucket returns a namespace's bucket, and sends no request.
func NewEndpointBucket(js jetstream.JetStream, namespace bus.Namespace) *EndpointBucket {
	name := namespace.EndpointBucket()
	return &EndpointBucket{js, jsapi.Open(js, jsapi.BucketStream(name)), jsapi.KeySubject(name, "")}
}

// Info returns the state of the bucket's stream.
func (b *EndpointBucket) Info(ctx context.Context) (jetstream.StreamInfo, error) {
	return b.stream.Info(ctx)
}

// Next returns the first entry of any key after a revision, or [ErrNotFound].
func (b *EndpointBucket) Next(ctx context.Context, after uint64) (Entry, error) {
	message, err := b.stream.Next(ctx, b.prefix+">", after)
	if errors.Is(err, jsapi.ErrNotFound) {
		return Entry{}, ErrNotFound
	}
	return entryOf(message, b.prefix), err
}

// Since yields the entries after a revision, oldest first. An error is the last thing that it yields.
func (b *EndpointBucket) Since(ctx context.Context, after uint64) iter.Seq2[Entry, error] {
	return b.entries(b.stream.Scan(ctx, b.after(">", after)))
}

// KeysSince is Since without the documents.
func (b *EndpointBucket) KeysSince(ctx context.Context, after uint64) iter.Seq2[Entry, error] {
	return b.entries(b.stream.ScanHeaders(ctx, b.after(">", after)))
}

func (b *EndpointBucket) after(keys string, revision uint64) jsapi.Range {
	return jsapi.Range{Subjects: []string{b.prefix + keys}, FromSequence: revision + 1}
}

func (b *EndpointBucket) entries(messages iter.Seq2[jsapi.Message, error]) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for message, err := range messages {
			if !yield(entryOf(message, b.prefix), err) {
				return
			}
		}
	}
}

// A StoredEndpoint is what the bucket holds under a key.
type StoredEndpoint struct {
	Key EndpointKey
	// Entry is the newest. It has no Document when it is rejected.
	Entry
	// InForce is the last good document, or nil if there never was one.
	InForce *Endpoint
	// Rejection says why the newest entry is not valid.
	Rejection error
}

// List returns a tenant's endpoints, in order of name.
func (b *EndpointBucket) List(ctx context.Context, webhook, tenant string) ([]StoredEndpoint, error) {
	if !ValidID(webhook) || !ValidTenant(tenant) {
		return nil, nil
	}
	stored, err := b.read(ctx, EndpointKey{webhook, tenant, "*"}.String())
	return slices.DeleteFunc(stored, func(e StoredEndpoint) bool { return e.Removed }), err
}

// Get returns one endpoint, or [ErrNoEndpoint].
func (b *EndpointBucket) Get(ctx context.Context, key EndpointKey) (StoredEndpoint, error) {
	if key.Validate() != nil {
		return StoredEndpoint{}, ErrNoEndpoint
	}
	// Whether it is in force depends on how many others its tenant has.
	all, err := b.List(ctx, key.Webhook, key.Tenant)
	if i := slices.IndexFunc(all, func(stored StoredEndpoint) bool { return stored.Key == key }); i >= 0 {
		return all[i], nil
	}
	return StoredEndpoint{}, cmp.Or(err, ErrNoEndpoint)
}

// read takes wildcards, and includes removed endpoints. As nodes do, it puts
// only a tenant's first [MaxEndpointsPerTenant] in force.
func (b *EndpointBucket) read(ctx context.Context, keys string) ([]StoredEndpoint, error) {
	byKey, inForce := map[string]StoredEndpoint{}, map[string]int{} // the counts are by tenant
	for entry, err := range b.entries(b.stream.Scan(ctx, b.after(keys, 0))) {
		if err != nil {
			return nil, err
		}
		stored := StoredEndpoint{Entry: entry}
		if stored.Key, err = ParseEndpointKey(entry.ID); err != nil {
			continue
		}
		lastGood := byKey[entry.ID].InForce
		if lastGood != nil {
			inForce[stored.Key.Tenant]--
		}
		switch {
		case entry.Removed:
		case inForce[stored.Key.Tenant] >= MaxEndpointsPerTenant:
			stored.Rejection = ErrTenantFull
		default:
			endpoint, err := ParseEndpoint(entry.Document)
			stored.InForce, stored.Rejection = &endpoint, err
		}
		if stored.Rejection != nil {
			stored.InForce, stored.Document = lastGood, nil
		}
		if stored.InForce != nil {
			inForce[stored.Key.Tenant]++
		}
		byKey[entry.ID] = stored
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b StoredEndpoint) int { return strings.Compare(a.ID, b.ID) }), nil
}

// Edit validates and stores what edit makes of one of a webhook's endpoints.
// current is the document in force, or nil. When someone else writes first, edit
// is called again. The key's earlier entries, and the secrets in them, are erased.
func (b *EndpointBucket) Edit(ctx context.Context, webhook Webhook, key EndpointKey, edit func(current *Endpoint) (Endpoint, error)) (Change, error) {
	if err := key.Validate(); err != nil {
		return Change{}, err
	}
	for {
		if change, err := b.editOnce(ctx, webhook, key, edit); !jsapi.IsWrongSequence(err) {
			return change, err
		}
	}
}

func (b *EndpointBucket) editOnce(ctx context.Context, webhook Webhook, key EndpointKey, edit func(*Endpoint) (Endpoint, error)) (Change, error) {
	all, err := b.read(ctx, EndpointKey{key.Webhook, key.Tenant, "*"}.String())
	if err != nil {
		return Change{}, err
	}
	var current StoredEndpoint
	others := 0
	for _, stored := range all {
		if stored.Key == key {
			current = stored
		} else if stored.InForce != nil || errors.Is(stored.Rejection, ErrTenantFull) {
			others++
		}
	}
	next, err := edit(current.InForce)
	if err == nil {
		err = next.Validate(webhook)
	}
	// An edit makes an endpoint its tenant's newest, so one that a direct put has
	// left over the limit would take its place.
	if err == nil && others >= MaxEndpointsPerTenant {
		err = ErrTenantFull
	}
	if err == nil && current.InForce == nil {
		err = b.checkRoom(ctx)
	}
	if err != nil {
		return Change{}, err
	}
	document := next.Document()
	if bytes.Equal(document, current.Document) {
		return Change{ID: key.String(), Revision: current.Revision}, nil
	}
	return b.replace(ctx, key.String(), current.Revision, &nats.Msg{Data: document, Header: nats.Header{}})
}

// checkRoom can be passed by writers that race. Nodes then refuse the last to arrive.
func (b *EndpointBucket) checkRoom(ctx context.Context) error {
	info, err := b.stream.Info(ctx)
	if err != nil || info.State.NumSubjects < MaxEndpoints {
		return err
	}
	// Removed keys keep their subjects, and only reading tells them apart.
	live := map[string]struct{}{}
	for entry, err := range b.KeysSince(ctx, 0) {
		if err != nil {
			return err
		}
		if live[entry.ID] = struct{}{}; entry.Removed {
			delete(live, entry.ID)
		}
	}
	if len(live) >= MaxEndpoints {
		return ErrTooManyEndpoints
	}
	return nil
}

// Restore puts back an endpoint that a re-created bucket has lost. It leaves a
// key that has any entry alone, so it cannot undo an edit or a removal.
func (b *EndpointBucket) Restore(ctx context.Context, key EndpointKey, endpoint Endpoint) error {
	if _, err := b.replace(ctx, key.String(), 0, &nats.Msg{Data: endpoint.Document()}); !jsapi.IsWrongSequence(err) {
		return err
	}
	return nil
}

// Remove erases an endpoint with its history, as `nats kv purge` does. The error
// is [ErrNoEndpoint] when there is none.
func (b *EndpointBucket) Remove(ctx context.Context, key EndpointKey) (Change, error) {
	for {
		current, err := b.Get(ctx, key)
		if err != nil {
			return Change{}, err
		}
		change, err := b.replace(ctx, key.String(), current.Revision, purgeMessage())
		if !jsapi.IsWrongSequence(err) {
			return change, err
		}
	}
}

// replace makes a message the only entry of a key whose newest revision is the
// one given, or 0 for none. The jetstream package has no such put.
func (b *EndpointBucket) replace(ctx context.Context, key string, revision uint64, message *nats.Msg) (Change, error) {
	message.Subject = jsapi.WriteSubject(b.js, b.prefix+key)
	if revision > 0 {
		message.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	}
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	ack, err := b.js.PublishMsg(ctx, message, jetstream.WithExpectLastSequencePerSubject(revision))
	if err != nil {
		return Change{}, fmt.Errorf("store endpoint %s: %w", key, err)
	}
	return Change{ID: key, Revision: ack.Sequence, Changed: true}, nil
}
