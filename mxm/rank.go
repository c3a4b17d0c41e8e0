//go:build mxm && linux && cgo

package mxm

import (
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
	"github.com/weft-hpc/weft/mxm/internal/ready"
)

// A rank is one rank's Fabric. Its caller's lock guards all of it but timerFired.
type rank struct {
	scaffold.Rank
	lib *libmxm.Context

	peers    []peer
	sources  map[libmxm.Conn]*peer // by their connection for messages
	requests scaffold.Table[request]
	lazyPuts int // pending

	ready   *ready.Barrier // which answers slower ranks until Close
	lookups scaffold.Lookups

	claimed map[uintptr]fabric.Message // and not yet received
	regions map[uintptr]*libmxm.Memory

	nextDeadline time.Time // the earliest end of a request's grace period, or zero

	timer       *alarm.Timer
	timerFired  atomic.Bool
	backoff     scaffold.Backoff
	emptyProbes emptyProbes
}

// A peer is any rank of the job, this one included.
type peer struct {
	scaffold.Peer
	conns   [libmxm.Endpoints]libmxm.Conn
	local   bool // messages go to it by self or shm, and not through the adapter
	watched bool // the Monitor has been asked to watch it
	used    bool // a message has gone to it, or come from it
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
	stats.Sent = r.Sent()
	return stats
}

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	worked := r.poll()
	r.ReadDisconnects()
	if r.purgeIsDue() {
		r.purge()
		worked = true
	}
	if !worked && r.timerFired.Load() {
		r.timerFired.Store(false)
		worked = r.emptyProbes.mightSucceed(r.lib)
	}
	if worked {
		r.emptyProbes.clear()
		r.backoff.Reset()
	}
	return worked
}

// poll advances MXM, and finishes what it has completed.
func (r *rank) poll() bool {
	id, worked := r.lib.Progress()
	if id != 0 {
		r.ReadDisconnects()
	}
	for id != 0 {
		q := r.requests.Find(id)
		id = q.slot.Next()
		r.finish(q, r.outcome(q, q.slot.Status()))
	}
	return worked
}
