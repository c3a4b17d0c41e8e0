package engine

// The Engine as its links see it. Post and Wake, the rest of [link.Host], are its [drive.Loop]'s.

import "github.com/weft-hpc/weft/internal/engine/link"

// runPosted calls the functions that the links' own goroutines have posted.
func (e *Engine) runPosted() {
	for _, f := range e.Posted.TakeAll() {
		f()
	}
}

// Connected implements [link.Host].
func (e *Engine) Connected(peer int, c link.Conn) link.Receiver {
	ep := e.ensureEndpoint(peer)
	ep.endDial()
	if ep.err != nil {
		e.Post(c.Close) // the peer has been reported as failed, which is final
		return ep
	}
	ep.conn, ep.limits = c, c.Limits()
	ep.maxCopied = ep.limits.Copied
	ep.maxBundled = ep.limits.Bundle/leastBundled - bundledHeader
	ep.getter, _ = c.(link.Getter)
	ep.taker, _ = c.(link.Taker)
	ep.pusher, _ = c.(link.Pusher)
	ep.traffic = e.stats.link(ep.limits.Name)
	ep.schedule()
	return ep
}

// Failed implements [link.Host].
func (e *Engine) Failed(peer int, cause error) { e.ensureEndpoint(peer).fail(cause) }
