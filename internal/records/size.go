package records

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/jethook/jethook/internal/broker/jsapi"
	"github.com/jethook/jethook/kvconfig"
)

const (
	// Overhead is the most that a record adds to its event, a response body aside.
	Overhead = 16 << 10
	// headerRoom is for a message's subject and headers, which count against its size.
	headerRoom = 512
	// longestError bounds the text of an error in a record.
	longestError = 2048
)

// Clip cuts text to at most limit bytes, between characters.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}

// clipToFit returns the longest start of text that fits, or else "".
func clipToFit(text string, fits func(text string) bool) string {
	if fits(text) {
		return text
	}
	return Clip(text, sort.Search(len(text), func(length int) bool { return !fits(Clip(text, length+1)) }))
}

// storeWithin calls store with the size that a message may have, and again with
// the stream's own max_msg_size if the stream refuses it as too large.
func (s *Store) storeWithin(ctx context.Context, stream jsapi.Stream, store func(limit int) error) error {
	limit := int(s.js.Conn().MaxPayload()) - headerRoom
	refusal := store(limit)
	if jsapi.Code(refusal) != jsapi.CodeTooLarge {
		return refusal
	}
	info, err := stream.Info(ctx)
	if err != nil || info.Config.MaxMsgSize <= 0 {
		return errors.Join(refusal, err)
	}
	return store(min(limit, int(info.Config.MaxMsgSize)-headerRoom))
}

// valueLimit is the size that a record in the state bucket may have.
func (s *Store) valueLimit() int { return jsapi.LargestEncoded(s.js.Conn()) - 2<<10 }

// CheckState says why a state could not be stored. Nothing in a state can be cut
// without misjudging events, so the revision that made it too large must be rejected.
func (s *Store) CheckState(state State) error {
	// A later document with the same filter, such as the one that ends a pause, has to fit too.
	state.Document = nil
	if len(state.Timeline) > 1 && len(encode(state, nil)) > s.valueLimit()-kvconfig.MaxDocumentSize-Overhead {
		return fmt.Errorf("unread events still need %d earlier filters, and there is no room to store another; "+
			"put it again when the backlog has gone", len(state.Timeline)-1)
	}
	return nil
}

// within returns statistics that fit in limit. Without the handover, the next
// owner starts as after a crash.
func (stats Stats) within(limit int) Stats {
	stats.LastError, stats.RejectedEndpoint = Clip(stats.LastError, longestError), Clip(stats.RejectedEndpoint, longestError)
	stats.ConfigError, stats.StorageError = Clip(stats.ConfigError, longestError), Clip(stats.StorageError, longestError)
	if len(stats.Handover.Finished) > 0 && len(encode(stats, nil)) > limit {
		stats.Handover.Finished = nil
	}
	if len(stats.Handover.Received) > 0 && len(encode(stats, nil)) > limit {
		stats.Handover.Received, stats.Handover.Accounted = nil, 0
	}
	return stats
}
