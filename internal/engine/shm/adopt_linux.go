package shm

// Setting up a connection. Once the Unix socket is authenticated, each side sends one hello,
// with the descriptors of its control page and of the ring that it will read:
//
//	hello, descriptors  →
//	                    ←  hello, descriptors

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

type hello struct {
	RingSize uint32
	Bit      uint32 // the bit that the peer is to set in our doorbell
	// The address and value of our cookie. The address is zero unless we allow
	// cross-process copies.
	CookieAddress uint64
	Cookie        [cookieSize]byte
}

// cookie is what a peer reads to learn whether it can read this process at all. It is
// random, so that the peer cannot mistake another process for this one.
var cookie = []byte(rand.Text())[:cookieSize]

const cookieSize = 16

// Adopt implements [link.Carrier], for an authenticated Unix connection.
func (l *Link) Adopt(ctx context.Context, peer int, nc net.Conn, timeout time.Duration) error {
	c := &conn{link: l, peer: peer, socket: nc.(*net.UnixConn), bit: uint8(l.adopted.Add(1) % doorbellBits)}
	raw, err := c.socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { c.socketFD = int(fd) })
	}
	if err != nil {
		return err
	}
	retry := func(try func() error) error { return shortage.Retry(ctx, timeout, try) }
	stop := context.AfterFunc(ctx, func() { nc.Close() })
	err = c.exchangeHellos(retry)
	// From here on, the end of ctx must not close the socket: the engine still needs the
	// connection while it closes, and the peer would take a hang-up for a failure.
	if !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		c.unmap()
		return fmt.Errorf("sharing memory: %w", err)
	}
	l.host.Post(func() {
		if l.closed {
			nc.Close()
			c.unmap()
			return
		}
		c.polled = true
		l.polled = append(l.polled, c)
		l.conns[c.bit] = append(l.conns[c.bit], c)
		l.watchers.Go(c.watch)
		c.in.shared.watched.Store(true)
		c.receiver = l.host.Connected(peer, c)
	})
	return nil
}

// exchangeHellos maps the two rings and the peer's control page. Each step that needs a
// descriptor or memory goes through retry.
func (c *conn) exchangeHellos(retry func(try func() error) error) error {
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
	c.in.shared.tail.Store(firstPosition)

	mine := hello{RingSize: uint32(l.ringSize), Bit: uint32(c.bit), Cookie: [cookieSize]byte(cookie)}
	if l.cfg.CrossCopy {
		mine.CookieAddress = addressOf(cookie)
	}
	buf, err := binary.Append(nil, binary.LittleEndian, mine)
	if err != nil {
		return err
	}
	if err := retry(func() error { return sendFiles(c.socket, buf, l.controlFile, file) }); err != nil {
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
	var theirs hello
	if _, err := binary.Decode(buf, binary.LittleEndian, &theirs); err != nil {
		return err
	}
	size := int(theirs.RingSize)
	if size < minRingSize || size > maxRingSize || size&(size-1) != 0 {
		return fmt.Errorf("the peer offers a ring of %d bytes", size)
	}
	for i, length := range []int{pageSize, segmentSize(size)} {
		err := retry(func() (err error) {
			mem, err = files[i].mapAll(length)
			return err
		})
		if err != nil {
			return err
		}
		c.segments = append(c.segments, mem)
	}
	c.peerControl, c.peerBit = controlPageIn(c.segments[1]), uint8(theirs.Bit%doorbellBits)
	c.out = ringIn(c.segments[2], size)

	if l.cfg.CrossCopy && theirs.CookieAddress != 0 {
		pid, seen := peerProcess(c.socket), make([]byte, cookieSize)
		if pid.readInto(seen, theirs.CookieAddress) == nil && bytes.Equal(seen, theirs.Cookie[:]) {
			c.process = pid
		}
	}
	return nil
}
