package oob

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/shortage"
)

const (
	// redialPause separates the attempts on one target.
	redialPause = 50 * time.Millisecond
	// stagger is the head start that each target has over the next.
	stagger = 250 * time.Millisecond
	// lastResortDelay is the head start that ordinary targets have over link-local
	// addresses and unbound sockets. It is more than ARP takes to give up.
	lastResortDelay = 5 * time.Second
)

// A Response is a connection whose handshake is complete.
type Response struct {
	Conn    net.Conn
	Verdict Verdict
	Target  network.Target // the one that led to the peer
}

// Dial connects to a peer by the first of its targets that completes the handshake. It
// starts each target when the one before has failed or had its head start. The peer's
// handler sees at most one of the connections, unless that one breaks.
//
// Only ctx bounds the handshake, since the peer may just be stopped in a debugger.
func (cfg Config) Dial(ctx context.Context, peer int, targets []network.Target) (Response, error) {
	if len(targets) == 0 {
		return Response{}, errors.New("no interface of this host leads there")
	}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	r := &race{Config: cfg, peer: peer, began: time.Now(), turn: make(chan struct{}, 1)}
	waiting, results := slices.Clone(targets), make(chan error, len(targets))
	var errs []error
	for len(waiting) > 0 || r.running > 0 {
		if len(waiting) > 0 && r.mayStart(waiting[0]) {
			target := waiting[0]
			waiting = waiting[1:]
			r.running++
			r.searching = r.searching || target.Kind == network.LinkLocal
			attempts.Go(func() { results <- r.try(ctx, target) })
		}
		var next <-chan time.Time
		if len(waiting) > 0 {
			next = time.After(stagger)
		}
		select {
		case err := <-results:
			if err == nil {
				return r.winner, nil
			}
			if network.IsRefused(err) { // the peer's host has answered, so there is no link to search for
				waiting = slices.DeleteFunc(waiting, func(t network.Target) bool { return t.Kind == network.LinkLocal })
			}
			errs = append(errs, err)
			r.running--
		case <-next:
		}
	}
	return Response{}, errors.Join(errs...)
}

// Handshake authenticates a connection that the caller has made itself, or closes it.
// The caller then uses the Response's connection in place of c.
func (cfg Config) Handshake(ctx context.Context, c net.Conn, peer int) (Response, error) {
	return cfg.handshakeInTurn(ctx, c, peer, make(chan struct{}, 1))
}

// handshakeInTurn is Handshake for connections that compete. Each takes the semaphore
// turn before it sends its proof, and the one that succeeds keeps it. So the others can
// be cancelled without breaking a connection that the peer has accepted.
func (cfg Config) handshakeInTurn(ctx context.Context, c net.Conn, peer int, turn chan struct{}) (r Response, err error) {
	err = network.Negotiate(ctx, c, func() error {
		cfg.enableKeepalive(c)
		h, err := cfg.greet(c, peer)
		if err != nil {
			return err
		}
		select {
		case turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		r.Conn, r.Verdict, err = cfg.prove(c, h)
		if err != nil {
			<-turn
		}
		return err
	})
	if err != nil {
		return Response{}, err
	}
	return r, nil
}

// A race is the attempts of one Dial, one for each target.
type race struct {
	Config
	peer  int
	began time.Time

	// Only Dial's goroutine uses these.
	running   int  // attempts that have started and not ended
	searching bool // an attempt on a link-local address has started

	connected atomic.Int32  // attempts that are in their handshake
	turn      chan struct{} // see handshakeInTurn
	winner    Response      // set by the one attempt that succeeds
}

// mayStart holds back a last resort while a better attempt may yet succeed.
func (r *race) mayStart(t network.Target) bool {
	if t.Kind == network.Ordinary || r.running == 0 {
		return true
	}
	isDue := time.Since(r.began) > lastResortDelay || t.Kind == network.LinkLocal && r.searching
	return isDue && r.connected.Load() == 0
}

// try dials one target, and dials again if a busy server drops the handshake.
// A server that has died refuses the next connection.
func (r *race) try(ctx context.Context, target network.Target) error {
	var deadline time.Time // set by the first failure
	for {
		var response Response
		c, err := r.connect(ctx, target)
		if err == nil {
			r.connected.Add(1)
			response, err = r.handshakeInTurn(ctx, c, r.peer, r.turn)
			r.connected.Add(-1)
		} else if !errors.Is(err, syscall.EAGAIN) { // which says that a Unix socket's backlog is full
			return err
		}
		switch {
		case err == nil:
			response.Target = target
			r.winner = response
			return nil
		case IsRefusal(err), !deadline.IsZero() && time.Now().After(deadline):
			return target.Blame(fmt.Errorf("handshake: %w", err))
		case deadline.IsZero():
			deadline = time.Now().Add(r.ConnectTimeout)
			continue
		}
		select {
		case <-time.After(redialPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *race) connect(ctx context.Context, target network.Target) (c net.Conn, err error) {
	err = shortage.Retry(ctx, r.ConnectTimeout, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, r.DialTimeout)
		defer cancel()
		c, err = target.Dial(ctx)
		return err
	})
	return c, err
}
