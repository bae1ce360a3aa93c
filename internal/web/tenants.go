package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/web/access"
	"github.com/jethook/jethook/kvconfig"
)

const tenantPath = "/api/webhooks/{id}/tenants/{tenant}"

// tenantRoutes are the operator's alone.
func (h *Handler) tenantRoutes() []route {
	return []route{
		{"GET /api/endpoint.schema.json", access.Read, serveEndpointSchema},
		{"GET /api/webhooks/{id}/tenants", access.Read, h.limits.searches.each(read(listTenants))},
		{"DELETE " + tenantPath, access.Admin, h.limits.others.each(byTenant((*operations.Service).EraseTenant))},
		{"POST " + tenantPath + "/portal", access.Admin, h.limits.others.each(read(h.portal.open))},
	}
}

// A sharedRoute also takes the portal token of the tenant in its path.
type sharedRoute struct {
	pattern string
	role    access.Role
	// limit bounds the operator's requests, and cost says which of its tenant's rates a customer's counts against.
	limit limiter
	cost  cost
	serve endpoint
}

func (h *Handler) sharedRoutes() []sharedRoute {
	type service = operations.Service
	const oneEndpoint = tenantPath + "/endpoints/{endpoint}"
	search, page, single := h.limits.searches, h.limits.pages, h.limits.others
	return []sharedRoute{
		{"GET " + tenantPath, access.Read, single, reading, byTenant((*service).Tenant)},
		{"GET " + tenantPath + "/endpoints", access.Read, single, reading, read(listEndpoints)},
		{"GET " + oneEndpoint, access.Read, single, reading, read(getEndpoint)},
		{"PUT " + oneEndpoint, access.Admin, single, editing, putEndpoint},
		{"DELETE " + oneEndpoint, access.Admin, single, editing, read(removeEndpoint)},
		{"POST " + oneEndpoint + "/pause", access.Operate, single, editing, changeEndpoint((*service).PauseEndpoint)},
		{"POST " + oneEndpoint + "/resume", access.Operate, single, sending, changeEndpoint((*service).ResumeEndpoint)},
		{"POST " + oneEndpoint + "/rotate", access.Admin, single, editing, changeEndpoint((*service).RotateSecret)},
		{"POST " + oneEndpoint + "/test", access.Operate, single, sending, testEndpoint},
		{"GET " + tenantPath + "/attempts", access.Read, page, reading, read(listTenantAttempts)},
		{"GET " + tenantPath + "/events/{event}/request", access.Read, search, searching, read(renderRequest)},
		{"GET " + tenantPath + "/dead", access.Read, page, reading, read(listTenantLetters)},
		{"POST " + tenantPath + "/dead/replay", access.Operate, single, sending, read(replayTenantLetters)},
	}
}

func (r *request) tenant() string { return r.PathValue("tenant") }

func (r *request) endpoint() kvconfig.EndpointKey {
	return kvconfig.EndpointKey{Webhook: r.PathValue("id"), Tenant: r.tenant(), Name: r.PathValue("endpoint")}
}

// byTenant is byID for an operation on the tenant in the path.
func byTenant[Body any](operation func(*operations.Service, context.Context, string, string) (Body, error)) endpoint {
	return read(func(ctx context.Context, p *parameters) (none Body, _ error) {
		if err := p.done(); err != nil {
			return none, err
		}
		return operation(p.service, ctx, p.id(), p.tenant())
	})
}

func serveEndpointSchema(w http.ResponseWriter, _ *request) error {
	return serveBytes(w, http.StatusOK, ".json", kvconfig.EndpointSchema())
}

func listTenants(ctx context.Context, p *parameters) (none operations.Page[operations.TenantSummary], _ error) {
	query, paging := operations.TenantQuery{Webhook: p.id(), Search: p.text("search"), Failing: p.flag("failing"), FailingFirst: p.flag("failing_first")}, p.paging()
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Tenants(ctx, query, paging)
}

func listEndpoints(ctx context.Context, p *parameters) ([]operations.Endpoint, error) {
	if err := p.done(); err != nil {
		return nil, err
	}
	tenant, err := p.service.Tenant(ctx, p.id(), p.tenant())
	return tenant.Endpoints, err
}

func getEndpoint(ctx context.Context, p *parameters) (none operations.Endpoint, _ error) {
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Endpoint(ctx, p.endpoint())
}

func putEndpoint(w http.ResponseWriter, r *request) error {
	// The body has room for a document that is indented and quoted.
	body, err := readJSON[struct {
		Document source `json:"document"`
	}](w, r, 4*kvconfig.MaxEndpointSize)
	if err = cmp.Or(err, parametersOf(r).done()); err != nil {
		return err
	}
	document, err := kvconfig.ParseEndpoint(body.Document)
	if err != nil {
		return err
	}
	change, err := r.service.PutEndpoint(r.Context(), r.endpoint(), document)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, change)
}

func removeEndpoint(ctx context.Context, p *parameters) (none operations.EndpointRemoval, _ error) {
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.RemoveEndpoint(ctx, p.endpoint())
}

func changeEndpoint(change func(*operations.Service, context.Context, kvconfig.EndpointKey) (operations.EndpointChange, error)) endpoint {
	return read(func(ctx context.Context, p *parameters) (none operations.EndpointChange, _ error) {
		if err := p.done(); err != nil {
			return none, err
		}
		return change(p.service, ctx, p.endpoint())
	})
}

func testEndpoint(w http.ResponseWriter, r *request) error {
	// A customer must not choose what goes out with the operator's credentials.
	if r.isCustomer && r.ContentLength != 0 {
		return refuse(http.StatusBadRequest, "a test sends a sample event, and takes no body")
	}
	body, err := readBody(w, r, event.MaxSize)
	if err = cmp.Or(err, parametersOf(r).done()); err != nil {
		return err
	}
	test, err := r.service.TestEndpoint(r.Context(), r.endpoint(), bytes.TrimSpace(body))
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, test)
}

func listTenantAttempts(ctx context.Context, p *parameters) (page operations.Page[operations.Attempt], err error) {
	query := operations.AttemptQuery{
		Tenant: p.tenant(), Endpoint: p.text("endpoint"), EventID: p.text("event"),
		Failed: p.flag("failed"), Since: p.time("since"), Until: p.time("until"),
	}
	paging := p.paging()
	if query.Webhook, err = p.tenantWebhook(ctx); err != nil {
		return page, err
	}
	return p.service.Attempts(ctx, query, paging)
}

// tenantWebhook ends the reading of parameters, and returns the id of the webhook in the path.
func (p *parameters) tenantWebhook(ctx context.Context) (string, error) {
	if err := p.done(); err != nil {
		return "", err
	}
	return p.service.FindTenantWebhook(ctx, p.id(), p.tenant())
}

func renderRequest(ctx context.Context, p *parameters) (none operations.RenderedRequest, _ error) {
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.RenderForTenant(ctx, p.id(), p.tenant(), p.PathValue("event"))
}

func tenantLetters(p *parameters) operations.DeadQuery {
	return operations.DeadQuery{
		Tenant: p.tenant(), Endpoint: p.text("endpoint"), EventID: p.text("event"), Sequence: p.number("sequence"),
		Since: p.time("since"), Until: p.time("until"),
	}
}

func listTenantLetters(ctx context.Context, p *parameters) (page operations.Page[operations.DeadLetter], err error) {
	query, paging := tenantLetters(p), p.paging()
	if query.Webhook, err = p.tenantWebhook(ctx); err != nil {
		return page, err
	}
	return p.service.DeadLetters(ctx, query, paging)
}

// tenantReplayTime bounds a replay that runs inside its request. Tasks are the
// operator's, and few: customers could use them all up.
const tenantReplayTime = 10 * time.Second

func replayTenantLetters(ctx context.Context, p *parameters) (progress operations.Progress, err error) {
	query, all := tenantLetters(p), p.flag("all")
	chosen := all || query != operations.DeadQuery{Tenant: query.Tenant}
	query.Webhook, err = p.tenantWebhook(ctx)
	if err = cmp.Or(err, refuseBody(p.request)); err != nil {
		return progress, err
	}
	if !chosen {
		return progress, refuse(http.StatusBadRequest, "choose letters by endpoint, event, sequence, since or until, or say all=true")
	}
	ctx, cancel := context.WithTimeout(ctx, tenantReplayTime)
	defer cancel()
	progress, err = p.service.ReplayDeadLetters(ctx, query, nil)
	if progress.Waiting = ""; errors.Is(err, context.DeadlineExceeded) && progress.Total > 0 {
		return progress, nil // done and skipped are short of total
	}
	return progress, err
}
