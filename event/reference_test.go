package event_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/jethook/jethook/event"
)

// This file reads events the plain way, by decoding them with encoding/json and
// encoding them again. It shares nothing with the scanner, and says to the byte
// what Read must give.

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// referenceJSON respells JSON with no white space and the fewest escapes. It
// refuses what is not valid, or nests more than room deep.
func referenceJSON(data []byte, room int) (compact string, ok bool) {
	if bytes.Contains(data, []byte("NaN")) || bytes.Contains(data, []byte("Infinity")) {
		data = stringOrNonFinite.ReplaceAllFunc(data, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte("null")
		})
	}
	if !json.Valid(data) {
		return "", false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var out strings.Builder
	ok = copyValue(&out, decoder, room)
	return out.String(), ok
}

func copyValue(out *strings.Builder, decoder *json.Decoder, room int) bool {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case nil:
		out.WriteString("null")
	case string:
		out.WriteString(quote(token))
	case json.Delim:
		out.WriteString(token.String())
		for i := 0; decoder.More(); i++ {
			if token == '{' && i%2 == 1 {
				out.WriteByte(':')
			} else if i > 0 {
				out.WriteByte(',')
			}
			if !copyValue(out, decoder, room-1) {
				return false
			}
		}
		closer, _ := decoder.Token()
		fmt.Fprint(out, closer)
		return room > 0
	default:
		fmt.Fprint(out, token)
	}
	return true
}

var escapes = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for control := range ' ' {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
}()

func quote(text string) string { return `"` + escapes.Replace(text) + `"` }

// A compact is valid JSON as referenceJSON spells it. It is empty when absent.
type compact string

func (c compact) null() bool { return c == "" || c == "null" }

func (c compact) startsWith(anyOf string) bool {
	return c != "" && strings.Contains(anyOf, string(c[:1]))
}

const stringOrNumber = `"-0123456789`

func (c compact) text() (text string) {
	if c.null() || json.Unmarshal([]byte(c), &text) == nil {
		return text
	}
	return string(c)
}

func (c compact) trimmed() string { return strings.TrimSpace(c.text()) }

func (c compact) textOrNull() string {
	if c.null() {
		return "null"
	}
	return quote(c.text())
}

// members yields what an object holds, in order and with repeats, or the
// elements of an array under their indexes.
func (c compact) members(yield func(string, compact) bool) {
	decoder := json.NewDecoder(strings.NewReader(string(c)))
	opener, _ := decoder.Token()
	for i := 0; c.startsWith("{[") && decoder.More(); i++ {
		var key json.Token = strconv.Itoa(i)
		if opener == json.Delim('{') {
			key, _ = decoder.Token()
		}
		var value json.RawMessage
		_ = decoder.Decode(&value)
		if !yield(key.(string), compact(value)) {
			return
		}
	}
}

func (c compact) byKey() map[string]compact {
	return maps.Collect(c.members)
}

// referenceRead is Read for UTF-8 text, with the tests' origin.
func referenceRead(data []byte) (body string, ok bool) {
	whole, ok := referenceJSON(data, event.MaxDepth)
	if !ok || whole[0] != '{' {
		return "", false
	}
	written := compact(whole).byKey()
	var fields []string
	for _, key := range event.Keys() {
		value, ok := referenceField(key, written[key])
		if !ok {
			return "", false
		}
		fields = append(fields, quote(key)+":"+value)
	}
	return "{" + strings.Join(fields, ",") + "}", true
}

var leftOut = map[string]string{
	"event_id": `"` + derivedID + `"`, "queue_name": `"invoices"`, "event_type": `"dead"`, "priority": `"Normal"`,
	"timestamp": `"2027-01-02T03:04:05.678Z"`, "processing_time_ms": "null", "error": "null", "payload": "null", "metadata": "{}",
}

func referenceField(key string, written compact) (value string, ok bool) {
	if written.null() || written == `""` && key != "job_id" && key != "error" && key != "payload" {
		return leftOut[key], key != "job_id"
	}
	switch key {
	case "event_id":
		id, err := uuid.Parse(written.trimmed())
		if err == nil && id == uuid.Nil && written.startsWith(`"`) {
			return leftOut[key], true
		}
		return quote(id.String()), err == nil && written.startsWith(`"`)
	case "job_id":
		return quote(written.text()), written.startsWith(stringOrNumber)
	case "queue_name":
		return leftOut[key], string(written) == leftOut[key]
	case "event_type":
		return leftOut[key], strings.ToLower(written.trimmed()) == "dead"
	case "priority":
		priority, err := event.ParsePriority(written.text())
		return quote(string(priority)), err == nil
	case "timestamp":
		at, ok := referenceTime(written.trimmed())
		return quote(at), ok
	case "processing_time_ms":
		return referenceCount(written)
	case "error":
		return referenceError(written)
	case "metadata":
		var members []string
		for key, value := range written.members {
			members = append(members, quote(key)+":"+quote(value.text()))
		}
		return "{" + strings.Join(members, ",") + "}", written.startsWith("{") || written == "[]"
	}
	return string(written), true
}

func referenceCount(written compact) (value string, ok bool) {
	if written.null() || written == `""` {
		return "null", true
	}
	count, err := strconv.ParseInt(written.trimmed(), 10, 64)
	if err != nil {
		number, err := strconv.ParseFloat(written.trimmed(), 64)
		if fits := math.Abs(number) < math.MaxInt64; err != nil || !fits {
			return "", false
		}
		count = int64(math.Round(number))
	}
	return fmt.Sprint(count), count >= 0
}

func referenceError(written compact) (value string, ok bool) {
	if written == "false" {
		return "null", true
	}
	if written == "[]" {
		written = "{}"
	}
	members := map[string]compact{"message": written}
	if written.startsWith("{") {
		members = written.byKey()
	}
	attempt, ok := referenceCount(members["retry_attempt"])
	return fmt.Sprintf(`{"message":%s,"error_type":%s,"details":%s,"retry_attempt":%s}`,
		quote(members["message"].text()), members["error_type"].textOrNull(), members["details"].textOrNull(), attempt,
	), ok && written.startsWith(`{"`)
}
