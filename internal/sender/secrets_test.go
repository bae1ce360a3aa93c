package sender

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jethook/jethook/kvconfig"
)

func markedHook(t *testing.T, address string) kvconfig.Webhook {
	t.Setenv("JETHOOK_SECRET_KEY", "marker-template")
	hook := to("http://marker-user:marker-password@" + address + "/marker/marker%2Fsegment?a=marker&sig=marker%2Bvalue")
	hook.Headers, hook.Secret = secretMap{"X-Key": `marker"<é/&> header`}, "marker-signing"
	hook.PayloadTemplate = json.RawMessage(`{"key":"${secret:KEY}"}`)
	return hook
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	receiver := startPeer(t, answering(func(r received) string {
		user, password, _ := r.BasicAuth()
		echo := []string{r.head, r.body, r.URL.Path, r.URL.RawQuery, r.URL.Query().Get("sig"), user, password}
		for _, text := range []string{r.Header.Get("X-Key"), r.URL.Path} {
			quoted, _ := json.Marshal(text)
			echo = append(echo, string(quoted), html.EscapeString(text), url.QueryEscape(text), strings.ReplaceAll(fmt.Sprintf("%+q", text), "/", `\/`))
		}
		return reply(400, "no such hook: "+strings.Join(echo, "\n"))
	}))
	result := sendOnce(t, markedHook(t, receiver.address))
	expect(t, result, 400, FaultStatus)
	body := string(result.Body)
	if strings.Contains(body, "marker") || !strings.Contains(body, "Authorization: Basic [hidden]") || !strings.HasPrefix(body, "no such hook: POST [hidden]") {
		t.Errorf("recorded\n%s", body)
	}
}

func TestSecretsEchoedInBase64OrHexadecimalAreHidden(t *testing.T) {
	const token = "~~~???>>>token" // whose base64 differs between the alphabets
	for name, encode := range map[string]func([]byte) string{
		"base64": base64.StdEncoding.EncodeToString, "base64url": base64.RawURLEncoding.EncodeToString,
		"base64 in a URL": func(text []byte) string { return url.QueryEscape(base64.RawStdEncoding.EncodeToString(text)) },
		"base64 in PHP's JSON": func(text []byte) string {
			return strings.ReplaceAll(base64.StdEncoding.EncodeToString(text), "/", `\/`)
		},
		"hex": hex.EncodeToString, "HEX": func(text []byte) string { return fmt.Sprintf("%X", text) },
	} {
		for _, before := range []string{"", "a", "ab", "abc"} {
			echo := encode([]byte(before + token + " and the rest"))
			hook := to(startPeer(t, always(reply(400, echo))).url)
			hook.Headers = secretMap{"X-Key": token}
			start, end, hidden := strings.Cut(string(sendOnce(t, hook).Body), kvconfig.HiddenMark)
			// At most the character on each side that the token shares with its neighbour is left.
			if left := len(start) + len(end); !hidden || left > len(echo)-len(encode([]byte(token)))+2 || !strings.HasSuffix(end, echo[len(echo)-12:]) {
				t.Errorf("%s after %q: recorded %s…%s of %s", name, before, start, end, echo)
			}
		}
	}
}

func TestSecretsEchoedByDotNetOrGsonAreHidden(t *testing.T) {
	hook := to(startPeer(t, always(reply(401, `k3\u002BZp/9w== k3+Zp/9w\u003d\u003d`))).url)
	hook.Headers = secretMap{"X-Key": "k3+Zp/9w=="}
	if body := string(sendOnce(t, hook).Body); body != "[hidden] [hidden]" {
		t.Errorf("recorded %s", body)
	}
}

func TestACustomersOrTheOperatorsHeaderIsHiddenWhenItIsEchoedEncoded(t *testing.T) {
	const token = "marker/token+1"
	echo := fmt.Sprintf("%s %x %s", url.QueryEscape(token), token, strings.ReplaceAll(token, "/", `\/`))
	client := NewClient(Config{Egress: Egress{CustomerAllow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}})
	address, bearer := kvconfig.Secret(startPeer(t, always(reply(400, echo))).url), secretMap{"Authorization": "Bearer " + token}
	for whose, headers := range map[string]struct{ webhook, endpoint secretMap }{"customer": {endpoint: bearer}, "operator": {webhook: bearer}} {
		hook := kvconfig.Webhook{ID: "h", Tenant: "{{event.metadata.customer}}", AllowedHosts: []string{"127.0.0.1"}, Headers: headers.webhook}
		customers, err := client.Customers(t.Context(), resolve(t, hook))
		must(t, err)
		t.Cleanup(customers.Close)
		endpoint, err := customers.Tenant(&kvconfig.Endpoint{URL: address, Headers: headers.endpoint})
		must(t, err)
		if body := string(endpoint.Send(sample(t, 0)).Body); body != "[hidden] [hidden] [hidden]" {
			t.Errorf("the %s's: recorded %s", whose, body)
		}
	}
}

func TestErrorsShowNoSecret(t *testing.T) {
	for fault, respond := range map[Fault]func(received) string{
		FaultProtocol: func(r received) string { return r.head },
		FaultStatus:   func(r received) string { return "HTTP/1.1 404 " + r.RequestURI + "\r\nContent-Length: 0\r\n\r\n" },
		FaultRedirect: func(received) string {
			return "HTTP/1.1 302 \r\nLocation: //marker-password.test\r\nContent-Length: 0\r\n\r\n"
		},
		FaultTimeout: func(received) string { return "" },
		FaultConnect: nil,
	} {
		hook, config := markedHook(t, startPeer(t, answering(respond)).address), Config{}
		switch fault {
		case FaultTimeout:
			hook.TimeoutSecs = 0.05
		case FaultConnect:
			config.Dialer = refusing(new(atomic.Int64))
		}
		if result := open(t, config, hook).Send(sample(t, 0)); result.Fault != fault || strings.Contains(result.Error, "marker") {
			t.Errorf("want %s without a secret, got %s: %s", fault, result.Fault, result.Error)
		}
	}
}

func TestSecretAtTheSizeLimitIsHidden(t *testing.T) {
	hook := to(startPeer(t, always(reply(200, "0123456789 marker-signing and so on"))).url)
	hook.Secret = "marker-signing"
	for limit := 1; limit < 40; limit++ {
		body := string(open(t, Config{MaxResponseBody: limit}, hook).Send(sample(t, 0)).Body)
		if len(body) > limit || body == "" || !strings.HasPrefix("0123456789 [hidden] and so on", body) {
			t.Errorf("limit %d: recorded %q", limit, body)
		}
	}
}

func TestSecretsThatOverlapAreHiddenWhole(t *testing.T) {
	if got := string(spell("abcd", "cdef", "xxxx", "1", "").hide([]byte("1 abcdef xxxxx abc 401"), false)); got != "[hidden] [hidden] [hidden] abc 401" {
		t.Errorf("got %q", got)
	}
}

func TestPeersTextCannotDriveATerminal(t *testing.T) {
	got := printable("a\x1b[2J\nb"+strings.Repeat("é", 1000), nil)
	if strings.ContainsAny(got, "\x1b\n") || len([]rune(got)) != maxDetail+1 {
		t.Errorf("got %q", got)
	}
}
