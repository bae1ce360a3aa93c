package web

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// requestTimeout bounds the work of one request. What can take longer is a task.
	requestTimeout = 2 * time.Minute
	// queueTimeout is how long a request waits for its turn before it gets 503.
	queueTimeout = 10 * time.Second
	// transferTimeout is how long a client may take to send a body or to read a
	// response, and so how long a stalled one can keep others waiting.
	transferTimeout = 30 * time.Second
)

// limits keep the API from taking the memory, the CPU and the NATS connection
// that deliveries need. Each kind of work has its own, so that a flood of one
// kind leaves the others working. A scan reads about 4 MiB ahead.
type limits struct {
	searches  limiter // scans of a whole stream
	pages     limiter // scans that end with a full page
	overviews limiter // reads of every webhook
	others    limiter // requests about one webhook

	// Requests with a portal token. An action can wait for a customer's slow endpoint.
	customerReads, customerSearches, customerActions limiter

	eventBytes, documentBytes limiter // request bodies in memory
}

func newLimits() limits {
	return limits{
		searches:         newLimiter(2, "searches"),
		pages:            newLimiter(2, "listings"),
		overviews:        newLimiter(2, "status requests"),
		others:           newLimiter(64, "requests"),
		customerReads:    newLimiter(8, "requests"),
		customerSearches: newLimiter(2, "requests"),
		customerActions:  newLimiter(256, "requests"),
		eventBytes:       newLimiter(4*eventsBody, "events"),
		documentBytes:    newLimiter(4*editBody, "documents"),
	}
}

// A limiter admits work in order of arrival, up to a total weight.
type limiter struct {
	capacity *semaphore.Weighted
	work     string
}

func newLimiter(capacity int64, work string) limiter {
	return limiter{semaphore.NewWeighted(capacity), work}
}

// run serves a request that waits for at most queueTimeout.
func (l limiter) run(w http.ResponseWriter, r *request, weight int64, serve endpoint) error {
	if !l.capacity.TryAcquire(weight) {
		ctx, cancel := context.WithTimeout(r.Context(), queueTimeout)
		defer cancel()
		if l.capacity.Acquire(ctx, weight) != nil {
			return &problem{status: http.StatusServiceUnavailable, retryAfter: "1", Message: "this node is busy with other " + l.work + "; try again"}
		}
	}
	defer l.capacity.Release(weight)
	return serve(w, r)
}

// each gives every request the weight 1.
func (l limiter) each(serve endpoint) endpoint {
	return func(w http.ResponseWriter, r *request) error { return l.run(w, r, 1, serve) }
}

// bodies weighs a request by its body, which is read only once it is admitted.
func (l limiter) bodies(limit int64, serve endpoint) endpoint {
	return func(w http.ResponseWriter, r *request) error {
		size, err := bodySize(w, r, limit)
		if err != nil {
			return err
		}
		return l.run(w, r, size, serve)
	}
}
