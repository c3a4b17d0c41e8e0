package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"sync"
)

// Local returns the sessions of a job whose n ranks are all in this process.
func Local(n int) []Session {
	store := &localStore{values: map[localKey]localValue{}, release: make(chan struct{})}
	secret := newSecret()
	sessions := make([]Session, n)
	for rank := range sessions {
		sessions[rank] = &localSession{
			id:    Identity{Rank: rank, Size: n, LocalSize: n, Secret: secret},
			store: store,
		}
	}
	return sessions
}

type localStore struct {
	mu       sync.RWMutex // guards the fields below, and each session's entered
	values   map[localKey]localValue
	barriers int           // how many have completed
	arrived  int           // ranks in the current one
	release  chan struct{} // closed when it completes
}

type localKey struct {
	rank int
	key  string
}

type localValue struct {
	data     []byte
	barriers int // how many had completed when it was put
}

type localSession struct {
	id      Identity
	store   *localStore
	entered int // how many barriers this rank has entered
}

func (s *localSession) Identity() Identity          { return s.id }
func (s *localSession) Abort(int)                   {}
func (s *localSession) Close(context.Context) error { return nil }

func (s *localSession) Put(ctx context.Context, key string, value []byte) error {
	if err := cmp.Or(ctx.Err(), s.id.check(s.id.Rank, key)); err != nil {
		return putError(key, err)
	}
	st, k := s.store, localKey{s.id.Rank, key}
	st.mu.Lock()
	defer st.mu.Unlock()
	if _, ok := st.values[k]; ok {
		return putError(key, errRepeated)
	}
	st.values[k] = localValue{bytes.Clone(value), st.barriers}
	return nil
}

func (s *localSession) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), s.id.check(rank, key)); err != nil {
		return nil, getError(rank, key, err)
	}
	st := s.store
	st.mu.RLock()
	defer st.mu.RUnlock()
	v, ok := st.values[localKey{rank, key}]
	if !ok || v.barriers == st.barriers {
		return nil, getError(rank, key, errMissing)
	}
	return bytes.Clone(v.data), nil
}

// Barrier leaves the rank in the barrier when it is interrupted, as PMI does.
// The next call waits for that one to complete before it enters another.
func (s *localSession) Barrier(ctx context.Context) error {
	for ctx.Err() == nil {
		release, entered := s.enter()
		select {
		case <-release:
			if entered {
				return nil
			}
		case <-ctx.Done():
		}
	}
	return barrierError(ctx.Err())
}

// enter enters the current barrier, unless the rank is in it already.
func (s *localSession) enter() (release <-chan struct{}, entered bool) {
	st := s.store
	st.mu.Lock()
	defer st.mu.Unlock()
	release = st.release
	if s.entered > st.barriers {
		return release, false
	}
	s.entered++
	if st.arrived++; st.arrived == s.id.Size {
		close(st.release)
		st.barriers, st.arrived, st.release = st.barriers+1, 0, make(chan struct{})
	}
	return release, true
}
