package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"sync"
)

// Local returns the sessions of a job whose n ranks are all in this process.
func Local(n int) []Session {
	job := &localJob{values: map[localKey]localValue{}, size: n, release: make(chan struct{})}
	secret := newSecret()
	sessions := make([]Session, n)
	for rank := range sessions {
		sessions[rank] = &storeSession{
			store: &localStore{job: job, rank: rank},
			id:    Identity{Rank: rank, Size: n, LocalSize: n, Secret: secret},
		}
	}
	return sessions
}

// A localJob is what the ranks in one process share.
type localJob struct {
	size int

	mu       sync.RWMutex // guards the fields below, and each localStore's entered
	values   map[localKey]localValue
	barriers int           // how many have completed
	arrived  int           // ranks in the current one
	release  chan struct{} // closed when it completes
}

var errNotPublished = errors.New("no such key was put before a barrier")

type localKey struct {
	rank int
	key  string
}

type localValue struct {
	data     []byte
	barriers int // how many had completed when it was put
}

// A localStore is one rank's view of a localJob.
type localStore struct {
	job     *localJob
	rank    int
	entered int // how many barriers this rank has entered
}

func (s *localStore) Abort(int)                   {}
func (s *localStore) Close(context.Context) error { return nil }

func (s *localStore) Put(ctx context.Context, key string, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.job.mu.Lock()
	defer s.job.mu.Unlock()
	s.job.values[localKey{s.rank, key}] = localValue{bytes.Clone(value), s.job.barriers}
	return nil
}

func (s *localStore) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.job.mu.RLock()
	defer s.job.mu.RUnlock()
	v, ok := s.job.values[localKey{rank, key}]
	if !ok || v.barriers == s.job.barriers {
		return nil, errNotPublished
	}
	return bytes.Clone(v.data), nil
}

// Barrier leaves the rank in the barrier when it is interrupted, as PMI does.
// The next call waits for that one to complete before it enters another.
func (s *localStore) Barrier(ctx context.Context) error {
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
	return ctx.Err()
}

// enter enters the current barrier, unless the rank is in it already.
func (s *localStore) enter() (release <-chan struct{}, entered bool) {
	job := s.job
	job.mu.Lock()
	defer job.mu.Unlock()
	release = job.release
	if s.entered > job.barriers {
		return release, false
	}
	s.entered++
	job.arrived++
	if job.arrived == job.size {
		close(job.release)
		job.barriers++
		job.arrived, job.release = 0, make(chan struct{})
	}
	return release, true
}
