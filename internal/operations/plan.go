package operations

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/kvconfig"
)

// A Step is what a put would do to one webhook.
type Step struct {
	ID          string       `json:"id"`
	Action      Action       `json:"action"`
	Differences []Difference `json:"differences"`
}

// A Difference is one key that changes. Its values have their secrets hidden, so
// they can read the same. A side on which the key is absent is null.
type Difference struct {
	Key    string          `json:"key"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Plan says what Put would do with webhooks that have ids. With prune, it adds
// the removal of every other webhook.
func (s *Service) Plan(ctx context.Context, webhooks []kvconfig.Webhook, prune bool) ([]Step, error) {
	steps := make([]Step, len(webhooks))
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentRequests)
	kept := make(map[string]bool, len(webhooks))
	for i, webhook := range webhooks {
		kept[webhook.ID] = true
		reads.Go(func() error {
			current, err := s.document(reading, webhook.ID)
			steps[i] = stepOf(current, webhook)
			return err
		})
	}
	if err := reads.Wait(); err != nil || !prune {
		return steps, err
	}
	entries, err := s.webhooks.List(ctx)
	for _, entry := range entries {
		if !kept[entry.ID] {
			steps = append(steps, Step{entry.ID, Removed, []Difference{}})
		}
	}
	return steps, err
}

// FirstPlan is Plan for a namespace that is not set up yet.
func FirstPlan(webhooks []kvconfig.Webhook) []Step {
	steps := make([]Step, len(webhooks))
	for i, webhook := range webhooks {
		steps[i] = stepOf(document{}, webhook)
	}
	return steps
}

func stepOf(current document, webhook kvconfig.Webhook) Step {
	webhook, _ = records.KeepingPause(webhook)(current.webhook) // that edit cannot fail
	var before kvconfig.Webhook
	if current.webhook != nil {
		before = *current.webhook
	}
	step := Step{webhook.ID, Updated, differences(before, webhook)}
	if !current.exists {
		step.Action = Created
	} else if len(step.Differences) == 0 && !current.rejected {
		step.Action = Unchanged
	}
	return step
}

// differences compares the real values, and shows the redacted ones.
func differences(before, after kvconfig.Webhook) []Difference {
	before.ID, after.ID = "", ""
	found := []Difference{}
	oldText, nextText := before.Document(), after.Document()
	if bytes.Equal(oldText, nextText) {
		return found
	}
	old, next := leaves(oldText), leaves(nextText)
	oldShown, nextShown := leaves(before.Redacted()), leaves(after.Redacted())
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !slices.Equal(old[key], next[key]) {
			found = append(found, Difference{key, oldShown[key], nextShown[key]})
		}
	}
	return found
}

// leaves lists a document's values by path. A list, a template or an empty
// object, such as `batch: {}`, is one value.
func leaves(document []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(document, &members) // only objects come here
	flat := map[string]json.RawMessage{}
	for key, value := range members {
		if value[0] != '{' || string(value) == "{}" || key == "payload_template" {
			flat[key] = value
			continue
		}
		for inner, value := range leaves(value) {
			flat[key+"."+inner] = value
		}
	}
	return flat
}
