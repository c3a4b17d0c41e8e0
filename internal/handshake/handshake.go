// Package handshake lets the two ends of a connection prove that they know a
// secret, without sending it, before anything else is read. It imports only the
// standard library.
//
//	dialer                        listener
//	greeting          →
//	                  ←  greeting
//	proof             →
//	                  ←  verdict, proof
//
// A greeting is the protocol's magic, then its version, the speaker's rank and the
// rank that it takes the other for, each a little-endian uint32, then 16 random
// bytes. A proof is the HMAC-SHA256, under the secret, of the speaker's role, the
// verdict and both greetings. The listener proves nothing to a dialer that has
// not proved itself.
package handshake

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A Protocol is what is spoken after the handshake.
type Protocol struct {
	Name    string // for errors
	Magic   [4]byte
	Version uint32
}

// A Party is what one end brings to a handshake.
type Party struct {
	Protocol
	Secret []byte
	Rank   int
	// Size bounds the rank of a dialer. It is zero if the protocol has none.
	Size int
}

// A Verdict is what the listener tells a dialer that has proved itself. The
// protocol gives it its meaning.
type Verdict byte

// A Refusal is an error that another try would not cure.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Refusef returns a [Refusal].
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// The commonest refusals.
var (
	ErrStranger error = Refusal{errors.New("the other end does not speak Weft's protocol")}
	ErrSecret   error = Refusal{errors.New("the other end has a different secret")}
)

// A Greeting is the first thing that each end says.
type Greeting [32]byte

// Greeting returns a new one, for the end that has this rank.
func (p Party) Greeting(to int) (g Greeting) {
	copy(g[:], p.Magic[:])
	binary.LittleEndian.PutUint32(g[4:], p.Version)
	binary.LittleEndian.PutUint32(g[8:], uint32(p.Rank))
	binary.LittleEndian.PutUint32(g[12:], uint32(to))
	rand.Read(g[16:])
	return g
}

func (g *Greeting) from() int { return int(binary.LittleEndian.Uint32(g[8:])) }
func (g *Greeting) to() int   { return int(binary.LittleEndian.Uint32(g[12:])) }

// read takes the magic alone first, since a stranger may say less than a greeting.
func (p Party) read(r io.Reader) (g Greeting, err error) {
	if _, err := io.ReadFull(r, g[:len(p.Magic)]); err != nil {
		return g, err
	}
	if [4]byte(g[:]) != p.Magic {
		return g, ErrStranger
	}
	_, err = io.ReadFull(r, g[len(p.Magic):])
	return g, err
}

func (p Party) checkVersion(g *Greeting) error {
	if v := binary.LittleEndian.Uint32(g[4:]); v != p.Version {
		return Refusef("the other end speaks %s version %d, and this build version %d", p.Name, v, p.Version)
	}
	return nil
}

// Derive returns what only a holder of the secret can, for one purpose. Those of
// the handshake are 'd' and 'l'.
func Derive(secret []byte, purpose byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte{purpose})
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

func (p Party) proof(role byte, v Verdict, dialer, listener *Greeting) []byte {
	return Derive(p.Secret, role, []byte{byte(v)}, dialer[:], listener[:])
}

// Greet is the dialer's side.
func (p Party) Greet(c io.ReadWriter, peer int) (Verdict, error) {
	mine := p.Greeting(peer)
	if _, err := c.Write(mine[:]); err != nil {
		return 0, err
	}
	theirs, err := p.read(c)
	if err != nil {
		return 0, err
	}
	if err := p.checkVersion(&theirs); err != nil {
		return 0, err
	}
	if theirs.from() != peer {
		return 0, Refusef("the other end is rank %d, not rank %d", theirs.from(), peer)
	}
	if _, err := c.Write(p.proof('d', 0, &mine, &theirs)); err != nil {
		return 0, err
	}
	var answer [1 + sha256.Size]byte
	if _, err := io.ReadFull(c, answer[:]); err != nil {
		return 0, err
	}
	v := Verdict(answer[0])
	if !hmac.Equal(answer[1:], p.proof('l', v, &mine, &theirs)) {
		return 0, ErrSecret
	}
	return v, nil
}

// Answer is the listener's side. It calls decide once the dialer has proved which
// rank it is.
func (p Party) Answer(c io.ReadWriter, decide func(peer int) Verdict) error {
	theirs, err := p.read(c)
	if err != nil {
		return err
	}
	// Even a dialer that we will refuse is told who we are, so that it can
	// say what went wrong.
	peer := theirs.from()
	mine := p.Greeting(peer)
	if _, err := c.Write(mine[:]); err != nil {
		return err
	}
	if err := p.checkVersion(&theirs); err != nil {
		return err
	}
	if theirs.to() != p.Rank || p.Size > 0 && (peer == p.Rank || uint(peer) >= uint(p.Size)) {
		return Refusef("the other end says it is rank %d and wants rank %d", peer, theirs.to())
	}
	var proof [sha256.Size]byte
	if _, err := io.ReadFull(c, proof[:]); err != nil {
		return err
	}
	if !hmac.Equal(proof[:], p.proof('d', 0, &theirs, &mine)) {
		_, _ = c.Write(make([]byte, 1+sha256.Size)) // a courtesy, likewise
		return ErrSecret
	}
	v := decide(peer)
	_, err = c.Write(append([]byte{byte(v)}, p.proof('l', v, &theirs, &mine)...))
	return err
}
