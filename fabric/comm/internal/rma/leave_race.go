//go:build race

package rma

// Helping the race detector to see a missing fence. Members leave a collective at different times.
// The first may access the window and start its next collective while the last still polls in this
// one. That poll takes in the first's new message, which orders their accesses and hides the mistake.
// So in a LocalRun the members also wait for each other in a way that the detector does not see.

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// maxLeaveTries bounds the wait, since the collective may have failed on another member.
const maxLeaveTries = eagerTries + 250

// LeaveTogether follows a collective of the window's that has succeeded. The caller must not
// hold the lock.
func (w *Window) LeaveTogether() {
	if job := w.team.Job(); !job.IsLocal() || !job.Settings().Check || w.shared == nil {
		return
	}
	own, open := w.addDepartures(1)
	members := uint64(len(w.shared.members))
	all := (own + members - 1) / members * members
	for tries, seen := 0, own; open && seen < all && tries < maxLeaveTries; tries++ {
		backOff(tries)
		seen, open = w.addDepartures(0)
	}
}

// addDepartures adds to the host's count and returns it, unless the window has closed. The cast is
// sound because layOut has kept an aligned word there.
func (w *Window) addDepartures(n uint64) (total uint64, open bool) {
	if !w.gate.Enter() {
		return 0, false
	}
	defer w.gate.Leave()
	count := (*atomic.Uint64)(unsafe.Pointer(&w.shared.Bytes()[w.shared.departures]))
	runtime.RaceDisable()
	defer runtime.RaceEnable()
	return count.Add(n), true
}
