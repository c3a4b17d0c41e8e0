package bootstrap

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap/pmi"
)

// A value travels as base64, in pieces that the launcher can hold. Piece i of
// what rank r put under key k is stored under "r.k.i", and begins with a mark
// that says whether another follows. The mark also keeps a piece from being empty.
const (
	markMore = "+"
	markLast = "."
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

// A pmiStore keeps values of any length in PMI's store of short strings.
type pmiStore struct {
	client pmiClient
	rank   int
}

func offersPMI() bool { return os.Getenv("PMI_FD") != "" || os.Getenv("PMI_PORT") != "" }

func openPMI(ctx context.Context) (Session, error) {
	conn, rank, size, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	client, err := pmi.NewClient(ctx, conn, func(cause error) { exitRank(rank, 1, cause) })
	if err != nil {
		return nil, err
	}
	id := Identity{Launcher: "pmi", Rank: rank, Size: size}
	if client.Store() == pmi.ServerStore {
		id.Launcher = WeftRun
	}
	return joinPMI(ctx, client, id)
}

// joinPMI makes a session of a client, and adds the local size to its identity. It closes
// the client on failure.
func joinPMI(ctx context.Context, client pmiClient, id Identity) (Session, error) {
	s, err := join(ctx, pmiStore{client, id.Rank}, id)
	if err != nil {
		client.Close()
		return nil, err
	}
	mapping, err := client.Get(ctx, pmi.MappingKey)
	if err != nil && !errors.Is(err, pmi.ErrRefused) {
		client.Close()
		return nil, err
	}
	s.id.LocalSize = pmi.LocalSize(mapping, id.Rank, id.Size)
	return s, nil
}

// connect takes the connection that the environment names, and unsets the variables so
// that no child of this process tries to use it.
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

func (s pmiStore) Put(ctx context.Context, key string, value []byte) error {
	text := base64.RawURLEncoding.EncodeToString(value)
	room := s.client.MaxValue() - len(markMore)
	i := 0
	for ; len(text) > room; i, text = i+1, text[room:] {
		if err := s.client.Put(ctx, pieceKey(s.rank, key, i), markMore+text[:room]); err != nil {
			return err
		}
	}
	return s.client.Put(ctx, pieceKey(s.rank, key, i), markLast+text)
}

func (s pmiStore) Get(ctx context.Context, rank int, key string) ([]byte, error) {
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

// allPutTheSame reports whether "weft run" confirms that all ranks put the same value, of one
// piece, under key. An older "weft run" confirms nothing.
func (s pmiStore) allPutTheSame(ctx context.Context, key string) bool {
	_, err := s.client.Get(ctx, pmi.AllRanks+key+".0")
	return err == nil
}

func pieceKey(rank int, key string, i int) string { return fmt.Sprintf("%d.%s.%d", rank, key, i) }

func (s pmiStore) Barrier(ctx context.Context) error {
	err := s.client.Barrier(ctx)
	if left := (*pmi.LeftError)(nil); errors.As(err, &left) {
		return &fabric.PeerError{Rank: left.Rank, Err: errors.New("it has left the job")}
	}
	return err
}

func (s pmiStore) Abort(code int) {
	_ = s.client.Abort(code) // with no launcher to hear it, the job is over anyway
}

func (s pmiStore) Close(ctx context.Context) error { return s.client.Finalize(ctx) }
