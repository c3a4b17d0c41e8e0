package regcache

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/host"
)

// WithinLockLimit returns the [Config.MaxBytes] for a driver that counts registered memory as
// locked, as verbs do. It leaves half of that limit to windows and the library's own buffers.
func WithinLockLimit(setting int) int {
	if limit, limited := host.LockLimit(); limited {
		return min(setting, limit/2)
	}
	return setting
}

// Explain adds its usual cause to such a driver's refusal to register size bytes.
func Explain(size int, refusal error) error {
	if limit, limited := host.LockLimit(); limited {
		return fmt.Errorf("%w: cannot register %d bytes within the limit on locked memory (ulimit -l), which is %d: %w",
			host.ErrExhausted, size, limit, refusal)
	}
	return fmt.Errorf("cannot register %d bytes: %w", size, refusal)
}
