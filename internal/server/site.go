package server

import (
	"cmp"
	"context"
	"net/http"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/server/health"
	"github.com/jethook/jethook/internal/server/settings"
	"github.com/jethook/jethook/internal/web"
)

// A site is the dashboard and the API, with the publisher behind POST /api/events.
type site struct {
	*web.Handler
	publisher *bus.Publisher
}

// OperationsConfig makes previews show what a node with these settings would send.
func OperationsConfig(wanted settings.Settings) operations.Config {
	publishing := PublisherConfig(wanted)
	return operations.Config{
		Namespace:             wanted.Namespace,
		IncludePayloadDefault: publishing.IncludePayloadDefault,
		MaxPayloadSize:        publishing.MaxPayloadSize,
		EncryptedQueues:       publishing.EncryptedQueues,
	}
}

func (s *Server) hasSite() bool {
	return len(s.config.Settings.HTTP.AllTokens()) > 0
}

func (s *Server) openSite(ctx context.Context, service *operations.Service) error {
	if !s.hasSite() {
		return nil
	}
	wanted := s.config.Settings
	publishing := PublisherConfig(wanted)
	publishing.TracerProvider = cmp.Or[trace.TracerProvider](s.telemetry.TracerProvider(), noop.NewTracerProvider())
	publisher, err := bus.NewPublisher(s.js, publishing)
	if err != nil {
		return err
	}
	portal := web.PortalConfig{URL: wanted.HTTP.PortalURL, FrameOrigins: wanted.HTTP.PortalFrameOrigins}
	if s.portalListener != nil {
		portal.Port = addressOf(s.portalListener).Port()
	}
	handler := web.NewHandler(ctx, web.Config{
		Operations: service,
		Ingester:   service.NewIngester(publisher),
		Tokens:     wanted.HTTP.AllTokens(),
		Portal:     portal,
		Logger:     s.log,
	})
	s.site.Store(&site{handler, publisher})
	return nil
}

func (s *Server) serveSite(w http.ResponseWriter, r *http.Request) {
	switch site := s.site.Load(); {
	case site != nil:
		site.ServeHTTP(w, r)
	case s.hasSite():
		health.Respond(w, "not ready", errStarting)
	default:
		http.Error(w, "the dashboard and the API are off: set http.token to turn them on", http.StatusNotFound)
	}
}

func (s *Server) servePortal(w http.ResponseWriter, r *http.Request) {
	if site := s.site.Load(); site != nil {
		site.Portal().ServeHTTP(w, r)
	} else {
		health.Respond(w, "not ready", errStarting)
	}
}

// DashboardLink opens the dashboard, signed in. It holds the token.
func (s *Server) DashboardLink() string { return web.SignInLink(s.URL(), s.config.Settings.HTTP.Token) }

func (s *site) close() error {
	s.Close()
	return s.publisher.Close()
}
