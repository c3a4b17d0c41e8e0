//go:build ugni && linux && cgo

package ugni

import (
	"cmp"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	// assumedLocalSize is the number of ranks on a node, if the launcher does not say.
	assumedLocalSize = 64

	// spareRegistrations is the margin that Open MPI also keeps below a job's limit.
	spareRegistrations = 20
)

// registrationBudget returns how many of the program's buffers a rank registers
// at once. The node's ranks share half of what the job may have there, and the
// rest is for mailboxes, windows and other libraries.
func registrationBudget(jobLimit, localSize int) int {
	shared := max(jobLimit-spareRegistrations, 0) / 2
	return min(shared/cmp.Or(localSize, assumedLocalSize), 256)
}

// registerBuffer registers a buffer of the program's for one transfer, or returns nil.
// Nothing is cached, since Go gives no notice when it reuses memory.
func (n *nic) registerBuffer(buf []byte, writable bool) *gni.Memory {
	if n.budget == 0 {
		return nil
	}
	m := n.domain.Register(buf, writable)
	if m != nil {
		n.budget--
	}
	return m
}

func (n *nic) deregisterBuffer(m *gni.Memory) {
	m.Release()
	n.budget++
}

// Expose implements [link.Getter].
func (p *peer) Expose(buf []byte) (link.Key, bool) {
	m := p.nic.registerBuffer(buf, false)
	if m == nil {
		return link.Key{}, false
	}
	key := link.Key{m.Place.Address, m.Place.Key[0], m.Place.Key[1]}
	if p.exposed[key] != nil { // nothing promises a new key for a buffer that is sent twice
		p.nic.deregisterBuffer(m)
		return link.Key{}, false
	}
	if p.exposed == nil {
		p.exposed = map[link.Key]*gni.Memory{}
	}
	p.exposed[key] = m
	return key, true
}

// Withdraw implements [link.Getter].
func (p *peer) Withdraw(key link.Key) {
	p.nic.deregisterBuffer(p.exposed[key])
	delete(p.exposed, key)
}

// Get implements [link.Getter]. It takes any alignment, and needs no
// registration.
func (p *peer) Get(id uint64, dst []byte, key link.Key) bool {
	if p.err != nil {
		return false
	}
	t := p.newTransfer(kindFetch, dst, gni.Place{Address: key[0], Key: gni.Key{key[1], key[2]}})
	t.id = id
	p.start(t)
	return true
}

// confirmFetch reads the sender's heartbeat, once all of a fetch has arrived.
//
// A sender that gives up withdraws its buffer, and the driver may give the buffer's descriptor
// to another registration at once. A get by the old key then succeeds, with the wrong bytes. The
// sender clears the heartbeat before it withdraws, so one that is still there vouches for the data.
func (p *peer) confirmFetch(id uint64) {
	t := p.newHeartbeatRead(kindConfirm)
	t.id = id
	p.nic.waiting.Push(t)
}
