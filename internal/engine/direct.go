package engine

// A receiver that is behind a stream of messages finds each already in the link. To post a
// receive, poll every link and report the completion is then most of its work. So a blocking
// receive first tries to take its message as the next frame of one connection, or from the
// unmatched queue if that has any. A receiver that is ahead, as in a ping-pong, spins on that
// connection for a moment, which spares the message the same work after it has arrived.

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/match"
)

// directPeriod is how often RecvDirect declines, so that a stream does not keep its receiver
// from polling for the other peers.
const directPeriod = 32

var _ link.DirectReceiver = (*Engine)(nil)

// RecvDirect implements [link.DirectReceiver]. For any source, it tries the peer whose message
// a poll has last matched, but does not spin.
func (e *Engine) RecvDirect(want *fabric.Envelope, buf []byte, maySpin func() bool) (size int, ok bool) {
	peer, channel := want.Peer, want.Channel%fabric.Channels
	if q := &e.unmatched[channel]; q.Len() > 0 {
		return e.recvUnmatched(q, want, buf)
	}
	if peer == fabric.AnySource {
		peer = e.latestSender
	}
	ep := e.endpoints.get(peer)
	if ep == nil || ep.taker == nil || ep.err != nil || !e.posted[channel].Empty() {
		return 0, false
	}
	e.directTries++
	if e.directTries%directPeriod == 0 {
		return 0, false
	}
	mask := ^uint64(0)
	if want.Tag == fabric.AnyTag {
		mask &^= fabric.MaxTag
	}
	if want.Peer == fabric.AnySource || e.arbiter.Len() > 0 { // the peer may be waiting for what is queued
		maySpin = nil
	}
	word, size, ok := ep.taker.Take(kindEager.word()|match.Pack(want), mask, buf, maySpin)
	if !ok {
		return 0, false
	}
	want.Peer, want.Tag = peer, match.From(peer, word).Tag()
	ep.charge(creditFor(size)) // if that fails the peer, the message has still arrived whole
	return size, true
}

// HasTaker implements [link.DirectReceiver].
func (e *Engine) HasTaker(peer int) bool {
	ep := e.endpoints.get(peer)
	return ep != nil && ep.taker != nil
}

// recvUnmatched is RecvDirect for a message that has arrived whole, and whose sender needs no answer.
func (e *Engine) recvUnmatched(q *match.Unmatched[contents], want *fabric.Envelope, buf []byte) (size int, ok bool) {
	m, at := q.Find(want)
	if m == nil || m.Body.transfer != nil || m.Size > len(buf) {
		return 0, false
	}
	q.Remove(m, at)
	e.stats.unmatched.now--
	want.Peer, want.Tag = m.Key.Source(), m.Key.Tag()
	size = copy(buf, payloadOf(m))
	e.freeMessage(m)
	return size, true
}
