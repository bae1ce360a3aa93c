package records

import (
	"strings"
	"testing"
	"time"
)

func TestWhatNeedsAttention(t *testing.T) {
	now := time.Now()
	ago := func(span time.Duration) time.Time { return now.Add(-span) }
	for name, c := range map[string]struct {
		status                         Status
		dropped, evicted, filterFailed time.Time
		reason                         ConcernReason
		want                           string
	}{
		"healthy":                {status: Status{State: Active}},
		"down":                   {status: Status{State: Down, FailingSince: new(ago(time.Hour))}, reason: ConcernDown, want: "is down"},
		"failing for 29 seconds": {status: Status{State: Active, FailingSince: new(ago(29 * time.Second))}},
		"failing for 30 seconds": {status: Status{State: Active, FailingSince: new(ago(30 * time.Second)), LastError: "HTTP 500"}, reason: ConcernFailing, want: "HTTP 500"},
		"five minutes behind":    {status: Status{State: Active, OldestAgeSecs: 300}},
		"further behind":         {status: Status{State: Active, OldestAgeSecs: 301}, reason: ConcernOldEvents, want: "oldest event"},
		"behind and paused":      {status: Status{State: Paused, OldestAgeSecs: 9000, FailingSince: new(ago(time.Hour))}},
		"dropped while paused":   {status: Status{State: Paused}, dropped: ago(59 * time.Minute), reason: ConcernDropped, want: "dropped events"},
		"evicted":                {status: Status{State: Active}, evicted: ago(59 * time.Minute), reason: ConcernEvicted, want: "were evicted"},
		"old losses":             {status: Status{State: Active}, dropped: ago(time.Hour), evicted: ago(time.Hour), filterFailed: ago(time.Hour)},
		"a filter that fails":    {status: Status{State: Active}, filterFailed: ago(59 * time.Minute), reason: ConcernFilterErrors, want: "filter.when"},
		"a full queue":           {status: Status{State: Paused, OverflowFull: true}, reason: ConcernOverflowFull, want: "overflow queue is full"},
		"gone":                   {status: Status{State: Gone}, reason: ConcernGone, want: "410"},
		"rejected":               {status: Status{State: Active, ConfigError: "no url"}, reason: ConcernRejected, want: "no url"},
		"no storage":             {status: Status{State: Active, StorageError: "no room"}, reason: ConcernStorage, want: "no room"},
		"dead letters":           {status: Status{State: Active, DeadLetters: 3}, reason: ConcernDeadLetters, want: "dead list"},
		"no owner":               {status: Status{State: Active}, reason: ConcernNoOwner, want: "no node"},
		"customers' letters":     {status: Status{State: Active, ServesCustomers: true, DeadLetters: 3}, evicted: now},
	} {
		if c.reason != ConcernNoOwner {
			c.status.Node = "n"
		}
		c.status.noteConcerns(&Counters{LastDropAt: c.dropped, LastFilterErrorAt: c.filterFailed}, c.evicted, now)
		got := c.status.Concerns
		if len(got) != min(1, len(c.want)) || len(got) == 1 && got[0].Reason != c.reason || !strings.Contains(strings.Join(c.status.Attention, ""), c.want) {
			t.Errorf("%s: got %q, want %s with %q", name, got, c.reason, c.want)
		}
	}
}

func TestOldFailuresAreForgottenOnlyWhenNothingIsPending(t *testing.T) {
	failed := time.Now()
	for _, c := range []struct {
		pending int
		later   time.Duration
		failing bool
	}{{0, 4 * time.Minute, true}, {0, 5 * time.Minute, false}, {1, time.Hour, true}} {
		status := Status{Pending: c.pending, FailingSince: &failed, LastFailureAt: &failed}
		if status.ForgetOldFailures(failed.Add(c.later)); (status.FailingSince != nil) != c.failing {
			t.Errorf("%+v: failing since %v", c, status.FailingSince)
		}
	}
}
