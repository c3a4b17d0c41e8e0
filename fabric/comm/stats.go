package comm

import "github.com/weft-hpc/weft/fabric"

// Stats holds one rank's counters since the job began.
type Stats struct {
	// Messages and Bytes count what the rank has sent in point-to-point
	// calls and in collectives, on any fabric.
	Messages, Bytes int64

	// Teams that the rank has joined, by the call that made them, and teams
	// that it has destroyed or released.
	Splits, Creates, Dups, Destroys int64

	// The fabric's own counters, which include Weft's other traffic.
	fabric.Stats
}

// Stats returns the rank's counters. It may be called after Close.
func (j *Job) Stats() Stats {
	if j.unset() {
		return Stats{}
	}
	j.driver.Lock()
	defer j.driver.Unlock()
	stats := j.stats
	stats.Stats = j.fabric.Stats()
	return stats
}
