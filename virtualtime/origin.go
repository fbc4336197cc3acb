package virtualtime

import "time"

func (l *lane) Origin() time.Time { return l.r.cfg.start }
