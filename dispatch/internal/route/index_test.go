package route

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/kvconfig"
)

func TestAnIndexAgreesWithAMapThroughEditsAndCompaction(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	x, want := newIndex(), map[[2]string]endpoint{}
	for i := range uint64(20_000) {
		e := endpoint{webhook: fmt.Sprint("h", random.IntN(3)), name: fmt.Sprintf("t%d.e%d", random.IntN(20), random.IntN(4)), revision: i}
		e.document = kvconfig.Endpoint{URL: kvconfig.Secret(fmt.Sprint("https://a.example/", i)), Secret: kvconfig.Secret(fmt.Sprint(i))}
		key := [2]string{e.webhook, e.name}
		switch random.IntN(5) {
		case 0:
			x.remove(e.webhook, e.name)
			delete(want, key)
			continue
		case 1:
			e.document.EventTypes = []event.Type{event.Type(fmt.Sprint("a.b", random.IntN(3)))}
		case 2:
			e.document.Headers = map[string]kvconfig.Secret{"X-Token": e.document.Secret}
		case 3:
			e.document.Paused = new(true)
		}
		if err := x.put(e); err != nil {
			t.Fatal(err)
		}
		want[key] = e
	}

	got := map[[2]string]endpoint{}
	for e := range x.all {
		got[[2]string{e.webhook, e.name}], _ = x.find(e.webhook, e.name)
	}
	if !reflect.DeepEqual(got, want) || x.size != len(want) {
		t.Errorf("the index has %d endpoints, which differ from the map's %d", x.size, len(want))
	}
	if len(x.slots) > 2000 {
		t.Errorf("%d slots for %d endpoints", len(x.slots), x.size)
	}
}

func TestAFullTenantCanStillChangeAnEndpoint(t *testing.T) {
	x := newIndex()
	for i := range kvconfig.MaxEndpointsPerTenant {
		x.add(endpoint{webhook: "h", name: fmt.Sprint("acme.e", i)})
	}
	if err := x.put(endpoint{webhook: "h", name: "acme.more"}); !errors.Is(err, kvconfig.ErrTenantFull) {
		t.Errorf("one more: %v", err)
	}
	if err := x.put(endpoint{webhook: "h", name: "acme.e0"}); err != nil {
		t.Errorf("a change: %v", err)
	}
}

func TestTenantsWithTheSameHashStayApart(t *testing.T) {
	x := newIndex()
	x.add(endpoint{webhook: "h", name: "acme.main"})
	x.chains[chainOf("h", "other")] = x.chains[chainOf("h", "acme")]
	for e := range x.ofTenant("h", "other") {
		t.Errorf("other got %s", e.name)
	}
}

func TestAFullIndexRefusesOnlyNewEndpoints(t *testing.T) {
	x := newIndex()
	x.add(endpoint{webhook: "h", name: "acme.main"})
	x.size = kvconfig.MaxEndpoints
	if err := x.put(endpoint{webhook: "h", name: "beta.main"}); !errors.Is(err, kvconfig.ErrTooManyEndpoints) {
		t.Errorf("one more: %v", err)
	}
	if err := x.put(endpoint{webhook: "h", name: "acme.main"}); err != nil {
		t.Errorf("a change: %v", err)
	}
}
