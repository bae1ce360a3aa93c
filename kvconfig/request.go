package kvconfig

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/jethook/jethook/hmac"
	"github.com/jethook/jethook/internal/input/strict"
	"github.com/jethook/jethook/template"
)

// Compression says how a request's body is compressed.
type Compression string

const (
	// Uncompressed is the default.
	Uncompressed Compression = "none"
	// Gzip compresses the body before it is signed.
	Gzip Compression = "gzip"
)

var compressions = []Compression{Uncompressed, Gzip}

// Signature adapts the HMAC signature to a receiver that expects another sender's.
type Signature struct {
	// Header replaces the name X-Hammerwork-Signature.
	Header string `json:"header,omitempty"`
	// Format defaults to hmac.GitHub.
	Format hmac.Format `json:"format,omitempty"`
}

// templateSource returns the text of PayloadTemplate, in either of its forms.
func (w Webhook) templateSource() string { return sourceOf(w.PayloadTemplate) }

func sourceOf(raw json.RawMessage) (source string) {
	if json.Unmarshal(raw, &source) != nil {
		return string(raw)
	}
	return source
}

func unlessNull(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return raw
}

const wholeEvent = `"{{event}}"`

// parseBody returns nil when the body is the event itself.
func (w Webhook) parseBody() (*template.Template, error) {
	switch {
	case w.PayloadTemplate != nil && w.Digest.isOn():
		return cmp.Or(w.BodyFormat, template.JSON).ParseGrouped(w.templateSource(), w.Digest.Grouping())
	case w.PayloadTemplate != nil:
		return cmp.Or(w.BodyFormat, template.JSON).Parse(w.templateSource())
	case w.BodyFormat == template.CloudEvents:
		return template.CloudEvents.Parse(wholeEvent)
	}
	return nil, nil
}

func (c *checker) body(w Webhook) {
	oneOf(c, "compression", w.Compression, compressions)
	if w.Compression == Gzip && w.setsHeader("Content-Encoding") {
		c.Add("compression", "sets Content-Encoding itself; remove that header")
	}
	if !oneOf(c, "body_format", w.BodyFormat, template.Formats) {
		return
	}
	switch format := cmp.Or(w.BodyFormat, template.JSON); {
	case w.PayloadTemplate != nil:
		c.bodyTemplate("payload_template", w.PayloadTemplate, w.BodyFormat, w.parseBody)
	case format != template.JSON && w.Preset != "":
		c.Add("body_format", "must be json with a preset's template; remove it, or state a payload_template")
	case format == template.Form:
		c.Add("body_format", "form needs a payload_template: an object whose keys name the fields")
	case format == template.Text:
		c.Add("body_format", "text needs a payload_template: a string with the text")
	}
}

func (c *checker) bodyTemplate(key string, value json.RawMessage, format template.Format, parse func() (*template.Template, error)) {
	raw := strings.TrimSpace(string(value))
	switch _, err := parse(); {
	case format == template.Text && !strings.HasPrefix(raw, `"`):
		c.Add(key, "must be a string, since body_format is text")
	case err != nil && format == "" && isProse(raw):
		c.Add(key, err.Error()+"; for plain text, state body_format: text")
	case err != nil:
		c.check(key, err)
	case !json.Valid(value) || !strings.ContainsAny(raw[:1], `{["`):
		c.Add(key, "must be an object, a list, or a string that holds JSON")
	}
	c.text(key, sourceOf(value))
}

// isProse reports whether raw is a JSON string whose text was not meant as JSON.
func isProse(raw string) bool {
	var text string
	if json.Unmarshal([]byte(raw), &text) != nil {
		return false
	}
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, placeholderStart) || strings.IndexAny(text, `{["`) != 0
}

func (c *checker) signing(w Webhook) {
	if w.Secret == "" && len(w.PreviousSecrets) > 0 {
		c.Add("previous_secrets", "needs a secret beside it")
	}
	check := func(key string, secret Secret) {
		if !c.unknown(secret) {
			c.check(key, hmac.CheckSecret(secret.Reveal()))
			c.callbackSecret(w, key, secret)
		}
	}
	if w.Secret != "" {
		check("secret", w.Secret)
	}
	for i, secret := range w.PreviousSecrets {
		check(strict.Index("previous_secrets", i), secret)
	}
	if w.Signature != nil {
		c.signature(w)
	}
}

func (c *checker) signature(w Webhook) {
	switch {
	case w.Secret == "" && !w.HasTenants():
		c.Add("signature", "needs a secret beside it")
	case strings.HasPrefix(w.Secret.Reveal(), hmac.PrivateKeyPrefix):
		c.Add("signature", "describes an HMAC, and a whsk_ secret signs only with Ed25519, in webhook-signature; remove one of them")
	}
	oneOf(c, "signature.format", w.Signature.Format, hmac.Formats)
	const key = "signature.header"
	switch name := w.Signature.Header; {
	case name == "" || strings.EqualFold(name, hmac.HeaderHammerwork):
	case w.setsHeader(name):
		c.Add(key, "is also set by headers, auth or the URL's user; keep one of them")
	case containsFold(defaultHeaders, name):
		c.Add(key, reservedMessage)
	default:
		c.headerName(key, name)
	}
}
