// Package eventfile reads the events of a file or a request: one JSON value, an
// array, or JSON Lines.
package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jethook/jethook/event"
	"github.com/jethook/jethook/internal/input/jsonfault"
)

// ErrTooLarge is the cause for an event past event.MaxSize.
var ErrTooLarge = fmt.Errorf("larger than the limit of %d KiB", event.MaxSize>>10)

// A Reader reads JSON values that follow one another, each an event or an array
// of events. It holds one event at a time, however long the input.
type Reader struct {
	input   source
	decoder jsontext.Decoder
	events  int
}

// NewReader reads UTF-8 text.
func NewReader(text io.Reader) *Reader {
	r := new(Reader)
	r.Reset(text)
	return r
}

// Reset starts on another text, with the buffers of the last. It also readies the zero Reader.
func (r *Reader) Reset(text io.Reader) {
	r.input, r.events = source{text: text, decoder: &r.decoder}, 0
	// What an event may hold is for event.Read to say.
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Next returns io.EOF after the last event. An error in the text names its event and line.
func (r *Reader) Next() (event.View, error) {
	r.events++
	for r.atBracket() {
		if _, err := r.decoder.ReadToken(); err != nil {
			return event.View{}, r.explain(err)
		}
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		return event.View{}, r.explain(err)
	}
	view, err := event.Read(r.input.unmask(value.Clone()), event.Origin{Worker: true})
	if len(value) > event.MaxSize {
		err = ErrTooLarge
	}
	if err != nil {
		return view, r.errorAt(r.lineAt(0)-countLineEnds(value), err)
	}
	return view, nil
}

func (r *Reader) atBracket() bool {
	kind := r.decoder.PeekKind()
	return kind == ']' || kind == '[' && r.decoder.StackDepth() == 0
}

func (r *Reader) errorAt(line int64, cause error) error {
	return fmt.Errorf("event %d, line %d: %w", r.events, line, cause)
}

func (r *Reader) explain(err error) error {
	unread := r.decoder.UnreadBuffer()
	start := r.lineAt(len(unread) - len(bytes.TrimLeft(unread, ", \t\r\n")))
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, ErrTooLarge):
		return r.errorAt(start, ErrTooLarge)
	case !isSyntax:
		return cmp.Or(errors.Unwrap(err), err) // the input's own error, without the decoder's prefix
	case strings.Count(string(syntax.JSONPointer), "/") > event.MaxDepth:
		return r.errorAt(start, fmt.Errorf("nested deeper than the limit of %d", event.MaxDepth))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return r.errorAt(start, errors.New("not JSON: "+jsonfault.Unfinished))
	}
	at := min(max(int(syntax.ByteOffset-r.decoder.InputOffset()), 0), len(unread))
	cause := jsonfault.Cause(unread, at)
	// A line that is cut short is noticed only on the next one.
	if noticed := r.lineAt(at); noticed > start {
		return r.errorAt(start, fmt.Errorf("not JSON on line %d: %s", noticed, cause))
	}
	return r.errorAt(start, errors.New("not JSON: "+cause))
}

// lineAt finds the line at some distance past the last token read.
func (r *Reader) lineAt(distance int) int64 {
	return 1 + r.input.lineEnds - countLineEnds(r.decoder.UnreadBuffer()[distance:])
}

func countLineEnds(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }
