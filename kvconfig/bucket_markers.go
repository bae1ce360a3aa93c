package kvconfig

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/broker/jsapi"
)

// PurgeMarkers erases the keys that were removed at least age ago by the
// server's clock, with their history, and counts them. It skips the markers for
// which keep is true, and asks only about a key's newest entry. Get then gives [ErrNotFound] for such a key.
//
// A key that is put again meanwhile keeps its new document. The keys go one at
// a time, so ctx can bound the work, and a later call does the rest.
func (b *Bucket) PurgeMarkers(ctx context.Context, age time.Duration, keep func(marker Entry) bool) (purged int, _ error) {
	return purgeMarkers(ctx, b.stream, b.prefix, age, keep)
}

// PurgeMarkers is [Bucket.PurgeMarkers] for endpoints. Those of erased tenants stay for 30 days.
func (b *EndpointBucket) PurgeMarkers(ctx context.Context, age time.Duration) (purged int, _ error) {
	endpoints, err := purgeMarkers(ctx, b.stream, b.prefix, age, func(marker Entry) bool { return isErasure(marker.ID) })
	if err != nil {
		return endpoints, err
	}
	erasures, err := purgeMarkers(ctx, b.stream, b.prefix, max(age, erasureAge), func(Entry) bool { return false })
	return endpoints + erasures, err
}

func purgeMarkers(ctx context.Context, stream jsapi.Stream, prefix string, age time.Duration, keep func(marker Entry) bool) (purged int, _ error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	for message, err := range stream.ScanHeaders(ctx, jsapi.Range{Until: info.TimeStamp.Add(-age)}) {
		if err != nil {
			return purged, err
		}
		marker := entryOf(message, prefix)
		if !marker.Removed {
			continue
		}
		// The scan reads ahead, and the bucket may have been made again since.
		newest, err := stream.Last(ctx, message.Subject)
		if errors.Is(err, jsapi.ErrNotFound) || err == nil && (!newest.Stored.Equal(marker.Stored) || keep(marker)) {
			continue
		}
		if err == nil {
			_, err = stream.Purge(ctx, jetstream.StreamPurgeRequest{Subject: message.Subject, Sequence: message.Sequence + 1})
		}
		if err != nil {
			return purged, err
		}
		purged++
	}
	return purged, nil
}
