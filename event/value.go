package event

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is the JSON of one part of a [View], whose bytes it shares. The nil
// Value is a part that is absent. The methods take the JSON to be valid.
type Value []byte

var (
	null        = Value("null")
	emptyObject = Value("{}")
)

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return len(v) == 0 || v[0] == 'n' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return len(v) > 0 && v[0] == '"' }

func (v Value) isObject() bool { return len(v) > 0 && v[0] == '{' }
func (v Value) isArray() bool  { return len(v) > 0 && v[0] == '[' }
func (v Value) isNumber() bool { return len(v) > 0 && (v[0] == '-' || isDigit(v[0])) }

// Text gives the content of a string, nothing for null, and the JSON of any
// other value. The result may share the value's bytes.
func (v Value) Text() []byte {
	switch {
	case v.IsNull():
		return nil
	case !v.IsString():
		return v
	case bytes.IndexByte(v, '\\') < 0:
		return v[1 : len(v)-1]
	}
	// The only error left after scanning is invalid Unicode, which comes out as U+FFFD.
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), []byte(v))
	return text
}

// Child finds the member of an object by its key, or the element of an array
// by its decimal index. It is nil when there is none. Of several members with
// one key it finds the last, as receivers' JSON parsers do.
func (v Value) Child(name string) Value {
	var found Value
	switch {
	case v.isObject():
		v.each(func(key, value token, end int) bool {
			if string(key.Text()) != name {
				return true
			}
			found = value.Value
			// A search for the key is far quicker than a scan of the rest.
			return bytes.Contains(v[end:], key.Value[1:])
		})
	case v.isArray():
		index, err := strconv.ParseUint(name, 10, 32)
		if err != nil {
			return nil
		}
		v.each(func(_, value token, _ int) bool {
			if index == 0 {
				found = value.Value
			}
			index--
			return found == nil
		})
	}
	return found
}

// Children yields an object's members by key, a repeated key each time, or an
// array's elements by decimal index. It takes one pass, where [Value.Child]
// takes one for each.
func (v Value) Children(yield func(name string, child Value) bool) {
	index := -1
	switch {
	case v.isObject():
		v.each(func(key, value token, _ int) bool { return yield(string(key.Text()), value.Value) })
	case v.isArray():
		v.each(func(_, value token, _ int) bool {
			index++
			return yield(strconv.Itoa(index), value.Value)
		})
	}
}

// each visits the members of an object, or with a nil key the elements of an array,
// with the position after each. Returning false ends the scan.
func (v Value) each(visit func(key, value token, end int) bool) {
	s := scanner{data: v}
	for at := s.space(1); at < len(v)-1; at = s.space(s.space(at) + 1) {
		var key token
		if v.isObject() {
			if key, at = s.key(at); at == failed {
				return
			}
		}
		start, redundant := at, s.redundant
		if at = s.value(at, 1); at == failed || !visit(key, token{Value: v[start:at], needsCompacting: s.redundant != redundant}, at) {
			return
		}
	}
}

// kind names the value's JSON type, for errors that must not quote it.
func (v Value) kind() string {
	switch {
	case v.IsNull():
		return "null"
	case v.IsString():
		return "a string"
	case v.isObject():
		return "an object"
	case v.isArray():
		return "an array"
	case v[0] == 't' || v[0] == 'f':
		return "a boolean"
	}
	return "a number"
}

// isBlank reports whether the value is null or "", which is what a Go or .NET
// publisher writes for a field that it has not set.
func (v Value) isBlank() bool { return v.IsNull() || string(v) == `""` }

// isEmptyArray recognises PHP's empty map.
func (v Value) isEmptyArray() bool { return v.isArray() && len(bytes.TrimSpace(v[1:])) == len("]") }

// A token is a value as its publisher wrote it.
type token struct {
	Value
	// needsCompacting is set when it holds white space, escapes or bytes that a View leaves out.
	needsCompacting bool
	repairs         repairs
}

var compactOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// compact gives the value as a View holds it, using spare if it has to change.
func (t token) compact(spare []byte) Value {
	if !t.needsCompacting {
		return t.Value
	}
	// Scanned JSON cannot fail under these options, and numbers keep their digits.
	compacted, _ := jsontext.AppendFormat(spare, []byte(t.Value), compactOptions...)
	return compacted
}

// appendAsString appends the value's text as a JSON string.
func (t token) appendAsString(dst []byte) []byte {
	switch {
	case !t.IsString():
		return appendString(dst, t.compact(nil).Text())
	case t.needsCompacting:
		return appendString(dst, t.Text())
	}
	return append(dst, t.Value...)
}

func (t token) appendAsStringOrNull(dst []byte) []byte {
	if t.IsNull() {
		return append(dst, null...)
	}
	return t.appendAsString(dst)
}

// appendString appends text as a JSON string, with the fewest escapes.
func appendString[Text string | []byte](dst []byte, text Text) []byte {
	// The only error is invalid UTF-8, which comes out as U+FFFD.
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// appendComma prepares an unfinished object for its next member.
func appendComma(object []byte) []byte {
	if object[len(object)-1] == '{' {
		return object
	}
	return append(object, ',')
}

// excerpt quotes a publisher's text for an error: short, and safe to print.
func excerpt(text string) string {
	const longest = 64
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}
