package web

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jethook/jethook/internal/input/textfile"
)

const smallBody = 16 << 10

func bodyTooLong(w http.ResponseWriter, limit int64) error {
	w.Header().Set("Connection", "close")
	return refuse(http.StatusRequestEntityTooLarge, "the limit is %d KiB for the body of this request", limit>>10)
}

// bodySize returns the most that a body can hold, and refuses one that is known
// to be too long. It reads the start of a chunked body, so that clients which
// send small ones that way are not each charged the limit.
func bodySize(w http.ResponseWriter, r *request, limit int64) (int64, error) {
	if r.ContentLength > limit {
		return 0, bodyTooLong(w, limit)
	}
	if r.ContentLength >= 0 {
		return r.ContentLength, nil
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout)) // see readBody
	buffered := bufio.NewReaderSize(r.Body, smallBody)
	r.Body = io.NopCloser(buffered)
	if start, err := buffered.Peek(smallBody); errors.Is(err, io.EOF) {
		return int64(len(start)), nil
	}
	return limit, nil
}

func readBody(w http.ResponseWriter, r *request, limit int64) ([]byte, error) {
	// Only a writer that has no client, such as a recorder, lacks deadlines.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(transferTimeout))
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, limit)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		return nil, bodyTooLong(w, limit)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "read the body: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{})
	return textfile.Decode(body.Bytes())
}

// readJSON is strict: a mistyped key must not widen what a request selects.
func readJSON[Body any](w http.ResponseWriter, r *request, limit int64) (Body, error) {
	var value Body
	body, err := readBody(w, r, limit)
	if err != nil || len(body) == 0 {
		return value, err
	}
	if err := json.Unmarshal(body, &value, json.RejectUnknownMembers(true)); err != nil {
		return value, refuse(http.StatusBadRequest, "%s", describeJSONFault(err))
	}
	return value, nil
}

// describeJSONFault says where a body is wrong without quoting it, as it may hold secrets.
func describeJSONFault(err error) string {
	if fault, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return fmt.Sprintf("the body has an unknown key at %q", fault.JSONPointer)
		}
		return fmt.Sprintf("the body has the wrong kind of value at %q", fault.JSONPointer)
	}
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("the body is not valid JSON at byte %d", fault.ByteOffset)
	}
	return "the body is not valid JSON"
}

// refuseBody is for requests that take their conditions in the query. Conditions
// in a body would be ignored, and the request would select too much.
func refuseBody(r *request) error {
	if r.ContentLength != 0 {
		return refuse(http.StatusBadRequest, "this request takes its parameters in the query, and no body")
	}
	return nil
}
