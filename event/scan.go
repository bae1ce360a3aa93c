package event

import (
	"fmt"
	"slices"
	"strconv"
)

// A scanner checks JSON syntax and finds where values end, without decoding or
// allocating. Its methods take the position at which something starts and
// return the position after it, or failed. The first error is the one kept.
//
// It also tells whether a value is already compact. With jsontext that takes a
// second pass, which adds a third to the delivery of a 60 KiB payload.
type scanner struct {
	data []byte
	// redundant counts the white space and needless escapes seen so far.
	redundant int
	// repairs collects the flaws that were accepted, and that the caller must repair.
	repairs repairs

	cause    string
	errorAt  int
	errorKey string // the key of the record's value that holds the error, and a colon
}

const failed = -1

var tooDeep = "nested deeper than the limit of " + strconv.Itoa(MaxDepth)

// err describes the error by key and position. It never quotes a value, which
// may be part of a payload that no one is meant to see.
func (s *scanner) err() error {
	return fmt.Errorf("%sinvalid JSON at byte %d: %s", s.errorKey, s.errorAt, s.cause)
}

func (s *scanner) fail(at int, cause string) int {
	if s.cause == "" && at != failed {
		s.cause, s.errorAt = cause, at
		if at >= len(s.data) {
			s.cause = "the text ends too soon"
		}
	}
	return failed
}

// peek returns 0, which JSON allows nowhere, outside the data.
func peek(data []byte, at int) byte {
	if uint(at) < uint(len(data)) {
		return data[at]
	}
	return 0
}

func (s *scanner) space(at int) int {
	for data := s.data; uint(at) < uint(len(data)) && data[at] <= ' ' && isSpace[data[at]]; at++ {
		s.redundant++
	}
	return at
}

var isSpace = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

// finish checks that only white space follows the outermost value.
func (s *scanner) finish(at int) error {
	if at = s.space(at); at != len(s.data) {
		s.fail(at, "more follows the value")
		return s.err()
	}
	return nil
}

// value scans any value that depth objects and arrays enclose.
func (s *scanner) value(at, depth int) int {
	switch peek(s.data, at) {
	case '"':
		return s.quoted(at)
	case '{', '[':
		return s.container(at, depth)
	case 'n':
		return s.word(at, "null")
	case 't':
		return s.word(at, "true")
	case 'f':
		return s.word(at, "false")
	}
	return s.number(at)
}

// container scans an object or an array. A large event's time goes into this
// loop, so it has shortcuts for short ASCII strings and for a bare comma.
func (s *scanner) container(at, depth int) int {
	if depth++; depth > MaxDepth {
		return s.fail(at, tooDeep)
	}
	data, closer := s.data, byte(']')
	if data[at] == '{' {
		closer = '}'
	}
	if at = s.space(at + 1); peek(data, at) == closer {
		return at + 1
	}
	for {
		if closer == '}' {
			if end := skipASCII(data, at+1); peek(data, end+1) == ':' && data[end] == '"' && data[at] == '"' {
				at = s.space(end + len(`":`))
			} else if _, at = s.key(at); at == failed {
				return failed
			}
		}
		if peek(data, at) != '"' {
			at = s.value(at, depth)
		} else if end := skipASCII(data, at+1); peek(data, end) == '"' {
			at = end + 1
		} else {
			at = s.quoted(at)
		}
		if peek(data, at) == ',' && peek(data, at+1) > ' ' {
			at++
		} else if at = s.space(at); peek(data, at) == ',' {
			at = s.space(at + 1)
		} else {
			return s.closing(at, closer)
		}
	}
}

// record scans an object, and puts the value of keys[i] in values[i]. Keys
// usually come in that order, so it looks for the next before it reads one.
func (s *scanner) record(at int, keys []string, values []token) int {
	if at = s.space(at + 1); peek(s.data, at) == '}' {
		return at + 1
	}
	for index := 0; ; index++ {
		var key token
		if index < len(keys) && s.hasKey(at, keys[index]) {
			at = s.space(at + len(keys[index]) + len(`"":`))
		} else if key, at = s.key(at); at != failed {
			index = slices.Index(keys, string(key.Text()))
		} else {
			return failed
		}
		start, redundant := at, s.redundant
		s.repairs = 0
		if at = s.value(at, 1); at == failed {
			if index >= 0 {
				s.errorKey = keys[index] + ": "
			} else {
				s.errorKey = excerpt(string(key.Text())) + ": "
			}
			return failed
		}
		if index >= 0 {
			values[index] = token{s.data[start:at], s.redundant != redundant, s.repairs}
		}
		if at = s.space(at); peek(s.data, at) != ',' {
			return s.closing(at, '}')
		}
		at = s.space(at + 1)
	}
}

func (s *scanner) hasKey(at int, key string) bool {
	end := at + 1 + len(key)
	return peek(s.data, end+1) == ':' && s.data[end] == '"' && s.data[at] == '"' && string(s.data[at+1:end]) == key
}

// key scans a key and its colon, up to the value.
func (s *scanner) key(start int) (key token, at int) {
	if peek(s.data, start) != '"' {
		return token{}, s.fail(start, "expected a key in double quotes")
	}
	redundant := s.redundant
	if at = s.quoted(start); at == failed {
		return token{}, failed
	}
	key = token{Value: s.data[start:at], needsCompacting: s.redundant != redundant}
	if at = s.space(at); peek(s.data, at) != ':' {
		return token{}, s.fail(at, "expected :")
	}
	return key, s.space(at + 1)
}

func (s *scanner) closing(at int, closer byte) int {
	if peek(s.data, at) != closer {
		return s.fail(at, "expected , or "+string(rune(closer)))
	}
	return at + 1
}
