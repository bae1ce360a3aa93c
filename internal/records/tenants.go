package records

import (
	"bytes"
	"context"
	"hash/crc32"
	"iter"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jethook/jethook/kvconfig"
)

// attemptShards is the number of subjects over which the attempts of a webhook's
// tenants are spread, so that reading one tenant's skips the other 31. A subject
// for each tenant would cost a write for each attempt. Stored subjects depend on it.
const attemptShards = 32

func attemptShard(escapedTenant []byte) string {
	return strconv.Itoa(int(crc32.ChecksumIEEE(escapedTenant) % attemptShards))
}

// destinationField starts a destination in a line of the attempt log. Inside a
// string its quotes would be escaped.
const destinationField = `"destination":"`

// shardLines yields the lines of the attempt log by shard, which is "" for those
// without a destination. Each shard's lines are valid until the next.
func shardLines(lines []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		// The search stops at each occurrence of its first byte, and lines are full of quotes.
		if !bytes.Contains(lines, []byte(destinationField[len(`"desti`):])) {
			yield("", lines)
			return
		}
		shards := map[string][][]byte{}
		for line := range bytes.Lines(lines) {
			shard := ""
			if _, destination, found := bytes.Cut(line, []byte(destinationField)); found {
				shard = attemptShard(destination[:bytes.IndexAny(destination, `."`)])
			}
			shards[shard] = append(shards[shard], line)
		}
		var joined []byte
		for shard, lines := range shards {
			joined = joined[:0]
			for _, line := range lines {
				joined = append(joined, line...)
			}
			if !yield(shard, joined) {
				return
			}
		}
	}
}

// CustomerToken stands for a destination's tenant in the subject of a dead letter,
// or else for the destination, which is then a callback's origin.
func CustomerToken(destination string) string {
	if tenant, _, ok := kvconfig.ParseDestination(destination); ok {
		return Token(tenant)
	}
	return Token(destination)
}

// CountTenantLetters counts the dead letters of a webhook's tenants, by the Token
// of each. Unless tenant is empty, it counts only that one's.
func (s *Store) CountTenantLetters(ctx context.Context, id, tenant string) (map[string]uint64, error) {
	filter, prefix := "*", s.namespace.Subject("dead", Token(id), "")
	if tenant != "" {
		filter = Token(tenant)
	}
	subjects, err := s.dead.Subjects(ctx, prefix+filter)
	counts := make(map[string]uint64, len(subjects))
	for subject, count := range subjects {
		counts[subject[len(prefix):]] = count
	}
	return counts, err
}

// EraseTenantLetters removes all of one tenant's dead letters, and counts them.
func (s *Store) EraseTenantLetters(ctx context.Context, id, tenant string) (uint64, error) {
	return s.dead.Purge(ctx, jetstream.StreamPurgeRequest{Subject: s.namespace.Subject("dead", Token(id), Token(tenant))})
}
