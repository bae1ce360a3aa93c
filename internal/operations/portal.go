package operations

import (
	"context"
	"time"

	"github.com/jethook/jethook/internal/wait"
)

// PortalKey returns the fleet's part of the key that signs portal tokens.
func (s *Service) PortalKey(ctx context.Context) ([]byte, error) { return s.store.PortalKey(ctx) }

// CustomerSince is when a tenant was last erased, or its webhook put again after a removal,
// or the zero time. Earlier portal tokens, attempts and dead letters are another customer's.
func (s *Service) CustomerSince(ctx context.Context, id, tenant string) (time.Time, error) {
	since, err := s.store.Endpoints().ErasedAt(ctx, id, tenant)
	if err != nil {
		return since, err
	}
	// Only the history knows of a removal until a node has erased its endpoints, or if it had none.
	entries, err := s.webhooks.History(ctx, id, 0)
	for i, entry := range entries {
		if entry.Removed && i < len(entries)-1 {
			since = wait.Later(since, entry.Stored)
		}
	}
	return since, err
}
