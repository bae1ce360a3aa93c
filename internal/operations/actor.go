package operations

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// The actions that only the audit log names.
const (
	Put         Action = "put" // a write straight to the bucket
	Paused      Action = "paused"
	Resumed     Action = "resumed"
	SwitchedOn  Action = "enabled"
	SwitchedOff Action = "disabled"
	RolledBack  Action = "rolled_back"
	Replayed    Action = "replayed"
	Purged      Action = "purged"
	Skipped     Action = "skipped"

	EndpointPut     Action = "endpoint_put"
	EndpointRemoved Action = "endpoint_removed"
	SecretRotated   Action = "secret_rotated"
	TenantErased    Action = "tenant_erased"
)

// An Actor is whoever uses a Service, as the audit log names them.
type Actor struct {
	// Name is a token's name, or a user and a host.
	Name string
	// Via is "api", "cli" or "portal".
	Via string
	// ByID makes every ref an id, and never a name. It is for a client that has
	// shown a webhook, and must not reach another once that one is removed.
	ByID bool
	// SeesEndpointSecrets shows tenants' endpoints whole.
	SeesEndpointSecrets bool
	// IsCustomer leaves what is the operator's out of attempts, dead letters, endpoints and tests.
	IsCustomer bool
	// Since hides earlier attempts and dead letters. See CustomerSince.
	Since time.Time
	// Unaudited, unless it is nil, is told of an action that the log could not
	// store. The action stands: a full disk must not keep anyone from pausing.
	Unaudited func(error)
}

// As returns the service for an actor.
func (s *Service) As(actor Actor) *Service {
	acting := *s
	acting.config.Actor = actor
	return &acting
}

// audit records an action that has happened, even if its caller has left.
func (s *Service) audit(ctx context.Context, action Action, id string, revision uint64, detail string) {
	actor := s.config.Actor
	entry := records.AuditEntry{Webhook: id, Author: actor.Name, Via: actor.Via, Action: string(action), Revision: revision, Detail: detail}
	if err := s.store.AppendAudit(context.WithoutCancel(ctx), entry); err != nil && actor.Unaudited != nil {
		actor.Unaudited(fmt.Errorf("webhook %s was %s, but the audit log did not store that: %w", id, action, err))
	}
}

// auditProgress records a replay or a purge that affected anything.
func (s *Service) auditProgress(ctx context.Context, action Action, progress Progress, noun string, selection fmt.Stringer) {
	if progress.Done > 0 {
		s.audit(ctx, action, progress.Webhook, 0, english.Plural(progress.Done, noun, "")+selection.String())
	}
}

// describeEdit names an edit by what it changed, whichever command made it.
func describeEdit(before *kvconfig.Webhook, after kvconfig.Webhook) (_ Action, detail string) {
	if before == nil {
		return Updated, ""
	}
	var keys []string
	for _, difference := range differences(*before, after) {
		keys = append(keys, difference.Key)
	}
	switch detail = strings.Join(keys, ", "); {
	case detail == "paused" && after.IsPaused():
		return Paused, ""
	case detail == "paused" && before.IsPaused():
		return Resumed, ""
	case detail == "enabled" && !after.IsEnabled():
		return SwitchedOff, ""
	case detail == "enabled" && !before.IsEnabled():
		return SwitchedOn, ""
	default:
		return Updated, detail
	}
}

// String lists the query's conditions, each after a comma.
func (query DeadQuery) String() string {
	var text strings.Builder
	add := func(stated bool, condition string) {
		if stated {
			text.WriteString(", " + condition)
		}
	}
	add(query.Tenant != "", "tenant "+query.Tenant)
	add(query.Endpoint != "", "endpoint "+query.Endpoint)
	add(query.EventID != "", "event "+query.EventID)
	add(query.JobID != "", "job "+query.JobID)
	add(query.Sequence > 0, fmt.Sprint("sequence ", query.Sequence))
	add(query.Cause != "", "cause "+query.Cause)
	if query.Status != nil {
		add(true, fmt.Sprint("status ", *query.Status))
	}
	add(!query.Since.IsZero(), "since "+formatTime(query.Since))
	add(!query.Until.IsZero(), "until "+formatTime(query.Until))
	return text.String()
}

// String lists the query's conditions, each after a comma.
func (query EventQuery) String() string {
	return DeadQuery{Since: query.Since, Until: query.Until}.String()
}
