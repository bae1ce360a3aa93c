package records

import (
	"fmt"
	"time"
)

// When a webhook needs attention.
const (
	failingTooLong = 30 * time.Second
	waitingTooLong = 5 * time.Minute
	// RecentLoss is how long drops, evictions, filter errors and malformed events need attention.
	RecentLoss = time.Hour
)

// A ConcernReason is a kind of Concern. It is a label of the metric jethook_attention,
// and deploy/alerts.yaml has a rule for each.
type ConcernReason string

// The reasons of one webhook.
const (
	ConcernDown         ConcernReason = "down"
	ConcernGone         ConcernReason = "gone"
	ConcernFailing      ConcernReason = "failing"
	ConcernRejected     ConcernReason = "rejected"
	ConcernStorage      ConcernReason = "storage_error"
	ConcernOverflowFull ConcernReason = "overflow_full"
	ConcernOldEvents    ConcernReason = "old_events"
	ConcernDropped      ConcernReason = "dropped_events"
	ConcernFilterErrors ConcernReason = "filter_errors"
	ConcernEvicted      ConcernReason = "evicted_dead_letters"
	ConcernDeadLetters  ConcernReason = "dead_letters"
	ConcernNoOwner      ConcernReason = "no_owner"
)

// The reasons of the whole deployment.
const (
	ConcernNoNode        ConcernReason = "no_node"
	ConcernMalformed     ConcernReason = "malformed_events"
	ConcernEventsRefused ConcernReason = "events_refused"
	// ConcernUnreadable is only in the metric, where it stands for the error of `status`.
	ConcernUnreadable ConcernReason = "unreadable"
)

// WebhookReasons and DeploymentReasons list every reason.
var (
	WebhookReasons = []ConcernReason{
		ConcernDown, ConcernGone, ConcernFailing, ConcernRejected, ConcernStorage, ConcernOverflowFull,
		ConcernOldEvents, ConcernDropped, ConcernFilterErrors, ConcernEvicted, ConcernDeadLetters, ConcernNoOwner,
	}
	DeploymentReasons = []ConcernReason{ConcernNoNode, ConcernMalformed, ConcernEventsRefused, ConcernUnreadable}
)

// A Concern is something that an operator should act on.
type Concern struct {
	// Webhook is empty for a concern of the whole deployment.
	Webhook string        `json:"webhook"`
	Reason  ConcernReason `json:"reason"`
	Message string        `json:"message"`
}

// noteConcerns fills in Concerns and Attention. It leaves out what an operator
// chose, such as a pause, and the failures of one customer's endpoint.
func (s *Status) noteConcerns(counters *Counters, evictedAt, now time.Time) {
	s.Attention = []string{}
	check := func(reason ConcernReason, holds bool, format string, args ...any) {
		if holds {
			message := fmt.Sprintf(format, args...)
			s.Concerns, s.Attention = append(s.Concerns, Concern{s.ID, reason, message}), append(s.Attention, message)
		}
	}
	held, own := s.State == Paused || s.State == Disabled, !s.ServesCustomers
	check(ConcernDown, s.State == Down, "%s", s.WhyNotSending())
	check(ConcernGone, s.State == Gone, "%s", s.WhyNotSending())
	if since := s.FailingSince; since != nil && s.State == Active {
		check(ConcernFailing, now.Sub(*since) >= failingTooLong, "every attempt has failed since %s: %s", since.Format(time.RFC3339), s.LastError)
	}
	check(ConcernRejected, s.ConfigError != "", "%s", s.ConfigError)
	check(ConcernRejected, !own && s.RejectedEndpoints > 0, "rejected endpoints: %d, such as %s; the log says why, and so does: dispatcher endpoint list %s TENANT",
		s.RejectedEndpoints, s.rejectedEndpoint, s.ID)
	check(ConcernStorage, s.StorageError != "", "storage fails: %s", s.StorageError)
	check(ConcernOverflowFull, !own && s.OverflowFull, "customers have filled the overflow queues, so events become dead letters; raise storage.overflow_bytes, or see: dispatcher dead list %s", s.ID)
	check(ConcernOverflowFull, own && s.OverflowFull, "its overflow queue is full, so events may be dropped; raise storage.overflow_bytes, or run: dispatcher hook skip %s", s.ID)
	check(ConcernOldEvents, !held && s.OldestAgeSecs > waitingTooLong.Seconds(), "its oldest event has waited for over 5 minutes")
	check(ConcernDropped, now.Sub(counters.LastDropAt) < RecentLoss, "it dropped events in the last hour, and %d in all", s.DroppedEvents)
	check(ConcernFilterErrors, now.Sub(counters.LastFilterErrorAt) < RecentLoss,
		"filter.when failed in the last hour, so events were not sent; the log says why; test a key that may be missing with has()")
	check(ConcernEvicted, own && now.Sub(evictedAt) < RecentLoss, "dead letters were evicted in the last hour, and %d in all", s.DeadLettersEvicted)
	check(ConcernDeadLetters, own && s.DeadLetters > 0, "dead letters: %d; see: dispatcher dead list %s", s.DeadLetters, s.ID)
	check(ConcernNoOwner, s.Node == "", "no node serves it at present")
}

// WhyNotSending says why a webhook sends nothing, and what ends that. It is empty for an active one.
func (s *Status) WhyNotSending() string {
	switch s.State {
	case Paused:
		return "it is paused; run: dispatcher hook resume " + s.ID
	case Disabled:
		return "it is disabled; run: dispatcher hook enable " + s.ID
	case Down:
		return "its endpoint is down; see why with: dispatcher hook test " + s.ID
	case Gone:
		return "its endpoint answered 410 Gone; change the URL, or run: dispatcher hook resume " + s.ID
	case Invalid:
		return "it cannot run: " + s.ConfigError
	default:
		return ""
	}
}
