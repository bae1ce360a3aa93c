package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/web/access"
	"github.com/jethook/jethook/kvconfig"
)

const (
	customers = "/api/webhooks/a"
	// customersWebhook sends one field of the payload. The rest of an event is the operator's.
	customersWebhook = `{"document":{"tenant":"{{event.metadata.customer}}","name":"Customers",
		"filter":{"include_payload":true,"event_types":["completed","invoice.*"]},"payload_template":{"for":"{{event.payload.public}}"}}}`
)

func tenantURL(tenant string) string { return customers + "/tenants/" + url.PathEscape(tenant) }

// addTenant gives a tenant an endpoint and one event, and returns the event's id.
// All that is the tenant's holds its name, and all that is the operator's the word internal.
func (r *rig) addTenant(tenant string, receiver *endpointStub) (eventID string) {
	r.expect("PUT "+tenantURL(tenant)+"/endpoints/main", fmt.Sprintf(`{"document":{"url":%q,"description":%q}}`, receiver.url+"/path-of-"+url.PathEscape(tenant), tenant), http.StatusOK)
	event := fmt.Sprintf(`{"job_id":"internal-job","queue_name":"internal-queue","event_type":"completed",
		"metadata":{"customer":%q},"payload":{"public":%[1]q,"private":"internal"}}`, tenant)
	eventID = decode[struct {
		IDs []string `json:"event_ids"`
	}](r.expect("POST /api/events", event, http.StatusOK)).IDs[0]
	r.await(tenantURL(tenant)+"/attempts?endpoint=main", eventID)
	return eventID
}

func (r *rig) portalToken(tenant string) string {
	return decode[portalLink](r.expect("POST "+tenantURL(tenant)+"/portal", "", http.StatusOK)).Token
}

func (r *rig) as(token, line, body string) reply {
	r.t.Helper()
	return r.send(line, body, "Authorization", "Bearer "+token)
}

// tourTenants uses every route for tenants, on a rig with a node.
func (r *rig) tourTenants() {
	const name, ok = "Acme & Sons/EU.1", http.StatusOK
	tenant, refusing := tenantURL(name), newEndpoint(r.t, http.StatusUnprocessableEntity)
	main := tenant + "/endpoints/main"
	r.expect("GET /api/endpoint.schema.json", "", ok, "previous_secrets")
	r.expect("PUT "+customers, customersWebhook, ok)
	r.expect("GET "+tenant, "", ok, `"endpoints":[]`, `"event_types":["completed","invoice.*"]`)
	r.expect("POST "+tenant+"/portal", "", ok, r.url+"/portal#")
	dead, delivered := r.addTenant(name, refusing), r.addTenant("beta", newEndpoint(r.t, ok))

	r.await(tenant+"/dead", dead)
	r.expect("GET "+tenant+"/events/"+dead+"/request", "", ok, `"body":"{\"for\":\"Acme & Sons/EU.1\"}"`)
	r.expect("GET "+tenantURL("beta")+"/events/"+delivered+"/request", "", ok, `"body":"{\"for\":\"beta\"}"`, `"event_type":"completed"`)
	r.expect("GET /api/dead/tally?tenant=beta", "", ok, `"total":0`)
	r.expect("GET /api/explain?tenant=beta&id=internal-job", "", ok, `"tenant":"beta","endpoint":"main","verdict":"delivered"`, `"webhooks":[]`)
	first := decode[operations.Page[operations.TenantSummary]](r.expect("GET "+customers+"/tenants?limit=1", "", ok, name, `"dead_letters":1`))
	r.expect("GET "+customers+"/tenants?cursor="+url.QueryEscape(first.Next), "", ok, `"items":[{"tenant":"beta","endpoints":1,"failing":0`, `"next":""`)
	r.expect("GET "+customers+"/tenants?failing=true&search=BETA", "", ok, `"items":[]`)
	r.expect("GET /api/status?webhook=a", "", ok, `"attention":[]`)

	r.expect("POST "+main+"/test", "", ok, `"delivered":false`, `"status_code":422`)
	r.expect("POST "+main+"/pause", "", ok, `"state":"paused"`)
	r.expect("POST "+main+"/resume", "", ok, `"action":"updated"`)
	r.expect("POST "+main+"/rotate", "", ok, `"previous_secrets":["whsec_`)
	refusing.status.Store(ok)
	r.expect("POST "+tenant+"/dead/replay", "", http.StatusBadRequest)
	r.expect("POST "+tenant+"/dead/replay?all=true", "", ok, `"total":1,"done":1`)
	r.await(tenant+"/attempts", `"replay":true,"outcome":"delivered"`)
	r.expect("GET "+tenant+"/endpoints", "", ok, `"endpoint":"main"`)
	r.expect("GET "+main, "", ok, `"state":"active"`)
	r.expect("DELETE "+main, "", ok)
	r.expect("GET "+main, "", http.StatusNotFound)

	refusing.status.Store(http.StatusUnprocessableEntity)
	r.await(tenant+"/dead", r.addTenant(name, refusing))
	r.expect("DELETE "+tenant, "", ok, `"endpoints":1,"dead_letters":1`)
	r.expect("GET "+tenant, "", ok, `"endpoints":[],"dead_letters":0`)
	r.expect("GET "+tenantURL("beta"), "", ok, `"endpoint":"main"`)
	r.expect("GET /api/audit?webhook=a", "", ok, `"tenant_erased"`, `"secret_rotated"`, `"detail":"tenant beta, endpoint main"`)
}

func TestAnEndpointsSecretIsMadeKeptAndShownOnlyToAdmins(t *testing.T) {
	t.Parallel()
	r, main := newRig(t), tenantURL("acme")+"/endpoints/main"
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	put := func(document string) kvconfig.Endpoint {
		change := decode[operations.EndpointChange](r.expect("PUT "+main, `{"document":`+document+`}`, http.StatusOK, `"state":"unknown"`))
		return must(kvconfig.ParseEndpoint(change.Document))
	}
	first, second := put(`{"url":"https://a.example/"}`), put(`{"url":"https://b.example/private","headers":{"X-Key":"private"}}`)
	if !strings.HasPrefix(first.Secret.Reveal(), "whsec_") || second.Secret != first.Secret {
		t.Errorf("the secrets are %s and %s", first.Secret.Reveal(), second.Secret.Reveal())
	}
	for _, line := range []string{"GET " + main, "GET " + tenantURL("acme"), "POST " + main + "/pause", "GET /api/audit"} {
		if got := r.as("operate-"+marker, line, ""); got.status != http.StatusOK || strings.Contains(got.body, "whsec_") || strings.Contains(got.body, "private") {
			t.Errorf("%s: %v", line, got)
		}
	}
	r.expect("PUT "+main, `{"document":{"url":"ftp://a.example/","auth":{}}}`, http.StatusUnprocessableEntity, `"key":"url"`, `"key":"auth"`)
	r.expect("PUT "+main+".x", `{"document":{"url":"https://a.example/"}}`, http.StatusUnprocessableEntity, `"key":"endpoint"`)
	r.expect("POST "+main+"2/rotate", "", http.StatusNotFound)
	r.expect("PUT /api/webhooks/plain", `{"document":{"url":"https://a.example/"}}`, http.StatusOK)
	r.expect("POST /api/webhooks/plain/tenants/acme/portal", "", http.StatusBadRequest, "has no tenants")
}

func isShared(pattern string) bool {
	return strings.Contains(pattern, tenantPath) && pattern != "DELETE "+tenantPath && !strings.HasSuffix(pattern, "/portal")
}

func TestAPortalTokenFindsNothingOfAnyoneElsesOnAnyRoute(t *testing.T) {
	t.Parallel()
	r, refusing := newRig(t).withNode(), newEndpoint(t, http.StatusUnprocessableEntity)
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	r.expect("PUT /api/webhooks/b", customersWebhook, http.StatusOK)
	ownEvent, otherEvent := r.addTenant("acme", refusing), r.addTenant("rival", refusing)
	r.await(tenantURL("acme")+"/dead", ownEvent)
	r.await(tenantURL("rival")+"/dead", otherEvent)
	rivals := r.expect("GET "+tenantURL("rival"), "", http.StatusOK)
	foreign := []string{
		"rival", otherEvent, "internal", "dispatcher ", decode[operations.Overview](r.expect("GET /api/status", "", http.StatusOK)).Nodes[0].ID,
		must(kvconfig.ParseEndpoint(decode[operations.Tenant](rivals).Endpoints[0].Document)).Secret.Reveal(),
	}

	own, key := r.portalToken("acme"), must(r.config.Operations.PortalKey(t.Context()))
	admin, _ := r.config.Tokens.Find(token)
	reader, _ := r.config.Tokens.Find("read-" + marker)
	live := access.Grant{Webhook: "a", Tenant: "acme", Expiry: time.Now().Add(time.Hour)}
	rival := r.portalToken("rival")
	refused := map[string]int{
		admin.PortalToken(key, access.Grant{Webhook: "a", Tenant: "acme", Expiry: time.Now()}): http.StatusUnauthorized,
		own[:strings.LastIndex(own, ".")] + rival[strings.LastIndex(rival, "."):]:              http.StatusUnauthorized,
		reader.PortalToken(key, live): http.StatusUnauthorized,
		admin.PortalToken(nil, live):  http.StatusUnauthorized,
		rival:                         http.StatusForbidden,
		admin.PortalToken(key, access.Grant{Webhook: "b", Tenant: "acme", Expiry: live.Expiry}): http.StatusForbidden,
	}
	expect := func(token, line, body string, status int) {
		t.Helper()
		got := r.as(token, line, body)
		if leak := slices.IndexFunc(foreign, func(text string) bool { return strings.Contains(got.body, text) }); got.status != status || leak >= 0 {
			t.Errorf("%s: want %d, got %d with leak %d: %s", line, status, got.status, leak, got.body)
		}
	}
	// The removal goes last, since the others need the endpoint.
	routes := slices.DeleteFunc(apiRoutes(), func(route route) bool {
		return route.role == public || route.pattern == "DELETE "+tenantPath+"/endpoints/{endpoint}"
	})
	for _, route := range append(routes, route{pattern: "DELETE " + tenantPath + "/endpoints/{endpoint}"}) {
		line, body, status := requestFor(strings.Replace(route.pattern, "{event}", ownEvent, 1)), "", http.StatusForbidden
		for token, status := range refused {
			expect(token, line, "", status)
		}
		if isShared(route.pattern) {
			status = http.StatusOK
			expect(own, strings.Replace(line, "/acme", "/rival", 1), "", http.StatusForbidden)
			expect(own, strings.Replace(line, "/acme", "/acme%2F..%2Frival", 1), "", http.StatusForbidden)
			expect(own, line+"?tenant=rival&webhook=b", "", http.StatusBadRequest)
		}
		if strings.HasPrefix(line, "PUT") {
			body = `{"document":{"url":"` + refusing.url + `"}}`
		} else if strings.HasSuffix(line, "/replay") {
			line += "?all=true"
		}
		expect(own, line, body, status)
	}

	acme := tenantURL("acme")
	rivalsLetter := decode[operations.Page[operations.DeadLetter]](r.expect("GET "+tenantURL("rival")+"/dead", "", http.StatusOK)).Items[0].Sequence
	expect(own, "GET "+acme+"/events/"+otherEvent+"/request", "", http.StatusNotFound)
	expect(own, "GET "+acme+"/attempts?event="+otherEvent, "", http.StatusOK)
	expect(own, fmt.Sprint("GET ", acme, "/dead?sequence=", rivalsLetter), "", http.StatusOK)
	if got := r.as(own, fmt.Sprint("POST ", acme, "/dead/replay?sequence=", rivalsLetter), ""); !strings.Contains(got.body, `"total":0`) {
		t.Errorf("a replay of another's letter: %v", got)
	}
	if got := r.as(own, "GET /api/session", ""); got.body != "{\"signed_in\":false}\n" {
		t.Errorf("the session is %s", got.body)
	}
	if after := r.expect("GET "+tenantURL("rival"), "", http.StatusOK); after != rivals {
		t.Errorf("the other tenant went from %s to %s", rivals, after)
	}
	r.expect("GET /api/audit", "", http.StatusOK, `"author":"a customer, let in by the admin","via":"portal","action":"secret_rotated"`)
	r.expect("DELETE "+customers, "", http.StatusOK)
	expect(own, "GET "+acme, "", http.StatusNotFound)
}

func TestACustomersTestsAndReplaysAreRateLimited(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	acme := tenantURL("acme")
	test, replay := "POST "+acme+"/endpoints/main/test", "POST "+acme+"/dead/replay?all=true"
	if got := r.as(r.portalToken("acme"), test, events(1)); got.status != http.StatusBadRequest {
		t.Errorf("a test of the customer's own event: %v", got)
	}
	for _, line := range []string{replay, test} {
		var got reply
		for i := 0; i < 10*sending.burst && got.status != http.StatusTooManyRequests; i++ {
			got = r.as(r.portalToken("acme"), line, "") // a new token does not help
		}
		if got.header.Get("Retry-After") == "" {
			t.Errorf("%s: %v", line, got)
		}
	}
	r.expect(replay, "", http.StatusOK)
	if other, read := r.as(r.portalToken("beta"), strings.Replace(replay, "acme", "beta", 1), ""), r.as(r.portalToken("acme"), "GET "+acme, ""); other.status != http.StatusOK || read.status != http.StatusOK {
		t.Errorf("another tenant's replay: %v; a read: %v", other, read)
	}
}

func TestThePortalsListenerServesNothingElse(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *Config) {
		c.Portal = PortalConfig{URL: "https://hooks.example/x/", FrameOrigins: []string{"https://app.example"}}
	})
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	r.expect("POST /api/webhooks/Customers/tenants/acme/portal", "", http.StatusOK, `"url":"https://hooks.example/x/portal#tenant=acme&token=jhp_`, "&webhook=a")
	own, alone := r.portalToken("acme"), r.beside()
	server := httptest.NewServer(alone.handler.Portal())
	defer server.Close()
	alone.url = server.URL

	for _, route := range apiRoutes() {
		want := http.StatusNotFound
		if isShared(route.pattern) {
			want = http.StatusUnauthorized
		}
		if got := alone.as(token, requestFor(route.pattern), ""); got.status != want {
			t.Errorf("%s with the admin's token: %v", route.pattern, got)
		}
	}
	for line, want := range map[string]int{
		"GET " + tenantURL("acme"): http.StatusOK, "GET /static/favicon.svg": http.StatusOK,
		"GET /": http.StatusNotFound, "GET /static/dashboard.js": http.StatusNotFound, "GET /metrics": http.StatusNotFound,
	} {
		if got := alone.as(own, line, ""); got.status != want {
			t.Errorf("%s: %d, want %d", line, got.status, want)
		}
	}
	policyOf := func(line string) string { return r.send(line, "").header.Get("Content-Security-Policy") }
	if portal, dashboard := policyOf("GET /portal"), policyOf("GET /"); !strings.Contains(portal, "frame-ancestors https://app.example;") || dashboard != contentPolicy {
		t.Errorf("the portal has %q, and the dashboard %q", portal, dashboard)
	}
}

func TestALaterCustomerSharesNothingWithAnErasedOne(t *testing.T) {
	t.Parallel()
	r, receiver, acme := newRig(t).withNode(), newEndpoint(t, http.StatusOK), tenantURL("acme")
	expect := func(token, line string, status int) string {
		t.Helper()
		got := r.as(token, line, "")
		if got.status != status {
			t.Errorf("%s: got %v, want %d", line, got, status)
		}
		return got.body
	}
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	oldEvent, oldToken, betas := r.addTenant("acme", receiver), r.portalToken("acme"), r.portalToken("beta")
	r.expect("DELETE "+acme, "", http.StatusOK)
	newEvent, newToken := r.addTenant("acme", receiver), r.portalToken("acme")
	expect(oldToken, "GET "+acme, http.StatusUnauthorized)
	expect(betas, "GET "+tenantURL("beta"), http.StatusOK)
	expect(newToken, "GET "+acme+"/events/"+oldEvent+"/request", http.StatusNotFound)
	if attempts := expect(newToken, "GET "+acme+"/attempts", http.StatusOK); strings.Contains(attempts, oldEvent) || !strings.Contains(attempts, newEvent) {
		t.Errorf("the new customer's attempts: %s", attempts)
	}

	beta := tenantURL("beta")
	dead := r.addTenant("beta", newEndpoint(t, http.StatusUnprocessableEntity))
	r.await(beta+"/dead", dead)
	r.expect("DELETE "+customers, "", http.StatusOK)
	r.expect("PUT "+customers, customersWebhook, http.StatusOK)
	expect(betas, "GET "+beta, http.StatusUnauthorized)
	// The bucket's history forgets the removal, and the customer must not get its records then.
	for range jetstream.KeyValueMaxHistory / 2 {
		r.expect("POST "+customers+"/pause", "", http.StatusOK)
		r.expect("POST "+customers+"/resume", "", http.StatusOK)
	}
	betas = r.portalToken("beta")
	expect(betas, "GET "+beta+"/events/"+dead+"/request", http.StatusNotFound)
	for line, want := range map[string]string{
		"GET " + beta: `"dead_letters":0`, "GET " + beta + "/dead": `"items":[]`, "GET " + beta + "/attempts": `"items":[]`,
		"GET " + beta + "/dead?sequence=1": `"items":[]`, "POST " + beta + "/dead/replay?all=true": `"total":0`,
	} {
		if got := expect(betas, line, http.StatusOK); !strings.Contains(got, want) {
			t.Errorf("%s for the new webhook's customer: %s", line, got)
		}
	}
	r.expect("GET "+beta+"/dead", "", http.StatusOK, dead)
}

func TestATestHasATypeThatTheWebhookSends(t *testing.T) {
	t.Parallel()
	r, receiver, main := newRig(t).withNode(), newEndpoint(t, http.StatusOK), tenantURL("acme")+"/endpoints/main"
	r.expect("PUT "+customers, `{"document":{"tenant":"{{event.metadata.customer}}","filter":{"event_types":["completed","invoice.*","order.sent"]}}}`, http.StatusOK)
	for chosen, want := range map[string]string{
		`"payment.succeeded"`: "completed", `"payment.succeeded","invoice.paid"`: "invoice.paid", `"order.*"`: "order.sent",
	} {
		r.expect("PUT "+main, fmt.Sprintf(`{"document":{"url":%q,"event_types":[%s]}}`, receiver.url, chosen), http.StatusOK)
		r.expect("POST "+main+"/test", "", http.StatusOK, `\"event_type\":\"`+want)
	}
}

func TestARenderedRequestHasTheStatedContentType(t *testing.T) {
	t.Parallel()
	r := newRig(t).withNode()
	r.expect("PUT "+customers, `{"document":{"tenant":"{{event.metadata.customer}}","headers":{"content-type":"application/xml"},"body_format":"text","payload_template":"<done/>"}}`, http.StatusOK)
	eventID := r.addTenant("acme", newEndpoint(t, http.StatusOK))
	r.expect("GET "+tenantURL("acme")+"/events/"+eventID+"/request", "", http.StatusOK, `"content_type":"application/xml"`)
}
