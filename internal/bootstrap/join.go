package bootstrap

// Joining a job under a launcher takes one fence, which leaves one for the fabric's addresses.
//
//	every rank puts a digest of its host, and rank 0 puts the job's secret
//	fence
//	every rank gets the secret, which is followed by a mark if rank 0 has WEFT_ENCRYPT=1
//
// The hosts are read only if the fabric asks for them: see hosts.go.

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/weft-hpc/weft/internal/settings"
)

// No caller's key has an underscore.
const (
	secretKey = "_secret"
	hostKey   = "_host"
)

const (
	secretSize  = 32
	encryptMark = "encrypt"
)

func newSecret() []byte {
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return secret
}

// join checks the rank and size that a launcher has given, and returns a session whose
// identity also has the secret. It waits for all ranks.
func join(ctx context.Context, s store, id Identity) (*storeSession, error) {
	if id.Rank < 0 || id.Rank >= id.Size || id.Size > maxSize {
		return nil, fmt.Errorf("the launcher says rank %d of %d; want a rank below a size of at most %d", id.Rank, id.Size, maxSize)
	}
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	var mark string
	if set.Encrypt {
		mark = encryptMark
	}
	digest := hostDigest()
	if err := s.Put(ctx, hostKey, digest); err != nil {
		return nil, err
	}
	if id.Rank == 0 {
		if err := s.Put(ctx, secretKey, append(newSecret(), mark...)); err != nil {
			return nil, err
		}
	}
	if err := s.Barrier(ctx); err != nil {
		return nil, fmt.Errorf("bootstrap barrier: %w", err)
	}
	secret, err := s.Get(ctx, 0, secretKey)
	if err != nil {
		return nil, fmt.Errorf("getting the job's secret from rank 0: %w", err)
	}
	if len(secret) < secretSize {
		return nil, fmt.Errorf("the job's secret has %d bytes, not %d", len(secret), secretSize)
	}
	if string(secret[secretSize:]) != mark {
		return nil, fmt.Errorf("only one of ranks 0 and %d has WEFT_ENCRYPT=1; set it on every rank or on none", id.Rank)
	}
	id.Secret = secret[:secretSize]
	oneHost := func(ctx context.Context) (bool, error) { return allOnHost(ctx, s, id, digest) }
	return &storeSession{store: s, id: id, oneHost: oneHost}, nil
}
