package fabrictest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/weft-hpc/weft/fabric"
)

const (
	large   = 1<<20 + 3 // past the eager limit of most fabrics
	largest = 4<<20 + 1
	offsets = 65521 // how many different contents there are of each size
)

// anything selects every message of context 0 and channel 0, where most cases send.
var anything = fabric.Envelope{Peer: fabric.AnySource, Tag: fabric.AnyTag}

// A message describes one message to either of its ends. Its contents follow
// from the description, so the receiver knows them without being told.
type message struct {
	fabric.Envelope
	size   int
	serial int // tells apart messages that are otherwise alike
	flags  fabric.Flags
}

func msg(peer, tag, size int) message {
	return message{Envelope: fabric.Envelope{Peer: peer, Tag: tag}, size: size}
}

// messages returns nth(0) to nth(n-1).
func messages(n int, nth func(i int) message) []message {
	ms := make([]message, n)
	for i := range ms {
		ms[i] = nth(i)
	}
	return ms
}

func (m message) on(context, channel int) message {
	m.Context, m.Channel = uint16(context), uint8(channel)
	return m
}

func (m message) numbered(serial int) message {
	m.serial = serial
	return m
}

func (m message) with(flags fabric.Flags) message {
	m.flags = flags
	return m
}

func (m message) String() string {
	return fmt.Sprintf("%d bytes %+v", m.size, m.Envelope)
}

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, largest+offsets)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// contents returns the bytes of m between these ranks. They are read-only.
func (m message) contents(from, to int) []byte {
	h := 0
	for _, v := range [...]int{from, to, m.Tag, int(m.Context), int(m.Channel), m.size, m.serial} {
		h = (h*251 + v) % offsets
	}
	return noise()[h : h+m.size]
}

// misalignment spreads the starts of buffers over every offset in a word, and
// leaves some aligned.
func (m message) misalignment() int { return (m.Tag + m.serial) % 9 }

const (
	guardByte = 0xA5
	guardSize = 64
)

// A buffer is memory to receive into. The part that the message belongs in is
// zero, and guard bytes fill the rest and lie on either side.
type buffer struct {
	bytes         []byte // its capacity is past its length, which a fabric must heed
	before, after []byte
}

func newBuffer(size, used, misalignment int) buffer {
	start := guardSize + misalignment
	mem := make([]byte, start+size+guardSize)
	b := buffer{mem[start : start+size], mem[:start], mem[start+used:]}
	for _, guard := range [][]byte{b.before, b.after} {
		copy(guard, bytes.Repeat([]byte{guardByte}, len(guard)))
	}
	return b
}

func (b buffer) guarded() bool { return allAre(b.before, guardByte) && allAre(b.after, guardByte) }

func allAre(b []byte, v byte) bool { return bytes.Count(b, []byte{v}) == len(b) }

// mixedSizes returns sizes that are likely to take different protocols.
func (r *rank) mixedSizes() []int {
	eager := min(max(r.info.EagerLimit, 0), large)
	return []int{8, 300 << 10, 0, eager + 1, 1, 5000, eager, 100, 40 << 10}
}
