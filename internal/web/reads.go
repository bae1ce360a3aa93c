package web

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/jethook/jethook/internal/operations"
	"github.com/jethook/jethook/internal/web/history"
)

func getStatus(ctx context.Context, p *parameters) (none operations.Overview, _ error) {
	ref := p.text("webhook")
	if err := p.done(); err != nil {
		return none, err
	}
	if ref == "" {
		return p.service.Overview(ctx)
	}
	return p.service.OverviewOf(ctx, ref)
}

func (h *Handler) plot(ctx context.Context, p *parameters) (none history.Plot, err error) {
	id, span := p.text("webhook"), history.Span(p.text("span"))
	if err = p.done(); err == nil && id != "" {
		id, err = p.service.Find(ctx, id)
	}
	if err != nil {
		return none, err
	}
	plot, known := h.history.Plot(id, cmp.Or(span, history.FiveMinutes), time.Now())
	if !known {
		return none, refuse(http.StatusBadRequest, "span: use one of %s, %s, %s", history.FiveMinutes, history.Hour, history.Day)
	}
	return plot, nil
}

func listWebhooks(ctx context.Context, p *parameters) ([]operations.Summary, error) {
	if err := p.done(); err != nil {
		return nil, err
	}
	return p.service.List(ctx)
}

func listAttempts(ctx context.Context, p *parameters) (none operations.Page[operations.Attempt], _ error) {
	query := operations.AttemptQuery{
		Webhook: p.text("webhook"), Tenant: p.text("tenant"), JobID: p.text("job"), EventID: p.text("event"),
		Failed: p.flag("failed"), Since: p.time("since"), Until: p.time("until"),
	}
	paging := p.paging()
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Attempts(ctx, query, paging)
}

func deadQuery(p *parameters, webhook string) operations.DeadQuery {
	query := operations.DeadQuery{
		Webhook: webhook, Tenant: p.text("tenant"), JobID: p.text("job"), EventID: p.text("event"), Sequence: p.number("sequence"),
		Since: p.time("since"), Until: p.time("until"), Through: p.number("through"), Cause: p.text("cause"),
	}
	if status := p.number("status"); strings.TrimSpace(p.query.Get("status")) != "" {
		query.Status = new(int(status))
	}
	return query
}

func listDeadLetters(ctx context.Context, p *parameters) (none operations.Page[operations.DeadLetter], _ error) {
	query, paging := deadQuery(p, p.text("webhook")), p.paging()
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.DeadLetters(ctx, query, paging)
}

func tallyDeadLetters(ctx context.Context, p *parameters) (none operations.Tally, _ error) {
	query := deadQuery(p, p.text("webhook"))
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Tally(ctx, query)
}

func getDeadLetter(ctx context.Context, p *parameters) (none operations.DeadLetter, _ error) {
	sequence, err := strconv.ParseUint(p.PathValue("sequence"), 10, 64)
	if err != nil {
		p.faults.Add("sequence", "must be a whole number")
	}
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.DeadLetter(ctx, p.id(), sequence)
}

func eventQuery(p *parameters) (operations.EventQuery, error) {
	query := operations.EventQuery{Webhook: p.id(), Since: p.time("since"), Until: p.time("until")}
	return query, p.done()
}

func countEvents(ctx context.Context, p *parameters) (none operations.EventCount, _ error) {
	query, err := eventQuery(p)
	if err != nil {
		return none, err
	}
	return p.service.CountEvents(ctx, query)
}

func listMalformed(ctx context.Context, p *parameters) ([]operations.Malformed, error) {
	since, until, limit := p.time("since"), p.time("until"), cmp.Or(p.number("limit"), operations.DefaultPageSize)
	if limit > operations.MaxPageSize {
		p.faults.Add("limit", "must be at most "+strconv.Itoa(operations.MaxPageSize))
	}
	if err := p.done(); err != nil {
		return nil, err
	}
	return p.service.MalformedEvents(ctx, since, until, int(limit))
}

func explain(ctx context.Context, p *parameters) (none operations.Explanation, _ error) {
	id, ref, tenant := p.text("id"), p.text("webhook"), p.text("tenant")
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Explain(ctx, id, ref, tenant)
}

func listAudit(ctx context.Context, p *parameters) (none operations.Page[operations.AuditEntry], _ error) {
	query, paging := operations.AuditQuery{Webhook: p.text("webhook"), Since: p.time("since"), Until: p.time("until")}, p.paging()
	if err := p.done(); err != nil {
		return none, err
	}
	return p.service.Audit(ctx, query, paging)
}
