package oob

// The handshake, by which both ends prove that they know the secret without sending it:
//
//	dialer                        server
//	greeting          →
//	                  ←  greeting
//	proof             →
//	(TLS starts here, if the ends encrypt: see tls.go)
//	                  ←  verdict, proof
//
// A proof is the HMAC-SHA256, under the secret, of the sender's role, the verdict and
// both greetings. The server proves nothing to a dialer that has not proved itself.

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// A Verdict is the server's answer to a dialer that has proved itself. Each protocol
// defines its own values.
type Verdict byte

// A Refusal is an error that another attempt would not cure.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Refusef returns a [Refusal].
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether err is or wraps a [Refusal].
func IsRefusal(err error) bool { return errors.As(err, new(Refusal)) }

// ErrNotWeft is the Refusal for a connection that does not start with the protocol's magic.
var ErrNotWeft = Refusef("the other end does not speak Weft's protocol")

var errSecret = Refusef("the other end has a different secret")

// Derive returns a value that only a holder of the secret can compute. Each use has a
// purpose of its own, and the handshake has taken 'd', 'k' and 'l'.
func Derive(secret []byte, purpose byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte{purpose})
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// A greeting is the protocol's magic and version, the sender's rank, the rank that the
// sender expects at the other end, and 16 random bytes. Numbers are little-endian uint32.
type greeting [32]byte

// encryptFlag is set in the version of a sender that has Config.Encrypt.
const encryptFlag = 1 << 31

func (g greeting) version() uint32 { return binary.LittleEndian.Uint32(g[4:]) &^ encryptFlag }
func (g greeting) encrypts() bool  { return binary.LittleEndian.Uint32(g[4:])&encryptFlag != 0 }
func (g greeting) from() int       { return int(binary.LittleEndian.Uint32(g[8:])) }
func (g greeting) to() int         { return int(binary.LittleEndian.Uint32(g[12:])) }

func (cfg Config) writeGreeting(w io.Writer, to int) (g greeting, err error) {
	copy(g[:], cfg.Protocol.Magic[:])
	version := cfg.Protocol.Version
	if cfg.Encrypt {
		version |= encryptFlag
	}
	binary.LittleEndian.PutUint32(g[4:], version)
	binary.LittleEndian.PutUint32(g[8:], uint32(cfg.Rank))
	binary.LittleEndian.PutUint32(g[12:], uint32(to))
	rand.Read(g[16:])
	_, err = w.Write(g[:])
	return g, err
}

// readGreeting checks the magic before it reads the rest, since another program may
// send less than a whole greeting.
func (p Protocol) readGreeting(r io.Reader) (g greeting, err error) {
	if _, err := io.ReadFull(r, g[:len(p.Magic)]); err != nil {
		return g, err
	}
	if [4]byte(g[:]) != p.Magic {
		return g, ErrNotWeft
	}
	_, err = io.ReadFull(r, g[len(p.Magic):])
	return g, err
}

// checkAgreement compares the other end's version and encryption with this one's.
func (cfg Config) checkAgreement(g greeting) error {
	switch p := cfg.Protocol; {
	case g.version() != p.Version:
		return Refusef("the other end speaks %s version %d, and this build version %d", p.Name, g.version(), p.Version)
	case g.encrypts() != cfg.Encrypt:
		return Refusef("only one of the two ends has WEFT_ENCRYPT=1; set it on every rank or on none")
	}
	return nil
}

// A handshake is the state that both ends share once they have exchanged greetings.
type handshake struct {
	secret         []byte
	dialer, server greeting
}

func (h handshake) dialerProof() []byte {
	return Derive(h.secret, 'd', []byte{0}, h.dialer[:], h.server[:])
}

func (h handshake) serverProof(v Verdict) []byte {
	return Derive(h.secret, 'l', []byte{byte(v)}, h.dialer[:], h.server[:])
}

// greet is the dialer's first half. The server has committed to nothing after it.
func (cfg Config) greet(c io.ReadWriter, peer int) (h handshake, err error) {
	h.secret = cfg.Secret
	if h.dialer, err = cfg.writeGreeting(c, peer); err != nil {
		return h, err
	}
	if h.server, err = cfg.Protocol.readGreeting(c); err != nil {
		return h, err
	}
	if err := cfg.checkAgreement(h.server); err != nil {
		return h, err
	}
	if h.server.from() != peer {
		return h, Refusef("the other end is rank %d, not rank %d", h.server.from(), peer)
	}
	return h, nil
}

// prove is the dialer's second half. It returns the connection to use in place of c.
func (cfg Config) prove(c net.Conn, h handshake) (_ net.Conn, v Verdict, err error) {
	_, err = c.Write(h.dialerProof())
	if err == nil && cfg.encrypts(c) {
		c, err = h.encryptAsDialer(c)
	}
	if err == nil {
		v, err = h.readReply(c)
	}
	return c, v, err
}

func (h handshake) readReply(c io.Reader) (Verdict, error) {
	var reply [1 + sha256.Size]byte
	if _, err := io.ReadFull(c, reply[:]); err != nil {
		return 0, err
	}
	v := Verdict(reply[0])
	if !hmac.Equal(reply[1:], h.serverProof(v)) {
		return 0, errSecret
	}
	return v, nil
}

// verify is the server's side, up to the verdict. It answers even a dialer that it
// refuses, so that the dialer's own error can give the cause.
func (cfg Config) verify(c io.ReadWriter) (h handshake, err error) {
	h.secret = cfg.Secret
	if h.dialer, err = cfg.Protocol.readGreeting(c); err != nil {
		return h, err
	}
	peer := h.dialer.from()
	if h.server, err = cfg.writeGreeting(c, peer); err != nil {
		return h, err
	}
	if err := cfg.checkAgreement(h.dialer); err != nil {
		return h, err
	}
	if h.dialer.to() != cfg.Rank || cfg.Size > 0 && (peer == cfg.Rank || uint(peer) >= uint(cfg.Size)) {
		return h, Refusef("the other end says it is rank %d and wants rank %d", peer, h.dialer.to())
	}
	var proof [sha256.Size]byte
	if _, err := io.ReadFull(c, proof[:]); err != nil {
		return h, err
	}
	if !hmac.Equal(proof[:], h.dialerProof()) {
		_, _ = c.Write(make([]byte, 1+sha256.Size)) // a reply that the dialer will reject in turn
		return h, errSecret
	}
	return h, nil
}

// reply ends the server's side.
func (h handshake) reply(w io.Writer, v Verdict) error {
	_, err := w.Write(append([]byte{byte(v)}, h.serverProof(v)...))
	return err
}
