package rendezvous

// The handshake, before which nothing else is read:
//
//	rank                          rank 0
//	greeting          →
//	                  ←  greeting
//	proof             →
//	                  ←  proof, or zeros
//
// A greeting is "weftmeet", the wire version as a little-endian uint32, and 16
// random bytes. A proof is the HMAC-SHA256, under the user's secret, of the
// speaker's role and both greetings. Rank 0 proves nothing to one that has not
// proved itself.

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	magic       = "weftmeet"
	wireVersion = 1
	nonceSize   = 16
)

var (
	errStranger = refusal{errors.New("the other end does not speak Weft's rendezvous protocol")}
	errSecret   = refusal{errors.New("the other end has a different secret")}
)

type greeting [len(magic) + 4 + nonceSize]byte

func newGreeting() (g greeting) {
	copy(g[:], magic)
	binary.LittleEndian.PutUint32(g[len(magic):], wireVersion)
	rand.Read(g[len(g)-nonceSize:])
	return g
}

func readGreeting(r io.Reader) (g greeting, err error) {
	if _, err = io.ReadFull(r, g[:len(magic)]); err != nil {
		return g, err
	}
	if string(g[:len(magic)]) != magic {
		return g, errStranger
	}
	_, err = io.ReadFull(r, g[len(magic):])
	return g, err
}

func (g *greeting) checkVersion() error {
	if v := binary.LittleEndian.Uint32(g[len(magic):]); v != wireVersion {
		return refusal{fmt.Errorf("the other end speaks rendezvous version %d, and this build version %d", v, wireVersion)}
	}
	return nil
}

// A purpose keeps what is derived from the secret for one use from serving another.
type purpose byte

const (
	forDialer purpose = iota
	forListener
	forJob
)

func derive(secret []byte, p purpose, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte{byte(p)})
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

func checkProof(r io.Reader, want []byte) error {
	proof := make([]byte, sha256.Size)
	if _, err := io.ReadFull(r, proof); err != nil {
		return err
	}
	if !hmac.Equal(proof, want) {
		return errSecret
	}
	return nil
}

// greet is the dialer's side.
func greet(c io.ReadWriter, secret []byte) error {
	mine := newGreeting()
	if _, err := c.Write(mine[:]); err != nil {
		return err
	}
	theirs, err := readGreeting(c)
	if err != nil {
		return err
	}
	if err := theirs.checkVersion(); err != nil {
		return err
	}
	if _, err := c.Write(derive(secret, forDialer, mine[:], theirs[:])); err != nil {
		return err
	}
	return checkProof(c, derive(secret, forListener, mine[:], theirs[:]))
}

// answer is rank 0's side.
func answer(c io.ReadWriter, secret []byte) error {
	theirs, err := readGreeting(c)
	if err != nil {
		return err
	}
	mine := newGreeting()
	if _, err := c.Write(mine[:]); err != nil {
		return err
	}
	if err := theirs.checkVersion(); err != nil {
		return err
	}
	if err := checkProof(c, derive(secret, forDialer, theirs[:], mine[:])); err != nil {
		if errors.Is(err, errSecret) {
			_, _ = c.Write(make([]byte, sha256.Size)) // a courtesy, so that it can say what is wrong
		}
		return err
	}
	_, err = c.Write(derive(secret, forListener, theirs[:], mine[:]))
	return err
}
