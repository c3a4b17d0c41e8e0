package engine

import "github.com/weft-hpc/weft/fabric"

var protocolNames = [protocols]string{"eager", "eager fragments", "eager get", "rendezvous"}

// A gauge is a level that remembers its peak.
type gauge struct{ now, peak int }

func (g *gauge) add(n int) {
	g.now += n
	g.peak = max(g.peak, g.now)
}

// linkTraffic counts what has been sent over one link, by protocol.
type linkTraffic [protocols]fabric.Traffic

func (t *linkTraffic) count(p protocol, size int) {
	t[p].Messages++
	t[p].Bytes += int64(size)
}

type counters struct {
	links                      []*linkTraffic
	posted, unmatched, pending gauge
}

// link returns the counters that the connections of one link share.
func (c *counters) link(name string) *linkTraffic {
	for _, t := range c.links {
		if t[0].Link == name {
			return t
		}
	}
	t := new(linkTraffic)
	for p := range t {
		t[p].Link, t[p].Protocol = name, protocolNames[p]
	}
	c.links = append(c.links, t)
	return t
}

// Stats implements [fabric.Fabric].
func (e *Engine) Stats() fabric.Stats {
	stats := fabric.Stats{
		Endpoints:          len(e.endpoints.all),
		PeakPosted:         e.stats.posted.peak,
		PeakUnmatched:      e.stats.unmatched.peak,
		PeakUnmatchedBytes: e.flow.held.peak,
		PeakPending:        e.stats.pending.peak,
	}
	for _, t := range e.stats.links {
		for _, sent := range t {
			if sent.Messages > 0 {
				stats.Sent = append(stats.Sent, sent)
			}
		}
	}
	return stats
}
