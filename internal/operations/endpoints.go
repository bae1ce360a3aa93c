package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/kvconfig"
)

// An Endpoint is one of a tenant's endpoints, and how it is doing.
type Endpoint struct {
	Webhook string `json:"webhook"`
	Tenant  string `json:"tenant"`
	Name    string `json:"endpoint"`
	// Origin is the URL's scheme, host and port.
	Origin string `json:"origin"`
	// Document is the one in force, or null. Its secrets are hidden unless the actor SeesEndpointSecrets.
	Document json.RawMessage `json:"document"`
	// Revision and Updated are those of the newest entry, and ConfigError says why that is not in force.
	Revision    uint64    `json:"revision"`
	Updated     time.Time `json:"updated"`
	ConfigError string    `json:"config_error"`
	// UnsentTypes are the document's event types that the webhook never sends.
	UnsentTypes []event.Type `json:"unsent_event_types,omitempty"`
	DestinationHealth
}

// DestinationHealth has the state StateUnknown when no node answered.
type DestinationHealth control.DestinationHealth

// StateUnknown is the state of an endpoint whose webhook no node serves.
const StateUnknown records.Condition = "unknown"

// An EndpointChange is an edit that is stored. An event published afterwards meets it.
type EndpointChange struct {
	Action Action `json:"action"`
	Endpoint
}

// tenantWebhook returns the document of a webhook that has tenants.
func (s *Service) tenantWebhook(ctx context.Context, ref string) (kvconfig.Webhook, error) {
	webhook, err := s.current(ctx, ref)
	if err == nil && !webhook.HasTenants() {
		err = refuse(ErrInvalid, "webhook %s has no tenants; give it the key `tenant` in place of `url`", webhook.ID)
	}
	// Notices never go to a customer, so they are no choice and no sample.
	webhook.Filter.EventTypes = slices.DeleteFunc(webhook.Filter.EventTypes, event.Type.IsNotice)
	return webhook, err
}

func checkTenant(tenant string) error {
	if !kvconfig.ValidTenant(tenant) {
		return refuse(ErrInvalid, "a tenant's name must be 1 to %d bytes long", kvconfig.MaxTenantSize)
	}
	return nil
}

// ErrNoEndpoint is the ErrNotFound of a tenant's endpoint, or of one of its events.
var ErrNoEndpoint = fmt.Errorf("the tenant's: %w", ErrNotFound)

// endpointError gives the bucket's errors their kind.
func endpointError(ref kvconfig.EndpointKey, err error) error {
	switch {
	case errors.Is(err, kvconfig.ErrNoEndpoint):
		return refuse(ErrNoEndpoint, "tenant %q has no endpoint %q", ref.Tenant, ref.Name)
	case errors.Is(err, kvconfig.ErrTenantFull), errors.Is(err, kvconfig.ErrTooManyEndpoints):
		return refuse(ErrInvalid, "%v; remove one first", err)
	}
	return err
}

// storedEndpoint reads an endpoint, and the webhook that ref names.
func (s *Service) storedEndpoint(ctx context.Context, ref kvconfig.EndpointKey) (kvconfig.Webhook, kvconfig.StoredEndpoint, error) {
	webhook, err := s.tenantWebhook(ctx, ref.Webhook)
	if err != nil {
		return webhook, kvconfig.StoredEndpoint{}, err
	}
	ref.Webhook = webhook.ID
	stored, err := s.store.Endpoints().Get(ctx, ref)
	return webhook, stored, endpointError(ref, err)
}

// Endpoint reads one endpoint. Here and in edits, ref.Webhook is an id or a name.
func (s *Service) Endpoint(ctx context.Context, ref kvconfig.EndpointKey) (Endpoint, error) {
	webhook, stored, err := s.storedEndpoint(ctx, ref)
	if err != nil {
		return Endpoint{}, err
	}
	return s.describeEndpoint(webhook, stored, s.health(ctx, webhook.ID, stored.Key.Destination())), nil
}

func (s *Service) describeEndpoint(webhook kvconfig.Webhook, stored kvconfig.StoredEndpoint, health healthReport) Endpoint {
	endpoint := Endpoint{
		Webhook: webhook.ID, Tenant: stored.Key.Tenant, Name: stored.Key.Name, Revision: stored.Revision, Updated: stored.Stored.UTC(),
		DestinationHealth: health.of(stored.Key.Destination()),
	}
	if s.config.Actor.IsCustomer {
		endpoint.LastError = errorForCustomer(endpoint.LastError)
	}
	if stored.Rejection != nil {
		endpoint.ConfigError = records.Rejection(stored.Revision, stored.Rejection)
	}
	document := stored.InForce
	if document == nil {
		endpoint.State = records.Invalid
		return endpoint
	}
	if endpoint.Origin, endpoint.Document = document.Origin(), document.Redacted(); s.config.Actor.SeesEndpointSecrets {
		endpoint.Document = document.Document()
	}
	sent := webhook.Effective().Filter.EventTypes
	for _, chosen := range document.EventTypes {
		if sharedType(sent, []event.Type{chosen}) == "" {
			endpoint.UnsentTypes = append(endpoint.UnsentTypes, chosen)
		}
	}
	switch unusable := document.Validate(webhook); {
	case !document.IsEnabled() || !webhook.IsEnabled():
		endpoint.State = records.Disabled
	case unusable != nil:
		endpoint.State, endpoint.ConfigError = records.Invalid, cmp.Or(endpoint.ConfigError, unusable.Error())
	case document.IsPaused() || webhook.IsPaused():
		endpoint.State = records.Paused
	case endpoint.State == records.Paused: // the node has not read the resume yet
		endpoint.State = records.Active
	}
	return endpoint
}

// PutEndpoint adds or replaces an endpoint. A document without a secret keeps the
// current secrets, or else gets a new one.
func (s *Service) PutEndpoint(ctx context.Context, ref kvconfig.EndpointKey, document kvconfig.Endpoint) (EndpointChange, error) {
	return s.editEndpoint(ctx, ref, EndpointPut, func(current *kvconfig.Endpoint) (kvconfig.Endpoint, error) {
		next := document
		if next.Secret == "" && current != nil {
			next.Secret, next.PreviousSecrets = current.Secret, current.PreviousSecrets
		}
		next.Secret = cmp.Or(next.Secret, kvconfig.Secret(hmac.NewSecret()))
		return next, nil
	})
}

// RotateSecret gives an endpoint a new secret. The earlier ones go on signing, as
// previous_secrets, so that its receiver can move over at its own pace.
func (s *Service) RotateSecret(ctx context.Context, ref kvconfig.EndpointKey) (EndpointChange, error) {
	return s.adjustEndpoint(ctx, ref, SecretRotated, func(e *kvconfig.Endpoint) {
		if e.Secret != "" {
			kept := e.PreviousSecrets[:min(len(e.PreviousSecrets), kvconfig.MaxPreviousSecrets-1)]
			e.PreviousSecrets = slices.Concat([]kvconfig.Secret{e.Secret}, kept)
		}
		e.Secret = kvconfig.Secret(hmac.NewSecret())
	})
}

// PauseEndpoint makes an endpoint's events wait.
func (s *Service) PauseEndpoint(ctx context.Context, ref kvconfig.EndpointKey) (EndpointChange, error) {
	return s.adjustEndpoint(ctx, ref, Paused, func(e *kvconfig.Endpoint) { e.Paused = new(true) })
}

// ResumeEndpoint ends an endpoint's pause, the states down and gone, and a Retry-After.
func (s *Service) ResumeEndpoint(ctx context.Context, ref kvconfig.EndpointKey) (EndpointChange, error) {
	change, err := s.adjustEndpoint(ctx, ref, Resumed, func(e *kvconfig.Endpoint) {
		if e.IsPaused() {
			e.Paused = nil
		}
	})
	if err != nil || change.Action != Unchanged || change.State == StateUnknown || change.State == records.Active && change.FailingSince == nil {
		return change, err // a changed document also ends down, gone and a Retry-After
	}
	ref.Webhook = change.Webhook
	if _, err := s.request(ctx, ref.Webhook, control.Request{Resume: true, Destination: ref.Destination()}, requestTimeout); err != nil {
		return EndpointChange{}, err
	}
	s.auditEndpoint(ctx, Resumed, ref)
	endpoint, err := s.Endpoint(ctx, ref)
	return EndpointChange{Updated, endpoint}, err
}

func (s *Service) adjustEndpoint(ctx context.Context, ref kvconfig.EndpointKey, action Action, change func(*kvconfig.Endpoint)) (EndpointChange, error) {
	return s.editEndpoint(ctx, ref, action, func(current *kvconfig.Endpoint) (kvconfig.Endpoint, error) {
		if current == nil {
			return kvconfig.Endpoint{}, kvconfig.ErrNoEndpoint
		}
		change(current)
		return *current, nil
	})
}

func (s *Service) editEndpoint(ctx context.Context, ref kvconfig.EndpointKey, audited Action, edit func(*kvconfig.Endpoint) (kvconfig.Endpoint, error)) (EndpointChange, error) {
	webhook, err := s.tenantWebhook(ctx, ref.Webhook)
	if err != nil {
		return EndpointChange{}, err
	}
	ref.Webhook = webhook.ID
	action := Unchanged
	change, err := s.store.Endpoints().Edit(ctx, webhook, ref, func(current *kvconfig.Endpoint) (kvconfig.Endpoint, error) {
		if action = Updated; current == nil {
			action = Created
		}
		return edit(current)
	})
	if err != nil {
		return EndpointChange{}, endpointError(ref, err)
	}
	if change.Changed {
		s.auditEndpoint(ctx, audited, ref)
	} else {
		action = Unchanged
	}
	endpoint, err := s.Endpoint(ctx, ref)
	return EndpointChange{action, endpoint}, err
}

// RemoveEndpoint erases an endpoint and its secrets.
func (s *Service) RemoveEndpoint(ctx context.Context, ref kvconfig.EndpointKey) (EndpointRemoval, error) {
	webhook, err := s.tenantWebhook(ctx, ref.Webhook)
	if err != nil {
		return EndpointRemoval{}, err
	}
	ref.Webhook = webhook.ID
	if _, err := s.store.Endpoints().Remove(ctx, ref); err != nil {
		return EndpointRemoval{}, endpointError(ref, err)
	}
	s.auditEndpoint(ctx, EndpointRemoved, ref)
	return EndpointRemoval{Removed, ref.Webhook, ref.Tenant, ref.Name}, nil
}

// An EndpointRemoval names an endpoint that is gone.
type EndpointRemoval struct {
	Action  Action `json:"action"`
	Webhook string `json:"webhook"`
	Tenant  string `json:"tenant"`
	Name    string `json:"endpoint"`
}

func (s *Service) auditEndpoint(ctx context.Context, action Action, ref kvconfig.EndpointKey) {
	s.audit(ctx, action, ref.Webhook, 0, fmt.Sprintf("tenant %s, endpoint %s", ref.Tenant, ref.Name))
}

// endpointLag is more than a node with no event to send takes to read an edit.
const endpointLag = 250 * time.Millisecond

// TestEndpoint is [Service.Test] for a tenant's endpoint. The sample names the tenant, and has a type that the webhook
// sends and, if there is one, that the endpoint takes.
func (s *Service) TestEndpoint(ctx context.Context, ref kvconfig.EndpointKey, body []byte) (Test, error) {
	webhook, stored, err := s.storedEndpoint(ctx, ref)
	if err != nil {
		return Test{}, err
	}
	if stored.InForce == nil {
		return Test{}, stored.Rejection
	}
	if kind := sharedType(webhook.Effective().Filter.EventTypes, stored.InForce.EventTypes); kind != "" {
		webhook.Filter.EventTypes = []event.Type{kind}
	}
	if selector, err := webhook.Selector(); err == nil {
		if key, found := selector.MetadataKey(); found {
			webhook.Filter.MetadataFilters = map[string]string{key: ref.Tenant}
		}
	}
	if err := wait.For(ctx, min(endpointLag, endpointLag-time.Since(stored.Stored))); err != nil {
		return Test{}, err
	}
	return s.sendTest(ctx, webhook, stored.Key.Destination(), body, false)
}
