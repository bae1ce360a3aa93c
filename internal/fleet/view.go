package fleet

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jethook/jethook/internal/records"
)

// A View is the fleet at one heartbeat. It never changes.
type View struct {
	// Nodes lists the live nodes, sorted by id.
	Nodes []records.Node
	// Term goes up when the lease has lapsed. Anything claimed in an earlier
	// term may have been taken since, and must be claimed again before use.
	Term uint64
	// Settled is false for five heartbeats after a failed one, while Nodes may lack
	// the living and list the dead. Webhooks should stay where they are until then.
	Settled bool

	self    string
	expires time.Time
	horizon uint64 // a node whose last heartbeat is older is dead; 0 while unknown
}

// Leased reports whether this node may start anything.
func (v *View) Leased(now time.Time) bool { return now.Before(v.expires) }

// LeasedIn reports whether what this node claimed in a term is certainly still its own.
func (v *View) LeasedIn(term uint64, now time.Time) bool { return v.Term == term && v.Leased(now) }

// Outdated reports whether a node of 0.1.0 is in the fleet.
func (v *View) Outdated() bool {
	return slices.ContainsFunc(v.Nodes, func(node records.Node) bool { return node.Protocol < records.Protocol })
}

// Mine reports whether a webhook that uses these secrets belongs on this node.
func (v *View) Mine(webhook string, secrets []string) bool {
	if v.Outdated() {
		secrets = nil // all nodes must agree, and 0.1.0 does not mind secrets
	}
	return Owner(v.Nodes, webhook, secrets) == v.self
}

// PlacesLike reports whether two views put every webhook on the same node.
func (v *View) PlacesLike(other *View) bool {
	return v.Term == other.Term && v.Settled == other.Settled && slices.EqualFunc(v.Nodes, other.Nodes, func(a, b records.Node) bool {
		return a.ID == b.ID && a.Leaving == b.Leaving && slices.Equal(a.MissingSecrets, b.MissingSecrets)
	})
}

// Owner picks a webhook's node by rendezvous hashing, so that a node that joins
// or leaves moves only its own share. Nodes that have all its secrets come first.
func Owner(nodes []records.Node, webhook string, secrets []string) (owner string) {
	var highest uint64
	for _, node := range nodes {
		sum := sha256.Sum256([]byte(node.ID + "\x00" + webhook))
		score := binary.BigEndian.Uint64(sum[:]) >> 1
		if !slices.ContainsFunc(secrets, func(name string) bool { return slices.Contains(node.MissingSecrets, name) }) {
			score |= 1 << 63
		}
		if !node.Leaving && score >= highest {
			owner, highest = node.ID, score
		}
	}
	return owner
}
