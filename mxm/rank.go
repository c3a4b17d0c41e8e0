//go:build mxm && linux && cgo

package mxm

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// A rank is one rank's Fabric. Its caller's lock guards all of it but the alarm
// and the news, through which other goroutines reach it.
type rank struct {
	cfg     fabric.Config
	lib     *libmxm.Context
	monitor *liveness.Monitor
	alarm   *alarmClock

	peers    []peer
	sources  map[libmxm.Conn]*peer // by their connection for messages
	requests []*request            // by slot id
	spare    []*request
	lazyPuts int // pending

	claimed map[uintptr]fabric.Message // and not yet received
	regions map[uintptr]*libmxm.Memory
	misses  misses
	losses

	sent    [2]fabric.Traffic // by the Sync flag
	closing bool              // the caller is told nothing more
}

// A peer is any rank of the job, this one included.
type peer struct {
	rank  int
	lanes [libmxm.Endpoints]lane
	used  bool // a message has gone to it, or come from it
	sends groups
	fate
}

// A lane is a connection. It counts what a flush must cover, so that a peer with
// nothing to flush is not asked.
type lane struct {
	conn            libmxm.Conn
	started, fenced uint64
}

// Info implements [fabric.Fabric]. MXM does not reveal its eager limit.
func (r *rank) Info() fabric.Info {
	return fabric.Info{Name: "mxm", Contexts: libmxm.Queues, EagerLimit: -1}
}

// Stats implements [fabric.Fabric].
func (r *rank) Stats() (stats fabric.Stats) {
	for i := range r.peers {
		if r.peers[i].used {
			stats.Endpoints++
		}
	}
	for _, t := range r.sent {
		if t.Messages > 0 {
			stats.Sent = append(stats.Sent, t)
		}
	}
	return stats
}

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	worked := r.poll()
	if r.troubled() && r.bury() {
		worked = true
	}
	if worked = worked || r.alarm.rang() && r.misses.arrived(r.lib); worked {
		r.misses.forget()
		r.alarm.busy()
	}
	return worked
}

// poll advances MXM, and finishes what it has completed.
func (r *rank) poll() bool {
	id, worked := r.lib.Progress()
	if id != 0 {
		r.readNews() // which may put a completion in doubt
	}
	for id != 0 {
		q := r.requests[id]
		id = q.slot.Next()
		r.finish(q, r.outcome(q, q.slot.Status()))
	}
	return worked
}

// Arm implements [fabric.Fabric]. MXM has nothing to sleep on, so the caller is
// woken to poll.
func (r *rank) Arm() bool {
	r.alarm.set()
	return true
}
