package template

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jethook/jethook/event"
)

// ParseBatch compiles the JSON template that wraps a batch. Its placeholders
// are {{batch.events}} and {{batch.count}}.
func ParseBatch(source string) (*Template, error) { return JSON.parse(source, batchPath) }

func batchPath(text string) (selector, error) {
	switch text {
	case "batch.events":
		return selector{compute: func(values scope) event.Value { return values.batch }}, nil
	case "batch.count":
		return selector{compute: func(values scope) event.Value { return strconv.AppendInt(nil, int64(values.count), 10) }}, nil
	}
	return selector{}, unknownPath(text, "a batch has batch.events and batch.count; shape each event with payload_template")
}

// A Batch joins events into one body.
type Batch struct {
	// Item renders each event as JSON. When it is nil, events go in as they are. So does
	// the summary of a digest that was turned off, whose count Item would lose.
	Item *Template
	// Lines puts each event on a line of its own, in place of a JSON array.
	Lines bool
	// Wrapper comes from [ParseBatch], and takes the array. It may be nil.
	Wrapper *Template
	// MaxBytes bounds a body of two events or more.
	MaxBytes int
}

// AppendRender appends the body for events, in their order. After an error it
// returns dst as it was.
func (b *Batch) AppendRender(dst []byte, events []event.View) (result []byte, err error) {
	if b.Wrapper == nil {
		result, err = b.appendEvents(dst, events)
	} else if result, err = b.appendEvents(nil, events); err == nil {
		result, err = b.Wrapper.fill(slices.Grow(dst, len(result)+len(b.Wrapper.tail)), scope{batch: result, count: len(events)})
	}
	if err == nil {
		err = b.checkSize(len(result)-len(dst), len(events))
	}
	if err != nil {
		return dst, err
	}
	return result, nil
}

func (b *Batch) appendEvents(dst []byte, events []event.View) (_ []byte, err error) {
	start, size := len(dst), len("[]")
	for i := range events {
		size += len(events[i].JSON()) + 1
	}
	dst = slices.Grow(dst, min(size, b.MaxBytes))
	separator := byte('\n')
	if !b.Lines {
		dst, separator = append(dst, '['), ','
	}
	for i := range events {
		if b.Item == nil || events[i].Type().IsSummary() {
			dst = append(dst, events[i].JSON()...)
		} else if dst, err = b.Item.AppendRender(dst, events[i]); err != nil {
			return nil, err
		}
		dst = append(dst, separator)
		if err := b.checkSize(len(dst)-start, len(events)); err != nil {
			return nil, err
		}
	}
	if !b.Lines {
		dst[len(dst)-1] = ']'
	}
	return dst, nil
}

func (b *Batch) checkSize(size, events int) error {
	if size > b.MaxBytes && events > 1 {
		return fmt.Errorf("%d events make a body of more than %d bytes", events, b.MaxBytes)
	}
	return nil
}
