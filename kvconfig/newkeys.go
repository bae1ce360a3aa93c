package kvconfig

import (
	"reflect"
	"slices"
	"strings"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/input/strict"
)

// firstKeys are the top-level keys that version 0.1.0 knows. Never add to them.
var firstKeys = []string{
	"id", "name", "url", "method", "headers", "enabled", "paused", "filter", "retry_policy", "auth", "secret",
	"previous_secrets", "timeout_secs", "payload_template", "preset", "preset_options", "max_pending_deliveries",
	"max_in_flight", "rate_limit", "ordering", "tls", "proxy",
}

var firstPipes = []string{"default", "truncate", "string", "get", "map", "slack"}

// NewKeys lists what version 0.1.0 would reject or misread in the webhook: a
// key such as "compression", or a key and a feature, such as "url (a
// placeholder)". A fleet holds such a webhook while a node of 0.1.0 runs. Call
// it on the webhook as parsed, since [Webhook.Effective] may fill in new keys.
// It reads no secrets, and so misses an Ed25519 key behind a ${secret:NAME}.
//
// A new top-level field of Webhook is listed as soon as it is set. A nested key,
// or a new meaning of an old key, needs a line here.
func (w Webhook) NewKeys() (keys []string) {
	value := reflect.ValueOf(w)
	for _, f := range strict.Fields(value.Type()) {
		if !slices.Contains(firstKeys, f.Key) && !value.FieldByIndex(f.Index).IsZero() {
			keys = append(keys, f.Key)
		}
	}
	add := func(key, feature string) { keys = append(keys, key+" ("+feature+")") }
	checkNames := func(key, text string) {
		if strings.Contains(strings.Join(reference.FindAllString(text, -1), ""), "-") {
			add(key, "a - in a secret's name")
		}
	}
	if slices.ContainsFunc(w.Filter.EventTypes, event.Type.IsNotice) {
		add("filter.event_types", "a notice")
	} else if slices.ContainsFunc(w.Filter.EventTypes, event.Type.IsApplication) {
		add("filter.event_types", "an application event")
	}
	if w.HasCallbacks() {
		add("url", "a placeholder")
	}
	for _, f := range w.fields() {
		if meaning := f.newMeaning(); meaning != "" {
			add(f.key, meaning)
		}
		checkNames(f.key, f.value.Reveal())
	}
	// 0.1.0 fills in a preset's template from its own copy.
	if body, _ := w.parseBody(); body != nil && string(w.PayloadTemplate) != presets[w.Preset].template {
		for _, feature := range body.Features() {
			if !slices.Contains(firstPipes, feature) {
				add("payload_template", feature)
			}
		}
		checkNames("payload_template", w.templateSource())
	}
	return keys
}

// MisreadKeys lists those of [Webhook.NewKeys] that version 0.1.0 would not reject,
// but send as text or use as an HMAC secret.
func (w Webhook) MisreadKeys() (keys []string) {
	if w.HasManyDestinations() {
		return nil
	}
	for _, f := range w.fields() {
		if f.newMeaning() != "" {
			keys = append(keys, f.key)
		}
	}
	return keys
}

func (f field) newMeaning() string {
	switch {
	case f.parse != nil && hasPlaceholder(f.value):
		return "a placeholder"
	case f.role == private && strings.HasPrefix(f.value.Reveal(), hmac.PrivateKeyPrefix):
		return "an Ed25519 key"
	default:
		return ""
	}
}
