package tcp

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"
)

// pumpBuffer is how much a pumped socket buffers in each direction.
const pumpBuffer = 256 << 10

// lingerTime is how long a closed socket may take to write what it had
// accepted, as the kernel would have.
const lingerTime = 100 * time.Millisecond

// A pumpPoller is the portable poller. Each net.Conn has two pumps, goroutines that block
// in its Read and Write, and exchange bytes with the driving goroutine through buffers.
type pumpPoller struct {
	wake    func()
	running sync.WaitGroup
	batch   []*pumpedSocket // the sockets that the current poll handles

	mu    sync.Mutex // guards the next two, and every socket's state
	ready []*pumpedSocket
	armed bool
}

type pumpedSocket struct {
	poller *pumpPoller
	conn   *conn
	nc     net.Conn

	// poller.mu guards these.
	changed           sync.Cond
	in, out           bytes.Buffer
	readErr, writeErr error
	writing           bool // pumpOut is writing bytes that it has taken from out
	listed            bool // it is in pumpPoller.ready
	closed            bool
}

func newPumpPoller(wake func()) *pumpPoller { return &pumpPoller{wake: wake} }

func (p *pumpPoller) add(nc net.Conn, c *conn) (socket, error) {
	s := &pumpedSocket{poller: p, conn: c, nc: nc}
	s.changed.L = &p.mu
	p.running.Go(s.pumpIn)
	p.running.Go(s.pumpOut)
	return s, nil
}

func (p *pumpPoller) poll() (worked bool) {
	p.mu.Lock()
	p.armed = false
	p.batch, p.ready = p.ready, p.batch[:0]
	for _, s := range p.batch {
		s.listed = false
	}
	p.mu.Unlock()
	if len(p.batch) == 0 {
		runtime.Gosched() // the pumps may need this processor
	}
	for _, s := range p.batch {
		s.conn.progress()
	}
	return len(p.batch) > 0
}

func (p *pumpPoller) arm() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = true
	return len(p.ready) == 0
}

func (p *pumpPoller) close() error {
	p.running.Wait()
	return nil
}

// markReadyLocked has the next poll look at s.
func (s *pumpedSocket) markReadyLocked() {
	p := s.poller
	if !s.listed {
		s.listed = true
		p.ready = append(p.ready, s)
	}
	if p.armed {
		p.armed = false
		p.wake()
	}
}

// pumpIn fills s.in from the connection.
func (s *pumpedSocket) pumpIn() {
	buf := make([]byte, frameSize)
	for open := true; open; {
		n, err := s.nc.Read(buf)
		s.poller.mu.Lock()
		s.in.Write(buf[:n])
		s.readErr = err
		s.markReadyLocked()
		for s.in.Len() >= pumpBuffer && !s.closed {
			s.changed.Wait()
		}
		open = err == nil && !s.closed
		s.poller.mu.Unlock()
	}
}

// pumpOut empties s.out into the connection, and closes that at the end.
func (s *pumpedSocket) pumpOut() {
	defer s.nc.Close()
	var batch bytes.Buffer
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	for {
		if s.out.Len() == 0 || s.writeErr != nil {
			if s.closed {
				return
			}
			s.changed.Wait()
			continue
		}
		batch, s.out = s.out, batch
		s.writing = true
		s.poller.mu.Unlock()
		_, err := batch.WriteTo(s.nc)
		s.poller.mu.Lock()
		s.writeErr, s.writing = err, false
		s.markReadyLocked()
	}
}

func (s *pumpedSocket) read(p []byte) (int, error) {
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	if s.in.Len() == 0 {
		return 0, s.readErr
	}
	n := copy(p, s.in.Next(len(p)))
	if s.in.Len() > 0 || s.readErr != nil {
		s.markReadyLocked()
	}
	s.changed.Broadcast()
	return n, nil
}

func (s *pumpedSocket) write(a, b []byte) (n int, err error) {
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	for _, part := range [][]byte{a, b} {
		part = part[:min(len(part), pumpBuffer-s.out.Len())]
		s.out.Write(part)
		n += len(part)
	}
	s.changed.Broadcast()
	return n, nil
}

// pollForWrite has nothing to do: the socket is made ready after every write.
func (s *pumpedSocket) pollForWrite(bool) {}

func (s *pumpedSocket) drained() bool {
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	return s.writeErr != nil || s.out.Len() == 0 && !s.writing
}

func (s *pumpedSocket) counters() (counters, bool) { return counters{}, false }

// resetOnClose has nothing to do: only a socket with counters is asked to.
func (s *pumpedSocket) resetOnClose() {}

func (s *pumpedSocket) close() {
	_ = s.nc.SetWriteDeadline(time.Now().Add(lingerTime)) // this fails only if nc is closed
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	s.closed = true
	s.changed.Broadcast()
}
