package bullmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/broker/jsapi"
)

// An entryID is the id of a Redis stream entry: the time at which it was added,
// by Redis's clock, and a sequence within that millisecond.
type entryID struct{ millis, sequence uint64 }

func parseEntryID(text string) (id entryID, err error) {
	millis, sequence, _ := strings.Cut(text, "-")
	if id.millis, err = strconv.ParseUint(millis, 10, 63); err == nil {
		id.sequence, err = strconv.ParseUint(sequence, 10, 64)
	}
	if err != nil {
		return entryID{}, fmt.Errorf("%q is not the id of a stream entry", text)
	}
	return id, nil
}

func (id entryID) String() string { return fmt.Sprintf("%d-%d", id.millis, id.sequence) }

func (id entryID) before(other entryID) bool {
	return cmp.Or(cmp.Compare(id.millis, other.millis), cmp.Compare(id.sequence, other.sequence)) < 0
}

func (id entryID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

func (id *entryID) UnmarshalText(text []byte) (err error) {
	*id, err = parseEntryID(string(text))
	return err
}

// A position says how far a stream has been relayed.
type position struct {
	ID entryID `json:"id"`
	// Entries counts the entries ever added to the stream, up to and including ID.
	// Redis keeps the same count, so the difference shows what was trimmed unread.
	Entries int64 `json:"entries"`
}

// advance returns the position after a page that was read from p, and counts the
// entries that were trimmed between the two. If the stream is not the one that p
// was in, because it was deleted or restored from a backup, replaced is true and
// the number of lost entries is unknown.
func (p position) advance(read page) (next position, trimmed int64, replaced bool) {
	next = p
	replaced = read.end.ID.before(p.ID) || read.end.Entries < p.Entries
	if read.first == (entryID{}) || p.ID.before(read.first) {
		replaced = replaced || read.removed < p.Entries
		if next.Entries, trimmed = read.removed, read.removed-p.Entries; replaced {
			trimmed = 0
		}
	}
	if count := len(read.entries); count > 0 {
		next = position{read.entries[count-1].id, next.Entries + int64(count)}
	}
	if len(read.entries) == 0 || next.ID == read.end.ID {
		next = read.end
	}
	return next, trimmed, replaced
}

// A storedPosition also has the address and database of the Redis that it was read from.
type storedPosition struct {
	position
	Server string `json:"server"`
	// Synced is how far the events are known to be on NATS's disk. It is nil when they all are.
	Synced *position `json:"synced,omitempty"`
}

// A positionStore keeps one queue's position under one key of a bucket.
type positionStore struct {
	js          jetstream.JetStream
	bucket, key string
	kv          jetstream.KeyValue // nil until the first load
	// revision is that of the last load, and 0 if it found no position.
	revision uint64
}

var unsafeInKey = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func newPositionStore(js jetstream.JetStream, ns bus.Namespace, instance, queue string) *positionStore {
	escape := func(name string) string {
		return unsafeInKey.ReplaceAllStringFunc(name, func(found string) string { return fmt.Sprintf("=%X", found) })
	}
	return &positionStore{js: js, bucket: ns.RelayBucket(), key: "bullmq." + escape(instance) + "." + escape(queue)}
}

func (s *positionStore) load(ctx context.Context) (stored storedPosition, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	if s.kv == nil {
		if s.kv, err = s.js.KeyValue(ctx, s.bucket); err != nil {
			return storedPosition{}, false, fmt.Errorf("open the bucket %s, which `dispatcher serve` or `dispatcher init` creates: %w", s.bucket, err)
		}
	}
	entry, err := s.kv.Get(ctx, s.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		s.revision = 0
		return storedPosition{}, false, nil
	}
	if err == nil {
		s.revision, err = entry.Revision(), json.Unmarshal(entry.Value(), &stored)
	}
	if err != nil {
		return storedPosition{}, false, fmt.Errorf("read the position %s in %s: %w", s.key, s.bucket, err)
	}
	return stored, true, nil
}

// save does nothing if another relay has saved a position since the last load.
func (s *positionStore) save(ctx context.Context, next storedPosition) error {
	ctx, cancel := context.WithTimeout(ctx, jsapi.Timeout)
	defer cancel()
	data, err := json.Marshal(next)
	switch {
	case err != nil:
	case s.revision == 0:
		_, err = s.kv.Create(ctx, s.key, data)
	default:
		_, err = s.kv.Update(ctx, s.key, data, s.revision)
	}
	if err != nil && !jsapi.IsWrongSequence(err) {
		return fmt.Errorf("store the position %s in %s: %w", s.key, s.bucket, err)
	}
	return nil
}
