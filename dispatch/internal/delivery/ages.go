package delivery

import (
	"time"

	"github.com/jethook/jethook/internal/records"
)

// ages are the limits on how old a delivery may be. A zero field is no limit.
type ages struct {
	// skip is what `hook skip` discarded.
	skip records.Skip
	// maxAge is the document's. Older deliveries become dead letters.
	maxAge time.Duration
	// retention is the event stream's. The overflow queue drops what is older.
	retention time.Duration
}

func (a *ages) skips(t *target, began time.Time) bool {
	return began.Before(a.skip.Before) || began.Before(t.skipBefore)
}

// discards is skips for one delivery. An erasure also takes a later replay of the tenant's
// events. The resolve of an alert stays, since nothing would make another.
func (a *ages) discards(t *target, d *delivery) bool {
	return a.skips(t, d.began()) && d.ID.Replay != records.ResolvedMark || time.Unix(0, d.ID.Published).Before(t.skipBefore)
}

func (a *ages) expired(began, now time.Time) bool { return a.maxAge > 0 && now.Sub(began) > a.maxAge }

func (a *ages) pastRetention(began, now time.Time) bool {
	return a.retention > 0 && now.Sub(began) > a.retention
}

// endsAny reports whether a page should leave its lane although the target may
// not send, because deliveries in it will end at once.
func (a *ages) endsAny(t *target, page *records.Page, now time.Time) bool {
	return t.removed || a.skips(t, page.Oldest) || a.expired(page.Newest, now) || a.pastRetention(page.Newest, now)
}
