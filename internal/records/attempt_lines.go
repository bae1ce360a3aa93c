package records

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// longestSharedLine keeps a line far below any limit on a message.
const longestSharedLine = 8 << 10

// An attemptLine is a line of the attempt log.
type attemptLine struct {
	Attempt
	// Also has the event id and the job id of each further event of the same
	// request whose attempt differs in nothing else.
	Also []string `json:"also,omitempty"`
}

// AttemptLines gathers attempts for LogAttempts. The events of one request share
// lines, which makes the log of a webhook with batches less than half as large.
type AttemptLines struct {
	Text []byte

	last      Attempt // of the last line, without its ids
	lastStart int
	shared    bool // the last line has Also
}

// Add appends an attempt.
func (l *AttemptLines) Add(attempt *Attempt) {
	l.last.EventID, l.last.JobID = attempt.EventID, attempt.JobID
	if attempt.Batch < 2 || *attempt != l.last || len(l.Text)-l.lastStart > longestSharedLine {
		l.last, l.lastStart, l.shared = *attempt, len(l.Text), false
		l.Text = attempt.AppendLine(l.Text)
		return
	}
	if l.shared {
		l.Text = append(l.Text[:len(l.Text)-len("]}\n")], ',')
	} else {
		l.Text, l.shared = append(l.Text[:len(l.Text)-len("}\n")], `,"also":[`...), true
	}
	l.Text = append(appendQuoted(append(appendQuoted(l.Text, attempt.EventID), ','), attempt.JobID), "]}\n"...)
}

// attempts yields one attempt for each event of the line.
func (line *attemptLine) attempts(yield func(Attempt) bool) {
	attempt := line.Attempt
	for ids := line.Also; yield(attempt) && len(ids) >= 2; ids = ids[2:] {
		attempt.EventID, attempt.JobID = ids[0], ids[1]
	}
}

// AppendLine appends the attempt as a line of JSON. It runs for every attempt,
// where encoding/json would cost a twentieth of the whole delivery.
func (a *Attempt) AppendLine(line []byte) []byte {
	text := func(key, value string) {
		if value != "" {
			line = appendQuoted(append(line, key...), value)
		}
	}
	number := func(key string, value int64) {
		if value != 0 {
			line = strconv.AppendInt(append(line, key...), value, 10)
		}
	}
	line = appendQuoted(append(line, `{"event_id":`...), a.EventID)
	text(`,"job_id":`, a.JobID)
	text(`,"destination":`, a.Destination)
	number(`,"attempt":`, int64(a.Number))
	if a.Replay {
		line = append(line, `,"replay":true`...)
	}
	number(`,"at_us":`, a.StartedMicros)
	number(`,"took_us":`, a.DurationMicros)
	text(`,"outcome":`, string(a.Outcome))
	text(`,"trace_id":`, a.TraceID)
	number(`,"batch":`, int64(a.Batch))
	text(`,"summary":`, a.Summary)
	number(`,"status_code":`, int64(a.StatusCode))
	text(`,"fault":`, a.Fault)
	text(`,"error":`, a.Error)
	text(`,"body":`, fitBody(a.Body, FullBatch))
	return append(line, "}\n"...)
}

// appendQuoted writes U+FFFD for bytes that are not UTF-8, which is all that
// the error it ignores reports.
func appendQuoted(line []byte, text string) []byte {
	line, _ = jsontext.AppendQuote(line, text)
	return line
}

// fitBody cuts a response body so that it fits in room when it is quoted, which
// can make a byte six.
func fitBody(body string, room int) string {
	if room = max(0, room); len(body) <= room/6 {
		return body
	}
	if body = Clip(body, room/2); len(appendQuoted(nil, body)) > room {
		return Clip(body, room/6)
	}
	return body
}
