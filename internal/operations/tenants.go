package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// A Recipient says which of a webhook's many destinations a record is about. It
// is empty for a webhook with one URL.
type Recipient struct {
	// Tenant and Endpoint are set for a tenant's endpoint, and Origin for a callback.
	Tenant   string `json:"tenant,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	Origin   string `json:"origin,omitempty"`
}

func recipientOf(destination string) Recipient {
	if tenant, endpoint, ok := kvconfig.ParseDestination(destination); ok {
		return Recipient{Tenant: tenant, Endpoint: endpoint}
	}
	return Recipient{Origin: destination}
}

// Label is the recipient for people: tenant/endpoint, or the origin.
func (r Recipient) Label() string {
	if r.Tenant == "" {
		return r.Origin
	}
	return r.Tenant + "/" + r.Endpoint
}

// is treats an empty name as any.
func (r Recipient) is(tenant, endpoint string) bool {
	return (tenant == "" || r.Tenant == tenant) && (endpoint == "" || r.Endpoint == endpoint)
}

func tenantPrefix(tenant string) string { return kvconfig.EscapeTenant(tenant) + "." }

// A healthReport has the destinations that are not idle and healthy. It is nil when no node answered.
type healthReport map[string]DestinationHealth

// health does not wait for a node, so that endpoints can be read and edited without one.
func (s *Service) health(ctx context.Context, id, prefix string) healthReport {
	const patience = 2 * time.Second
	reply, err := s.requestOnce(ctx, id, control.Request{List: &control.List{Prefix: prefix}}, patience)
	if err != nil {
		return nil
	}
	report := healthReport{}
	for _, d := range reply.Destinations {
		report[d.Name] = DestinationHealth(d.DestinationHealth)
	}
	return report
}

func (r healthReport) of(destination string) DestinationHealth {
	if r == nil {
		return DestinationHealth{State: StateUnknown}
	}
	health := r[destination]
	health.State = cmp.Or(health.State, records.Active)
	return health
}

func (h DestinationHealth) isFailing() bool {
	return h.FailingSince != nil || h.State == records.Down || h.State == records.Gone
}

// A Tenant is one customer of a webhook. One that has nothing yet is no error.
type Tenant struct {
	Webhook string `json:"webhook"`
	Tenant  string `json:"tenant"`
	// EventTypes are those that the webhook sends, which an endpoint can choose among.
	// Without a filter on types they are the ten of jobs, though application events are sent too.
	EventTypes  []event.Type `json:"event_types"`
	Endpoints   []Endpoint   `json:"endpoints"`
	DeadLetters uint64       `json:"dead_letters"`
}

// Tenant reads a tenant's endpoints, in order of name.
func (s *Service) Tenant(ctx context.Context, ref, name string) (Tenant, error) {
	webhook, err := s.tenantWebhook(ctx, ref)
	if err = cmp.Or(err, checkTenant(name)); err != nil {
		return Tenant{}, err
	}
	stored, err := s.store.Endpoints().List(ctx, webhook.ID, name)
	if err != nil {
		return Tenant{}, err
	}
	letters, err := s.countLetters(ctx, webhook.ID, name)
	if err != nil {
		return Tenant{}, err
	}
	tenant := Tenant{webhook.ID, name, webhook.Effective().Filter.EventTypes, []Endpoint{}, letters}
	if len(tenant.EventTypes) == 0 {
		tenant.EventTypes = event.Types
	}
	health := s.health(ctx, webhook.ID, tenantPrefix(name))
	for _, endpoint := range stored {
		tenant.Endpoints = append(tenant.Endpoints, s.describeEndpoint(webhook, endpoint, health))
	}
	return tenant, nil
}

// countLetters counts the dead letters of a tenant that the actor may see.
func (s *Service) countLetters(ctx context.Context, id, tenant string) (uint64, error) {
	counts, err := s.store.CountTenantLetters(ctx, id, tenant)
	count := counts[records.Token(tenant)]
	if err != nil || count == 0 || s.config.Actor.Since.IsZero() {
		return count, err
	}
	for _, err := range s.store.DeadLetterTimes(ctx, records.Search{Webhook: id, Tenant: tenant, Until: s.config.Actor.Since}) {
		if err != nil {
			return 0, err
		}
		count -= min(count, 1)
	}
	return count, nil
}

// An Erasure counts what was erased of a tenant.
type Erasure struct {
	Webhook     string `json:"webhook"`
	Tenant      string `json:"tenant"`
	Endpoints   int    `json:"endpoints"`
	DeadLetters uint64 `json:"dead_letters"`
}

// EraseTenant erases a tenant's endpoints, waiting deliveries and dead letters,
// also after their webhook was removed, and ends its portal tokens. Its attempts age
// out of the log, and no later customer sees them. After an error,
// calling it again does the rest.
func (s *Service) EraseTenant(ctx context.Context, ref, tenant string) (Erasure, error) {
	if err := checkTenant(tenant); err != nil {
		return Erasure{}, err
	}
	id, err := s.findOne(ctx, ref)
	if errors.Is(err, ErrNotFound) {
		if orphans, _ := s.store.Endpoints().List(ctx, ref, tenant); len(orphans) > 0 {
			id, err = ref, nil
		}
	}
	if err != nil {
		return Erasure{}, err
	}
	erasure := Erasure{Webhook: id, Tenant: tenant}
	// This comes first, so that the customer cannot add an endpoint meanwhile. A full
	// bucket refuses it, and must not keep the rest from being erased.
	noteErr := s.store.Endpoints().NoteErasure(ctx, id, tenant)
	endpoints, err := s.store.Endpoints().List(ctx, id, tenant)
	if err != nil {
		return erasure, err
	}
	defer func() {
		s.audit(ctx, TenantErased, id, 0, fmt.Sprintf("tenant %s, endpoints: %d, dead letters: %d", tenant, erasure.Endpoints, erasure.DeadLetters))
	}()
	// The endpoints go next, so that no new delivery starts.
	for _, endpoint := range endpoints {
		if _, err := s.store.Endpoints().Remove(ctx, endpoint.Key); err != nil && !errors.Is(err, kvconfig.ErrNoEndpoint) {
			return erasure, err
		}
		erasure.Endpoints++
	}
	skipErr := s.skipTenant(ctx, id, tenant)
	erasure.DeadLetters, err = s.store.EraseTenantLetters(ctx, id, tenant)
	return erasure, errors.Join(noteErr, skipErr, err)
}

func (s *Service) skipTenant(ctx context.Context, id, tenant string) error {
	current, err := s.document(ctx, id)
	if err == nil && current.exists {
		_, err = s.request(ctx, id, control.Request{Skip: &control.Skip{Prefix: tenantPrefix(tenant)}}, time.Minute)
	}
	if err != nil {
		return fmt.Errorf("the tenant's waiting deliveries are not erased yet, so repeat this: %w", err)
	}
	return nil
}

// CountEndpoints counts those of all of a webhook's tenants.
func (s *Service) CountEndpoints(ctx context.Context, id string) (total int, _ error) {
	keys, err := s.endpointKeys.of(ctx, id)
	for _, key := range keys {
		if key.live {
			total++
		}
	}
	return total, err
}

// FindTenantWebhook returns the id of a webhook that can have this tenant.
func (s *Service) FindTenantWebhook(ctx context.Context, ref, tenant string) (string, error) {
	webhook, err := s.tenantWebhook(ctx, ref)
	return webhook.ID, cmp.Or(err, checkTenant(tenant))
}
