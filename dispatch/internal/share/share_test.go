package share

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func takeAll(h *Holder) (taken int) {
	for h.Take() {
		taken++
	}
	return taken
}

func TestASlotStaysFreeForEachHolderOfNoneUpToHalf(t *testing.T) {
	for _, test := range []struct{ others, want int }{{0, 10}, {3, 7}, {50, 5}} {
		slots := NewSlots(10)
		for range test.others {
			slots.Join(func() {})
		}
		if got := takeAll(slots.Join(func() {})); got != test.want {
			t.Errorf("beside %d idle holders one took %d slots, want %d", test.others, got, test.want)
		}
	}
}

func TestAFreedSlotGoesToWhoeverHoldsFewest(t *testing.T) {
	slots := NewSlots(4)
	greedy := slots.Join(func() {})
	takeAll(greedy)
	woken := false
	late := slots.Join(func() { woken = true })
	if late.Take() {
		t.Fatal("took a fifth slot of four")
	}
	greedy.Give()
	if !woken || greedy.Take() || !late.Take() {
		t.Error("the freed slot did not go to the holder of none")
	}
}

func TestSlowWorkSharesHalfOfTheSlots(t *testing.T) {
	slots := NewSlots(50)
	slots.Grow(100)
	first, second := slots.Join(func() {}), slots.Join(func() {})
	got := []int{first.SlowShare(true), second.SlowShare(true), first.SlowShare(true)}
	second.Leave()
	if got = append(got, first.SlowShare(true)); !slices.Equal(got, []int{50, 25, 25, 50}) {
		t.Errorf("alone, each beside the other, and alone again: %v", got)
	}
}

func TestNoSlotIsLostOrMadeUp(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		slots := NewSlots(1 + random.IntN(8))
		holders, held, total := make([]*Holder, 5), make([]int, 5), 0
		for i := range holders {
			holders[i] = slots.Join(func() {})
		}
		for range 500 {
			switch i := random.IntN(len(holders)); random.IntN(3) {
			case 0:
				if holders[i].Take() {
					held[i], total = held[i]+1, total+1
				}
			case 1:
				if held[i] > 0 {
					holders[i].Give()
					held[i], total = held[i]-1, total-1
				}
			default:
				holders[i].Withdraw()
			}
			if total > slots.size {
				t.Fatalf("seed %d: %d of %d slots are taken", seed, total, slots.size)
			}
		}
		for i, holder := range holders {
			for range held[i] {
				holder.Give()
			}
			holder.Leave()
		}
		if slots.InUse() != 0 || slots.idle != 0 {
			t.Fatalf("seed %d: %d in use and %d idle after all have left", seed, slots.InUse(), slots.idle)
		}
	}
}

func TestGreedySharesLeaveEachItsPart(t *testing.T) {
	const limit, sharers = 4000, 100
	quota := NewQuota(limit)
	quota.DivideAmong(sharers)
	for range sharers - 1 {
		for share := quota.Share(); share.Room() > 0; {
			share.Reserve(1)
		}
	}
	last := quota.Share()
	if quota.used() > limit*3/4 || last.Room() != limit/4/sharers {
		t.Errorf("%d are used, and the last has room for %d", quota.used(), last.Room())
	}
	if last.RoomForOne() < limit/4 {
		t.Errorf("a share that holds nothing has room for one thing of %d", last.RoomForOne())
	}
	if last.Reserve(1); last.RoomForOne() != last.Room() {
		t.Error("a share that holds something may go past its room")
	}
}

func TestEvenRoomDividesTheFirstHalfAmongThoseThatHold(t *testing.T) {
	quota := NewQuota(8000)
	quota.DivideAmong(1000)
	shares := []Share{quota.Share(), quota.Share(), quota.Share()}
	for i := range shares {
		shares[i].Reserve(10)
	}
	if got := shares[0].EvenRoom(); got != 990 {
		t.Errorf("room for %d beside two others and one to come", got)
	}
	shares[1].Close()
	shares[2].Close()
	if got := shares[0].EvenRoom(); got != 1990 {
		t.Errorf("room for %d alone", got)
	}
}

func TestWhatOtherNodesHoldCounts(t *testing.T) {
	quota := NewQuota(1)
	quota.DivideAmong(100)
	share := quota.Share()
	share.Reserve(50)
	quota.Observe(1000, 400)
	if got := share.Room(); got != 50 {
		t.Errorf("room for %d, want what is left of the first half, less its own", got)
	}
	if share.Favoured = true; share.Room() != 175 {
		t.Errorf("room for %d when favoured, want an eighth more", share.Room())
	}
	if share.Close(); quota.used() != 350 {
		t.Errorf("%d used after closing", quota.used())
	}
}

func TestAReservationIsReleasedOnce(t *testing.T) {
	quota := NewQuota(1000)
	share := quota.Share()
	share.Reserve(10)
	reservation := share.Reserve(5)
	reservation.Release()
	if reservation.Release(); quota.used() != 10 {
		t.Errorf("%d used", quota.used())
	}
}
