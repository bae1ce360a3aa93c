package kvconfig

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/input/strict"
	"github.com/jethook/jethook/template"
)

// DefaultMaxInFlightPerDestination replaces DefaultMaxInFlight for a webhook
// with many destinations.
const DefaultMaxInFlightPerDestination = 10

// HasTenants reports whether events go to the endpoints of their tenant.
func (w Webhook) HasTenants() bool { return w.Tenant != "" }

// HasCallbacks reports whether each event names its own URL.
func (w Webhook) HasCallbacks() bool {
	return !w.HasTenants() && strings.HasPrefix(w.URL.trimmed().Reveal(), placeholderStart)
}

// HasManyDestinations reports whether customers choose where events go, through
// tenants' endpoints or callback URLs. They are not trusted.
func (w Webhook) HasManyDestinations() bool { return w.HasTenants() || w.HasCallbacks() }

// Selector compiles the placeholder that gives an event's tenant or callback URL.
func (w Webhook) Selector() (*template.Selector, error) {
	if w.HasTenants() {
		return template.ParseSelector(w.Tenant)
	}
	return template.ParseSelector(w.URL.Reveal())
}

// A redaction is what a webhook that delivers to customers does to an event, unless it
// has a template. Errors and metadata are written for the operator, so it keeps only
// the key that names the customer.
type redaction struct{ keep []string }

// redaction is nil for any other webhook.
func (w Webhook) redaction() *redaction {
	if !w.HasManyDestinations() || w.PayloadTemplate != nil {
		return nil
	}
	if selector, err := w.Selector(); err == nil {
		if key, found := selector.MetadataKey(); found {
			return &redaction{[]string{key}}
		}
	}
	return &redaction{}
}

// appendRender takes the template of a body_format, or nil.
func (r *redaction) appendRender(dst []byte, v event.View, format *template.Template) ([]byte, error) {
	if format == nil {
		return v.AppendRedacted(dst, r.keep...), nil
	}
	redacted, err := event.ReadStored(v.AppendRedacted(nil, r.keep...))
	if err != nil {
		return dst, err
	}
	return format.AppendRender(dst, redacted)
}

// AllowsHost reports whether allowed_hosts admits a host name or address.
func (w Webhook) AllowsHost(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return len(w.AllowedHosts) == 0 || slices.ContainsFunc(w.AllowedHosts, func(allowed string) bool {
		suffix, isWildcard := strings.CutPrefix(strings.ToLower(allowed), "*")
		return host == suffix || isWildcard && strings.HasSuffix(host, suffix)
	})
}

// ErrHostNotAllowed does not list the hosts, since customers read it.
var ErrHostNotAllowed = errors.New("has a host that this webhook does not allow")

// allowedHost leaves out a name that ends in a number, so that no wildcard matches an IPv4 address.
var allowedHost = regexp.MustCompile(`(?i)^(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// destinations checks who chooses where events go.
func (c *checker) destinations(w Webhook) {
	if !w.HasManyDestinations() {
		if len(w.AllowedHosts) > 0 {
			c.Add("allowed_hosts", "needs a tenant, or a url that is one placeholder")
		}
		return
	}
	c.selector(w)
	const oneReceiver = "cannot stand beside tenant or a callback URL, since it joins events that may be for different customers"
	if w.Batch != nil {
		c.Add("batch", oneReceiver)
	}
	if w.Digest.isOn() {
		c.Add("digest", oneReceiver)
	}
	for i, host := range w.AllowedHosts {
		if _, err := netip.ParseAddr(host); err != nil && !allowedHost.MatchString(host) {
			c.Add(strict.Index("allowed_hosts", i), "must be a host name, an address, or a wildcard such as *.example.com, with no scheme or port")
		}
	}
	if w.HasTenants() && w.URL != "" {
		c.Add("url", "cannot stand beside tenant, since each tenant's endpoints have their own")
	}
	if w.HasTenants() && w.Secret != "" {
		c.Add("secret", "cannot stand beside tenant, since each endpoint has its own")
	}
	if len(w.AllowedHosts) == 0 {
		c.credentialsForAnyHost(w)
	}
}

func (c *checker) selector(w Webhook) {
	key, source := "url", w.URL.Reveal()
	if w.HasTenants() {
		key, source = "tenant", w.Tenant
	}
	switch selector, err := w.Selector(); {
	case err != nil && w.HasCallbacks():
		c.Add(key, "must start with http:// or https://, or be exactly one valid placeholder, such as {{event.metadata.callback_url}}")
	case err != nil:
		c.check(key, err)
	case attemptedReference.MatchString(source):
		c.Add(key, "cannot hold a secret")
	case selector.ReadsPayload() && !w.Filter.IncludePayload:
		c.Add(key, "reads the payload, and so needs filter.include_payload; or put the value in the metadata")
	}
}

// credentialsForAnyHost refuses what a customer could collect by naming a server of their own.
func (c *checker) credentialsForAnyHost(w Webhook) {
	const refusal = "would go to any host that a customer names; remove it, or state allowed_hosts"
	refuse := func(key string, present bool) {
		if present {
			c.Add(key, refusal)
		}
	}
	refuse("auth", w.Auth != nil)
	for _, name := range slices.Sorted(maps.Keys(w.Headers)) {
		refuse(strict.Key("headers", name), !containsFold([]string{"Content-Type", "User-Agent"}, name) || reference.MatchString(w.Headers[name].Reveal()))
	}
	refuse("tls.cert", w.TLS != nil && w.TLS.Cert != "")
	refuse("tls.server_name", w.TLS != nil && w.TLS.ServerName != "")
	refuse("preset_options.routing_key", w.PresetOptions.RoutingKey != "")
	// Resolving finds what a search of the source would miss, such as a reference with JSON escapes.
	templates := resolver{webhook: w, lookup: func(string) (string, error) { return "", errors.New("holds a secret, which " + refusal) }}
	templates.body("")
	c.Faults = c.With(slices.DeleteFunc(templates.Faults, func(fault Fault) bool { return !strings.HasSuffix(fault.Message, refusal) }))
}

// callbackSecret refuses an HMAC key that all customers would share.
func (c *checker) callbackSecret(w Webhook, key string, secret Secret) {
	if w.HasCallbacks() && len(w.AllowedHosts) == 0 && !strings.HasPrefix(secret.Reveal(), hmac.PrivateKeyPrefix) {
		c.Add(key, "must be a whsk_ key from `hook secret --ed25519`, or else one customer could forge requests to another; or state allowed_hosts")
	}
}

// maxCustomerURL is what common servers take in a request line.
const maxCustomerURL = 8 << 10

// CheckCustomerURL says why a customer's URL cannot be requested. Such a URL is
// plain text, in which nothing is expanded. The error does not quote it.
func CheckCustomerURL(address Secret) error {
	if len(address) > maxCustomerURL {
		return fmt.Errorf("is longer than the limit of %d KiB", maxCustomerURL>>10)
	}
	parsed, err := parseURL(address, webSchemes)
	if err != nil {
		return err
	}
	const longestName = 253
	if host := parsed.Hostname(); len(host) > longestName || strings.Trim(host, nameBytes+".:") != "" {
		return errors.New("has a host that is not a name or an address")
	}
	return nil
}
