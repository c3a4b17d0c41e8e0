//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const addressKey = "ugni"

// A card is what a rank publishes. Peers fetch it when they first need it, so
// starting costs a rank the same in a job of any size.
type card struct {
	Address gni.Address
	Nonce   uint64    // not zero; it tells the rank from a later one at that address
	Pulse   gni.Place // holds Nonce for as long as the rank is there
}

// newCard keeps the pulse at an offset in block.
func newCard(address gni.Address, block *gni.Memory, offset int) card {
	c := card{Address: address, Nonce: rand.Uint64() | 1, Pulse: block.Place.Add(offset)}
	binary.LittleEndian.PutUint64(block.Bytes[offset:], c.Nonce)
	return c
}

// wire is what ranks tell each other outside frames.
type wire interface{ card | offer | gni.Place }

func encode[T wire](v T) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, v) // each of the types has a fixed size
	return b
}

func decode[T wire](b []byte) (v T, err error) {
	_, err = binary.Decode(b, binary.LittleEndian, &v)
	return v, err
}

func (n *nic) publish(ctx context.Context) error {
	err := n.cfg.Bootstrap.Put(ctx, addressKey, encode(n.card))
	if err == nil {
		err = n.cfg.Bootstrap.Barrier(ctx)
	}
	if err != nil {
		return fmt.Errorf("publishing the uGNI address: %w", err)
	}
	return nil
}

// lookups are the goroutines that fetch peers' cards, which may block.
type lookups struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (l *lookups) init() { l.ctx, l.cancel = context.WithCancel(context.Background()) }

func (l *lookups) stop() {
	l.cancel()
	l.running.Wait()
}

// lookUp starts the handshake with p once it has p's card.
func (n *nic) lookUp(p *peer) {
	ctx := n.lookups.ctx
	n.lookups.running.Go(func() {
		var c card
		text, err := n.cfg.Bootstrap.Get(ctx, p.id, addressKey)
		if err == nil {
			c, err = decode[card](text)
		}
		n.host.Post(func() {
			switch {
			case ctx.Err() != nil || p.state != unknown: // closing, or its offer came first
			case err != nil:
				p.fail(fmt.Errorf("looking up its address: %w", err))
			default:
				n.beginHandshake(p, c)
			}
		})
	})
}
