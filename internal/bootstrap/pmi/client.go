package pmi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// A Client is a rank's end of the protocol. It is safe for concurrent use.
//
// A goroutine reads the connection at all times. So the loss of the launcher is
// seen at once, and the reply to an interrupted call is still consumed: that
// request stands, and the next one waits for its reply.
type Client struct {
	conn net.Conn

	// Set by NewClient.
	store            string
	maxKey, maxValue int

	// waiting holds the channel for the reply to the request that is outstanding. It has
	// room for one, so a further request waits for that reply.
	waiting chan chan message

	// finalized takes the reply to finalize, which may overtake that of a barrier.
	finalized chan message

	questions chan Question // see Watch

	lost atomic.Pointer[func(error)] // see NewClient; nil while a disconnection is expected
	done chan struct{}               // closed when reading has ended
	err  error                       // why it ended; read after done
}

// NewClient takes over conn and agrees on the protocol. If the connection later
// breaks before Finalize, Abort or Close, lost is called on another goroutine.
func NewClient(ctx context.Context, conn net.Conn, lost func(error)) (*Client, error) {
	c := &Client{
		conn:      conn,
		waiting:   make(chan chan message, 1),
		finalized: make(chan message, 1),
		questions: make(chan Question, 4),
		done:      make(chan struct{}),
	}
	go c.readReplies()
	if err := c.init(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.lost.Store(&lost)
	return c, nil
}

func (c *Client) init(ctx context.Context) error {
	// Slurm accepts exactly this spelling.
	if _, err := c.call(ctx, "cmd=init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	m, err := c.call(ctx, "cmd=get_maxes", "maxes")
	if err != nil {
		return err
	}
	maxKey, keyErr := m.int("keylen_max")
	maxValue, valueErr := m.int("vallen_max")
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	if maxKey < 32 || maxValue < 64 {
		return fmt.Errorf("the launcher limits keys to %d bytes and values to %d; 32 and 64 are needed", maxKey, maxValue)
	}
	// The limits count a trailing NUL. 512 bytes leave room in a request for
	// any legal store name and key.
	c.maxKey, c.maxValue = maxKey-1, min(maxValue-1, 512)

	m, err = c.call(ctx, "cmd=get_my_kvsname", "my_kvsname")
	c.store = m["kvsname"]
	return err
}

func (c *Client) readReplies() {
	r := newReplyReader(c.conn)
	for c.err == nil {
		m, err := r.read()
		switch {
		case errors.Is(err, io.EOF):
			c.err = errors.New("the launcher closed its connection")
		case err != nil:
			c.err = err
		case m["cmd"] == "weft_ask":
			c.queueQuestion(m)
		case m["cmd"] == "finalize_ack" && len(c.finalized) == 0:
			c.finalized <- m
		default:
			select {
			case reply := <-c.waiting:
				reply <- m
			default:
				c.err = fmt.Errorf("%w: %.80q answers no request", errProtocol, m["cmd"])
			}
		}
	}
	lost := c.lost.Swap(nil)
	close(c.done)
	if lost != nil {
		(*lost)(c.err)
	}
}

// call sends one request and waits for its reply.
func (c *Client) call(ctx context.Context, request, replyCmd string) (message, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(request) >= maxRequest {
		return nil, fmt.Errorf("a PMI request of %d bytes is past the limit of %d", len(request)+1, maxRequest)
	}
	reply := make(chan message, 1)
	select {
	case c.waiting <- reply:
	case <-c.done:
		return nil, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Only a trace can fill the socket's buffer, so the write does not wait long.
	if _, err := io.WriteString(c.conn, request+"\n"); err != nil {
		return nil, err
	}
	return c.await(ctx, reply, replyCmd)
}

// await waits for the reply to a request that has been sent.
func (c *Client) await(ctx context.Context, reply <-chan message, replyCmd string) (message, error) {
	select {
	case m := <-reply:
		return m, m.check(replyCmd)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.done:
	}
	select {
	case m := <-reply: // a launcher may hang up as soon as it has answered
		return m, m.check(replyCmd)
	default:
		return nil, c.err
	}
}

// Store returns the name of the job's key-value store.
func (c *Client) Store() string { return c.store }

// MaxValue returns the length of the longest value that Put takes.
func (c *Client) MaxValue() int { return c.maxValue }

// Put stores a pair. Both are printable ASCII without spaces or equals signs.
func (c *Client) Put(ctx context.Context, key, value string) error {
	if len(key) > c.maxKey || len(value) > c.maxValue {
		return fmt.Errorf("key %s with a value of %d bytes is past the launcher's limits of %d and %d bytes",
			key, len(value), c.maxKey, c.maxValue)
	}
	_, err := c.call(ctx, fmt.Sprintf("cmd=put kvsname=%s key=%s value=%s", c.store, key, value), "put_result")
	return err
}

// Barrier waits for all ranks, and publishes what they have put.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := c.call(ctx, "cmd=barrier_in", "barrier_out")
	return err
}

// Get returns the value of a key, and does not wait for one.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	m, err := c.call(ctx, fmt.Sprintf("cmd=get kvsname=%s key=%s", c.store, key), "get_result")
	return m["value"], err
}

// Abort asks the launcher to end the job. It does not wait for its turn, since
// the call under way may be a barrier that will never complete.
func (c *Client) Abort(code int) error {
	c.lost.Store(nil)
	_, err := fmt.Fprintf(c.conn, "cmd=abort exitcode=%d\n", code)
	return err
}

// finalizePatience is how long Finalize waits for the reply to an interrupted call.
const finalizePatience = time.Second

// Finalize tells the launcher that the rank has finished in good order, and
// closes the connection whether or not that succeeds.
//
// It waits only briefly for its turn, since Slurm and Hydra never answer a barrier that a dead
// rank has not entered. Both take a request meanwhile, once they have read the one before.
func (c *Client) Finalize(ctx context.Context) error {
	defer c.Close()
	c.lost.Store(nil)
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.waiting <- make(chan message, 1):
	case <-time.After(finalizePatience):
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, err := io.WriteString(c.conn, "cmd=finalize\n"); err != nil {
		return err
	}
	_, err := c.await(ctx, c.finalized, "finalize_ack")
	return err
}

// Close closes the connection. Without Finalize, the launcher sees a failure.
func (c *Client) Close() {
	c.lost.Store(nil)
	c.conn.Close()
	<-c.done
}
