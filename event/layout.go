package event

import (
	"bytes"
	"fmt"
	"slices"
)

// A field is one of an event's ten keys, numbered in the order they are sent.
type field int

const (
	fieldID field = iota
	fieldJobID
	fieldQueue
	fieldType
	fieldPriority
	fieldTimestamp
	fieldProcessingTime
	fieldError
	fieldPayload
	fieldMetadata
	fieldCount
)

var keys = [fieldCount]string{
	"event_id", "job_id", "queue_name", "event_type", "priority",
	"timestamp", "processing_time_ms", "error", "payload", "metadata",
}

// Keys lists the ten keys of an event's JSON, in the order they are sent.
func Keys() []string { return slices.Clone(keys[:]) }

// prefixes holds the JSON that comes before each field's value.
var prefixes = func() (prefixes [fieldCount]string) {
	before := "{"
	for f, key := range keys {
		prefixes[f], before = before+`"`+key+`":`, ","
	}
	return prefixes
}()

func (f field) String() string { return keys[f] }

// A layout is the values of the ten fields, ready to be joined.
type layout [fieldCount]Value

// ends says where each value ends in the joined JSON.
func (l *layout) ends() (ends [fieldCount]int32) {
	size := 0
	for f, value := range l {
		size += len(prefixes[f]) + len(value)
		ends[f] = int32(size)
	}
	return ends
}

func (l *layout) size() int {
	size := len("}")
	for f, value := range l {
		size += len(prefixes[f]) + len(value)
	}
	return size
}

func (l *layout) join() []byte {
	return append(l.appendFields(make([]byte, 0, l.size()), fieldCount), '}')
}

// appendFields appends the JSON up to a field.
func (l *layout) appendFields(dst []byte, end field) []byte {
	for f, value := range l[:end] {
		dst = append(append(dst, prefixes[f]...), value...)
	}
	return dst
}

// equals reports whether join would give data. A value that is still in its
// place in data compares by address, so a large payload costs nothing here.
func (l *layout) equals(data []byte) bool {
	if len(data) != l.size() {
		return false
	}
	for f, value := range l {
		prefix, end := prefixes[f], len(prefixes[f])+len(value)
		if string(data[:len(prefix)]) != prefix || !bytes.Equal(data[len(prefix):end], value) {
			return false
		}
		data = data[end:]
	}
	return data[0] == '}'
}

// truncatedRoom is more than limitPayload can add to an event.
const truncatedRoom = 96

// limitPayload replaces a payload of more than limit bytes with a note.
func (l *layout) limitPayload(limit int) {
	if payload := l[fieldPayload]; !payload.IsNull() && len(payload) > limit {
		l.setMetadata(TruncationNote(len(payload), limit))
		l[fieldPayload] = null
	}
}

// setMetadata puts a key last in the metadata, in place of any with its name.
func (l *layout) setMetadata(name, text string) {
	metadata := make([]byte, 0, len(l[fieldMetadata])+len(name)+len(text)+len(`,"":""`))
	metadata = l.appendMetadata(metadata, func(key []byte) bool { return string(key) != name })
	metadata = append(appendString(appendComma(metadata), name), ':')
	l[fieldMetadata] = append(appendString(metadata, text), '}')
}

// appendMetadata appends the metadata with the keys that pass keep, and leaves the object open.
func (l *layout) appendMetadata(dst []byte, keep func(key []byte) bool) []byte {
	dst = append(dst, '{')
	l[fieldMetadata].each(func(key, value token, _ int) bool {
		if keep(key.Text()) {
			dst = append(append(append(appendComma(dst), key.Value...), ':'), value.Value...)
		}
		return true
	})
	return dst
}

// checkSize also counts the note that may take the place of a small payload,
// so that every View, whatever was done to it, can be stored and read again.
func (l *layout) checkSize() error {
	size := l.size()
	if payload := l[fieldPayload]; !payload.IsNull() {
		size += max(0, truncatedRoom-len(payload))
	}
	if size > MaxSize {
		return tooLarge(size)
	}
	return nil
}

func tooLarge(size int) error {
	return fmt.Errorf("the event takes %d bytes, over the limit of %d KiB", size, MaxSize>>10)
}

// Metadata keys that say what was left out of an event.
const (
	PayloadTruncatedKey = "payload_truncated"
	// TruncatedKey marks the event of a dead letter that had no room for its metadata.
	TruncatedKey = "event_truncated"
)

// TruncationNote returns the metadata entry that stands for a payload over the limit,
// for a publisher that knows a payload's size without reading it.
func TruncationNote(size, limit int) (key, value string) {
	return PayloadTruncatedKey, fmt.Sprintf("Payload size %d exceeded limit %d", size, limit)
}
