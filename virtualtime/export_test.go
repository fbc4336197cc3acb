package virtualtime

import "time"

// Patience shortens the real time that a script gives one task.
func Patience(d time.Duration) Option {
	return option{"Patience", ofScheduler, func(cfg *config) { cfg.patience = d }}
}
