// Package route finds the destinations of an event, for a webhook that has many:
// the endpoints of the event's tenant, or the origin of its callback URL.
// Everything in it is safe for concurrent use.
package route

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/sender"
	"github.com/jethook/jethook/kvconfig"
	"github.com/jethook/jethook/template"
)

// ErrNoPayload keeps an event whose destination is lost from passing for one that has none.
var ErrNoPayload = errors.New("the webhook reads the tenant or the callback URL from the payload, and this event has none, " +
	"as when that is encrypted, too large or left out by a relay; put the value in the metadata, or filter such events out")

// A Router knows the destinations of one revision of a webhook.
type Router interface {
	// Route appends the names of an event's destinations. With none, the event is
	// filtered out. Any error but ErrNoPayload says that its callback URL cannot be
	// used. Clone a name to keep it, since it may be part of a much larger string.
	Route(view event.View, names []string) ([]string, error)
	// Target returns a destination as it is now, or nil for an endpoint that is removed.
	Target(name string) *Target
	// Erased is when a destination's tenant was last erased, or zero. Earlier events are that one's.
	Erased(name string) time.Time
	// Close closes idle connections. Attempts in flight go on.
	Close()
}

// A Target is one revision of a destination.
type Target struct {
	// Revision changes when the endpoint's document does. It is 0 for a callback.
	Revision uint64
	// Paused is set for an endpoint that is paused or disabled.
	Paused bool
	// RateLimit is the endpoint's own, with its defaults filled in, or nil.
	RateLimit *kvconfig.RateLimit

	router   *router
	document kvconfig.Endpoint // zero for a callback
}

// Endpoint prepares one attempt. It opens nothing, and the result needs no Close.
func (t *Target) Endpoint(view event.View) (*sender.Endpoint, error) {
	if t.document.URL != "" {
		return t.router.customers.Tenant(&t.document)
	}
	return t.router.customers.Callback(t.router.callbackURL(view))
}

// New returns the router of a webhook with many destinations. Cancelling ctx cuts
// off its attempts. It waits for NATS only if nobody has called directory.Follow.
func New(ctx context.Context, directory *Directory, client *sender.Client, webhook kvconfig.Resolved) (Router, error) {
	selector, err := webhook.Selector()
	if err != nil {
		return nil, err
	}
	customers, err := client.Customers(ctx, webhook)
	if err != nil {
		return nil, err
	}
	shared := &router{selector, customers}
	if webhook.HasCallbacks() {
		return callbackRouter{shared, &Target{router: shared}}, nil
	}
	// An endpoint that is not loaded yet would look removed.
	if err := directory.Follow(ctx); err != nil {
		return nil, err
	}
	return tenantRouter{shared, directory, webhook.ID}, nil
}

type router struct {
	selector  *template.Selector
	customers *sender.Customers
}

func (r *router) Close() { r.customers.Close() }

// selected is empty for Jethook's own notices, which never reach a customer.
func (r *router) selected(view event.View) []byte {
	if view.Type().IsNotice() {
		return nil
	}
	return r.selector.Select(view)
}

func (r *router) checkPayload(view event.View) error {
	if r.selector.ReadsPayload() && !view.HasPayload() && !view.Type().IsNotice() {
		return ErrNoPayload
	}
	return nil
}

func (r *router) callbackURL(view event.View) kvconfig.Secret {
	return kvconfig.Secret(strings.TrimSpace(string(r.selected(view))))
}

type tenantRouter struct {
	*router
	directory *Directory
	webhook   string
}

func (r tenantRouter) Route(view event.View, names []string) ([]string, error) {
	tenant := r.selected(view)
	if len(tenant) == 0 || len(tenant) > kvconfig.MaxTenantSize {
		return names, r.checkPayload(view)
	}
	var buffer [3 * kvconfig.MaxTenantSize]byte
	escaped := kvconfig.AppendEscapedTenant(buffer[:0], tenant)

	r.directory.mutex.RLock()
	defer r.directory.mutex.RUnlock()
	for e := range r.directory.index.ofTenant(r.webhook, string(escaped)) {
		if e.document.Wants(view) {
			names = append(names, e.name)
		}
	}
	return names, nil
}

func (r tenantRouter) Target(name string) *Target {
	r.directory.mutex.RLock()
	e, found := r.directory.index.find(r.webhook, name)
	r.directory.mutex.RUnlock()
	if !found {
		return nil
	}
	return &Target{e.revision, e.document.IsPaused() || !e.document.IsEnabled(), e.document.RateLimit, r.router, e.document}
}

func (r tenantRouter) Erased(name string) (at time.Time) {
	r.directory.mutex.RLock()
	defer r.directory.mutex.RUnlock()
	if nanos, found := r.directory.index.erased[tenantKey{r.webhook, tenantOf(name)}]; found {
		at = time.Unix(0, nanos)
	}
	return at
}

type callbackRouter struct {
	*router
	target *Target // of every origin
}

func (r callbackRouter) Route(view event.View, names []string) ([]string, error) {
	address := r.callbackURL(view)
	if address == "" {
		return names, r.checkPayload(view)
	}
	origin, err := r.customers.CallbackOrigin(address)
	if err != nil {
		return names, err
	}
	return append(names, origin), nil
}

// Target knows only origins. Any other name is of a delivery from before the webhook had callbacks.
func (r callbackRouter) Target(name string) *Target {
	if !strings.Contains(name, "://") {
		return nil
	}
	return r.target
}

func (callbackRouter) Erased(string) (never time.Time) { return never }
