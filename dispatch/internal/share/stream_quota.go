package share

import "sync/atomic"

// A StreamQuota is a stream's bytes, which any number of queues on any node fill. A
// queue may grow while it holds less than three times what is free. So one alone
// gets three quarters, and there is always room for another to start.
type StreamQuota struct{ limit, free atomic.Int64 }

// Observe takes the stream's limit and use.
func (s *StreamQuota) Observe(limit, used int64) {
	s.limit.Store(limit)
	s.free.Store(limit - used)
}

// Take counts bytes that were written since.
func (s *StreamQuota) Take(bytes int64) { s.free.Add(-bytes) }

// Limit is the size of the stream.
func (s *StreamQuota) Limit() int64 { return s.limit.Load() }

// Allows reports whether a queue that holds so much may write more, when it has to
// leave some bytes to others.
func (s *StreamQuota) Allows(held, more, reserved int64) bool {
	return held+more < 3*(s.free.Load()-reserved-more)
}
