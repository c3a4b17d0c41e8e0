package liveness

// The connections that a rank keeps. It dials the ranks 1, 2, 4 and so on after it, modulo the
// job's size, so it has two connections for each bit of that size, and a notice crosses the job
// in as many hops as there are bits.
//
// Those neighbours may all be stopped or gone. So a rank also keeps a connection to each rank
// after it, up to the first that answers a ping. The running ranks are then joined in a ring, and
// every other rank has a connection from one of them. A rank that does not answer is only passed
// over, and never taken for dead.

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/oob/keepalive"
)

// maxPatience is the longest wait for a pong before more ranks are pinged.
const maxPatience = time.Second

// A LookUp returns the Address that a rank has published. It may block until ctx ends.
type LookUp func(ctx context.Context, rank int) (Address, error)

// Join starts to connect to this rank's neighbours, and waits for none of them. Either every
// rank of the job calls it, once all have published their addresses, or none does. Without Join,
// each Watch keeps its connection. The Monitor may call lookUp until Close returns.
func (m *Monitor) Join(ctx context.Context, lookUp LookUp) error {
	neighbours := map[int]Address{}
	for distance := 1; distance < m.size; distance *= 2 {
		rank := (m.server.Rank + distance) % m.size
		a, err := lookUp(ctx, rank)
		if err != nil {
			return fmt.Errorf("fetching the liveness address of rank %d: %w", rank, err)
		}
		neighbours[rank] = a
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.lookUp = lookUp
	for rank, a := range neighbours {
		p := m.peerLocked(rank)
		p.address = &a
		m.keepForGoodLocked(m.callLocked(p))
	}
	var ring sync.WaitGroup
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ring.Go(func() { m.maintainRing(ctx) })
	m.stopRing = func() {
		cancel()
		ring.Wait()
	}
	return nil
}

// maintainRing finds the next running rank eight times in each PeerTimeout, and whenever that
// rank goes.
func (m *Monitor) maintainRing(ctx context.Context) {
	interval := keepalive.Timeout(m.server.PeerTimeout) / 8
	var held []*conn
	for ctx.Err() == nil && !m.AnyFinished() {
		pinged := m.pingOnward(ctx, min(interval, maxPatience))

		m.mu.Lock()
		needed := len(pinged)
		var next *conn
		if i := slices.IndexFunc(pinged, (*conn).hasAnswered); i >= 0 {
			needed, next = i+1, pinged[i]
		}
		held = append(held, pinged...)
		for _, c := range held {
			c.inRing = false
		}
		for _, c := range pinged[:needed] {
			c.inRing = true
		}
		for _, c := range held {
			c.release()
		}
		held = pinged[:needed]
		m.mu.Unlock()

		m.await(ctx, interval, func() bool { return next != nil && next.state == ended })
	}
}

// pingOnward pings the ranks after this one, in batches that double, until one answers. It
// returns their connections, nearest first. It passes over any rank that a notice names, since
// that has gone or is being checked, and any that is out of reach.
func (m *Monitor) pingOnward(ctx context.Context, patience time.Duration) (pinged []*conn) {
	answered := false
	for distance := 1; distance < m.size && !answered && ctx.Err() == nil && !m.AnyFinished(); {
		for want := 2*len(pinged) + 1; distance < m.size && len(pinged) < want; distance++ {
			rank := (m.server.Rank + distance) % m.size
			if distance > 1 && m.isOutOfReach(ctx, rank) {
				continue
			}
			m.mu.Lock()
			if _, isSuspect := m.notices[rank]; !isSuspect {
				pinged = append(pinged, m.pingLocked(m.peerLocked(rank)))
			}
			m.mu.Unlock()
		}

		m.await(ctx, patience, func() bool {
			answered = slices.ContainsFunc(pinged, (*conn).hasAnswered)
			return answered || !slices.ContainsFunc(pinged, (*conn).takesItems)
		})
	}
	return pinged
}

// isOutOfReach reports whether a rank is on another host, while no neighbour on any other host has
// ever answered. That is so behind a firewall, where the ring would otherwise dial the whole job.
func (m *Monitor) isOutOfReach(ctx context.Context, rank int) bool {
	m.mu.Lock()
	hasLeftHost := len(m.routes) > 1
	m.mu.Unlock()
	if hasLeftHost {
		return false
	}
	a, err := m.addressOf(ctx, rank)
	return err != nil || a.Host != m.address.Host
}

// pingLocked sends no second ping while one is unanswered, so nothing piles up for a stopped rank.
func (m *Monitor) pingLocked(p *peer) *conn {
	c := m.callLocked(p)
	c.inRing = true
	m.keepLocked(c)
	if !c.awaitingPong {
		c.awaitingPong = true
		c.put(wordPing, nil)
	}
	return c
}

func (c *conn) hasAnswered() bool { return c.state == open && !c.awaitingPong }

// await waits until done reports true, the time is up or ctx ends, and returns done's last
// result. It calls done with the lock held, at the start and after each signal on changed.
func (m *Monitor) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		m.mu.Lock()
		isDone := done()
		m.mu.Unlock()
		if isDone || ctx.Err() != nil {
			return isDone
		}
		select {
		case <-m.changed:
		case <-ctx.Done():
		}
	}
}
