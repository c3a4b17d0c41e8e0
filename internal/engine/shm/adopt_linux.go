package shm

// After the mesh's handshake, each side sends one introduction, with the
// descriptors of its home and of the ring that it will read.

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/shortage"
)

type introduction struct {
	RingSize uint32
	Bell     uint32
	// Where the process keeps Token, if it allows cross-process copies.
	TokenAddress uint64
	Token        [16]byte
}

// token is what a peer reads to learn whether it can read this process at all.
var token = func() []byte {
	b := make([]byte, 16)
	rand.Read(b)
	return b
}()

// Adopt takes over an authenticated Unix connection. Any goroutine may call it.
func (l *Link) Adopt(ctx context.Context, peer int, nc net.Conn, timeout time.Duration) error {
	c := &conn{link: l, peer: peer, socket: nc.(*net.UnixConn), bell: uint8(l.bells.Add(1) % 64)}
	stop := context.AfterFunc(ctx, func() { nc.Close() })
	defer stop()
	retry := func(try func() error) error { return shortage.Retry(ctx, timeout, try) }
	if err := c.introduce(retry); err != nil {
		c.unmap()
		return fmt.Errorf("sharing memory: %w", err)
	}
	l.host.Post(func() {
		if l.closed {
			nc.Close()
			c.unmap()
			return
		}
		c.hot = true
		l.hot = append(l.hot, c)
		l.byBell[c.bell] = append(l.byBell[c.bell], c)
		l.watchers.Go(c.watch)
		c.receiver = l.host.Connected(peer, c)
	})
	return nil
}

// introduce exchanges introductions. Each step that needs a descriptor or memory
// goes through retry.
func (c *conn) introduce(retry func(try func() error) error) error {
	l := c.link
	var file segmentFile
	var mem segment
	err := retry(func() (err error) {
		file, mem, err = createSegment(segmentSize(l.ringSize))
		return err
	})
	if err != nil {
		return err
	}
	defer file.Close()
	c.segments = append(c.segments, mem)
	c.in = ringIn(mem, l.ringSize)
	c.in.control.tail.Store(firstPosition)

	mine := introduction{RingSize: uint32(l.ringSize), Bell: uint32(c.bell), Token: [16]byte(token)}
	if l.crossCopy {
		mine.TokenAddress = addressOf(token)
	}
	buf, err := binary.Append(nil, binary.LittleEndian, mine)
	if err != nil {
		return err
	}
	if err := retry(func() error { return sendFiles(c.socket, buf, l.homeFile, file) }); err != nil {
		return err
	}

	var files []segmentFile
	err = retry(func() (err error) {
		files, err = receiveFiles(c.socket, buf, 2)
		return err
	})
	if err != nil {
		return err
	}
	defer closeFiles(files)
	var theirs introduction
	if _, err := binary.Decode(buf, binary.LittleEndian, &theirs); err != nil {
		return err
	}
	size := int(theirs.RingSize)
	if size < minRingSize || size > maxRingSize || size&(size-1) != 0 {
		return fmt.Errorf("the peer offers a ring of %d bytes", size)
	}
	for i, length := range []int{homeSize, segmentSize(size)} {
		err := retry(func() (err error) {
			mem, err = files[i].mapAll(length)
			return err
		})
		if err != nil {
			return err
		}
		c.segments = append(c.segments, mem)
	}
	c.peerHome, c.peerBell = homeIn(c.segments[1]), uint8(theirs.Bell%64)
	c.out = ringIn(c.segments[2], size)

	if l.crossCopy && theirs.TokenAddress != 0 {
		pid, seen := peerProcess(c.socket), make([]byte, len(token))
		if pid.readInto(seen, theirs.TokenAddress) == nil && bytes.Equal(seen, theirs.Token[:]) {
			c.process = pid
		}
	}
	return nil
}
