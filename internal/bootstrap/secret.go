package bootstrap

import (
	"context"
	"crypto/rand"
	"fmt"
)

const (
	secretSize = 32
	secretKey  = "_secret" // no caller's key has an underscore
)

func newSecret() []byte {
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return secret
}

// completeIdentity checks the rank and size that a launcher has given, and adds the job's
// secret, which rank 0 chooses. It waits for all ranks.
func completeIdentity(ctx context.Context, s store, id *Identity) (err error) {
	if id.Rank < 0 || id.Rank >= id.Size || id.Size > maxSize {
		return fmt.Errorf("the launcher says rank %d of %d; want a rank below a size of at most %d", id.Rank, id.Size, maxSize)
	}
	if id.Rank == 0 {
		if err := s.Put(ctx, secretKey, newSecret()); err != nil {
			return err
		}
	}
	if err := s.Barrier(ctx); err != nil {
		return fmt.Errorf("bootstrap barrier: %w", err)
	}
	id.Secret, err = s.Get(ctx, 0, secretKey)
	if err != nil {
		return fmt.Errorf("getting the job's secret from rank 0: %w", err)
	}
	if len(id.Secret) != secretSize {
		return fmt.Errorf("the job's secret has %d bytes, not %d", len(id.Secret), secretSize)
	}
	return nil
}
