package mesh

// The handshake, before which nothing else is read:
//
//	dialer                        listener
//	greeting          →
//	                  ←  greeting
//	proof             →
//	                  ←  verdict, proof
//
// A greeting is "WEFT", then the wire version, the speaker's rank and the rank
// that it takes the other for, each a little-endian uint32, then 16 random
// bytes. A proof is the HMAC-SHA256, under the job's secret, of the speaker's
// role, both greetings and the verdict. The listener proves nothing to a
// dialer that has not proved itself.

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// wireVersion covers the handshake, each link's framing, and everything that
// the layers above put in frames.
const wireVersion = 1

const magic = "WEFT"

type greeting [32]byte

func newGreeting(from, to int) (g greeting) {
	copy(g[:], magic)
	binary.LittleEndian.PutUint32(g[4:], wireVersion)
	binary.LittleEndian.PutUint32(g[8:], uint32(from))
	binary.LittleEndian.PutUint32(g[12:], uint32(to))
	rand.Read(g[16:])
	return g
}

func (g *greeting) version() uint32 { return binary.LittleEndian.Uint32(g[4:]) }
func (g *greeting) from() int       { return int(binary.LittleEndian.Uint32(g[8:])) }
func (g *greeting) to() int         { return int(binary.LittleEndian.Uint32(g[12:])) }

type verdict byte

const (
	noVerdict   verdict = iota // in the dialer's proof
	accepted                   // this is the pair's connection
	crossed                    // another connection is the pair's
	wrongSecret                // comes with no proof
)

// A refusal is a handshake error that another try would not cure.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

var (
	errStranger = refusal{errors.New("the other end does not speak Weft's protocol")}
	errSecret   = refusal{errors.New("the other end has a different job secret")}
)

// An identity is what a rank brings to a handshake.
type identity struct {
	rank, size int
	secret     []byte
}

func (id identity) proof(role byte, dialer, listener *greeting, v verdict) []byte {
	mac := hmac.New(sha256.New, id.secret)
	mac.Write([]byte{role, byte(v)})
	mac.Write(dialer[:])
	mac.Write(listener[:])
	return mac.Sum(nil)
}

func readGreeting(r io.Reader) (g greeting, err error) {
	if _, err := io.ReadFull(r, g[:]); err != nil {
		return g, err
	}
	if string(g[:len(magic)]) != magic {
		return g, errStranger
	}
	return g, nil
}

func checkVersion(g *greeting) error {
	if g.version() != wireVersion {
		return refusef("the other end speaks wire version %d, and this build version %d", g.version(), wireVersion)
	}
	return nil
}

// greet is the dialer's side.
func (id identity) greet(c io.ReadWriter, peer int) (verdict, error) {
	mine := newGreeting(id.rank, peer)
	if _, err := c.Write(mine[:]); err != nil {
		return 0, err
	}
	theirs, err := readGreeting(c)
	if err != nil {
		return 0, err
	}
	if err := checkVersion(&theirs); err != nil {
		return 0, err
	}
	if theirs.from() != peer {
		return 0, refusef("the other end is rank %d, not rank %d", theirs.from(), peer)
	}
	if _, err := c.Write(id.proof('d', &mine, &theirs, noVerdict)); err != nil {
		return 0, err
	}
	var answer [1 + sha256.Size]byte
	if _, err := io.ReadFull(c, answer[:]); err != nil {
		return 0, err
	}
	v := verdict(answer[0])
	if !hmac.Equal(answer[1:], id.proof('l', &mine, &theirs, v)) {
		return 0, errSecret
	}
	return v, nil
}

// answer is the listener's side. It calls decide once the dialer has proved
// which rank it is.
func (id identity) answer(c io.ReadWriter, decide func(peer int) verdict) error {
	theirs, err := readGreeting(c)
	if err != nil {
		return err
	}
	// Even a dialer that we will refuse is told who we are, so that it can
	// say what went wrong.
	peer := theirs.from()
	mine := newGreeting(id.rank, peer)
	if _, err := c.Write(mine[:]); err != nil {
		return err
	}
	if err := checkVersion(&theirs); err != nil {
		return err
	}
	if theirs.to() != id.rank || peer == id.rank || uint(peer) >= uint(id.size) {
		return refusef("the other end says it is rank %d and wants rank %d", peer, theirs.to())
	}
	var proof [sha256.Size]byte
	if _, err := io.ReadFull(c, proof[:]); err != nil {
		return err
	}
	if !hmac.Equal(proof[:], id.proof('d', &theirs, &mine, noVerdict)) {
		_, _ = c.Write(append([]byte{byte(wrongSecret)}, make([]byte, sha256.Size)...)) // a courtesy
		return errSecret
	}
	v := decide(peer)
	_, err = c.Write(append([]byte{byte(v)}, id.proof('l', &theirs, &mine, v)...))
	return err
}
