package kvconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jethook/jethook/template"
)

// Redacted returns the webhook's document with [hidden] in place of secrets,
// header values, and the userinfo, path and query of URLs. References such as
// ${secret:NAME} stay readable, and so do placeholders that hold no text.
func (w Webhook) Redacted() []byte { return w.normalized().rewrite(redact).Document() }

// Origin returns the scheme, host and port of the webhook's URL, which is all
// of it that may be shown. It is empty for a webhook with many destinations.
func (w Webhook) Origin() string {
	if w.HasManyDestinations() {
		return ""
	}
	return splitURL(redact(field{role: address, value: w.URL.trimmed(), parse: template.ParseURL})).origin()
}

// readable matches what stays in a field that takes placeholders. It leaves out one
// with a quoted argument, which may be a credential.
var readable = regexp.MustCompile(reference.String() + `|\{\{\s*event[\w.-]*(\s+\|\s+\w+(:\d+)?)*\s*}}`)

func redact(f field) Secret {
	outline, _ := f.outline()
	switch {
	case f.role == public:
		return f.value
	case f.role == address && checkURL(standInURL(outline), proxySchemes) == nil:
		return redactURL(splitURL(f.value)).join()
	case f.parse != nil:
		// In a URL that is not valid, what looks like the host may be a password.
		return Secret(redactText(f.value.Reveal(), readable))
	default:
		return Secret(redactText(f.value.Reveal(), reference))
	}
}

func redactURL(p urlParts) urlParts {
	if p.userinfo != "" {
		p.userinfo = redactText(strings.TrimSuffix(p.userinfo, "@"), reference) + "@"
	}
	if strings.HasPrefix(p.target, placeholderStart) {
		p.target = redactText(p.target, readable)
	} else if p.target != "" {
		p.target = p.target[:1] + redactText(p.target[1:], readable)
	}
	return p
}

// redactText hides the text between the matches of keep.
func redactText(text string, keep *regexp.Regexp) string {
	var shown strings.Builder
	kept := append(keep.FindAllString(text, -1), "")
	for i, between := range keep.Split(text, -1) {
		if between != "" {
			shown.WriteString(HiddenMark)
		}
		shown.WriteString(kept[i])
	}
	return shown.String()
}

// ParseEdited is [Parse] for a document that began as current.Redacted(): each
// value that still reads as it was shown gets current's value back. current is
// nil for a new webhook.
//
// Credentials do not follow an edit to another host. Otherwise anyone who may
// edit a webhook could read them, by pointing it at a server of their own, and
// a typing slip would hand them to a stranger. When the scheme, host or port of
// url, auth.token_url or proxy changes, or allowed_hosts gains one, each hidden
// value that a request carries is a fault until it is typed again. Signing
// secrets and TLS keys are never sent, and are kept.
func ParseEdited(id string, document []byte, current *Webhook) (Webhook, error) {
	edited, faults := decodeDocument(id, document)
	if current != nil {
		r := newRestorer(current.normalized(), edited)
		edited = edited.rewrite(r.field)
		faults = faults.With(r.faults)
	}
	if err := faults.With(edited.faults()).Err(); err != nil {
		return Webhook{}, err
	}
	return edited, nil
}

// A restorer puts the hidden values of one webhook into its edited form.
type restorer struct {
	current map[[2]string]field // by key and name
	moved   string              // the key of an address with a new origin
	faults  Faults
}

func newRestorer(current, edited Webhook) *restorer {
	r := &restorer{current: make(map[[2]string]field)}
	// With one of them taken out or replaced, nothing tells which of these marks is which.
	shown := current.rewrite(redact).PreviousSecrets
	if !slices.Equal(shown, edited.PreviousSecrets[:min(len(shown), len(edited.PreviousSecrets))]) {
		current.PreviousSecrets = nil
	}
	if slices.ContainsFunc(edited.AllowedHosts, func(host string) bool { return !slices.Contains(current.AllowedHosts, host) }) {
		r.moved = "allowed_hosts"
	}
	for _, f := range current.fields() {
		r.current[[2]string{f.key, f.name}] = f
	}
	for _, f := range edited.fields() {
		if f.role == address && splitURL(f.value).origin() != splitURL(r.before(f).value).origin() {
			r.moved = cmp.Or(r.moved, f.key)
		}
	}
	return r
}

func (r *restorer) before(f field) field { return r.current[[2]string{f.key, f.name}] }

func (r *restorer) field(f field) Secret {
	if !strings.Contains(f.value.Reveal(), HiddenMark) {
		return f.value
	}
	before, restored := r.before(f), f.value
	if f.role == address {
		restored = restoreURL(splitURL(f.value), splitURL(before.value)).join()
	} else if before.value != "" && f.value == redact(before) {
		restored = before.value
	}
	switch {
	case strings.Contains(restored.Reveal(), HiddenMark):
		r.faults.Add(f.key, "it is not clear what "+HiddenMark+" stands for here; type the whole value")
	case r.moved != "" && f.role != private:
		r.faults.Add(f.key, fmt.Sprintf("is not sent to the new host of %s while it is hidden; type it again, or remove it", r.moved))
	default:
		return restored
	}
	return f.value
}

// restoreURL treats the hidden parts separately, so that one can be edited
// without knowing the other.
func restoreURL(edited, current urlParts) urlParts {
	shown := redactURL(current)
	if edited.userinfo == shown.userinfo {
		edited.userinfo = current.userinfo
	}
	if edited.target == shown.target {
		edited.target = current.target
	} else if path, keepsQuery := strings.CutSuffix(edited.target, "?"+HiddenMark); keepsQuery {
		if _, query, found := strings.Cut(current.target, "?"); found {
			edited.target = path + "?" + query
		}
	}
	return edited
}
