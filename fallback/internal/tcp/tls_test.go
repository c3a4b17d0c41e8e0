package tcp

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/oob"
)

// A trickle is one direction of a connection that takes and gives any number of bytes at a time.
type trickle struct {
	socket
	random *rand.Rand
	wire   bytes.Buffer
}

func (s *trickle) some(p []byte) []byte { return p[:min(len(p), s.random.IntN(1<<s.random.IntN(18)))] }

func (s *trickle) write(a, _ []byte) (int, error) { return s.wire.Write(s.some(a)) }

// read is short only once the wire is empty, as a socket's is.
func (s *trickle) read(p []byte) (int, error) { return copy(p, s.wire.Next(len(p))), nil }

// An inbox notes that a read has been asked for.
type inbox struct {
	link.Host
	posted bool
}

func (h *inbox) Post(func()) { h.posted = true }

func encryptedPair(t *testing.T) (dialer, server *oob.Encrypted) {
	cfg := oob.Config{Secret: []byte("a test's"), Encrypt: true}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s, accepted := &oob.Server{Config: cfg}, make(chan net.Conn, 1)
	s.Serve(l, func(r *oob.Request) {
		_ = r.Reply(0) // the dialer reports a failure
		accepted <- r.Conn
	})
	defer s.Close()
	c, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	r, err := cfg.Handshake(t.Context(), c, 0)
	require.NoError(t, err)
	dialer, server = r.Conn.(*oob.Encrypted), (<-accepted).(*oob.Encrypted)
	require.NoError(t, dialer.Close())
	require.NoError(t, server.Close())
	return dialer, server
}

// The receiver reads only when a poller would let it, or it has asked to.
func TestTLSLosesNothingAtAnyPace(t *testing.T) {
	for seed := range byte(10) {
		source := rand.NewChaCha8([32]byte{seed})
		wire, host := &trickle{random: rand.New(source)}, new(inbox)
		near, far := encryptedPair(t)
		sender := newTLSSocket(near, &conn{socket: wire, link: &Link{host: new(inbox)}})
		receiver := newTLSSocket(far, &conn{socket: wire, link: &Link{host: host}})

		text := make([]byte, 1<<20)
		_, _ = io.ReadFull(source, text) // which never fails
		var got []byte
		buffer := make([]byte, 1<<17)
		for rest := text; len(rest) > 0 || wire.wire.Len() > 0 || host.posted; {
			offered := rest[:max(len(wire.some(rest)), sender.sealed)]
			split := wire.random.IntN(len(offered) + 1)
			n, err := sender.write(offered[:split], offered[split:])
			require.NoError(t, err)
			rest = rest[n:]

			if wire.wire.Len() > 0 || host.posted {
				host.posted, receiver.willRead = false, false
				n, err = receiver.read(buffer[:len(wire.some(buffer[1:]))+1])
				require.NoError(t, err)
				got = append(got, buffer[:n]...)
			}
		}
		require.True(t, bytes.Equal(text, got), "seed %d: %d of %d bytes", seed, len(got), len(text))
	}
}
