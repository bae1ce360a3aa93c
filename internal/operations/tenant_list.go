package operations

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/kvconfig"
)

// A TenantSummary is a tenant in brief.
type TenantSummary struct {
	Tenant    string `json:"tenant"`
	Endpoints int    `json:"endpoints"`
	// Failing counts endpoints. It, Pending and Overflow are null when they are not known.
	Failing     *int    `json:"failing"`
	Pending     *int    `json:"pending"`
	Overflow    *uint64 `json:"overflow"`
	DeadLetters uint64  `json:"dead_letters"`
}

// A TenantQuery selects among the tenants that have an endpoint.
type TenantQuery struct {
	// Webhook is an id or a name.
	Webhook string
	// Search is part of a tenant's name, in any letter case.
	Search string
	// Failing selects those with a failing endpoint or a dead letter, and those that may have one.
	Failing bool
	// FailingFirst makes Tenants list those before the rest.
	FailingFirst bool
}

// failingCursor starts the cursor after a tenant that FailingFirst has moved up. An escaped name never has it.
const failingCursor = "!"

// Tenants reads a page of a webhook's tenants, in order of name.
func (s *Service) Tenants(ctx context.Context, query TenantQuery, paging Paging) (Page[TenantSummary], error) {
	page := Page[TenantSummary]{Items: []TenantSummary{}}
	escaped, amongFailing := strings.CutPrefix(paging.Cursor, failingCursor)
	after, err := kvconfig.UnescapeTenant(escaped)
	if err != nil {
		return page, refuse(ErrInvalid, "the cursor is not valid; pass the `next` of the page before")
	}
	if _, err := (Paging{Limit: paging.Limit}).start(); err != nil {
		return page, err
	}
	list, err := s.listTenants(ctx, query)
	if err != nil {
		return page, err
	}
	limit, next := cmp.Or(paging.Limit, DefaultPageSize), ""
	fill := func(tenants iter.Seq[TenantSummary], cursor string) {
		for tenant := range tenants {
			if len(page.Items) == limit {
				page.Next = next
				return
			}
			page.Items, next = append(page.Items, tenant), cursor+kvconfig.EscapeTenant(tenant.Tenant)
		}
	}
	if query.FailingFirst && (amongFailing || paging.Cursor == "") {
		fill(list.after(after, true, false), failingCursor)
	}
	if amongFailing {
		after = ""
	}
	fill(list.after(after, !query.FailingFirst, !query.Failing), "")
	return page, nil
}

// AllTenants is Tenants without paging.
func (s *Service) AllTenants(ctx context.Context, query TenantQuery) ([]TenantSummary, error) {
	list, err := s.listTenants(ctx, query)
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq([]TenantSummary{}, list.after("", true, !query.Failing)), nil
}

// A tenantList is what is known of a webhook's tenants.
type tenantList struct {
	keys    []endpointKey
	search  string
	letters map[string]uint64 // by the tenant's token
	health  healthReport
	busy    map[string][]DestinationHealth
	// doubts counts every tenant as failing, since health may leave out some that are.
	doubts bool
}

func (s *Service) listTenants(ctx context.Context, query TenantQuery) (*tenantList, error) {
	webhook, err := s.tenantWebhook(ctx, query.Webhook)
	if err != nil {
		return nil, err
	}
	list := &tenantList{search: strings.ToLower(query.Search), busy: map[string][]DestinationHealth{}}
	if list.keys, err = s.endpointKeys.of(ctx, webhook.ID); err != nil {
		return nil, err
	}
	if list.letters, err = s.store.CountTenantLetters(ctx, webhook.ID, ""); err != nil {
		return nil, err
	}
	list.health = s.health(ctx, webhook.ID, "")
	failing := 0
	for destination, health := range list.health {
		if health.isFailing() {
			failing++
		}
		tenant := recipientOf(destination).Tenant
		list.busy[tenant] = append(list.busy[tenant], health)
	}
	list.doubts = query.Failing && (list.health == nil || failing == control.MaxListed)
	return list, nil
}

// after yields the failing tenants after a name, the healthy ones, or both.
func (l *tenantList) after(name string, failing, healthy bool) iter.Seq[TenantSummary] {
	return func(yield func(TenantSummary) bool) {
		keys := l.keys[sort.Search(len(l.keys), func(i int) bool { return l.keys[i].tenant > name }):]
		endpoints := 0
		for i, key := range keys {
			if key.live {
				endpoints++
			}
			if i+1 < len(keys) && keys[i+1].tenant == key.tenant {
				continue
			}
			fails := l.doubts || l.letters[key.token] > 0 || slices.ContainsFunc(l.busy[key.tenant], DestinationHealth.isFailing)
			wanted := endpoints > 0 && (fails && failing || !fails && healthy) && strings.Contains(strings.ToLower(key.tenant), l.search)
			if wanted && !yield(l.summary(key, endpoints)) {
				return
			}
			endpoints = 0
		}
	}
}

func (l *tenantList) summary(key endpointKey, endpoints int) TenantSummary {
	summary := TenantSummary{Tenant: key.tenant, Endpoints: endpoints, DeadLetters: l.letters[key.token]}
	// A full report may have left this tenant out.
	if busy := l.busy[key.tenant]; l.health != nil && (len(l.health) < control.MaxListed || busy != nil) {
		summary.addUp(busy)
	}
	return summary
}

func (t *TenantSummary) addUp(endpoints []DestinationHealth) {
	t.Failing, t.Pending, t.Overflow = new(int), new(int), new(uint64)
	for _, h := range endpoints {
		if *t.Pending, *t.Overflow = *t.Pending+h.Pending, *t.Overflow+h.Overflow; h.isFailing() {
			*t.Failing++
		}
	}
}
