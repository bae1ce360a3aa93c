package delivery

import (
	"testing"
	"time"
)

func TestABurstEndsWithAnAttemptOrWithTime(t *testing.T) {
	var b burst
	now := time.Unix(1, 0)
	fill := func() (joined time.Time, count int) {
		for ; b.room(now) > 0; count++ {
			joined = b.join(now)
		}
		return joined, count
	}
	first, count := fill()
	if count != burstSize {
		t.Errorf("%d attempts start at once", count)
	}
	if opens := b.opens(now); !opens.Equal(now.Add(burstSpan)) {
		t.Errorf("a full burst has room again after %v", opens.Sub(now))
	}
	if b.leave(first); !b.opens(now).Equal(now) {
		t.Error("an attempt that ended made no room")
	}
	if _, count = fill(); count != 1 {
		t.Errorf("%d start after one has ended", count)
	}
	now = now.Add(burstSpan)
	if _, count = fill(); count != burstSize {
		t.Errorf("%d start beside slow ones", count)
	}
	if b.leave(first); b.room(now) > 0 {
		t.Error("an attempt of the last burst made room in this one")
	}
}
