package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/locality"
)

// A store is one rank's connection to a service that keeps bytes by rank and key.
type store interface {
	Put(ctx context.Context, key string, value []byte) error
	Barrier(ctx context.Context) error
	Get(ctx context.Context, rank int, key string) ([]byte, error)
	Abort(code int)
	Close(ctx context.Context) error // called once
}

var (
	keySyntax    = regexp.MustCompile(`^[a-z0-9]{1,16}$`)
	errKeySyntax = errors.New("a key is 1 to 16 lower-case letters and digits")
)

// A storeSession makes a Session of a store. It enforces the whole contract of
// [fabric.Bootstrap], so that a fabric that works under one launcher works under all.
type storeSession struct {
	store
	id   Identity
	keys sync.Map // those that this rank has put

	// oneHost reports whether all ranks are on one host, with no barrier. It is nil if the
	// session cannot tell.
	oneHost func(context.Context) (bool, error)
	answer  atomic.Pointer[bool] // of oneHost, which may read a key of every rank

	closing  sync.Once
	closeErr error
}

func (s *storeSession) Identity() Identity { return s.id }

func (s *storeSession) Put(ctx context.Context, key string, value []byte) error {
	if err := s.put(ctx, key, value); err != nil {
		return fmt.Errorf("bootstrap put of %q: %w", key, err)
	}
	return nil
}

func (s *storeSession) put(ctx context.Context, key string, value []byte) error {
	if !keySyntax.MatchString(key) {
		return errKeySyntax
	}
	if _, repeated := s.keys.LoadOrStore(key, true); repeated {
		return errors.New("the key was put before")
	}
	err := s.store.Put(ctx, key, value)
	if err != nil {
		s.keys.Delete(key)
	}
	return err
}

func (s *storeSession) Get(ctx context.Context, rank int, key string) (value []byte, err error) {
	switch {
	case rank < 0 || rank >= s.id.Size:
		err = fmt.Errorf("no such rank in a job of %d", s.id.Size)
	case key == locality.AnswerKey && s.oneHost != nil:
		value, err = s.answerOneHost(ctx)
	case !keySyntax.MatchString(key):
		err = errKeySyntax
	default:
		value, err = s.store.Get(ctx, rank, key)
	}
	if err != nil {
		return nil, fmt.Errorf("bootstrap get of %q from rank %d: %w", key, rank, err)
	}
	return value, nil
}

func (s *storeSession) answerOneHost(ctx context.Context) ([]byte, error) {
	if s.answer.Load() == nil {
		isOneHost, err := s.oneHost(ctx)
		if err != nil {
			return nil, err
		}
		s.answer.Store(&isOneHost)
	}
	return locality.Answer(*s.answer.Load()), nil
}

func (s *storeSession) Barrier(ctx context.Context) error {
	if err := s.store.Barrier(ctx); err != nil {
		return fmt.Errorf("bootstrap barrier: %w", err)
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
