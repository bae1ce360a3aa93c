package operations

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// An Attempt is one request to a webhook's endpoint.
type Attempt struct {
	Time    time.Time `json:"time"`
	Webhook string    `json:"webhook"`
	Recipient
	Node    string `json:"node"`
	EventID string `json:"event_id"`
	JobID   string `json:"job_id"`
	Number  int    `json:"attempt"`
	Replay  bool   `json:"replay"`
	// Outcome is what became of the delivery: delivered, waiting or dead.
	Outcome    records.Outcome `json:"outcome"`
	DurationMS float64         `json:"duration_ms"`
	TraceID    string          `json:"trace_id"`
	// Batch is how many events the request carried, for a webhook that sends batches.
	Batch int `json:"batch,omitempty"`
	Response
}

func attemptOf(batch records.Batch, line records.Attempt) Attempt {
	return Attempt{
		Time: line.Started().UTC(), Webhook: batch.Webhook, Recipient: recipientOf(line.Destination), Node: batch.Node,
		EventID: line.EventID, JobID: line.JobID, Number: line.Number, Replay: line.Replay, Outcome: line.Outcome,
		DurationMS: float64(line.DurationMicros) / 1000, TraceID: line.TraceID, Batch: line.Batch, Response: responseOf(line.Response),
	}
}

// An AttemptQuery selects attempts. Its zero value selects all.
type AttemptQuery struct {
	// Webhook is an id or a name, or the id of a webhook that was removed.
	Webhook          string
	Tenant, Endpoint string
	JobID, EventID   string
	Failed           bool
	// Since and Until bound when an attempt began. Until is not included.
	Since, Until time.Time
}

// logDelay is how long after it began an attempt is searched for in the log, which
// stores it when it ends. A search by Until misses one that took longer.
const logDelay = 10 * time.Minute

// canonicalEventID spells an event's id as records do.
func canonicalEventID(id string) string {
	if parsed, err := uuid.Parse(id); err == nil {
		return parsed.String()
	}
	return id
}

func (s *Service) attemptSearch(ctx context.Context, query AttemptQuery) (records.Search, error) {
	id, err := s.findRecorded(ctx, query.Webhook)
	search := records.Search{Webhook: id, Tenant: query.Tenant, Since: query.Since}
	if !query.Until.IsZero() {
		search.Until = query.Until.Add(logDelay)
	}
	switch {
	case query.EventID != "":
		search.Mentions = []string{canonicalEventID(query.EventID)}
	case query.JobID != "":
		search.Mentions = []string{query.JobID}
	case query.Failed:
		search.Mentions = []string{string(records.Retrying), string(records.Dead)}
	}
	return search, err
}

func (query AttemptQuery) open(batch records.Batch) (attempts []Attempt, _ error) {
	eventID, jobID := canonicalEventID(query.EventID), records.JobKey(query.JobID)
	for line, err := range batch.Attempts() {
		if err != nil {
			return nil, err
		}
		if line.Outcome != records.Counted && recipientOf(line.Destination).is(query.Tenant, query.Endpoint) &&
			(eventID == "" || line.EventID == eventID) && (jobID == "" || line.JobID == jobID) &&
			(!query.Failed || line.Outcome != records.Delivered) && !line.Started().Before(query.Since) &&
			(query.Until.IsZero() || line.Started().Before(query.Until)) {
			attempts = append(attempts, attemptOf(batch, line))
		}
	}
	return attempts, nil
}

// Attempts reads a page of the attempt log, which trails by about a second.
// Attempts of different webhooks or tenants are in order only to within that second.
func (s *Service) Attempts(ctx context.Context, query AttemptQuery, paging Paging) (Page[Attempt], error) {
	query.Since = wait.Later(query.Since, s.config.Actor.Since)
	search, err := s.attemptSearch(ctx, query)
	if err != nil {
		return Page[Attempt]{}, err
	}
	page, err := s.attemptPage(ctx, query, search, paging)
	return trimPage(s, page, (*Attempt).trimForCustomer), err
}

func (s *Service) attemptPage(ctx context.Context, query AttemptQuery, search records.Search, paging Paging) (Page[Attempt], error) {
	log := pager[records.Batch, Attempt]{s.store.AttemptBounds, s.store.Batches, func(b records.Batch) uint64 { return b.Sequence }, query.open}
	return log.page(ctx, search, paging)
}

// A Response is what came of an attempt.
type Response struct {
	// StatusCode is 0 when there was no response.
	StatusCode int `json:"status_code"`
	// Fault is the kind of failure, and Error its description. Both are empty on success.
	Fault string `json:"fault"`
	Error string `json:"error"`
	Body  string `json:"body"`
}

func responseOf(stored records.Response) Response { return Response(stored) }
