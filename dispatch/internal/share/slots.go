// Package share divides what a node has only so much of among its webhooks,
// so that failing or slow ones cannot starve the others.
package share

import (
	"slices"
	"sync"
)

// Slots is a number of places for work at once.
//
// A holder of one slot takes another only while one stays free for each holder
// of none, up to half of all slots. A freed slot goes to whoever holds fewest.
type Slots struct {
	mutex   sync.Mutex
	size    int
	free    int
	idle    int       // holders with no slot
	slow    int       // holders with slow work
	waiting []*Holder // in order of arrival, which breaks ties
}

// NewSlots returns size free slots.
func NewSlots(size int) *Slots { return &Slots{size: size, free: size} }

// Grow adds slots, if there are fewer than size.
func (s *Slots) Grow(size int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if size > s.size {
		s.size, s.free = size, s.free+size-s.size
		s.grant()
	}
}

// InUse counts the slots that are held.
func (s *Slots) InUse() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.size - s.free
}

// A Holder is one webhook's account of slots. It is safe for concurrent use.
type Holder struct {
	slots   *Slots
	wake    func()
	held    int  // a granted slot included
	waits   bool // is in slots.waiting
	slow    bool // is counted in slots.slow
	granted bool // has a slot that it has not collected with Take
}

// Join adds a holder. Its wake is called when a slot that it waits for is
// ready to take, and must not block.
func (s *Slots) Join(wake func()) *Holder {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.idle++
	return &Holder{slots: s, wake: wake}
}

// SlowShare is how many slots the holder's slow work may have: an even part of half of
// all, among the holders that have some. hasSlow says whether this one has at present.
func (h *Holder) SlowShare(hasSlow bool) int {
	s := h.slots
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if h.slow {
		s.slow--
	}
	share := max(1, s.size/2/(s.slow+1))
	if h.slow = hasSlow; hasSlow {
		s.slow++
	}
	return share
}

// Take takes a slot if it may. If not, the holder is queued until it is
// woken or calls Withdraw.
func (h *Holder) Take() bool {
	s := h.slots
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case h.granted:
		h.granted = false
		return true
	case h.waits:
		return false
	case s.allows(h):
		s.move(h, +1)
		return true
	default:
		h.waits = true
		s.waiting = append(s.waiting, h)
		return false
	}
}

// Give returns a slot.
func (h *Holder) Give() {
	s := h.slots
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.move(h, -1)
	s.grant()
}

// Withdraw leaves the queue, and returns a slot that was granted meanwhile.
func (h *Holder) Withdraw() {
	s := h.slots
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if h.waits {
		s.dequeue(h)
	}
	if h.granted {
		h.granted = false
		s.move(h, -1)
		s.grant()
	}
}

// Leave removes a holder that has given back all that it took.
func (h *Holder) Leave() {
	h.Withdraw()
	h.SlowShare(false)
	s := h.slots
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.idle--
	s.grant()
}

func (s *Slots) allows(h *Holder) bool {
	if h.held == 0 {
		return s.free > 0
	}
	return s.free > min(s.idle, s.size/2)
}

func (s *Slots) move(h *Holder, slots int) {
	if h.held == 0 {
		s.idle--
	}
	h.held += slots
	s.free -= slots
	if h.held == 0 {
		s.idle++
	}
}

func (s *Slots) grant() {
	for len(s.waiting) > 0 {
		fewest := slices.MinFunc(s.waiting, func(a, b *Holder) int { return a.held - b.held })
		if !s.allows(fewest) {
			return
		}
		s.dequeue(fewest)
		s.move(fewest, +1)
		fewest.granted = true
		fewest.wake()
	}
}

func (s *Slots) dequeue(h *Holder) {
	h.waits = false
	i := slices.Index(s.waiting, h)
	s.waiting = slices.Delete(s.waiting, i, i+1)
}
