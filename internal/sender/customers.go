package sender

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/sender/egress"
	"github.com/jethook/jethook/kvconfig"
)

// originsPerGeneration bounds the origins whose TLS sessions and pools are kept,
// at twice this number. It is above the idle connections that pools keep for long.
const originsPerGeneration = 4096

// Customers sends one revision of a webhook to URLs that customers choose. They
// reach only public addresses, and never over a connection that was opened for
// one of the operator's own URLs. It is safe for concurrent use.
//
// Its endpoints are made for one attempt, and need no Close. So memory depends on
// the origins in recent use, and not on the number of customers.
type Customers struct {
	ctx     context.Context
	hook    *webhook
	signer  *hmac.Signer // of callbacks; nil without a secret
	tokens  *tokenSource // nil without OAuth2
	secrets func() secrets

	mu sync.Mutex
	// The key is the URL up to its path, credentials included. An origin that is
	// used moves to recent. When that is full, older is dropped.
	recent, older map[string]*origin
	closed        bool
}

// An origin is what the endpoints on one host and port share.
type origin struct {
	dialer
	target target
	leave  func()
	// head is that of the endpoints without headers of their own, once one has made it.
	head atomic.Pointer[headTemplate]
}

// Customers prepares to send a webhook with many destinations, and opens
// nothing. Cancelling ctx cuts off every attempt in flight.
func (c *Client) Customers(ctx context.Context, hook kvconfig.Resolved) (_ *Customers, err error) {
	w := c.newWebhook(hook)
	customers := &Customers{ctx: ctx, hook: w, recent: map[string]*origin{}}
	customers.secrets = sync.OnceValue(func() secrets { return spell(w.Hidden...) })
	if customers.signer, err = w.ownReceiver().newSigner(); err != nil {
		return nil, fmt.Errorf("secret: %w", err)
	}
	if customers.tokens, err = w.newTokenSource(ctx, target{}); err != nil {
		return nil, err
	}
	return customers, nil
}

// Tenant returns the endpoint for one attempt at a tenant's.
func (c *Customers) Tenant(document *kvconfig.Endpoint) (*Endpoint, error) {
	to := receiver{url: document.URL, customerHeaders: document.Headers, secret: document.Secret, previousSecrets: document.PreviousSecrets}
	signer, err := to.newSigner()
	if err != nil {
		return nil, fmt.Errorf("secret: %w", err)
	}
	return c.endpoint(to, signer)
}

// Callback returns the endpoint for one attempt at a URL from an event.
func (c *Customers) Callback(address kvconfig.Secret) (*Endpoint, error) {
	if err := kvconfig.CheckCustomerURL(address); err != nil {
		return nil, fmt.Errorf("the callback URL %w", err)
	}
	return c.endpoint(receiver{url: address}, c.signer)
}

// CallbackOrigin returns scheme://host:port, or why the URL cannot be used.
func (c *Customers) CallbackOrigin(address kvconfig.Secret) (string, error) {
	if err := kvconfig.CheckCustomerURL(address); err != nil {
		return "", fmt.Errorf("the callback URL %w", err)
	}
	to, err := parseTarget(address.Reveal())
	if err != nil {
		return "", fmt.Errorf("the callback URL is %w", err)
	}
	if !c.hook.AllowsHost(to.host) {
		return "", fmt.Errorf("the callback URL %w", kvconfig.ErrHostNotAllowed)
	}
	return strings.ToLower(to.origin()), nil
}

func (c *Customers) endpoint(to receiver, signer *hmac.Signer) (*Endpoint, error) {
	start, resource := splitURL(to.url.Reveal())
	shared, err := c.origin(start)
	if err != nil {
		return nil, err
	}
	target := shared.target
	target.resource = resource
	to.headers, to.templates = c.hook.Headers, c.hook.Head
	e := &Endpoint{dialer: &shared.dialer, hook: c.hook, target: target, receiver: to, signer: signer, tokens: c.tokens, customers: c}
	if !c.hook.AllowsHost(target.host) {
		e.refusal = &failure{FaultEgress, "connecting to the host", &egress.Refusal{Host: target.host, Reason: "this webhook does not allow that host"}}
	}
	plain := len(to.customerHeaders) == 0
	if head := shared.head.Load(); plain && head != nil {
		e.head = *head
	} else if e.head, err = e.newHeadTemplate(); plain && err == nil {
		shared.head.Store(new(e.head))
	}
	return e, err
}

func (c *Customers) origin(key string) (*origin, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.recent[key]; known != nil {
		return known, nil
	}
	key = strings.Clone(key) // and not the rest of a long URL
	found := c.older[key]
	if delete(c.older, key); found == nil {
		to, err := parseTarget(key)
		if err != nil {
			return nil, fmt.Errorf("url: %w", err)
		}
		config := c.hook.client.config
		route, err := newRoute(config, c.hook.Resolved, to, receiverTLS)
		if err != nil {
			return nil, err
		}
		route.guard.Policy = config.Egress.ForCustomers()
		found = &origin{target: to, dialer: dialer{ctx: c.ctx, route: route, lifetime: config.ConnectionLifetime}}
		found.pool, found.leave = c.hook.client.share(to.origin(), c.hook.Resolved)
	}
	if c.closed {
		found.leave()
		return found, nil
	}
	if len(c.recent) >= originsPerGeneration {
		leaveAll(c.older)
		c.recent, c.older = map[string]*origin{}, c.recent
	}
	c.recent[key] = found
	return found, nil
}

// Close closes the idle connections that no other webhook shares. Attempts in
// flight or yet to start close their own.
func (c *Customers) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	leaveAll(c.recent)
	leaveAll(c.older)
	c.recent, c.older, c.closed = nil, nil, true
}

func leaveAll(origins map[string]*origin) {
	for _, o := range origins {
		o.leave()
	}
}

// secretsOf adds a customer's own to the operator's. It runs for each response
// with a body, so only headers get every spelling: signing secrets are never
// sent, and a customer's URL can have hundreds of parts.
func (c *Customers) secretsOf(e *Endpoint) secrets {
	all := append(secrets{}, c.secrets()...)
	add := func(values ...string) {
		for _, value := range values {
			if value != "" {
				all = append(all, []byte(value))
			}
		}
	}
	add(e.receiver.secret.Reveal())
	for _, previous := range e.receiver.previousSecrets {
		add(previous.Reveal())
	}
	for _, value := range e.receiver.customerHeaders {
		forms := slices.Compact([]string{value.Reveal(), withoutScheme(value.Reveal())})
		all = append(all, spell(forms...)...)
	}
	add(kvconfig.URLSecrets(e.receiver.url)...)
	add(e.route.secrets()...)
	if e.hook.Auth != nil || len(e.hook.Headers) > 0 {
		all = append(all, spell(e.credentials()...)...)
	}
	return all
}
