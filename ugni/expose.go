//go:build ugni && linux && cgo

package ugni

import (
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

// Expose implements [link.Getter]. Sends of one buffer share its registration, and so its key.
func (p *peer) Expose(buf []byte) (link.Key, bool) {
	l, err := p.nic.registry.acquire(buf, false)
	if err != nil {
		return link.Key{}, false
	}
	if p.exposed == nil {
		p.exposed = map[link.Key]*lease{}
	}
	key := link.Key{l.place.Address, l.place.Key[0], l.place.Key[1]}
	l.next = p.exposed[key]
	p.exposed[key] = l
	return key, true
}

// Withdraw implements [link.Getter].
func (p *peer) Withdraw(key link.Key) {
	l := p.exposed[key]
	if l.next == nil {
		delete(p.exposed, key)
	} else {
		p.exposed[key] = l.next
	}
	p.nic.registry.release(l)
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
// A sender that gives up withdraws its buffer, but a get by the old key may still succeed, with the
// wrong bytes. The registration may be cached while the program refills the buffer, or the driver
// may have given its descriptor to another. The sender clears the heartbeat before it withdraws, so
// one that is still there vouches for the data.
func (p *peer) confirmFetch(id uint64) {
	t := p.newHeartbeatRead(kindConfirm)
	t.id = id
	p.nic.waiting.Push(t)
}
