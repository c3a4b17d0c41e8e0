package engine

import "github.com/weft-hpc/weft/fabric"

type protocol uint8

const (
	protocolEager protocol = iota
	protocolFragments
	protocolEagerGet
	protocolRendezvous
	protocols
)

var protocolNames = [protocols]string{"eager", "eager fragments", "eager get", "rendezvous"}

// A gauge is a level that remembers its peak.
type gauge struct{ now, peak int }

func (g *gauge) add(n int) {
	g.now += n
	g.peak = max(g.peak, g.now)
}

type linkTraffic struct {
	name string
	sent [protocols]struct{ messages, bytes int64 }
}

func (t *linkTraffic) count(p protocol, size int) {
	t.sent[p].messages++
	t.sent[p].bytes += int64(size)
}

type counters struct {
	links                      []*linkTraffic
	posted, unmatched, pending gauge
}

// link returns the counters that the connections of one link share.
func (c *counters) link(name string) *linkTraffic {
	for _, t := range c.links {
		if t.name == name {
			return t
		}
	}
	t := &linkTraffic{name: name}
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
		for p, sent := range t.sent {
			if sent.messages > 0 {
				stats.Sent = append(stats.Sent, fabric.Traffic{
					Link: t.name, Protocol: protocolNames[p], Messages: sent.messages, Bytes: sent.bytes,
				})
			}
		}
	}
	return stats
}
