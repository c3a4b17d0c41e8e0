package bootstrap_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/locality"
)

// exercise is what each of n ranks on one host expects of any Session.
func exercise(t *testing.T, s bootstrap.Session, launcher string, n int) {
	ctx, id := t.Context(), s.Identity()
	assert.Equal(t, launcher, id.Launcher)
	assert.Equal(t, n, id.Size)
	assert.Equal(t, n, id.LocalSize)
	assert.Len(t, id.Secret, 32)
	if launcher != "" {
		answer, err := s.Get(ctx, id.Rank, locality.AnswerKey)
		assert.NoError(t, err)
		assert.Equal(t, locality.Answer(true), answer)
	}

	// 383 bytes are the most that fit one piece.
	sizes := []int{0, 1, 383, 384, 766, 767, 20_000}
	value := func(rank, size int) []byte {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(rank)}).Read(data)
		return data
	}
	for _, size := range sizes {
		assert.NoError(t, s.Put(ctx, fmt.Sprint("size", size), value(id.Rank, size)))
	}
	assert.NoError(t, s.Put(ctx, "secret", id.Secret))
	assert.ErrorContains(t, s.Put(ctx, "secret", nil), "put before")
	assert.ErrorContains(t, s.Put(ctx, "no spaces", nil), "lower-case")

	ended, cancel := context.WithCancel(ctx)
	cancel()
	assert.ErrorIs(t, s.Put(ended, "late", nil), context.Canceled)
	assert.ErrorIs(t, s.Barrier(ended), context.Canceled)
	assert.NoError(t, s.Barrier(ctx))

	for rank := range n {
		for _, size := range sizes {
			got, err := s.Get(ctx, rank, fmt.Sprint("size", size))
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(value(rank, size), got), "%d bytes from rank %d", size, rank)
		}
		secret, err := s.Get(ctx, rank, "secret")
		assert.NoError(t, err)
		assert.Equal(t, id.Secret, secret)
	}
	_, err := s.Get(ctx, 0, "absent")
	assert.ErrorContains(t, err, `"absent" from rank 0`)
	_, err = s.Get(ctx, n, "secret")
	assert.ErrorContains(t, err, "no such rank")

	assert.NoError(t, s.Put(ctx, "late", []byte("x")))
	assert.NoError(t, s.Barrier(ctx))
	late, err := s.Get(ctx, (id.Rank+1)%n, "late")
	assert.NoError(t, err)
	assert.Equal(t, "x", string(late))

	assert.NoError(t, s.Close(ctx))
	assert.NoError(t, s.Close(ctx))
}
