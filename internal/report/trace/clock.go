package trace

import (
	"os"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/host"
)

var epoch = time.Now()

// Now returns the nanoseconds since 1970. It advances with the monotonic clock, so setting
// the date does not disturb a trace.
func Now() int64 { return epoch.UnixNano() + int64(time.Since(epoch)) }

// A Clock is one that all the processes of a host read alike.
type Clock struct {
	ID    uint64
	ahead int64 // of [Now]
}

// Now reads the clock, in nanoseconds.
func (c Clock) Now() int64 { return Now() + c.ahead }

// HostClock returns this host's clock. That is the monotonic one where the system lets a
// process read it, and otherwise the date.
var HostClock = sync.OnceValue(func() Clock {
	name, ahead, ok := monotonicClock()
	if !ok {
		name, _ = os.Hostname() // hosts with no name are taken to share a clock
	}
	return Clock{host.Digest(name), ahead}
})

// A Sample compares two clocks by one round trip.
type Sample struct {
	Clock    uint64 `json:"clock,string"` // the other one
	Sent     int64  `json:"sent"`         // on this rank's clock
	Reading  int64  `json:"reading"`      // of the other clock, between Sent and Returned
	Returned int64  `json:"returned"`     // on this rank's clock
}

// RoundTrip is twice the most by which the sample may err.
func (s Sample) RoundTrip() int64 { return s.Returned - s.Sent }
