// Package tcpstore lets ranks that have no launcher find each other. Rank 0
// listens at an address that all know, and then stands in for the launcher: it
// keeps the key-value store, and ends the job when a rank aborts or is lost.
//
// It has nothing to do with the engine's protocol of the same name. It imports
// handshake, keepalive, network, shortage and fabric, the last for the error that
// names a rank.
package tcpstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/handshake"
	"github.com/weft-hpc/weft/internal/keepalive"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/shortage"
)

// Config is what a rank brings to the meeting.
type Config struct {
	Addr       string // rank 0's host and port
	Rank, Size int
	Secret     []byte        // the user's, the same on every rank
	Host       string        // equal on the ranks of one host
	Timeout    time.Duration // how long to wait for the others

	// PeerTimeout is how long a host may be silent before its ranks are lost.
	PeerTimeout time.Duration

	// Ended is called once if another rank aborts or is lost between Join and
	// Close. The job is over, and the process should exit with that status.
	Ended func(status int, cause error)

	network network.Host // Join reads it
}

const (
	// The pause between attempts to reach rank 0 doubles from the first of
	// these to the second.
	firstPause, lastPause = 10 * time.Millisecond, 500 * time.Millisecond

	// attemptTimeout bounds a dial, so that a name is looked up afresh while
	// the host behind it is still starting.
	attemptTimeout = 10 * time.Second

	// grace is how long last words may take to arrive.
	grace = 5 * time.Second
)

// Join returns once all ranks have come, which they may do in any order.
func Join(ctx context.Context, cfg Config) (*Client, error) {
	deadline := time.Now().Add(cfg.Timeout)
	err := shortage.Retry(ctx, cfg.Timeout, func() (err error) {
		cfg.network, err = network.Read(nil)
		return err
	})
	if shortage.Is(err) { // after any other error, only link-local addresses are out of reach
		return nil, err
	}
	if cfg.Rank != 0 {
		return seek(ctx, cfg, deadline)
	}
	var listeners []net.Listener
	err = shortage.Retry(ctx, time.Until(deadline).Round(time.Millisecond), func() (err error) {
		listeners, err = listen(cfg)
		return err
	})
	if err != nil {
		return nil, err
	}
	return preside(ctx, cfg, listeners, deadline)
}

// preside starts the server, and joins it like any other rank.
func preside(ctx context.Context, cfg Config, listeners []net.Listener, deadline time.Time) (*Client, error) {
	s := newServer(cfg, listeners)
	ours, theirs := net.Pipe()
	s.admit(theirs, false)
	c, err := enter(ctx, cfg, ours, deadline)
	if err != nil {
		s.end(1, 0, fmt.Sprint("rank 0 gave up waiting: ", err))
		s.linger()
		return nil, err
	}
	c.server = s
	go c.listen()
	return c, nil
}

// seek tries to join rank 0 until it gives a verdict.
func seek(ctx context.Context, cfg Config, deadline time.Time) (*Client, error) {
	var last error
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		nc, err := dial(ctx, cfg, deadline)
		if err == nil {
			var c *Client
			if c, err = enter(ctx, cfg, nc, deadline); err == nil {
				go c.listen()
				return c, nil
			}
		}
		if errors.As(err, new(handshake.Refusal)) {
			return nil, err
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
		switch {
		case time.Now().Before(deadline):
		case shortage.Is(last):
			return nil, fmt.Errorf("rank 0 could not be dialled within %v: %w", cfg.Timeout, shortage.Explain(last))
		default:
			return nil, fmt.Errorf("rank 0 did not answer within %v: %w", cfg.Timeout, last)
		}
	}
}

// enter asks to join over a new connection, which it owns, and waits for the
// job to start.
func enter(ctx context.Context, cfg Config, nc net.Conn, deadline time.Time) (_ *Client, err error) {
	stop := context.AfterFunc(ctx, func() { nc.Close() })
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
		if err != nil {
			nc.Close()
		}
	}()

	_ = keepalive.Enable(nc, cfg.PeerTimeout) // a system that refuses keeps its own timing

	// At the deadline rank 0 says who is missing, which is worth a short wait.
	if err := nc.SetDeadline(deadline.Add(grace)); err != nil {
		return nil, err
	}
	if err := greet(nc, cfg.Secret); err != nil {
		return nil, err
	}
	request := application{Size: uint32(cfg.Size), Patience: time.Until(deadline), Host: sha256.Sum256([]byte(cfg.Host))}
	if err := write(nc, message{kind: kindJoin, rank: cfg.Rank, body: request.encode()}); err != nil {
		return nil, err
	}
	m, err := read(nc)
	switch {
	case err != nil:
		return nil, err
	case m.kind == kindEnd:
		return nil, handshake.Refusal{Err: errors.New(string(m.body))}
	case m.kind != kindStart || len(m.body) != nonceSize:
		return nil, handshake.Refusal{Err: m.unexpected()}
	case m.number < 1 || int(m.number) > cfg.Size:
		return nil, handshake.Refusef("protocol error: rank 0 says that this host has %d of the %d ranks", m.number, cfg.Size)
	}
	if err := nc.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return newClient(cfg, nc, m), nil
}
