//go:build ugni && linux && cgo

package ugni

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	cacheLine = 64

	// firstBlock is how many mailboxes the first block has at least. Each further one
	// doubles the total.
	firstBlock = 8
)

// A mailbox is this rank's end of a connection. Its heartbeat lies in the cache
// line before it.
type mailbox struct {
	gni.Mailbox
	heartbeat []byte
}

func (m mailbox) heartbeatPlace() gni.Place { return m.Block.Add(int(m.Offset) - cacheLine) }

// A mailboxPool cuts mailboxes from blocks, so that memory grows with the peers in use, and
// the number of registrations only with the logarithm of that.
//
// Unmatched sends can hold every registration of the node for as long as they
// like. So the pool reserves a registration for each block that it may come to need, by
// registering one page, which it releases just before it makes the block.
type mailboxPool struct {
	allocBlock func(size int) (*gni.Memory, error) // which may return more
	ranks      int
	stride     int
	made       int // mailboxes in all blocks
	block      *gni.Memory
	used       int // bytes of block
	reserves   []*gni.Memory
}

// maxBlockSize keeps a mailbox's offset well within its 32 bits.
const maxBlockSize = 1 << 30

// nextBlock returns how many mailboxes to add to those that are made.
func (m *mailboxPool) nextBlock(made int) int {
	return min(max(made, firstBlock), m.ranks-made, maxBlockSize/m.stride)
}

func (m *mailboxPool) init(domain *gni.Domain, allocBlock func(size int) (*gni.Memory, error), ranks int) error {
	size, err := domain.MailboxSize()
	if err != nil {
		return err
	}
	m.allocBlock, m.ranks, m.stride = allocBlock, ranks, cacheLine+(size+cacheLine-1)&^(cacheLine-1)
	for made := m.nextBlock(0); made < ranks; made += m.nextBlock(made) {
		page, err := domain.Alloc(1)
		if err != nil {
			return err
		}
		m.reserves = append(m.reserves, page)
	}
	return m.grow()
}

func (m *mailboxPool) grow() error {
	block, err := m.allocBlock(m.nextBlock(m.made) * m.stride)
	if err == nil {
		m.block, m.used, m.made = block, 0, m.made+len(block.Bytes)/m.stride
	}
	return err
}

// take returns a zeroed mailbox, whose heartbeat holds nonce. None is used twice.
func (m *mailboxPool) take(nonce uint64) (mailbox, error) {
	if m.used+m.stride > len(m.block.Bytes) {
		if last := len(m.reserves) - 1; last >= 0 {
			m.reserves[last].Release()
			m.reserves = m.reserves[:last]
		}
		if err := m.grow(); err != nil {
			return mailbox{}, err
		}
	}
	box := mailbox{
		Mailbox:   gni.Mailbox{Block: m.block.Place, Offset: uint32(m.used + cacheLine), Size: uint32(m.stride - cacheLine)},
		heartbeat: m.block.Bytes[m.used:][:heartbeatSize],
	}
	binary.LittleEndian.PutUint64(box.heartbeat, nonce)
	m.used += m.stride
	return box, nil
}
