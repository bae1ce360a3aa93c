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

// ViaPortal marks the entries of customers.
const ViaPortal = "portal"

// portalSubject holds all customers' entries, so that the stream's limit for a
// subject keeps them from pushing out the operators'. No Token is like its last.
func (s *Store) portalSubject() string { return s.namespace.Subject("audit", "=portal") }

func (s *Store) auditSubjects(search Search) []string {
	if search.Webhook == "" {
		return []string{s.searchSubject("audit", search)}
	}
	return []string{s.searchSubject("audit", search), s.portalSubject()}
}

// AppendAudit stores an entry. When the log is full, the oldest are discarded.
func (s *Store) AppendAudit(ctx context.Context, entry AuditEntry) error {
	subject := s.namespace.Subject("audit", Token(entry.Webhook))
	if entry.Via == ViaPortal {
		subject = s.portalSubject()
	}
	entry.Author, entry.Detail = Clip(entry.Author, 256), Clip(entry.Detail, 1024)
	if _, err := s.publish(ctx, subject, encode(entry, nil)); err != nil {
		return fmt.Errorf("stream %s: %w", s.namespace.AuditStream(), err)
	}
	return nil
}

// AuditEntries reads the entries that a search selects, oldest first.
func (s *Store) AuditEntries(ctx context.Context, search Search) iter.Seq2[AuditEntry, error] {
	entries := find(ctx, jsapi.Open(s.js, s.namespace.AuditStream()), s.auditSubjects(search), search, func(message jsapi.Message) (AuditEntry, error) {
		entry, _, err := decode[AuditEntry](message)
		entry.Sequence, entry.Time = message.Sequence, message.Stored
		return entry, err
	})
	return func(yield func(AuditEntry, error) bool) {
		for entry, err := range entries {
			if (err != nil || search.Webhook == "" || entry.Webhook == search.Webhook) && !yield(entry, err) {
				return
			}
		}
	}
}

// AuditBounds returns the sequences between which a search can find entries.
func (s *Store) AuditBounds(ctx context.Context, search Search) (Bounds, error) {
	return bounds(ctx, jsapi.Open(s.js, s.namespace.AuditStream()), s.auditSubjects(search), search)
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
