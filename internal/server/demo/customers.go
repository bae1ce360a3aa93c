package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/server/demo/workers"
	"github.com/jethook/jethook/kvconfig"
)

// customersWebhook is the webhook that has tenants.
const customersWebhook = "customers"

// addCustomers gives each customer a healthy endpoint, and the first a flaky one as well.
func (d *demo) addCustomers(ctx context.Context) error {
	service, err := operations.Open(ctx, d.process.JetStream(), operations.Config{})
	if err != nil {
		return err
	}
	service = service.As(operations.Actor{Name: "demo", Via: "cli"})
	add := func(tenant, name string, decide func() reply, endpoint kvconfig.Endpoint) error {
		receiver, err := d.startReceiver(ctx, hmac.NewSecret(), decide)
		if err != nil {
			return err
		}
		endpoint.URL, endpoint.Secret = kvconfig.Secret(receiver.url+"/webhooks"), kvconfig.Secret(receiver.secret)
		_, err = service.PutEndpoint(ctx, kvconfig.EndpointKey{Webhook: customersWebhook, Tenant: tenant, Name: name}, endpoint)
		return err
	}
	for _, customer := range workers.Customers {
		if err := add(customer, "production", accept, kvconfig.Endpoint{Description: "Production"}); err != nil {
			return err
		}
	}
	return add(workers.Customers[0], "staging", stumble, kvconfig.Endpoint{Description: "Staging", EventTypes: []event.Type{event.Completed, event.Dead}})
}

// portalLink asks the API for the first customer's link, as an application would.
func (d *demo) portalLink(ctx context.Context, token kvconfig.Secret) (string, error) {
	address := fmt.Sprintf("%s/api/webhooks/%s/tenants/%s/portal", d.process.URL(), customersWebhook, workers.Customers[0])
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token.Reveal())
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // not through HTTP_PROXY
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("make a portal link: %s", response.Status)
	}
	var link struct {
		URL string `json:"url"`
	}
	err = json.NewDecoder(response.Body).Decode(&link)
	return link.URL, err
}
