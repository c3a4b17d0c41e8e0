package loopback

import (
	"crypto/rand"
	"errors"
	"sync"

	"github.com/weft-hpc/weft/fabric"
)

// shares holds the memory that can still be mapped, by key.
var shares sync.Map

// memory is on Go's heap, so the race detector sees every access to it.
type memory struct {
	bytes []byte
	key   string
}

// Share is [fabric.Mapper.Share] within a process.
func Share(n int) fabric.Shared {
	// The allocator aligns a size that is a multiple of 8 to that.
	m := &memory{bytes: make([]byte, (n+7)&^7)[:n], key: rand.Text()}
	shares.Store(m.key, m.bytes)
	return m
}

// Map is [fabric.Mapper.Map] within a process.
func Map(key []byte) (fabric.Mapping, error) {
	bytes, ok := shares.Load(string(key))
	if !ok {
		return nil, errors.New("the memory is not in this process")
	}
	return &memory{bytes: bytes.([]byte)}, nil
}

func (m *memory) Bytes() []byte { return m.bytes }
func (m *memory) Key() []byte   { return []byte(m.key) }
func (m *memory) Seal()         { shares.Delete(m.key) }
func (m *memory) Close()        { m.Seal() }
