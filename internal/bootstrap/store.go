package bootstrap

import (
	"context"
	"fmt"
	"sync"
)

// A store is a connection to a service that keeps bytes by rank and key, as the
// rendezvous and PMIx do.
type store interface {
	Put(ctx context.Context, key string, value []byte) error
	Barrier(ctx context.Context) error
	Get(ctx context.Context, rank int, key string) ([]byte, error)
	Abort(code int)
	Close(ctx context.Context) error // called once
}

// A storeSession holds a store to the contract of a Session.
type storeSession struct {
	store
	id   Identity
	keys sync.Map // those that this rank has put

	closing  sync.Once
	closeErr error
}

func (s *storeSession) Identity() Identity { return s.id }

func (s *storeSession) Put(ctx context.Context, key string, value []byte) error {
	if err := s.id.check(s.id.Rank, key); err != nil {
		return putError(key, err)
	}
	if _, repeated := s.keys.LoadOrStore(key, true); repeated {
		return putError(key, errRepeated)
	}
	if err := s.store.Put(ctx, key, value); err != nil {
		s.keys.Delete(key)
		return putError(key, err)
	}
	return nil
}

func (s *storeSession) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	if err := s.id.check(rank, key); err != nil {
		return nil, getError(rank, key, err)
	}
	value, err := s.store.Get(ctx, rank, key)
	if err != nil {
		return nil, getError(rank, key, err)
	}
	return value, nil
}

func (s *storeSession) Barrier(ctx context.Context) error {
	if err := s.store.Barrier(ctx); err != nil {
		return barrierError(err)
	}
	return nil
}

func (s *storeSession) Close(ctx context.Context) error {
	s.closing.Do(func() {
		if err := s.store.Close(ctx); err != nil {
			s.closeErr = fmt.Errorf("leaving the job as rank %d: %w", s.id.Rank, err)
		}
	})
	return s.closeErr
}
