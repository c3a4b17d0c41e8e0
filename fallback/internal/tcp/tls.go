package tcp

// TLS without blocking, and with no goroutine of its own. Package tls reads and writes its records
// through a tlsSocket, which never lets it wait:
//
//   - A read that finds nothing gives a temporary error, after which TLS can go on where it was.
//   - A write always succeeds, into a buffer, since TLS cannot go on after one that fails.

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/weft-hpc/weft/internal/oob"
)

const (
	// sealSize is how much is encrypted ahead of the kernel.
	sealSize = 64 << 10
	// probeSize is enough for the record of a short message, which then takes one system call.
	probeSize = 2 << 10
)

// errNotReady is a temporary net.Error.
var errNotReady = os.ErrDeadlineExceeded

// A tlsSocket encrypts what passes through another socket.
type tlsSocket struct {
	socket // which carries the records
	tls    *oob.Encrypted

	// Each read by TLS allocates, so the socket is first probed for something to read.
	probe    [probeSize]byte
	probed   []byte // the part of probe that TLS has yet to take
	isDry    bool   // the socket has had nothing more since the probe
	readErr  error
	hasMore  bool   // TLS may hold bytes that it has not given up, of which no poller knows
	revisit  func() // has the conn read again during the next poll
	willRead bool   // revisit has been called, and that read is yet to come

	records bytes.Buffer // that the socket has yet to take
	sealed  int          // how many bytes of the caller's are in records
}

// newTLSSocket returns what replaces the socket of c.
func newTLSSocket(encrypted *oob.Encrypted, c *conn) *tlsSocket {
	s := &tlsSocket{socket: c.socket, tls: encrypted}
	receive := func() {
		s.willRead = false
		c.receive()
	}
	s.revisit = func() { c.link.host.Post(receive) }
	encrypted.Redirect(struct {
		io.Reader
		io.Writer
	}{readerFunc(s.readRecords), &s.records})
	s.noteMore() // the handshake may have read ahead
	return s
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// noteMore arranges another read, whether or not the socket is ready.
func (s *tlsSocket) noteMore() {
	s.hasMore = true
	if !s.willRead {
		s.willRead = true
		s.revisit()
	}
}

// read returns only bytes of records that have arrived whole and unchanged.
func (s *tlsSocket) read(p []byte) (n int, err error) {
	if s.readErr != nil {
		return 0, s.readErr
	}
	if s.hasMore {
		s.isDry = false
	} else {
		n, err := s.socket.read(s.probe[:])
		if n == 0 {
			return 0, err
		}
		s.probed, s.isDry = s.probe[:n], n < probeSize
	}
	for n < len(p) && err == nil {
		var more int
		more, err = s.tls.Read(p[n:])
		n += more
	}
	switch {
	case errors.Is(err, errNotReady):
		s.hasMore = false
		return n, nil
	case errors.Is(err, io.ErrUnexpectedEOF): // the peer has died within a record
		s.readErr = io.EOF
	default:
		s.readErr = err // which follows the bytes before it
	}
	s.noteMore()
	return n, nil
}

// readRecords is the read of TLS itself.
func (s *tlsSocket) readRecords(p []byte) (n int, err error) {
	if len(s.probed) > 0 {
		n = copy(p, s.probed)
		s.probed = s.probed[n:]
		return n, nil
	}
	if !s.isDry {
		n, err = s.socket.read(p)
	}
	if n == 0 && err == nil {
		return 0, errNotReady
	}
	return n, err
}

// write counts bytes as written only once the socket has taken their records. Until then the conn
// waits for room as usual, and passes the same bytes first when it tries again.
func (s *tlsSocket) write(a, b []byte) (n int, err error) {
	for n < len(a)+len(b) {
		if s.sealed == 0 {
			if err := s.seal(a[min(n, len(a)):], b[max(n-len(a), 0):]); err != nil {
				return 0, err
			}
		}
		taken, err := s.socket.write(s.records.Bytes(), nil)
		s.records.Next(taken)
		if err != nil || s.records.Len() > 0 {
			return n, err
		}
		n, s.sealed = n+s.sealed, 0
	}
	return n, nil
}

// seal encrypts a prefix of a followed by b.
func (s *tlsSocket) seal(a, b []byte) error {
	for _, part := range [...][]byte{a, b} {
		n, err := s.tls.Write(part[:min(len(part), sealSize-s.sealed)])
		s.sealed += n
		if err != nil {
			return err
		}
	}
	return nil
}
