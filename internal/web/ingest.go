package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/jethook/jethook/bus"
	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/input/eventfile"
)

const (
	eventsBody = 4 << 20
	maxEvents  = 1000
)

// eventReaders are used again, since one's buffers are ten times as large as a usual event.
var eventReaders = sync.Pool{New: func() any { return new(eventfile.Reader) }}

type receipt struct {
	EventIDs []string `json:"event_ids"`
}

// ingest responds once the stream has stored every event of the request. It
// stores none when one of them cannot be read.
func (h *Handler) ingest(w http.ResponseWriter, r *request) error {
	body, err := readBody(w, r, eventsBody)
	if err != nil {
		return err
	}
	views, err := readEvents(body)
	if err != nil {
		return err
	}
	encrypted := new(bus.Reader).Encrypted(bus.Message{Header: nats.Header(r.Header)})
	stored := receipt{EventIDs: make([]string, len(views))}
	for i, view := range views {
		if stored.EventIDs[i] = view.ID(); encrypted {
			views[i] = view.WithoutPayload()
		}
	}
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	if count, err := h.ingester.Publish(ctx, views); err != nil {
		return refuse(http.StatusServiceUnavailable, "stored %d of %d events: %v", count, len(views), err)
	}
	return respond(w, http.StatusOK, stored)
}

func readEvents(body []byte) ([]event.View, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, refuse(http.StatusBadRequest, "the body is empty; send an event, or an array of them")
	}
	events := eventReaders.Get().(*eventfile.Reader)
	defer eventReaders.Put(events)
	events.Reset(bytes.NewReader(body))
	var views []event.View
	for {
		switch view, err := events.Next(); {
		case errors.Is(err, io.EOF):
			return views, nil
		case errors.Is(err, eventfile.ErrTooLarge):
			return nil, refuse(http.StatusRequestEntityTooLarge, "%v", err)
		case err != nil:
			return nil, refuse(http.StatusBadRequest, "%v", err)
		case len(views) == maxEvents:
			return nil, refuse(http.StatusRequestEntityTooLarge, "the limit is %d events a request", maxEvents)
		default:
			views = append(views, view)
		}
	}
}
