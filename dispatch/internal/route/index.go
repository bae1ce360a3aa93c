package route

import (
	"fmt"
	"hash/maphash"
	"iter"
	"strings"

	"github.com/jethook/jethook/kvconfig"
)

// An endpoint is the last good document of a key.
type endpoint struct {
	webhook  string
	name     string // <escaped tenant>.<endpoint>
	revision uint64 // when it was stored, since sequences start over in a new bucket
	document kvconfig.Endpoint
}

// An index holds every endpoint in force. It keeps them without pointers, which
// the garbage collector would follow at a cost for each event that grows with
// the number of customers.
type index struct {
	// chains has the first slot for each hash of a webhook and a tenant.
	chains map[uint64]int32
	slots  []slot // slot 0 ends a chain
	text   strings.Builder
	// options are the documents without their URL and secret. Most are the same, and are shared.
	options  []kvconfig.Endpoint
	shared   map[string]int32
	size     int
	rejected rejections
	erased   map[tenantKey]int64 // when, in Unix nanoseconds
}

// A tenantKey holds the tenant's name escaped.
type tenantKey struct{ webhook, tenant string }

type slot struct {
	webhook, name, url, secret span
	revision                   uint64
	options, next              int32
}

// A span is a part of an index's text.
type span struct{ start, end int }

var seed = maphash.MakeSeed()

func newIndex() *index {
	return &index{chains: map[uint64]int32{}, slots: make([]slot, 1), shared: map[string]int32{}, rejected: rejections{}, erased: map[tenantKey]int64{}}
}

func tenantOf(name string) string {
	tenant, _, _ := strings.Cut(name, ".")
	return tenant
}

func chainOf(webhook, tenant string) uint64 {
	return 31*maphash.String(seed, webhook) + maphash.String(seed, tenant)
}

func (x *index) read(s span) string { return x.text.String()[s.start:s.end] }

func (x *index) write(text string) span {
	x.text.WriteString(text)
	return span{x.text.Len() - len(text), x.text.Len()}
}

func (x *index) endpoint(i int32) endpoint {
	s := &x.slots[i]
	e := endpoint{x.read(s.webhook), x.read(s.name), s.revision, x.options[s.options]}
	e.document.URL, e.document.Secret = kvconfig.Secret(x.read(s.url)), kvconfig.Secret(x.read(s.secret))
	return e
}

// ofTenant yields the endpoints of an escaped tenant.
func (x *index) ofTenant(webhook, tenant string) iter.Seq[endpoint] {
	return func(yield func(endpoint) bool) {
		for i := x.chains[chainOf(webhook, tenant)]; i != 0; i = x.slots[i].next {
			// Other tenants may have the same hash.
			if e := x.endpoint(i); e.webhook == webhook && tenantOf(e.name) == tenant && !yield(e) {
				return
			}
		}
	}
}

func (x *index) all(yield func(endpoint) bool) {
	for _, i := range x.chains {
		for ; i != 0; i = x.slots[i].next {
			if !yield(x.endpoint(i)) {
				return
			}
		}
	}
}

func (x *index) find(webhook, name string) (endpoint, bool) {
	for e := range x.ofTenant(webhook, tenantOf(name)) {
		if e.name == name {
			return e, true
		}
	}
	return endpoint{}, false
}

// put refuses a new endpoint that is past a limit.
func (x *index) put(e endpoint) error {
	x.remove(e.webhook, e.name)
	others := 0
	for range x.ofTenant(e.webhook, tenantOf(e.name)) {
		others++
	}
	switch {
	case others >= kvconfig.MaxEndpointsPerTenant:
		return kvconfig.ErrTenantFull
	case x.size >= kvconfig.MaxEndpoints:
		return kvconfig.ErrTooManyEndpoints
	}
	x.add(e)
	return nil
}

func (x *index) add(e endpoint) {
	chain := chainOf(e.webhook, tenantOf(e.name))
	x.slots = append(x.slots, slot{
		webhook: x.write(e.webhook), name: x.write(e.name), url: x.write(e.document.URL.Reveal()), secret: x.write(e.document.Secret.Reveal()),
		revision: e.revision, options: x.addOptions(e.document), next: x.chains[chain],
	})
	x.chains[chain] = int32(len(x.slots) - 1)
	x.size++
}

func (x *index) addOptions(document kvconfig.Endpoint) int32 {
	document.URL, document.Secret = "", ""
	if len(document.PreviousSecrets) == 0 && len(document.Headers) == 0 && document.RateLimit == nil {
		key := fmt.Sprint(document.EventTypes, document.IsEnabled(), document.IsPaused())
		if known, ok := x.shared[key]; ok {
			return known
		}
		x.shared[key] = int32(len(x.options))
	}
	x.options = append(x.options, document)
	return int32(len(x.options) - 1)
}

func (x *index) remove(webhook, name string) {
	chain := chainOf(webhook, tenantOf(name))
	first := x.chains[chain]
	for link := &first; *link != 0; link = &x.slots[*link].next {
		if s := &x.slots[*link]; x.read(s.webhook) == webhook && x.read(s.name) == name {
			*link = s.next
			x.size--
			break
		}
	}
	if x.chains[chain] = first; first == 0 {
		delete(x.chains, chain)
	}
	if len(x.slots) > 2*x.size+1000 {
		x.compact()
	}
}

// compact frees what replaced and removed endpoints have left.
func (x *index) compact() {
	old := *x
	*x = *newIndex()
	x.rejected, x.erased = old.rejected, old.erased
	for e := range old.all {
		x.add(e)
	}
}
