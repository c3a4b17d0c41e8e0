package oob

// Encryption. Once the dialer has proved the secret, the two ends start TLS 1.3, and the verdict
// is the first thing that they send inside it.
//
// Each end's key is derived from the secret, its role and both greetings, so each can work out the
// only public key that it will accept from the other. That ties the TLS session to this job and to
// this handshake, and leaves no certificate to manage. The keys only authenticate: the traffic's
// own come from TLS's key exchange, so a secret that leaks later opens no recorded session.
//
// The server is TLS's client, which speaks first. So it still shows nothing that depends on the
// secret to a dialer that has not proved itself.

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"
)

// An Encrypted is a connection that carries TLS.
type Encrypted struct {
	*tls.Conn
	transport *transport
}

// A transport is the connection under TLS, whose reads and writes can be sent elsewhere.
type transport struct {
	net.Conn
	stream io.ReadWriter
}

func (t *transport) Read(p []byte) (int, error)  { return t.stream.Read(p) }
func (t *transport) Write(p []byte) (int, error) { return t.stream.Write(p) }

// Close closes the socket at once. TLS's own would wait to send an alert, which no protocol here
// needs: each has a last message that tells an orderly end from a cut.
func (e *Encrypted) Close() error { return e.transport.Close() }

// Redirect has TLS read and write its records on stream, for a caller that takes over the socket.
// A Read may be repeated after stream has failed with a temporary [net.Error].
func (e *Encrypted) Redirect(stream io.ReadWriter) { e.transport.stream = stream }

// Socket returns the connection under an [Encrypted], and any other connection as it is.
func Socket(c net.Conn) net.Conn {
	if e, ok := c.(*Encrypted); ok {
		return e.transport.Conn
	}
	return c
}

// encrypts reports whether c is to carry TLS. A Unix socket never leaves its host's kernel.
func (cfg Config) encrypts(c net.Conn) bool {
	_, isTCP := c.(*net.TCPConn)
	return cfg.Encrypt && isTCP
}

// The roles for which keys are derived.
const dialerRole, serverRole = 'd', 'l'

func (h handshake) key(role byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(Derive(h.secret, 'k', []byte{role}, h.dialer[:], h.server[:]))
}

// encryptAsDialer follows the dialer's proof.
func (h handshake) encryptAsDialer(c net.Conn) (net.Conn, error) {
	e, err := encrypt(c, tls.Server, h.key(dialerRole), h.key(serverRole))
	if errors.As(err, new(tls.RecordHeaderError)) { // the zeros with which a server rejects a proof
		return nil, errSecret
	}
	return e, err
}

// encryptAsServer follows a dialer's proof that is right.
func (h handshake) encryptAsServer(c net.Conn) (net.Conn, error) {
	return encrypt(c, tls.Client, h.key(serverRole), h.key(dialerRole))
}

func encrypt(c net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, own, other ed25519.PrivateKey) (net.Conn, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, own.Public(), own)
	if err != nil {
		return nil, err
	}
	t := &transport{Conn: c, stream: c}
	e := &Encrypted{transport: t, Conn: side(t, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:   tls.RequireAnyClientCert,

		InsecureSkipVerify: true, // there is no authority or name to check, only the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if !other.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errSecret
			}
			return nil
		},

		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	})}
	if err := e.Handshake(); err != nil {
		return nil, err
	}
	return e, nil
}
