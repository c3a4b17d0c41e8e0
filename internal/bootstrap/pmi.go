package bootstrap

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// A value travels as base64, in pieces that the launcher can hold. Piece i of
// what rank r put under key k is stored under "r.k.i", and begins with a mark
// that says whether another follows. The mark also keeps a piece from being empty.
const (
	markMore = "+"
	markLast = "."

	secretKey = "_secret" // no caller's key has an underscore
)

// maxSize is the size of the largest job. A larger one is refused before its ranks
// wait for each other.
const maxSize = fabric.MaxRanks - 1

// A pmiClient speaks to the launcher, over PMI-1.1 or through the PMI-2 library.
type pmiClient interface {
	MaxValue() int
	Put(ctx context.Context, key, value string) error
	Barrier(ctx context.Context) error
	Get(ctx context.Context, key string) (string, error)
	Abort(code int) error
	Finalize(ctx context.Context) error
	Close()
}

type pmiSession struct {
	id     Identity
	client pmiClient
	keys   sync.Map // those that this rank has put

	closing  sync.Once
	closeErr error
}

func offersPMI() bool { return os.Getenv("PMI_FD") != "" || os.Getenv("PMI_PORT") != "" }

func openPMI(ctx context.Context) (*pmiSession, error) {
	conn, rank, size, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkPlace(rank, size); err != nil {
		conn.Close()
		return nil, err
	}
	client, err := pmi.NewClient(ctx, conn, func(err error) {
		// The job is over, and no launcher is left to end this rank.
		fmt.Fprintf(os.Stderr, "weft: rank %d is exiting: %v\n", rank, err)
		os.Exit(1)
	})
	if err != nil {
		return nil, err
	}
	id := Identity{Launcher: "pmi", Rank: rank, Size: size}
	if client.Store() == pmi.ServerStore {
		id.Launcher = WeftRun
	}
	return join(ctx, client, id)
}

func checkPlace(rank, size int) error {
	if rank < 0 || rank >= size || size > maxSize {
		return fmt.Errorf("the launcher says rank %d of %d; want a rank below a size of at most %d", rank, size, maxSize)
	}
	return nil
}

// join makes a session of a client, which it closes on failure.
func join(ctx context.Context, client pmiClient, id Identity) (*pmiSession, error) {
	s := &pmiSession{id: id, client: client}
	if err := s.meet(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return s, nil
}

// connect takes the connection that the environment offers, and withdraws the
// offer so that no child of this process acts on it.
func connect(ctx context.Context) (conn net.Conn, rank, size int, err error) {
	defer func() {
		for _, variable := range []string{"PMI_FD", "PMI_PORT", pmi.TokenVariable} {
			os.Unsetenv(variable) //nolint:errcheck // it fails only for a malformed name
		}
	}()
	if os.Getenv("PMI_FD") == "" {
		id, err := number("PMI_ID")
		if err != nil {
			return nil, 0, 0, err
		}
		return pmi.Dial(ctx, os.Getenv("PMI_PORT"), id, os.Getenv(pmi.TokenVariable))
	}
	fd, fdErr := number("PMI_FD")
	rank, rankErr := number("PMI_RANK")
	size, sizeErr := number("PMI_SIZE")
	if err := errors.Join(fdErr, rankErr, sizeErr); err != nil {
		return nil, 0, 0, err
	}
	conn, err = inheritedSocket(fd)
	if err != nil {
		return nil, 0, 0, fmt.Errorf("PMI_FD=%d: %w; the program that started this one must pass the descriptor on, "+
			"or unset PMI_FD and PMI_SIZE for a job of one", fd, err)
	}
	return conn, rank, size, nil
}

// meet completes the identity.
func (s *pmiSession) meet(ctx context.Context) error {
	if s.id.Rank == 0 {
		if err := s.put(ctx, secretKey, newSecret()); err != nil {
			return err
		}
	}
	if err := s.Barrier(ctx); err != nil {
		return err
	}
	secret, err := s.get(ctx, 0, secretKey)
	if err != nil {
		return fmt.Errorf("getting the job's secret from rank 0: %w", err)
	}
	if len(secret) != secretSize {
		return fmt.Errorf("the job's secret has %d bytes, not %d", len(secret), secretSize)
	}
	mapping, err := s.client.Get(ctx, pmi.MappingKey)
	if err != nil && !errors.Is(err, pmi.ErrRefused) {
		return err
	}
	s.id.Secret, s.id.LocalSize = secret, pmi.LocalSize(mapping, s.id.Rank, s.id.Size)
	return nil
}

func (s *pmiSession) Identity() Identity { return s.id }

func (s *pmiSession) Put(ctx context.Context, key string, value []byte) error {
	if err := s.id.check(s.id.Rank, key); err != nil {
		return putError(key, err)
	}
	if _, repeated := s.keys.LoadOrStore(key, true); repeated {
		return putError(key, errRepeated)
	}
	if err := s.put(ctx, key, value); err != nil {
		s.keys.Delete(key)
		return putError(key, err)
	}
	return nil
}

func (s *pmiSession) put(ctx context.Context, key string, value []byte) error {
	text := base64.RawURLEncoding.EncodeToString(value)
	room := s.client.MaxValue() - len(markMore)
	i := 0
	for ; len(text) > room; i, text = i+1, text[room:] {
		if err := s.client.Put(ctx, pieceKey(s.id.Rank, key, i), markMore+text[:room]); err != nil {
			return err
		}
	}
	return s.client.Put(ctx, pieceKey(s.id.Rank, key, i), markLast+text)
}

func (s *pmiSession) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	if err := s.id.check(rank, key); err != nil {
		return nil, getError(rank, key, err)
	}
	value, err := s.get(ctx, rank, key)
	if err != nil {
		return nil, getError(rank, key, err)
	}
	return value, nil
}

func (s *pmiSession) get(ctx context.Context, rank int, key string) ([]byte, error) {
	var text strings.Builder
	for i, more := 0, true; more; i++ {
		piece, err := s.client.Get(ctx, pieceKey(rank, key, i))
		if err != nil {
			return nil, err
		}
		piece, more = strings.CutPrefix(piece, markMore)
		text.WriteString(strings.TrimPrefix(piece, markLast))
	}
	return base64.RawURLEncoding.DecodeString(text.String())
}

func pieceKey(rank int, key string, i int) string { return fmt.Sprintf("%d.%s.%d", rank, key, i) }

func (s *pmiSession) Barrier(ctx context.Context) error {
	err := s.client.Barrier(ctx)
	if left := (*pmi.LeftError)(nil); errors.As(err, &left) {
		err = &fabric.PeerError{Rank: left.Rank, Err: errors.New("it has left the job")}
	}
	if err != nil {
		return barrierError(err)
	}
	return nil
}

func (s *pmiSession) Abort(code int) {
	_ = s.client.Abort(code) // with no launcher to hear it, the job is over anyway
}

func (s *pmiSession) Close(ctx context.Context) error {
	s.closing.Do(func() {
		if err := s.client.Finalize(ctx); err != nil {
			s.closeErr = fmt.Errorf("telling the launcher that rank %d has finished: %w", s.id.Rank, err)
		}
	})
	return s.closeErr
}
