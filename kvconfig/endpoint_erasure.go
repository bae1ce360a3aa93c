package kvconfig

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/internal/wait"
)

const (
	// erasureName takes an endpoint's place in the key of a delete marker that dates
	// the erasure of a tenant. No endpoint can have this name.
	erasureName = "=erased"
	// everyTenant takes the tenant's place too, in the marker of a removed webhook.
	everyTenant = "=all"
	// erasureAge is how long such a marker stays: longer than the tenant's portal
	// tokens, and by default than its attempts in the log.
	erasureAge = 30 * 24 * time.Hour
)

func isErasure(key string) bool { return strings.HasSuffix(key, "."+erasureName) }

func purgeMessage() *nats.Msg { return &nats.Msg{Header: nats.Header{operationHeader: {"PURGE"}}} }

func erasureKey(webhook, escapedTenant string) string {
	return webhook + "." + escapedTenant + "." + erasureName
}

// ErasedTenant reports whose erasure an entry of the endpoints' bucket dates, if any one tenant's.
func ErasedTenant(entry Entry) (webhook, tenant string, ok bool) {
	if !entry.Removed || !isErasure(entry.ID) {
		return "", "", false
	}
	key, err := ParseEndpointKey(strings.TrimSuffix(entry.ID, erasureName) + "any")
	return key.Webhook, key.Tenant, err == nil
}

// NoteErasure records that a tenant is erased now. It removes no endpoint.
func (b *EndpointBucket) NoteErasure(ctx context.Context, webhook, tenant string) error {
	return b.mark(ctx, erasureKey(webhook, EscapeTenant(tenant)), time.Time{})
}

// mark writes an erasure's marker, unless since is set and the key has a later one.
func (b *EndpointBucket) mark(ctx context.Context, key string, since time.Time) error {
	for {
		last, err := b.marker(ctx, key)
		if err == nil && (since.IsZero() || last.Stored.Before(since)) {
			_, err = b.replace(ctx, key, last.Sequence, purgeMessage())
		}
		if !jsapi.IsWrongSequence(err) {
			return err
		}
	}
}

// ErasedAt returns the server's time when a tenant was last erased, by NoteErasure
// or with all others by RemoveBefore, or the zero time.
func (b *EndpointBucket) ErasedAt(ctx context.Context, webhook, tenant string) (time.Time, error) {
	own, err := b.marker(ctx, erasureKey(webhook, EscapeTenant(tenant)))
	if err != nil {
		return time.Time{}, err
	}
	all, err := b.marker(ctx, erasureKey(webhook, everyTenant))
	return wait.Later(own.Stored, all.Stored), err
}

func (b *EndpointBucket) marker(ctx context.Context, key string) (jsapi.Message, error) {
	last, err := b.stream.Last(ctx, b.prefix+key)
	if errors.Is(err, jsapi.ErrNotFound) {
		return jsapi.Message{}, nil
	}
	return last, err
}

// RemoveBefore erases the tenants of a webhook that was removed at a time. It
// leaves the endpoints that were written since.
func (b *EndpointBucket) RemoveBefore(ctx context.Context, webhook string, before time.Time) error {
	// Most webhooks have no endpoint that old, and need no marker and no scan.
	oldest, err := b.stream.Next(ctx, b.prefix+keysOf(webhook), 0)
	if errors.Is(err, jsapi.ErrNotFound) || err == nil && !oldest.Stored.Before(before) {
		return nil
	}
	if err := b.mark(ctx, erasureKey(webhook, everyTenant), before); err != nil {
		return err
	}
	return b.replaceBefore(ctx, webhook, before, func(StoredEndpoint) *nats.Msg { return purgeMessage() })
}

func keysOf(webhook string) string { return webhook + ".*.*" }

// RenewBefore stores those endpoints again, so that RemoveBefore leaves them.
func (b *EndpointBucket) RenewBefore(ctx context.Context, webhook string, before time.Time) error {
	return b.replaceBefore(ctx, webhook, before, func(stored StoredEndpoint) *nats.Msg {
		if stored.InForce == nil {
			return purgeMessage()
		}
		return &nats.Msg{Data: stored.InForce.Document(), Header: nats.Header{}}
	})
}

// replaceBefore leaves a key that someone writes meanwhile.
func (b *EndpointBucket) replaceBefore(ctx context.Context, webhook string, before time.Time, next func(StoredEndpoint) *nats.Msg) error {
	all, err := b.read(ctx, keysOf(webhook))
	if err != nil {
		return err
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(64)
	for _, stored := range all {
		if !stored.Removed && stored.Stored.Before(before) {
			writes.Go(func() error {
				if _, err := b.replace(ctx, stored.ID, stored.Revision, next(stored)); !jsapi.IsWrongSequence(err) {
					return err
				}
				return nil
			})
		}
	}
	return writes.Wait()
}
