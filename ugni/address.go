//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const addressKey = "ugni"

// An address is what a rank publishes. Peers fetch it when they first need it, so
// starting costs a rank the same in a job of any size.
type address struct {
	Domain    gni.Address
	Nonce     uint64    // not zero; it tells this rank from a later one with the same Domain
	Heartbeat gni.Place // holds Nonce for as long as the rank is there
	Node      node.Address
}

// newAddress makes the rank's address, and writes its heartbeat at an offset in block.
func newAddress(domain gni.Address, block *gni.Memory, offset int) address {
	a := address{Domain: domain, Nonce: rand.Uint64() | 1, Heartbeat: block.Place.Add(offset)}
	binary.LittleEndian.PutUint64(block.Bytes[offset:], a.Nonce)
	return a
}

// wire is what ranks tell each other outside frames.
type wire interface {
	address | connectRequest
}

func encode[T wire](v T) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, v) // each of the types has a fixed size
	return b
}

func decode[T wire](b []byte) (v T, err error) {
	_, err = binary.Decode(b, binary.LittleEndian, &v)
	return v, err
}

// lookUp fetches p's address in the background, and then starts the handshake.
func (n *nic) lookUp(p *peer) {
	n.lookups.Go(func(ctx context.Context) {
		var a address
		text, err := n.cfg.Bootstrap.Get(ctx, p.id, addressKey)
		if err == nil {
			a, err = decode[address](text)
		}
		n.host.Post(func() {
			switch {
			case ctx.Err() != nil || p.state != unknown: // this rank is closing, or p's request or failure came first
			case err != nil:
				p.fail(fmt.Errorf("looking up its address: %w", err))
			default:
				n.beginHandshake(p, a)
			}
		})
	})
}
