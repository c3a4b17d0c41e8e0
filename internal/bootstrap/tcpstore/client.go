package tcpstore

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob"
)

// A Client is one rank's connection to rank 0. It is safe for concurrent use.
type Client struct {
	LocalSize int    // ranks on this host
	Secret    []byte // 32 bytes that only the ranks of this job know

	cfg     Config
	conn    *conn
	server  *server       // on rank 0 alone
	barrier chan struct{} // a semaphore, held while the rank is in a barrier
	done    chan struct{} // closed once the connection has ended, and cause is set
	cause   error
	leaving atomic.Bool // Close has been called

	mu      sync.Mutex // guards the fields below
	number  int32      // of the latest request
	pending map[int32]func(reply message)
	copies  map[storeKey][]byte // if the store is copied, all that has been published
}

// ErrMissing is the error of a Get whose key no barrier has published.
var ErrMissing = errors.New("no such key was put before a barrier")

var errClosed = errors.New("this rank has left the job")

// newClient starts the client of a rank that has received the message start.
func newClient(cfg Config, nc net.Conn, start message, s *server) *Client {
	c := &Client{
		LocalSize: int(start.number), Secret: oob.Derive(cfg.Secret, 'j', start.body),
		cfg: cfg, conn: &conn{Conn: nc}, server: s, barrier: make(chan struct{}, 1), done: make(chan struct{}),
		pending: make(map[int32]func(message)), copies: make(map[storeKey][]byte),
	}
	go c.run()
	return c
}

// run reads the connection to its end. It reports the end of the job before
// it fails any call, so that the rank exits with the job's status, and not with
// that of an error which followed from it.
func (c *Client) run() {
	defer close(c.done)
	last := c.readReplies()
	c.conn.Close()
	c.cause = errors.New(string(last.body))
	switch {
	case last.kind == kindEnd:
	case c.leaving.Load():
		c.cause = errClosed
		return
	case c.cfg.KeepGoing:
		c.cause = &fabric.PeerError{Rank: 0, Err: c.cause}
		return
	}
	if c.server != nil {
		c.server.linger()
	}
	if last.rank != c.cfg.Rank {
		c.cfg.Ended(int(last.number), c.cause)
	}
}

// readReplies returns the message that ends the job, or a substitute if the connection breaks.
func (c *Client) readReplies() message {
	in := bufio.NewReader(c.conn)
	for {
		m, err := read(in)
		if err != nil {
			return message{number: 1, rank: noRank, body: fmt.Append(nil, "the connection to rank 0 was lost: ", c.cfg.network.PathOf(c.conn).Blame(err))}
		}
		switch m.kind {
		case kindEnd:
			return m
		case kindPut:
			c.keepCopy(m)
		default:
			c.deliver(m)
		}
	}
}

func (c *Client) keepCopy(put message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copies[storeKey{put.rank, put.key}] = put.body
}

func (c *Client) deliver(reply message) {
	c.mu.Lock()
	receive := c.pending[reply.number]
	delete(c.pending, reply.number)
	c.mu.Unlock()
	if receive != nil {
		receive(reply)
	}
}

// call sends a request, and waits for the reply. Unless onReply is nil, it is called
// when the reply comes, even if ctx has ended by then.
func (c *Client) call(ctx context.Context, request message, onReply func()) (message, error) {
	replies := make(chan message, 1)
	c.mu.Lock()
	c.number++
	request.number = c.number
	c.pending[c.number] = func(reply message) {
		if onReply != nil {
			onReply()
		}
		replies <- reply
	}
	c.mu.Unlock()
	c.conn.send(request)

	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		return message{}, ctx.Err()
	case <-c.done:
		if len(replies) > 0 {
			return <-replies, nil
		}
		return message{}, c.cause
	}
}

// err returns why no request can be made, or nil.
func (c *Client) err(ctx context.Context) error {
	select {
	case <-c.done:
		return c.cause
	default:
		return ctx.Err()
	}
}

// Put publishes a value under this rank and a key, at the next barrier.
func (c *Client) Put(ctx context.Context, key string, value []byte) error {
	if err := c.err(ctx); err != nil {
		return err
	}
	if len(key) > maxKey || len(value) > maxBody {
		return fmt.Errorf("a key of %d bytes and a value of %d; the limits are %d and %d", len(key), len(value), maxKey, maxBody)
	}
	c.conn.send(message{kind: kindPut, key: key, body: value})
	return nil
}

// Get returns what a rank has published under a key.
func (c *Client) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	if c.cfg.copiesStore() && ctx.Err() == nil {
		return c.getCopy(rank, key)
	}
	if err := c.err(ctx); err != nil {
		return nil, err
	}
	if len(key) > maxKey {
		return nil, ErrMissing
	}
	reply, err := c.call(ctx, message{kind: kindGet, rank: rank, key: key}, nil)
	if reply.kind == kindMissing {
		return nil, ErrMissing
	}
	return reply.body, err
}

func (c *Client) getCopy(rank int, key string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.copies[storeKey{rank, key}]
	if !ok {
		return nil, ErrMissing
	}
	return bytes.Clone(value), nil
}

// Barrier waits for all ranks. If it is interrupted the rank stays in the
// barrier, and the next call waits for that one before it enters another.
func (c *Client) Barrier(ctx context.Context) error {
	err := c.meet(ctx)
	if err != nil || !c.cfg.KeepGoing {
		return err
	}
	// Rank 0 may die as soon as one rank has returned, so none returns until all have their
	// copies. A loss ends that wait, but is no error: the barrier itself was complete.
	err = c.meet(ctx)
	if errors.Is(err, fabric.ErrPeerFailed) {
		return nil
	}
	return err
}

// meet enters one of the server's barriers.
func (c *Client) meet(ctx context.Context) error {
	if err := c.err(ctx); err != nil {
		return err
	}
	select {
	case c.barrier <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		return c.cause
	}
	reply, err := c.call(ctx, message{kind: kindBarrier}, func() { <-c.barrier })
	switch {
	case reply.kind != kindLeft:
		return err
	case reply.rank < 0 || reply.rank >= c.cfg.Size:
		return fmt.Errorf("protocol error: rank 0 says that rank %d of %d has left the job", reply.rank, c.cfg.Size)
	}
	return &fabric.PeerError{Rank: reply.rank, Err: errors.New("it has left the job")}
}

// Abort ends the other ranks with a status, and waits a while for that to be
// under way.
func (c *Client) Abort(status int) {
	c.conn.send(message{kind: kindAbort, number: int32(status)})
	select {
	case <-c.done:
	case <-time.After(2 * grace):
	}
}

// Close leaves the job in good order. On rank 0 it serves the others until they
// have left too, unless the job keeps going; if ctx ends first, they see the loss of rank 0.
// Call it once.
func (c *Client) Close(ctx context.Context) error {
	c.leaving.Store(true)
	_, err := c.call(ctx, message{kind: kindLeave}, nil)
	c.conn.Close()
	<-c.done
	switch {
	case c.server != nil && c.cfg.KeepGoing:
		c.server.stop()
	case c.server != nil:
		err = cmp.Or(c.server.wait(ctx), err)
	case c.cfg.KeepGoing:
		err = nil // rank 0 need not hear of it, and may have gone
	case errors.Is(err, errClosed):
		err = errors.New("the connection to rank 0 was lost before it had answered")
	}
	return err
}
