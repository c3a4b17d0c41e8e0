//go:build ugni && linux && cgo

package ugni

import (
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

func keyOf(p gni.Place) link.Key { return link.Key{p.Address, p.Key[0], p.Key[1]} }

func placeOf(key link.Key) gni.Place { return gni.Place{Address: key[0], Key: gni.Key{key[1], key[2]}} }

// Expose implements [link.Getter]. Sends of one buffer share its registration, and so its key.
func (p *peer) Expose(buf []byte) (link.Key, bool) {
	l, err := p.nic.registry.acquire(buf, false)
	if err != nil {
		return link.Key{}, false
	}
	if p.exposed == nil {
		p.exposed = map[link.Key]*lease{}
	}
	key := keyOf(l.place)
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
	t := p.newTransfer(kindFetch, dst, placeOf(key))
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
