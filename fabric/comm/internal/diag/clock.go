package diag

// Comparing the hosts' clocks, for WEFT_TRACE. Each rank compares its own with that of its parent
// in a binomial tree, and stops if the two turn out to be one. So where a host has consecutive
// ranks, few of them go on.
//
//	clock  →             the sender's reading
//	       ←  clock      that again, with the parent's reading and the ID of its clock
//
// Of each burst of round trips, the quickest is stored. There is a burst at the start, one at
// Close, and one in each clockPeriod in which the rank has recorded something.

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/report/trace"
)

const (
	burstLength = 8
	clockPeriod = time.Second
	// firstBurstTime bounds Init's wait for the first burst, since the parent may be stopped.
	firstBurstTime = 2 * time.Second
)

// The words of a clock message's Header.
const (
	wordIsReply = iota
	wordSent
	wordReading
	wordClock
)

// A clockWatch compares a rank's clock with its parent's. The worker's lock guards it.
type clockWatch struct {
	feature *feature
	parent  int
	file    *trace.File
	began   int64 // when the last burst did, as [trace.Now] gives it
	left    int   // the round trips that the burst has yet to make
	best    trace.Sample
	first   chan struct{} // closed, and then nil, when the first burst is over
}

// compareClocks starts the comparisons, and waits for the first. The job may be a short one.
func (f *feature) compareClocks(ctx context.Context, file *trace.File) {
	rank, w := f.job.World().Rank(), f.job.Worker()
	if rank == 0 || f.job.IsLocal() {
		return
	}
	first := make(chan struct{})
	w.Lock()
	f.clock = &clockWatch{feature: f, parent: rank & (rank - 1), file: file, first: first}
	f.clock.startBurst()
	w.FlushAndArm()
	w.Unlock()
	select {
	case <-first:
	case <-time.After(firstBurstTime):
	case <-ctx.Done():
	}
}

// noteActivity follows each flush of a rank whose latest event was at some time. A rank that
// hangs makes no traffic, which would hide its stall.
func (c *clockWatch) noteActivity(latest int64) {
	if latest > c.began && trace.Now()-c.began >= int64(clockPeriod) {
		c.startBurst()
		c.feature.job.Worker().FlushAndArm()
	}
}

func (f *feature) Leave(t *core.Team) (hasHandlers bool) {
	if t.IsWorld() && f.clock != nil {
		f.clock.startBurst()
	}
	return false
}

// Idle lets the last burst end before the ranks stop listening.
func (f *feature) Idle(t *core.Team) bool {
	return !t.IsWorld() || f.clock == nil || f.clock.left == 0 || !f.canReachLocked(f.clock.parent)
}

func (c *clockWatch) startBurst() {
	if c.left == 0 {
		c.began, c.left = trace.Now(), burstLength
		c.ask()
	}
}

func (c *clockWatch) ask() {
	c.feature.sendClockLocked(c.parent, core.Header{wordSent: uint64(trace.HostClock().Now())})
}

func (f *feature) sendClockLocked(to int, h core.Header) {
	if f.canReachLocked(to) {
		f.job.Worker().SendControl(to, controlClock, h, nil, 0)
	}
}

func (f *feature) receiveClockLocked(from int, h core.Header, _ []byte) bool {
	clock := trace.HostClock()
	now := clock.Now()
	switch {
	case h[wordIsReply] == 0:
		h[wordIsReply], h[wordReading], h[wordClock] = 1, uint64(now), clock.ID
		f.sendClockLocked(from, h)
	case f.clock == nil || f.clock.left == 0 || from != f.clock.parent:
		return false
	case h[wordClock] == clock.ID:
		f.clock.endBurst()
		f.clock = nil
	default:
		f.clock.add(trace.Sample{Clock: h[wordClock], Sent: int64(h[wordSent]), Reading: int64(h[wordReading]), Returned: now})
	}
	return true
}

func (c *clockWatch) add(s trace.Sample) {
	if c.left == burstLength || s.RoundTrip() < c.best.RoundTrip() {
		c.best = s
	}
	c.left--
	if c.left > 0 {
		c.ask()
		return
	}
	c.file.AddSample(c.best)
	c.endBurst()
}

func (c *clockWatch) endBurst() {
	if c.first != nil {
		close(c.first)
		c.first = nil
	}
	w := c.feature.job.Worker()
	w.Broadcast(&w.Activity) // for Close
}
