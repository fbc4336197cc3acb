package virtualtime

import "time"

// Patience shortens the real time that a script gives one task.
func Patience(d time.Duration) Option {
	return option{"Patience", ofScheduler, func(cfg *config) { cfg.patience = d }}
}

// PolledChannels is how many channels are polled before each task, outside a bubble.
func (s *Scheduler) PolledChannels() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.mode.(*standalone).poller.polled)
}
