package engine

import "github.com/weft-hpc/weft/internal/bufpool"

// A message has arrived and waits for a receive. A program may leave millions waiting,
// so the record is one cache line, with room for the smallest payloads.
type message struct {
	next *message // the next to have arrived with the same key
	key  key
	seq  uint64 // its place in the order of arrival
	size int
	wild *wildLinks

	// The payload is in data, or in small if data is nil. While transfer is set, the
	// sender is still involved, and the payload may not have come yet.
	data     *bufpool.Buffer
	transfer *inbound
	small    [8]byte
}

// messageCost is the size of a message record, in bytes.
const messageCost = 64

// addUnmatched queues a message that no receive has matched, with no room for its
// payload yet.
func (e *Engine) addUnmatched(k key, size int) *message {
	m := e.spareMessages.Get()
	m.key, m.size = k, size
	e.unmatched[k.channel()].add(m)
	e.stats.unmatched.add(1)
	e.flow.held.add(messageCost)
	return m
}

// allocate makes room for a message's payload, and returns that room.
func (e *Engine) allocate(m *message) []byte {
	if m.size > len(m.small) {
		m.data = bufpool.Get(m.size)
		e.flow.held.add(cap(m.data.Bytes))
	}
	return m.payload()
}

func (m *message) payload() []byte {
	if m.data != nil {
		return m.data.Bytes
	}
	return m.small[:m.size]
}

// freeMessage recycles a message that has left the unmatched queue.
func (e *Engine) freeMessage(m *message) {
	cost := messageCost
	if m.data != nil {
		cost += cap(m.data.Bytes)
		m.data.Free()
	}
	m.data, m.transfer = nil, nil
	e.spareMessages.Put(m)
	e.flow.release(cost)
}
