package delivery

import "time"

const (
	burstSize = 150
	burstSpan = 10 * time.Millisecond
)

// A burst bounds the attempts that began in the last moment and have not ended.
// A backlog for a thousand quick endpoints would otherwise start a thousand at once,
// which only adds connections and costs a fifth more CPU. Slow ones outlast
// their burst, so they do not hold up the next. Events are admitted at the same pace,
// so that a delivery and its target are still in the processor's cache when it starts.
type burst struct {
	ends time.Time
	open int
}

// room is how many attempts may start before one ends, or the next burst begins.
func (b *burst) room(now time.Time) int {
	if !now.Before(b.ends) {
		return burstSize
	}
	return burstSize - b.open
}

// opens is when there is room, should no attempt end.
func (b *burst) opens(now time.Time) time.Time {
	if b.room(now) > 0 {
		return now
	}
	return b.ends
}

// join counts an attempt, and returns what to pass to leave.
func (b *burst) join(now time.Time) (ends time.Time) {
	if !now.Before(b.ends) {
		*b = burst{ends: now.Add(burstSpan)}
	}
	b.open++
	return b.ends
}

func (b *burst) leave(ends time.Time) {
	if ends.Equal(b.ends) {
		b.open--
	}
}
