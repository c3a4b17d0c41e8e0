package oob

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encrypting(rank int) Config {
	cfg := config(rank)
	cfg.Encrypt = true
	return cfg
}

// dialEcho has a dialer shake hands with a server that sends back what it gets.
func dialEcho(t *testing.T, dialer, server Config) (Response, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &Server{Config: server}
	s.Serve(l, func(r *Request) {
		defer r.Conn.Close()
		assert.NoError(t, r.Reply(7))
		_, _ = io.Copy(r.Conn, r.Conn) // until the dialer closes
	})
	t.Cleanup(s.Close)
	c, err := net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return dialer.Handshake(t.Context(), c, server.Rank)
}

func TestEncryptedConnection(t *testing.T) {
	r, err := dialEcho(t, encrypting(0), encrypting(1))
	require.NoError(t, err)
	assert.Equal(t, Verdict(7), r.Verdict)
	assert.EqualValues(t, tls.VersionTLS13, r.Conn.(*Encrypted).ConnectionState().Version)
	assert.IsType(t, new(net.TCPConn), Socket(r.Conn))
	_, err = io.WriteString(r.Conn, "x")
	require.NoError(t, err)
	echo := make([]byte, 1)
	_, err = r.Conn.Read(echo)
	require.NoError(t, err)
	assert.Equal(t, "x", string(echo))
}

func TestEncryptingEndsMustAgree(t *testing.T) {
	_, err := dialEcho(t, config(0), encrypting(1))
	assert.ErrorContains(t, err, "only one of the two ends has WEFT_ENCRYPT=1")
	_, err = dialEcho(t, encrypting(0), config(1))
	assert.ErrorContains(t, err, "only one of the two ends has WEFT_ENCRYPT=1")

	stranger := encrypting(0)
	stranger.Secret = []byte("another job's")
	_, err = dialEcho(t, stranger, encrypting(1))
	assert.ErrorIs(t, err, errSecret)
}

// Whoever relays the plain part of a handshake must not be able to put another TLS session after it.
func TestTLSIsBoundToItsHandshake(t *testing.T) {
	h := handshake{secret: []byte(secret)}
	otherJob, otherConnection := h, h
	otherJob.secret = []byte("another job's")
	otherConnection.dialer[31]++
	for _, other := range []handshake{otherJob, otherConnection} {
		// Each end in turn has the wrong key, and itself accepts the other's.
		for _, keys := range [][2]handshake{{other, h}, {h, other}} {
			near, far := net.Pipe()
			errs := make(chan error, 2)
			var ends sync.WaitGroup
			end := func(c net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, own handshake, role, otherRole byte) {
				ends.Go(func() {
					_, err := encrypt(c, side, own.key(role), h.key(otherRole))
					errs <- err
					if err == nil {
						_, _ = io.Copy(io.Discard, c) // the other's alert
					}
					c.Close()
				})
			}
			end(near, tls.Server, keys[0], dialerRole, serverRole)
			end(far, tls.Client, keys[1], serverRole, dialerRole)
			ends.Wait()
			assert.Contains(t, []error{<-errs, <-errs}, errSecret)
		}
	}
}
