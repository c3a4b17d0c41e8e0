//go:build ofi && linux && cgo

package ofi

import (
	"errors"
	"time"

	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

// A sleeper wakes the rank to poll. A descriptor does so for a completion, if the provider has one.
// A timer does so for all else: room after a refusal, and a provider's own retries. It also runs
// beside a descriptor, since cxi's can miss an event.
type sleeper struct {
	descriptor *alarm.Alarm // nil if the provider has none
	timer      *alarm.Timer
	polling    scaffold.Backoff // for when only the timer will wake the rank
	backstop   scaffold.Backoff // for when the descriptor should
}

// shortestBackstop keeps the timer from waking a rank that the descriptor is about to.
const shortestBackstop = time.Millisecond

func (s *sleeper) init(ep *libfabric.Endpoint, wake func()) (err error) {
	s.polling = scaffold.Backoff{Divisor: 4, Longest: 5 * time.Millisecond}
	s.backstop = scaffold.Backoff{Divisor: 1, Longest: 100 * time.Millisecond}
	if s.timer, err = alarm.NewTimer(wake); err != nil {
		return err
	}
	if ep.WaitFD >= 0 {
		s.descriptor, err = alarm.New(ep.WaitFD, wake)
	}
	return err
}

// reset records that something has happened.
func (s *sleeper) reset() {
	s.polling.Reset()
	s.backstop.Reset()
}

func (s *sleeper) notePoll() {
	if s.descriptor != nil {
		s.descriptor.NotePoll()
	}
}

func (s *sleeper) close() {
	if s.descriptor != nil {
		s.descriptor.Close()
	}
	if s.timer != nil {
		s.timer.Close()
	}
}

// Arm implements [link.Link].
func (n *nic) Arm() bool {
	n.untilRead = 0
	if n.arrived.Len()+n.finished.Len() > 0 {
		return false
	}
	hasDescriptor := n.sleeper.descriptor != nil && n.broken == nil
	if hasDescriptor {
		err := n.ep.TryWait()
		if errors.Is(err, libfabric.ErrAgain) {
			return false
		}
		hasDescriptor = err == nil // the timer alone will do, and Poll reports a lasting error
	}
	if hasDescriptor {
		n.sleeper.descriptor.Set()
	}
	if hasDescriptor && !n.refused && n.failing.Len() == 0 {
		n.sleeper.timer.Set(max(n.sleeper.backstop.Next(time.Now()), shortestBackstop))
	} else {
		n.sleeper.timer.Set(n.sleeper.polling.Next(time.Now()))
	}
	return true
}
