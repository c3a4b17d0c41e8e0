package tcpstore

import (
	"io"

	"github.com/weft-hpc/weft/internal/handshake"
)

// party is either end. A rank says which it is only after the handshake, when a
// wrong one can be explained to it.
func party(secret []byte) handshake.Party {
	return handshake.Party{Protocol: handshake.Protocol{Name: "rendezvous", Magic: [4]byte([]byte("weft")), Version: 1}, Secret: secret}
}

// greet is the dialer's side.
func greet(c io.ReadWriter, secret []byte) error {
	_, err := party(secret).Greet(c, 0)
	return err
}

// answer is rank 0's side.
func answer(c io.ReadWriter, secret []byte) error {
	return party(secret).Answer(c, func(int) handshake.Verdict { return 0 })
}

// nonceSize is the length of the random bytes that rank 0 draws, so that each run
// has a secret of its own.
const nonceSize = 16

// jobSecret is what the ranks of one run of a job share, given rank 0's nonce.
func jobSecret(secret, nonce []byte) []byte { return handshake.Derive(secret, 'j', nonce) }
