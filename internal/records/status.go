package records

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jethook/jethook/kvconfig"
)

// A Condition is what a webhook is doing, in one word.
type Condition string

// The conditions of a webhook.
const (
	Active   Condition = "active"
	Paused   Condition = "paused"
	Disabled Condition = "disabled"
	Down     Condition = "down"
	Gone     Condition = "gone"
	Invalid  Condition = "invalid"
)

// Conditions lists every condition.
var Conditions = []Condition{Active, Paused, Disabled, Down, Gone, Invalid}

// A Blocker is what keeps a webhook from taking or sending more.
type Blocker string

// The blockers.
const (
	ByPendingLimit Blocker = "pending_limit"
	ByRateLimit    Blocker = "rate_limit" // the document's, or throttling after a 429
	ByPause        Blocker = "pause"      // an operator's, or a Retry-After
	ByStorage      Blocker = "storage"
)

// Blockers lists every blocker.
var Blockers = []Blocker{ByPendingLimit, ByRateLimit, ByPause, ByStorage}

// Status is a webhook's statistics and state, as users see them. It holds
// no secret.
type Status struct {
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	State Condition `json:"state"`
	// Node is the owner. Empty: no node serves the webhook.
	Node string `json:"node"`
	// Revision is the revision of the document in force.
	Revision uint64 `json:"revision"`
	// ConfigError says which revision was rejected and why, or what keeps the
	// document in force from running.
	ConfigError string `json:"config_error"`
	// StorageError says what the owner cannot store or read at present.
	StorageError string     `json:"storage_error"`
	DownSince    *time.Time `json:"down_since"`
	// HeldUntil is the end of a Retry-After.
	HeldUntil *time.Time `json:"held_until"`
	// FailingSince is the first failed attempt since the last success, and LastError the latest failure.
	FailingSince *time.Time `json:"failing_since"`
	LastError    string     `json:"last_error"`
	// RecentSuccessRate is the share of the last five minutes' attempts that succeeded. It is nil when there were none.
	RecentSuccessRate *float64 `json:"recent_success_rate"`
	BlockedBy         Blocker  `json:"blocked_by"`
	// Concerns lists what an operator should act on, and Attention their messages. Metrics leave both out.
	Concerns  []Concern `json:"-"`
	Attention []string  `json:"attention"`
	// OverflowFull says that the overflow queue may not grow, and ServesCustomers that
	// the destinations are tenants or callback URLs. Both are for Attention and metrics.
	OverflowFull    bool `json:"-"`
	ServesCustomers bool `json:"-"`
	// These are as in Stats, for Attention and metrics.
	RejectedEndpoints int `json:"-"`
	rejectedEndpoint  string

	// Pending counts deliveries taken from the stream and not finished, and
	// Backlog the events not taken yet. Overflow counts those in the overflow queue.
	Overflow           uint64  `json:"overflow"`
	Pending            int     `json:"pending"`
	Backlog            uint64  `json:"backlog"`
	OldestAgeSecs      float64 `json:"oldest_age_secs"`
	DeadLetters        uint64  `json:"dead_letters"`
	DeadLettersEvicted uint64  `json:"dead_letters_evicted"`

	TotalAttempts        uint64 `json:"total_attempts"`
	FailedAttempts       uint64 `json:"failed_attempts"`
	SuccessfulDeliveries uint64 `json:"successful_deliveries"`
	FailedDeliveries     uint64 `json:"failed_deliveries"`
	// SuccessRate is the share of finished deliveries that succeeded, from 0 to 1.
	SuccessRate       float64    `json:"success_rate"`
	AvgResponseTimeMS float64    `json:"avg_response_time_ms"`
	LastSuccessAt     *time.Time `json:"last_success_at"`
	LastFailureAt     *time.Time `json:"last_failure_at"`
	DroppedEvents     uint64     `json:"dropped_events"`
	// SkippedEvents counts those that `hook skip` discarded, and those of erased tenants.
	SkippedEvents uint64 `json:"skipped_events"`
	// FilterErrors counts the events on which `filter.when` failed.
	FilterErrors uint64 `json:"filter_errors"`
	// DigestedEvents counts those that a digest counted for a summary, and did not send.
	DigestedEvents uint64 `json:"digested_events,omitempty"`
}

// Describe works out a status from a webhook's records and its document in
// force, nil when it has none. It leaves the counts of dead letters at 0.
func Describe(id string, webhook *kvconfig.Webhook, state *State, stats *Stats, now time.Time) Status {
	counters, health := stats.Counters, stats.Health
	if health.Revision != state.Revision {
		health = Health{}
	}
	status := Status{
		ID:                   id,
		Name:                 id,
		State:                condition(webhook, stats.ConfigError, health),
		Node:                 state.Owner,
		Revision:             state.Revision,
		ConfigError:          cmp.Or(state.Rejection, stats.ConfigError),
		StorageError:         stats.StorageError,
		DownSince:            Optional(health.DownSince),
		Pending:              stats.Pending,
		Backlog:              stats.Backlog,
		TotalAttempts:        counters.TotalAttempts,
		FailedAttempts:       counters.FailedAttempts,
		SuccessfulDeliveries: counters.SuccessfulDeliveries,
		FailedDeliveries:     counters.FailedDeliveries,
		SuccessRate:          ratio(float64(counters.SuccessfulDeliveries), counters.SuccessfulDeliveries+counters.FailedDeliveries),
		AvgResponseTimeMS:    ratio(counters.ResponseSeconds*1000, counters.TotalAttempts),
		LastSuccessAt:        Optional(counters.LastSuccessAt),
		LastFailureAt:        Optional(counters.LastFailureAt),
		DroppedEvents:        counters.DroppedEvents,
		FilterErrors:         counters.FilterErrors,
		DigestedEvents:       counters.DigestedEvents,
		SkippedEvents:        counters.SkippedEvents,
		Overflow:             stats.Overflow,
		OverflowFull:         stats.OverflowFull,
		LastError:            stats.LastError,
		RecentSuccessRate:    stats.Recent.SuccessRate(now),
		BlockedBy:            stats.BlockedBy,
		RejectedEndpoints:    stats.RejectedEndpoints,
		rejectedEndpoint:     stats.RejectedEndpoint,
	}
	if stats.Health.Revision == state.Revision {
		status.FailingSince = Optional(stats.FailingSince)
		status.ForgetOldFailures(now)
	}
	if webhook != nil {
		status.Name, status.ServesCustomers = cmp.Or(webhook.Name, id), webhook.HasManyDestinations()
	}
	if health.HeldUntil.After(now) {
		status.HeldUntil = Optional(health.HeldUntil)
	}
	if !stats.Oldest.IsZero() {
		status.OldestAgeSecs = max(0, now.Sub(stats.Oldest).Round(time.Millisecond).Seconds())
	}
	return status
}

// ForgetOldFailures clears FailingSince when nothing is left to try and the last
// failure is five minutes old. It then says nothing of the endpoint.
func (s *Status) ForgetOldFailures(now time.Time) {
	if s.Pending == 0 && (s.LastFailureAt == nil || now.Sub(*s.LastFailureAt) >= recentSpan) {
		s.FailingSince = nil
	}
}

// Rejection words the refusal of a revision.
func Rejection(revision uint64, cause error) string {
	return Clip(fmt.Sprintf("revision %d was rejected: %v", revision, cause), 8192)
}

func condition(webhook *kvconfig.Webhook, configError string, health Health) Condition {
	switch {
	case webhook == nil:
		return Invalid
	case !webhook.IsEnabled():
		return Disabled
	case configError != "":
		return Invalid
	case webhook.IsPaused():
		return Paused
	case health.Gone:
		return Gone
	case !health.DownSince.IsZero():
		return Down
	default:
		return Active
	}
}

func ratio(part float64, whole uint64) float64 {
	if whole == 0 {
		return 0
	}
	return part / float64(whole)
}

// Optional makes the zero time null in JSON.
func Optional(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
