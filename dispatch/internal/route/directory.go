package route

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/jethook/jethook/dispatch/internal/follow"
	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

// singleReads is how many entries a poll asks for one by one, before it scans for the rest.
const singleReads = 8

// A Directory is a node's copy of the endpoints bucket. It stays empty, and
// sends no request, until Follow is called.
type Directory struct {
	bucket *kvconfig.EndpointBucket
	log    *slog.Logger
	// logLimit keeps a bulk import of invalid documents from flooding the log.
	logLimit *rate.Limiter

	following atomic.Bool

	mutex sync.RWMutex
	index *index

	polling  sync.Mutex // held for a whole poll
	follower follow.Follower
}

// NewDirectory returns a directory that has read nothing.
func NewDirectory(bucket *kvconfig.EndpointBucket, log *slog.Logger) *Directory {
	d := &Directory{bucket: bucket, log: log, logLimit: rate.NewLimiter(1, 100), index: newIndex()}
	d.follower = follow.Follower{Bucket: bucket, Copy: (*endpoints)(d)}
	return d
}

// Follow loads the endpoints, unless it has before. From then on, Poll keeps them current.
func (d *Directory) Follow(ctx context.Context) error {
	if d.following.Load() {
		return nil
	}
	// Polls that start during the load must wait for it, or they could miss a later put.
	d.polling.Lock()
	defer d.polling.Unlock()
	if err := d.poll(ctx); err != nil {
		return err
	}
	d.following.Store(true)
	return nil
}

// Poll applies every change that was stored before the call.
func (d *Directory) Poll(ctx context.Context) error {
	d.polling.Lock()
	defer d.polling.Unlock()
	if !d.following.Load() {
		return nil
	}
	return d.poll(ctx)
}

// Rejected counts a webhook's endpoints whose newest entry is not in force, and gives the key of one.
func (d *Directory) Rejected(webhook string) (count int, example string) {
	d.mutex.RLock()
	defer d.mutex.RUnlock()
	if keys := d.index.rejected[webhook]; keys != nil {
		return len(keys.all), keys.example
	}
	return 0, ""
}

// PurgeMarkers erases the keys that were removed at least age ago, and counts
// them. Every node then loads the bucket again, so it does nothing until a tenth
// of the keys are not in force.
func (d *Directory) PurgeMarkers(ctx context.Context, age time.Duration) (int, error) {
	if !d.following.Load() {
		return 0, nil
	}
	d.mutex.RLock()
	inForce := uint64(d.index.size)
	d.mutex.RUnlock()
	info, err := d.bucket.Info(ctx)
	if err != nil || 10*inForce >= 9*info.State.NumSubjects {
		return 0, err
	}
	return d.bucket.PurgeMarkers(ctx, age)
}

func (d *Directory) poll(ctx context.Context) error {
	if err := d.follower.Poll(ctx); err != nil {
		return fmt.Errorf("read the endpoints: %w", err)
	}
	return nil
}

// endpoints is a Directory as its follower sees it. Only a poll changes the index, so it reads that without the mutex.
type endpoints Directory

func (d *endpoints) Len() int { return d.index.size }

// restore puts the endpoints in force into a bucket that was made again. Their
// descriptions are lost, since nodes do not keep those.
func (d *endpoints) restore(ctx context.Context) error {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(64)
	for e := range d.index.all {
		tenant, name, _ := kvconfig.ParseDestination(e.name)
		puts.Go(func() error {
			return d.bucket.Restore(ctx, kvconfig.EndpointKey{Webhook: e.webhook, Tenant: tenant, Name: name}, e.document)
		})
	}
	switch err := puts.Wait(); {
	case jsapi.Code(err) == jsapi.CodeStoreFailed:
		// Trying again would hold up every webhook for ever.
		d.log.Error("the endpoints bucket was made again, and has no room for every endpoint", "error", err)
	case err != nil:
		return err
	case d.index.size > 0:
		d.log.Warn("the endpoints bucket was made again; the last good documents are put back", "endpoints", d.index.size)
	}
	return nil
}

// Load fills a new index, so that routers never see part of one.
func (d *endpoints) Load(ctx context.Context, replaced bool) (revision uint64, _ error) {
	if replaced {
		if err := d.restore(ctx); err != nil {
			return 0, err
		}
	}
	loaded := newIndex()
	for entry, err := range d.bucket.Since(ctx, 0) {
		if err != nil {
			return 0, err
		}
		_ = apply(loaded, entry) // a later entry may mend it
		revision = entry.Revision
	}
	for _, keys := range loaded.rejected {
		for key, cause := range keys.all {
			d.report(key, cause)
		}
	}
	d.mutex.Lock()
	d.index = loaded
	d.mutex.Unlock()
	return revision, nil
}

func (d *endpoints) Apply(ctx context.Context, entry kvconfig.Entry, count int) (revision uint64, _ error) {
	d.update(entry)
	revision = entry.Revision
	if count < singleReads {
		return revision, nil
	}
	for entry, err := range d.bucket.Since(ctx, revision) {
		if err != nil {
			return revision, err
		}
		d.update(entry)
		revision = entry.Revision
	}
	return revision, nil
}

func (d *endpoints) update(entry kvconfig.Entry) {
	d.mutex.Lock()
	err := apply(d.index, entry)
	d.mutex.Unlock()
	if err != nil {
		d.report(entry.ID, err)
	}
}

func (d *endpoints) report(key string, cause error) {
	if d.logLimit.Allow() {
		d.log.Error("endpoint rejected; the last good one stays in force", "key", key, "error", cause)
	}
}

// apply puts an entry in force, or says why it is rejected.
func apply(x *index, entry kvconfig.Entry) error {
	err := putInForce(x, entry)
	if err != nil {
		x.rejected.add(entry.ID, err)
	} else {
		x.rejected.remove(entry.ID)
	}
	return err
}

func putInForce(x *index, entry kvconfig.Entry) error {
	if webhook, tenant, ok := kvconfig.ErasedTenant(entry); ok {
		x.erased[tenantKey{webhook, kvconfig.EscapeTenant(tenant)}] = entry.Stored.UnixNano()
		return nil
	}
	key, err := kvconfig.ParseEndpointKey(entry.ID)
	if entry.Removed {
		x.remove(key.Webhook, key.Destination())
		return nil
	}
	if err != nil {
		return err
	}
	document, err := kvconfig.ParseEndpoint(entry.Document)
	if err != nil {
		return err
	}
	document.Description = ""
	if document.RateLimit != nil {
		document.RateLimit.Burst = cmp.Or(document.RateLimit.Burst, 1)
	}
	return x.put(endpoint{key.Webhook, key.Destination(), uint64(entry.Stored.UnixNano()), document})
}
