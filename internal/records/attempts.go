package records

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

// A Response is what came of one attempt.
type Response struct {
	// StatusCode is 0 when there was no response.
	StatusCode int `json:"status_code,omitempty"`
	// Fault is the kind of failure, and Error its description. Both are empty on success.
	Fault string `json:"fault,omitempty"`
	Error string `json:"error,omitempty"`
	Body  string `json:"body,omitempty"`
}

// An Outcome is what became of a delivery after an attempt.
type Outcome string

// The outcomes of an attempt.
const (
	Delivered Outcome = "delivered"
	Retrying  Outcome = "waiting"
	Dead      Outcome = "dead"
	// Counted is no attempt: a digest has counted the event for a summary.
	Counted Outcome = "counted"
)

// An Attempt is one request for one event, as the attempt log has it.
type Attempt struct {
	EventID string `json:"event_id"`
	JobID   string `json:"job_id"`
	// Destination is set for a webhook that has many.
	Destination string `json:"destination,omitempty"`
	Number      int    `json:"attempt"`
	Replay      bool   `json:"replay,omitempty"`
	// StartedMicros is a Unix time.
	StartedMicros  int64   `json:"at_us"`
	DurationMicros int64   `json:"took_us"`
	Outcome        Outcome `json:"outcome"`
	TraceID        string  `json:"trace_id,omitempty"`
	// Batch is how many events the request carried, or 0 for a webhook without batches.
	Batch int `json:"batch,omitempty"`
	// Summary is the event id of the summary that covers a Counted event.
	Summary string `json:"summary,omitempty"`
	Response
}

// Started is when the attempt began.
func (a *Attempt) Started() time.Time { return time.UnixMicro(a.StartedMicros) }

// Duration is how long the attempt took.
func (a *Attempt) Duration() time.Duration { return time.Duration(a.DurationMicros) * time.Microsecond }

// FullBatch is the size at which lines should be stored without waiting for more.
const FullBatch = 128 << 10

// FullShardedBatch is FullBatch for attempts with a destination, which take several writes.
const FullShardedBatch = 8 * FullBatch

type batchHead struct {
	Webhook string `json:"webhook"`
	Node    string `json:"node"`
}

func (s *Store) attemptSubjects(search Search) []string {
	return s.searchSubjects("attempts", search, attemptShard([]byte(kvconfig.EscapeTenant(search.Tenant))))
}

// LogAttempts stores lines that AttemptLines made, as one message for each shard if they fit.
func (s *Store) LogAttempts(ctx context.Context, id, node string, lines []byte) error {
	message := bytes.NewBuffer(encode(batchHead{id, node}, nil))
	for shard, lines := range shardLines(lines) {
		subject := strings.TrimSuffix(s.namespace.Subject("attempts", Token(id), shard), ".")
		if err := s.storeLines(ctx, subject, message, lines); err != nil {
			return fmt.Errorf("store the attempt log: %w", err)
		}
	}
	return nil
}

// storeLines takes a message that holds only its head, and leaves it so.
func (s *Store) storeLines(ctx context.Context, subject string, message *bytes.Buffer, lines []byte) error {
	head := message.Len()
	return s.storeWithin(ctx, s.attempts, func(limit int) error {
		for len(lines) > 0 {
			batch, rest := splitLines(lines, limit-head)
			message.Write(batch)
			_, err := s.publish(ctx, subject, message.Bytes())
			if message.Truncate(head); err != nil {
				return err
			}
			lines = rest
		}
		return nil
	})
}

// splitLines takes as many whole lines as fit in limit. A line that is too long
// by itself is taken apart if it is shared, or else loses the end of its response.
func splitLines(lines []byte, limit int) (batch, rest []byte) {
	if end := bytes.LastIndexByte(lines[:min(len(lines), max(limit, 0))], '\n') + 1; end > 0 {
		return lines[:end], lines[end:]
	}
	line, rest, _ := bytes.Cut(lines, []byte("\n"))
	var decoded attemptLine
	_ = unmarshal(line, &decoded) // AttemptLines wrote it
	if decoded.Also != nil {
		var apart []byte
		for attempt := range decoded.attempts {
			apart = attempt.AppendLine(apart)
		}
		return splitLines(append(apart, rest...), limit)
	}
	attempt := decoded.Attempt
	attempt.Error = Clip(attempt.Error, shortBody)
	attempt.Body = clipToFit(attempt.Body, func(start string) bool {
		attempt.Body = start
		return len(attempt.AppendLine(nil)) <= limit
	})
	return attempt.AppendLine(nil), rest
}

// HasAttempts reports whether the log has any of a webhook, which may have been removed.
func (s *Store) HasAttempts(ctx context.Context, id string) (bool, error) {
	return hasMessages(ctx, s.attempts, s.attemptSubjects(Search{Webhook: id}))
}

// AttemptBounds returns the sequences between which a search can find batches.
func (s *Store) AttemptBounds(ctx context.Context, search Search) (Bounds, error) {
	return bounds(ctx, s.attempts, s.attemptSubjects(search), search)
}

// A Batch is about a second's attempts of one webhook, in the order they ended.
type Batch struct {
	Webhook, Node string
	// Sequence is the batch's place in the log, for Search.After.
	Sequence uint64
	// Time is when the batch was stored.
	Time   time.Time
	lines  []byte
	wanted func(line []byte) bool
}

// Size is about how many bytes the batch takes in memory.
func (b Batch) Size() int { return len(b.lines) }

// Attempts decodes the batch's attempts that its search mentions.
func (b Batch) Attempts() iter.Seq2[Attempt, error] {
	return func(yield func(Attempt, error) bool) {
		for line := range bytes.Lines(b.lines) {
			if !b.wanted(line) {
				continue
			}
			var decoded attemptLine
			if err := unmarshal(line, &decoded); err != nil {
				if !yield(Attempt{}, err) {
					return
				}
				continue
			}
			for attempt := range decoded.attempts {
				if (decoded.Also == nil || b.wanted(attempt.AppendLine(nil))) && !yield(attempt, nil) {
					return
				}
			}
		}
	}
}

// Batches reads the attempt log, oldest first.
func (s *Store) Batches(ctx context.Context, search Search) iter.Seq2[Batch, error] {
	wanted := search.mentioned()
	return find(ctx, s.attempts, s.attemptSubjects(search), search, func(message jsapi.Message) (Batch, error) {
		head, lines, err := decode[batchHead](message)
		return Batch{head.Webhook, head.Node, message.Sequence, message.Stored, lines, wanted}, err
	})
}
