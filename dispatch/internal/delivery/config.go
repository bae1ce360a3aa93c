package delivery

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/dispatch/internal/route"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/sender"
	"github.com/jethook/jethook/kvconfig"
	"github.com/jethook/jethook/template"
)

// A Config is a document made ready to run. It never changes, so each attempt
// keeps the one that it began with.
type Config struct {
	// Webhook has its defaults filled in.
	kvconfig.Webhook
	// Err says what keeps it from running, such as a missing secret.
	Err error

	rules    *node.Rules
	filters  []filter // oldest first
	resolved kvconfig.Resolved
	policy   destination.Policy
	// Unless Err is set, it has an endpoint for its one URL, or a router for many destinations.
	endpoint *sender.Endpoint
	router   route.Router
	// exactBacklog says that the consumer's subjects are the whole filter.
	exactBacklog   bool
	usesSecrets    bool
	many           bool // it has tenants or callbacks
	storesOverflow bool // it has `overflow: store`
}

// A filter is a compiled period of the timeline.
type filter struct {
	records.Period
	matcher  *kvconfig.Matcher
	selector *template.Selector // nil for one URL
}

func newConfig(webhook kvconfig.Webhook, timeline []records.Period) (*Config, error) {
	config := &Config{Webhook: webhook.Effective(), usesSecrets: webhook.UsesSecrets(), many: webhook.HasManyDestinations()}
	config.policy = destination.Policy{
		Retry: config.RetryPolicy, MaxInFlight: config.MaxInFlight, Rate: rateOf(config.RateLimit), Ordered: config.Ordering == kvconfig.OrderJob,
	}
	// A recovery must not pass the notice of its outage, whose alert would then stay open.
	if types := config.Filter.EventTypes; len(types) > 0 && !slices.ContainsFunc(types, func(t event.Type) bool { return !t.IsNotice() }) {
		config.policy.Ordered = true
	}
	if batch := config.Batch; batch != nil {
		// The sender splits a batch that its templates make larger than this foresees.
		config.policy.Batch = destination.BatchPolicy{MaxEvents: batch.MaxEvents, MaxBytes: batch.MaxBytes - len("[]") - len(batch.Template), MaxWait: batch.MaxWait()}
	}
	config.exactBacklog = !config.many && config.Filter.IsBySubject()
	for _, period := range timeline {
		matcher, err := period.Filter.Compile()
		if err != nil {
			return nil, err
		}
		var selector *template.Selector
		if placeholder := cmp.Or(period.Tenant, period.Callback); placeholder != "" {
			if selector, err = template.ParseSelector(placeholder); err != nil {
				return nil, err
			}
		}
		config.filters = append(config.filters, filter{period, matcher, selector})
	}
	return config, nil
}

// connected returns a copy with the node's current secrets and rules. It keeps
// the connections of previous, which may be nil, when nothing about them has changed.
func (c Config) connected(ctx context.Context, node *node.Node, previous *Config) *Config {
	c.rules, c.endpoint, c.router = node.Rules(), nil, nil
	c.storesOverflow = c.StoresOverflow(node.Settings.PendingLimitStated)
	switch c.resolved, c.Err = c.Resolve(node.Secrets); {
	case c.Err != nil:
	case previous != nil && previous.Err == nil && previous.rules == c.rules && previous.resolved.Equal(c.resolved):
		c.endpoint, c.router = previous.endpoint, previous.router
	case c.many:
		c.router, c.Err = route.New(ctx, node.Endpoints, c.rules.Client, c.resolved)
	default:
		c.endpoint, c.Err = c.rules.Client.Endpoint(ctx, c.resolved)
	}
	return &c
}

func (c *Config) sameConnections(other *Config) bool {
	return c.endpoint == other.endpoint && c.router == other.router
}

func (c *Config) close() {
	if c.endpoint != nil {
		c.endpoint.Close()
	}
	if c.router != nil {
		c.router.Close()
	}
}

// endpointOf returns what sends an event to a destination. to is nil for the webhook's own URL.
func (c *Config) endpointOf(to *route.Target, view event.View) (*sender.Endpoint, error) {
	if to == nil {
		return c.endpoint, nil
	}
	return to.Endpoint(view)
}

// destinations appends the names of an event's destinations. An error is
// route.ErrNoPayload, or else says that its callback URL cannot be used.
func (c *Config) destinations(view event.View, names []string) ([]string, error) {
	if c.router == nil {
		return append(names, ""), nil
	}
	return c.router.Route(view, names)
}

// route is destinations for the event at a sequence of the stream. One that cannot go to
// a customer gets the name "", which such a webhook treats as a removed destination.
func (c *Config) route(view event.View, sequence uint64, names []string) ([]string, error) {
	if c.reroutes(view, sequence) {
		return append(names, ""), nil
	}
	names, err := c.destinations(view, names)
	if err != nil {
		names = append(names, "")
	}
	return names, err
}

// reaches reports whether a destination exists, and is of the same tenant as at a time in Unix nanoseconds.
func (c *Config) reaches(name string, published int64) bool {
	return c.router == nil || c.router.Target(name) != nil && !c.router.Erased(name).After(time.Unix(0, published))
}

func rateOf(limit *kvconfig.RateLimit) destination.Rate {
	if limit == nil {
		return destination.Rate{}
	}
	return destination.Rate{PerSecond: limit.PerSecond, Burst: limit.Burst}
}

// PendingLimit is how many deliveries may be pending, given the node's setting.
func (c *Config) PendingLimit(setting int, settingIsStated bool) int {
	if c.Batch != nil && !settingIsStated {
		setting = max(setting, 10*c.Batch.MaxEvents)
	}
	return cmp.Or(c.MaxPendingDeliveries, setting)
}

func (c *Config) sends() bool { return c.Err == nil && c.IsEnabled() && !c.IsPaused() }

// canAdmit is false while the destinations of an event cannot be found.
func (c *Config) canAdmit() bool { return c.Err == nil || !c.many }

// takesEvents is also true of a disabled webhook, which takes them to skip them.
func (c *Config) takesEvents() bool { return c.sends() || !c.IsEnabled() }

// match applies the filter that was in force when the event at a sequence was
// published, and returns the event as the webhook may see it. An error is a
// failure of filter.when, which is no match.
func (c *Config) match(view event.View, sequence uint64) (event.View, bool, error) {
	f := c.filterAt(sequence)
	if !f.Enabled || c.Excludes(view) {
		return view, false, nil
	}
	matches, err := f.matcher.Match(view)
	if matches {
		view = f.Filter.Visible(view, c.rules.IncludePayloadDefault)
	}
	return view, matches, err
}

func (c *Config) filterAt(sequence uint64) *filter {
	i := len(c.filters) - 1
	for i > 0 && c.filters[i].From > sequence {
		i--
	}
	return &c.filters[i]
}

// reroutes reports whether the event at a sequence would go to another customer than
// the document of its time meant, or to none, or was never meant for a customer.
func (c *Config) reroutes(view event.View, sequence uint64) bool {
	then, now := c.filterAt(sequence), &c.filters[len(c.filters)-1]
	if now.selector == nil || then.Routing == now.Routing {
		return false
	}
	return then.selector == nil || (then.Tenant == "") != (now.Tenant == "") || !bytes.Equal(then.selector.Select(view), now.selector.Select(view))
}

// restrict withholds a payload that was admitted under an earlier document, or
// under laxer rules.
func (c *Config) restrict(view event.View) event.View {
	if view.Type().IsSummary() {
		return view.MapSummarized(c.restrict)
	}
	return c.rules.Reader.Restrict(c.Filter.Visible(view, c.rules.IncludePayloadDefault))
}
