package loopback

import (
	"errors"
	"maps"
	"sync"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// getChunk is the most that one poll copies.
const getChunk = 1 << 20

// exposures are the buffers that peers may read. A reader holds mu while it
// copies, so no reader is still copying when a withdrawal returns.
type exposures struct {
	mu      sync.RWMutex // guards the rest
	buffers map[uint64]exposure
	lastKey uint64
}

type exposure struct {
	conn *conn
	buf  []byte
}

type get struct {
	conn   *conn
	id     uint64
	key    uint64
	dst    []byte
	copied int
}

func (c *conn) Expose(buf []byte) (link.Key, bool) {
	x := &c.link.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastKey++
	x.buffers[x.lastKey] = exposure{c, buf}
	return link.Key{x.lastKey}, true
}

func (c *conn) Withdraw(key link.Key) {
	x := &c.link.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.buffers, key[0])
}

func (x *exposures) withdrawAll(c *conn) {
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.DeleteFunc(x.buffers, func(_ uint64, e exposure) bool { return e.conn == c })
}

func (x *exposures) read(key uint64, dst []byte, offset int) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	src := x.buffers[key].buf
	if len(src) < offset+len(dst) {
		return errors.New("the buffer is no longer exposed")
	}
	copy(dst, src[offset:])
	return nil
}

func (c *conn) Get(id uint64, dst []byte, key link.Key) bool {
	c.link.gets.Push(get{conn: c, id: id, key: key[0], dst: dst})
	return true
}

// advanceGet copies the next chunk of the oldest get.
func (l *Link) advanceGet() {
	if l.gets.Len() == 0 {
		return
	}
	g := l.gets.At(0)
	if g.conn.closed {
		l.gets.Pop()
		return
	}
	end := min(g.copied+getChunk, len(g.dst))
	err := g.conn.peer.exposed.read(g.key, g.dst[g.copied:end], g.copied)
	g.copied = end
	if err != nil || end == len(g.dst) {
		done := l.gets.Pop()
		done.conn.receiver.Fetched(done.id, err)
	}
}
