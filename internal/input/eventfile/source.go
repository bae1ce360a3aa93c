package eventfile

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jethook/jethook/event"
)

// nonFinite lists the words that Python writes for floats that JSON lacks.
// event.Read repairs them, but the decoder that splits the input would stop there.
var nonFinite = [...]string{"NaN", "Infinity"}

const (
	nonFiniteLetters = "NaInfity"
	longestWord      = len("Infinity")
)

// A source feeds the decoder. It counts bytes and lines, and masks each word of
// nonFinite with as many digits, which is harmless inside a string too.
type source struct {
	text            io.Reader
	bytes, lineEnds int64
	decoder         *jsontext.Decoder

	// masked holds, for each word, the offsets at which it is still masked.
	masked [len(nonFinite)][]int64
	// ready is masked text that the decoder has yet to take, and err follows it.
	// tail is the end of the last read, kept back because a word may start in it.
	ready, tail []byte
	err         error
	chunk       [4 << 10]byte
}

// Read is called only when all that the decoder holds is part of one unfinished
// value. That is the moment to refuse a value that is too large.
func (s *source) Read(buffer []byte) (int, error) {
	if s.bytes-s.decoder.InputOffset() > 2*event.MaxSize { // room for the white space before it
		return 0, ErrTooLarge
	}
	for len(s.ready) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.fill()
	}
	n := copy(buffer, s.ready)
	s.ready = s.ready[n:]
	s.bytes += int64(n)
	s.lineEnds += countLineEnds(buffer[:n])
	return n, nil
}

// fill reads into a buffer of its own, since the decoder's may have room for
// less than a word.
func (s *source) fill() {
	kept := copy(s.chunk[:], s.tail)
	var n int
	n, s.err = s.text.Read(s.chunk[kept:])
	read := s.chunk[:kept+n]
	s.mask(read)
	end := len(read)
	if s.err == nil {
		end -= min(len(read)-len(bytes.TrimRight(read, nonFiniteLetters)), longestWord-1)
	}
	s.ready, s.tail = read[:end], read[end:]
}

func (s *source) mask(read []byte) {
	for i, word := range nonFinite {
		for at := 0; ; {
			distance := bytes.Index(read[at:], []byte(word))
			if distance < 0 {
				break
			}
			at += distance
			s.masked[i] = append(s.masked[i], s.bytes+int64(at))
			at += copy(read[at:at+len(word)], "11111111")
		}
	}
}

// unmask restores the words in a copy of the value that the decoder has just read.
func (s *source) unmask(value []byte) []byte {
	end := s.decoder.InputOffset()
	start := end - int64(len(value))
	for i, word := range nonFinite {
		for ; len(s.masked[i]) > 0 && s.masked[i][0] < end; s.masked[i] = s.masked[i][1:] {
			copy(value[s.masked[i][0]-start:], word)
		}
	}
	return value
}
