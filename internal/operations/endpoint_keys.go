package operations

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// keysKept is how long the keys stay in memory, where a million take about 120 MB.
// Reading them again also corrects a copy that holds a write which NATS lost in a power cut.
const keysKept = 5 * time.Minute

// An endpointKey is a key of the endpoints bucket. One that names no endpoint is not live.
type endpointKey struct {
	webhook, tenant, id string
	token               string // of the tenant
	live                bool
}

func (k endpointKey) compare(other endpointKey) int {
	return cmp.Or(strings.Compare(k.webhook, other.webhook), strings.Compare(k.tenant, other.tenant), strings.Compare(k.id, other.id))
}

// endpointKeys is a sorted copy of the bucket's keys. NATS cannot list them in
// order, so without it each page of tenants would read them all.
type endpointKeys struct {
	bucket *kvconfig.EndpointBucket

	mutex    sync.Mutex
	keys     []endpointKey // replaced, and never changed
	revision uint64
	created  time.Time // of the bucket
	expiry   *time.Timer
}

// of returns a webhook's keys in order of tenant, with every write that has returned.
func (e *endpointKeys) of(ctx context.Context, webhook string) ([]endpointKey, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.expiry == nil {
		e.expiry = time.AfterFunc(keysKept, e.expire)
	}
	if err := e.update(ctx); err != nil {
		return nil, err
	}
	start, _ := slices.BinarySearchFunc(e.keys, endpointKey{webhook: webhook}, endpointKey.compare)
	end, _ := slices.BinarySearchFunc(e.keys, endpointKey{webhook: webhook + "\x00"}, endpointKey.compare)
	return e.keys[start:end], nil
}

func (e *endpointKeys) expire() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.keys, e.revision, e.expiry = nil, 0, nil
}

// update reads the new entries. It starts over if the bucket is a new one, has gone
// back, or has fewer keys than the copy, since a purge leaves no entry.
func (e *endpointKeys) update(ctx context.Context) error {
	fresh := e.revision == 0
	if err := e.readNew(ctx); err != nil {
		return err
	}
	info, err := e.bucket.Info(ctx)
	if err != nil {
		return err
	}
	same := info.Created.Equal(e.created) && info.State.LastSeq >= e.revision && info.State.NumSubjects >= uint64(len(e.keys))
	if e.created = info.Created; fresh || same {
		return nil
	}
	e.keys, e.revision = nil, 0
	return e.readNew(ctx)
}

func (e *endpointKeys) readNew(ctx context.Context) error {
	changed, revision := map[string]bool{}, e.revision
	for entry, err := range e.bucket.KeysSince(ctx, e.revision) {
		if err != nil {
			return err
		}
		changed[entry.ID], revision = !entry.Removed, entry.Revision
	}
	if len(changed) == 0 {
		return nil
	}
	keys := slices.DeleteFunc(slices.Clone(e.keys), func(k endpointKey) bool {
		_, replaced := changed[k.id]
		return replaced
	})
	for id, live := range changed {
		key, err := kvconfig.ParseEndpointKey(id)
		keys = append(keys, endpointKey{key.Webhook, key.Tenant, id, records.Token(key.Tenant), live && err == nil})
	}
	slices.SortFunc(keys, endpointKey.compare)
	e.keys, e.revision = keys, revision
	return nil
}
