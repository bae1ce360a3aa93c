package operations

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/jethook/jethook/kvconfig"
)

// A Draft is a JSON document in an editor.
type Draft struct {
	// ID names the webhook whose hidden values apply. It may be empty.
	ID string
	// IsNew says that ID must not be in use.
	IsNew    bool
	Document []byte
}

// A Review has the faults of a draft, or else what it makes of an event.
type Review struct {
	Faults kvconfig.Faults `json:"faults"`
	// Warnings name what is valid, and probably not meant.
	Warnings []string `json:"warnings"`
	Preview  *Preview `json:"preview"`
}

// Review reads a draft as Save would, and stores nothing.
func (s *Service) Review(ctx context.Context, draft Draft, source EventSource) (Review, error) {
	review := Review{Faults: kvconfig.Faults{}, Warnings: []string{}}
	current, err := s.document(ctx, draft.ID)
	if err != nil {
		return review, err
	}
	if draft.IsNew && current.exists {
		review.Faults.Add("id", "is in use; edit that webhook, or choose another id")
		current.webhook = nil
	}
	webhook, err := kvconfig.ParseEdited(draft.ID, draft.Document, current.webhook)
	faults, _ := errors.AsType[kvconfig.Faults](err)
	if review.Faults = append(review.Faults, faults...); len(review.Faults) > 0 {
		return review, nil
	}
	review.Warnings = orEmpty(editWarnings(current.webhook, webhook, draft.Document))
	preview, err := s.Preview(ctx, webhook, source)
	if errors.Is(err, ErrInvalid) {
		// The event is at fault, and the draft is valid all the same.
		preview, err = Preview{Error: err.Error()}, nil
	}
	review.Preview = &preview
	return review, err
}

// editWarnings looks at a valid edit, and the text that it was read from. before may be nil.
func editWarnings(before *kvconfig.Webhook, after kvconfig.Webhook, text []byte) (warnings []string) {
	hasQuery := func(webhook kvconfig.Webhook) bool { return strings.Contains(webhook.URL.Reveal(), "?") }
	if before != nil && before.Origin() == after.Origin() && hasQuery(*before) && !hasQuery(after) {
		warnings = append(warnings, "url: the stored URL has a hidden query, and this one drops it; to keep it, end the URL with ?"+kvconfig.HiddenMark)
	}
	var stated struct{ Secret *string }
	if json.Unmarshal(text, &stated) == nil && stated.Secret != nil && *stated.Secret == "" {
		warnings = append(warnings, "secret: is empty, so requests are not signed")
	} else if before != nil && before.Secret != "" && after.Secret == "" && !after.HasTenants() {
		warnings = append(warnings, "secret: is removed, so requests are no longer signed")
	}
	return append(warnings, after.Warnings()...)
}
