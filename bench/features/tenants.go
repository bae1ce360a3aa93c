//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/internal/records"
)

const (
	// acme is the tenant that most features ask about. It has the oldest records,
	// and as many at either size, so that only the other tenants grow.
	acme       = "/api/webhooks/customers/tenants/acme"
	acmeEvents = 100
	// oneTenantFailsIn is the share of the other tenants that have a dead letter.
	oneTenantFailsIn = 10
)

func tenantFeatures(count int) []feature {
	const tenants, job = "GET /api/webhooks/customers/tenants", 1
	failing, document := count/oneTenantFailsIn, `{"document":{"url":"http://127.0.0.1/"}}`
	return []feature{
		{"endpoint list, every tenant", cli("endpoint list customers"), "tenant-", count, question},
		{"endpoint list --failing", cli("endpoint list customers --failing"), "tenant-", failing, question},
		{"a first page of tenants", api(tenants), `"tenant":`, 50, premise},
		{"a page of tenants", api(tenants), `"tenant":`, 50, question},
		{"a page of tenants", page("#/webhooks/customers/tenants", "td a"), "tenant-", 24, question},
		{"search for a tenant", api(tenants + "?search=ACM"), `"tenant":`, 1, question},
		{"status", cli("status"), " active ", 1, question},
		{"status", api("GET /api/status"), `"active"`, 1, question},
		{"metrics", api("GET /metrics"), "jethook_backlog{", 1, question},
		{"status --tenant", cli("status customers --tenant acme"), fmt.Sprint(acmeEvents, " dead letters"), 1, question},
		{"status --tenant", api("GET " + acme), fmt.Sprintf(`"dead_letters":%d`, acmeEvents), 1, question},
		{"status --tenant", page("#/webhooks/customers/tenants/acme", ".endpoint"), "/acme", 1, question},
		{"status --tenant", portal("", ".endpoint"), "/acme", 1, question},
		{"endpoint list", cli("endpoint list customers acme"), " active ", 1, question},
		{"endpoint list", api("GET " + acme + "/endpoints"), `"active"`, 1, question},
		{"endpoint get", cli("endpoint get customers acme main --reveal"), "/acme", 1, question},
		{"endpoint get", api("GET " + acme + "/endpoints/main"), "/acme", 1, question},
		{"endpoint test", cli("endpoint test customers acme main"), "Status 200", 1, question},
		{"endpoint test", api("POST " + acme + "/endpoints/main/test"), `"delivered":true`, 1, question},
		{"log --tenant", cli("log --tenant acme"), "acme/main", 50, question},
		{"log --tenant", api("GET " + acme + "/attempts"), `"acme"`, 50, question},
		{"log --tenant", page("#/webhooks/customers/tenants/acme?tab=attempts", "td"), "gave up", 25, question},
		{"log --tenant", portal("attempts", "td"), "gave up", 25, question},
		{"dead list --tenant", cli("dead list customers --tenant acme"), letters(acmeEvents), 1, question},
		{"dead list --tenant", api("GET " + acme + "/dead"), "status_not_retried", 50, question},
		{"dead list --tenant", page("#/webhooks/customers/tenants/acme?tab=dead", "td"), "\t401\t", 25, question},
		{"dead list --tenant", portal("dead", "td"), "\t401\t", 25, question},
		{"dead show --tenant", cli("dead show customers --tenant acme --json"), "first line", acmeEvents, question},
		{"explain --tenant", cli("explain --json --tenant acme " + jobID(job)), `"status_not_retried"`, 1, question},
		{"a dead letter's request", api("GET " + acme + "/events/" + eventID(job) + "/request"), `"method":"POST"`, 1, question},
		{"a delivered request", api("GET /api/webhooks/customers/tenants/tenant-1/events/" + eventID(acmeEvents+1) + "/request"), `"method":"POST"`, 1, question},
		{"a portal link", api("POST " + acme + "/portal"), "/portal#", 1, question},
		{"how to verify", portal("verify", ".sample"), "we sign ours", 1, question},
		{"endpoint schema", api("GET /api/endpoint.schema.json"), `"$schema":`, 2, question},
		{"endpoint put", cli("endpoint put customers tenant-1 second endpoint.json"), "created", 1, premise},
		{"endpoint put", api("PUT /api/webhooks/customers/tenants/tenant-2/endpoints/second", document), `"created"`, 1, premise},
		{"endpoint pause", cli("endpoint pause customers tenant-1 second"), "updated", 1, premise},
		{"endpoint pause", api("POST /api/webhooks/customers/tenants/tenant-2/endpoints/second/pause"), `"updated",`, 1, premise},
		{"endpoint resume", cli("endpoint resume customers tenant-1 second"), "updated", 1, change},
		{"endpoint resume", api("POST /api/webhooks/customers/tenants/tenant-2/endpoints/second/resume"), `"updated",`, 1, change},
		{"endpoint rotate", cli("endpoint rotate customers tenant-1 second --reveal"), "whsec_", 2, change},
		{"endpoint rotate", api("POST /api/webhooks/customers/tenants/tenant-2/endpoints/second/rotate"), "whsec_", 2, change},
		{"endpoint rm", cli("endpoint rm customers tenant-1 second"), "removed", 1, change},
		{"endpoint rm", api("DELETE /api/webhooks/customers/tenants/tenant-2/endpoints/second"), "removed", 1, change},
		{"dead replay --tenant", cli("dead replay customers --tenant acme").delivering(acmeEvents), letters(acmeEvents), 1, change},
		{"dead replay --tenant, one", api("POST /api/webhooks/customers/tenants/tenant-0/dead/replay?all=true").delivering(1), done(1), 1, change},
		{"dead purge --tenant, one", cli("dead purge customers --tenant tenant-10 --yes"), letters(1), 1, change},
		{"endpoint rm --all", cli("endpoint rm customers tenant-20 --all --yes"), "1 endpoint and 1 dead letter", 1, change},
		{"endpoint rm --all", api("DELETE /api/webhooks/customers/tenants/tenant-30"), `"endpoints":1,"dead_letters":1`, 1, change},
	}
}

// fillTenants gives each tenant an endpoint, an event and an attempt. The webhook
// comes last, so that it has no backlog.
func fillTenants(s *stage, count int) error {
	var attempts []byte
	for n := range acmeEvents + count {
		tenant, failed := "acme", true
		if n >= acmeEvents {
			tenant, failed = fmt.Sprint("tenant-", n-acmeEvents), n%oneTenantFailsIn == 0
		}
		text, destination := strings.Replace(eventText(n), `"worker"`, fmt.Sprintf(`"customer":%q,"worker"`, tenant), 1), tenant+".main"
		stall := jetstream.WithStallWait(patience)
		_, err := s.js.PublishAsync(eventSubject(n), []byte(text), stall)
		if n >= acmeEvents-1 && err == nil {
			endpoint := fmt.Appendf(nil, `{"url":"%s/%s","secret":"key-%[2]s"}`, s.receiverURL, tenant)
			_, err = s.js.PublishAsync("$KV.jethook_endpoints.customers."+destination, endpoint, stall)
		}
		attempt := delivered(n)
		if attempt.Destination = destination; failed && err == nil {
			letter := deadLetter("customers", n)
			letter.Key.Destination, letter.Event, letter.Last.StatusCode = destination, []byte(text), 401
			attempt.Outcome, attempt.Response = records.Dead, letter.Last
			_, err = s.store.PutDeadLetter(s.ctx, letter)
		}
		if attempts = attempt.AppendLine(attempts); n%100 == 99 && err == nil {
			attempts, err = nil, s.store.LogAttempts(s.ctx, "customers", "node", attempts)
		}
		if err != nil {
			return err
		}
	}
	<-s.js.PublishAsyncComplete()
	return errors.Join(s.write("endpoint.json", `{"url":"http://127.0.0.1/"}`), s.putWebhook("customers", `{"tenant":"{{event.metadata.customer}}"}`))
}

// portal opens a tab of acme's portal by a new link, until an element of a selector is laid out.
func portal(tab, selector string) action {
	opened := texts("portal", func(s *stage) (string, error) {
		var link struct{ URL string }
		text, err := s.request("POST "+acme+"/portal", "")
		if err == nil {
			err = json.Unmarshal([]byte(text), &link)
		}
		if err != nil {
			return "", err
		}
		window, closeWindow := chromedp.NewContext(s.tab)
		defer closeWindow()
		if err := chromedp.Do(window, chromedp.Navigate(link.URL+"&tab="+tab)); err != nil {
			return "", err
		}
		return s.awaitText(window, selector, fmt.Sprintf(`document.querySelector(%q) ? document.querySelector("main").innerText : ""`, selector))
	})
	opened.prepare = (*stage).openTab
	return opened
}
