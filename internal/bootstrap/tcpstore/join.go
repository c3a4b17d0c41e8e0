// Package tcpstore lets ranks that have no launcher find each other. Rank 0 listens at an
// address that all know, and then does a launcher's work: it keeps the key-value store,
// and ends the job when a rank aborts, or is lost from a job that does not keep going.
package tcpstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/shortage"
)

// Config is what a rank needs in order to join.
type Config struct {
	Addr       string // rank 0's host and port
	Rank, Size int
	Secret     []byte        // the user's, the same on every rank
	Encrypt    bool          // likewise
	Host       string        // equal on the ranks of one host
	Timeout    time.Duration // how long to wait for the others

	// Without Addr, rank 0 takes over Listeners, and the other ranks dial Targets.
	Listeners []net.Listener
	Targets   []network.Target

	// PeerTimeout is how long a host may be silent before its ranks are lost.
	PeerTimeout time.Duration

	// KeepGoing lets the job outlive any rank, rank 0 included. Every rank then holds a copy
	// of the store. A loss only fails the barriers, from the one that is under way on.
	KeepGoing bool

	// Ended is called once if another rank ends the job between Join and Close.
	// The process should exit with that status.
	Ended func(status int, cause error)

	network network.Host // set by Join
}

const (
	// The pause between attempts to reach rank 0 doubles from the first of
	// these to the second.
	firstPause, lastPause = 10 * time.Millisecond, 500 * time.Millisecond

	// dialTimeout bounds one attempt, so that a name is looked up afresh while
	// the host behind it is still starting.
	dialTimeout = 10 * time.Second

	// grace is how long the message that ends the job may take to arrive.
	grace = 5 * time.Second
)

// oob configures either end of a connection. Both call themselves rank 0 in the
// handshake: a rank gives its number in the join request, so that the server can
// explain a wrong one.
func (cfg Config) oob() oob.Config {
	return oob.Config{
		Protocol: protocol, Secret: cfg.Secret, Encrypt: cfg.Encrypt,
		ConnectTimeout: cfg.Timeout, DialTimeout: dialTimeout, PeerTimeout: cfg.PeerTimeout,
	}
}

// maxCopiedSize is the largest job that copies its store without need. That takes traffic in the
// square of its size.
const maxCopiedSize = 256

// copiesStore reports whether every rank holds a copy of the store. Ranks can then reach each
// other while rank 0 is stopped, as they must to report on the job.
func (cfg Config) copiesStore() bool { return cfg.KeepGoing || cfg.Size <= maxCopiedSize }

// mode is what a join message says of KeepGoing, on which all ranks must agree.
func (cfg Config) mode() int32 {
	if cfg.KeepGoing {
		return 1
	}
	return 0
}

// Join returns once all ranks have joined, which they may do in any order.
func Join(ctx context.Context, cfg Config) (*Client, error) {
	deadline := time.Now().Add(cfg.Timeout)
	err := shortage.Retry(ctx, cfg.Timeout, func() (err error) {
		cfg.network, err = network.Read(nil)
		return err
	})
	if shortage.Is(err) { // after any other error, only link-local addresses are out of reach
		network.CloseAll(cfg.Listeners)
		return nil, err
	}
	if cfg.Rank != 0 {
		return joinRemote(ctx, cfg, deadline)
	}
	var listeners []net.Listener
	err = shortage.Retry(ctx, time.Until(deadline).Round(time.Millisecond), func() (err error) {
		listeners, err = listen(cfg)
		return err
	})
	if err != nil {
		return nil, err
	}
	return serveAndJoin(ctx, cfg, listeners, deadline)
}

// serveAndJoin starts rank 0's server, and joins it through a pipe.
func serveAndJoin(ctx context.Context, cfg Config, listeners []net.Listener, deadline time.Time) (*Client, error) {
	s := newServer(cfg, listeners)
	c, err := join(ctx, cfg, s.pipe(), deadline, s)
	if err != nil {
		s.end(1, 0, fmt.Sprint("rank 0 gave up waiting: ", err))
		s.linger()
	}
	return c, err
}

// joinRemote dials rank 0 until that starts the job or refuses this rank.
func joinRemote(ctx context.Context, cfg Config, deadline time.Time) (*Client, error) {
	var last error
	for pause := firstPause; last == nil || time.Now().Before(deadline); pause = min(2*pause, lastPause) {
		c, err := tryJoin(ctx, cfg, deadline)
		if err == nil || oob.IsRefusal(err) {
			return c, err
		}
		// An attempt that the deadline cut short says less than the one before.
		if last == nil || time.Now().Before(deadline) {
			last = err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
	if shortage.Is(last) {
		return nil, fmt.Errorf("rank 0 could not be dialled within %v: %w", cfg.Timeout, shortage.Explain(last))
	}
	return nil, fmt.Errorf("rank 0 did not answer within %v: %w", cfg.Timeout, last)
}

func tryJoin(ctx context.Context, cfg Config, deadline time.Time) (*Client, error) {
	nc, err := dial(ctx, cfg, deadline)
	if err != nil {
		return nil, err
	}
	return join(ctx, cfg, nc, deadline, nil)
}

// join joins the job over nc, or closes it. The server is nil except on rank 0.
func join(ctx context.Context, cfg Config, nc net.Conn, deadline time.Time, s *server) (*Client, error) {
	var start message
	err := network.Negotiate(ctx, nc, func() (err error) {
		start, err = awaitStart(cfg, nc, deadline)
		return err
	})
	if err != nil {
		return nil, err
	}
	return newClient(cfg, nc, start, s), nil
}

// awaitStart sends the join request, and returns the message that starts the job.
func awaitStart(cfg Config, nc net.Conn, deadline time.Time) (m message, err error) {
	// At the deadline rank 0 says who is missing, which is worth a short wait.
	if err := nc.SetDeadline(deadline.Add(grace)); err != nil {
		return m, err
	}
	request := joinRequest{Size: uint32(cfg.Size), Timeout: time.Until(deadline), Host: sha256.Sum256([]byte(cfg.Host))}
	if err := write(nc, message{kind: kindJoin, number: cfg.mode(), rank: cfg.Rank, body: request.encode()}); err != nil {
		return m, err
	}
	m, err = read(nc)
	switch {
	case err != nil:
		return m, err
	case m.kind == kindEnd:
		return m, oob.Refusal{Err: errors.New(string(m.body))}
	case m.kind != kindStart || len(m.body) != nonceSize:
		return m, oob.Refusal{Err: m.unexpected()}
	case m.number < 1 || int(m.number) > cfg.Size:
		return m, oob.Refusef("protocol error: rank 0 says that this host has %d of the %d ranks", m.number, cfg.Size)
	}
	return m, nc.SetDeadline(time.Time{})
}
