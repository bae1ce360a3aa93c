package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/broker/natstest"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

func (s *stage) putTenantWebhook() {
	must(s.Put(s.ctx, []kvconfig.Webhook{{ID: "h", Tenant: "{{event.metadata.customer}}"}}, nil))
}

func TestACustomerReadsNoErrorOfTheOperators(t *testing.T) {
	s := newStage(t)
	s.putTenantWebhook()
	for stored, want := range map[string]string{
		"connecting to the proxy: dial tcp 10.0.0.9:3128: refused":    "connecting to the proxy",
		`rendering the template: "{{event.payload.internal}}": large`: "rendering the template",
		"fetching an OAuth2 token: HTTP 401 from auth.internal":       "fetching an OAuth2 token",
		"HTTP 200 OK: success_when failed: no such key: internal":     "HTTP 200 OK",
		"negotiating TLS: the certificate has expired":                "negotiating TLS: the certificate has expired",
	} {
		attempt := records.Attempt{EventID: "e", Destination: "acme.main", Response: records.Response{Error: stored}}
		s.check(s.store.LogAttempts(s.ctx, "h", "node", attempt.AppendLine(nil)))
		query := operations.AttemptQuery{Webhook: "h", Tenant: "acme"}
		customers := must(s.As(operations.Actor{IsCustomer: true}).Attempts(s.ctx, query, operations.Paging{})).Items[0]
		if operators := must(s.Attempts(s.ctx, query, operations.Paging{})).Items[0]; customers.Error != want || operators.Error != stored {
			t.Errorf("the customer reads %q, and the operator %q", customers.Error, operators.Error)
		}
	}
}

func TestExplainSaysWhyAnEventHadNoDestination(t *testing.T) {
	s := newStage(t)
	s.putTenantWebhook()
	must(s.PutEndpoint(s.ctx, kvconfig.EndpointKey{Webhook: "h", Tenant: "acme", Name: "main"}, kvconfig.Endpoint{URL: kvconfig.Secret(s.url)}))
	for tenant, want := range map[string]string{"": "filtered tenant", "beta": "filtered endpoints", "acme": "backlog "} {
		s.publish(fmt.Sprintf(`{"job_id":"of-%s","metadata":{"customer":%[1]q}}`, tenant), nil)
		answer := must(s.Explain(s.ctx, "of-"+tenant, "", "")).Events[0].Webhooks[0]
		if got := fmt.Sprint(answer.Verdict, " ", answer.RefusedBy); got != want || answer.Tenant != tenant {
			t.Errorf("tenant %q: %+v", tenant, answer)
		}
	}
}

func TestExplainDoesNotJudgeEarlierEventsByTodaysEndpoints(t *testing.T) {
	s := newStage(t)
	s.startNode()
	s.putTenantWebhook()
	verdict := func(job string) operations.Verdict {
		return must(s.Explain(s.ctx, job, "", "")).Events[0].Webhooks[0].Verdict
	}
	main := kvconfig.EndpointKey{Webhook: "h", Tenant: "acme", Name: "main"}
	must(s.PutEndpoint(s.ctx, main, kvconfig.Endpoint{URL: "http://receiver.invalid/", Paused: new(true)}))
	s.publish(`{"job_id":"held","metadata":{"customer":"acme"}}`, nil)
	natstest.Eventually(t, "it is queued", func() bool { return verdict("held") == operations.Waiting })
	must(s.EraseTenant(s.ctx, "h", "acme"))
	natstest.Eventually(t, "it is skipped", func() bool { return verdict("held") == operations.Discarded })

	s.check(s.store.LogAttempts(s.ctx, "h", "node", new(records.Attempt{EventID: "other"}).AppendLine(nil)))
	s.check(s.stream("ATTEMPTS").Purge(s.ctx))
	if got := verdict("held"); got != operations.Unknown {
		t.Errorf("once the log has aged out: %s", got)
	}
}

func TestACheckAndAReplayLeaveOutEventsWithoutATenant(t *testing.T) {
	s, start := newStage(t), time.Now().Add(-time.Minute)
	s.putTenantWebhook()
	s.publish(`{"job_id":"j","metadata":{"customer":"acme"}}`, nil)
	s.publish(`{"job_id":"j","metadata":{"custmer":"acme"}}`, nil)
	previews := must(s.Check(s.ctx, kvconfig.Webhook{ID: "h", Tenant: "{{event.metadata.customer}}"}, 2))
	if !previews[0].Matches || previews[1].Matches || previews[1].RefusedBy != "tenant" {
		t.Errorf("the check: %+v", previews)
	}
	if count := must(s.CountEvents(s.ctx, operations.EventQuery{Webhook: "h", Since: start})); count.Total != 1 {
		t.Errorf("a replay would send %d", count.Total)
	}
}

func TestATenantIsNotShownAsHealthyWhileNothingCanBeSent(t *testing.T) {
	s := newStage(t)
	s.putTenantWebhook()
	main := kvconfig.EndpointKey{Webhook: "h", Tenant: "acme", Name: "main"}
	must(s.PutEndpoint(s.ctx, main, kvconfig.Endpoint{URL: "http://receiver.invalid/"}))
	mayFail := func() int { return len(must(s.AllTenants(s.ctx, operations.TenantQuery{Webhook: "h", Failing: true}))) }
	if mayFail() != 1 {
		t.Error("with no node, the tenant is taken to be healthy")
	}
	s.startNode()
	natstest.Eventually(t, "the node says that it is healthy", func() bool { return mayFail() == 0 })

	held := kvconfig.Webhook{ID: "h", Tenant: "{{event.metadata.customer}}", AllowedHosts: []string{"receiver.invalid"}, Headers: map[string]kvconfig.Secret{"X-Key": "${secret:MISSING}"}}
	_, err := s.Put(s.ctx, []kvconfig.Webhook{held}, nil)
	wantRefusal(t, err, operations.ErrHeld, "MISSING")
	if state := must(s.Endpoint(s.ctx, main)).State; state != operations.StateUnknown {
		t.Errorf("an endpoint of a webhook that cannot run is %s", state)
	}
}

// The log has 1,000,000 attempts over 100,000 tenants. A tenant then has only ten, so its whole shard is read.
func BenchmarkATenantsNewestAttempts(b *testing.B) {
	s := newStage(b)
	s.putTenantWebhook()
	var lines []byte
	for i := range 1_000_000 {
		attempt := records.Attempt{
			EventID: uuid.NewString(), JobID: fmt.Sprint("job-", i), Destination: fmt.Sprintf("customer-%d.main", i%100_000), Number: 1,
			StartedMicros: time.Now().UnixMicro(), DurationMicros: 1500, Outcome: records.Delivered, Response: records.Response{StatusCode: 200},
		}
		if lines = attempt.AppendLine(lines); i%1000 == 999 {
			s.check(s.store.LogAttempts(s.ctx, "h", "node", lines))
			lines = lines[:0]
		}
	}
	for b.Loop() {
		if page := must(s.Attempts(s.ctx, operations.AttemptQuery{Webhook: "h", Tenant: "customer-7"}, operations.Paging{})); len(page.Items) != 10 {
			b.Fatalf("%d attempts", len(page.Items))
		}
	}
}

func BenchmarkAddingOneOf100000Endpoints(b *testing.B) {
	s := newStage(b)
	s.putTenantWebhook()
	for i := range 100_000 {
		must(s.js.PublishAsync(fmt.Sprintf("$KV.jethook_endpoints.h.customer-%d.main", i), []byte(`{"url":"https://a.example/"}`), jetstream.WithStallWait(time.Minute)))
	}
	<-s.js.PublishAsyncComplete()
	s.startNode()
	for i := 0; b.Loop(); i++ {
		must(s.PutEndpoint(s.ctx, kvconfig.EndpointKey{Webhook: "h", Tenant: fmt.Sprint("customer-", i), Name: "new"}, kvconfig.Endpoint{URL: "https://b.example/"}))
	}
}

func TestHundredsOfWebhooksOnOneMetadataKeyArePointedToTenants(t *testing.T) {
	s := newStage(t)
	put := func(from, to int) (fromPut, fromStatus []string) {
		var webhooks []kvconfig.Webhook
		for i := from; i < to; i++ {
			webhooks = append(webhooks,
				s.webhook(fmt.Sprint("alike-", i), fmt.Sprintf(`,"filter":{"metadata_filters":{"customer":"%d"}}`, i)),
				s.webhook(fmt.Sprint("own-queue-", i), fmt.Sprintf(`,"filter":{"queue_names":["q%d"],"metadata_filters":{"region":"eu"}}`, i)))
		}
		must(s.Put(s.ctx, webhooks, nil))
		return must(s.TenantAdvice(s.ctx)), must(s.Overview(s.ctx)).Warnings
	}
	if fromPut, fromStatus := put(0, 99); len(fromPut)+len(fromStatus) > 0 {
		t.Errorf("too early: %q, %q", fromPut, fromStatus)
	}
	fromPut, fromStatus := put(99, 120)
	if len(fromPut) != 1 || !strings.HasPrefix(fromPut[0], "120 webhooks choose their events by metadata_filters on customer") || !slices.Equal(fromPut, fromStatus) {
		t.Errorf("got %q and %q", fromPut, fromStatus)
	}
}

func TestARemovedWebhooksEndpointsComeBackOnlyWithARollback(t *testing.T) {
	s := newStage(t)
	s.startNode()
	putEndpoint := func(tenant string) {
		must(s.js.Publish(s.ctx, "$KV.jethook_endpoints.h."+tenant+".main", []byte(`{"url":"http://receiver.invalid/"}`)))
	}
	want := func(when, tenants string) {
		t.Helper()
		counts := map[string]int{}
		for _, tenant := range []string{"acme", "beta"} {
			for range must(s.store.Endpoints().List(s.ctx, "h", tenant)) {
				counts[tenant]++
			}
		}
		if got := fmt.Sprint(counts); got != tenants || must(s.CountEndpoints(s.ctx, "h")) != len(counts) {
			t.Errorf("%s: %s, want %s", when, got, tenants)
		}
	}
	s.putTenantWebhook()
	putEndpoint("acme")
	must(s.Remove(s.ctx, "h"))
	must(s.Rollback(s.ctx, "h", 0))
	want("after a rollback", "map[acme:1]")

	must(s.Remove(s.ctx, "h"))
	putEndpoint("beta")
	s.putTenantWebhook()
	want("of a new webhook", "map[beta:1]")

	must(s.Remove(s.ctx, "h"))
	must(s.store.PurgeRemovedWebhooks(s.ctx, 0))
	want("once the removal cannot be undone", "map[]")
}

func TestTheListOfTenantsFollowsEveryKindOfChange(t *testing.T) {
	s := newStage(t)
	s.putTenantWebhook()
	const bucket = "jethook_endpoints"
	put := func(keys ...string) {
		for _, key := range keys {
			must(s.js.Publish(s.ctx, "$KV."+bucket+"."+key, []byte(`{"url":"http://receiver.invalid/"}`)))
		}
	}
	query := operations.TenantQuery{Webhook: "h"}
	want := func(when, tenants string) {
		t.Helper()
		got := ""
		for paging := (operations.Paging{Limit: 2}); ; {
			page := must(s.Tenants(s.ctx, query, paging))
			for _, tenant := range page.Items {
				got += fmt.Sprint(tenant.Tenant, ":", tenant.Endpoints, " ")
			}
			if paging.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		if got != tenants {
			t.Errorf("%s: %q, want %q", when, got, tenants)
		}
	}
	want("at first", "")
	put("h.b.1", "h.a=2Ez.1", "h.a.1", "h.a.2", "h.a-.1", "g.x.1", "h.h.x.1", "h.no=key.1", "h")
	want("after puts", "a:2 a-:1 a.z:1 b:1 ")

	s.check(must(s.js.KeyValue(s.ctx, bucket)).Delete(s.ctx, "h.a-.1"))
	put("h.a.1", "h.c.1")
	want("after a removal", "a:2 a.z:1 b:1 c:1 ")

	stream := must(s.js.Stream(s.ctx, "KV_"+bucket))
	s.check(stream.Purge(s.ctx, jetstream.WithPurgeSubject("$KV."+bucket+".h.b.1")))
	put("h.d.1")
	want("after a purge", "a:2 a.z:1 c:1 d:1 ")

	node := s.startNode()
	natstest.Eventually(t, "the node to answer", func() bool { return must(s.AllTenants(s.ctx, query))[0].Failing != nil })
	for _, c := range []struct{ destination, first, only string }{
		{"d.1", "d:1 a:2 a.z:1 c:1 ", "d:1 "},
		{"a=2Ez.1", "a.z:1 d:1 a:2 c:1 ", "a.z:1 d:1 "},
		{"c.1", "a.z:1 c:1 d:1 a:2 ", "a.z:1 c:1 d:1 "},
	} {
		must(s.store.PutDeadLetter(s.ctx, records.DeadLetter{Webhook: "h", Key: records.Key{Sequence: 1, Destination: c.destination}, Event: []byte("{}")}))
		query = operations.TenantQuery{Webhook: "h", FailingFirst: true}
		want("with the failing first", c.first)
		query.Failing = true
		want("with only those", c.only)
	}
	node.stop()
	query = operations.TenantQuery{Webhook: "h", Search: ".Z"}
	want("in a search", "a.z:1 ")
	query.Search = ""

	s.check(s.js.DeleteStream(s.ctx, "KV_"+bucket))
	must(s.js.CreateStream(s.ctx, stream.CachedInfo().Config))
	for i := range 20 {
		put(fmt.Sprint("h.e.", i))
	}
	want("in a new bucket", "e:20 ")
}

func TestExplainSaysThatThePayloadWithTheTenantIsMissing(t *testing.T) {
	s := newStage(t)
	must(s.Put(s.ctx, []kvconfig.Webhook{{ID: "h", Tenant: "{{event.payload.customer}}", Filter: kvconfig.Filter{Filter: event.Filter{IncludePayload: true}}}}, nil))
	s.publish(`{"job_id":"j"}`, nil)
	if answer := must(s.Explain(s.ctx, "j", "", "")).Events[0].Webhooks[0]; !strings.Contains(answer.Detail, "--malformed") {
		t.Errorf("got %+v", answer)
	}
}

func TestATenantThatAFullReportLeavesOutIsNotShownAsHealthy(t *testing.T) {
	s := newStage(t)
	s.startNode()
	s.putTenantWebhook()
	for i := range control.MaxListed + 1 {
		// A paused endpoint is busy, and is sent nothing.
		must(s.js.Publish(s.ctx, fmt.Sprintf("$KV.jethook_endpoints.h.t%d.main", i), []byte(`{"url":"http://receiver.invalid/","paused":true}`)))
		s.publish(fmt.Sprintf(`{"job_id":"j","metadata":{"customer":"t%d"}}`, i), nil)
	}
	natstest.Eventually(t, "one tenant is unknown, and the others are busy", func() bool {
		unknown, idle := 0, 0
		for _, tenant := range must(s.AllTenants(s.ctx, operations.TenantQuery{Webhook: "h"})) {
			if tenant.Failing == nil {
				unknown++
			} else if *tenant.Pending+int(*tenant.Overflow) == 0 {
				idle++
			}
		}
		return unknown == 1 && idle == 0
	})
}
