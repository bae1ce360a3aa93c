package records

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

// An AuditEntry says who did what to a webhook. It holds no secret.
type AuditEntry struct {
	Webhook string `json:"webhook"`
	Author  string `json:"author"`
	Via     string `json:"via"`
	Action  string `json:"action"`
	// Revision is the one that the action wrote, if it changed the document.
	Revision uint64 `json:"revision,omitempty"`
	Detail   string `json:"detail,omitempty"`

	// Sequence and Time are set on an entry that was read.
	Sequence uint64    `json:"-"`
	Time     time.Time `json:"-"`
}

// Size is about how many bytes the entry takes in memory.
func (e AuditEntry) Size() int { return len(e.Webhook) + len(e.Author) + len(e.Detail) }

func (AuditEntry) formatVersion() int { return 1 }

// AppendAudit stores an entry. When the log is full, the oldest are discarded.
func (s *Store) AppendAudit(ctx context.Context, entry AuditEntry) error {
	entry.Author, entry.Detail = Clip(entry.Author, 256), Clip(entry.Detail, 1024)
	if _, err := s.publish(ctx, s.namespace.Subject("audit", Token(entry.Webhook)), encode(entry, nil)); err != nil {
		return fmt.Errorf("stream %s: %w", s.namespace.AuditStream(), err)
	}
	return nil
}

// AuditEntries reads the entries that a search selects, oldest first.
func (s *Store) AuditEntries(ctx context.Context, search Search) iter.Seq2[AuditEntry, error] {
	return find(ctx, jsapi.Open(s.js, s.namespace.AuditStream()), []string{s.searchSubject("audit", search)}, search, func(message jsapi.Message) (AuditEntry, error) {
		entry, _, err := decode[AuditEntry](message)
		entry.Sequence, entry.Time = message.Sequence, message.Stored
		return entry, err
	})
}

// AuditBounds returns the sequences between which a search can find entries.
func (s *Store) AuditBounds(ctx context.Context, search Search) (Bounds, error) {
	return bounds(ctx, jsapi.Open(s.js, s.namespace.AuditStream()), []string{s.searchSubject("audit", search)}, search)
}

// RevisionBounds returns the revisions between which a search can find webhooks' documents.
func (s *Store) RevisionBounds(ctx context.Context, search Search) (Bounds, error) {
	bucket := s.namespace.WebhookBucket()
	return bounds(ctx, jsapi.Open(s.js, jsapi.BucketStream(bucket)), []string{jsapi.KeySubject(bucket, cmp.Or(search.Webhook, ">"))}, search)
}

// A Revision is an entry of the webhooks' bucket.
type Revision kvconfig.Entry

// Size is about how many bytes the revision takes in memory.
func (r Revision) Size() int { return len(r.Document) }

// Revisions reads those of a search's webhook and sequences, oldest first.
func (s *Store) Revisions(ctx context.Context, search Search) iter.Seq2[Revision, error] {
	return func(yield func(Revision, error) bool) {
		for entry, err := range s.webhooks.Between(ctx, search.Webhook, search.After, search.Through) {
			if !yield(Revision(entry), err) {
				return
			}
		}
	}
}
