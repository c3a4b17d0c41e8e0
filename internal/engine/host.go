package engine

// The Engine as its links see it.

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// An inbox brings work from the links' own goroutines to the one that drives
// the Engine.
type inbox struct {
	full  atomic.Bool // tasks is not empty; polled without mu
	mu    sync.Mutex  // guards tasks
	tasks []func()
}

func (in *inbox) run() {
	in.mu.Lock()
	tasks := in.tasks
	in.tasks = nil
	in.full.Store(false)
	in.mu.Unlock()
	for _, f := range tasks {
		f()
	}
}

// Post implements [link.Host].
func (e *Engine) Post(f func()) {
	e.inbox.mu.Lock()
	e.inbox.tasks = append(e.inbox.tasks, f)
	e.inbox.full.Store(true)
	e.inbox.mu.Unlock()
	e.Wake()
}

// Wake implements [link.Host]. The sleeper is the fabric's caller, or else Close.
func (e *Engine) Wake() {
	e.cfg.Wake()
	select {
	case e.wakeClose <- struct{}{}:
	default:
	}
}

// Connected implements [link.Host].
func (e *Engine) Connected(peer int, c link.Conn) link.Receiver {
	ep := e.ensureEndpoint(peer)
	if ep.err != nil {
		e.Post(c.Close) // the peer has been reported as failed, which is final
		return ep
	}
	ep.conn, ep.limits = c, c.Limits()
	ep.maxCopied = ep.limits.Copied
	ep.maxBundled = ep.limits.Bundle/leastBundled - bundledHeader
	ep.getter, _ = c.(link.Getter)
	ep.traffic = e.stats.link(ep.limits.Name)
	ep.schedule()
	return ep
}

// Failed implements [link.Host].
func (e *Engine) Failed(peer int, cause error) { e.ensureEndpoint(peer).fail(cause) }
