package web

import (
	"context"
	"net/http"
	"sync"

	"github.com/jethook/jethook/internal/operations"
)

// deadWork is a replay or a purge of dead letters.
type deadWork func(*operations.Service, context.Context, operations.DeadQuery, func(operations.Progress)) (operations.Progress, error)

func (h *Handler) onDeadLetters(kind taskKind, act deadWork) endpoint {
	return func(w http.ResponseWriter, r *request) error {
		p := parametersOf(r)
		query, all := deadQuery(p, p.id()), p.flag("all")
		if err := p.done(); err != nil {
			return err
		}
		if !all && query == (operations.DeadQuery{Webhook: query.Webhook, Through: query.Through}) {
			return refuse(http.StatusBadRequest, "choose letters by tenant, event, job, sequence, since, until, status or cause, or say all=true")
		}
		return h.startTask(w, r, kind, func(ctx context.Context, report func(operations.Progress)) (operations.Progress, error) {
			return act(r.service, ctx, query, report)
		})
	}
}

func (h *Handler) replayEvents(w http.ResponseWriter, r *request) error {
	query, err := eventQuery(parametersOf(r))
	if err != nil {
		return err
	}
	return h.startTask(w, r, replayEvents, func(ctx context.Context, report func(operations.Progress)) (operations.Progress, error) {
		return r.service.ReplayEvents(ctx, query, report)
	})
}

// startTask responds with a task's outcome when that comes at once, as it does
// for one letter or a refusal, and otherwise with the task to follow.
func (h *Handler) startTask(w http.ResponseWriter, r *request, kind taskKind, do work) error {
	if err := refuseBody(r); err != nil {
		return err
	}
	task, err := h.tasks.start(kind, r.PathValue("id"), h.limits.searching(do))
	if err != nil {
		return err
	}
	report, err := task.await(r.Context(), quickTask)
	switch {
	case report.State == running:
		return respond(w, http.StatusAccepted, report)
	case err != nil && report.Done == 0:
		return err
	default:
		return respond(w, http.StatusOK, report)
	}
}

// searching counts a task as a search while it selects its records, which it has
// done by its first report of progress.
func (l limits) searching(do work) work {
	return func(ctx context.Context, report func(operations.Progress)) (operations.Progress, error) {
		if l.searches.capacity.Acquire(ctx, 1) != nil {
			return operations.Progress{}, context.Cause(ctx)
		}
		release := sync.OnceFunc(func() { l.searches.capacity.Release(1) })
		defer release()
		return do(ctx, func(progress operations.Progress) {
			release()
			report(progress)
		})
	}
}
