package operations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// An Action is what an edit does to a webhook.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Removed   Action = "removed"
)

// A Result is an edit that is stored.
type Result struct {
	ID       string `json:"id"`
	Action   Action `json:"action"`
	Revision uint64 `json:"revision"`
	// InForce is false when no node runs. The first to start applies the edit.
	InForce bool `json:"in_force"`
	// Replaced is a rejected revision that the edit wrote over, or 0.
	Replaced uint64 `json:"replaced_rejected_revision,omitempty"`
	// Restored is the revision that a rollback stored again, or 0.
	Restored uint64 `json:"restored_revision,omitempty"`
	// Warnings name what Save stored although it is probably not meant.
	Warnings []string `json:"warnings,omitempty"`

	change kvconfig.Change
	// mayNotRun marks a valid document that nodes may still be unable to run.
	mayNotRun bool
}

// write stores what edit makes of a document, and calls it again when someone
// else writes first.
func (s *Service) write(ctx context.Context, id string, edit func(document) (kvconfig.Webhook, error)) (Result, error) {
	return s.writeAs(ctx, id, describeEdit, edit)
}

// writeAs is write with its own description for the audit log.
func (s *Service) writeAs(ctx context.Context, id string, describe func(before *kvconfig.Webhook, after kvconfig.Webhook) (Action, string),
	edit func(document) (kvconfig.Webhook, error),
) (Result, error) {
	var before document
	var action Action
	var detail string
	var mayNotRun bool
	change, err := s.webhooks.Edit(ctx, id, func(*kvconfig.Webhook) (_ kvconfig.Webhook, err error) {
		// Should this read be newer than the bucket's own, the write fails and both run again.
		if before, err = s.document(ctx, id); err != nil {
			return kvconfig.Webhook{}, err
		}
		edited := before
		if before.webhook != nil {
			edited.webhook = new(*before.webhook) // edit may change it
		}
		after, err := edit(edited)
		if err == nil {
			err = s.refuseMisread(ctx, before.webhook, after)
		}
		action, detail = describe(before.webhook, after)
		mayNotRun = after.UsesSecrets() && after.IsEnabled() || len(after.NewKeys()) > 0
		return after, err
	})
	if errors.Is(err, kvconfig.ErrTooMany) {
		err = refuse(ErrInvalid, "%v; remove one first", err)
	}
	result := Result{ID: id, Action: Updated, Revision: change.Revision, change: change, mayNotRun: mayNotRun}
	switch {
	case !change.Changed:
		result.Action = Unchanged
	case !before.exists:
		result.Action = Created
	case before.rejected:
		result.Replaced = before.entry.Revision
	}
	if action == Updated {
		action = result.Action
	}
	if change.Changed {
		s.audit(ctx, action, id, change.Revision, detail)
	}
	return result, err
}

// refuseMisread keeps an edit from an owner of version 0.1.0 that would run it wrongly,
// where other new keys only wait. before may be nil.
func (s *Service) refuseMisread(ctx context.Context, before *kvconfig.Webhook, after kvconfig.Webhook) error {
	keys := after.MisreadKeys()
	if len(keys) == 0 || before != nil && slices.Equal(keys, before.MisreadKeys()) {
		return nil
	}
	err := s.store.RefuseOutdated(ctx)
	if errors.Is(err, records.ErrOutdated) {
		return refuse(ErrConflict, "%v, and would misread %s; upgrade every node first", err, strings.Join(keys, ", "))
	}
	return err
}

// await returns once edits are in force, or at once when no node runs. A
// document that no node can run, for want of a secret say, gives ErrHeld.
func (s *Service) await(ctx context.Context, results []Result) error {
	changes := make([]kvconfig.Change, len(results))
	for i, result := range results {
		changes[i] = result.change
	}
	// Nodes take webhooks up at a few hundred a second.
	ctx, cancel := context.WithTimeout(ctx, s.config.OwnerTimeout+s.config.OwnerTimeout*time.Duration(len(results))/1000)
	defer cancel()
	err := s.store.AwaitChange(ctx, changes...)
	if err != nil && !errors.Is(err, ErrNoNode) {
		return fmt.Errorf("stored, but no node has confirmed it (%w); see: dispatcher status", err)
	}
	if err != nil {
		return nil
	}
	refusals := make([]error, len(results))
	var checks errgroup.Group
	checks.SetLimit(concurrentRequests)
	for i := range results {
		checks.Go(func() (err error) {
			var why string
			if results[i].mayNotRun {
				why, err = s.store.AwaitRunning(ctx, results[i].ID)
			}
			if results[i].InForce = err == nil && why == ""; why != "" {
				refusals[i] = refuse(ErrHeld, "webhook %s is stored, but is not in force: %s", results[i].ID, why)
			}
			return err
		})
	}
	err = checks.Wait()
	return errors.Join(append(refusals, err)...)
}

// inForce is await for one edit.
func (s *Service) inForce(ctx context.Context, result Result) (Result, error) {
	results := []Result{result}
	err := s.await(ctx, results)
	return results[0], err
}

// Save stores a JSON document from an editor, and returns once it is in force.
// Values that still read [hidden] are kept. revision is the one that the editor
// loaded, or 0 for a new webhook; when it has moved, the error is ErrConflict,
// unless the webhook was only paused, resumed, enabled or disabled since.
func (s *Service) Save(ctx context.Context, id string, edited []byte, revision uint64) (Result, error) {
	var warnings []string
	result, err := s.write(ctx, id, func(current document) (kvconfig.Webhook, error) {
		switch base, err := s.mergeBase(ctx, current, revision); {
		case err != nil:
			return kvconfig.Webhook{}, err
		case current.entry.Revision == revision || base != nil:
			webhook, err := kvconfig.ParseEdited(id, edited, current.webhook)
			if base != nil {
				webhook = keepSwitches(webhook, *base, *current.webhook)
			}
			warnings = editWarnings(current.webhook, webhook, edited)
			return webhook, err
		case !current.exists:
			return kvconfig.Webhook{}, refuse(ErrConflict, "webhook %s was removed since revision %d; add it as a new one", id, revision)
		case revision == 0:
			return kvconfig.Webhook{}, refuse(ErrConflict, "webhook %s exists already; edit it, or choose another id", id)
		default:
			return kvconfig.Webhook{}, refuse(ErrConflict, "webhook %s was changed since revision %d; load revision %d and edit that", id, revision, current.entry.Revision)
		}
	})
	if err != nil {
		return Result{}, err
	}
	result.Warnings = warnings
	return s.inForce(ctx, result)
}

// Remove removes a webhook. Its waiting deliveries become dead letters, and its
// backlog is never sent. Its endpoints stay only for a Rollback, and for an hour.
func (s *Service) Remove(ctx context.Context, ref string) (Result, error) {
	id, err := s.Find(ctx, ref)
	if err != nil {
		return Result{}, err
	}
	result, err := s.remove(ctx, id)
	if err != nil {
		return Result{}, err
	}
	return s.inForce(ctx, result)
}

func (s *Service) remove(ctx context.Context, id string) (Result, error) {
	change, err := s.webhooks.Remove(ctx, id)
	if errors.Is(err, kvconfig.ErrNotFound) {
		err = removedMeanwhile(id)
	}
	if change.Changed {
		s.audit(ctx, Removed, id, change.Revision, "")
	}
	return Result{ID: id, Action: Removed, Revision: change.Revision, change: change}, err
}
