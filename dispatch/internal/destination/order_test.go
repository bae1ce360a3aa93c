package destination

import (
	"testing"
	"time"
)

func TestAJobKeepsItsOrderWhenSequencesOrClocksGoBack(t *testing.T) {
	at := func(sequence uint64, published time.Duration) *Delivery {
		return &Delivery{ID: ID{Sequence: sequence, Published: midnight.Add(published).UnixNano()}, Job: "j"}
	}
	for cause, job := range map[string][2]*Delivery{
		"a power loss, after which sequences are used again": {at(100, 0), at(95, time.Minute)},
		"a new leader whose clock is behind":                 {at(100, 0), at(101, -50*time.Millisecond)},
	} {
		pending := jobs{}
		pending.add(job[0])
		pending.add(job[1])
		if pending.mayGo(job[1]) {
			t.Errorf("after %s, the later event goes first", cause)
		}
	}
}

func TestALiveEventIsNotHurriedForAReplayOfItsJob(t *testing.T) {
	to := &Destination{jobs: jobs{}}
	to.Add(&Delivery{ID: ID{Sequence: 3, Replay: 1}, Job: "j"})
	live := &Delivery{ID: ID{Sequence: 2}, Job: "j"}
	if to.Precedes(live) {
		t.Error("it precedes a replay, and so would pass its job's queued events")
	}
	to.Add(&Delivery{ID: ID{Sequence: 4}, Job: "j"})
	if !to.Precedes(live) {
		t.Error("it does not precede a later live event")
	}
}
