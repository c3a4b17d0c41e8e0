package shm

// How a sender gets its peer's attention: by the doorbell if the ring is not polled, and by a byte on
// the socket if the peer sleeps.

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/engine/link"
)

// notifyPeer makes sure that the peer will look at the ring. The caller must have passed
// a fence since it published the last record.
func (c *conn) notifyPeer() {
	c.ringDoorbell()
	if c.peerControl.asleep.Load() != 0 {
		c.wakePeer()
	}
}

// ringDoorbell makes sure that the peer's next poll will look at the ring.
func (c *conn) ringDoorbell() {
	if c.out.shared.unpolled.Load() {
		c.out.shared.unpolled.Store(false)
		c.peerControl.doorbell.Or(1 << c.peerBit)
	}
}

// Of every unhurriedPeriod unhurried frames, one wakes the peer after all. So they never fill the ring, and
// the peer's first poll reads them all.
const unhurriedPeriod = recordsPerPoll / 2

// SendUnhurried implements [link.UnhurriedSender].
func (c *conn) SendUnhurried(h link.Header) link.Result {
	c.unhurried++
	if c.unhurried%unhurriedPeriod == 0 || c.first.record != nil || !c.out.hasRoom(0) {
		return c.Send(h, nil, false)
	}
	c.out.draftShort(h, nil).publish()
	c.fence.StoreLoad()
	c.replySize = 0
	c.link.hint.Set(c.peer, c.out.nextAddress(), c.replyLines())
	c.ringDoorbell()
	c.wakeWaitingPeer()
	return link.Sent
}

// wakeWaitingPeer wakes the peer if it sleeps, and some goroutine of it waits.
func (c *conn) wakeWaitingPeer() {
	if c.peerControl.asleep.Load()&whileComputing == 0 {
		c.wakePeer()
	}
}

var wakeByte = []byte{0}

// wakePeer wakes the peer if it sleeps. The socket gets at most one byte for each time
// that the peer arms.
//
// All the peer's senders share its request to be woken, so only one whose byte will be read
// may clear it. A peer that has yet to watch this socket polls the ring when it begins to.
func (c *conn) wakePeer() {
	arm := c.peerControl.asleep.Load()
	if arm == 0 || !c.out.shared.watched.Load() {
		return
	}
	if c.writeWakeByte() == nil { // watch reports a peer that is gone
		c.peerControl.asleep.CompareAndSwap(arm, 0)
	}
}

// writeWakeByte never blocks. A socket that is full needs no more, since the peer has yet to read
// it, and wakes its rank after that.
func (c *conn) writeWakeByte() error {
	if c.closed {
		return net.ErrClosed
	}
	if err := unix.Send(c.socketFD, wakeByte, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EAGAIN) {
		return err
	}
	return nil
}

// watch runs on a goroutine of its own. It turns bytes on the socket into wake-ups, until
// either side closes the socket.
func (c *conn) watch() {
	defer c.link.host.Post(c.end)
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return
	}
	var unread uint32
	_ = raw.Read(func(fd uintptr) (done bool) { // an error means that this side has closed the socket
		now, err := unix.IoctlGetUint32(int(fd), unix.SIOCINQ)
		arrived := now > unread
		unread = now
		if unread >= wakeBytesPerRead {
			unread, err = 0, discard(int(fd), int(unread))
		}
		if arrived {
			c.link.host.Wake()
		}
		return err != nil || hasHungUp(int(fd))
	})
}

// Reading makes room in the peer's socket, for which the kernel wakes a thread of the peer's in vain.
// So watch lets wakeBytesPerRead bytes gather, and Go's poller reports each as it arrives. The
// smallest socket buffer that Linux allows holds that many writes.
const wakeBytesPerRead = 4

// discard reads n bytes that have arrived.
func discard(fd, n int) error {
	var buf [wakeBytesPerRead]byte
	for n > 0 {
		read, err := unix.Read(fd, buf[:min(n, len(buf))])
		if err != nil {
			return err
		}
		n -= read
	}
	return nil
}

// hasHungUp reports whether a socket's peer has closed it, even behind bytes that are unread.
func hasHungUp(fd int) bool {
	events := [...]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	ready, _ := unix.Poll(events[:], 0) // a signal fails it only if nothing is ready
	return ready > 0
}
