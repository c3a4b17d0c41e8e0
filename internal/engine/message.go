package engine

import (
	"github.com/weft-hpc/weft/internal/bufpool"
	"github.com/weft-hpc/weft/internal/match"
)

// A message has arrived and waits for a receive. A program may leave millions waiting,
// so the record is one cache line, with room for the smallest payloads.
type message = match.Message[contents]

// The contents of a message are in data, or in small if data is nil. While transfer is
// set, the sender is still involved, and the payload may not have come yet.
type contents struct {
	data     *bufpool.Buffer
	transfer *inbound
	small    [8]byte
}

// messageCost is the size of a message record, in bytes.
const messageCost = 64

// addUnmatched queues a message that no receive has matched, with no room for its
// payload yet.
func (e *Engine) addUnmatched(k match.Key, size int) *message {
	m := e.spareMessages.Get()
	m.Key, m.Size = k, size
	e.unmatched[k.Channel()].Add(m)
	e.stats.unmatched.add(1)
	e.flow.held.add(messageCost)
	if e.watch.arrived != nil {
		e.noteArrival(k)
	}
	return m
}

// allocate makes room for a message's payload, and returns that room.
func (e *Engine) allocate(m *message) []byte {
	if m.Size > len(m.Body.small) {
		m.Body.data = bufpool.Get(m.Size)
		e.flow.held.add(cap(m.Body.data.Bytes))
	}
	return payloadOf(m)
}

func payloadOf(m *message) []byte {
	if m.Body.data != nil {
		return m.Body.data.Bytes
	}
	return m.Body.small[:m.Size]
}

// freeMessage recycles a message that has left the unmatched queue.
func (e *Engine) freeMessage(m *message) {
	cost := messageCost
	if m.Body.data != nil {
		cost += cap(m.Body.data.Bytes)
		m.Body.data.Free()
	}
	m.Body.data, m.Body.transfer = nil, nil
	e.spareMessages.Put(m)
	e.flow.release(cost)
}
