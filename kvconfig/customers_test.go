package kvconfig_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/broker/natstest"
	"github.com/jethook/jethook/internal/broker/provision"
	"github.com/jethook/jethook/kvconfig"
)

const (
	byTenant   = `{"tenant":"{{event.metadata.customer}}"`
	byCallback = `{"url":"{{event.metadata.callback}}"`
)

func wantFaultAt(t *testing.T, document string, err error, key string) {
	t.Helper()
	faults, _ := errors.AsType[kvconfig.Faults](err)
	if len(faults) != 1 || faults[0].Key != key {
		t.Errorf("%.200s: want one fault at %q, got: %v", document, key, err)
	}
}

func TestWebhooksWithManyDestinations(t *testing.T) {
	for _, document := range []string{byTenant + "}", byCallback + "}"} {
		webhook := parse(t, document)
		if !webhook.HasManyDestinations() || webhook.Effective().MaxInFlight != 10 || len(webhook.NewKeys()) != 1 {
			t.Errorf("%s: max_in_flight is %d, and the new keys %v", document, webhook.Effective().MaxInFlight, webhook.NewKeys())
		}
		wantText(t, webhook.Redacted(), `{"id":"`+webhook.ID+`",`+document[1:])
	}
	for document, key := range map[string]string{
		`{"tenant":"acme"}`:                                       "tenant",
		`{"tenant":"a-{{event.job_id}}"}`:                         "tenant",
		`{"tenant":"{{event.payload.customer}}"}`:                 "tenant",
		`{"tenant":"{{event.job_id | default:\"${secret:A}\"}}"}`: "tenant",
		`{"url":"{{event.metadata.base}}/path"}`:                  "url",
		byTenant + `,"url":"http://a.example/"}`:                  "url",
		byTenant + `,"secret":"shared"}`:                          "secret",
		byTenant + `,"allowed_hosts":["*"]}`:                      "allowed_hosts[0]",
		byTenant + `,"allowed_hosts":["*.0.0.1"]}`:                "allowed_hosts[0]",
		byTenant + `,"allowed_hosts":["https://a.example"]}`:      "allowed_hosts[0]",
		with(`"allowed_hosts":["a.example"]`):                     "allowed_hosts",
	} {
		wantFaultAt(t, document, kvconfig.Validate("h", []byte(document)), key)
	}
}

func TestTheOperatorsCredentialsNeedAllowedHosts(t *testing.T) {
	cert, certKey := certificate()
	for keys, key := range map[string]string{
		`"auth":{"type":"Bearer","token":"t"}`:                                  "auth",
		`"headers":{"X-Key":"k","content-type":"a/b","User-Agent":"u"}`:         "headers.X-Key",
		`"headers":{"User-Agent":"${secret:A}"}`:                                "headers.User-Agent",
		`"tls":{"cert":` + quoted(cert) + `,"key":` + quoted(certKey) + `}`:     "tls.cert",
		`"payload_template":{"key":"${secret:A}"}`:                              "payload_template",
		`"payload_template":{"key":"\u0024{secret:A}"}`:                         "payload_template",
		`"payload_template":{"k":"{{event.job_id | default:\"${secret:A}\"}}"}`: "payload_template",
		`"preset":"pagerduty","preset_options":{"routing_key":"k"}`:             "preset_options.routing_key",
	} {
		for _, start := range []string{byTenant, byCallback} {
			wantFaultAt(t, keys, kvconfig.Validate("h", []byte(start+","+keys+"}")), key)
			if !strings.Contains(keys, `\u0024`) {
				parse(t, start+`,"allowed_hosts":["a.example"],`+keys+"}")
			}
		}
	}
}

func TestCallbacksShareNoHMACKey(t *testing.T) {
	private, _ := hmac.NewKeyPair()
	parse(t, byCallback+`,"secret":"`+private+`"}`)
	parse(t, byCallback+`,"secret":"shared","allowed_hosts":["a.example"]}`)
	wantFaultAt(t, "stated", kvconfig.Validate("h", []byte(byCallback+`,"secret":"`+hmac.NewSecret()+`"}`)), "secret")
	wantFaultAt(t, "previous", kvconfig.Validate("h", []byte(byCallback+`,"secret":"`+private+`","previous_secrets":["old"]}`)), "previous_secrets[0]")
	t.Setenv("JETHOOK_SECRET_KEY", "shared")
	_, err := parse(t, byCallback+`,"secret":"${secret:KEY}"}`).Resolve(nil)
	wantFaultAt(t, "referenced", err, "secret")
}

func TestAllowedHosts(t *testing.T) {
	webhook := parse(t, byTenant+`,"allowed_hosts":["API.example.com","*.example.org","192.0.2.1"]}`)
	for host, want := range map[string]bool{
		"api.Example.com.": true, "a.b.example.org": true, "192.0.2.1": true,
		"example.org": false, "badexample.org": false, "x.api.example.com": false, "api.example.com.evil.test": false,
	} {
		if webhook.AllowsHost(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestEndpointFaultsAreNamedByKey(t *testing.T) {
	for document, key := range map[string]string{
		`{}`: "url", ``: "", `{"url":"a.example"}`: "url", `{"url":"https://a.example/[hidden]"}`: "url",
		with(`"auth":{}`): "auth", with(`"secret":"whsec_!"`): "secret", with(`"previous_secrets":["a"]`): "previous_secrets",
		with(`"event_types":["done"]`): "event_types[0]", with(`"rate_limit":{"per_second":0}`): "rate_limit.per_second",
		with(`"headers":{"Host":"a"}`): "headers.Host", with(`"headers":{"webhook-id":"a"}`): "headers.webhook-id",
		with(`"event_types":["jethook.*"]`):                        "event_types",
		with(`"headers":{"A":"b\r\nC: d"}`):                        "headers.A",
		with(`"description":"` + strings.Repeat("a", 1025) + `"`):  "description",
		with(`"description":"` + strings.Repeat("a", 20000) + `"`): "",
	} {
		_, err := kvconfig.ParseEndpoint([]byte(document))
		wantFaultAt(t, document, err, key)
	}
}

func FuzzEndpoint(f *testing.F) {
	f.Add(`{"url":"https://u:hunter2@a.example/hunter2?hunter2","secret":"hunter2","previous_secrets":["hunter2"],"headers":{"A":"hunter2"}}`)
	f.Add(`{"url":"http://[::1]:80","event_types":["DEAD","a.*"],"description":"\u2028","enabled":false,"rate_limit":{"per_second":0.5}}`)
	f.Fuzz(func(t *testing.T, document string) {
		endpoint, err := kvconfig.ParseEndpoint([]byte(document))
		if err != nil || endpoint.Validate(kvconfig.Webhook{}) != nil {
			return
		}
		wantText(t, must(kvconfig.ParseEndpoint(endpoint.Document())).Document(), string(endpoint.Document()))
		shown := fmt.Sprint(endpoint.Origin(), endpoint)
		if strings.Count(string(endpoint.Redacted()), "hunter2") > strings.Count(shown, "hunter2") {
			t.Errorf("redacted: %s", endpoint.Redacted())
		}
	})
}

func FuzzEndpointKey(f *testing.F) {
	for _, tenant := range []string{"acme", "a.b c", "=41", "%41", "é*>", "\x00"} {
		f.Add(tenant)
	}
	f.Fuzz(func(t *testing.T, tenant string) {
		key := kvconfig.EndpointKey{Webhook: "team.hook", Tenant: tenant, Name: "main"}
		parsed, err := kvconfig.ParseEndpointKey(key.String())
		if kvconfig.ValidTenant(tenant) != (err == nil) || err == nil && (parsed != key || !kvconfig.ValidID(key.String())) {
			t.Errorf("%s gives %q, %v", key, parsed, err)
		}
	})
}

func TestTheEndpointBucket(t *testing.T) {
	ctx, js := t.Context(), natstest.Start(t).JetStream(t)
	must(provision.Ensure(ctx, js, "", provision.Limits{}))
	bucket, raw := kvconfig.NewEndpointBucket(js, ""), must(js.KeyValue(ctx, "jethook_endpoints"))
	webhook := parse(t, byTenant+`,"allowed_hosts":["*.example"]}`)
	key := func(name string) kvconfig.EndpointKey {
		return kvconfig.EndpointKey{Webhook: "h", Tenant: "a.b", Name: name}
	}
	put := func(name string, url kvconfig.Secret) (kvconfig.Change, error) {
		return bucket.Edit(ctx, webhook, key(name), func(*kvconfig.Endpoint) (kvconfig.Endpoint, error) { return kvconfig.Endpoint{URL: url}, nil })
	}

	for i := range kvconfig.MaxEndpointsPerTenant {
		must(put(fmt.Sprint(i), "https://a.example/"))
	}
	if _, err := put("more", "https://a.example/"); !errors.Is(err, kvconfig.ErrTenantFull) {
		t.Errorf("one too many: %v", err)
	}
	must(raw.PutString(ctx, "h.a=2Eb.direct", `{"url":"https://a.example/"}`))
	if stored := must(bucket.Get(ctx, key("direct"))); !errors.Is(stored.Rejection, kvconfig.ErrTenantFull) || stored.InForce != nil {
		t.Errorf("one too many, put directly: %+v", stored)
	}
	if _, err := put("1", "https://b.example/"); !errors.Is(err, kvconfig.ErrTenantFull) {
		t.Errorf("an edit that would give its place to the one too many: %v", err)
	}
	must(bucket.Remove(ctx, key("direct")))
	_, err := put("0", "https://a.test/")
	wantFaultAt(t, "another host", err, "url")
	if must(put("0", "https://a.example/")).Changed || !must(put("0", "https://b.example/")).Changed || len(must(raw.History(ctx, "h.a=2Eb.0"))) != 1 {
		t.Error("an edit should replace the only entry, and only when it differs")
	}
	must(raw.PutString(ctx, "h.a=2Eb.0", "{"))
	if stored := must(bucket.Get(ctx, key("0"))); stored.Rejection == nil || stored.InForce.URL != "https://b.example/" {
		t.Errorf("after an invalid put: %+v", stored)
	}
	must(bucket.Remove(ctx, key("0")))
	if _, err := bucket.Remove(ctx, key("0")); !errors.Is(err, kvconfig.ErrNoEndpoint) || len(must(raw.History(ctx, "h.a=2Eb.0"))) != 1 {
		t.Errorf("after a removal: %v", err)
	}
	must(raw.PutString(ctx, "h.other.tenant.main", "{}"))
	if got := len(must(bucket.List(ctx, "h", "a.b"))); got != 19 {
		t.Errorf("got %d", got)
	}
	must(put("0", "https://a.example/"))
}

func TestEndpointsCanBeEditedByTheOperatorsRoleAndThroughALeafNode(t *testing.T) {
	for _, role := range []string{"WORKER", "DISPATCHER", "OPERATOR"} {
		t.Setenv("NATS_"+role+"_PASSWORD", "password")
	}
	_, leaf := natstest.StartLeaf(t)
	for name, js := range map[string]jetstream.JetStream{
		"nats.conf": natstest.StartFromFile(t, "../nats.conf").JetStream(t, nats.UserInfo("operator", "password")),
		"leaf":      leaf.HubJetStream(t),
	} {
		must(provision.Ensure(t.Context(), js, "", provision.Limits{}))
		bucket, key := kvconfig.NewEndpointBucket(js, ""), kvconfig.EndpointKey{Webhook: "h", Tenant: "acme", Name: "main"}
		_, putErr := bucket.Edit(t.Context(), kvconfig.Webhook{}, key, func(*kvconfig.Endpoint) (kvconfig.Endpoint, error) {
			return kvconfig.Endpoint{URL: "https://a.example/"}, nil
		})
		_, removeErr := bucket.Remove(t.Context(), key)
		if err := errors.Join(putErr, removeErr); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestByDefaultCustomersGetNoErrorAndOnlyTheirOwnMetadata(t *testing.T) {
	view, err := event.Read([]byte(`{"job_id":"7","queue_name":"q","event_type":"dead","timestamp":"2027-03-04T05:06:07.120Z",
		"error":"internal","payload":{"to":1.50},"metadata":{"worker":"internal","to":"acme"}}`), event.Origin{})
	if err != nil {
		t.Fatal(err)
	}
	start, _, _ := strings.Cut(string(view.JSON()), `"error":`)
	start += `"error":null,"payload":{"to":1.50},"metadata":`
	for document, want := range map[string]string{
		`{"tenant":"{{event.metadata.to}}"}`:                                    start + `{"to":"acme"}}`,
		`{"url":"{{event.metadata.to}}"}`:                                       start + `{"to":"acme"}}`,
		`{"tenant":"{{event.metadata.to}}","body_format":"cloudevents"}`:        start + `{"to":"acme"}}`,
		`{"tenant":"{{event.payload.to}}","filter":{"include_payload":true}}`:   start + `{}}`,
		`{"tenant":"{{event.metadata.to}}","payload_template":"\"{{event}}\""}`: string(view.JSON()),
	} {
		webhook, err := kvconfig.Parse("h", []byte(document))
		if err != nil {
			t.Fatal(err)
		}
		resolved, err := webhook.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		if body, err := resolved.Body.Render(view); err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s gives %s, %v; want %s", document, body, err, want)
		}
	}
}

func TestCustomersAreToldWhatWasTruncatedOrRepaired(t *testing.T) {
	view := must(event.Read([]byte(`{"job_id":"7","queue_name":"q","event_type":"dead","payload":[NaN],"metadata":{"":"internal","to":"acme"}}`), event.Origin{}))
	const notes = `"event_repaired":"payload: NaN or Infinity became null","payload_truncated":"Payload size 6 exceeded limit 5"}`
	for document, want := range map[string]string{
		`{"tenant":"{{event.metadata.to}}"}`:                             `"metadata":{"to":"acme",` + notes,
		`{"tenant":"{{event.metadata.to}}","body_format":"cloudevents"}`: `"metadata":{"to":"acme",` + notes,
		`{"tenant":"{{event.queue_name}}"}`:                              `"metadata":{` + notes,
	} {
		resolved := must(must(kvconfig.Parse("h", []byte(document))).Resolve(nil))
		if body := must(resolved.Body.Render(view.LimitPayload(5))); !strings.Contains(string(body), want) {
			t.Errorf("%s gives %s, want %s", document, body, want)
		}
	}
}

func TestStraySpacesChangeNoMeaning(t *testing.T) {
	private, _ := hmac.NewKeyPair()
	for _, document := range []string{
		byTenant + `,"allowed_hosts":["_*.a.example_"]}`,
		with(`"digest":{"group_by":["_event.metadata.team_"]}`),
		with(`"secret":"_` + private + `_","previous_secrets":["_` + private + `"]`),
	} {
		spaced := strings.NewReplacer(`"_`, `" `, `_"`, `\u00a0\n"`).Replace(document)
		wantText(t, parse(t, spaced).Document(), string(parse(t, strings.NewReplacer(`"_`, `"`, `_"`, `"`).Replace(document)).Document()))
	}
	endpoint := must(kvconfig.ParseEndpoint([]byte(`{"url":"https://h/","secret":" whsec_AAAA\n","previous_secrets":[" whsec_BBBB"," plain "]}`)))
	wantText(t, endpoint.Document(), `{"url":"https://h/","secret":"whsec_AAAA","previous_secrets":["whsec_BBBB"," plain "]}`)

	if _, err := kvconfig.Parse("", []byte(with(`"success_when":"response.status\u00a0== 200"`))); err == nil || !strings.Contains(err.Error(), "no-break space") {
		t.Errorf("a no-break space in an expression gave %v", err)
	}
}
