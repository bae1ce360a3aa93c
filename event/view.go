package event

import (
	"bytes"
	"slices"
	"strconv"
	"time"
)

// A View is a valid event as the JSON that receivers get, and where its fields
// are in it. It never changes, and is cheap to copy. The zero View has no JSON
// and empty fields.
type View struct{ parts *parts }

type parts struct {
	json []byte
	// names is the id, job id and queue, in a string of their own so that
	// keeping one of them does not keep a large payload in memory.
	names    string
	kind     Type
	priority Priority
	jobIDEnd int32
	ends     [fieldCount]int32
}

var noParts parts

func (v View) get() *parts {
	if v.parts == nil {
		return &noParts
	}
	return v.parts
}

// JSON is the event's body. Do not change it. Reading it gives the same bytes.
func (v View) JSON() []byte { return v.get().json }

// ID is the event's UUID, in lower case with hyphens.
func (v View) ID() string { return v.get().names[:min(idLength, len(v.get().names))] }

// JobID is the job's id, which may be any text.
func (v View) JobID() string { return v.get().names[len(v.ID()):v.get().jobIDEnd] }

// Queue is the name of the job's queue.
func (v View) Queue() string { return v.get().names[v.get().jobIDEnd:] }

// Type says what happened to the job.
func (v View) Type() Type { return v.get().kind }

// Priority is the job's priority.
func (v View) Priority() Priority { return v.get().priority }

// Timestamp is the time of the event, in UTC.
func (v View) Timestamp() time.Time {
	var at time.Time
	_ = at.UnmarshalText(v.value(fieldTimestamp).Text()) // fails only for the zero View
	return at
}

// ProcessingTimeMS is how long the job ran, if the event says.
func (v View) ProcessingTimeMS() (milliseconds int64, known bool) {
	return v.value(fieldProcessingTime).count()
}

// Metadata looks up one key of the event's metadata.
func (v View) Metadata(key string) (value string, found bool) {
	member := v.value(fieldMetadata).Child(key)
	return string(member.Text()), member != nil
}

// HasPayload reports whether the payload is other than null.
func (v View) HasPayload() bool { return !v.value(fieldPayload).IsNull() }

// Field is the JSON under one of the ten keys, such as "payload", and nil for
// any other key.
func (v View) Field(key string) Value {
	index := slices.Index(keys[:], key)
	if index < 0 {
		return nil
	}
	return v.value(field(index))
}

func (v View) value(f field) Value {
	if v.parts == nil {
		return nil
	}
	start, end := len(prefixes[f]), v.parts.ends[f]
	if f > 0 {
		start += int(v.parts.ends[f-1])
	}
	return v.parts.json[start:end:end]
}

// WithoutPayload is the event with a null payload. It copies nothing when the
// payload is null already.
func (v View) WithoutPayload() View {
	if !v.HasPayload() {
		return v
	}
	values := v.layout()
	values[fieldPayload] = null
	return v.with(&values)
}

// LimitPayload replaces a payload of more than limit bytes with null, and says
// so under the metadata key payload_truncated. A limit of 0 admits no payload.
func (v View) LimitPayload(limit int) View {
	if !v.HasPayload() || len(v.value(fieldPayload)) <= limit {
		return v
	}
	values := v.layout()
	values.limitPayload(limit)
	return v.with(&values)
}

// AppendRedacted appends the event's JSON without what its publisher wrote for
// operators. The error is null. The metadata has only the given keys, and the notes
// that say what was truncated or repaired.
func (v View) AppendRedacted(dst []byte, keep ...string) []byte {
	values := v.layout()
	values[fieldError] = null
	dst = append(values.appendFields(dst, fieldMetadata), prefixes[fieldMetadata]...)
	dst = values.appendMetadata(dst, func(key []byte) bool {
		name := string(key)
		return slices.Contains(keep, name) || name == PayloadTruncatedKey || name == TruncatedKey || name == RepairedKey
	})
	return append(dst, "}}"...)
}

func (v View) layout() (values layout) {
	for f := range fieldCount {
		values[f] = v.value(f)
	}
	return values
}

func (v View) with(values *layout) View {
	changed := *v.parts
	changed.json, changed.ends = values.join(), values.ends()
	return View{&changed}
}

// Event decodes the event. The result shares nothing that can be changed. Its
// Payload is nil for null, and its Metadata is never nil.
func (v View) Event() Event {
	if v.parts == nil {
		return Event{}
	}
	e := Event{
		ID:        v.ID(),
		JobID:     v.JobID(),
		Queue:     v.Queue(),
		Type:      v.Type(),
		Priority:  v.Priority(),
		Timestamp: v.Timestamp(),
		Error:     decodeError(v.value(fieldError)),
		Metadata:  map[string]string{},
	}
	if elapsed, known := v.ProcessingTimeMS(); known {
		e.ProcessingTimeMS = &elapsed
	}
	if v.HasPayload() {
		e.Payload = bytes.Clone([]byte(v.value(fieldPayload)))
	}
	v.value(fieldMetadata).each(func(key, value token, _ int) bool {
		e.Metadata[string(key.Text())] = string(value.Text())
		return true
	})
	return e
}

func decodeError(object Value) *Error {
	if object.IsNull() {
		return nil
	}
	decoded := &Error{
		Message: string(object.Child("message").Text()),
		Type:    object.Child("error_type").optionalText(),
		Details: object.Child("details").optionalText(),
	}
	if attempt, known := object.Child("retry_attempt").count(); known {
		decoded.RetryAttempt = new(int(attempt))
	}
	return decoded
}

func (v Value) optionalText() *string {
	if v.IsNull() {
		return nil
	}
	return new(string(v.Text()))
}

func (v Value) count() (count int64, known bool) {
	if v.IsNull() {
		return 0, false
	}
	count, err := strconv.ParseInt(string(v), 10, 64)
	return count, err == nil
}
