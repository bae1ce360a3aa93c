package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/web/access"
	"github.com/jethook/jethook/kvconfig"
)

// PortalConfig says where customers find the portal.
type PortalConfig struct {
	// URL is the public address under which /portal is served. Without one, links
	// name the host of the admin's request, and Port unless that is 0.
	URL  string
	Port uint16
	// FrameOrigins may put the page in a frame.
	FrameOrigins []string
}

var (
	errPortalToken = refuse(http.StatusUnauthorized, "this link has expired or is not valid; open the page again from the application that gave it to you")
	errPortalScope = refuse(http.StatusForbidden, "a portal token works only for its own tenant's endpoints and deliveries")
)

// A portal lets customers in, each to the shared routes of one tenant.
type portal struct {
	PortalConfig
	operations *operations.Service
	tokens     access.Tokens
	quotas     quotas
}

// A portalLink opens the portal for one tenant.
type portalLink struct {
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// open puts the token in the link's fragment, which browsers send to no server.
func (p *portal) open(ctx context.Context, r *parameters) (portalLink, error) {
	id, err := r.tenantWebhook(ctx)
	if err != nil {
		return portalLink{}, err
	}
	key, err := p.operations.PortalKey(ctx)
	if err != nil {
		return portalLink{}, err
	}
	since, err := p.operations.CustomerSince(ctx, id, r.tenant())
	if err != nil {
		return portalLink{}, err
	}
	grant := access.Grant{Webhook: id, Tenant: r.tenant(), Expiry: time.Now().Add(access.PortalLifetime).Truncate(time.Second).UTC(), Epoch: since.UnixMicro()}
	token := r.token.PortalToken(key, grant)
	fragment := url.Values{"token": {token}, "webhook": {id}, "tenant": {grant.Tenant}}
	return portalLink{p.base(r.Request) + "/portal#" + fragment.Encode(), token, grant.Expiry}, nil
}

func (p *portal) base(r *http.Request) string {
	base := url.URL{Scheme: "http", Host: r.Host}
	if p.Port != 0 {
		base.Host = net.JoinHostPort(base.Hostname(), strconv.Itoa(int(p.Port)))
	} else if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		base.Scheme = "https"
	}
	return strings.TrimSuffix(cmp.Or(p.URL, base.String()), "/")
}

func (p *portal) servePage(w http.ResponseWriter, _ *request) error {
	if len(p.FrameOrigins) > 0 {
		w.Header().Set("Content-Security-Policy", strings.Replace(contentPolicy, "frame-ancestors 'none'", "frame-ancestors "+strings.Join(p.FrameOrigins, " "), 1))
	}
	return serveFile(w, "static/portal.html")
}

// servePortalAsset leaves out the dashboard, for a listener that the public can reach.
func servePortalAsset(w http.ResponseWriter, r *request) error {
	if file := r.PathValue("file"); file == "index.html" || strings.HasPrefix(file, "dashboard") {
		return refuse(http.StatusNotFound, "no such file")
	}
	return serveAsset(w, r)
}

func hasPortalToken(r *http.Request) bool {
	token, isBearer := bearerOf(r)
	_, isPortalToken := access.ParsePortalToken(token)
	return isBearer && isPortalToken
}

// authorize returns whom a request's portal token stands for.
func (p *portal) authorize(r *http.Request, isShared bool) (operations.Actor, error) {
	if !hasPortalToken(r) {
		return operations.Actor{}, errPortalToken
	}
	key, err := p.operations.PortalKey(r.Context())
	if err != nil {
		return operations.Actor{}, err
	}
	token, _ := bearerOf(r)
	issuer, valid := p.tokens.FindIssuer(key, token, time.Now())
	if !valid {
		return operations.Actor{}, errPortalToken
	}
	grant, _ := access.ParsePortalToken(token)
	if !isShared || r.PathValue("id") != grant.Webhook || r.PathValue("tenant") != grant.Tenant {
		return operations.Actor{}, errPortalScope
	}
	since, err := p.operations.CustomerSince(r.Context(), grant.Webhook, grant.Tenant)
	if err != nil {
		return operations.Actor{}, err
	}
	if grant.Epoch < since.UnixMicro() {
		return operations.Actor{}, errPortalToken
	}
	return operations.Actor{Name: "a customer, let in by " + issuer.Name, Via: records.ViaPortal, ByID: true, IsCustomer: true, Since: since, SeesEndpointSecrets: true}, nil
}

// problemForCustomer keeps only the errors that are about the customer's own
// request. The others name nodes, streams and commands.
func problemForCustomer(err error) *problem {
	_, isProblem := errors.AsType[*problem](err)
	_, isFaults := errors.AsType[kvconfig.Faults](err)
	switch {
	case isProblem, isFaults, errors.Is(err, operations.ErrInvalid), errors.Is(err, operations.ErrNoEndpoint):
		return problemOf(err)
	case errors.Is(err, operations.ErrNotFound):
		return &problem{status: http.StatusNotFound, Message: "these webhooks are no longer offered"}
	case errors.Is(err, operations.ErrHeld):
		return &problem{status: http.StatusConflict, Message: "nothing can be sent at present; try again later"}
	default:
		return &problem{status: http.StatusServiceUnavailable, retryAfter: "5", Message: "the service is not available at present; try again"}
	}
}
