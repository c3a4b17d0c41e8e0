package bootstrap

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
)

// Every Session enforces the whole contract of [fabric.Bootstrap], so that a
// fabric that works with one works with the others.

var (
	keySyntax = regexp.MustCompile(`^[a-z0-9]{1,16}$`)

	errRepeated = errors.New("the key was put before")
	errMissing  = errors.New("no such key was put before a barrier")
)

// check reports whether a rank and a key can name a value in this job.
func (id Identity) check(rank int, key string) error {
	if rank < 0 || rank >= id.Size {
		return fmt.Errorf("no such rank in a job of %d", id.Size)
	}
	if !keySyntax.MatchString(key) {
		return errors.New("a key is 1 to 16 lower-case letters and digits")
	}
	return nil
}

func putError(key string, err error) error {
	return fmt.Errorf("bootstrap put of %q: %w", key, err)
}

func getError(rank int, key string, err error) error {
	return fmt.Errorf("bootstrap get of %q from rank %d: %w", key, rank, err)
}

func barrierError(err error) error { return fmt.Errorf("bootstrap barrier: %w", err) }

const secretSize = 32

func newSecret() []byte {
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return secret
}
