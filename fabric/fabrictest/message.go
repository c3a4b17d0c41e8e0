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

// anything selects every message in the place where most cases send.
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

// A buffer is memory to receive into, with guard bytes all around and within.
type buffer struct {
	mem        []byte
	start, end int
}

func newBuffer(size, misalignment int) buffer {
	start := guardSize + misalignment
	return buffer{bytes.Repeat([]byte{guardByte}, start+size+guardSize), start, start + size}
}

// bytes has spare capacity, which a fabric must not take for length.
func (b buffer) bytes() []byte { return b.mem[b.start:b.end] }

// untouchedPast reports whether no more than the first n bytes were written.
func (b buffer) untouchedPast(n int) bool {
	guard := []byte{guardByte}
	return bytes.Count(b.mem[:b.start], guard)+bytes.Count(b.mem[b.start+n:], guard) == len(b.mem)-n
}

// mixedSizes returns sizes that are likely to take different protocols.
func (r *rank) mixedSizes() []int {
	eager := min(max(r.info.EagerLimit, 0), large)
	return []int{8, 300 << 10, 0, eager + 1, 1, 5000, eager, 100, 40 << 10}
}
