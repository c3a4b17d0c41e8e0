package bootstrap

// Joining through a collective of the program's own. Each barrier is one allgather, in which a
// rank gives one of these, and keeps what the others have given:
//
//	barrier, and the keys and values that it has put since the last
//	opened                   its Init is about to succeed
//	failed, and the error    its Init is about to fail
//
// Every Init ends with one of the last two. So a rank that fails always meets the others in
// their next allgather, and they fail too where they would have waited for ever.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weft-hpc/weft/internal/fields"
)

// The first field of what a rank gives.
const stepBarrier, stepOpened, stepFailed = "barrier", "opened", "failed"

// An Allgather describes a job whose ranks already have a way to talk.
type Allgather struct {
	Rank, Size int
	Call       func(ctx context.Context, mine []byte) ([][]byte, error)

	// LateBarriers says that the fabric may use the session's barrier after it has opened,
	// when Call is no longer to be had. The ranks then also join a TCP store.
	LateBarriers bool
}

// Join joins the job, and has open start the rank with its session. It succeeds only if open
// does so on every rank. It uses nothing of the launcher's.
//
// Call runs on Join's own goroutine, which may be the only one that an MPI library allows.
// So open runs on another, and may use the session from any.
func (a Allgather) Join(ctx context.Context, open func(context.Context, Session) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // also if Call panics
	s := &gatherStore{Allgather: a, values: map[localKey][]byte{}, barriers: make(chan chan<- error), over: make(chan struct{})}
	defer close(s.over)

	opened := make(chan error, 1)
	go func() {
		err := errors.New("the Opener called runtime.Goexit")
		defer func() { opened <- err }()
		err = s.open(ctx, open)
	}()
	for {
		select {
		case result := <-s.barriers:
			result <- s.publish(ctx)
		case err := <-opened:
			return s.finish(ctx, err)
		}
	}
}

// A gatherStore is a store of which every rank has a copy.
type gatherStore struct {
	Allgather
	barriers chan chan<- error // asks Join's goroutine for a barrier
	over     chan struct{}     // closed when Join has returned
	session  Session           // nil until the ranks have joined
	late     store             // serves the barriers after that; nil without LateBarriers
	broken   error             // why there can be no further allgather; Join's goroutine owns it

	mu     sync.Mutex // guards the fields below
	staged [][]byte   // a key and a value for each put since the last barrier
	values map[localKey][]byte
}

func (s *gatherStore) open(ctx context.Context, open func(context.Context, Session) error) error {
	session, err := join(ctx, s, Identity{Launcher: "allgather", Rank: s.Rank, Size: s.Size})
	if err != nil {
		return err
	}
	s.session = session
	session.id.LocalSize = s.countLocalRanks()
	if s.LateBarriers {
		s.late, err = joinLateStore(ctx, s, session.id)
		if err != nil {
			return fmt.Errorf("connecting to rank 0, for the barriers after Init: %w", err)
		}
	}
	return open(ctx, session)
}

func (s *gatherStore) countLocalRanks() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.values[localKey{s.Rank, hostKey}]
	for rank := range s.Size {
		if bytes.Equal(s.values[localKey{rank, hostKey}], own) {
			n++
		}
	}
	return n
}

// publish makes a barrier.
func (s *gatherStore) publish(ctx context.Context) error {
	s.mu.Lock()
	staged := s.staged
	s.staged = nil
	s.mu.Unlock()

	all, err := s.exchange(ctx, stepBarrier, staged...)
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank, puts := range all {
		for i := 0; i+1 < len(puts); i += 2 {
			s.values[localKey{rank, string(puts[i])}] = puts[i+1]
		}
	}
	return err
}

// finish makes the last allgather, and returns the result of Join.
func (s *gatherStore) finish(ctx context.Context, openErr error) error {
	if openErr == nil {
		_, err := s.exchange(ctx, stepOpened)
		return err
	}
	_, _ = s.exchange(ctx, stepFailed, []byte(openErr.Error())) // this rank's own error says more
	if s.session == nil {
		return openErr
	}
	// Until that allgather, other ranks may still have been joining rank 0's TCP store.
	return errors.Join(openErr, s.session.Close(ctx))
}

// exchange makes one allgather, and returns the fields that follow each rank's step. It does so
// even if ctx has ended, since the others may be in an allgather that heeds no context.
func (s *gatherStore) exchange(ctx context.Context, step string, rest ...[]byte) (all [][][]byte, err error) {
	if s.broken != nil {
		return nil, s.broken
	}
	mine := append(fields.Join([]byte(step)), fields.Join(rest...)...)
	given, err := s.Call(ctx, bytes.Clone(mine))
	switch {
	case err != nil:
		s.broken = fmt.Errorf("allgather: %w", err)
	case len(given) != s.Size:
		s.broken = fmt.Errorf("allgather returned %d values, in a job of %d", len(given), s.Size)
	case !bytes.Equal(given[s.Rank], mine):
		s.broken = fmt.Errorf("value %d from allgather is not what rank %d gave it; each must be whole, unpadded and in the order of ranks", s.Rank, s.Rank)
	default:
		all, s.broken = decodeSteps(given, step)
	}
	return all, s.broken
}

// decodeSteps copies what the ranks have given, and checks that all have taken the same step.
func decodeSteps(given [][]byte, step string) (all [][][]byte, err error) {
	for rank, packed := range given {
		parts, splitErr := fields.Split(bytes.Clone(packed), 1)
		switch {
		case splitErr != nil:
			return nil, fmt.Errorf("value %d from allgather is not Weft's: %w", rank, splitErr)
		case string(parts[0]) == stepFailed && len(parts) == 2:
			return nil, fmt.Errorf("rank %d could not start: %s", rank, parts[1])
		case string(parts[0]) != step:
			err = fmt.Errorf("rank %d is at another step of Init, as when ranks choose different fabrics", rank)
		}
		all = append(all, parts[1:])
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

var errNoLateBarriers = errors.New("allgather cannot be called once Init has returned")

func (s *gatherStore) Put(_ context.Context, key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = append(s.staged, []byte(key), bytes.Clone(value))
	return nil
}

func (s *gatherStore) Barrier(ctx context.Context) error {
	result := make(chan error, 1)
	select {
	case s.barriers <- result:
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	case <-s.over:
		return s.lateBarrier(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *gatherStore) lateBarrier(ctx context.Context) error {
	if s.late == nil {
		return errNoLateBarriers
	}
	s.mu.Lock()
	staged := s.staged
	s.staged = nil
	s.mu.Unlock()
	for i := 0; i < len(staged); i += 2 {
		if err := s.late.Put(ctx, string(staged[i]), staged[i+1]); err != nil {
			return err
		}
	}
	return s.late.Barrier(ctx)
}

func (s *gatherStore) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	s.mu.Lock()
	value, ok := s.values[localKey{rank, key}]
	s.mu.Unlock()
	switch {
	case ok:
		return bytes.Clone(value), nil
	case s.late != nil:
		return s.late.Get(ctx, rank, key)
	}
	return nil, errNotPublished
}

// Abort leaves it to the program's launcher to end the job, once this process has exited.
func (s *gatherStore) Abort(int) {}

func (s *gatherStore) Close(ctx context.Context) error {
	if s.late == nil {
		return nil
	}
	return s.late.Close(ctx)
}
