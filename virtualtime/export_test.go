package virtualtime

import "time"

// Patience shortens the real time for which a test may make no progress.
func Patience(d time.Duration) Option {
	return option{"Patience", ofWaits, func(cfg *config) { cfg.patience = d }}
}
