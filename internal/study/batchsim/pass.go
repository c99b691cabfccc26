package batchsim

// longestAtHead is the seconds after which the head of the queue is starving.
const longestAtHead = 24 * 60 * 60

// pass starts jobs from the head of the queue while they fit, and then backfills
// around a reservation for the first that does not.
func (s *simulation) pass() {
	for int(s.head) < len(s.queue) && s.tasks[s.queue[s.head]].size <= s.free {
		s.start(s.dequeue(s.head))
	}
	if s.backfill == nil || s.free == 0 || int(s.head) == len(s.queue) {
		return
	}
	shadow, extra := s.running.reserve(s.tasks[s.queue[s.head]].size - s.free)
	queued := s.backfill
	if s.starving() {
		queued = s.requests
	}
	// Free and extra processors only fall during a pass, so a job that was
	// passed over stays so. Taking the best candidate again and again is
	// therefore the same as looking at each job once.
	for {
		pos, inTime := s.candidate(queued, shadow-s.now, min(extra, s.free))
		if pos == noPosition {
			return
		}
		job := s.dequeue(pos)
		if !inTime {
			extra -= s.tasks[job].size
		}
		s.start(job)
	}
}

// starving reports whether optimistic backfilling has kept one job at the head of
// the queue for so long that others may pass it only by their requested times.
// The published policies have no such rule.
func (s *simulation) starving() bool {
	return s.policy == Predicted && s.now-s.headSince > longestAtHead
}

// candidate returns the next job to backfill: one that fits now and is in time,
// since it should end within the window, or one that needs no more than the
// spare processors.
func (s *simulation) candidate(queued *index, window int64, spare int) (pos position, inTime bool) {
	if s.policy == EASY {
		short, small := queued.oldest(s.free, window), queued.oldest(spare, never)
		return min(short, small), short <= small
	}
	if shortest, prediction := queued.least(s.free); prediction <= window {
		return shortest, true
	}
	pos, _ = queued.least(spare)
	return pos, false
}
