package progress

import "github.com/weft-hpc/weft/internal/alarm"

// NewSystemTimer returns the best Timer for a rank that is a process. Here it is the
// kernel's, which is punctual, and wakes no thread for a setting that is replaced.
func NewSystemTimer(expire func()) (Timer, error) { return alarm.NewTimer(expire) }
