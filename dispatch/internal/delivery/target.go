package delivery

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jethook/jethook/dispatch/internal/destination"
	"github.com/jethook/jethook/dispatch/internal/route"
	"github.com/jethook/jethook/internal/fleet/control"
	"github.com/jethook/jethook/internal/records"
	"github.com/jethook/jethook/internal/wait"
)

// A target joins one destination's schedule to its endpoint and its overflow queue.
type target struct {
	destination.Destination
	name    string
	pending int
	replays int    // of those
	queue   *queue // nil while its overflow queue is not in use

	// route is nil for the webhook's own URL.
	route *route.Target
	// removed says that the document in force has no such destination.
	removed    bool
	skipBefore time.Time // when its tenant was erased
	lastError  string
	// newestInherited is the publish time of the newest event that another owner had pending.
	newestInherited time.Time
}

// inherit notes that another owner had a delivery pending. Replays and summaries
// have no place in the stream's order.
func (t *target) inherit(d *delivery) {
	if d.ID.Replay != 0 {
		return
	}
	t.newestInherited = wait.Later(t.newestInherited, d.began())
	if t.queue != nil {
		t.queue.order.doubt()
	}
}

// targets are a webhook's destinations. The one named "" is its own URL. Any
// other exists only while it has deliveries, or health to remember.
type targets struct {
	destination.Group
	all    map[string]*target
	own    *target
	spares spares[target]
}

func (ts *targets) init() {
	ts.all = map[string]*target{}
	ts.own = ts.get("", nil, time.Time{})
}

// get returns a target, made if need be and brought up to date with config, which may be nil.
func (ts *targets) get(name string, config *Config, now time.Time) *target {
	t := ts.all[name]
	if t == nil {
		t = ts.spares.get()
		*t = target{name: strings.Clone(name)}
		t.Join(&ts.Group)
		ts.all[t.name] = t
	}
	t.follow(config, now)
	return t
}

// follow takes in a change of the target's endpoint.
func (t *target) follow(config *Config, now time.Time) {
	if config == nil || config.Err != nil && (config.many || t.name != "") {
		return
	}
	previous, isNew := t.route, t.route == nil && !t.removed
	t.route, t.removed = nil, t.name != ""
	if config.router != nil {
		t.route = config.router.Target(t.name)
		t.removed, t.skipBefore = t.route == nil, wait.Later(t.skipBefore, config.router.Erased(t.name))
	}
	if t.route == nil || previous != nil && previous.Revision == t.route.Revision {
		return
	}
	if !isNew {
		t.Reset(now)
	}
	if !isNew || t.route.RateLimit != nil {
		t.SetRate(rateOf(t.route.RateLimit), now)
	}
	t.SetPaused(t.suspended())
}

func (t *target) paused() bool { return t.route != nil && t.route.Paused }

// stalled reports whether the target is paused, failing or slow, and so frees its room late.
func (t *target) stalled(now time.Time) bool {
	return t.paused() || !t.Health().FailingSince.IsZero() || t.Lagging(now)
}

// suspended reports whether the loop keeps the target from sending.
func (t *target) suspended() bool { return t.paused() || t.queue != nil && t.queue.order.restoring }

// release forgets a target that has nothing to remember.
func (ts *targets) release(t *target, now time.Time) {
	if t != ts.own && t.pending == 0 && t.queue == nil && (t.removed || t.Idle(now)) && ts.all[t.name] == t {
		t.Leave()
		delete(ts.all, t.name)
		ts.spares.put(t)
	}
}

func (ts *targets) destinations(yield func(*destination.Destination) bool) {
	for _, t := range ts.all {
		if !yield(&t.Destination) {
			return
		}
	}
}

// list describes the destinations whose names have a prefix, the failing ones first.
func (ts *targets) list(prefix string) (listed []control.DestinationStatus) {
	for name, t := range ts.all {
		if t == ts.own || !strings.HasPrefix(name, prefix) {
			continue
		}
		health := t.Health()
		status := control.DestinationHealth{State: records.Active, Pending: t.pending, FailingSince: records.Optional(health.FailingSince)}
		switch {
		case t.paused():
			status.State = records.Paused
		case health.Gone:
			status.State = records.Gone
		case !health.DownSince.IsZero():
			status.State = records.Down
		}
		if status.FailingSince != nil {
			status.LastError = t.lastError
		}
		if t.queue != nil {
			status.Overflow = uint64(t.queue.len())
		}
		listed = append(listed, control.DestinationStatus{Name: name, DestinationHealth: status})
	}
	slices.SortFunc(listed, func(a, b control.DestinationStatus) int {
		return cmp.Or(min(len(b.LastError), 1)-min(len(a.LastError), 1), strings.Compare(a.Name, b.Name))
	})
	return listed[:min(len(listed), control.MaxListed)]
}
