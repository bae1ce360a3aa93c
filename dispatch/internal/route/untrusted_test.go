package route

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/sender"
)

// attempt sends to a URL as a tenant's endpoint and as a callback, with more keys in the webhook.
func (f *fixture) attempt(keys, address string) []sender.Result {
	f.put("hook.acme.main", fmt.Sprintf(`{"url":%q}`, address))
	byTenant, byCallback := f.router(tenants[:len(tenants)-1]+keys+"}"), f.router(callbacks[:len(callbacks)-1]+keys+"}")
	defer byTenant.Close()
	defer byCallback.Close()
	return []sender.Result{send(byTenant, "acme.main", eventFor("acme", "dead")), send(byCallback, "http://any:80", eventFor(address, "dead"))}
}

func TestCustomersReachOnlyPublicAddresses(t *testing.T) {
	everything := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	f := newFixture(t, sender.Egress{Allow: everything, Deny: []netip.Prefix{netip.MustParsePrefix("8.8.4.4/32")}})
	for _, keys := range []string{"", `,"proxy":"http://proxy.test:3128"`, `,"proxy":"socks5h://proxy.test"`} {
		for _, host := range []string{
			"private.test", "localhost", "unknown.test", "other.test", "127.0.0.1", "10.1.2.3:8080", "192.168.0.1", "172.16.0.1", "100.64.0.1",
			"169.254.169.254", "metadata.google.internal", "0.0.0.0", "[::1]", "[::]", "[fd00::1]", "[fe80::1]", "[::ffff:10.0.0.1]",
			"[64:ff9b::a00:1]", "[2002:a00:1::]", "2130706433", "0x7f.1", "127.1", "public.test@10.1.2.3",
		} {
			for _, result := range f.attempt(keys, "http://"+host+"/") {
				if result.Fault != sender.FaultEgress && result.Fault != sender.FaultDNS {
					t.Errorf("%s%s: %q: %s", host, keys, result.Fault, result.Error)
				}
				if strings.HasSuffix(host, ".test") && strings.Contains(result.Error, "10.") || strings.Contains(result.Error, "egress") {
					t.Errorf("%s: the error tells of the operator's network: %s", host, result.Error)
				}
			}
			if dials, _ := f.network.take(); len(dials) > 0 {
				t.Errorf("%s%s: dialled %v", host, keys, dials)
			}
		}
	}
	f.wantDials("", "http://mixed.test/", "8.8.8.8:80")
	f.wantDials(`,"proxy":"http://proxy.test:3128"`, "http://mixed.test/")
	f.wantDials(`,"proxy":"http://proxy.test:3128"`, "http://public.test/", "10.9.9.9:3128")
}

func (f *fixture) wantDials(keys, address string, want ...string) {
	f.Helper()
	f.attempt(keys, address)
	if dials, requests := f.network.take(); !slices.Equal(slices.Compact(dials), want) || len(requests) != 2*len(want) {
		f.Errorf("%s%s: %d requests over %v, want %v", address, keys, len(requests), dials, want)
	}
}

func TestOnlyCustomerAllowMakesExceptions(t *testing.T) {
	f := newFixture(t, sender.Egress{
		CustomerAllow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")},
		Own:           []netip.AddrPort{netip.MustParseAddrPort("10.1.0.1:8080")},
	})
	f.wantDials("", "http://private.test/", "10.1.2.3:80")
	f.wantDials("", "http://10.2.0.1/")
	f.wantDials("", "http://10.1.0.1:8080/")
}

func TestACustomerNeverGetsAConnectionThatItMayNotOpen(t *testing.T) {
	f := newFixture(t, sender.Egress{})
	own := must(f.client.Endpoint(t.Context(), resolved(`{"url":"http://private.test/"}`)))
	defer own.Close()
	view := eventFor("http://other.test/", "dead")
	own.Send(sender.Request{Event: view})
	send(f.router(callbacks), "http://any:80", view)
	if _, requests := f.network.take(); len(requests) != 2 {
		t.Fatalf("%d requests", len(requests))
	}
	f.wantDials("", "http://private.test/")
	f.wantDials(`,"allowed_hosts":["public.test","*.other.test"]`, "http://other.test/")
}

func TestNothingThatACustomerWritesIsExpanded(t *testing.T) {
	t.Setenv("JETHOOK_SECRET_KEY", "operators-secret")
	f := newFixture(t, sender.Egress{})
	router := f.router(tenants)
	for _, text := range []string{"${secret:KEY}", "{{event.job_id}}"} {
		for field, document := range map[string]string{
			"host":             `{"url":"http://%s.public.test/"}`,
			"user":             `{"url":"http://%s@public.test/"}`,
			"path":             `{"url":"http://public.test/%s"}`,
			"query":            `{"url":"http://public.test/?q=%s"}`,
			"url":              `{"url":"%s"}`,
			"header name":      `{"url":"http://public.test/","headers":{"%s":"x"}}`,
			"header value":     `{"url":"http://public.test/","headers":{"X-A":"%s"}}`,
			"secret":           `{"url":"http://public.test/","secret":"%s"}`,
			"previous_secrets": `{"url":"http://public.test/","secret":"whsec_c2VjcmV0","previous_secrets":["%s"]}`,
			"event_types":      `{"url":"http://public.test/","event_types":["%s"]}`,
			"description":      `{"url":"http://public.test/","description":"%s"}`,
		} {
			f.check(f.bucket.Delete(t.Context(), "hook.acme.main"))
			f.put("hook.acme.main", fmt.Sprintf(document, text))
			refused := slices.Contains([]string{"host", "user", "url", "header name", "event_types"}, field)
			if refused != (router.Target("acme.main") == nil) {
				t.Fatalf("%s with %s: refused should be %v", field, text, refused)
			}
			if !refused {
				send(router, "acme.main", eventFor("acme", "dead"))
				f.wantLiteral(field, text)
			}
		}
		send(f.router(callbacks), "http://any:80", eventFor("http://public.test/"+text, "dead"))
		f.wantLiteral("path", text)
	}
}

func (f *fixture) wantLiteral(field, text string) {
	_, requests := f.network.take()
	r := requests[0]
	head := fmt.Sprint(r.RequestURI, r.Header)
	literal := true
	switch field {
	case "path", "query", "header value":
		literal = strings.Contains(head, text)
	case "secret", "previous_secrets":
		literal = must(hmac.NewVerifier(text)).Verify(r.Header, r.body) == nil
	}
	if !literal || strings.Contains(head, "job-1") || strings.Contains(head+string(r.body), "operators-secret") {
		f.Errorf("%s with %s gives %s", field, text, head)
	}
}

func TestWithAllowedHostsTheOperatorsHeadersGoAndWin(t *testing.T) {
	t.Setenv("JETHOOK_SECRET_KEY", "operators-secret")
	f := newFixture(t, sender.Egress{})
	router := f.router(`{"tenant":"{{event.metadata.to}}","allowed_hosts":["*.test"],
		"auth":{"type":"Bearer","token":"${secret:KEY}"},"headers":{"X-Job":"{{event.job_id}}"}}`)
	f.put("hook.acme.main", `{"url":"http://public.test/","headers":{"authorization":"mine","x-job":"mine"}}`)
	result := send(router, "acme.main", eventFor("acme", "dead"))
	_, requests := f.network.take()
	if got := fmt.Sprint(requests[0].Header["Authorization"], requests[0].Header["X-Job"]); got != "[Bearer operators-secret] [job-1]" {
		t.Errorf("the headers are %s", got)
	}
	if strings.Contains(string(result.Body), "operators-secret") {
		t.Errorf("the recorded response is %s", result.Body)
	}
}
