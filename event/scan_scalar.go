package event

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Events are mostly strings, so these are scanned a word of eight bytes at a time.
const (
	everyByte = 0x0101010101010101
	highBits  = 0x80 * everyByte
)

// stops sets the high bit of a word's first quote, backslash or control byte,
// and no high bit before it. A subtraction sets that bit in a byte that is too
// small, and the XOR with 2 moves the quote (0x22) next to the control bytes,
// so that one subtraction finds both.
func stops(word uint64) uint64 {
	quoteOrControl := (word ^ 2*everyByte) - 0x21*everyByte
	backslash := (word ^ '\\'*everyByte) - everyByte
	return (quoteOrControl | backslash) &^ word
}

// quoted scans a string.
func (s *scanner) quoted(start int) int {
	data := s.data
	var seen uint64 // every byte, ORed: only text with a high bit can be bad UTF-8
	for at := start + 1; at != failed; {
		for words := 1; at+8 <= len(data); words++ {
			word := binary.LittleEndian.Uint64(data[at : at+8 : at+8])
			seen |= word
			if found := stops(word) & highBits; found != 0 {
				at += bits.TrailingZeros64(found) / 8
				break
			}
			if at += 8; words == longString {
				length, more := plainBlocks(data[at:])
				at, seen = at+length, seen|more
			}
		}
		switch c := peek(data, at); {
		case c == '"':
			if seen&highBits != 0 && !utf8.Valid(data[start:at]) {
				s.redundant++
				s.repairs |= repairedText
			}
			return at + 1
		case c == '\\':
			at = s.escape(at)
		case c < ' ':
			return s.fail(at, "a string holds a line break or control character that is not escaped")
		default:
			seen |= uint64(c)
			at++
		}
	}
	return failed
}

// skipASCII returns the position of the first byte that is a stop or is not ASCII. It
// gives up, at an earlier position, in a long string and near the end of the data.
func skipASCII(data []byte, at int) int {
	for last := min(len(data)-8, at+8*longString); at <= last; at += 8 {
		word := binary.LittleEndian.Uint64(data[at : at+8 : at+8])
		if found := (stops(word) | word) & highBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	return at
}

// longString is the number of plain words after which more are likely enough
// to pay for plainBlocks.
const longString = 16

// plainBlocks skips 32 bytes at a time for as long as they hold no stop.
func plainBlocks(text []byte) (length int, seen uint64) {
	rest := text
	for ; len(rest) > 32; rest = rest[32:] {
		a, b := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		c, d := binary.LittleEndian.Uint64(rest[16:]), binary.LittleEndian.Uint64(rest[24:])
		if (stops(a)|stops(b)|stops(c)|stops(d))&highBits != 0 {
			break
		}
		seen |= a | b | c | d
	}
	return len(text) - len(rest), seen
}

func (s *scanner) escape(at int) int {
	switch peek(s.data, at+1) {
	case '"', '\\', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case '/':
		s.redundant++
		return at + 2
	case 'u':
		if isHex[peek(s.data, at+2)] && isHex[peek(s.data, at+3)] && isHex[peek(s.data, at+4)] && isHex[peek(s.data, at+5)] {
			// A control character needs its escape, but is too rare to be
			// worth telling apart: compacting leaves it as it is.
			s.redundant++
			if s.data[at+2]|0x20 == 'd' && s.data[at+3] >= '8' {
				return s.surrogate(at)
			}
			return at + 6
		}
	}
	return s.fail(at, "a backslash starts no valid escape")
}

// surrogate scans the two escapes of a surrogate pair. Half a pair is what is
// left when JavaScript cuts a string inside an emoji.
func (s *scanner) surrogate(at int) int {
	if peek(s.data, at+6) == '\\' && peek(s.data, at+7) == 'u' && at+12 <= len(s.data) &&
		utf16.DecodeRune(codeUnit(s.data[at:]), codeUnit(s.data[at+6:])) != unicode.ReplacementChar {
		return at + 12
	}
	s.repairs |= repairedText
	return at + 6
}

// codeUnit decodes a \u escape. It is 0 for one that is not valid.
func codeUnit(escape []byte) rune {
	unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
	return rune(unit)
}

var isHex = func() (table [256]bool) {
	for _, c := range "0123456789abcdefABCDEF" {
		table[c] = true
	}
	return table
}()

func (s *scanner) word(at int, word string) int {
	if end := at + len(word); end <= len(s.data) && string(s.data[at:end]) == word {
		return end
	}
	return s.fail(at, "expected a value")
}

func (s *scanner) number(start int) int {
	at := start
	if peek(s.data, at) == '-' {
		at++
	}
	switch c := peek(s.data, at); {
	case c == '0':
		at++
	case isDigit(c):
		at = s.digits(at)
	case nonFiniteLength(s.data[start:]) > 0:
		s.repairs |= repairedNumber
		return start + nonFiniteLength(s.data[start:])
	default:
		return s.fail(at, "expected a value")
	}
	if peek(s.data, at) == '.' {
		at = s.digits(at + 1)
	}
	if c := peek(s.data, at); c == 'e' || c == 'E' {
		if at++; peek(s.data, at) == '+' || peek(s.data, at) == '-' {
			at++
		}
		at = s.digits(at)
	}
	return at
}

func (s *scanner) digits(start int) int {
	at := start
	for data := s.data; uint(at) < uint(len(data)) && isDigit(data[at]); {
		at++
	}
	if at == start {
		return s.fail(at, "expected a digit")
	}
	return at
}

func isDigit(c byte) bool { return c-'0' < 10 }
