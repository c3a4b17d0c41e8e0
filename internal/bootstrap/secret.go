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

// shareSecret has rank 0 choose the job's secret, and returns it on every rank. It waits
// for all ranks.
func shareSecret(ctx context.Context, s store, rank int) ([]byte, error) {
	if rank == 0 {
		if err := s.Put(ctx, secretKey, newSecret()); err != nil {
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
	if len(secret) != secretSize {
		return nil, fmt.Errorf("the job's secret has %d bytes, not %d", len(secret), secretSize)
	}
	return secret, nil
}
