package sender

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jethook/jethook/kvconfig"
)

// minInWord is the length from which a value is hidden inside a longer word.
// Otherwise a header value of 1 would turn "error 401" into "error 40[hidden]".
const minInWord = 4

// minEncoded is the length from which a value's encodings are too long to occur by chance.
const minEncoded = 6

// secrets are the texts that must not be shown, in every spelling that we expect back.
type secrets [][]byte

func (e *Endpoint) secrets() secrets {
	if e.customers != nil {
		return e.customers.secretsOf(e)
	}
	return e.ownSecrets()
}

// collectSecrets runs on first need: most endpoints never see a body or an error.
func (e *Endpoint) collectSecrets() secrets {
	return spell(slices.Concat(e.hook.Hidden, e.route.secrets(), e.credentials())...)
}

// credentials lists the forms that the document's auth takes in a request.
func (e *Endpoint) credentials() (values []string) {
	if e.tokens != nil {
		values = append(values, e.tokens.secrets()...)
	}
	for _, fixed := range e.documentHeaders() {
		if fixed.secret && fixed.template == nil && strings.EqualFold(fixed.name, "Authorization") {
			values = append(values, withoutScheme(fixed.value))
		}
	}
	return values
}

// secretsWith adds the OAuth2 tokens: those that an attempt sent, and the latest.
func (e *Endpoint) secretsWith(sent []string) secrets {
	if e.tokens == nil {
		return e.secrets()
	}
	return slices.Concat(e.secrets(), e.tokens.spellings(sent))
}

// withoutScheme turns "Bearer abc" into "abc".
func withoutScheme(authorization string) string {
	return authorization[strings.IndexByte(authorization, ' ')+1:]
}

// By default, .NET and Gson escape punctuation that other JSON encoders leave alone.
var (
	dotNetJSON = strings.NewReplacer(`\`, `\\`, `"`, `\u0022`, "&", `\u0026`, "'", `\u0027`, "+", `\u002B`, "<", `\u003C`, ">", `\u003E`, "`", `\u0060`)
	gsonJSON   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", `\u0026`, "'", `\u0027`, "<", `\u003c`, "=", `\u003d`, ">", `\u003e`)
)

// spell returns each value as it is, decoded as a server decodes a URL, encoded, and
// escaped as servers write text into URLs, JSON and HTML. A form may hold JSON, and so both.
func spell(values ...string) secrets {
	var spellings []string
	for _, value := range values {
		spellings = append(spellings, encodings(value)...)
		asPath, _ := url.PathUnescape(value)
		asQuery, _ := url.QueryUnescape(value)
		for _, text := range slices.Compact([]string{value, asPath, asQuery}) {
			goJSON, _ := json.Marshal(text) // a string always encodes
			plainJSON, asciiJSON := unquote(strconv.Quote(text)), unquote(strconv.QuoteToASCII(text))
			spellings = append(spellings, text, url.QueryEscape(text), url.PathEscape(text), html.EscapeString(text),
				unquote(string(goJSON)), plainJSON, url.QueryEscape(plainJSON), asciiJSON, strings.ReplaceAll(asciiJSON, "/", `\/`),
				dotNetJSON.Replace(text), gsonJSON.Replace(text))
		}
	}
	slices.Sort(spellings)
	var all secrets
	for _, spelling := range slices.Compact(spellings) {
		if spelling != "" {
			all = append(all, []byte(spelling))
		}
	}
	return all
}

// encodings returns a value in hexadecimal, and in base64 at each of the three offsets
// that it can have in a longer text, without the characters that it shares with its neighbours.
// A URL or JSON may escape some of base64's characters.
func encodings(value string) (all []string) {
	if len(value) < minEncoded {
		return nil
	}
	for offset := range 3 {
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			encoded := alphabet.EncodeToString(append(make([]byte, offset), value...))
			own := encoded[(4*offset+2)/3 : 4*(offset+len(value))/3]
			all = append(all, own, url.QueryEscape(own), strings.ReplaceAll(own, "/", `\/`), dotNetJSON.Replace(own))
		}
	}
	return append(all, fmt.Sprintf("%x", value), fmt.Sprintf("%X", value))
}

func unquote(quoted string) string { return quoted[1 : len(quoted)-1] }

// hide returns a copy of text with a mark for each run of secrets. It finds
// them all before it replaces any, so secrets that overlap are hidden whole.
// When text was truncated, the start of a secret at its end is hidden too.
func (s secrets) hide(text []byte, truncated bool) []byte {
	var covered []bool
	cover := func(from, to int) {
		if covered == nil {
			covered = make([]bool, len(text))
		}
		for i := from; i < to; i++ {
			covered[i] = true
		}
	}
	for _, secret := range s {
		for from, end := 0, 0; ; from++ {
			offset := bytes.Index(text[from:], secret)
			if offset < 0 {
				break
			}
			from += offset
			if isDistinct(text, from, from+len(secret)) {
				cover(max(from, end), from+len(secret))
				end = from + len(secret)
			}
		}
		if truncated {
			if n := cutShort(text, secret); n > 0 && isDistinct(text, len(text)-n, len(text)) {
				cover(len(text)-n, len(text))
			}
		}
	}
	if covered == nil {
		return bytes.Clone(text)
	}
	shown := make([]byte, 0, len(text))
	for i, b := range text {
		if !covered[i] {
			shown = append(shown, b)
		} else if i == 0 || !covered[i-1] {
			shown = append(shown, kvconfig.HiddenMark...)
		}
	}
	return shown
}

// isDistinct reports whether text[from:to] is long, or else continues no word or number.
func isDistinct(text []byte, from, to int) bool {
	joined := func(i int) bool {
		return 0 < i && i < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i])
	}
	return to-from >= minInWord || !joined(from) && !joined(to)
}

func isAlphanumeric(b byte) bool { return unicode.In(rune(b), unicode.Letter, unicode.Digit) }

// cutShort returns the length of the longest start of secret that text ends with.
func cutShort(text, secret []byte) int {
	n := min(len(text), len(secret)-1)
	for n > 0 && !bytes.HasSuffix(text, secret[:n]) {
		n--
	}
	return n
}
